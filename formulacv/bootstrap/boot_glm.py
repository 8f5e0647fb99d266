"""The bootstrap of a linear or generalized linear model, from its formula."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from formulacv.bootstrap.boot_fit import boot_fit
from formulacv.bootstrap.model_result import ModelBootstrap
from formulacv.core.model import Model
from formulacv.errors import ArgumentTypeError, FitWarning, warnings_once
from formulacv.keywords import explained
from formulacv.linalg.families import FamilyLike
from formulacv.models.linear.from_statsmodels import (
    check_coefficients_carry_over,
    clusters_of,
    is_statsmodels,
)
from formulacv.models.linear.inputs import model_from
from formulacv.user_data import Data, PerRow


@explained
def boot_glm(
    formula_or_fit: str | Model,
    data: Data | None = None,
    R: int = 999,
    method: str = "pairs",
    *,
    family: FamilyLike | None = None,
    link: str | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
    subset: PerRow | None = None,
    cluster: PerRow | None = None,
    strata: PerRow | None = None,
    block: int | None = None,
    wild: str = "rademacher",
    statistic: Callable[[Any], Any] | None = None,
    se_type: str | None = None,
    simple: bool = False,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ModelBootstrap:
    """Bootstrap the coefficients of a linear or generalized linear model.

    It is `boot_fit` of the model that `glm` fits.

    Parameters
    ----------
    formula_or_fit : str or fitted model
        A formula, one of our fits, or a statsmodels formula result, whose clusters carry over.
    data : DataFrame or dict, optional
        The data, if a formula is given.
    family, link, weights, offset, subset
        As in `glm`, if a formula is given.
    R, method, cluster, strata, block, wild, statistic, se_type, simple, seed, n_jobs, progress
        As in `boot_fit`.

    Returns
    -------
    ModelBootstrap
        As from `boot`, with `summary()` and each replicate's standard errors, `t_se`.

    Examples
    --------
    >>> summary(boot_glm("mpg ~ horsepower", load_data("Auto"), R=1000, seed=1))
    PAIRS BOOTSTRAP: mpg ~ horsepower
    1000 replicates of 392 rows
    <BLANKLINE>
    Standard errors :
                estimate classical    robust bootstrap
    (Intercept)  39.9359  0.717499  0.855829  0.843931
    horsepower   -0.1578  0.006446  0.007386  0.007367
    Robust errors are HC1
    """
    if isinstance(data, (int, np.integer)):
        raise ArgumentTypeError(f"the second argument is data. Write R={data}.")
    options: dict[str, Any] = {"family": family, "link": link, "weights": weights, "offset": offset}
    with warnings_once(FitWarning):
        own_clusters = clusters_of(formula_or_fit) if cluster is None else None
        if is_statsmodels(formula_or_fit):
            formula_or_fit = model_from(given := formula_or_fit, keeps_clusters=True)
            check_coefficients_carry_over(given, formula_or_fit)  # type: ignore[arg-type]
        fit = model_from(formula_or_fit, data, subset=subset, **options)
        if own_clusters is not None and fit is not formula_or_fit:
            raise ArgumentTypeError(
                "this fit's clusters are for its own data. Pass cluster= as well."
            )
        return boot_fit(
            fit,
            R,
            method,
            cluster=cluster if own_clusters is None else own_clusters,
            strata=strata,
            block=block,
            wild=wild,
            statistic=statistic,
            se_type=se_type,
            simple=simple,
            seed=seed,
            n_jobs=n_jobs,
            progress=progress,
        )
