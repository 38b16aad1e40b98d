"""Images larger than memory: a coarse level solved whole, then each block with its border held by that result.

The command line uses `plan` and `sources` for small images too, so those two must not need Dask.
"""
