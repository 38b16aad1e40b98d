"""Seeds land where they were painted, and outputs where other programs put the image."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
import yaozarrs
import zarr
from PIL import Image

from napari_transduction import TiledSegmenter
from napari_transduction._cli import main
from napari_transduction._files import formats
from napari_transduction._files.case import open_case
from napari_transduction._files.stored import ReadOptions

TRUTH = np.ones((6, 20, 28), np.uint8)
TRUTH[:, 4:15, 3:12] = 2
IMAGE = 80 * TRUTH
SEEDS = np.zeros_like(TRUTH)
SEEDS[:, 8:11, 6:9], SEEDS[:, 8:11, 19:22] = 2, 1
QFORM = np.array([[1.0, 0, 0, -13.5], [0, 1, 0, 4], [0, 0, 3, 9], [0, 0, 0, 1]])
MICRONS = {"space directions": np.diag([0.25, 0.25, 1.5]), "space units": ["microns"] * 3}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("i.tif", IMAGE)
    tifffile.imwrite("s.tif", SEEDS)
    tifffile.imwrite("plane.tif", SEEDS[0])


def run(line):
    return main(["segment", *line.split()])


def opened(image, seeds, **choices):
    return open_case(Path(image), Path(seeds), ReadOptions(**choices))


def steps(name):
    return np.diag(nrrd.read_header(name)["space directions"]).tolist()


def save_two_transforms(name, pixels, sform):
    image = nibabel.Nifti1Image(pixels.T, sform)
    image.set_qform(QFORM, "scanner", update_affine=False)
    nibabel.save(image, name)


def save_by_hand(name, lines, pixels=b""):
    header = ["NRRD0005", "type: uint8", "dimension: 3", "sizes: 28 20 6", "encoding: raw", *lines, "", ""]
    Path(name).write_bytes("\n".join(header).encode() + pixels)


def save_ome_zarr(name, levels, letters, scales, units="zyx", paths="012"):
    group = zarr.open_group(name, mode="w", zarr_format=2)
    datasets = []
    for path, level, scale in zip(paths, levels, scales, strict=False):
        group.create_array(path, data=np.ascontiguousarray(level))
        datasets.append({"path": path, "coordinateTransformations": [{"type": "scale", "scale": scale}]})
    axes = [{"name": a, "type": {"t": "time", "c": "channel"}.get(a, "space")} for a in letters]
    axes = [axis | {"unit": "micrometer"} if axis["name"] in units else axis for axis in axes]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": datasets}]


def multiscale(name):
    attributes = zarr.open_group(name, mode="r").attrs
    return attributes.get("ome", attributes)["multiscales"][0]


@pytest.mark.parametrize(
    "move", [np.diag([-1.0, 1, 1, 1]), nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1))]
)
def test_seeds_saved_by_either_transform_of_a_nifti(move):
    save_two_transforms("i.nii", IMAGE, move @ QFORM)
    save_two_transforms("both.nii", SEEDS, move @ QFORM)
    for name, affine in (("itk.nii", QFORM), ("nibabel.nii", move @ QFORM)):
        nibabel.save(nibabel.Nifti1Image(SEEDS.T, affine), name)
    for name in ("both.nii", "itk.nii", "nibabel.nii"):
        np.testing.assert_array_equal(opened("i.nii", name).seeds.pixels[()], SEEDS)
    assert run("i.nii itk.nii -o o.seg.nrrd") == 0
    assert steps("o.seg.nrrd") == [-1, -1, 3]  # ITK opens the image by its qform


def test_cropped_seeds_that_fit_both_transforms_differently():
    save_two_transforms("i.nii", IMAGE, nibabel.affines.from_matvec(np.eye(3), [3, 0, 0]) @ QFORM)
    nibabel.save(nibabel.Nifti1Image(SEEDS.T, QFORM).slicer[6:22, 8:11], "s.nii")
    with pytest.raises(ValueError, match="`transform=qform`"):
        opened("i.nii", "s.nii")
    np.testing.assert_array_equal(opened("i.nii", "s.nii", transform="qform").seeds.pixels[()], SEEDS)
    np.testing.assert_array_equal(opened("i.nii", "s.nii", transform="sform").seeds.pixels[()], np.roll(SEEDS, -3, 2))


def test_a_nifti_in_microns_with_undefined_time_bits_and_a_mixed_case_ending():
    image = nibabel.Nifti1Image(IMAGE.T, QFORM)
    image.header["xyzt_units"] = 3 + 56
    nibabel.save(image, "i.nii.gz")
    Path("i.nii.gz").rename("I.Nii.Gz")
    nibabel.save(nibabel.Nifti1Image(SEEDS.T, QFORM), "s.nii")
    assert run("I.Nii.Gz s.nii -o O.Nii.Gz") == run("I.Nii.Gz s.nii -o o.nrrd") == 0
    assert opened("O.Nii.Gz", "s.nii").image.geometry.unit == "micrometer"
    assert steps("o.nrrd") == pytest.approx([-0.001, -0.001, 0.003])  # ITK converts a NIfTI's unit, but no NRRD's


def test_a_side_too_long_for_nifti_1():
    seeds = np.zeros((2, 33_000), np.uint8)
    seeds[0], seeds[1] = 1, 2
    tifffile.imwrite("s.tif", seeds)
    assert run("s.tif s.tif -o o.nii") == 0
    np.testing.assert_array_equal(nibabel.load("o.nii").dataobj, seeds.T)


@pytest.mark.parametrize("space", [{"space dimension": 3}, {"space": "left-posterior-superior"}])
def test_a_nrrd_in_microns_keeps_its_numbers_and_takes_seeds_without_a_unit(space):
    nrrd.write("i.nrrd", IMAGE.T, MICRONS | space)
    placed = {"space": "LPS", "space directions": MICRONS["space directions"], "space origin": [1.5, 2, 0]}
    nrrd.write("s.nrrd", SEEDS[:, 8:, 6:].T, placed)
    np.testing.assert_array_equal(opened("i.nrrd", "s.nrrd").seeds.pixels[()], SEEDS)
    assert run("i.nrrd s.nrrd -o o.nrrd") == 0
    assert (steps("o.nrrd"), nrrd.read_header("o.nrrd")["space units"]) == ([0.25, 0.25, 1.5], ["microns"] * 3)


def test_nrrd_headers_in_utf_8():
    grid = ["space: LPS", "space directions: (2,0,0) (0,2,0) (0,0,4000)", 'space units: "µm" "µm" "nm"']
    names = ["Segment0_Name:=Épiderme", "Segment1_Name:=心臓"]
    fields = [f"Segment{at}_{key}:={at + 1}" for at in (0, 1) for key in ("ID", "LabelValue")]
    save_by_hand("i.nrrd", grid, IMAGE.tobytes())
    save_by_hand("s.seg.nrrd", grid + names + fields, SEEDS.tobytes())
    geometry = opened("i.nrrd", "s.tif").image.geometry
    assert (geometry.spacing, geometry.unit) == (pytest.approx((4, 2, 2)), "micrometer")
    assert run("i.nrrd s.seg.nrrd -o o.seg.nrrd") == 0
    assert {name.encode() for name in names} < set(Path("o.seg.nrrd").read_bytes().splitlines())
    assert nrrd.read("o.seg.nrrd")[0].shape == TRUTH.T.shape


@pytest.mark.parametrize(
    "lines", [["data file: z%02d.raw 11 1 -2"], ["datafile: LIST 2", *map("z{:02}.raw".format, range(11, 0, -2))]]
)
def test_a_nrrd_with_a_file_for_each_slice(lines):
    volume = IMAGE + np.arange(6, dtype=np.uint8)[:, None, None]
    for z, plane in enumerate(volume):
        plane.tofile(f"z{11 - 2 * z:02}.raw")
    save_by_hand("i.nhdr", lines)
    np.testing.assert_array_equal(opened("i.nhdr", "s.tif").image.pixels[()], volume)


def test_a_medical_origin_becomes_a_translation():
    nrrd.write("i.nrrd", IMAGE.T, {"space": "LPS", "space directions": np.eye(3), "space origin": [7.0, -8, 9]})
    for name, flags in (("o.zarr", ""), ("b.zarr", "--block 16")):
        assert run(f"i.nrrd s.tif -o {name} {flags}") == 0
        assert multiscale(name)["datasets"][0]["coordinateTransformations"][1]["translation"] == [9, -8, 7]
    assert run("i.nrrd s.tif --prior-labels o.zarr -o again.tif") == 0


@pytest.mark.parametrize(
    ("name", "in_itk"), [("p.png", 1), ("p.jpg", 25.4 / 300), ("p.tif", 25.4 / 300), ("exif.jpg", 1)]
)
def test_a_print_resolution_is_no_pixel_size(name, in_itk):
    exif = Image.Exif()
    exif[271] = "a camera"
    Image.fromarray(IMAGE[0]).save(name, **({"exif": exif} if name == "exif.jpg" else {"dpi": (300, 300)}))
    assert run(f"{name} plane.tif -o o.seg.nrrd --probabilities o.tif") == 0
    assert steps("o.seg.nrrd") == pytest.approx([in_itk, in_itk, 1])
    for each in (name, "o.tif"):
        assert formats.read(Path(each), ReadOptions()).geometry.spacing is None
    with tifffile.TiffFile("o.tif") as file:
        assert file.pages.first.resolution == ((300, 300) if name == "p.tif" else (1, 1))


@pytest.mark.parametrize("step", [1, 0.25])
def test_cropped_slicer_seeds_on_a_calibrated_tiff(step):
    """Slicer opens the TIFF with pixels of 1 mm, and its user may then type in the true size."""
    tifffile.imwrite("c.tif", IMAGE[0], imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    header = {"space": "LPS", "space directions": np.diag([step, step, 1]), "space origin": [6.0 * step, 8 * step, 0]}
    header |= {f"Segment{at}_{key}": str(at + 1) for at in (0, 1) for key in ("ID", "LabelValue")}
    nrrd.write("s.seg.nrrd", SEEDS[:1, 8:11, 6:22].T, header)
    np.testing.assert_array_equal(opened("c.tif", "s.seg.nrrd").seeds.pixels[()], SEEDS[0])
    assert run("c.tif s.seg.nrrd -o o.seg.nrrd") == run("c.tif s.seg.nrrd -o o.nrrd") == 0
    assert (steps("o.seg.nrrd"), steps("o.nrrd")) == ([step, step, 1], [0.25, 0.25])


def test_a_smaller_copy_is_not_taken_for_a_crop():
    nrrd.write("s.nrrd", SEEDS[:, ::2, ::2].T, {"space": "LPS", "space directions": np.eye(3)})
    with pytest.raises(ValueError, match="`same_extent`"):
        opened("i.tif", "s.nrrd")


@pytest.mark.parametrize("name", ["i.zarr", "i.ome.tif"])
def test_an_unknown_distance_between_slices_is_asked_for(capsys, name):
    save_ome_zarr("i.zarr", [IMAGE], "zyx", [[1, 0.2, 0.2]], units="yx")
    tifffile.imwrite("i.ome.tif", IMAGE, metadata={"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2})
    assert run(f"{name} s.tif -o o.zarr") == 1
    assert "not the distance between slices" in capsys.readouterr().err
    assert run(f"{name} s.tif -o o.zarr --spacing 3,1,1 --mask i.zarr") == 0
    assert multiscale("o.zarr")["datasets"][0]["coordinateTransformations"][0]["scale"] == pytest.approx(
        [0.6, 0.2, 0.2]
    )


def test_one_slice_needs_no_distance():
    save_ome_zarr("i.zarr", [IMAGE[:1]], "zyx", [[1, 0.2, 0.2]], units="yx")
    assert run("i.zarr plane.tif -o o.tif") == 0


def test_a_level_at_a_longer_path(capsys):
    scales = [[4, 0.5, 0.5], [4, 1, 1]]
    save_ome_zarr("i.zarr", [IMAGE.repeat(2, 1).repeat(2, 2), IMAGE], "zyx", scales, paths=["s0/im", "s1/im"])
    assert opened("i.zarr/s1/im", "s.tif").image.geometry.spacing == (4, 1, 1)
    assert run("i.zarr/s1/im s.tif -o i.zarr/s0/im --overwrite") == 1
    assert "would change the input" in capsys.readouterr().err
    assert run("i.zarr/s1/im s.tif -o i.zarr/labels/coarse") == 0
    assert multiscale("i.zarr/labels/coarse")["datasets"][0]["coordinateTransformations"][0]["scale"] == [4, 1, 1]


@pytest.mark.parametrize("units", ["", "yx"])
@pytest.mark.parametrize("shape", [(40, 56), (41, 57)])
def test_seeds_on_a_level_that_is_uncalibrated_or_stretched(units, shape):
    save_ome_zarr("i.zarr", [np.zeros(shape)], "yx", [[1, 1]], units)
    save_ome_zarr("s.zarr", [SEEDS[0]], "yx", [[shape[0] / 20, shape[1] / 28]], units)
    np.testing.assert_array_equal(opened("i.zarr", "s.zarr").seeds.pixels[()], SEEDS[0])


@pytest.mark.parametrize("flags", ["", "--block 16"])
def test_labels_take_the_time_axis_and_levels_of_their_image(flags):
    series = np.broadcast_to(IMAGE, (3, 2, *IMAGE.shape))
    levels = [series, series[..., ::2, ::2], series[..., 2::3, 2::3]]
    save_ome_zarr("i.zarr", levels, "tczyx", [[5, 1, 1, step, step] for step in (1, 2, 3)])
    assert run(f"i.zarr s.tif --frame 1 -o i.zarr/labels/cells {flags}") == 0
    yaozarrs.validate_zarr_store("i.zarr")
    stored = [zarr.load(f"i.zarr/labels/cells/{level}") for level in range(3)]
    assert [level.shape for level in stored] == [level[:, 0].shape for level in levels]
    assert [frame.any() for frame in stored[2]] == [False, True, False]
    assert np.mean(stored[0][1] == TRUTH) > 0.95
    np.testing.assert_array_equal(stored[1], stored[0][..., ::2, ::2])
    assert multiscale("i.zarr/labels/cells")["datasets"][1]["coordinateTransformations"][0]["scale"] == [5, 1, 2, 2]


def test_labels_take_the_order_of_their_images_axes():
    save_ome_zarr("i.zarr", [IMAGE.T], "xyz", [[1, 1, 2]])
    tifffile.imwrite("s.tif", SEEDS.T, photometric="minisblack")
    assert run("i.zarr s.tif -o i.zarr/labels/whole") == run("i.zarr s.tif -o i.zarr/labels/blocks --block 16") == 0
    TiledSegmenter(IMAGE.T).overview(SEEDS.T).export("i.zarr/labels/python")
    for name in ("whole", "blocks", "python"):
        assert [axis["name"] for axis in multiscale(f"i.zarr/labels/{name}")["axes"]] == list("xyz")
        assert np.mean(zarr.load(f"i.zarr/labels/{name}/0") == TRUTH.T) > 0.95


@pytest.mark.parametrize(("count", "flags"), [(1, ""), (2, "--position 1"), (2, "--position 1 --block 16")])
def test_labels_for_a_bioformats2raw_store_join_its_image(count, flags):
    root = zarr.open_group("i.zarr", mode="w", zarr_format=2, attributes={"bioformats2raw.layout": 3})
    root.create_group("labels")  # as release 0.2.0 left it
    for number in range(count):
        save_ome_zarr(f"i.zarr/{number}", [IMAGE[None, None]], "tczyx", [[1, 1, 2, 1, 1]])
    for name in ("first", "second"):
        assert run(f"i.zarr s.tif -o i.zarr/labels/{name} {flags}") == 0
    assert zarr.open_group(f"i.zarr/{count - 1}/labels", mode="r").attrs["labels"] == ["first", "second"]
    assert not list(root["labels"])
