"""Heteroskedasticity- and cluster-robust covariances, on the scales of R's sandwich package."""

import numpy as np

ROBUST_TYPES = ("HC0", "HC1", "HC2", "HC3")
_LEVERAGE_POWER = {"HC2": 0.5, "HC3": 1.0}


def meat(
    basis: np.ndarray, residuals: np.ndarray, kind: str, clusters: np.ndarray | None = None
) -> np.ndarray:
    """The covariance of the coefficients on `basis`, whose columns are orthonormal.

    Both `basis` and `residuals` carry the roots of the weights. `clusters` holds codes from 0.
    """
    n, rank = basis.shape
    power = _LEVERAGE_POWER.get(kind)
    if clusters is None:
        if power:
            residuals = residuals / (1 - np.einsum("ij,ij->i", basis, basis)) ** power
        scores, scale = basis * residuals[:, None], n / (n - rank) if kind == "HC1" else 1.0
        return scale * scores.T @ scores
    order = np.argsort(clusters, kind="stable")
    starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
    scores = np.add.reduceat((basis * residuals[:, None])[order], starts)
    if power:
        # Q'(I - QQ')^-p e equals (I - Q'Q)^-p Q'e, which is small whatever the cluster's size.
        for score, block in zip(scores, np.split(basis[order], starts[1:])):
            slack, axes = np.linalg.eigh(np.eye(rank) - block.T @ block)
            score[:] = axes @ (np.where(slack > 1e-10, slack, np.inf) ** -power * (score @ axes))
        return scores.T @ scores
    scale = len(starts) / (len(starts) - 1) * ((n - 1) / (n - rank) if kind == "HC1" else 1.0)
    return scale * scores.T @ scores
