"""Compares models on the same rows and folds."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, share
from formulacv.core.costs import Cost, CostFunction
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.core.response import coded_response
from formulacv.errors import DataError, FitWarning, warnings_once
from formulacv.formula.values import as_factor, is_missing, label, take
from formulacv.keywords import explained
from formulacv.linalg.families import FamilyLike
from formulacv.models.linear.model import LinearModel
from formulacv.models.linear.summary import r_squared
from formulacv.rng.stream import seeded
from formulacv.user_data import Data, PerRow
from formulacv.validation.comparison import Comparison
from formulacv.validation.contest import Contestants, contestants, with_one_cost
from formulacv.validation.cv import cross_validate, training_cost
from formulacv.validation.folds import Folds, make_plan


@explained
def compare(
    formulas_or_fits: Contestants,
    data: Data | None = None,
    K: int | str = 10,
    *,
    folds: Folds | None = None,
    cost: str | CostFunction | None = None,
    repeats: int = 1,
    strata: PerRow | None = None,
    groups: PerRow | None = None,
    test: Data | None = None,
    family: FamilyLike | None = None,
    link: str | None = None,
    weights: PerRow | None = None,
    unseen: str = "error",
    threshold: float = 0.5,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Tabulate cross-validation beside Cp, AIC, BIC and adjusted R², on the same rows and folds.

    Parameters
    ----------
    formulas_or_fits : list or dict
        Formulas and fitted models of any kind, all with one response. A row that any of them
        finds incomplete is left out for all. A model with several candidates (`regsubsets`,
        `glmnet`, `pcr`) picks one by ten-fold cross-validation inside each training fold.
    data : DataFrame or dict, optional
        Needed for formulas. Fitted models are refitted to it.
    test : DataFrame or dict, optional
        A real test set, which adds the column `test`.
    family, link, weights
        As in `glm`, for the formulas.
    K, folds, cost, repeats, strata, groups, unseen, threshold, seed, n_jobs, progress
        As in `cv`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> degrees = {d: f"mpg ~ poly(horsepower, {d})" for d in range(1, 6)}
    >>> result = compare(degrees, load_data("Auto"), K="loo")
    >>> result.best, result.best_1se
    (5, 2)
    """
    choice("unseen", unseen, ("error", "average"))
    with seeded(seed) as stream, warnings_once(FitWarning):
        models = contestants(
            formulas_or_fits, data, groups is not None, family=family, link=link, weights=weights
        )
        plan = make_plan(stream, list(models.values()), K, folds, repeats, strata, groups)
        entries = with_one_cost(models, cost, share("threshold", threshold), stream)
        return judge(entries, plan, test, unseen=unseen, n_jobs=n_jobs, progress=progress)


def judge(
    entries: dict[Hashable, tuple[Model, Cost]],
    plan: Plan,
    test: Data | None = None,
    **options: Any,
) -> Comparison:
    """Run every model over one plan; `options` are those of `cross_validate`."""
    pairs = list(entries.values())
    columns: dict[str, Any] = {
        "train": [cost.rooted(training_cost(model, cost))[0] for model, cost in pairs]
    }
    if test is not None:
        columns["test"] = _test_costs(pairs, test, options["unseen"])
    columns |= _criteria([model for model, _ in pairs])
    results = {
        name: cross_validate(m, plan, cost, **options) for name, (m, cost) in entries.items()
    }
    names = pd.Index(list(entries), name="model", tupleize_cols=False)
    return Comparison.of(results, pd.DataFrame(columns, names), pairs[0][0].frame.row_count())


def _criteria(models: list[Model]) -> dict[str, np.ndarray]:
    """Cp, AIC, BIC and adjusted R², each left blank where the models' values do not compare."""
    columns = {name: np.full(len(models), np.nan) for name in ("cp", "aic", "bic", "adjr2", "df")}
    for k, model in enumerate(models):
        columns["df"][k] = getattr(model, "rank", np.nan)
    likely = {k: model for k, model in enumerate(models) if model.has_true_likelihood}
    if not _all_equal(fit.response.weights for fit in likely.values()):
        return columns
    # A probability of counts and a density of measurements are on different scales.
    if len({getattr(fit.family, "has_dispersion", False) for fit in likely.values()}) == 1:
        for k, fit in likely.items():
            columns["aic"][k], columns["bic"][k] = fit.AIC(), fit.BIC()
    linear = {k: fit for k, fit in likely.items() if isinstance(fit, LinearModel)}
    squares = {k: fit for k, fit in linear.items() if fit.family.is_least_squares}
    variance = (
        max(squares.values(), key=lambda fit: (fit.rank, -fit.deviance)).dispersion
        if squares
        else 0
    )
    # Without an intercept, R² is measured round zero and Cp counts one coefficient more.
    centred = {k: fit for k, fit in squares.items() if fit.frame.formula.intercept} or squares
    same_total = _all_equal(fit.frame.offset for fit in centred.values())
    for k, fit in centred.items():
        predictors = fit.rank - fit.frame.formula.intercept
        columns["cp"][k] = (fit.deviance + 2 * predictors * variance) / fit.nobs
        columns["adjr2"][k] = r_squared(fit)[1] if same_total else np.nan
    return columns


def _all_equal(vectors: Iterable[np.ndarray | None]) -> bool:
    return all(a is b or np.array_equal(a, b) for a, b in pairwise(vectors))  # type: ignore[arg-type]


def _test_costs(pairs: list[tuple[Model, Cost]], test: Data, unseen: str) -> list[float]:
    built = [model.frame.new_rows(test, unseen)[0] for model, _ in pairs]
    responses = [model.frame.new_response(test) for model, _ in pairs]
    gaps = [*map(is_missing, responses), *(np.isnan(rows.matrix).any(axis=1) for rows in built)]
    kept = np.flatnonzero(~np.logical_or.reduce(gaps))
    if not len(kept):
        raise DataError("test has no complete row. It needs the response and every predictor.")
    costs = []
    for (model, cost), rows, response in zip(pairs, built, responses):
        value = take(response, kept)
        if model.family is None:
            y = as_factor(value).codes_in(tuple(map(label, model.classes or ())))
            if y.min() < 0:
                raise DataError(
                    f"test has a class that the models never saw; they know {model.classes}."
                )
        else:
            y = coded_response(value, model.frame.response_name, None, model.family).y
        outputs = model.break_ties(model.outputs(rows.take(kept)))
        costs.append(cost.rooted(cost.of(y, outputs))[0])
    return costs
