"""`dm_test`: whether one model forecasts better than another."""

from __future__ import annotations

import numpy as np

from formulacv.arguments import choice, shown, whole_number
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError
from formulacv.inference.significance import SignificanceTest
from formulacv.keywords import explained
from formulacv.results import format_number
from formulacv.validation.result import CVResult


@explained
def dm_test(
    result1: CVResult,
    result2: CVResult,
    alternative: str = "two.sided",
    horizon: int | None = None,
) -> SignificanceTest:
    """Diebold and Mariano's test that two models' forecasts have the same expected cost.

    It has Harvey, Leybourne and Newbold's correction, as R's ``forecast::dm.test``. Forecasts of
    several steps overlap those from the next origins, and the variance allows for that.

    Parameters
    ----------
    result1, result2 : CVResult
        From `cv` or `compare`, with the same `rolling_origin` and cost.
    alternative : {"two.sided", "less", "greater"}
        "less" is that the first model has the lower cost.
    horizon : int, optional
        Test the forecasts of just so many periods ahead; by default, each origin's mean cost.

    Returns
    -------
    SignificanceTest
        A negative statistic favours the first model.

    Examples
    --------
    >>> macro, origins = load_data("USMacro"), rolling_origin(100, horizon=4)
    >>> results = [cv(lm(f"unemp ~ L(unemp, 1:{p})", macro), folds=origins) for p in (2, 1)]
    >>> round(dm_test(*results, horizon=1).statistic, 2)
    -3.1
    """
    from scipy.special import stdtr

    sides = ("two.sided", "less", "greater")
    side = choice("alternative", str(alternative).replace("-", ".").replace("_", "."), sides)
    for result in result1, result2:
        if not isinstance(result, CVResult):
            raise ArgumentTypeError(f"dm_test takes two results of cv, not {shown(result)}.")
    step = None if horizon is None else whole_number("horizon", horizon)
    differences, overlap = result1.forecast_differences(result2, step)
    if (n := len(differences)) <= overlap + 1:
        raise ArgumentError(
            f"{n} origins are too few for this test. Lower initial, or the horizon."
        )
    centred = differences - differences.mean()
    covariances = np.array([centred[: n - k] @ centred[k:] for k in range(overlap)]) / n
    variance, notes = 2 * covariances.sum() - covariances[0], []
    if variance <= 0:
        variance = 2 * covariances @ (1 - np.arange(overlap) / overlap) - covariances[0]
        notes.append("The plain variance was not positive, so it has Bartlett's weights.")
    if not 0 < variance < np.inf:
        raise DataError("the two models' costs differ by a constant, or not at all. Test others.")
    correction = (n + 1 - 2 * overlap + overlap * (overlap - 1) / n) / n
    statistic = float(differences.mean() * np.sqrt(correction * n / variance))
    less, greater = stdtr(n - 1, [statistic, -statistic])
    p_value = dict(zip(sides, (2 * min(less, greater), less, greater)))[side]
    ahead = "" if step is None else f", {step} ahead"
    gap = format_number(differences.mean(), 4)
    heading = [
        f"Diebold-Mariano test: {result1.formula} against {result2.formula}",
        f"{result1.cost_title}, {n:,} origins{ahead}; the first less the second is {gap}",
        *notes,
    ]
    return SignificanceTest(statistic, n - 1, float(p_value), "DM", [*heading])
