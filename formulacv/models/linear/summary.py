"""The summary of a linear or generalized linear model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from formulacv.inference.covariance import Covariance, wald_statistic
from formulacv.inference.summary import Summary, format_p_value, residual_quartiles
from formulacv.models.linear.fit import LinearFit
from formulacv.results import Report, format_number


class FStatistic(NamedTuple):
    value: float
    numdf: int
    dendf: int


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LinearSummary(Summary):
    """The summary of an `lm` or `glm` fit.

    Attributes
    ----------
    r_squared, adj_r_squared, sigma : float
        For a least-squares fit; otherwise None.
    fstatistic : tuple
        The test of all slopes, as (value, numdf, dendf); a Wald test with robust errors.
    deviance, null_deviance, dispersion, aic : float
    df_residual, df_null : int
    """

    r_squared: float | None
    adj_r_squared: float | None
    sigma: float | None
    fstatistic: FStatistic | None
    deviance: float
    null_deviance: float
    dispersion: float
    aic: float
    df_null: int
    _is_lm: bool

    def _report(self) -> Report:
        return [*super()._report(), *(_lm_lines(self) if self._is_lm else ())]


def summarise(fit: LinearFit, spread: Covariance) -> LinearSummary:
    with np.errstate(all="ignore"):
        plain, adjusted, sigma, test = _least_squares_measures(fit, spread)
    fields = fit.summary_fields(spread)
    if fit.is_lm:
        is_weighted = fit.problem.weights is not None
        fields["_opening"] += residual_quartiles(fit.scaled_residuals(), is_weighted)
    if fit.estimate.separated:
        fields["_closing"].append("Separation: some coefficients are really infinite")
    elif not fit.converged:
        fields["_closing"].append("The fit did not converge")
    elif fit.family.is_least_squares and fit.deviance <= 1e-28 * (fit.y @ fit.y):
        fields["_closing"].append("The fit is perfect, so its tests show only rounding error")
    fields["_closing"] += [""] if fit.is_lm else ["", *_glm_lines(fit)]
    return LinearSummary(
        **fields,
        r_squared=plain,
        adj_r_squared=adjusted,
        sigma=sigma,
        fstatistic=test,
        deviance=fit.deviance,
        null_deviance=fit.null_deviance,
        dispersion=fit.dispersion,
        aic=fit.AIC(),
        df_null=fit.df_null,
        _is_lm=fit.is_lm,
    )


def _explained_squares(fit: LinearFit) -> Any:
    effects = fit.estimate.solution.effects[fit.frame.formula.intercept :]
    return effects @ effects


def r_squared(fit: LinearFit) -> tuple[float, float]:
    """R² and adjusted R² of a least-squares fit; without an intercept, measured round zero."""
    explained = float(_explained_squares(fit))
    plain = explained / (explained + fit.deviance or np.nan)
    return plain, 1 - (1 - plain) * fit.df_null / (fit.df_residual or np.nan)


def _least_squares_measures(
    fit: LinearFit, spread: Covariance
) -> tuple[float | None, float | None, float | None, FStatistic | None]:
    if not fit.family.is_least_squares:
        return None, None, None, None
    solution, intercept = fit.estimate.solution, int(fit.frame.formula.intercept)
    sigma, slopes = float(np.sqrt(fit.dispersion)), solution.kept[intercept:]
    if not len(slopes):
        return 0.0, 0.0, sigma, None
    wald = _explained_squares(fit) / fit.dispersion
    if spread.source:
        wald = wald_statistic(solution.coefficients[slopes], spread.matrix[intercept:, intercept:])
    test = FStatistic(float(wald / len(slopes)), len(slopes), int(spread.df))
    return *r_squared(fit), sigma, test


def _lm_lines(summary: LinearSummary) -> list[str]:
    from scipy.special import fdtrc

    sigma, test = format_number(summary.sigma, 4), summary.fstatistic
    lines = [f"Residual standard error: {sigma} on {summary.df_residual} degrees of freedom"]
    if test is not None:
        p = format_p_value(fdtrc(test.numdf, test.dendf, test.value))
        lines += [
            f"R-squared: {summary.r_squared:.4g}, adjusted: {summary.adj_r_squared:.4g}",
            f"F-statistic: {format_number(test.value, 4)} on {test.numdf} and {test.dendf} DF, "
            f"p-value: {p or 'NaN'}",
        ]
        if np.isnan(test.value) and test.numdf > test.dendf > 0:
            lines[-1] = "F-statistic: none, as there are too few clusters to test all the slopes"
    return lines


def _glm_lines(fit: LinearFit) -> list[str]:
    source = "estimated" if fit.family.estimates_dispersion else "fixed"
    return [
        f"Dispersion: {format_number(fit.dispersion)} ({source})",
        f"Null deviance: {format_number(fit.null_deviance)} on {fit.df_null} degrees of freedom",
        f"Residual deviance: {format_number(fit.deviance)} on {fit.df_residual} degrees of freedom",
        f"AIC: {format_number(fit.AIC())}",
        f"Fisher scoring iterations: {fit.iterations}",
    ]
