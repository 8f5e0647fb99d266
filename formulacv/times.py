"""The order of rows in time, for the resampling that depends on it."""

import re

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError, listing
from formulacv.user_data import PANDAS

_NAMES = ("year", "date", "time")
# Text sorts in time only if the year comes first: 2020-01-31, 1957Q1, 1957:01, 1957m12.
_YEAR_FIRST = re.compile(r"\s*\d{4}([-/:. TQqMm]+\d+)*\s*")
# Whatever its column is called, such text is a date or a period, and no code or range of years.
_DATE_AS_TEXT = re.compile(r"\s*(1[6-9]|20)\d\d([-/]\d\d?[-/]\d\d?\b|[- ]?[QqMm]\d\d?$|-0[1-9]$)")
# The parts of a year or a day recur within a coarser time, just as a panel's units do.
_CALENDAR = re.compile(
    r"(?i)q|qtr|m|mon|(quart|semest|half|season|mo?nth|w(ee)?k|day|hour|period).*"
)
_UNIT = re.compile(
    r"(?i)(.*[_. ])?(id|nr|unit|entity|state|county|country|city|region|firm|company|person|"
    r"individual|household|school|district|village|industry|ticker)([_. ]?(id|code|name|fips))?"
)


def holds_dates(values: pd.Series | pd.Index) -> bool:
    kind = values.dtype.kind
    inferred = kind == "O" and pd.api.types.infer_dtype(values, skipna=True)
    return kind == "M" or inferred in ("date", "datetime", "datetime64")


def _holds_dates_or_periods(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.PeriodDtype) or holds_dates(values)


def _is_dated(values: pd.Series) -> bool:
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


def ticks_of(times: pd.Series) -> np.ndarray | None:
    """Count distinct times in periods from the first; `None` if their order is unknown.

    The period is the longest that divides every interval, as in fixest. Where no calendar fits, as
    for trading days, the times are taken to be consecutive.
    """
    if (ranks := ranks_in_time(times)) is None:
        if (numbers := pd.to_numeric(times, errors="coerce")).hasnans:
            return None
        return ticks_of(numbers)
    if (counts := _on_a_calendar(times)) is None or len(times) < 2:
        return ranks
    counts = counts - counts.min()
    if (counts % 1).any():  # 1990.25, say
        counts = counts / np.diff(np.sort(counts)).min()
    whole = np.round(counts).astype(np.int64)
    is_regular = np.allclose(counts, whole, rtol=0.01 / len(times), atol=0.05)
    return whole // np.gcd.reduce(whole) if is_regular and whole.max() < 2**31 else ranks


def _on_a_calendar(times: pd.Series) -> np.ndarray | None:
    """The times as numbers, in a unit of which every period holds as many."""
    if times.dtype.kind in "iuf":
        return times.to_numpy(float)
    if isinstance(times.dtype, pd.PeriodDtype):
        return times.array.asi8.astype(float)
    if holds_dates(times):
        dates = pd.DatetimeIndex(times)
        months = (dates.year * 12 + dates.month).to_numpy(float)
        if len(np.unique(months)) == len(months):
            return months
        days = ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy().round()
        return days if len(np.unique(days)) == len(days) and not (days % 7).any() else None
    fields = times.astype(str).str.extract(r"^\s*(\d{4})(?:[-:/ ]?([QqMm]?)(\d\d?))?\s*$")
    if fields[0].hasnans:
        return None
    years, parts = fields[0].astype(float), fields[2].astype(float).fillna(1)
    return (
        (years * (4 if parts.max() <= 4 else 12) + parts).to_numpy() if parts.max() <= 12 else None
    )


def panel_levels(index: pd.Index) -> tuple[int, int] | None:
    """Which levels of an index are a unit and a time; `None` for others, such as year and month."""
    if index.nlevels != 2:
        return None
    first, second = (pd.Series(level) for level in index.levels)
    if not (_is_dated(first) or str(first.name).lower() in _NAMES):
        return 0, 1
    is_time = _is_dated(second) or str(second.name).lower() in _NAMES
    return None if is_time or _CALENDAR.fullmatch(str(second.name)) else (1, 0)


def stacked_units(table: pd.DataFrame, index: pd.Index) -> tuple[str, str] | None:
    """A unit and a time, if the rows look like a panel that is sorted by time."""
    units = [k for k, name in enumerate(table.columns) if _UNIT.fullmatch(str(name))]
    if not units or not (times := _times(table, index, _NAMES)):
        return None
    name, time = max(times.items(), key=lambda pair: pair[1].nunique())
    for unit in (table.iloc[:, k] for k in units) if 1 < time.nunique() < len(time) else ():
        cells = pd.MultiIndex.from_arrays([unit.array, time.array])
        if cells.is_unique and 2 * unit.nunique() <= len(unit):
            return str(unit.name), name
    return None


def _times(table: pd.DataFrame, index: pd.Index, names: tuple[str, ...]) -> dict[str, pd.Series]:
    """The columns and levels of the index that hold dates, or have one of `names`."""
    is_plain = isinstance(index, pd.RangeIndex) and index.name is None
    levels = (pd.Series(index.get_level_values(k)) for k in range(index.nlevels) if not is_plain)
    wanted = [
        position
        for position, (name, dtype) in enumerate(table.dtypes.items())
        if dtype.kind in "MO" or str(name).lower() in names
    ]
    return {
        "the index" if column.name is None else str(column.name): column
        for column in (*levels, *(table.iloc[:, position] for position in wanted))
        if _is_dated(column) or str(column.name).lower() in names
    }


def times_out_of_order(
    table: pd.DataFrame, index: pd.Index, rows: np.ndarray | slice, names: tuple[str, ...] = _NAMES
) -> list[str]:
    """The times that show some `rows`, which ascend, to be out of order.

    One ascending time will do, since another may be a date of birth, say. But that excuses
    neither dates in the index, nor a finer form of itself, as a date is of its year.
    """
    times = _times(table, index, names)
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
        return not (is_finer or name in in_index and _is_dated(times[name]))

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
