"""Refuse a job that cannot fit, before it starts."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

# Asking the system takes longer than a job this small.
_SMALL = 64 << 20
_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By controller, of which version 2 names none: the file of the limit, and the statistics that cannot be reclaimed.
_CGROUP_FILES = {"": ("memory.max", "anon", "shmem"), "memory": ("memory.limit_in_bytes", "total_rss", "total_shmem")}


def require_memory(needed: float, remedy: str) -> None:
    """Raise MemoryError, with the estimate and the `remedy`, unless `needed` more bytes are at hand."""
    if needed > _SMALL and needed > (available := available_memory()):
        raise MemoryError(
            f"This needs about {needed / 1e9:.3g} GB of memory, and {available / 1e9:.3g} GB is free. {remedy}"
        )


def available_memory() -> int:
    """The bytes that this process can still take, within the limits of `ulimit`, its cgroups and its SLURM job."""
    return max(0, int(min([psutil.virtual_memory().available, *free_addresses(), *free_resident()])))


def free_resident() -> list[int]:
    """Give the bytes left under each limit of a cgroup or a SLURM job."""
    resident = psutil.Process().memory_info().rss
    return [*_free_in_cgroups(resident), *_free_in_slurm_job(resident)]


def free_addresses() -> Iterator[int]:
    """Give the bytes left under `ulimit -v` and `ulimit -d`, for each that is set."""
    process = psutil.Process()
    if psutil.LINUX:
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken


def _free_in_cgroups(resident: int) -> Iterator[int]:
    """Give the bytes left in each cgroup above this process, since SLURM and systemd limit an ancestor."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        file, *held = _CGROUP_FILES[controller]
        own = PurePosixPath(name.lstrip("/"))
        for group in (own, *own.parents):
            folder = _CGROUPS / controller / group
            if (limit := _text(folder / file).strip()).isdigit():
                statistics = dict(map(str.split, _text(folder / "memory.stat").splitlines()))
                yield int(limit) - max(resident, sum(int(statistics.get(key, 0)) for key in held))


def _free_in_slurm_job(resident: int) -> Iterator[int]:
    """Give the bytes left of a job's request, which some clusters enforce without cgroups. 0 asks for a whole node."""
    names = ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE")
    per_node, per_cpu, cpus = (int(text) if (text := os.environ.get(name, "")).isdigit() else 0 for name in names)
    if mebibytes := per_node or per_cpu * cpus:
        yield (mebibytes << 20) - resident


def _text(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
