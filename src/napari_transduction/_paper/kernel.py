"""The parameters of the paper's kernel."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from .._runtime.errors import InputError


@dataclass(frozen=True)
class Kernel:
    """The similarity of two pixels (equation 9) and its normalisation (equation 3).

    If left out, `sigma_c` is measured on the image. The others are then, in their order, 1.5, 10, 0 and 1.

    Parameters
    ----------
    s : float, optional
        How firmly scores are held to change only where similar pixels are rare; 0 or more. 2 is the random walker.
    sigma_g : float, optional
        The scale of distances between pixels, in steps along the finest axis.
    sigma_c : float, optional
        The scale of differences between patches, in the image's own units.
    patch_radius : int, optional
        Patches are ``2 * patch_radius + 1`` pixels wide; 0 compares single pixels. They may hold 10,000 pixels at most.
    radius : float, optional
        Pixels further apart than this many pixels are not linked; 1 or more.
    """

    s: float | None = None
    sigma_g: float | None = None
    sigma_c: float | None = None
    patch_radius: int | None = None
    radius: float | None = None

    def __post_init__(self) -> None:
        rules: tuple[tuple[str, str, Callable[[Any], bool]], ...] = (
            ("s", "a finite number, 0 or more", lambda value: 0 <= value < math.inf),
            ("sigma_g", "a positive number", lambda value: value > 0),
            ("sigma_c", "a positive number", lambda value: value > 0),
            ("patch_radius", "a whole number, 0 or more", lambda value: 0 <= value < math.inf and value % 1 == 0),
            ("radius", "a finite number, 1 or more", lambda value: 1 <= value < math.inf),
        )
        for name, wanted, allowed in rules:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and allowed(value)):
                raise InputError(f"{name} must be {wanted}, not {value!r}. Leave it out for the default.")

    @classmethod
    def paper(cls) -> "Kernel":
        """The kernel that reproduces the paper's Table 1, for values from 0 to 255."""
        return cls(s=1.5, sigma_g=10, sigma_c=5, patch_radius=0, radius=5)
