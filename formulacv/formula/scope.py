"""The caller's variables and functions, as a formula sees them."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType, FunctionType
from typing import Any

from formulacv.errors import is_ours

MISSING: Any = object()

_lent: ContextVar[Mapping[str, Any] | None] = ContextVar("formulacv_scope", default=None)


class Scope:
    """Looks names up where the user called from; Python's builtins are never visible.

    The order is: `frozen`; the calling function and those that enclose it in the source;
    names lent by `lending`; the module; and the module's other functions on the stack.
    A scope holds stack frames, so it is used for one call and never stored.
    """

    def __init__(self, frozen: Mapping[str, Any] | None = None) -> None:
        self._frozen = frozen or {}
        frame = sys._getframe(1)
        while frame.f_back is not None and is_ours(frame):
            frame = frame.f_back
        self._caller = frame
        self._namespaces: list[Mapping[str, Any]] | None = None

    def get(self, name: str) -> Any:
        """The value of `name`, or `MISSING`."""
        if name in self._frozen:
            return self._frozen[name]
        if name.startswith("__"):
            return MISSING
        if self._namespaces is None:
            self._namespaces = self._find_namespaces()
        for namespace in self._namespaces:
            if name in namespace:
                return namespace[name]
        return MISSING

    def own_function(self, name: str) -> Any:
        """A function of this name that the caller wrote rather than imported, or `MISSING`."""
        value = self.get(name)
        written_here = isinstance(value, FunctionType) and value.__globals__.get(
            "__name__"
        ) == self._caller.f_globals.get("__name__")
        return value if written_here or name in self._frozen and callable(value) else MISSING

    def _find_namespaces(self) -> list[Mapping[str, Any]]:
        module, name = self._caller.f_globals, self._caller.f_code.co_qualname
        enclosing: list[Mapping[str, Any]] = [self._caller.f_locals]
        others: list[Mapping[str, Any]] = []
        frame: FrameType | None = self._caller.f_back
        while frame is not None:
            if frame.f_globals is module:
                encloses = name.startswith(frame.f_code.co_qualname + ".")
                (enclosing if encloses else others).append(frame.f_locals)
            frame = frame.f_back
        return [*enclosing, _lent.get() or {}, module, *others]


@contextmanager
def lending(values: Mapping[str, Any]) -> Iterator[None]:
    """Make `values` visible to formulas, on a worker that lacks the caller's variables."""
    token = _lent.set(values)
    try:
        yield
    finally:
        _lent.reset(token)
