"""`feols` and `fixef`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from formulacv.arguments import choice, shown
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.formula.absorbing import key_names
from formulacv.formula.building import panel_frame
from formulacv.formula.formula import parsed
from formulacv.formula.source import Source
from formulacv.inference.clustering import Clusters
from formulacv.keywords import explained
from formulacv.models.panel.errors import Errors, named_keys
from formulacv.models.panel.fit import PanelFit
from formulacv.models.panel.fixed_effects import FixedEffectsModel, absorb
from formulacv.user_data import Data, PerRow


@explained
def feols(
    formula: str,
    data: Data,
    vcov: str | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
    subset: PerRow | None = None,
    *,
    cluster: Clusters | None = None,
    panel_id: str | Sequence[str] | None = None,
    fixef_rm: str = "singleton",
) -> FixedEffectsModel:
    """Fit a linear model with absorbed fixed effects, as ``feols`` of R's fixest package does.

    Parameters
    ----------
    formula : str
        ``"y ~ x | unit + year | endogenous ~ instrument"``, where either bar may be left out.
        Effects are columns or levels of the index; ``state^year`` has one for each pair. Among the
        regressors, ``x^2`` is a square.
    data : DataFrame or dict
    vcov : {"iid", "hetero", "cluster", "twoway"} or str, optional
        The standard errors of `summary` and every test. "cluster" is by the panel's unit or else
        the first effect, and ``"~state"`` names the clusters.
    weights, offset, subset
        As in `lm`.
    cluster : str, vector, or a list of them, optional
        Cluster the errors, with fixest's small-sample factors.
    panel_id : [unit, time], optional
        What lags and `rolling_origin` follow. A two-level index does as well.
    fixef_rm : {"singleton", "none"}
        Whether to remove rows that are alone in a group, which say nothing about the slopes.

    Returns
    -------
    FixedEffectsModel
        A regressor that the effects absorb is dropped, with a warning that names it.

    Examples
    --------
    >>> fit = feols("invest ~ value + capital | firm + year", load_data("Grunfeld"), cluster="firm")
    >>> summary(fit).coefficients.iloc[:, :2].round(4)
             Estimate  Std. Error
    value      0.1167      0.0115
    capital    0.3514      0.0479
    """
    parsed(formula)  # first, in case the data was given first
    choice("fixef_rm", fixef_rm, ("singleton", "singletons", "perfect_fit", "none"))
    keys = () if panel_id is None else key_names(panel_id, "panel_id")
    if len(keys) not in (0, 2):
        raise ArgumentError(f"panel_id must name a unit and a time, not {shown(panel_id)}.")
    source = Source(data, panel_keys=keys)
    named = named_keys(source, cluster, vcov)
    frame = panel_frame(formula, source, True, named, subset=subset, weights=weights, offset=offset)
    return absorb(frame, Errors.read(frame, vcov, cluster), fixef_rm != "none")


def fixef(fit: PanelFit, *arguments: Any, **options: Any) -> dict[str, pd.Series] | pd.Series:
    """The fixed effects of a fit by `feols`, or by `plm` with ``model="within"``.

    Parameters
    ----------
    fit : FixedEffectsModel or PanelModel
    effect : {"individual", "time"}, optional
        For `plm`: which set of a two-way model.
    type : {"level", "dfirst", "dmean"}
        For `plm`: as they are, less the first, or less their mean.

    Returns
    -------
    dict of pandas.Series for `feols`, and one Series for `plm`
        As in fixest, each set after the first has the first row's level as its reference.

    Examples
    --------
    >>> fixef(feols("invest ~ value | firm", load_data("Grunfeld")))["firm"].head(2).round(1)
    firm
    General Motors   -214.7
    US Steel           36.1
    dtype: float64
    """
    if not isinstance(fit, PanelFit):
        raise ArgumentTypeError(f"fixef takes a fit by feols or plm, not {shown(fit)}.")
    return explained(fit.fixef)(*arguments, **options)  # type: ignore[attr-defined]
