"""Empirical influence values, and the jackknife-after-bootstrap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, flag
from formulacv.bootstrap.chosen import chosen
from formulacv.bootstrap.confidence_limits import Ordered
from formulacv.bootstrap.influence_values import (
    METHODS,
    STEP,
    by_calling,
    check_size,
    influence_of,
    recomputed,
)
from formulacv.bootstrap.record import (
    Record,
    boot_array,
    own_resamples,
    position_of,
    uniform_weights,
)
from formulacv.bootstrap.resamples import Draws
from formulacv.bootstrap.signatures import takes_index
from formulacv.bootstrap.statistic import RowStatistic
from formulacv.bootstrap.vectors import shares_of
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError
from formulacv.keywords import explained, unknown_argument
from formulacv.results import Report, Result, Table
from formulacv.user_data import PerRow

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARES = (0.05, 0.1, 0.16, 0.5, 0.84, 0.9, 0.95)


@explained
def empinf(
    b: Record | None = None,
    index: int | str = 0,
    type: str | None = None,
    *,
    data: object = None,
    statistic: Callable[..., object] | None = None,
    stype: str | None = None,
    strata: PerRow | None = None,
    t: ArrayLike | None = None,
    eps: float = STEP,
    **kwargs: object,
) -> np.ndarray:
    """Estimate each row's influence on a statistic, as R's ``empinf`` does.

    Parameters
    ----------
    b : Bootstrap, optional
        The result of `boot` or `boot_glm`. Without it, pass `data` and `statistic`.
    index : int or str
        The statistic, by position or name.
    type : {"reg", "jack", "inf", "pos"}, optional
        Regress the replicates on the resampling frequencies; leave out each row; differentiate
        in its weight, which needs ``stype="w"``; or count it twice. The default is "inf" where
        that is possible, then "reg" if there are as many replicates as rows, and else "jack".
    data, statistic, strata : optional
        As in `boot`, for influence values without a bootstrap.
    stype : {"w", "i", "f"}, optional
        The statistic's second argument. As in R the default is weights, unlike `boot`'s.
    t : sequence of float, optional
        Replicates of a statistic derived from those of `b`, for "reg".
    eps : float
        The step of "inf", before division by the number of rows.
    **kwargs
        Passed on to `statistic`.

    Returns
    -------
    numpy.ndarray
        A value for each row, or for each cluster in sorted order.

    Examples
    --------
    >>> empinf(boot([2.0, 4.0, 9.0], np.mean, R=100, seed=1)).round(6)
    array([-3., -1.,  4.])
    >>> empinf(data=[2.0, 4.0, 9.0], statistic=lambda x, w: x @ w).round(6)
    array([-3., -1.,  4.])
    """
    if callable(index):
        raise ArgumentTypeError("without a bootstrap, name both: empinf(data=..., statistic=...).")
    if b is not None:
        one = chosen(b, index, t=t, needs_t0=False)
        if kwargs:
            raise unknown_argument("empinf", next(iter(kwargs)), ["b", "index", "type", "t", "eps"])
        if any(value is not None for value in (data, statistic, stype, strata)):
            raise ArgumentError(
                "a bootstrap has its own data, statistic, stype and strata. Pass it or them."
            )
        return influence_of(one, None, type, eps)
    if data is None or statistic is None:
        raise ArgumentTypeError("empinf needs the result of boot, or both data= and statistic=.")
    if t is not None or type is not None and choice("type", type, METHODS) == "reg":
        raise ArgumentError('t and type="reg" need replicates. Pass the result of boot.')
    of_rows = begun(statistic, data, kwargs, strata, stype)
    check_size(of_rows.units)
    place = position_of(of_rows.layout.series(), index)
    values = by_calling(of_rows, of_rows.units, type, eps)[:, place]
    if np.isnan(values).all():
        raise DataError(
            "the statistic is NaN, or fails, once the rows' weights change. Does the data have "
            "missing values? If not, check stype."
        )
    return values


def begun(
    statistic: Callable[..., object],
    data: object,
    kwargs: dict[str, object],
    strata: PerRow | None,
    stype: str | None,
) -> RowStatistic:
    """A statistic with its original value. Without `stype`, it takes weights if it takes two."""
    kind = stype or ("w" if takes_index(statistic, kwargs) else "i")
    kind = choice("stype", kind, ("i", "f", "w"))
    of_rows = RowStatistic(statistic, data, kwargs, strata=strata, stype=kind)
    try:
        of_rows.begin(of_rows.original)
    except (IndexError, KeyError, TypeError) as error:
        # Weights that are used as positions fail as floats in numpy, and as labels in pandas.
        signs = ("must be of integer", "dtype='float64'", "to dtype('int64')")
        if kind != "w" or not any(sign in str(error) for sign in signs):
            raise
        raise ArgumentTypeError(
            "the statistic uses its second argument as whole numbers, but it is given weights. "
            'Write it in weights, as in lambda d, w: d.x @ w; or pass empinf stype="i" or "f".'
        ) from error
    if kind == "w":
        _refuse_rounded_weights(of_rows)
    return of_rows


def _refuse_rounded_weights(of_rows: RowStatistic) -> None:
    """pandas reads d.iloc[w] as the first row throughout, so such a statistic never moves."""
    count = of_rows.units.count
    trials = np.arange(1.0, count + 1) ** np.array([[1], [-2]])
    moved = recomputed(of_rows, Draws(2, one_by_one=iter(trials)))
    if count > 1 and np.array_equal(moved, np.broadcast_to(of_rows.layout.t0, moved.shape)):
        raise ArgumentError(
            "the statistic does not change with the weights that it is given. Write it in "
            'weights, as in lambda d, w: d.x @ w; if it takes positions, pass empinf stype="i".'
        )


@dataclass(frozen=True, repr=False, eq=False)
class JackknifeAfterBootstrap(Result):
    """How the bootstrap distribution changes without each row or cluster.

    Attributes
    ----------
    influence : pandas.Series
        Each one's jackknife influence, by default in standard deviations.
    quantiles : pandas.DataFrame
        Quantiles of the replicates that lack it, less their mean.
    overall : pandas.Series
        The same for all the replicates.
    """

    influence: pd.Series
    quantiles: pd.DataFrame
    overall: pd.Series
    name: str
    measure: str = "Standardised jackknife influence"

    def to_frame(self) -> pd.DataFrame:
        """A row for each row or cluster of the data: its influence, and the quantiles."""
        columns = self.quantiles.rename(columns=lambda share: f"{100 * share:g}%")
        return pd.concat([self.influence, columns], axis=1)

    def plot(
        self, ax: Axes | None = None, main: str | None = None, ylab: str | None = None
    ) -> Axes:
        """Draw the quantiles against the influence values, and return the axes."""
        from formulacv.plots.bootstrap import jackknife_after_plot

        title = f"Jackknife-after-bootstrap: {self.name}" if main is None else main
        if ylab is None:
            ylab = f"Centred quantiles without each {self.influence.index.name}"
        labels = (title, self.measure, ylab)
        return jackknife_after_plot(self.influence, self.quantiles, self.overall, labels, ax)

    def _report(self) -> Report:
        notable = self.influence.abs().nlargest(5).index
        return [
            f"Jackknife-after-bootstrap: {self.name}",
            f"Centred quantiles of the replicates without each of the most influential "
            f"{self.influence.index.name}s",
            "",
            Table(self.to_frame().loc[notable], 4),
        ]


@explained
def jack_after_boot(
    b: Record,
    index: int | str = 0,
    alpha: Sequence[float] | None = _SHARES,
    *,
    t: ArrayLike | None = None,
    L: ArrayLike | None = None,
    useJ: bool = True,
    stinf: bool = True,
    main: str | None = None,
    ylab: str | None = None,
    plot: bool = True,
    ax: Axes | None = None,
) -> JackknifeAfterBootstrap:
    """Show how much a bootstrap depends on each row, as R's ``jack.after.boot`` does.

    The replicates that happen to lack a row are a bootstrap of the data without it, so nothing is
    computed again.

    Parameters
    ----------
    b : Bootstrap
        The result of `boot`, or of `boot_glm` with pairs.
    index : int or str
        The statistic, by position or name.
    alpha : sequence of float
        The quantiles to follow.
    t : sequence of float, optional
        Replicates of a derived statistic, in place of those at `index`.
    L : sequence of float, optional
        Influence values for ``useJ=False``; by default, those of `empinf`.
    useJ : bool
        Whether to take the influence values from the replicates that lack each row.
    stinf : bool
        Whether to divide them by their standard deviation.
    main, ylab : str, optional
        The title, and the label of the vertical axis.
    plot : bool
        Whether to draw the picture.
    ax : matplotlib.axes.Axes, optional
        Where to draw it.

    Returns
    -------
    JackknifeAfterBootstrap
        With `influence`, `quantiles` and `plot()`.

    Examples
    --------
    >>> b = boot(load_data("Boston").crim, np.mean, R=2000, seed=1)
    >>> int(jack_after_boot(b).influence.idxmax())
    380
    """
    one, resamples = chosen(b, index, t=t, needs_t0=False), own_resamples(b, "jack_after_boot")
    if b.sim == "permutation":
        raise ArgumentError('every permutation holds every row. Use sim="ordinary".')
    if flag("useJ", useJ) and L is not None:
        raise ArgumentError("L takes the place of the jackknife values. Add useJ=False, or drop L.")
    shares, weights = shares_of("alpha", _SHARES if alpha is None else alpha), uniform_weights(b)
    usable = np.flatnonzero(np.isfinite(one.t))
    order = usable[np.argsort(one.t[usable])]
    ordered = Ordered(one.t[order], None if weights is None else weights[order])
    lacking = (boot_array(b)[order] == 0).T
    means, table = np.full(len(lacking), np.nan), np.full((len(lacking), len(shares)), np.nan)
    for unit in np.flatnonzero(lacking.any(axis=1)):
        others = ordered.part(lacking[unit])
        means[unit] = others.mean()
        table[unit] = others.quantiles(shares) - means[unit]
    if np.isfinite(means).sum() < 2 or not np.nanstd(means) > 0:
        raise DataError("jack_after_boot needs replicates that differ. Raise R.")
    influence = (len(means) - 1) * (np.nanmean(means) - means) if useJ else influence_of(one, L)
    if flag("stinf", stinf):
        influence = influence / np.nanstd(influence, ddof=1)
    unit_name = "row" if resamples.units.clusters is None else "cluster"
    units = pd.RangeIndex(len(means), name=unit_name)
    kind = "standardised " * stinf + ("jackknife" if useJ else "empirical")
    result = JackknifeAfterBootstrap(
        pd.Series(influence, units, name="influence"),
        pd.DataFrame(table, units, shares),
        pd.Series(ordered.quantiles(shares) - ordered.mean(), shares),
        one.name,
        f"{kind.capitalize()} influence",
    )
    if plot:
        result.plot(ax, main, ylab)
    return result
