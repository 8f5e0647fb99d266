"""The meat of a sandwich covariance, as R's sandwich package defines it.

The formulas are those of Zeileis, Köll and Graham (2020), Journal of Statistical Software 95(1).
"""

import numpy as np

from formulacv.linalg.grams import weighted_grams

ROBUST_TYPES = ("HC0", "HC1", "HC2", "HC3")
# These divide each score by a power of one less its leverage.
LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}


def meats(
    basis: np.ndarray,
    residuals: np.ndarray,
    counts: np.ndarray,
    clusters: np.ndarray | None,
    kind: str,
    nobs: np.ndarray | int,
) -> np.ndarray:
    """The scores' cross-products, corrected for a small sample, for each of a block of fits.

    In fit b, row i has the score ``residuals[b, i] * basis[i]``, and `counts[b]` says how often
    each row, or each cluster, occurs. One fit is a block of one, with ones for both.
    """
    rank, drawn = basis.shape[1], counts.sum(axis=1)
    if clusters is None:
        products = weighted_grams(basis, counts * residuals**2)
        correction = nobs / (nobs - rank) if kind == "HC1" else 1.0
    else:
        # numpy sorts narrow integers by radix, many times sooner.
        order = np.argsort(clusters.astype(np.min_scalar_type(counts.shape[1])), kind="stable")
        starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
        residuals, columns = residuals.take(order, axis=1), basis.take(order, axis=0).T
        sums = np.stack([np.add.reduceat(residuals * q, starts, axis=1) for q in columns], 1)
        products = (sums * counts[:, None, :]) @ sums.swapaxes(1, 2)
        correction = drawn / (drawn - 1) * ((nobs - 1) / (nobs - rank) if kind == "HC1" else 1.0)
    return products * np.reshape(correction, (-1, 1, 1))
