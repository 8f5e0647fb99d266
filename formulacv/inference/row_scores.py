"""The sandwich of a model in which each row's score is its regressors times one number."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.inference.cluster_leverage import adjusted_cluster_scores
from formulacv.inference.covariance import Covariance
from formulacv.inference.parametric import ParametricModel
from formulacv.inference.regression import Regression


class ScoreParts(NamedTuple):
    """Row i has the score ``sizes[i] * x[i]``, and ``x @ whitener`` is orthonormal under `weights`.

    `x` has a column for each parameter, and `whitener` a row of zeros for an aliased one.
    """

    x: np.ndarray
    whitener: np.ndarray
    sizes: np.ndarray
    weights: np.ndarray


class RowScoresModel(ParametricModel):
    """Least squares, a generalized linear model, or two stages. It writes `score_parts`."""

    @abstractmethod
    def score_parts(self) -> ScoreParts: ...

    def scores(self) -> np.ndarray:
        x, _, sizes, _ = self.score_parts()
        return (x if self.rank == x.shape[1] else x[:, self.estimated]) * sizes[:, None]

    def bread(self) -> np.ndarray:
        root = self.score_parts().whitener[self.estimated]
        return root @ root.T

    def factored_influence(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Through the orthonormal basis, since on nearly collinear columns the bread loses digits.
        x, whitener, sizes, _ = self.score_parts()
        # In this order each column is contiguous, which makes scaling and summing them quicker.
        return (whitener.T @ x.T).T, sizes, whitener[self.estimated]

    def influence(self) -> np.ndarray:
        basis, sizes, root = self.factored_influence()
        return (basis * sizes[:, None]) @ root.T

    def adjusted_cluster_influence(self, clusters: np.ndarray, power: float) -> np.ndarray:
        x, whitener, sizes, weights = self.score_parts()
        basis, sizes, weights = (part[self.used] for part in (x @ whitener, sizes, weights))
        scores = adjusted_cluster_scores(basis, sizes, weights, clusters, power)
        return scores @ whitener[self.estimated].T

    def pooled_covariance(self) -> np.ndarray:
        basis, sizes, root = self.factored_influence()
        moves = basis[self.used] @ root.T
        return moves.T @ moves * (sizes @ sizes / (self.df_residual or np.nan))


@dataclass(frozen=True, repr=False, eq=False)
class _AuxiliaryModel(RowScoresModel):
    """A regression on the rows of `frame`, as a fit that a user's `vcov=` function can take."""

    frame: ModelFrame
    fitted_to: Regression

    clustered_type = "HC1"

    @property
    def description(self) -> str:
        return "an auxiliary regression"

    @property
    def params(self) -> np.ndarray:  # type: ignore[override]
        return self.fitted_to.solution.params

    @property
    def coefficients(self) -> pd.Series:
        x = self.fitted_to.x
        names = [f"column {position}" for position in range(x.shape[1])]
        if (x[:, 0] == 1).all():
            names[0] = "(Intercept)"  # which NeweyWest treats apart
        return pd.Series(self.params, names)

    @property
    def df_residual(self) -> int:
        return self.fitted_to.df_residual

    def score_parts(self) -> ScoreParts:
        fit = self.fitted_to
        weights = np.ones(len(fit.y)) if fit.weights is None else fit.weights
        return ScoreParts(fit.x, fit.solution.whitener, weights * fit.residuals, weights)

    def own_covariance(self) -> np.ndarray:
        return self.fitted_to.variance * self.bread()

    def hatvalues(self) -> pd.Series:
        variances = self.fitted_to.solution.unscaled_variances(self.fitted_to.x)
        return pd.Series(variances * self.score_parts().weights, self.frame.index)

    def _refuse(self) -> NoReturn:
        raise ArgumentError(
            "this test calls vcov= on an auxiliary regression, which cannot be resampled or "
            "predicted from. Use a function such as vcovHC, vcovCL or NeweyWest."
        )

    def refit(self, frame: ModelFrame) -> NoReturn:
        self._refuse()

    def predict_at(self, params: np.ndarray, rows: Rows) -> NoReturn:
        self._refuse()


def auxiliary_covariance(
    frame: ModelFrame, options: dict[str, Any], regression: Regression
) -> Covariance:
    """A user's `type`, `cluster` or `vcov`, applied to another regression on the same rows."""
    return _AuxiliaryModel(frame, regression).covariance(**options)
