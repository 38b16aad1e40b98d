"""What only a fresh process can show."""

import os
import subprocess
import sys
import textwrap

import pytest


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_loads_no_window_and_compiles_nothing():
    loaded = run("""
        import sys
        from numba.core import event
        with event.install_recorder("numba:compile") as recorder:
            from napari_transduction import Kernel, Segmenter, segment
        assert not recorder.buffer
        print(*sys.modules)
    """)
    assert not {"napari", "qtpy", "PyQt6", "PySide6", "magicgui", "dask"} & set(loaded.split())


@pytest.mark.slow
def test_it_works_with_no_folder_for_the_cache():
    # Permissions do not bind root, so every place that numba tries is made to fail instead.
    assert "[1 1 2 2]" in run("""
        from numba.core import caching
        def refuse(self):
            raise PermissionError
        caching._CacheLocator.ensure_cache_path = refuse
        from napari_transduction import Kernel, segment
        print(segment([0, 0, 9, 9], [1, 0, 0, 2], kernel=Kernel(), prior=None).labels)
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_jobs_past_a_memory_cap_are_refused_with_the_estimate():
    messages = run("""
        import resource, numpy as np, psutil
        from napari_transduction import Kernel, segment
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9,) * 2)
        for shape, kernel in [
            ((400, 400, 400), None),
            ((4000, 4000, 4000), None),
            ((1000, 1000), Kernel(sigma_c=1, radius=40)),
            ((1000, 1000), Kernel(sigma_g=1e3, sigma_c=1, radius=500)),
            ((50, 50, 50), Kernel(sigma_c=1, patch_radius=400)),
        ]:
            seeds = np.zeros([min(length, 1000 if len(shape) == 2 else 400) for length in shape], np.uint8)
            seeds.flat[:2] = 1, 2
            try:
                segment(np.broadcast_to(np.uint8(0), shape), seeds, kernel=kernel, prior=None)
            except MemoryError as error:
                print(error)
    """).splitlines()
    assert [message.startswith("This needs about") for message in messages] == [True] * 5
    assert ["radius" in message for message in messages] == [False, False, True, True, True]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_process_can_segment():
    assert "[2]" in run("""
        import multiprocessing, numpy as np
        from napari_transduction import Kernel, segment
        def corner(_):
            seeds = np.zeros((400, 400), int)
            seeds[0], seeds[-1] = 1, 2
            return int(segment(np.zeros((400, 400)), seeds, kernel=Kernel(), prior=None).labels[-9, 0])
        corner(0)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.map_async(corner, [0]).get(120))
    """)
