"""A regression on components: how it is fitted, how it predicts, and how it is resampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.arguments import whole_number
from formulacv.core.model import Model
from formulacv.core.prediction import Predictions, table_or_column
from formulacv.core.predictors import predictor_names
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.linalg.least_squares import triangular_factor
from formulacv.linalg.threads import threads_for
from formulacv.models.candidates import (
    less_offset,
    like,
    linear_predictions,
    numeric_response,
    rows_to_predict,
)
from formulacv.models.components.solver import (
    Components,
    partial_least_squares,
    principal_components,
    reciprocal,
)
from formulacv.user_data import Data

# A column that centring shrinks by this much is constant but for rounding.
_CONSTANT = 1e-12

Counts = int | Sequence[int] | None


@dataclass(frozen=True)
class Extraction:
    """How components are taken from the predictors. `method` is "pcr" or "plsr"."""

    method: str
    ncomp: int
    scale: bool
    center: bool


class Fits(NamedTuple):
    """A stack of fits, with the problem first in every array.

    `factors` are those that were fitted. `x` is a factor of the predictors as the components see
    them: less `means`, times `shrinks`.
    `projections` apply to those, and `coefficients` to a one and the raw predictors.
    """

    factors: np.ndarray
    x: np.ndarray
    means: np.ndarray
    shrinks: np.ndarray
    constant: np.ndarray
    projections: np.ndarray
    coefficients: np.ndarray


def fit_factors(extraction: Extraction, factors: np.ndarray) -> Fits:
    """Fit each factor of [1, predictors, response], whose first column is zero below the top."""
    top, centred = factors[:, 0], factors[:, 1:, 1:]
    lengths = np.sqrt(np.einsum("kij,kij->kj", centred, centred))[:, :-1]
    constant = lengths <= _CONSTANT * np.abs(top[:, 1:-1])
    if extraction.scale:
        shrinks = reciprocal(lengths * ~constant) * np.sqrt(np.abs(top[:, :1] ** 2 - 1))
    else:
        shrinks = 1.0 - (constant & extraction.center)
    z = centred if extraction.center else factors[:, :, 1:]
    means = top[:, 1:] / top[:, :1] * extraction.center
    x = z[:, :, :-1] * shrinks[:, None, :]
    extract = principal_components if extraction.method == "pcr" else partial_least_squares
    if count := min(extraction.ncomp, *x.shape[1:]):
        found = extract(x, z[:, :, -1], count)
    else:  # a fold in which the only predictor is a factor with one level
        found = Components(np.zeros((len(x), 1, 0)), np.zeros((len(x), 1)))
    # A fold too small for the last components repeats its largest model.
    slopes = found.slopes()[:, np.minimum(np.arange(extraction.ncomp), found.effects.shape[1] - 1)]
    raw = slopes * shrinks[:, None, :]
    intercepts = means[:, None, -1:] - raw @ means[:, :-1, None]
    coefficients = np.concatenate([intercepts, raw], axis=2)
    return Fits(factors, x, means, shrinks, constant, found.projections, coefficients)


def _with_ones(frame: ModelFrame) -> np.ndarray:
    x = frame.matrix
    return x if frame.formula.intercept else np.column_stack([np.ones(len(x)), x])


def fit_frame(frame: ModelFrame, extraction: Extraction) -> Fits:
    """The fit to all of a frame's rows as a stack of one."""
    y = numeric_response(frame, extraction.method)
    x, target = _with_ones(frame), less_offset(frame, y)
    with threads_for(*x.shape):
        return fit_factors(extraction, _factor(x, target)[None])


def _factor(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if len(x) > x.shape[1]:
        return triangular_factor(x, y, None)
    # With no more rows than columns, the centred rows are as small a factor as any.
    factor = np.empty((len(x) + 1, x.shape[1] + 1))
    factor[1:, :-1], factor[1:, -1] = x, y
    factor[0] = factor[1:].mean(axis=0)
    factor[1:] -= factor[0]
    factor[0] *= np.sqrt(len(x))
    return factor


def fit_folds(extraction: Extraction, factors: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return fit_factors(extraction, factors).coefficients.transpose(0, 2, 1)


@dataclass(frozen=True, repr=False, eq=False)
class ComponentsModel(Model):
    """The fits with 1, 2, ... components; `ComponentsFit` adds what they are judged by."""

    frame: ModelFrame
    _extraction: Extraction
    factored: Fits

    candidate_argument = "ncomp"

    @property
    def ncomp(self) -> int:
        """The most components in any of the fits."""
        return self._extraction.ncomp

    @property
    def candidates(self) -> pd.Index:
        """The numbers of components."""
        return pd.RangeIndex(1, self.ncomp + 1, name="ncomp")

    @property
    def description(self) -> str:
        names = {"pcr": "principal components regression", "plsr": "partial least squares"}
        return names[self._extraction.method]

    @property
    def predictors(self) -> list[str]:
        """The names of the design's columns, without the intercept."""
        return predictor_names(self.frame)

    def _wanted(self, ncomp: Any) -> tuple[pd.Index, bool]:
        """The numbers of components that `ncomp` names, and whether it asks for a table."""
        if ncomp is None:
            return self.candidates, True
        several = pd.api.types.is_list_like(ncomp)
        counts = [whole_number("ncomp", n, 0, self.ncomp) for n in (ncomp if several else [ncomp])]
        return pd.Index(counts, dtype=int, name="ncomp"), several

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """A row for each count from 0: the intercept, then the raw predictors' slopes."""
        coefficients = np.pad(self.factored.coefficients[0], ((1, 0), (0, 0)))
        coefficients[0, 0] = self.factored.means[0, -1]
        return coefficients

    def _predicted(self, rows: Rows, counts: pd.Index | slice) -> np.ndarray:
        coefficients = self._coefficients[counts]
        if self.frame.formula.intercept:
            return linear_predictions(rows, coefficients)
        return linear_predictions(rows, coefficients[:, 1:]) + coefficients[:, 0]

    def coef(
        self, ncomp: Counts = None, intercept: bool = False, unscaled: bool = False
    ) -> pd.Series | pd.DataFrame:
        """The predictors' coefficients: a Series, or a frame for a list of `ncomp`.

        Parameters
        ----------
        ncomp : int or list, optional
            The default is the most components.
        intercept : bool
            Whether to put the intercept first. As in R, the default leaves it out.
        unscaled : bool
            As in R, a fit with ``scale=True`` gives the effect of one standard deviation. True
            gives that of one of the predictor's own units, as `lm` does.
        """
        counts, several = self._wanted(self.ncomp if ncomp is None else ncomp)
        values = self._coefficients[counts]
        if not unscaled:
            values[:, 1:] *= reciprocal(self.factored.shrinks)
        names, first = pd.Index(["(Intercept)", *self.predictors]), int(not intercept)
        return table_or_column(values.T[first:], names[first:], counts if several else None)

    def predict(  # type: ignore[override]
        self, newdata: Data | None = None, ncomp: Counts = None, type: str = "response"
    ) -> Predictions | np.ndarray:
        """Predictions for new rows, or for the rows used.

        Parameters
        ----------
        newdata : DataFrame or array, optional
            The formula's variables, or the columns of `model_matrix`.
        ncomp : int or list, optional
            One number gives a Series. A list, or the default of all, gives a frame.
        """
        counts, several = self._wanted(ncomp)
        predictions = self._predictions(
            partial(self._predicted, counts=counts),
            *rows_to_predict(self.frame, newdata),
            candidates=counts if several else None,
            type=type,
        )
        return like(newdata, predictions)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self._predicted(rows, slice(1, None))
