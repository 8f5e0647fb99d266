"""The validation-set approach: one split into training and test rows, perhaps repeated."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from formulacv.arguments import choice, share, whole_number
from formulacv.core.costs import CostFunction
from formulacv.core.model import Model
from formulacv.core.plans import Holdouts, Plan
from formulacv.errors import ArgumentError, FitWarning, warnings_once
from formulacv.keywords import explained
from formulacv.linalg.families import FamilyLike
from formulacv.models.linear.inputs import model_from
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import Stream, seeded
from formulacv.user_data import Data, PerRow
from formulacv.validation.compare import judge
from formulacv.validation.comparison import Comparison
from formulacv.validation.contest import Contestants, contestants, is_several, with_one_cost
from formulacv.validation.cv import cross_validate
from formulacv.validation.folds import repeat_count
from formulacv.validation.forecasts import refuse_random_folds
from formulacv.validation.held_out import without_weightless_rows
from formulacv.validation.result import CVResult
from formulacv.validation.splits import training_rows
from formulacv.validation.tuning import distinct_rows


@explained
def validation_set(
    formula_or_fit: str | Model | Contestants,
    data: Data | None = None,
    train: float | PerRow = 0.5,
    repeats: int = 1,
    *,
    cost: str | CostFunction | None = None,
    family: FamilyLike | None = None,
    link: str | None = None,
    weights: PerRow | None = None,
    unseen: str = "error",
    threshold: float = 0.5,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CVResult | Comparison:
    """Fit on some rows and measure the error on the rest.

    Parameters
    ----------
    formula_or_fit : str, fitted model, or a list or dict of them
        Several models share the same splits, as in `compare`.
    data : DataFrame or dict, optional
        Needed for a formula.
    train : float, int or vector
        A share or a count of the complete rows, drawn as R's ``sample(n, size)``; or the
        positions of the training rows, or a mask.
    repeats : int
        How many splits to draw. `se` is then the standard deviation of a single split's error.
    family, link, weights
        As in `glm`, for a formula.
    cost, unseen, threshold, seed, n_jobs, progress
        As in `cv`.

    Returns
    -------
    CVResult, or a Comparison for several models

    Examples
    --------
    >>> round(validation_set("mpg ~ horsepower", load_data("Auto"), seed=1).error, 2)
    23.27
    """
    glm_options: dict[str, Any] = {"family": family, "link": link, "weights": weights}
    choice("unseen", unseen, ("error", "average"))
    options: dict[str, Any] = {"unseen": unseen, "n_jobs": n_jobs, "progress": progress}
    threshold = share("threshold", threshold)
    with seeded(seed) as stream, warnings_once(FitWarning):
        if is_several(formula_or_fit):
            models = contestants(formula_or_fit, data, **glm_options)
            plan = _plan(stream, list(models.values()), train, repeats)
            return judge(with_one_cost(models, cost, threshold, stream), plan, **options)
        model = without_weightless_rows(model_from(formula_or_fit, data, **glm_options))
        plan = _plan(stream, [model], train, repeats)
        return cross_validate(model, plan, model.cost(cost, threshold), **options)


def _plan(stream: Stream, models: list[Model], train: Any, repeats: int) -> Plan:
    frame = models[0].frame
    rows, repeats = distinct_rows(frame), repeat_count(repeats, frame.n)
    n = int(rows.max()) + 1
    if not isinstance(train, Real):
        if repeats > 1:
            raise ArgumentError("given training rows cannot be redrawn, so leave out repeats=.")
        plan = training_rows(frame, train)
        plan.title = f"Validation set, {len(plan.train(0)):,} rows to train"
        return plan
    refuse_random_folds(models, "or give the training rows as train=")
    size = int(n * float(train) + 1e-9) if train < 1 else whole_number("train", train)
    if not 0 < size < n or train == 1:
        raise ArgumentError(
            f"train = {train} leaves no rows to train or none to test, out of {n:,}. "
            "Give a share such as 0.5."
        )
    tests = []
    for _ in range(repeats):
        held_out = np.ones(n, dtype=bool)
        held_out[without_replacement(stream, n, size)] = False
        tests.append(np.flatnonzero(held_out[rows]))
    title = f"Validation set, {size:,} rows to train"
    title += f", repeated {repeats} times" if repeats > 1 else ""
    plan = Holdouts(frame.n, np.concatenate(tests), np.array(list(map(len, tests))), title)
    plan.rounds, plan.is_random = np.arange(repeats) if repeats > 1 else None, True
    return plan
