"""`ivreg`: two-stage least squares."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from formulacv.core.response import response_for
from formulacv.errors import FitError, listing
from formulacv.formula.building import model_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.inference.parametric import ParametricModel
from formulacv.keywords import explained
from formulacv.linalg.families import GAUSSIAN
from formulacv.linalg.least_squares import solve
from formulacv.linalg.threads import threads_for
from formulacv.results import Report, format_number
from formulacv.user_data import Data, PerRow

# Instruments that explain less of a regressor than this share explain only its rounding error.
_IRRELEVANT = 1e-7


@dataclass(frozen=True, repr=False, eq=False)
class InstrumentalModel(ParametricModel):
    """The result of `ivreg`. Its predictions and residuals use the regressors themselves."""

    frame: ModelFrame
    params: np.ndarray
    # The estimated columns as the instruments predict them, and W such that those times W are
    # orthonormal under the weights.
    _projected: np.ndarray
    _whitener: np.ndarray

    @property
    def description(self) -> str:
        return "two-stage least squares"

    def refit(self, frame: ModelFrame) -> InstrumentalModel:
        return _two_stages(frame)

    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        return rows.linear_predictor(params)

    @property
    def _weights(self) -> np.ndarray:
        return np.ones(self.frame.n) if self.frame.weights is None else self.frame.weights

    @cached_property
    def _residuals(self) -> np.ndarray:
        return self.y - self.predict_at(np.nan_to_num(self.params), self.frame.own_rows)

    def scores(self) -> np.ndarray:
        return self._projected * (self._weights * self._residuals)[:, None]

    def bread(self) -> np.ndarray:
        return self._whitener @ self._whitener.T

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return float(np.sqrt(self._weights @ self._residuals**2 / (self.df_residual or np.nan)))

    def own_covariance(self) -> np.ndarray:
        return self.sigma**2 * self.bread()

    def hatvalues(self) -> pd.Series:
        """How much each row's response moves its own fitted value."""
        x = self.frame.matrix[:, self.estimated] @ self._whitener
        leverage = np.einsum("ij,ij->i", x, self._projected @ self._whitener) * self._weights
        return pd.Series(leverage, self.frame.index)

    def closing_lines(self) -> Report:
        sigma = format_number(self.sigma, 4)
        return ["", f"Residual standard error: {sigma} on {self.df_residual} degrees of freedom"]


def _two_stages(frame: ModelFrame) -> InstrumentalModel:
    y, weights = response_for(frame, GAUSSIAN).y, frame.weights
    y = y if frame.offset is None else y - frame.offset
    z, roots = (
        frame.parts["instruments"].matrix,
        1 if weights is None else np.sqrt(weights)[:, None],
    )
    with threads_for(*z.shape):
        plain = solve(frame.matrix, y, weights)
        x, basis = frame.matrix[:, plain.kept], z @ solve(z, y, weights).whitener
        projected = basis @ ((basis * roots).T @ (x * roots))
        second = solve(projected, y, weights)
    # What each column adds to the earlier ones, after the first stage and before it.
    added, had = np.zeros(plain.rank), np.abs(plain.triangle.diagonal())
    added[second.kept] = np.abs(second.triangle.diagonal())
    if (lost := added <= _IRRELEVANT * had).any():
        names = [frame.design.names[column] for column in plain.kept[lost]]
        raise FitError(
            f"the instruments do not identify {listing(names)}: there are {basis.shape[1]} "
            f"independent instruments for {plain.rank} coefficients. After the bar, list every "
            "exogenous regressor, and at least one more instrument for each endogenous one."
        )
    params = np.full(frame.matrix.shape[1], np.nan)
    params[plain.kept] = second.coefficients
    return InstrumentalModel(frame, params, projected, second.whitener)


@explained
def ivreg(
    formula: str,
    data: Data | None = None,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
) -> InstrumentalModel:
    """Fit a linear model by two-stage least squares, as ``ivreg`` of R's AER package does.

    Parameters
    ----------
    formula : str
        ``"y ~ x + w | z + w"``: the regressors, a bar, and all the instruments, including the
        exogenous regressors. After the bar, a dot stands for the regressors: ``| . - x + z``.
    data, subset, weights, offset
        As in `lm`. A row that lacks an instrument is left out; new rows need no instruments.

    Returns
    -------
    InstrumentalModel

    Examples
    --------
    >>> coef(ivreg("mpg ~ horsepower | cylinders", load_data("Auto"))).round(4).to_dict()
    {'(Intercept)': 42.987, 'horsepower': -0.1871}
    """
    return _two_stages(
        model_frame(
            formula, data, subset=subset, weights=weights, offset=offset, parts=["instruments"]
        )
    )
