import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image as Picture
from sample_files import itk_image, write_dicom

from napari_transduction._files.image_folder import queue_entries
from napari_transduction._widget.reader import layers_in


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, discs):
    """Three images, in which the discs lie 0, 2 and 4 pixels to the right."""
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    images = [np.roll(discs[0], shift, 1).astype(np.uint8) for shift in (0, 2, 4)]
    tifffile.imwrite("images/a1.tif", images[0], imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    Picture.fromarray(images[1]).save("images/a2.png")
    tifffile.imwrite("images/a10.tif", images[2], imagej=True, resolution=(2, 2), metadata={"unit": "um"})


def start(user, predictions=None):
    controls = user.dock()
    controls.images_folder.value = "images"
    if predictions:
        controls.predictions.value = predictions
    user.press(controls.start)
    return controls


def listed(controls):
    return [controls.queue.native.itemText(at) for at in range(controls.queue.native.count())]


def export(user, tool):
    user.controls.tool.value = tool
    user.press(user.controls.training)


def test_three_images_give_three_label_files_and_training_data(user, discs, dice):
    controls = start(user)
    user.name(2, "left")
    user.name(3, "right")
    for shift in (0, 2, 4):
        assert len(user.viewer.layers) == 2
        assert user.rows[3].name == "right"
        user.drag(controls.seeds.value, (30, 24 + shift), (30, 36 + shift), label=2)
        user.drag(controls.seeds.value, (30, 89 + shift), (30, 101 + shift), label=3)
        user.key("N")
    assert listed(controls) == ["✓  a1", "✓  a2", "✓  a10"]
    assert "All 3 are done" in user.status
    for name, shift in (("a1", 0), ("a2", 2), ("a10", 4)):
        labels = tifffile.imread(f"images/labels/{name}.tif")
        assert min(dice(labels == label, np.roll(discs[1], shift, 1) == label) for label in (2, 3)) > 0.95

    for tool in controls.tool.choices:
        export(user, tool)
    numbered = np.maximum(labels, 1) - 1
    np.testing.assert_array_equal(tifffile.imread("images/labels/cellpose-1/a10_masks.tif"), numbered)
    np.testing.assert_array_equal(tifffile.imread("images/labels/stardist-1/masks/a10.tif"), numbered)
    for copy in ("cellpose-1/a2.tif", "stardist-1/images/a2.tif"):
        np.testing.assert_array_equal(tifffile.imread(f"images/labels/{copy}"), Picture.open("images/a2.png"))
    dataset = Path("images/labels/Dataset001_images")
    assert json.loads((dataset / "dataset.json").read_text()) == {
        "channel_names": {"0": "channel 0"},
        "labels": {"background": 0, "left": 1, "right": 2},
        "numTraining": 3,
        "file_ending": ".nii.gz",
    }
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(dataset / "labelsTr/a10.nii.gz")), numbered)


def test_going_back_loses_nothing_and_a_later_queue_resumes(model, discs):
    controls = start(model)
    controls.seeds.value.features = {"index": [2], "name": ["left"]}
    controls.seeds.value.data[:] = discs[2]
    model.key("N")
    controls.seeds.value.data[30, 30] = 2
    model.press(controls.start)
    assert controls.seeds.value.data[30, 30] == 2
    model.key("P")
    assert listed(controls) == ["✓  a1", "○  a2", "○  a10"]
    assert controls.seeds.value.data[5, 50] == 1
    controls.annotation.value.data[0, 0] = 9
    controls.queue.value = 1
    assert controls.seeds.value.data[30, 30] == 2
    changed = tifffile.imread("images/labels/a1.tif")
    assert changed[0, 0] == 9
    model.key("N")

    changed[0, 0] = 8  # by another program
    tifffile.imwrite("images/labels/a1.tif", changed)
    model.undock()
    model.viewer = type(model.viewer)()
    controls = start(model)
    assert (controls.image.value.name, model.rows[2].name) == ("a10", "left")
    controls.queue.value = 0
    np.testing.assert_array_equal(controls.annotation.value.data, changed)


def test_each_image_starts_from_its_prediction(model, discs, dice):
    truth = discs[1] - 1
    Path("predicted").mkdir()
    Picture.fromarray(truth).save("predicted/a1_cp_masks.png")
    tifffile.imwrite("predicted/a2_probabilities.tif", np.where(np.roll(truth, 2, 1), 230, 20).astype(np.uint8))
    planes = np.stack([np.roll(truth, 4, 1) == label for label in range(4)]).astype(np.float32) * 0.9
    tifffile.imwrite("predicted/a10_Probabilities.tif", planes, imagej=True, metadata={"axes": "CYX"})
    start(model, "predicted")
    for name, shift in (("a1", 0), ("a2", 2), ("a10", 4)):
        assert dice(model.labels > 0, np.roll(truth, shift, 1) > 0) > 0.97
        model.key("N")
        assert dice(tifffile.imread(f"images/labels/{name}.tif") > 0, np.roll(truth, shift, 1) > 0) > 0.97


def test_a_prediction_of_another_shape_is_reported_and_not_saved(model):
    Path("predicted").mkdir()
    tifffile.imwrite("predicted/a1.tif", np.eye(5, dtype=np.uint8))
    start(model, "predicted")
    assert "'a1 prediction' does not lie on the image" in model.status
    model.key("N")
    assert not Path("images/labels/a1.tif").exists()


