"""The summary of a linear or generalized linear model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.formula.transforms import quantiles
from formulacv.models.linear.inference import Covariance, covariance
from formulacv.results import Report, Result, Table, format_number, labels

if TYPE_CHECKING:
    from formulacv.models.linear.model import LinearModel

_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
STAR_KEY = "Significance: *** 0.001, ** 0.01, * 0.05, . 0.1"


class FStatistic(NamedTuple):
    value: float
    numdf: int
    dendf: int


def format_p_value(p: float) -> str:
    return "" if np.isnan(p) else "<2e-16" if p < 2e-16 else f"{p:.3g}"


def starred(table: pd.DataFrame, missing: str) -> Table:
    """A table whose last column holds p-values, with R's stars."""
    name = table.columns[-1]
    stars = [next((s for cut, s in _STARS.items() if p < cut), "").ljust(3) for p in table[name]]
    formats: Any = {name: format_p_value}
    for test in table.columns.intersection(["t value", "z value"]):
        formats[test] = lambda value: missing if np.isnan(value) else f"{value:.3f}"
    return Table(table.assign(**{"": stars}), missing=missing, formats=formats)


@dataclass(frozen=True, repr=False, eq=False)
class LinearSummary(Result):
    """The summary of an `lm` or `glm` fit.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        Estimates, standard errors, tests and p-values. As in R, aliased columns are left out.
    r_squared, adj_r_squared, sigma : float
        For a least-squares fit; otherwise None.
    fstatistic : tuple
        The test of all slopes, as (value, numdf, dendf); a Wald test with robust errors.
    deviance, null_deviance, dispersion, aic : float
    df_residual, df_null : int
    """

    coefficients: pd.DataFrame
    r_squared: float | None
    adj_r_squared: float | None
    sigma: float | None
    fstatistic: FStatistic | None
    deviance: float
    null_deviance: float
    dispersion: float
    aic: float
    df_residual: int
    df_null: int
    _opening: Report
    _all_coefficients: pd.DataFrame
    _closing: Report

    def coef(self) -> pd.DataFrame:
        """The table of coefficients, as R's ``coef(summary(fit))``."""
        return self.coefficients

    def to_frame(self) -> pd.DataFrame:
        """The table of coefficients, with NaN for aliased columns."""
        return self._all_coefficients.copy()

    def _report(self) -> Report:
        if self._all_coefficients.empty:
            return [*self._opening, "", "No coefficients", *self._closing]
        return [*self._opening, "", starred(self._all_coefficients, "NA"), STAR_KEY, *self._closing]


def summarise(fit: "LinearModel", kind: str, cluster: Any) -> LinearSummary:
    from scipy.special import ndtr, stdtr

    spread = covariance(fit, kind, cluster)
    estimates, df, robust = fit.coefficients, spread.df, spread.robust
    errors = spread.errors_of(estimates)
    with np.errstate(all="ignore"):
        scores = estimates.to_numpy() / errors
        plain, adjusted, sigma, test = _least_squares_measures(fit, spread)
    letter, tail = ("z", ndtr(-abs(scores))) if df == np.inf else ("t", stdtr(df, -abs(scores)))
    names = ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]
    table = pd.DataFrame(
        np.array([estimates.to_numpy(), errors, scores, 2 * tail]).T, estimates.index, labels(names)
    )
    notes = [f"Standard errors: {robust}"] if robust else []
    if aliased := len(estimates) - fit.rank:
        notes.append(f"{aliased} not estimated (NA), being collinear with earlier columns")
    if fit.estimate.separated:
        notes.append("Separation: some coefficients are really infinite")
    elif not fit.converged:
        notes.append("The fit did not converge")
    elif fit.family.is_least_squares and fit.deviance <= 1e-28 * (fit.y @ fit.y):
        notes.append("The fit is perfect, so its tests show only rounding error")
    closing = _lm_lines(fit, plain, adjusted, test) if fit.is_lm else _glm_lines(fit)
    return LinearSummary(
        table.iloc[fit.estimate.solution.kept] if aliased else table,
        plain,
        adjusted,
        sigma,
        test,
        fit.deviance,
        fit.null_deviance,
        fit.dispersion,
        fit.AIC(),
        fit.df_residual,
        fit.df_null,
        [*fit.heading(), *_residual_quartiles(fit)],
        table,
        [*notes, "", *closing],
    )


