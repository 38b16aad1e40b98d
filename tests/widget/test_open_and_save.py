from pathlib import Path

import dask.array as da
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import trimesh
import yaozarrs
from napari._app_model import get_app_model
from napari.components import ViewerModel
from napari.layers import Image, Labels, Surface
from npe2 import PluginManager, PluginManifest
from PIL import Image as Picture
from sample_files import OBLIQUE, itk_image, write_dicom

from napari_transduction._files import formats
from napari_transduction._files.stored import ReadOptions, Stored
from napari_transduction._widget import reader
from napari_transduction._widget.legend import names_in, with_colours
from napari_transduction._widget.world_grid import WorldGrid

PLUGIN = "napari-transduction"
VOLUME = np.random.default_rng(0).integers(1, 200, (5, 8, 9), np.uint8)
LABELS = np.zeros(VOLUME.shape, np.uint16)
LABELS[1:3, 1:4, 2:7] = 2
LABELS[3, 5:7, 1:3] = 300
NAMES = {2: "=Leber, größer\nSegment0_Color:=1 \\n", 300: "NA"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PluginManager.instance().discover()  # which only a real viewer does by itself


def open_file(path, viewer=None):
    return (viewer or ViewerModel()).open(path, plugin=PLUGIN)


def labels_on(image, data=LABELS, **keywords):
    """Labels that share nothing with the image but its transforms."""
    return Labels(data, **WorldGrid.of(image).placement, **keywords)


def corners(image):
    size = np.array(image.GetSize())
    return [image.TransformIndexToPhysicalPoint(index.tolist()) for index in (0 * size, *np.diag(size))]


def test_from_dicom_to_a_named_segmentation_and_meshes(user):
    z, y, x = np.ogrid[:12, :48, :64]
    truth = np.zeros((12, 48, 64), np.uint8)
    truth[np.hypot(np.hypot(y - 16, x - 16), 3 * (z - 6)) < 11] = 2
    truth[np.hypot(np.hypot(y - 30, x - 44), 3 * (z - 6)) < 12] = 3
    scan = itk_image(np.array([-100, 0, 60, 300], np.int16)[truth])
    write_dicom("ct", scan)
    open_file("ct", user.viewer)
    controls = user.dock()
    user.name(2, "liver")
    user.name(3, "left kidney")
    seeds = user.viewer.layers.selection.active
    seeds.colormap = with_colours({2: (1, 0, 0), 3: (0, 0.5, 1)})
    user.viewer.dims.set_point(0, seeds.data_to_world((6, 0, 0))[0])
    user.drag(seeds, (16, 11), (16, 21), label=2)
    user.drag(seeds, (30, 39), (30, 49), label=3)
    user.drag(seeds, (44, 4), (44, 24), label=1)
    assert (seeds.data[6, 16, 16], seeds.data[6, 30, 44]) == (2, 3)
    user.press(controls.segment)
    table = user.result.features
    assert (table["name"].tolist(), table["unit"][0]) == (["liver", "left kidney"], "mm³")
    np.testing.assert_allclose(table["size"], table["pixels"] * 0.8 * 0.6 * 2.5, rtol=1e-5)
    user.press(controls.accept)
    finished = controls.annotation.value
    finished.data = truth.copy()  # as by hand
    rows = user.rows
    assert (controls.labels.model.unit, rows[2].name, rows[3].name) == ("mL", "liver", "left kidney")
    np.testing.assert_allclose([rows[2].size, rows[3].size], np.bincount(truth.ravel())[2:] * 1.2e-3, rtol=1e-5)

    user.choose_file(controls.save_labels, "organs.seg.nrrd")
    saved = sitk.ReadImage("organs.seg.nrrd")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(saved), truth)
    np.testing.assert_allclose(corners(saved), corners(scan), atol=1e-3)
    fields = [saved.GetMetaData(f"Segment{n}_{key}") for n in (0, 1) for key in ("Name", "Color", "LabelValue")]
    assert fields == ["liver", "1 0 0", "2", "left kidney", "0 0.5 1", "3"]

    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(saved)
    files = ["organs_2_liver.stl", "organs_3_left_kidney.stl"]
    assert finished.save("organs.stl", plugin=PLUGIN) == ["organs.stl", *files]
    Path(files[0]).write_text("earlier")
    assert finished.save("organs.stl", plugin=PLUGIN) == ["organs.stl", *files]
    finished.save("organs.obj", plugin=PLUGIN)
    objects = trimesh.load_scene("organs.obj", split_objects=True, group_material=False).geometry
    for label, file in zip((2, 3), files, strict=True):
        for mesh in (trimesh.load_mesh(file), objects[file.removeprefix("organs_").removesuffix(".stl")]):
            np.testing.assert_allclose(mesh.center_mass, shapes.GetCentroid(label), atol=0.1)
            assert mesh.volume == pytest.approx(shapes.GetPhysicalSize(label), rel=0.05)

    user.viewer.layers.selection.active = finished
    for _ in range(2):
        get_app_model().commands.execute_command("napari-transduction.surfaces").result()
    surfaces = [layer for layer in user.viewer.layers if isinstance(layer, Surface)]
    assert [layer.name for layer in surfaces] == ["liver surface", "left kidney surface"]
    np.testing.assert_allclose(
        surfaces[0].data_to_world(surfaces[0].vertices.mean(0)), finished.data_to_world((6, 16, 16)), atol=0.1
    )
    np.testing.assert_allclose(surfaces[1].vertex_colors[0, :3], (0, 0.5, 1))


