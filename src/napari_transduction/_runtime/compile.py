"""How every numba function of the package is compiled."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Everything but the licence to assume that no value is NaN or infinite.
_FAST_MATH = {"arcp", "contract", "nsz", "reassoc", "afn"}


def compiled(function: F) -> F:
    """Compile `function` on first use, release the GIL in it, and cache it where a folder allows.

    Kernels are serial, and `in_parallel` spreads them over threads: numba's own threading can abort the
    process when napari runs a parallel kernel at the same time.
    """
    kernel = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)(function)
    with contextlib.suppress(RuntimeError):  # a read-only install with no cache folder
        kernel.enable_caching()
    return cast("F", kernel)
