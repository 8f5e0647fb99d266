"""R's generic functions. Each calls the method of the same name."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from formulacv.core.model import Model
from formulacv.core.prediction import Predictions
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.keywords import explain, explained
from formulacv.results import Result
from formulacv.user_data import as_series, check_alignment


def _call(name: str, result: object, *arguments: Any, **options: Any) -> Any:
    method = getattr(result, name, None)
    if not callable(method):
        raise ArgumentTypeError(
            f"{name}() does not apply to this {type(result).__name__}. Give it a fitted model "
            "that has one, such as a result of lm or glm."
        )
    try:
        return method(*arguments, **options)
    except TypeError as error:
        explain(error, method, arguments, options)
        raise


def _refuse_several(name: str, *others: object) -> None:
    if any(isinstance(other, Model) for other in others):
        raise ArgumentError(f"{name} takes one model. For several, use compare([first, second]).")


def coef(fit: Result, *arguments: Any, **options: Any) -> pd.Series | pd.DataFrame:
    """The coefficients of a fitted model, under R's names.

    Parameters
    ----------
    fit : fitted model
    *arguments, **options
        Which candidate: `id` for `regsubsets`, `s` for `glmnet`, `ncomp` for `pcr` and `plsr`.

    Returns
    -------
    pandas.Series
        An aliased column has NaN.

    Examples
    --------
    >>> coef(lm("medv ~ lstat", load_data("Boston"))).round(3).tolist()
    [34.554, -0.95]
    """
    return _call("coef", fit, *arguments, **options)


def predict(fit: Result, *arguments: Any, **options: Any) -> Any:
    """Predict from a fitted model: ``predict(fit, newdata=None, ...)``.

    Parameters
    ----------
    fit : fitted model
    newdata : DataFrame or dict, optional
        By default, the rows that the model was fitted to.
    type : {"link", "response", "class", "terms"}
        The scale. As in R, a glm gives the linear predictor unless told otherwise. "terms" gives
        a column for each term, centred on the rows used, and the rest in ``attrs["constant"]``.
    interval : {"confidence", "prediction"}, optional
        Adds the columns `lwr` and `upr` at the confidence `level`, 0.95 by default.
    se_fit : bool
        Adds the column `se_fit`.
    threshold : float
        The probability above which ``type="class"`` gives the second class.
    vcov : matrix, function or bootstrap result, optional
        The covariance behind `interval` and `se_fit`, as in `summary`.

    Returns
    -------
    pandas.Series, or a DataFrame with `interval` or `se_fit`
        On the index of `newdata`, with NaN for an incomplete row.

    Examples
    --------
    >>> fit = lm("medv ~ lstat", load_data("Boston"))
    >>> predict(fit, {"lstat": [5, 10]}, interval="prediction").round(2)
         fit    lwr    upr
    0  29.80  17.57  42.04
    1  25.05  12.83  37.28
    """
    return _call("predict", fit, *arguments, **options)


def summary(fit: Result, *arguments: Any, **options: Any) -> Any:
    """Summarise a fitted model.

    Parameters
    ----------
    fit : fitted model
    type, cluster
        For a model with parameters, robust standard errors as in `vcov`.
    vcov : matrix, function or bootstrap result, optional
        Another covariance. Further keywords go to a function: ``vcov=NeweyWest, lag=4``.

    Returns
    -------
    A result that prints as R's does, with its figures as fields.

    Examples
    --------
    >>> round(summary(lm("medv ~ lstat", load_data("Boston"))).r_squared, 4)
    0.5441
    """
    return _call("summary", fit, *arguments, **options)


def vcov(fit: Result, *arguments: Any, **options: Any) -> pd.DataFrame:
    """The covariance matrix of a model's coefficients.

    Parameters
    ----------
    fit : model with parameters, or bootstrap result
    type : {"const", "HC0", "HC1", "HC2", "HC3", "HC4", "HC4m", "HC5"}
        Classical, or robust to heteroskedasticity as in `vcovHC`.
    cluster : str, vector or list of them, optional
        Clusters, as in `vcovCL`; the type is then HC1 for an lm and otherwise HC0, unless given.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> fit = lm("mpg ~ horsepower", load_data("Auto"))
    >>> np.sqrt(np.diag(vcov(fit, type="HC0"))).round(4)
    array([0.8536, 0.0074])
    """
    return _call("vcov", fit, *arguments, **options)


def confint(fit: Result, *arguments: Any, **options: Any) -> pd.DataFrame:
    """Confidence intervals for a model's coefficients or a bootstrap's statistics.

    Parameters
    ----------
    fit : model with parameters, or bootstrap result
        As in R, a glm gets profile-likelihood intervals.
    parm : str, int or list, optional
        Which coefficients.
    level : float
        The confidence, 0.95 by default.
    type, cluster, vcov
        Wald intervals from other errors, as in `summary`. For a bootstrap, the kind of interval.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> confint(lm("medv ~ lstat", load_data("Boston"))).round(3)
                  2.5 %  97.5 %
    (Intercept)  33.448  35.659
    lstat        -1.026  -0.874
    """
    return _call("confint", fit, *arguments, **options)


def fitted(fit: Model, *arguments: Any, **options: Any) -> Predictions:
    """The fitted means of the rows that a model used.

    Parameters
    ----------
    fit : fitted model

    Returns
    -------
    pandas.Series

    Examples
    --------
    >>> fitted(lm("medv ~ lstat", load_data("Boston"))).head(2).round(2).tolist()
    [29.82, 25.87]
    """
    return _call("fitted", fit, *arguments, **options)


def residuals(fit: Model, *arguments: Any, **options: Any) -> Predictions:
    """The residuals of the rows that a model used. `resid` is the same function.

    Parameters
    ----------
    fit : fitted model
    type : {"response", "deviance", "pearson", "working"}, optional
        As in R, the default is "response" for an lm and "deviance" for a glm.

    Returns
    -------
    pandas.Series

    Examples
    --------
    >>> residuals(lm("medv ~ lstat", load_data("Boston"))).head(2).round(2).tolist()
    [-5.82, -4.27]
    """
    return _call("residuals", fit, *arguments, **options)


resid = residuals


def plot(result: object, *arguments: Any, **options: Any) -> Any:
    """Draw a result with matplotlib; or, as ``plot(x, y)``, a scatter of two vectors.

    Parameters
    ----------
    result : any result with a `plot` method
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes, or an array of them

    Examples
    --------
    >>> plot(cv(lm("medv ~ lstat", load_data("Boston")))).get_xlabel()
    'Fold'
    """
    if arguments and all(
        isinstance(v, (pd.Series, np.ndarray, list, range)) for v in (result, arguments[0])
    ):
        return _scatter(result, *arguments, **options)
    if isinstance(result, (pd.Series, pd.DataFrame)) and options.get("ax") is None:
        from formulacv.plots.style import axes_for

        options["ax"] = axes_for(None)  # pandas would draw over the last plot
    return _call("plot", result, *arguments, **options)


@explained
def _scatter(
    x: Any, y: Any, ax: Any = None, xlab: str | None = None, ylab: str | None = None, col: str = ""
) -> Any:
    from formulacv.plots.diagnostics import scatter

    across, up = as_series(x, "x"), as_series(y, "y")
    check_alignment(y if isinstance(x, pd.Series) else up.array, across.index, "y")
    x_label, y_label = (given or str(v.name or "") for given, v in ((xlab, across), (ylab, up)))
    return scatter(ax, across.to_numpy(), up.to_numpy(), x_label, y_label, col)


def logLik(fit: Model) -> float:
    """The log-likelihood of a model, as R defines it.

    Parameters
    ----------
    fit : LinearModel

    Returns
    -------
    float

    Examples
    --------
    >>> round(logLik(lm("medv ~ lstat", load_data("Boston"))), 2)
    -1641.49
    """
    return _call("logLik", fit)


def AIC(fit: Model, k: float = 2, *others: Model) -> float:
    """Akaike's information criterion. As in R, an estimated dispersion counts as a parameter.

    Parameters
    ----------
    fit : LinearModel
        For several models, use `compare`.
    k : float
        The penalty for each parameter.

    Returns
    -------
    float

    Examples
    --------
    >>> round(AIC(lm("medv ~ lstat", load_data("Boston"))), 2)
    3288.97
    """
    _refuse_several("AIC", k, *others)
    return _call("AIC", fit, k)


def BIC(fit: Model, *others: Model) -> float:
    """Schwarz's Bayesian information criterion, on the scale of `AIC`.

    Parameters
    ----------
    fit : LinearModel

    Returns
    -------
    float

    Examples
    --------
    >>> round(BIC(lm("medv ~ lstat", load_data("Boston"))), 2)
    3301.65
    """
    _refuse_several("BIC", *others)
    return _call("BIC", fit)


def hatvalues(fit: Model) -> pd.Series:
    """The leverage of each row that a model used.

    Parameters
    ----------
    fit : LinearModel

    Returns
    -------
    pandas.Series

    Examples
    --------
    >>> int(hatvalues(lm("medv ~ lstat", load_data("Boston"))).idxmax())
    374
    """
    return _call("hatvalues", fit)


def update(fit: Model, formula: str | None = None, **changes: Any) -> Model:
    """Run a model's recipe again, with a changed formula or other arguments.

    A search or a choice of penalties is repeated. Names in the new text have their present values,
    and those in terms that are kept have the values that they had.

    Parameters
    ----------
    fit : fitted model
    formula : str, optional
        A dot stands for the old formula's side, as in ``". ~ . + age"``.
    **changes
        New values for `data`, `subset`, `weights`, `offset`, or the model's own settings, such as
        `family`, `link`, `tau`, `alpha`, `nvmax` or `ncomp`.

    Returns
    -------
    A fitted model of the same kind

    Examples
    --------
    >>> update(lm("medv ~ lstat + rm", load_data("Boston")), "log(.) ~ . - rm + age").formula
    'log(medv) ~ lstat + age'
    """
    return _call("update", fit, formula, **changes)


@explained
def simulate(fit: Model, nsim: int = 1, seed: int | None = None) -> pd.DataFrame:
    """Draw responses from a fitted `lm` or `glm`, as R's ``simulate`` does.

    Parameters
    ----------
    fit : fitted model
    nsim : int
        How many responses; with the rows, at most 100,000,000 values.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    pandas.DataFrame
        A column for each, on the rows used. Classes keep their labels, and
        ``cbind(successes, failures)`` gives the successes.

    Examples
    --------
    >>> simulate(lm("mpg ~ weight", load_data("Auto")), 2, seed=1).head(2).round(2)
       sim_1  sim_2
    0  16.71  24.15
    1  18.77  19.30
    """
    return _call("simulate", fit, nsim, seed)
