"""DICOM, MetaImage, MRC, HDF5, folders of slices, and microscopes' own formats."""

import json
import pickle
import sys
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from pylibCZIrw import czi
from sample_files import itk_image, write_dicom, write_lif, write_nd2

from napari_transduction import InputError
from napari_transduction._cli import main
from napari_transduction._files import formats
from napari_transduction._files.case import open_case
from napari_transduction._files.geometry import LPS_TO_RAS
from napari_transduction._files.stored import ReadOptions

STACK = np.random.default_rng(0).integers(1, 200, (2, 11, 8, 9), np.uint8)
VOLUME = STACK[0]
SEEDS = np.zeros_like(VOLUME)
SEEDS[1, 2, 3] = 1
SEEDS[6, 6, 1] = 2
SPACING = (2.0, 0.25, 0.25)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("s.tif", SEEDS, metadata={"axes": "ZYX"})


def run(line):
    return main(["segment", *line.split(), "--no-prior", "--target", "classes"])


def opened(name, **choices):
    return open_case(Path(name), Path("s.tif"), ReadOptions(**choices)).image


def write_slices(folder, volume, name="plane_{}.png"):
    Path(folder).mkdir()
    for index, plane in enumerate(volume):
        Image.fromarray(plane).save(Path(folder, name.format(index)))


def assert_same_place(name, image):
    written = sitk.ReadImage(name)
    assert written.GetSize() == image.GetSize()
    for index in [(0, 0, 0), (8, 0, 0), (0, 7, 0), (0, 0, 10)]:
        np.testing.assert_allclose(
            written.TransformIndexToPhysicalPoint(index), image.TransformIndexToPhysicalPoint(index), atol=1e-3
        )


@pytest.mark.parametrize("source", ["ct", "ct/IM0103", "i.mha", "i.mhd"])
def test_labels_lie_on_what_itk_reads(source):
    image = itk_image(VOLUME.astype(np.int16) - 100)
    write_dicom("ct", image)
    Path("ct/notes.txt").write_text("no image")
    sitk.WriteImage(image, "i.mha")
    sitk.WriteImage(image, "i.mhd")
    np.testing.assert_array_equal(opened(source).pixels[()], VOLUME.astype(int) - 100)
    assert run(f"{source} s.tif -o o.nii.gz") == 0
    assert_same_place("o.nii.gz", image)


def test_of_several_series_one_file_chooses(capsys):
    write_dicom("study", itk_image(VOLUME.astype(np.int16)))
    files = write_dicom("study", itk_image(STACK[1].astype(np.int16)), series=2)
    assert run("study s.tif -o o.nrrd") == 1
    message = capsys.readouterr().err
    assert "2 DICOM series" in message
    assert f"{files[0].name} (11 files) scan 2" in message
    np.testing.assert_array_equal(opened(files[4]).pixels[()], STACK[1])


def test_a_missing_or_repeated_dicom_slice_is_named():
    files = write_dicom("ct", itk_image(VOLUME.astype(np.int16)))
    files[4].rename("aside")
    with pytest.raises(InputError, match=f"between {files[3].name} and {files[5].name}"):
        opened("ct")
    files[4].write_bytes(files[3].read_bytes())
    with pytest.raises(InputError, match="several slices in one place"):
        opened("ct")


def test_the_slices_of_a_tilted_gantry_stay_where_they_were_scanned():
    image = itk_image(VOLUME.astype(np.int16))
    write_dicom("ct", image, tilt=0.7)
    last = LPS_TO_RAS @ opened("ct").geometry.patient @ (0, 0, 10, 1)
    np.testing.assert_allclose(last[:3], image.TransformIndexToPhysicalPoint((0, 7, 10)), atol=1e-3)


