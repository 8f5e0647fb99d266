"""All the splits of a plan at once, for a linear or generalized linear model."""

import numpy as np

from formulacv.core.plans import Plan
from formulacv.core.shortcuts import Shortcut
from formulacv.linalg.batched import Replicator
from formulacv.linalg.irls import Estimate, Problem

_CELLS_IN_A_BLOCK = 2**20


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
