"""Telling which axis of a file is which, and putting them in one order. An axis is long if its length exceeds 1."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from .._grid.axes import SPATIAL, UNNAMED, candidate_axes
from .._grid.lazy import AxisMap, LazyArray, Sliceable
from .._runtime.errors import InputError
from .geometry import Geometry
from .stored import ReadOptions, Stored

#: The length of each long axis of a file other than its channels, by letter, in the file's order.
Layout: TypeAlias = dict[str, int]
# A last axis without a name that is no longer than this holds channels.
_MOST_SAMPLES = 4


def layout_of(stored: Stored) -> Layout:
    """Note how a file lies, since files beside it that name no axes are taken to lie alike."""
    return {letter: n for letter, n in zip(stored.axes, stored.pixels.shape, strict=True) if n > 1 and letter != "c"}


def at_position(stored: Stored, read_options: ReadOptions) -> Stored:
    """Keep one stage position of a file that counts them along axes with the letter p."""
    lengths = {axis: stored.pixels.shape[axis] for axis, letter in enumerate(stored.axes) if letter == "p"}
    fixed = {axis: read_options.position_among(length) for axis, length in lengths.items()}
    shown = _transposed(stored, [axis for axis in range(len(stored.axes)) if axis not in fixed], fixed)
    return replace(shown, axes=stored.axes.replace("p", ""), positions=max([stored.positions, *lengths.values()]))


def extended(stored: Stored, image: Layout) -> Stored:
    """Pad or crop open-ended labels to an image. An axis that they leave unnamed is its depth, or else its time."""
    axes = stored.axes.replace(UNNAMED, next((letter for letter in f"z{UNNAMED}t" if letter in image), "z"))
    lengths = dict(zip(axes, stored.pixels.shape, strict=True))
    for letter, length in lengths.items():
        if letter not in "cyx" and length > image.get(letter, 1):
            raise InputError(f"its ROIs reach plane {length} along {letter}, but the image has {image.get(letter, 1)}.")
    if "z" in image and "z" not in axes:
        raise InputError("its ROIs do not say which slice they lie on. Give each its position in ImageJ.")
    shown = tuple(AxisMap(axis, image.get(letter, lengths[letter])) for axis, letter in enumerate(axes))
    return replace(stored, pixels=LazyArray(stored.pixels, shown), axes=axes, open_ended=False)


def axes_of_image(image: Stored, seeds: Stored, given: str | None) -> str:
    """Give every axis a letter, or ? if it has length 1 and no part to play."""
    if given is not None:
        return _as_given(image, seeds, given)
    shape = image.pixels.shape
    named = _long_letters(image)
    if UNNAMED in named or not {"x", "y"} <= set(image.axes):
        if len(shape) == 3 and shape[0] == 1 and shape == seeds.pixels.shape and "c" not in named:
            return SPATIAL  # a volume of one slice, whose labels keep that shape
        return "yx" if len(shape) == 2 else _from_seeds(image, seeds)
    if "c" in named and not seeds.open_ended and _long_lengths(seeds) == _long_lengths(image):
        raise InputError(
            f"its axes are {image.axes} {shape}, but the seeds have the channel axis too. If that axis is depth, "
            f"give `axes={named.replace('c', 'z')}`."
        )
    return image.axes


def axes_of_auxiliary(stored: Stored, image: Layout, spatial: str, stack: bool) -> str:
    """Give the axes of seeds, a mask or a `stack` of scores, for an image with these `spatial` axes."""
    lengths = _long_lengths(stored)
    named = _long_letters(stored)
    space = {letter: n for letter, n in image.items() if letter != "t"}
    if "t" in image and lengths == [*image.values()] and not (stack and "c" in named):
        return _spell(stored, image)
    if set(spatial) <= set(stored.axes) and UNNAMED not in named:
        # A stack of scores in NIfTI has nowhere to lie but along time.
        return stored.axes.replace("t", "c") if stack and layout_of(stored).get("t") != image.get("t") else stored.axes
    if len(lengths) == len(space):
        return _spell(stored, space)
    extra = [at for at in range(len(lengths)) if stack and lengths[:at] + lengths[at + 1 :] == [*space.values()]]
    if len(extra) != 1:
        raise InputError(
            f"its shape {stored.pixels.shape} does not fit the image's axes {''.join(space)} {(*space.values(),)}. "
            "See `axes`."
        )
    letters = list(space)
    letters.insert(extra[0], "c")
    return _spell(stored, letters)


def arrange(stored: Stored, frame: int | None) -> Stored:
    """Take one frame, drop opacity, and order the axes (c)(z)yx."""
    axes = stored.axes
    shape = stored.pixels.shape
    named = _long_letters(stored)
    if len(set(named)) < len(named):
        raise InputError(f"it has two axes of one kind ({axes}, {shape}). Name them with `axes`.")
    # Of two axes with one letter, the long one counts.
    places = {axes[axis]: axis for axis in sorted(range(len(axes)), key=shape.__getitem__)}
    fixed = {}
    if "t" in named:
        count = shape[places["t"]]
        if frame is None or not 0 <= frame < count:
            other = named.replace("t", "c" if "z" in named else "z")
            instead = "" if len(set(other)) < len(other) else f" If that axis is not time, give `axes={other}`."
            raise InputError(f"it is a series of {count} times. Choose one with `frame` 0 to {count - 1}.{instead}")
        fixed[places["t"]] = frame
    spatial = "".join(letter for letter in SPATIAL if letter in axes)
    shown = [AxisMap(places[letter], shape[places[letter]]) for letter in spatial]
    if "c" in named:
        has_opacity = stored.alpha and places["c"] == len(axes) - 1
        shown.insert(0, AxisMap(places["c"], shape[places["c"]] - 1 if has_opacity else shape[places["c"]]))
    return replace(
        stored,
        pixels=LazyArray(stored.pixels, tuple(shown), fixed),
        axes=f"c{spatial}" if "c" in named else spatial,
        geometry=_last_axes(stored.geometry, [shape[places[letter]] for letter in spatial]),
        alpha=False,
    )


def arrange_for_viewing(stored: Stored) -> Stored:
    """Order the axes (c)(t)(?)(z)yx with no seeds to go by, and leave out opacity and axes of length 1.

    A volume of one slice that is placed in a patient keeps its z, and a plane that needs one gets it.
    """
    shape = stored.pixels.shape
    letters = list(stored.axes)
    if not {"x", "y"} <= set(letters):
        free = [axis for axis, letter in enumerate(letters) if letter in SPATIAL + UNNAMED]
        long = [axis for axis in free if shape[axis] > 1]
        if len(long) > 2 and "c" not in letters and shape[long[-1]] <= _MOST_SAMPLES:
            letters[long.pop()] = "c"
        if len(free) < 2:
            raise InputError(f"it is no image: its shape is {shape}.")
        rows, columns = (long if len(long) > 1 else free)[-2:]
        letters = [UNNAMED if letter in SPATIAL else letter for letter in letters]
        letters[rows] = "y"
        letters[columns] = "x"
    patient = stored.geometry.patient
    kept = [axis for axis, letter in enumerate(letters) if shape[axis] > 1 or letter in "yx"]
    for axis in kept:
        if any(letters[later] == letters[axis] for later in kept if later > axis):
            letters[axis] = UNNAMED
    order: list[int | None] = [*sorted(kept, key=lambda axis: f"ct{UNNAMED}zyx".index(letters[axis]))]
    axes = "".join(letters[axis] for axis in order if axis is not None)
    geometry = stored.geometry
    if patient is not None and axes.lstrip("ct") == "yx" and ("z" in letters or patient[2, [0, 1, 3]].any()):
        order.insert(-2, None)
        axes = axes.replace("y", "zy")
    shown = _transposed(stored, order, {})
    if stored.alpha and axes[0] == "c":
        colours = (slice(0, shown.pixels.shape[0] - 1), *(slice(None),) * (len(axes) - 1))
        pixels, *levels = (LazyArray.of(each).crop(colours) for each in (shown.pixels, *shown.levels))
        shown = replace(shown, pixels=pixels, levels=tuple(levels))
    geometry = _last_axes(geometry, list(shown.pixels.shape[-min(3, len(axes.lstrip("ct"))) :]))
    return replace(shown, axes=axes, geometry=geometry, alpha=False)


def _transposed(stored: Stored, order: Sequence[int | None], fixed: dict[int, int]) -> Stored:
    def shown(level: Sliceable) -> LazyArray:
        return replace(LazyArray.of(level, order), fixed=fixed)

    return replace(stored, pixels=shown(stored.pixels), levels=tuple(map(shown, stored.levels)))


def _as_given(image: Stored, seeds: Stored, given: str) -> str:
    shape = image.pixels.shape
    if len(given) not in (len(shape), len(_long_lengths(image))):
        raise InputError(f"its shape is {shape}, so `axes` needs {len(shape)} letters, not {given!r}.")
    axes = given if len(given) == len(shape) else _spell(image, given)
    moved = any(own in "yx" and n > 1 and new != own for own, new, n in zip(image.axes, axes, shape, strict=True))
    # The geometry, and seeds that name their axes alike, would stay as they are while the image turned.
    if moved and (image.geometry.spacing is not None or seeds.axes == image.axes):
        raise InputError(
            f"its axes are {image.axes} {shape}, slowest first. `axes` may rename others, but not move y or x."
        )
    return axes


def _from_seeds(image: Stored, seeds: Stored) -> str:
    """The axes that the seeds have are spatial, and one more may hold channels."""
    lengths = _long_lengths(image)
    named = _long_letters(image)
    wanted = _long_lengths(seeds)

    def lengths_of(axes: str, letters: str) -> list[int]:
        return [n for n, letter in zip(lengths, axes, strict=True) if letter in letters]

    candidates = candidate_axes(lengths, [letter if letter in "tc" else "zc" for letter in named])
    # Seeds may hold every time point or just one.
    fits = [axes for axes in candidates if wanted in (lengths_of(axes, "tzyx"), lengths_of(axes, SPATIAL))]
    if not fits and len(lengths) == len(wanted):  # seeds on another grid
        fits = candidate_axes(lengths, ["t" if letter == "t" else "z" for letter in named])
    if len(fits) == 1:
        return _spell(image, fits[0])
    raise InputError(
        f"it does not name its axes {image.pixels.shape}, and the seeds' shape {seeds.pixels.shape} does not settle "
        "them. Name them with `axes`, from t (time), c (channels), z, y and x."
    )


def _last_axes(geometry: Geometry, shape: list[int]) -> Geometry:
    """Give the geometry an entry for each axis of this spatial shape."""
    if geometry.spacing is None:
        return geometry
    ndim = len(shape)
    missing = max(0, ndim - len(geometry.spacing))
    return replace(
        geometry,
        spacing=(1.0,) * missing + geometry.spacing[-ndim:],
        origin=geometry.origin and (0.0,) * missing + geometry.origin[-ndim:],
        unknown_depth=(geometry.unknown_depth or missing > 0) and ndim == 3 and shape[0] > 1,
    )


def _long_lengths(stored: Stored) -> list[int]:
    return [n for n in stored.pixels.shape if n > 1]


def _long_letters(stored: Stored) -> str:
    return "".join(letter for letter, n in zip(stored.axes, stored.pixels.shape, strict=True) if n > 1)


def _spell(stored: Stored, letters: Iterable[str]) -> str:
    """Give the long axes these letters."""
    remaining = iter(letters)
    return "".join(next(remaining) if n > 1 else UNNAMED for n in stored.pixels.shape)
