"""Users' tables and per-row arguments, as pandas objects."""

from collections.abc import Mapping, Sized
from pathlib import PurePath
from typing import Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import shown
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.realignment import are_the_drawn_rows, is_numbered, is_resampling, is_the_draw

# Polars frames and Series also do; they have no type here, since Polars is optional.
Data: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike] | np.ndarray
# A value for each row of the data, or the name of a column.
PerRow: TypeAlias = str | pd.Series | ArrayLike

Table = TypeVar("Table", pd.DataFrame, pd.Series, np.ndarray)

PANDAS = (pd.DataFrame, pd.Series)
COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
# A resample of more rows than this is all 0s and 1s less than once in 1e10.
_FEW_ROWS = 12
_REMEDIES = {
    "str": "Read the file first, with pandas.read_csv.",
    "Series": "Double the brackets: data.iloc[[0]] is one row, and data[['x']] one column.",
    "ndarray": "Name its columns, with pd.DataFrame(array, columns=[...]).",
    "list": "Make it a frame, with pd.DataFrame(rows).",
    "LazyFrame": "Call its collect() first.",
    "Table": "Call its to_pandas() first.",
}


def is_polars(data: object) -> bool:
    return type(data).__module__.partition(".")[0] == "polars"


def has_labels(data: object) -> bool:
    """Whether the rows of a table or vector came with labels, rather than just an order."""
    if isinstance(data, PANDAS):
        return True
    return isinstance(data, Mapping) and any(isinstance(each, PANDAS) for each in data.values())


def is_plain_vector(value: object) -> TypeGuard[np.ndarray]:
    """Whether it is a bare array of numbers, which needs no help from pandas to be read."""
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind in "fiu"


def plain_vectors(data: object) -> dict[str, np.ndarray] | None:
    """A copy of `data`, if it is a dict of such arrays, of one length and under text names."""
    if type(data) is not dict or not all(map(is_plain_vector, data.values())):
        return None
    if set(map(type, data)) != {str} or len(set(map(len, data.values()))) != 1:
        return None
    return {name: vector.copy() for name, vector in data.items()}


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """`data` as a frame of our own, which later edits to the original cannot reach."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=not COPIES_ON_WRITE)
    if is_polars(data) and hasattr(data, "get_columns"):
        return pd.DataFrame({column.name: _from_polars(column) for column in data.get_columns()})
    if isinstance(data, Mapping) and all(map(np.isscalar, data.values())):
        return pd.DataFrame([data])
    if isinstance(data, Mapping):
        data = {key: _from_polars(v) if is_polars(v) else v for key, v in data.items()}
        labelled = {key: v for key, v in data.items() if isinstance(v, pd.Series)}
        # pandas would match the Series by label, and the others by position to no one knows which.
        if len(labelled) < sum(map(pd.api.types.is_list_like, data.values())):
            for key, series in labelled.items():
                check_alignment(series, next(iter(labelled.values())).index, f"{name}[{key!r}]")
    elif not getattr(getattr(data, "dtype", None), "names", None):
        kind = "str" if isinstance(data, PurePath) else type(data).__name__
        raise ArgumentTypeError(
            f"{name} must be a pandas or Polars frame or a dict of columns, not {shown(data)}. "
            f"{_REMEDIES.get(kind, '')}".rstrip()
        )
    try:
        return pd.DataFrame(data, copy=True)
    except (ValueError, TypeError) as error:
        raise ArgumentError(
            f"{name} must hold one-dimensional columns of one length ({error})."
        ) from None


def _from_polars(column: Any) -> ArrayLike:
    kind = type(column.dtype).__name__
    # Only an Enum declares an order of levels; a Polars Categorical is plain text.
    if kind == "Enum":
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list())
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(zone).array
    if column.dtype.is_nested() or kind.endswith("Int128"):  # numpy has no such types
        return np.fromiter(column.to_list(), dtype=object, count=len(column))
    return column.to_numpy()


def as_series(value: Any, name: str) -> pd.Series:
    """A copy of a vector argument."""
    if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
        value = value.iloc[:, 0]
    if is_polars(value) and hasattr(value, "dtype"):
        value = _from_polars(value)
    if isinstance(value, np.ndarray) and value.shape[1:] == (1,):
        value = (value if np.ma.isMaskedArray(value) else np.asarray(value))[:, 0]
    if isinstance(value, (pd.Series, pd.Index, list, tuple, range)) or np.ndim(value) == 1:
        return pd.Series(value, copy=True)
    raise ArgumentTypeError(f"{name} must be a vector with one value a row, not {shown(value)}.")


def check_length(value: Sized, rows: int, name: str) -> None:
    if len(value) != rows:
        raise ArgumentError(
            f"{name} has {len(value):,} values, but the data has {rows:,} rows. "
            "Give one value for each row."
        )


def check_alignment(value: Sized, index: pd.Index, name: str) -> None:
    """The rule for every vector: a value for each row, under the rows' labels if it has any."""
    check_length(value, len(index), name)
    if isinstance(value, PANDAS) and not value.index.equals(index):
        if are_the_drawn_rows(value.index, index):
            return
        reordered = set(value.index) == set(index)
        remedy = "Use .loc[data.index] to match by label, or .to_numpy() to match by position."
        if is_resampling():
            remedy = (
                "Make it a column of the data; or resample first, with d = d.iloc[i], and compute "
                "it from d."
            )
        found = "the data's row labels in another order" if reordered else "other row labels"
        raise ArgumentError(
            f"{name} has {found}{'' if reordered else ' than the data'}, so it is unclear which "
            f"value belongs to which row. {remedy}"
        )


