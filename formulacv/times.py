"""The order of rows in time, for the resampling that depends on it."""

import re

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError, listing
from formulacv.user_data import PANDAS

TIME_NAMES = ("year", "date", "time")
# Text sorts in time only if the year comes first: 2020-01-31, 1957Q1, 1957:01, 1957m12.
_YEAR_FIRST = re.compile(r"\s*\d{4}([-/:. TQqMm]+\d+)*\s*")
# Whatever its column is called, such text is a date or a period, and no code or range of years.
_DATE_AS_TEXT = re.compile(r"\s*(1[6-9]|20)\d\d([-/]\d\d?[-/]\d\d?\b|[- ]?[QqMm]\d\d?$|-0[1-9]$)")


def holds_dates(values: pd.Series | pd.Index) -> bool:
    kind = values.dtype.kind
    inferred = kind == "O" and pd.api.types.infer_dtype(values, skipna=True)
    return kind == "M" or inferred in ("date", "datetime", "datetime64")


def _holds_dates_or_periods(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.PeriodDtype) or holds_dates(values)


def is_dated(values: pd.Series) -> bool:
    if values.dtype.kind == "O" and isinstance(first := next(iter(values.dropna()), None), str):
        return bool(_DATE_AS_TEXT.match(first))
    return _holds_dates_or_periods(values)


def ranks_in_time(values: pd.Series) -> np.ndarray | None:
    """Number the distinct times from 0, with -1 for a gap; `None` if their order is unknown."""
    if values.dtype.kind in "iufmM" or getattr(values.dtype, "ordered", False):
        return pd.factorize(values, sort=True)[0]
    codes, distinct = pd.factorize(values)
    keys = pd.Series(
        np.asarray(distinct) if values.dtype == "category" else distinct
    ).infer_objects()
    if keys.dtype.kind not in "iufm" and not _holds_dates_or_periods(keys):
        if not all(isinstance(text, str) and _YEAR_FIRST.fullmatch(text) for text in keys):
            return None
        keys = keys.map(lambda text: re.sub(r"\d+", lambda n: n[0].zfill(6), text.strip()))
    return np.append(pd.factorize(keys, sort=True)[0], -1)[codes]


def time_columns(
    table: pd.DataFrame, index: pd.Index, names: tuple[str, ...]
) -> dict[str, pd.Series]:
    """The columns and levels of the index that hold dates, or have one of `names`."""
    is_plain = isinstance(index, pd.RangeIndex) and index.name is None
    levels = (pd.Series(index.get_level_values(k)) for k in range(index.nlevels) if not is_plain)
    wanted = [
        position
        for position, (name, dtype) in enumerate(zip(table.columns.tolist(), table.dtypes.tolist()))
        if dtype.kind in "MO" or str(name).lower() in names
    ]
    return {
        "the index" if column.name is None else str(column.name): column
        for column in (*levels, *(table.iloc[:, position] for position in wanted))
        if is_dated(column) or str(column.name).lower() in names
    }


def times_out_of_order(
    table: pd.DataFrame,
    index: pd.Index,
    rows: np.ndarray | slice,
    names: tuple[str, ...] = TIME_NAMES,
) -> list[str]:
    """The times that show some `rows`, which ascend, to be out of order.

    One ascending time will do, since another may be a date of birth, say. But that excuses
    neither dates in the index, nor a finer form of itself, as a date is of its year.
    """
    times = time_columns(table, index, names)
    if all(
        column.dtype.kind != "O" and column.is_monotonic_increasing for column in times.values()
    ):
        return []
    times = {name: column.iloc[rows] for name, column in times.items()}
    ranks = {name: ranks_in_time(column) for name, column in times.items() if column.nunique() > 1}
    ascending = {name: rank for name, rank in ranks.items() if rank is not None and _ascends(rank)}
    in_index = {"the index" if name is None else str(name) for name in index.names}

    def is_excused(name: str, rank: np.ndarray | None) -> bool:
        if name in ascending or rank is None or not ascending:
            return bool(ascending)
        order = rank.argsort(kind="stable")[(rank < 0).sum() :]
        is_finer = any(_ascends(coarse[order]) for coarse in ascending.values())
        return not (is_finer or name in in_index and is_dated(times[name]))

    return [name for name, rank in ranks.items() if not is_excused(name, rank)]


def _ascends(ranks: np.ndarray) -> bool:
    return bool((np.diff(ranks[ranks >= 0]) >= 0).all())


def refuse_dates_out_of_order(series: object, labels: pd.Index | None) -> None:
    """Refuse a series whose neighbouring rows are not neighbours in time."""
    if isinstance(series, PANDAS):
        table, index = pd.DataFrame(series), series.index if labels is None else labels
        if dates := times_out_of_order(table, index, slice(None), names=("year", "date")):
            raise ArgumentError(
                f"the rows are not in the order of {listing(dates)}, so they are not one series. "
                "Sort them first, with sort_index() or sort_values()."
            )
