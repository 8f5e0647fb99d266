"""R's operators and row-by-row functions, with its logic for missing values."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from formulacv.formula.limits import LONGEST_SEQUENCE
from formulacv.formula.values import (
    Factor,
    Logical,
    Matrix,
    Setting,
    Unusable,
    Value,
    as_factor,
    collation_key,
    count,
    flag,
    is_missing,
    label,
    numbers,
    scalar,
    text_factor,
    vector,
)


def elementwise(function: Callable[..., Any], *values: Value) -> Value:
    """Apply a numpy function; a matrix stays a matrix, and a true-or-false answer is logical."""
    arrays = list(map(numbers, values))
    matrix = next((value for value in values if isinstance(value, Matrix)), None)
    if matrix is not None:
        arrays = [array.reshape(len(array), -1) for array in arrays]
    result = function(*arrays)
    if matrix is not None:
        return Matrix(result.astype(float, copy=False), matrix.suffixes)
    return _logical(result, *arrays) if result.dtype == bool else result.astype(float, copy=False)


def _logical(truth: np.ndarray, *inputs: np.ndarray) -> Logical:
    return Logical(np.where(reduce(operator.or_, map(np.isnan, inputs)), np.nan, truth))


def in_turn(operators: tuple[Callable[..., Any], ...], *operands: Value) -> Value:
    """A run of operators of one precedence, from left to right."""
    result = operands[0]
    for function, operand in zip(operators, operands[1:]):
        result = function(result, operand)
    return result


def power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    # A scalar exponent lets numpy use its quick squares and roots.
    return base ** (exponent.item() if exponent.size == 1 else exponent)


def compare(test: Callable[..., Any], left: Value, right: Value) -> Value:
    if not (isinstance(left, Factor) or isinstance(right, Factor)):
        return elementwise(test, left, right)
    sides = [as_factor(left), as_factor(right)]
    order = next((side.labels for side in sides if side.ordered), None)
    if test not in (np.equal, np.not_equal):
        if order is None and not all(side.text for side in sides):
            raise Unusable(
                "only numbers and ordered factors have an order. Use == or %in%, or write a date "
                "as as.Date('2020-01-31')"
            )
        if order and (strays := {name for side in sides for name in side.labels} - set(order)):
            raise Unusable(f"{min(strays)!r} is not a level of the ordered factor")
    else:
        order = None
    order = order or tuple(sorted({*sides[0].labels, *sides[1].labels}, key=collation_key))
    ranks = [np.where(side.values < 0, np.nan, side.codes_in(order)) for side in sides]
    return elementwise(test, *ranks)


def both(left: Value, right: Value) -> Logical:
    a, b = vector(left), vector(right)
    return Logical(np.where((a == 0) | (b == 0), 0.0, _logical(np.array(True), a, b).values))


def negation(value: Value) -> Logical:
    return _logical(vector(value) == 0, vector(value))


def either(left: Value, right: Value) -> Logical:
    return negation(both(negation(left), negation(right)))


def exactly_one(left: Value, right: Value) -> Value:
    return elementwise(np.logical_xor, left, right)


def among(x: Value, table: Value) -> Logical:
    if isinstance(x, Factor) or isinstance(table, Factor):
        wanted = tuple(map(label, as_factor(table).used_levels()))
        found = as_factor(x).codes_in(wanted) >= 0
    else:
        found = np.isin(vector(x), vector(table))
    return Logical((found | is_missing(x) & is_missing(table).any()).astype(float))


def sequence(
    start: Setting = 1.0,
    to: Value | None = None,
    by: Value | None = None,
    length_out: Value | None = None,
) -> np.ndarray:
    first = scalar(start, "from")
    if length_out is not None:
        steps = np.arange(count(length_out, "length.out", 1, LONGEST_SEQUENCE), dtype=float)
        if to is None:
            return first + steps * (1 if by is None else scalar(by, "by"))
        return np.linspace(first, scalar(to, "to"), len(steps))
    first, last = (1.0, first) if to is None else (first, scalar(to, "to"))
    step = (1 if last >= first else -1) if by is None else scalar(by, "by")
    if not (step and 0 <= (last - first) / step < LONGEST_SEQUENCE):
        raise Unusable(f"a sequence must reach its end within {LONGEST_SEQUENCE:,} steps")
    values = first + np.arange(int((last - first) / step + 1e-10) + 1.0) * step
    return np.minimum(values, last) if step > 0 else np.maximum(values, last)


def concatenate(*parts: Value) -> Value:
    parts = tuple(part for part in parts if part is not None)
    if any(isinstance(part, Factor) for part in parts):
        factors = list(map(as_factor, parts))
        labels = tuple({name: None for factor in factors for name in factor.labels})
        return text_factor(np.concatenate([factor.codes_in(labels) for factor in factors]), labels)
    joined = np.concatenate([np.empty(0), *map(vector, parts)])
    return Logical(joined) if all(isinstance(part, Logical) for part in parts) else joined


def differences(x: Value) -> np.ndarray:
    return np.diff(vector(x))


def bind_columns(*columns: Value, suffixes: list[str]) -> Matrix:
    arrays = [numbers(column) for column in columns]
    n = max(map(len, arrays))
    blocks = [np.broadcast_to(a.reshape(len(a), -1), (n, a[:1].size)) for a in arrays]
    joined = np.hstack(blocks)
    names = [
        name
        for column, suffix in zip(columns, suffixes)
        for name in (column.suffixes if isinstance(column, Matrix) else [suffix])
    ]
    return Matrix(joined, names) if any(names) else Matrix.numbered(joined)


def if_else(test: Value, yes: Value, no: Value) -> Value:
    truth = vector(test)
    if any(isinstance(value, Factor) for value in (yes, no)):
        options = as_factor(concatenate(yes, no))
        first, second = np.split(options.values, [len(is_missing(yes))])
        codes = np.where(np.isnan(truth), -1, np.where(truth != 0, first, second))
        return replace(options, values=codes)
    chosen = np.where(np.isnan(truth), np.nan, np.where(truth != 0, vector(yes), vector(no)))
    return Logical(chosen) if isinstance(yes, Logical) and isinstance(no, Logical) else chosen


def parallel_extreme(
    pick: Callable[..., Any], skipping: Callable[..., Any], *values: Value, na_rm: Setting = False
) -> Value:
    function = skipping if flag(na_rm, "na.rm") else pick
    return elementwise(lambda *arrays: reduce(function, arrays), *values)


def log(x: Value, base: Value | None = None) -> Value:
    if base is None:
        return elementwise(np.log, x)
    exact = {2.0: np.log2, 10.0: np.log10}.get(scalar(base, "base"))
    return elementwise(exact or (lambda values: np.log(values) / np.log(scalar(base, "base"))), x)


def round_half_even(x: Value, digits: Setting = 0) -> np.ndarray:
    """Rounds to the nearer candidate as stored, so 0.15 goes to 0.1, where numpy gives 0.2."""
    values, scale = vector(x), 10.0 ** count(digits, "digits", -15, 15)
    floor = np.floor(values * scale)
    below, above = floor / scale, np.ceil(values * scale) / scale
    lean = (above - values) - (values - below)
    return np.where((lean > 0) | (lean == 0) & (floor % 2 == 0), below, above)


def round_to_figures(x: Value, digits: Setting = 6) -> np.ndarray:
    values = vector(x)
    size = np.floor(np.log10(np.abs(np.where(np.isfinite(values) & (values != 0), values, 1))))
    places = (count(digits, "digits", 1, 15) - 1 - size).clip(-308, 308)
    scale = 10.0 ** np.abs(places)
    return np.where(places < 0, np.rint(values / scale) * scale, np.rint(values * scale) / scale)


def normal_density(x: Value) -> Value:
    return elementwise(lambda values: np.exp(-0.5 * values**2) / np.sqrt(2 * np.pi), x)


def factorial(x: Value) -> Value:
    return special("gamma", elementwise(lambda values: values + 1, x))


def as_numeric(x: Value) -> np.ndarray:
    if not isinstance(x, Factor):
        return vector(x)
    if x.text:
        parsed = pd.to_numeric(pd.Series(x.labels, dtype=object), errors="coerce")
        return np.append(parsed.to_numpy(float), np.nan)[x.values]
    if x.declared is not None and x.values.max(initial=-1) >= x.declared:
        raise Unusable(
            f"the level {x.labels[x.values.max()]!r} is not in the training rows, so it has no "
            "number. List every level with levels="
        )
    return np.where(x.values < 0, np.nan, x.values + 1.0)


def as_integer(x: Value) -> np.ndarray:
    return np.trunc(as_numeric(x))


def as_type(kind: Callable[..., Any], x: Value) -> Value:
    """pandas' astype, which reads a categorical's values where R's as.numeric reads its codes."""
    if not isinstance(x, Factor):
        return kind(vector(x))
    levels = pd.to_numeric(pd.Series(x.levels, dtype=object), errors="coerce").to_numpy(float)
    if (strays := np.isnan(levels) & (x.counts() > 0)).any():
        raise Unusable(
            f"{x.labels[strays.argmax()]!r} is not a number. For the numbers of the levels, "
            "write as.numeric(factor(x))"
        )
    return kind(np.append(levels, np.nan)[x.values])


def as_logical(x: Value) -> Logical:
    return negation(negation(x))


def as_character(x: Value) -> Factor:
    factor = as_factor(x)
    return text_factor(factor.values, factor.labels)


def is_na(x: Value) -> Logical:
    return Logical(is_missing(x).astype(float))


def identity(x: Value) -> Value:
    return x


def special(name: str, x: Value) -> Value:
    import scipy.special

    return elementwise(getattr(scipy.special, name), x)