def _explained_squares(fit: "LinearModel") -> Any:
    effects = fit.estimate.solution.effects[fit.frame.formula.intercept :]
    return effects @ effects


def r_squared(fit: "LinearModel") -> tuple[float, float]:
    """R² and adjusted R² of a least-squares fit; without an intercept, measured round zero."""
    explained = float(_explained_squares(fit))
    plain = explained / (explained + fit.deviance or np.nan)
    return plain, 1 - (1 - plain) * fit.df_null / (fit.df_residual or np.nan)


def _least_squares_measures(fit: "LinearModel", spread: Covariance) -> tuple[Any, ...]:
    if not fit.family.is_least_squares:
        return None, None, None, None
    solution, intercept = fit.estimate.solution, int(fit.frame.formula.intercept)
    sigma, slopes = float(np.sqrt(fit.dispersion)), solution.kept[intercept:]
    if not len(slopes):
        return 0.0, 0.0, sigma, None
    wald = _explained_squares(fit) / fit.dispersion
    if spread.robust:
        errors = spread.errors()[slopes]
        correlation = spread.of_kept[intercept:, intercept:] / np.outer(errors, errors)
        scores = solution.coefficients[slopes] / errors
        # With fewer clusters than slopes, they cannot be tested jointly.
        testable = np.isfinite(scores).all() and np.linalg.cond(correlation) < 1e12
        wald = scores @ np.linalg.solve(correlation, scores) if testable else np.nan
    test = FStatistic(float(wald / len(slopes)), len(slopes), int(spread.df))
    return *r_squared(fit), sigma, test


def _residual_quartiles(fit: "LinearModel") -> Report:
    if not fit.is_lm:
        return []
    quartiles = quantiles(fit.scaled_residuals(), np.arange(5) / 4)
    name = "Residuals" if fit.problem.weights is None else "Weighted residuals"
    table = pd.DataFrame(
        quartiles[None], labels([name]), labels(["Min", "1Q", "Median", "3Q", "Max"])
    )
    return ["", Table(table, digits=4)]


def _lm_lines(fit: "LinearModel", plain: float, adjusted: float, test: Any) -> list[str]:
    from scipy.special import fdtrc

    sigma = format_number(np.sqrt(fit.dispersion), 4)
    lines = [f"Residual standard error: {sigma} on {fit.df_residual} degrees of freedom"]
    if test is not None:
        p = format_p_value(fdtrc(test.numdf, test.dendf, test.value))
        lines += [
            f"R-squared: {plain:.4g}, adjusted: {adjusted:.4g}",
            f"F-statistic: {format_number(test.value, 4)} on {test.numdf} and {test.dendf} DF, "
            f"p-value: {p or 'NaN'}",
        ]
        if np.isnan(test.value) and test.numdf > test.dendf > 0:
            lines[-1] = "F-statistic: none, as there are too few clusters to test all the slopes"
    return lines


def _glm_lines(fit: "LinearModel") -> list[str]:
    source = "estimated" if fit.family.estimates_dispersion else "fixed"
    return [
        f"Dispersion: {format_number(fit.dispersion)} ({source})",
        f"Null deviance: {format_number(fit.null_deviance)} on {fit.df_null} degrees of freedom",
        f"Residual deviance: {format_number(fit.deviance)} on {fit.df_residual} degrees of freedom",
        f"AIC: {format_number(fit.AIC())}",
        f"Fisher scoring iterations: {fit.iterations}",
    ]
