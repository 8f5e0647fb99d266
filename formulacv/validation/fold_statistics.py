"""The mean and standard error of fold costs, and the one-standard-error rule."""

from typing import Any

import numpy as np

from formulacv.core.plans import Plan


def weighted_mean(fold_costs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean over folds, each weighted by its share of the rows."""
    shares = sizes.astype(float)
    return shares.dot(fold_costs) / np.add.reduce(shares)


def variance_of_mean(fold_costs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The variance of `weighted_mean`, were the folds independent."""
    spread = weighted_mean((fold_costs - weighted_mean(fold_costs, sizes)) ** 2, sizes)
    return spread / max(len(sizes) - 1, 1)


def standard_error(fold_costs: np.ndarray, plan: Plan) -> np.ndarray:
    """The standard error of `weighted_mean`, from the spread of the folds.

    Repeats reuse the same rows, so they steady this estimate but do not shrink it.
    """
    edges: Any = [] if plan.rounds is None else np.flatnonzero(np.diff(plan.rounds)) + 1
    if len(edges) == len(plan) - 1:  # one fold a round: only the spread of single splits is known
        return np.full(fold_costs.shape[1], np.nan) if len(plan) == 1 else fold_costs.std(0, ddof=1)
    # In units of the largest cost, so that the squares cannot overflow.
    unit, variances = np.abs(fold_costs).max(axis=0) + 1e-300, []
    with np.errstate(invalid="ignore"):
        for costs, sizes in zip(np.split(fold_costs / unit, edges), np.split(plan.sizes, edges)):
            variances.append(variance_of_mean(costs, sizes))
    return unit * np.sqrt(np.mean(variances, axis=0))


def _at_most(errors: np.ndarray, limit: float) -> np.ndarray:
    # Error rates often tie, and rounding should not decide between them.
    return errors <= limit + 1e-13 * abs(limit)


def first_best(errors: np.ndarray) -> int:
    """The position of the first of the least errors."""
    return int(_at_most(errors, np.nanmin(errors)).argmax())


def within_one_se(errors: np.ndarray, se: np.ndarray) -> np.ndarray:
    """Which errors are no more than a standard error above the least."""
    best = first_best(errors)
    return _at_most(errors, errors[best] + np.nan_to_num(se[best]))
