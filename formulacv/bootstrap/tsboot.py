"""The bootstrap of a time series: in blocks, or from a model."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, flag, number, shown, whole_number
from formulacv.bootstrap.data import Sample, copy_of, take_rows
from formulacv.bootstrap.record import Resampled, column_moments
from formulacv.bootstrap.replicates import count_failures, run_replicates
from formulacv.bootstrap.resamples import MOST_INDICES, Draws, replicate_count
from formulacv.bootstrap.result import Bootstrap
from formulacv.bootstrap.series import FixedBlocks, Scrambler, StationaryBlocks
from formulacv.bootstrap.signatures import positional_room
from formulacv.bootstrap.statistic import RowStatistic, UserStatistic
from formulacv.bootstrap.units import Units
from formulacv.errors import ArgumentError
from formulacv.keywords import explained
from formulacv.results import Report, Table
from formulacv.rng.stream import seeded
from formulacv.times import refuse_dates_out_of_order

_TITLES = {
    "fixed": "BLOCK BOOTSTRAP",
    "geom": "STATIONARY BOOTSTRAP",
    "model": "MODEL BASED BOOTSTRAP",
    "scramble": "PHASE SCRAMBLED BOOTSTRAP",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _WithoutOriginal(Bootstrap):
    """Replicates whose `t0` is NaN, so that their mean stands where a bias would."""

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(dict(zip(["mean", "se"], column_moments(self.t))), self.t0.index)

    def _report(self) -> Report:
        table = self.to_frame().set_axis(self.names()).rename(columns={"se": "std. error"})
        return [*self._heading(), "Bootstrap Statistics :", Table(table, 7)]


@explained
def tsboot(
    tseries: object,
    statistic: Callable[..., Any],
    R: int,
    l: float | None = None,  # noqa: E741
    sim: str = "fixed",
    endcorr: bool = True,
    n_sim: int | None = None,
    orig_t: bool = True,
    *,
    ran_gen: Callable[..., Any] | None = None,
    ran_args: object = None,
    norm: bool = True,
    vectorized: bool = False,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> Bootstrap:
    """Bootstrap a statistic of a time series, as R's ``tsboot`` does.

    Parameters
    ----------
    tseries : Series, DataFrame, array or list
        One row for each time, in order.
    statistic : callable
        ``statistic(series)``, or ``statistic(data, index)`` as in `boot`.
    R : int
        The number of replicates.
    l : float
        The length of the blocks; for "geom", their mean length.
    sim : {"fixed", "geom", "model", "scramble"}
        Blocks of one length; the stationary bootstrap; series simulated by `ran_gen`; or series
        with the same periodogram and random phases.
    endcorr : bool
        Let fixed blocks wrap round the end of the series. Stationary blocks always do.
    n_sim : int, optional
        The length of each replicate; by default, that of the series.
    orig_t : bool
        Whether to apply the statistic to `tseries` too. For residuals, say False; `t0` is then NaN.
    ran_gen, ran_args : callable and any value, optional
        ``ran_gen(tseries, n_sim, ran_args)`` simulates a series; it may omit the last parameter.
        With blocks it is given each resampled series, for instance of residuals to re-colour.
    norm : bool
        For "scramble": give about normal values, rather than the original ones in another order.
    vectorized, seed, n_jobs, progress, **kwargs
        As in `boot`.

    Returns
    -------
    Bootstrap

    Examples
    --------
    >>> tsboot(load_data("Weekly").Today, np.mean, R=300, l=20, seed=7)
    BLOCK BOOTSTRAP FOR TIME SERIES
    300 replicates of 1089 rows
    Fixed block length of 20
    <BLANKLINE>
    Bootstrap Statistics :
          original          bias  std. error
    t1*  0.1498990  0.0006848883  0.06485601
    """
    R, sim, orig_t = replicate_count(R), choice("sim", sim, _TITLES), flag("orig_t", orig_t)
    whole = UserStatistic(statistic, tseries, kwargs, "tseries")
    data, n = whole.data, whole.n
    refuse_dates_out_of_order(data, whole.labels)
    rows = n if n_sim is None else whole_number("n_sim", n_sim, 1, max(n, MOST_INDICES // 10))
    generate = _generator(ran_gen, ran_args, rows, whole, needed=sim == "model")
    blocks = _blocks(sim, n, R, l, rows, bool(endcorr)) if sim in ("fixed", "geom") else None
    if sim == "scramble" and rows != n and ran_gen is None:
        raise ArgumentError('sim="scramble" keeps the length of the series. Leave out n_sim.')
    by_position = blocks is not None and ran_gen is None and orig_t
    if vectorized and not by_position:
        raise ArgumentError("vectorized=True needs blocks, and cannot go with ran_gen or orig_t.")
    running: UserStatistic = whole
    if by_position:
        running = RowStatistic(statistic, tseries, kwargs, name="tseries", vectorized=vectorized)
        running.n, running.keeps_rows_whole = max(n, rows), False  # a trend may stay in its place
    with seeded(seed) as stream:
        if isinstance(running, RowStatistic):
            running.begin(running.original, n_jobs)
        elif orig_t:
            whole.begin(lambda: whole(copy_of(whole.data)), n_jobs)
        series: Iterator[Sample]
        if blocks is not None:
            draws = blocks.draw(stream)
            series = (take_rows(data, at) for _, block in draws.blocks(1) for at in block)
        elif sim == "scramble":
            scrambled = Scrambler(data, flag("norm", norm))
            series = (scrambled(stream) for _ in range(R))
        else:
            series = (copy_of(data) for _ in range(R))
        made = map(generate, series)
        if not orig_t:  # the first replicate shows what the statistic returns
            first = next(made)
            with seeded(0):
                whole.begin(lambda: whole(copy.deepcopy(first)), n_jobs)
            made = chain([first], made)  # type: ignore[assignment]
        draws = draws if by_position else Draws(R, one_by_one=made)
        replicates = run_replicates(running, draws, n_jobs=n_jobs, progress=progress)
    t0 = running.layout.series()
    return (Bootstrap if orig_t else _WithoutOriginal)(
        t0=t0 if orig_t else t0 * np.nan,
        t=replicates.t,
        failed=count_failures(replicates, running.layout.t0),
        n=n,
        sim=sim,
        title=f"{_TITLES[sim]} FOR TIME SERIES",
        notes=blocks.notes() if blocks else (),
        source=Resampled(running, blocks) if blocks else None,
        traced=replicates.traced,
    )


def _blocks(
    sim: str, n: int, R: int, length: float | None, n_sim: int, endcorr: bool
) -> FixedBlocks:
    if length is None:
        raise ArgumentError(
            f"sim={sim!r} needs l, the block length. A common start is the cube root of the "
            f"series' length: l={round(n ** (1 / 3))}."
        )
    if sim == "fixed":
        return FixedBlocks(Units(n), R, whole_number("l", length, 1, n), n_sim, endcorr)
    return StationaryBlocks(Units(n), R, number("l", length, 1, n), n_sim, endcorr=True)


def _generator(
    ran_gen: Callable[..., Any] | None,
    ran_args: object,
    n_sim: int,
    statistic: UserStatistic,
    needed: bool,
) -> Callable[[Sample], Sample]:
    """What becomes of a series before the statistic sees it."""
    if ran_gen is None and not needed:
        return lambda series: series
    if not callable(ran_gen):
        raise ArgumentError(
            "ran_gen must be a function of (tseries, n_sim, ran_args) that simulates a "
            f"series, not {shown(ran_gen)}."
        )
    if (room := positional_room(ran_gen)) == 1:
        raise ArgumentError("ran_gen must take the series and its length: ran_gen(tseries, n_sim).")
    extra = [ran_args] if ran_args is not None or room > 2 else []
    return lambda series: statistic.simulated_by(ran_gen, series, n_sim, *extra)
