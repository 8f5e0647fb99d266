"""`linearHypothesis` and `waldtest`: joint tests, as in R's car and lmtest packages."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, shown, whole_number
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, counted, listing
from formulacv.inference.covariance import Covariance, Vcov, taking_options, wald_statistic
from formulacv.inference.parametric import ParametricModel, as_parametric
from formulacv.inference.restrictions import over_estimated, read_restrictions, tight
from formulacv.inference.significance import DegreesOfFreedom, WaldTest, upper_tail
from formulacv.results import Report, labels

# Another fit; a change of formula, such as ". ~ . - x"; or terms to drop, by name or position.
OtherModel = ParametricModel | str | int | Sequence[str | int]


class _Outcome(NamedTuple):
    statistic: float
    df: DegreesOfFreedom
    p_value: float


def _tested(
    fit: ParametricModel, spread: Covariance, matrix: np.ndarray, rhs: ArrayLike, test: str
) -> _Outcome:
    """Wald's test that ``matrix @ estimates = rhs``, over the estimated parameters."""
    count, gaps = len(matrix), matrix @ fit.params[fit.estimated] - np.asarray(rhs)
    wald = wald_statistic(gaps, matrix @ spread.matrix @ matrix.T)
    if np.isnan(wald):
        cause = "it is not positive definite in them"
        if 0 < spread.clusters <= count:
            cause = f"{spread.clusters} clusters can test at most {spread.clusters - 1}"
        raise DataError(
            f"this covariance cannot test {counted(count, 'restriction')}, since {cause}. Test "
            "fewer at once, or use another covariance."
        )
    df = count if test == "Chisq" else (count, spread.df if spread.df < np.inf else fit.df_residual)
    statistic = wald if test == "Chisq" else wald / count
    return _Outcome(statistic, df, upper_tail(statistic, df))


def _result(
    columns: dict[str, list[float]], outcomes: list[_Outcome], test: str, heading: Report
) -> WaldTest:
    columns[test] = [np.nan, *(outcome.statistic for outcome in outcomes)]
    columns[f"Pr(>{test})"] = [np.nan, *(outcome.p_value for outcome in outcomes)]
    values = np.array(list(columns.values())).T
    table = pd.DataFrame(
        values, pd.RangeIndex(1, len(values) + 1), labels(list(columns)), copy=False
    )
    return WaldTest(*outcomes[-1], test, heading, table)


@taking_options
def linearHypothesis(
    fit: ParametricModel,
    hypothesis: str | Sequence[str] | ArrayLike,
    rhs: ArrayLike | None = None,
    test: str | None = None,
    vcov: Vcov = None,
    white_adjust: bool | str = False,
    **options: Any,
) -> WaldTest:
    """Test linear restrictions on a model's coefficients jointly.

    Parameters
    ----------
    fit : model with parameters
    hypothesis : str, list of str, or matrix
        Equations in the coefficients' names as printed, such as ``"a = b"``,
        ``"2*a + gB:x = 1"`` or ``"I(x^2) = 0"``; a lone name is tested against 0. A matrix has a
        row for each restriction and a column for each coefficient.
    rhs : vector, optional
        The right-hand sides of a matrix; zeros by default.
    test : {"F", "Chisq"}, optional
        As in R, the default is "F" for an `lm`, and otherwise "Chisq".
    vcov, **options
        The covariance, as in `coeftest`.
    white_adjust : bool or {"hc3", "hc0", "hc1", "hc2", "hc4"}
        Short for ``vcov=vcovHC`` with that type.

    Returns
    -------
    WaldTest

    Examples
    --------
    >>> fit = lm("mpg ~ weight + factor(origin)", load_data("Auto"))
    >>> linearHypothesis(fit, "factor(origin)2 = factor(origin)3", vcov=vcovHC)
    Linear hypothesis test: mpg ~ weight + factor(origin)
    factor(origin)2 - factor(origin)3 = 0
    Covariance: HC3
      Res.Df Df        F Pr(>F)
    1    389
    2    388  1  2.22313  0.137
    Significance: *** 0.001, ** 0.01, * 0.05, . 0.1
    """
    fit = as_parametric(fit, "linearHypothesis")
    test = choice("test", test or fit.wald_defaults.linear_hypothesis, ("F", "Chisq"))
    restrictions = read_restrictions(hypothesis, list(fit.coefficients.index), rhs)
    matrix = over_estimated(restrictions.matrix, fit.coefficients, fit.estimated)
    if white_adjust:
        if vcov is not None or "type" in options:
            raise ArgumentError(
                "white_adjust= chooses the covariance, so leave out vcov= and type=."
            )
        kind = "hc3" if white_adjust is True else str(white_adjust).lower()
        options["type"] = choice("white_adjust", kind, [f"hc{k}" for k in range(5)]).upper()
    spread = fit.covariance(vcov=vcov, **options)
    outcome, count = _tested(fit, spread, matrix, restrictions.rhs, test), len(matrix)
    columns: dict[str, list[float]] = {"Res.Df": [fit.df_residual + count, fit.df_residual]}
    columns["Df"] = [np.nan, count]
    is_plain_lm = fit.wald_defaults.linear_hypothesis == "F" and not spread.source
    if is_plain_lm and (regression := fit.regression()):
        rss = regression.squares(regression.residuals)
        extra = outcome.statistic * (count if test == "F" else 1) * rss / fit.df_residual
        columns = {"Res.Df": columns["Res.Df"], "RSS": [rss + extra, rss]} | columns
        columns["Sum of Sq"] = [np.nan, extra]
    heading = [
        f"Linear hypothesis test: {fit.formula}",
        *restrictions.labels,
        *fit.notes_on(spread, "Covariance"),
    ]
    return _result(columns, [outcome], test, [*heading])


