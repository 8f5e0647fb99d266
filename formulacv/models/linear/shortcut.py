"""All the splits of a plan at once, for a linear or generalized linear model."""

import numpy as np

from formulacv.core.plans import Plan
from formulacv.core.shortcuts import Shortcut
from formulacv.errors import FitWarning, warn
from formulacv.linalg.batched import Replicator
from formulacv.linalg.irls import SEPARATION, Estimate, Problem
from formulacv.linalg.one_out import score_without_each

_CELLS_IN_A_BLOCK = 2**20
_FEW_COLUMNS, _MOST_COLUMNS = 12, 40
# For each cell of the cross-products.
_FOLDS_TO_BEAT_SCORING, _FOLDS_TO_BEAT_A_WARM_START = 12, 120


class LinearShortcut(Shortcut):
    def __init__(self, problem: Problem, estimate: Estimate, plan: Plan) -> None:
        self._replicator, self._plan = Replicator(problem, estimate), plan
        self._linear = problem.family.is_least_squares
        self._unweighted = problem.weights is None
        n, width = self._replicator.shape
        if self._linear and plan.leaves_one_out:
            self.name, self.block_size = "hat values", _CELLS_IN_A_BLOCK // (8 * width) + 1
        elif self._linear:
            self.name = "fold downdating" if plan.trains_on_the_rest else "cross-products"
            self.block_size = max(_CELLS_IN_A_BLOCK // width**2, 10)
        else:
            self.name = "batched Newton steps"
            self.block_size = max(min(128, 16 * _CELLS_IN_A_BLOCK // (n + 8 * width**2)), 10)

    def fit(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        replicator, plan = self._replicator, self._plan
        if self._linear and plan.leaves_one_out:
            batch = replicator.without_each(plan.tests_of(block))
        elif self._linear:
            batch = replicator.step_from_grams(self._grams(block))
        else:
            warm = replicator.starts_warm
            batch = replicator.fit(plan.counts(block), self._grams(block) if warm else None)
        return batch.coefficients[:, :, None], batch.exact

    def _grams(self, block: range) -> np.ndarray:
        return self._plan.training_grams(self._replicator, block, lambda: self._replicator.total)

    def squared_errors(self, coefficients: np.ndarray) -> np.ndarray | None:
        if not (self._linear and self._unweighted):
            return None
        return self._replicator.squared_errors(coefficients[:, :, 0])[:, None]


class OneOutShortcut(Shortcut):
    """Leave-one-out of an iterated fit, whose many folds all stay close to one another."""

    name = "scoring with shared sums"

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self._problem, self._plan = problem, plan
        n, width = problem.x.shape
        # Each block passes over all the rows, so it is as large as memory allows.
        self.block_size = 4 * _CELLS_IN_A_BLOCK // (width + 4) ** 2
        if width > _FEW_COLUMNS:  # it may have to take every fold through every row
            self.block_size = min(self.block_size, max(2 * _CELLS_IN_A_BLOCK // n, 64))

    @staticmethod
    def suits(problem: Problem, estimate: Estimate, plan: Plan) -> bool:
        """Whether it can work, and is likely to be the quickest way."""
        family, width = problem.family, problem.x.shape[1]
        if family.is_least_squares or not plan.leaves_one_out or not estimate.solution.rank:
            return False
        if not estimate.converged or estimate.on_boundary:
            return False
        if estimate.separated:  # there is no optimum from which other folds could start
            return width <= _MOST_COLUMNS
        return width <= _FEW_COLUMNS and len(plan) >= width**2 * (
            _FOLDS_TO_BEAT_A_WARM_START if family.has_one_optimum else _FOLDS_TO_BEAT_SCORING
        )

    def fit(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        coefficients, exact, separated = score_without_each(
            self._problem, self._plan.tests_of(block)
        )
        for _ in range(np.count_nonzero(exact & separated)):
            warn(SEPARATION, FitWarning)
        return coefficients[:, :, None], exact
