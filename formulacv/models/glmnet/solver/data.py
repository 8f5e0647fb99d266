"""Training rows made ready for the descent: as cross-products, or centred column by column."""

from typing import NamedTuple

import numpy as np

from formulacv.errors import DataError
from formulacv.linalg.least_squares import row_blocks
from formulacv.models.glmnet.solver.state import aligned


class Moments(NamedTuple):
    """Weighted means and variances. A constant has a variance of exactly zero."""

    means: np.ndarray
    variances: np.ndarray


class CrossProducts:
    """Those of the columns of `x` and then `y`, from which any fold's come by subtraction."""

    def __init__(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self._x, self._y, self._weights = x, y, weights
        self._total, self._weighted = weights.sum(), bool((weights != 1).any())
        self._centres = np.append(weights @ x, weights @ y) / self._total
        self._squares, self._sums = self._sums_over(None)
        variances = _finite(self._squares.diagonal() / self._total)
        self._varies = variances > 1e-16 * self._centres**2
        doubtful = np.flatnonzero(~self._varies & (variances > 0))
        self._varies[doubtful] = self._differ(doubtful, weights)
        self._variances = variances

    def _sums_over(self, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The weighted cross-products and sums of some centred rows, or of all."""
        width, size = len(self._centres), len(self._y if rows is None else rows)
        total = None
        for run in row_blocks(size, width):
            block = run if rows is None else rows[run]
            y = self._y[block]
            z = np.empty((len(y), width + 1))
            np.subtract(self._x[block], self._centres[:-1], out=z[:, :-2])
            z[:, -2], z[:, -1] = y - self._centres[-1], 1
            if self._weighted:
                z *= np.sqrt(self._weights[block])[:, None]
            total = z.T @ z if total is None else total + z.T @ z
        assert total is not None
        return total[:-1, :-1], total[-1, :-1]

    def _differ(self, variables: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Whether each of some variables takes two values on the rows that have weight."""
        p, counted = self._x.shape[1], weights > 0
        values = (self._x[counted, j] if j < p else self._y[counted] for j in variables)
        return np.array([np.ptp(each) > 0 for each in values], dtype=bool)

    def without(
        self, held_out: np.ndarray, weights: np.ndarray, centred: bool
    ) -> tuple[Moments, np.ndarray] | None:
        """The other rows' moments and mean cross-products, or None if subtracting loses digits.

        `weights` are zero on the rows held out.
        """
        from formulacv.models.glmnet.solver.centring import recentre

        total, width = weights.sum(), len(self._centres)
        if total < 0.3 * self._total:
            return None
        squares, sums = self._squares, self._sums
        if len(held_out):
            lost_squares, lost_sums = self._sums_over(held_out)
            squares, sums = np.subtract(squares, lost_squares, out=lost_squares), sums - lost_sums
        shift = sums / total
        means, variances = self._centres + shift, squares.diagonal() / total - shift**2
        # Where little of a variance is left, the subtraction has left mostly rounding.
        flat = np.flatnonzero(self._varies & (variances < 1e-4 * self._variances))
        if len(held_out) and self._differ(flat, weights).any():
            return None
        variances[flat] = variances[~self._varies] = 0
        gram = aligned(width, width)
        recentre(squares, total, shift, means * (not centred), gram)
        return Moments(means, variances), gram


def by_column(
    x: np.ndarray, rows: np.ndarray, shares: np.ndarray, centred: bool
) -> tuple[Moments, np.ndarray, np.ndarray]:
    """Some rows' moments; their columns, one a row and then the ones; and each one's length."""
    from formulacv.models.glmnet.solver.centring import gather

    columns = aligned(x.shape[1] + 1, len(rows))
    means, variances, lengths = np.zeros((3, len(columns)))
    gather(x, rows, shares, centred, columns, means, variances, lengths)
    return Moments(means, _finite(variances)), columns, lengths


def _finite(variances: np.ndarray) -> np.ndarray:
    if not np.isfinite(variances).all():
        raise DataError("some values are too large to square. Rescale that column.")
    return variances
