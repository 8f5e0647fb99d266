"""`dm_test`: whether one model forecasts better than another."""

from __future__ import annotations

from typing import cast

import numpy as np

from formulacv.arguments import choice, shown, whole_number
from formulacv.core.costs import TITLES
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError
from formulacv.inference.significance import SignificanceTest
from formulacv.keywords import explained
from formulacv.results import format_number
from formulacv.validation.result import CVResult
from formulacv.validation.rolling import Origins

_SIDES = {
    "two.sided": "the expected costs differ",
    "less": "the first has the lower expected cost",
    "greater": "the second has the lower expected cost",
}
# Differences that vary by less than this share of the costs are only rounding.
_ROUNDING = 1e-9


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

    side = choice("alternative", str(alternative).replace("-", ".").replace("_", "."), _SIDES)
    step = None if horizon is None else whole_number("horizon", horizon)
    first, second, overlap = _costs_by_origin(
        _shared_plan(result1, result2), result1, result2, step
    )
    if (n := len(first)) <= overlap + 1:
        raise ArgumentError(
            f"{n} origins are too few for this test. Lower initial, or the horizon."
        )
    if not np.isfinite([first, second]).all():
        raise DataError("some forecasts have an infinite cost. Use another cost.")
    differences = first - second
    if differences.std() <= _ROUNDING * abs(first).mean():
        raise DataError("the two models' costs differ by a constant, or not at all. Test others.")
    centred = differences - differences.mean()
    covariances = np.array([centred[: n - k] @ centred[k:] for k in range(overlap)]) / n
    variance, notes = 2 * covariances.sum() - covariances[0], []
    if variance <= 0:
        variance = 2 * covariances @ (1 - np.arange(overlap) / overlap) - covariances[0]
        notes.append("The plain variance was not positive, so it has Bartlett's weights.")
    correction = (n + 1 - 2 * overlap + overlap * (overlap - 1) / n) / n
    statistic = float(differences.mean() * np.sqrt(correction * n / variance))
    less, greater = stdtr(n - 1, [statistic, -statistic])
    p_value = {"two.sided": 2 * min(less, greater), "less": less, "greater": greater}[side]
    names = [
        each.formula if result1.recipe == result2.recipe else f"{each.formula} ({each.recipe})"
        for each in (result1, result2)
    ]
    cost = TITLES["mse"] if result1.cost == "rmse" else result1.cost_title  # a root is no mean
    ahead = "" if step is None else f", {step} ahead"
    gap = format_number(differences.mean(), 4)
    heading = [
        f"Diebold-Mariano test: {' against '.join(names)}",
        f"{cost}, {n:,} origins{ahead}; the first less the second is {gap}",
        f"Alternative: {_SIDES[side]}",
    ]
    return SignificanceTest(statistic, n - 1, float(p_value), "DM", [*heading, *notes])


def _shared_plan(first: CVResult, second: CVResult) -> Origins:
    """The origins of two results, which must score the same forecasts in the same way."""
    for result in first, second:
        if not isinstance(result, CVResult):
            raise ArgumentTypeError(
                f"dm_test takes two results of cv, not {shown(result)}. Those of a comparison are "
                "in its results."
            )
        if not isinstance(result._plan, Origins) or result._candidates is not None:
            raise ArgumentError(
                "dm_test compares two single models under folds=rolling_origin(...). Take them "
                "from the results of compare, which also tunes a model that has candidates."
            )
    if not (
        all(map(np.array_equal, *map(_targets, (first, second)))) and _same_cost(first, second)
    ):
        raise ArgumentError(
            "the results differ in their forecasts' rows, horizons, response or cost. Take "
            "both from one call, as compare([first, second], folds=...).results."
        )
    return cast(Origins, first._plan)


def _targets(result: CVResult) -> list[np.ndarray]:
    """Of each forecast: its row's label, how far ahead it is, and what happened."""
    plan = cast(Origins, result._plan)
    return [result._index.take(plan.tests).to_numpy(), plan.steps, result._y[plan.tests]]


def _same_cost(first: CVResult, second: CVResult) -> bool:
    if first.cost_title != second.cost_title:
        return False
    if first.cost not in ("custom", "deviance") or first._outputs.shape != second._outputs.shape:
        return True
    # One title covers any lambda, and any family's deviance. So try both on the same forecasts.
    y, bounds = first._y[first._plan.tests], first._plan.bounds
    return np.allclose(second._cost.by_split(y, first._outputs, bounds), first._fold_costs, atol=0)


def _costs_by_origin(
    plan: Origins, first: CVResult, second: CVResult, step: int | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each result's cost at each origin; and how many origins' forecasts overlap."""
    kept = np.arange(len(plan.steps)) if step is None else np.flatnonzero(plan.steps == step)
    if not kept.size:
        raise ArgumentError(f"horizon must be from {plan.steps.min()} to {plan.steps.max()}.")
    y, bounds = first._y[plan.tests[kept]], np.unique(kept.searchsorted(plan.bounds))
    costs = [each._cost.by_split(y, each._outputs[kept], bounds)[:, 0] for each in (first, second)]
    spacing = np.diff(plan.origins).min(initial=plan.steps.max())
    return costs[0], costs[1], int(np.ceil(plan.steps[kept].max() / spacing))
