"""A statistic's linear approximation: its moments, and its use as a control variate.

The formulas are those of Davison and Hinkley, Bootstrap Methods and their Application, sections
2.7, 9.2 and 9.3.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import flag
from formulacv.bootstrap.chosen import Chosen, chosen
from formulacv.bootstrap.influence_values import influence_of, recomputed
from formulacv.bootstrap.record import Record, own_resamples, weighted_resamples
from formulacv.bootstrap.resamples import MOST_INDICES, Draws, Resamples, block_size
from formulacv.bootstrap.units import Units
from formulacv.bootstrap.vectors import stratified_values
from formulacv.bootstrap.weighted_resamples import summed_over_draws
from formulacv.errors import ArgumentError, DataError
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table
from formulacv.user_data import PerRow


def _cumulant(L: np.ndarray, units: Units, order: int) -> float:
    """The second or third cumulant of the linear approximation."""
    terms = L / units.stratum_sizes[units.strata]
    return float(terms @ terms if order == 2 else terms @ terms**2)


@explained
def var_linear(L: ArrayLike, strata: PerRow | None = None) -> float:
    """Estimate a statistic's variance from its influence values, as R's ``var.linear`` does.

    Parameters
    ----------
    L : sequence of float
        Each row's influence, as from `empinf`.
    strata : sequence, optional
        Each row's sample, if there are several.

    Returns
    -------
    float
        The variance by the nonparametric delta method.

    Examples
    --------
    >>> from formulacv.bootstrap import var_linear
    >>> round(var_linear([-3, -1, 4]), 4)
    2.8889
    """
    return _cumulant(*stratified_values(L, strata), 2)


@explained
def k3_linear(L: ArrayLike, strata: PerRow | None = None) -> float:
    """Estimate a statistic's third cumulant from its influence values, as R's ``k3.linear`` does.

    Parameters
    ----------
    L, strata
        As in `var_linear`.

    Returns
    -------
    float
        Divide it by the variance to the power 1.5 for the skewness.

    Examples
    --------
    >>> from formulacv.bootstrap import k3_linear
    >>> round(k3_linear([-3, -1, 4]), 4)
    1.3333
    """
    return _cumulant(*stratified_values(L, strata), 3)


@explained
def linear_approx(
    b: Record,
    L: ArrayLike | None = None,
    index: int | str = 0,
    type: str | None = None,
    t0: ArrayLike | None = None,
    t: ArrayLike | None = None,
) -> np.ndarray:
    """Approximate each replicate from the rows that it drew, as R's ``linear.approx`` does.

    Parameters
    ----------
    b : Bootstrap
        The result of `boot`, or of `boot_glm` with pairs.
    L : sequence of float, optional
        Each row's influence. By default, that which `empinf` finds.
    index : int or str
        The statistic, by position or name.
    type : str, optional
        The method of `empinf`.
    t0, t : float and sequence of float, optional
        The original value and the replicates of a derived statistic. With `L`, `t0` is enough.

    Returns
    -------
    numpy.ndarray
        For each replicate, the original value plus the mean influence of its rows.

    Examples
    --------
    >>> from formulacv.bootstrap import linear_approx
    >>> b = boot([2.0, 4.0, 9.0], np.mean, R=4, seed=1)
    >>> np.allclose(linear_approx(b), b.t[:, 0])
    True
    """
    resamples = own_resamples(b, "linear_approx")
    if L is not None and t0 is not None and t is None:
        t = b.t[:, 0]  # which is not read
    one = chosen(b, index, t0, t)
    return _approximation(one, influence_of(one, L, type), resamples)


def _approximation(one: Chosen, L: np.ndarray, resamples: Resamples) -> np.ndarray:
    units = resamples.units
    terms = L / units.stratum_sizes[units.strata] * (units.count / resamples.width)
    return one.t0 + summed_over_draws(resamples, terms[None, :])[:, 0]


@dataclass(frozen=True, repr=False, eq=False)
class ControlEstimates(Result):
    """Moments of a bootstrap distribution, with the linear approximation as a control variate.

    Attributes
    ----------
    L : numpy.ndarray
        The influence values.
    tL : numpy.ndarray
        The linear approximation to each replicate.
    bias, var, k3 : float
        The estimates of bias, variance and third cumulant.
    """

    L: np.ndarray
    tL: np.ndarray
    bias: float
    var: float
    k3: float
    name: str

    def __post_init__(self) -> None:
        self.L.flags.writeable = self.tL.flags.writeable = False

    def to_frame(self) -> pd.DataFrame:
        """One row, with `bias`, `var` and `k3`."""
        return pd.DataFrame({"bias": self.bias, "var": self.var, "k3": self.k3}, index=[self.name])

    def _report(self) -> Report:
        heading = ["CONTROL VARIATE ESTIMATES", f"Based on {len(self.tL)} bootstrap replicates", ""]
        return [*heading, Table(self.to_frame(), 7)]


@explained
def control(
    b: Record,
    L: ArrayLike | None = None,
    *,
    index: int | str = 0,
    t0: ArrayLike | None = None,
    t: ArrayLike | None = None,
    bias_adj: bool = False,
) -> ControlEstimates | float:
    """Estimate bootstrap moments with less simulation error, as R's ``control`` does.

    The moments of the linear approximation are known exactly, so only the rest is simulated.

    Parameters
    ----------
    b : Bootstrap
        The result of `boot` without weights, or of `boot_glm` with pairs.
    L, index, t0, t
        As in `linear_approx`.
    bias_adj : bool
        Give only the bias by balancing after the event: the mean of the replicates, less the
        statistic of all their resamples pooled.

    Returns
    -------
    ControlEstimates or float
        With `bias`, `var`, `k3`, `L` and `tL`; or, with `bias_adj`, the bias.

    Examples
    --------
    >>> from formulacv.bootstrap import control
    >>> b = boot(load_data("Boston").crim[:50], lambda x: np.log(x.mean()), R=199, seed=1)
    >>> round(control(b).bias, 4), round(control(b, bias_adj=True), 4)
    (-0.0094, -0.0088)
    """
    resamples = own_resamples(b, "control")
    if weighted_resamples(b) or b.sim in ("permutation", "fixed", "geom"):
        raise ArgumentError(
            "control needs independent rows, drawn with replacement and equal chances. Use an "
            "ordinary bootstrap; for one with weights, use imp_moments."
        )
    one = chosen(b, index, t0, t)
    usable = np.isfinite(one.t)
    if usable.sum() < 3:
        raise DataError(f"control needs 3 replicates with a value, not {usable.sum()}. Raise R.")
    if flag("bias_adj", bias_adj):
        return float(one.t[usable].mean() - _pooled(one, resamples, usable))
    influence = influence_of(one, L)
    tL = _approximation(one, influence, resamples)
    rest, R = (one.t - tL)[usable], usable.sum()
    linear, centred = tL[usable] - tL[usable].mean(), rest - rest.mean()
    # The sample cumulants of t, less those of its linear part, which are replaced by exact ones.
    second = centred @ (2 * linear + centred) / (R - 1)
    third = centred @ (3 * linear * (linear + centred) + centred**2) * R / (R - 1) / (R - 2)
    var, k3 = (_cumulant(influence, resamples.units, order) for order in (2, 3))
    return ControlEstimates(
        influence, tL, float(rest.mean()), float(var + second), float(k3 + third), one.name
    )


def _pooled(one: Chosen, resamples: Resamples, usable: np.ndarray) -> float:
    """The statistic of all the usable resamples taken together."""
    if one.place is None:
        raise ArgumentError("bias_adj calls the statistic, not t. Have the statistic return t.")
    assert one.b.source is not None
    place = one.place
    statistic, units, R = one.b.source.statistic, resamples.units, int(usable.sum())
    totals, start = np.zeros(units.count), 0
    for count, block in resamples.again().arrays(block_size(units.count)):
        totals += np.bincount(block[usable[start : start + count]].ravel(), minlength=units.count)
        start += count
    stype = getattr(statistic, "stype", "i")
    if stype == "i" and units.n * R > MOST_INDICES:
        raise ArgumentError(
            f"the pooled resample would have {units.n * R:,} rows, and the limit is "
            f'{MOST_INDICES:,}. Write the statistic in weights, with stype="w".'
        )

    def value(counts: np.ndarray) -> float:
        whole = counts.astype(np.intp)
        draw = counts if stype == "w" else np.repeat(np.arange(units.count), whole)
        return recomputed(statistic, Draws(1, one_by_one=iter([draw])))[0].item(place)

    # Twice the data tells whether pooling by itself would change the statistic.
    slack = 1e-4 * one.t[usable].std() + 1e-12 * abs(one.t0)
    if not abs(value(np.full(units.count, 2.0)) - one.t0) <= slack:
        raise DataError(
            "bias_adj pools the resamples, but the statistic changes when every row is repeated, "
            "as a sum or a variance with n - 1 does. Write it in weights, or drop bias_adj."
        )
    return value(totals)
