"""What the compiled descent reads and writes. It is apart so that numba can be imported late."""

from typing import NamedTuple

import numpy as np

GAUSSIAN, BINOMIAL, POISSON = range(3)
FAMILIES = {"gaussian": GAUSSIAN, "binomial": BINOMIAL, "poisson": POISSON}

# A column only ever moves up this list. Candidates are visited by wide passes, and those that have
# entered, by having once been non-zero, by narrow passes too.
EXCLUDED, WAITING, CANDIDATE, ENTERED = range(4)

FINISHED, NOT_CONVERGED, TOO_MANY_ENTERED = range(3)

LEAST_PROBABILITY = 1e-9  # as in R, a smaller one counts as zero

# Vectors are padded with zeros to a multiple of this, so that their loops have no ragged end.
LANES = 32


class Rules(NamedTuple):
    """When a penalty is solved, and when the path ends."""

    family: int
    alpha: float
    ridge_scale: float  # 1 / sd(y) for a gaussian response, which glmnet standardises
    screens: bool  # whether the strong rule picks the candidates, or every column is one
    tolerance: float  # `thresh`, in the units of the loss
    null_loss: float  # how far the null model's loss exceeds `least_loss`
    least_loss: float  # a perfect fit's
    step: float  # from one penalty of a default path to the next; 0 if the penalties are given
    stall: float  # the least gain in explained deviance that keeps a default path going; 0 for none
    most_nonzero: int


class ByColumn(NamedTuple):
    """A value for each column, in the data's units. The last column is the intercept's."""

    l1: np.ndarray  # its multiple of the lasso penalty
    l2: np.ndarray  # and of the ridge penalty
    lower: np.ndarray
    upper: np.ndarray
    curvature: np.ndarray  # the loss's second derivative; negative until it is needed
    length: np.ndarray  # its Euclidean norm, when fitting from rows
    slope: np.ndarray  # at least the size of its gradient, while it waits
    beta: np.ndarray
    earlier_beta: np.ndarray  # before this Newton step
    status: np.ndarray
    candidates: np.ndarray  # positions, in column order
    entered: np.ndarray  # positions, in order of entry; it is as long as their number may grow


class Products(NamedTuple):
    """A least-squares problem as mean cross-products: X'X, and X'(y - Xb)."""

    gram: np.ndarray
    gradient: np.ndarray


class ByRow(NamedTuple):
    """A problem row by row. `x` has a row for each column, and then one of ones."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray  # sum to one
    offset: np.ndarray
    eta: np.ndarray  # the linear predictor
    earlier_eta: np.ndarray
    working_weights: np.ndarray
    residual: np.ndarray  # weighted, so that its product with a column is that column's gradient
    earlier_residual: np.ndarray  # when the slopes were last bounded


class Track(NamedTuple):
    """A value for each penalty. `beta` has a row each: the intercept, then `ByColumn.entered`."""

    lambdas: np.ndarray
    beta: np.ndarray
    explained: np.ndarray  # the share of the null deviance
    runs_off: np.ndarray  # whether some row's fitted mean was heading for the edge of its range


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def aligned(rows: int, width: int) -> np.ndarray:
    """An empty matrix whose padded rows each start a cache line."""
    cells = rows * padded(width)
    room = np.empty(cells + 7)
    start = -room.ctypes.data // 8 % 8
    return room[start : start + cells].reshape(rows, -1)
