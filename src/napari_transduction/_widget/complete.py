"""Which slices of a seeds layer are fully labelled, each as its frame, spatial axis and index."""

from collections.abc import Container
from typing import TypeAlias

from napari.layers import Labels

from .notes import note, notes_of

Slice: TypeAlias = tuple[int, int, int]


def complete_slices_of(seeds: Labels | None) -> list[Slice]:
    """List the declared slices, and those set aside with strokes that have been brought back since."""
    if seeds is None:
        return []
    slices = {tuple(each) for each in notes_of(seeds).get("complete", ())}
    for shape, pixel, label, shelved in _shelves(seeds):
        if seeds.data.shape == shape and seeds.data[pixel] == label:
            slices.update(shelved)
    return sorted(slices)


def declare(seeds: Labels, here: Slice, complete: bool) -> None:
    """Say whether a slice is fully labelled."""
    others = [each for each in complete_slices_of(seeds) if each != here]
    shelves = [(*rest, [each for each in shelved if each != here]) for *rest, shelved in _shelves(seeds)]
    note(seeds, complete=sorted([*others, here] if complete else others), set_aside=shelves)


def set_aside(seeds: Labels, frames: Container[int], pixel: tuple[int, ...]) -> None:
    """Withdraw the slices of some frames, whose strokes are about to be erased, `pixel` among them.

    napari's undo knows nothing of these slices, so they count again whenever that pixel has its label back.
    """
    slices = complete_slices_of(seeds)
    if shelved := [each for each in slices if each[0] in frames]:
        shelf = seeds.data.shape, pixel, int(seeds.data[pixel]), shelved
        note(seeds, complete=[each for each in slices if each not in shelved], set_aside=[*_shelves(seeds), shelf])


def _shelves(seeds: Labels) -> list[tuple[tuple[int, ...], tuple[int, ...], int, list[Slice]]]:
    return list(notes_of(seeds).get("set_aside", ()))
