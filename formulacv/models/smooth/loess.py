"""`loess`: local polynomial regression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, flag, whole_number
from formulacv.core.prediction import Predictions, on_complete_rows
from formulacv.errors import ArgumentError, FitError
from formulacv.formula.building import model_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.keywords import explained
from formulacv.models.smooth.local import MOST_PREDICTORS, LocalOptions, LocalSurface
from formulacv.models.smooth.smoother import (
    Smoother,
    Smoothing,
    SmoothingCandidates,
    amounts,
    numeric_problem,
)
from formulacv.results import Report, Table
from formulacv.user_data import Data, PerRow


@dataclass(frozen=True)
class LocalSmoothing(Smoothing):
    """The arguments of `loess`; `errors` is its `family`."""

    span: float | Sequence[float]
    degree: int
    normalize: bool
    errors: str
    surface: str

    description = "local regression"
    settings = ("span", "degree", "normalize", "family", "surface")

    def checked(self) -> Self:
        flag("normalize", self.normalize)
        choice("family", self.errors, ("gaussian", "symmetric"), {"binomial": "Use gam with lo()."})
        choice("surface", self.surface, ("interpolate", "direct"))
        if (spans := amounts("span", self.span, 0)[::-1])[0] > 1:
            raise ArgumentError(
                "unlike in R, span is at most 1, at which each local fit uses all the rows. For a "
                "smoother curve, lower the degree, or fit poly(x, 2) with lm."
            )
        return replace(
            self,
            span=spans if np.ndim(self.span) else spans[0],
            degree=whole_number("degree", self.degree, 0, 2),
        )

    def changed(self, **changes: Any) -> Self:
        return replace(self, errors=changes.pop("family", self.errors), **changes).checked()

    def fit(self, frame: ModelFrame) -> Smoother:
        if isinstance(self.span, Sequence):
            fits = [replace(self, span=span).fit(frame) for span in self.span]
            return SmoothingCandidates(frame, self, pd.Index(self.span, name="span"), fits)
        x, y, weights = numeric_problem(frame, "loess", MOST_PREDICTORS)
        if self.errors == "symmetric" and (weights != 1).any():
            raise ArgumentError("family='symmetric' takes no weights here. Leave out one of them.")
        if (constant := np.ptp(x, axis=0) == 0).any():
            name = frame.design.names[frame.formula.intercept + constant.argmax()]
            raise FitError(f"{name} is constant, so it has no neighbourhoods. Remove it.")
        scales = (
            _trimmed_deviations(x) if self.normalize and x.shape[1] > 1 else np.ones(x.shape[1])
        )
        local = LocalOptions(self.span, self.degree, self.errors, self.surface)
        return Loess(frame, self, scales, LocalSurface(x / scales, y, weights, local))


def _trimmed_deviations(x: np.ndarray) -> np.ndarray:
    """Each column's standard deviation without a tenth at each end, or with them if that is 0."""
    cut = min(math.ceil(len(x) / 10), (len(x) - 2) // 2)
    trimmed = np.sort(x, axis=0)[cut : len(x) - cut]
    return np.where(trimmed[-1] > trimmed[0], trimmed.std(axis=0, ddof=1), x.std(axis=0, ddof=1))


@dataclass(frozen=True, repr=False, eq=False)
class Loess(Smoother):
    """The result of `loess`."""

    _recipe: LocalSmoothing
    _scales: np.ndarray
    _surface: LocalSurface

    @property
    def enp(self) -> float:
        """The equivalent number of parameters."""
        return self._surface.statistics.enp

    @property
    def s(self) -> float:
        """The residual standard error."""
        return self._surface.statistics.s

    @property
    def trace_hat(self) -> float:
        """The sum of the leverages. Above 20,000 rows it is approximate, as are `enp` and `s`."""
        return self._surface.statistics.trace_hat

    @property
    def df_residual(self) -> float:
        """The degrees of freedom for t intervals from `se_fit`."""
        return self._surface.statistics.df

    def _points(self, rows: Rows) -> np.ndarray:
        first = int(self.frame.formula.intercept)
        return rows.matrix[:, first : first + len(self._scales)] / self._scales

    def predict_rows(self, rows: Rows) -> np.ndarray:
        is_own = rows.matrix is self.frame.matrix
        values = self._surface.fitted if is_own else self._surface.at(self._points(rows))
        return values if rows.offset is None else values + rows.offset

    def predict(  # type: ignore[override]
        self, newdata: Data | ArrayLike | None = None, se_fit: bool = False, type: str = "response"
    ) -> Predictions:
        """The surface. Beyond the data's range, where R gives NA, it is fitted at the point itself.

        Parameters
        ----------
        newdata : DataFrame, dict or, for one predictor, a vector; optional
        se_fit : bool
            Gives the columns `fit` and `se_fit`.

        Returns
        -------
        pandas.Series or pandas.DataFrame
        """
        rows, index = self.frame.rows_of(self._as_data(newdata))
        kind = choice("type", type, ("response", "link"))
        means = self._predictions(self.outputs, rows, index, type=kind)
        if not flag("se_fit", se_fit):
            return means
        errors = on_complete_rows(
            lambda each: self._surface.standard_errors(self._points(each)),
            rows,
            self.frame.own_rows,
        )
        return pd.DataFrame({"fit": means.to_numpy(), "se_fit": errors}, index)

    def _report(self) -> Report:
        figures = {
            "Span": self._recipe.span,
            "Degree": self._recipe.degree,
            "Equivalent number of parameters": self.enp,
            "Residual standard error": self.s,
        }
        return [*self._heading(), Table.of_figures(figures, digits=4)]


@explained
def loess(
    formula: str,
    data: Data | None = None,
    weights: PerRow | None = None,
    subset: PerRow | None = None,
    *,
    span: float | Sequence[float] = 0.75,
    degree: int = 2,
    normalize: bool = True,
    family: str = "gaussian",
    surface: str = "interpolate",
) -> Loess | SmoothingCandidates:
    """Fit a local polynomial regression, as R's ``loess`` does. It needs scikit-misc.

    Parameters
    ----------
    formula, data, weights, subset
        As in `lm`, with one to four numeric predictors. ``x * z`` means the same as ``x + z``.
    span : float or list
        The share of the rows in each local fit, at most 1. Several are candidates, for `cv` or
        `compare` to choose among.
    degree : {0, 1, 2}
        Of the local polynomial.
    normalize : bool
        Whether several predictors are first divided by their 10% trimmed standard deviations.
    family : {"gaussian", "symmetric"}
        Least squares, or a robust fit that plays down outliers.
    surface : {"interpolate", "direct"}
        Whether to interpolate between local fits at a few points, or to fit at every point.

    Returns
    -------
    Loess, or SmoothingCandidates for a list of spans

    Examples
    --------
    >>> fit = loess("wage ~ age", load_data("Wage"), span=0.2)
    >>> round(fit.enp, 2), predict(fit, [18, 30]).round(2).tolist()
    (16.42, [58.18, 102.96])
    """
    recipe = LocalSmoothing(span, degree, normalize, family, surface).checked()
    return recipe.fit(model_frame(formula, data, subset=subset, weights=weights))  # type: ignore[return-value]
