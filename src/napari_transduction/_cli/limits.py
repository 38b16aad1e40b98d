"""Fitting the command's memory budget to the limits of `ulimit`, cgroups and SLURM."""

import ctypes
import math

from .._blocks.plan import pixel_budget
from .._runtime.memory import free_addresses, free_resident
from .._runtime.threads import thread_limit

# What libraries and compiled code take after the start: in memory, in address space, and in stacks for each core.
_LATER_RESIDENT = 150_000_000
_LATER_ADDRESSES = 300_000_000
_ADDRESSES_PER_CORE = 25_000_000
_LEAST_SPARE = 50_000_000
_M_ARENA_MAX = -8


def spare_memory() -> float:
    """Give the bytes that the process's limits leave for pixels, or infinity. Call it before any file is opened."""
    spare = [left - _LATER_RESIDENT for left in free_resident()]
    if addresses := list(free_addresses()):
        # glibc would reserve 64 MB of address space for each thread.
        getattr(ctypes.CDLL(None), "mallopt", max)(_M_ARENA_MAX, 1)
        spare.append(min(addresses) - _LATER_ADDRESSES - _ADDRESSES_PER_CORE * thread_limit())
    return min(spare, default=math.inf)


def fitted_budget(memory: int, spare: float) -> int:
    """Lower a budget in bytes until its share for pixels fits in `spare`, or is the least that blocks need."""
    return memory - pixel_budget(memory) + int(min(pixel_budget(memory), max(0.9 * spare, _LEAST_SPARE)))


def require_spare(needed: float, spare: float) -> None:
    """Refuse a job that fits in `spare` bytes neither whole, for which it has `needed` so many, nor in blocks."""
    if (lacking := min(needed, _LEAST_SPARE) - spare) > 0:
        raise MemoryError(
            f"This needs at least {math.ceil(lacking / 1e6)} MB more memory than the limit of this process allows. "
            "Raise the limit of ulimit, the container or the SLURM job."
        )
