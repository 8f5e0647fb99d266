"""The meat of a sandwich covariance, as R's sandwich package defines it.

The formulas are those of Zeileis, Köll and Graham (2020), Journal of Statistical Software 95(1).
"""

import numpy as np

from formulacv.linalg.grams import weighted_grams

CLUSTERED_TYPES = ("HC0", "HC1", "HC2", "HC3")
ROBUST_TYPES = (*CLUSTERED_TYPES, "HC4", "HC4m", "HC5")
# These divide each score by a power of one less its leverage.
LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}


def leverage_powers(kind: str, leverage: np.ndarray) -> np.ndarray | float:
    """That power for HC2 and beyond. Cribari-Neto's HC4 to HC5 raise it with the leverage."""
    if kind in LEVERAGE_POWERS:
        return LEVERAGE_POWERS[kind]
    relative = leverage * len(leverage) / round(leverage.sum())
    if kind == "HC4":
        return np.minimum(relative, 4) / 2
    if kind == "HC4m":
        return (np.minimum(relative, 1) + np.minimum(relative, 1.5)) / 2
    return np.minimum(relative, max(4, 0.7 * relative.max())) / 4


def meats(
    basis: np.ndarray,
    residuals: np.ndarray,
    counts: np.ndarray,
    clusters: np.ndarray | None,
    kind: str,
    nobs: np.ndarray | int,
    rank: int | None = None,
) -> np.ndarray:
    """The scores' cross-products, corrected for a small sample, for each of a block of fits.

    In fit b, row i has the score ``residuals[b, i] * basis[i]``, and `counts[b]` says how often
    each row, or each cluster, occurs. One fit is a block of one, with ones for both. `rank`
    counts the parameters, if the basis has another number of columns.
    """
    rank, drawn = rank or basis.shape[1], counts.sum(axis=1)
    if clusters is None:
        products = weighted_grams(basis, counts * residuals**2)
        correction = nobs / (nobs - rank) if kind == "HC1" else 1.0
    else:
        sums = _cluster_sums(basis, residuals, clusters, counts.shape[1])
        products = (sums * counts[:, None, :]) @ sums.swapaxes(1, 2)
        correction = drawn / (drawn - 1) * ((nobs - 1) / (nobs - rank) if kind == "HC1" else 1.0)
    return products * np.reshape(correction, (-1, 1, 1))


def _cluster_sums(
    basis: np.ndarray, residuals: np.ndarray, clusters: np.ndarray, count: int
) -> np.ndarray:
    """Each cluster's summed scores, as fits x columns x clusters."""
    if len(residuals) == 1:
        return np.array([[np.bincount(clusters, residuals[0] * q, count) for q in basis.T]])
    # numpy sorts narrow integers by radix, many times sooner.
    order = np.argsort(clusters.astype(np.min_scalar_type(count)), kind="stable")
    starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
    residuals, columns = residuals.take(order, axis=1), basis.take(order, axis=0).T
    return np.stack([np.add.reduceat(residuals * q, starts, axis=1) for q in columns], 1)
