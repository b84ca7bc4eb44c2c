"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use, without the GIL, and keep the result on disk."""
    # Reordered sums vectorize. Infinities keep their meaning, which the solvers rely on.
    options |= {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither the install folder nor the home folder is writable.
        return numba.njit(function, **options)


def inner(function: Callable[..., Any]) -> Any:
    """A `kernel` that allocates nothing and that only other kernels call.

    It then needs no reference counting, which would cost more than a small problem's arithmetic,
    and no wrappers for Python, which would take most of the time to compile it. It may return
    an array only to another inner kernel: any other caller would release it once too often.
    """
    return kernel(
        function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )
