"""Chances for the rows under which a statistic is centred on another value.

The methods are those of Davison and Hinkley, Bootstrap Methods and their Application, sections
3.9.2 and 9.4.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import number
from formulacv.bootstrap.chosen import chosen
from formulacv.bootstrap.record import Record, own_resamples, uniform_weights
from formulacv.bootstrap.resamples import block_size
from formulacv.bootstrap.reweighting import three_weightings, weighted_moments
from formulacv.bootstrap.units import Units
from formulacv.bootstrap.vectors import one_number, real_vector, stratified_values
from formulacv.bootstrap.weighted_resamples import as_chances
from formulacv.errors import ArgumentError, DataError
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table
from formulacv.user_data import PerRow

_MOST_STEPS = 200


@dataclass(frozen=True, repr=False, eq=False)
class Tilt(Result):
    """Exponentially tilted distributions on the rows.

    Attributes
    ----------
    p : numpy.ndarray, or pandas' kind if `L` was a Series
        Each row's chance, ready for `boot`'s `weights`; with several tilts, a row for each.
    theta : numpy.ndarray
        Where each centres the statistic's linear approximation.
    lambda_ : numpy.ndarray
        The multiplier of each.
    """

    _chances: np.ndarray
    theta: np.ndarray
    lambda_: np.ndarray
    _labels: pd.Index | None

    def __post_init__(self) -> None:
        self.theta.flags.writeable = self.lambda_.flags.writeable = False

    @property
    def p(self) -> np.ndarray | pd.Series | pd.DataFrame:
        table = self._chances.copy()
        if self._labels is None:
            return table[0] if len(table) == 1 else table
        return pd.Series(table[0], self._labels, name="p") if len(table) == 1 else self.to_frame().T

    def to_frame(self) -> pd.DataFrame:
        """The chances: a row for each row of the data, and a column for each `theta`."""
        return pd.DataFrame(
            self._chances.T.copy(), self._labels, pd.Index(self.theta, name="theta")
        )

    def _report(self) -> Report:
        p = self._chances
        columns = {"theta": self.theta, "lambda": self.lambda_}
        table = pd.DataFrame({**columns, "least p": p.min(axis=1), "greatest p": p.max(axis=1)})
        return [f"EXPONENTIAL TILTING OF {p.shape[1]} ROWS", "", Table(table, index=False)]


@explained
def exp_tilt(
    L: ArrayLike,
    theta: ArrayLike | None = None,
    t0: ArrayLike = 0,
    lambda_: ArrayLike | None = None,
    strata: PerRow | None = None,
) -> Tilt:
    """Find chances that centre a statistic on `theta`, as R's ``exp.tilt`` does.

    A row's chance is in proportion to exp(lambda * L / n), where n is the size of its stratum.

    Parameters
    ----------
    L : sequence of float
        Each row's influence, as from `empinf`.
    theta : float or sequence of float, optional
        The mean wanted for the statistic's linear approximation.
    t0 : float
        The statistic's original value.
    lambda_ : float or sequence of float, optional
        In place of `theta`, the multiplier.
    strata : sequence, optional
        Each row's sample, if there are several.

    Returns
    -------
    Tilt
        With `p`, `theta` and `lambda_`.

    Examples
    --------
    >>> from formulacv.bootstrap import exp_tilt
    >>> exp_tilt([-1, 1], theta=0.5).p
    array([0.25, 0.75])
    """
    if (theta is None) == (lambda_ is None):
        raise ArgumentError("exp_tilt needs theta, the value to tilt to, or lambda_, but not both.")
    tilting = Tilting(*stratified_values(L, strata), one_number("t0", t0))
    if theta is not None:
        centres = real_vector("theta", theta)
        multipliers = np.array([tilting.multiplier(centre) for centre in centres])
    else:
        multipliers = real_vector("lambda_", lambda_)
    p = np.array([tilting.chances(multiplier) for multiplier in multipliers])
    if theta is None:
        centres = tilting.t0 + p @ tilting.L
    return Tilt(p, centres, multipliers, L.index if isinstance(L, pd.Series) else None)


class Tilting:
    """The exponential family on `units` that the influence values `L` generate."""

    def __init__(self, L: np.ndarray, units: Units, t0: float) -> None:
        self.L, self.t0, self._strata = L, t0, units.strata
        self._sizes = units.stratum_sizes[units.strata]
        self._least = np.array([L[members].min() for members in units.members])
        self._most = np.array([L[members].max() for members in units.members])

    def chances(self, multiplier: float) -> np.ndarray:
        peak = self._most if multiplier > 0 else self._least  # so that nothing overflows
        p = np.exp(multiplier * (self.L - peak[self._strata]) / self._sizes)
        return p / np.bincount(self._strata, p)[self._strata]

    def multiplier(self, theta: float) -> float:
        """Newton's method on the mean, which rises with the multiplier, kept inside a bracket."""
        shift, least, most = theta - self.t0, self._least.sum(), self._most.sum()
        if not least < shift < most:
            raise DataError(
                f"no tilt reaches theta = {theta:.6g}: the linear approximation lies between "
                f"{self.t0 + least:.6g} and {self.t0 + most:.6g}. Choose a nearer theta, and check "
                "that t0 is the original value."
            )
        low, high, value = -np.inf, np.inf, 0.0
        reach = self._sizes.max() / (most - least)
        for _ in range(_MOST_STEPS):
            p = self.chances(value)
            means = np.bincount(self._strata, p * self.L)
            gap = shift - means.sum()
            if abs(gap) <= 1e-14 * max(most - least, abs(most)):
                break
            low, high = (value, high) if gap > 0 else (low, value)
            slope = p @ ((self.L - means[self._strata]) ** 2 / self._sizes)
            limit = 4 * reach + abs(value)
            value += gap / slope if abs(gap) < limit * slope else np.copysign(limit, gap)
            if not low <= value <= high:
                value = (low + high) / 2
        return value