def test_a_case_may_be_a_folder_of_dicom_files_and_a_conversion_outranks_its_original():
    image = itk_image(VOLUME.astype(np.int16))
    write_dicom("images/p01", image)
    tifffile.imwrite("images/p02.tif", VOLUME)
    Path("seeds").mkdir()
    for name in ("images/p02.czi", "images/backup.zip", "seeds/p02.zip"):
        Path(name).write_text("never read")
    for name in ("p01", "p02"):
        tifffile.imwrite(f"seeds/{name}.tif", SEEDS)
    assert run("images seeds -o out") == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["p01.nii.gz", "p02.tif"]
    assert_same_place("out/p01.nii.gz", image)


def test_slices_are_stacked_by_number_not_by_name():
    write_slices("em", VOLUME)
    Path("em/.DS_Store").touch()
    np.testing.assert_array_equal(opened("em").pixels[()], VOLUME)
    np.testing.assert_array_equal(opened("em").pixels[9:1:-3, 1::2], VOLUME[9:1:-3, 1::2])


def test_two_folders_and_one_output_could_be_slices_or_cases(capsys):
    write_slices("em", VOLUME)
    write_slices("seeds", SEEDS)
    assert run("em seeds -o o.tif") == 2
    assert "--axes zyx" in capsys.readouterr().err
    assert run("em seeds -o o.tif --axes zyx") == 0
    np.testing.assert_array_equal(tifffile.imread("o.tif")[SEEDS > 0], [1, 2])
    assert run("em seeds/plane_1.png -o p.tif") == 1
    assert "slices or separate images" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("em/plane_4.png").unlink(), "uneven from plane_3.png to plane_5.png"),
        (lambda: Image.new("L", (3, 3)).save("em/plane_4.png"), r"plane_4.png is uint8 \(3, 3\)"),
        (lambda: Image.new("L", (9, 8)).save("em/other.png"), "separate images"),
    ],
)
def test_a_folder_that_is_no_volume_says_why(spoil, message):
    write_slices("em", VOLUME)
    spoil()
    with pytest.raises(InputError, match=message):
        opened("em").pixels[()]


def test_slices_numbered_by_time_are_not_taken_for_depth():
    write_slices("movie", VOLUME, "t{:03d}.tif")
    with pytest.raises(InputError, match="series of 11 times"):
        opened("movie")


def write_czi(name):
    with czi.create_czi(name) as file:
        for channel, depth in np.ndindex(STACK.shape[:2]):
            file.write(0 * STACK[channel, depth, ..., None], plane={"C": channel, "Z": depth}, scene=0)
            file.write(STACK[channel, depth, ..., None], (50, -20), plane={"C": channel, "Z": depth}, scene=1)
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=0.25e-6, scale_y=0.25e-6, scale_z=2e-6)


def write_hdf5(name):
    with h5py.File(name, "w") as file:
        dataset = file.create_dataset("volume/raw", data=STACK.T, chunks=(4, 4, 4, 1))
        dataset.attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "xyzc"]})
        dataset.attrs["element_size_um"] = SPACING


@pytest.mark.parametrize(
    ("name", "write", "position", "channels"),
    [
        ("i.czi", write_czi, 1, ("DAPI", "GFP")),
        ("i.h5", write_hdf5, None, ()),
        ("i.lif", lambda name: write_lif(name, [STACK[:1, :3].copy(), STACK], SPACING), 1, ()),
        ("i.nd2", lambda name: write_nd2(name, STACK.astype("u2"), SPACING, ["DAPI", "GFP"]), None, ("DAPI", "GFP")),
    ],
)
def test_a_microscopes_file_gives_its_channels_and_spacing_and_stays_on_disk(name, write, position, channels):
    write(name)
    image = opened(name, position=position)
    assert (image.axes, image.geometry.unit, image.resident, image.channel_names) == ("czyx", "micrometer", 0, channels)
    np.testing.assert_allclose(image.geometry.spacing, SPACING)
    np.testing.assert_array_equal(image.pixels[()], STACK)
    sent = pickle.loads(pickle.dumps(image.pixels))
    np.testing.assert_array_equal(sent[1:, 2:9:3, 1:5, 2::2], STACK[1:, 2:9:3, 1:5, 2::2])


