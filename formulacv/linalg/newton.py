"""Newton's method for a log-likelihood, with steps halved until they climb."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formulacv.errors import FitError

MOST_STEPS = 100
_MOST_HALVINGS = 40
# On the Newton decrement, which is the squared length of a step in standard errors.
_TOLERANCE = 1e-12
_LOST_IN_ROUNDING = 1e-6
_STILL_MOVING = 1e-2


class Point(NamedTuple):
    """A log-likelihood, its gradient, and minus its Hessian."""

    value: float
    gradient: np.ndarray
    information: np.ndarray


class Maximum(NamedTuple):
    """`covariance` is the inverse of the information at `params`."""

    params: np.ndarray
    value: float
    covariance: np.ndarray
    converged: bool
    # The likelihood had levelled out while the parameters kept moving: the mark of separation.
    runs_off: bool


def maximise(evaluate: Callable[[np.ndarray], Point], start: np.ndarray) -> Maximum:
    """Climb from `start`. The parameters should be of like size, as on orthonormal columns."""
    with np.errstate(all="ignore"):
        params, point = start, evaluate(start)
        if not _is_valid(point):
            raise FitError(
                "the likelihood is zero where the fit starts. Look for extreme values in the "
                "response or the offset."
            )
        for _ in range(MOST_STEPS):
            covariance = _inverse(point.information)
            step = covariance @ point.gradient
            if (decrement := step @ point.gradient) < _TOLERANCE:
                runs_off = bool(step @ step > _STILL_MOVING**2)
                params = params if runs_off else params + step
                return Maximum(params, point.value, covariance, True, runs_off)
            for _ in range(_MOST_HALVINGS):
                trial = evaluate(params + step)
                if _is_valid(trial) and trial.value > point.value - _LOST_IN_ROUNDING:
                    break
                step = step / 2
            else:
                break
            params, point = params + step, trial
    return Maximum(params, point.value, covariance, False, bool(decrement < _LOST_IN_ROUNDING))


def _is_valid(point: Point) -> bool:
    return bool(np.isfinite(point.value + point.information.sum()))


def _inverse(information: np.ndarray) -> np.ndarray:
    """The inverse, made positive definite so that a step climbs where the surface is convex."""
    sizes, axes = np.linalg.eigh(information)
    sizes = np.abs(sizes)
    return axes / np.maximum(sizes, 1e-16 * sizes.max(initial=0) + 1e-300) @ axes.T
