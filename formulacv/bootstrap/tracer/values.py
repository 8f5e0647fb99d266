"""Stand-ins for numbers, and arithmetic on them.

Most results have the very bits that the loop would give. The others, such as a covariance, are
*rounded*: their last digits may differ. That must not grow into a real difference, as it would in
`r > 0.5` at a tie. So a rounded operand is nudged both ways, and a resample whose result then moves
is left to the loop.
"""

import operator
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from formulacv.bootstrap.tracer.rows import BlockRows, Untraceable, require
from formulacv.bootstrap.tracer.summaries import CANCELLED

NUMBERS = (bool, int, float, np.bool_, np.int64, np.float64)
DTYPES = (np.dtype(bool), np.dtype(np.int64), np.dtype(float))
_NUDGES = (1 - 1e-12, 1 + 1e-12)
_LOGIC = (operator.and_, operator.or_, operator.xor, operator.invert)
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def refuse(*arguments: object, **keywords: object) -> NoReturn:
    raise Untraceable


class StandIn:
    """Anything that the tracer does not know. A statistic may pass it on, but not use it.

    Only what the real object has too may be public here, since the statistic can reach it.
    """

    __array_ufunc__ = None  # numpy's numbers then leave arithmetic to us
    # Python would quietly answer these for any object.
    __eq__ = __ne__ = __bool__ = __iter__ = __contains__ = refuse
    __repr__ = __hash__ = __array__ = refuse


class Numeric(StandIn):
    """Numbers for each resample of a block, laid out by `_rows`."""

    _values: np.ndarray
    _is_pandas = False

    def __init__(self, values: np.ndarray, rows: BlockRows, rounded: bool = False) -> None:
        self._values, self._rows, self._rounded = values, rows, rounded

    def _like(self, values: np.ndarray, rounded: bool) -> "Numeric":
        return type(self)(values, self._rows, rounded)

    def __pow__(self, power: object) -> "Numeric":
        # numpy's cube of a negative number is twenty times as slow as multiplying.
        if type(power) is int and power in (3, 4) and self._values.dtype == float:
            result = elementwise(lambda x: x * x * (x if power == 3 else x * x), self)
            return result._like(result._values, rounded=True)
        return elementwise(operator.pow, self, power)

    def __abs__(self) -> "Numeric":
        return elementwise(np.abs, self)

    def __neg__(self) -> "Numeric":
        return elementwise(operator.neg, self)


class Scalar(Numeric):
    """One number for each resample."""

    def __bool__(self) -> bool:  # type: ignore[override]
        """At a branch, go with the first resample. Those that would not wait for another pass."""
        truths, doubtful = elementwise(operator.ne, self, 0)._values, self._rows.doubtful
        require(not doubtful.all())
        answer = truths[doubtful.argmin()]
        doubtful[truths != answer] = True
        return bool(answer)


def scalar(values: np.ndarray, rows: BlockRows, rounded: bool = False) -> Scalar:
    """A number for each of the resamples that `rows` belong to."""
    return Scalar(values, BlockRows(rows.doubtful, 1), rounded)


def elementwise(function: Callable[..., np.ndarray], *operands: object) -> Numeric:
    """An operator or a ufunc, of numbers and at least one stand-in."""
    require(all(isinstance(each, Numeric) or type(each) in NUMBERS for each in operands))
    ours = [each for each in operands if isinstance(each, Numeric)]
    vectors = [each for each in ours if not isinstance(each, Scalar)]
    lead = max(vectors or ours, key=lambda each: each._is_pandas)
    rows = lead._rows
    require(all(rows.pairs_with(each._rows, each._is_pandas) for each in vectors))

    def laid_out(each: object) -> np.ndarray:
        if isinstance(each, Scalar) and vectors:
            return each._values.repeat(rows.counts)
        return each._values if isinstance(each, Numeric) else each  # type: ignore[return-value]

    inputs = [laid_out(each) for each in operands]
    are_truths = all(np.result_type(each).kind == "b" for each in inputs)
    # True + True is 2 in Python, and True in numpy.
    require(function in _COMPARISONS or are_truths == (function in _LOGIC))
    nudged = [k for k, each in enumerate(operands) if isinstance(each, Numeric) and each._rounded]
    with np.errstate(all="ignore"):
        result = function(*inputs)
        require(result.dtype in DTYPES)
        _doubt_trouble(function, inputs, result, rows, may_be_missing=bool(vectors))
        for k in nudged:
            for nudge in _NUDGES:
                moved = function(*inputs[:k], inputs[k] * nudge, *inputs[k + 1 :]).astype(float)
                stays = np.isclose(moved, result, rtol=CANCELLED, atol=0, equal_nan=True)
                rows.doubt(~stays)
    # numpy has several routines for powers, and picks one by the shapes of the operands.
    is_plain = bool(vectors) and len(ours) == 1 and operands[0] is lead
    is_power = function in (operator.pow, np.power) and not is_plain
    return lead._like(result, (bool(nudged) or is_power) and result.dtype == float)


def _doubt_trouble(
    function: Callable[..., np.ndarray],
    inputs: list[np.ndarray],
    result: np.ndarray,
    rows: BlockRows,
    may_be_missing: bool,
) -> None:
    """Leave to the loop whatever would warn, raise or overflow there."""
    if result.dtype.kind == "i":
        rows.doubt(~(np.abs(function(*(np.multiply(each, 1.0) for each in inputs))) < 2**53))
    elif result.dtype.kind == "f" and not (fine := np.isfinite(result)).all():
        for each in inputs if may_be_missing else ():
            fine |= np.isnan(each)
        rows.doubt(~fine)


def _add_operator(function: Callable[..., np.ndarray], reflected: bool) -> None:
    name = function.__name__.rstrip("_")
    if name != "pow":
        setattr(Numeric, f"__{name}__", lambda self, other: elementwise(function, self, other))
    if reflected:
        setattr(Numeric, f"__r{name}__", lambda self, other: elementwise(function, other, self))


ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
for _name in ARITHMETIC:
    _add_operator(getattr(operator, f"__{_name}__"), reflected=True)
for _comparison in _COMPARISONS:
    _add_operator(_comparison, reflected=False)
