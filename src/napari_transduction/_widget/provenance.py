"""Notes on accepted objects: which label adds to each, where each was seeded, and which points split one."""

from collections.abc import Iterable, Mapping

from napari.layers import Labels, Points

from .notes import note, notes_of


def numbers_of(seeds: Labels | None, annotation: Labels | None) -> dict[int, int]:
    """Return the number in `annotation` of each label of `seeds` that adds to an accepted object."""
    if annotation is None:
        return {}
    return dict(notes_of(seeds).get("numbers", {}).get(str(annotation.unique_id), {}))


def note_numbers(seeds: Labels, annotation: Labels, numbers: Mapping[int, int]) -> None:
    """From now on, let these labels add to these objects. So does an object's own number, unless it is a label."""
    own = {number: number for number in numbers.values()}
    merged = own | numbers_of(seeds, annotation) | dict(numbers)
    note(seeds, numbers=notes_of(seeds).get("numbers", {}) | {str(annotation.unique_id): merged})


def clicks_of(annotation: Labels) -> tuple[tuple[int, ...], ...]:
    """List a seed pixel of each accepted object, as its frame followed by its place in space."""
    return tuple(notes_of(annotation).get("clicks", ()))


def note_clicks(annotation: Labels, clicks: Iterable[tuple[int, ...]]) -> None:
    """Add to that list."""
    note(annotation, clicks=[*clicks_of(annotation), *clicks])


def splitting_labels(points: Points) -> list[int]:
    """List the labels of the points that were put on an accepted object, and have not been accepted since."""
    return list(notes_of(points).get("splitting", ()))


def note_splitting(points: Points, labels: Iterable[int]) -> None:
    """Replace that list."""
    note(points, splitting=sorted(labels))
