"""Time-series splits, which train on the past only."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from formulacv.arguments import whole_number
from formulacv.core.plans import MOST_HELD_OUT, Plan, Windows, runs
from formulacv.errors import ArgumentError, DataError, listing
from formulacv.formula.frame import ModelFrame
from formulacv.formula.source import Source
from formulacv.keywords import explained
from formulacv.times import ranks_in_time, times_out_of_order
from formulacv.user_data import PANDAS, PerRow, as_series


class Origins(Windows):
    """Split k trains on periods before `origins[k]`. `periods` covers all rows of the data."""

    periods: np.ndarray
    origins: np.ndarray
    # How many periods ahead each held-out row is.
    steps: np.ndarray
    # The most steps ahead as lags count them, which may be in finer periods; and how many rows
    # were left out because no forecast could reach them.
    furthest: int
    unreached = 0

    def last_known(self, ticks: np.ndarray) -> np.ndarray:
        """The latest of some `ticks`, which each row of the data has, before each origin."""
        latest = np.full(self.periods.max() + 2, -1)  # the last is for rows outside the subset
        np.maximum.at(latest, self.periods, ticks)
        return np.maximum.accumulate(latest)[self.origins - 1]

    def holding_out(self, kept: np.ndarray) -> Origins:
        """This plan with only some of its held-out rows."""
        if kept.all():
            return self
        if not kept.any():
            raise DataError("an incomplete row stands between every origin and its forecasts.")
        sizes = np.add.reduceat(kept.astype(np.intp), self.bounds[:-1])
        plan, left = copy.copy(self), sizes > 0
        Plan.__init__(plan, self.n, self.tests[kept], sizes[left], self.title)
        plan._starts, plan._stops = self._starts[left], self._stops[left]
        plan.origins, plan.names = self.origins[left], np.asarray(self.names)[left]
        plan.steps, plan.unreached = self.steps[kept], int((~kept).sum())
        return plan


@dataclass(frozen=True, eq=False)
class RollingOrigin:
    """The splits that `rolling_origin` describes; also a scikit-learn splitter."""

    initial: int
    horizon: int
    step: int
    window: int | None
    time: PerRow | None
    gap: int

    def _plan(self, of_all: np.ndarray, rows: np.ndarray) -> Origins:
        """The splits of some `rows`, given the period `of_all` rows of the data."""
        periods, total = of_all[rows], int(of_all.max()) + 1
        if (needed := self.initial + self.gap + self.horizon) > total:
            parts = "initial + gap + horizon" if self.gap else "initial + horizon"
            unit = "rows" if self.time is None else "periods"
            raise ArgumentError(
                f"{parts} is {needed}, but there are only {total} {unit}. Lower initial."
            )
        order = periods.argsort(kind="stable")
        origins = np.arange(self.initial, total - self.gap - self.horizon + 1, self.step)
        firsts, forecasts = np.maximum(origins - (self.window or total), 0), origins + self.gap
        edges = periods[order].searchsorted([firsts, origins, forecasts, forecasts + self.horizon])
        usable = (edges[0] < edges[1]) & (edges[2] < edges[3])
        starts, stops, begins, ends = edges[:, usable]
        if not 0 < (held_out := (ends - begins).sum()) <= MOST_HELD_OUT:
            raise ArgumentError(
                f"these origins hold out {held_out:,} complete rows in all; it must be from 1 "
                f"to {MOST_HELD_OUT:,}. Change initial, horizon or step."
            )
        title = f"Rolling-origin validation, {len(starts)} origins, horizon {self.horizon}"
        title += f", gap {self.gap}" if self.gap else ""
        tests = order[runs(begins, ends - begins)]
        plan = Origins(order, starts, stops, tests=tests, sizes=ends - begins, title=title)
        plan.names, plan.periods, plan.origins = forecasts[usable], of_all, origins[usable]
        plan.steps = periods[tests] - plan.origins.repeat(plan.sizes) + 1
        plan.furthest = self.gap + self.horizon
        return plan

    def plan_of(self, frame: ModelFrame) -> Origins:
        """The splits of a frame's rows; incomplete ones still count as periods."""
        source, formula, own = frame.source, frame.formula, self
        if self.time is None and (formula.lags or formula.groupings) and source.panel:
            own = replace(self, time=source.panel.ticks[source.panel.time.codes])
        return own._plan_of(source, frame.subset, frame.rows)

    def _plan_of(self, source: Source, subset: np.ndarray | None, rows: np.ndarray) -> Origins:
        chosen = np.arange(len(source.index)) if subset is None else subset
        periods = np.full(len(source.index), -1)
        if self.time is None:
            refuse_disorder(source, chosen)
            periods[chosen] = np.arange(len(chosen))
        else:
            periods[chosen] = _periods(source.per_row(self.time, "time").take(chosen))
        return self._plan(periods, rows)

    def _plan_of_table(self, X: object) -> Windows:
        source = Source(pd.DataFrame(X) if isinstance(X, PANDAS) else {0: np.arange(len(X))})  # type: ignore
        return self._plan_of(source, None, np.arange(len(source.index)))

    def split(
        self, X: object, y: object = None, groups: object = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each split's training and test positions."""
        plan = self._plan_of_table(X)
        return ((plan.train(k), plan.test(k)) for k in range(len(plan)))

    def get_n_splits(self, X: object, y: object = None, groups: object = None) -> int:
        """How many splits `X` has."""
        return len(self._plan_of_table(X))


def _periods(times: pd.Series) -> np.ndarray:
    if (ranks := ranks_in_time(times)) is None:
        raise DataError(
            f"time holds text such as {times.dropna().iloc[0]!r}, whose order is unknown. Convert "
            "it with pd.to_datetime, or number the periods."
        )
    if ranks.min() < 0:
        raise DataError(f"time is missing in {(ranks < 0).sum():,} rows. Drop those rows.")
    return ranks


def refuse_disorder(source: Source, rows: np.ndarray) -> None:
    """Refuse rows that are to be taken in their order, if that is not the order of time."""
    if (np.diff(rows) <= 0).any():
        raise ArgumentError(
            "these splits need rows in time order, so subset must ascend. Otherwise name the "
            "time, as in rolling_origin(..., time='date')."
        )
    if times := times_out_of_order(source.frame, source.index, rows):
        name = "data.index" if times[0] == "the index" else repr(times[0])
        raise ArgumentError(
            f"the rows are not in the order of {listing(times)}, so these splits would train on "
            f"later dates. Write rolling_origin(..., time={name}) to order the rows and keep each "
            "period whole, or sort them with sort_values or sort_index. If they are in order as "
            "they stand, pass time=np.arange(len(data))."
        )


@explained
def rolling_origin(
    initial: int,
    horizon: int = 1,
    step: int = 1,
    window: int | None = None,
    *,
    time: PerRow | None = None,
    gap: int = 0,
) -> RollingOrigin:
    """Describe time-series splits, which train on the past only.

    Each row is a period, unless `time` is given or the fit is to a panel. An incomplete row still
    counts. Where the formula has lags, such as ``L(y)``, forecasts beyond one period are iterated.

    Parameters
    ----------
    initial : int
        How many periods the first split trains on.
    horizon : int
        How many periods each split predicts.
    step : int
        How far the origin moves between splits.
    window : int, optional
        Train on at most this many of the latest periods; by default, on the whole past.
    time : str or vector, optional
        A column, a level of the index, or a time for each row. Rows are ordered by it, and all
        those of one time form a period, as in a panel. Without it the rows must be in order: if
        the data has dates, or a year, date or time, one of those must ascend.
    gap : int
        How many periods to skip between training and forecast.

    Returns
    -------
    RollingOrigin
        Pass it to `cv` or `compare` as `folds`.

    Examples
    --------
    >>> fit = lm("Today ~ Lag1", load_data("Weekly"))
    >>> round(cv(fit, folds=rolling_origin(initial=1000)).error, 4)
    6.1325
    >>> cv(fit, folds=rolling_origin(initial=18, time="Year")).fold_sizes.tolist()
    [52, 52, 52]
    """
    if time is not None and not isinstance(time, str):
        series = as_series(time, "time")
        time = series if isinstance(time, PANDAS) else series.array
    return RollingOrigin(
        initial=whole_number("initial", initial),
        horizon=whole_number("horizon", horizon),
        step=whole_number("step", step),
        window=None if window is None else whole_number("window", window),
        time=time,
        gap=whole_number("gap", gap, 0),
    )
