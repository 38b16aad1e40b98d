"""The settings file that the widget and the command line share."""

import json
import math
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, cast

import numpy as np

from .._files.drafts import drafting
from .._grid.checks import checked_number, numbers
from .._paper.kernel import Kernel
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .options import LIMITS, AnyPrior, OptionKeywords, Options, Target, Threshold

FORMAT = "napari-transduction settings"
VERSION = 1
# Files may hold any positive value below these. One that the solver does not take is read as the nearest that it does.
_LIMITS_OF_VERSION_1 = {"trust": math.inf, "seed_weight": math.inf, "tolerance": 1}


@dataclass(frozen=True)
class Settings:
    """Every choice that does not depend on one image. Those not listed below are options of `segment`.

    Parameters
    ----------
    learn_prior : bool
        Learn a prior from the seeds where none is given.
    window : (float, float), optional
        Clip intensities to this range first.
    rescale : bool
        Then map the window, or else the image's own range, to 0–255.
    """

    kernel: Kernel | None = None
    target: Target = Options.target
    background: int | None = Options.background
    learn_prior: bool = True
    prior_weight: float | None = None
    trust: float = Options.trust
    seed_weight: float = Options.seed_weight
    threshold: Threshold = Options.threshold
    tolerance: float = Options.tolerance
    window: tuple[float, float] | None = None
    rescale: bool = False

    def __post_init__(self) -> None:
        for name in ("learn_prior", "rescale"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} must be true or false, not {getattr(self, name)!r}.")
        if self.prior_weight is not None:
            checked_number("prior_weight", self.prior_weight, 0)
        Options(**self.options())
        if self.window is not None:
            object.__setattr__(self, "window", _checked_window(self.window))

    @classmethod
    def paper(cls) -> "Settings":
        """The paper's method alone: its kernel on values from 0 to 255, and no learnt prior."""
        return cls(kernel=Kernel.paper(), learn_prior=False, rescale=True)

    def options(self, prior: AnyPrior = None) -> OptionKeywords:
        """Give the keywords of `Segmenter.segment`, with your own `prior` if you have one."""
        if prior is None and self.learn_prior:
            prior = "auto"
        values = {each.name: getattr(self, each.name) for each in fields(Options) if each.name != "prior"}
        return cast("OptionKeywords", values | {"prior": prior})

    def intensities(self, image: Array) -> Array:
        """Apply `window` and `rescale`. NaN and infinite pixels stay as they are."""
        if self.window is None and not self.rescale:
            return image
        image = numbers("image", image, hidden=np.nan)
        values = np.array(image, np.result_type(image.dtype, np.float32))
        finite = np.isfinite(values)
        low, high = self.window or (values.min(where=finite, initial=np.inf), values.max(where=finite, initial=-np.inf))
        np.clip(values, low, high, out=values, where=finite)
        if self.rescale and low < high:
            values -= low
            values *= 255 / (high - low)
        return values

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings as JSON, which every later release will read."""
        content = {"format": FORMAT, "version": VERSION} | asdict(self, dict_factory=_with_inf_spelt)
        text = json.dumps(content, indent=2, allow_nan=False, default=np.generic.item)
        with drafting(Path(path)) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
            draft.replace(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Settings":
        """Read a settings file. What it leaves out takes its default."""
        try:
            content = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
            if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
                raise InputError(f'it lacks the entry "format": "{FORMAT}".')
            version = content.pop("version", None)
            if version != VERSION:
                newer = isinstance(version, int) and version > VERSION
                remedy = "Upgrade napari-transduction." if newer else f'Write "version": {VERSION}.'
                raise InputError(f"its version is {version!r}, and this release reads {VERSION}. {remedy}")
            if content.get("kernel") is not None:
                content["kernel"] = Kernel(**_entries(content["kernel"], Kernel))
            for name, highest in _LIMITS_OF_VERSION_1.items():
                if isinstance(value := content.get(name), int | float) and 0 < value < highest:
                    content[name] = min(max(value, LIMITS[name][0]), LIMITS[name][1])
            return cls(**_entries(content, cls))
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is not plain JSON, without comments or trailing commas: {error}") from error
        except ValueError as error:
            raise InputError(f"{path} cannot be read as settings: {error}") from error


def _checked_window(window: Any) -> tuple[float, float]:
    with suppress(TypeError, ValueError):
        low, high = window
        if -math.inf < low < high < math.inf:
            return float(low), float(high)
    raise InputError(f"window must be two finite numbers, the lower first, not {window!r}.")


def _with_inf_spelt(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {name: "inf" if value == math.inf else value for name, value in entries}


def _entries(content: Any, kind: type) -> dict[str, Any]:
    known = [field.name for field in fields(kind)]
    if not isinstance(content, dict):
        raise InputError(f"{kind.__name__.lower()} must hold named values, not {content!r}.")
    if unknown := sorted(content.keys() - known):
        raise InputError(f"{unknown[0]!r} is not a setting. The names are {', '.join(known)}.")
    return {name: math.inf if value == "inf" else value for name, value in content.items()}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    for name, value in pairs:
        if content[name] is not value:
            raise InputError(f"{name!r} is given twice. Keep one.")
    return content
