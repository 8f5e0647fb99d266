"""Cross-validation of any fitted model."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from formulacv.arguments import choice
from formulacv.core.costs import Cost, CostFunction, refuse_a_score
from formulacv.core.model import Model, as_model
from formulacv.core.plans import Plan
from formulacv.errors import gathering_warnings, warn
from formulacv.keywords import explained
from formulacv.rng.stream import seeded
from formulacv.user_data import PerRow
from formulacv.validation import forecasts
from formulacv.validation.fold_statistics import weighted_mean
from formulacv.validation.folds import Folds, make_plan
from formulacv.validation.held_out import (
    learned_on_its_rows,
    predict_held_out,
    without_weightless_rows,
)
from formulacv.validation.result import CVResult

MOST_PREDICTIONS = 5 * 10**9


@explained
def cv(
    fit: Model,
    K: int | str = 10,
    *,
    folds: Folds | None = None,
    cost: str | CostFunction | Cost | None = None,
    repeats: int = 1,
    strata: PerRow | None = None,
    groups: PerRow | None = None,
    unseen: str = "error",
    threshold: float = 0.5,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CVResult:
    """Cross-validate a fitted model's whole recipe, selection and tuning included.

    Parameters
    ----------
    fit : fitted model
        Any `Model`. Rows of weight zero are left out, and copies of one row share a fold.
    K : int or "loo"
        The number of balanced folds, drawn as R's ``sample(rep(1:K, length = n))``.
    folds : optional
        Folds of your own: a label for each row, a column's name, a list of (train, test)
        positions, a scikit-learn splitter, or `rolling_origin`. They refer to the original rows.
    cost : str or callable, optional
        "mse", "rmse", "mae", "deviance", "log_loss", "brier", "misclassification", "auc" (which
        reports 1 - AUC), or ``cost(y, prediction)``. The default is the model's own: usually "mse",
        "brier" for a binomial model and "misclassification" for a classifier.
    repeats : int
        How many times to draw the folds.
    strata : str or vector, optional
        Classes to spread evenly over the folds.
    groups : str or vector, optional
        Groups to keep whole.
    unseen : {"error", "average"}
        What to do with a level that a training fold lacks. "average" gives it the average effect
        of the training levels, weighted by their frequency.
    threshold : float
        The probability above which a row is put in the second class.
    seed : int, optional
        Draw from a private stream with this seed.
    n_jobs : int, optional
        How many joblib workers to use; -1 is one for each core.
    progress : bool, optional
        Whether to show a bar. By default it appears after two seconds.

    Returns
    -------
    CVResult

    Examples
    --------
    >>> cv(lm("mpg ~ weight", load_data("Auto")), K=10, seed=2)
    10-fold cross-validation: mpg ~ weight
    gaussian, 392 rows
    Mean squared error  18.8...
    """
    model = without_weightless_rows(as_model(fit))
    chosen = model.cost(cost, threshold)
    choice("unseen", unseen, ("error", "average"))
    with seeded(seed) as stream:
        plan = make_plan(stream, [model], K, folds, repeats, strata, groups)
        return cross_validate(model, plan, chosen, unseen=unseen, n_jobs=n_jobs, progress=progress)


def cross_validate(
    model: Model,
    plan: Plan,
    cost: str | Cost | None = None,
    *,
    adjust: bool = False,
    **options: Any,
) -> CVResult:
    """Run `model` over `plan`; `options` are those of `predict_held_out`.

    With `adjust`, R's bias adjustment is computed in the same pass rather than on demand.
    """
    cost = model.cost(cost)
    if model.candidates is not None:
        refuse_a_score(cost, model.y, model.family is None)
    held_out = predict_held_out(model, plan, cost_everywhere=cost if adjust else None, **options)
    outputs = model.break_ties(held_out.outputs)
    adjustment: np.ndarray | Callable[[], np.ndarray]
    if adjust:
        adjustment = _adjustment(model, plan, cost, held_out.costs_everywhere)
    else:
        adjustment = partial(_adjustment_by_a_second_run, model, plan, cost, options)
    return CVResult(
        formula=model.recipe_formula,
        method=held_out.method,
        dropped=model.frame.dropped,
        threshold=cost.threshold,
        recipe=model.description,
        _row_count=model.frame.row_count(),
        _notes=forecasts.notes(model, plan),
        _model=model,
        _unseen=options.get("unseen", "error"),
        _plan=plan,
        _cost=cost,
        _fold_costs=cost.by_split(model.y[plan.tests], outputs, plan.bounds),
        _outputs=outputs,
        _y=model.y.copy(),
        _index=model.frame.index,
        _candidates=model.candidates,
        _simplest_is_last=model.simplest_is_last,
        _classes=model.classes,
        _adjustment=adjustment,
    )


def has_closed_form(model: Model, cost: Cost) -> bool:
    """Whether a shortcut knows each fold's cost on all rows without predicting them."""
    linear = model.family is not None and model.family.is_least_squares
    has_shortcut = type(model).shortcut is not Model.shortcut
    return has_shortcut and linear and cost.name in ("mse", "rmse") and model.frame.weights is None


def training_cost(model: Model, cost: Cost) -> np.ndarray:
    """The cost of each candidate on the model's own rows, before any root."""
    return cost.of(model.y, model.outputs(model.frame.own_rows))


def _adjustment(
    model: Model, plan: Plan, cost: Cost, costs_everywhere: np.ndarray | None
) -> np.ndarray:
    assert costs_everywhere is not None
    whole = training_cost(learned_on_its_rows(model), cost)
    return whole - weighted_mean(costs_everywhere, plan.sizes)


def _adjustment_by_a_second_run(
    model: Model, plan: Plan, cost: Cost, options: dict[str, Any]
) -> np.ndarray:
    unknown = np.full(1 if model.candidates is None else len(model.candidates), np.nan)
    # It assumes that the held-out rows are like all the others, as in a random split.
    if not plan.uses_every_row:
        return unknown
    if plan.n * len(plan) > MOST_PREDICTIONS and not has_closed_form(model, cost):
        warn(
            f"the adjusted error is NaN, since it would take {plan.n * len(plan):,} predictions. "
            "With so many folds it barely differs from the raw one."
        )
        return unknown
    with gathering_warnings():  # the first run gave them
        held_out = predict_held_out(model, plan, cost_everywhere=cost, **options)
        return _adjustment(model, plan, cost, held_out.costs_everywhere)
