"""The caller's variables and functions, as a formula sees them.

A name in a formula means what it would mean if it were written as code at the call: a local
variable, else one of a function round that code, else a global. But Python keeps an outer
function's variable only if inner code names it, and a string does not count. In

    def make(degree):
        return lambda d, i: lm("y ~ poly(x, degree)", d.iloc[i])

`degree` can be read while `make` is running, from its frame. Afterwards it is lost, and since a
global of that name would be another variable, looking it up is an error.

A bootstrap runs the statistic again later or in other processes, where those frames are gone.
So the run on the original data is `recording` what it reads, and the others are `lending` it.
"""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType, FunctionType
from typing import Any, NamedTuple

from formulacv.errors import FormulaError, calling_frame
from formulacv.formula.nesting import Code, code_of, stack

MISSING: Any = object()

# Values by the code that asked, as a worker's copy still knows it, and the name that it asked for.
Reads = dict[tuple[str, int, bytes, str], object]


class _Recorder(NamedTuple):
    reads: Reads
    # The frames that were running before the recording began.
    outside: list[FrameType]


_lent: ContextVar[Reads | None] = ContextVar("formulacv_lent", default=None)
_recorders: ContextVar[tuple[_Recorder, ...]] = ContextVar("formulacv_recorders", default=())


class Scope:
    """Looks names up where the user called from; Python's builtins are never visible.

    For a formula that was fitted before, `frozen` holds what it read then, and only the names in
    `fresh` are looked up again. A scope holds stack frames, so it is never stored.
    """

    def __init__(
        self, frozen: Mapping[str, object] | None = None, fresh: Collection[str] = ()
    ) -> None:
        self.frozen, self._fresh = frozen or {}, None if frozen is None else fresh
        self._caller = calling_frame()

    def is_fresh(self, name: str) -> bool:
        """Whether `name` is in text that the user has just written."""
        return self._fresh is None or name in self._fresh

    def get(self, name: str) -> Any:
        """The current value of `name`, or `MISSING`."""
        if name.startswith("__"):
            return MISSING
        if name in (local := self._caller.f_locals):
            return local[name]
        code = self._caller.f_code
        key = code.co_qualname, code.co_firstlineno, code.co_linetable, name
        lent = _lent.get() or {}
        if key in lent and name not in code_of(code).globals_assigned:
            value, holder = lent[key], None
        else:
            value, holder = self._from_outside(name)
        for reads, outside in _recorders.get() if value is not MISSING else ():
            if holder is None or holder in outside:
                reads.setdefault(key, value)
        return value

    def own_function(self, name: str) -> Any:
        """A function of this name that the caller wrote rather than imported, or `MISSING`."""
        value = self.get(name)
        here = self._caller.f_globals.get("__name__")
        return value if isinstance(value, FunctionType) and value.__module__ == here else MISSING

    def _from_outside(self, name: str) -> tuple[Any, FrameType | None]:
        """The value in an enclosing function or the module, and the frame that holds it."""
        inner, value = code_of(self._caller.f_code), self._caller.f_globals.get(name, MISSING)
        if name in inner.variables and value is not MISSING and not callable(value):
            raise _unreadable(name, f"a variable of {_title(inner)} that has no value yet")
        while inner.is_nested:
            outer = inner.outer(self._caller)
            if outer is None:
                if value is MISSING or callable(value):
                    break
                raise _unreadable(name, "a global, or a variable of code that has since returned")
            comprehension = outer.comprehension_at(outer.place_of(inner), name)
            if comprehension or name in outer.variables:
                return self._from_running(outer, name, comprehension)
            inner = outer
        return value, None

    def _from_running(self, owner: Code, name: str, comprehension: object) -> tuple[Any, FrameType]:
        frame = next((f for f in stack(self._caller) if f.f_code is owner.code), None)
        # A comprehension's variable exists only while it runs, and meanwhile hides any namesake.
        if frame is None or owner.comprehension_at(owner.place_now(frame), name) != comprehension:
            whose = "a comprehension" if comprehension else _title(owner)
            raise _unreadable(name, f"a variable of {whose}, which has returned or is out of reach")
        if name not in (local := frame.f_locals):
            raise _unreadable(name, f"a variable of {_title(owner)} that has no value yet")
        return local[name], frame


def _title(code: Code) -> str:
    name = code.code.co_name
    return "a comprehension" if name.endswith(("comp>", "expr>")) else f"the function {name}"


def _unreadable(name: str, what: str) -> FormulaError:
    return FormulaError(
        f"the formula names {name}, which is {what}, so it cannot be read. Put its value in the "
        f'text, as in f"y ~ poly(x, {{{name}}})", or give the function that fits the model a '
        f"parameter {name}={name}."
    )


@contextmanager
def recording() -> Iterator[Reads]:
    """Gather what formulas read from outside the code that runs in this block."""
    recorder = _Recorder({}, list(stack(sys._getframe())))
    token = _recorders.set((*_recorders.get(), recorder))
    try:
        yield recorder.reads
    finally:
        _recorders.reset(token)


@contextmanager
def lending(reads: Reads) -> Iterator[None]:
    """Let formulas read what they read in a `recording`."""
    token = _lent.set((_lent.get() or {}) | reads)
    try:
        yield
    finally:
        _lent.reset(token)
