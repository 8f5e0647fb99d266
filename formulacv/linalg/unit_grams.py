"""The cross-products of a block of resamples, from how often each draws each row or cluster."""

from functools import cached_property

import numpy as np

from formulacv.linalg.grams import RowSource, grams_of_runs, weighted_grams

_CELLS_IN_CACHE, _MOST_CELLS = 2**17, 2**23
_FEWEST_IN_A_BLOCK = 32


def block_size(rows: int, width: int) -> int:
    """How many resamples to fit at once."""
    wanted = max(_CELLS_IN_CACHE // rows, _FEWEST_IN_A_BLOCK)
    return max(1, min(wanted, _MOST_CELLS // (rows + 8 * width**2)))


class UnitGrams:
    """Z'Z in resamples of the rows of `z`, or of their `clusters`."""

    def __init__(self, z: RowSource, clusters: np.ndarray | None) -> None:
        self._z, self._clusters = z, clusters

    @cached_property
    def _table(self) -> np.ndarray | None:
        """The lower triangle of each unit's cross-products, if they all fit in memory."""
        (n, width), clustered = self._z.shape, self._clusters is not None
        units = np.arange(n) if self._clusters is None else self._clusters
        if (units.max() + 1) * width**2 > (_MOST_CELLS if clustered else _CELLS_IN_CACHE):
            return None
        bounds = np.append(0, np.cumsum(np.bincount(units)))
        grams = grams_of_runs(self._z, np.argsort(units, kind="stable"), bounds)
        return np.ascontiguousarray(grams[:, np.tri(width, dtype=bool)])

    def of(self, counts: np.ndarray) -> np.ndarray:
        """One matrix for each row of `counts`, which has a column for each unit."""
        if self._table is None:
            by_row = counts if self._clusters is None else counts[:, self._clusters]
            return weighted_grams(self._z, by_row)
        width = self._z.shape[1]
        places = np.zeros((width, width), dtype=np.intp)
        places[np.tri(width, dtype=bool)] = np.arange(self._table.shape[1])
        return (counts @ self._table).take(np.maximum(places, places.T), axis=1)


def trusted_inverses(grams: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses, and which have their diagonals within `limits`. The others are zero."""
    try:
        inverses = np.linalg.inv(grams)
    except np.linalg.LinAlgError:
        singular = (np.linalg.slogdet(grams)[0] == 0)[:, None, None]
        inverses = np.linalg.inv(np.where(singular, -np.eye(grams.shape[1]), grams))
    inflation = inverses.diagonal(axis1=1, axis2=2)
    trusted = np.all((inflation > 0) & (inflation < limits), axis=1)
    inverses[~trusted] = 0
    return inverses, trusted


def trusted_solutions(grams: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From cross-products of [z, y], the coefficients, and which `trusted_inverses` would trust.

    No diagonal of an inverse exceeds one over the least eigenvalue. The other p - 1 eigenvalues
    sum to less than the trace, so their product is below (trace / (p - 1))^(p - 1), and the least
    is above the determinant over that. Where this is enough, a Cholesky factor does all the work.
    """
    count, p = len(grams), grams.shape[1] - 1
    solutions, trusted = np.zeros((count, p)), np.zeros(count, dtype=bool)
    if count >= _FEWEST_IN_A_BLOCK and p > 1 and (factors := _padded_factors(grams)) is not None:
        pivots, traces = factors.diagonal(0, 1, 2)[:, :p], grams[:, :p, :p].trace(0, 1, 2)
        least = 2 * np.log(pivots).sum(axis=1) - (p - 1) * np.log(traces / (p - 1))
        trusted = least > -np.log(limits.min())
        # The factor's last row has been through the forward substitution already.
        for k in reversed(range(p)):
            known = np.einsum("bi,bi->b", factors[:, k + 1 : p, k], solutions[:, k + 1 :])
            solutions[:, k] = (factors[:, p, k] - known) / pivots[:, k]
    if not trusted.all():
        rest = ~trusted if trusted.any() else slice(None)
        inverses, trusted[rest] = trusted_inverses(grams[rest, :p, :p], limits)
        solutions[rest] = np.einsum("bij,bj->bi", inverses, grams[rest, :p, p])
    return solutions, trusted


def _padded_factors(grams: np.ndarray) -> np.ndarray | None:
    """The last pivot is not needed, so it is kept from stopping the factorisation."""
    padded = grams.copy()
    padded[:, -1, -1] = 1e300
    try:
        return np.linalg.cholesky(padded)
    except np.linalg.LinAlgError:
        return None
