"""`rq`: quantile regression (Koenker 2005, Quantile Regression, section 3.4)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from formulacv.arguments import share
from formulacv.core.costs import Cost, check_loss
from formulacv.core.response import response_for
from formulacv.errors import DataError
from formulacv.formula.building import model_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.inference.parametric import ParametricModel
from formulacv.keywords import explained
from formulacv.linalg.families import GAUSSIAN
from formulacv.linalg.least_squares import solve
from formulacv.models.quantile.simplex import minimised
from formulacv.results import Report
from formulacv.user_data import Data, PerRow

_LEAST_SPREAD = np.finfo(float).eps ** 0.5


@dataclass(frozen=True, repr=False, eq=False)
class QuantileModel(ParametricModel):
    """The result of `rq`.

    Attributes
    ----------
    tau : float
        The quantile.
    """

    frame: ModelFrame
    tau: float
    params: np.ndarray

    settings = ("tau",)
    has_true_likelihood = False

    @property
    def description(self) -> str:
        return f"quantile regression at tau = {self.tau:g}"

    @property
    def default_cost(self) -> Cost:
        return check_loss(self.tau)

    def refit(self, frame: ModelFrame) -> QuantileModel:
        return _fitted(frame, self.tau)

    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        return rows.linear_predictor(params)

    @cached_property
    def _weighted_rows(self) -> tuple[np.ndarray, np.ndarray]:
        return _weighted(self.frame, self.estimated)

    def scores(self) -> np.ndarray:
        x, y = self._weighted_rows
        residuals = y - x @ self.params[self.estimated]
        # The rows that the fit passes through are neither above nor below it.
        sides = np.where(np.abs(residuals) > 1e-9 * np.abs(y).mean(), np.sign(residuals), 0)
        return x * (self.tau - (1 - sides) / 2)[:, None]

    @cached_property
    def _densities(self) -> np.ndarray:
        """Each row's density at its quantile, from the gap between two neighbouring quantiles."""
        (x, y), width = self._weighted_rows, _bandwidth(self.tau, self.frame.n)
        spread = x @ (minimised(x, y, self.tau + width) - minimised(x, y, self.tau - width))
        return np.maximum(2 * width / (spread - _LEAST_SPREAD), 0)

    def bread(self) -> np.ndarray:
        solution = solve(*self._weighted_rows, self._densities)
        if solution.rank < self.rank:
            raise DataError(
                "the quantiles near tau coincide, as they do when the response has many ties, so "
                "there is no density for standard errors. Use boot_fit(fit)."
            )
        return solution.whitener @ solution.whitener.T

    def own_covariance(self) -> np.ndarray:
        influence = self._weighted_rows[0] @ self.bread()
        return self.tau * (1 - self.tau) * influence.T @ influence

    def logLik(self) -> float:
        """That of asymmetric Laplace errors; as in quantreg, weights enter the fit only."""
        errors, tau = self.residuals().to_numpy()[self.used], self.tau
        loss = errors @ (tau - (errors < 0)) / self.nobs
        return float(self.nobs * (np.log(tau * (1 - tau) / loss) - 1))

    def closing_lines(self) -> Report:
        return [
            "",
            f"The errors allow each row its own density; {self.df_residual} degrees of freedom",
        ]


def _bandwidth(tau: float, n: int) -> float:
    """Hall and Sheather's, halved until both neighbours of `tau` are quantiles."""
    normal = NormalDist()
    z = normal.inv_cdf(tau)
    width = (normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1) / n) ** (1 / 3)
    while not width <= tau <= 1 - width:
        width /= 2
    return width


def _weighted(frame: ModelFrame, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Since the loss is proportional to a residual, a weight just multiplies its row."""
    x, y = frame.matrix[:, columns], response_for(frame, GAUSSIAN).y
    y = y if frame.offset is None else y - frame.offset
    return (x, y) if frame.weights is None else (x * frame.weights[:, None], y * frame.weights)


def _fitted(frame: ModelFrame, tau: float) -> QuantileModel:
    tau, params = share("tau", tau), np.full(frame.matrix.shape[1], np.nan)
    factored = solve(frame.matrix, response_for(frame, GAUSSIAN).y, frame.weights)
    if len(kept := factored.kept):
        is_same_matrix = frame.weights is None and len(kept) == len(params)
        params[kept] = minimised(*_weighted(frame, kept), tau, factored if is_same_matrix else None)
    return QuantileModel(frame, tau, params)


@explained
def rq(
    formula: str,
    data: Data | None = None,
    tau: float = 0.5,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
) -> QuantileModel:
    """Fit a conditional quantile exactly, as ``rq`` of R's quantreg package does.

    Standard errors are those of its ``se = "nid"``, and `cv` uses the check loss at `tau`.

    Parameters
    ----------
    formula, data, subset, weights
        As in `lm`.
    tau : float
        The quantile, between 0 and 1.

    Returns
    -------
    QuantileModel

    Examples
    --------
    >>> coef(rq("mpg ~ weight", load_data("Auto"), tau=0.9)).round(4).to_dict()
    {'(Intercept)': 55.4564, 'weight': -0.0089}
    """
    return _fitted(model_frame(formula, data, subset=subset, weights=weights), tau)
