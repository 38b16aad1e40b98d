import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from napari.components import ViewerModel
from npe2 import PluginManager
from project_session import on_show
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent

from napari_transduction._files import project
from napari_transduction._widget import projects
from napari_transduction._widget.label_locks import locked_labels
from napari_transduction._widget.legend import names_in
from napari_transduction._widget.source_file import file_of

PLUGIN = "napari-transduction"
HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PluginManager.instance().discover()


def in_new_process(*arguments):
    return subprocess.Popen([sys.executable, HERE / "project_session.py", *arguments], stdout=subprocess.PIPE)


def painted(user, discs, path="study/discs.tif", plugin=PLUGIN):
    Path(path).parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, discs[0])
    user.viewer.open(path, plugin=plugin)
    controls = user.dock()
    user.press(controls.new_seeds)
    controls.live.value = False
    controls.seeds.value.data[:] = discs[2]
    user.press(controls.segment)
    return controls


def anew(user):
    user.undock()
    user.viewer = ViewerModel()
    return user.dock()


@pytest.mark.slow
def test_a_moved_project_opens_in_a_new_process_with_everything_equal(user):
    z, y, x = np.ogrid[:8, :48, :64]
    volume = 100 * (np.hypot(np.hypot(y - 16, x - 16), 3 * (z - 4)) < 11) + 200 * (np.hypot(y - 30, x - 44) < 10)
    Path("study").mkdir()
    channels = np.stack([volume, 255 - volume], 1).astype(np.uint8)
    metadata = {"axes": "ZCYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("study/a.tif", channels, imagej=True, resolution=(2, 2), metadata=metadata)
    user.viewer.open("study/a.tif", plugin=PLUGIN)[0].contrast_limits = (10, 220)
    controls = user.dock()
    user.name(2, "Zellkern, größer")
    controls.live.value = False
    seeds = controls.seeds.value
    seeds.data[4, 14:18, 12:20] = 2
    seeds.data[4, 28:32, 40:48] = 3
    seeds.data[4, 42:44, 4:24] = 1
    controls.method.seed_weight.number = 50
    controls.trust.value = 3
    controls.window.value = controls.confidence.value = True
    user.press(controls.segment)
    user.lock(2)
    user.viewer.dims.set_current_step(0, 0)
    seeds.data[0][volume[0] == 200] = 3
    user.press(controls.complete)
    user.result.data[1, 2:5, 50:60] = 3
    user.press(controls.live)
    user.result.data[6, 2:5, 50:60] = 3
    user.viewer.add_points([(1, 2, 3)], features={"note": ["NA"]}, name="landmarks")
    user.viewer.add_shapes([[(1, 2, 3), (1, 20, 30)]], shape_type="line")
    user.wait()
    user.choose_file(controls.save_project, "study/a")
    assert user.status.startswith("Saved a.transduction")
    expected = on_show(user.widget)
    Path("study").rename("moved")

    with in_new_process("open", "moved/a.transduction") as process:
        found = pickle.load(process.stdout)
    assert process.returncode == 0
    np.testing.assert_equal(found, expected)
    assert (found["complete"], found["outdated"], found["edited"]) == ([(0, 0, 0)], False, 30)


@pytest.mark.slow
def test_work_is_recovered_after_the_process_is_killed(user):
    with in_new_process("work") as process:
        expected = pickle.load(process.stdout)
        process.kill()
    controls = user.dock()
    assert controls.recover.native.isVisible()
    user.press(controls.recover)
    np.testing.assert_equal(on_show(user.widget), expected)
    assert user.labels.any()
    assert not controls.recover.native.isVisible()
    assert projects.AUTOSAVE_SECONDS <= 30


def test_version_1_opens(model):
    shutil.copytree(HERE / "project-version-1", "old")
    controls = model.dock()
    model.choose_file(controls.open_project, "old/discs.transduction")
    finished = controls.annotation.value
    assert (names_in(finished.features), locked_labels(finished)) == ({2: "left"}, {2})
    assert (finished.data[12, 12], model.labels[12, 36], model.labels[0, 0]) == (2, 3, 3)
    assert (controls.image.value.name, controls.background.number, model.rows[3].name) == ("discs", 1, "right")
    model.press(controls.accept)
    assert (finished.data[12, 36], finished.data[0, 0]) == (3, 3)


@pytest.mark.parametrize("plugin", [PLUGIN, "napari"])
def test_an_image_is_stored_only_if_no_file_holds_it(model, discs, plugin):
    controls = painted(model, discs, plugin=plugin)
    for offset in (0, 0, 1):
        controls.image.value.data[0, 0] += offset
        expected = controls.image.value.data.copy()
        model.choose_file(controls.save_project, "a.transduction")
        assert ("levels" in project.read_project(Path("a.transduction"))["layers"][0]["pixels"]) == bool(offset)
        controls = anew(model)
        model.choose_file(controls.open_project, "a.transduction")
        np.testing.assert_array_equal(controls.image.value.data, expected)


def test_a_lost_image_loses_no_labels_and_can_be_opened_by_hand(model, discs):
    controls = painted(model, discs)
    labels = model.labels
    model.choose_file(controls.save_project, "a.transduction")
    Path("study/discs.tif").rename("elsewhere.tif")
    tifffile.imwrite("study/discs.tif", discs[0] + 1)
    controls = anew(model)
    model.choose_file(controls.open_project, "a.transduction")
    assert "gone or has changed" in model.status
    np.testing.assert_array_equal(model.viewer.layers["discs segmentation"].data, labels)
    model.viewer.open("elsewhere.tif", plugin=PLUGIN)
    model.choose_file(controls.open_project, "a.transduction")
    np.testing.assert_array_equal(controls.image.value.data, discs[0])
    np.testing.assert_array_equal(model.labels, labels)


def test_a_failed_save_and_a_damaged_file_cost_nothing(model, discs):
    controls = painted(model, discs)
    model.choose_file(controls.save_project, "a.transduction")
    saved = Path("a.transduction").read_bytes()
    controls.seeds.value.data[70, 60] = 4
    with mock.patch.object(os, "fsync", side_effect=OSError("The disk is full.")):
        model.choose_file(controls.save_project, "a.transduction")
    assert (model.status, Path("a.transduction").read_bytes()) == ("The disk is full.", saved)

    layers = list(model.viewer.layers)
    Path("cut.transduction").write_bytes(saved[:-100])
    with mock.patch.object(project, "VERSION", 2):
        project.write_project(Path("newer.transduction"), {})
    for name, message in (("cut", "damaged"), ("newer", "Upgrade")):
        model.choose_file(controls.open_project, f"{name}.transduction")
        assert message in model.status
        assert list(model.viewer.layers) == layers


def test_removing_layers_loses_none_and_never_empties_a_project(model, discs, recovery):
    controls = painted(model, discs)
    model.choose_file(controls.save_project, "a.transduction")
    seeds = controls.seeds.value
    seeds.data[70, 60] = 4
    model.viewer.layers.remove(seeds)
    model.qtbot.wait(1)
    model.result.data[0, 0] = 5
    model.viewer.layers.clear()
    model.viewer.add_labels(discs[1])
    model.widget.projects.autosave()
    model.choose_file(controls.open_project, "a.transduction")
    assert model.viewer.layers["discs segmentation"].data[0, 0] == 5
    model.choose_file(controls.unsaved, min(recovery.glob("*.transduction"), key=lambda path: path.stat().st_mtime))
    assert controls.seeds.value.data[70, 60] == 4


def test_opening_a_project_keeps_what_was_open_and_looking_changes_nothing(model, discs, recovery):
    controls = painted(model, discs)
    model.choose_file(controls.save_project, "a.transduction")
    controls = anew(model)
    model.viewer.add_image(-discs[0], name="computed")
    written = Path("a.transduction").stat().st_ino
    model.choose_file(controls.open_project, "a.transduction")
    assert "Unsaved work" in model.status
    assert "computed" not in model.viewer.layers
    (unsaved,) = recovery.glob("*.transduction")
    model.choose_file(controls.unsaved, unsaved)
    np.testing.assert_array_equal(model.viewer.layers["computed"].data, -discs[0])
    assert Path("a.transduction").stat().st_ino == written


def test_closing_the_window_saves_the_last_stroke_and_is_no_crash(user, discs, recovery):
    controls = painted(user, discs)
    controls.seeds.value.data[70, 60] = 4
    user.viewer.window._qt_window.hide()
    user.qtbot.waitUntil(lambda: any(recovery.glob("*.running")))
    controls = anew(user)
    user.qtbot.waitUntil(lambda: not any(recovery.glob("*.running")))
    user.choose_file(controls.unsaved, *recovery.glob("*.transduction"))
    assert controls.seeds.value.data[70, 60] == 4


def test_of_huge_labels_only_the_painted_chunks_are_stored(model):
    shape = (4000, 1024, 1024)
    image = da.zeros(shape, chunks=(1, 1024, 1024), dtype=np.uint8)
    model.viewer.add_image(image, name="huge", contrast_limits=(0, 1))
    seeds = model.viewer.add_labels(zarr.zeros(shape, chunks=(1, 1024, 1024), dtype=np.uint16))
    seeds.data[3000, 5, 6] = 7
    controls = model.dock()
    model.choose_file(controls.save_project, "a.transduction")
    assert "'huge' has no file" in model.status
    assert Path("a.transduction").stat().st_size < 20_000
    model.choose_file(controls.open_project, "a.transduction")
    assert controls.seeds.value is not seeds
    assert (controls.seeds.value.data[3000, 5, 6], controls.image.value.data.name) == (7, image.name)


def drop(user, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(Path(path).absolute()))])
    event = QDropEvent(
        QPointF(), Qt.DropAction.CopyAction, data, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    )
    user.viewer.window._qt_viewer.dropEvent(event)
    user.qtbot.wait(1)
    (user.widget,) = user.viewer.window.dock_widgets.values()
    user.controls = user.widget.controls
    user.wait()


def test_a_dropped_project_opens_with_the_dock_and_a_damaged_one_costs_nothing(user):
    shutil.copytree(HERE / "project-version-1", "study")
    for _ in range(2):
        drop(user, "study/discs.transduction")
        assert user.status == "Opened discs.transduction."
        assert Path(file_of(user.controls.image.value)[0]).name == "discs.tif"
        assert user.controls.seeds.value.data.any()
        assert user.controls.seeds.value.source.path is None
    layers = list(user.viewer.layers)
    Path("damaged.transduction").write_text("no project")
    drop(user, "damaged.transduction")
    assert "damaged.transduction" in user.status
    assert list(user.viewer.layers) == layers
