"""The per-row arguments of a fit: subset, weights and offset."""

from typing import NamedTuple

import numpy as np

from formulacv.errors import DataError
from formulacv.formula import hints
from formulacv.formula.binding import Binder
from formulacv.formula.builder import Values
from formulacv.formula.columns import read_series
from formulacv.formula.expressions import Column, Context, Expression
from formulacv.formula.formula import Formula, Variable
from formulacv.formula.learning import learn
from formulacv.formula.new_data import OFFSET
from formulacv.formula.scope import Scope
from formulacv.formula.source import RowVector, Source, Subset
from formulacv.formula.syntax import parse, spelled
from formulacv.formula.values import Factor, Logical, Matrix, Value, array_of
from formulacv.user_data import PerRow, as_series

# Text is a column's name or an expression of columns, and so applies to any data.
Option = str | RowVector | None


class Options(NamedTuple):
    subset: Option = None
    weights: Option = None
    offset: Option = None

    @classmethod
    def read(cls, source: Source, **given: PerRow | Option) -> "Options":
        """The user's arguments, or an earlier fit's, for the rows of `source`."""
        return cls(**{name: _kept(source, name, value) for name, value in given.items()})


def _kept(source: Source, name: str, value: PerRow | Option) -> Option:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, RowVector):
        return value.on(source)
    if name == "subset":
        return Subset(source.positions(value, name), source, "subset=")
    series = as_series(value, name)
    source.check_rows(value, name)
    return RowVector(series, source, f"{name}=")


def _bound(text: str, formula: Formula, source: Source, scope: Scope) -> tuple[Expression, Binder]:
    text = f"~{spelled(text) if text in source else text.lstrip('~ ')}"
    binder = Binder(text, source, scope)
    expression = binder.variable(parse(text)[1])
    formula.frozen.update(binder.frozen)
    return expression, binder


def _evaluated(text: str, formula: Formula, source: Source, scope: Scope) -> Value:
    """An expression on all the rows. Like the response, it is never learned again."""
    expression, binder = _bound(text, formula, source, scope)
    context = Context(binder.columns, {}, source.index)
    learn([expression], context)
    return expression.evaluate(context)


def subset_of(given: Option, formula: Formula, source: Source, scope: Scope) -> np.ndarray | None:
    """The positions of the rows to fit; `None` for all."""
    if not isinstance(given, str):
        return None if given is None else given.values
    value = _evaluated(given, formula, source, scope)
    if isinstance(value, Logical):
        return np.flatnonzero(value.values == 1)
    if not isinstance(value, np.ndarray) or not np.isin(value[~np.isnan(value)], (0, 1)).all():
        raise DataError(
            f"subset={given!r} is not true or false for each row. Write a comparison, as in "
            "subset='x > 2'."
        )
    return np.flatnonzero(value == 1)


def weights_of(given: Option, formula: Formula, source: Source, scope: Scope) -> np.ndarray | None:
    if given is None:
        return None
    if isinstance(given, str):
        weights = _numbers(given, _evaluated(given, formula, source, scope))
    else:
        weights = _numbers("weights", read_series(given.values, "weights"))
    if (weights < 0).any():
        raise DataError(f"weights must not be negative, but one is {np.nanmin(weights):g}.")
    return weights


def add_offset(given: Option, formula: Formula, source: Source, scope: Scope) -> None:
    """Make the `offset` argument one more of a formula's offsets."""
    if isinstance(given, str) and given not in source:
        expression, binder = _bound(given, formula, source, scope)
        formula.columns.update(binder.columns)
        formula.lags.update(binder.lags)
        formula.offsets.append(Variable("offset", expression))
    elif given is not None:
        series = source.series(given) if isinstance(given, str) else given.values
        formula.columns[OFFSET] = read_series(series, "offset")
        formula.offsets.append(Variable("offset", Column(OFFSET)))


def offset_of(values: Values) -> np.ndarray | None:
    """The sum of a formula's offsets on some rows."""
    offsets = values.formula.offsets
    parts = [_numbers(each.name, each.expression.evaluate(values.context)) for each in offsets]
    return sum(parts[1:], parts[0]) if parts else None


def _numbers(name: str, value: Value) -> np.ndarray:
    if isinstance(value, Factor):
        doubt = hints.numbers_held_as_text(name, value)
        raise DataError(doubt or f"{name} must hold numbers, not labels.")
    if isinstance(value, Matrix) and len(value.suffixes) != 1:
        raise DataError(f"{name} must be a single column of numbers.")
    return array_of(value).ravel()
