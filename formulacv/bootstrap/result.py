"""The result of a bootstrap."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown, whole_number
from formulacv.bootstrap.replicates import Statistic
from formulacv.bootstrap.resamples import MOST_INDICES, Resamples, block_size
from formulacv.errors import ArgumentError, ArgumentTypeError, did_you_mean, listing
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Source:
    """What a bootstrap resampled, from which influence values can be found later.

    `statistic` takes draws of the units in `resamples`, which are the replicates' own if `exact`.
    """

    statistic: Statistic
    resamples: Resamples
    exact: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # plain pickle refuses lambdas

        parts = cloudpickle.dumps((self.statistic, self.resamples, self.exact))
        return _unpickled_source, (parts,)


def _unpickled_source(parts: bytes) -> Source:
    import pickle

    return Source(*pickle.loads(parts))


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Result):
    """Replicates of a statistic with k values.

    Attributes
    ----------
    t0 : pandas.Series
        The statistic of the original data, under its own labels or numbered from 0.
    t : numpy.ndarray
        The replicates, R by k. What a replicate could not estimate is NaN.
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
    """

    t0: pd.Series
    t: np.ndarray
    failed: int
    n: int
    sim: str
    title: str
    notes: tuple[str, ...] = ()
    source: Source | None = None
    traced: bool = False

    def __post_init__(self) -> None:
        self.t.flags.writeable = False

    @property
    def R(self) -> int:
        """The number of replicates, failed ones included."""
        return len(self.t)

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

    def vcov(self, type: str = "const", cluster: Any = None) -> pd.DataFrame:
        """The covariance matrix of the replicates, from those that have each pair of values."""
        if type != "const" or cluster is not None:
            raise ArgumentError("type= and cluster= apply to a fitted model, not to its bootstrap.")
        return pd.DataFrame(self.t, columns=self.t0.index).cov()

    def confint(self, type: str = "bca", level: float = 0.95) -> pd.DataFrame:
        """One kind of confidence interval, for every statistic.

        Parameters
        ----------
        type : {"bca", "perc", "basic", "norm", "stud"}
            The kind; "stud" needs the standard errors that `boot_glm` keeps.
        level : float
            The confidence level.

        Returns
        -------
        pandas.DataFrame
            The lower and upper limits, with a row for each statistic.
        """
        from formulacv.bootstrap.intervals import all_limits

        return all_limits(self, type, level)

    def plot(self, ax: Any = None, index: int | str = 0, conf: float = 0.95) -> "Axes":
        """Draw one statistic's replicates: a histogram with intervals, and a normal Q-Q plot.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, or a pair of them, optional
            One gets the histogram; a pair gets both panels.
        index : int or str
            The statistic, by position or name.
        conf : float
            The level of the intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The histogram's axes.
        """
        from formulacv.bootstrap.intervals import available_limits
        from formulacv.plots.bootstrap import replicates_plot

        if isinstance(ax, (int, str)):
            raise ArgumentTypeError(f"the first argument is ax. Write index={ax!r}.")
        place = position_of(self.t0, index)
        limits = {} if self.sim == "permutation" else available_limits(self, place, conf)
        return replicates_plot(
            self.t[:, place], self.t0.iloc[place], self.names()[place], limits, conf, ax
        )

    def names(self) -> list[str]:
        """The statistics' names in printouts: their labels, or R's t1*, t2*, ..."""
        return printed_names(self.t0)

    def standard_errors(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The original's and the replicates' own standard errors, where they were kept."""
        return None

    def _heading(self) -> Report:
        failed = f"; {self.failed} failed" if self.failed else ""
        notes = list(self.notes)
        usable = pd.Series((~np.isnan(self.t)).sum(axis=0), self.names())[self.t0.notna().values]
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


def position_of(t0: pd.Series, index: Any, argument: str = "index") -> int:
    """The position of a statistic that is given by position or by name."""
    labels = t0.index.tolist()
    if isinstance(index, (int, np.integer)):
        if not -len(labels) <= index < len(labels):
            raise ArgumentError(
                f"{argument} must be from 0 to {len(labels) - 1}, not {index}: positions "
                "start at 0, so R's index=1 is index=0."
            )
        return whole_number(argument, index, -len(labels)) % len(labels)
    if not isinstance(index, (str, float, tuple)):
        raise ArgumentTypeError(
            f"{argument} must be one position or name, not {shown(index)}. Name a variance "
            "with var_index=; for every statistic at once, use the result's confint()."
        )
    for known in (labels, [*printed_names(t0)]):
        if index in known:
            return next(place for place, label in enumerate(known) if label == index)
    raise ArgumentError(
        f"{argument}={index!r} is none of the statistics, which are {listing(printed_names(t0))}."
        + did_you_mean(str(index), printed_names(t0))
    )


def printed_names(t0: pd.Series) -> list[str]:
    if isinstance(t0.index, pd.RangeIndex):
        return [f"t{place + 1}*" for place in range(len(t0))]
    return [str(label) for label in t0.index]


def column_moments(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, skipping NaN."""
    present = ~np.isnan(t)
    count = present.sum(axis=0)
    # Measured from one of its values, a constant column has no spread at all.
    origin = np.nan_to_num(t[present.argmax(axis=0), np.arange(t.shape[1])], posinf=0, neginf=0)
    with np.errstate(all="ignore"):
        shifted = np.where(present, t - origin, 0)
        mean = shifted.sum(axis=0) / count
        squares = (np.where(present, shifted - mean, 0) ** 2).sum(axis=0)
        return origin + mean, np.sqrt(squares / np.maximum(count - 1, 0))


def checked(b: Any) -> Bootstrap:
    if not isinstance(b, Bootstrap):
        raise ArgumentTypeError(f"expected the result of boot, boot_glm or tsboot, not {shown(b)}.")
    return b


def own_resamples(b: Any, needed_by: str) -> Resamples:
    """The resamples behind the replicates, which some kinds of bootstrap do not have."""
    if checked(b).source is None or not b.source.exact:
        raise ArgumentError(
            f"{needed_by} needs replicates that resample rows or clusters, and {b.sim!r} "
            "replicates do not."
        )
    return b.source.resamples


@explained
def boot_array(b: Bootstrap, indices: bool = False) -> np.ndarray:
    """Recover the resamples of a bootstrap, as R's ``boot.array`` does.

    Parameters
    ----------
    b : Bootstrap
        The result of `boot`, of `boot_glm` with pairs, or of `tsboot` with blocks.
    indices : bool
        Give the positions drawn, rather than how often each was drawn.

    Returns
    -------
    numpy.ndarray
        A row for each replicate, and a column for each row of the data or each cluster.

    Examples
    --------
    >>> b = boot([2.0, 4.0, 9.0], np.mean, R=2, seed=1)
    >>> boot_array(b, indices=True)
    array([[0, 0, 0],
           [2, 1, 2]])
    >>> boot_array(b)
    array([[3, 0, 0],
           [0, 1, 2]])
    """
    resamples = own_resamples(b, "boot_array")
    units = resamples.units
    size = b.R * max(units.count, resamples.width)
    if size > MOST_INDICES:
        raise ArgumentError(
            f"the array would hold {size:,} numbers, and the limit is "
            f"{MOST_INDICES:,}. Run the bootstrap with a lower R."
        )
    blocks = resamples.again().arrays(block_size(units.count))
    return np.vstack([block if indices else units.counts(block) for _, block in blocks])
