"""Dates. In a formula they count days since 1970, as in R; labels and functions get them back."""

from typing import Any

import numpy as np
import pandas as pd

from formulacv.formula.values import Factor, Value, as_factor, vector

_MILLISECONDS_A_DAY = 86_400_000


def days_since_1970(values: Any) -> np.ndarray:
    """By the local clock, so that a time zone never moves a row to another day."""
    moments = pd.DatetimeIndex(values).tz_localize(None).to_numpy()
    return (moments - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def from_text(x: Value) -> np.ndarray:
    """Text such as '2020-01-31' or '2020-01-31 09:30', as days."""
    if not isinstance(x, Factor):
        return vector(x)
    return days_since_1970(np.array([*x.labels, "NaT"], dtype="datetime64[ms]"))[x.values]


def as_date(x: Value) -> np.ndarray:
    return np.floor(from_text(x))


def as_labels(days: Value) -> Factor:
    """Days as a factor whose levels are timestamps."""
    factor = as_factor(days)
    ticks = np.round(np.array(factor.levels, dtype=float) * _MILLISECONDS_A_DAY)
    return Factor.of(factor.values, pd.DatetimeIndex(ticks.astype("datetime64[ms]")))
