"""Refuses a user's function that cannot be carried from the fitted rows to others.

Such a function is a black box, so it is tried on parts of the rows, where it must give each row
the value that it gave at the fit.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from formulacv.errors import FormulaError
from formulacv.formula.expressions import Call, Column, Context, RowsOf
from formulacv.formula.syntax import pointing
from formulacv.formula.values import Factor, Value, array_of, is_missing, take

_LOOKS_ACROSS = (
    "looks across rows: its value for a row changes with the other rows, so it cannot be carried "
    "to held-out or new ones. Build the term from mean, sd, quantile, scale or cut, which are "
    "learned, or write it as a patsy.stateful_transform. For a lag, write L(x); if it leaks "
    "nothing, compute it as a column first."
)
_HAS_CHANGED = (
    "no longer gives the values that it gave at the fit: it is random, or something that it reads "
    "has changed. Pass what it reads as an argument, as in hinge(x, knot), or compute it as a "
    "column first."
)


def refuse_changed(call: Call, at_fit: Context) -> None:
    """Refuse a function that gives the fit's own rows other values now."""
    if not _repeats(call, at_fit, None):
        raise _error(call, _HAS_CHANGED)


def refuse_looking_across(call: Call, at_fit: Context, rows: np.ndarray) -> None:
    """Refuse a function whose answer for one of `rows` changes with the others."""
    parts = _telling_parts(call, at_fit.known[call.node.text], at_fit.columns, rows)
    if not all(_repeats(call, at_fit, part) for part in parts):
        raise _error(call, _LOOKS_ACROSS)


def has_gaps(call: Call, context: Context) -> bool:
    """Whether any column that the call reads has a missing value."""
    columns = (context.columns[part.name] for part in call.walk() if isinstance(part, Column))
    return any(is_missing(column).any() for column in columns)


def _telling_parts(
    call: Call, whole: Value, columns: Mapping[str, Value], rows: np.ndarray
) -> Iterator[np.ndarray]:
    n = len(rows)
    yield from (rows[::-2], rows[n // 2 :])
    yield from np.unique(rows[np.linspace(0, n - 1, 7).astype(int)])[:, None]
    # Clipping at a quantile shows only in the extreme rows.
    first = array_of(take(whole, rows)).reshape(n, -1)[:, 0]
    yield from rows[[first.argmin(), first.argmax()], None]
    # Filling gaps with a median may show only in a row that has one.
    for name in (part.name for part in call.walk() if isinstance(part, Column)):
        yield from rows[is_missing(take(columns[name], rows))][:1, None]


def _repeats(call: Call, at_fit: Context, rows: np.ndarray | None) -> bool:
    try:
        now = call.evaluate(Context(RowsOf(at_fit.columns, rows), at_fit.learned))
    except FormulaError:
        return False
    return same_values(now, take(at_fit.known[call.node.text], rows))


def same_values(first: Value, second: Value) -> bool:
    if isinstance(first, Factor) and isinstance(second, Factor):
        return np.array_equal(first.codes_in(second.labels, -2), second.values)
    a, b = array_of(first), array_of(second)
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-10, atol=0, equal_nan=True)


def _error(call: Call, complaint: str) -> FormulaError:
    return FormulaError(pointing(f"{call.node.value}() {complaint}", call.source, call.node))
