"""Changing the user's own Labels layers, so that Ctrl-Z takes it back."""

from typing import Any

import numpy as np
from dask.base import is_dask_collection
from napari.layers import Labels

from .._grid.axes import Axes
from .._runtime.arrays import Array, Integers
from .._runtime.errors import InputError
from .levels import is_lazy


def is_writable(layer: Labels) -> bool:
    """Tell whether a layer's pixels can be changed."""
    data = layer.data
    read_only = not data.flags.writeable if isinstance(data, np.ndarray) else getattr(data, "read_only", False)
    return bool(layer.editable) and not read_only and not is_dask_collection(data)


def widen(layer: Labels, label: int) -> None:
    """Give a layer a type that holds a label. napari makes new ones 8 bits wide, and their undo history still holds."""
    if label > np.iinfo(layer.dtype).max:
        if is_lazy(layer):
            raise InputError(f"Label {label} does not fit in '{layer.name}'. Use a new layer, which is wider.")
        mode = layer.mode
        layer.data = layer.data.astype(np.promote_types(layer.dtype, np.min_scalar_type(label)))
        layer.mode = mode


def on_grid(axes: Axes, frame: int, pixels: tuple[Integers, ...]) -> tuple[Integers, ...]:
    """Give pixels of a frame's space all the axes of the grid. Along a channel axis, all of them are repeated."""
    channels = 1 if axes.channel is None else axes.shape[axes.channel]
    index = np.zeros((len(axes.shape), channels, len(pixels[0])), np.intp)
    index[list(axes.space)] = np.array(pixels)[:, None]
    if axes.time is not None:
        index[axes.time] = frame
    if axes.channel is not None:
        index[axes.channel] = np.arange(channels)[:, None]
    return tuple(index.reshape(len(index), -1))


def write(layer: Labels, index: tuple[Integers, ...], values: Array | int, viewer: Any) -> None:
    """Write to some pixels as one undo step."""
    if not is_writable(layer):
        raise InputError(f"'{layer.name}' cannot be written to.")
    # napari 0.10 also writes into the slice on show, which a hidden layer may not have.
    layer.set_view_slice()
    if layer.units == (viewer.dims.units or layer.units)[-layer.ndim :]:
        layer.data_setitem(index, values)
        return
    # In other units than the viewer's it takes the wrong slice for that one, and so copies one slice's labels into
    # another. For contours it leaves the slice alone, and those of a hidden layer are not computed.
    visible = layer.visible
    contour = layer.contour
    layer.visible = False
    layer.contour = 1
    try:
        layer.data_setitem(index, values, refresh=False)
    finally:
        layer.contour = contour
        layer.visible = visible


def take_back(layer: Labels, viewer: Any) -> None:
    """Undo the last step, so that Redo cannot bring it back."""
    layer.undo()
    # napari forgets what can be redone only at the next step, so one is made that changes nothing, and is undone.
    corner = (np.zeros(1, np.intp),) * layer.ndim
    value = int(layer.data[corner][0])
    with layer.block_history():
        write(layer, corner, value ^ 1, viewer)
        write(layer, corner, value, viewer)
    layer.undo()
