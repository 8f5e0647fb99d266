"""What takes the place of a function of Python's, numpy's, pandas' or scipy's in a traced call.

Each has only the parameters whose meaning it keeps, so any other argument ends the tracing.
"""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from formulacv.bootstrap.tracer import summaries
from formulacv.bootstrap.tracer.frames import DataMatrix, Frame, Transposed
from formulacv.bootstrap.tracer.rows import require
from formulacv.bootstrap.tracer.values import NUMBERS, Numeric, Scalar, StandIn, elementwise
from formulacv.bootstrap.tracer.vectors import Vector, covariances, labelled, length, small, stacked

_UFUNCS = (
    *(np.sqrt, np.log, np.log2, np.log10, np.log1p, np.exp, np.expm1, np.tanh, np.arctanh),
    *(np.abs, np.sign, np.square, np.power, np.floor, np.ceil, np.maximum, np.minimum, np.isnan),
)


def _vector(x: object) -> Vector:
    vector = stacked(x) if isinstance(x, (list, tuple)) else x
    require(isinstance(vector, Vector))
    return vector  # type: ignore[return-value]


def _ufunc(ufunc: np.ufunc, *operands: object) -> object:
    require(len(operands) == ufunc.nin)  # one more would be written to
    if all(type(each) in NUMBERS for each in operands):
        return ufunc(*operands)
    return elementwise(ufunc, *operands)


def _of_math(function: Callable[[float], float], x: float | Scalar) -> object:
    if not isinstance(x, Scalar):
        return function(x)
    result = elementwise(getattr(np, function.__name__), x)
    return result._like(result._values, rounded=True)


def _summary(name: str, x: object, **options: int) -> Numeric:
    if isinstance(x, DataMatrix):
        require(not isinstance(x, Frame))
        return x._method(name, **options)
    # numpy hands all but the median over to a Series' own method, which skips missing values.
    vector = _vector(x)
    return vector._named(name, vector._is_pandas and name != "median", False, **options)


def _skipping(name: str, x: object, **options: int) -> Numeric:
    return _vector(x)._named(name, True, False, **options)


def _quantile(unit: int, skips: bool, a: object, q: float | Sequence[float]) -> Numeric:
    return _vector(a)._quantiles(np.array(q, dtype=float) / unit, skips)


def _average(a: object, *, weights: object = None) -> object:
    values = _array(a)
    if weights is None:
        return values._named("mean", False, False)
    shares = _array(weights)
    require(shares._values.dtype != bool)
    products = _vector(elementwise(np.multiply, values.astype(_Type(float)), shares))
    totals = (each._named("sum", False, False) for each in (products, shares))
    return elementwise(np.divide, *totals)


def _array(x: object) -> Vector:
    return _vector(x)._as_array()


def _where(condition: object, x: object, y: object) -> Numeric:
    operands = [
        each._as_array() if isinstance(each, Vector) else each for each in (condition, x, y)
    ]
    require(isinstance(operands[0], Vector))
    return elementwise(np.where, *operands)


def _variables(x: object, rowvar: bool) -> list[Vector]:
    if isinstance(x, Vector):
        return [x]
    if isinstance(x, DataMatrix):
        require(rowvar is False and x._rows.counts.min() > 1)  # numpy reads one row as a variable
        return x._columns()
    require(rowvar is True)
    return x._variables if isinstance(x, Transposed) else [_vector(each) for each in x]  # type: ignore[attr-defined]


def _cov(m: object, y: object = None, rowvar: bool = True, *, ddof: int = 1) -> Vector:
    both = _variables(m, rowvar) + ([] if y is None else _variables(y, rowvar))
    return covariances(both, scaled=False, ddof=ddof)


def _corrcoef(x: object, y: object = None, rowvar: bool = True) -> Vector:
    both = _variables(x, rowvar) + ([] if y is None else _variables(y, rowvar))
    return covariances(both, scaled=True)


def _series(data: object, index: Sequence[str] | None = None) -> Numeric:
    if isinstance(data, Mapping):
        require(index is None)
        data, index = list(data.values()), list(data)
    require(isinstance(data, (list, tuple)) and all(type(name) is str for name in index or ()))
    values = _vector(data)
    # pandas holds truths beside numbers as objects.
    require(all(np.result_type(getattr(each, "_values", each)).kind != "b" for each in data))  # type: ignore
    return labelled(values, pd.RangeIndex(values._rows.width) if index is None else pd.Index(index))


