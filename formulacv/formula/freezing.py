"""Users' functions, kept as they were at the fit.

    def hinge(x):
        return np.maximum(x - knot, 0)

reads `knot` whenever it runs, so models fitted in a loop over `knot` would all predict with the
last one. A fit therefore keeps a twin of the function, with its own copy of all that it reads.
What no copy reaches, such as an attribute of a module, is caught by `across_rows` instead.
"""

import copy
import operator
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from formulacv.formula.nesting import code_of, nested_code
from formulacv.results import Result

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class UserFunction:
    """A caller's function or class, which can be frozen, and pickles even if it is a lambda."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._read_at_first: list[object] | None = list(_state(function))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def freeze(self) -> None:
        """Cut the function off from later changes. Call this after its first use."""
        before, self._read_at_first = self._read_at_first, None
        if before is not None:
            now = list(_state(self.function))
            # One that keeps a count or a log must go on writing to the real one.
            if len(now) == len(before) and all(map(operator.is_, now, before)):
                self.function = _frozen(self.function, {})

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.function)

    def __setstate__(self, state: bytes) -> None:
        self.function, self._read_at_first = cloudpickle.loads(state), None


def _is_users(function: FunctionType) -> bool:
    ours = str(function.__module__).partition(".")[0] == "formulacv"
    return not (ours or function.__code__.co_filename.startswith(_LIBRARIES))


def _globals_read(function: FunctionType) -> dict[str, object]:
    names = set().union(*(code_of(code).globals_read for code in nested_code(function.__code__)))
    return {
        name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())
    }


def _cells(function: FunctionType) -> Iterator[tuple[int, object]]:
    for position, cell in enumerate(function.__closure__ or ()):
        with suppress(ValueError):  # a cell may still be empty
            yield position, cell.cell_contents


def _state(function: object) -> Iterator[object]:
    """What a function, or each method of a class, reads directly; and the items in those."""
    members = list(vars(function).values()) if isinstance(function, type) else [function]
    for member in members:
        read, inner = [member], getattr(member, "__func__", member)
        if isinstance(inner, FunctionType) and _is_users(inner):
            read += [*_globals_read(inner).values(), *dict(_cells(inner)).values()]
        for value in read:
            yield value
            if isinstance(value, (list, set, dict)):
                yield from value.values() if isinstance(value, dict) else value


def _frozen(value: Any, done: dict[int, Any]) -> Any:
    """A copy that later assignments and edits cannot reach. `done` has those already made."""
    if id(value) in done:
        return done[id(value)]
    if isinstance(value, FunctionType):
        return _frozen_function(value, done) if _is_users(value) else value
    if isinstance(value, type):
        return _frozen_transform(value, done) if hasattr(value, "memorize_chunk") else value
    if isinstance(value, (ModuleType, Result)):
        return value
    if isinstance(value, MethodType):
        return MethodType(_frozen(value.__func__, done), _frozen(value.__self__, done))
    if isinstance(value, partial):
        keywords = {name: _frozen(each, done) for name, each in value.keywords.items()}
        return partial(_frozen(value.func, done), *_frozen(value.args, done), **keywords)
    if isinstance(value, np.vectorize):
        options = {name: getattr(value, name) for name in ("otypes", "excluded", "signature")}
        return np.vectorize(_frozen(value.pyfunc, done), **options)
    try:
        return copy.deepcopy(value)
    except Exception:  # an open file or a connection, say
        return value


def _frozen_function(function: FunctionType, done: dict[int, Any]) -> FunctionType:
    namespace = {key: value for key, value in function.__globals__.items() if key.startswith("__")}
    cells = tuple(CellType() for _ in function.__closure__ or ())
    twin = done[id(function)] = FunctionType(function.__code__, namespace, closure=cells)
    namespace |= {name: _frozen(value, done) for name, value in _globals_read(function).items()}
    for position, value in _cells(function):
        cells[position].cell_contents = _frozen(value, done)
    twin.__defaults__ = _frozen(function.__defaults__, done)
    twin.__kwdefaults__ = _frozen(function.__kwdefaults__, done)
    vars(twin).update(vars(function))
    return twin


def _frozen_transform(kind: type, done: dict[int, Any]) -> type:
    done[id(kind)] = kind  # which super() in its methods must still find
    members = {
        name: _frozen(member, done)
        for base in reversed(kind.__mro__[:-1])
        for name, member in vars(base).items()
        if isinstance(member, FunctionType) or not name.startswith("_")
    }
    return type(kind)(kind.__name__, (kind,), members)
