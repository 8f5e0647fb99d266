"""Reads users' columns and variables as formula values, whatever their dtype."""

import datetime
import re
from functools import cached_property
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import DataError
from formulacv.formula import dates
from formulacv.formula.hints import doubtful_levels, missing_column, refuse_numbers_held_as_text
from formulacv.formula.values import Factor, Logical, Matrix, Value, array_of, label, text_factor
from formulacv.user_data import as_frame, as_series, check_alignment, is_polars

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DAY = pd.Timedelta(days=1)


class Source:
    """A snapshot of the user's data. Without a frame, the first free vector sets the rows."""

    def __init__(self, data: Any, argument: str = "data") -> None:
        self.has_rows = data is not None
        self.frame = as_frame(data, argument) if self.has_rows else pd.DataFrame()
        self.index, self._labels = self.frame.index, self.frame.columns

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self.frame.columns.tolist()))

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions

    def __contains__(self, name: str) -> bool:
        return name in self._labels or name in self._positions

    def _position(self, name: str) -> int:
        # pandas finds a unique text label at once; the table of names is for all other cases.
        if name in self._labels and type(found := self._labels.get_loc(name)) is int:
            return found
        if name not in self._positions:
            raise DataError(missing_column(name, self.frame))
        if (copies := len(self._positions[name])) > 1:
            raise DataError(
                f"the data has {copies} columns named {name!r}. Rename them, "
                "or keep the first with data.loc[:, ~data.columns.duplicated()]."
            )
        return self._positions[name][0]

    def series(self, name: str) -> pd.Series:
        return self.frame.iloc[:, self._position(name)]

    def array(self, name: str) -> Any:
        # Making a Series takes longer than all the arithmetic on a small column.
        return self.frame._get_column_array(self._position(name))

    def column(self, name: str) -> Value:
        array = self.array(name)
        if isinstance(array, np.ndarray) and array.dtype.kind in "fiu":
            return array.astype(float, copy=False)
        if isinstance(array, pd.Categorical):
            return _declared_factor(array)
        return read_series(self.series(name), name)

    def has_rows_of(self, other: pd.DataFrame) -> bool:
        """Whether `other` holds the same rows in order, though a few columns may be edited."""
        if len(other) != len(self.frame):
            return False
        shared = self.frame.columns.intersection(other.columns)
        ours, theirs = (each[shared].reset_index(drop=True) for each in (self.frame, other))
        return 2 * sum(ours[name].equals(theirs[name]) for name in shared) > len(shared)

    def check_rows(self, value: Any, name: str) -> None:
        """Check that a vector from outside the frame has one value for each row."""
        if not self.has_rows:
            labelled = isinstance(value, (pd.Series, pd.DataFrame))
            self.index, self.has_rows = value.index if labelled else pd.RangeIndex(len(value)), True
        check_alignment(value, self.index, name)

    def per_row(self, value: Any, name: str) -> pd.Series:
        """An argument such as `weights`: a column's name, or a vector."""
        if isinstance(value, str):
            if value not in self and re.search(r"[/*^()]", value):
                raise DataError(
                    f"{name}={value!r} is not a column's name. Pass the values, as in 1 / data.x."
                )
            return self.series(value if value in self else value.lstrip("~ "))  # R's cluster = ~g
        series = as_series(value, name)
        self.check_rows(value, name)
        return series


def _declared_factor(array: Any) -> Factor:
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
    held = pd.api.types.infer_dtype(series, skipna=True) if dtype.kind == "O" else None
    if dtype.kind in "bfiu" or held in _NUMERIC or held == "boolean":
        values = series.to_numpy(dtype=float, na_value=np.nan)
        return Logical(values) if dtype.kind == "b" or held == "boolean" else values
    if dtype.kind == "M" or held in ("date", "datetime", "datetime64"):
        return dates.days_since_1970(series)
    if dtype.kind == "m" or held == "timedelta":
        return (pd.to_timedelta(series) / _DAY).to_numpy(float, na_value=np.nan)
    try:
        codes, distinct = pd.factorize(series)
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
        values = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{name} must hold only numbers ({error}). Code its factors with model_matrix, "
            "or name its columns in a formula."
        ) from None
    return Matrix(values, list(map(str, value.columns))) if labelled else Matrix.numbered(values)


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
