"""A model's coefficients on each of a block of replicates: at once, or by a plain refit."""

import copy
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from formulacv.bootstrap.replicates import Replicates, Statistic
from formulacv.bootstrap.resamples import as_block
from formulacv.bootstrap.units import Units
from formulacv.bootstrap.values import Layout
from formulacv.errors import FitError
from formulacv.inference.replicate_errors import standard_errors
from formulacv.linalg import irls
from formulacv.linalg.batched import Batch, Replicator
from formulacv.linalg.batched_responses import ResponseReplicator
from formulacv.linalg.grams import grams_of_runs
from formulacv.linalg.irls import Estimate, Problem
from formulacv.linalg.least_squares import Solution
from formulacv.linalg.threads import threads_for
from formulacv.models.linear.model import LinearModel, trouble

_CELLS_IN_CACHE, _MOST_CELLS = 2**17, 2**23
_FEWEST_IN_A_BLOCK = 32
_MOST_EXACT_OMISSIONS = 2000


class Refits(Statistic):
    """The coefficients of `model` as a statistic; with an `error_type`, their standard errors.

    Columns that the full fit found aliased are left out of every replicate.
    """

    replicator_class: type[Replicator] = Replicator
    most_omissions = _MOST_EXACT_OMISSIONS
    batched = True
    error_type: str | None = None

    def __init__(self, model: LinearModel, units: Units) -> None:
        self.model, self.units, self.n = model, units, model.frame.n
        self.layout = Layout(model.coefficients)
        self.problem, self.estimate = model.problem, model.estimate
        self.kept = model.estimate.solution.kept
        if model.estimate.solution.dependencies is not None:
            self.problem = self.problem._replace(x=self.problem.x.take(self.kept, axis=1))
            self.estimate = irls.fit(self.problem)
        self.replicator: Any = None
        if Replicator.suits(self.problem, self.estimate):
            self.replicator = self.replicator_class(self.problem, self.estimate)
        wanted = max(_CELLS_IN_CACHE // self.n, _FEWEST_IN_A_BLOCK)
        self.block = max(1, min(wanted, _MOST_CELLS // (self.n + 8 * len(self.kept) ** 2)))

    @abstractmethod
    def read(self, draws: Iterable[Any]) -> np.ndarray:
        """A block of draws, in the form that the methods below take."""

    @abstractmethod
    def together(self, block: np.ndarray) -> Batch:
        """Fit a block with the replicator."""

    @abstractmethod
    def problem_of(self, replicate: np.ndarray, whole: Problem) -> Problem:
        """One replicate of a problem, for a plain refit."""

    @abstractmethod
    def errors(self, block: np.ndarray, coefficients: np.ndarray, kind: str) -> np.ndarray:
        """Each replicate's own standard errors."""

    def of_errors(self, kind: str) -> "Refits":
        """The statistic whose values are the standard errors, which take more memory."""
        twin = copy.copy(self)
        twin.error_type, twin.block = (
            kind,
            max(1, min(self.block or 1, _MOST_CELLS // (4 * self.n))),
        )
        return twin

    def refit(self, problem: Problem) -> Estimate:
        return irls.fit(problem)

    def batch(self, block: np.ndarray) -> Batch:
        if self.replicator is None:
            return Batch(np.zeros((len(block), len(self.kept))), np.zeros(len(block), dtype=bool))
        return self.together(block)

    def checked(self, problem: Problem) -> Estimate:
        """A plain refit, which fails if it has trouble that the original does not have."""
        if problem.weights is not None and not problem.weights.any():
            raise FitError("every row drawn has weight zero.")
        estimate = self.refit(problem)
        if self.estimate.is_regular and not estimate.is_regular:
            raise FitError(trouble(estimate))
        return estimate

    def __call__(self, draw: Any) -> np.ndarray:
        return self.values([draw], 1).t[0]

    def values(self, draws: Iterable[Any], count: int) -> Replicates:
        with threads_for(self.n * count, len(self.kept)):
            return self._values(self.read(draws))

    def _values(self, block: np.ndarray) -> Replicates:
        coefficients, exact, _ = self.batch(block)
        blank, reason = np.zeros(coefficients.shape, dtype=bool), None
        for row in np.flatnonzero(~exact):
            problem = self.problem_of(block[row], self.problem)
            try:
                solution = self.checked(problem).solution
            except FitError as error:
                blank[row], reason = True, reason or str(error)
                coefficients[row] = self.estimate.solution.coefficients
                continue
            coefficients[row], blank[row] = solution.coefficients, inestimable(solution)
            if reason is None and blank[row].any():
                name = self.model.frame.design.names[self.kept[blank[row]][-1]]
                reason = f"the resample cannot estimate {name}, as it lost a level or a rare value"
        if self.error_type is not None:
            with np.errstate(all="ignore"):
                coefficients = self.errors(block, coefficients, self.error_type)
        return Replicates(self.widened(np.where(blank, np.nan, coefficients)), reason)

    def widened(self, values: np.ndarray) -> np.ndarray:
        """Put NaN in the aliased columns."""
        t = np.full((len(values), len(self.layout.t0)), np.nan)
        t[:, self.kept] = values
        return t


def inestimable(solution: Solution) -> np.ndarray:
    """The aliased coefficients, and those whose meaning depends on which column was dropped."""
    lost = np.zeros(len(solution.coefficients), dtype=bool)
    if solution.dependencies is not None:
        shares = np.abs(solution.dependencies) * np.linalg.norm(solution.triangle, axis=0)[:, None]
        lost[solution.kept] = (shares > 1e-7 * shares.max(axis=0, initial=0)).any(axis=1)
        lost[solution.aliased] = True
    return lost


class PairsRefits(Refits):
    """A draw is the positions of rows or clusters, and a block is their counts."""

    compact = True

    def read(self, draws: Iterable[Any]) -> np.ndarray:
        if isinstance(draws, np.ndarray):
            return self.units.counts(draws, float)
        return np.array([self.units.counts(draw, np.float32) for draw in draws], dtype=float)

    @cached_property
    def _unit_grams(self) -> np.ndarray | None:
        """The lower triangle of each unit's cross-products, if they all fit in memory."""
        units, width = self.units, self.replicator.shape[1]
        if units.count * width**2 > (_CELLS_IN_CACHE if units.clusters is None else _MOST_CELLS):
            return None
        clusters = np.arange(self.n) if units.clusters is None else units.clusters
        bounds = np.append(0, np.cumsum(np.bincount(clusters)))
        grams = grams_of_runs(self.replicator, np.argsort(clusters, kind="stable"), bounds)
        return np.ascontiguousarray(grams[:, np.tri(width, dtype=bool)])

    def _grams(self, block: np.ndarray, table: np.ndarray) -> np.ndarray:
        width = self.replicator.shape[1]
        places = np.zeros((width, width), dtype=np.intp)
        places[np.tri(width, dtype=bool)] = np.arange(table.shape[1])
        return (block @ table).take(np.maximum(places, places.T), axis=1)

    def together(self, block: np.ndarray) -> Batch:
        family, grams = self.problem.family, None
        if self.replicator.starts_warm and self._unit_grams is not None:
            grams = self._grams(block, self._unit_grams)
            if family.is_least_squares:
                with np.errstate(all="ignore"):
                    return self.replicator.step_from_grams(grams)
        return self.replicator.fit(self.units.by_row(block), grams)

    def rows_of(self, counts: np.ndarray) -> np.ndarray:
        return np.repeat(np.arange(self.n), self.units.by_row(counts).astype(np.intp))

    def problem_of(self, replicate: np.ndarray, whole: Problem) -> Problem:
        rows = self.rows_of(replicate)
        parts = (None if part is None else part.take(rows, axis=0) for part in whole[:4])
        return whole._replace(**dict(zip(whole._fields, parts)))  # type: ignore[arg-type]

    def errors(self, block: np.ndarray, coefficients: np.ndarray, kind: str) -> np.ndarray:
        whitener = self.estimate.solution.whitener
        return standard_errors(
            self.problem, whitener, coefficients, block, kind, self.units.clusters
        )

    def original_errors(self, kind: str) -> np.ndarray:
        once, coefficients = np.ones((1, self.units.count)), self.estimate.solution.coefficients
        with np.errstate(all="ignore"):
            return self.widened(self.errors(once, coefficients[None, :], kind))[0]

    def without_each(self) -> np.ndarray | None:
        """From hat values: exact for a linear model, and one scoring step for a large glm."""
        iterated = not self.problem.family.is_least_squares and self.n <= self.most_omissions
        if self.replicator is None or self.units.clusters is not None or iterated:
            return None
        rows = np.arange(self.n)
        coefficients, exact, _ = self.replicator.without_each(rows)
        t = self.widened(coefficients)
        for row in rows[~exact]:
            t[row] = self(np.delete(rows, row))
        return t


class ResponseRefits(Refits):
    """A draw is a new response; subclasses make it from something smaller."""

    replicator_class = ResponseReplicator

    def read(self, draws: Iterable[Any]) -> np.ndarray:
        return as_block(draws)

    def responses(self, block: np.ndarray) -> np.ndarray:
        return block

    def together(self, block: np.ndarray) -> Batch:
        return self.replicator.fit_responses(self.responses(block))

    def problem_of(self, replicate: np.ndarray, whole: Problem) -> Problem:
        return whole._replace(y=self.responses(replicate))

    def refit(self, problem: Problem) -> Estimate:
        if problem.family.base_name != "gaussian" or problem.y.min() > 0:
            return irls.fit(problem)
        # A log link, for one, cannot start from a response that is not positive.
        return irls.fit(problem, self.problem.linear_predictor(self.estimate.solution.coefficients))

    def errors(self, block: np.ndarray, coefficients: np.ndarray, kind: str) -> np.ndarray:
        problem, clusters = self.problem._replace(y=self.responses(block)), self.units.clusters
        once = np.ones((len(block), self.units.count))
        whitener = self.estimate.solution.whitener
        return standard_errors(problem, whitener, coefficients, once, kind, clusters)


class ResidualRefits(ResponseRefits):
    """A draw is the positions of the centred residuals that are added to the fitted values."""

    def __init__(self, model: LinearModel, units: Units) -> None:
        super().__init__(model, units)
        self._mu, self._roots = (
            model.fitted().to_numpy(),
            np.sqrt(model.problem.weighted(np.ones(self.n))),
        )
        scaled = (model.y - self._mu) * self._roots
        self._pool = (
            scaled - (np.bincount(units.strata, scaled) / units.stratum_sizes)[units.strata]
        )

    def responses(self, block: np.ndarray) -> np.ndarray:
        responses = self._pool.take(block)
        if self.problem.weights is not None:
            responses /= self._roots
        responses += self._mu
        return responses


class WildRefits(ResponseRefits):
    """A draw is a multiplier for the residuals of each row or cluster."""

    def __init__(self, model: LinearModel, units: Units) -> None:
        super().__init__(model, units)
        self._mu = model.fitted().to_numpy()
        self._residuals = model.y - self._mu

    def responses(self, block: np.ndarray) -> np.ndarray:
        return self._mu + self._residuals * self.units.by_row(block)

    @cached_property
    def _effects(self) -> np.ndarray:
        """How far each unit's residuals, as they are, would move a linear model's coefficients."""
        whitener, clusters = self.estimate.solution.whitener, self.units.clusters
        scores = (self.problem.x @ whitener) * self.problem.weighted(self._residuals)[:, None]
        if clusters is not None:
            scores = np.column_stack([np.bincount(clusters, column) for column in scores.T])
        return scores @ whitener.T

    def together(self, block: np.ndarray) -> Batch:
        if not self.problem.family.is_least_squares:
            return super().together(block)
        coefficients = self.estimate.solution.coefficients + block @ self._effects
        return Batch(coefficients, np.ones(len(block), dtype=bool))
