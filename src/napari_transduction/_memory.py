"""Refuse a job that cannot fit, before it starts."""

from pathlib import Path

import psutil

# Asking the system takes longer than a job this small.
_SMALL = 64 << 20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(needed: float, remedy: str) -> None:
    """Raise MemoryError, with the estimate and the `remedy`, unless `needed` more bytes are at hand."""
    if needed > _SMALL and needed > (available := available_memory()):
        raise MemoryError(
            f"This needs about {needed / 1e9:.3g} GB of memory, and {available / 1e9:.3g} GB is free. {remedy}"
        )


def available_memory() -> int:
    """The bytes that this process can still take, within any limit of its address space or its container."""
    room = [psutil.virtual_memory().available]
    process = psutil.Process()
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(limit - process.memory_info().vms)
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        room.append(int(text) - process.memory_info().rss)
    return max(0, int(min(room)))
