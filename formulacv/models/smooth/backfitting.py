"""An additive model by backfitting and local scoring (Hastie and Tibshirani 1990).

Take ``y ~ s(a) + s(b) + group``. Each smooth is split into a straight line and a *bend*: what is
left once the line is removed. One least-squares fit finds all the lines and the groups' effects
together. Then each bend in turn smooths what the rest of the model leaves unexplained, and the
round repeats until nothing moves. That is backfitting. For another family, local scoring wraps it
in a glm's iteration, with new weights and a new working response each time.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from formulacv.errors import FitError
from formulacv.linalg.irls import Estimate, Problem
from formulacv.linalg.least_squares import LM_TOLERANCE, Solution, solve
from formulacv.models.smooth.local import MOST_ROWS_FOR_LEVERAGES, LocalOptions, LocalSurface
from formulacv.models.smooth.penalised import WIDEST_SPARS, SplineBasis, WeightedSplines, pooled
from formulacv.models.smooth.terms import SmoothTerm

# As in R's gam, for each of the two loops.
MOST_ROUNDS = 30
_TOLERANCE = 1e-7


class Bend(ABC):
    """The part of a smooth term that is no straight line, on the distinct `points` of its rows."""

    def __init__(self, term: SmoothTerm, points: np.ndarray, positions: np.ndarray) -> None:
        self.term, self.points, self.positions = term, points, positions
        self._centre, self.heights = points.mean(axis=0), np.zeros(len(points))
        # Least squares would take such a line for the intercept, and leave the bend without it.
        spread = (x := points.take(positions, axis=0)).std(axis=0)
        if ((spread > 0) & (spread < 2 * LM_TOLERANCE * np.abs(x.mean(axis=0)))).any():
            raise FitError(
                f"{term.label} varies too little beside its size. Centre it, as in s(scale(x))."
            )

    def _line_columns(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(x)), x - self._centre])

    def reweight(self, weights: np.ndarray) -> None:
        self._weights = np.bincount(self.positions, weights, len(self.points))
        columns = self._line_columns(self.points)
        self._whitener = solve(columns, self.heights, self._weights).whitener
        self._lines = columns @ self._whitener  # orthonormal under the weights

    def backfit(self, weighted_residuals: np.ndarray) -> np.ndarray:
        """Smooth the partial residuals, and return how far each point moved."""
        totals = np.bincount(self.positions, weighted_residuals, len(self.points))
        earlier, self.heights = self.heights, self._smooth(totals + self._weights * self.heights)
        return self.heights - earlier

    def variances(self, x: np.ndarray) -> np.ndarray:
        """For a dispersion of 1: the whole smooth's variance, less its line's (Hastie 1992)."""
        lines = self._line_columns(x) @ self._whitener
        return self._unit_leverages(x) - np.einsum("ij,ij->i", lines, lines)

    @abstractmethod
    def _smooth(self, totals: np.ndarray) -> np.ndarray:
        """The bend at the points, from each one's response times its weight."""

    @abstractmethod
    def at(self, x: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _unit_leverages(self, x: np.ndarray) -> np.ndarray: ...

    @property
    @abstractmethod
    def df(self) -> float:
        """The degrees of freedom beyond the line's."""


class SplineBend(Bend):
    def __init__(self, term: SmoothTerm, x: np.ndarray) -> None:
        points, positions = pooled(x[:, 0])
        super().__init__(term, points[:, None], positions)
        self._basis = SplineBasis(points, None, term.label)

    def reweight(self, weights: np.ndarray) -> None:
        super().reweight(weights)
        splines, (amount,) = WeightedSplines(self._basis, self._weights), self.term.values
        spar = amount
        if self.term.argument == "df":  # which, in s(), does not count the constant
            splines.refuse_more_than(amount + 1, f"df = {amount:g}, plus the constant,")
            spar = splines.with_df(amount + 1, WIDEST_SPARS)[0]
        self._smoother = splines.smoother(splines.penalty_at(spar), self.term.argument == "df")

    def _smooth(self, totals: np.ndarray) -> np.ndarray:
        # A spline reproduces a line, so it can go first, and stay out of the rounding.
        line = self._lines @ (totals @ self._lines)
        self._coefficients = self._smoother.coefficients(totals - self._weights * line)
        return self._smoother.at_points(self._coefficients)

    def at(self, x: np.ndarray) -> np.ndarray:
        return self._basis.knots.heights(self._coefficients, x[:, 0])

    def _unit_leverages(self, x: np.ndarray) -> np.ndarray:
        return self._smoother.variances(x[:, 0])

    @property
    def df(self) -> float:
        return self._smoother.df - 2


class LocalBend(Bend):
    """As in R, the span is a share of the distinct points, and several columns are not scaled."""

    def __init__(self, term: SmoothTerm, x: np.ndarray) -> None:
        points, positions = np.unique(x, axis=0, return_inverse=True)
        if len(points) > MOST_ROWS_FOR_LEVERAGES:
            raise FitError(
                f"lo() takes {MOST_ROWS_FOR_LEVERAGES:,} distinct points, but {term.label} has "
                f"{len(points):,}. Round its variables, or use s()."
            )
        super().__init__(term, points, positions.ravel())

    def _smooth(self, totals: np.ndarray) -> np.ndarray:
        means = totals / np.where(self._weights > 0, self._weights, 1)
        local = LocalOptions(self.term.values[0], degree=1)
        self._surface = LocalSurface(self.points, means, self._weights, local)
        self._line = (self._weights * self._surface.fitted) @ self._lines
        return self._surface.fitted - self._lines @ self._line

    def at(self, x: np.ndarray) -> np.ndarray:
        return self._surface.at(x) - self._line_columns(x) @ (self._whitener @ self._line)

    def _unit_leverages(self, x: np.ndarray) -> np.ndarray:
        known = pd.MultiIndex.from_arrays(self.points.T).get_indexer(pd.MultiIndex.from_arrays(x.T))
        is_new = (known < 0) | (self._weights[known] == 0)
        values = self._surface.leverages[known] / np.where(is_new, 1, self._weights[known])
        values[is_new] = self._surface.unit_leverages(x[is_new])
        return values

    @property
    def df(self) -> float:
        return self._surface.statistics.trace_hat - self._lines.shape[1]


def bends_of(terms: Sequence[SmoothTerm], matrix: np.ndarray) -> list[Bend]:
    """A bend for each term that has one: ``s(x, 1)`` is a straight line."""
    return [
        (LocalBend if term.argument == "span" else SplineBend)(term, matrix[:, term.columns])
        for term in terms
        if (term.argument, term.values) != ("df", (1,))
    ]


def total_of(bends: Sequence[Bend], n: int) -> np.ndarray:
    """The sum of the bends on their own rows."""
    return sum((bend.heights[bend.positions] for bend in bends), np.zeros(n))


def _backfit(
    problem: Problem, bends: Sequence[Bend], target: np.ndarray, weights: np.ndarray | None
) -> tuple[Solution, bool]:
    """Move the bends to their joint fit. Returns the linear part, and whether they settled."""
    x, w = problem.x, np.ones(len(target)) if weights is None else weights
    left = target - total_of(bends, len(target))
    solution = solve(x, left, weights, problem.tolerance)
    basis, effects = x @ solution.whitener, solution.effects
    residuals = left - basis @ effects
    # Movement is judged beside all that the lines leave unexplained.
    close_enough, settled = _TOLERANCE**2 * (w @ residuals**2), not bends
    for bend in bends:
        bend.reweight(w)
    for _ in range(MOST_ROUNDS if bends else 0):
        earlier = residuals
        for bend in bends:
            residuals = residuals - bend.backfit(w * residuals)[bend.positions]
        step = (w * residuals) @ basis
        residuals, effects = residuals - basis @ step, effects + step
        if settled := bool(w @ (residuals - earlier) ** 2 <= close_enough):
            break
    return replace(solution, coefficients=solution.whitener @ effects, effects=effects), settled


def local_scoring(problem: Problem, bends: Sequence[Bend], start: np.ndarray) -> Estimate:
    """Fit the `bends` in place, and return the linear part, from the linear predictor `start`."""
    family, y, eta = problem.family, problem.y, start
    if family.is_least_squares:
        solution, settled = _backfit(problem, bends, problem.without_offset(y), problem.weights)
        if settled:
            return Estimate(solution, problem.weights)
    mu = family.link.mean(eta)
    deviance, steps, converged = problem.deviance(mu), 0, False
    while steps < MOST_ROUNDS and not converged:
        _refuse_invalid(problem, eta, mu)
        steps, earlier_mu, earlier_deviance = steps + 1, mu, deviance
        slope, weights = family.working(eta, mu)
        weights, target = problem.weighted(weights), problem.without_offset(eta) + (y - mu) / slope
        solution = _backfit(problem, bends, target, weights)[0]
        eta = problem.linear_predictor(solution.coefficients) + total_of(bends, len(y))
        mu = family.link.mean(eta)
        deviance = problem.deviance(mu)
        converged = abs(deviance - earlier_deviance) < _TOLERANCE * (earlier_deviance + 0.1)
    _refuse_invalid(problem, eta, mu)
    separated = problem.weighted(family.runs_off(y, mu, earlier_mu)).any()
    return Estimate(solution, weights, steps, converged, bool(separated))


def _refuse_invalid(problem: Problem, eta: np.ndarray, mu: np.ndarray) -> None:
    family = problem.family
    if not (np.isfinite(eta).all() and family.allows(eta, mu).all()):
        raise FitError(
            f"no valid fit: the {family.link.name} link gives means that the {family.name} family "
            "cannot have. Try another link, or fewer degrees of freedom."
        )
