"""The tracer: it computes a plain statistic such as ``d.x[i].mean()`` for a block of resamples.

Selecting rows with pandas costs a hundred times as much as averaging them. If a function's bytecode
shows that it can only select columns, do arithmetic and summarise, it has no side effects, and is
called once with stand-ins: `d.x` is a column not yet sampled, `i` is a whole block of draws,
`d.x[i]` has a row for each resample, and `.mean()` reduces those rows. The stand-ins raise on
anything else, and the caller then loops as usual.
"""

import dis
from collections.abc import Callable, Collection
from functools import partial, partialmethod
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin

_SUMMARIES = ("mean", "sum", "median", "std", "var", "min", "max", "quantile")
_FUNCTIONS = {getattr(np, name): name for name in _SUMMARIES}
_ATTRIBUTES = {
    *_SUMMARIES,
    *("cov", "corr", "corrcoef", "sqrt", "log", "exp", "abs"),
    *("iloc", "loc", "values", "to_numpy"),
}
_BUILTINS = {"len": len, "abs": abs, "float": lambda summary: summary * 1.0}
_HARMLESS_CHANGES = ("STORE_FAST", "STORE_FAST_LOAD_FAST", "STORE_FAST_STORE_FAST")


def without_side_effects(function: Any, columns: Collection[Any]) -> Callable[..., Any] | None:
    """The function, ready for stand-ins, if its code can do nothing but compute; else None."""
    if isinstance(function, partial):
        inner = without_side_effects(function.func, columns)
        plain = inner and not function.args and all(map(_is_inert, function.keywords.values()))
        return partial(inner, **function.keywords) if inner and plain else None
    if any(function is known for known in _FUNCTIONS):
        return function
    if not isinstance(function, FunctionType) or function.__code__.co_exceptiontable:
        return None
    try:
        used = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # a cell may still be empty
        return None
    used += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    namespace: dict[str, Any] = {}
    for step in dis.get_instructions(function):
        name = step.argval
        if step.opname.startswith(("STORE", "DELETE", "IMPORT", "MAKE_FUNCTION")):
            if step.opname not in _HARMLESS_CHANGES:
                return None
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            if name not in _ATTRIBUTES and (name not in columns or hasattr(pd.DataFrame, name)):
                return None
        elif step.opname == "LOAD_GLOBAL" and name in function.__globals__:
            namespace[name] = function.__globals__[name]
            used.append(namespace[name])
        elif step.opname == "LOAD_GLOBAL":
            if name not in _BUILTINS:
                return None
            namespace[name] = _BUILTINS[name]
    if not all(map(_is_inert, used)):
        return None
    twin = FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def _is_inert(value: Any) -> bool:
    known = value is np or value is None or any(value is function for function in _FUNCTIONS)
    return known or isinstance(value, (int, float, str, np.number))


def of_block(function: Callable[..., Any], data: Any, takes_index: bool, draws: np.ndarray) -> Any:
    """What the function returns, with an array over the rows of `draws` for each number."""
    whole, index = _Unsampled(data), _Index(draws)
    # Whatever would warn is left to the usual loop, which counts the warnings.
    with np.errstate(all="raise"):
        value = function(whole, index) if takes_index else function(whole.iloc[index])
    if isinstance(value, dict):
        return {key: _Values.one_each(member) for key, member in value.items()}
    return [
        _Values.one_each(member) for member in (value if type(value) in (list, tuple) else [value])
    ]


class _StandIn:
    """Python would quietly answer these for any object."""

    def _refuse(self, *other: Any) -> Any:
        raise TypeError("a stand-in has no value")

    __eq__ = __ne__ = __bool__ = __iter__ = _refuse


class _Index(_StandIn):
    def __init__(self, draws: np.ndarray) -> None:
        self.draws = draws

    def __len__(self) -> int:
        return self.draws.shape[1]


class _Unsampled(_StandIn):
    """Data whose rows, or whose column, are yet to be chosen."""

    def __init__(self, data: Any, index: _Index | None = None) -> None:
        self._data, self._index = data, index

    def __len__(self) -> int:
        return len(self._data if self._index is None else self._index)

    def __getattr__(self, name: str) -> Any:
        if name in ("iloc", "loc"):
            return self
        if name in ("values", "to_numpy"):
            if not isinstance(getattr(self._data, "values", self._data), np.ndarray):
                raise TypeError("an extension array has summaries of its own")
            plain = _Unsampled(np.asarray(self._data), self._index)
            return plain if name == "values" else lambda: plain
        return self[name]

    def __getitem__(self, key: Any) -> Any:
        data, index = self._data, self._index
        if isinstance(key, tuple):
            return self[key[0]][key[1]]
        if isinstance(key, _Index) and index is None:
            index = key
        elif isinstance(key, str) and isinstance(data, pd.DataFrame):
            data = data[key]
        else:
            raise TypeError("not a column or the index")
        if index is None or data.ndim > 1:
            return _Unsampled(data, index)
        if type(data) not in (np.ndarray, pd.Series) or data.dtype not in (float, np.int64, bool):
            raise TypeError("not plain numbers")
        return _Values(np.asarray(data).take(index.draws), isinstance(data, pd.Series))