def test_a_colour_czi_is_rgb():
    rgb = np.moveaxis(VOLUME[:3], 0, -1)
    with czi.create_czi("i.czi") as file:
        file.write(rgb[..., ::-1].copy())
    stored = formats.read(Path("i.czi"), ReadOptions())
    assert (stored.axes, stored.geometry.spacing) == ("yxc", None)
    np.testing.assert_array_equal(stored.pixels[:, :, :], rgb)


def test_mrc_has_its_voxel_size_in_angstroms():
    with mrcfile.new("i.mrc", VOLUME.astype(np.float32)) as file:
        file.voxel_size = (3, 4, 5)
    assert run("i.mrc s.tif -o o.ome.tif") == 0
    for image in (opened("i.mrc"), opened("o.ome.tif")):
        assert (image.geometry.spacing, image.geometry.unit) == ((5, 4, 3), "angstrom")
    np.testing.assert_array_equal(opened("i.mrc").pixels[()], VOLUME)


def test_one_of_several_datasets_is_named_in_the_path(capsys):
    with h5py.File("i.h5", "w") as file:
        file["raw"] = VOLUME
        file["painted/seeds"] = SEEDS
    assert run("i.h5 s.tif -o o.tif") == 1
    assert "It holds painted/seeds, raw." in capsys.readouterr().err
    assert run("i.h5/raw i.h5/painted/seeds -o o.tif") == 0
    np.testing.assert_array_equal(tifffile.imread("o.tif")[SEEDS > 0], [1, 2])


def test_an_ilastik_projects_strokes_are_named_seeds():
    tifffile.imwrite("i.tif", VOLUME)
    with h5py.File("p.ilp", "w") as file:
        raw = file.create_group("Input Data/infos/lane0000/Raw Data")
        raw["axistags"] = json.dumps({"axes": [{"key": key} for key in "tzyxc"]})
        raw["shape"] = (1, *SEEDS.shape, 1)
        raw["nickname"] = "i"
        project = file.create_group("PixelClassification")
        project["LabelNames"] = [b"cell", b"rest"]
        project["LabelColors"] = [(255, 0, 0), (0, 0, 255)]
        project["LabelSets/labels000/block0000"] = SEEDS[1:7, 2:7, 1:4, None]
        project["LabelSets/labels000/block0000"].attrs["blockSlice"] = "[1:7,2:7,1:4,0:1]"
    np.testing.assert_array_equal(open_case(Path("i.tif"), Path("p.ilp"), ReadOptions()).seeds.pixels[()], SEEDS)
    assert run("i.tif p.ilp -o o.seg.nrrd") == 0
    written = sitk.ReadImage("o.seg.nrrd")
    assert (written.GetMetaData("Segment1_Name"), written.GetMetaData("Segment1_Color")) == ("rest", "0 0 1")


@pytest.mark.parametrize(
    ("name", "library", "module", "extra"),
    [("i.mha", "SimpleITK", "metaimage", "medical"), ("i.lif", "liffile", "lif", "microscopy")],
)
def test_a_missing_library_names_its_extra(name, library, module, extra, monkeypatch, capsys):
    Path(name).touch()
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"napari_transduction._files.{module}", raising=False)
    assert run(f"{name} s.tif -o o.tif") == 1
    assert f'pip install "napari-transduction[{extra}]"' in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("ending", [".dcm", ".mha", ".mrc", ".h5", ".czi", ".nd2", ".lif", ".zip", ".ilp"])
def test_a_damaged_file_is_named(ending):
    Path(f"i{ending}").write_bytes(b"not an image" * 20)
    with pytest.raises(InputError, match=f"^i{ending}: "):
        opened(f"i{ending}")
