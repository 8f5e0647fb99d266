"""Profile-likelihood intervals, traced on R's grid so that their digits agree."""

import numpy as np

from formulacv.errors import FitError, listing, warn
from formulacv.inference.covariance import critical_value
from formulacv.linalg import irls
from formulacv.linalg.least_squares import Solution
from formulacv.models.linear.fit import LinearFit

_STEPS_TO_EXTENT = 5
_MOST_STEPS = 9


def profile_limits(
    fit: LinearFit, chosen: list[int], errors: np.ndarray, level: float
) -> np.ndarray:
    """The limits of the `chosen` coefficients, given every coefficient's standard error."""
    # R's grid counts rows of zero weight and aliased columns, unlike its tests.
    df = max(np.subtract(*fit.problem.x.shape), 1) if fit.family.estimates_dispersion else np.inf
    extent, cutoff = critical_value(df, 1 - (1 - level) / 4), critical_value(np.inf, level)
    limits, solution, unbounded = np.full((len(chosen), 2), np.nan), fit.estimate.solution, []
    for ends, column in zip(limits, chosen):
        if errors[column] > 0:
            ends[:] = _interval(
                fit.problem, solution, column, errors[column], fit.dispersion, extent, cutoff
            )
            unbounded += [fit.frame.design.names[column]] if np.isnan(ends).any() else []
    if fit.estimate.separated:
        warn("with separation, the interval of an infinite coefficient cannot be trusted.")
    elif unbounded:
        warn(f"the likelihood is too flat to bound {listing(unbounded)}, so a limit is NaN.")
    return limits


def _interval(
    problem: irls.Problem,
    solution: Solution,
    column: int,
    error: float,
    dispersion: float,
    extent: float,
    cutoff: float,
) -> np.ndarray:
    """Where the signed root of the rise in deviance equals -`cutoff` and `cutoff`.

    The coefficient moves in even steps, sized by its standard `error`, until that root passes
    `extent`. A limit that is never met is NaN.
    """
    others = problem._replace(x=problem.x[:, solution.kept[solution.kept != column]])
    best_eta = problem.linear_predictor(solution.coefficients)
    least = problem.deviance(problem.family.link.mean(best_eta))
    roots = {solution.coefficients[column]: 0.0}
    for side in (-1, 1):
        eta = best_eta
        for step in range(1, _MOST_STEPS + 1):
            value = solution.coefficients[column] + side * step * error * extent / _STEPS_TO_EXTENT
            fixed = problem.x[:, column] * value
            held = others._replace(
                offset=fixed if problem.offset is None else fixed + problem.offset
            )
            try:
                eta = held.linear_predictor(irls.fit(held, eta).solution.coefficients)
            except FitError:
                break
            rise = (held.deviance(problem.family.link.mean(eta)) - least) / dispersion
            roots[value] = side * np.sqrt(max(rise, 0))
            if abs(roots[value]) >= extent:
                break
    values, heights = np.array(sorted(roots.items())).T
    grid = np.linspace(values[0], values[-1], 3 * len(values))
    curve = _spline(heights, np.linspace(0, len(values) - 1, len(grid)))
    order = curve.argsort()
    return np.interp([-cutoff, cutoff], curve[order], grid[order], left=np.nan, right=np.nan)


def _spline(heights: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The cubic spline of Forsythe, Malcolm and Moler through heights at 0, 1, 2, ...

    At each end, its third derivative is that of the cubic through the last four points.
    """
    n = len(heights)
    if n < 4:
        return np.polyval(np.polyfit(np.arange(n), heights, n - 1), at)
    system = np.eye(n, k=-1) + 4 * np.eye(n) + np.eye(n, k=1)
    system[0, :2] = system[-1, -2:] = -1, 1
    third = np.diff(heights, 3)
    curvature = np.linalg.solve(system, np.r_[third[0], 6 * np.diff(heights, 2), third[-1]])
    piece = np.minimum(at.astype(int), n - 2)
    ahead = at - piece
    return sum(
        share * heights[end] + (share**3 - share) * curvature[end] / 6
        for share, end in ((1 - ahead, piece), (ahead, piece + 1))
    )  # type: ignore[return-value]
