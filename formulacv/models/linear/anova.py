"""Analysis of variance and of deviance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.inference.hypotheses import OtherModel, next_model
from formulacv.inference.parametric import ParametricModel, as_parametric
from formulacv.inference.significance import WaldTest
from formulacv.inference.summary import STAR_KEY, starred
from formulacv.keywords import explained
from formulacv.models.linear.fit import LinearFit
from formulacv.models.linear.model import LinearModel
from formulacv.models.linear.sequential import sequential_tests
from formulacv.models.smooth.additive import AdditiveModel
from formulacv.results import Report, Result, Table


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Result):
    """The result of `anova`. Index it by a column's name, as in ``result["F"]``.

    Attributes
    ----------
    table : pandas.DataFrame
        R's table, with R's column names.
    """

    table: pd.DataFrame
    _heading: Report

    def __getitem__(self, column: str) -> pd.Series:
        return self.table[column]

    def to_frame(self) -> pd.DataFrame:
        """The table."""
        return self.table.copy()

    def _report(self) -> Report:
        if not self.table.columns[-1].startswith("Pr("):
            return [*self._heading, Table(self.table, missing="")]
        return [*self._heading, starred(self.table, ""), STAR_KEY]


@explained
def anova(*fits: Model, test: str | bool | None = None) -> Anova:
    """Test nested models against each other, or one model's terms in order, as R does.

    Parameters
    ----------
    *fits : fitted models
        One or more results of `lm`, `glm` or `gam`, fitted to the same rows; or several of any
        other one kind that has a likelihood, for likelihood-ratio tests.
    test : {"F", "Chisq", "LRT", False}, optional
        By default F where the dispersion is estimated, and otherwise chi-squared. False gives the
        table without a test.

    Returns
    -------
    Anova

    Examples
    --------
    >>> Auto = load_data("Auto")
    >>> anova(lm("mpg ~ weight", Auto), lm("mpg ~ weight + year", Auto))
    Analysis of variance
    Model 1: mpg ~ weight
    Model 2: mpg ~ weight + year
       Res.Df      RSS  Df  Sum of Sq        F  Pr(>F)
    1     390  7321.23
    2     389  4568.95   1    2752.28  234.329  <2e-16  ***
    Significance: *** 0.001, ** 0.01, * 0.05, . 0.1
    """
    if len(fits) == 1 and isinstance(fits[0], AdditiveModel):
        title = f"Anova for nonparametric effects: {fits[0].formula}"
        return Anova(fits[0].summary().anova, [title])
    # As in R, glm_nb's terms are tested at its theta, but two such fits by their likelihoods.
    kinds = (LinearModel, AdditiveModel) if fits[1:] else LinearFit
    linear: list[Any] = [fit for fit in fits if isinstance(fit, kinds)]
    if len(fits) > 1 and not linear and all(isinstance(fit, Model) for fit in fits):
        return _result(_likelihood_ratios(fits), test, ["Likelihood-ratio tests", *_listed(fits)])
    if not fits or len(linear) < len(fits):
        raise ArgumentTypeError(
            "anova takes results of lm, glm or gam, or several models of one kind, as in "
            "anova(small, large)."
        )
    return _of_linear_models(linear, test)


@explained
def lrtest(fit: ParametricModel, *others: OtherModel) -> WaldTest:
    """Test each of some nested models against the next by their likelihoods, as lmtest does.

    Parameters
    ----------
    fit : model with a likelihood
    *others : fit, str, int or list
        As in `waldtest`. With none, the fit is tested against its intercept and any offset.

    Returns
    -------
    A test with `statistic`, `df`, `p_value` and `table`

    Examples
    --------
    >>> test = lrtest(glm("inlf ~ educ + kidslt6", load_data("Mroz"), "binomial"), "kidslt6")
    >>> round(test.statistic, 2), test.df
    (44.35, 1)
    """
    fits = [as_parametric(fit, "lrtest")]
    # R's own ". ~ 1" would drop an offset too, and the models would not be nested.
    without_terms = " - ".join([". ~ . + 1", *fit.frame.formula.term_labels()])
    for other in others or [without_terms]:
        fits.append(other if isinstance(other, ParametricModel) else next_model(fits[-1], other))
    table = _likelihood_ratios(fits).rename(columns={"Pr(>Chi)": "Pr(>Chisq)"})
    gained, statistic, p_value = table.iloc[-1, -3:].tolist()
    if not gained:
        raise ArgumentError("the models have as many parameters, so neither is nested. Use AIC.")
    heading: Report = ["Likelihood-ratio tests", *_listed(fits)]
    return WaldTest(statistic, int(abs(gained)), p_value, "Chisq", heading, table)


def _listed(fits: Sequence[Model]) -> list[str]:
    return [f"Model {k + 1}: {fit.formula}" for k, fit in enumerate(fits)]


def _likelihood_ratios(fits: Sequence[Model]) -> pd.DataFrame:
    from scipy.special import chdtrc

    _check_comparable(fits)
    if not all(fit.has_true_likelihood and not np.isnan(fit.logLik()) for fit in fits):
        raise ArgumentTypeError(
            f"{fits[0].description} has no likelihood ratio with a chi-squared law. Use compare."
        )
    likelihood, count = np.array([(fit.logLik(), fit.parameters) for fit in fits]).T
    gained, ratio = np.diff(count, prepend=np.nan), 2 * np.diff(likelihood, prepend=np.nan)
    table = {"Parameters": count, "logLik": likelihood, "Df": gained, "Chisq": abs(ratio)}
    with np.errstate(all="ignore"):
        table["Pr(>Chi)"] = np.where(ratio / gained >= 0, chdtrc(abs(gained), abs(ratio)), np.nan)
    return pd.DataFrame(table, range(1, len(fits) + 1))


def _of_linear_models(fits: Sequence[LinearFit], test: str | bool | None) -> Anova:
    largest = min(fits, key=lambda fit: fit.df_residual)
    default = "F" if largest.family.estimates_dispersion else "Chisq"
    by_f = (
        choice("test", default if test in (None, True, False) else test, ("F", "Chisq", "LRT"))
        == "F"
    )
    is_lm = all(isinstance(fit, LinearModel) and fit.is_lm for fit in fits)
    title = "Analysis of variance" if is_lm else f"Analysis of deviance, {largest.family}"
    if len(fits) == 1:
        table = (
            sequential_tests(largest, largest.df_residual)
            if is_lm
            else _terms_of_glm(largest, by_f)
        )
        return _result(table, test, [f"{title}: {largest.formula}", "Terms added in order"])
    _check_comparable(fits)
    df, deviance = np.array([(fit.df_residual, fit.deviance) for fit in fits]).T
    table = _steps(df, deviance, largest, by_f).set_axis(range(1, len(fits) + 1))
    if is_lm:
        renamed = {"Resid. Df": "Res.Df", "Resid. Dev": "RSS", "Deviance": "Sum of Sq"}
        table = table.rename(columns=renamed)
    return _result(table, test, [title, *_listed(fits)])


def _result(table: pd.DataFrame, test: str | bool | None, heading: Report) -> Anova:
    if test is False:
        table = table.drop(columns=["F", "F value", "Pr(>F)", "Pr(>Chi)"], errors="ignore")
    return Anova(table, heading)


def _check_comparable(fits: Sequence[Model]) -> None:
    first = fits[0]
    for other in fits[1:]:
        if other.frame.n != first.frame.n:
            raise ArgumentError(
                f"the models use different rows ({first.frame.n} and {other.frame.n}), perhaps "
                "because of missing values. Drop incomplete rows first, with data.dropna()."
            )
        weights = [1 if (own := fit.response.weights) is None else own for fit in (first, other)]
        kinds = [
            fit.family.name if isinstance(fit, (LinearModel, AdditiveModel)) else fit.description
            for fit in (first, other)
        ]
        agreement = {
            "response": np.array_equal(other.y, first.y),
            "family": kinds[0] == kinds[1],
            "weights": np.all(weights[0] == weights[1]),
        }
        for part, agrees in agreement.items():
            if not agrees:
                raise ArgumentError(
                    f"the models differ in their {part} ({first.formula}; {other.formula}), so "
                    "neither is nested in the other. Refit them alike, or use compare."
                )


def _steps(
    df: np.ndarray, deviance: np.ndarray, largest: LinearFit, by_f: bool, least: float = -np.inf
) -> pd.DataFrame:
    from scipy.special import chdtrc, fdtrc

    gained, explained = -np.diff(df, prepend=np.nan), -np.diff(deviance, prepend=np.nan)
    explained = np.maximum(explained, least) + 0.0
    table = {"Resid. Df": df, "Resid. Dev": deviance, "Df": gained, "Deviance": explained}
    with np.errstate(all="ignore"):
        ratio = explained / gained / largest.dispersion
        ratio[(gained == 0) | (ratio < 0)] = np.nan
    p = chdtrc(abs(gained), ratio * abs(gained))
    if not by_f:
        return pd.DataFrame(table | {"Pr(>Chi)": p})
    if largest.family.estimates_dispersion:
        p = fdtrc(abs(gained), largest.df_residual, ratio)
    return pd.DataFrame(table | {"F": ratio, "Pr(>F)": p})


def _terms_of_glm(fit: LinearFit, by_f: bool) -> pd.DataFrame:
    assign, labels = fit.frame.design.assign, fit.frame.formula.term_labels()
    inner = [fit.deviance_with(np.flatnonzero(assign <= term)) for term in range(1, len(labels))]
    deviance = np.array([fit.null_deviance, *inner, fit.deviance][: len(labels) + 1])
    ranks = np.bincount(assign[fit.estimate.solution.kept], minlength=len(labels) + 1).cumsum()
    table = _steps(fit.nobs - ranks, deviance, fit, by_f, least=0).set_axis(["NULL", *labels])
    return table.iloc[:, [2, 3, 0, 1, *range(4, table.shape[1])]]
