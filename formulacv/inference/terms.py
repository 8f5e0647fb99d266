"""A linear predictor split into its terms, as R's ``predict(type = "terms")`` gives it.

In ``y ~ a + poly(b, 2)`` the second term is its two columns times their coefficients. With an
intercept, each column is first centred on the rows used, so every term averages zero there, and
what is left over is one constant.
"""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import pandas as pd

from formulacv.arguments import share
from formulacv.errors import ArgumentError
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.inference.covariance import Covariance, critical_value


def split_by_term(
    frame: ModelFrame, rows: Rows, params: np.ndarray, covariance: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each term's value and its variance, as rows x terms, and the constant.

    An aliased column, which is NaN in `params` and `covariance`, counts for nothing.
    """
    params, assign = np.nan_to_num(params), frame.design.assign
    centre = frame.matrix.mean(axis=0) * frame.formula.intercept
    values, variances = np.zeros((2, len(rows.matrix), len(frame.formula.terms)))
    for term in range(values.shape[1]):
        columns = np.flatnonzero(assign == term + 1)
        x = rows.matrix[:, columns] - centre[columns]
        values[:, term] = x @ params[columns]
        if covariance is not None:
            block = np.nan_to_num(covariance[np.ix_(columns, columns)])
            variances[:, term] = np.maximum(np.einsum("ij,ij->i", x @ block, x), 0)
    return values, variances, float(centre @ params)


def term_table(
    frame: ModelFrame, index: pd.Index, parts: Mapping[str, np.ndarray], constant: float
) -> pd.DataFrame:
    """A column for each term; with several `parts`, such as "fit" and "se_fit", within each."""
    names = pd.Index(frame.formula.term_labels())
    columns = names if len(parts) == 1 else pd.MultiIndex.from_product([list(parts), names])
    table = pd.DataFrame(np.hstack(list(parts.values())), index, columns)
    table.attrs["constant"] = constant
    return table


class HasParameters(Protocol):
    """What is used here of a `ParametricModel`."""

    frame: ModelFrame
    params: np.ndarray

    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray: ...


def predict_terms(
    fit: HasParameters,
    rows: Rows,
    index: pd.Index,
    spread: Covariance | None,
    interval: str,
    level: float,
    se_fit: bool,
) -> pd.DataFrame:
    """The terms of a model with a linear predictor; intervals and errors need `spread`."""
    frame, params = fit.frame, np.nan_to_num(fit.params)
    if params.shape != frame.matrix.shape[1:] or not np.allclose(
        fit.predict_at(params, rows), rows.linear_predictor(params), equal_nan=True
    ):
        raise ArgumentError("this model's predictions are not a sum of terms. Use another type.")
    if interval == "prediction":
        raise ArgumentError("a single term has no prediction interval. Use 'confidence'.")
    values, variances, constant = split_by_term(frame, rows, params, spread and spread.of_all())
    parts = {"fit": values}
    if spread and interval == "confidence":
        margin = critical_value(spread.df, share("level", level)) * np.sqrt(variances)
        parts |= {"lwr": values - margin, "upr": values + margin}
    if se_fit:
        parts["se_fit"] = np.sqrt(variances)
    return term_table(frame, index, parts, constant)
