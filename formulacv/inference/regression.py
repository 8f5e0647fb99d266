"""Least squares on plain arrays, for diagnostic tests and for fits to transformed columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from formulacv.inference.covariance import Covariance, wald_statistic
from formulacv.linalg.least_squares import LM_TOLERANCE, Solution, solve
from formulacv.linalg.threads import threads_for


@dataclass(frozen=True, eq=False)
class Regression:
    """`y` on the columns of `x`. `absorbed` counts parameters that were swept out of both."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    absorbed: int = 0
    tolerance: float = LM_TOLERANCE

    @classmethod
    def solved(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        solution: Solution,
        residuals: np.ndarray,
    ) -> "Regression":
        """One that a model has fitted already."""
        regression = cls(x, y, weights)
        vars(regression).update(solution=solution, residuals=residuals)
        return regression

    @cached_property
    def solution(self) -> Solution:
        with threads_for(*self.x.shape):
            return solve(self.x, self.y, self.weights, self.tolerance)

    @property
    def params(self) -> np.ndarray:
        """The estimates, with NaN for an aliased column."""
        return self.solution.params

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.y - self.x @ self.solution.coefficients

    @cached_property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def leverage(self) -> np.ndarray:
        """How much each row's response moves its own fitted value, apart from absorbed effects."""
        return self.solution.unscaled_variances(self.x) * self.row_weights

    @property
    def nobs(self) -> int:
        return len(self.y) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def df_residual(self) -> int:
        return self.nobs - self.solution.rank - self.absorbed

    def squares(self, values: np.ndarray) -> float:
        """The weighted sum of squares of a value for each row."""
        return float(values @ (values if self.weights is None else values * self.weights))

    @property
    def rss(self) -> float:
        return self.squares(self.residuals)

    @property
    def variance(self) -> float:
        return self.rss / (self.df_residual or np.nan)

    @property
    def explained(self) -> float:
        """The sum of squares of the fitted values."""
        return float(self.solution.effects @ self.solution.effects)

    def test_columns_from(
        self, first: int, covariance: "Callable[[Regression], Covariance] | None" = None
    ) -> tuple[float, int, float]:
        """F and its two degrees of freedom, for the columns from position `first` on.

        It is Wald's test if there is a way to get a regression's `covariance`.
        """
        solution = self.solution
        count = int((tested := solution.kept >= first).sum())
        if not (count and self.df_residual > 0):
            return np.nan, count, self.df_residual
        if covariance is None:
            with np.errstate(all="ignore"):
                wald = np.sum(solution.effects[tested] ** 2) / self.variance
            return float(wald / count), count, self.df_residual
        spread = covariance(self)
        estimates = solution.coefficients[solution.kept[tested]]
        return wald_statistic(estimates, spread.matrix[tested][:, tested]) / count, count, spread.df
