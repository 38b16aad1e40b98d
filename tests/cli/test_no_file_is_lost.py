"""No run destroys an input or a finished output, whatever else happens meanwhile."""

import json
import os
import stat
import subprocess
import sys
import threading
from pathlib import Path

import nrrd
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from napari_transduction import Settings, TiledSegmenter
from napari_transduction._cli import main, receipts
from napari_transduction._cli import run as running
from napari_transduction._files import formats
from napari_transduction._files.locks import locked

TRUTH = np.ones((30, 36), np.uint8)
TRUTH[6:22, 4:17] = 2
IMAGE = 90 * TRUTH
SEEDS = np.zeros_like(TRUTH)
SEEDS[3:27, 30], SEEDS[14, 7:14] = 1, 2


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("i.tif", IMAGE)
    tifffile.imwrite("s.tif", SEEDS)
    return tmp_path


def run(line):
    return main(["segment", *line.split()])


def labels(name):
    return zarr.load(f"{name}/0") if name.endswith(".zarr") else tifffile.imread(name)


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def save_cases(cases):
    for folder, pixels in (("images", IMAGE), ("seeds", SEEDS)):
        Path(folder).mkdir()
        for name in cases:
            tifffile.imwrite(f"{folder}/{name}.tif", pixels)


def after_each_solve(monkeypatch, action):
    segment = running.Segmenter.segment

    def segment_then_act(*arguments, **options):
        result = segment(*arguments, **options)
        action()
        return result

    monkeypatch.setattr(running.Segmenter, "segment", segment_then_act)


def fail_renames(monkeypatch, name, error, times=1):
    replace, failures = Path.replace, [error] * times

    def failing(source, target):
        if Path(target).name == name and failures:
            raise failures.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)


@pytest.mark.parametrize("rest", ["o.tif", "o.zarr --block 16 --overwrite", "x.tif --probabilities o.tif"])
def test_an_output_that_another_process_is_writing_is_refused(rest):
    command = [sys.executable, "-m", "napari_transduction", "segment", "i.tif", "s.tif", "-o", *rest.split()]
    with locked(Path("o.tif")), locked(Path("o.zarr")):
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Another run is writing" in done.stderr) == (1, True)
    assert names() == ["i.tif", "s.tif"]


def test_two_exports_to_one_zarr():
    overview = TiledSegmenter(IMAGE, block=16).overview(SEEDS)
    refusals = []

    def export_again():
        with pytest.raises(FileExistsError, match="Another run") as caught:
            overview.export("o.zarr", overwrite=True)
        refusals.append(caught.value)

    def meanwhile(share):
        if 0.5 < share < 0.9 and not refusals:
            other = threading.Thread(target=export_again)
            other.start()
            other.join()

    overview.export("o.zarr", progress=meanwhile)
    assert len(refusals) == 1
    assert np.mean(labels("o.zarr") == TRUTH) > 0.95


def test_a_file_that_appears_during_the_solve_is_kept(monkeypatch):
    after_each_solve(monkeypatch, lambda: Path("o.tif").write_text("someone else's"))
    assert run("i.tif s.tif -o o.tif") == 1
    assert Path("o.tif").read_text() == "someone else's"


@pytest.mark.parametrize("flags", ["", "--block 16"])
@pytest.mark.parametrize("times", [1, 2])
def test_a_failed_rename_keeps_the_old_store_and_the_new(monkeypatch, capsys, flags, times):
    assert run("i.tif s.tif -o o.zarr --background 1") == 0
    fail_renames(monkeypatch, "o.zarr", PermissionError("in use"), times)
    assert run(f"i.tif s.tif -o o.zarr --overwrite {flags}") == 1
    said = capsys.readouterr().err
    (old,) = Path().glob("o.zarr" if times == 1 else "o.zarr.replaced-*")
    (new,) = Path().glob("o.zarr.partial" if flags else ".writing-*/o.zarr")
    assert (zarr.load(old / "0").min(), zarr.load(new / "0").min()) == (0, 1)
    assert str(old) in said
    assert str(new) in said


@pytest.mark.parametrize("flags", ["", "--block 16"])
@pytest.mark.parametrize(("output", "planes"), [("o.tif", "p.tif"), ("o.zarr", "p.zarr"), ("o.zarr", "p.tif")])
def test_labels_and_probabilities_appear_together(monkeypatch, flags, output, planes):
    line = f"i.tif s.tif -o {output} --probabilities {planes} {flags}"
    fail_renames(monkeypatch, output, KeyboardInterrupt())
    assert run(line) == 130
    assert not {output, planes} & set(names())
    assert run(line) == 0
    assert names() == sorted(["i.tif", "s.tif", output, planes])


def test_outputs_whose_names_differ_only_in_case(capsys):
    assert run("i.tif s.tif -o O.tif --probabilities o.tif") == 1
    assert "replace each other" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX modes")
def test_drafts_have_the_permissions_of_any_new_folder(monkeypatch):
    """On Windows, a file keeps the permissions of the folder in which it was made."""
    replace, modes = Path.replace, []

    def noting(source, target):
        modes.append(stat.S_IMODE(source.parent.stat().st_mode))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", noting)
    assert run("i.tif s.tif -o o.tif") == 0
    Settings().save("s.json")
    Path("plain").mkdir()
    assert modes == [stat.S_IMODE(Path("plain").stat().st_mode)] * 2


