"""Numba, imported on first use, for scalar loops that numpy cannot express."""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FunctionType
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


def compiled_with_helpers(function: Function, name: str) -> Function:
    """The compiled form of a function and the plain ones that it calls, which stay plain in Python.

    `name` tells apart, on disk, closures that share their code. Division by zero does not raise.
    """
    helpers = _called_by(function)
    for helper in helpers:
        _let_numba_call(helper)
    # Numba notices an edit only to the outer function's file, so the others go into its name.
    edition = 0
    for module in {inspect.getmodule(helper) for helper in helpers}:
        with suppress(OSError):  # an application can be shipped without its source
            edition ^= zlib.crc32(inspect.getsource(module).encode()) if module else 0
    function.__qualname__ = f"{name}_{edition:08x}"
    return jit(error_model="numpy")(function)


def _called_by(function: Function) -> set[FunctionType]:
    """Every Python function that `function` names, directly or through another."""
    names = inspect.getclosurevars(function)
    values = [*names.nonlocals.values(), *names.globals.values()]
    direct = {value for value in values if isinstance(value, FunctionType)}
    return direct.union(*map(_called_by, direct))


@cache
def _let_numba_call(helper: Function) -> None:
    from numba.extending import register_jitable

    register_jitable(error_model="numpy", forceinline=True)(helper)
