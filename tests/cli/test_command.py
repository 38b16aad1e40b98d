import subprocess
import sys

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

from napari_transduction import Kernel, Settings, SurePrior, segment
from napari_transduction._cli import main

RANDOM = np.random.default_rng(1)
IMAGE = ndimage.gaussian_filter(RANDOM.normal(0, 100, (40, 48)), 2).astype(np.float32)
SEEDS = np.zeros(IMAGE.shape, np.uint8)
SEEDS[5, 5:20], SEEDS[30, 25:45] = 1, 2
SCORES = ndimage.gaussian_filter(RANDOM.random(IMAGE.shape), 1).astype(np.float32)
ROUGH = 1 + (SCORES > 0.5).astype(np.uint8)
MASK = np.add.outer(np.arange(40), np.arange(48)) < 70


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in {"i": IMAGE, "s": SEEDS, "scores": SCORES, "rough": ROUGH, "mask": MASK}.items():
        tifffile.imwrite(f"{name}.tif", array)
    return tmp_path


def run(line):
    return main(["segment", *line.split()])


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--target objects --background 1", {"target": "objects", "background": 1}),
        ("--mask mask.tif --spacing 3,1", {"mask": MASK, "spacing": (3, 1)}),
        ("--no-prior --seed-weight 0.1 --tolerance 1e-4", {"prior": None, "seed_weight": 0.1, "tolerance": 1e-4}),
        ("--threshold adaptive", {"threshold": "adaptive"}),
        ("--prior scores.tif --trust 9", {"prior": SCORES, "trust": 9}),
        ("--prior 1=scores.tif --prior-weight 2", {"prior": {1: SCORES}, "prior_weight": 2}),
        ("--prior-labels rough.tif --prior-weight scores.tif", {"prior": SurePrior(ROUGH), "prior_weight": SCORES}),
        ("--s 1 --sigma-g 2 --sigma-c 3 --patch-radius 1 --radius 2", {"kernel": Kernel(1, 2, 3, 1, 2)}),
    ],
)
def test_flags_mean_what_the_api_means(flags, options):
    assert run(f"i.tif s.tif -o o.tif --probabilities p.tif {flags}") == 0
    expected = segment(IMAGE, SEEDS, **options)
    np.testing.assert_array_equal(tifffile.imread("o.tif"), expected.labels)
    np.testing.assert_allclose(tifffile.imread("p.tif"), expected.probabilities, atol=1e-6)


def test_flags_outrank_the_settings_file():
    Settings(kernel=Kernel.paper(), learn_prior=False, rescale=True, background=2).save("s.json")
    assert run("i.tif s.tif -o o.tif --probabilities p.tif --settings s.json --radius 2 --window -10 10") == 0
    scaled = (IMAGE.clip(-10, 10) + 10) * 12.75
    expected = segment(scaled, SEEDS, kernel=Kernel(1.5, 10, 5, 0, 2), prior=None, background=2)
    np.testing.assert_allclose(tifffile.imread("p.tif"), expected.probabilities, atol=0.02)
    assert set(np.unique(tifffile.imread("o.tif"))) == {0, 1}


@pytest.mark.parametrize("name", ["o.tif", "o.zarr"])
def test_nothing_is_replaced_without_leave(folder, capsys, name):
    assert run(f"i.tif s.tif -o {name}") == 0
    assert run(f"i.tif s.tif -o {name} --background 1") == 1
    assert "--overwrite" in capsys.readouterr().err
    read = tifffile.imread if name == "o.tif" else lambda path: zarr.load(f"{path}/0")
    assert read(name).min() == 1
    assert run(f"i.tif s.tif -o {name} --background 1 --overwrite") == 0
    assert read(name).min() == 0
    assert not list(folder.glob(".*"))


