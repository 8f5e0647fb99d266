"""Reads users' columns and variables as formula values, whatever their dtype."""

import datetime
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import DataError
from formulacv.formula import dates
from formulacv.formula.hints import doubtful_levels, refuse_numbers_held_as_text
from formulacv.formula.values import Factor, Logical, Matrix, Value, array_of, label, text_factor
from formulacv.user_data import as_frame, as_series, is_plain_vector, is_polars

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DAY = pd.Timedelta(days=1)


def _declared_factor(array: pd.Categorical) -> Factor:
    """pandas orders value labels and intervals, where R does not, so these still get dummies."""
    codes = array.codes.astype(np.intp)
    return Factor.of(codes, array.categories.tolist(), ordered=bool(array.ordered))


def read_series(series: pd.Series, name: str) -> Value:
    """A column as numbers, logicals or a factor. Dates count days since 1970, as in R."""
    try:
        return _read_series(series, name)
    except DataError:
        raise
    except (OverflowError, ValueError) as error:
        raise DataError(
            f"column {name!r} cannot be read ({error}). Convert it to plain numbers or dates."
        ) from None


def _read_series(series: pd.Series, name: str) -> Value:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _declared_factor(series.array)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        return series.values.astype(float, copy=False)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        # An Arrow dictionary is a categorical, and converts to one.
        return _declared_factor(series.array.__arrow_array__().to_pandas().array)
    held = pd.api.types.infer_dtype(series, skipna=True) if dtype.kind == "O" else None
    if dtype.kind in "bfiu" or held in _NUMERIC or held == "boolean":
        values = series.to_numpy(dtype=float, na_value=np.nan)
        return Logical(values) if dtype.kind == "b" or held == "boolean" else values
    if dtype.kind == "M" or held in ("date", "datetime", "datetime64"):
        return dates.days_since_1970(series)
    if dtype.kind == "m" or held == "timedelta":
        return (pd.to_timedelta(series) / _DAY).to_numpy(float, na_value=np.nan)
    try:
        codes, distinct = pd.factorize(series.values)
    except (TypeError, NotImplementedError):
        distinct = None
    if distinct is None or dtype.kind == "c":
        raise DataError(
            f"column {name!r} holds values such as {series.dropna().iloc[0]!r}, which are neither "
            "real numbers nor labels. Give each row a single number or label."
        )
    distinct = distinct.tolist()
    # Mixed kinds of missing value make pandas call a column of numbers "mixed".
    if all(isinstance(value, Real) for value in distinct):
        return np.array([*distinct, np.nan], dtype=float)[codes]
    return text_factor(codes, [label(value) for value in distinct])


def read_object(value: Any, name: str) -> Value | None:
    """A copy of a Python value as a formula value, or `None` if it is no vector or matrix."""
    if is_plain_vector(value):
        return value.astype(float)
    if type(value) in (int, float) and not abs(value) > 1e308:
        return np.array([value], dtype=float)
    if isinstance(value, (type, ModuleType)):
        return None
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if np.isscalar(value) or isinstance(value, (datetime.date, datetime.timedelta)):
        value = [value]
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=str)
    if is_polars(value) and hasattr(value, "columns"):
        value = as_frame(value, name)
    if isinstance(value, pd.DataFrame) or getattr(value, "ndim", None) == 2:
        return read_matrix(value, name)
    if isinstance(value, (list, tuple, range)) or len(getattr(value, "shape", ())) == 1:
        return read_series(as_series(value, name), name)
    return None


def read_matrix(value: Any, name: str) -> Matrix:
    """A copy of a table of numbers."""
    if type(value).__module__.startswith("scipy.sparse"):
        raise DataError(f"{name} is a sparse matrix. Make it dense, with {name}.toarray().")
    labelled = isinstance(value, pd.DataFrame)
    if labelled and any(dtype.kind not in "biuf" for dtype in set(value.dtypes)):
        columns = [_numeric_column(series, str(key), name) for key, series in value.items()]
        return Matrix(np.column_stack(columns), list(map(str, value.columns)))
    try:
        values = value.to_numpy(float, na_value=np.nan) if labelled else value
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        values = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{name} must hold only numbers ({error}). Code its factors with model_matrix, "
            "or name its columns in a formula."
        ) from None
    if not labelled:
        return Matrix.numbered(values)
    return Matrix(values, list(map(str, value.columns.tolist())))


def _numeric_column(series: pd.Series, name: str, table: str) -> np.ndarray:
    column = read_series(series, name)
    refuse_numbers_held_as_text(name, column)
    if isinstance(column, Factor):
        raise DataError(
            f"{table} must hold only numbers, but column {name!r} holds labels. Code its factors "
            "with model_matrix, or name its columns in a formula."
        )
    return array_of(column)


def to_python(value: Any, per_row: bool) -> Any:
    """A formula value as a user's function would expect it."""
    if isinstance(value, Matrix):
        return value.values.copy()
    if isinstance(value, Factor):
        series = pd.Series(pd.Categorical.from_codes(value.values, value.levels, value.ordered))
        if value.levels and isinstance(value.levels[0], pd.Timestamp):
            series = series.astype(series.cat.categories.dtype)
        elif value.text or not per_row:
            series = series.astype(object)
    elif isinstance(value, Logical):
        series = pd.Series(value.values).astype("boolean" if np.isnan(value.values).any() else bool)
    elif isinstance(value, np.ndarray):
        whole = not per_row and ((abs(value) < 2**53) & (value == np.round(value))).all()
        series = pd.Series(value.astype(int) if whole else value, copy=True)
    else:
        return value
    if per_row:
        return series
    return series.tolist()[0] if len(series) == 1 else series.to_numpy()


def sorted_codes(labels: pd.Series, name: str) -> np.ndarray:
    """Number the distinct labels from 0, in the order of R's levels."""
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind == "i" and len(labels):
        ids = labels.to_numpy(np.int64)
        if int(ids.max()) - int(lowest := ids.min()) < 4 * len(ids):  # counting beats hashing
            places = (np.bincount(ids := ids - lowest) > 0).cumsum() - 1
            return ids if places[-1] == len(places) - 1 else places.take(ids)
    # Whole numbers stay as they are, since long ids would collide as floats.
    values: Any = labels if labels.dtype.kind in "biufmM" else read_series(labels, name)
    if isinstance(values, Factor):
        column = name if labels.name is None else str(labels.name)
        if values.text and (doubt := doubtful_levels(column, values, "make it a categorical")):
            raise DataError(doubt)
        values = np.where(values.values < 0, np.nan, values.values)
    codes, n = pd.factorize(getattr(values, "values", values), sort=True)[0], len(labels)
    if codes.min() < 0:
        raise DataError(
            f"{name} is missing in {(codes < 0).sum()} of {n} rows, first at position "
            f"{codes.argmin()}. Drop those rows or give them a value."
        )
    return codes
