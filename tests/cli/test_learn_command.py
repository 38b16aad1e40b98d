"""`learn`, and `segment` with a model, objects and a table."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from taught_scenes import cells, clicks, f1, strokes, tissue

from napari_transduction import Model, learn
from napari_transduction._annotation.split import objects_of
from napari_transduction._cli import main


def run(line):
    return main(line.split())


def rows(path="table.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    Path("seeds").mkdir()


@pytest.fixture
def tissues():
    for seed, name in enumerate(["a", "=b"]):
        image, truth = tissue(seed)
        metadata = {"axes": "YX", "unit": "um"}
        tifffile.imwrite(
            f"images/{name}.tif", image.astype(np.uint8), imagej=True, resolution=(2, 2), metadata=metadata
        )
    tifffile.imwrite("seeds/a.tif", strokes(tissue(0)[1]))
    assert run("learn images seeds -o tissue.model --background 1") == 0
    return truth


def test_nuclei_are_counted_in_a_folder(capsys):
    for seed, count in enumerate([24, 10]):
        tifffile.imwrite(f"images/{seed}.tif", cells(seed, count=count)[0].astype(np.float32))
    tifffile.imwrite("seeds/0.tif", clicks((200, 200), cells(0)[2][:5]) > 0)
    assert run("learn images seeds -o nuclei.model --target objects") == 0
    assert run("segment images --model nuclei.model -o out --measurements table.csv") == 0
    assert [row["image"] for row in rows()] == 24 * ["0.tif"] + 10 * ["1.tif"]
    assert f1(tifffile.imread("out/1.tif"), cells(1, count=10)[1]) == 1
    assert "10 objects" in capsys.readouterr().err
    assert sorted(path.name for path in Path("out").iterdir()) == ["0.tif", "1.tif"]


@pytest.mark.parametrize("flags", ["", "--block 64", "--block 64 --format ome.zarr"])
def test_a_class_is_measured_in_a_folder(tissues, flags):
    assert run(f"segment images --model tissue.model -o out --measurements table.csv {flags}") == 0
    row, _ = rows()
    assert (row["image"], row["label"], row["unit"]) == ("'=b.tif", "2", "µm²")
    assert float(row["size"]) == int(row["pixels"]) / 4 == pytest.approx(np.sum(tissues == 2) / 4, rel=0.05)


def test_a_scans_volumes_are_in_millilitres_as_in_the_dock(capsys):
    labels = np.ones((8, 12, 12), np.uint8)
    labels[:5, :10, :10] = 2
    calibration = {"axes": "ZYX", "unit": "mm", "spacing": 4}
    tifffile.imwrite("scan.tif", labels, imagej=True, resolution=(2, 2), metadata=calibration)
    assert run("segment scan.tif scan.tif -o out.tif --no-prior --background 1 --measurements table.csv") == 0
    (row,) = rows()
    assert (float(row["size"]), row["unit"]) == (pytest.approx(0.5), "mL")
    assert (float(row["centroid_z"]), row["centroid_unit"]) == (8, "mm")


@pytest.mark.parametrize(
    ("labels", "flags", "words"),
    [
        ((2,), "", "1 label"),
        ((2,), "--background 1", "1 label"),
        ((1, 2), "--background 1", "1 label"),
        ((1, 2), "", "2 labels"),
    ],
)
def test_the_summary_does_not_count_the_background(capsys, labels, flags, words):
    image, _, centres = cells(0, count=1)
    seeds = clicks(image.shape, centres)
    seeds[0] = 1 in labels
    tifffile.imwrite("image.tif", image)
    tifffile.imwrite("painted.tif", seeds)
    assert run(f"segment image.tif painted.tif -o out.tif {flags}") == 0
    assert words in capsys.readouterr().err.strip().split(", ")


@pytest.mark.parametrize("flags", ["", "--block 64"])
def test_a_grey_image_that_was_saved_in_colour_is_segmented_like_the_grey_one(tissues, flags):
    grey = tissue(1)[0].astype(np.uint8)
    Image.fromarray(grey).save("grey.png")
    Image.fromarray(grey).convert("RGB").save("rgb.png")
    Image.fromarray(grey).convert("RGBA").save("rgba.png")
    for name in ("grey", "rgb", "rgba"):
        assert run(f"segment {name}.png --model tissue.model -o {name}.tif {flags}") == 0
        np.testing.assert_array_equal(tifffile.imread(f"{name}.tif"), tifffile.imread("grey.tif"))


def test_rows_from_several_boxes_are_those_of_the_whole(tissues, monkeypatch):
    assert run("segment images/a.tif --model tissue.model -o whole.tif --split 2 --measurements whole.csv") == 0
    monkeypatch.setattr("napari_transduction._cli.case_files.CaseFiles.reading_pixels", 4000)
    assert run("segment images/a.tif --model tissue.model -o parts.tif --split 2 --measurements parts.csv") == 0
    whole, parts = (np.array([[*row.values()][1:-2] for row in rows(f"{n}.csv")], float) for n in ("whole", "parts"))
    np.testing.assert_allclose(parts, whole)
    assert float(rows("whole.csv")[0]["intensity_std"]) == pytest.approx(
        tifffile.imread("images/a.tif")[tifffile.imread("whole.tif") == 1].std()
    )


def test_a_failed_run_goes_on_and_its_table_is_whole(tissues, capsys):
    Image.new("RGB", (30, 30), "red").save("images/colour.png")
    line = "segment images --model tissue.model -o out --measurements table.csv"
    assert run(line) == 1
    assert "with 1 channel, but this image is 2D, of shape (30, 30), with 3 channels" in capsys.readouterr().err
    assert not Path("table.csv").exists()
    Path("images/colour.png").unlink()
    assert run(line) == 0
    assert capsys.readouterr().err.count("finished by an earlier run") == len(rows()) == 2


def test_seeds_correct_the_cases_that_have_them(tissues):
    seeds = np.zeros_like(tissues)
    seeds[3, 3] = 9
    tifffile.imwrite("seeds/a.tif", seeds)
    assert run("segment images --model tissue.model seeds -o out") == 0
    assert (tifffile.imread("out/a.tif")[3, 3], tifffile.imread("out/=b.tif").max()) == (9, 2)


@pytest.mark.parametrize("flags", ["", "--block 100"])
def test_a_class_is_split_and_specks_are_dropped(flags):
    image, truth, _ = cells(0)
    image[:6, :6] = 110
    tifffile.imwrite("image.tif", image.astype(np.float32))
    learn([cells(1)[0]], [1 + (cells(1)[1] > 0)]).save("cells.model")
    assert run(f"segment image.tif --model cells.model -o out.tif --split 2 --min-size 25 --spacing .5,.5 {flags}") == 0
    labels = tifffile.imread("out.tif")
    assert (f1(labels, truth), labels.max()) == (1, 24)


def test_necks_part_discs_and_leave_a_rod_whole():
    y, x = np.indices((60, 90))
    shapes = (np.hypot(y - 15, x - 20) < 12) | (np.hypot(y - 15, x - 40) < 12) | (np.abs(y - 38 - x / 6) < 4)
    assert [objects_of(shapes, (1, 1), at_necks=necks).max() for necks in (True, False)] == [3, 2]


def test_channels_that_the_file_does_not_name():
    image, truth = tissue(0)
    stack = np.stack([image, -image], dtype=np.float32)
    tifffile.imwrite("image.tif", stack, photometric="minisblack")
    learn([stack], [strokes(truth)], channel_axis=0).save("two.model")
    assert run("segment image.tif --model two.model -o out.tif --measurements table.csv") == 0
    assert np.mean(tifffile.imread("out.tif") == truth) > 0.97
    assert float(rows()[0]["intensity_mean_0"]) == -float(rows()[0]["intensity_mean_1"])


def test_a_model_is_added_to_and_nothing_is_replaced_unasked(tissues, capsys):
    assert run("learn images seeds -o tissue.model") == 1
    assert run("learn images seeds -o tissue.model --model tissue.model --overwrite") == 1
    assert "would change the input" in capsys.readouterr().err
    assert run("learn images/a.tif seeds/a.tif -o more.model --model tissue.model") == 0
    assert (len(Model.load("more.model").images), len(Model.load("tissue.model").images)) == (2, 1)
    Path("table.csv").write_text("mine")
    assert run("segment images --model tissue.model -o out --measurements table.csv") == 1
    assert (Path("table.csv").read_text(), Path("out").exists()) == ("mine", False)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "give SEEDS, or a --model"),
        ("--model images/a.tif", "is no model"),
        ("--model tissue.model --target objects", "finds classes"),
        ("--model tissue.model --no-prior", "goes with no other"),
        ("--model tissue.model --min-size 9", "needs --split"),
        ("--model tissue.model --split 1", "is the background"),
        ("--model tissue.model --least-score 0.7", "model of objects"),
        ("--model tissue.model --measurements table.xlsx", ".csv file"),
    ],
)
def test_bad_usage(tissues, capsys, flags, words):
    with pytest.raises(SystemExit):
        run(f"segment images -o out {flags}")
    assert words in capsys.readouterr().err


def test_the_summary_names_the_meshes_that_were_written(capsys):
    labels = np.zeros((8, 12, 12), np.uint8)
    labels[:, :, :4], labels[:, :, 8:] = 2, 3
    tifffile.imwrite("volume.tif", labels, photometric="minisblack")
    tifffile.imwrite("painted.tif", labels, photometric="minisblack")
    assert run("segment volume.tif painted.tif -o mesh.stl --no-prior") == 0
    named = capsys.readouterr().err.partition(":")[0].split(", ")
    assert sorted(named) == sorted(path.name for path in Path().glob("*.stl"))
    assert len(named) == 3