def test_inputs_and_other_folders_are_never_replaced(folder, capsys):
    (folder / "notes.zarr").mkdir()
    (folder / "notes.zarr/thesis.txt").write_text("precious")
    assert run("i.tif s.tif -o ./s.tif --overwrite") == run("i.tif s.tif -o notes.zarr --overwrite") == 1
    assert run("i.tif s.tif -o s.zarr") == 0
    assert run("i.tif s.zarr -o s.zarr/0 --overwrite") == 1
    assert capsys.readouterr().err.count("another name") == 3
    np.testing.assert_array_equal(tifffile.imread("s.tif"), SEEDS)
    assert (folder / "notes.zarr/thesis.txt").exists()


def test_outputs_replace_neither_each_other_nor_seeds_kept_under_labels(folder, capsys):
    assert run("i.tif s.tif -o o.zarr --probabilities o.zarr/p.tif --overwrite") == 1
    assert "replace each other" in capsys.readouterr().err
    zarr.open_group("kept.zarr", mode="w").create_group("labels")["strokes"] = SEEDS
    assert run("i.tif kept.zarr -o kept.zarr/labels/strokes --overwrite") == 1
    np.testing.assert_array_equal(zarr.load("kept.zarr/labels/strokes"), SEEDS)


def test_no_part_of_an_image_is_replaced_when_one_level_is_read(capsys):
    assert run("i.tif s.tif -o i.zarr") == run("i.zarr/0 s.tif -o i.zarr/labels/first") == 0
    assert run("i.zarr/0 s.tif -o i.zarr/labels --overwrite") == 1
    assert "would change the input" in capsys.readouterr().err
    assert zarr.load("i.zarr/labels/first/0").all()


def test_a_window_or_a_background_that_matches_nothing_is_named(capsys):
    assert run("i.tif s.tif -o o.tif --window 300 400") == 1
    assert "within the window" in capsys.readouterr().err
    assert run("i.tif s.tif -o o.tif --background 5") == 0
    assert "label 5 is not painted" in capsys.readouterr().err


def test_a_case_that_fails_leaves_no_output(folder):
    tifffile.imwrite("s.tif", SEEDS * np.uint32(70_000))
    assert run("i.tif s.tif -o o.png --probabilities p.tif") == 1
    assert not list(folder.glob("[op].*"))


def test_a_radius_too_large_for_the_memory(capsys):
    for name, array in (("i", IMAGE), ("s", SEEDS)):
        tifffile.imwrite(f"{name}.tif", np.tile(array, (9, 9)))
        tifffile.imwrite(f"small_{name}.tif", array[::5, ::5])
    assert run("i.tif s.tif -o o.tif --radius 1e5 --memory 1GB") == 1
    assert "of the 1 GB allowed. Allow more, or use a smaller radius" in capsys.readouterr().err
    assert run("small_i.tif small_s.tif -o o.tif --radius 1e5 --memory 1GB") == 0


def test_a_failed_write_leaves_the_old_file_and_no_other(folder, monkeypatch):
    def fill_the_disk(path, *_, **__):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    (folder / "o.tif").write_bytes(b"old")
    before = set(folder.iterdir())
    monkeypatch.setattr(tifffile, "imwrite", fill_the_disk)
    assert run("i.tif s.tif -o o.tif --overwrite") == 1
    assert (set(folder.iterdir()), (folder / "o.tif").read_bytes()) == (before, b"old")


