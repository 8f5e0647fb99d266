"""`contrasts`: the columns that each level of a factor gets."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.formula.columns import read_series
from formulacv.formula.contrasts import FactorCoding
from formulacv.formula.limits import MOST_COLUMNS
from formulacv.formula.values import Factor, Logical
from formulacv.keywords import explained
from formulacv.user_data import as_series


@explained
def contrasts(x: pd.Series | ArrayLike) -> pd.DataFrame:
    """How a formula codes a column of labels, as R's ``contrasts`` shows it.

    The first level is the reference. For a binomial response, the level with the 1 is success.

    Parameters
    ----------
    x : vector
        Text, a categorical, or True and False.

    Returns
    -------
    pandas.DataFrame
        A row for each level, and a column for each dummy variable.

    Examples
    --------
    >>> contrasts(load_data("Carseats").ShelveLoc)
            Good  Medium
    Bad        0       0
    Good       1       0
    Medium     0       1
    """
    value = read_series(as_series(x, "x"), "x")
    if not isinstance(value, (Factor, Logical)):
        raise ArgumentTypeError(
            "x holds numbers, and only a factor has contrasts. Convert it with "
            "x.astype('category')."
        )
    levels = value.labels if isinstance(value, Factor) else ("FALSE", "TRUE")
    if not 2 <= len(levels) <= MOST_COLUMNS:
        raise ArgumentError(
            f"contrasts need from 2 to {MOST_COLUMNS:,} levels, but x has {len(levels):,}."
        )
    coding = FactorCoding("x", Factor(np.arange(len(levels)), levels, levels))
    dummies = coding.rows_by_level(dummies=False).astype(int)
    return pd.DataFrame(dummies, list(levels), coding.suffixes(dummies=False))
