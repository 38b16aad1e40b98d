"""Random use of a real viewer. Set TRANSDUCTION_STRESS to a number of steps for a long run."""

import os
from collections import Counter

import numpy as np
import pytest
from napari.layers import Labels

from napari_transduction import InputError, segment_layers
from napari_transduction._files.project import read_project
from napari_transduction._widget.snapshot import layers_of

STEPS = int(os.environ.get("TRANSDUCTION_STRESS", 120))
# Only edits of the result are painted with this label.
EDIT = 200
BUTTONS = [
    "segment",
    "segment",
    "segment",
    "live",
    "new_seeds",
    "carry",
    "refine",
    "uncertain",
    "copy",
    "confidence",
    "complete",
    "window",
]


class RandomUse:
    """Takes random steps, and knows what each may change."""

    def __init__(self, user, discs):
        self.user = user
        self.viewer = user.viewer
        self.pixels, self.truth, self.painted = discs
        self.rng = np.random.default_rng(STEPS)
        self.edits = {}
        """For each image: its axes, and the pixels of its result that were edited and not accepted yet."""
        self.kept = set()
        """Result layers that the user has changed."""
        self.results = set()
        self.cancelled = False
        self.checked = Counter()
        user.dock()

    @property
    def controls(self):
        return self.user.controls

    @property
    def outputs(self):
        return self.user.widget.controller.display.outputs

    @property
    def result(self):
        return self.outputs and self.outputs.labels

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def anywhere(self):
        return self.rng.integers(5, 90, 2)

    def users_layers(self):
        self.results.add(self.result)
        layers = [layer for layer in self.viewer.layers if isinstance(layer, Labels)]
        return [layer for layer in layers if layer in self.kept or layer not in self.results]

    # An action returns the layer that it has changed, if any.

    def add_image(self):
        kind = self.pick(["plane", "plane", "volume", "time-lapse"])
        stack = np.copy if kind == "plane" else lambda plane: np.stack([plane] * 3)
        names = {"axis_labels": ("t", "y", "x")} if kind == "time-lapse" else {}
        self.controls.image.value = self.viewer.add_image(stack(self.pixels), **names)
        self.viewer.add_labels(stack(self.truth != 3).astype(np.uint8), name="mask")
        self.controls.seeds.value = self.viewer.add_labels(stack(self.painted), name="seeds")
        self.controls.background.number = 1
        self.viewer.reset_view()

    def stroke(self):
        layer = self.pick([self.controls.seeds.value] * 8 + self.users_layers())
        if layer is None or not layer.visible or layer in self.results:
            return None
        start = self.pick([self.anywhere(), (30, 30), (70, 62)])
        end = start + self.rng.integers(-4, 5, 2)
        layer.brush_size = 3
        mode = self.pick(["paint"] * 6 + ["erase", "fill"])
        self.user.drag(layer, start, end, label=int(self.rng.integers(1, 7)), mode=mode, wait=False)
        return layer

    def edit_result(self):
        if self.result is None:
            self.segment()
        self.user.wait()
        layer = self.result
        if layer is None:
            return None
        before = layer.data.copy()
        layer.paint((*self.rng.integers(3, size=layer.ndim - 2), *self.anywhere()), EDIT, refresh=False)
        _, edited = self.edits.setdefault(self.outputs.image, (self.outputs.axes, np.zeros(before.shape, bool)))
        edited |= layer.data != before
        if (layer.data != before).any():
            self.kept.add(layer)
        return layer

    def rename(self):
        self.user.wait()
        layer = self.pick([self.result or self.viewer.layers[0], *self.viewer.layers])
        layer.name = "renamed"
        self.kept.add(layer)
        return layer

    def undo(self):
        layer = self.pick([self.controls.seeds.value, self.controls.annotation.value])
        if layer is not None and layer.visible:
            self.pick([layer.undo, layer.undo, layer.redo])()
        return layer

    def press(self):
        getattr(self.controls, self.pick(BUTTONS)).native.click()

    def choose(self):
        controls = self.controls
        layers = [choice for choice in controls.layer_choices if choice is not controls.channels]
        box = self.pick([*layers, controls.image, controls.mask, controls.target, controls.axes])
        if box.choices:
            box.value = self.pick(box.choices)

    def choose_none(self):
        controls = self.controls
        boxes = controls.mask, controls.prior, controls.region, controls.points
        self.pick([box for box in boxes if box.value is not None] or boxes).value = None

    def go_live(self):
        self.controls.live.value = True

    def set_background(self):
        self.controls.background.number = self.pick([None, 1, 1, 2])

    def scroll(self):
        self.viewer.dims.set_current_step(0, int(self.rng.integers(3)))

    def add_points(self):
        self.viewer.add_points([self.anywhere()])

    def remove(self):
        self.viewer.layers.remove(self.pick(self.viewer.layers))

    def replace_data(self):
        layer = self.pick(self.viewer.layers)
        layer.data = layer.data.copy()

    def calibrate(self):
        step = self.pick([0.5, 1, 2])
        for layer in filter(None, (self.controls.image.value, self.controls.seeds.value)):
            layer.scale = [step] * layer.ndim

    def point_and_key(self):
        self.viewer.cursor.position = (*self.viewer.dims.point[:-2], *self.pick([(30, 30), (30, 95), (70, 62)]))
        self.user.key(self.pick("BL"))

    def merge(self):
        self.viewer.cursor.position = (*self.viewer.dims.point[:-2], *self.pick([(30, 30), (30, 95), (70, 62)]))
        self.user.key("M")

    def reopen(self):
        before = self.shown_in_dock()
        self.viewer.window.remove_dock_widget(self.user.widget.native)
        self.user.dock()
        if before[0] is not None and before[1] is not None:
            assert self.shown_in_dock() == before

    def check_project(self, path):
        """Whatever state the viewer is in, a project must give its layers back."""
        layers = list(self.viewer.layers)
        if layers:
            self.user.widget.projects.save(path)
            stored = {layer.name: layer.data for layer in layers_of(read_project(path), path.parent, [])}
            for layer in filter(lambda layer: isinstance(layer, Labels), layers):
                np.testing.assert_array_equal(stored[layer.name], layer.data)

    def shown_in_dock(self):
        controls = self.controls
        return *(choice.value for choice in controls.layer_choices), controls.window.value, controls.settings()

    def segment(self):
        self.controls.segment.native.click()

    def cancel(self):
        self.segment()
        self.user.qtbot.wait(int(self.rng.integers(10)))
        self.controls.cancel.native.click()

    def accept(self):
        self.controls.accept.native.click()

    def step(self):
        if len(self.viewer.layers) > 18:
            self.viewer.layers.clear()
        stuck = self.controls.seeds.value is None or self.result is None
        if self.controls.image.value is None or self.rng.random() < (0.15 if stuck else 0.03):
            self.add_image()
            self.user.wait()
        actions = [self.stroke, self.press, self.choose, self.accept, self.segment] * 3 + [self.choose_none] * 2
        actions += [self.edit_result, self.go_live] * 2 + [self.rename, self.undo, self.set_background, self.scroll]
        actions += [self.add_points, self.remove, self.replace_data, self.calibrate, self.point_and_key, self.merge]
        action = self.pick([*actions, self.reopen, self.cancel])
        before = {layer: layer.data.copy() for layer in self.users_layers()}
        seeds = self.controls.seeds.value
        expected = self.expected_from_accept() if action == self.accept else None
        if action != self.accept and self.rng.random() < 0.2:
            self.segment()  # so that the action meets a running solve
        changed = action()
        self.user.wait()
        accepted = action == self.accept and self.user.status.startswith("Added")
        self.results.add(self.result)
        before.pop(changed, None)
        if accepted:
            self.check_accept(before, seeds, expected)
        elif action == self.merge and seeds in before:
            assert seeds.data[before.pop(seeds) != 0].all()
        for layer, data in before.items():
            np.testing.assert_array_equal(layer.data, data, err_msg=f"{action.__name__} changed '{layer.name}'")
        self.check_edits(accepted)
        self.check_result(action)

    def fresh_solve(self, frame):
        """Return the labels that a script gives for what the dock shows, or None if they depend on another frame."""
        controls = self.controls
        solved = self.outputs.solved(frame)
        if (solved is not None and solved.carried) or frame in self.outputs.frames.sources:
            return None
        settings = controls.settings()
        # How far a region has grown depends on the strokes before.
        region = solved.region if solved is not None and controls.region.value is not None else controls.region.value
        seeds = controls.seeds.value
        try:
            layer, *_ = segment_layers(
                controls.image.value,
                seeds,
                points=controls.points.value,
                prior=controls.prior.value or "auto",
                refine=solved is not None and solved.refined and isinstance(controls.prior.value, Labels),
                mask=controls.mask.value,
                window=controls.window.value,
                axes=controls.axes.value,
                frames=frame,
                region=region,
                grow=solved is None,
                complete_slices=self.user.widget.controller.builder.build().complete_slices,
                done=controls.annotation.value,
                target=settings.target,
                background=settings.background,
            )
        except InputError:
            return np.zeros_like(self.result.data)
        return layer.data if layer.data.shape == self.result.data.shape else None

    def frame_in_view(self):
        frame = self.user.widget.controller.display.frame_in_view()
        return frame, self.outputs.axes.box(frame)

    def expected_from_accept(self):
        """Return the box of the frame in view, and the pixels there that Accept has to fill."""
        if self.result is None or self.outputs.axes.letters != self.controls.axes.value:
            return None
        frame, box = self.frame_in_view()
        if self.outputs.solved(frame) is None or self.controls.region.value is not None:
            return None
        fresh = self.fresh_solve(frame)
        _, edited = self.edits.get(self.outputs.image, (None, False))
        return None if fresh is None else (box, ((fresh != 0) | edited)[box])

    def check_accept(self, before, seeds, expected):
        annotation = self.controls.annotation.value
        old = before.pop(annotation, np.zeros_like(annotation.data))
        assert annotation.data[old != 0].all(), "accepted pixels were erased"
        strokes = before.pop(seeds, None)
        if strokes is not None and strokes.shape == old.shape:
            erased = seeds.data != strokes
            assert not seeds.data[erased].any()
            assert annotation.data[erased].all(), "strokes were erased that were not accepted"
            split = np.unique(old[(old != 0) & (annotation.data != old)])
            assert self.controls.points.value is not None or np.isin(split, old[strokes != 0]).all()
        if expected is not None:
            box, filled = expected
            assert np.mean((annotation.data[box] != 0) == (filled | (old[box] != 0))) > 0.995
            self.checked["accept"] += 1

    def check_edits(self, accepted):
        image = self.controls.image.value
        axes, edited = self.edits.get(image, (None, None))
        if accepted and edited is not None:
            assert self.controls.annotation.value.data[edited].all(), "edits were not accepted"
        if accepted or self.result is None or self.outputs.axes != axes:
            self.edits.pop(image, None)  # the edited layers are the user's now, and are checked as such
        else:
            assert (self.result.data[edited] == EDIT).all(), "edits are gone from the result"
            self.checked["edits"] += 1

    def check_result(self, action):
        if self.result is None or self.outputs.axes.letters != self.controls.axes.value:
            return
        frame, box = self.frame_in_view()
        controller = self.user.widget.controller
        if action == self.cancel:
            self.cancelled = True
        elif action == self.segment:
            self.cancelled = False
        shown = self.outputs.solved(frame) is not None
        following = self.controls.live.value and not self.cancelled
        called_current = not controller.stale and self.outputs.answer is not None and self.outputs.answer.frame == frame
        if action != self.segment and not (shown and (following or called_current)):
            return
        if (fresh := self.fresh_solve(frame)) is not None:
            agreeing = (self.result.data == fresh) | (self.result.data == EDIT)
            assert np.mean(agreeing[box]) > 0.995, f"after {action.__name__}: {self.user.status}"
            self.checked["result"] += 1


@pytest.mark.slow
def test_random_use_loses_nothing_and_shows_what_a_fresh_solve_gives(user, discs, caplog, tmp_path):
    use = RandomUse(user, discs)
    for step in range(STEPS):
        use.step()
        if step % 10 == 9:
            use.check_project(tmp_path / "random.transduction")
        assert "failed" not in user.status, caplog.text
    assert use.checked["result"] > STEPS / 10
    assert use.checked["accept"]
    assert use.checked["edits"]
    use.check_project(tmp_path / "random.transduction")
    chosen = [choice.current_choice for choice in user.controls.layer_choices], user.controls.settings()
    user.widget.projects.open(tmp_path / "random.transduction")
    assert ([choice.current_choice for choice in user.controls.layer_choices], user.controls.settings()) == chosen
