"""Empirical influence values, and the jackknife-after-bootstrap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from formulacv.arguments import choice, number, share
from formulacv.bootstrap.confidence_limits import quantiles
from formulacv.bootstrap.jackknife import MOST_LEFT_OUT, leaving_out
from formulacv.bootstrap.record import Record, boot_array, checked, own_resamples, position_of
from formulacv.bootstrap.replicates import Statistic, run_replicates
from formulacv.bootstrap.resamples import Draws, Resamples, block_size
from formulacv.bootstrap.units import Units
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.errors import ArgumentError, DataError
from formulacv.formula.scope import lending
from formulacv.keywords import explained
from formulacv.linalg.threads import threads_for
from formulacv.results import Report, Result, Table
from formulacv.rng.stream import seeded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_REGRESSED = 3000  # the regression's cost grows as the cube of the number of units
_GROUPS = 1000
_STEP = 0.001


def by_omission(
    statistic: Statistic, units: Units, left_out: np.ndarray | None = None
) -> np.ndarray:
    """Jackknife influence values, one statistic a column; `left_out` may be known already."""
    others = units.stratum_sizes[units.strata][:, None] - 1
    left_out = statistic.without_each() if left_out is None else left_out
    left_out = _recomputed(statistic, np.arange(units.count)) if left_out is None else left_out
    return np.where(others > 0, others * (statistic.layout.t0 - left_out), 0)


def _recomputed(statistic: Statistic, draws: np.ndarray | Draws) -> np.ndarray:
    """The statistic as it was when the bootstrap ran, without touching the user's stream."""
    with lending(statistic.reads), seeded(0), gathering_all_warnings():
        if isinstance(draws, Draws):
            return run_replicates(statistic, draws, n_jobs=1).t
        return leaving_out(statistic, draws, n_jobs=1).t


def _check_unchanged(statistic: Statistic, units: Units) -> None:
    """Refuse if the statistic reads a variable that has changed since the bootstrap ran."""
    now, again = _recomputed(statistic, Draws(2, np.tile(np.arange(units.count), (2, 1))))
    t0 = statistic.layout.t0
    random = not np.array_equal(now, again, equal_nan=True)
    if not random and not np.allclose(now, t0, rtol=1e-4, atol=1e-9, equal_nan=True):
        raise DataError(
            "the statistic no longer gives its original value, so its influence values would be "
            "wrong. Has a variable that it reads changed? Run the bootstrap again."
        )


def by_addition(statistic: Statistic, units: Units) -> np.ndarray:
    """Influence values from counting each unit twice."""
    everyone = np.arange(units.count)
    draws = Draws(units.count, one_by_one=(np.append(everyone, unit) for unit in everyone))
    change = _recomputed(statistic, draws) - statistic.layout.t0
    return (units.stratum_sizes[units.strata][:, None] + 1) * change


def by_derivative(statistic: Statistic, units: Units, step: float = _STEP) -> np.ndarray:
    """Influence values from shifting a little weight to each unit: the infinitesimal jackknife."""
    step /= units.count

    def tilted(unit: int) -> np.ndarray:
        stratum = units.strata[unit]
        counts = np.where(units.strata == stratum, 1 - step, 1.0)
        counts[unit] += step * units.stratum_sizes[stratum]
        return counts

    draws = Draws(units.count, one_by_one=map(tilted, range(units.count)))
    return (_recomputed(statistic, draws) - statistic.layout.t0) / step


def by_regression(t: np.ndarray, resamples: Resamples) -> np.ndarray:
    """Influence values from regressing the replicates `t` on the units' resampling frequencies."""
    units = resamples.units
    free = np.ones(units.count, dtype=bool)
    free[[members[0] for members in units.members]] = False
    slopes = np.zeros((units.count, t.shape[1]))
    # Statistics that are missing in the same replicates share one regression.
    patterns: dict[bytes, list[int]] = {}
    for column, finite in enumerate(np.isfinite(t).T):
        patterns.setdefault(finite.tobytes(), []).append(column)
    for columns in patterns.values():
        with threads_for(len(t), len(free)):
            slopes[np.ix_(free, np.array(columns))] = _frequency_slopes(
                t[:, columns], resamples, free
            )
    for members in units.members:
        slopes[members] = len(members) * (slopes[members] - slopes[members].mean(axis=0))
    return slopes