def test_a_batch_goes_on_past_bad_cases(folder, capsys):
    (folder / "images").mkdir()
    (folder / "seeds").mkdir()
    for name in ("a", "blank", "c.v2", "unpaired"):
        tifffile.imwrite(f"images/{name}.tif", IMAGE)
    for name in ("a", "blank", "broken", "c.v2"):
        tifffile.imwrite(f"seeds/{name}.ome.tif", SEEDS * (name != "blank"))
    for name in ("broken.png", "._a.tif", "notes.txt"):
        (folder / "images" / name).write_text("no image")
    assert run("images seeds -o out --format nii.gz --mask mask.tif") == 1
    errors = capsys.readouterr().err
    assert "blank: There are no seeds" in errors
    assert "3 of 5 cases failed: blank, broken, unpaired" in errors
    assert sorted(path.name for path in (folder / "out").glob("[!.]*")) == ["a.nii.gz", "c.v2.nii.gz"]
    labels = nibabel.load("out/c.v2.nii.gz").get_fdata().T
    np.testing.assert_array_equal(labels, segment(IMAGE, SEEDS, mask=MASK).labels)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--memory lots", "such as 2GB"),
        ("--memory 1MB", "Allow at least"),
        ("--sigma-c 0", "sigma_c must be"),
        ("--tolerance nan", "tolerance must be"),
        ("--tolerance 0.9", "tolerance must be"),
        ("--spacing 1,0", "positive numbers"),
        ("--axes xxy", "once each"),
        ("--settings missing.json", "missing.json"),
        ("--prior a.tif --prior b.tif", "once"),
    ],
)
def test_bad_flags_are_named(capsys, flags, message):
    with pytest.raises(SystemExit, match="2"):
        run(f"i.tif s.tif -o o.tif {flags}")
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.tif s.tif -o o.tif", "gone.tif: there is no such file"),
        ("i.tif s.tif -o o.jpg", "Write .png"),
        ("i.tif s.tif -o o.xyz", "Known endings"),
        ("i.tif s.tif -o o.tif --spacing 1,2,3", "--spacing Y,X"),
        ("i.tif scores.tif -o o.tif", "whole numbers"),
        ("i.tif scores.tif -o o.tif --block 16", "whole numbers"),
    ],
)
def test_bad_files_are_named(capsys, line, message):
    assert run(line) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["o.tif", "o.ome.zarr"])
def test_a_volume_larger_than_the_memory_allowed(folder, capsys, name):
    z, y, x = np.ogrid[:70, :100, :110]
    truth = 1 + ((z - 35) ** 2 + (y - 50) ** 2 + (x - 50) ** 2 < 28**2).astype(np.uint8)
    seeds = np.zeros_like(truth)
    seeds[35, 50, 30:70], seeds[35, 5], seeds[35, 95] = 2, 1, 1
    tifffile.imwrite("big.tif", 100.0 * truth + RANDOM.normal(0, 5, truth.shape), compression="zlib")
    nibabel.save(nibabel.Nifti1Image(seeds.T, np.eye(4)), "big.nii.gz")
    assert run(f"big.tif big.nii.gz -o out/{name} --memory 460MB") == 0
    assert "blocks, coarse level 1/2" in capsys.readouterr().err
    labels = tifffile.imread("out/o.tif") if name == "o.tif" else zarr.load("out/o.ome.zarr/0")
    assert np.mean(labels != truth) < 0.002
    assert [path.name for path in (folder / "out").iterdir()] == [name]


def test_it_needs_no_qt_and_says_which_extra_is_missing():
    script = """
import sys
sys.modules.update(dict.fromkeys(["napari", "qtpy", "dask", "zarr", "nibabel"]))
from napari_transduction._cli import main
print([main(f"segment i.tif s.tif -o {rest}".split()) for rest in ("a.tif", "b.nii", "c.tif --block 16")])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[0, 1, 1]"
    assert "napari-transduction[files]" in done.stderr
    assert "napari-transduction[tiles]" in done.stderr
    assert "%|" not in done.stderr  # no progress bar in a log


def test_the_librarys_advice_is_given_as_flags(capsys):
    tifffile.imwrite("t.tif", np.stack([IMAGE] * 6), imagej=True, metadata={"axes": "TYX"})
    assert run("t.tif s.tif -o o.tif") == 1
    assert "with --frame 0 to 5. If that axis is not time, give --axes zyx." in capsys.readouterr().err
    tifffile.imwrite("p.tif", np.linspace(-5, 5, IMAGE.size).reshape(IMAGE.shape))
    assert run("i.tif s.tif -o o.tif --prior p.tif") == 1
    assert "a label image as --prior-labels." in capsys.readouterr().err