def _trim_mean(a: object, proportiontocut: float) -> Numeric:
    require(0 <= proportiontocut < 0.5)
    summary = partial(summaries.trimmed_mean, share=proportiontocut)
    return _vector(a)._summary(summary, skips=False, rounds=True)


def _moment(order: int, a: object) -> Numeric:
    vector, summary = _vector(a), partial(summaries.standardised_moment, order=order)
    require(len(vector.shape) == 1 and not vector._rounded and vector._values.dtype != bool)
    with np.errstate(all="ignore"):
        found = vector._rows.reduced(summary, vector._values)
    return small(found, vector._rows, rounded=True, doubting=True)


class _Correlation(StandIn):
    """The result of scipy's test, without its p-value."""

    def __init__(self, method: str, x: object, y: object) -> None:
        pair = [_vector(x), _vector(y)]
        self.statistic = self.correlation = covariances(pair, True, method=method)[0, 1]

    def __getitem__(self, place: int) -> Numeric:
        return (self.statistic, StandIn())[place]  # type: ignore[return-value]

    def __iter__(self) -> Iterator[StandIn]:  # type: ignore[override]
        return iter((self.statistic, StandIn()))


def _len(x: object) -> int | Scalar:
    return length(x._rows) if isinstance(x, (Vector, DataMatrix)) else len(x)  # type: ignore[arg-type]


def _builtin(function: Callable[..., object], *arguments: Iterable[object]) -> object:
    """Python's sum, min or max, which goes through a vector's values one by one."""
    if len(arguments) > 1 or not isinstance(vector := arguments[0], Vector):
        return function(*arguments)
    return vector._named(function.__name__, False, True)


class _Type(StandIn):
    """`float` or `int`, to call or to pass to `astype`."""

    def __init__(self, dtype: type) -> None:
        self._dtype = dtype

    def __call__(self, x: object) -> object:
        if not isinstance(x, Scalar):
            return self._dtype(x)
        require(self._dtype is float or x._values.dtype != float)
        return x._like(x._values.astype(float if self._dtype is float else np.int64), x._rounded)


def _sealed(function: Callable[..., object], *first: object) -> Callable[..., object]:
    """Like `partial`, but with no attributes for a statistic to read."""
    return lambda *arguments, **keywords: function(*first, *arguments, **keywords)


_REPLACEMENTS: list[tuple[object, object]] = [
    *((same, same) for same in (abs, range, zip, enumerate, list, tuple, dict)),
    *((kind, _Type(kind)) for kind in (float, int)),
    *((function, _sealed(_builtin, function)) for function in (sum, min, max)),
    *((function, _sealed(_of_math, function)) for function in (math.sqrt, math.log, math.exp)),
    *((ufunc, _sealed(_ufunc, ufunc)) for ufunc in _UFUNCS),
    *((getattr(np, name), _sealed(_summary, name)) for name in summaries.BY_NAME),
    *((getattr(np, f"nan{name}"), _sealed(_skipping, name)) for name in summaries.BY_NAME),
    (np.quantile, _sealed(_quantile, 1, False)),
    (np.percentile, _sealed(_quantile, 100, False)),
    (np.nanquantile, _sealed(_quantile, 1, True)),
    (np.nanpercentile, _sealed(_quantile, 100, True)),
    *((len, _len), (np.array, _array), (np.asarray, _array), (np.average, _average)),
    *((np.where, _where), (np.cov, _cov), (np.corrcoef, _corrcoef), (pd.Series, _series)),
]
_BY_IDENTITY = {id(real): ours for real, ours in _REPLACEMENTS}
_OF_SCIPY = {
    "trim_mean": _trim_mean,
    "skew": _sealed(_moment, 3),
    "kurtosis": lambda a: _moment(4, a) - 3,  # type: ignore[operator]
    "pearsonr": _sealed(_Correlation, "pearson"),
    "spearmanr": _sealed(_Correlation, "spearman"),
}


def replacement(function: object) -> object | None:
    """What stands for a library's function, if anything does."""
    # scipy.stats is slow to import, and a statistic that uses it has done so already.
    stats = sys.modules.get("scipy.stats")
    of_scipy = (ours for name, ours in _OF_SCIPY.items() if function is getattr(stats, name, ours))
    return next(of_scipy, _BY_IDENTITY.get(id(function)))