def _frequency_slopes(t: np.ndarray, resamples: Resamples, free: np.ndarray) -> np.ndarray:
    usable, width = np.isfinite(t[:, 0]), free.sum()
    if usable.sum() <= width:
        return np.full((width, t.shape[1]), np.nan)
    centred = t - t[usable].mean(axis=0)
    gram, totals, moments = np.zeros((width, width)), np.zeros(width), np.zeros((width, t.shape[1]))
    start = 0
    for count, block in resamples.again().arrays(max(256, block_size(len(free)))):
        rows = np.flatnonzero(usable[start : start + count])
        # Whole numbers this small multiply and add exactly in single precision.
        excess = resamples.units.counts(block).astype(np.float32)[rows][:, free] - 1
        gram += excess.T @ excess
        totals += excess.sum(axis=0)
        moments += excess.T @ centred[start + rows]
        start += count
    try:
        return np.linalg.solve(gram - np.outer(totals, totals) / usable.sum(), moments)
    except np.linalg.LinAlgError:
        return np.full_like(moments, np.nan)


def _method(b: Record, t: np.ndarray) -> str:
    """R's choice of method, except where the regression is not possible or too large."""
    assert b.source is not None
    count = b.source.resamples.units.count
    if getattr(b.source.statistic, "stype", "i") == "w":
        return "inf"
    enough = count <= min(np.isfinite(t).sum(), MOST_REGRESSED)
    return "reg" if enough and b.source.exact and b.sim != "permutation" else "jack"


def why_no_influence(b: Record) -> str | None:
    if b.source is None:
        return f"{b.sim} resampling gives no influence values"
    if b.sim in ("fixed", "geom"):
        return "dependent rows have no influence values"
    return None


def accelerations(b: Record, places: list[int]) -> np.ndarray:
    """BCa's acceleration for the statistics at `places`."""
    assert b.source is not None
    statistic, resamples = b.source.statistic, b.source.resamples
    methods = {place: _method(b, b.t[:, place]) for place in places}
    if 0 in methods and resamples.influence is not None:
        methods[0] = "given"
    found: dict[int, float] = {}
    for method in set(methods.values()):
        chosen = [place for place in places if methods[place] == method]
        if method == "given":
            influence = np.c_[resamples.influence]
        elif method == "reg":
            influence = by_regression(b.t[:, chosen], resamples)
        else:
            influence = _by_recomputing(statistic, resamples.units, method)[:, chosen]
        with np.errstate(all="ignore"):
            influence = np.nan_to_num(influence, nan=0)
            influence = influence / np.abs(influence).max(axis=0)
            skew = (influence**3).sum(axis=0) / (influence**2).sum(axis=0) ** 1.5
        found.update(zip(chosen, skew / 6))
    return np.array([found[place] for place in places])


def _by_recomputing(statistic: Statistic, units: Units, method: str) -> np.ndarray:
    """Influence values of the units or, if there are very many, of groups of them."""
    if (left_out := statistic.without_each()) is not None:
        return by_omission(statistic, units, left_out)
    _check_unchanged(statistic, units)
    if units.count <= statistic.most_omissions:
        return (by_derivative if method == "inf" else by_omission)(statistic, units)
    # Second and third moments add up over groups. Dealing keeps each stratum's share.
    shuffled = np.random.default_rng(0).permutation(units.count)
    dealt = shuffled[np.argsort(units.strata[shuffled], kind="stable")]
    groups = np.empty(units.count, dtype=np.intp)
    groups[dealt] = np.arange(units.count) % _GROUPS
    return statistic.layout.t0 - _recomputed(statistic, groups)


