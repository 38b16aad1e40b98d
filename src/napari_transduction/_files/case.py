"""An image file with its axes settled, and other files laid on its grid."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from . import formats
from .model import SPATIAL, UNNAMED, Choices, Geometry, Pixels, Stored
from .view import Along, View

# How far, in pixels, two grids may lie apart and still count as one; headers hold rounded numbers.
_SLACK = 0.05
_SAME_EXTENT = "If it does cover the image from edge to edge, give --same-extent."


@dataclass(frozen=True)
class Case:
    """An image with axes (c)(z)yx, and its seeds with axes (z)yx on the same grid or a coarser one."""

    image: Stored
    seeds: Stored
    choices: Choices
    times: tuple[int, ...]
    """The shape of the image's file without its channels, if it has a time axis."""

    @property
    def axes(self) -> str:
        """The spatial axes."""
        return self.image.axes.removeprefix("c")

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each spatial axis."""
        return self.image.pixels.shape[-len(self.axes) :]

    def output(self, pixels: Pixels) -> Stored:
        """Dress labels, or a stack of probabilities, so that they overlay the image."""
        axes = "c" * (len(pixels.shape) - len(self.axes)) + self.axes
        return Stored(pixels, axes, self.image.geometry, notes={**self.seeds.notes, **self.image.notes})


def open_case(image_path: Path, seeds_path: Path, choices: Choices) -> Case:
    """Open an image and its seeds, which tell the spatial axes of an image that names none."""
    with naming(seeds_path):
        seeds = _grey(formats.read(seeds_path, replace(choices, axes=None), labels=True))
    with naming(image_path):
        image = formats.read(image_path, choices)
        image = replace(image, axes=_name_axes(image, seeds, choices.axes))
        times = tuple(n for n, letter in zip(image.pixels.shape, image.axes, strict=True) if letter != "c")
        source_axes, image = image.axes, _arrange(image, choices.frame)
    case = Case(image, seeds, choices, times if "t" in source_axes else ())
    with naming(seeds_path):
        return replace(case, seeds=_lay(seeds, case, source_axes))


def open_beside(path: Path, case: Case, *, scores: bool = False) -> Stored:
    """Open a mask or labels on the case's grid; with `scores`, a plane or a stack of planes, the stack's axis first."""
    with naming(path):
        stored = formats.read(path, case.choices, labels=not scores)
        return _lay(stored if scores and not stored.alpha else _grey(stored), case, case.axes, stack=scores)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file an error is about. Each library has errors of its own for a damaged file."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        cause = error if type(error) is ValueError else f"it cannot be read ({type(error).__name__}: {error})."
        raise ValueError(f"{path}: {cause}") from error


def _long(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(n for n in shape if n > 1)


def _grey(stored: Stored) -> Stored:
    """Take the one value of a label picture that an editor saved with colour or opacity."""
    shape = stored.pixels.shape
    if stored.axes != "yxc" or shape[-1] == 1 or stored.in_blocks:
        return stored
    pixels = np.asarray(stored.pixels[(slice(None),) * 3])
    if stored.alpha:
        pixels = pixels[..., :-1] * (pixels[..., -1:] > 0)
    if (pixels != pixels[..., :1]).any():
        raise ValueError("it holds colours, not label values. Save it as an indexed (palette) or grey image.")
    return replace(stored, pixels=pixels[..., 0], axes="yx", alpha=False)


def _name_axes(image: Stored, seeds: Stored, given: str | None) -> str:
    """Give every axis a letter, or ? if it has length 1 and no part to play."""
    shape, axes = image.pixels.shape, image.axes
    long = [axis for axis, n in enumerate(shape) if n > 1]
    if given is not None:
        if len(given) not in (len(shape), len(long)):
            raise ValueError(f"its shape is {shape}, so --axes needs {len(shape)} letters, not {given!r}.")
        return given if len(given) == len(shape) else _spell(dict(zip(long, given, strict=True)), len(shape))
    if all(axes[axis] != UNNAMED for axis in long) and {"x", "y"} <= set(axes):
        if _long(seeds.pixels.shape) == _long(shape) and "c" in [axes[axis] for axis in long]:
            raise ValueError(
                f"its axes are {axes} {shape}, but the seeds have the channel axis too. If that axis is depth, "
                f"give --axes {''.join(axes[axis] for axis in long).replace('c', 'z')}."
            )
        return axes
    if len(shape) == 2:
        return "yx"
    # The axes that the seeds have are spatial, and one more may hold channels.
    wanted = _long(seeds.pixels.shape)
    timeless = [axis for axis in long if axes[axis] != "t"]
    fits = [
        chosen
        for candidates in dict.fromkeys([tuple(long), tuple(timeless)])
        for chosen in itertools.combinations(candidates, len(wanted))
        if tuple(shape[axis] for axis in chosen) == wanted and all(axes[axis] != "c" for axis in chosen)
    ]
    if not fits and len(long) == len(wanted):
        fits = [tuple(long)]
    if len(set(fits)) == 1:
        spatial = [axis for axis in fits[0] if axes[axis] != "t"]
        rest = {axis: "t" if axes[axis] == "t" else "c" for axis in long if axis not in spatial}
        if 2 <= len(spatial) <= 3 and len(set(rest.values())) == len(rest):
            return _spell(rest | dict(zip(spatial, SPATIAL[-len(spatial) :], strict=True)), len(shape))
    raise ValueError(
        f"it does not name its axes {shape}, and the seeds' shape {seeds.pixels.shape} does not settle them. "
        "Name them with --axes, from t (time), c (channels), z, y and x."
    )


def _spell(letters: dict[int, str], ndim: int) -> str:
    return "".join(letters.get(axis, UNNAMED) for axis in range(ndim))


def _arrange(stored: Stored, frame: int | None) -> Stored:
    """Take one frame, drop opacity, and order the axes (c)(z)yx."""
    axes, shape = stored.axes, stored.pixels.shape
    long = [letter for letter, n in zip(axes, shape, strict=True) if n > 1]
    if len(set(long)) < len(long):
        raise ValueError(f"it has two axes of one kind ({axes}, {shape}). Name them with --axes.")
    fixed = {}
    if "t" in long:
        count = shape[axes.index("t")]
        if frame is None or not 0 <= frame < count:
            other = "".join(long).replace("t", "c" if "z" in long else "z")
            instead = "" if len(set(other)) < len(other) else f" If that axis is not time, give --axes {other}."
            raise ValueError(f"it is a series of {count} times. Choose one with --frame 0 to {count - 1}.{instead}")
        fixed[axes.index("t")] = frame
    order = [letter for letter in "czyx" if letter in (long if letter == "c" else axes)]
    found = [max((a for a in range(len(axes)) if axes[a] == letter), key=shape.__getitem__) for letter in order]
    lengths = [shape[axis] - (stored.alpha and axes[axis] == "c" and axis == len(axes) - 1) for axis in found]
    pixels = View(stored.pixels, list(map(Along, found, lengths)), fixed)
    geometry, ndim = stored.geometry, len(order) - ("c" in order)
    if geometry.spacing is not None and len(geometry.spacing) < ndim:
        geometry = Geometry(doubt="it gives the size of its pixels, but not the distance between slices")
    elif geometry.spacing is not None:
        geometry = replace(
            geometry, spacing=geometry.spacing[-ndim:], origin=geometry.origin and geometry.origin[-ndim:]
        )
    return replace(stored, pixels=pixels, axes="".join(order), geometry=geometry, alpha=False)


def _lay(stored: Stored, case: Case, image_axes: str, *, stack: bool = False) -> Stored:
    """Show a file on the case's grid, or on a coarser grid of the same extent."""
    shape, grid = stored.pixels.shape, case.shape
    long = [axis for axis, n in enumerate(shape) if n > 1]
    letters = [letter for letter, n in zip(case.axes, grid, strict=True) if n > 1]
    if case.times and _long(shape) == _long(case.times):
        named = zip(image_axes.replace("c", ""), case.times, strict=False)
        axes = _spell(dict(zip(long, (letter for letter, n in named if n > 1), strict=False)), len(shape))
    elif set(case.axes) <= set(stored.axes) and UNNAMED not in [stored.axes[axis] for axis in long]:
        # A stack of scores in NIfTI has nowhere to lie but along time.
        axes = stored.axes.replace("t", "c") if stack and not case.times else stored.axes
    elif len(long) == len(letters):
        # With no names to go by, the axes are in the order of the image's file.
        axes = _spell(dict(zip(long, sorted(letters, key=image_axes.index), strict=True)), len(shape))
    else:
        extras = [a for a in long if stack and tuple(shape[b] for b in long if b != a) == _long(grid)]
        if len(extras) != 1:
            raise ValueError(f"its shape {shape} does not fit the image's axes {case.axes} {grid}. See --axes.")
        axes = _spell(
            dict(zip([a for a in long if a != extras[0]], letters, strict=True)) | {extras[0]: "c"}, len(shape)
        )
    arranged = _arrange(replace(stored, axes=axes), case.choices.frame)
    if "c" in arranged.axes and not stack:
        raise ValueError(f"it has {arranged.pixels.shape[0]} channels, where one label image is needed.")
    lengths = dict(zip(arranged.axes, arranged.pixels.shape, strict=True))
    if any(n > 1 and letter not in "c" + case.axes for letter, n in lengths.items()):
        raise ValueError(f"it is a volume {shape}, but the image is a plane {grid}. See --axes.")
    axes = "c" * ("c" in lengths) + case.axes
    along = [Along(arranged.axes.index(a), lengths[a]) if a in lengths else Along(None, 1) for a in axes]
    pixels = View(arranged.pixels, along)
    return replace(arranged, axes=axes, pixels=_register(pixels, arranged.geometry, case))


