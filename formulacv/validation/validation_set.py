"""The validation-set approach: one split into training and test rows, perhaps repeated."""

from numbers import Real
from typing import Any

import numpy as np

from formulacv.arguments import choice, share, whole_number
from formulacv.core.costs import cost_for
from formulacv.core.plans import Holdouts, Plan
from formulacv.errors import ArgumentError, FitWarning, warnings_once
from formulacv.formula.frame import ModelFrame
from formulacv.keywords import explained
from formulacv.models.linear.inputs import model_from
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import Stream, seeded
from formulacv.user_data import as_positions
from formulacv.validation.compare import judge
from formulacv.validation.contest import contestants, is_several, with_one_cost
from formulacv.validation.cv import cross_validate
from formulacv.validation.folds import repeat_count
from formulacv.validation.splits import listed_splits


@explained
def validation_set(
    formula_or_fit: Any,
    data: Any = None,
    train: Any = 0.5,
    repeats: int = 1,
    *,
    cost: Any = None,
    family: Any = None,
    link: str | None = None,
    weights: Any = None,
    unseen: str = "error",
    threshold: float = 0.5,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Any:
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
    glm_options = {"family": family, "link": link, "weights": weights}
    choice("unseen", unseen, ("error", "average"))
    options: Any = {"unseen": unseen, "n_jobs": n_jobs, "progress": progress}
    threshold = share("threshold", threshold)
    with seeded(seed) as stream, warnings_once(FitWarning):
        if is_several(formula_or_fit):
            models = contestants(formula_or_fit, data, **glm_options)
            plan = _plan(stream, next(iter(models.values())).frame, train, repeats)
            return judge(with_one_cost(models, cost, threshold, stream), plan, **options)
        model = model_from(formula_or_fit, data, **glm_options)
        plan = _plan(stream, model.frame, train, repeats)
        return cross_validate(model, plan, cost_for(model, cost, threshold), **options)


def _plan(stream: Stream, frame: ModelFrame, train: Any, repeats: int) -> Plan:
    n, repeats = frame.n, repeat_count(repeats, frame.n)
    if not isinstance(train, Real):
        if repeats > 1:
            raise ArgumentError("given training rows cannot be redrawn, so leave out repeats=.")
        rows = as_positions(train, frame.source.index, "train")
        rest = np.setdiff1d(np.arange(len(frame.source.index)), rows)
        plan = listed_splits(frame, [(np.sort(rows), rest)])
        plan.title = f"Validation set, {len(plan.train(0)):,} rows to train"
        return plan
    size = int(n * float(train) + 1e-9) if train < 1 else whole_number("train", train)
    if not 0 < size < n or train == 1:
        raise ArgumentError(
            f"train = {train} leaves no rows to train or none to test, out of {n:,}. "
            "Give a share such as 0.5."
        )
    tests = [np.delete(np.arange(n), without_replacement(stream, n, size)) for _ in range(repeats)]
    times = f", repeated {repeats} times" * (repeats > 1)
    title = f"Validation set, {size:,} rows to train{times}"
    plan = Holdouts(n, np.concatenate(tests), np.full(repeats, n - size), title)
    plan.rounds = np.arange(repeats) if repeats > 1 else None
    return plan
