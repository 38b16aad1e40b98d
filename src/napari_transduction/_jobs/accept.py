"""Adding a result to the labels that were finished earlier."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Integers
from .._errors import InputError


@dataclass(frozen=True, eq=False)
class Additions:
    """The pixels to write, and the labels that had to take a new number."""

    index: tuple[Integers, ...]
    values: Array
    renumbered: dict[int, int]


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


def additions(labels: Array, annotation: Array, *, renumber: bool, highest: int = 0) -> Additions:
    """Work out what `accept` writes. New numbers lie above `highest`, for an annotation that is part of more."""
    if labels.shape != annotation.shape:
        raise InputError(f"The labels have shape {labels.shape} and the annotation {annotation.shape}.")
    if annotation.dtype.kind not in "iu":
        raise InputError(f"The annotation has type {annotation.dtype}. Convert it to integers.")
    taken = annotation != 0
    index = np.nonzero((labels != 0) & ~taken)
    values = labels[index]
    found = np.unique(values)
    if np.any(found < 0) or np.any(found % 1):
        raise InputError("The labels must be whole numbers, and not negative.")
    numbers = found.astype(np.uint64)
    clash = np.isin(found, np.unique(annotation[taken])) & renumber
    first_free = max(highest, int(annotation.max()), int(labels.max())) + 1
    numbers[clash] = first_free + np.arange(clash.sum())
    if numbers.max(initial=0) > np.iinfo(annotation.dtype).max:
        raise InputError(
            f"Label {numbers.max()} does not fit in labels of type {annotation.dtype}. Convert them to a wider type "
            "(in napari, right-click the layer and choose Convert data type)."
        )
    renumbered = dict(zip(found[clash].tolist(), numbers[clash].tolist(), strict=True))
    return Additions(index, numbers.astype(annotation.dtype)[np.searchsorted(found, values)], renumbered)