def _register(pixels: View, geometry: Geometry, case: Case) -> View:
    """Bring an array with the case's axes onto its grid, through world space where both files place themselves."""
    grid, ours = case.shape, case.image.geometry
    lead, shape = len(pixels.shape) - len(grid), pixels.shape[-len(grid) :]
    if case.choices.same_extent:
        if any(n > full for n, full in zip(shape, grid, strict=True)):
            raise ValueError(f"its grid {shape} is finer than the image's {grid}. Resample it to the image.")
        return pixels
    placed = geometry.patient is not None and ours.patient is not None
    if not placed and shape == grid and (geometry.origin is None or ours.origin is None):
        return pixels
    if not placed and (geometry.spacing is None or ours.spacing is None):
        raise ValueError(
            f"its shape is {shape} and the image's {grid}, and nothing places one on the other. {_SAME_EXTENT}"
        )
    if geometry.unit is None or ours.unit is None:
        geometry = replace(geometry, unit=ours.unit) if ours.unit else geometry
        ours = replace(ours, unit=geometry.unit)
    # From the file's indices to the image's, with axes in array order.
    order = [*range(len(grid))][::-1]
    mapping = np.linalg.solve(*(_frame(each, placed) for each in (ours, geometry)))
    steps, shift = mapping[np.ix_(order, order)], mapping[order, 3]
    if placed and shape == grid and _same_but_for_spacing(geometry, ours):
        return pixels
    factors, start = np.rint(steps).astype(int), np.rint(shift).astype(int)
    exact = (np.abs(steps - factors) @ np.array(shape) < _SLACK * np.abs(factors).max()).all()
    exact &= len(grid) == 3 or abs(mapping[2, 3]) < _SLACK
    diagonal = np.diag(factors)
    if exact and (diagonal > 1).any() and (factors == np.diag(diagonal)).all():
        covers = (np.abs(diagonal * shape - grid) < diagonal).all()
        # Pyramids place a coarse pixel at the middle of its fine ones, or at the first.
        if covers and (shift > -_SLACK).all() and (shift < (diagonal - 1) / 2 + _SLACK).all():
            return pixels
    turn = (np.abs(factors).sum(0) == 1).all() and (np.abs(factors).sum(1) == 1).all()
    if not (exact and turn and np.allclose(shift, start, atol=_SLACK) and (placed or geometry.origin is not None)):
        raise ValueError(
            f"its grid {shape} does not coincide with the image's {grid} in world space. Resample it to the image "
            f"with nearest-neighbour interpolation. {_SAME_EXTENT}"
        )
    along, common = [Along(0, pixels.shape[0])] * lead, []
    for row, first, n in zip(factors, start.tolist(), grid, strict=True):
        axis = int(np.flatnonzero(row)[0])
        step = int(row[axis])
        along.append(Along(lead + axis, n, -step * first, step))
        low = first if step > 0 else first - shape[axis] + 1
        common.append(max(0, min(low + shape[axis], n) - max(low, 0)))
    if math.prod(common) < 0.5 * min(math.prod(shape), math.prod(grid)) or (shape == grid != tuple(common)):
        raise ValueError(
            f"in world space it does not lie on the image, whose origin or direction differs. {_SAME_EXTENT}"
        )
    return View(pixels, along)


def _frame(geometry: Geometry, placed: bool) -> np.ndarray:
    return (geometry if placed else replace(geometry, patient=None)).to_patient()


def _same_but_for_spacing(one: Geometry, other: Geometry) -> bool:
    """Tell whether one has the other's placement with a spacing of 1, as a script that copies a bare affine leaves."""
    first, second = one.to_patient(), other.to_patient()
    lengths = np.append(np.linalg.norm(second[:3, :3], axis=0), 1)
    return np.allclose(first, second / lengths, atol=1e-3)
