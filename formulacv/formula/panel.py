"""The keys of a data set: which group each row is in, and where it stands in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from formulacv.calendars import ticks_of
from formulacv.errors import DataError
from formulacv.formula.columns import sorted_codes


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups that one or more keys, such as state and year, form among all rows of the data.

    `codes` numbers them from 0 in the order of R's levels, with -1 for a row that lacks a key.
    """

    keys: tuple[str, ...]
    columns: Sequence[pd.Series]
    codes: np.ndarray
    count: int

    @classmethod
    def of(cls, keys: tuple[str, ...], columns: Sequence[pd.Series]) -> "Grouping":
        codes = _codes(columns[0], keys[0])
        for key, column in zip(keys[1:], columns[1:]):
            inner = _codes(column, key)
            pairs = pd.Series(codes * (inner.max() + 1) + inner).where((codes >= 0) & (inner >= 0))
            codes = _codes(pairs, key)
        return cls(keys, columns, codes, int(codes.max()) + 1)

    @property
    def name(self) -> str:
        return "^".join(self.keys)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.codes.min() < 0)

    @cached_property
    def levels(self) -> pd.Index:
        """Each group's keys."""
        a_row = np.empty(self.count + 1, np.intp)
        a_row[self.codes] = np.arange(len(self.codes))
        keys = [pd.Index(np.asarray(each.take(a_row[:-1]))) for each in self.columns]
        return (pd.MultiIndex.from_arrays(keys) if keys[1:] else keys[0]).set_names(self.keys)

    def label(self, row: int) -> str:
        """The keys of one row, for a message."""
        return "_".join(str(column.iloc[row]) for column in self.columns)


def _codes(column: pd.Series, name: str) -> np.ndarray:
    if not column.hasnans:
        return sorted_codes(column, name)
    codes, known = np.full(len(column), -1), column.notna().to_numpy()
    if known.any():
        codes[known] = sorted_codes(column[known], name)
    return codes


def is_nested(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether all the rows that share an `inner` code share an `outer` one too."""
    if inner is outer:
        return True
    of_each = np.empty(inner.max() + 1, outer.dtype)
    of_each[inner] = outer
    return bool((of_each[inner] == outer).all())


@dataclass(frozen=True, eq=False)
class Panel:
    """Rows that are each one unit at one time. New data keeps the periods of the `fitted` panel."""

    unit: Grouping
    time: Grouping
    fitted: "Panel | None" = None

    @cached_property
    def _known(self) -> np.ndarray:
        return (self.unit.codes >= 0) & (self.time.codes >= 0)

    def refuse_duplicates(self) -> None:
        cells = self.unit.codes * self.time.count + self.time.codes
        if not (cells := pd.Index(cells[self._known])).is_unique:
            row = np.flatnonzero(self._known)[cells.duplicated().argmax()]
            unit, time = self.unit, self.time
            raise DataError(
                f"{unit.name} {unit.label(row)} has more than one row for {time.name} "
                f"{time.label(row)}, but a panel has one row for each unit and time. Drop the "
                "duplicates, or name a finer unit or time."
            )

    @cached_property
    def ticks(self) -> np.ndarray:
        """The period of each of `time`'s levels, counted from the first that was fitted."""
        column, levels = self.time.columns[0], self.time.levels
        if self.fitted is not None and not levels.equals(known := self.fitted.time.levels):
            every = known.append(levels).unique()
            if (ticks := ticks_of(pd.Series(every))) is not None:
                return ticks[every.get_indexer(levels)] - ticks[: len(known)].min()
        if (ticks := ticks_of(pd.Series(levels))) is not None:
            return ticks
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            return column.cat.categories.get_indexer(levels)
        raise DataError(
            f"{self.time.name} holds text such as {levels[0]!r}, whose order in time is "
            "unknown. Convert it with pd.to_datetime, or number the periods."
        )

    def timeline(self) -> "Timeline":
        self.refuse_duplicates()
        ticks = self.ticks[self.time.codes] - self.ticks.min()
        return Timeline(np.where(self._known, self.unit.codes, -1), ticks)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each row's unit (-1 if it lacks a key) and period. A single series is one unit."""

    units: np.ndarray
    ticks: np.ndarray

    @classmethod
    def of_series(cls, n: int) -> "Timeline":
        return cls(np.zeros(n, np.intp), np.arange(n))

    @cached_property
    def _span(self) -> int:
        return int(self.ticks.max(initial=0)) + 1

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        cells = self.units * self._span + self.ticks
        order = cells.argsort(kind="stable")
        return cells[order], order

    def find(self, units: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """The row of each unit and period, or -1 where the data has none."""
        (cells, order), wanted = self._sorted, units * self._span + ticks
        places = cells.searchsorted(wanted).clip(max=len(cells) - 1)
        found = (cells[places] == wanted) & (units >= 0) & (ticks >= 0) & (ticks < self._span)
        return np.where(found, order[places], -1)

    def earlier(self, periods: int) -> np.ndarray:
        """For each row, that of its unit so many periods before."""
        return self.find(self.units, self.ticks - periods)