@taking_options
def waldtest(
    fit: ParametricModel,
    *others: OtherModel,
    vcov: Vcov = None,
    test: str | None = None,
    **options: Any,
) -> WaldTest:
    """Test each of some nested models against the next, by the larger one's coefficients.

    Parameters
    ----------
    fit : model with parameters
    *others : fit, str, int or list
        Each is another fit; a change to the formula before it, such as ``". ~ . - x"``; or terms
        to drop from that, by name or by position from 0. With none, all slopes are tested.
    vcov, **options
        The larger model's covariance, as in `coeftest`. More than two models need a function.
    test : {"F", "Chisq"}, optional
        As in R, the default is "F" for an `lm` or `glm`, and otherwise "Chisq".

    Returns
    -------
    WaldTest

    Examples
    --------
    >>> fit = lm("mpg ~ weight + factor(origin)", load_data("Auto"))
    >>> waldtest(fit, "factor(origin)", vcov=vcovHC)
    Wald test
    Model 1: mpg ~ weight + factor(origin)
    Model 2: mpg ~ weight
    Covariance: HC3
      Res.Df  Df        F   Pr(>F)
    1    388
    2    390  -2  4.71072  0.00952  **
    Significance: *** 0.001, ** 0.01, * 0.05, . 0.1
    """
    fits = [as_parametric(fit, "waldtest")]
    test = choice("test", test or fit.wald_defaults.waldtest, ("F", "Chisq"))
    if len(others) > 1 and not (vcov is None or callable(vcov)):
        raise ArgumentError("each model has its own covariance, so vcov= must be a function.")
    for other in others:
        fits.append(next_model(fits[-1], other))
    pairs = [_nested(first, second) for first, second in pairwise(fits)] or [(fit, _slopes(fit))]
    outcomes, changes, notes = [], [], []
    for before, (larger, extra) in zip(fits, pairs):
        spread = larger.covariance(vcov=vcov, **options)
        outcomes.append(_tested(larger, spread, np.eye(larger.rank)[extra], 0, test))
        changes.append(-extra.sum() if larger is before else extra.sum())
        notes += larger.notes_on(spread, "Covariance")
    # The smaller model is taken on the larger one's rows.
    first_df = pairs[0][0].df_residual + max(changes[0], 0)
    df = [larger.df_residual - min(change, 0) for (larger, _), change in zip(pairs, changes)]
    formulas = [each.formula for each in fits] + ["without its slopes"] * (not others)
    heading = ["Wald test", *(f"Model {k + 1}: {text}" for k, text in enumerate(formulas))]
    columns = {"Res.Df": [first_df, *df], "Df": [np.nan, *changes]}
    return _result(columns, outcomes, test, [*heading, *dict.fromkeys(notes)])


