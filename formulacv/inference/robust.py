"""`vcovHC`, `vcovCL` and `NeweyWest`: the covariances of R's sandwich package."""

from __future__ import annotations

import numpy as np
import pandas as pd

from formulacv.arguments import choice, flag, number, whole_number
from formulacv.errors import ArgumentError
from formulacv.inference.clustering import Clusters
from formulacv.inference.hac import newey_west
from formulacv.inference.parametric import ParametricModel, as_parametric
from formulacv.inference.sandwich import CLUSTERED_TYPES
from formulacv.inference.time_order import in_time_order
from formulacv.keywords import explained
from formulacv.linalg.threads import threads_for
from formulacv.user_data import PerRow


@explained
def vcovHC(fit: ParametricModel, type: str | None = None, **options: object) -> pd.DataFrame:
    """The covariance of a model's coefficients, robust to heteroskedasticity.

    Parameters
    ----------
    fit : model with parameters
    type : {"HC3", "const", "HC", "HC0", "HC1", "HC2", "HC4", "HC4m", "HC5"}, optional
        As in R's sandwich, the default is "HC3". "HC" and "HC0" are White's, and "HC1" is Stata's
        ``robust``.
    **options
        For a model that has a `vcovHC` of its own, as a panel model does.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> np.sqrt(np.diag(vcovHC(lm("mpg ~ horsepower", load_data("Auto"))))).round(4)
    array([0.8645, 0.0075])
    """
    given = options if type is None else {"type": type, **options}
    return explained(as_parametric(fit, "vcovHC").vcovHC)(**given)  # type: ignore[arg-type]


@explained
def vcovCL(
    fit: ParametricModel,
    cluster: Clusters | None = None,
    type: str | None = None,
    *,
    cadjust: bool = True,
    multi0: bool = False,
    fix: bool = False,
) -> pd.DataFrame:
    """The covariance of a model's coefficients, robust to correlation within clusters.

    Parameters
    ----------
    fit : model with parameters
    cluster : str, vector, or a list or frame of several, optional
        Such as ``"state"``, ``["state", "year"]`` or R's ``"~state + year"``. By default, each
        row is a cluster.
    type : {"HC0", "HC1", "HC2", "HC3"}, optional
        The default is "HC1" for an `lm`, and otherwise "HC0".
    cadjust : bool
        Whether to multiply by G / (G - 1), for G clusters.
    multi0 : bool
        With several ways, whether to subtract White's covariance for their intersection.
    fix : bool
        Whether to set negative eigenvalues to zero. Clustering in several ways can give them.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> fit = lm("mpg ~ horsepower", load_data("Auto"))
    >>> np.sqrt(np.diag(vcovCL(fit, "~year + cylinders"))).round(4)
    array([4.2778, 0.0299])
    """
    fit = as_parametric(fit, "vcovCL")
    kind = "HC0" if type == "HC" else choice("type", type or fit.clustered_type, CLUSTERED_TYPES)
    if cluster is not None:
        given = {"cadjust": (cadjust, True), "multi0": (multi0, False), "fix": (fix, False)}
        changed = {name: value for name, (value, usual) in given.items() if value is not usual}
        return fit.labelled(fit.covariance(kind, cluster, **changed))
    # With a cluster for each row, HC1 to HC3 hold the factor n / (n - 1) already.
    spread, factor = fit.covariance(kind), fit.nobs / (fit.nobs - 1)
    scale = factor ** (flag("cadjust", cadjust) - (kind != "HC0"))
    return fit.labelled(spread._replace(matrix=scale * spread.matrix))


@explained
def NeweyWest(
    fit: ParametricModel,
    lag: float | None = None,
    order_by: PerRow | None = None,
    prewhite: bool | int = True,
    adjust: bool = False,
) -> pd.DataFrame:
    """The covariance of a model's coefficients, robust to serial correlation as well.

    Parameters
    ----------
    fit : model with parameters
    lag : float, optional
        The last lag that has any weight. By default it is chosen from the data, as by Newey and
        West (1994); the printouts of `summary` and `coeftest` show it.
    order_by : str or vector, optional
        The time of each row. Without it the rows must be in order, as for `rolling_origin`.
    prewhite : bool or int
        The order of an autoregression that is taken out of the scores first. Textbooks and Stata
        use none.
    adjust : bool
        Whether to multiply by n / (n - k), as Stata does.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> fit = lm("Today ~ Lag1", load_data("Weekly"))
    >>> np.sqrt(np.diag(NeweyWest(fit, lag=4, prewhite=False))).round(4)
    array([0.0733, 0.0424])
    """
    fit = as_parametric(fit, "NeweyWest")
    fit.require_spare_rows()
    is_flag = isinstance(prewhite, (bool, np.bool_))
    order = int(prewhite) if is_flag else whole_number("prewhite", prewhite, 0)
    if order and fit.nobs - order <= order * fit.rank:
        raise ArgumentError(
            f"{fit.nobs} rows are too few to prewhiten {fit.rank} scores. Pass prewhite=False."
        )
    lag = None if lag is None else number("lag", lag, 0, 10**9)
    rows = in_time_order(fit.frame, order_by, "NeweyWest")
    with threads_for(fit.frame.n, fit.rank):
        guide = np.zeros(fit.frame.n) if lag is not None else fit.scores() @ _slopes(fit)
        matrix, lag = newey_west(fit.influence().take(rows, axis=0), guide[rows], lag, order)
    if flag("adjust", adjust):
        matrix *= fit.nobs / fit.df_residual
    source = f"Newey-West, lag {lag:g}" + ", prewhitened" * bool(order)
    return fit.labelled(fit.covariance(vcov=matrix)._replace(source=source))


def _slopes(fit: ParametricModel) -> np.ndarray:
    """Marks the estimates that the automatic lag should suit: all but the intercept."""
    is_slope = fit.coefficients.index[fit.estimated] != "(Intercept)"
    return is_slope if is_slope.any() else ~is_slope
