"""The bootstrap of a time series: in blocks, or from a model."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from formulacv.arguments import choice, number, shown, whole_number
from formulacv.bootstrap.boot import simulated
from formulacv.bootstrap.data import take_rows
from formulacv.bootstrap.record import Resampled
from formulacv.bootstrap.replicates import count_failures, run_replicates
from formulacv.bootstrap.resamples import (
    MOST_INDICES,
    Draws,
    Resamples,
    block_size,
    column_by_column,
    replicate_count,
)
from formulacv.bootstrap.result import Bootstrap
from formulacv.bootstrap.signatures import positional_room
from formulacv.bootstrap.statistic import RowStatistic, UserStatistic
from formulacv.bootstrap.units import Units
from formulacv.errors import ArgumentError
from formulacv.keywords import explained
from formulacv.realignment import watching
from formulacv.rng.indices import with_replacement
from formulacv.rng.stream import Stream, seeded
from formulacv.times import refuse_dates_out_of_order


class _Blocks(Resamples):
    """Series of `n_sim` rows, joined from runs of consecutive rows that wrap round the end."""

    def __init__(self, n: int, R: int, sim: str, length: float, n_sim: int, endcorr: bool) -> None:
        super().__init__(Units(n), R, sim)
        self.width, self._length, self._endcorr = n_sim, length, endcorr
        self._runs = int(np.ceil(n_sim / length))
        self.simple = self.too_many = sim == "fixed" and self._runs * R > MOST_INDICES

    def notes(self) -> tuple[str, ...]:
        kind = "Fixed" if self.sim == "fixed" else "Average"
        limit = f"Drawn replicate by replicate: over the limit of {MOST_INDICES:,} blocks"
        return (f"{kind} block length of {self._length:g}", *[limit] * self.too_many)

    def draw(self, stream: Stream) -> Draws:
        if self.sim == "geom" or self.too_many:
            # A stream of its own lets these be drawn late without regard to the statistic's draws.
            stream = Stream(stream.new_seeds(1)[0])
        self._restarts[0] = copy.copy(stream)
        return self._drawn(stream)

    def again(self) -> Draws:
        return self._drawn(copy.copy(self._restarts[0]))

    def _drawn(self, stream: Stream) -> Draws:
        if self.sim == "geom":
            return Draws(self.R, one_by_one=self._stationary(stream))
        if self.too_many:
            tables = (self._joined(self._starts(stream, 1)) for _ in range(self.R))
            return Draws(self.R, one_by_one=(table[0] for table in tables))
        return Draws(self.R, table=self._starts(stream, self.R), expand=self._joined)

    def _starts(self, stream: Stream, R: int) -> np.ndarray:
        n = self.units.n
        choices = n if self._endcorr else n - int(self._length) + 1
        return column_by_column(stream, choices, R, self._runs, np.min_scalar_type(n))

    def _joined(self, starts: np.ndarray) -> np.ndarray:
        rows = starts.astype(np.intp, order="C")[:, :, None] + np.arange(int(self._length))
        rows[rows >= self.units.n] -= self.units.n
        return rows.reshape(len(starts), -1)[:, : self.width]

    def _stationary(self, stream: Stream) -> Iterator[np.ndarray]:
        """Each row starts a new run with chance 1 / l, so that lengths are geometric."""
        count, n = min(self.R, block_size(self.width)), self.units.n
        steps = np.arange(count * self.width)
        while True:
            begins = stream.words(len(steps)) < 2**32 / self._length
            begins[:: self.width] = True
            firsts = np.flatnonzero(begins)
            shifts = with_replacement(stream, n, len(firsts)) - firsts
            rows = np.repeat(shifts, np.diff(firsts, append=len(steps))) + steps
            rows[rows >= n] %= n
            yield from rows.reshape(count, self.width)


@explained
def tsboot(
    tseries: object,
    statistic: Callable[..., Any],
    R: int,
    l: float | None = None,  # noqa: E741
    sim: str = "fixed",
    endcorr: bool = True,
    n_sim: int | None = None,
    *,
    ran_gen: Callable[..., Any] | None = None,
    ran_args: object = None,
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
    sim : {"fixed", "geom", "model"}
        Blocks of one length; the stationary bootstrap; or series simulated by `ran_gen`.
    endcorr : bool
        Let fixed blocks wrap round the end of the series. Stationary blocks always do.
    n_sim : int, optional
        The length of each replicate; by default, that of the series.
    ran_gen, ran_args : callable and any value, optional
        ``ran_gen(tseries, n_sim, ran_args)`` simulates a series; it may omit the last parameter.
        With blocks it is given each resampled series, for instance of residuals to re-colour.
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
    R, sim = replicate_count(R), choice("sim", sim, ("fixed", "geom", "model"))
    whole = UserStatistic(statistic, tseries, kwargs, "tseries")
    data, n = whole.data, whole.n
    refuse_dates_out_of_order(data, whole.labels)
    rows = n if n_sim is None else whole_number("n_sim", n_sim, 1, max(n, MOST_INDICES // 10))
    running: dict[str, Any] = {"n_jobs": n_jobs, "progress": progress}
    if (sim == "model" or ran_gen is not None) and (not callable(ran_gen) or vectorized):
        raise ArgumentError(
            "vectorized=True cannot be used with ran_gen."
            if callable(ran_gen)
            else "ran_gen must be a function of (tseries, n_sim, ran_args) that simulates a "
            f"series, not {shown(ran_gen)}."
        )

    def generate(series: Any) -> Any:
        assert ran_gen is not None
        with watching(whole.labels):
            return ran_gen(series, rows, *extra)

    extra = [ran_args] if ran_args is not None or ran_gen and positional_room(ran_gen) > 2 else []
    if ran_gen and positional_room(ran_gen) == 1:
        raise ArgumentError("ran_gen must take the series and its length: ran_gen(tseries, n_sim).")
    if sim == "model":
        with seeded(seed):
            title = "MODEL BASED BOOTSTRAP FOR TIME SERIES"
            return simulated(whole, generate, R, sim, title, running)
    if l is None:
        raise ArgumentError(
            f"sim={sim!r} needs l, the block length. A common start is the cube root of the "
            f"series' length: l={round(n ** (1 / 3))}."
        )
    length = whole_number("l", l, 1, n) if sim == "fixed" else number("l", l, 1, n)
    blocks = _Blocks(n, R, sim, length, rows, bool(endcorr))
    title = f"{'BLOCK' if sim == 'fixed' else 'STATIONARY'} BOOTSTRAP FOR TIME SERIES"
    of_rows = RowStatistic(statistic, tseries, kwargs, name="tseries", vectorized=vectorized)
    of_rows.n = max(n, rows)
    with seeded(seed) as stream:
        of_rows.begin(of_rows.original, n_jobs)
        draws = blocks.draw(stream)
        if ran_gen is None:
            replicates = run_replicates(of_rows, draws, **running)
        else:
            whole.begin_as(of_rows)
            drawn = (draw for _, block in draws.blocks(1) for draw in block)
            made = (generate(take_rows(data, draw)) for draw in drawn)
            replicates = run_replicates(whole, Draws(R, one_by_one=made), **running)
    failed = count_failures(replicates, of_rows.layout.t0)
    return Bootstrap(
        t0=of_rows.layout.series(),
        t=replicates.t,
        failed=failed,
        n=n,
        sim=sim,
        title=title,
        notes=blocks.notes(),
        source=Resampled(of_rows, blocks),
        traced=replicates.traced,
    )
