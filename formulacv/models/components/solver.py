"""Regression on principal components and on partial least squares components.

The functions work on a stack of problems at once, one for each fold. A problem is any matrix
whose cross-products are those of the centred predictors and then the response: the rows
themselves, or their triangular factor.
"""

from dataclasses import dataclass

import numpy as np

# An eigenvalue this far below the largest has lost half its digits; the SVD takes over.
_SMALLEST_EIGENVALUE = 1e-6
# Relative to the columns that make it up, a shorter component is rounding error.
_SHORTEST = 1e-11


@dataclass(frozen=True)
class Components:
    """Orthonormal components of each problem; one that the data cannot supply is all zero.

    `projections` (problem, component, predictor) turn predictors into components, and
    `effects` (problem, component) are the response's coefficients on them.
    """

    projections: np.ndarray
    effects: np.ndarray

    def slopes(self) -> np.ndarray:
        """The predictors' coefficients with 1, 2, ... components."""
        return np.cumsum(self.projections * self.effects[:, :, None], axis=1)


def principal_components(x: np.ndarray, y: np.ndarray, count: int) -> Components:
    """The `count` directions of greatest variance in `x` (problem, row, predictor)."""
    wide = x.shape[1] < x.shape[2]
    transposed = x.transpose(0, 2, 1)
    variances, vectors = np.linalg.eigh(x @ transposed if wide else transposed @ x)
    variances = variances[:, ::-1][:, :count, None]
    vectors = np.ascontiguousarray(vectors[:, :, ::-1][:, :, :count].transpose(0, 2, 1))
    poor = variances[:, -1, 0] <= _SMALLEST_EIGENVALUE * variances[:, 0, 0]
    variances[poor] = 1.0
    if wide:
        projections, effects = vectors @ x / variances, (vectors @ y[:, :, None])[:, :, 0]
    else:
        projections = vectors / np.sqrt(variances)
        effects = (projections @ (transposed @ y[:, :, None]))[:, :, 0]
    if poor.any():
        projections[poor], effects[poor] = _by_singular_values(x[poor], y[poor], count)
    return Components(projections, effects)


def _by_singular_values(x: np.ndarray, y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    # Columns on very different scales keep their digits if the longest come first.
    lengths = np.linalg.norm(x, axis=1, keepdims=True)
    order = np.argsort(-lengths[0, 0], kind="stable")
    left, values, right = np.linalg.svd(x[:, :, order], full_matrices=False)
    values, right = values[:, :count], right[:, :count, np.argsort(order)]
    real = values > _SHORTEST * values[:, :1]
    if not real.all():
        # A small value may come from the units alone, so judge the rank without them.
        real = np.linalg.svd(x * reciprocal(lengths), compute_uv=False)[:, :count] > _SHORTEST
    effects = (y[:, None, :] @ left[:, :, :count])[:, 0]
    return right * reciprocal(values * real)[:, :, None], effects * real


def partial_least_squares(x: np.ndarray, y: np.ndarray, count: int) -> Components:
    """Components that each have the greatest covariance with what is left of `y`.

    Weights and scores are orthogonalised afresh instead of deflating `x`, which is as accurate
    (Björck and Indahl, 2017) and reads `x` only twice for each component.
    """
    problems, rows, p = x.shape
    transposed = x.transpose(0, 2, 1)
    lengths = np.sqrt(np.einsum("kij,kij->kj", x, x))[:, :, None]
    weights, projections = np.zeros((2, problems, count, p))
    scores, effects = np.zeros((problems, count, rows)), np.zeros((problems, count))
    residual = y[:, None, :].copy()
    for a in range(count):
        weight = residual @ x
        for _ in range(2):
            weight -= weight @ weights[:, :a].transpose(0, 2, 1) @ weights[:, :a]
        weight *= reciprocal(_lengths(weight))
        weights[:, a : a + 1] = weight
        score, shortest = weight @ transposed, _SHORTEST * np.abs(weight) @ lengths
        for _ in range(2):
            overlap = score @ scores[:, :a].transpose(0, 2, 1)
            score -= overlap @ scores[:, :a]
            weight -= overlap @ projections[:, :a]
        length = _lengths(score)
        shrink = reciprocal(length * (length > shortest))
        score *= shrink
        scores[:, a : a + 1], projections[:, a : a + 1] = score, weight * shrink
        effect = score @ residual.transpose(0, 2, 1)
        residual -= effect * score
        effects[:, a] = effect[:, 0, 0]
    return Components(projections, effects)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(rows @ rows.transpose(0, 2, 1))


def reciprocal(values: np.ndarray) -> np.ndarray:
    """One over each value, and zero for zero."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)
