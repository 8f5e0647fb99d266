"""`avg_slopes`: average marginal effects."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from formulacv.arguments import choice, listed, share, shown
from formulacv.core.model import Model, as_model
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, counted
from formulacv.formula.cases import CaseFrame
from formulacv.formula.perturbed import Effect, Scenario, effects_of
from formulacv.inference.covariance import (
    Covariance,
    Vcov,
    critical_value,
    taking_options,
    wald_tests,
)
from formulacv.inference.parametric import ParametricModel
from formulacv.inference.slopes_averages import Averages
from formulacv.inference.summary import STAR_KEY, starred
from formulacv.results import Report, Result, Table, interval_names, labels
from formulacv.user_data import Data, PerRow

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SCENARIOS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class Slopes(Result):
    """The result of `avg_slopes`.

    Attributes
    ----------
    estimate : pandas.Series
        By effect; within that by class, for a classifier; and before both by the values of any
        variable for which `at` lists several.
    """

    estimate: pd.Series
    _contrasts: list[str]
    # Left until they are asked for, which a bootstrap's statistic seldom does.
    _compute_errors: Callable[[], np.ndarray | float]
    _level: float
    _opening: Report
    _closing: Report

    @cached_property
    def _errors(self) -> np.ndarray:
        return np.where(self.estimate.isna(), np.nan, self._compute_errors())

    @property
    def se(self) -> pd.Series:
        """The standard errors."""
        return pd.Series(self._errors, self.estimate.index, name="se", copy=True)

    @property
    def statistic(self) -> pd.Series:
        """The z values."""
        return self._tests().iloc[:, 2].rename("statistic")

    @property
    def p_value(self) -> pd.Series:
        """Two-sided, from the normal distribution."""
        return self._tests().iloc[:, 3].rename("p_value")

    def _tests(self) -> pd.DataFrame:
        return wald_tests(self.estimate, self._errors, np.inf)

    def coef(self) -> pd.Series:
        """The estimates."""
        return self.estimate

    def confint(self, level: float | None = None) -> pd.DataFrame:
        """Normal confidence intervals, by default at `conf_level`."""
        level = self._level if level is None else share("level", level)
        margins = critical_value(np.inf, level) * self._errors[:, None] * [-1, 1]
        estimate = self.estimate
        return pd.DataFrame(
            estimate.to_numpy()[:, None] + margins, estimate.index, interval_names(level)
        )

    def to_frame(self) -> pd.DataFrame:
        """The effects with their contrasts, tests and intervals."""
        table = pd.concat([self._tests(), self.confint()], axis=1)
        table.insert(0, "Contrast", self._contrasts)
        return table

    def _report(self) -> Report:
        table, closing = self.to_frame(), list(self._closing)
        if table["Estimate"].hasnans:
            closing.append("NA marks an effect that collinear columns leave undetermined")
        if table["Std. Error"].isna().all():
            closing.append("For standard errors, use boot_fit(fit, statistic=avg_slopes)")
            return [*self._opening, Table(table.iloc[:, :2], missing="NA"), *closing]
        return [*self._opening, starred(table.iloc[:, :5], "NA"), STAR_KEY, *closing]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each effect with its confidence interval."""
        from formulacv.plots.effects import effects

        names = [
            ", ".join(map(str, key)) if isinstance(key, tuple) else key
            for key in self.estimate.index
        ]
        return effects(ax, names, self.estimate.to_numpy(), self.confint().to_numpy())


@taking_options
def avg_slopes(
    fit: Model,
    variables: str | Sequence[str] | None = None,
    vcov: Vcov | str = None,
    at: str | Mapping[str, object] | Data | None = None,
    *,
    wts: bool | PerRow = False,
    conf_level: float = 0.95,
    **options: Any,
) -> Slopes:
    """Average marginal effects of the data's variables, as in R's marginaleffects.

    A number gets its slope, through every term and offset that reads it. A factor, a logical and
    a column of 0 and 1 get each level's change from the first. A step such as ``cut(x, 4)`` or
    ``I(x > 5)`` has no slope, and gets contrasts of its own.

    Parameters
    ----------
    fit : fitted model
        For a classifier, the effects are on each class's probability.
    variables : str or list, optional
        Names of columns. The default is all that the predictors read.
    vcov : str, matrix, function or bootstrap result, optional
        A type such as "HC1", or the coefficients' covariance as in `coeftest`.
    at : "mean", dict or DataFrame, optional
        "mean" takes one typical row: means, rounded for whole numbers, and the commonest levels.
        A dict sets some variables in every row, with a result for each value that it lists. A
        frame holds other rows to average over.
    wts : bool, str or vector
        Weights for the average; True takes the fit's. As in R, rows count equally by default.
    conf_level : float
    **options
        `type` and `cluster` as in `vcov`, or any keywords for a `vcov` function.
        ``type="link"`` gives effects on the linear predictor.

    Returns
    -------
    Slopes

    Examples
    --------
    >>> fit = lm("wage ~ age + I(age^2) + jobclass", load_data("Wage"))
    >>> avg_slopes(fit).estimate.round(3).to_dict()
    {'age': 0.735, 'jobclass2. Information': 15.263}
    """
    model = as_model(fit)
    if model.candidates is not None or not (model.family or model.has_probabilities):
        lack = "gives no probabilities" if model.candidates is None else "holds several models"
        raise ArgumentError(f"{model.description} {lack}, so it has no one set of effects.")
    scale = options.pop("type") if options.get("type") in ("response", "probs", "link") else ""
    if scale == "link" and model.family is None:
        raise ArgumentError("a classifier's effects are on probabilities. Leave out type='link'.")
    spread = _covariance(model, vcov, options)
    wanted = [variables] if isinstance(variables, str) else variables
    if isinstance(wanted, Mapping) or not (wanted is None or is_list_like(wanted)):
        raise ArgumentTypeError(
            f"variables must be names of columns, not {shown(variables)}. Values go in at=."
        )
    if not (effects := effects_of(model.frame, None if wanted is None else list(wanted))):
        raise ArgumentError(f"{model.formula} has no variable to take an effect of. Name one.")
    base, grid, where = _placed(model, at)
    shares = _shares(model, wts, at, base.n)
    scenarios = [partial(base.given, dict(zip(grid, each))) for each in product(*grid.values())]
    averages = Averages(model, effects, scenarios, shares, scale == "link")
    index = _index(model, effects, grid)
    each = len(index) // (len(effects) * len(scenarios))
    closing: Report = [f"Standard errors: {spread.source}"] if spread and spread.source else []
    if wts is False and model.frame.weights is not None and at is None:
        closing.append("Rows count equally; wts=True weights them as the fit did")
    outcome = "each class's probability" if model.family is None else "the mean"
    return Slopes(
        pd.Series(averages.estimates(), index, name="estimate"),
        [effect.contrast for effect in effects for _ in range(each)] * len(scenarios),
        partial(averages.errors, spread),
        share("conf_level", conf_level),
        [
            f"{'Average marginal' if base.n > 1 else 'Marginal'} effects: {model.formula}",
            f"on {'the linear predictor' if scale == 'link' else outcome}, {where}",
        ],
        closing,
    )


