"""Memory limits, terminals and the versions that an installation needs."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import psutil
import pytest
import tifffile
import zarr

from napari_transduction._cli import main
from napari_transduction._runtime import memory

EXTRAS = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path / "cgroups")
    for name in ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"):
        monkeypatch.delenv(name, raising=False)


def save_case(side):
    image, seeds = np.zeros((2, side, side), np.uint8)
    image[side // 4 : side // 2, side // 4 : side // 2] = 200
    seeds[side // 10], seeds[side // 3, side // 3 : 2 * side // 5] = 1, 2
    tifffile.imwrite("i.tif", image, compression="zlib")
    tifffile.imwrite("s.tif", seeds, compression="zlib")
    return 1 + (image > 0)


def resident():
    return psutil.Process().memory_info().rss


@pytest.mark.parametrize(
    ("line", "folder", "file", "statistic"),
    [
        ("0::/slurm/job_7/step_0/task_0", "slurm/job_7", "memory.max", "anon"),
        ("4:memory:/slurm/job_7/step_0", "memory/slurm/job_7", "memory.limit_in_bytes", "total_rss"),
        ("4:memory:/docker/unseen", "memory", "memory.limit_in_bytes", "total_rss"),
        ("0::/", "", "memory.max", "anon"),
    ],
)
def test_the_limit_of_any_cgroup_above_counts_less_what_the_group_holds(line, folder, file, statistic):
    held = resident() + 10**9
    Path("membership").write_text(f"2:cpu,cpuacct:/other\n{line}\n")
    group = Path("cgroups", folder)
    (group / "step_0").mkdir(parents=True)
    (group / "step_0" / file).write_text("max\n")
    (group / file).write_text(f"{held + 12_345_678}\n")
    (group / "memory.stat").write_text(f"{statistic} {held}\nfile 999999999\n")
    assert memory.available_memory() == 12_345_678


def test_a_slurm_request_counts(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", str((resident() >> 21) + 50))
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert 80 << 20 < memory.available_memory() < 120 << 20
    monkeypatch.delenv("SLURM_MEM_PER_CPU")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")
    assert memory.free_resident() == []


def test_a_limit_outranks_the_budget_and_gives_blocks_or_a_refusal(monkeypatch, capsys):
    truth = save_case(900)
    command = ["segment", "i.tif", "s.tif", "-o", "o.zarr", "--memory", "64GB"]
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str((resident() >> 20) + 160))
    assert main(command) == 1
    assert "more memory than the limit" in capsys.readouterr().err
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str((resident() >> 20) + 250))
    assert main(command) == 0
    assert "blocks" in capsys.readouterr().err
    assert np.mean(zarr.load("o.zarr/0") == truth) > 0.98


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
@pytest.mark.parametrize(("megabytes", "status", "words"), [(100, 1, "more memory than the limit"), (600, 0, "blocks")])
@pytest.mark.slow
def test_under_ulimit(monkeypatch, megabytes, status, words):
    save_case(1800)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    script = f"""
import resource, sys, psutil
from napari_transduction._cli import main
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + {megabytes} * 10**6,) * 2)
sys.exit(main("segment i.tif s.tif -o o.zarr".split()))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, words in done.stderr.splitlines()[-1]) == (status, True), done.stderr


@pytest.mark.parametrize("terminal", [False, True])
def test_the_progress_bar_is_for_terminals(monkeypatch, capsys, terminal):
    save_case(40)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert main(["segment", "i.tif", "s.tif", "-o", "o.tif"]) == 0
    assert ("%|" in capsys.readouterr().err) == terminal


def test_the_plugin_extra_names_the_napari_needed_and_no_qt():
    assert "napari>=0.10" in EXTRAS["plugin"]
    assert not re.search("qt|pyside", str([EXTRAS[name] for name in ("plugin", "cluster", "tiles", "files")]))