class _Values(NDArrayOperatorsMixin):
    """A row for each resample: a column's values, or one summary of them if `_is_summary`."""

    def __init__(self, rows: np.ndarray, is_pandas: bool, is_summary: bool = False) -> None:
        self._rows, self._is_pandas, self._is_summary = rows, is_pandas, is_summary

    @staticmethod
    def one_each(value: Any) -> np.ndarray:
        if not value._is_summary:
            raise TypeError("not a summary")
        return value._rows[:, 0]

    def __len__(self) -> int:
        return self._rows.shape[1]

    def __bool__(self) -> bool:
        raise TypeError("each resample has its own answer")

    def to_numpy(self) -> "_Values":
        return _Values(self._rows, False, self._is_summary)

    values = property(to_numpy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> "_Values":
        ours = [value for value in inputs if isinstance(value, _Values)]
        numbers = [value for value in inputs if isinstance(value, (int, float, np.number))]
        if method != "__call__" or ufunc.signature or len(ours) + len(numbers) < len(inputs):
            raise TypeError("not arithmetic")
        rows = ufunc(*(value._rows if isinstance(value, _Values) else value for value in inputs))
        return _Values(rows, any(v._is_pandas for v in ours), all(v._is_summary for v in ours))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.cov, np.corrcoef):
            return _covariances(*args, scaled=function is np.corrcoef, **kwargs)
        return self._summary(function, *args[1:], **kwargs)

    def cov(self, other: "_Values", *, scaled: bool = False) -> "_Values":
        # pandas would align an unsampled column by label.
        if not (isinstance(other, _Values) and other._is_pandas):
            raise TypeError("not two resampled Series")
        return _covariances(self, other, scaled=scaled)[0, 1]

    corr = partialmethod(cov, scaled=True)

    def _method(self, name: str, *args: Any, **kwargs: Any) -> "_Values":
        if self._is_pandas and name in ("std", "var"):
            kwargs.setdefault("ddof", 1)
        return self._summary(getattr(np, name), *args, **kwargs)

    def _summary(self, function: Any, *args: Any, **kwargs: Any) -> "_Values":
        if function not in _FUNCTIONS or self._is_summary or set(kwargs) - {"ddof", "q"}:
            raise TypeError("not a known summary")
        if len(self) < 2 or (args and function is not np.quantile):
            raise TypeError("not a plain summary")
        rows = function(self._rows, *args, axis=1, keepdims=True, **kwargs)
        # pandas would skip missing values.
        if rows.ndim != 2 or np.isnan(rows).any():
            raise TypeError("not one number for each resample")
        return _Values(rows, False, is_summary=True)


def _covariances(x: Any, y: Any, *, scaled: bool) -> dict[Any, Any]:
    """The cells of two columns' covariance or correlation matrix, under [i, j] and [i][j]."""
    if any(isinstance(c, _Unsampled) and c._index is not None for c in (x, y)):
        raise TypeError("not a column")
    columns = [np.asarray(c._data)[None] if isinstance(c, _Unsampled) else c._rows for c in (x, y)]
    if any(rows.shape[1:] != (len(x),) or rows.dtype == object for rows in columns) or len(x) < 2:
        raise TypeError("not two columns")
    centred = np.broadcast_arrays(*(rows - rows.mean(axis=1, keepdims=True) for rows in columns))
    matrix = np.array([[np.einsum("ij,ij->i", a, b) for b in centred] for a in centred])
    if np.isnan(matrix).any():
        raise TypeError("pandas would skip missing values")
    spreads = np.sqrt([matrix[0, 0], matrix[1, 1]])
    matrix = (matrix / spreads / spreads[:, None]).clip(-1, 1) if scaled else matrix / (len(x) - 1)
    rows = [[_Values(cell[:, None], False, is_summary=True) for cell in row] for row in matrix]
    return {(i, j): rows[i][j] for i in (0, 1) for j in (0, 1)} | dict(enumerate(rows))


for _name in _SUMMARIES:
    setattr(_Values, _name, partialmethod(_Values._method, _name))
