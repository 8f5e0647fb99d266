"""`regsubsets`: the best linear models of each size."""

from itertools import compress
from typing import Any

from formulacv.arguments import choice, flag, whole_number
from formulacv.core.predictors import marked_predictors, predictor_names
from formulacv.errors import ArgumentError, DataError, listing, warn
from formulacv.keywords import explained
from formulacv.models.candidates import frame_of
from formulacv.models.subsets.model import Recipe, SubsetsFit, fit_subsets
from formulacv.models.subsets.search import METHODS

MOST_NBEST = 1000


@explained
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
    names = predictor_names(frame)
    forced_in, forced_out = (
        marked_predictors(frame, force_in, "force_in"),
        marked_predictors(frame, force_out, "force_out"),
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
