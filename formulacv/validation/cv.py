"""Cross-validation of any fitted model."""

from functools import partial
from typing import Any

import numpy as np

from formulacv.arguments import choice, share, shown
from formulacv.core.costs import Cost, cost_for
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.errors import ArgumentTypeError, gathering_warnings, warn
from formulacv.formula.frame import Rows
from formulacv.keywords import explained
from formulacv.rng.stream import seeded
from formulacv.validation.fold_statistics import weighted_mean
from formulacv.validation.folds import make_plan
from formulacv.validation.held_out import learned_on_its_rows, predict_held_out
from formulacv.validation.result import CVResult

MOST_PREDICTIONS = 5 * 10**9


@explained
def cv(
    fit: Any,
    K: int | str = 10,
    *,
    folds: Any = None,
    cost: Any = None,
    repeats: int = 1,
    strata: Any = None,
    groups: Any = None,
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
        From `lm`, `glm`, `step`, `regsubsets`, `glmnet`, `cv_glmnet`, `pcr`, `plsr`, `screen`
        or `estimator`.
    K : int or "loo"
        The number of balanced folds, drawn as R's ``sample(rep(1:K, length = n))``.
    folds : optional
        Folds of your own: a label for each row, a column's name, a list of (train, test)
        positions, a scikit-learn splitter, or `rolling_origin`. They refer to the original rows.
    cost : str or callable, optional
        "mse", "rmse", "mae", "deviance", "log_loss", "brier", "misclassification", "auc" (which
        reports 1 - AUC), or ``cost(y, prediction)``. The default is "mse", "brier" for a binomial
        model and "misclassification" for a scikit-learn classifier.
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
    gaussian, 392 rows; method: fold downdating
    Mean squared error  18.8...
    """
    model = as_model(fit)
    chosen = cost_for(model, cost, share("threshold", threshold))
    choice("unseen", unseen, ("error", "average"))
    with seeded(seed) as stream:
        plan = make_plan(stream, model.frame, model.y, K, folds, repeats, strata, groups)
        return cross_validate(model, plan, chosen, unseen=unseen, n_jobs=n_jobs, progress=progress)


def as_model(fit: Any) -> Model:
    """`fit`, which must be one of our fitted models."""
    if isinstance(fit, Model):
        fit.frame.refuse_if_narrowed()
        return fit
    if isinstance(fit, str):
        remedy = "Fit the formula first, as in cv(lm(formula, data)), or use cv_glm."
    elif hasattr(fit, "get_params"):
        remedy = "Put a scikit-learn model behind a formula with estimator(formula, data, model)."
    else:
        remedy = "Fit one with lm or glm; cv_glm(data, fit) also takes a statsmodels result."
    raise ArgumentTypeError(f"expected a fitted formulacv model, not {shown(fit)}. {remedy}")


def cross_validate(
    model: Model, plan: Plan, cost: Any = None, *, adjust: bool = False, **options: Any
) -> CVResult:
    """Run `model` over `plan`; `options` are those of `predict_held_out`.

    With `adjust`, R's bias adjustment is computed in the same pass rather than on demand.
    """
    cost = cost_for(model, cost)
    held_out = predict_held_out(model, plan, cost_everywhere=cost if adjust else None, **options)
    fold_costs = cost.by_split(model.y[plan.tests], held_out.predictions, plan.bounds)
    return CVResult(
        model.recipe_formula,
        held_out.method,
        model.frame.dropped,
        cost.threshold,
        model.description,
        model.frame.row_count(),
        plan,
        cost,
        fold_costs,
        held_out.predictions,
        model.y.copy(),
        model.frame.index,
        model.candidates,
        model.classes,
        model.family is None,
        _adjustment(model, plan, cost, held_out.costs_everywhere)
        if adjust
        else partial(_adjustment_by_a_second_run, model, plan, cost, options),
    )


def has_closed_form(model: Model, cost: Cost) -> bool:
    """Whether a shortcut knows each fold's cost on all rows without predicting them."""
    linear = model.family is not None and model.family.is_least_squares
    return linear and cost.name in ("mse", "rmse") and model.frame.weights is None


def training_cost(model: Model, cost: Cost) -> np.ndarray:
    """The cost of each candidate on the model's own rows, before any root."""
    return cost.of(model.y, model.predict_rows(Rows(model.frame.matrix, model.frame.offset)))


def _adjustment(model: Model, plan: Plan, cost: Cost, costs_everywhere: Any) -> np.ndarray:
    whole = training_cost(learned_on_its_rows(model), cost)
    return whole - weighted_mean(costs_everywhere, plan.sizes)


def _adjustment_by_a_second_run(model: Model, plan: Plan, cost: Cost, options: Any) -> np.ndarray:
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
