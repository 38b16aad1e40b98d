"""The labels that an indexed picture stands for."""

import numpy as np

from .._runtime.arrays import Array


def palette_labels(indices: Array, colours: Array) -> tuple[Array, Array | None]:
    """Give labels for (y, x) `indices` into (n, 4) 8-bit RGBA `colours`, and the labels' own colours if they have any.

    Labels are the indices, except that what is transparent is 0, and that a grey picture gives its grey values.
    """
    present = np.zeros(len(colours), bool)
    present[indices] = True
    used = np.flatnonzero(present)
    clear = used[colours[used, 3] == 0]
    black = colours[:, :3].max(1) == 0
    grey = (colours[used, :3] == colours[used, :1]).all()
    # Programs that shrink a grey picture to a palette number its values from 0, in any order.
    if grey and not len(clear) and used[-1] == len(used) - 1 and black[used].any() and not black[0]:
        return colours[:, 0][indices], None
    labels = np.arange(len(colours), dtype=indices.dtype)
    labels[clear] = 0
    if len(clear) and clear[0] > 0 and present[0] and not black[0]:
        # Index 0 is a painted colour, so it changes places with the transparent one.
        labels[0] = clear[0]
        colours = colours.copy()
        colours[[0, clear[0]]] = colours[[clear[0], 0]]
    return labels[indices], colours
