"""`deltaMethod`: the standard error of a function of the coefficients, as in R's car package."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import number, share, shown
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.inference.covariance import Vcov, critical_value, taking_options
from formulacv.inference.parametric import ParametricModel, as_parametric
from formulacv.inference.restrictions import over_estimated, read_sides, value_and_slopes
from formulacv.inference.significance import upper_tail
from formulacv.inference.summary import starred
from formulacv.results import Report, Result, Table, interval_names


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DeltaEstimate(Result):
    """The result of `deltaMethod`.

    Attributes
    ----------
    estimate, se : float
    conf_int : tuple
        The normal interval, as (lower, upper).
    statistic, p_value : float
        The z test that the function equals `rhs`, or 0 if that was not given.
    """

    estimate: float
    se: float
    conf_int: tuple[float, float]
    statistic: float
    p_value: float
    _text: str
    _level: float
    _rhs: float | None
    _notes: Report

    def to_frame(self) -> pd.DataFrame:
        """R's table of one row."""
        row = {"Estimate": self.estimate, "SE": self.se}
        row |= dict(zip(interval_names(self._level), self.conf_int))
        if self._rhs is not None:
            row |= {"Hypothesis": self._rhs, "z value": self.statistic, "Pr(>|z|)": self.p_value}
        return pd.DataFrame(row, [self._text])

    def _report(self) -> Report:
        table = Table(self.to_frame()) if self._rhs is None else starred(self.to_frame(), "NaN")
        return ["Delta method", table, *self._notes]


@taking_options
def deltaMethod(
    fit: ParametricModel,
    g: str,
    vcov: Vcov = None,
    *,
    level: float = 0.95,
    rhs: float | None = None,
    parameterNames: Sequence[str] | None = None,
    **options: Any,
) -> DeltaEstimate:
    """Estimate a function of a model's coefficients, with a standard error from its slopes.

    Parameters
    ----------
    fit : model with parameters
    g : str
        An expression in the coefficients' names as printed, numbers, ``+ - * / ^``, `exp`,
        `expm1`, `log`, `log1p`, `log2`, `log10`, `sqrt`, `sin`, `cos`, `tan`, `atan`, `pnorm`,
        `dnorm` and `plogis`.
    vcov, **options
        The covariance, as in `coeftest`.
    level : float
        The confidence.
    rhs : float, optional
        A value to test it against.
    parameterNames : list of str, optional
        Other names for the coefficients, in their order, for use in `g`.

    Returns
    -------
    DeltaEstimate

    Examples
    --------
    >>> fit = lm("wage ~ age + I(age^2)", load_data("Wage"))
    >>> peak = deltaMethod(fit, "-age / (2 * I(age^2))")
    >>> round(peak.estimate, 2), round(peak.se, 2)
    (49.94, 0.82)
    """
    fit, level = as_parametric(fit, "deltaMethod"), share("level", level)
    coefficients = fit.coefficients
    names = list(coefficients.index if parameterNames is None else parameterNames)
    if len(names) != len(coefficients) or not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"parameterNames must be {len(coefficients)} names, one a coefficient.")
    if not isinstance(g, str):
        raise ArgumentTypeError(
            f"g must be text such as 'a / b', not {shown(g)}. For a Python function of the fit, "
            "use boot_fit(fit, statistic=...)."
        )
    tree, *others = read_sides(g, names)
    if others:
        raise ArgumentError(
            f"{shown(g)} is an equation. Give its left side, and the right as rhs=."
        )
    is_named = np.zeros((1, len(names)))
    is_named[0, [int(node.value) for node in tree.walk() if node.kind == "name"]] = 1
    over_estimated(is_named, coefficients, fit.estimated)
    estimate, slopes = value_and_slopes(tree, coefficients.to_numpy())
    if not np.isfinite([estimate, *slopes]).all():
        raise ArgumentError(f"{shown(g)} has no value or no slope at the estimates.")
    spread = fit.covariance(vcov=vcov, **options)
    slopes, null = slopes[fit.estimated], None if rhs is None else number("rhs", rhs)
    with np.errstate(all="ignore"):
        se = np.sqrt(slopes @ spread.matrix @ slopes)
        statistic = float((estimate - (null or 0)) / se)
    margin = critical_value(np.inf, level) * se
    return DeltaEstimate(
        estimate=float(estimate),
        se=float(se),
        conf_int=(float(estimate - margin), float(estimate + margin)),
        statistic=statistic,
        p_value=upper_tail(statistic**2, 1),
        _text=g,
        _level=level,
        _rhs=null,
        _notes=[*fit.notes_on(spread.with_df(np.inf))],
    )
