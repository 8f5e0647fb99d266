"""Reads other data as the columns that a formula was fitted to."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from formulacv.errors import DataError
from formulacv.formula import hints
from formulacv.formula.builder import Values
from formulacv.formula.columns import read_matrix
from formulacv.formula.contrasts import FactorCoding
from formulacv.formula.expressions import Call, Column
from formulacv.formula.formula import Formula, Variable
from formulacv.formula.operators import as_numeric
from formulacv.formula.source import Source
from formulacv.formula.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    array_of,
    as_factor,
    is_missing,
)

OFFSET = "(offset)"


def new_columns(
    formula: Formula, variables: list[Variable], source: Source, offset: object
) -> dict[str, Value]:
    """The columns behind some variables of `formula`; `offset` is the fit's argument."""
    needed = [name for variable in variables for name in variable.column_names()]
    columns = {name: _find(name, formula, source, offset) for name in dict.fromkeys(needed)}
    for name, new in columns.items():
        old = formula.columns[name]
        if isinstance(old, np.ndarray) and isinstance(new, Factor) and new.text:
            # factor(x) has the level "2" for the number 2, so either spelling names it.
            numbers = as_numeric(new)
            if (
                _is_made_a_factor(name, variables)
                and np.isnan(numbers).sum() == is_missing(new).sum()
            ):
                new = numbers
        columns[name] = _like(old, new, name)
    return columns


def _is_made_a_factor(name: str, variables: list[Variable]) -> bool:
    calls = (part for v in variables for part in v.expression.walk() if isinstance(part, Call))
    return any(call.function.reads_text and Column(name) in call.data for call in calls)


def _find(name: str, formula: Formula, source: Source, offset: object) -> Value:
    if name == OFFSET and name not in source:
        if isinstance(offset, str):
            return source.column(offset)
        raise DataError(
            "the model's offset was a vector, so new rows have none. Fit it with the name of a "
            "column, as offset='z' or + offset(z)."
        )
    if name in formula.lags and name not in source:
        lag = formula.lags[name]
        behind = new_columns(formula, [Variable(name, lag.series)], source, offset)
        return lag.computed(behind, source.timeline)
    old = formula.columns[name]
    if isinstance(old, Matrix):
        # Columns go by position only where one side has no names to go by.
        numbered = all(s.lstrip("V").isdigit() for s in old.suffixes)
        unnamed = numbered or all(name.isdigit() for name in source.names)
        by_name = not unnamed or all(suffix in source for suffix in old.suffixes)
        table = pd.concat(map(source.series, old.suffixes), axis=1) if by_name else source.frame
        if table.shape[1] != len(old.suffixes):
            raise DataError(
                f"newdata has {table.shape[1]} columns, but the matrix {name} had "
                f"{len(old.suffixes)}. Give it the same columns."
            )
        return read_matrix(table, "newdata")
    # Auto$mpg and Auto.mpg are the column mpg of whatever data is at hand.
    if name not in source and name in formula.frozen:
        name = name.partition("$")[2].strip("`") or name.partition(".")[2] or name
    return source.column(name)


def _like(old: Value, new: Value, name: str) -> Value:
    """`new` as the same kind of value as `old`, with the same codes for the same levels."""
    if isinstance(old, Factor):
        return replace(as_factor(new).extending(old.levels), ordered=old.ordered, text=old.text)
    if isinstance(new, Factor):
        if is_missing(new).all():
            return _like(old, new.values * float("nan"), name)
        raise DataError(
            hints.numbers_held_as_text(name, new)
            or f"column {name!r} held numbers when the model was fitted, but newdata has "
            f"{new.used_levels()[0]!r}. Give it numbers."
        )
    if isinstance(old, Logical):
        if not set(array_of(new)[~is_missing(new)].tolist()) <= {0, 1}:
            raise DataError(f"column {name!r} must hold True and False, as it did in the fit.")
        return Logical(array_of(new))
    return new.values if isinstance(new, Logical) else new


def refuse_unseen_levels(
    codings: Mapping[int, FactorCoding], values: Values, in_a_fold: bool
) -> None:
    for variable, coding in codings.items():
        if (level := coding.unseen_level(values[variable])) is None:
            continue
        problem = "is not in the data that the model was fitted to"
        remedy = hints.near_miss(level, coding.labels)
        remedy = remedy or "Drop those rows, or fit the model to data that has the level."
        if in_a_fold:
            problem = "is missing from a training fold"
            remedy = "Remove it from the formula, merge its rare levels, or pass "
            remedy += "unseen='average' to cv(), boot_error() or dml()."
        raise DataError(
            f"the level {level!r} of {coding.name} {problem}, so its rows cannot be predicted. "
            + remedy
        )
