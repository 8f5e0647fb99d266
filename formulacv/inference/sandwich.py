"""Heteroskedasticity- and cluster-robust covariances, as R's sandwich package defines them.

The formulas are those of Zeileis, Köll and Graham (2020), Journal of Statistical Software 95(1).
"""

import numpy as np

ROBUST_TYPES = ("HC0", "HC1", "HC2", "HC3")
_LEVERAGE_POWER = {"HC2": 0.5, "HC3": 1.0}


def scores(
    basis: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    kind: str,
    clusters: np.ndarray | None = None,
) -> np.ndarray:
    """A row for each observation or cluster; their cross-product is the robust covariance.

    It is that of the coefficients on `basis`, which is orthonormal under `weights`. These and
    the `residuals` are the working ones, and `clusters` holds codes from 0.
    """
    n, rank = basis.shape
    power, pulls = _LEVERAGE_POWER.get(kind), residuals * weights
    if clusters is None:
        if power:
            pulls /= (1 - weights * np.einsum("ij,ij->i", basis, basis)) ** power
        return basis * (pulls * np.sqrt(n / (n - rank) if kind == "HC1" else 1))[:, None]
    sums = np.column_stack([np.bincount(clusters, column * pulls) for column in basis.T])
    if power:
        order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
        starts = sizes.cumsum() - sizes
        # Clusters of one size are adjusted together.
        for size in np.unique(sizes):
            chosen = np.flatnonzero(sizes == size)
            rows = order[starts[chosen, None] + np.arange(size)]
            sums[chosen] += _leverage_adjustments(basis[rows], pulls[rows], weights[rows], power)
        return sums
    scale = len(sums) / (len(sums) - 1) * ((n - 1) / (n - rank) if kind == "HC1" else 1.0)
    return np.sqrt(scale) * sums


def _leverage_adjustments(
    blocks: np.ndarray, pulls: np.ndarray, weights: np.ndarray, power: float
) -> np.ndarray:
    """B'((I - BB'W)^-power - I) r for each cluster, with no matrix larger than its block B."""
    roots = np.sqrt(weights)
    axes, lengths, _ = np.linalg.svd(blocks * roots[..., None], full_matrices=False)
    slack = 1 - lengths**2
    # A direction that the cluster alone decides has no residual to inflate.
    stretch = np.where(slack > 1e-10, slack, np.inf) ** -power - 1
    along = stretch * np.einsum("gi,gik->gk", pulls * roots, axes)
    return np.einsum("gi,gij->gj", np.einsum("gik,gk->gi", axes, along) / roots, blocks)
