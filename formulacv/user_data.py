"""Users' tables and per-row arguments, as pandas objects."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.errors import ArgumentError, ArgumentTypeError

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
_REMEDIES = {
    "str": "Read the file first, with pandas.read_csv.",
    "Series": "Double the brackets: data.iloc[[0]] is one row, and data[['x']] one column.",
    "ndarray": "Name its columns, with pd.DataFrame(array, columns=[...]).",
    "list": "Make it a frame, with pd.DataFrame(rows).",
    "LazyFrame": "Call its collect() first.",
    "Table": "Call its to_pandas() first.",
}


def is_polars(data: Any) -> bool:
    return type(data).__module__.partition(".")[0] == "polars"


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """`data` as a frame of our own, which later edits to the original cannot reach."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=not _COPIES_ON_WRITE)
    if is_polars(data) and hasattr(data, "get_columns"):
        return pd.DataFrame({column.name: _from_polars(column) for column in data.get_columns()})
    if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
        try:
            if isinstance(data, Mapping) and all(map(np.isscalar, data.values())):
                return pd.DataFrame([data])
            return pd.DataFrame(dict(data) if isinstance(data, Mapping) else data, copy=True)
        except (ValueError, TypeError) as error:
            raise ArgumentError(
                f"{name} must hold one-dimensional columns of one length ({error})."
            ) from None
    kind = "str" if isinstance(data, PurePath) else type(data).__name__
    remedy = f" {_REMEDIES[kind]}" if kind in _REMEDIES else ""
    raise ArgumentTypeError(
        f"{name} must be a pandas or Polars frame or a dict of columns, not {shown(data)}.{remedy}"
    )


def _from_polars(column: Any) -> Any:
    # Only an Enum declares an order of levels; a Polars Categorical is plain text.
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list())
    return column.to_numpy()


def as_series(value: Any, name: str) -> pd.Series:
    """A copy of a vector argument."""
    if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
        value = value.iloc[:, 0]
    if is_polars(value) and hasattr(value, "dtype"):
        value = _from_polars(value)
    if isinstance(value, np.ndarray) and value.shape[1:] == (1,):
        value = np.asarray(value)[:, 0]
    if isinstance(value, (pd.Series, pd.Index, list, tuple, range)) or np.ndim(value) == 1:
        return pd.Series(value, copy=True)
    raise ArgumentTypeError(f"{name} must be a vector with one value a row, not {shown(value)}.")


def check_alignment(value: Any, index: pd.Index, name: str) -> None:
    """Refuse a vector that is the wrong length, or whose labels contradict its positions."""
    if len(value) != len(index):
        raise ArgumentError(
            f"{name} has {len(value):,} values, but the data has {len(index):,} rows. "
            "Give one value for each row."
        )
    labelled = isinstance(value, (pd.Series, pd.DataFrame))
    if labelled and not value.index.equals(index) and value.index.isin(index).all():
        raise ArgumentError(
            f"{name} has the data's row labels in another order, so it is unclear which value "
            "belongs to which row. Use .loc[data.index] to match by label, or .to_numpy() to "
            "match by position."
        )


def as_positions(value: Any, index: pd.Index, name: str) -> np.ndarray:
    """Row positions from positions (repeats allowed) or from a mask."""
    n = len(index)
    if isinstance(value, slice):
        return np.arange(n)[value]
    if isinstance(value, str):
        raise ArgumentTypeError(
            f"{name} takes positions or a mask, not text. Compute it first, as in data['x'] > 2."
        )
    if isinstance(value, tuple) and len(value) == 1 and np.ndim(value[0]) == 1:
        value = value[0]  # as np.where gives it
    positions = value
    if not (isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "i"):
        series = as_series(value, name)
        if pd.api.types.infer_dtype(series, skipna=True) == "boolean":
            check_alignment(value, index, name)
            return np.flatnonzero(series.astype("boolean").to_numpy(bool, na_value=False))
        numeric = pd.api.types.is_numeric_dtype(series)
        if len(series) and not (numeric and series.notna().all() and (series % 1 == 0).all()):
            raise ArgumentTypeError(f"{name} must hold row positions, or True and False.")
        positions = series.to_numpy(float).clip(-1, 2**53)
        if isinstance(value, pd.Index) and not index.equals(pd.RangeIndex(n)):
            raise ArgumentError(
                f"{name} takes positions, but was given row labels. Pass data.index.isin(labels)."
            )
    positions = positions.astype(np.intp)
    # Seen as unsigned, a negative position is a huge one: a single pass finds both faults.
    if len(positions) and positions.view(np.uintp).max() >= n:
        if positions.min() < 0:
            raise ArgumentError(
                f"{name} holds negative positions. R's -train means 'all but these'; "
                f"in Python write np.setdiff1d(range({n}), train)."
            )
        raise ArgumentError(
            f"{name} holds position {positions.max()}, but the {n:,} rows run from 0 to {n - 1}. "
            "Positions start at 0, so subtract 1 from R's."
        )
    return positions
