"""Time-series splits, which train on the past only."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import whole_number
from formulacv.core.plans import MOST_HELD_OUT, Plan, Windows, runs
from formulacv.errors import ArgumentError
from formulacv.formula.frame import ModelFrame
from formulacv.keywords import explained


@dataclass(frozen=True)
class RollingOrigin:
    """The splits that `rolling_origin` describes; also a scikit-learn splitter."""

    initial: int
    horizon: int
    step: int
    window: int | None

    def plan(self, rows: np.ndarray, total: int) -> Windows:
        """The splits of `total` periods, of which only `rows` are complete."""
        if self.initial + self.horizon > total:
            raise ArgumentError(
                f"initial + horizon is {self.initial + self.horizon}, but there are only {total} "
                "rows. Lower initial."
            )
        origins = np.arange(self.initial, total - self.horizon + 1, self.step)
        firsts = np.maximum(origins - (self.window or total), 0)
        starts, stops, ends = (
            rows.searchsorted(t) for t in (firsts, origins, origins + self.horizon)
        )
        usable = (starts < stops) & (stops < ends)
        starts, stops, sizes = starts[usable], stops[usable], (ends - stops)[usable]
        if not 0 < sizes.sum() <= MOST_HELD_OUT:
            raise ArgumentError(
                f"these origins hold out {sizes.sum():,} complete rows in all; it must be from 1 "
                f"to {MOST_HELD_OUT:,}. Change initial, horizon or step."
            )
        tests = runs(stops, sizes)
        title = f"Rolling-origin validation, {len(sizes)} origins, horizon {self.horizon}"
        plan = Windows(len(rows), starts, stops, tests, sizes, title)
        plan.names = origins[usable]
        return plan

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterable[tuple[Any, Any]]:
        """Each split's training and test positions."""
        plan = self.plan(np.arange(len(X)), len(X))
        return ((plan.train(k), plan.test(k)) for k in range(len(plan)))

    def get_n_splits(self, X: Any, y: Any = None, groups: Any = None) -> int:
        """How many splits `X` has."""
        return len(self.plan(np.arange(len(X)), len(X)))


@explained
def rolling_origin(
    initial: int, horizon: int = 1, step: int = 1, window: int | None = None
) -> RollingOrigin:
    """Describe time-series splits, which train on the past only.

    The data must be in time order. An incomplete row still counts as a period.

    Parameters
    ----------
    initial : int
        How many rows come before the first forecast.
    horizon : int
        How many rows each split predicts.
    step : int
        How far the origin moves between splits.
    window : int, optional
        Train on at most this many of the latest rows; by default, on the whole past.

    Returns
    -------
    RollingOrigin
        Pass it to `cv` or `compare` as `folds`.

    Examples
    --------
    >>> fit = lm("Today ~ Lag1", load_data("Weekly"))
    >>> round(cv(fit, folds=rolling_origin(initial=1000)).error, 4)
    6.1325
    """
    return RollingOrigin(
        whole_number("initial", initial),
        whole_number("horizon", horizon),
        whole_number("step", step),
        None if window is None else whole_number("window", window),
    )


def rolling_plan(frame: ModelFrame, origin: RollingOrigin) -> Plan:
    """The splits of a frame's rows."""
    dated = isinstance(frame.source.index, (pd.DatetimeIndex, pd.PeriodIndex))
    if dated and not frame.index.is_monotonic_increasing:
        raise ArgumentError(
            "the data's dates are not in order, so a rolling origin would train on the future. "
            "Sort it first, with data.sort_index()."
        )
    if frame.subset is None:
        return origin.plan(frame.rows, len(frame.source.index))
    periods = frame.subset
    if (np.diff(periods) <= 0).any():
        raise ArgumentError("a rolling origin needs rows in time order, so subset must ascend.")
    return origin.plan(periods.searchsorted(frame.rows), len(periods))
