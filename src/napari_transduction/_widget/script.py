"""An order written as Python."""

import math
from dataclasses import fields
from typing import Any

from napari.layers import Layer

from .._api.settings import Settings
from .._paper.kernel import Kernel
from .order import Order


def as_python(order: Order) -> str:
    """Return a script for napari's console that repeats an order on the viewer's layers."""
    settings, defaults = order.settings, Settings()
    options: dict[str, Any] = {
        "points": order.points,
        "mask": order.mask,
        "window": order.windows,
        "axes": order.axes,
        "previous": order.previous,
        "region": order.region,
        "complete_slices": order.complete_slices or None,
        "done": order.done,
        "refine": order.refine or None,
        "grow": None if order.grow or order.region is None else False,
    }
    if order.frames is not None:
        first, last = order.frames[0], order.frames[-1]
        step = 1 if last >= first else -1
        options["frames"] = first if first == last else range(first, last + step, step)
    options = {name: value for name, value in options.items() if value is not None}
    if order.prior is not None or not settings.learn_prior:
        options["prior"] = order.prior
    for field in fields(settings):
        value = getattr(settings, field.name)
        if field.name not in ("learn_prior", "window") and value != getattr(defaults, field.name):
            options[field.name] = value
    arguments = [_source(order.images[0] if len(order.images) == 1 else order.images), _source(order.seeds)]
    arguments += [f"{name}={_source(value)}" for name, value in options.items()]
    return (
        f"import napari\nfrom napari_transduction import {'Kernel, ' * ('kernel' in options)}segment_layers\n\n"
        "viewer = napari.current_viewer()\n"
        f"layers = segment_layers(\n{''.join(f'    {argument},{chr(10)}' for argument in arguments)})\n"
        "for layer in layers:\n    viewer.add_layer(layer)\n"
    )


def _source(value: Any) -> str:
    if isinstance(value, Layer):
        return f"viewer.layers[{value.name!r}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_source, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Kernel):
        given = {field.name: getattr(value, field.name) for field in fields(value)}
        return f"Kernel({', '.join(f'{name}={_source(v)}' for name, v in given.items() if v is not None)})"
    return 'float("inf")' if value == math.inf else repr(value)
