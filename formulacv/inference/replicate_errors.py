"""The standard errors within each of a block of replicates, for percentile-t intervals."""

import numpy as np

from formulacv.linalg.grams import weighted_grams
from formulacv.linalg.irls import Problem

_LOST_DIRECTION = 1e-11


def standard_errors(
    problem: Problem,
    whitener: np.ndarray,
    coefficients: np.ndarray,
    counts: np.ndarray,
    kind: str,
    clusters: np.ndarray | None = None,
) -> np.ndarray:
    """Errors of type "const", "HC0" or "HC1", with a row for each row of `coefficients`.

    `counts` says how often each replicate has each row, or each cluster if there are `clusters`.
    `problem.y` may have a row for each replicate. `whitener` makes the columns near orthonormal.
    """
    family, basis = problem.family, problem.x @ whitener
    row_counts = counts if clusters is None else counts[:, clusters]
    eta = coefficients @ problem.x.T + (0 if problem.offset is None else problem.offset)
    mu = family.link.mean(eta)
    slope, weights = (
        (1.0, np.ones(len(basis))) if family.is_least_squares else family.working(eta, mu)
    )
    weights = problem.weighted(weights)
    # A row that was not drawn may have an impossible mean.
    residuals = np.where(row_counts > 0, (problem.y - mu) / slope, 0)
    weights = np.where(row_counts > 0, weights, 0)
    sizes, axes = np.linalg.eigh(weighted_grams(basis, weights * row_counts))
    present = sizes > _LOST_DIRECTION * sizes[:, -1:]
    inverses = (axes / np.where(present, sizes, np.inf)[:, None, :]) @ axes.swapaxes(1, 2)
    bread, scores = whitener @ inverses, weights * residuals
    n = row_counts.sum(axis=1) if problem.weights is None else row_counts @ (problem.weights > 0)
    free = n - present.sum(axis=1)
    if kind == "const":
        spread = (row_counts * scores * residuals).sum(axis=1) / free
        dispersion = spread[:, None] if family.estimates_dispersion else 1.0
        return np.sqrt(dispersion * (bread * whitener).sum(axis=2))
    if clusters is None:
        meat = weighted_grams(basis, counts * scores**2)
        scale = n / free if kind == "HC1" else np.ones(len(n))
    else:
        order = np.argsort(clusters, kind="stable")
        starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
        scores = scores[:, order]
        sums = np.stack([np.add.reduceat(scores * q, starts, axis=1) for q in basis[order].T], 1)
        meat = (sums * counts[:, None, :]) @ sums.swapaxes(1, 2)
        drawn = counts.sum(axis=1)
        scale = drawn / (drawn - 1) * ((n - 1) / free if kind == "HC1" else 1)
    return np.sqrt(scale[:, None] * ((bread @ meat) * bread).sum(axis=2))
