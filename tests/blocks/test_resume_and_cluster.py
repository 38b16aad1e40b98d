import os
import shutil
import subprocess
import sys
import threading
import time

import dask.array
import distributed
import numpy as np
import psutil
import pytest
import yaozarrs
import zarr
from scenes import balls
from taught_scenes import cells

from napari_transduction import Cancelled, TiledSegmenter, learn
from napari_transduction._blocks import export, plan
from napari_transduction._blocks.workers import Progress, Workers
from napari_transduction._cli import main
from napari_transduction._runtime.threads import thread_limit

IMAGE, SEEDS, _ = balls((300, 340))


def overview(image=IMAGE, seeds=SEEDS, block=32, scheduler=None, **options):
    tiled = TiledSegmenter(image, block=block, coarse_pixels=12_000, memory="1GB", scheduler=scheduler)
    return tiled.overview(seeds, **options)


def interrupt(path, at=0.5, **options):
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        overview().export(path, progress=lambda share: share > at and cancel.set(), cancel=cancel, **options)


@pytest.fixture(scope="module")
def expected():
    return overview().refine()


@pytest.mark.parametrize("at", [0.5, 0.96])
def test_an_interrupted_run_looks_unfinished_and_resumes(tmp_path, expected, at):
    interrupt(tmp_path / "o.zarr", at)
    assert [path.name for path in tmp_path.iterdir()] == ["o.zarr.partial"]
    assert not zarr.open_group(tmp_path / "o.zarr.partial", mode="r").attrs
    done = overview().export(tmp_path / "o.zarr")
    assert done.resumed == done.blocks if at > 0.95 else 0.4 * done.blocks < done.resumed < 0.7 * done.blocks
    assert [path.name for path in tmp_path.iterdir()] == ["o.zarr"]
    assert sorted(path.name for path in (tmp_path / "o.zarr").iterdir()) == ["0", "1", "zarr.json"]
    yaozarrs.validate_zarr_store(tmp_path / "o.zarr")
    np.testing.assert_array_equal(zarr.load(tmp_path / "o.zarr/0"), expected)
    np.testing.assert_array_equal(zarr.load(tmp_path / "o.zarr/1"), expected[::2, ::2])


def test_lost_and_damaged_chunks_are_solved_again(tmp_path, expected):
    interrupt(tmp_path / "o.zarr", 0.96)
    (tmp_path / "o.zarr.partial/0/c/0/0").unlink()
    (tmp_path / "o.zarr.partial/0/c/3/3").write_bytes(b"torn")
    done = overview().export(tmp_path / "o.zarr")
    assert done.blocks - done.resumed == 2
    np.testing.assert_array_equal(zarr.load(tmp_path / "o.zarr/0"), expected)


@pytest.mark.parametrize("version", [2, 3])
def test_emptied_metadata_is_written_again(tmp_path, expected, version):
    interrupt(tmp_path / "o.zarr", 0.96, zarr_format=version)
    for file in tmp_path.rglob("zarr.json" if version == 3 else ".z*"):
        file.write_bytes(b"")
    done = overview().export(tmp_path / "o.zarr", zarr_format=version)
    assert done.resumed == done.blocks
    np.testing.assert_array_equal(zarr.load(tmp_path / "o.zarr/0"), expected)


def nudged(array):
    array = array.copy()
    array[290, 5] += 1
    return array


@pytest.mark.parametrize(
    "change", [{"image": nudged(IMAGE)}, {"seeds": nudged(SEEDS)}, {"tolerance": 0.02}, {"block": 64}]
)
def test_it_refuses_to_resume_another_job(tmp_path, change):
    interrupt(tmp_path / "o.zarr", 0.2)
    with pytest.raises(ValueError, match=f"have changed: .*{next(iter(change))}"):
        overview(**change).export(tmp_path / "o.zarr")
    assert overview(**change).export(tmp_path / "o.zarr", overwrite=True).resumed == 0


def test_the_old_output_stays_until_the_new_is_done(tmp_path):
    overview(background=1).export(tmp_path / "o.zarr")
    with pytest.raises(FileExistsError):
        overview().export(tmp_path / "o.zarr")
    interrupt(tmp_path / "o.zarr", overwrite=True)
    assert zarr.load(tmp_path / "o.zarr/0").min() == 0


def save_case(folder):
    """Save an image that does not fit in the memory which the command is given."""
    for name, array in zip("is", balls((600, 640)), strict=False):
        zarr.create_array(folder / f"{name}.zarr", data=array, chunks=(64, 64))
    return ["segment", str(folder / "i.zarr"), str(folder / "s.zarr"), "--memory", "450MB"]


@pytest.mark.slow
def test_a_killed_command_resumes(tmp_path, capsys):
    command = [*save_case(tmp_path), "--block", "32", "-o"]
    log = tmp_path / "o.zarr.partial/unfinished.log"
    with subprocess.Popen(
        [sys.executable, "-m", "napari_transduction", *command, tmp_path / "o.zarr", "-q"]
    ) as process:
        while process.poll() is None and not (log.exists() and log.read_text().count("done") > 20):
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "o.zarr").exists()
    assert main([*command, str(tmp_path / "x.tif"), "--mask", str(log.parent)]) == 1
    assert "unfinished run" in capsys.readouterr().err
    assert main([*command, str(tmp_path / "o.zarr")]) == 0
    assert "resumed), coarse level 1/2" in capsys.readouterr().err
    assert main([*command, str(tmp_path / "straight.zarr")]) == 0
    np.testing.assert_array_equal(zarr.load(tmp_path / "o.zarr/0"), zarr.load(tmp_path / "straight.zarr/0"))


