"""What a data set's keys say: how long a period is, and whether its rows are several units'."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from formulacv.times import TIME_NAMES, holds_dates, is_dated, ranks_in_time, time_columns

_TIMES = (*TIME_NAMES, "t", "yr", "fyear", "period", "wave", "round")
# The parts of a year or a day recur within a coarser time, just as a panel's units do.
_PART_NAME = re.compile(r"(?i)q|qtr|m|mm|mon|(quart|semest|half|season|mo?nth|w(ee)?k|day|hour).*")
_PART_LABEL = re.compile(r"(?i)[qmh]\d\d?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*")
_PARTS_OF_A_YEAR = (2, 4, 12, 52, 53)
_UNIT_NAME = re.compile(
    r"(?i)(.*[_. ])?(id|pid|nr|unit|entity|state|county|country|city|region|firm|company|person|"
    r"individual|household|school|district|village|industry|ticker|fips|iso3?|gvkey|permno|cusip)"
    r"([_. ]?(id|code|name|fips))?"
)
_MOST_KEYS_TRIED = 40


def ticks_of(times: pd.Series) -> np.ndarray | None:
    """Count distinct times in periods from the first; `None` if their order is unknown.

    The period is the longest that divides every interval, as in fixest. Where no calendar fits, as
    for trading days, the times are taken to be consecutive.
    """
    if (ranks := ranks_in_time(times)) is None:
        numbers = pd.to_numeric(times, errors="coerce")
        return None if numbers.hasnans else ticks_of(numbers)
    if len(times) < 2 or (counts := _on_a_calendar(times)) is None:
        return ranks
    counts = counts - counts.min()
    if (counts % 1).any():  # 1990.25, say
        counts = counts / np.diff(np.sort(counts)).min()
    whole = np.round(counts).astype(np.int64)
    is_regular = np.allclose(counts, whole, rtol=0.01 / len(times), atol=0.05)
    return whole // np.gcd.reduce(whole) if is_regular and whole.max() < 2**31 else ranks


def _on_a_calendar(times: pd.Series) -> np.ndarray | None:
    """The times as numbers, in a unit of which every period holds as many."""
    if isinstance(times.dtype, pd.PeriodDtype):
        return times.array.asi8.astype(float)
    if holds_dates(times):
        return _dates_on_a_calendar(pd.DatetimeIndex(times))
    is_number = times.dtype.kind in "iuf"
    text = times.map("{:.12g}".format) if is_number else times.astype(str).str.strip()
    if text.str.fullmatch(r"(1[6-9]|20)\d\d(\d{4}|-\d\d-\d\d)").all():  # 19901231, or with dashes
        dates = pd.to_datetime(text.str.replace("-", ""), format="%Y%m%d", errors="coerce")
        if not dates.hasnans:
            return _dates_on_a_calendar(pd.DatetimeIndex(dates))
    fields = text.str.extract(r"^((?:1[6-9]|20)\d\d)[-:/ ]?([QqMm]?)(\d\d?)$")  # 199012, 1990Q4
    years, parts = fields[0].astype(float), fields[2].astype(float)
    if parts.between(1, 12).all():
        letter, is_padded = fields[1].iloc[0].lower(), len(fields[2].iloc[0]) == 2
        fewest = 4 if letter == "q" or is_padded else 12 if letter else 2
        return (
            years * next(k for k in (2, 4, 12) if k >= max(parts.max(), fewest)) + parts
        ).to_numpy()
    numbers = pd.to_numeric(times, errors="coerce")
    return None if numbers.hasnans else numbers.to_numpy(float)


def _dates_on_a_calendar(dates: pd.DatetimeIndex) -> np.ndarray | None:
    months = (dates.year * 12 + dates.month).to_numpy(float)
    # Monthly data may be dated by its last working day, say, which moves a little.
    if len(np.unique(months)) == len(months) and np.ptp(dates.day.to_numpy()) < 8:
        return months
    days = ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy().round()
    is_spaced = len(np.unique(days)) == len(days) and np.gcd.reduce(days.astype(np.int64)) > 1
    return days if is_spaced else None


def _is_unit(key: pd.Series) -> bool:
    return bool(_UNIT_NAME.fullmatch(str(key.name)))


def _is_time(key: pd.Series) -> bool:
    are_years = key.dtype.kind in "iuf" and key.between(1800, 2100).all()
    return not _is_unit(key) and bool(are_years or is_dated(key) or str(key.name).lower() in _TIMES)


def _is_part_of_a_year(key: pd.Series) -> bool:
    if _is_unit(key) or _PART_NAME.fullmatch(str(key.name)):
        return not _is_unit(key)
    if key.dtype.kind in "iu":
        return key.min() in (0, 1) and key.max() - key.min() + 1 in _PARTS_OF_A_YEAR
    return all(_PART_LABEL.fullmatch(str(label)) for label in key.dropna().unique()[:60])


def panel_levels(index: pd.Index) -> tuple[int, int] | None:
    """Which levels of an index are a unit and a time; `None` for others, such as year and month."""
    if index.nlevels != 2:
        return None
    first, second = (pd.Series(level) for level in index.levels)
    if _is_time(first) and (_is_time(second) or _is_part_of_a_year(second)):
        return None
    is_swapped = _is_time(first) or _is_unit(second) and not _is_unit(first)
    return (1, 0) if is_swapped else (0, 1)


def has_no_keys(table: pd.DataFrame, index: pd.Index) -> bool:
    """A quick test for rows that are just numbered, with no column that may be a time or a unit."""
    if not (isinstance(index, pd.RangeIndex) and index.name is None):
        return False
    names = map(str, table.columns.tolist())
    if any(name.lower() in _TIMES or _UNIT_NAME.fullmatch(name) for name in names):
        return False
    return not any(dtype.kind in "MO" for dtype in table.dtypes.tolist())


def stacked_units(table: pd.DataFrame, index: pd.Index) -> tuple[str, str] | None:
    """A unit and a time, if the rows look like several units' rather than one series."""
    levels = [pd.Series(index.get_level_values(name)) for name in filter(None, index.names)]
    units = [k for k, name in enumerate(table.columns.tolist()) if _UNIT_NAME.fullmatch(str(name))]
    for unit in (*filter(_is_unit, levels), *(table.iloc[:, k] for k in units)):
        codes, distinct = pd.factorize(unit)
        if 1 < np.count_nonzero(np.diff(codes)) + 1 == len(distinct) <= len(codes) / 2:
            return str(unit.name), "period"  # one unit's rows follow another's
    if not (times := time_columns(table, index, _TIMES)):
        return None
    name, time = max(
        ((name, pd.factorize(t)[0]) for name, t in times.items()), key=lambda p: p[1].max()
    )
    if not 0 < time.max() < len(time) - 1:
        return None
    # Several rows share a time. They are a panel if some key, which recurs, tells them apart.
    others = [k for k, dtype in enumerate(table.dtypes) if dtype.kind in "iuO" and k not in units]
    for key in (*levels, *(table.iloc[:, k] for k in [*units, *others][:_MOST_KEYS_TRIED])):
        if not isinstance(key.iloc[0], Hashable):
            continue
        codes, distinct = pd.factorize(key)
        recurs = 2 * len(distinct) <= min(len(codes), 4 * np.bincount(time + 1).max())
        if recurs and pd.Index(codes * len(time) + time).is_unique and not _is_part_of_a_year(key):
            return str(key.name), name
    return None


def contradicts_row_order(table: pd.DataFrame, index: pd.Index, units: np.ndarray) -> str | None:
    """A time of the data's, if it has some and none ascends within every one of the `units`."""
    ranks = {name: ranks_in_time(t) for name, t in time_columns(table, index, TIME_NAMES).items()}
    order = units.argsort(kind="stable")
    is_same = np.diff(units[order]) == 0
    descend = [
        k
        for k, rank in ranks.items()
        if rank is not None and (np.diff(rank[order])[is_same] < 0).any()
    ]
    return descend[0] if descend and len(descend) == len(ranks) else None
