"""Telling whether an array has changed, without keeping a copy."""

import zlib

import numpy as np

from .._runtime.arrays import Array


def checksum(array: Array) -> int:
    """Return a number that changes when the array does."""
    return zlib.crc32(np.ascontiguousarray(array).data)