def test_a_command_resumes_whatever_memory_is_free_by_then(tmp_path, monkeypatch, capsys):
    def press_ctrl_c(*_):
        raise KeyboardInterrupt

    command = [*save_case(tmp_path)[:3], "-o", str(tmp_path / "o.zarr")]
    with monkeypatch.context() as busy:
        busy.setattr(plan, "available_memory", lambda: 10**7)
        busy.setattr(export.Export, "finish", press_ctrl_c)
        assert main(command) == 130
    assert main([*command, "--memory", "460MB", "--block", "64"]) == 1
    assert "began with a memory of 450000000 bytes" in capsys.readouterr().err
    assert main(command) == 0
    assert "resumed" in capsys.readouterr().err


@pytest.fixture
def cluster():
    # Even with the dashboard off, the scheduler serves a status page.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    sizes = {"n_workers": 2, "threads_per_worker": 1}
    with distributed.LocalCluster(**sizes, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet) as cluster:
        yield cluster


@pytest.mark.slow
def test_a_cluster_gives_the_same_labels_also_when_a_worker_is_killed(tmp_path, cluster, expected):
    command = [*save_case(tmp_path), "--block", "128", "-o"]
    assert main([*command, str(tmp_path / "local.zarr")]) == 0
    assert main([*command, str(tmp_path / "remote.zarr"), "--scheduler", cluster.scheduler_address]) == 0
    np.testing.assert_array_equal(zarr.load(tmp_path / "remote.zarr/0"), zarr.load(tmp_path / "local.zarr/0"))
    assert cluster.scheduler.n_tasks > 30

    workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
    alive = list(workers)

    def kill_one(share):
        if share > 0.3 and len(alive) == 2:
            alive.pop().kill()

    overview(scheduler=cluster.scheduler_address).export(tmp_path / "o.zarr", progress=kill_one)
    assert [worker.is_running() for worker in workers] == [True, False]
    np.testing.assert_array_equal(zarr.load(tmp_path / "o.zarr/0"), expected)


@pytest.mark.slow
def test_workers_read_a_zarr_at_a_relative_path(tmp_path, monkeypatch, cluster):
    monkeypatch.chdir(tmp_path)  # The workers stay where they were started.
    stored = zarr.create_array("i.zarr", data=IMAGE, chunks=(128, 128))
    for image in (stored, dask.array.from_zarr(stored)):
        np.testing.assert_array_equal(
            overview(image, block=128, scheduler=cluster.scheduler_address).refine(), overview(block=128).refine()
        )


@pytest.mark.slow
@pytest.mark.parametrize("target", ["classes", "objects"])
def test_a_model_on_a_cluster(cluster, target):
    image, truth, _ = cells(0)
    model = learn(
        [image], [truth if target == "objects" else 2 * (truth > 0)], target=target, finished=True, background=99
    )
    image, truth, _ = cells(1)
    remote, local = (overview(image, None, 128, at, prior=model).refine() for at in (cluster.scheduler_address, None))
    np.testing.assert_array_equal(remote, local)
    assert np.mean((remote > 0) == (truth > 0)) > 0.97


@pytest.mark.slow
def test_a_persisted_dask_array(cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        image = client.persist(dask.array.from_array(IMAGE, chunks=200) + 0)
        for scheduler in (None, client):
            np.testing.assert_array_equal(
                overview(image, block=128, scheduler=scheduler).refine(), overview(block=128).refine()
            )


def test_a_task_on_a_worker_takes_one_core_and_no_workers_are_reported(monkeypatch, cluster, caplog):
    def threads_on_eight_cores():
        import numba

        numba.config.NUMBA_NUM_THREADS = 8
        return thread_limit()

    workers = Workers(1, cluster.scheduler_address)
    assert workers.gather([threads_on_eight_cores], Progress()) == [1]
    assert "no workers" not in caplog.text
    monkeypatch.setattr(distributed.Client, "nthreads", lambda _: {})
    workers.gather([int] * 5, Progress())
    assert caplog.text.count("has no workers") == 1


@pytest.mark.slow
def test_workers_that_cannot_see_the_image_or_keep_dying(tmp_path, cluster):
    unseen = zarr.create_array(tmp_path / "i.zarr", data=IMAGE)
    shutil.rmtree(tmp_path / "i.zarr")
    for image in (unseen, dask.array.from_zarr(unseen)):
        with pytest.raises(ValueError, match="A worker cannot see"):
            overview(image, scheduler=cluster.scheduler_address)
    cluster.scheduler.allowed_failures = 0
    tiled = TiledSegmenter(IMAGE, intensities=lambda _: os._exit(1), scheduler=cluster.scheduler_address)
    with pytest.raises(MemoryError, match="smaller blocks"):
        tiled.overview(SEEDS)


def test_a_default_budget_gives_way_to_that_of_the_unfinished_run(tmp_path, monkeypatch):
    image, seeds, _ = balls((900, 900))
    path, cancel = tmp_path / "o.zarr", threading.Event()
    first = TiledSegmenter(image, memory="450MB")
    with pytest.raises(Cancelled):
        first.overview(seeds).export(path, progress=lambda share: share > 0.4 and cancel.set(), cancel=cancel)
    with pytest.raises(ValueError, match="began with a memory of 450000000"):
        TiledSegmenter(image, memory="2GB").overview(seeds).export(path)
    monkeypatch.setattr("napari_transduction._blocks.plan.available_memory", lambda: 4e9)
    second = TiledSegmenter(image)
    assert second.plan.block != first.plan.block
    done = second.overview(seeds).export(path)
    assert 0 < done.resumed < done.blocks
    np.testing.assert_array_equal(zarr.load(path / "0"), first.overview(seeds).refine())
