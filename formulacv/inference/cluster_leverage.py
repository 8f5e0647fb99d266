"""The clustered HC2 and HC3 of a linear model, which inflate each cluster by its leverage."""

import numpy as np


def adjusted_cluster_scores(
    basis: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    clusters: np.ndarray,
    power: float,
) -> np.ndarray:
    """B'(I - BB'W)^-power r for each cluster, whose rows of `basis` are B.

    `basis` is orthonormal under `weights`, and `residuals` are already multiplied by those.
    """
    sums = np.column_stack([np.bincount(clusters, column * residuals) for column in basis.T])
    order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
    starts = sizes.cumsum() - sizes
    # Clusters of one size are adjusted together.
    for size in np.unique(sizes):
        chosen = np.flatnonzero(sizes == size)
        rows = order[starts[chosen, None] + np.arange(size)]
        sums[chosen] += _leverage_adjustments(basis[rows], residuals[rows], weights[rows], power)
    return sums


def _leverage_adjustments(
    blocks: np.ndarray, residuals: np.ndarray, weights: np.ndarray, power: float
) -> np.ndarray:
    """B'((I - BB'W)^-power - I) r for each cluster, with no matrix larger than its block B."""
    roots = np.sqrt(weights)
    axes, lengths, _ = np.linalg.svd(blocks * roots[..., None], full_matrices=False)
    slack = 1 - lengths**2
    # A direction that the cluster alone decides has no residual to inflate.
    stretch = np.where(slack > 1e-10, slack, np.inf) ** -power - 1
    along = stretch * np.einsum("gi,gik->gk", residuals * roots, axes)
    return np.einsum("gi,gij->gj", np.einsum("gik,gk->gi", axes, along) / roots, blocks)
