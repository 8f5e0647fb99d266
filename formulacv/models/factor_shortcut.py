"""All the splits of a plan at once, for a model that needs only its rows' cross-products."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from formulacv.core.plans import Plan
from formulacv.core.shortcuts import Shortcut
from formulacv.linalg import irls
from formulacv.linalg.batched import Replicator
from formulacv.linalg.grams import gram
from formulacv.linalg.irls import Estimate, Problem
from formulacv.linalg.least_squares import joined

_CELLS_IN_A_BLOCK = 2**19
# Raw cross-products keep eleven digits if no variance inflation factor is above this,
_MOST_INFLATION = 3000
# and a split has at least this share of all the rows' sum of squares in every direction.
_LEAST_SHARE = 1 / 30

# From a stack of factors, and the independent columns, to (splits, columns, candidates).
Learner = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _RawRows:
    """The weighted rows of [x, y], as a source for cross-products."""

    def __init__(self, problem: Problem) -> None:
        self._x, self._y = problem.x, problem.without_offset(problem.y)
        self._roots = None if problem.weights is None else np.sqrt(problem.weights)
        self.shape = len(self._y), problem.x.shape[1] + 1

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return joined(self._x, self._y, self._roots, rows)

    @cached_property
    def total(self) -> np.ndarray:
        return gram(self)


class FactorShortcut(Shortcut):
    """Hands a learner each training set's factor of [x, y]: triangular, but for aliased columns.

    The cross-products are taken in the full fit's orthonormal basis, where they lose no digits,
    unless the columns are so far from collinear that there is no need.
    `columns` says where the problem's columns stand in a design matrix of `width` columns.
    """

    name = "fold cross-products"

    def __init__(
        self,
        problem: Problem,
        estimate: Estimate,
        plan: Plan,
        learn: Learner,
        columns: np.ndarray,
        width: int,
    ) -> None:
        self._replicator, self._plan, self._learn = Replicator(problem, estimate), plan, learn
        self._columns, self._width = columns, width
        solution, rank = estimate.solution, estimate.solution.rank
        self._from_basis = np.zeros((rank + 1, len(columns) + 1))
        self._from_basis[:rank, solution.kept] = solution.triangle
        if solution.dependencies is not None:
            self._from_basis[:rank, solution.aliased] = solution.triangle @ solution.dependencies
        self._from_basis[:, -1] = *solution.triangle @ solution.coefficients[solution.kept], 1
        self._rss = self._replicator.squared_errors(solution.coefficients[None])[0]
        self._raw = _RawRows(problem) if self._is_well_conditioned() else None
        self.block_size = max(_CELLS_IN_A_BLOCK // (len(columns) + 1) ** 2, 1)

    @classmethod
    def of(
        cls,
        problem: Problem,
        plan: Plan,
        learn: Learner,
        columns: np.ndarray,
        width: int,
        factor: np.ndarray | None = None,
    ) -> "FactorShortcut | None":
        """The shortcut for a least-squares problem, unless its folds would lose rank.

        `factor` is that of all the rows, if known.
        """
        if len(plan) == 1 or len(columns) >= len(plan.train(len(plan) - 1)):
            return None
        if factor is None:
            estimate = irls.fit(problem)
        else:
            estimate = irls.fit(Problem(factor[:, :-1], factor[:, -1], None, None, problem.family))
        suits = Replicator.suits(problem, estimate)
        return cls(problem, estimate, plan, learn, columns, width) if suits else None

    def _is_well_conditioned(self) -> bool:
        solution = self._replicator.solution
        if solution.dependencies is not None or not self._rss > 0:
            return False
        # The diagonal of the inverse cross-products of [x, y], times that of the products.
        inverse = np.square(solution.whitener).sum(axis=1) + solution.coefficients**2 / self._rss
        squares = np.square(self._from_basis[:-1]).sum(axis=0)
        return bool(
            max((inverse * squares[:-1]).max(), 1 + squares[-1] / self._rss) < _MOST_INFLATION
        )

    def fit(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        factors, exact = self._raw_factors(block) or self._whitened_factors(block)
        learned = self._learn(factors, self._replicator.solution.kept)
        coefficients = np.zeros((len(block), self._width, learned.shape[2]))
        coefficients[:, self._columns] = learned
        return coefficients, exact

    def _raw_factors(self, block: range) -> tuple[np.ndarray, np.ndarray] | None:
        if (raw := self._raw) is None:
            return None
        grams = self._plan.training_grams(raw, block, lambda: raw.total)
        total = self._from_basis[:-1].T @ self._from_basis[:-1]
        total[-1, -1] += self._rss
        try:
            np.linalg.cholesky(grams - _LEAST_SHARE * total)
        except np.linalg.LinAlgError:
            return None
        return np.linalg.cholesky(grams).transpose(0, 2, 1).copy(), np.ones(len(block), dtype=bool)

    def _whitened_factors(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        replicator = self._replicator
        grams = self._plan.training_grams(replicator, block, lambda: replicator.total)
        exact = replicator.step_from_grams(grams).exact
        grams[~exact] = np.eye(grams.shape[1])
        # Padding the response's square keeps a perfect fit from stopping the factorisation.
        padding = np.abs(grams[:, -1, -1]) + self._rss + 1e-300
        grams[:, -1, -1] += padding
        factors = np.linalg.cholesky(grams).transpose(0, 2, 1)
        factors[:, -1, -1] = np.sqrt(np.maximum(factors[:, -1, -1] ** 2 - padding, 0))
        return factors @ self._from_basis, exact

    def squared_errors(self, coefficients: np.ndarray) -> np.ndarray | None:
        if self._replicator.problem.weights is not None:
            return None
        basis = self._from_basis[:-1]
        errors = basis[:, -1:] - basis[:, :-1] @ coefficients[:, self._columns]
        return self._rss + np.square(errors).sum(axis=1)
