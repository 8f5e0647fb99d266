"""Expressions whose names are resolved, and their evaluation on any rows."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from formulacv.errors import FormulaError
from formulacv.formula import operators
from formulacv.formula.columns import read_object, to_python
from formulacv.formula.functions import Function
from formulacv.formula.limits import HIGHEST_DEGREE, MOST_PIECES
from formulacv.formula.syntax import Node, pointing
from formulacv.formula.transforms import Stability
from formulacv.formula.values import Factor, Unusable, Value, array_of, is_missing, take

# What the training rows taught each transform and summary, by its text.
Learned = dict[str, Any]


@dataclass(slots=True)
class Constant:
    value: Any
    per_row = False

    def evaluate(self, columns: Mapping[str, Value], learned: Learned) -> Any:
        return self.value

    def stability(self, learned: Learned) -> Stability:
        return Stability.FIXED

    def walk(self) -> Iterator["Expression"]:
        yield self


@dataclass(slots=True)
class Column:
    name: str
    per_row = True

    def evaluate(self, columns: Mapping[str, Value], learned: Learned) -> Any:
        return columns[self.name]

    def stability(self, learned: Learned) -> Stability:
        return Stability.FIXED

    def walk(self) -> Iterator["Expression"]:
        yield self


@dataclass(slots=True)
class Call:
    function: Function
    data: list["Expression"]
    settings: dict[str, "Expression"]
    per_row: bool
    node: Node
    source: str

    def arguments(self) -> list["Expression"]:
        return [*self.data, *self.settings.values()]

    def walk(self) -> Iterator["Expression"]:
        yield self
        for argument in self.arguments():
            yield from argument.walk()

    def evaluate(self, columns: Mapping[str, Value], learned: Learned) -> Any:
        """The value on these rows. Whatever `learned` lacks is learned from them, and added."""
        role, key = self.function.role, self.node.text
        if role == "summary" and key in learned:
            return learned[key]
        data = [argument.evaluate(columns, learned) for argument in self.data]
        if role == "transform" and key in learned:
            return self._guarded(learned[key], data, {})
        settings = {name: e.evaluate(columns, learned) for name, e in self.settings.items()}
        if role == "opaque":
            return self._call_python(data, settings)
        if role == "rowwise" and self.per_row:
            self._refuse_recycling(data)
        result = self._guarded(self.function.call, data, settings)
        if role in ("summary", "transform"):
            learned[key] = result
        return self._guarded(result, data, {}) if role == "transform" else result

    def _error(self, problem: object) -> FormulaError:
        message = f"cannot compute {self.node.text[:80]}: {str(problem).rstrip('.')}."
        return FormulaError(pointing(message, self.source, self.node))

    def _guarded(self, call: Callable[..., Any], data: list[Any], settings: dict[str, Any]) -> Any:
        try:
            return call(*data, **settings)
        except (Unusable, ValueError, TypeError, ArithmeticError, LookupError) as problem:
            raise self._error(problem) from None

    def _refuse_recycling(self, data: list[Any]) -> None:
        for argument, value in zip(self.data, data):
            if not argument.per_row and (not isinstance(value, Value) or len(array_of(value)) != 1):
                raise self._error("a column combines only with another column or a single value")

    def _call_python(self, data: list[Any], settings: dict[str, Any]) -> Any:
        given = [to_python(value, e.per_row) for value, e in zip(data, self.data)]
        named = {key: to_python(settings[key], e.per_row) for key, e in self.settings.items()}
        try:
            result = read_object(self.function.call(*given, **named), self.node.text)
        except MemoryError:
            raise
        except Exception as problem:
            raise self._error(f"it raised {type(problem).__name__}: {problem}") from problem
        values = [*data, *settings.values()]
        sizes = {len(array_of(v)) for v, e in zip(values, self.arguments()) if e.per_row}
        if result is None or sizes and len(array_of(result)) not in (1, *sizes):
            raise self._error("it must return one value for each row")
        # A function that sums its rows up, such as a trimmed mean, gives each the same value.
        repeat = sizes and len(array_of(result)) == 1
        return take(result, np.zeros(sizes.pop(), dtype=np.intp)) if repeat else result

    def stability(self, learned: Learned) -> Stability:
        role = self.function.role
        inner = max((e.stability(learned) for e in self.arguments()), default=Stability.FIXED)
        if self.function.call is operators.identity:
            return inner
        if inner or role in ("summary", "opaque"):
            return Stability.LEARNED
        if role == "transform":
            return learned[self.node.text].stability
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


class UserFunction:
    """A caller's function, which pickles even if it is a lambda."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self._function)

    def __setstate__(self, state: bytes) -> None:
        self._function = cloudpickle.loads(state)


class RowsOf(dict[str, Value]):
    """Some rows of a set of columns, each taken when first asked for."""

    def __init__(self, columns: Mapping[str, Value], rows: np.ndarray | None) -> None:
        self._columns, self._rows = columns, rows

    def __missing__(self, name: str) -> Value:
        value = self[name] = take(self._columns[name], self._rows)
        return value


def refuse_looking_across_rows(
    expression: Expression, columns: Mapping[str, Value], rows: np.ndarray, learned: Learned
) -> None:
    """Refuse an opaque function whose answer for a row changes with the other rows."""
    n = len(rows)
    singles = np.unique(np.linspace(0, n - 1, 7).astype(int))[:, None]
    for call in reversed(list(expression.walk())):
        if not (isinstance(call, Call) and call.function.role == "opaque" and call.per_row):
            continue
        whole = call.evaluate(RowsOf(columns, rows), learned)
        # Clipping at a quantile shows only in the extreme rows.
        first = array_of(whole).reshape(n, -1)[:, 0]
        extremes = np.array([[first.argmin()], [first.argmax()]])
        # Filling gaps with a median may show only in a row that has one.
        inputs = [part.name for part in call.walk() if isinstance(part, Column)]
        gaps = [np.flatnonzero(is_missing(take(columns[name], rows)))[:1] for name in inputs]
        halves = [np.arange(n)[::-2], np.arange(n // 2, n)]
        for part in [*halves, *singles, *extremes, *filter(len, gaps)]:
            try:
                alone = call.evaluate(RowsOf(columns, rows[part]), learned)
            except FormulaError:
                alone = None
            if alone is None or not _same(alone, take(whole, part)):
                message = (
                    f"{call.node.value}() looks across rows: its value for a row changes with "
                    "the other rows, so it cannot be learned on training rows alone. Build the "
                    "term from mean, sd, quantile, scale or cut, which are learned; or, if it "
                    "leaks nothing (a lag, say), compute it as a column first."
                )
                raise FormulaError(pointing(message, call.source, call.node))


def _same(first: Value, second: Value) -> bool:
    if isinstance(first, Factor) and isinstance(second, Factor):
        return np.array_equal(first.codes_in(second.labels, -2), second.values)
    a, b = array_of(first), array_of(second)
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-10, atol=0, equal_nan=True)
