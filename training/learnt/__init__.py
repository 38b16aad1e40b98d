"""Training of the two networks in `napari_transduction._priors.learnt`."""
