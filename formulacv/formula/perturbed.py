"""A design's rows with one variable of the data changed, through every term that reads it.

In ``y ~ poly(age, 2) * sex + I(age > 65)``, the effect of sex compares every row as a man with
every row as a woman. That of age compares every row a moment older and a moment younger, with the
polynomial that was learned at the fit. A step such as ``I(age > 65)`` has no slope, so it is held
still meanwhile, and gets an effect of its own: TRUE against FALSE.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from formulacv.errors import ArgumentError, DataError, did_you_mean, gathering_warnings, listing
from formulacv.formula.builder import Values
from formulacv.formula.expressions import Call, Column, Context, RowsOf
from formulacv.formula.formula import Variable
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.new_data import OFFSET, new_columns, refuse_unseen_levels
from formulacv.formula.options import offset_of
from formulacv.formula.source import Source
from formulacv.formula.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    array_of,
    as_factor,
    is_missing,
    take,
)
from formulacv.user_data import Data

_STEP = 1e-5  # of the interquartile range
# A step is short enough once the terms bend over it by no more than this share of their change,
# or by this share of their size.
_STRAIGHT, _NEGLIGIBLE = 1e-4, 1e-7
_SHORTER, _MOST_SHORTENINGS = 1e-2, 12


class Effect(NamedTuple):
    """A slope, or a change between two `levels`, each a value for one row.

    `target` is a column's name, or the position of a formula's variable that is a step.
    """

    name: str
    contrast: str
    target: str | int
    levels: tuple[Value, Value] | None = None
    # For a slope: the step to try first at the centre of the data, and the variables held still.
    step: float = 0.0
    centre: float = 0.0
    held: tuple[int, ...] = ()


@dataclass(frozen=True)
class Scenario:
    """Some rows, as a frame's design built them, with the columns of the data behind them."""

    frame: ModelFrame
    rows: Rows
    columns: Mapping[str, Value]

    @classmethod
    def observed(cls, frame: ModelFrame) -> "Scenario":
        rows = None if frame.covers_source else frame.rows
        return cls(frame, frame.own_rows, RowsOf(frame.formula.columns, rows))

    @classmethod
    def of(cls, frame: ModelFrame, newdata: Data) -> "Scenario":
        """The complete rows of other data."""
        rows = frame.new_rows(newdata)[0]
        if not len(complete := np.flatnonzero(~np.isnan(rows.matrix).any(axis=1))):
            raise DataError("at= has no complete row. Fill in its missing values.")
        columns = frame.read_new(Source(newdata, "at"), frame.formula.inputs())
        return cls(frame, rows.take(complete), RowsOf(columns, complete))

    @property
    def n(self) -> int:
        return len(self.rows.matrix)

    def typical(self) -> "Scenario":
        """One row of means. Whole numbers stay whole, and a factor takes its commonest level."""
        columns: dict[str, Value] = {}
        for name in _columns_read(self.frame):
            column = self.columns[name]
            if _is_categorical(self.frame, name):
                # As in R, a tie goes to the level that appears first.
                factor = as_factor(column)
                commonness = np.append(factor.counts(), 0)[factor.values]
                columns[name] = take(column, commonness.argmax(keepdims=True))
            else:
                mean = np.nanmean(array_of(column), keepdims=True)
                has_fractions = (array_of(self.frame.formula.columns[name]) % 1 > 0).any()
                columns[name] = mean if has_fractions else mean.round()
        return Scenario(self.frame, self.rows.take(np.zeros(1, np.intp)), columns)._with({})

    def described(self) -> str:
        """The first row, in words."""

        def spelt(value: Value) -> str:
            if isinstance(value, np.ndarray):
                return f"{value[0]:.6g}"
            return as_factor(value).labels[as_factor(value).values[0]]

        names = _columns_read(self.frame)
        return ", ".join(f"{name} = {spelt(self.columns[name])}" for name in names)

    def given(self, values: Mapping[str, object]) -> "Scenario":
        """These rows, with some columns set to one value each."""
        if not values:
            return self
        known, source = _columns_read(self.frame), Source({k: [v] for k, v in values.items()}, "at")
        variables = [Variable(name, Column(_known("at", name, known))) for name in values]
        columns = new_columns(self.frame.formula, variables, source, None)
        if any(is_missing(column)[0] for column in columns.values()):
            raise DataError("at= has a missing value. Leave that variable out.")
        return self._with({name: self._repeated(column) for name, column in columns.items()})

    def _with(self, changes: Mapping[str, Value]) -> "Scenario":
        values = self._values(changes)
        return Scenario(self.frame, self._built(values), values.context.columns)

    def _repeated(self, value: Value) -> Value:
        return take(value, np.zeros(self.n, np.intp))

    def _values(self, changes: Mapping[str, Value], rows: np.ndarray | None = None) -> Values:
        columns = RowsOf(self.columns, rows)
        columns.update(changes)
        context = Context(columns, self.frame.design.learned)
        return Values(self.frame.formula, context, self.n if rows is None else len(rows))

    def _built(self, values: Values) -> Rows:
        design = self.frame.design
        with np.errstate(all="ignore"), gathering_warnings():
            refuse_unseen_levels(design.factors(), values, in_a_fold=False)
            rows = self.rows._replace(matrix=design.matrix(values), offset=offset_of(values))
        if not np.isfinite(rows.matrix.sum() + np.sum(0 if rows.offset is None else rows.offset)):
            raise DataError(
                f"a term of {self.frame.formula.text[:80]} is undefined at the values to compare. "
                "Choose others with at= or variables=."
            )
        return rows

    def ends(self, effect: Effect) -> tuple[Rows, Rows, np.ndarray | float]:
        """The rows before a change and after it, and the distance between them."""
        target = effect.target
        if effect.levels is not None:
            low, high = map(self._repeated, effect.levels)
            return self._moved(effect, low), self._moved(effect, high), 1.0
        x = array_of(self.columns[target] if isinstance(target, str) else self._values({})[target])
        steps = np.fmax(effect.step, _STEP * np.abs(x - effect.centre))
        if isinstance(target, str):
            self._shorten(steps, x, target, effect.held)
        below, above = x - steps, x + steps
        # A formula may fill a missing value, which then has no slope.
        distance = np.where(np.isnan(x), 1, above - below)
        return self._moved(effect, below), self._moved(effect, above), distance

    def _moved(self, effect: Effect, value: Value) -> Rows:
        target = effect.target
        if isinstance(target, int):
            values = self._values({})
            values.computed[target] = value
            return self._built(values)
        column = _own_column(self.frame, target)
        if column is not None and isinstance(value, np.ndarray):
            matrix = self.rows.matrix.copy()
            matrix[:, column] = value
            return self.rows._replace(matrix=matrix)
        values, still = self._values({target: value}), self._values({})
        with np.errstate(all="ignore"):
            values.computed.update({v: still[v] for v in effect.held})
        return self._built(values)

    def _terms(
        self, variables: list[Variable], name: str, x: np.ndarray, rows: np.ndarray | None
    ) -> np.ndarray:
        """Some numeric variables side by side, where the column `name` is `x`."""
        context = self._values({name: x}, rows).context
        # A spline warns of a step beyond its boundary.
        with np.errstate(all="ignore"), gathering_warnings():
            return np.column_stack([array_of(v.expression.evaluate(context)) for v in variables])

    def _shorten(self, steps: np.ndarray, x: np.ndarray, name: str, held: tuple[int, ...]) -> None:
        """Shorten the steps of rows near a boundary or a kink, as a small x is for log(x)."""
        curved = [
            variable
            for v, variable in _readers(self.frame, name).items()
            if v not in held and isinstance(variable.expression, Call)
        ]
        if not curved:
            return
        rows, middle = np.arange(self.n), self._terms(curved, name, x, None)
        slack = _NEGLIGIBLE * np.abs(middle - middle.mean(axis=0)).mean(axis=0)
        slack += 1e-14 * np.abs(middle).mean(axis=0)
        for _ in range(_MOST_SHORTENINGS):
            at, step = x[rows], steps[rows]
            down, up = (self._terms(curved, name, at + h, rows) - middle for h in (-step, step))
            with np.errstate(invalid="ignore"):
                is_straight = np.abs(up + down) <= _STRAIGHT * np.abs(up - down) + slack
            if not len(bent := np.flatnonzero(~is_straight.all(axis=1))):
                return
            if (_SHORTER * step[bent] < 1e-13 * np.abs(at[bent])).any():
                break
            rows, middle = rows[bent], middle[bent]
            steps[rows] *= _SHORTER
        culprit = curved[0].name if len(curved) == 1 else "a term"
        raise DataError(
            f"{culprit} has no slope where {name} is {at[bent[0]]:g}: it jumps or ends there. "
            "Write a jump as a term of its own, as in x * I(x > 5), or choose values with at=."
        )


