"""Summaries of each row of a rectangle, which round as numpy's and pandas' do where they can."""

import numpy as np

# A result this much smaller than its terms is mostly rounding error.
CANCELLED = 1e-6


def mean(x: np.ndarray) -> np.ndarray:
    return np.add.reduce(x, axis=1, dtype=float) / x.shape[1]


def var(x: np.ndarray, ddof: int = 0) -> np.ndarray:
    centred = x - mean(x)[:, None]
    centred *= centred
    return centred.sum(axis=1) / max(x.shape[1] - ddof, 0)


def std(x: np.ndarray, ddof: int = 0) -> np.ndarray:
    return np.sqrt(var(x, ddof))


def _in_order(x: np.ndarray) -> np.ndarray:
    """Sorting is quicker than numpy's selection. One missing value makes a whole row missing."""
    ordered = np.sort(x.astype(float, copy=False), axis=1)
    ordered[~np.isfinite(ordered[:, 0] + ordered[:, -1])] = np.nan
    return ordered


def median(x: np.ndarray) -> np.ndarray:
    ordered, n = _in_order(x), x.shape[1]
    return (ordered[:, (n - 1) // 2] + ordered[:, n // 2]) / 2


def quantile(x: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Hyndman and Fan's seventh definition, interpolated from the nearer neighbour."""
    ordered, place = _in_order(x), (x.shape[1] - 1) * q
    low, high = ordered[:, np.floor(place).astype(int)], ordered[:, np.ceil(place).astype(int)]
    share = place - np.floor(place)
    return np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))


def trimmed_mean(x: np.ndarray, share: float) -> np.ndarray:
    cut = int(share * x.shape[1])
    return mean(_in_order(x)[:, cut : x.shape[1] - cut])


def standardised_moment(x: np.ndarray, order: int) -> np.ndarray:
    """The skewness or the kurtosis; NaN for values that hardly differ, of which scipy warns."""
    centre = mean(x)
    centred = x - centre[:, None]
    squares = centred * centred
    variance = mean(squares)
    moment = mean(squares * (centred if order == 3 else squares)) / variance ** (order / 2)
    is_clear = (variance > (CANCELLED * centre) ** 2) & (np.abs(moment) > CANCELLED)
    return np.where(is_clear, moment, np.nan)


def covariances(*columns: np.ndarray, ddof: int, scaled: bool, ranked: bool) -> np.ndarray:
    """A matrix for each row; NaN if a cell is so near zero that its digits depend on the method."""
    if ranked:
        from scipy.stats import rankdata

        columns = tuple(rankdata(column, axis=1) for column in columns)
    n, means = columns[0].shape[1], np.stack([mean(column) for column in columns], axis=1)
    centred = [column - centre[:, None] for column, centre in zip(columns, means.T)]
    products = np.empty((len(means), len(columns), len(columns)))
    for j, first in enumerate(centred):
        for k, second in enumerate(centred[: j + 1]):
            products[:, j, k] = products[:, k, j] = np.einsum("ij,ij->i", first, second)
    spreads = np.sqrt(products.diagonal(axis1=1, axis2=2))
    correlations = products / spreads[:, :, None] / spreads[:, None, :]
    matrices = correlations.clip(-1, 1) if scaled else products / max(n - ddof, 0)
    constant = (spreads <= CANCELLED * np.sqrt(n) * np.abs(means)).any(axis=1)
    matrices[constant | (np.abs(correlations) < CANCELLED).any(axis=(1, 2))] = np.nan
    return matrices


BY_NAME = {
    **{summary.__name__: summary for summary in (mean, var, std, median)},
    "sum": lambda x: x.sum(axis=1),
    "min": lambda x: x.min(axis=1),
    "max": lambda x: x.max(axis=1),
}
