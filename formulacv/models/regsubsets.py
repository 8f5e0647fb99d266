"""`regsubsets`: the best linear models of each size."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, flag, shown, whole_number
from formulacv.engine.subsets import METHODS
from formulacv.errors import ArgumentError, DataError, did_you_mean, listing, warn
from formulacv.formula.frame import ModelFrame
from formulacv.models.candidates import frame_of
from formulacv.models.regsubsets_fit import Recipe, SubsetsFit, fit_subsets

MOST_NBEST = 1000


def regsubsets(
    formula: Any,
    data: Any = None,
    nvmax: int | None = None,
    method: str = "exhaustive",
    force_in: Any = None,
    force_out: Any = None,
    nbest: int = 1,
    *,
    subset: Any = None,
    weights: Any = None,
    intercept: bool = True,
    really_big: bool = False,
    progress: bool | None = None,
) -> SubsetsFit:
    """Find the linear models with the least RSS for each number of predictors, as R's leaps does.

    Each column of the design is a predictor, so a factor's dummies come and go one at a time;
    `step` keeps terms whole. `cv` of the result repeats the search in every fold.

    Parameters
    ----------
    formula, data
        A formula and its data, or a matrix of predictors and the response.
    nvmax : int, optional
        The most predictors in a model. The default is all of them, where R stops at 8.
    method : {"exhaustive", "forward", "backward", "seqrep"}
        "exhaustive" is exact, by branch and bound. "seqrep" is forward selection that also
        exchanges predictors. "forward" and "seqrep" allow more predictors than rows.
    force_in, force_out : optional
        Predictors to keep in, or out of, every model: names of columns or of whole terms,
        positions from 0 among the predictors, or a mask.
    nbest : int
        How many models of each size to keep.
    subset, weights : optional
        As in `lm`.
    intercept : bool
        Whether the models have an intercept, if the formula has one.
    really_big : bool
        Allow an exhaustive search of 50 to 300 predictors, which may never finish.
    progress : bool, optional
        Whether to show a bar. By default it appears after two seconds.

    Returns
    -------
    SubsetsFit

    Examples
    --------
    >>> fit = regsubsets("Salary ~ .", load_data("Hitters"))
    >>> int(summary(fit).bic.idxmin())
    6
    >>> coef(fit, id=2).round(3).to_dict()
    {'(Intercept)': -47.956, 'Hits': 3.301, 'CRBI': 0.69}
    """
    method = choice("method", method, METHODS)
    nbest = whole_number("nbest", nbest, 1, MOST_NBEST)
    frame = frame_of(formula, data, subset=subset, weights=weights)
    names = frame.design.names[frame.formula.intercept :]
    forced_in, forced_out = (
        _marked(frame, force_in, "force_in"),
        _marked(frame, force_out, "force_out"),
    )
    if (both := forced_in & forced_out).any():
        raise ArgumentError(
            f"{names[both.argmax()]!r} is in both force_in and force_out. Remove it from one."
        )
    if (forced_in | forced_out).all():
        raise ArgumentError("every predictor is forced in or out, so there is nothing to choose.")
    largest = len(names) if nvmax is None else whole_number("nvmax", nvmax)
    if largest <= forced_in.sum():
        raise ArgumentError(
            f"nvmax counts the {forced_in.sum()} predictors forced in, so it must be at least "
            f"{forced_in.sum() + 1}, not {nvmax}."
        )
    intercept = flag("intercept", intercept) and frame.formula.intercept
    recipe = Recipe(method, largest, nbest, intercept, names, forced_in, forced_out, really_big)
    fit = fit_subsets(frame, recipe, progress)
    if set(fit.collinear).issuperset(compress(names, ~(forced_in | forced_out))):
        raise DataError(
            "every predictor that is free to choose is constant or collinear in these rows: "
            f"{listing(fit.collinear)}. Add others."
        )
    if fit.collinear:
        warn(
            "left out of the search, as constant or collinear with earlier columns: "
            f"{listing(fit.collinear)}. Remove such columns from the formula."
        )
    return fit


def _marked(frame: ModelFrame, given: Any, argument: str) -> np.ndarray:
    """Which predictors an argument such as `force_in` names."""
    first = int(frame.formula.intercept)
    names, terms = frame.design.names[first:], frame.design.assign[first:]
    marked = np.zeros(len(names), dtype=bool)
    if given is None:
        return marked
    items = list(given) if pd.api.types.is_list_like(given) else [given]
    if items and all(isinstance(item, (bool, np.bool_)) for item in items):
        if len(items) != len(names):
            raise ArgumentError(
                f"{argument} is a mask of {len(items)} values, but there are {len(names)} "
                "predictors. Give one for each, or give names."
            )
        return np.array(items, dtype=bool)
    labels = frame.formula.term_labels()
    for item in items:
        if not isinstance(item, str):
            marked[whole_number(f"a position in {argument}", item, 0, len(names) - 1)] = True
        elif spelling := next((s for s in (item, f"`{item}`") if s in names or s in labels), None):
            whole_term = spelling not in names
            marked[terms == labels.index(spelling) + 1 if whole_term else names.index(spelling)] = (
                True
            )
        else:
            raise ArgumentError(
                f"{argument} names {shown(item)}, which is not a predictor of the model."
                + (did_you_mean(item, [*names, *labels]) or f" They are {listing(names)}.")
            )
    return marked
