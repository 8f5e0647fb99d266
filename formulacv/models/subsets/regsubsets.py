"""`regsubsets`: the best linear models of each size."""

from __future__ import annotations

from itertools import compress

from numpy.typing import ArrayLike

from formulacv.core.predictors import Predictors
from formulacv.errors import DataError, listing, warn
from formulacv.keywords import explained
from formulacv.models.candidates import frame_of
from formulacv.models.subsets.model import SubsetsFit, fit_subsets
from formulacv.models.subsets.options import SubsetsOptions
from formulacv.user_data import Data, PerRow


@explained
def regsubsets(
    formula: str | ArrayLike,
    data: Data | ArrayLike | None = None,
    nvmax: int | None = None,
    method: str = "exhaustive",
    force_in: Predictors = None,
    force_out: Predictors = None,
    nbest: int = 1,
    *,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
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
    frame = frame_of(formula, data, subset=subset, weights=weights)
    given = {"nvmax": nvmax, "method": method, "force_in": force_in, "force_out": force_out}
    given |= {"nbest": nbest, "intercept": intercept, "really_big": really_big}
    options = SubsetsOptions.read(frame, given)
    fit, free = fit_subsets(frame, options, progress), ~(options.forced_in | options.forced_out)
    if set(fit.collinear).issuperset(compress(options.predictors, free)):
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
