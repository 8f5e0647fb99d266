"""The per-row arguments of a fit: subset, weights and offset."""

from typing import Any, NamedTuple

import numpy as np

from formulacv.errors import DataError
from formulacv.formula import hints
from formulacv.formula.columns import Source, read_series
from formulacv.formula.expressions import Column
from formulacv.formula.formula import Formula, Variable
from formulacv.formula.new_data import OFFSET
from formulacv.formula.patsy_bridge import Values
from formulacv.formula.values import Factor, Matrix, Value, array_of
from formulacv.user_data import as_positions


class Options(NamedTuple):
    """Each is a column's name or our own copy of a vector; `subset` holds positions."""

    subset: np.ndarray | None = None
    weights: Any = None
    offset: Any = None

    @classmethod
    def read(cls, source: Source, subset: Any, weights: Any, offset: Any) -> "Options":
        def kept(value: Any, name: str) -> Any:
            plain = value is None or isinstance(value, str)
            return value if plain else source.per_row(value, name).array

        positions = None if subset is None else as_positions(subset, source.index, "subset")
        return cls(positions, kept(weights, "weights"), kept(offset, "offset"))


def weights_of(source: Source, given: Any) -> np.ndarray | None:
    if given is None:
        return None
    name = given if isinstance(given, str) else "weights"
    weights = _numbers(name, read_series(source.per_row(given, "weights"), name))
    if (weights < 0).any():
        raise DataError(f"weights must not be negative, but one is {np.nanmin(weights):g}.")
    return weights


def add_offset(formula: Formula, source: Source, offset: Any) -> None:
    """Make the `offset` argument one more of a formula's offsets."""
    if offset is not None:
        formula.columns[OFFSET] = read_series(source.per_row(offset, "offset"), "offset")
        formula.offsets.append(Variable("offset", Column(OFFSET)))


def offset_of(values: Values) -> np.ndarray | None:
    """The sum of a formula's offsets on some rows."""
    parts = [
        _numbers(offset.name, offset.expression.evaluate(values.columns, values.learned))
        for offset in values.formula.offsets
    ]
    return sum(parts[1:], parts[0]) if parts else None


def _numbers(name: str, value: Value) -> np.ndarray:
    if isinstance(value, Factor):
        doubt = hints.numbers_held_as_text(name, value)
        raise DataError(doubt or f"{name} must hold numbers, not labels.")
    if isinstance(value, Matrix) and len(value.suffixes) != 1:
        raise DataError(f"{name} must be a single column of numbers.")
    return array_of(value).ravel()