DIRECTIONS = {
    "oblique": OBLIQUE,
    "flipped": np.diag([-1, -1, 1]),
    "sagittal": np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]]),
    "plain": np.eye(3),
}


@pytest.mark.parametrize("directions", DIRECTIONS.values(), ids=DIRECTIONS)
def test_the_transforms_alone_put_labels_on_their_image(directions):
    scan = itk_image(VOLUME, directions.astype(float))
    sitk.WriteImage(scan, "i.nii.gz")
    (image,) = open_file("i.nii.gz")
    steps = WorldGrid.of(image).to_world()[:3, :3]
    np.testing.assert_allclose(np.abs(steps), np.diag([2.5, 0.6, 0.8]), atol=1e-6)
    assert np.linalg.det(image.affine.linear_matrix) > 0
    for name in ("o.nii.gz", "o.nrrd", "o.seg.nrrd"):
        labels_on(image).save(name, plugin=PLUGIN)
        np.testing.assert_allclose(corners(sitk.ReadImage(name)), corners(scan), atol=1e-3)


@pytest.mark.parametrize("ending", [".seg.nrrd", ".tif", ".ome.tif", ".ome.zarr", ".zip"])
def test_labels_come_back_on_their_image_with_names_and_colours(make_napari_viewer, ending):
    sitk.WriteImage(itk_image(VOLUME), "i.mha")
    viewer = make_napari_viewer()
    (image,) = open_file("i.mha", viewer)
    features = {"index": list(NAMES), "name": list(NAMES.values())}
    labels = labels_on(image, features=features, colormap={None: "white", 2: "red", 300: "blue"})
    labels.show_selected_label = True
    labels.save(f"o{ending}", plugin=PLUGIN)
    (back,) = open_file(f"o{ending}", viewer)
    np.testing.assert_array_equal(back.data, LABELS)
    assert WorldGrid.of(back).same_as(WorldGrid.of(image))
    assert names_in(back.features) == NAMES
    np.testing.assert_allclose(back.colormap.map(np.array([2, 300])), [(1, 0, 0, 1), (0, 0, 1, 1)])
    assert back.get_color(3)[3] == 1
    if ending == ".ome.zarr":
        yaozarrs.validate_zarr_store("o.ome.zarr")


