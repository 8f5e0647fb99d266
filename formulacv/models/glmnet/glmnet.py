"""`glmnet`: ridge, the lasso and the elastic net."""

from __future__ import annotations

from collections.abc import Mapping

from numpy.typing import ArrayLike

from formulacv.core.predictors import Predictors
from formulacv.keywords import explained
from formulacv.linalg.families import FamilyLike
from formulacv.models.glmnet.model import Glmnet, fit_path
from formulacv.models.glmnet.options import read_arguments
from formulacv.user_data import Data, PerRow


@explained
def glmnet(
    x: str | ArrayLike | None = None,
    y: Data | ArrayLike | None = None,
    family: FamilyLike = "gaussian",
    *,
    formula: str | None = None,
    data: Data | None = None,
    alpha: float = 1,
    lambda_: ArrayLike | None = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    intercept: bool | None = None,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
    penalty_factor: ArrayLike | Mapping[str, float] | None = None,
    exclude: Predictors = None,
    lower_limits: ArrayLike | Mapping[str, float] | None = None,
    upper_limits: ArrayLike | Mapping[str, float] | None = None,
    dfmax: int | None = None,
    thresh: float = 1e-7,
    maxit: float = 100_000,
) -> Glmnet:
    """Fit ridge, the lasso or the elastic net along a path of penalties, as R's ``glmnet`` does.

    Call it as ``glmnet(formula, data)`` or ``glmnet(x, y)``.

    Parameters
    ----------
    x, y
        A matrix of predictors, without a column of ones, and the response.
    family : {"gaussian", "binomial", "poisson"}
    formula, data
        As in `lm`. They may also be given in the places of `x` and `y`.
    alpha : float
        1 is the lasso, 0 is ridge, and the elastic net lies between.
    lambda_ : float or list, optional
        The penalties, on glmnet's scale. By default there are up to `nlambda`, from the least
        that leaves no predictor in the lasso down to `lambda_min_ratio` times that (0.0001, or
        0.01 with more predictors than rows); the path ends early once the fit stops improving.
    nlambda : int
    lambda_min_ratio : float, optional
    standardize : bool
        Whether to penalise coefficients as if each column had a standard deviation of one.
        They are always reported in the data's units.
    intercept : bool, optional
        By default there is one, never penalised, unless the formula removes it.
    subset, weights, offset
        As in `lm`.
    penalty_factor : list or dict, optional
        Each predictor's multiple of the penalty; 0 keeps it in the model. A dict is keyed by the
        names of columns or of terms, and leaves the others at 1.
    exclude : list, optional
        Names, or positions from 0, of predictors to leave out.
    lower_limits, upper_limits : float, list or dict, optional
        Bounds on the coefficients, either side of zero.
    dfmax : int, optional
        End a default path once more predictors than this are in use.
    thresh : float
        As in R, coordinate descent stops once no update changes the objective by this share of
        the null deviance. On correlated columns that is short of the optimum, which
        ``thresh=1e-20, maxit=1e8`` reaches.
    maxit : int
        The most passes over the columns, for the whole path. It ends there, with a warning.

    Returns
    -------
    Glmnet

    Examples
    --------
    >>> fit = glmnet("Salary ~ .", load_data("Hitters"))
    >>> kept = coef(fit, s=120)
    >>> kept[kept != 0].round(2).to_dict()
    {'(Intercept)': 279.72, 'Hits': 0.88, 'Walks': 0.8, 'CRuns': 0.1, 'CRBI': 0.27}
    """
    return fit_path(*read_arguments(locals()))
