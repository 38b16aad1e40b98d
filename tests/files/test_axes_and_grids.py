"""Files as users save them: the right axes and grid, or a message that names the flag which settles them."""

import imagecodecs
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from napari_transduction._files import formats
from napari_transduction._files.case import open_case
from napari_transduction._files.geometry import Geometry
from napari_transduction._files.stored import ReadOptions, Stored

RANDOM = np.random.default_rng(0)
VOLUME = RANDOM.integers(1, 200, (6, 8, 10), np.uint8)
AFFINE = np.array([[0.5, 0, 0, 10], [0, 0.7, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])


@pytest.fixture
def opened(tmp_path):
    def open_(image, seeds, **choices):
        for name, value in (("i.tif", image), ("s.tif", seeds)):
            if isinstance(value, np.ndarray):
                tifffile.imwrite(tmp_path / name, value, photometric="minisblack")
        paths = [tmp_path / (v if isinstance(v, str) else n) for n, v in (("i.tif", image), ("s.tif", seeds))]
        return open_case(*paths, ReadOptions(**choices))

    return open_


def pixels(stored):
    return stored.pixels[()]


@pytest.mark.parametrize(
    ("image", "seeds", "axes", "shape"),
    [
        ((3, 8, 10), (3, 8, 10), "zyx", (3, 8, 10)),
        ((8, 10, 3), (8, 10, 3), "zyx", (8, 10, 3)),
        ((3, 8, 10), (8, 10), "cyx", (3, 8, 10)),
        ((8, 10, 5), (8, 10), "cyx", (5, 8, 10)),
        ((6, 2, 8, 10), (6, 8, 10), "czyx", (2, 6, 8, 10)),
        ((1, 1, 6, 8, 10), (6, 8, 10), "zyx", (6, 8, 10)),
        ((1, 10), (1, 10), "yx", (1, 10)),
    ],
)
def test_in_a_bare_array_the_seeds_axes_are_spatial(tmp_path, opened, image, seeds, axes, shape):
    zarr.save_array(tmp_path / "i.zarr", np.ones(image, np.uint8))
    for source in ("i.zarr", np.ones(image, np.uint8)):
        case = opened(source, np.ones(seeds, np.uint8))
        assert (case.image.axes, case.image.pixels.shape) == (axes, shape)


def test_axes_that_the_seeds_do_not_settle(opened):
    cube = RANDOM.random((8, 8, 8))
    with pytest.raises(ValueError, match="`axes`"):
        opened(cube, VOLUME[0, :, :8])
    np.testing.assert_array_equal(pixels(opened(cube, VOLUME[0, :, :8], axes="yxc").image), cube.transpose(2, 0, 1))


def test_three_slices_that_tifffile_tagged_as_colour_stay_a_volume(tmp_path, opened):
    tifffile.imwrite(tmp_path / "rgb.tif", VOLUME[:3], photometric="rgb", planarconfig="separate")
    assert opened("rgb.tif", "rgb.tif").image.axes == "zyx"


def test_slices_that_imagej_tagged_as_channels(tmp_path, opened):
    tifffile.imwrite(tmp_path / "c.tif", VOLUME, imagej=True)
    with pytest.raises(ValueError, match="`axes=zyx`"):
        opened("c.tif", "c.tif")
    np.testing.assert_array_equal(pixels(opened("c.tif", "c.tif", axes="zyx").seeds), VOLUME)


def test_time_is_not_depth(tmp_path, opened):
    tifffile.imwrite(tmp_path / "t.tif", VOLUME, imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(ValueError, match=r"`frame` 0 to 5.*`axes=zyx`"):
        opened("t.tif", VOLUME)
    for seeds in (VOLUME, VOLUME[4], "t.tif"):
        case = opened("t.tif", seeds, frame=4)
        np.testing.assert_array_equal([pixels(case.image), pixels(case.seeds)], [VOLUME[4]] * 2)


def test_positions_of_an_ome_tiff(tmp_path, opened):
    with tifffile.TiffWriter(tmp_path / "p.ome.tif") as file:
        for step in (1, 2):
            sizes = {"PhysicalSizeX": step, "PhysicalSizeY": step, "PhysicalSizeZ": 3000, "PhysicalSizeZUnit": "nm"}
            file.write(VOLUME // step, metadata={"axes": "ZYX"} | sizes)
    with pytest.raises(ValueError, match="`position` 0 to 1"):
        opened("p.ome.tif", VOLUME)
    case = opened("p.ome.tif", VOLUME, position=1)
    np.testing.assert_array_equal(pixels(case.image), VOLUME // 2)
    assert case.image.geometry.spacing == pytest.approx((3, 2, 2))


def test_named_axes_in_any_order(tmp_path, opened):
    zarr.create_array(tmp_path / "i.zarr", data=VOLUME.T, dimension_names=["x", "y", "z"])
    case = opened("i.zarr", VOLUME.T)
    np.testing.assert_array_equal([pixels(case.image), pixels(case.seeds)], [VOLUME] * 2)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_opacity_is_no_channel(tmp_path, opened, name):
    Image.fromarray(VOLUME[:4].transpose(1, 2, 0).copy()).save(tmp_path / name)
    np.testing.assert_array_equal(pixels(opened(name, VOLUME[0]).image), VOLUME[:3])


def test_deep_colour_png_keeps_its_low_bits(tmp_path, opened):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(VOLUME[:3].transpose(1, 2, 0).astype(np.uint16).copy()))
    np.testing.assert_array_equal(pixels(opened("a.png", VOLUME[0]).image), VOLUME[:3])


def test_seeds_saved_by_an_editor(tmp_path, opened):
    Image.fromarray(VOLUME[0]).convert("RGBA").save(tmp_path / "grey.png")
    np.testing.assert_array_equal(pixels(opened(VOLUME[0], "grey.png").seeds), VOLUME[0])
    Image.fromarray(np.dstack(VOLUME[:3])).save(tmp_path / "colour.png")
    with pytest.raises(ValueError, match="colours, not label values"):
        opened(VOLUME[0], "colour.png")
    Image.fromarray(VOLUME[0]).save(tmp_path / "lossy.jpg")
    with pytest.raises(ValueError, match="alters label values"):
        opened(VOLUME[0], "lossy.jpg")


def test_a_turned_photograph(tmp_path, opened):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(VOLUME[0]).save(tmp_path / "a.jpg", exif=exif)
    with pytest.raises(ValueError, match="`exif="):
        opened("a.jpg", VOLUME[0])
    stored = pixels(opened("a.jpg", VOLUME[0], exif="ignore").image)
    np.testing.assert_array_equal(pixels(opened("a.jpg", VOLUME[0].T, exif="apply").image), np.rot90(stored, -1))


def test_nifti_spacing_where_header_and_affine_disagree(tmp_path, opened):
    def save(affine):
        image = nibabel.Nifti1Image(VOLUME.T, affine)
        image.header.set_zooms((1.5, 1.5, 10))
        nibabel.save(image, tmp_path / "i.nii")

    save(np.eye(4))
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, np.eye(4)), tmp_path / "s.nii")
    geometry = opened("i.nii", "s.nii").image.geometry
    assert (geometry.spacing, geometry.doubt) == ((10, 1.5, 1.5), None)
    save(AFFINE)
    assert "10,1.5,1.5 but its affine as 2,0.7,0.5" in opened("i.nii", VOLUME).image.geometry.doubt


def test_seeds_are_mapped_through_world_space(tmp_path, opened):
    image = nibabel.Nifti1Image(VOLUME.T, AFFINE)
    nibabel.save(image, tmp_path / "i.nii")
    nibabel.save(image.slicer[2:9, 1:, :4].as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "s.nii")
    expected = np.zeros_like(VOLUME)
    expected[:4, 1:, 2:9] = VOLUME[:4, 1:, 2:9]
    np.testing.assert_array_equal(pixels(opened("i.nii", "s.nii").seeds), expected)


@pytest.mark.parametrize("change", [(0, 3, 10.2), (0, 3, 500), (0, 3, 11), (1, 1, 0.8), (0, 0, -0.5)])
def test_seeds_off_the_grid_are_refused(tmp_path, opened, change):
    affine = AFFINE.copy()
    affine[change[:2]] = change[2]
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, AFFINE), tmp_path / "i.nii")
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, affine), tmp_path / "s.nii")
    with pytest.raises(ValueError, match=r"s\.nii.*world space.*`same_extent`"):
        opened("i.nii", "s.nii")
    np.testing.assert_array_equal(pixels(opened("i.nii", "s.nii", same_extent=True).seeds), VOLUME)


