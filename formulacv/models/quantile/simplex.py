"""The exact minimum of the check loss (Koenker 2005, Quantile Regression, section 6.2).

A solution with p coefficients passes through p rows, its basis. Letting go of one of them gives a
line, along which the loss is convex and bends wherever the fit crosses a row. Each step takes the
steepest such line to its lowest bend, and that row joins the basis. This is Barrodale and Roberts'
method, which R uses too, so that of several solutions both usually find the same.
"""

import math

import numpy as np

from formulacv.errors import FitError
from formulacv.linalg.least_squares import Solution, solve
from formulacv.linalg.threads import threads_for

_FLAT = 1e-10  # a slope or a residual this small, beside typical ones, is rounding error
_NEAREST = 256  # bends that are sorted at first; most steps cross fewer


def minimised(
    x: np.ndarray, y: np.ndarray, tau: float, factored: Solution | None = None
) -> np.ndarray:
    """The coefficients with the least check loss; the columns of `x` are independent.

    `factored` is any least-squares fit to `x`, if one is at hand.
    """
    factored = factored or solve(x, y, tolerance=0)
    columns = factored.whitener.T @ x.T  # orthonormal, so that no digits are lost
    coefficients, residuals, scale = np.zeros(x.shape[1]), y, np.abs(y).mean() or 1.0
    rounding_error, uneven = 1e-13 * scale, np.sin(np.arange(1, len(y) + 1.0) ** 2)
    while True:
        # Tied rows would allow steps of length zero, for ever. Uneven nudges part them.
        nudged = residuals + _FLAT * uneven * (np.abs(residuals) + scale)
        with threads_for(*x.shape):
            basis = _best_basis(columns, nudged, tau, factored.triangle.T.copy())
        coefficients += factored.whitener @ np.linalg.solve(columns[:, basis].T, residuals[basis])
        residuals = y - x @ coefficients
        # An outlier or a large mean makes the nudges too coarse, so go on with finer ones.
        sizes = np.abs(residuals[np.abs(residuals) > rounding_error])
        if 2 * np.count_nonzero(sizes < scale / 1000) <= len(sizes):
            return coefficients
        scale = np.median(sizes)


def _best_basis(
    columns: np.ndarray, residuals: np.ndarray, tau: float, lines: np.ndarray
) -> np.ndarray:
    """Row j of `lines` moves the fit by 1 at the j-th row of the basis, and not at the others.

    The first p steps fill the basis, so until then the last of them each move one coefficient.
    """
    p, n = columns.shape
    basis = np.zeros(p, np.intp)
    for step in range(p + 50 * n):
        held = basis[:step]
        scores = tau - (residuals < 0)
        scores[held] = 0
        gains = lines @ (columns @ scores)
        if step < p:
            if (best := step + np.abs(gains[step:]).argmax()) != step:
                lines[step], lines[best] = lines[best], lines[step].copy()
                gains[step] = gains[best]
            # Its unit is that of a coefficient, and so says nothing of what is small.
            length = math.sqrt(lines[step] @ lines[step])
            lines[step] /= length
            j, slope = step, -abs(gains[step]) / length
        else:
            slopes = np.minimum(1 - tau - gains, tau + gains)  # the row let go has a loss too
            j = slopes.argmin()
            if (slope := slopes[j]) > -_FLAT:
                return basis
        upwards = gains[j] > (0 if step < p else 0.5 - tau)
        moves = (lines[j] if upwards else -lines[j]) @ columns
        crossed = residuals * moves > 0
        crossed[held] = False
        if not len(rows := crossed.nonzero()[0]):
            break
        row = _lowest_bend(rows, residuals, moves, slope)
        residuals -= residuals[row] / moves[row] * moves
        at_row = lines @ columns[:, row]
        line = lines[j] / at_row[j]
        lines -= at_row[:, None] * line
        lines[j], basis[j] = line, row
    raise FitError("the quantile regression did not converge. Rescale extreme values.")


def _lowest_bend(rows: np.ndarray, residuals: np.ndarray, moves: np.ndarray, slope: float) -> int:
    """The row whose crossing ends the descent; each one adds the size of its move to the slope."""
    distances = residuals[rows] / moves[rows]
    climb = max(-slope - _FLAT / 2, _FLAT / 2)
    for count in (_NEAREST, len(rows)):
        if 2 * count < len(rows):
            near = distances.argpartition(count - 1)[:count]
            ordered = rows[near[distances[near].argsort()]]
        else:
            ordered = rows[distances.argsort()]
        if (last := np.abs(moves[ordered]).cumsum().searchsorted(climb)) < len(ordered):
            break
    return int(ordered[min(last, len(ordered) - 1)])
