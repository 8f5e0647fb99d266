"""`lm`, `glm` and `model_matrix`."""

from __future__ import annotations

import pandas as pd

from formulacv.core.model import Model
from formulacv.core.response import mention_oddities
from formulacv.errors import ArgumentTypeError
from formulacv.formula.building import model_frame
from formulacv.keywords import explained
from formulacv.linalg.families import GAUSSIAN, FamilyLike, family_of
from formulacv.models.linear.model import LinearModel, fit_linear
from formulacv.results import labels
from formulacv.user_data import Data, PerRow


@explained
def lm(
    formula: str,
    data: Data | None = None,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
) -> LinearModel:
    """Fit a linear model by least squares, as R's ``lm`` does.

    Parameters
    ----------
    formula : str
        An R or Patsy formula. Names are columns of `data`, or else the caller's variables.
    data : DataFrame or dict, optional
        A pandas or Polars frame. Rows with a missing value in the model are left out.
    subset : vector or str, optional
        Positions from 0, which may repeat; a mask; or a condition such as ``"x > 2"``. As in R,
        terms such as ``poly`` are still learned on all rows.
    weights, offset : str or vector, optional
        A column's name, an expression such as ``"1 / x"``, or a value for each row.

    Returns
    -------
    LinearModel

    Examples
    --------
    >>> coef(lm("mpg ~ horsepower", load_data("Auto"))).round(4).to_dict()
    {'(Intercept)': 39.9359, 'horsepower': -0.1578}
    """
    frame = model_frame(formula, data, subset=subset, weights=weights, offset=offset)
    return fit_linear(frame, GAUSSIAN, is_lm=True)


@explained
def glm(
    formula: str,
    data: Data | None = None,
    family: FamilyLike = "gaussian",
    link: str | None = None,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
) -> LinearModel:
    """Fit a generalized linear model, as R's ``glm`` does.

    Parameters
    ----------
    formula, data, subset, weights, offset
        As in `lm`.
    family : str or statsmodels family
        "gaussian", "binomial", "poisson", "Gamma", "inverse_gaussian", "quasibinomial" or
        "quasipoisson". A binomial response is two classes, of which the second is success; a
        proportion, with its trials as `weights`; or ``cbind(successes, failures)``.
    link : str, optional
        "identity", "log", "inverse", "sqrt" or "1/mu^2"; for a binomial model also "logit",
        "probit", "cloglog" or "cauchit". The default is the family's canonical link.

    Returns
    -------
    LinearModel

    Examples
    --------
    >>> fit = glm("default ~ balance", load_data("Default"), family="binomial")
    >>> coef(fit).round(4).to_dict()
    {'(Intercept)': -10.6513, 'balance': 0.0055}
    """
    if isinstance(data, str) and not isinstance(family, str):
        raise ArgumentTypeError("unlike in R, the data comes second: glm(formula, data, family).")
    chosen = family_of(family, link)
    frame = model_frame(formula, data, subset=subset, weights=weights, offset=offset)
    fit = fit_linear(frame, chosen, is_lm=False)
    mention_oddities(frame, chosen, fit.response)
    return fit


@explained
def model_matrix(formula: str | Model, data: Data | None = None) -> pd.DataFrame:
    """Build a formula's design matrix, as R's ``model.matrix`` does.

    Parameters
    ----------
    formula : str or fitted model
        The response is optional. A fitted model gives its own matrix or, with `data`, that of
        other rows on the same knots and levels.
    data : DataFrame or dict, optional

    Returns
    -------
    pandas.DataFrame
        The complete rows, with R's column names.

    Examples
    --------
    >>> model_matrix("~ ShelveLoc", load_data("Carseats")).head(2)
       (Intercept)  ShelveLocGood  ShelveLocMedium
    0          1.0            0.0              0.0
    1          1.0            1.0              0.0
    """
    if not isinstance(formula, Model):
        frame, data = model_frame(formula, data, needs_response=False), None
    else:
        frame = formula.frame
    if data is None:
        return pd.DataFrame(frame.matrix, frame.index, labels(frame.design.names), copy=True)
    rows, index = frame.new_rows(data)
    return pd.DataFrame(rows.matrix, index, frame.design.names)
