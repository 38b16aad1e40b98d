"""Each format keeps pixels and geometry, and the output overlays the input when read by the format's own library."""

import warnings

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
import yaozarrs
import zarr
from PIL import Image
from scipy.spatial.transform import Rotation

from napari_transduction._cli import main
from napari_transduction._files import formats
from napari_transduction._files.geometry import Geometry
from napari_transduction._files.stored import ReadOptions, Stored

TRUTH = np.ones((5, 12, 14), np.uint8)
TRUTH[1:4, 3:8, 2:11] = 7
IMAGE = (TRUTH == 7).astype(np.uint8) * 200
SEEDS = np.zeros_like(TRUTH)
SEEDS[1:4, 5, 4:9], SEEDS[:, 10, :] = 7, 1
OBLIQUE = np.eye(4)
OBLIQUE[:3] = np.c_[Rotation.from_rotvec([0.1, 0.2, 0.3]).as_matrix() * [0.5, -0.7, 2], [10, -20, 30]]


def run(image, seeds, output, *flags):
    assert main(["segment", str(image), str(seeds), "-o", str(output), "-q", *map(str, flags)]) == 0


def everything(stored):
    return np.asarray(stored.pixels[(slice(None),) * len(stored.axes)])


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".nii", ".nii.gz", ".nrrd", ".seg.nrrd", ".ome.zarr"])
@pytest.mark.parametrize("top", [7, 300, 4_000_000_000])
def test_volumes_round_trip(tmp_path, ending, top):
    labels = np.where(TRUTH == 7, top, np.uint32(1)).astype(np.min_scalar_type(top))
    formats.write({tmp_path / f"a{ending}": Stored(labels, "zyx", Geometry((2.0, 0.7, 0.5), "millimeter"))})
    back = formats.read(tmp_path / f"a{ending}", ReadOptions(), labels=True)
    np.testing.assert_array_equal(everything(back), labels)
    assert (back.axes, back.geometry.unit) == ("zyx", "millimeter")
    assert back.geometry.spacing == pytest.approx((2, 0.7, 0.5))
    assert [path.name for path in tmp_path.iterdir()] == [f"a{ending}"]


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".nii.gz", ".nrrd", ".zarr"])
def test_planes_round_trip(tmp_path, ending):
    formats.write({tmp_path / f"a{ending}": Stored(TRUTH[2], "yx", Geometry((0.25, 0.5), "millimeter"))})
    back = formats.read(tmp_path / f"a{ending}", ReadOptions(), labels=True)
    np.testing.assert_array_equal(everything(back), TRUTH[2])
    assert back.geometry.spacing == pytest.approx((0.25, 0.5), rel=1e-4)


@pytest.mark.parametrize("ending", [".tif", ".ome.zarr"])
def test_the_origin_round_trips(tmp_path, ending):
    formats.write({tmp_path / f"a{ending}": Stored(TRUTH, "zyx", Geometry((2, 0.5, 0.5), "micrometer", (4, -3, 10)))})
    assert formats.read(tmp_path / f"a{ending}", ReadOptions()).geometry.origin == pytest.approx((4, -3, 10))


def test_imagej_calibration(tmp_path):
    stack = np.stack([IMAGE, IMAGE // 2], 1)
    metadata = {"axes": "ZCYX", "spacing": 3.0, "unit": "\\u00B5m"}
    tifffile.imwrite(tmp_path / "i.tif", stack, imagej=True, resolution=(4, 5), metadata=metadata)
    tifffile.imwrite(tmp_path / "s.tif", SEEDS.astype(np.int64))
    run(tmp_path / "i.tif", tmp_path / "s.tif", tmp_path / "o.tif", "--probabilities", tmp_path / "p.tif")
    for name, axes in (("o.tif", "ZYX"), ("p.tif", "ZCYX")):
        with tifffile.TiffFile(tmp_path / name) as file:
            assert (file.series[0].axes, file.pages.first.resolution) == (axes, (4, 5))
            assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (3, "micron")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "o.tif"), TRUTH)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "p.tif")[:, 1] > 0.5, TRUTH == 7)


def test_nifti_keeps_both_transforms_and_drops_the_intensity_scale(tmp_path):
    image = nibabel.Nifti1Image(IMAGE.T * 0.37 - 1000, OBLIQUE, dtype=np.int16)
    image.set_qform(OBLIQUE, "scanner")
    nibabel.save(image, tmp_path / "i.nii.gz")
    nibabel.save(nibabel.Nifti1Image(SEEDS.T.astype(np.float32), OBLIQUE), tmp_path / "s.nii")
    run(tmp_path / "i.nii.gz", tmp_path / "s.nii", tmp_path / "o.nii.gz", "--probabilities", tmp_path / "p.nii")
    output = nibabel.load(tmp_path / "o.nii.gz")
    np.testing.assert_array_equal(output.get_fdata(), TRUTH.T)
    np.testing.assert_allclose([output.get_sform(), output.get_qform()], [OBLIQUE] * 2, atol=1e-5)
    assert (output.header["qform_code"], output.get_data_dtype()) == (1, np.uint8)
    np.testing.assert_array_equal(nibabel.load(tmp_path / "p.nii").get_fdata()[..., 1] > 0.5, TRUTH.T == 7)