def test_scans_keep_their_geometry_all_the_way_to_nnunet(model, discs):
    scan = itk_image(np.repeat(discs[0][None], 3, 0).astype(np.int16))
    write_dicom("scans/patient", scan)
    controls = model.dock()
    controls.images_folder.value = "scans"
    model.press(controls.start)
    controls.seeds.value.data[1] = discs[2]
    model.key("N")
    export(model, "nnU-Net")
    for name in ("patient", "Dataset001_scans/labelsTr/patient", "Dataset001_scans/imagesTr/patient_0000"):
        saved = sitk.ReadImage(f"scans/labels/{name}.nii.gz")
        for index in ((0, 0, 0), (127, 95, 2)):
            expected = scan.TransformIndexToPhysicalPoint(index)
            np.testing.assert_allclose(saved.TransformIndexToPhysicalPoint(index), expected, atol=1e-3)


def test_a_damaged_image_can_be_passed_and_no_other_image_is_saved_under_its_name(model, discs):
    Path("images/a2.png").write_bytes(b"no picture")
    controls = start(model)
    controls.seeds.value.data[:] = discs[2]
    model.key("N")
    assert "a2.png" in model.status
    model.key("N")
    assert not Path("images/labels/a2.tif").exists()
    controls.queue.value = 2
    assert controls.image.value.name == "a10"
    controls.queue.value = 0
    assert controls.annotation.value.data.any()


def test_masks_beside_their_images_are_no_images_and_inputs_are_never_the_output():
    tifffile.imwrite("images/a1_masks.tif", np.ones((2, 2), np.uint8))
    entries = queue_entries(Path("images"), Path("out"), Path("images"))
    assert [(entry.name, entry.prediction) for entry in entries] == [
        ("a1", Path("images/a1_masks.tif")),
        ("a2", None),
        ("a10", None),
    ]
    with pytest.raises(ValueError, match="another folder"):
        queue_entries(Path("images"), Path("images"), None)


def back_on_a_done_image(user, discs):
    controls = start(user)
    controls.seeds.value.data[:] = discs[2]
    user.key("N")
    user.key("P")
    return controls


ENDS = {
    "closed": lambda user: user.undock(),
    "crashed after a minute": lambda user: user.widget.projects.autosave(),
    "started again": lambda user: user.press(user.controls.start),
    "cleared": lambda user: user.viewer.layers.clear(),
    "exported": lambda user: export(user, "Cellpose"),
}


@pytest.mark.parametrize("end", ENDS.values(), ids=ENDS)
def test_the_label_file_follows_later_edits_however_the_work_ends(model, discs, end):
    controls = back_on_a_done_image(model, discs)
    controls.annotation.value.data[0, 0] = 9
    expected = controls.annotation.value.data.copy()
    end(model)
    np.testing.assert_array_equal(tifffile.imread("images/labels/a1.tif"), expected)


def test_a_result_on_a_done_image_reaches_its_file_and_the_training_data_without_accept(model, discs):
    controls = back_on_a_done_image(model, discs)
    controls.seeds.value.data[69:72, 55:69] = 4
    controls.seeds.value.features = {"index": [4], "name": ["lower"]}
    model.press(controls.segment)
    model.undock()
    ((labels, keywords, _),) = layers_in(Path("images/labels/a1.tif"))
    assert (labels[30, 30], labels[70, 62], keywords["features"]["name"]) == (2, 4, ["lower"])
    model.viewer = type(model.viewer)()
    controls = start(model)
    export(model, "Cellpose")
    assert tifffile.imread("images/labels/cellpose-1/a1_masks.tif")[70, 62] == 3
    controls.queue.value = 0
    assert controls.seeds.value.data[70, 62] == 4


def test_a_project_that_is_opened_by_itself_keeps_its_label_file_up_to_date_but_not_anothers(model, discs):
    back_on_a_done_image(model, discs)
    model.undock()
    model.viewer = type(model.viewer)()
    controls = model.dock()
    model.choose_file(controls.open_project, "images/labels/projects/a1.transduction")
    controls.annotation.value.data[0, 0] = 9
    model.widget.projects.autosave()
    assert tifffile.imread("images/labels/a1.tif")[0, 0] == 9
    tifffile.imwrite("images/labels/a1.tif", discs[1])  # by another program
    controls.annotation.value.data[0, 0] = 8
    model.undock()
    np.testing.assert_array_equal(tifffile.imread("images/labels/a1.tif"), discs[1])


def test_removing_the_accepted_layer_does_not_empty_the_label_file(model, discs):
    controls = back_on_a_done_image(model, discs)
    expected = controls.annotation.value.data
    model.viewer.layers.remove(controls.annotation.value)
    model.widget.projects.autosave()
    controls.queue.value = 1
    np.testing.assert_array_equal(tifffile.imread("images/labels/a1.tif"), expected)


def test_a_new_folder_starts_live_and_keeps_the_users_choice(model):
    controls = start(model)
    assert model.status.startswith("Now a1")
    controls.seeds.value.paint((30, 30), 2)
    model.wait()
    assert model.labels[30, 38] == 2
    controls.live.value = False
    model.key("N")
    model.press(controls.start)
    assert not controls.live.value
