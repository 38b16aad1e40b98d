"""The controls for the paper's parameters, and the settings that they stand for."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from magicgui.widgets import CheckBox, ComboBox

from .._api.settings import Settings
from .._paper.kernel import Kernel
from .._runtime.errors import InputError
from .elements import OptionalNumber, row, shrinkable

_PRESETS = {"automatic": Settings(), "paper": Settings.paper()}


class MethodControls:
    """A preset, and the values that it fills in."""

    def __init__(self) -> None:
        self.preset = ComboBox(
            name="preset",
            label="Preset",
            choices=[*_PRESETS, "custom"],
            tooltip="Automatic chooses everything from the image and your strokes. Paper is the method as published.",
        )
        self.s = OptionalNumber(
            "s",
            "s",
            "How firmly outlines are kept to places where similar pixels are rare. 2 is the random walker.",
        )
        self.sigma_g = OptionalNumber(
            "sigma_g",
            "σg",
            "How far apart two pixels may be and still count as close, in pixels.",
        )
        self.sigma_c = OptionalNumber(
            "sigma_c",
            "σc",
            "How different two pixels may be and still count as alike, in the image's units. "
            "Lower it if labels leak through faint edges, and raise it if they stop at noise.",
        )
        self.patch_radius = OptionalNumber(
            "patch_radius",
            "Patch radius",
            "Compare patches that reach this far round each pixel (the paper's m). 0 compares single pixels.",
        )
        self.radius = OptionalNumber(
            "radius",
            "Radius",
            "Link pixels up to this far apart. Wider links jump thin gaps, and take more time and memory.",
        )
        self.prior_weight = OptionalNumber(
            "prior_weight",
            "Prior weight",
            "How strongly each pixel is drawn to the prior, where the strongest links weigh about 1.",
        )
        self.seed_weight = OptionalNumber(
            "seed_weight",
            "Seed weight",
            "Hard seeds always keep their label. A low weight forgives strokes that stray over an edge.",
            empty="hard",
        )
        self.learn_prior = CheckBox(
            name="learn_prior",
            text="Learn appearance from the seeds",
            value=True,
            tooltip="Predict a prior from the image and your strokes. Off, the background has to be painted.",
        )
        self.rescale = CheckBox(
            name="rescale", text="Scale to 0–255", tooltip="The paper's σc is meant for this range."
        )
        self.adaptive = CheckBox(
            name="adaptive",
            text="Adaptive threshold",
            tooltip="For seeds that leave only a band round the outline unpainted.",
        )
        self._kernel = [self.s, self.sigma_g, self.sigma_c, self.patch_radius, self.radius]
        self._values: list[Any] = [*self._kernel, self.prior_weight, self.seed_weight, self.learn_prior, self.rescale]
        self.widgets: list[Any] = [shrinkable(self.preset), *self._values, self.adaptive]
        self._tolerance = Settings().tolerance
        self._applying = False
        self._blank_kernel: Kernel | None = None
        self.preset.changed.connect(self._on_preset)
        for widget in self._values:
            widget.changed.connect(self._name_preset)

    def lay_out(self) -> list[Any]:
        """Arrange the controls. The last two share a row, since this is the dock's tallest fold."""
        return [*self.widgets[:-2], row(*self.widgets[-2:])]

    def settings(self) -> Settings:
        """Return the settings as these controls stand, with the defaults for all others."""
        given: dict[str, Any] = {box.name: box.number for box in self._kernel if box.number is not None}
        if given.get("patch_radius", 0.5).is_integer():
            given["patch_radius"] = int(given["patch_radius"])
        return Settings(
            kernel=Kernel(**given) if given else self._blank_kernel,
            learn_prior=self.learn_prior.value,
            rescale=self.rescale.value,
            prior_weight=self.prior_weight.number,
            seed_weight=math.inf if self.seed_weight.number is None else self.seed_weight.number,
            threshold="adaptive" if self.adaptive.value else "fixed",
            tolerance=self._tolerance,
        )

    def apply(self, settings: Settings) -> None:
        """Set the controls."""
        self._applying = True
        self._tolerance = settings.tolerance
        self._blank_kernel = Kernel() if settings.kernel == Kernel() else None
        for box in self._kernel:
            box.number = getattr(settings.kernel, box.name, None)
        self.prior_weight.number = settings.prior_weight
        self.seed_weight.number = settings.seed_weight if math.isfinite(settings.seed_weight) else None
        self.learn_prior.value = settings.learn_prior
        self.rescale.value = settings.rescale
        self.adaptive.value = settings.threshold == "adaptive"
        self._applying = False
        self._name_preset()

    def _on_preset(self, name: str) -> None:
        if name in _PRESETS:
            self.apply(_PRESETS[name])

    def _name_preset(self) -> None:
        if not self._applying:
            now = None
            with suppress(InputError):  # the status line reports it
                now = replace(self.settings(), threshold="fixed")
            with self.preset.changed.blocked():
                self.preset.value = next((name for name, preset in _PRESETS.items() if preset == now), "custom")
