"""Finds the rows that have missing values, and refuses infinite ones."""

import math
from typing import Any

import numpy as np

from formulacv.errors import DataError, listing, warn
from formulacv.formula.builder import Values
from formulacv.formula.expressions import Column
from formulacv.formula.formula import Variable
from formulacv.formula.values import Factor, Value, array_of, is_missing, take


def _is_clean(value: Value) -> bool:
    if isinstance(value, Factor):
        return value.values.min(initial=0) >= 0
    # One quick pass, which also fails on values so large that their squares overflow.
    flat = array_of(value).ravel(order="K")
    return math.isfinite(flat.dot(flat))


def _suspects(values: Values, others: dict[str, Any]) -> list[tuple[str, Value]]:
    every = values.every()
    # Many short columns are checked sooner as one.
    plain = [value for value in every if isinstance(value, np.ndarray)] if values.n < 2000 else []
    clean = len(plain) > 16 and all(
        _is_clean(np.concatenate(plain[k : k + 256])) for k in range(0, len(plain), 256)
    )
    named = [
        (each.name, value)
        for each, value in zip(values.formula.variables, every)
        if not (clean and isinstance(value, np.ndarray))
    ]
    return [
        (name, value)
        for name, value in [*others.items(), *named]
        if value is not None and not _is_clean(value)
    ]


def _gaps(suspects: list[tuple[str, Value]]) -> np.ndarray | None:
    if not suspects:
        return None
    gaps = np.logical_or.reduce([is_missing(value) for _, value in suspects])
    for name, value in suspects:
        kept = np.abs(array_of(value)[~gaps])
        if infinite := int(
            np.isinf(kept).reshape(len(kept), -1).any(axis=1).sum() if kept.size else 0
        ):
            raise DataError(
                f"{name or 'x'} is infinite in {infinite:,} of {len(gaps):,} rows. Drop those rows "
                "or change the transform; for the log of a column with zeros, log1p may suit."
            )
        if kept.max(initial=0) > 1e150:
            raise DataError(f"{name or 'x'} has values beyond 1e150. Rescale it.")
    return gaps if gaps.any() else None


def incomplete(values: Values, offset: np.ndarray | None) -> np.ndarray | None:
    """Which rows lack a predictor or the offset; `None` if none does."""
    return _gaps(_suspects(values, {"the offset": offset}))


def complete_rows(
    values: Values, response: Any, weights: Any, offset: Any, subset: np.ndarray | None
) -> tuple[np.ndarray | None, int]:
    """The rows of `subset` that can be used (`None` for all rows), and how many cannot."""
    formula = values.formula
    others = {"weights": weights, "the offset": offset}
    others |= {g.name: np.where(g.codes < 0, np.nan, 0) for g in formula.groupings if g.has_gaps}
    if formula.response:
        others[formula.response.name] = response
    suspects = [(name, take(value, subset)) for name, value in _suspects(values, others)]
    gaps = _gaps(suspects)
    if gaps is None:
        return subset, 0
    if gaps.all():
        empty = [name for name, value in suspects if is_missing(value).all()]
        cause = "is missing in every row" if empty else "have gaps that together cover every row"
        names = listing(name.strip("`")[:80] for name in empty[:1] or dict(suspects))
        raise DataError(
            f"no rows are left: {names} {cause}. Remove it from the formula or fill it."
        )
    by_name = dict(suspects)
    for variable in [*formula.variables, *filter(None, [formula.response])]:
        if variable.name in by_name and not isinstance(variable.expression, Column):
            _mention_undefined(variable, by_name[variable.name], values, subset)
    kept = np.flatnonzero(~gaps)
    return kept if subset is None else subset[kept], int(gaps.sum())


def _mention_undefined(variable: Variable, value: Value, values: Values, subset: Any) -> None:
    columns = values.context.columns
    inputs = [is_missing(take(columns[name], subset)) for name in variable.column_names()]
    made = int((is_missing(value) & ~np.logical_or.reduce(inputs)).sum())
    if made:
        rows = "1 row, which is" if made == 1 else f"{made:,} rows, which are"
        warn(f"{variable.name} is undefined (NA) in {rows} left out.")
