"""Fits a block of replicates of one model at once, and flags those that need a plain refit.

A replicate is a count for each row: 0 or 1 for a fold, any whole number for a resample.
All work is in the basis that makes the full fit's weighted columns orthonormal, where
subtracting cross-products loses no accuracy.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from formulacv.linalg.grams import gram, weighted_grams
from formulacv.linalg.irls import MOST_STEPS, Estimate, Problem, has_settled
from formulacv.linalg.least_squares import Solution
from formulacv.linalg.unit_grams import trusted_inverses, trusted_solutions

# A replicate whose variances are this many times the full fit's has (nearly) lost rank.
_MOST_INFLATION = 1e6
_MOST_LEVERAGE_INFLATION = 1e4
_MOST_NEWTON_STEPS = 10
_NEWTON_TOLERANCE = 3e-8  # in standard errors
_LEAST_DEVIANCE = 0.1
_MOST_CANCELLATION = 1e6
_SLOW_CONTRACTION = 0.02
_CELLS_IN_CACHE = 2**15


class Batch(NamedTuple):
    """A row of coefficients for each replicate; those not `exact` are meaningless.

    `inverses` holds each one's inverse cross-products in the orthonormal basis, where known.
    """

    coefficients: np.ndarray
    exact: np.ndarray
    inverses: np.ndarray | None = None


def has_clear_rank(solution: Solution, tolerance: float) -> bool:
    """Whether a fit has some columns, and no aliased one that a replicate might keep."""
    full_rank = solution.dependencies is None
    clear = full_rank or (solution.independence[solution.aliased] < tolerance / 30).all()
    return bool(solution.rank and clear)


def inflation_limits(solution: Solution, tolerance: float) -> np.ndarray:
    """How many times a fit's variances a replicate may have, in its orthonormal basis."""
    # A column close to the rank tolerance may cross it after a much smaller loss.
    headroom = solution.independence[solution.kept] / (4 * tolerance)
    return np.minimum(_MOST_INFLATION, headroom**2)


