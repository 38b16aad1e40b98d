"""Pickling tasks for a cluster, so that a worker that cannot see a Zarr fails. It would otherwise read zeros."""

import io
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import zarr
from zarr.storage import LocalStore

from .._runtime.errors import InputError


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Send a local Zarr array as its absolute path, however deep it lies in a Dask graph or a view."""
        if isinstance(value, zarr.Array) and isinstance(value.store, LocalStore):
            return _reopen, (str(Path(value.store.root, value.path).resolve()), value.metadata.zarr_format)
        return super().reducer_override(value)


def pack(task: Callable[[], Any]) -> bytes:
    """Pickle a task."""
    packed = io.BytesIO()
    _Pickler(packed, pickle.HIGHEST_PROTOCOL).dump(task)
    return packed.getvalue()


def _reopen(path: str, version: Any) -> Any:
    try:
        return zarr.open_array(path, mode="r", zarr_format=version)
    except FileNotFoundError as error:
        raise InputError(f"A worker cannot see {path}. Put it where all see it under one absolute path.") from error
