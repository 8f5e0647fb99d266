"""What compiled Python code tells of its variables, and of the code that it was written inside."""

import dis
import gc
import inspect
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FrameType, FunctionType

# Where an instruction came from in the source: its first and last (line, column).
Span = tuple[tuple[int, int], tuple[int, int]]


class Code:
    """The variables of one function, class body or module.

    Attributes
    ----------
    variables
        The names that are local to a function, outside any comprehension.
    comprehensions
        Each variable of a comprehension, with the comprehension's span. From Python 3.12 they
        live in the frame round them; before, a comprehension is a function of its own.
    globals_read, globals_assigned
        The global names that its own instructions use.
    """

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.is_nested = bool(code.co_flags & inspect.CO_NESTED) or "<locals>" in code.co_qualname
        steps = list(dis.get_instructions(code))
        self._spans = {step.offset: _span(step) for step in steps}
        self._inner = {id(s.argval): _span(s) for s in steps if isinstance(s.argval, CodeType)}
        self.comprehensions = [
            (step.argval, _span(step)) for step in steps if step.opname == "LOAD_FAST_AND_CLEAR"
        ]
        self.variables = self._own(steps) if code.co_flags & inspect.CO_OPTIMIZED else set()
        self.globals_read = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        self.globals_assigned = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        self._outer: Code | None = None
        self._searched = False

    def _own(self, steps: list[dis.Instruction]) -> set[str]:
        arguments = inspect.getargs(self.code)
        own = {*self.code.co_varnames, *self.code.co_cellvars} - dict(self.comprehensions).keys()
        own |= {*arguments.args, arguments.varargs or "", arguments.varkw or ""}
        # A comprehension may reuse the name of a variable that the function assigns elsewhere.
        for step in steps:
            if step.opname.startswith(("STORE_FAST", "STORE_DEREF")):
                name = step.argval if isinstance(step.argval, str) else step.argval[0]
                if not self.comprehension_at(_span(step), name):
                    own.add(name)
        return own

    def comprehension_at(self, place: Span | None, name: str) -> Span | None:
        """The innermost comprehension round `place` that has the variable `name`."""
        spans = [span for each, span in self.comprehensions if each == name]
        return max(
            (s for s in spans if place and s[0] <= place[0] <= place[1] <= s[1]), default=None
        )

    def place_of(self, inner: "Code") -> Span | None:
        """Where `inner` was written, if that is directly inside this code."""
        return self._inner.get(id(inner.code))

    def place_now(self, frame: FrameType) -> Span | None:
        """Where a frame that runs this code has got to."""
        return self._spans[max(offset for offset in self._spans if offset <= frame.f_lasti)]

    def outer(self, caller: FrameType) -> "Code | None":
        """The code that this was written inside, unless Python has discarded it."""
        if not self._searched:
            found = (c for c in _all_code(caller) if any(self.code is k for k in c.co_consts))
            self._outer, self._searched = next(map(code_of, found), None), True
        return self._outer


def _span(step: dis.Instruction) -> Span:
    line, last_line, column, last_column = (number or 0 for number in step.positions or [0] * 4)
    return (line, column), (last_line, last_column)


def code_of(code: CodeType) -> Code:
    return _analysed(id(code), code)


@lru_cache(maxsize=256)
def _analysed(identity: int, code: CodeType) -> Code:
    # Two code objects can be equal and yet stand in different functions.
    return Code(code)


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    """A frame and its callers."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """`code` and all that is written inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _all_code(caller: FrameType) -> Iterator[CodeType]:
    """The code of the caller's module: what is running, and then every function still defined."""
    for frame in stack(caller):
        if frame.f_globals is caller.f_globals:
            yield from nested_code(frame.f_code)
    for owner in gc.get_referrers(caller.f_globals):
        if isinstance(owner, FunctionType):
            yield from nested_code(owner.__code__)