def test_patient_space_survives_between_nifti_and_nrrd(tmp_path):
    nibabel.save(nibabel.Nifti1Image(IMAGE.T, OBLIQUE), tmp_path / "i.nii")
    tifffile.imwrite(tmp_path / "s.tif", SEEDS)
    run(tmp_path / "i.nii", tmp_path / "s.tif", tmp_path / "o.nrrd")
    labels, header = nrrd.read(str(tmp_path / "o.nrrd"))
    np.testing.assert_array_equal(labels, TRUTH.T)
    assert header["space"] == "left-posterior-superior"
    np.testing.assert_allclose(header["space origin"], [-10, 20, 30])
    np.testing.assert_allclose(header["space directions"], OBLIQUE[:3, :3].T * [-1, -1, 1], atol=1e-6)
    run(tmp_path / "o.nrrd", tmp_path / "s.tif", tmp_path / "back.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "back.nii").affine, OBLIQUE, atol=1e-5)


@pytest.mark.parametrize("version", [2, 3])
def test_labels_join_their_ome_zarr_image(tmp_path, version):
    big = np.tile(IMAGE, (1, 1, 40))
    geometry = Geometry((2, 0.5, 0.5), "micrometer", (0, 5, 6))
    formats.write({tmp_path / "i.zarr": Stored(big[None], "czyx", geometry, header={"zarr_format": version})})
    zarr.save_array(tmp_path / "s.zarr", np.tile(SEEDS, (1, 1, 40)))
    run(tmp_path / "i.zarr", tmp_path / "s.zarr", tmp_path / "i.zarr/labels/cells")
    yaozarrs.validate_zarr_store(tmp_path / "i.zarr")
    group = zarr.open_group(tmp_path / "i.zarr/labels", mode="r", zarr_format=version)
    assert group.attrs.get("ome", group.attrs)["labels"] == ["cells"]
    ome = group["cells"].attrs.get("ome", group["cells"].attrs)
    assert "image-label" in ome
    assert [each["coordinateTransformations"] for each in ome["multiscales"][0]["datasets"]] == [
        [{"type": "scale", "scale": [2, step, step]}, {"type": "translation", "translation": [0, 5, 6]}]
        for step in (0.5, 1, 2)
    ]
    np.testing.assert_array_equal(group["cells/0"], np.tile(TRUTH, (1, 1, 40)))
    np.testing.assert_array_equal(group["cells/2"], group["cells/0"][:, ::4, ::4])


@pytest.mark.parametrize("version", [2, 3])
def test_labels_show_in_an_image_whose_metadata_is_consolidated(tmp_path, version):
    formats.write({tmp_path / "i.zarr": Stored(IMAGE[None], "czyx", header={"zarr_format": version})})
    with warnings.catch_warnings(action="ignore"):
        zarr.consolidate_metadata(tmp_path / "i.zarr")
    zarr.save_array(tmp_path / "s.zarr", SEEDS)
    run(tmp_path / "i.zarr", tmp_path / "s.zarr", tmp_path / "i.zarr/labels/cells")
    np.testing.assert_array_equal(zarr.open_consolidated(tmp_path / "i.zarr", mode="r")["labels/cells/0"], TRUTH)


def test_palette_seeds_give_indices_and_keep_their_colours(tmp_path):
    Image.fromarray(np.dstack([IMAGE[2]] * 3)).save(tmp_path / "i.jpg", quality=100)
    seeds, palette = Image.fromarray(SEEDS[2]), list(range(255, 231, -1))
    seeds.putpalette(palette)
    seeds.save(tmp_path / "s.png", transparency=0)
    run(tmp_path / "i.jpg", tmp_path / "s.png", tmp_path / "o.png", "--probabilities", tmp_path / "p.png")
    with Image.open(tmp_path / "o.png") as output, Image.open(tmp_path / "p.png") as matte:
        np.testing.assert_array_equal(output, TRUTH[2])
        assert output.getpalette() == palette
        np.testing.assert_array_equal(np.asarray(matte) > 127, TRUTH[2] == 7)


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".nii.gz", ".nrrd", ".zarr"])
@pytest.mark.parametrize("part", [np.s_[:], 2])
def test_written_probabilities_serve_as_a_prior(tmp_path, ending, part):
    for name, array in (("i", IMAGE[part]), ("s", SEEDS[part]), ("none", 0 * SEEDS[part])):
        tifffile.imwrite(tmp_path / f"{name}.tif", array)
    run(tmp_path / "i.tif", tmp_path / "s.tif", tmp_path / "o.tif", "--probabilities", tmp_path / f"p{ending}")
    run(tmp_path / "i.tif", tmp_path / "none.tif", tmp_path / "again.tif", "--prior", tmp_path / f"p{ending}")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "again.tif"), 1 + (TRUTH[part] == 7))
