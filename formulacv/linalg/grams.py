"""Cross-products (Gram matrices) of many sets of rows at once."""

from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from formulacv.linalg.least_squares import row_blocks

# Below this many products in a run of rows, a call to BLAS costs more than its arithmetic.
_WORTH_A_CALL = 2000
# Above this many cells in a run, fetching all the runs at once only pushes them out of cache.
_WORTH_FETCHING_ALONE = 2**13


class RowSource(Protocol):
    """A matrix, or anything that computes the rows of one on demand."""

    @property
    def shape(self) -> Any: ...

    def __getitem__(self, rows: Any, /) -> Any: ...


def gram(z: RowSource, rows: np.ndarray | None = None) -> np.ndarray:
    """Z'Z over `rows`, or over all rows."""
    n, width = z.shape
    total = np.zeros((width, width))
    for run in row_blocks(n if rows is None else len(rows), width):
        block = z[run if rows is None else rows[run]]
        total += block.T @ block
    return total


def grams_of_runs(z: RowSource, rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Z'Z over each run `rows[bounds[k]:bounds[k + 1]]`; no run is empty."""
    width, runs, used = z.shape[1], len(bounds) - 1, rows[bounds[0] : bounds[-1]]
    if len(used) * width > _WORTH_FETCHING_ALONE * runs:
        return np.array([gram(z, rows[low:high]) for low, high in zip(bounds, bounds[1:])])
    if len(used) * width**2 < _WORTH_A_CALL * runs or len(used) == runs:
        block = z[used]
        products = block[:, :, None] * block[:, None, :]
        return products if len(used) == runs else np.add.reduceat(products, bounds[:-1] - bounds[0])
    fetched, grams = z[used], np.empty((runs, width, width))
    for (low, high), out in zip(pairwise((bounds - bounds[0]).tolist()), grams):
        block = fetched[low:high]
        block.T.dot(block, out)
    return grams


def weighted_grams(z: RowSource, weights: np.ndarray) -> np.ndarray:
    """Z' diag(w) Z for each row w of `weights`."""
    (n, width), replicates = z.shape, len(weights)
    if 2 * replicates < width:
        grams = np.zeros((replicates, width, width))
        for rows in row_blocks(n, width):
            block = z[rows]
            for total, weight in zip(grams, weights[:, rows]):
                scaled = block * np.sqrt(weight, dtype=float)[:, None]
                total += scaled.T @ scaled
        return grams
    # With enough replicates, form each pair of columns once and let one product sum them all.
    first, second = np.nonzero(np.tri(width, dtype=bool))
    sums = np.zeros((replicates, len(first)))
    step = max(2**17 // max(len(first), 1), 64)
    for start in range(0, n, step):
        columns = np.ascontiguousarray(z[start : start + step].T)
        pairs = columns[first]
        pairs *= columns[second]
        sums += weights[:, start : start + step].astype(float, copy=False) @ pairs.T
    grams = np.empty((replicates, width, width))
    grams[:, first, second] = grams[:, second, first] = sums
    return grams
