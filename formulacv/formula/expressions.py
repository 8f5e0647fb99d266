"""Expressions whose names are resolved, and their evaluation on any rows."""

import math
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import FormulaError
from formulacv.formula import operators
from formulacv.formula.columns import read_object, to_python
from formulacv.formula.freezing import UserFunction
from formulacv.formula.functions import Function
from formulacv.formula.limits import HIGHEST_DEGREE, MOST_PIECES
from formulacv.formula.syntax import Node, pointing
from formulacv.formula.transforms import Stability, Stateful
from formulacv.formula.values import Unusable, Value, array_of, take
from formulacv.realignment import is_numbered, watching
from formulacv.user_data import PANDAS

# What the training rows taught each call, by its text: one of our stateful transforms, or the
# `transform` method of a user's.
Learned = dict[str, Any]


@dataclass
class Context:
    """Some rows on which to evaluate expressions.

    `known` holds, by their text, the values here of calls that should not run twice. `labels` is
    the data's own index, when the rows are the whole data.
    """

    columns: Mapping[str, Value]
    learned: Learned
    labels: pd.Index | None = None
    known: dict[str, Value] = field(default_factory=dict)


@dataclass(slots=True)
class Constant:
    value: Any
    per_row = False
    passes = 0

    def evaluate(self, context: Context) -> Any:
        return self.value

    def stability(self, learned: Learned, settled: Container[str] = ()) -> Stability:
        return Stability.FIXED

    def walk(self) -> Iterator["Expression"]:
        yield self


@dataclass(slots=True)
class Column:
    name: str
    per_row = True
    passes = 0

    def evaluate(self, context: Context) -> Any:
        return context.columns[self.name]

    def stability(self, learned: Learned, settled: Container[str] = ()) -> Stability:
        return Stability.FIXED

    def walk(self) -> Iterator["Expression"]:
        yield self