def as_positions(value: Any, index: pd.Index, name: str, labelled: bool = True) -> np.ndarray:
    """Row positions from positions (repeats allowed) or from a mask.

    `labelled` is false if `index` only numbers rows that came without labels.
    """
    n = len(index)
    if isinstance(value, slice):
        return np.arange(n)[value]
    if isinstance(value, str):
        raise ArgumentTypeError(
            f"{name} takes positions or a mask, not text. Compute it first, as in data['x'] > 2."
        )
    if isinstance(value, tuple) and len(value) == 1 and np.ndim(value[0]) == 1:
        value = value[0]  # as np.where gives it
    numbers = value
    if not (isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "i"):
        series = as_series(value, name)
        if pd.api.types.infer_dtype(series, skipna=True) == "boolean":
            return _masked(value, index, name, labelled)
        numeric = pd.api.types.is_numeric_dtype(series)
        numbers = series.to_numpy(float, na_value=np.nan) if numeric else np.full(len(series), 0.5)
        if isinstance(value, pd.Index) and not is_numbered(index):
            raise ArgumentError(
                f"{name} takes positions, but was given row labels. Pass data.index.isin(labels)."
            )
    if _is_zeros_and_ones(numbers, n) and not is_the_draw(value):
        if len(numbers) <= _FEW_ROWS:
            raise ArgumentError(
                f"{name} holds a 0 or a 1 for each row, which could be positions or a mask. For "
                f"a mask, pass ({name} == 1); for positions, take the rows with data.iloc[...]."
            )
        return _masked(value, index, name, labelled)
    return _checked_positions(numbers, n, name)


def _is_zeros_and_ones(numbers: np.ndarray, n: int) -> bool:
    if n <= 2 or len(numbers) < min(n, _FEW_ROWS + 1) or numbers[0] > 1:
        return False
    return bool(((numbers == 0) | (numbers == 1) | (numbers != numbers)).all())


def _masked(mask: Any, index: pd.Index, name: str, labelled: bool) -> np.ndarray:
    check_alignment(mask if labelled else range(len(mask)), index, name)
    return np.flatnonzero(as_series(mask, name).astype("boolean").to_numpy(bool, na_value=False))


def _checked_positions(numbers: np.ndarray, n: int, name: str) -> np.ndarray:
    if numbers.dtype.kind == "f":
        if not (np.isfinite(numbers).all() and (numbers % 1 == 0).all()):
            raise ArgumentTypeError(f"{name} must hold row positions, or True and False.")
        numbers = numbers.clip(-1, 2**53)
    positions = numbers.astype(np.intp)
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


def widened(data: Table) -> Table:
    """R has no narrow numbers, whose squares and sums wrap round or lose digits."""
    if isinstance(data, pd.DataFrame):
        for position, dtype in enumerate(data.dtypes):
            if _wider(dtype):
                data.isetitem(position, widened(data.iloc[:, position]))
    elif wider := _wider(data.dtype):
        too_large = data.dtype.kind == "u" and (data >= 2**63).any()
        return data if too_large else data.astype(wider)
    return data


def _wider(dtype: Any) -> str | None:
    narrow = dtype.kind == "u" or dtype.kind in "if" and getattr(dtype, "itemsize", 8) < 8
    name = "float64" if dtype.kind == "f" else "int64"
    # The nullable types, whose names have a capital, keep missing values.
    return (name if isinstance(dtype, np.dtype) else name.title()) if narrow else None
