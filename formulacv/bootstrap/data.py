"""The data that a statistic sees: a private copy, whose rows are known by position."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, did_you_mean
from formulacv.formula.columns import Source, read_series, sorted_codes
from formulacv.formula.hints import numbers_held_as_text
from formulacv.formula.values import Factor
from formulacv.user_data import as_frame, as_series, is_polars

PANDAS = (pd.DataFrame, pd.Series)


def own_data(data: Any, name: str = "data") -> Any:
    """A copy of `data` as a frame or Series on a RangeIndex, an array, or a dict of arrays."""
    if getattr(getattr(data, "dtype", None), "names", None):  # a record array
        data = as_frame(data, name)
    if is_polars(data):
        data = as_series(data, name) if hasattr(data, "dtype") else as_frame(data, name)
    if isinstance(data, PANDAS):
        data = data.copy()
        data.index = pd.RangeIndex(len(data))
    elif isinstance(data, (pd.Index, pd.api.extensions.ExtensionArray)):
        data = pd.Series(data, copy=True)
    elif isinstance(data, Mapping):
        data = _own_columns(data, name)
    elif isinstance(data, np.ndarray) and data.ndim:
        data = data.copy()
    elif isinstance(data, Iterable) and not isinstance(data, (str, bytes, set, np.ndarray)):
        data = _as_array(data, name)
    else:
        raise ArgumentTypeError(
            f"{name} must be a data frame, a Series, an array or a list, not {shown(data)}."
        )
    if not row_count(data):
        raise DataError(f"{name} has no rows, so there is nothing to resample.")
    return data


def _own_columns(columns: Mapping[Any, Any], name: str) -> Any:
    own = {key: own_data(values, f"{name}[{key!r}]") for key, values in columns.items()}
    lengths = {key: row_count(values) for key, values in own.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"the members of {name} must have the same length, not {lengths}.")
    is_table = all(np.ndim(values) == 1 for values in own.values())
    return own_data(as_frame(columns, name), name) if is_table else own


def _as_array(data: Iterable[Any], name: str) -> np.ndarray:
    items = list(data)
    vectors = all(isinstance(item, (np.ndarray, *PANDAS)) for item in items)
    if isinstance(data, tuple) and items and vectors:
        raise ArgumentTypeError(
            f"{name} is a tuple of {len(items)} arrays, which would be resampled as {len(items)} "
            "rows. Pass a data frame or a dict of arrays; for separate samples, join them and "
            "pass strata=."
        )
    try:
        array = np.array(items)
    except ValueError:
        return np.fromiter(items, dtype=object, count=len(items))
    # numpy would turn the numbers in a row of mixed values into text.
    return np.array(items, dtype=object) if array.dtype.kind == "U" else array


def row_count(data: Any) -> int:
    return row_count(next(iter(data.values()))) if isinstance(data, dict) else len(data)


def take_rows(data: Any, rows: np.ndarray) -> Any:
    """The given rows, as new data of the same kind."""
    if isinstance(data, np.ndarray):
        return data[rows]
    if isinstance(data, dict):
        return {key: take_rows(values, rows) for key, values in data.items()}
    taken = data.take(rows)
    taken.index = data.index if len(rows) == len(data) else pd.RangeIndex(len(rows))
    return taken


def copy_of(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: copy_of(values) for key, values in data.items()}
    return data.copy()


def same_data(one: Any, other: Any) -> bool:
    """Whether two copies of the data hold the same values under the same names."""
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same_data(one[key], other[key]) for key in one)
    if isinstance(one, PANDAS):
        return bool(one.equals(other))
    return one.shape == other.shape and one.tobytes() == other.tobytes()


def text_complaint(data: Any) -> str | None:
    """What is wrong with the first column whose numbers are held as text, if there is one."""
    if isinstance(data, dict) or np.ndim(data) > 2:
        return None
    for name, series in pd.DataFrame(data).select_dtypes(["object", "string"]).items():
        with suppress(DataError):
            column = read_series(series, str(name))
            if isinstance(column, Factor) and (doubt := numbers_held_as_text(str(name), column)):
                return doubt.partition(" If they are labels")[0]
    return None


def group_codes(name: str, value: Any, data: Any) -> np.ndarray:
    """Number each row's group, in the groups' sorted order; `value` is a column or a vector."""
    if isinstance(value, str) and isinstance(data, pd.DataFrame):
        value = Source(data).per_row(value, name)
    elif isinstance(value, str):
        columns = list(data) if isinstance(data, dict) else []
        if value not in columns:
            hint = did_you_mean(value, columns) or " Pass a column's name or a value for each row."
            raise ArgumentError(f"{name}={value!r} is not a column of the data.{hint}")
        value = data[value]
    labels, n = own_data(value, name), row_count(data)
    if np.shape(labels) != (n,):
        raise ArgumentError(
            f"{name} needs one value for each of the {n} rows, not shape {np.shape(labels)}."
        )
    return sorted_codes(pd.Series(labels), name)
