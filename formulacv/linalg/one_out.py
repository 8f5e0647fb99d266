"""R's iterations for a generalized linear model without each row in turn, all in step.

Each fold takes R's own steps from R's own start, and stops where R would, so this also serves
where there is no optimum: under separation. A step needs three sums over the fold's rows: its
deviance, gradient and curvature. They are the sums over all rows (see `nearby.py`), less the terms
of the row that is left out.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from formulacv.linalg.batched import has_clear_rank, inflation_limits
from formulacv.linalg.irls import MOST_STEPS, Problem, has_settled, is_stuck, settling_change
from formulacv.linalg.least_squares import solve
from formulacv.linalg.nearby import NearbyFits
from formulacv.linalg.unit_grams import trusted_inverses

_MOST_CANCELLATION = 1e4
_NOISE_IN_A_CHANCE = 4e-15  # from forming 1 - mu
_ROUNDING_IN_A_SUM = 1e-13
_CELLS_IN_CACHE = 2**15


class Folds(NamedTuple):
    """Each fold's coefficients; whether they are a refit's; and if so, whether it separates."""

    coefficients: np.ndarray
    exact: np.ndarray
    separated: np.ndarray


class _Step(NamedTuple):
    """Each fold's deviance, with any doubt about it; its next move; whether to trust that."""

    deviances: np.ndarray
    doubts: np.ndarray
    moves: np.ndarray
    sound: np.ndarray


def score_without_each(problem: Problem, left_out: np.ndarray) -> Folds:
    """Fit `problem` without each of the rows `left_out`."""
    count = len(left_out)
    folds = Folds(np.zeros((count, problem.x.shape[1])), *np.zeros((2, count), dtype=bool))
    coefficients, earlier = folds.coefficients, None
    with np.errstate(all="ignore"):
        last = _step(problem, left_out, None)
        active, going = np.arange(count), last.sound
        for _ in range(MOST_STEPS):
            if not going.any():
                break
            active = active[going]
            coefficients[active] += last.moves[going]
            step = _step(problem, left_out[active], coefficients[active])
            before, doubts = last.deviances[going], last.doubts[going] + step.doubts
            # A fold too close to the stopping rule to call is left to a refit.
            margins = np.abs(step.deviances - before) - settling_change(step.deviances)
            clear = step.sound & (np.abs(margins) > doubts)
            settled = has_settled(step.deviances, before)
            if earlier is not None and (done := active[clear & settled]).size:
                folds.exact[done] = True
                folds.separated[done] = _separates(
                    problem, left_out[done], coefficients[done], earlier[done]
                )
            going, last, earlier = clear & ~settled, step, coefficients.copy()
    return folds


def _terms(problem: Problem, eta: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Deviances (NaN where R would shorten its step, or is stuck), scores and working weights."""
    family, y, mu = problem.family, problem.y[rows], problem.family.link.mean(eta)
    slope, weights = family.working(eta, mu)
    deviances = family.unit_deviance(y, mu)
    deviances[~family.allows(eta, mu) | is_stuck(family, y, mu)] = np.nan
    return [deviances, weights * (y - mu) / slope, weights]


def _step(problem: Problem, left_out: np.ndarray, coefficients: np.ndarray | None) -> _Step:
    """One step of each fold from its `coefficients`, or from R's start."""
    x, everyone, count = problem.x, np.arange(len(problem.y)), len(left_out)
    prior = problem.weighted(np.ones(len(x)))
    fits = None if coefficients is None else NearbyFits(x, problem.offset, coefficients)
    centre = fits.centre if fits else problem.start()
    _, scores, weights = central = _terms(problem, centre, everyone)
    # Under separation some weights keep shrinking, so each step has a basis of its own.
    target = problem.without_offset(centre) + scores / weights
    solution = None
    if np.isfinite(weights @ target):
        solution = solve(x, target, prior * weights, problem.tolerance)
    if solution is None or not has_clear_rank(solution, problem.tolerance):
        zeros = np.zeros(count)
        return _Step(zeros, zeros, np.zeros((count, x.shape[1])), zeros > 0)
    first, second = np.tril_indices(solution.rank)

    def columns(rows: np.ndarray) -> list[np.ndarray]:
        basis = x[rows] @ solution.whitener
        weighted = basis * prior[rows, None]
        return [prior[rows, None], weighted, weighted[:, first] * basis[:, second]]

    if fits and coefficients is not None:
        noise = _NOISE_IN_A_CHANCE * (problem.family.limits[1] == 1)
        totals, (error, *_) = fits.sums(partial(_terms, problem), columns, noise)
        eta = np.einsum("ij,ij->i", x[left_out], coefficients)
        own = _terms(
            problem, eta if problem.offset is None else eta + problem.offset[left_out], left_out
        )
        origin = np.zeros(x.shape[1])
    else:
        # The start has no coefficients, so moves are measured from the first step on all rows.
        origin, error = solution.coefficients, np.zeros(1)
        central[1] = weights * (target - x @ origin)
        totals = [prior @ central[0], np.zeros(solution.rank), 1.0 * (first == second)]
        own = [each[left_out] for each in central]
    own = [values[:, None] * z for values, z in zip(own, columns(left_out))]
    deviances, gradients, lower = (total - part for total, part in zip(totals, own))
    curvatures = np.empty((count, solution.rank, solution.rank))
    curvatures[:, first, second] = curvatures[:, second, first] = lower
    sound = np.isfinite(deviances[:, 0] + gradients.sum(axis=1) + lower.sum(axis=1))
    sound &= own[2].max(axis=1) < _MOST_CANCELLATION
    curvatures[~sound] = np.eye(solution.rank)
    limits = np.minimum(inflation_limits(solution, problem.tolerance), _MOST_CANCELLATION)
    inverses, trusted = trusted_inverses(curvatures, limits)
    moves = origin + np.einsum("bij,bj->bi", inverses, gradients) @ solution.whitener.T
    doubts = error + _ROUNDING_IN_A_SUM * (deviances + own[0])[:, 0]
    return _Step(deviances[:, 0], doubts, moves, sound & trusted)


def _separates(
    problem: Problem, left_out: np.ndarray, last: np.ndarray, earlier: np.ndarray
) -> np.ndarray:
    """Which folds had a mean that was still running off to its limit at their last step."""
    family, found = problem.family, np.zeros(len(last), dtype=bool)
    # Both steps' fits form one cloud, so a row's means all lie between those at its two ends.
    fits = NearbyFits(problem.x, problem.offset, np.concatenate([last, earlier]))
    ends = fits.centre + np.array([[-1], [1]]) * fits.reach
    means, counted = family.link.mean(ends), problem.weighted(np.ones(len(problem.y))) > 0
    may_run_off = family.runs_off(problem.y, means, means[::-1]) | ~family.allows(ends, means)
    outlying = np.unique(fits.outlying % len(last))
    for pending, rows in [
        (np.arange(len(last)), np.flatnonzero(may_run_off.any(axis=0) & counted)),
        (outlying, np.flatnonzero(counted)),
    ]:
        # One such row settles it, and nearly always the same row for every fold.
        while len(rows) and len(pending := pending[~found[pending]]):
            run, rows = np.split(rows, [max(_CELLS_IN_CACHE // len(pending), 4)])
            now, before = (
                family.link.mean(fits.predictors(pending + shift, run)) for shift in (0, len(last))
            )
            running = family.runs_off(problem.y[run], now, before)
            found[pending] = (running & (run != left_out[pending, None])).any(axis=1)
    return found
