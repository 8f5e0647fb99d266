"""The result of a bootstrap."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, flag, number, whole_number
from formulacv.bootstrap.chosen import chosen
from formulacv.bootstrap.influence import jack_after_boot
from formulacv.bootstrap.intervals import all_limits, available_limits
from formulacv.bootstrap.record import Record, column_moments, uniform_weights, weighted_resamples
from formulacv.bootstrap.reweighting import effective_count, weighted_covariances, weighted_moments
from formulacv.bootstrap.vectors import one_number
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, listing
from formulacv.inference.covariance import Parm
from formulacv.keywords import unknown_argument
from formulacv.results import Report, Result, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOT_OPTIONS = ("ax", "index", "conf", "var_index", "t0", "t", "jack", "qdist", "nclass", "df")
_JACK_OPTIONS = ("L", "useJ", "stinf", "alpha", "main", "ylab")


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
    def weights(self) -> np.ndarray | None:
        """Importance resampling's chances for each row, in a row for each distribution."""
        resamples = weighted_resamples(self)
        return None if resamples is None else resamples.chances.copy()

    @property
    def pred_i(self) -> np.ndarray | None:
        """With `m`, the positions that each replicate was given for prediction."""
        return None if self.source is None else self.source.resamples.predictions

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each statistic's mean and standard deviation under resampling with equal chances."""
        if (weights := uniform_weights(self)) is None:
            return column_moments(self.t)
        moments = np.full((len(self.t0), 2), np.nan)
        for row, t in zip(moments, self.t.T):
            if (usable := ~np.isnan(t)).any():
                origin, w = t[usable][0], weights[usable]  # so that a constant has no spread
                with np.errstate(all="ignore"):
                    row[:] = weighted_moments(t[usable] - origin, w / w.mean())
                row[0] += origin
        return moments[:, 0], np.sqrt(moments[:, 1])

    @property
    def bias(self) -> pd.Series:
        """The mean of the replicates, less the original value; importance weights count."""
        return pd.Series(self._moments()[0], self.t0.index).sub(self.t0.values).rename("bias")

    @property
    def se(self) -> pd.Series:
        """The standard deviation of the replicates; importance weights count."""
        return pd.Series(self._moments()[1], index=self.t0.index, name="se")

    @property
    def p_value(self) -> pd.Series:
        """The two-sided p-value of a permutation test; `to_frame` has the one-sided ones too."""
        if self.sim != "permutation":
            raise AttributeError('p_value needs a null distribution: use sim="permutation".')
        return self.to_frame()["p_value"]

    def to_frame(self) -> pd.DataFrame:
        """A row for each statistic: `original`, and `bias` and `se` or a permutation's p-values."""
        t0 = self.t0.to_numpy()
        if resamples := weighted_resamples(self):
            mean, se = np.full((2, len(t0)), np.nan) if resamples.obstacle else self._moments()
            columns = {"bias": mean - t0, "se": se, "mean": column_moments(self.t)[0]}
        elif self.sim != "permutation":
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
        if (weights := uniform_weights(self)) is None:
            return pd.DataFrame(self.t, columns=self.t0.index).cov()
        return pd.DataFrame(weighted_covariances(self.t, weights), self.t0.index, self.t0.index)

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
        *,
        t0: ArrayLike | None = None,
        t: ArrayLike | None = None,
        jack: bool = False,
        qdist: str = "norm",
        nclass: int | None = None,
        df: float | None = None,
        **jack_options: Any,
    ) -> "Axes":
        """Draw one statistic's replicates: a histogram with intervals, and a Q-Q plot.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, or several, optional
            One gets the histogram; a pair gets both panels; `jack` needs three.
        index : int or str
            The statistic, by position or name.
        conf : float
            The level of the intervals.
        var_index : int or str, optional
            The statistic that estimates its variance, which adds the studentized interval.
        t0, t : float and sequence of float, optional
            The original value and the replicates of a derived statistic. Without `t0` there is no
            line for it, and no interval.
        jack : bool
            Add the plot of `jack_after_boot` underneath.
        qdist : {"norm", "chisq"}
            The distribution of the Q-Q plot.
        nclass : int, optional
            The number of bars.
        df : float, optional
            The degrees of freedom of "chisq".
        **jack_options
            Passed on to `jack_after_boot`: `L`, `useJ`, `stinf`, `alpha`, `main` and `ylab`.

        Returns
        -------
        matplotlib.axes.Axes
            The histogram's axes.
        """
        from formulacv.plots.bootstrap import replicate_panels, replicates_plot

        if isinstance(ax, (int, str)):
            raise ArgumentTypeError(f"the first argument is ax. Write index={ax!r}.")
        for name in jack_options:
            if name not in _JACK_OPTIONS:
                raise unknown_argument("plot", name, [*_PLOT_OPTIONS, *_JACK_OPTIONS])
            if not jack:
                raise ArgumentError(f"{name}= is for the jackknife panel. Add jack=True.")
        if (choice("qdist", qdist, ("norm", "chisq")) == "chisq") != (df is not None):
            raise ArgumentError('qdist="chisq" and its degrees of freedom, df=, go together.')
        freedom = None if df is None else number("df", df, 1e-9)
        bins = None if nclass is None else whole_number("nclass", nclass, 1, 10_000)
        one = chosen(self, index, None if t is None else t0, t, needs_t0=False)
        has_limits = self.sim != "permutation" and np.isfinite(one.t0)
        limits = available_limits(one, conf, var_index) if has_limits else {}
        if t0 is not None:  # alone, it only moves the line
            one = replace(one, t0=one_number("t0", t0))
        after = None
        if flag("jack", jack):
            after = jack_after_boot(self, index, t=t, plot=False, **jack_options)
            if ax is not None and np.size(ax) != 3:  # type: ignore[arg-type]
                raise ArgumentError("jack=True draws three panels. Pass three axes, or none.")
        if not np.isfinite(one.t).any():
            raise DataError(
                f"no replicate of {one.name} has a finite value, so there is nothing to plot."
            )
        panels = replicate_panels(ax, jack)
        if after is not None:
            after.plot(panels[2], jack_options.get("main"), jack_options.get("ylab"))
        return replicates_plot(one.t, one.t0, one.name, limits, conf, panels, bins, freedom)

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
        if (resamples := weighted_resamples(self)) and resamples.obstacle:
            notes.append(f"No bias or standard error: {resamples.obstacle}")
        elif resamples:
            worth = effective_count(resamples.to_uniform)
            notes.append(f"Reweighted to equal chances, they are worth about {worth:.0f}")
        return [self.title, f"{self.R} replicates of {self.n} rows{failed}", *notes, ""]

    def _report(self) -> Report:
        headers = {"se": "std. error", "p_less": "Pr(t* <= t)", "p_greater": "Pr(t* >= t)"}
        headers |= {"p_value": "two-sided p", "mean": "mean(t*)"}
        table = self.to_frame().rename(columns=headers)
        formats = dict.fromkeys(table.columns[1:], "{:.4g}".format)
        laid_out = Table(
            table.set_axis(self.names()), 7, formats=formats if "bias" not in table else {}
        )
        return [*self._heading(), "Bootstrap Statistics :", laid_out]