@explained
def smooth_f(
    theta: ArrayLike,
    b: Record,
    index: int | str = 0,
    t: ArrayLike | None = None,
    width: float = 0.5,
) -> np.ndarray:
    """Average the resamples whose statistic is near `theta`, as R's ``smooth.f`` does.

    Parameters
    ----------
    theta : float or sequence of float
        The value wanted for the statistic.
    b : Bootstrap
        The result of `boot`, or of `boot_glm` with pairs.
    index : int or str
        The statistic, by position or name.
    t : sequence of float, optional
        Replicates, in place of those at `index`.
    width : float
        The normal kernel's width, in standard errors. From 0.2 to 1 is usual.

    Returns
    -------
    numpy.ndarray
        Each row's chance, summing to one in each stratum; with several `theta`, a row for each.

    Examples
    --------
    >>> from formulacv.bootstrap import smooth_f
    >>> smooth_f(7, boot([2.0, 4.0, 9.0], np.mean, R=500, seed=1)).round(2)
    array([0.17, 0.22, 0.61])
    """
    resamples, centres = own_resamples(b, "smooth_f"), real_vector("theta", theta)
    values, units = chosen(b, index, t=t, needs_t0=False).t, resamples.units
    usable, weights = np.isfinite(values), uniform_weights(b)
    variance = 0.0
    if usable.sum() > 1:
        given = np.ones(usable.sum()) if weights is None else weights[usable]
        variance = weighted_moments(values[usable], three_weightings(given)[2])[1]
    if not variance > 0 or b.sim == "permutation":
        raise DataError("smooth_f needs replicates that differ in their rows and values. Raise R.")
    bandwidth = number("width", width, 1e-6) * np.sqrt(variance)
    distances = np.where(usable, (centres[:, None] - values) / bandwidth, np.inf) ** 2 / 2
    nearest = distances.min(axis=1, keepdims=True)
    if nearest.max() > 700:  # past which the kernel is zero in floating point
        raise DataError(
            f"no replicate is near theta = {centres[nearest.argmax()]:.6g}: they lie between "
            f"{values[usable].min():.6g} and {values[usable].max():.6g}. Choose a nearer theta."
        )
    kernel, totals, start = np.exp(nearest - distances), np.zeros((len(centres), units.count)), 0
    for count, block in resamples.again().arrays(block_size(units.count)):
        totals += kernel[:, start : start + count] @ units.counts(block, float)
        start += count
    p = as_chances("the smoothed frequency", totals, units)
    return p[0] if len(p) == 1 else p
