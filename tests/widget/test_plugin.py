import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from napari.layers import Image, Labels
from napari.utils.key_bindings import coerce_keybinding
from npe2 import PluginManifest
from qtpy.QtWidgets import QAbstractButton, QComboBox

from napari_transduction import Kernel, Settings, segment
from napari_transduction._widget.demo import open_demo
from napari_transduction._widget.samples import SAMPLES


def test_the_installed_manifest_is_the_repositorys():
    installed = files("napari_transduction_manifest") / "napari.yaml"
    assert installed.read_text() == (Path(__file__).parents[2] / "napari.yaml").read_text(), "install the package again"


def test_the_only_widget_is_listed_under_layers_segment():
    offers = PluginManifest.from_distribution("napari-transduction").contributions
    (widget,) = offers.widgets
    assert [item.command for item in offers.menus["napari/layers/segment"]] == [widget.command]
    assert tuple(sample.key for sample in offers.sample_data) == tuple(SAMPLES)


def test_the_jobs_load_neither_napari_nor_qt():
    code = "import sys, napari_transduction._annotation.session; assert not {'napari', 'qtpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("sample", "labels"), [("coins", 3), ("cells", 300), ("organ", 1), ("timelapse", 14), ("prediction", 1)]
)
def test_each_sample_is_ready_to_run(model, sample, labels):
    model.open(sample)
    model.viewer.dims.current_step = (0,) * model.viewer.dims.ndim
    model.press(model.controls.segment)
    assert len(np.unique(model.labels)) == labels + 1


def test_from_an_image_to_labels_with_the_mouse(user, discs, dice):
    image, truth, _ = discs
    user.viewer.add_image(image, name="discs", scale=(0.5, 0.25), translate=(10, -4))
    controls = user.dock()
    assert "New" in user.status
    user.press(controls.new_seeds)
    seeds = user.viewer.layers.selection.active
    assert (seeds.mode, seeds.dtype, seeds.data.shape) == ("paint", np.uint16, image.shape)
    user.drag(seeds, (30, 22), (30, 38))
    user.key("B")
    user.drag(seeds, (6, 6), (6, 62), (50, 62), (52, 6))
    assert (seeds.data[30, 30], seeds.data[6, 30]) == (2, 1)
    user.key("S")
    assert dice(user.labels == 2, truth == 2) > 0.95
    assert user.labels[6, 30] == 0
    assert user.viewer.layers.selection.active is seeds
    planes = [user.viewer.layers[f"discs probability {label}"] for label in (1, 2)]
    np.testing.assert_allclose(planes[0].data + planes[1].data, 1, atol=1e-5)
    for layer in (user.result, *planes):
        np.testing.assert_allclose(layer.data_to_world((95, 127)), user.viewer.layers["discs"].data_to_world((95, 127)))


def test_over_an_image_and_labels_it_gives_what_segment_does(model, discs):
    image, _, seeds = discs
    model.viewer.add_image(image)
    model.viewer.add_labels(seeds)
    model.press(model.dock().segment)
    np.testing.assert_array_equal(model.labels, segment(image, seeds).labels)
    assert [type(layer) for layer in model.viewer.layers] == [Image] * 4 + [Labels] * 2


def test_later_runs_update_the_same_layers_but_never_an_edited_one(model, discs):
    image, _, painted = discs
    model.viewer.add_image(image)
    seeds = model.viewer.add_labels(painted)
    model.press(model.dock().segment)
    first, count = model.result, len(model.viewer.layers)
    seeds.paint((70, 62), 3)
    model.press(model.controls.segment)
    assert (model.result, len(model.viewer.layers), model.labels[70, 62]) == (first, count, 3)

    for edit in (lambda layer: layer.paint((10, 10), 9), lambda layer: layer.data.__setitem__((10, 10), 8)):
        edited = model.result
        edit(edited)
        kept = edited.data.copy()
        model.press(model.controls.segment)
        assert model.result is not edited
        assert edited in model.viewer.layers
        assert edited.name in model.status
        np.testing.assert_array_equal(edited.data, kept)


def test_the_paper_preset_rescales_and_learns_no_prior(model, discs):
    image, _, seeds = discs
    model.viewer.add_image(image / 1000)
    model.viewer.add_labels(seeds)
    method = model.dock().method
    method.preset.value = "paper"
    assert model.controls.settings() == Settings.paper()
    model.press(model.controls.segment)
    scaled = (image - image.min()) / np.ptp(image) * 255
    expected = segment(scaled, seeds, kernel=Kernel.paper(), prior=None).probability(2)
    np.testing.assert_allclose(model.probability(2).data, expected, atol=0.02)
    method.sigma_c.number = 500
    assert method.preset.value == "custom"
    model.press(model.controls.segment)
    assert np.abs(model.probability(2).data - expected).max() > 0.1
    method.preset.value = "automatic"
    assert model.controls.settings() == Settings()


def test_the_mask_keeps_pixels_out(model, discs):
    image, _, seeds = discs
    model.viewer.add_image(image)
    model.viewer.add_labels(seeds, name="seeds")
    mask = model.viewer.add_labels(np.broadcast_to(np.arange(128) < 100, image.shape).astype(np.uint8))
    model.dock().mask.value = mask
    model.press(model.controls.segment)
    np.testing.assert_array_equal(model.labels != 0, mask.data)
    model.press(model.controls.live)
    for edit in (lambda: mask.paint((70, 20), 0), mask.undo):
        edit()
        model.wait()
        np.testing.assert_array_equal(model.labels != 0, mask.data)


def test_a_fault_is_one_line_and_loses_nothing(model, discs):
    image, _, painted = discs
    model.viewer.add_image(image)
    painted = painted.clip(max=2)
    seeds = model.viewer.add_labels(painted.copy())
    model.dock().prior.value = model.viewer.add_image(image - 100)
    model.press(model.controls.segment)
    assert "logits" in model.status
    np.testing.assert_array_equal(seeds.data, painted)


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_it_is_small_and_fits_the_window(user, theme):
    user.viewer.theme = theme
    widget = open_demo(user.viewer, "timelapse")
    user.qtbot.waitUntil(lambda: widget.idle)
    buttons = [button.text() for button in widget.native.findChildren(QAbstractButton) if button.isVisible()]
    assert sorted(text for text in buttons if "▸" not in text) == [
        "Accept",
        "Box",
        "Live",
        "New",
        "Segment",
        "The rest is background",
        "Touch up",
    ]
    assert sum(box.isVisible() for box in widget.native.findChildren(QComboBox)) == 3
    widget.controls.queue_bar.native.show()
    for fold in widget.controls.folds.values():
        fold.heading.native.click()
        user.qtbot.wait(1)
        assert sum(fold.is_open for fold in widget.controls.folds.values()) == 1
        assert widget.native.sizeHint().height() <= 830  # the rest of the window takes 70
        assert widget.native.minimumSizeHint().width() < 380
    assert user.viewer.window.geometry()[3] <= 900


def test_a_key_that_the_user_has_bound_stays_theirs(model, monkeypatch):
    # This is where napari's preferences put a shortcut.
    monkeypatch.setitem(type(model.viewer).class_keymap, coerce_keybinding("Shift-W"), lambda viewer: None)
    model.open("coins")
    model.key("W")
    assert not model.controls.live.value
    model.key("S")
    assert model.labels.any()


def test_a_long_message_is_not_cut_off(user):
    user.open("coins")
    user.widget.controller.status.say("A message of many words. " * 14)
    label = user.controls.status.native
    user.qtbot.waitUntil(lambda: label.height() >= label.heightForWidth(label.width()))
