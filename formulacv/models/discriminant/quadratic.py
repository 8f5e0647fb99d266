"""Quadratic discriminants: each class has its own covariance (Ripley 1996, section 2.2)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulacv.core.model import Model
from formulacv.core.predictors import predictor_names, predictors
from formulacv.errors import FitError, counted
from formulacv.formula.frame import ModelFrame
from formulacv.models.discriminant.model import Discriminant, Groups, Prior
from formulacv.models.discriminant.spread import Spread, spread_of, squared_lengths


@dataclass(frozen=True, repr=False, eq=False)
class QuadraticDiscriminant(Discriminant):
    """The result of `qda`."""

    _spreads: tuple[Spread, ...]

    description = "quadratic discriminant analysis"
    _tolerance = 1e-7

    @classmethod
    def of(
        cls, frame: ModelFrame, prior: Prior, earlier: Model | None = None
    ) -> QuadraticDiscriminant:
        groups, names = Groups.of(frame, "qda", earlier), predictor_names(frame)

        def spread(code: int) -> Spread:
            where = f"the class {(groups.response.classes or ())[code]!r}"
            if (count := int(groups.counts[code])) <= len(names):
                raise FitError(
                    f"{where} has {counted(count, 'row')}, too few for qda, which needs "
                    f"{len(names) + 1} for {counted(len(names), 'predictor')}. Use fewer "
                    "predictors, or lda."
                )
            own = spread_of(
                groups.residuals.compress(groups.codes == code, axis=1),
                count - 1,
                np.abs(groups.means[code]),
                cls._tolerance,
                lambda column: f"{names[column]} is constant within {where}",
            )
            if own.flat.size:
                raise FitError(
                    f"the predictors {own.collinear(names)} are collinear within {where}, so its "
                    "covariance has no inverse. Remove some of them."
                )
            return own

        return cls(frame, groups, prior, tuple(map(spread, range(len(groups.counts)))))

    @property
    def _least_eigenvalue(self) -> float:
        return min(spread.least for spread in self._spreads)

    @property
    def ldet(self) -> pd.Series:
        """The logarithm of the determinant of each class's covariance."""
        return pd.Series(self._log_determinants, list(self.classes or ()), name="ldet")

    @property
    def _log_determinants(self) -> np.ndarray:
        return np.array([spread.log_determinant for spread in self._spreads])

    @property
    def scaling(self) -> pd.DataFrame:
        """For each class, the triangular matrix that gives its predictors unit covariance."""
        groups, names, parts = self._groups, predictor_names(self.frame), []
        for code, spread in enumerate(self._spreads):
            triangle = np.linalg.qr(groups.residuals.T[groups.codes == code], mode="r")
            parts.append(pd.DataFrame(np.linalg.inv(triangle) * np.sqrt(spread.df), names))
        return pd.concat(parts, keys=list(self.classes or ()))

    def _distances(self, x: np.ndarray) -> np.ndarray:
        """Mahalanobis's, squared, as classes x rows."""
        columns, pairs = np.ascontiguousarray(x.T), zip(self._spreads, self._groups.means)
        return np.array([squared_lengths(s.whitener.T @ (columns - m[:, None])) for s, m in pairs])

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        return (self._distances(x) + self._log_determinants[:, None]) / -2

    def _left_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, own = predictors(self.frame, self.frame.matrix.take(rows, 0)), self._groups.codes[rows]
        distances, n = self._distances(x), self._groups.counts.astype(float)
        # Only the row's own class changes.
        cells = own * len(own) + np.arange(len(own))
        h = distances.take(cells) * (n / (n - 1) ** 2).take(own)
        shrinkage = np.log1p(-h) + (x.shape[1] * np.log((n - 1) / (n - 2))).take(own)
        distances.put(cells, ((n - 2) * n / (n - 1)).take(own) * h / (1 - h) + shrinkage)
        return (distances + self._log_determinants[:, None]) / -2, 1 - h