def _slopes(fit: ParametricModel) -> np.ndarray:
    """Marks the estimates that a model of just the intercept lacks."""
    names = _estimated_names(fit)
    if not set(names) <= set(fit.frame.design.names):
        return _nested(fit, next_model(fit, ". ~ 1"))[1]
    if not (is_slope := np.array([name != "(Intercept)" for name in names])).any():
        raise ArgumentError(f"{fit.formula} has no slopes to test. Add a term.")
    return is_slope


def next_model(fit: ParametricModel, other: OtherModel) -> ParametricModel:
    """The model that `other` stands for, which follows `fit` in a chain of tests."""
    if isinstance(other, ParametricModel):
        _refuse_other_data(fit, other)
        return other
    if fit.selects_columns:
        raise ArgumentError(
            "changing this model would repeat its search. Name the coefficients in "
            "linearHypothesis, or fit the other model yourself."
        )
    is_formula = isinstance(other, str) and "~" in other
    change = str(other) if is_formula else f". ~ . - {' - '.join(_terms(fit, other))}"
    changed = fit.update(change)
    if changed.frame.response_name != fit.frame.response_name:
        raise ArgumentError(f"{change!r} changes the response, so the models are not nested.")
    if changed.frame.n > fit.frame.n:  # a term that has gone had gaps
        changed = fit.update(change, subset=fit.frame.rows)
    assert isinstance(changed, ParametricModel)
    return changed


def _terms(fit: ParametricModel, wanted: object) -> list[str]:
    labels = fit.frame.formula.term_labels()
    spellings = {tight(label): label for label in labels}
    picks = list(wanted) if isinstance(wanted, (list, tuple, range, np.ndarray)) else [wanted]
    if not picks or not all(isinstance(pick, (str, Integral)) for pick in picks):
        raise ArgumentTypeError(
            "a fit is compared with another fit, a formula such as '. ~ . - x', or terms to "
            f"drop, not {shown(wanted)}. In waldtest, a covariance goes in vcov=."
        )
    return [
        choice("a term", spellings.get(tight(pick), pick), labels)
        if isinstance(pick, str)
        else labels[whole_number("a term's position", pick, 0, len(labels) - 1)]
        for pick in picks
    ]


def _refuse_other_data(first: ParametricModel, second: ParametricModel) -> None:
    """Only the larger model's estimates are used, so the smaller may have rows that it lacks."""
    small, large = sorted((first, second), key=lambda fit: fit.rank)
    ours, theirs = large.frame, small.frame
    agreement = {"family": str(large.family) == str(small.family)}
    if ours.n != theirs.n:
        agreement["response"] = ours.response_name == theirs.response_name
        agreement["rows"] = ours.n < theirs.n and ours.index.isin(theirs.index).all()
    else:
        agreement["response or rows"] = np.array_equal(large.y, small.y)
        for part in ("weights", "offset"):
            one, other = getattr(ours, part), getattr(theirs, part)
            agreement[part] = one is other or np.array_equal(one, other)
    for part, agrees in agreement.items():
        if not agrees:
            raise ArgumentError(
                f"the models differ in their {part} ({first.formula}; {second.formula}), so "
                "neither is nested in the other. Refit them alike, or use linearHypothesis."
            )


def _nested(first: ParametricModel, second: ParametricModel) -> tuple[ParametricModel, np.ndarray]:
    """The larger of two models, and which of its estimates the smaller lacks."""
    small, large = sorted((first, second), key=lambda fit: fit.rank)
    few, many = _estimated_names(small), _estimated_names(large)
    shared = set(few) & set(many)
    if strays := [name for name in few if name not in shared]:
        raise ArgumentError(
            f"the models are not nested, as {large.formula} has no coefficient for "
            f"{listing(strays)}. Write the restrictions in linearHypothesis, or use anova."
        )
    if small.rank == large.rank:
        raise ArgumentError(f"{second.formula} has the same coefficients as the model before it.")
    return large, np.array([name not in shared for name in many])


def _estimated_names(fit: ParametricModel) -> list[str]:
    names = fit.named_params()[0].tolist()
    return [names[position] for position in fit.estimated]