@dataclass(slots=True)
class Call:
    """`passes` counts the passes over the rows that learning takes: 2 for poly(x - mean(x), 3)."""

    function: Function
    data: list["Expression"]
    settings: dict[str, "Expression"]
    per_row: bool
    node: Node
    source: str
    passes: int = field(init=False)

    def __post_init__(self) -> None:
        self.passes = max((e.passes for e in self.arguments()), default=0) + self.function.learns

    def arguments(self) -> list["Expression"]:
        return [*self.data, *self.settings.values()]

    def walk(self) -> Iterator["Expression"]:
        yield self
        for argument in self.arguments():
            yield from argument.walk()

    def evaluate(self, context: Context) -> Any:
        """The value on some rows, by what has been learned."""
        role, key = self.function.role, self.node.text
        if role in ("rowwise", "setting"):
            data, settings = self.given(context)
            if role == "rowwise" and self.per_row:
                self._refuse_recycling(data)
            return self._guarded(self.function.call, data, settings)
        if role == "summary":
            return context.learned[key].state
        if key not in context.known:
            if role == "transform":
                data = [argument.evaluate(context) for argument in self.data]
                context.known[key] = self._guarded(context.learned[key].transform, data, {})
            else:
                call = context.learned[key] if role == "stateful" else self.function.call
                context.known[key] = self._call_python(call, context)
        return context.known[key]

    def memorize_chunk(self, context: Context) -> Any:
        """A new stateful transform, which has seen the rows but not yet finished learning."""
        data, settings = self.given(context)
        if self.function.role != "stateful":
            transform = Stateful(self.function.call)
            transform.memorize_chunk(*data, **settings)
            return transform
        with self._running_python(context):
            transform = self.function.call()
            given, named = self._for_python(data, settings)
            transform.memorize_chunk(*given, **named)
        return transform

    def memorize_finish(self, transform: Any, context: Context) -> None:
        if self.function.role != "stateful":
            self._guarded(transform.memorize_finish, [], {})
        else:
            with self._running_python(context):
                transform.memorize_finish()
            transform = UserFunction(transform.transform)
        context.learned[self.node.text] = transform

    def given(self, context: Context) -> tuple[list[Any], dict[str, Any]]:
        """The values of its data and of its settings."""
        data = [argument.evaluate(context) for argument in self.data]
        return data, {name: each.evaluate(context) for name, each in self.settings.items()}

    def error(self, problem: object) -> FormulaError:
        message = f"cannot compute {self.node.text[:80]}: {str(problem).rstrip('.')}."
        return FormulaError(pointing(message, self.source, self.node))

    def _guarded(self, call: Callable[..., Any], data: list[Any], settings: dict[str, Any]) -> Any:
        try:
            return call(*data, **settings)
        except (Unusable, ValueError, TypeError, ArithmeticError, LookupError) as problem:
            raise self.error(problem) from None

    def _refuse_recycling(self, data: list[Any]) -> None:
        for argument, value in zip(self.data, data):
            if value is None and self.function.takes_none:
                continue
            if not argument.per_row and (not isinstance(value, Value) or len(array_of(value)) != 1):
                raise self.error("a column combines only with another column or a single value")

    def _for_python(
        self, data: list[Any], settings: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        given = [to_python(value, e.per_row) for value, e in zip(data, self.data)]
        return given, {key: to_python(settings[key], e.per_row) for key, e in self.settings.items()}

    @contextmanager
    def _running_python(self, context: Context) -> Iterator[None]:
        renumbered = context.labels is not None and not is_numbered(context.labels)
        try:
            with watching(context.labels) if renumbered else nullcontext():
                yield
        except MemoryError:
            raise
        except Exception as problem:
            raise self.error(f"it raised {type(problem).__name__}: {problem}") from problem

    def _call_python(self, call: Callable[..., Any], context: Context) -> Value:
        data, settings = self.given(context)
        with self._running_python(context):
            given, named = self._for_python(data, settings)
            returned = call(*given, **named)
            result = read_object(returned, self.node.text)
        values = [*data, *settings.values()]
        sizes = {len(array_of(v)) for v, e in zip(values, self.arguments()) if e.per_row}
        if result is None or sizes and len(array_of(result)) not in (1, *sizes):
            raise self.error("it must return one value for each row")
        # A function that sums its rows up, such as a trimmed mean, gives each the same value.
        if sizes and len(array_of(result)) == 1:
            return take(result, np.zeros(sizes.pop(), dtype=np.intp))
        if sizes and isinstance(returned, PANDAS) and not is_numbered(returned.index):
            raise self.error(
                "it returned other row labels than it was given, or the same in another order. "
                "Keep the rows' order, as groupby(...).transform(...) does, or restore it with "
                ".loc[x.index]"
            )
        return result

    def stability(self, learned: Learned, settled: Container[str] = ()) -> Stability:
        """How it depends on the training rows, if the calls in `settled` are known not to."""
        role = self.function.role
        if self.node.text in settled:
            return Stability.FIXED
        each = [argument.stability(learned, settled) for argument in self.arguments()]
        inner = max(each, default=Stability.FIXED)
        if self.function.call is operators.identity:
            return inner
        if inner or role in ("summary", "opaque", "stateful"):
            return Stability.LEARNED
        if role == "transform":
            return learned[self.node.text].state.stability
        # The numbers behind factor(x) depend on which levels the rows hold.
        numbering = self.function.call in (operators.as_numeric, operators.as_integer)
        made = any(isinstance(e, Call) and e.function.reads_text for e in self.data)
        return Stability.LEARNED if numbering and made else Stability.FIXED


Expression = Constant | Column | Call


def width_of(expression: Expression) -> int:
    """About how many columns computing it holds at once, judging by its constant settings."""
    if not isinstance(expression, Call):
        return int(expression.per_row)
    widths = [width_of(argument) for argument in expression.data]
    name, own = expression.node.value, sum(widths)
    sizes = {
        key: given.value
        for key, given in expression.settings.items()
        if isinstance(given, Constant) and isinstance(given.value, np.ndarray) and given.value.size
    }
    if name in ("poly", "polym") and 1 <= (degree := sizes.get("degree", [1])[0]) <= HIGHEST_DEGREE:
        return math.comb(own + int(degree), own) - 1 if own < 100 else own * int(degree)
    if name in ("bs", "ns", "cr", "cc"):
        pieces = max(sizes.get("df", [0])[0], len(sizes.get("knots", ())))
        return max(own, int(pieces) if 0 < pieces <= MOST_PIECES else 0)
    if name == "cbind":
        return own + widths.count(0)
    # A column that is merely read takes no room of its own.
    computed = [width for width, e in zip(widths, expression.data) if isinstance(e, Call)]
    return max(sum(computed), 1) if expression.function.data is None else max(widths, default=0)


class RowsOf(dict[str, Value]):
    """Some rows of a set of columns, each taken when first asked for."""

    def __init__(self, columns: Mapping[str, Value], rows: np.ndarray | None) -> None:
        self._columns, self._rows = columns, rows

    def __missing__(self, name: str) -> Value:
        value = self[name] = take(self._columns[name], self._rows)
        return value
