"""Newey and West's covariance, which allows for serial correlation.

It sums the scores' autocovariances with weights that fall in a line from 1 at lag 0 to 0 at
`lag` + 1. That sum equals the cross-products of the scores' moving sums over `lag` + 1 rows,
divided by `lag` + 1, so a long lag costs no more than a short one.

The lag is chosen as by Newey and West (1994), Review of Economic Studies 61(4), and prewhitening is
that of Andrews and Monahan (1992), Econometrica 60(4).
"""

import numpy as np

from formulacv.errors import DataError
from formulacv.linalg.least_squares import GLM_TOLERANCE, solve


def newey_west(
    influence: np.ndarray, guide: np.ndarray, lag: float | None, order: int
) -> tuple[np.ndarray, float]:
    """The covariance of the summed `influence`, whose rows are in time order, and its lag.

    An autoregression of this `order` is taken out first, and put back at the end. Without a `lag`,
    it is chosen to suit `guide`, a combination of the columns.
    """
    n, series, recoloured = len(influence), influence, np.eye(influence.shape[1])
    if order:
        series, guide, recoloured = _prewhitened(influence, guide, order)
    if lag is None:
        lag = _automatic_lag(guide, n, bool(order))
    # A lag that is not whole has weights between those of its neighbours.
    width, beyond = divmod(lag + 1, 1)
    meat = (1 - beyond) * _moving_products(series, int(width))
    if beyond:
        meat += beyond * _moving_products(series, int(width) + 1)
    return recoloured.T @ (meat / (lag + 1)) @ recoloured, lag


def _prewhitened(
    influence: np.ndarray, guide: np.ndarray, order: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What the past does not explain of both, and the matrix that puts the past back."""
    # Any basis gives the same answer, and an orthonormal one loses no digits.
    n, basis = len(guide), influence @ solve(influence, guide, None, GLM_TOLERANCE).whitener
    size = basis.shape[1]
    past = np.concatenate([basis[order - k : n - k] for k in range(1, order + 1)], axis=1)
    now = np.column_stack([basis[order:], guide[order:]])
    try:
        slopes = np.linalg.solve(past.T @ past, past.T @ now)
        filtered = np.eye(size) - slopes[:, :-1].reshape(order, size, size).sum(axis=0)
        recoloured = np.linalg.solve(filtered, basis.T @ influence)
    except np.linalg.LinAlgError:
        raise DataError("the scores are too collinear to prewhiten. Pass prewhite=False.") from None
    now -= past @ slopes
    return now[:, :-1], now[:, -1], recoloured


def _automatic_lag(guide: np.ndarray, n: int, is_prewhitened: bool) -> int:
    lags = np.arange(1, int((3 if is_prewhitened else 4) * (n / 100) ** (2 / 9)) + 1)
    products = np.array([guide[k:] @ guide[:-k] for k in lags])
    level = guide @ guide + 2 * products.sum()
    return int(1.1447 * (n * (2 * lags @ products / level) ** 2) ** (1 / 3)) if level else 0


def _moving_products(series: np.ndarray, width: int) -> np.ndarray:
    """The cross-products of the sums over every window of `width` rows that overlaps the series."""
    n = len(series)
    span, totals = min(width, n), series.cumsum(axis=0)
    sums = np.empty((n + span - 1, series.shape[1]))
    sums[:n], sums[n:] = totals, totals[-1]
    sums[span:] -= totals[:-1]
    # A window that is longer than the series holds all of it several times.
    return sums.T @ sums + (width - span) * np.outer(totals[-1], totals[-1])
