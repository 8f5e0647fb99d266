"""Estimates from replicates that carry importance weights: arrays in, arrays out.

The formulas are those of Davison and Hinkley, Bootstrap Methods and their Application, section 9.4.
"""

import numpy as np


def is_uniform(w: np.ndarray) -> bool:
    return bool(np.abs(w - 1).max() < 1e-12)


def three_weightings(w: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The raw, ratio and regression weights. The last two have a mean of one."""
    mean, spread = w.mean(), w.var()
    if spread <= (1e-12 * mean) ** 2:  # constant weights leave nothing to regress on
        return w, w / mean, w / mean
    return w, w / mean, w * (1 + (1 - mean) * (w - mean) / spread)


def weighted_moments(t: np.ndarray, w: np.ndarray) -> tuple[float, float]:
    """The mean and variance of `t`, under weights whose mean is about one."""
    if is_uniform(w) and len(t) > 1:
        return float(t.mean()), float(t.var(ddof=1))
    mean = float(np.mean(w * t))
    return mean, float(np.mean(w * (t - mean) ** 2))


def weighted_covariances(t: np.ndarray, w: np.ndarray) -> np.ndarray:
    """The ratio estimate for each pair of columns, from the replicates that have both."""
    present = ~np.isnan(t)
    centred = np.where(present, t - t[present.argmax(axis=0), np.arange(t.shape[1])], 0)
    weighted = present * w[:, None]
    with np.errstate(all="ignore"):
        totals = weighted.T @ present
        means = centred.T @ weighted / totals
        spread = (centred * weighted).T @ centred / totals - means * means.T
        return spread * (totals / (totals - 1) if is_uniform(w) else 1)


def weighted_ranks(w: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The last rank, from 1, whose running weight is within (R + 1) * share; 0 if there is none."""
    # Regression weights can be negative, so the running weight need not rise.
    floor = np.minimum.accumulate(np.cumsum(w)[::-1])[::-1]
    return np.searchsorted(floor, (len(w) + 1) * shares, side="right")


def effective_count(w: np.ndarray) -> float:
    """How many equally weighted replicates would be as informative (Kish's effective size)."""
    if not w.max() > 0:
        return 0.0
    scaled = w / w.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))
