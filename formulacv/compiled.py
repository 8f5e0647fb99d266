"""Numba, imported on first use, for scalar loops that numpy cannot express."""

from collections.abc import Callable
from functools import cache
from typing import Any

Function = Callable[..., Any]


def jit(**options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles with numba's `options`, and caches on disk where it can."""
    import numba

    def decorate(function: Function) -> Function:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # numba found no folder that it can write to
            return numba.njit(nogil=True, **options)(function)

    return decorate


@cache
def compiled(function: Function) -> Function:
    """The compiled form of a self-contained function, made once in a process."""
    return jit()(function)
