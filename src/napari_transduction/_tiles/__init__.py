"""Images larger than memory: a coarse level solved whole, then each block with its border held by that answer.

Only `plan` and `grids` can be imported without Dask.
"""