def effects_of(frame: ModelFrame, variables: list[str] | None) -> list[Effect]:
    """The effects of some columns of the data; by default, of all that the predictors read."""
    known = [name for name in _columns_read(frame) if name != OFFSET]
    names = known if variables is None else [_known("variables", v, known) for v in variables]
    # A function that looks at other rows would see them all move.
    frame._try_user_functions(frame.formula.inputs())
    observed = Scenario.observed(frame)
    found = (each for name in names for each in _effects_of(observed, name))
    # A step that reads two columns comes up under both.
    return list({(each.name, each.target): each for each in found}.values())


def _effects_of(observed: Scenario, name: str) -> Iterator[Effect]:
    frame = observed.frame
    if _is_categorical(frame, name):
        yield from _contrasts(observed, name)
        return
    x, readers = array_of(observed.columns[name]), _readers(frame, name)
    values = observed._values({})
    slope, steps = _slope(name, name, x), {}
    for v, variable in readers.items():
        if isinstance(variable.expression, Column) or v >= len(frame.formula.variables):
            continue
        with np.errstate(all="ignore"), gathering_warnings():
            value = values[v]
        if isinstance(value, Factor):
            labels = frame.design.factors()[v].labels
            steps[v] = _between(variable.name, v, Factor.of(np.arange(len(labels)), labels))
        elif isinstance(value, Logical):
            steps[v] = _between(variable.name, v, Logical(np.arange(2.0)))
        elif isinstance(value, np.ndarray):
            down, up = (
                observed._terms([variable], name, x + h, None)[:, 0]
                for h in (-slope.step, slope.step)
            )
            if ((down == value) | (up == value)).all():
                is_dummy = _is_binary(value)
                steps[v] = (
                    _between(variable.name, v, np.arange(2.0))
                    if is_dummy
                    else [_slope(variable.name, v, value)]
                )
    if len(steps) < len(readers):
        yield slope._replace(held=tuple(steps))
    yield from chain.from_iterable(steps.values())


