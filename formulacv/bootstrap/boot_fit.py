"""The bootstrap of any fitted model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from formulacv.arguments import choice, flag, whole_number
from formulacv.bootstrap.model_result import ModelBootstrap
from formulacv.bootstrap.record import Resampled
from formulacv.bootstrap.refits import Derived, Refits, StandardErrors
from formulacv.bootstrap.replicates import count_failures, run_replicates
from formulacv.bootstrap.resamples import replicate_count
from formulacv.bootstrap.schemes import MULTIPLIERS, SCHEMES, Blocks, Parametric, Scheme, Wild
from formulacv.bootstrap.units import Units
from formulacv.core.model import Model, as_model
from formulacv.errors import ArgumentError, gathering_warnings
from formulacv.formula.columns import sorted_codes
from formulacv.inference.parametric import ParametricModel
from formulacv.keywords import explained
from formulacv.rng.stream import seeded
from formulacv.user_data import PerRow

_OTHER_METHODS = {
    "block": "Give the blocks' length instead, as in block=8.",
    "cluster": "Pass cluster= as well.",
}


@explained
def boot_fit(
    fit: Model,
    R: int = 999,
    method: str = "pairs",
    *,
    cluster: PerRow | Literal[False] | None = None,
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
    """Bootstrap any fitted model, repeating its whole recipe on each replicate.

    Terms such as ``poly`` and ``ns`` keep the basis of the full fit, so every replicate estimates
    the same coefficients. Selection and tuning are repeated, and a column left out counts as 0.

    Parameters
    ----------
    fit : fitted model
        Its incomplete rows are dropped before any is drawn.
    R : int
        The number of replicates.
    method : {"pairs", "parametric", "residual", "wild"}
        Resample rows; simulate responses from the fitted family; or, for a gaussian model,
        resample the centred residuals or multiply each by a random number.
    cluster : str or sequence, optional
        For "pairs" and "wild": groups of rows that are drawn, or multiplied, together. For `plm`
        they are by default its units, and for `feols` its `cluster` or else its first effect;
        ``False`` draws single rows.
    strata : str or sequence, optional
        For "pairs" and "residual": resample within these groups.
    block : int, optional
        For "pairs" on a time series: draw runs of so many consecutive rows, as `tsboot` does; in a
        panel, of so many whole periods. Each row keeps its own lags.
    wild : {"rademacher", "mammen", "webb"}
        The multipliers. Webb's six values suit a dozen clusters or fewer.
    statistic : callable, optional
        ``statistic(fit)``, to bootstrap instead of the coefficients.
    se_type : {"const", "HC0", "HC1"}, optional
        The standard errors behind percentile-t intervals. The default is "HC1" for "pairs" and
        "wild", clustered if there are clusters, and "const" for the others.
    simple : bool
        Draw one resample after another, as a loop over `sample` and sandwich's ``vcovBS`` do,
        rather than all at once as `boot` does.
    seed, n_jobs, progress
        As in `boot`.

    Returns
    -------
    ModelBootstrap
        As from `boot`, with `summary()` and each replicate's standard errors, `t_se`.

    Examples
    --------
    >>> boot_fit(step(lm("mpg ~ weight + horsepower", load_data("Auto"))), R=50, seed=1).t.shape
    (50, 3)
    """
    R, kind = replicate_count(R), SCHEMES[choice("method", method, SCHEMES, _OTHER_METHODS)]
    default_type = "HC1" if kind.is_robust else "const"
    se_type = choice("se_type", se_type or default_type, ("const", "HC0", "HC1"))
    wild = choice("wild", str(wild).lower(), MULTIPLIERS)
    fit, simple = as_model(fit), flag("simple", simple)
    if isinstance(fit, ParametricModel) and not (fit.rank or fit.selects_columns):
        raise ArgumentError(f"{fit.formula} has no coefficients to bootstrap. Add a term.")
    remarks: list[str] = []
    if block is None:
        fit = fit.by_case()
        units = None if cluster is False else cluster
        if cluster is None and kind.is_robust and (own := fit.default_units):
            units, remarks = own.codes, [f"Each {own.name} is kept whole"]
        elif cluster is None and (panel := fit.frame.source.panel):
            remarks = [f"Rows are drawn singly; for whole units, pass cluster={panel.unit.name!r}"]
        scheme = _scheme(fit, kind, R, strata=strata, cluster=units, wild=wild, simple=simple)
    elif method == "pairs" and cluster is None and strata is None and not simple:
        scheme = _blocks(fit, R, block)
    else:
        raise ArgumentError(
            "block= draws runs of rows. Leave out method, cluster, strata and simple."
        )
    refits = Refits(scheme) if statistic is None else Derived(scheme, statistic)
    with seeded(seed) as stream:
        draws = scheme.draw(stream)
        refits.start(n_jobs)
        replicates = run_replicates(refits, draws, n_jobs=n_jobs, progress=progress)
    t0, notes = refits.layout.series(), [*_notes_on(fit), *scheme.notes(), *remarks]
    of_one_cluster = t0.index.isin(_effects_of_single_clusters(scheme))
    if of_one_cluster.any():
        replicates.t[:, of_one_cluster] = np.nan
        notes.append("A cluster's own effect cannot be resampled, and is NaN; the slopes are sound")
    has_errors = statistic is None and isinstance(fit, ParametricModel) and not fit.selects_columns
    has_errors &= block is None  # errors that ignore serial correlation cannot studentize blocks
    # Influence values come from leaving out rows, whichever way the replicates were made.
    source = Resampled(refits.by_rows(), scheme.resamples, exact=not kind.keeps_rows)
    return ModelBootstrap(
        t0=t0,
        t=replicates.t,
        failed=count_failures(replicates, np.where(of_one_cluster, np.nan, t0)),
        n=scheme.units.n,
        sim=method if block is None else scheme.resamples.sim,
        title=f"{scheme.name.upper()} BOOTSTRAP: {fit.recipe_formula}",
        notes=tuple(notes),
        source=None if kind is Parametric else source,
        fit=fit,
        se_type=se_type,
        _errors=StandardErrors(refits, se_type) if has_errors else None,
        _selects=statistic is None and fit.selects_columns,
    )


def _scheme(
    model: Model,
    kind: type[Scheme],
    R: int,
    *,
    strata: PerRow | None,
    cluster: PerRow | None,
    wild: str,
    simple: bool,
) -> Scheme:
    if cluster is not None and not kind.is_robust:
        raise ArgumentError(
            f'{kind.name} replicates ignore clusters. Use method="pairs" or "wild".'
        )
    if strata is not None and not kind.takes_strata:
        raise ArgumentError(f"{kind.name} replicates keep every row, so strata= does not apply.")
    if wild != "rademacher" and kind is not Wild:
        raise ArgumentError(f'wild={wild!r} goes with method="wild".')
    if kind.adds_errors and not model.has_additive_errors:
        raise ArgumentError(
            f"the {kind.name} bootstrap is for gaussian linear models. For this one "
            f"({model.description}) it would give responses unlike the real ones. "
            'Use method="pairs" or, for a glm, "parametric".'
        )
    frame, used, weights = model.frame, np.arange(model.frame.n), model.response.weights
    if kind.keeps_rows and weights is not None and not weights.all():
        used = np.flatnonzero(weights)  # a row of weight zero has no noise to resample
        with gathering_warnings():
            model = model.refit(frame.restricted(used))
    layers, clusters = (
        None if value is None else sorted_codes(frame.per_row(value, name).take(used), name)
        for name, value in (("strata", strata), ("cluster", cluster))
    )
    scheme = kind(model, Units(len(used), layers, clusters), R, simple)
    if isinstance(scheme, Wild):
        scheme.kind = wild
    return scheme


def _blocks(model: Model, R: int, length: int) -> Blocks:
    frame, periods = model.frame, None
    if (panel := frame.source.panel) is not None:
        periods = np.unique(panel.ticks[panel.time.codes[frame.rows]], return_inverse=True)[1]
    else:
        frame.source.refuse_unless_one_series("a block")
        if (np.diff(frame.rows) <= 0).any():
            raise ArgumentError("blocks need rows in time order, so subset must ascend.")
    units = Units(frame.n, None, periods)
    return Blocks(model, units, R, whole_number("block", length, 1, units.count - 1))


def _notes_on(fit: Model) -> list[str]:
    notes = []
    if fit.description != "gaussian":
        is_family = fit.description == str(fit.family)
        notes.append(f"{fit.description} family" if is_family else fit.description)
    if fit.selects_columns:
        notes.append("The selection is repeated; intervals after it can cover too seldom")
    if fit.frame.dropped:
        notes.append(f"{fit.frame.dropped:,} incomplete rows left out")
    return notes


def _effects_of_single_clusters(scheme: Scheme) -> list[str]:
    """The columns of a factor whose levels each lie in one cluster, with the intercept.

    Nearly every resample lacks some of them, and that is no failure.
    """
    frame, clusters = scheme.model.recipe_frame, scheme.units.clusters
    if clusters is None or scheme.keeps_rows:
        return []
    terms: set[int] = set()
    for variable, codes in zip(frame.design.factors(), frame.factor_codes()):
        if len(np.unique(codes * scheme.units.count + clusters)) == len(np.unique(codes)):
            terms |= {k + 1 for k, term in enumerate(frame.formula.terms) if term == (variable,)}
    own = np.isin(frame.design.assign, [0, *terms] if terms else [])
    return [] if own.all() else [name for name, is_own in zip(frame.design.names, own) if is_own]
