"""The jackknife: a statistic with each row or cluster left out in turn."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.bootstrap.record import column_moments, position_of, printed_names
from formulacv.bootstrap.replicates import Replicates, Statistic, count_failures, run_replicates
from formulacv.bootstrap.resamples import Draws
from formulacv.bootstrap.statistic import RowStatistic
from formulacv.errors import ArgumentError, DataError
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table
from formulacv.rng.stream import seeded
from formulacv.user_data import PerRow

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LEFT_OUT = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class Jackknife(Result):
    """Leave-one-out values of a statistic with k values.

    Attributes
    ----------
    t0 : pandas.Series
        The statistic of all the data.
    t : numpy.ndarray
        The statistic without each row or cluster, n by k.
    failed : int
        How many of those lack a value that `t0` has.
    """

    t0: pd.Series
    t: np.ndarray
    failed: int
    unit: str

    def __post_init__(self) -> None:
        self.t.flags.writeable = False

    @property
    def n(self) -> int:
        """The number of rows or clusters."""
        return len(self.t)

    @property
    def bias(self) -> pd.Series:
        """The jackknife estimate of bias."""
        shift = column_moments(self.t)[0] - self.t0.to_numpy()
        return pd.Series((self.n - 1) * shift, index=self.t0.index, name="bias")

    @property
    def se(self) -> pd.Series:
        """The jackknife standard error."""
        spread = column_moments(self.t)[1] * (self.n - 1) / np.sqrt(self.n)
        return pd.Series(spread, index=self.t0.index, name="se")

    def to_frame(self) -> pd.DataFrame:
        """A row for each statistic, with `original`, `bias` and `se`."""
        columns = {"original": self.t0.values, "bias": self.bias.values, "se": self.se.values}
        return pd.DataFrame(columns, index=self.t0.index)

    def plot(self, ax: Axes | None = None, index: int | str = 0) -> Axes:
        """Draw one statistic's value without each row or cluster, and return the axes."""
        from formulacv.plots.bootstrap import omissions_plot

        place = position_of(self.t0, index)
        name = printed_names(self.t0)[place]
        return omissions_plot(self.t[:, place], self.t0.iloc[place], name, self.unit, ax)

    def _report(self) -> Report:
        table = self.to_frame().rename(columns={"se": "std. error"})
        failed = f"; {self.failed} failed" if self.failed else ""
        return [
            "JACKKNIFE",
            f"Each of {self.n} {self.unit}s left out in turn{failed}",
            "",
            Table(table.set_axis(printed_names(self.t0)), 7),
        ]


def leaving_out(statistic: Statistic, groups: np.ndarray, **options: Any) -> Replicates:
    """The statistic without each group of units in turn; `groups` numbers them from 0."""
    everyone, count = np.arange(len(groups)), int(groups.max()) + 1
    kept = (everyone[groups != group] for group in range(count))
    # Groups leave draws of different lengths, which make no block.
    size = None if count == len(groups) else 1
    draws = Draws(count, one_by_one=kept)
    return run_replicates(statistic, draws, unit="omissions", size=size, **options)


@explained
def jackknife(
    data: object,
    statistic: Callable[..., Any],
    *,
    stype: str = "i",
    cluster: PerRow | None = None,
    vectorized: bool = False,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwargs: Any,
) -> Jackknife:
    """Estimate a statistic's bias and standard error by leaving out each row in turn.

    Parameters
    ----------
    data, statistic, stype, vectorized, seed, n_jobs, progress, **kwargs
        As in `boot`.
    cluster : str or sequence, optional
        Leave out whole clusters.

    Returns
    -------
    Jackknife
        With `t0`, the leave-one-out values `t`, `bias` and `se`.

    Examples
    --------
    >>> jackknife(load_data("Portfolio").X, np.std)
    JACKKNIFE
    Each of 100 rows left out in turn
    <BLANKLINE>
         original          bias  std. error
    t1*  1.057051  -0.007547454  0.06833068
    """
    stype = choice("stype", stype, ("i", "f", "w"))
    # No cluster appears twice, so each keeps its id.
    of_rows = RowStatistic(
        statistic, data, kwargs, cluster=cluster, relabel=False, stype=stype, vectorized=vectorized
    )
    count = of_rows.units.count
    if count < 2:
        raise DataError("the jackknife needs at least 2 rows.")
    if count > MOST_LEFT_OUT:
        raise ArgumentError(
            f"the jackknife would compute the statistic {count:,} times, and the limit is "
            f"{MOST_LEFT_OUT:,}. Use boot, or leave out groups of rows with cluster=."
        )
    with seeded(seed):
        of_rows.begin(of_rows.original, n_jobs)
        left_out = leaving_out(of_rows, np.arange(count), n_jobs=n_jobs, progress=progress)
    failed = count_failures(left_out, of_rows.layout.t0, "omissions")
    of_rows.warn_if_constant(left_out.t)
    unit = "row" if cluster is None else "cluster"
    return Jackknife(of_rows.layout.series(), left_out.t, failed, unit)
