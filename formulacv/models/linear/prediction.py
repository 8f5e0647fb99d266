"""Predictions from a linear model, with standard errors and intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, share
from formulacv.errors import ArgumentError, warn
from formulacv.formula.frame import Rows
from formulacv.models.linear.inference import critical_value, degrees_of_freedom

if TYPE_CHECKING:
    from formulacv.models.linear.model import LinearModel


def linear_predictors(fit: "LinearModel", rows: Rows) -> np.ndarray:
    solution = fit.estimate.solution
    if solution.dependencies is not None and solution.inestimable(rows.matrix).any():
        warn(
            "some predictions depend on which collinear column was dropped, because the "
            "training rows hold nothing like them. Remove the aliased terms."
        )
    eta = rows.matrix @ solution.coefficients
    return eta if rows.offset is None else eta + rows.offset


def class_labels(classes: Any, positions: np.ndarray, index: pd.Index) -> pd.Series:
    """The class at each position, which is NaN for an incomplete row."""
    codes = np.nan_to_num(positions, nan=-1).astype(np.intp)
    labels = pd.Series(pd.Categorical.from_codes(codes, list(classes)), index)
    # Plain values compare with any column; categoricals only with their own kind.
    return labels.astype(object if labels.hasnans else labels.cat.categories.dtype)


def predictions(
    fit: "LinearModel",
    newdata: Any,
    kind: str,
    interval: str | None,
    level: float,
    se_fit: bool,
    threshold: float,
) -> Any:
    choice("type", kind, ("link", "response", "class"))
    if interval is not None:
        interval = choice("interval", interval, ("none", "confidence", "prediction"))
    interval = None if interval == "none" else interval
    rows, index = fit.frame.rows_of(newdata)
    link, eta = fit.family.link, linear_predictors(fit, rows)
    with np.errstate(all="ignore"):
        if kind == "class":
            if fit.classes is None or interval or se_fit:
                raise ArgumentError(
                    "type='class' needs a response with two classes, and has no intervals or "
                    "standard errors. Use type='response'."
                )
            second = link.mean(eta) > share("threshold", threshold)
            return class_labels(fit.classes, np.where(np.isnan(eta), np.nan, second), index)
        scale = link.mean if kind == "response" else np.asarray
        if not (interval or se_fit):
            return pd.Series(scale(eta), index)
        variances = fit.estimate.solution.unscaled_variances(rows.matrix)
        table = {"fit": scale(eta)}
        if interval:
            spread = np.sqrt(fit.dispersion * (variances + _own_variance(fit, interval, newdata)))
            reach = critical_value(degrees_of_freedom(fit), share("level", level)) * spread
            table["lwr"], table["upr"] = np.sort([scale(eta - reach), scale(eta + reach)], axis=0)
        if se_fit:
            stretch = np.abs(link.slope(eta)) if kind == "response" else 1
            table["se_fit"] = np.sqrt(fit.dispersion * variances) * stretch
    return pd.DataFrame(table, index)


def _own_variance(fit: "LinearModel", interval: str, newdata: Any) -> Any:
    """What a new observation adds to the variance of its mean, in units of the dispersion."""
    if interval == "confidence":
        return 0.0
    if not fit.family.is_least_squares:
        raise ArgumentError("only a linear model has prediction intervals. Use 'confidence'.")
    if fit.problem.weights is None:
        return 1.0
    if newdata is None:
        return 1 / fit.problem.weights
    warn("the model is weighted; as in R, these intervals are for new rows of weight 1.")
    return 1.0
