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
        self._total, self._weighted = weights.sum(), np.count_nonzero(weights != 1) > 0
        self._centres = np.concatenate([weights @ x, [weights @ y]]) / self._total
        self._squares, self._sums = self._sums_over(None)
        self._variances = _finite(self._squares.diagonal() / self._total)
        # The mean of a constant is rounded, which leaves it a tiny variance.
        for j in (self._variances < 1e-16 * self._centres**2).nonzero()[0]:
            self._variances[j] *= self._differs(j, weights)

    def _sums_over(self, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The weighted cross-products and sums of some centred rows, or of all."""
        width, total = len(self._centres), None
        for run in row_blocks(len(self._y if rows is None else rows), width):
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

    def _differs(self, j: int, weights: np.ndarray) -> bool:
        """Whether a variable takes two values on the rows that have weight."""
        values = (self._x[:, j] if j < self._x.shape[1] else self._y)[weights > 0]
        return bool(values.min() < values.max())

    def without(
        self, held_out: np.ndarray, weights: np.ndarray, centred: bool
    ) -> tuple[Moments, np.ndarray] | None:
        """The other rows' moments and mean cross-products, or None if subtracting loses digits.

        `weights` are zero on the rows held out.
        """
        from formulacv.models.glmnet.solver.centring import recentre

        total, squares, width = self._total, self._squares, len(self._centres)
        shift, variances = self._sums / total, self._variances
        if len(held_out):
            total = weights.sum()
            if total < 0.3 * self._total:
                return None
            squares, sums = self._sums_over(held_out)
            np.subtract(self._squares, squares, out=squares)
            shift = (self._sums - sums) / total
            variances = (squares.diagonal() / total - shift**2) * (self._variances > 0)
            # Where little of a variance is left, the subtraction has left mostly rounding.
            flat = (variances < 1e-4 * self._variances).nonzero()[0]
            if any(self._differs(j, weights) for j in flat):
                return None
            variances[flat] = 0
        means = self._centres + shift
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
    if not variances.max() < np.inf:
        raise DataError("some values are too large to square. Rescale that column.")
    return variances