def test_seeds_on_a_coarser_level(tmp_path, opened):
    formats.write({tmp_path / "i.zarr": Stored(VOLUME, "zyx", Geometry((1, 0.5, 0.5), "micrometer"))})
    coarse = VOLUME[:, ::2, ::2]
    formats.write({tmp_path / "s.zarr": Stored(coarse, "zyx", Geometry((1e3,) * 3, "nanometer", (0, 250, 250)))})
    assert opened("i.zarr", "s.zarr").seeds.pixels.shape == coarse.shape
    with pytest.raises(ValueError, match="`same_extent`"):
        opened("i.zarr", coarse)


def test_slicer_segments(tmp_path, opened):
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, AFFINE), tmp_path / "i.nii")
    layers = np.zeros((2, 4, 1, 1), np.uint8)
    layers[0, :, 0, 0], layers[1, :, 0, 0] = [1, 2, 2, 0], [0, 0, 1, 1]
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": [[np.nan] * 3, [-0.5, 0, 0], [0, -0.7, 0], [0, 0, 2]],
        "space origin": [-11, 19.3, 36],
    }
    for number, (name, layer, value) in enumerate([("rib", 0, 1), ("lung", 0, 2), ("tumour", 1, 1)]):
        fields = {"ID": name, "Name": name, "Layer": layer, "LabelValue": value}
        header |= {f"Segment{number}_{key}": str(text) for key, text in fields.items()}
    nrrd.write(str(tmp_path / "s.seg.nrrd"), layers, header)
    with pytest.raises(ValueError, match=r"'lung' and 'tumour' overlap.*`overlap="):
        opened("i.nii", "s.seg.nrrd")
    for overlap, contested in (("first", 2), ("last", 3), ("neither", 0)):
        case = opened("i.nii", "s.seg.nrrd", overlap=overlap)
        expected = np.zeros_like(VOLUME)
        expected[3, 1, 2:6] = [1, 2, contested, 3]
        np.testing.assert_array_equal(pixels(case.seeds), expected)
    formats.write({tmp_path / "o.seg.nrrd": case.output(expected)})
    written = nrrd.read_header(str(tmp_path / "o.seg.nrrd"))
    assert [written[f"Segment2_{key}"] for key in ("Name", "LabelValue", "Layer")] == ["tumour", "3", "0"]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.nii.gz", "a.nrrd"])
def test_a_damaged_file_is_named(tmp_path, opened, name):
    (tmp_path / name).write_bytes(b"not what its name says")
    with pytest.raises(ValueError, match=f"{name}: "):
        opened(name, VOLUME)
