"""The bootstrap of any statistic."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from formulacv.arguments import choice, shown
from formulacv.bootstrap.data import copy_of, row_labels
from formulacv.bootstrap.influence import by_derivative, by_omission
from formulacv.bootstrap.record import Resampled
from formulacv.bootstrap.replicates import count_failures, run_replicates
from formulacv.bootstrap.resamples import Draws, Resamples, replicate_count
from formulacv.bootstrap.result import Bootstrap
from formulacv.bootstrap.signatures import positional_room
from formulacv.bootstrap.statistic import RowStatistic, UserStatistic
from formulacv.errors import ArgumentError, warn
from formulacv.keywords import explained
from formulacv.realignment import watching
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
    R: int,
    sim: str = "ordinary",
    stype: str = "i",
    strata: PerRow | None = None,
    *,
    cluster: PerRow | None = None,
    relabel: bool | None = None,
    simple: bool = False,
    ran_gen: Callable[..., object] | None = None,
    mle: object = None,
    L: ArrayLike | None = None,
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
    R : int
        The number of replicates, at most 10,000,000.
    sim : {"ordinary", "balanced", "permutation", "antithetic", "parametric"}
        The kind of resampling.
    stype : {"i", "f", "w"}
        The statistic's second argument: positions, frequencies, or weights that sum to one.
    strata : str or sequence, optional
        Resample within these groups.
    cluster : str or sequence, optional
        Resample whole groups.
    relabel : bool, optional
        Whether each drawn copy of a cluster gets a fresh id in the column `cluster`. By default
        it does, unless the statistic depends on how clusters are named; then you must choose.
    simple : bool
        Draw each resample when it is needed. This saves memory and gives other resamples.
    ran_gen, mle : callable and any value, optional
        For ``sim="parametric"``: ``ran_gen(data, mle)`` simulates a data set. It may omit `mle`.
    L : sequence of float, optional
        For ``sim="antithetic"``: each row's influence. By default, on the first statistic.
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
    R, sim = replicate_count(R), choice("sim", sim, _TITLES)
    stype = choice("stype", stype, ("i", "f", "w"))
    running = {"n_jobs": n_jobs, "progress": progress}
    if sim == "parametric":
        if strata is not None or cluster is not None or vectorized:
            raise ArgumentError(
                'sim="parametric" leaves the resampling to ran_gen, so it takes no strata, '
                "cluster or vectorized."
            )
        if not callable(ran_gen):
            raise ArgumentError(
                'sim="parametric" needs ran_gen, a function of (data, mle) that simulates a data '
                f"set, not {shown(ran_gen)}."
            )
        whole = UserStatistic(statistic, data, kwargs)
        extra = [] if positional_room(ran_gen) == 1 else [mle]
        if mle is not None and not extra:
            raise ArgumentError("ran_gen has no parameter for mle. Write it as ran_gen(data, mle).")
        with seeded(seed):
            return simulated(whole, lambda d: ran_gen(d, *extra), R, sim, _TITLES[sim], running)
    if ran_gen is not None or mle is not None:
        raise ArgumentError('ran_gen and mle are for sim="parametric". Add that, or drop them.')
    if sim == "permutation" and (stype != "i" or cluster is not None):
        raise ArgumentError(
            'sim="permutation" reorders rows, so it needs stype="i" and takes no cluster. To '
            "permute within groups, pass them as strata."
        )
    if simple and (sim != "ordinary" or stype != "i"):
        warn('simple=True is ignored, as in R, unless sim="ordinary" and stype="i".')
        simple = False
    of_rows = RowStatistic(
        statistic,
        data,
        kwargs,
        strata=strata,
        cluster=cluster,
        relabel=relabel,
        stype=stype,
        vectorized=vectorized,
    )
    if L is not None and cluster is None and (labels := row_labels(data)) is not None:
        check_alignment(L, labels, "L")  # type: ignore[arg-type]
    units = of_rows.units
    resamples = Resamples(units, R, sim, bool(simple))
    with seeded(seed) as stream:
        if sim == "antithetic":
            of_rows.begin(of_rows.original, n_jobs)
            resamples.influence = _influence(of_rows, L)
        draws = resamples.draw(stream)
        if sim != "antithetic":
            of_rows.begin(of_rows.original, n_jobs)
        replicates = run_replicates(of_rows, draws, n_jobs=n_jobs, progress=progress)
    failed = count_failures(replicates, of_rows.layout.t0)
    if sim != "permutation":
        of_rows.warn_if_constant(replicates.t)
    elif R > 1 and np.allclose(replicates.t, of_rows.layout.t0, rtol=1e-12, atol=0):
        warn(
            "no permutation changes the statistic. Apply the index to one variable only, as in "
            "np.corrcoef(d.x[i], d.y)."
        )
    title = _TITLES[sim]
    if units.stratified:
        title = "STRATIFIED " + title.removeprefix("ORDINARY NONPARAMETRIC ")
    return Bootstrap(
        t0=of_rows.layout.series(),
        t=replicates.t,
        failed=failed,
        n=units.n,
        sim=sim,
        title=title,
        notes=resamples.notes(),
        source=Resampled(of_rows, resamples),
        traced=replicates.traced,
    )


def simulated(
    statistic: UserStatistic,
    generate: Callable[[Any], Any],
    R: int,
    sim: str,
    title: str,
    running: Mapping[str, Any],
) -> Bootstrap:
    """Replicates on data sets that `generate` makes, each from its own copy of the data."""

    def data_set() -> Any:
        with watching(statistic.labels):
            made = generate(copy_of(statistic.data))
        if made is None:
            raise ArgumentError("ran_gen returned None. It must return the simulated data.")
        return made

    statistic.begin(lambda: statistic(copy_of(statistic.data)), running["n_jobs"])
    draws = Draws(R, one_by_one=(data_set() for _ in range(R)))
    replicates = run_replicates(statistic, draws, **running)
    failed = count_failures(replicates, statistic.layout.t0)
    t0 = statistic.layout.series()
    return Bootstrap(t0=t0, t=replicates.t, failed=failed, n=statistic.n, sim=sim, title=title)


def _influence(statistic: RowStatistic, given: Any) -> np.ndarray:
    units = statistic.units
    if given is None:
        return (by_derivative if statistic.stype == "w" else by_omission)(statistic, units)[:, 0]
    values = np.array(given)
    if values.shape != (units.count,) or values.dtype.kind not in "iuf":
        raise ArgumentError(f"L needs {units.count} numbers: one for each row or cluster.")
    return values
