"""The summary of a linear or generalized linear model."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from formulacv.inference.covariance import Covariance, WaldTests, wald_statistic
from formulacv.inference.summary import Opening, Summary, format_p_value, residual_quartiles
from formulacv.models.linear.fit import LinearFit
from formulacv.results import Report, format_number


class FStatistic(NamedTuple):
    value: float
    numdf: int
    dendf: int


@dataclass(frozen=True, repr=False, eq=False, init=False)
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

    # A simulation reads one number of each summary, so each part waits until it is read.
    _fit: LinearFit
    _last_lines: list[str] | None

    def __init__(
        self, fit: LinearFit, spread: Covariance | None = None, last_lines: list[str] | None = None
    ) -> None:
        """`spread` is the fit's own by default. `last_lines` replace a glm's count of steps."""
        vars(self).update(_fit=fit, _last_lines=last_lines)
        if spread is not None:
            vars(self)["_spread"] = spread

    def __getstate__(self) -> dict[str, object]:
        """Every part, but not the fit, which holds the data."""
        parts = (k for k, v in vars(LinearSummary).items() if isinstance(v, cached_property))
        return {name: getattr(self, name) for name in parts}

    @cached_property  # type: ignore[misc]
    def df_residual(self) -> int:
        return self._fit.df_residual

    @cached_property
    def df_null(self) -> int:
        return self._fit.df_null

    @cached_property
    def deviance(self) -> float:
        return self._fit.deviance

    @cached_property
    def null_deviance(self) -> float:
        return self._fit.null_deviance

    @cached_property
    def dispersion(self) -> float:
        return self._fit.dispersion

    @cached_property
    def aic(self) -> float:
        return self._fit.AIC()

    @cached_property  # type: ignore[misc]
    def _estimated(self) -> np.ndarray:
        return self._fit.estimated

    @cached_property
    def _spread(self) -> Covariance:
        return self._fit.covariance()

    @cached_property  # type: ignore[misc]
    def _wald(self) -> WaldTests:
        return self._fit.coefficient_tests(self._spread)

    @cached_property
    def r_squared(self) -> float | None:
        return _r_squared_if_any(self._fit)[0]

    @cached_property
    def adj_r_squared(self) -> float | None:
        return _r_squared_if_any(self._fit)[1]

    @cached_property
    def sigma(self) -> float | None:
        return math.sqrt(self.dispersion) if self._fit.family.is_least_squares else None

    @cached_property
    def fstatistic(self) -> FStatistic | None:
        return _slopes_test(self._fit, self._spread) if self._fit.family.is_least_squares else None

    @cached_property  # type: ignore[misc]
    def _opening(self) -> Opening:
        fit, is_weighted = self._fit, self._fit.problem.weights is not None
        quartiles = residual_quartiles(fit.scaled_residuals(), is_weighted) if fit.is_lm else []
        return [*fit.heading(), *quartiles]

    @cached_property  # type: ignore[misc]
    def _closing(self) -> Report:
        fit = self._fit
        lines = [*fit.notes_on(self._spread), *fit.closing_lines(), *_cautions(fit), ""]
        if fit.is_lm:
            return [*lines, *_lm_lines(self)]
        last_lines = self._last_lines or [f"Fisher scoring iterations: {fit.iterations}"]
        return [*lines, *_glm_lines(fit), *last_lines]


def _cautions(fit: LinearFit) -> list[str]:
    if fit.estimate.separated:
        return ["Separation: some coefficients are really infinite"]
    if not fit.converged:
        return ["The fit did not converge"]
    if fit.family.is_least_squares and fit.deviance <= 1e-28 * (fit.y @ fit.y):
        return ["The fit is perfect, so its tests show only rounding error"]
    return []


def _explained_squares(fit: LinearFit) -> Any:
    effects = fit.estimate.solution.effects[fit.frame.formula.intercept :]
    return effects @ effects


def r_squared(fit: LinearFit) -> tuple[float, float]:
    """R² and adjusted R² of a least-squares fit; without an intercept, measured round zero."""
    explained = float(_explained_squares(fit))
    plain = explained / (explained + fit.deviance or np.nan)
    return plain, 1 - (1 - plain) * fit.df_null / (fit.df_residual or np.nan)


def _r_squared_if_any(fit: LinearFit) -> tuple[float, float] | tuple[None, None]:
    if not fit.family.is_least_squares:
        return None, None
    return (
        r_squared(fit) if fit.estimate.solution.rank > fit.frame.formula.intercept else (0.0, 0.0)
    )


def _slopes_test(fit: LinearFit, spread: Covariance) -> FStatistic | None:
    solution, intercept = fit.estimate.solution, int(fit.frame.formula.intercept)
    if not len(slopes := solution.kept[intercept:]):
        return None
    with np.errstate(all="ignore"):
        wald = _explained_squares(fit) / fit.dispersion
        if spread.source:
            covariance = spread.matrix[intercept:, intercept:]
            wald = wald_statistic(solution.coefficients[slopes], covariance)
    return FStatistic(float(wald / len(slopes)), len(slopes), int(spread.df))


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
    ]
