"""The equations of Duchenne et al. (2008): from a graph, seeds and a prior to a segmentation."""
