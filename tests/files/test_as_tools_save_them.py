"""What other programs put in files must neither change the labels nor misplace them."""

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from napari_transduction._cli import main
from napari_transduction._files import formats
from napari_transduction._files.case import open_auxiliary, open_case
from napari_transduction._files.stored import ReadOptions

RANDOM = np.random.default_rng(0)
CUBE = RANDOM.integers(1, 200, (8, 8, 8), np.uint8)
SEEDS = np.zeros_like(CUBE)
SEEDS[1, 2, 3], SEEDS[6, 6, 1] = 1, 2
AFFINE = np.array([[0.5, 0, 0, 10], [0, 0.7, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("i.tif", CUBE)
    tifffile.imwrite("s.tif", SEEDS)
    tifffile.imwrite("plane.tif", SEEDS.max(0))
    return tmp_path


def run(line):
    return main(["segment", *line.split()])


@pytest.fixture
def read(here):
    def read_(image, seeds, beside=None, scores=False, **choices):
        case = open_case(here / image, here / seeds, ReadOptions(**choices))
        return (open_auxiliary(here / beside, case, scores=scores) if beside else case.image).pixels[()]

    return read_


def test_nifti_output_overlays_the_image_not_the_seeds():
    nrrd.write("i.nrrd", CUBE.T, {"space": "RAS", "space directions": AFFINE[:3, :3], "space origin": AFFINE[:3, 3]})
    nibabel.save(nibabel.Nifti1Image(SEEDS.T, AFFINE).as_reoriented([[0, -1], [1, -1], [2, 1]]), "s.nii")
    assert run("i.nrrd s.nii -o o.nii") == 0
    np.testing.assert_allclose(nibabel.load("o.nii").affine, AFFINE, atol=1e-5)
    assert nibabel.load("o.nii").dataobj[3, 2, 1] == 1


def test_labels_that_nibabel_saved_with_a_slope(read):
    nibabel.save(nibabel.Nifti1Image(CUBE.T % 8 * 1.0, AFFINE, dtype=np.int16), "scaled.nii")
    assert nibabel.load("scaled.nii").dataobj.slope != 1
    np.testing.assert_array_equal(read("i.tif", "s.tif", "scaled.nii"), CUBE % 8)


def test_nrrd_directions_count_without_an_anatomical_space(read):
    flipped = {"space dimension": 2, "space directions": np.diag([-1.0, 1]), "space origin": [7.0, 0]}
    nrrd.write("i.nrrd", CUBE[0].T, flipped)
    assert run("i.nrrd plane.tif -o o.nrrd") == 0
    np.testing.assert_array_equal(nrrd.read_header("o.nrrd")["space directions"], np.diag([-1, 1]))


def test_a_placed_plane_is_written_as_itk_can_read_it():
    nibabel.save(nibabel.Nifti1Image(CUBE[0].T, AFFINE), "i.nii")
    assert run("i.nii plane.tif -o o.nrrd") == 0
    header = nrrd.read_header("o.nrrd")
    assert (header["sizes"].tolist(), header["space origin"].tolist()) == ([8, 8, 1], [-10, 20, 30])


def test_stage_positions_are_not_depth(here):
    tifffile.imwrite("p.tif", CUBE, resolution=(4, 5), resolutionunit="centimeter", metadata={"axes": "RYX"})
    stored = formats.read(here / "p.tif", ReadOptions(position=3))
    np.testing.assert_array_equal(stored.pixels[()], CUBE[3])
    assert stored.geometry.spacing == (0.2, 0.25)


def test_a_bare_mask_lies_as_the_image_does(read):
    zarr.create_array("i.zarr", data=CUBE.T, dimension_names=["x", "y", "z"])
    tifffile.imwrite("m.tif", CUBE.T)
    np.testing.assert_array_equal(read("i.zarr", "s.tif", "m.tif"), CUBE)


def test_files_beside_a_time_series(read):
    tifffile.imwrite("t.tif", CUBE[:2], imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite("m.tif", CUBE[:2])
    np.testing.assert_array_equal(read("t.tif", "plane.tif", "m.tif", frame=1), CUBE[1])
    tifffile.imwrite("p.tif", CUBE[:2], imagej=True, metadata={"axes": "CYX"})
    nibabel.save(nibabel.Nifti1Image(CUBE[:3, None].T, np.eye(4)), "p.nii")
    for name, count in (("p.tif", 2), ("p.nii", 3)):
        np.testing.assert_array_equal(read("t.tif", "plane.tif", name, scores=True, frame=1), CUBE[:count])


def test_a_grey_prior_saved_as_rgb_is_one_plane(read):
    Image.fromarray(CUBE[0]).convert("RGB").save("p.png")
    np.testing.assert_array_equal(read("plane.tif", "plane.tif", "p.png", scores=True), CUBE[0])


def test_a_fourth_channel_of_a_bare_array_is_kept(read):
    channels = CUBE[:4].astype(np.uint16)
    tifffile.imwrite("four.tif", channels.transpose(1, 2, 0))
    np.testing.assert_array_equal(read("four.tif", "plane.tif"), channels)


def test_a_palette_tiff_gives_colours_as_an_image_and_indices_as_labels(read):
    picture = Image.fromarray(CUBE[:3].transpose(1, 2, 0).copy()).quantize()
    picture.save("palette.tif")
    np.testing.assert_array_equal(read("palette.tif", "plane.tif") >> 8, CUBE[:3])
    np.testing.assert_array_equal(read("plane.tif", "plane.tif", "palette.tif"), picture)


def test_an_ome_tiff_spread_over_files(here, read):
    def image(number, name):
        sizes = 'DimensionOrder="XYZCT" Type="uint8" SizeX="8" SizeY="8" SizeZ="1" SizeC="1" SizeT="8"'
        data = f'<TiffData PlaneCount="8"><UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
        return f'<Image ID="Image:{number}"><Pixels ID="Pixels:{number}" {sizes}>{data}</Pixels></Image>'

    for name, pixels in (("a.ome.tif", CUBE), ("b.ome.tif", CUBE + 1)):
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{name}">{image(0, "a.ome.tif")}{image(1, "b.ome.tif")}</OME>'
        tifffile.imwrite(name, pixels, description=xml, metadata=None)
    np.testing.assert_array_equal(read("a.ome.tif", "plane.tif", position=1, frame=2), CUBE[2] + 1)
    tifffile.tiffcomment("a.ome.tif", tifffile.tiffcomment("a.ome.tif").replace('SizeT="8"', 'SizeT="9"'))
    with pytest.raises(ValueError, match="1 of its planes are missing"):
        read("a.ome.tif", "plane.tif", position=0, frame=8)


def test_one_level_of_an_ome_zarr_keeps_its_scale(here):
    nibabel.save(nibabel.Nifti1Image(CUBE.T, AFFINE), "i.nii")
    assert run("i.nii s.tif -o o.zarr") == 0
    assert formats.read(here / "o.zarr/0", ReadOptions()).geometry.spacing == pytest.approx((2, 0.7, 0.5))


@pytest.mark.parametrize("flags", ["", "--block 8"])
def test_labels_take_the_version_and_levels_of_the_image_that_they_join(flags):
    image = zarr.open_group("i.zarr", mode="w", zarr_format=2)
    for level in range(3):
        image[str(level)] = CUBE[:: 2**level, :: 2**level, :: 2**level]
    image.attrs["multiscales"] = [{"axes": list("zyx"), "datasets": [{"path": path} for path in "012"]}]
    assert run(f"i.tif s.tif -o i.zarr/labels/cells {flags}") == 0
    assert len(image["labels/cells"].attrs["multiscales"][0]["datasets"]) == 3
    assert image["labels/cells/2"].shape == (2, 2, 2)


@pytest.mark.parametrize("flags", ["", "--block 16"])
@pytest.mark.parametrize(("side", "seeded"), [(13, np.s_[88:96]), (80, np.s_[14:15])])
def test_coarse_seeds_land_alike_whole_and_in_blocks(flags, side, seeded):
    seeds = np.ones((side, side), np.uint8)
    seeds[11] = 2
    tifffile.imwrite("i.tif", np.zeros((100, 100), np.uint8))
    tifffile.imwrite("s.tif", seeds)
    assert run(f"i.tif s.tif -o o.tif --same-extent {flags}") == 0
    np.testing.assert_array_equal(np.flatnonzero(tifffile.imread("o.tif")[:, 0] == 2), np.arange(100)[seeded])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("i.tif s.tif --frame 3", "no time series"),
        ("i.tif s.tif --position 1", "holds one image"),
        ("i.nii s.nii --axes xyz", "not move y or x"),
        ("slab.tif reversed.tif", "another order"),
        ("slab.tif reversed.tif --same-extent", "another order"),
    ],
)
def test_flags_that_cannot_be_meant(capsys, line, message):
    for name, array in (("i", CUBE), ("s", SEEDS)):
        nibabel.save(nibabel.Nifti1Image(array.T, AFFINE), f"{name}.nii")
    tifffile.imwrite("slab.tif", CUBE[1:])
    tifffile.imwrite("reversed.tif", SEEDS[1:].T)
    assert run(f"{line} -o o.tif") == 1
    said = capsys.readouterr().err
    assert message in said
    assert "--same-extent" not in said
