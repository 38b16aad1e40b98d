"""The controls and their layout. What they do is wired up in `dock`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, Label, ProgressBar, PushButton, Slider, SpinBox, Widget
from napari.layers import Image, Labels, Layer, Points, Shapes
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from .._annotation.cutoff import EVEN
from .._api.model import Model
from .._api.settings import Settings
from .._priors import method_for
from .dock_state import likely_finished, likely_image, likely_seeds
from .elements import (
    Fold,
    FolderChoice,
    LayerChoice,
    LayersChoice,
    OptionalChoice,
    OptionalLabel,
    group,
    row,
    shrinkable,
)
from .label_table import LabelTable
from .method_controls import MethodControls

KEYS = {
    "segment": "Shift-S",
    "live": "Shift-W",
    "accept": "Shift-Enter",
    "touch_up": "Shift-T",
    "swap": "Shift-B",
    "pick": "Shift-L",
    "merge": "Shift-M",
    "complete": "Shift-F",
    "uncertain": "Shift-U",
    "next": "Shift-N",
    "previous": "Shift-P",
}
_TARGETS = [("strokes in regions", "regions"), ("a click in each cell", "objects"), ("examples of textures", "classes")]
# The trust slider has this many steps for each factor of ten.
_TRUST_STEPS = 4


class Controls:
    """Every control of the dock. `layers` lists those of the viewer that may serve as inputs."""

    def __init__(self, layers: Callable[[], list[Layer]]) -> None:
        def of(*kinds: type) -> Callable[[], list[Layer]]:
            return lambda: [layer for layer in layers() if isinstance(layer, kinds)]

        self.image = LayerChoice(
            of(Image), pick=likely_image, name="image", label="Image", tooltip="The image to segment."
        )
        self.seeds = LayerChoice(
            of(Labels),
            pick=partial(likely_seeds, lambda: self.image.value),
            name="seeds",
            tooltip="The Labels layer that holds your strokes.",
        )
        self.new_seeds = _button("New", "Make a seeds layer that matches the image, pick up the brush, and go Live.")
        self.draw_box = _button("Box", "Drag a box round an object, or take napari's lasso and draw a loop.")
        self.target = ComboBox(
            name="target",
            choices=_TARGETS,
            tooltip="What are you painting?\nRegions: each structure holds its own strokes.\n"
            "Cells: each click starts a new object.\nTextures: each label may turn up anywhere in the image.",
        )
        self.rest = _switch("The rest is background", "Off, two or more labels share out the whole image.")
        self.background = OptionalLabel(
            "none",
            "label ",
            name="background",
            label="Background",
            tooltip=f"The label that means 'nothing here'. It is left empty in the result. {KEYS['swap']} swaps the "
            "brush between it and your object.",
        )
        self.axes = OptionalChoice(name="axes", label="Axes", tooltip="The image does not say what its first axes are.")
        self.segment = _button("Segment", "Segment the image from the seeds.", "segment")
        self.live = _switch("Live", "Segment again after every stroke and change.", "live")
        self.accept = _button("Accept", "Add the result to your finished labels, and start on the next.", "accept")
        self.touch_up = _switch(
            "Touch up", "Accept the result, and let each stroke change only the mistake that it lies in.", "touch_up"
        )
        self.cutoff = Slider(
            name="cutoff",
            min=1,
            max=99,
            value=round(100 * EVEN),
            readout=False,
            tooltip="The threshold on the probability. It moves the outline with no new solve.",
        )
        self.progress = ProgressBar(max=1000)
        self.cancel = _button("Cancel", "Stop. Frames that are finished stay.")
        self._two_labels = False
        self.status = _text("status")
        self.compiling = _text("compiling")
        self.compiling.value = "Preparing the solver for this computer, once. You can paint meanwhile."
        self.recover = _button("Recover the work from before the crash", "Open what was saved automatically.")
        self.labels = LabelTable()

        self.images_folder = FolderChoice("images_folder", "Images", "The images to label, one after another.", "")
        self.predictions = FolderChoice(
            "predictions",
            "Start from",
            "Another tool's labels or probabilities, named like the images.",
            "no predictions",
        )
        self.output_folder = FolderChoice(
            "output_folder", "Save to", "Where the label files go.", "'labels' in the folder"
        )
        self.start = _button("Start", "Go to the first image that is not done. What is open is saved and closed.")
        self.tool = ComboBox(name="tool", choices=["Cellpose", "StarDist", "nnU-Net"], tooltip="The tool to train.")
        self.training = _button(
            "Export training data for", "Write the images that are done, with their labels, as training data."
        )
        self.queue = ComboBox(name="queue", tooltip="The folder's images. Those with a tick are done.")
        self.queue_progress = Label(name="queue_progress")
        self.previous = _button("Previous", "Go back. Your work on this image is kept.", "previous")
        self.next = _button("Save and next", "Accept the result, save the labels, and open the next image.", "next")

        self.points = LayerChoice(of(Points), name="points", label="Points", tooltip="Each point seeds one object.")
        self.boxes = LayerChoice(of(Shapes), name="boxes", label="Boxes", tooltip="Each shape goes round one object.")
        self.advance = _switch("Each click takes the next label", "Turn this off to give a cell several strokes.")
        self.advance.value = True
        self.channels = LayersChoice(
            lambda: [layer for layer in of(Image)() if layer is not self.image.value],
            name="channels",
            label="Also use",
            tooltip="Further Image layers, as more channels of the image.",
        )

        self.window = _switch("Use the contrast limits", "Ignore differences outside the range that you see.")
        self.mask = LayerChoice(
            of(Labels, Image), name="mask", label="Mask", tooltip="Only pixels where this is not 0 take part."
        )
        self.region = LayerChoice(
            of(Shapes),
            none="whole image",
            others=[("(round the seeds)", "seeds")],
            name="region",
            tooltip="Work in a box only, which is quicker: round the seeds, or round a layer's shapes.",
        )
        self.draw_region = _button("Draw", "Make a Shapes layer, and drag a rectangle in it.")
        self.grow = _switch("Grow when the object reaches its edge", "Off, the region stays as it is.")
        self.grow.value = True
        self.complete = _switch(
            "This slice is fully labelled", "Whatever is not painted on this slice is background.", "complete"
        )
        self.confidence = _switch("Show the confidence", "The best label's probability minus the second best's.")
        self.uncertain = _button("Go to the least certain place", "Press again for the next.", "uncertain")

        self.find = _button("Find the rest", "Learn from the cells that you have clicked, and click the others.")
        self.forget_model = _button("New model", "Forget what other images have taught, for another kind of image.")
        self.more_finds = Slider(
            name="more_finds",
            min=-100,
            max=-10,
            value=-round(100 * Model.least_score),
            readout=False,
            tracking=False,
            tooltip="To the left, cells are missed. To the right, false ones are found.",
        )
        self.found = _text("found")
        self.save_model = _button("Save model…", "Learn from this image's cells or textures, for other images.")
        self.apply_model = _button("Apply model…", "Segment this image with a saved model.")
        self.from_model = _switch("Start each image from the model", "In a folder of images, apply it to each new one.")

        self.last_frame = SpinBox(name="last_frame", label="To frame", tooltip="It may lie before this frame.")
        self.carry = _button("Carry labels from this frame", "Segment each frame with the one before as its prior.")

        self.prior = LayerChoice(
            of(Image, Labels),
            name="prior",
            label="Prior",
            tooltip="Another tool's probabilities or labels. Your strokes correct them.",
        )
        self.trust = Slider(
            name="trust",
            min=-2 * _TRUST_STEPS,
            max=2 * _TRUST_STEPS,
            value=0,
            readout=False,
            tooltip="To the left, strokes reach further and outlines follow the image. To the right, the prior stays.",
        )
        self._exact_trust: dict[int, float] = {}
        """A loaded value that lies between two steps."""
        self.refine = _button("Refine the outlines", "Take the prior for a rough mask, and fit it to the image.")

        self.level = ComboBox(name="level", label="New seeds on", tooltip="The seeds' level is the one that is solved.")
        self.level_in_use = _text("level_in_use")
        self.refine_view = _button("Refine this view", "Solve what is on screen at full resolution.")
        self.export = _button("Export…", "Solve everything at full resolution, into an OME-Zarr on disk.")

        self.method = MethodControls()

        self.split = _button("Split into objects", "Give each connected part a label of its own.")
        self.fill_holes = _button("Fill holes", "Give each label the empty pixels that it encloses.")
        self.drop_small = _button("Drop under", "Remove each connected part that is smaller than this.")
        self.fewest_pixels = FloatSpinBox(
            name="fewest_pixels", value=20, min=2, max=10**9, step=1, tooltip="The smallest part kept."
        )
        self.smooth = _button("Smooth by", "Round off the outlines.")
        self.smoothing = FloatSpinBox(
            name="smoothing", value=1.5, min=0.5, max=20, step=0.5, tooltip="The Gaussian's σ, in the finest pixels."
        )

        self.annotation = LayerChoice(
            of(Labels),
            none="a new layer",
            pick=partial(likely_finished, lambda: self.image.value),
            name="annotation",
            label="Accept into",
            tooltip="Your finished labels.",
        )
        self.copy = _button("Copy as Python", "Copy a script that gives this result in napari's console.")
        self.save = _button("Save settings…", "The command line reads this file too.")
        self.load = _button("Load settings…", "Set the controls from a saved file.")

        self.save_labels = _button("Save labels…", "Accept the result, and save the finished labels on their image.")
        self.save_measurements = _button("Save measurements…", "Save each label's size and intensities as CSV.")
        self.save_project = _button("Save project…", "Save all layers and settings in one file, to go on later.")
        self.open_project = _button("Open project…", "What is open now is saved and closed.")
        self.unsaved = _button("Unsaved work…", "Open earlier work that was never saved as a project.")
        self.project = _text("project")

    def lay_out(self) -> list[Widget]:
        """Arrange the controls: the few that a newcomer needs, then the folds in the order of the job."""
        choices = self.target, self.axes, self.level, self.last_frame, self.queue, self.tool
        buttons = self.segment, self.accept, self.training, self.drop_small, self.smooth
        for widget in (*choices, *buttons, self.fewest_pixels, self.smoothing):
            shrinkable(widget)
        for box in (self.fewest_pixels, self.smoothing):
            box.native.setSuffix(" pixels")
        self.fewest_pixels.native.setDecimals(0)
        self.smoothing.native.setDecimals(1)
        self.next.native.setStyleSheet("QPushButton {font-weight: bold}")
        self.queue_bar = group(row(self.queue, self.queue_progress), row(self.previous, self.next))
        self.queue_bar.native.hide()
        for button in (self.new_seeds, self.draw_box, self.draw_region, self.cancel):
            button.native.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.segment.native.setStyleSheet("QPushButton {font-weight: bold}")
        self.progress.native.setTextVisible(False)
        self.busy = row(self.progress, self.cancel)
        self.outline = row(Label(value="Threshold: larger"), self.cutoff, Label(value="smaller"))
        # One place of a fixed height for either, or the folds would jump with every stroke.
        either = row(self.busy, self.outline)
        either.native.setFixedHeight(self.busy.native.sizeHint().height())
        self.show_progress(False)
        self.compiling.native.hide()
        self.compiling.native.setStyleSheet("font-style: italic")

        region = row(self.region, self.draw_region, label="Region")
        trust = row(Label(value="less"), self.trust, Label(value="more"), label="Trust")
        folders = [self.images_folder, self.predictions, self.output_folder]
        cleaning = [
            row(self.split, self.fill_holes),
            row(self.drop_small, self.fewest_pixels),
            row(self.smooth, self.smoothing),
        ]
        saving = [row(self.save_labels, self.save_measurements), row(self.save_project, self.open_project)]
        finds = row(Label(value="fewer"), self.more_finds, Label(value="more"), label="Finds")
        files = row(self.save_model, self.apply_model)
        teaching = [row(self.find, self.forget_model), row(self.found), finds, files, self.from_model]
        self.folds = {
            "folder": Fold("Folder of images", [*folders, self.start, row(self.training, self.tool)]),
            "cells": Fold(
                "Points and channels", [self.points, self.boxes, self.channels, self.background, self.advance]
            ),
            "model": Fold("Find the rest, and models", teaching),
            "region": Fold("Region and slices", [region, self.mask, self.grow, self.window, self.complete]),
            "time": Fold("Time-lapse", [self.last_frame, self.carry]),
            "prior": Fold("Correct a prediction", [self.prior, trust, self.refine]),
            "large": Fold("Large image", [self.level, row(self.refine_view, self.export)]),
            "clean": Fold("Clean up", cleaning),
            "finish": Fold(
                "Check and finish",
                [self.confidence, self.uncertain, self.annotation, self.copy, row(self.save, self.load)],
            ),
            "save": Fold("Save and open", [*saving, self.unsaved, row(self.project)]),
            "method": Fold("Method", self.method.lay_out()),
        }
        for name, fold in self.folds.items():
            fold.heading.changed.connect(partial(self._toggle, name))
        painting = group(self.target, self.rest, labels=False, label="Painting")
        self.channels.visible = False
        self.background.changed.connect(self._show_rest)
        return [
            self.recover,
            self.queue_bar,
            group(self.image, row(self.seeds, self.new_seeds, self.draw_box, label="Seeds"), painting, self.axes),
            self.level_in_use,
            row(self.segment, self.live, self.touch_up, self.accept),
            self.status,
            self.compiling,
            either,
            self.labels,
            group(*self.folds.values()),
        ]

    def open_fold(self, name: str | None) -> None:
        """Open one fold and close the others, so that the dock stays short."""
        # Closing comes first, or the window would grow to hold both for a moment, and stay so.
        for fold in self.folds.values():
            fold.set_open(False)
        self.labels.native.setVisible(name != "method")  # which needs its room
        if name is not None:
            self.folds[name].set_open(True)

    def show_progress(self, busy: bool) -> None:
        """Show the progress bar, or else the threshold if that is on offer."""
        self.outline.native.setVisible(self._two_labels and not busy)
        self.busy.native.setVisible(busy)

    def offer_cutoff(self, two_labels: bool) -> None:
        """Say whether the result has a threshold."""
        self._two_labels = two_labels
        self.show_progress(not self.busy.native.isHidden())

    def _show_rest(self) -> None:
        with self.rest.changed.blocked():
            self.rest.value = self.background.number is not None

    def _toggle(self, name: str, *_: Any) -> None:
        self.open_fold(None if self.folds[name].is_open else name)

    def settings(self) -> Settings:
        """Return the settings as the controls stand, less the intensity window, which belongs to the layers."""
        trust = self._exact_trust.get(self.trust.value, round(10 ** (self.trust.value / _TRUST_STEPS), 4))
        return replace(self.method.settings(), target=self.target.value, background=self.background.number, trust=trust)

    def apply(self, settings: Settings) -> None:
        """Set the controls."""
        self.method.apply(settings)
        self.target.value = settings.target
        self.background.number = settings.background
        step = int(min(max(round(_TRUST_STEPS * math.log10(settings.trust)), self.trust.min), self.trust.max))
        self._exact_trust = {step: settings.trust}
        self.trust.value = step

    @property
    def finds_background(self) -> bool:
        """Whether the method needs no strokes of a background."""
        return method_for(self.target.value, "auto" if self.method.learn_prior.value else None).finds_background

    @property
    def layer_choices(self) -> list[Any]:
        """The controls that list layers."""
        prompts = self.seeds, self.points, self.boxes
        return [self.image, *prompts, self.channels, self.mask, self.region, self.prior, self.annotation]


def _button(text: str, tip: str, key: str | None = None) -> PushButton:
    return PushButton(text=text, tooltip=f"{tip} ({KEYS[key]})" if key else tip)


def _switch(text: str, tip: str, key: str | None = None) -> CheckBox:
    return CheckBox(text=text, tooltip=f"{tip} ({KEYS[key]})" if key else tip)


def _text(name: str) -> Label:
    label = Label(name=name, label="")
    label.native.setTextFormat(Qt.TextFormat.PlainText)  # it quotes the names of layers
    label.native.setWordWrap(True)
    label.native.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label
