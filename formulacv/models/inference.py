"""Covariances and confidence intervals for the coefficients of a linear model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, share, whole_number
from formulacv.engine.profile import profile_interval
from formulacv.engine.sandwich import ROBUST_TYPES, meat
from formulacv.errors import ArgumentError, DataError, warn

if TYPE_CHECKING:
    from formulacv.models.linear_model import LinearModel


def covariance(fit: "LinearModel", kind: str, cluster: Any) -> tuple[np.ndarray, str]:
    """The covariance matrix, with NaN for aliased columns, and a description if it is robust."""
    choice("type", kind, ("const", *ROBUST_TYPES))
    solution, whitener = fit.estimate.solution, fit.estimate.solution.whitener
    if kind == "const" and cluster is None:
        matrix, description = fit.dispersion * whitener @ whitener.T, ""
    else:
        # With clusters, the default is that of R's vcovCL.
        kind = kind if kind != "const" else "HC1" if fit.is_lm else "HC0"
        middle, description = _robust_meat(fit, kind, cluster)
        matrix = whitener @ middle @ whitener.T
    matrix[solution.aliased] = matrix[:, solution.aliased] = np.nan
    return matrix, description


def _robust_meat(fit: "LinearModel", kind: str, cluster: Any) -> tuple[np.ndarray, str]:
    if not fit.df_residual:
        raise DataError("robust standard errors need more rows than coefficients.")
    basis, residuals = fit.problem.x @ fit.estimate.solution.whitener, fit.scaled_residuals()
    used: Any = slice(None)
    if (weights := fit.estimate.working_weights) is not None:
        basis *= np.sqrt(weights)[:, None]
        used = weights > 0
    if cluster is None:
        if kind in ("HC2", "HC3") and fit.hatvalues().max() > 1 - 1e-10:
            raise DataError(
                f"{kind} is undefined, because row {fit.hatvalues().idxmax()} has leverage 1. "
                "Use type='HC1', or merge its rare level."
            )
        return meat(basis[used], residuals[used], kind), kind
    codes, names = pd.factorize(fit.frame.per_row(cluster, "cluster")[used])
    if len(names) < 2:
        raise DataError("cluster has a single value. Clustered errors need two or more clusters.")
    return meat(basis[used], residuals[used], kind, codes), f"{kind}, {len(names):,} clusters"


def degrees_of_freedom(fit: "LinearModel") -> float:
    """Those of the t distribution that tests use; infinite where the dispersion is known."""
    return fit.df_residual if fit.family.estimates_dispersion else np.inf


def critical_value(df: float, level: float) -> float:
    """The two-sided quantile of the t distribution."""
    from scipy.special import ndtri, stdtrit

    upper = (1 + level) / 2
    return float(ndtri(upper) if df == np.inf else stdtrit(df, upper))


def interval_names(level: float) -> list[str]:
    return [f"{50 * (1 + side * level):.4g} %" for side in (-1, 1)]


def confidence_intervals(
    fit: "LinearModel", parm: Any, level: float, kind: str, cluster: Any
) -> pd.DataFrame:
    """Wald intervals for an lm or with robust errors, and profile intervals for a glm."""
    if isinstance(parm, float):
        raise ArgumentError(f"parm picks coefficients. For the confidence, write level={parm}.")
    level, estimates = share("level", level), fit.coefficients
    names = list(estimates.index)
    wanted = range(len(names)) if parm is None else [parm] if np.isscalar(parm) else parm
    chosen = [
        names.index(choice("parm", each, names))
        if isinstance(each, str)
        else whole_number("parm", each, 0, len(names) - 1)
        for each in wanted
    ]
    matrix, robust = covariance(fit, kind, cluster)
    errors = np.sqrt(matrix.diagonal())
    if fit.is_lm or robust:
        reach = critical_value(degrees_of_freedom(fit), level) * errors[chosen, None]
        limits = estimates.to_numpy()[chosen, None] + reach * [-1, 1]
    else:
        limits = np.array([_profiled(fit, column, errors[column], level) for column in chosen])
    return pd.DataFrame(limits.reshape(-1, 2), estimates.index[chosen], interval_names(level))


def _profiled(fit: "LinearModel", column: int, error: float, level: float) -> np.ndarray:
    if not error > 0:
        return np.full(2, np.nan)
    reach = critical_value(degrees_of_freedom(fit), 1 - (1 - level) / 4)
    cutoff = critical_value(np.inf, level)
    limits = profile_interval(
        fit.problem, fit.estimate.solution, column, error, fit.dispersion, reach, cutoff
    )
    if np.isnan(limits).any():
        warn(
            f"the likelihood is too flat to bound {fit.frame.design.names[column]} on both "
            "sides, so its interval has NaN. This often means separation."
        )
    return limits