def test_what_is_open_guides_reading_and_saving(make_napari_viewer):
    viewer = make_napari_viewer()
    scan = itk_image(VOLUME.astype(np.int16))
    files = write_dicom("ct", scan, name="{}.dcm")
    open_file(files, viewer)
    (image,) = viewer.layers
    whole = sitk.GetImageFromArray(LABELS)
    whole.CopyInformation(scan)
    sitk.WriteImage(sitk.PermuteAxes(whole[7:0:-1, 1:, 1:4], (2, 0, 1)), "cropped_mask.nrrd")
    (labels,) = open_file("cropped_mask.nrrd", viewer)
    np.testing.assert_array_equal(labels.data, LABELS)
    assert WorldGrid.of(labels).same_as(WorldGrid.of(image))

    # Its header has a spacing that its affine lacks, and the labels get both.
    odd = nibabel.Nifti1Image(VOLUME.T, np.eye(4))
    odd.header.set_zooms((2, 2, 9))
    nibabel.save(odd, "i.nii")
    (image,) = open_file("i.nii", viewer)
    labels_on(image).save("o.nii", plugin=PLUGIN)
    assert nibabel.load("o.nii").header.get_zooms() == (2, 2, 9)
    np.testing.assert_array_equal(nibabel.load("o.nii").affine, nibabel.load("i.nii").affine)
    with pytest.raises(OSError, match="is the file of the image"):
        labels_on(image).save("i.nii", plugin=PLUGIN)


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".ome.zarr", ".nii.gz"])
def test_a_time_lapse_of_channels_keeps_its_axes_and_calibration(ending):
    pixels = np.stack([np.stack([VOLUME, VOLUME // 2], 1)] * 3)
    metadata = {"axes": "TZCYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("i.tif", pixels, imagej=True, resolution=(4, 4), metadata=metadata)
    first, second = open_file("i.tif")
    np.testing.assert_array_equal(second.data, pixels[:, :, 1])
    assert (first.axis_labels, first.scale.tolist()) == (tuple("tzyx"), [1, 2, 0.25, 0.25])
    data = np.stack([LABELS, 0 * LABELS, LABELS // 2])
    labels_on(first, da.from_array(data)).save(f"o{ending}", plugin=PLUGIN)
    (back,) = open_file(f"o{ending}")
    assert isinstance(back, Labels)
    np.testing.assert_array_equal(back.data, data)
    assert WorldGrid.of(back).same_as(WorldGrid.of(first))


def test_a_name_follows_its_object_to_another_number(model, discs):
    image, _, painted = discs
    model.viewer.add_image(image)
    seeds = model.viewer.add_labels(painted, features={"index": [2], "name": ["new"]})
    earlier = np.zeros_like(painted)
    earlier[80:84, 110:114] = 2
    controls = model.dock()
    finished = model.viewer.add_labels(earlier, features={"label": [2], "name": ["old"], "grade": [7]})
    controls.annotation.value = finished
    model.press(controls.segment)
    model.press(controls.accept)
    number = int(finished.data[30, 30])
    assert names_in(finished.features) == {2: "old", number: "new"}
    assert finished.features["grade"][0] == 7
    np.testing.assert_allclose(finished.get_color(number), seeds.get_color(2))


def test_a_png_shows_the_layers_colours_and_opens_as_labels():
    labels = Labels(LABELS[1])
    labels.save("cells labels.png", plugin=PLUGIN)
    with Picture.open("cells labels.png") as picture:
        np.testing.assert_array_equal(picture, LABELS[1])
        np.testing.assert_allclose(picture.convert("RGB").getpixel((3, 2)), 255 * labels.get_color(2)[:3], atol=0.5)
    (back,) = open_file("cells labels.png")
    assert isinstance(back, Labels)
    np.testing.assert_array_equal(back.data, LABELS[1])


def test_pictures_are_left_to_napari():
    (offer,) = PluginManifest.from_distribution(PLUGIN).contributions.readers
    unclaimed = {end for end in formats.MODULES if not any(Path(f"a{end}").match(p) for p in offer.filename_patterns)}
    assert unclaimed == {".png", ".jpg", ".jpeg", ".stl", ".obj"}


def test_a_colour_picture_is_one_layer_and_a_float_mask_is_labels():
    rgba = np.moveaxis(VOLUME[:4], 0, -1)
    tifffile.imwrite("i.tif", rgba, photometric="rgb", metadata=None)
    (image,) = open_file("i.tif")
    assert image.rgb
    np.testing.assert_array_equal(image.data, rgba[..., :3])
    for name, values, kind in [("a_mask", LABELS, Labels), ("masked", LABELS, Image), ("b_seg", LABELS / 7, Image)]:
        nibabel.save(nibabel.Nifti1Image(values.T.astype(np.float32), np.eye(4)), f"{name}.nii")
        assert type(open_file(f"{name}.nii")[0]) is kind


def test_overlapping_segments_get_a_layer_each():
    layers = sitk.GetImageFromArray(np.stack([LABELS == 2, LABELS > 0], -1).astype(np.uint8), isVector=True)
    for number, name in enumerate(["tumour", "organ"]):
        for key, value in {"ID": name, "Name": name, "Layer": str(number), "LabelValue": "1"}.items():
            layers.SetMetaData(f"Segment{number}_{key}", value)
    sitk.WriteImage(layers, "s.seg.nrrd")
    tumour, organ = open_file("s.seg.nrrd")
    np.testing.assert_array_equal([tumour.data, organ.data], [LABELS == 2, 2 * (LABELS > 0)])
    assert (names_in(tumour.features), names_in(organ.features)) == ({1: "tumour"}, {2: "organ"})


def test_large_images_stay_on_disk(monkeypatch):
    monkeypatch.setattr(reader, "LAZY_BYTES", 100)
    monkeypatch.setattr(reader, "INTERACTIVE_PIXELS", 100)
    tifffile.imwrite("i.tif", VOLUME, compression="zlib")
    (image,) = open_file("i.tif")
    assert isinstance(image.data, da.Array)
    np.testing.assert_array_equal(image.data[3, 1:, ::2], VOLUME[3, 1:, ::2])
    plane = np.resize(VOLUME, (600, 520))
    with tifffile.TiffWriter("slide.ome.tif") as file:
        file.write(plane, subifds=1, tile=(256, 256))
        file.write(plane[::2, ::2], subfiletype=1, tile=(256, 256))
    formats.write({Path("i.ome.zarr"): Stored(plane[None], "cyx")})
    formats.write({Path("i.ome.zarr/labels/cells"): Stored(plane // 100, "yx")})
    (slide,) = open_file("slide.ome.tif")
    image, cells = open_file("i.ome.zarr")
    for layer in (slide, image):
        np.testing.assert_array_equal(layer.data[1][5:, 7], plane[10::2, 14])
    np.testing.assert_array_equal(cells.data, plane // 100)


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (LABELS, "o.png", "cannot hold a volume"),
        (LABELS[1], "o.stl", "needs a volume"),
        (0 * LABELS, "o.obj", "empty"),
        (0 * LABELS, "o.zip", "empty"),
        (np.stack([LABELS] * 2), "o.seg.nrrd", "no time series"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(data, name, message):
    Path(name).write_text("earlier")
    with pytest.raises(OSError, match=message):
        Labels(data).save(name, plugin=PLUGIN)
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_a_bare_name_gets_a_tiff_with_every_value():
    data = LABELS.astype(np.int32) - 1
    Labels(data, scale=(2, 1, 1), units="nm").save("o", plugin=PLUGIN)
    stored = formats.read(Path("o.tif"), ReadOptions())
    np.testing.assert_array_equal(stored.pixels[:, :, :], data)
    assert (stored.geometry.spacing, stored.geometry.unit) == ((2, 1, 1), "nanometer")
