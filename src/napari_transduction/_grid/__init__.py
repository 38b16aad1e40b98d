"""Arrays on a pixel grid: boxes, label values, coarser grids, lazy views, axes and alignment."""
