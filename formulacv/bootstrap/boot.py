"""The bootstrap of any statistic."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, shown
from formulacv.bootstrap.data import copy_of, same_data
from formulacv.bootstrap.influence_values import by_derivative, by_omission
from formulacv.bootstrap.predictions import (
    PredictingStatistic,
    draw_predictions,
    prediction_counts,
    with_predictions,
)
from formulacv.bootstrap.record import Resampled
from formulacv.bootstrap.replicates import Replicates, count_failures, run_replicates
from formulacv.bootstrap.resamples import Draws, Resamples, replicate_counts
from formulacv.bootstrap.result import Bootstrap
from formulacv.bootstrap.signatures import positional_room, refuse_shared_name
from formulacv.bootstrap.statistic import RowStatistic, UserStatistic
from formulacv.bootstrap.vectors import per_unit
from formulacv.bootstrap.weighted_resamples import WeightedResamples, as_chances
from formulacv.errors import ArgumentError, counted, warn
from formulacv.formula.source import Source
from formulacv.keywords import explained
from formulacv.rng.stream import seeded
from formulacv.user_data import PerRow, check_alignment

_TITLES = {
    "ordinary": "ORDINARY NONPARAMETRIC BOOTSTRAP",
    "balanced": "BALANCED BOOTSTRAP",
    "permutation": "DATA PERMUTATION",
    "antithetic": "ANTITHETIC BOOTSTRAP",
    "parametric": "PARAMETRIC BOOTSTRAP",
}


@explained
def boot(
    data: object,
    statistic: Callable[..., Any],
    R: int | Sequence[int],
    sim: str = "ordinary",
    stype: str = "i",
    strata: PerRow | None = None,
    L: ArrayLike | None = None,
    m: int | Sequence[int] | None = None,
    weights: ArrayLike | None = None,
    ran_gen: Callable[..., object] | None = None,
    mle: object = None,
    simple: bool = False,
    *,
    cluster: PerRow | None = None,
    relabel: bool | None = None,
    vectorized: bool = False,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> Bootstrap:
    """Bootstrap any statistic, with the resamples that R's ``boot`` draws.

    Parameters
    ----------
    data : DataFrame, Series, array, list or dict of arrays
        Its rows are resampled. The statistic sees pandas data on a fresh RangeIndex, a list as
        an array, a dict of columns or a Polars frame as a pandas frame, and numbers in 64 bits.
    statistic : callable
        ``statistic(data, index)``, or ``statistic(resample)`` if it has one required parameter.
        It returns one number or several; those in a Series or dict are matched by label.
    R : int or sequence of int
        The number of replicates, at most 10,000,000; or a number for each row of `weights`.
    sim : {"ordinary", "balanced", "permutation", "antithetic", "parametric"}
        The kind of resampling.
    stype : {"i", "f", "w"}
        The statistic's second argument: positions, frequencies, or weights that sum to one.
    strata : str or sequence, optional
        Resample within these groups.
    L : sequence of float, optional
        For ``sim="antithetic"``: each row's influence. By default, on the first statistic.
    m : int or sequence of int, optional
        Draw this many more positions for each replicate, in all or from each stratum, and pass
        them as the statistic's third argument. They pick the errors of new cases to predict.
    weights : str, sequence or matrix, optional
        Importance weights: each row's chance of being drawn, or several rows of such chances.
        Bias, standard errors and intervals are reweighted to equal chances, so these are not
        survey weights.
    ran_gen, mle : callable and any value, optional
        For ``sim="parametric"``: ``ran_gen(data, mle)`` simulates a data set. It may omit `mle`.
        Without `ran_gen` the statistic gets the data itself, and must do the simulating.
    simple : bool
        Draw each resample when it is needed. This saves memory and gives other resamples.
    cluster : str or sequence, optional
        Resample whole groups.
    relabel : bool, optional
        Whether each drawn copy of a cluster gets a fresh id in the column `cluster`. By default
        it does, unless the statistic depends on how clusters are named; then you must choose.
    vectorized : bool
        Pass a block of replicates at once, one a row; the statistic returns one result a row.
    seed : int, optional
        Draw from a private stream with this seed.
    n_jobs : int, optional
        The number of joblib workers; -1 uses every core.
    progress : bool, optional
        Show a progress bar. By default one appears after two seconds.
    **kwargs
        Passed on to the statistic.

    Returns
    -------
    Bootstrap
        With `t0`, `t`, `bias`, `se`, `failed` and `confint()`.

    Examples
    --------
    >>> def alpha(d, i):
    ...     s = np.cov(d.X[i], d.Y[i])
    ...     return (s[1, 1] - s[0, 1]) / (s[0, 0] + s[1, 1] - 2 * s[0, 1])
    >>> boot(load_data("Portfolio"), alpha, R=1000, seed=7)
    ORDINARY NONPARAMETRIC BOOTSTRAP
    1000 replicates of 100 rows
    <BLANKLINE>
    Bootstrap Statistics :
          original         bias  std. error
    t1*  0.5758321  0.001006499  0.08978204
    """
    batches, sim = replicate_counts(R), choice("sim", sim, _TITLES)
    stype, counts = choice("stype", stype, ("i", "f", "w")), prediction_counts(m)
    running = {"n_jobs": n_jobs, "progress": progress}
    for name, value in (("weights", weights), ("m", m)):
        if value is not None:
            refuse_shared_name(statistic, name, stype)
    if weights is not None and sim not in ("ordinary", "balanced"):
        raise ArgumentError(f'weights need sim="ordinary" or "balanced", not {sim!r}.')
    if weights is None and len(batches) > 1:
        raise ArgumentError("several values of R need weights, with a row for each. Or give one R.")
    if counts and (sim != "ordinary" or cluster is not None or vectorized):
        raise ArgumentError('m needs sim="ordinary", and takes no cluster or vectorized.')
    if sim == "parametric":
        if strata is not None or cluster is not None or vectorized:
            raise ArgumentError(
                'sim="parametric" leaves the resampling to ran_gen, so it takes no strata, '
                "cluster or vectorized."
            )
        with seeded(seed):
            whole = UserStatistic(statistic, data, kwargs)
            return _parametric(whole, batches[0], ran_gen, mle, running)
    if ran_gen is not None or mle is not None:
        raise ArgumentError('ran_gen and mle are for sim="parametric". Add that, or drop them.')
    if sim == "permutation" and (stype != "i" or cluster is not None):
        raise ArgumentError(
            'sim="permutation" reorders rows, so it needs stype="i" and takes no cluster. To '
            "permute within groups, pass them as strata."
        )
    if simple and (sim != "ordinary" or stype != "i" or counts):
        warn('simple=True is ignored, as in R, unless sim="ordinary", stype="i" and m=0.')
        simple = False
    of_rows = (PredictingStatistic if counts else RowStatistic)(
        statistic,
        data,
        kwargs,
        strata=strata,
        cluster=cluster,
        relabel=relabel,
        stype=stype,
        vectorized=vectorized,
    )
    if isinstance(of_rows, PredictingStatistic):
        of_rows.width = sum(counts)
    of_rows.keeps_rows_whole = sim != "permutation"
    if L is not None and cluster is None and of_rows.given_labels is not None:
        check_alignment(L, of_rows.given_labels, "L")  # type: ignore[arg-type]
    if weights is None:
        resamples = Resamples(of_rows.units, batches[0], sim, bool(simple))
    else:
        resamples = _weighted(of_rows, weights, batches, sim, bool(simple))
    with seeded(seed) as stream:
        if sim == "antithetic":
            of_rows.begin(of_rows.original, n_jobs)
            resamples.influence = _influence(of_rows, L)
        draws = resamples.draw(stream)
        if counts:
            resamples.predictions = draw_predictions(stream, of_rows.units, resamples.R, counts)
            draws = with_predictions(draws, resamples.predictions, of_rows.n)
        if sim != "antithetic":
            of_rows.begin(of_rows.original, n_jobs)
        replicates = run_replicates(of_rows, draws, n_jobs=n_jobs, progress=progress)
    return Bootstrap(**resampled_fields(of_rows, resamples, replicates))


def resampled_fields(
    of_rows: RowStatistic, resamples: Resamples, replicates: Replicates
) -> dict[str, Any]:
    """The fields of a `Bootstrap` of resampled rows, after any warning about its replicates."""
    failed, sim = count_failures(replicates, of_rows.layout.t0), resamples.sim
    if sim != "permutation":
        of_rows.warn_if_constant(replicates.t)
    elif resamples.R > 1 and np.allclose(replicates.t, of_rows.layout.t0, rtol=1e-12, atol=0):
        warn(
            "no permutation changes the statistic. Apply the index to one variable only, as in "
            "np.corrcoef(d.x[i], d.y)."
        )
    title = _TITLES[sim]
    if isinstance(resamples, WeightedResamples):
        title = "BALANCED WEIGHTED BOOTSTRAP" if sim == "balanced" else "WEIGHTED BOOTSTRAP"
    if of_rows.units.stratified:
        title = "STRATIFIED " + title.removeprefix("ORDINARY NONPARAMETRIC ")
    return {
        "t0": of_rows.layout.series(),
        "t": replicates.t,
        "failed": failed,
        "n": of_rows.n,
        "sim": sim,
        "title": title,
        "notes": resamples.notes(),
        "source": Resampled(of_rows, resamples),
        "traced": replicates.traced,
    }


def _weighted(
    of_rows: RowStatistic, weights: ArrayLike, batches: list[int], sim: str, simple: bool
) -> WeightedResamples:
    labels, units = of_rows.given_labels, of_rows.units
    if isinstance(weights, str):
        if not isinstance(of_rows.data, pd.DataFrame):
            raise ArgumentError(
                f"weights={weights!r} needs a data frame. Pass a value for each row."
            )
        weights = Source(of_rows.data).per_row(weights, "weights").to_numpy()
    given = per_unit("weights", weights, units, labels)
    if given.ndim == 1:
        given = np.tile(given, (len(batches), 1))
    elif len(given) != len(batches):
        raise ArgumentError(
            f"weights has {counted(len(given), 'row')} and R has {counted(len(batches), 'value')}. "
            "Give R a number of replicates for each row of weights."
        )
    return WeightedResamples(units, batches, as_chances("weights", given, units), sim, simple)


def _parametric(
    whole: UserStatistic,
    R: int,
    ran_gen: Callable[..., object] | None,
    mle: object,
    running: Mapping[str, Any],
) -> Bootstrap:
    needs = 'sim="parametric" needs ran_gen, a function of (data, mle) that simulates a data set'
    # R's default hands over the data as it is, for a statistic that simulates by itself.
    generate = (lambda data: data) if ran_gen is None and mle is None else ran_gen
    if not callable(generate):
        raise ArgumentError(f"{needs}, not {shown(ran_gen)}.")
    extra = [] if positional_room(generate) == 1 else [mle]
    if mle is not None and not extra:
        raise ArgumentError("ran_gen has no parameter for mle. Write it as ran_gen(data, mle).")
    whole.begin(lambda: whole(copy_of(whole.data)), running["n_jobs"])
    made = (whole.simulated_by(generate, copy_of(whole.data), *extra) for _ in range(R))
    replicates = run_replicates(whole, Draws(R, one_by_one=made), **running)
    t0 = np.broadcast_to(whole.layout.t0, replicates.t.shape)
    if R > 1 and np.array_equal(replicates.t, t0, equal_nan=True):
        if ran_gen is None:
            raise ArgumentError(f"{needs}, since the statistic simulates nothing by itself.")
        with seeded(0):
            again = [whole.simulated_by(ran_gen, copy_of(whole.data), *extra) for _ in range(2)]
        if all(type(each) is type(whole.data) and same_data(each, whole.data) for each in again):
            raise ArgumentError(
                "ran_gen returns the data unchanged. If it shuffles a Series, pandas puts each "
                "value back by its label: use sample(d.e), or d.e.sample(frac=1).to_numpy()."
            )
    return Bootstrap(
        t0=whole.layout.series(),
        t=replicates.t,
        failed=count_failures(replicates, whole.layout.t0),
        n=whole.n,
        sim="parametric",
        title=_TITLES["parametric"],
    )


def _influence(statistic: RowStatistic, given: Any) -> np.ndarray:
    units = statistic.units
    if given is None:
        return (by_derivative if statistic.stype == "w" else by_omission)(statistic, units)[:, 0]
    values = np.array(given)
    if values.shape != (units.count,) or values.dtype.kind not in "iuf":
        raise ArgumentError(f"L needs {units.count} numbers: one for each row or cluster.")
    return values