@explained
def empinf(
    b: Record, index: int | str = 0, type: str | None = None, *, eps: float = _STEP
) -> np.ndarray:
    """Estimate each row's influence on a statistic, as R's ``empinf`` does.

    Parameters
    ----------
    b : Bootstrap
        The result of `boot` or `boot_glm`.
    index : int or str
        The statistic, by position or name.
    type : {"reg", "jack", "inf", "pos"}, optional
        Regress the replicates on the resampling frequencies; leave out each row; differentiate
        in its weight, which needs ``stype="w"``; or count it twice. The default is "inf" where
        that is possible, then "reg" if there are as many replicates as rows, and else "jack".
    eps : float
        The step of "inf", before division by the number of rows.

    Returns
    -------
    numpy.ndarray
        A value for each row, or for each cluster in sorted order.

    Examples
    --------
    >>> empinf(boot([2.0, 4.0, 9.0], np.mean, R=100, seed=1)).round(6)
    array([-3., -1.,  4.])
    """
    place = position_of(checked(b).t0, index)
    if reason := why_no_influence(b):
        raise ArgumentError(f"{reason}. Use an ordinary bootstrap.")
    assert b.source is not None
    statistic, units, t = b.source.statistic, b.source.resamples.units, b.t[:, [place]]
    method = _method(b, t) if type is None else choice("type", type, ("reg", "jack", "inf", "pos"))
    if method == "reg":
        if not b.source.exact or b.sim == "permutation":
            raise ArgumentError(f'{b.sim} replicates have no frequencies. Use type="jack".')
        if not units.count <= min(np.isfinite(t).sum(), MOST_REGRESSED):
            raise ArgumentError(
                f'type="reg" needs as many replicates as rows ({units.count:,}), and at most '
                f'{MOST_REGRESSED:,} rows. Use type="jack".'
            )
        return by_regression(t, b.source.resamples)[:, 0]
    if units.count > MOST_LEFT_OUT:
        raise ArgumentError(
            f"empinf would compute the statistic {units.count:,} times, and the limit is "
            f"{MOST_LEFT_OUT:,}. Bootstrap a sample of the rows, or use cluster=."
        )
    _check_unchanged(statistic, units)
    if method != "inf":
        return (by_omission if method == "jack" else by_addition)(statistic, units)[:, place]
    if getattr(statistic, "stype", "i") != "w":
        raise ArgumentError('type="inf" needs a statistic of weights. Run boot with stype="w".')
    return by_derivative(statistic, units, number("eps", eps, 1e-12, 1))[:, place]


@dataclass(frozen=True, repr=False, eq=False)
class JackknifeAfterBootstrap(Result):
    """How the bootstrap distribution changes without each row or cluster.

    Attributes
    ----------
    influence : pandas.Series
        Each one's jackknife influence, in standard deviations.
    quantiles : pandas.DataFrame
        Quantiles of the replicates that lack it, less their mean.
    overall : pandas.Series
        The same for all the replicates.
    """

    influence: pd.Series
    quantiles: pd.DataFrame
    overall: pd.Series
    name: str

    def to_frame(self) -> pd.DataFrame:
        """A row for each row or cluster of the data: its influence, and the quantiles."""
        columns = self.quantiles.rename(columns=lambda share: f"{100 * share:g}%")
        return pd.concat([self.influence, columns], axis=1)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the quantiles against the influence values, and return the axes."""
        from formulacv.plots.bootstrap import jackknife_after_plot

        return jackknife_after_plot(self.influence, self.quantiles, self.overall, self.name, ax)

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
    alpha: Sequence[float] = (0.05, 0.1, 0.16, 0.5, 0.84, 0.9, 0.95),
    *,
    plot: bool = True,
    ax: "Axes | None" = None,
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
    place, resamples = position_of(checked(b).t0, index), own_resamples(b, "jack_after_boot")
    if b.sim == "permutation":
        raise ArgumentError('every permutation holds every row. Use sim="ordinary".')
    shares = np.array([share("alpha", value) for value in np.ravel(alpha)])
    usable = np.flatnonzero(np.isfinite(b.t[:, place]))
    order = usable[np.argsort(b.t[usable, place])]
    ordered = b.t[order, place]
    lacking = (boot_array(b)[order] == 0).T
    means, table = np.full(len(lacking), np.nan), np.full((len(lacking), len(shares)), np.nan)
    for unit in np.flatnonzero(lacking.any(axis=1)):
        others = ordered[lacking[unit]]
        means[unit] = others.mean()
        table[unit] = quantiles(others, shares) - means[unit]
    if np.isfinite(means).sum() < 2 or not np.nanstd(means) > 0:
        raise DataError("jack_after_boot needs replicates that differ. Raise R.")
    unit_name = "row" if resamples.units.clusters is None else "cluster"
    units = pd.RangeIndex(len(means), name=unit_name)
    influence = (np.nanmean(means) - means) / np.nanstd(means, ddof=1)
    result = JackknifeAfterBootstrap(
        pd.Series(influence, units, name="influence"),
        pd.DataFrame(table, units, shares),
        pd.Series(quantiles(ordered, shares) - ordered.mean(), shares),
        b.names()[place],
    )
    if plot:
        result.plot(ax)
    return result
