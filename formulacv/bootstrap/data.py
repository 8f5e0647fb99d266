"""The data that a statistic sees: a private copy, whose rows are known by position."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, did_you_mean
from formulacv.formula.columns import read_series, sorted_codes
from formulacv.formula.hints import numbers_held_as_text
from formulacv.formula.source import Source
from formulacv.formula.values import Factor
from formulacv.realignment import is_numbered
from formulacv.user_data import (
    COPIES_ON_WRITE,
    PANDAS,
    as_frame,
    as_series,
    check_alignment,
    is_polars,
    widened,
)

# What a statistic is handed.
Sample: TypeAlias = pd.DataFrame | pd.Series | np.ndarray | dict[Any, Any]


_STACK_THEM = (
    "For separate samples, stack them and pass strata=: "
    "d = pd.DataFrame({'x': np.r_[a, b], 'g': np.repeat([0, 1], [len(a), len(b)])}); "
    "boot(d, statistic, R, strata='g')."
)


def row_labels(data: object) -> pd.Index | None:
    """The labels that the user's rows came with, if any."""
    members = data.values() if isinstance(data, Mapping) else [data]
    return next((member.index for member in members if isinstance(member, PANDAS)), None)


def own_data(data: Any, name: str = "data") -> Sample:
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
        data = _from_items(list(data), name)
    else:
        raise ArgumentTypeError(
            f"{name} must be a data frame, a Series, an array or a list, not {shown(data)}."
        )
    if not row_count(data):
        raise DataError(f"{name} has no rows, so there is nothing to resample.")
    return data if isinstance(data, dict) else widened(data)


def _own_columns(columns: Mapping[Any, Any], name: str) -> Any:
    own = {key: own_data(values, f"{name}[{key!r}]") for key, values in columns.items()}
    lengths = {key: row_count(values) for key, values in own.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(
            f"the members of {name} must have the same length, not {lengths}. {_STACK_THEM}"
        )
    if all(getattr(values, "ndim", 2) == 1 for values in own.values()):
        return own_data(as_frame(columns, name), name)
    if (labels := row_labels(columns)) is not None:
        for key, values in columns.items():
            check_alignment(values, labels, f"{name}[{key!r}]")
    return own


def _from_items(items: list[Any], name: str) -> Sample:
    """A list of values or of rows, which must not be a list of whole samples."""
    vectors = all(isinstance(item, (np.ndarray, *PANDAS)) or is_polars(item) for item in items)
    # Rows are as long as each other, and there are more of them than of columns.
    lists = all(isinstance(i, (list, tuple)) and all(isinstance(v, Real) for v in i) for i in items)
    uneven = lists and len({len(item) for item in items}) > 1
    if items and (
        vectors and all(map(np.ndim, items)) or uneven or lists and len(items[0]) > len(items)
    ):
        if len(items) == 1:
            return own_data(items[0], name)
        raise ArgumentTypeError(
            f"{name} is a list of {len(items)} samples, which would be resampled as {len(items)} "
            f"rows. {_STACK_THEM} For paired columns, pass a data frame; for rows, "
            f"np.array({name}); to draw whole groups, stack them and pass cluster=."
        )
    try:
        array = np.array(items)
    except ValueError:
        return np.fromiter(items, dtype=object, count=len(items))
    # numpy would turn the numbers in a row of mixed values into text.
    return np.array(items, dtype=object) if array.dtype.kind == "U" else array


def row_count(data: Sample) -> int:
    return row_count(next(iter(data.values()))) if isinstance(data, dict) else len(data)


def take_rows(data: Sample, rows: np.ndarray) -> Sample:
    """The given rows, as new data of the same kind."""
    if isinstance(data, np.ndarray):
        return data[rows]
    if isinstance(data, dict):
        return {key: take_rows(values, rows) for key, values in data.items()}
    taken = data.take(rows)
    taken.index = data.index if len(rows) == len(data) else pd.RangeIndex(len(rows))
    return taken


def copy_of(data: Sample) -> Sample:
    """A copy that a statistic may edit, as an R function may."""
    if isinstance(data, dict):
        return {key: copy_of(values) for key, values in data.items()}
    return data.copy(deep=not COPIES_ON_WRITE) if isinstance(data, PANDAS) else data.copy()


def shaped_like(data: Sample, made: Any) -> Any:
    """Simulated data in the form of the real, since x.var() divides by n - 1 only in pandas."""
    if isinstance(made, (np.ndarray, list, *PANDAS)) and not isinstance(data, dict):
        if isinstance(data, np.ndarray):
            return np.asarray(made) if np.ndim(made) == data.ndim else made
        if isinstance(made, PANDAS):
            return made if is_numbered(made.index) else made.reset_index(drop=True)
        if np.ndim(made) == 1 == data.ndim:
            return pd.Series(made, name=data.name)
        if data.ndim == 2 and np.shape(made)[1:] == data.shape[1:]:
            return pd.DataFrame(made, columns=data.columns)
    return made


def relabelled(data: Any, labels: pd.Index | None) -> Any:
    """pandas data under `labels`, if there are any; other data as it is."""
    return data.set_axis(labels) if labels is not None and isinstance(data, PANDAS) else data


def own_keywords(given: Mapping[str, Any], labels: pd.Index | None, n: int) -> dict[str, Any]:
    """A statistic's other arguments, with those that belong to the rows numbered like them."""
    own = dict(given)
    for name, value in given.items():
        if isinstance(value, (np.ndarray, *PANDAS)) and value.shape[:1] == (n,):
            # A frame of as many other rows, such as a test set, keeps its labels.
            if isinstance(value, pd.DataFrame) and (
                labels is None or not value.index.isin(labels).any()
            ):
                continue
            if labels is not None:
                check_alignment(value, labels, name)
            own[name] = own_data(value, name)
    return own


def same_data(one: Any, other: Any) -> bool:
    """Whether two copies of the data hold the same values under the same names."""
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same_data(one[key], other[key]) for key in one)
    if isinstance(one, PANDAS):
        return bool(one.equals(other))
    return one.shape == other.shape and one.tobytes() == other.tobytes()


def text_complaint(data: Sample) -> str | None:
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
    if (shape := getattr(labels, "shape", ())) != (n,):
        raise ArgumentError(f"{name} needs one value for each of the {n} rows, not shape {shape}.")
    return sorted_codes(pd.Series(labels), name)
