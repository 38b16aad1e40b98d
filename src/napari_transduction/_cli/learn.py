"""The command `learn`: from one painted image, or a folder of them, to a model's file."""

import math
import sys
from dataclasses import replace

from .._api.designer import Designer
from .._api.learning import checked_model, taught
from .._api.model import Model
from .._blocks.plan import bytes_per_pixel, pixel_budget, view_planes
from .._files.locks import reserving
from .._files.messages import naming
from .._grid.image import checked_image
from .._runtime.errors import InputError
from .arguments import Command, Paths
from .case_files import open_inputs
from .folders import Folders, is_batch
from .guard import Guard
from .limits import require_spare


def run_learn(command: Command) -> None:
    """Learn from every image that has seeds, and write the model."""
    paths = command.paths
    require_spare(0, command.spare)
    cases = [paths]
    inputs = paths.inputs()
    if is_batch(command):
        folders = Folders(command)
        cases = [folders.case(name) for name in folders.seeded]
        inputs = folders.inputs()
        if not cases:
            raise InputError(f"No image of {paths.image} has seeds of the same name in {paths.seeds}.")
        if folders.unused_seeds and not command.quiet:
            print(f"Skipped, as seeds of no image: {', '.join(map(str, folders.unused_seeds))}", file=sys.stderr)
    Guard(inputs).check(paths.output, paths.image)
    with reserving([paths.output], overwrite=command.overwrite):
        model = command.model
        for case in cases:
            model = _taught(model, command, case)
        assert model is not None
        checked_model(model).save(paths.output)
    if not command.quiet:
        background = f"background {model.background}" if model.background else "no background label"
        found = f"classes {', '.join(map(str, model.label_values))}" if model.target == "classes" else "objects"
        facts = f"{found}, {background}, {model.ndim}D, channels: {model.channels}, images: {len(model.images)}"
        print(f"{paths.output}: {facts}", file=sys.stderr)


def _taught(model: Model | None, command: Command, paths: Paths) -> Model:
    files = open_inputs(replace(command, paths=paths))
    shape = files.case.shape
    needed = bytes_per_pixel(shape, files.channels, None, view_planes("classes", "auto")) * math.prod(shape)
    if needed > pixel_budget(command.memory):
        raise MemoryError(
            f"Learning from {paths.image} needs {needed / 1e9:.3g} GB. Raise --memory, or learn from a crop of it: "
            "the model can still be applied to the whole."
        )
    image, seeds, keywords, _ = files.arguments(lambda each: files.on_grid(each).read())
    settings = command.settings
    with naming(paths.image):
        designer = Designer(checked_image(image, keywords["channel_axis"], keywords["spacing"], keywords["mask"]), None)
        return taught(model, designer, seeds, settings.target, settings.background, finished=command.finished)
