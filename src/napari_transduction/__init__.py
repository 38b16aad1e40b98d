"""Seeded segmentation by transduction (Duchenne et al., 2008)."""

import lazy_loader

# The stub beside this file lists the public names. Each loads on first use, since some import napari or Dask.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
