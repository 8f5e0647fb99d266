"""Screening by correlation, as a recipe that cross-validation can repeat."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import whole_number
from formulacv.core.model import Model
from formulacv.core.prediction import Predictions
from formulacv.core.response import mention_oddities, response_for
from formulacv.errors import ArgumentError
from formulacv.formula.building import model_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.keywords import explained
from formulacv.linalg.families import Family, FamilyLike, family_of
from formulacv.models.linear.model import LinearModel, fit_linear
from formulacv.models.linear.summary import LinearSummary
from formulacv.results import Report, Table
from formulacv.user_data import Data, PerRow

_CELLS_IN_CACHE = 2**16


@dataclass(frozen=True, repr=False, eq=False)
class Screened(Model):
    """The result of `screen`.

    Attributes
    ----------
    fit : LinearModel
        The model on the kept columns. Its tests and intervals ignore the screening.
    keep : int
        How many columns the recipe keeps.
    """

    frame: ModelFrame
    fit: LinearModel
    keep: int
    _columns: np.ndarray
    _correlations: np.ndarray

    settings = ("keep",)
    selects_columns = True

    @property
    def family(self) -> Family:
        return self.fit.family

    @property
    def has_additive_errors(self) -> bool:
        return self.fit.has_additive_errors

    @property
    def description(self) -> str:
        return f"the {self.keep} most correlated, {self.family}"

    @property
    def correlations(self) -> pd.Series:
        """Each kept column's correlation with the response, strongest first."""
        kept = pd.Series(self._correlations, self.frame.design.names).iloc[self._columns]
        return kept.iloc[int(self.frame.formula.intercept) :].sort_values(key=abs, ascending=False)

    @property
    def selected(self) -> list[str]:
        """The names of the kept columns, most correlated first."""
        return list(self.correlations.index)

    def coef(self) -> pd.Series:
        """The coefficients of the kept columns."""
        return self.fit.coef()

    def estimates(self) -> pd.Series:
        return self.coef().reindex(self.frame.design.names, fill_value=0.0)

    def residuals(self, type: str | None = None) -> pd.Series:  # type: ignore[override]
        """The residuals, as for `lm` and `glm`."""
        return self.fit.residuals(type)

    def summary(self, *arguments: Any, **options: Any) -> LinearSummary:
        """The summary of `fit`, whose p-values are too small since they ignore the screening."""
        return self.fit.summary(*arguments, **options)

    def predict(  # type: ignore[override]
        self, newdata: Data | None = None, type: str = "link", **options: Any
    ) -> Predictions:
        """Predictions, as for `lm` and `glm`."""
        return self.fit.predict(newdata, type, **options)

    def refit(self, frame: ModelFrame) -> Screened:
        return _screened(frame, self.family, whole_number("keep", self.keep))

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.fit.predict_rows(rows._replace(matrix=rows.matrix[:, self._columns]))

    def to_frame(self) -> pd.DataFrame:
        """The kept columns, with their coefficients and correlations."""
        return pd.DataFrame({"Estimate": self.coef()}).assign(Correlation=self.correlations)

    def _report(self) -> Report:
        offered = self.frame.matrix.shape[1] - self.frame.formula.intercept
        return [
            f"Screened model: {self.formula}",
            f"{len(self.selected)} of {offered:,} columns kept, {self.family}, "
            + self.frame.row_count(),
            Table(self.to_frame(), missing=""),
        ]


@explained
def screen(
    formula: str,
    data: Data | None = None,
    keep: int = 10,
    family: FamilyLike = "gaussian",
    link: str | None = None,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
) -> Screened:
    """Keep the predictors most correlated with the response, and fit a model to them.

    `cv` of the result screens again in each training fold, and so gives an honest error.

    Parameters
    ----------
    formula, data, family, link, subset, weights
        As in `glm`.
    keep : int
        How many columns of the design matrix to keep; each dummy of a factor counts as one.

    Returns
    -------
    Screened

    Examples
    --------
    >>> screen("medv ~ .", load_data("Boston"), keep=3).selected
    ['lstat', 'rm', 'ptratio']
    """
    chosen, keep = family_of(family, link), whole_number("keep", keep)
    frame = model_frame(formula, data, subset=subset, weights=weights)
    if not frame.formula.terms:
        raise ArgumentError(f"{formula!r} has no predictors to screen. Try 'y ~ .'.")
    result = _screened(frame, chosen, keep)
    mention_oddities(frame, chosen, result.fit.response)
    return result


def _screened(frame: ModelFrame, family: Family, keep: int) -> Screened:
    response, first = response_for(frame, family), int(frame.formula.intercept)
    linear = family.is_least_squares
    y = response.y - frame.offset if linear and frame.offset is not None else response.y
    correlations = _correlations(frame.matrix, y, response.weights)
    # Rounded, so that of two copies of a column the earlier always wins.
    strongest = _first_of(-np.abs(correlations[first:]).round(12), keep)
    columns = np.concatenate([np.arange(first), strongest + first])
    fit = fit_linear(frame.with_columns(columns), family, is_lm=linear)
    return Screened(frame, fit, keep, columns, correlations)


def _first_of(keys: np.ndarray, count: int) -> np.ndarray:
    """The positions, in order, of the `count` lowest keys; a tie goes to the earlier."""
    if count >= len(keys):
        return np.arange(len(keys))
    within = np.flatnonzero(~(keys > np.partition(keys, count - 1)[count - 1]))
    return np.sort(within[keys[within].argsort(kind="stable")[:count]])


def _correlations(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    y = y - shares @ y
    multipliers, origin = np.array([shares, shares * y]), x[shares.argmax()]
    sums, squares = np.zeros((2, x.shape[1])), np.zeros(x.shape[1])
    step = max(_CELLS_IN_CACHE // x.shape[1], 8)
    for rows in (slice(start, start + step) for start in range(0, len(y), step)):
        # Measured from the weightiest row, a constant column is exactly zero, and a mean is at
        # most root n standard deviations, so that taking it off afterwards loses little.
        shifted = x[rows] - origin
        sums += multipliers[:, rows] @ shifted
        squares += shares[rows] @ np.square(shifted, out=shifted)
    means, products = sums
    scale = np.sqrt(np.maximum(squares - means**2, 0) * (shares @ y**2))
    return (products - means * (shares @ y)) / np.where(scale > 0, scale, np.inf)
