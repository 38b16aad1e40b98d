import threading

import dask.array as da
import numpy as np
import pytest
import zarr
from skimage.transform import downscale_local_mean

from napari_transduction._widget import levels

Y, X = np.ogrid[:384, :512]
TRUTH = np.hypot(Y - 180, X - 260) < 90 + 6 * np.sin(9 * np.arctan2(Y - 180, X - 260))
PIXELS = (60 + 100 * TRUTH + np.random.default_rng(0).normal(0, 4, TRUTH.shape)).astype(np.float32)
PLACE = {"scale": (0.5, 0.5), "translate": (100, 200), "units": "um"}


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    for module in ("levels", "multiscale"):
        monkeypatch.setattr(f"napari_transduction._widget.{module}.INTERACTIVE_PIXELS", 15_000)
    monkeypatch.setattr(levels, "_COARSEST_PIXELS", 15_000)


def multiscale():
    return [zarr.array(downscale_local_mean(PIXELS, factor), chunks=(64, 64)) for factor in (1, 2, 4)]


STORES = {"multiscale": multiscale, "dask": lambda: da.from_array(PIXELS, 100), "zarr": lambda: zarr.array(PIXELS)}


def paint(seeds):
    row, column = np.rint(np.array([180, 260]) * 0.5 / seeds.scale).astype(int)
    seeds.data[row, column - 8 : column + 8], seeds.data[row // 4], seeds.data[7 * row // 4] = 2, 1, 1


@pytest.mark.parametrize("store", STORES.values(), ids=STORES)
def test_coarse_seeds_then_the_whole_at_full_resolution(model, dice, tmp_path, store):
    image = model.viewer.add_image(store(), **PLACE)
    controls = model.dock()
    assert "level 2: 96×128, 0.0011 GB" in controls.level_in_use.value
    model.press(controls.new_seeds)
    seeds = controls.seeds.value
    assert seeds.data.shape == (96, 128)
    np.testing.assert_allclose(seeds.data_to_world((95.5, -0.5)), image.data_to_world((383.5, -0.5)))
    paint(seeds)
    model.press(controls.segment)
    coarse = dice(model.labels.repeat(4, 0).repeat(4, 1) == 2, TRUTH)
    assert coarse > 0.95

    model.export(tmp_path / "out.ome.zarr")
    model.wait()
    assert "Exported" in model.status
    group = zarr.open_group(tmp_path / "out.ome.zarr", mode="r")
    finest = group.attrs["ome"]["multiscales"][0]["datasets"][0]
    scale, translation = finest["coordinateTransformations"]
    assert (scale["scale"], translation["translation"]) == ([0.5, 0.5], [100, 200])
    assert dice(group[finest["path"]][:] == 2, TRUTH) > max(coarse, 0.995)


@pytest.mark.slow
def test_the_view_is_refined_at_full_resolution(user, dice):
    image = user.viewer.add_image(multiscale(), **PLACE)
    controls = user.dock()
    user.press(controls.new_seeds)
    seeds = controls.seeds.value
    user.drag(seeds, (45, 55), (45, 75))
    user.drag(seeds, (10, 10), (10, 118), (85, 118), (85, 10), label=1)
    user.press(controls.segment)
    user.viewer.scene.camera.center = image.data_to_world((180, 340))
    user.viewer.scene.camera.zoom *= 5
    user.qtbot.wait(50)
    for _ in range(2):
        user.press(controls.refine_view)
    (detail,) = [layer for layer in user.viewer.layers if "full resolution" in layer.name]
    top, left = np.rint(image.world_to_data(detail.data_to_world((0, 0)))).astype(int)
    rows, columns = detail.data.shape
    assert top < 180 < top + rows
    assert left < 340 < left + columns < left + 150
    assert dice(detail.data == 2, TRUTH[top : top + rows, left : left + columns]) > 0.995


class Counted:
    """An array on disk that notes what a worker reads."""

    shape, dtype, ndim, size, chunks = PIXELS.shape, PIXELS.dtype, 2, PIXELS.size, (32, 32)

    def __init__(self):
        self.reads = np.zeros(self.shape, int)

    def __getitem__(self, index):
        self.reads[index] += threading.current_thread() is not threading.main_thread()
        return PIXELS[index]


def test_only_the_region_is_read_and_only_once(model, dice):
    stored = Counted()
    model.viewer.add_image(stored, contrast_limits=(0, 200), **PLACE)
    controls = model.dock()
    controls.level.value = 0
    model.press(controls.new_seeds)
    paint(controls.seeds.value)
    controls.region.value = model.viewer.add_shapes([[(30, 140), (330, 380)]], **PLACE)
    controls.live.value = True
    model.wait()
    controls.grow.value = False
    controls.seeds.value.paint((200, 260), 2)
    controls.method.radius.number = 1
    model.wait()
    controls.method.radius.number = None
    model.wait()
    assert dice(model.labels == 2, TRUTH) > 0.99
    assert stored.reads[30:331, 140:381].all()
    assert stored.reads.sum() == 301 * 241


def test_too_much_is_refused_before_it_is_read(model):
    shape = (4000, 40_000, 40_000)
    model.viewer.add_image([da.zeros(shape, chunks=2000), da.zeros((4000, 50, 50))], contrast_limits=(0, 1), units="um")
    controls = model.dock()
    controls.points.value = model.viewer.add_points([(1, 1, 1), (9, 9, 9)], units="um")
    model.press(controls.segment)
    assert "GB of memory" in model.status
    assert "coarser level" in model.status


def test_a_cancelled_export_leaves_nothing_that_looks_finished(model, tmp_path):
    model.viewer.add_image(multiscale(), **PLACE)
    model.press(model.dock().new_seeds)
    paint(model.controls.seeds.value)
    model.press(model.controls.segment)
    model.export(tmp_path / "out.zarr")
    model.press(model.controls.cancel)
    assert "Cancelled" in model.status
    assert not (tmp_path / "out.zarr").exists()
    model.export(tmp_path / "out.zarr")
    model.wait()
    assert (tmp_path / "out.zarr" / "zarr.json").exists()


@pytest.mark.parametrize("option", ["paper", "region", "mask", "prior", "accepted", "channels"])
def test_full_resolution_keeps_to_the_options(model, dice, option):
    data = multiscale()
    if option == "channels":
        model.viewer.add_image([0 * level[:] for level in data], **PLACE)
    image = model.viewer.add_image([level[:] / 1000 for level in data], **PLACE)
    controls = model.dock()
    model.press(controls.new_seeds)
    paint(controls.seeds.value)
    expected = TRUTH
    if option == "paper":
        controls.method.preset.value = "paper"
    elif option == "region":
        controls.region.value = model.viewer.add_shapes([[(0, 0), (383, 298)]], **PLACE)
        controls.grow.value, expected = False, TRUTH & (X < 300)
    elif option == "mask":
        controls.mask.value = model.viewer.add_labels(np.broadcast_to(X < 301, TRUTH.shape), **PLACE)
        expected = TRUTH & (X < 301)
    elif option == "accepted":
        seeds = controls.seeds.value
        finished = np.zeros(seeds.data.shape, np.uint16)
        finished[20:75, 80:100] = 7
        controls.annotation.value = model.viewer.add_labels(finished, scale=seeds.scale, translate=seeds.translate)
        expected = TRUTH & (X < 320)
    elif option == "prior":
        controls.seeds.value.data[...] = 0
        controls.prior.value = model.viewer.add_image(TRUTH.astype(np.float32), **PLACE)
    else:
        controls.channels.value = [image]
    model.press(controls.segment)
    model.press(controls.refine_view)
    (detail,) = [layer for layer in model.viewer.layers if "full resolution" in layer.name]
    if option == "accepted":
        assert not detail.data[80:300, 320:400].any()
    assert dice(detail.data == 2, expected) > (0.95 if option == "accepted" else 0.99)


def test_one_small_object_in_a_volume_too_large_to_hold(model):
    def block(block_info=None):
        z, y, x = np.ogrid[tuple(slice(*ends) for ends in block_info[None]["array-location"])]
        return ((z - 2000) ** 2 + (y - 100) ** 2 + (x - 100) ** 2 < 100).astype(np.float32)

    volume = da.map_blocks(block, chunks=((20,) * 250, (256,) * 2, (256,) * 2), dtype=np.float32)
    model.viewer.add_image(volume, contrast_limits=(0, 1), units="um")
    model.viewer.dims.set_current_step(0, 2000)
    controls = model.dock()
    controls.level.value = 0
    model.press(controls.new_seeds)
    seeds = controls.seeds.value
    assert not isinstance(seeds.data, np.ndarray)
    seeds.paint((2000, 100, 100), 2)
    seeds.paint((2000, 80, 80), 1)
    corners = [[(z, 70, 70), (z, 70, 130), (z, 130, 130), (z, 130, 70)] for z in (1980, 2020)]
    controls.region.value = model.viewer.add_shapes(corners, units="um")
    model.press(controls.segment)
    model.press(controls.accept)
    box = np.s_[1980:2020, 70:130, 70:130]
    assert np.mean((controls.annotation.value.data[box] == 2) == volume[box].compute()) > 0.999
    assert (seeds.data[2000, 100, 100], seeds.data[2000, 80, 80]) == (0, 1)


def test_full_resolution_first_solves_strokes_that_the_result_has_not_seen(model, tmp_path):
    model.viewer.add_image(multiscale(), **PLACE)
    model.press(model.dock().new_seeds)
    seeds = model.controls.seeds.value
    paint(seeds)
    model.press(model.controls.segment)
    seeds.fill((45, 65), 3)
    model.export(tmp_path / "out.zarr")
    model.wait()
    assert zarr.open_array(tmp_path / "out.zarr" / "0")[180, 260] == 3


def exported(user, path):
    user.export(path)
    user.wait()
    assert "Exported" in user.status
    return zarr.open_group(path, mode="r")["0"][:]


@pytest.mark.parametrize("cutoff", [25, 75])
@pytest.mark.parametrize("factor", [1, 4])
def test_the_export_follows_the_threshold(model, dice, tmp_path, cutoff, factor):
    """On a flat image the probability falls evenly from one side to the other, so the outline moves far."""
    model.viewer.add_image(da.zeros((96 * factor, 128 * factor)), contrast_limits=(0, 1))
    controls = model.dock()
    controls.method.learn_prior.value = False
    model.press(controls.new_seeds)
    controls.seeds.value.data[:, :2] = 2
    controls.seeds.value.data[:, -2:] = 1
    model.press(controls.segment)
    assert np.mean(exported(model, tmp_path / "even.ome.zarr") == 2) == pytest.approx(0.5, abs=0.02)
    controls.cutoff.value = cutoff
    shown = model.labels.repeat(factor, 0).repeat(factor, 1) == 2
    assert shown.mean() == pytest.approx(1 - cutoff / 100, abs=0.02)
    assert dice(exported(model, tmp_path / "moved.ome.zarr") == 2, shown) > 0.98


def test_a_box_goes_to_full_resolution(model, dice, tmp_path):
    model.viewer.add_image(multiscale(), **PLACE)
    controls = model.dock()
    model.press(controls.draw_box)
    controls.boxes.value.add_rectangles(np.array([[19, 39], [71, 91]]))
    model.wait()
    coarse = dice(model.labels.repeat(4, 0).repeat(4, 1) == 2, TRUTH)
    assert dice(exported(model, tmp_path / "out.ome.zarr") == 2, TRUTH) > coarse > 0.9


def test_touch_up_and_models_say_that_they_need_labels_in_memory(model):
    model.viewer.add_image(PIXELS[::4, ::4])
    on_disk = [model.viewer.add_labels(zarr.zeros((96, 128), dtype=np.uint8)) for _ in range(2)]
    controls = model.dock()
    controls.annotation.value = on_disk[0]
    controls.seeds.value = on_disk[1]
    controls.target.value = "objects"
    model.wait()
    model.press(controls.touch_up)
    assert "labels in memory" in model.status
    assert not controls.touch_up.value
    model.press(controls.find)
    assert "seeds in memory" in model.status
