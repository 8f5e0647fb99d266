"""The result of a bootstrap."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from formulacv.bootstrap.intervals import all_limits, available_limits
from formulacv.bootstrap.record import Record, column_moments, position_of
from formulacv.errors import ArgumentError, ArgumentTypeError, listing
from formulacv.inference.covariance import Parm
from formulacv.results import Report, Result, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bootstrap(Record):
    """Replicates of a statistic with k values.

    Attributes
    ----------
    t0 : pandas.Series
        The statistic of the original data, under its own labels or numbered from 0.
    t : numpy.ndarray
        The replicates, R by k. What a replicate could not estimate is NaN.
    R : int
        The number of replicates, failed ones included.
    failed : int
        How many replicates lack a value that the original has.
    n : int
        The number of rows in the data.
    sim : str
        The kind of resampling.
    notes : tuple of str
        What the printout says about how the replicates were drawn.
    traced : bool
        Whether the statistic was plain enough to be computed a block of replicates at a time.

    Examples
    --------
    >>> boot([2.0, 4.0, 9.0], np.mean, R=5).t.shape
    (5, 1)
    """

    @property
    def simple(self) -> bool:
        """Whether resamples were drawn replicate by replicate, as by R's ``simple=TRUE``."""
        return self.source is not None and self.source.resamples.simple

    @property
    def bias(self) -> pd.Series:
        """The mean of the replicates, less the original value."""
        return (
            pd.Series(column_moments(self.t)[0], self.t0.index).sub(self.t0.values).rename("bias")
        )

    @property
    def se(self) -> pd.Series:
        """The standard deviation of the replicates."""
        return pd.Series(column_moments(self.t)[1], index=self.t0.index, name="se")

    @property
    def p_value(self) -> pd.Series:
        """The two-sided p-value of a permutation test; `to_frame` has the one-sided ones too."""
        if self.sim != "permutation":
            raise AttributeError('p_value needs a null distribution: use sim="permutation".')
        return self.to_frame()["p_value"]

    def to_frame(self) -> pd.DataFrame:
        """A row for each statistic: `original`, and `bias` and `se` or a permutation's p-values."""
        t0 = self.t0.to_numpy()
        if self.sim != "permutation":
            columns = {"bias": self.bias.values, "se": self.se.values}
        else:
            # A permutation that only reorders a sum must count as a tie.
            slack = 1e-12 * np.where(np.isfinite(self.t), np.abs(self.t), 0).max(axis=0)
            usable = np.where(np.isnan(t0), np.nan, (~np.isnan(self.t)).sum(axis=0) + 1)
            less = ((self.t <= t0 + slack).sum(axis=0) + 1) / usable
            greater = ((self.t >= t0 - slack).sum(axis=0) + 1) / usable
            both = np.minimum(2 * np.minimum(less, greater), 1)
            columns = {"p_less": less, "p_greater": greater, "p_value": both}
        return pd.DataFrame({"original": t0, **columns}, index=self.t0.index)

    def summary(self) -> Result:
        """The result itself, whose printout is its summary."""
        return self

    def coef(self) -> pd.Series:
        """The original values."""
        return self.t0.copy()

    def vcov(self, type: str = "const", cluster: None = None) -> pd.DataFrame:
        """The covariance matrix of the replicates, from those that have each pair of values."""
        if type != "const" or cluster is not None:
            raise ArgumentError("type= and cluster= apply to a fitted model, not to its bootstrap.")
        return pd.DataFrame(self.t, columns=self.t0.index).cov()

    def confint(
        self, type: str | None = None, level: float = 0.95, parm: Parm = None
    ) -> pd.DataFrame:
        """One kind of confidence interval, for every statistic.

        Parameters
        ----------
        type : {"stud", "bca", "perc", "basic", "norm"}, optional
            By default studentized, where each replicate has standard errors, as for a model's
            coefficients; otherwise BCa, or percentile where BCa does not apply.
        level : float
            The confidence level.
        parm : str, int or list, optional
            Which statistics; by default, all.

        Returns
        -------
        pandas.DataFrame
            The lower and upper limits, with a row for each statistic, headed by the kind.
        """
        return all_limits(self, type, level, parm)

    def plot(
        self,
        ax: "Axes | np.ndarray | None" = None,
        index: int | str = 0,
        conf: float = 0.95,
        var_index: int | str | None = None,
    ) -> "Axes":
        """Draw one statistic's replicates: a histogram with intervals, and a normal Q-Q plot.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, or a pair of them, optional
            One gets the histogram; a pair gets both panels.
        index : int or str
            The statistic, by position or name.
        conf : float
            The level of the intervals.
        var_index : int or str, optional
            The statistic that estimates its variance, which adds the studentized interval.

        Returns
        -------
        matplotlib.axes.Axes
            The histogram's axes.
        """
        from formulacv.plots.bootstrap import replicates_plot

        if isinstance(ax, (int, str)):
            raise ArgumentTypeError(f"the first argument is ax. Write index={ax!r}.")
        place = position_of(self.t0, index)
        limits = {} if self.sim == "permutation" else available_limits(self, place, conf, var_index)
        return replicates_plot(
            self.t[:, place], self.t0.iloc[place], self.names()[place], limits, conf, ax
        )

    def _heading(self) -> Report:
        failed = f"; {self.failed} failed" if self.failed else ""
        notes = list(self.notes)
        usable = pd.Series((~np.isnan(self.t)).sum(axis=0), self.names())[self.t0.notna().values]
        usable = usable[usable > 0] if not self.failed else usable
        if usable.nunique() > 1:
            failed += " in part"
            fullest = listing(usable.index[usable == usable.max()], 3)
            notes.append(
                f"{usable.max()} are usable for {fullest}; for others, {usable.min()} or more"
            )
        return [self.title, f"{self.R} replicates of {self.n} rows{failed}", *notes, ""]

    def _report(self) -> Report:
        headers = {"se": "std. error", "p_less": "Pr(t* <= t)", "p_greater": "Pr(t* >= t)"}
        table = self.to_frame().rename(columns={**headers, "p_value": "two-sided p"})
        formats = dict.fromkeys(table.columns[1:], "{:.4g}".format)
        laid_out = Table(
            table.set_axis(self.names()), 7, formats=formats if "bias" not in table else {}
        )
        return [*self._heading(), "Bootstrap Statistics :", laid_out]