def test_the_data_file_of_a_detached_header_is_an_input(capsys):
    nrrd.write("d.nrrd", IMAGE.T, detached_header=True)
    before = Path("d.nrrd").read_bytes()
    assert run("d.nhdr s.tif -o d.nrrd --overwrite") == run("i.tif s.tif --mask d.nhdr -o d.nrrd --overwrite") == 1
    assert capsys.readouterr().err.count("would change the input d.nhdr") == 2
    assert Path("d.nrrd").read_bytes() == before


def test_each_file_of_an_ome_set_is_an_input(capsys):
    files = ("a.ome.tif", "b.ome.tif")
    planes = "".join(
        f'<TiffData FirstC="{at}" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
        for at, name in enumerate(files)
    )
    sizes = 'DimensionOrder="XYCZT" Type="uint8" SizeX="36" SizeY="30" SizeZ="1" SizeC="2" SizeT="1"'
    for name in files:
        xml = f'<OME UUID="urn:uuid:{name}"><Image ID="Image:0"><Pixels {sizes}>{planes}</Pixels></Image></OME>'
        tifffile.imwrite(name, IMAGE, description=f'<?xml version="1.0"?>{xml}', metadata=None)
    assert run("a.ome.tif s.tif -o b.ome.tif --overwrite") == 1
    assert "would change the input" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="makes a link")
def test_a_batch_spares_the_inputs_of_every_case():
    save_cases("ab")
    Path("out").mkdir()
    Path("seeds/b.tif").rename("out/a.tif")
    Path("seeds/b.tif").symlink_to("../out/a.tif")
    assert run("images seeds -o out --overwrite") == 1
    np.testing.assert_array_equal(tifffile.imread("seeds/b.tif"), SEEDS)


@pytest.fixture
def solves(monkeypatch):
    """Count the solves, and press Ctrl+C in the third."""
    count = []

    def interrupt_the_third():
        count.append(1)
        if len(count) == 3:
            raise KeyboardInterrupt

    after_each_solve(monkeypatch, interrupt_the_third)
    return count


@pytest.mark.parametrize("flags", ["", "--overwrite"])
def test_an_interrupted_batch_goes_on(solves, flags):
    save_cases("abcd")
    if flags:
        Path("out").mkdir()
        for name in "abcd":
            tifffile.imwrite(f"out/{name}.tif", 0 * SEEDS)
    assert run(f"images seeds -o out {flags}") == 130
    assert run(f"images seeds -o out {flags} -q") == 0
    assert len(solves) == 5
    assert names("out") == ["a.tif", "b.tif", "c.tif", "d.tif"]
    assert all(labels(f"out/{name}.tif").all() for name in "abcd")


def test_a_finished_case_does_not_stand_for_another_job(solves, capsys):
    save_cases("abc")
    assert run("images seeds -o out") == 130
    tifffile.imwrite("seeds/a.tif", 300 * SEEDS.astype(np.uint16))
    assert run("images seeds -o out") == 1
    assert "1 of 3 cases failed: a" in capsys.readouterr().err
    assert run("images seeds -o out --background 1") == 1
    assert "3 of 3 cases failed" in capsys.readouterr().err
    Path("out/a.tif").unlink()
    assert run("images seeds -o out") == 0


def test_a_receipt_of_version_1_is_read(monkeypatch, capsys):
    save_cases("a")
    sample = Path(__file__).with_name("version-1.receipt").read_text()
    monkeypatch.setattr(receipts, "_digest", lambda _: json.loads(sample)["job"])
    Path("out").mkdir()
    Path("out/.a.tif.receipt").write_text(sample)
    Path("out/a.tif").write_text("finished")
    assert run("images seeds -o out") == 0
    assert "finished by an earlier run" in capsys.readouterr().err


def test_a_batch_accounts_for_every_file(capsys):
    save_cases(["a"])
    tifffile.imwrite("images/u\u0308ber.tif", IMAGE)
    nrrd.write("images/split.nrrd", IMAGE.T, detached_header=True)
    Image.fromarray(IMAGE).save("images/b.bmp")
    Path("images/notes.txt").touch()
    for name in ("\u00fcber", "split", "b", "spare"):
        tifffile.imwrite(f"seeds/{name}.tif", SEEDS)
    assert run("images seeds -o out") == 1
    first, *_, last = said = capsys.readouterr().err.splitlines()
    assert first == f"Skipped, as part of no case: {Path('images/notes.txt')}, {Path('seeds/spare.tif')}"
    assert any("b.bmp is of a format that is not read" in line for line in said)
    assert last == "1 of 4 cases failed: b"


@pytest.mark.parametrize("where", ["_cli.run.checked_labels", "_files.case.overlay"])
def test_a_bug_is_shown_as_one(monkeypatch, capsys, where):
    monkeypatch.setattr(f"napari_transduction.{where}", lambda *_: np.ones(2) + np.ones(3))
    assert run("i.tif s.tif -o o.tif") == 1
    said = capsys.readouterr().err
    assert "Traceback" in said
    assert "This is a bug" in said


@pytest.mark.parametrize("flags", ["", "--block 16"])
def test_a_damaged_chunk_is_no_bug(capsys, flags):
    zarr.create_array("i.zarr", data=IMAGE, chunks=(16, 16))
    Path("i.zarr/c/1/1").write_bytes(b"torn")
    assert run(f"i.zarr s.tif -o o.tif {flags}") == 1
    assert capsys.readouterr().err.startswith("error: i.zarr: it cannot be read")


def test_a_failed_allocation_names_a_remedy(monkeypatch, capsys):
    monkeypatch.setattr(formats, "write", lambda *_, **__: np.empty(2**60, np.uint8))
    assert run("i.tif s.tif -o o.tif") == 1
    assert "Give a lower --memory" in capsys.readouterr().err
