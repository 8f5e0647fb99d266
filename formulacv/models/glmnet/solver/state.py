"""The arrays that the compiled loops of the elastic net work on."""

from typing import Any, NamedTuple

import numpy as np

# How the loss is known: from the rows, or (least squares only) from X'X and X'y.
GAUSSIAN, BINOMIAL, POISSON, CROSS_PRODUCTS = range(4)
# Why the loops returned.
FINISHED, PAUSED, NEEDS_ROOM, NEEDS_HESSIAN, STUCK = range(5)


class ByRow(NamedTuple):
    """The data, and vectors with a value for each row."""

    columns: np.ndarray  # one column of the data in each row of the array
    y: np.ndarray
    weights: np.ndarray  # sum to one
    offset: np.ndarray
    curvature: np.ndarray  # the weights behind the Hessian
    eta: np.ndarray
    mean: np.ndarray
    residual: np.ndarray
    screened: np.ndarray  # the residual over the penalty, when columns were last screened
    scratch: np.ndarray


class ByColumn(NamedTuple):
    """Vectors with a value for each column."""

    l1: np.ndarray  # multipliers of the lasso and ridge penalties
    l2: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    length: np.ndarray
    due: np.ndarray  # the travel at which to screen it next; infinite for never
    found: np.ndarray  # scratch: some columns,
    gradient: np.ndarray  # and their gradients


class Quadratic(NamedTuple):
    """The quadratic that stands in for the loss on the working set. Gradients point downhill."""

    column: np.ndarray
    hessian: np.ndarray
    beta: np.ndarray
    gradient: np.ndarray  # of the quadratic, at beta
    anchor: np.ndarray  # where the loss was last evaluated
    exact: np.ndarray  # the loss's gradient there
    drift: np.ndarray  # how far the two gradients have parted at this penalty
    last_drift: np.ndarray
    l1: np.ndarray
    l2: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def empty(cls, room: int) -> "Quadratic":
        return cls(np.zeros(room, np.int64), np.zeros((room, room)), *np.zeros((10, room)))


class Cholesky(NamedTuple):
    """The upper Cholesky factor for the working columns in `order`, and room to solve with it."""

    order: np.ndarray
    root: np.ndarray
    missing: np.ndarray
    solved: np.ndarray  # a batch of vectors
    unmet: np.ndarray
    direction: np.ndarray
    change: np.ndarray

    @classmethod
    def empty(cls, room: int) -> "Cholesky":
        order, missing = np.zeros(room, np.int64), np.zeros(room, bool)
        return cls(
            order, np.zeros((room, room)), missing, np.zeros((8, room)), *np.zeros((3, room))
        )


class Track(NamedTuple):
    """The penalties to visit, and what was found at each."""

    l1: np.ndarray
    l2: np.ndarray
    next_stride: np.ndarray  # as a share of the stride that led here
    beta: np.ndarray
    deviance: np.ndarray


# When a fit has converged, and when a default path ends.
RULES = {
    "tolerance": np.float64,
    "null_deviance": np.float64,
    "earliest_end": np.int64,
    "lag": np.int64,
    "stall": np.float64,
    "stall_share": np.float64,
    "good_enough": np.float64,
    "most_active": np.int64,
}
STATE = np.dtype(
    [
        ("family", np.int64),
        ("point", np.int64),  # the penalty in hand
        ("stop", np.int64),
        ("working", np.int64),  # columns in the working set,
        ("known", np.int64),  # in the Hessian,
        ("factored", np.int64),  # and in the factor
        ("ridge", np.float64),  # the ridge penalty now,
        ("factor_ridge", np.float64),  # when the factor was begun,
        ("extra_solves", np.int64),  # and what the difference has cost
        ("solves", np.int64),  # for this Newton step
        ("steps", np.int64),  # Newton steps at this penalty
        ("extra_steps", np.int64),  # what an old Hessian has cost
        ("last_step", np.float64),
        ("steady", np.int64),  # how many penalties, up to this one, the Hessian has served in full
        ("guessed", np.int64),  # whether the gradient in hand was extrapolated
        ("travel", np.float64),
        ("work", np.float64),
        *RULES.items(),
    ]
)


def path_ends(state: Any, point: Any, deviance: np.ndarray, active: Any) -> Any:
    """Whether the path stops at `point`, one position or many: it has stalled or fits all."""
    fall = deviance[(point - state["lag"]) * (point >= state["lag"])] - deviance[point]
    least = state["stall"] + state["stall_share"] * (state["null_deviance"] - deviance[point])
    enough = (deviance[point] < state["good_enough"]) | (active > state["most_active"])
    return (point >= state["earliest_end"]) & ((fall < least) | enough)