def _slope(name: str, target: str | int, x: np.ndarray) -> Effect:
    # Quartiles, since one wild value would make a standard deviation too long a step.
    some = np.sort(x[:: len(x) // 256 + 1])
    some = some[~np.isnan(some)] if not np.isnan(some[0]) else np.zeros(1)
    low, centre, high = some[np.arange(1, 4) * len(some) // 4]
    spread = high - low or np.nanmean(np.abs(x - centre)) or abs(centre) or 1
    # A shorter step would be lost on a number that is far from zero.
    step = max(_STEP * spread, 1e-12 * abs(centre))
    return Effect(name, "dY/dX", target, step=step, centre=centre)


def _contrasts(observed: Scenario, name: str) -> list[Effect]:
    """Each level of a column against the first, named as the coefficients are."""
    frame = observed.frame
    column = frame.formula.columns[name]
    if isinstance(column, Factor):
        distinct: Value = replace(column, values=np.flatnonzero(column.counts()))
    elif isinstance(column, Logical):
        distinct = Logical(np.arange(2.0))
    else:
        distinct = (
            np.arange(2.0) if _is_binary(column) else np.unique(take(column, ~is_missing(column)))
        )
    values = observed._values({name: distinct}, np.zeros(len(array_of(distinct)), np.intp))
    for v, coding in frame.design.factors().items():
        if set(frame.formula.variables[v].column_names()) == {name}:
            # The design knows which levels the fit saw, and in which order.
            codes = as_factor(values[v]).codes_in(coding.labels)
            seen = np.flatnonzero(codes >= 0)
            if len(seen) == len(coding.labels):
                ordered = take(distinct, seen[codes[seen].argsort()])
                return _between(coding.name, name, ordered, coding.labels)
    return _between(name, name, distinct)


def _between(
    stem: str, target: str | int, levels: Value, labels: tuple[str, ...] | None = None
) -> list[Effect]:
    """The change from the first row of `levels` to each of the others."""
    is_dummy = labels is None and isinstance(levels, np.ndarray) and _is_binary(levels)
    if labels is None:
        factor = as_factor(levels)
        labels = tuple(factor.labels[code] for code in factor.values)
    base, *others = (take(levels, np.array([k])) for k in range(len(labels)))
    return [
        Effect(stem if is_dummy else stem + text, f"{text} - {labels[0]}", target, (base, level))
        for text, level in zip(labels[1:], others)
    ]


def _columns_read(frame: ModelFrame) -> list[str]:
    names = (name for variable in frame.formula.inputs() for name in variable.column_names())
    return list(dict.fromkeys(names))


def _known(argument: str, name: str, known: list[str]) -> str:
    if name not in known:
        hint = did_you_mean(str(name), known) or f" It reads {listing(known, 12)}."
        raise ArgumentError(f"{argument}= names {name!r}, which the model does not read.{hint}")
    return name


def _readers(frame: ModelFrame, name: str) -> dict[int, Variable]:
    """The variables and offsets that read a column, by their positions."""
    return {v: each for v, each in enumerate(frame.formula.inputs()) if name in each.column_names()}


def _own_column(frame: ModelFrame, name: str) -> int | None:
    """Where in the design a numeric column stands, if it is a term by itself and in no other."""
    (v, variable), *others = _readers(frame, name).items()
    is_alone = not others and [term for term in frame.formula.terms if v in term] == [(v,)]
    if not is_alone or not isinstance(variable.expression, Column):
        return None
    found = np.flatnonzero(frame.design.assign == frame.formula.terms.index((v,)) + 1)
    return int(found[0]) if len(found) else None


def _is_binary(value: Value) -> bool:
    x = array_of(value)
    return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in (x[:16], x))


def _is_categorical(frame: ModelFrame, name: str) -> bool:
    """Whether a column has levels. All of the data decides, so that every resample agrees."""
    column = frame.formula.columns[name]
    if isinstance(column, Matrix):
        raise ArgumentError(f"{name} is a matrix. Fit the model to its columns, by their names.")
    parts = (part for each in _readers(frame, name).values() for part in each.expression.walk())
    makers = (
        p for p in parts if isinstance(p, Call) and p.function.learns and p.function.reads_text
    )
    return (
        not isinstance(column, np.ndarray)
        or _is_binary(column)
        or any(Column(name) in maker.data for maker in makers)
    )
