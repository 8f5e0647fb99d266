"""Residuals and covariances in extended precision, for small fits to nearly collinear columns."""

import numpy as np

from formulacv.linalg.irls import Problem
from formulacv.linalg.least_squares import Solution

_LOSES_DIGITS = 1e-2  # the share of a column that the earlier ones leave unexplained
_MOST_WORK = 10**6  # rows times columns squared; extended precision has no fast library


def is_worthwhile(problem: Problem, solution: Solution) -> bool:
    return (
        problem.family.is_least_squares
        and problem.x.size * problem.x.shape[1] <= _MOST_WORK
        and solution.independence[solution.kept].min(initial=1) < _LOSES_DIGITS
    )


def residuals(problem: Problem, solution: Solution) -> np.ndarray:
    fitted = problem.linear_predictor(solution.coefficients.astype(np.longdouble))
    return (problem.y - fitted).astype(float)


def whitener(problem: Problem, solution: Solution) -> np.ndarray:
    """The solution's whitener, corrected for what its columns lack of being orthonormal."""
    rough = solution.whitener.astype(np.longdouble)
    basis = (problem.x @ rough).T
    excess = problem.weighted(basis) @ basis.T - np.eye(solution.rank)
    return (rough - rough @ excess / 2).astype(float)
