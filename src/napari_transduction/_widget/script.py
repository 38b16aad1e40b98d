"""A request written as Python."""

import math
from dataclasses import fields
from typing import Any

from napari.layers import Layer

from .._annotation.cutoff import EVEN
from .._api.settings import Settings
from .._paper.kernel import Kernel
from .layer_request import LayerRequest


def as_python(layer_request: LayerRequest) -> str:
    """Return a script for napari's console that repeats a request on the viewer's layers."""
    settings = layer_request.settings
    defaults = Settings()
    options: dict[str, Any] = {
        "points": layer_request.points,
        "boxes": layer_request.boxes,
        "mask": layer_request.mask,
        "window": layer_request.windows,
        "axes": layer_request.axes,
        "previous": layer_request.previous,
        "region": layer_request.region,
        "complete_slices": layer_request.complete_slices or None,
        "done": layer_request.done,
        "cutoff": None if layer_request.cutoff == EVEN else layer_request.cutoff,
        "refine": layer_request.refine or None,
        "grow": None if layer_request.grow or layer_request.region is None else False,
    }
    if layer_request.frames is not None:
        first, last = layer_request.frames[0], layer_request.frames[-1]
        step = 1 if last >= first else -1
        options["frames"] = first if first == last else range(first, last + step, step)
    options = {name: value for name, value in options.items() if value is not None}
    if layer_request.prior is not None or not settings.learn_prior:
        options["prior"] = layer_request.prior
    for field in fields(settings):
        value = getattr(settings, field.name)
        if field.name not in ("learn_prior", "window") and value != getattr(defaults, field.name):
            options[field.name] = value
    arguments = [
        _source(layer_request.images[0] if len(layer_request.images) == 1 else layer_request.images),
        _source(layer_request.seeds),
    ]
    arguments += [f"{name}={_source(value)}" for name, value in options.items()]
    imported = "Kernel, segment_layers" if "kernel" in options else "segment_layers"
    lines = "".join(f"    {argument},\n" for argument in arguments)
    return (
        f"import napari\nfrom napari_transduction import {imported}\n\n"
        "viewer = napari.current_viewer()\n"
        f"layers = segment_layers(\n{lines})\n"
        "for layer in layers:\n    viewer.add_layer(layer)\n"
    )


def _source(value: Any) -> str:
    if isinstance(value, Layer):
        return f"viewer.layers[{value.name!r}]"
    if isinstance(value, tuple):
        return f"({_source(value[0])},)" if len(value) == 1 else f"({', '.join(map(_source, value))})"
    if isinstance(value, Kernel):
        given = {field.name: getattr(value, field.name) for field in fields(value)}
        return f"Kernel({', '.join(f'{name}={_source(v)}' for name, v in given.items() if v is not None)})"
    return 'float("inf")' if value == math.inf else repr(value)
