from pathlib import Path

import numpy as np
import pytest
import roifile
import tifffile
import trimesh
from roifile import ROI_TYPE, ImagejRoi

from napari_transduction import InputError
from napari_transduction._cli import main
from napari_transduction._files import formats
from napari_transduction._files.case import open_case
from napari_transduction._files.geometry import Geometry
from napari_transduction._files.stored import ReadOptions, Stored


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_seeds(shape, axes="yx", **choices):
    tifffile.imwrite("i.tif", np.zeros(shape, np.uint8), photometric="minisblack", metadata={"axes": axes.upper()})
    return open_case(Path("i.tif"), Path("r.zip"), ReadOptions(**choices)).seeds


def rectangle(top, left, bottom, right, **fields):
    return ImagejRoi(roitype=ROI_TYPE.RECT, top=top, left=left, bottom=bottom, right=right, **fields)


@pytest.mark.parametrize(("axes", "shape"), [("yx", (20, 24)), ("zyx", (5, 9, 8)), ("tzyx", (2, 3, 9, 8))])
def test_any_labels_come_back_from_rois_exactly(axes, shape):
    labels = np.random.default_rng(0).choice(np.array([0, 3, 3, 3, 700], np.uint16), shape)
    labels[..., -2:] = 0
    legend = {"names": {3: "../é\nb"}, "colours": {3: (1, 0, 0.2)}}
    formats.write({Path("r.zip"): Stored(labels, axes, legend=legend)})
    frame = 1 if "t" in axes else None
    seeds = as_seeds(shape, axes, frame=frame)
    np.testing.assert_array_equal(seeds.pixels[()], labels[1] if frame else labels)
    assert (seeds.legend["names"][3], seeds.legend["colours"]) == ("../é\nb", {3: (1, 0, 0.2)})


def test_a_roi_follows_pixel_edges_in_imagejs_coordinates():
    labels = np.zeros((9, 9), np.uint8)
    labels[2:4, 5:8] = 1
    formats.write({Path("r.zip"): Stored(labels, "yx")})
    (roi,) = roifile.roiread("r.zip")
    assert sorted(roi.coordinates().tolist()) == [[5, 2], [5, 4], [8, 2], [8, 4]]


def test_each_kind_of_roi_covers_its_pixels():
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, top=10, left=0, bottom=14, right=4, name="oval")
    line = ImagejRoi(roitype=ROI_TYPE.LINE, x1=6, y1=8, x2=9, y2=8, name="line")
    points = ImagejRoi.frompoints([[12, 1], [14, 3]], name="points")
    points.roitype = ROI_TYPE.POINT
    roifile.roiwrite("r.zip", [rectangle(-2, 1, 2, 4, name="box"), oval, line, points, rectangle(15, 15, 30, 30)])
    expected = np.zeros((16, 16), np.uint8)
    expected[:2, 1:4] = 1
    expected[11:13, :4] = expected[10:14, 1:3] = 2
    expected[8, 6:10] = 3
    expected[[1, 3], [12, 14]] = 4
    expected[15, 15] = 5
    np.testing.assert_array_equal(as_seeds((16, 16)).pixels[()], expected)


def test_overlapping_rois_and_rois_on_no_slice_are_asked_about():
    roifile.roiwrite("r.zip", [rectangle(0, 0, 4, 4, name="a"), rectangle(2, 2, 6, 6, name="b")])
    with pytest.raises(InputError, match="'a' and 'b' overlap"):
        as_seeds((8, 8))
    assert as_seeds((8, 8), overlap="first").pixels[()][3, 3] == 1
    with pytest.raises(InputError, match="which slice"):
        as_seeds((5, 8, 8), "zyx", overlap="first")


@pytest.mark.parametrize(("axes", "frame"), [("zyx", None), ("tyx", 0)])
def test_rois_on_the_first_plane_of_a_stack_stay_there(axes, frame):
    roifile.roiwrite("r.zip", [rectangle(0, 0, 2, 2, position=1)])
    assert as_seeds((5, 8, 8), axes, frame=frame).pixels[()].sum() == 4


def test_meshes_are_closed_smooth_and_of_the_labels_size():
    z, y, x = np.ogrid[:24, :24, :24]
    labels = (np.sqrt((z - 12) ** 2 + (y - 11) ** 2 + (x - 10) ** 2) < 9).astype(np.uint32)
    labels[0, :, 23] = 4_000_000_000
    stored = Stored(labels, "zyx", Geometry((2, 2, 2), "micrometer", (0, 0, 100)), legend={"names": {1: "a/b c"}})
    files = formats.write({Path("Cell.stl"): stored})
    assert [file.name for file in files] == ["Cell.stl", "Cell_1_a_b_c.stl", "Cell_4000000000.stl"]
    both, ball, thread = map(trimesh.load_mesh, files)
    assert both.volume == pytest.approx(ball.volume + thread.volume)
    assert ball.is_volume
    assert ball.volume == pytest.approx(8 * np.sum(labels == 1), rel=0.02)
    assert ball.area == pytest.approx(4 * np.pi * 18**2, rel=0.03)  # unsmoothed, it is 8% larger
    np.testing.assert_allclose(ball.center_mass, (120, 22, 24), atol=0.05)
    assert thread.is_volume
    assert thread.extents[1] > 44
    files[0].unlink()
    with pytest.raises(FileExistsError, match="Cell_1_a_b_c"):
        formats.write({Path("Cell.stl"): stored})


def test_the_command_writes_meshes_but_not_of_a_plane(capsys):
    seeds = np.ones((6, 7, 8), np.uint8)
    seeds[2:4, 2:5, 2:6] = 2
    tifffile.imwrite("s.tif", seeds)
    tifffile.imwrite("plane.tif", seeds[2])
    options = ["--background", "1", "--no-prior", "--target", "classes"]
    assert main(["segment", "s.tif", "s.tif", "-o", "o.stl", *options]) == 0
    np.testing.assert_allclose(trimesh.load_mesh("o.stl").center_mass, (3.5, 3, 2.5), atol=0.05)
    assert main(["segment", "plane.tif", "plane.tif", "-o", "o.obj", *options]) == 1
    assert "needs a volume" in capsys.readouterr().err
