"""Compiled loops that centre a fold's columns, or its cross-products, in one visit."""

import numpy as np

from formulacv.compiled import jit

_ROWS_IN_CACHE = 256


@jit(fastmath={"reassoc", "contract"})
def gather(
    x: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray,
    centred: bool,
    columns: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Fill the last four arguments, as `data.by_column` describes. `shares` sum to one."""
    n, p = len(rows), x.shape[1]
    for start in range(0, n, _ROWS_IN_CACHE):
        for j in range(p):
            for i in range(start, min(start + _ROWS_IN_CACHE, n)):
                columns[j, np.uintp(i)] = x[np.uintp(rows[np.uintp(i)]), j]
    for i in range(n):
        columns[p, i] = 1.0
    for j in range(p + 1):
        for i in range(n, columns.shape[1]):
            columns[j, i] = 0.0
        # Measured from its first value, a constant has no rounding error.
        first, shift, variance, square = columns[j, 0], 0.0, 0.0, 0.0
        for i in range(n):
            shift += shares[i] * (columns[j, i] - first)
        mean = first + shift
        centre = mean if centred and j < p else 0.0
        for i in range(n):
            variance += shares[i] * (columns[j, i] - mean) ** 2
            columns[j, i] -= centre
            square += columns[j, i] ** 2
        means[j], variances[j], lengths[j] = mean, variance, np.sqrt(square)


@jit()
def recentre(
    squares: np.ndarray, total: float, shift: np.ndarray, means: np.ndarray, gram: np.ndarray
) -> None:
    """Fill `gram` with mean cross-products, given sums about a centre that is out by `shift`.

    They are those of columns with the given `means`.
    """
    scale = 1 / total
    for j in range(len(shift)):
        for k in range(len(shift)):
            gram[j, k] = squares[j, k] * scale - shift[j] * shift[k] + means[j] * means[k]
        for k in range(len(shift), gram.shape[1]):
            gram[j, k] = 0.0
