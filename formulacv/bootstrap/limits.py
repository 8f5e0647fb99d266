"""Confidence limits from replicates: arrays in, arrays out.

The formulas are those of Davison and Hinkley, Bootstrap Methods and their Application, chapter 5.
"""

from statistics import NormalDist

import numpy as np

_NORMAL = NormalDist()


def normal_quantiles(shares: np.ndarray) -> np.ndarray:
    """Standard normal quantiles of a few shares; scipy would take longer to import."""
    inside = np.clip(shares, 1e-300, 1 - 1e-16)
    return np.reshape([_NORMAL.inv_cdf(share) for share in inside.flat], inside.shape)


def quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The sorted replicates at ranks (R + 1) * share, interpolated on the normal scale."""
    R = len(ordered)
    ranks = (R + 1) * shares
    below = np.clip(ranks.astype(np.intp), 1, max(R - 1, 1))
    low, high = ordered[below - 1], ordered[np.minimum(below, R - 1)]
    start, end = normal_quantiles(below / (R + 1)), normal_quantiles((below + 1) / (R + 1))
    between = low + (normal_quantiles(shares) - start) / (end - start) * (high - low)
    return np.where(ranks <= 1, ordered[0], np.where(ranks >= R, ordered[-1], between))


def bca_shares(below: float, acceleration: float, shares: np.ndarray) -> np.ndarray:
    """The shares at which BCa reads its limits; `below` is the share of replicates under t0."""
    bias = _NORMAL.inv_cdf(below)
    z = bias + normal_quantiles(shares)
    # Past the pole the formula would wrap round to the other tail.
    adjusted = bias + z / np.maximum(1 - acceleration * z, 1e-12)
    return np.reshape([_NORMAL.cdf(value) for value in adjusted.flat], z.shape)
