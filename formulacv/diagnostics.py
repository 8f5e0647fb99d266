"""R's small questions of a fit: its size, its deviance, and which rows stand out."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.core.model import Model
from formulacv.errors import ArgumentTypeError
from formulacv.keywords import explained


def _member(fit: object, name: str, caller: str) -> Any:
    if not isinstance(fit, Model) or not hasattr(fit, name):
        given = fit.description if isinstance(fit, Model) else shown(fit)
        raise ArgumentTypeError(
            f"{caller}() does not apply to {given}. Give it a result of lm or glm."
        )
    return getattr(fit, name)


@explained
def nobs(fit: Model) -> int:
    """The number of rows that a model used, not counting those of zero weight.

    Parameters
    ----------
    fit : fitted model

    Returns
    -------
    int

    Examples
    --------
    >>> nobs(lm("Salary ~ Hits", load_data("Hitters")))
    263
    """
    return _member(fit, "nobs", "nobs")


@explained
def deviance(fit: Model) -> float:
    """The residual deviance; for least squares, the residual sum of squares.

    Parameters
    ----------
    fit : fitted model

    Returns
    -------
    float

    Examples
    --------
    >>> round(deviance(lm("medv ~ lstat", load_data("Boston"))), 2)
    19472.38
    """
    return _member(fit, "deviance", "deviance")


@explained
def rstandard(fit: Model, type: str = "deviance") -> pd.Series:
    """Residuals, each divided by its standard error.

    Parameters
    ----------
    fit : LinearModel
    type : {"deviance", "pearson"}
        Which residuals of a glm. For an lm they are the same.

    Returns
    -------
    pandas.Series
        NaN for a row of leverage 1.

    Examples
    --------
    >>> rstandard(lm("medv ~ lstat", load_data("Boston"))).head(2).round(4).tolist()
    [-0.9387, -0.6879]
    """
    return _member(fit, "rstandard", "rstandard")(type)


@explained
def rstudent(fit: Model) -> pd.Series:
    """Residuals, each divided by the standard error of the fit that leaves its row out.

    For a glm these are Williams' (1987) one-step approximations, as in R.

    Parameters
    ----------
    fit : LinearModel

    Returns
    -------
    pandas.Series
        NaN for a row of leverage 1.

    Examples
    --------
    >>> round(rstudent(lm("medv ~ lstat", load_data("Boston"))).max().item(), 3)
    4.005
    """
    _member(fit, "rstandard", "rstudent")
    linear: Any = fit
    leverage = linear.hatvalues().to_numpy()
    by_deviance, pearson = (linear.residuals(kind).to_numpy() for kind in ("deviance", "pearson"))
    slack = np.where(leverage < 1, 1 - leverage, np.nan)
    squares = by_deviance**2 + leverage * pearson**2 / slack
    if linear.family.estimates_dispersion:
        left = linear.deviance - by_deviance**2 / slack  # the deviance without each row
        squares *= (linear.df_residual - 1 or np.nan) / np.where(left > 0, left, np.nan)
    return pd.Series(np.copysign(np.sqrt(squares), by_deviance), fit.frame.index)


@explained
def cooks_distance(fit: Model) -> pd.Series:
    """How far each row moves the coefficients, as R's ``cooks.distance``.

    Parameters
    ----------
    fit : LinearModel

    Returns
    -------
    pandas.Series

    Examples
    --------
    >>> int(cooks_distance(lm("medv ~ lstat", load_data("Boston"))).idxmax())
    374
    """
    return _member(fit, "cooks_distance", "cooks_distance")()