class Replicator:
    """Refits of `problem`, whose fit to all rows is `estimate`.

    As a source of rows, it gives the weighted orthonormal columns and then the residual.
    """

    def __init__(self, problem: Problem, estimate: Estimate) -> None:
        self.problem, self.solution = problem, estimate.solution
        self.whitener = self.solution.whitener
        self.shape = len(problem.y), self.solution.rank + 1
        family, eta = problem.family, problem.linear_predictor(self.solution.coefficients)
        if family.is_least_squares:
            self._residuals, weights = problem.y - eta, problem.weights
        else:
            mu = family.link.mean(eta)
            slope, unit_weights = family.working(eta, mu)
            self._residuals, weights = (problem.y - mu) / slope, problem.weighted(unit_weights)
        self._roots = None if weights is None else np.sqrt(weights)
        self._squares = float(
            (self._residuals if weights is None else self._residuals * weights) @ self._residuals
        )
        # R's stopping rule turns absolute, and so stops early, when the deviance is tiny.
        reaches_optimum = family.has_one_optimum and self._squares > _LEAST_DEVIANCE
        self.starts_warm = family.is_least_squares or reaches_optimum
        self._limits = inflation_limits(self.solution, problem.tolerance)

    @staticmethod
    def suits(problem: Problem, estimate: Estimate) -> bool:
        """Whether the full fit is sound enough for replicates to start from it."""
        return estimate.is_regular and has_clear_rank(estimate.solution, problem.tolerance)

    def __getitem__(self, rows: Any) -> np.ndarray:
        x = self.problem.x[rows] if isinstance(rows, slice) else self.problem.x.take(rows, axis=0)
        block = np.concatenate([x @ self.whitener, self._residuals[rows, None]], axis=1)
        if self._roots is not None:
            block *= self._roots[rows, None]
        return block

    @cached_property
    def total(self) -> np.ndarray:
        return gram(self)

    def _inverted(self, grams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverses, which are zero where they cannot be trusted, and where they can."""
        return trusted_inverses(grams, self._limits)

    def step_from_grams(self, grams: np.ndarray) -> Batch:
        """One weighted least-squares step from the full fit: for a linear model, the answer."""
        inverses = None
        if self.problem.family.is_least_squares:
            steps, exact = trusted_solutions(grams, self._limits)
            # A wild value outside the replicate leaves it a small difference of huge numbers.
            sizes = np.abs(steps + self.solution.effects).max(axis=1)
            exact &= sizes * _MOST_CANCELLATION > self._squares**0.5
        else:  # later steps use the inverses again
            inverses, exact = self._inverted(grams[:, :-1, :-1])
            steps = np.einsum("bij,bj->bi", inverses, grams[:, :-1, -1])
        return Batch(self.solution.coefficients + steps @ self.whitener.T, exact, inverses)

    def without_each(self, rows: np.ndarray) -> Batch:
        """A linear model without each of these rows in turn, from their hat values."""
        # A column for each row, so that numpy's inner loops are the long ones.
        basis, residuals = (
            self.whitener.T.dot(self.problem.x.take(rows, axis=0).T),
            self._residuals[rows],
        )
        if self._roots is not None:
            basis *= self._roots[rows]
            residuals *= self._roots[rows]
        slack = 1 - np.einsum("ij,ij->j", basis, basis)
        exact = slack > 1 / min(_MOST_LEVERAGE_INFLATION, *self._limits.tolist())
        slack[~exact] = np.inf
        changes = self.whitener.dot(basis)
        changes *= residuals / slack
        return Batch(np.subtract(self.solution.coefficients[:, None], changes, changes).T, exact)

    def fit(self, counts: np.ndarray, grams: np.ndarray | None = None) -> Batch:
        """Fit each row of `counts`. `grams` may give its cross-products of this source's rows."""
        family = self.problem.family
        with np.errstate(all="ignore"):
            if not self.starts_warm:
                return self._score_from_rs_start(counts)
            first = self.step_from_grams(weighted_grams(self, counts) if grams is None else grams)
            return first if family.is_least_squares else self._newton(counts, first)

    def squared_errors(self, coefficients: np.ndarray) -> np.ndarray:
        """The sum over all rows, for each row of coefficients of an unweighted linear model."""
        kept = (
            coefficients.T
            if self.solution.dependencies is None
            else coefficients.T[self.solution.kept]
        )
        moved = self.solution.triangle.dot(
            kept - self.solution.coefficients[self.solution.kept, None]
        )
        return self._squares + np.einsum("ij,ij->j", moved, moved)

    def _chunks(self, replicates: int) -> list[slice]:
        step = max(_CELLS_IN_CACHE // replicates, 256)
        return [slice(start, start + step) for start in range(0, self.shape[0], step)]

    def _linear_predictors(self, coefficients: np.ndarray, rows: slice) -> np.ndarray:
        eta = coefficients @ self.problem.x[rows].T
        if self.problem.offset is not None:
            eta += self.problem.offset[rows]
        return eta

    def _prior_weights(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        weights = self.problem.weights
        return counts[:, rows] if weights is None else counts[:, rows] * weights[rows]

    def _responses(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        return self.problem.y[rows]

    def _newton(self, counts: np.ndarray, first: Batch) -> Batch:
        """Carry on to the optimum. Curvature is dear, so it is reused while steps shrink fast."""
        coefficients, exact, inverses = first.coefficients, first.exact, first.inverses
        assert inverses is not None
        moved = (coefficients - self.solution.coefficients)[:, self.solution.kept]
        sizes = np.abs(moved @ self.solution.triangle.T).max(axis=1) + 1e-300
        active, renew = np.flatnonzero(exact), False
        for _ in range(_MOST_NEWTON_STEPS):
            if not len(active):
                break
            live = counts if len(active) == len(counts) else counts[active]
            gradients, curvatures = self._derivatives(coefficients[active], live, renew)
            if renew:
                inverses[active], exact[active] = self._inverted(curvatures)
            steps = np.einsum("bij,bj->bi", inverses[active], gradients)
            coefficients[active] += steps @ self.whitener.T
            size = np.abs(steps).max(axis=1)
            contraction = np.minimum(2 * size / sizes[active], 1)
            sizes[active] = size
            exact[active] &= np.isfinite(size)
            unfinished = exact[active] & (size * contraction > _NEWTON_TOLERANCE)
            active = active[unfinished]
            renew = bool((contraction[unfinished] > _SLOW_CONTRACTION).any())
        exact[active] = False
        return Batch(coefficients, exact)

    def _derivatives(
        self, coefficients: np.ndarray, counts: np.ndarray, with_curvature: bool
    ) -> tuple[np.ndarray, Any]:
        x, family = self.problem.x, self.problem.family
        gradients, curvatures = np.zeros(coefficients.shape), 0
        for rows in self._chunks(len(counts)):
            weights = self._prior_weights(counts, rows)
            mu = family.link.mean(self._linear_predictors(coefficients, rows))
            if with_curvature:
                curvatures += weighted_grams(x[rows] @ self.whitener, family.variance(mu) * weights)  # type: ignore[assignment]
            residuals = np.subtract(self._responses(counts, rows), mu, out=mu)
            residuals *= weights
            gradients += residuals @ x[rows]
        return gradients @ self.whitener, curvatures

    def _first_step(self, counts: np.ndarray) -> tuple[Batch, np.ndarray]:
        """One step from R's start, and the deviances at that start."""
        problem, family = self.problem, self.problem.family
        eta = problem.start()
        mu = family.link.mean(eta)
        slope, unit_weights = family.working(eta, mu)
        target = problem.without_offset(eta) + (problem.y - mu) / slope
        target -= problem.x @ self.solution.coefficients
        first_rows = np.column_stack([problem.x @ self.whitener, target])
        first_rows *= np.sqrt(problem.weighted(unit_weights))[:, None]
        deviances = counts @ problem.weighted(family.unit_deviance(problem.y, mu))
        return self.step_from_grams(weighted_grams(first_rows, counts)), deviances

    def _score_from_rs_start(self, counts: np.ndarray) -> Batch:
        """R's own iterations. They stop short of the optimum, so only they give its digits."""
        (coefficients, exact, inverses), deviances = self._first_step(counts)
        assert inverses is not None
        active, earlier = np.flatnonzero(exact), None
        for _ in range(MOST_STEPS):
            if not len(active):
                break
            deviance, gradients, curvatures = self._scores(coefficients[active], counts[active])
            exact[active] = np.isfinite(deviance)
            settled = has_settled(deviance, deviances[active])
            if (done := active[settled]).size:
                exact[done] = earlier is not None and ~self._separates(
                    coefficients[done], earlier[done], counts[done]
                )
            deviances[active] = deviance
            going = exact[active] & ~settled
            active, earlier = active[going], coefficients.copy()
            inverses[active], exact[active] = self._inverted(curvatures[going])
            steps = np.einsum("bij,bj->bi", inverses[active], gradients[going])
            coefficients[active] += steps @ self.whitener.T
            active = active[exact[active]]
        exact[active] = False
        return Batch(coefficients, exact, inverses)

    def _scores(self, coefficients: np.ndarray, counts: np.ndarray) -> tuple[Any, Any, Any]:
        """Each replicate's deviance (NaN if a mean is invalid), gradient and curvature."""
        x, family = self.problem.x, self.problem.family
        sums: list[Any] = [0, 0, 0]
        for rows in self._chunks(len(counts)):
            y, weights = self._responses(counts, rows), self._prior_weights(counts, rows)
            eta = self._linear_predictors(coefficients, rows)
            mu = family.link.mean(eta)
            slope, working = family.working(eta, mu)
            working = working * weights
            deviance = (family.unit_deviance(y, mu) * weights).sum(axis=1)
            basis = x[rows] @ self.whitener
            sums[0] += np.where(family.allows(eta, mu).all(axis=1), deviance, np.nan)
            sums[1] += (working * (y - mu) / slope) @ basis
            sums[2] += weighted_grams(basis, working)
        return sums[0], sums[1], sums[2]

    def _separates(self, last: np.ndarray, earlier: np.ndarray, counts: np.ndarray) -> np.ndarray:
        family = self.problem.family
        found = np.zeros(len(counts), dtype=bool)
        if np.isin(self._responses(counts, slice(None)), family.limits).any():
            for rows in self._chunks(len(counts)):
                means = (
                    family.link.mean(self._linear_predictors(c, rows)) for c in (last, earlier)
                )
                diverging = family.runs_off(self._responses(counts, rows), *means)
                found |= (diverging & (self._prior_weights(counts, rows) > 0)).any(axis=1)
        return found
