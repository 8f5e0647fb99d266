"""Fits a block of new responses on one design at once."""

from functools import cached_property

import numpy as np

from formulacv.linalg.batched import Batch, Replicator
from formulacv.linalg.grams import weighted_grams


class ResponseReplicator(Replicator):
    """A replicate is a response for every row, where `Replicator` has a count."""

    def fit_responses(self, responses: np.ndarray) -> Batch:
        """Fit each row of `responses`."""
        problem, family = self.problem, self.problem.family
        with np.errstate(all="ignore"):
            if not self.starts_warm:
                return self._score_from_rs_start(responses)
            mu = family.link.mean(problem.linear_predictor(self.solution.coefficients))
            gradients = problem.weighted(responses - mu) @ self._basis
            if family.is_least_squares:
                moved = self.solution.coefficients + gradients @ self.whitener.T
                return Batch(moved, np.ones(len(responses), dtype=bool))
            grams = np.tile(self.total, (len(responses), 1, 1))
            grams[:, :-1, -1] = gradients
            return self._newton(responses, self.step_from_grams(grams))

    def _prior_weights(self, responses: np.ndarray, rows: slice) -> np.ndarray:
        weights = self.problem.weights
        return np.broadcast_to(1.0 if weights is None else weights[rows], responses[:, rows].shape)

    def _responses(self, responses: np.ndarray, rows: slice) -> np.ndarray:
        return responses[:, rows]

    def _first_step(self, responses: np.ndarray) -> tuple[Batch, np.ndarray]:
        problem, family = self.problem._replace(y=responses), self.problem.family
        eta = problem.start()
        mu = family.link.mean(eta)
        slope, weights = family.working(eta, mu)
        weights = problem.weighted(weights)
        target = problem.without_offset(eta) + (responses - mu) / slope
        target -= problem.x @ self.solution.coefficients
        grams = np.zeros((len(responses), *self.total.shape))
        # A response from which the link cannot start is left for a plain refit.
        valid = np.isfinite(target * weights).all(axis=1)
        grams[valid, :-1, :-1] = weighted_grams(self._basis, weights[valid])
        grams[valid, :-1, -1] = (weights * target)[valid] @ self._basis
        deviances = problem.weighted(family.unit_deviance(responses, mu)).sum(axis=1)
        return self.step_from_grams(grams), deviances

    @cached_property
    def _basis(self) -> np.ndarray:
        return self.problem.x @ self.whitener