def _covariance(model: Model, vcov: Vcov | str, options: dict[str, Any]) -> Covariance | None:
    """The covariance that was asked for; `None` for the model's own."""
    # R's vcov=FALSE saves the time of the errors, which here wait until they are asked for.
    vcov = None if isinstance(vcov, bool) else vcov
    if vcov is None and not options:
        return None
    if "newdata" in options:
        raise ArgumentTypeError("avg_slopes() has no argument newdata=. Write at=.")
    if not isinstance(model, ParametricModel):
        raise ArgumentError(
            f"{model.description} has no choice of covariance. "
            "Use boot_fit(fit, statistic=avg_slopes), which takes cluster=."
        )
    if isinstance(vcov, str):
        return model.covariance(**options | {"type": vcov})
    return model.covariance(vcov=vcov, **options)


def _placed(model: Model, at: object) -> tuple[Scenario, dict[str, list[Hashable]], str]:
    """The rows to average over, the values to set in them, and both in words."""
    observed = Scenario.observed(model.frame)
    if at is None:
        return observed, {}, f"over {counted(observed.n, 'row')}"
    if isinstance(at, str):
        choice("at, unless it is a dict or a frame,", at, ("mean",))
        typical = observed.typical()
        return typical, {}, f"at {typical.described()}"
    if not isinstance(at, Mapping):
        other = Scenario.of(model.frame, at)  # type: ignore[arg-type]
        return other, {}, f"over {counted(other.n, 'given row')}"
    grid: dict[str, list[Hashable]] = {
        name: list(dict.fromkeys(listed(x))) for name, x in at.items()
    }
    if not 0 < (count := np.prod([len(x) for x in grid.values()], dtype=float)) <= _MOST_SCENARIOS:
        raise ArgumentError(
            f"at= lists {count:,.0f} combinations of values, and takes from 1 to "
            f"{_MOST_SCENARIOS:,}. To average over rows, pass them as a DataFrame."
        )
    fixed = [f", with {name} = {x[0]}" for name, x in grid.items() if len(x) == 1]
    return observed, grid, f"over {counted(observed.n, 'row')}{''.join(fixed)}"


def _shares(model: Model, wts: bool | PerRow, at: object, n: int) -> np.ndarray:
    """Each row's share in the average."""
    if wts is False or wts is None:
        return np.full(n, 1 / n)
    if not (at is None or isinstance(at, Mapping)):
        raise ArgumentError("wts= weights the fit's own rows, so at= can only be a dict.")
    if wts is True:
        weights = np.ones(n) if model.response.weights is None else model.response.weights
    else:
        weights = pd.to_numeric(model.frame.per_row(wts, "wts"), "coerce").to_numpy(float)
        if isinstance(model.frame, CaseFrame):  # a row's cases share its weight
            weights = weights / model.frame.counts[model.frame.rows]
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise DataError("wts must be numbers, none negative and not all zero.")
    return weights / weights.sum()


def _index(model: Model, effects: list[Effect], grid: dict[str, list[Hashable]]) -> pd.Index:
    names = [effect.name for effect in effects]
    several = {name: values for name, values in grid.items() if len(values) > 1}
    classes = [] if model.family else [model.classes or ()]
    if not several and not classes:
        return labels(names)
    levels: list[Sequence[Hashable]] = [*several.values(), names, *classes]
    # Codes in order, so that pandas takes the index for sorted and picks from it without warning.
    codes = np.indices([len(level) for level in levels]).reshape(len(levels), -1)
    return pd.MultiIndex(levels, codes, names=[*several, "term", *["class"] * len(classes)])
