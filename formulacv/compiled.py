"""Numba, imported on first use, for scalar loops that numpy cannot express."""

from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The compiled form of a self-contained function, cached on disk."""
    import numba

    return numba.njit(cache=True, nogil=True)(function)
