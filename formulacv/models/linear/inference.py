"""Covariances and confidence intervals for the coefficients of a linear model."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from formulacv.arguments import choice, share, whole_number
from formulacv.errors import ArgumentError, DataError, listing, warn
from formulacv.formula.columns import sorted_codes
from formulacv.formula.limits import within_memory
from formulacv.inference.sandwich import ROBUST_TYPES, scores
from formulacv.linalg import extended
from formulacv.linalg.least_squares import Solution
from formulacv.models.linear.profile import profile_interval
from formulacv.results import interval_names

if TYPE_CHECKING:
    from formulacv.models.linear.model import LinearModel

_NOT_OFFERED = {"HAC": "For serial correlation, use tsboot or fit.to_statsmodels()."}


class Covariance(NamedTuple):
    """The covariance of the estimated coefficients, and a description if it is robust."""

    of_kept: np.ndarray
    solution: Solution
    robust: str
    # The degrees of freedom of t tests; infinite for z tests.
    df: float

    def errors(self) -> np.ndarray:
        """A standard error for each column, with NaN for an aliased one."""
        errors = np.full(len(self.solution.coefficients), np.nan)
        errors[self.solution.kept] = np.sqrt(self.of_kept.diagonal())
        return errors

    def errors_of(self, estimates: pd.Series) -> np.ndarray:
        """`errors`, also NaN where a resample has blanked the estimate."""
        return np.where(np.isnan(estimates.to_numpy()), np.nan, self.errors())

    @within_memory
    def of_all(self) -> np.ndarray:
        matrix = np.full((len(self.solution.coefficients),) * 2, np.nan)
        matrix[np.ix_(self.solution.kept, self.solution.kept)] = self.of_kept
        return matrix


@within_memory
def covariance(fit: "LinearModel", kind: str, cluster: Any) -> Covariance:
    choice("type", kind, ("const", *ROBUST_TYPES), _NOT_OFFERED)
    solution = fit.estimate.solution
    whitener = solution.whitener
    if extended.is_worthwhile(fit.problem, solution):
        whitener = extended.whitener(fit.problem, solution)
    kept = whitener[solution.kept]
    if kind == "const" and cluster is None:
        return Covariance(fit.dispersion * kept @ kept.T, solution, "", degrees_of_freedom(fit))
    # With clusters, the default is that of R's vcovCL.
    kind = kind if kind != "const" else "HC1" if fit.is_lm else "HC0"
    shifts = _robust_scores(fit, whitener, kind, cluster) @ kept.T
    df, description = degrees_of_freedom(fit), kind
    if cluster is not None:
        description += f", {len(shifts):,} clusters"
        if df < np.inf:
            df = len(shifts) - 1
            description += f"; tests on {df:,} degrees of freedom"
    return Covariance(shifts.T @ shifts, solution, description, df)


def _robust_scores(fit: "LinearModel", whitener: np.ndarray, kind: str, cluster: Any) -> np.ndarray:
    if not (fit.rank and fit.df_residual):
        raise DataError("robust standard errors need coefficients, and more rows than those.")
    weights = fit.estimate.working_weights
    weights = np.ones(fit.frame.n) if weights is None else weights
    used = slice(None) if weights.all() else weights > 0
    basis = fit.problem.x[used] @ whitener
    parts = basis, fit.residuals("working").to_numpy()[used], weights[used]
    if cluster is None:
        if kind in ("HC2", "HC3") and fit.hatvalues().max() > 1 - 1e-10:
            raise DataError(
                f"{kind} is undefined, because row {fit.hatvalues().idxmax()} has leverage 1. "
                "Use type='HC1', or merge its rare level."
            )
        return scores(*parts, kind)
    if isinstance(cluster, list) and len(cluster) == 2 or getattr(cluster, "shape", ())[1:] > (1,):
        raise ArgumentError("cluster takes one column. Clustering in two ways is not supported.")
    codes = sorted_codes(fit.cluster_labels(cluster)[used], "cluster")
    if not codes.any():
        raise DataError("cluster has a single value. Clustered errors need two or more clusters.")
    return scores(*parts, kind, codes)


def degrees_of_freedom(fit: "LinearModel") -> float:
    """Those of the t distribution that tests use; infinite where the dispersion is known."""
    return fit.df_residual if fit.family.estimates_dispersion else np.inf


def critical_value(df: float, level: float) -> float:
    """The two-sided quantile of the t distribution."""
    from scipy.special import ndtri, stdtrit

    upper = (1 + level) / 2
    return float(ndtri(upper) if df == np.inf else stdtrit(df, upper))


def confidence_intervals(
    fit: "LinearModel", parm: Any, level: float, kind: str, cluster: Any
) -> pd.DataFrame:
    """Wald intervals for an lm or with robust errors, and profile intervals for a glm."""
    if isinstance(parm, float):
        raise ArgumentError(f"parm picks coefficients. For the confidence, write level={parm}.")
    level, estimates = share("level", level), fit.coefficients
    names = list(estimates.index)
    wanted = range(len(names)) if parm is None else parm if is_list_like(parm) else [parm]
    chosen = [
        names.index(choice("parm", each, names))
        if isinstance(each, str)
        else whole_number("parm", each, 0, len(names) - 1)
        for each in wanted
    ]
    spread = covariance(fit, kind, cluster)
    errors = spread.errors_of(estimates)
    if fit.is_lm or spread.robust:
        reach = critical_value(spread.df, level) * errors[chosen, None]
        limits = estimates.to_numpy()[chosen, None] + reach * [-1, 1]
    else:
        limits = np.array([_profiled(fit, column, errors[column], level) for column in chosen])
        unbounded = [
            names[j] for j, ends in zip(chosen, limits) if errors[j] > 0 and np.isnan(ends).any()
        ]
        if fit.estimate.separated:
            warn("with separation, the interval of an infinite coefficient cannot be trusted.")
        elif unbounded:
            warn(f"the likelihood is too flat to bound {listing(unbounded)}, so a limit is NaN.")
    return pd.DataFrame(limits.reshape(-1, 2), estimates.index[chosen], interval_names(level))


def _profiled(fit: "LinearModel", column: int, error: float, level: float) -> np.ndarray:
    if not error > 0:
        return np.full(2, np.nan)
    # R's grid counts rows of zero weight and aliased columns, unlike its tests.
    df = max(np.subtract(*fit.problem.x.shape), 1) if fit.family.estimates_dispersion else np.inf
    reach = critical_value(df, 1 - (1 - level) / 4)
    cutoff = critical_value(np.inf, level)
    return profile_interval(
        fit.problem, fit.estimate.solution, column, error, fit.dispersion, reach, cutoff
    )
