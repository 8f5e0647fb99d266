"""`vif`: variance inflation, generalized as by Fox and Monette (1992), JASA 87(417)."""

from __future__ import annotations

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError, DataError, listing, warn
from formulacv.inference.parametric import ParametricModel, as_parametric
from formulacv.keywords import explained
from formulacv.results import labels


@explained
def vif(fit: ParametricModel) -> pd.Series | pd.DataFrame:
    """How much collinearity inflates the variance of each term's coefficients, as in R's car.

    Parameters
    ----------
    fit : model with parameters

    Returns
    -------
    pandas.Series or pandas.DataFrame
        If a term has several columns, as a factor does, a frame with `GVIF`, `Df` and
        ``GVIF^(1/(2*Df))``. The last is on the scale of a standard error.

    Examples
    --------
    >>> vif(lm("mpg ~ weight + horsepower + year", load_data("Auto"))).round(2).to_dict()
    {'weight': 4.01, 'horsepower': 4.39, 'year': 1.22}
    """
    fit = as_parametric(fit, "vif")
    names, design, formula = fit.coefficients.index, fit.frame.design, fit.frame.formula
    if fit.rank < len(names):
        raise DataError(
            f"the inflation is infinite, as {listing(names.delete(fit.estimated))} is collinear "
            "with earlier columns. Remove it."
        )
    term_of = dict(zip(design.names, design.assign))
    terms = np.array([term_of.get(name, 0) for name in names], dtype=int)
    present, sizes = np.unique(terms[terms > 0], return_counts=True)
    if len(present) < 2:
        raise ArgumentError(
            "vif needs a model of two or more terms, each with its own coefficients."
        )
    if not formula.intercept:
        warn("without an intercept, inflation is measured round zero and may mean little.")
    covariance, terms = fit.covariance().matrix[terms > 0][:, terms > 0], terms[terms > 0]
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    inverse = np.linalg.inv(correlation)
    blocks = (np.ix_(terms == term, terms == term) for term in present)
    factors = np.array([np.linalg.det(correlation[block] @ inverse[block]) for block in blocks])
    every = formula.term_labels()
    index = labels([every[term - 1] for term in present])
    if (sizes == 1).all():
        return pd.Series(factors, index)
    table = {"GVIF": factors, "Df": sizes, "GVIF^(1/(2*Df))": factors ** (0.5 / sizes)}
    return pd.DataFrame(table, index)
