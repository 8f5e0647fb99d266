"""`coeftest` and `coefci`: each coefficient's test and interval, as in R's lmtest package."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import share
from formulacv.inference.covariance import Parm, Vcov, critical_value, positions_of, taking_options
from formulacv.inference.parametric import ParametricModel, as_parametric
from formulacv.inference.summary import Summary
from formulacv.results import interval_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CoefficientTests(Summary):
    """The result of `coeftest`. Index it by a column's name, as in ``result["Std. Error"]``.

    Attributes
    ----------
    estimate, se, statistic, p_value : pandas.Series
    df : float
        Those of the t tests; infinite for z tests.
    """

    estimate: pd.Series
    se: pd.Series
    statistic: pd.Series
    p_value: pd.Series
    df: float

    def __getitem__(self, column: str) -> pd.Series:
        return self.to_frame()[column]

    def confint(self, parm: Parm = None, level: float = 0.95) -> pd.DataFrame:
        """Wald intervals from these errors and degrees of freedom."""
        chosen = self.to_frame().iloc[positions_of(parm, list(self.estimate.index)), :2]
        estimates, errors = chosen.to_numpy().T[:, :, None]
        limits = estimates + critical_value(self.df, share("level", level)) * errors * [-1, 1]
        return pd.DataFrame(limits, chosen.index, interval_names(level))

    def plot(self, parm: Parm = None, level: float = 0.95, ax: Axes | None = None) -> Axes:
        """Draw the coefficients `parm` with their intervals, as fixest's ``coefplot`` does."""
        from formulacv.plots.effects import effects

        limits, chosen = self.confint(parm, level), positions_of(parm, list(self.estimate.index))
        ax = effects(ax, list(limits.index), self.estimate.to_numpy()[chosen], limits.to_numpy())
        ax.set_xlabel("Estimate")
        return ax


@taking_options
def coeftest(
    fit: ParametricModel, vcov: Vcov = None, df: float | None = None, **options: object
) -> CoefficientTests:
    """Test each of a model's coefficients against zero, with any covariance.

    Parameters
    ----------
    fit : model with parameters
    vcov : matrix, function or bootstrap result, optional
        The covariance, or a function of the fit that gives it, such as `vcovHC`.
    df : float, optional
        The degrees of freedom of the t tests, or ``np.inf`` for z tests. As in R, the default is
        z tests for a `glm`, and otherwise the residual degrees of freedom, even with `vcovCL`.
    **options
        They go to the function `vcov`. Without one, `type` and `cluster` are as in `summary`.

    Returns
    -------
    CoefficientTests

    Examples
    --------
    >>> coeftest(lm("mpg ~ horsepower", load_data("Auto")), vcov=vcovHC, type="HC1")
    t tests of coefficients: mpg ~ horsepower
    <BLANKLINE>
                Estimate Std. Error  t value Pr(>|t|)
    (Intercept)  39.9359   0.855829   46.663   <2e-16  ***
    horsepower   -0.1578   0.007386  -21.370   <2e-16  ***
    Significance: *** 0.001, ** 0.01, * 0.05, . 0.1
    Standard errors: HC1
    """
    return _tested(as_parametric(fit, "coeftest"), vcov, df, options)


def _tested(
    fit: ParametricModel, vcov: Vcov, df: float | None, options: dict[str, Any]
) -> CoefficientTests:
    spread = fit.covariance(vcov=vcov, **options)
    if df is not None:
        spread = spread.with_df(df)
    elif fit.wald_defaults.z_tests:
        spread = spread.with_df(np.inf)
    elif fit.wald_defaults.residual_df and "cluster" not in options:
        spread = spread.with_df(fit.df_residual)
    wald, letter = fit.coefficient_tests(spread), "z" if spread.df == np.inf else "t"
    notes = fit.notes_on(spread)
    if df is None and 0 < spread.clusters - 1 < spread.df < np.inf:
        notes.append(
            "As in R, the tests keep the residual degrees of freedom. For one fewer than the "
            f"clusters, pass df={spread.clusters - 1}"
        )
    estimate, se, statistic, p_value = (column for _, column in wald.to_frame().items())
    return CoefficientTests(
        estimate=estimate,
        se=se,
        statistic=statistic,
        p_value=p_value,
        df=spread.df,
        df_residual=fit.df_residual,
        _wald=wald,
        _estimated=fit.estimated,
        _opening=[f"{letter} tests of coefficients: {fit.formula}"],
        _closing=[*notes],
    )


@taking_options
def coefci(
    fit: ParametricModel,
    parm: Parm = None,
    level: float = 0.95,
    vcov: Vcov = None,
    df: float | None = None,
    **options: object,
) -> pd.DataFrame:
    """Wald intervals for a model's coefficients, which agree with `coeftest`.

    Parameters
    ----------
    fit : model with parameters
    parm : str, int or list, optional
        Which coefficients.
    level : float
        The confidence.
    vcov, df, **options
        As in `coeftest`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> coefci(lm("mpg ~ horsepower", load_data("Auto")), "horsepower", vcov=vcovHC).round(3)
                2.5 %  97.5 %
    horsepower -0.173  -0.143
    """
    return _tested(as_parametric(fit, "coefci"), vcov, df, options).confint(parm, level)
