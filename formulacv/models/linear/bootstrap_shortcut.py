"""A block of bootstrap replicates at once, for a linear or generalized linear model."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from formulacv.core.shortcuts import BootstrapShortcut
from formulacv.formula.frame import ModelFrame
from formulacv.inference.sandwich import meats
from formulacv.linalg.batched import Batch, Replicator
from formulacv.linalg.batched_responses import ResponseReplicator
from formulacv.linalg.grams import weighted_grams
from formulacv.linalg.irls import Estimate, Problem
from formulacv.linalg.unit_grams import UnitGrams, block_size

Fit = TypeVar("Fit")

_MOST_EXACT_OMISSIONS = 2000


class LinearBootstrap(BootstrapShortcut[Fit]):
    """`problem` has the columns `kept`, of `width`. `make` is `model`, given their coefficients."""

    def __init__(
        self,
        problem: Problem,
        estimate: Estimate,
        clusters: np.ndarray | None,
        kept: np.ndarray,
        width: int,
        make: Callable[[ModelFrame, np.ndarray], Fit],
    ) -> None:
        self._problem, self._estimate, self._clusters = problem, estimate, clusters
        self._kept, self._width, self._make = kept, width, make
        self._n = len(problem.y)
        self.block_size = block_size(self._n, len(kept))

    @cached_property
    def _of_rows(self) -> Replicator:
        return Replicator(self._problem, self._estimate)

    @cached_property
    def _of_responses(self) -> ResponseReplicator:
        return ResponseReplicator(self._problem, self._estimate)

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        return values if self._clusters is None else values[:, self._clusters]

    def _widened(self, values: np.ndarray) -> np.ndarray:
        wide = np.full((len(values), self._width), np.nan)
        wide[:, self._kept] = values
        return wide

    def _finished(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return self._widened(batch.coefficients), batch.exact

    @cached_property
    def _grams(self) -> UnitGrams:
        return UnitGrams(self._of_rows, self._clusters)

    def fit_counts(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        replicator, grams = self._of_rows, None
        if replicator.starts_warm:
            grams = self._grams.of(counts)
            if self._problem.family.is_least_squares:
                with np.errstate(all="ignore"):
                    return self._finished(replicator.step_from_grams(grams))
        return self._finished(replicator.fit(self._by_row(counts), grams))

    def fit_responses(self, responses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._finished(self._of_responses.fit_responses(responses))

    @cached_property
    def _unit_influence(self) -> np.ndarray:
        """How far each unit's residuals, as they are, move a linear model's coefficients."""
        problem, solution = self._problem, self._estimate.solution
        residuals = problem.y - problem.linear_predictor(solution.coefficients)
        scores = (problem.x @ solution.whitener) * problem.weighted(residuals)[:, None]
        if self._clusters is not None:
            scores = np.column_stack([np.bincount(self._clusters, column) for column in scores.T])
        return scores @ solution.whitener.T

    def fit_multipliers(self, multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        if not self._problem.family.is_least_squares:
            return None
        coefficients = self._estimate.solution.coefficients + multipliers @ self._unit_influence
        return self._widened(coefficients), np.ones(len(multipliers), dtype=bool)

    def without_each(self) -> tuple[np.ndarray, np.ndarray] | None:
        """From hat values: exact for a linear model, and one scoring step for a large glm."""
        iterated = not self._problem.family.is_least_squares and self._n <= _MOST_EXACT_OMISSIONS
        if self._clusters is not None or iterated:
            return None
        return self._finished(self._of_rows.without_each(np.arange(self._n)))

    def standard_errors(
        self, params: np.ndarray, counts: np.ndarray, responses: np.ndarray | None, kind: str
    ) -> np.ndarray:
        problem, family = self._problem, self._problem.family
        whitener, row_counts = self._estimate.solution.whitener, self._by_row(counts)
        basis = problem.x @ whitener  # nearly orthonormal, so that no inverse loses digits
        eta = params[:, self._kept] @ problem.x.T + (
            0 if problem.offset is None else problem.offset
        )
        mu = family.link.mean(eta)
        slope, weights = (
            (1.0, np.ones(self._n)) if family.is_least_squares else family.working(eta, mu)
        )
        # A row that was not drawn may have an impossible mean.
        y = problem.y if responses is None else responses
        residuals = np.where(row_counts > 0, (y - mu) / slope, 0)
        weights = np.where(row_counts > 0, problem.weighted(weights), 0)
        breads = whitener @ np.linalg.inv(weighted_grams(basis, weights * row_counts))
        nobs = row_counts @ (problem.weighted(np.ones(self._n)) > 0)
        if kind == "const":
            spread = (row_counts * weights * residuals**2).sum(axis=1) / (nobs - len(self._kept))
            dispersion = spread[:, None] if family.estimates_dispersion else 1.0
            return self._widened(np.sqrt(dispersion * (breads * whitener).sum(axis=2)))
        if self._clusters is not None:  # a cluster without any weight does not count
            counts = counts * (np.bincount(self._clusters, problem.weights) > 0)
        meat = meats(basis, weights * residuals, counts, self._clusters, kind, nobs)
        return self._widened(np.sqrt(((breads @ meat) * breads).sum(axis=2)))

    def model(self, frame: ModelFrame, params: np.ndarray) -> Fit:
        return self._make(frame, params)
