"""Adding a result to the labels that were finished earlier."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from skimage import measure

from .._runtime.arrays import Array, Bools, Integers
from .._runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Additions:
    """The pixels to write, with 0 for those that are erased, and the labels that had to take a new number."""

    index: tuple[Integers, ...]
    values: Array
    renumbered: dict[int, int]
    numbers: dict[int, int]
    """The number that each label is written as."""


def accept(labels: ArrayLike, annotation: Array, *, renumber: bool = True) -> dict[int, int]:
    """Write a result into `annotation`, in place, and leave the objects that are there alone.

    Parameters
    ----------
    labels : array of int
        A result's labels, with the background as 0.
    annotation : ndarray of int
        The finished labels. Only its zeros are written to.
    renumber : bool
        Give a label that `annotation` holds already the next free number, so that two objects never merge. Turn it
        off where labels are classes.

    Returns
    -------
    dict
        The new number of each label that was renumbered.
    """
    new = additions(np.asarray(labels), annotation, renumber=renumber)
    annotation[new.index] = new.values
    return new.renumbered


def additions(
    labels: Array,
    annotation: Array,
    *,
    renumber: bool,
    highest: int = 0,
    known: Mapping[int, int] | None = None,
    split: Bools | None = None,
    erased: Bools | None = None,
    locked: Collection[int] = (),
) -> Additions:
    """Work out what `accept` writes.

    New numbers lie above `highest`, for an annotation that is part of more. Labels in `known` add to the objects with
    those numbers. Accepted pixels may be written to where `split` is true. Where `erased` is, they are emptied unless
    the result has a label there. The `locked` objects neither lose nor gain a pixel.
    """
    if labels.shape != annotation.shape:
        raise InputError(f"The labels have shape {labels.shape} and the annotation {annotation.shape}.")
    if annotation.dtype.kind not in "iu":
        raise InputError(f"The annotation has type {annotation.dtype}. Convert it to integers.")
    known = known or {}
    taken = annotation != 0
    free = ~taken if split is None else ~taken | split
    index = np.nonzero((labels != 0) & free)
    values = labels[index]
    found = np.unique(values)
    if np.any(found < 0) or np.any(found % 1):
        raise InputError("The labels must be whole numbers, and not negative.")
    numbers = np.array([known.get(label, label) for label in found.tolist()], np.uint64)
    in_use = np.isin(found, np.unique(annotation[taken])) | np.isin(found, list(known.values()))
    clash = in_use & ~np.isin(found, list(known)) & renumber
    first_free = max(highest, int(annotation.max()), int(labels.max()), *known.values()) + 1
    numbers[clash] = first_free + np.arange(clash.sum())
    if numbers.max(initial=0) > np.iinfo(annotation.dtype).max:
        raise InputError(
            f"Label {numbers.max()} does not fit in labels of type {annotation.dtype}. Convert them to a wider type "
            "(in napari, right-click the layer and choose Convert data type)."
        )
    written = numbers.astype(annotation.dtype)[np.searchsorted(found, values)]
    if erased is not None:
        emptied = np.nonzero(erased & (labels == 0))
        index = tuple(np.concatenate(axes) for axes in zip(index, emptied, strict=True))
        written = np.pad(written, (0, len(emptied[0])))
    before = annotation[index]
    changed = (written != before) & ~breaks_lock(before, written, locked)
    return Additions(
        tuple(axis[changed] for axis in index),
        written[changed],
        renumbered=dict(zip(found[clash].tolist(), numbers[clash].tolist(), strict=True)),
        numbers=dict(known) | dict(zip(found.tolist(), numbers.tolist(), strict=True)),
    )


def breaks_lock(before: Array, after: Array, locked: Collection[int]) -> Bools:
    """Mark the pixels that a locked label would lose or gain."""
    return np.asarray((before != after) & (np.isin(before, list(locked)) | np.isin(after, list(locked))))


def spent_strokes(
    seeds: Array, pixels: tuple[Integers, ...], labels: Array, annotation: Array, numbers: Mapping[int, int]
) -> Bools:
    """Tell which painted `pixels` of `seeds` have been accepted.

    `labels` and `annotation` hold the result and the finished labels at those pixels. Where an accepted stroke
    overshoots into another object, that part counts too, or it would split that object in the next solve.
    """
    painted = seeds[pixels]
    values, rows = np.unique(painted, return_inverse=True)
    expected = np.array([numbers.get(label, label) for label in values.tolist()], np.uint64)[rows]
    spent: Bools = (labels == painted) & (annotation == expected)
    overshooting = (annotation != 0) & (labels == 0) & np.isin(painted, painted[spent])
    if overshooting.any():
        box = tuple(slice(axis.min(), axis.max() + 1) for axis in pixels)
        strokes = measure.label(seeds[box])[tuple(axis - axis.min() for axis in pixels)]
        spent |= overshooting & np.isin(strokes, strokes[spent])
    return spent


def middle_seeds(seeds: Array, labels: Array) -> Integers:
    """Return an (N, ndim) array with one seed pixel of each label of a result: the middle one in raster order."""
    pixels = np.argwhere((seeds == labels) & (seeds != 0))
    values = seeds[tuple(pixels.T)]
    order = np.argsort(values, kind="stable")
    _, first, counts = np.unique(values[order], return_index=True, return_counts=True)
    return np.asarray(pixels[order[first + counts // 2]])
