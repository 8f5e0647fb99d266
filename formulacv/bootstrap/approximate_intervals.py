"""Intervals that need no resampling: the normal approximation, and ABC.

ABC follows DiCiccio and Efron (1996), Bootstrap confidence intervals, Statistical Science 11, with
the bias term to first order, as in section 5.4 of Davison and Hinkley.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import number
from formulacv.bootstrap.chosen import chosen
from formulacv.bootstrap.confidence_limits import (
    IntervalScale,
    Limits,
    Unavailable,
    applied,
    normal_quantiles,
    tail_shares,
)
from formulacv.bootstrap.influence import begun
from formulacv.bootstrap.influence_values import acceleration_from, check_size, recomputed
from formulacv.bootstrap.intervals import Interval, as_interval, estimating
from formulacv.bootstrap.linear import var_linear
from formulacv.bootstrap.record import Record, position_of, uniform_weights
from formulacv.bootstrap.resamples import Draws
from formulacv.bootstrap.vectors import one_number, one_variance, real_vector, shares_of
from formulacv.errors import ArgumentError, DataError, warn
from formulacv.keywords import explained
from formulacv.user_data import PerRow

Transformation = Callable[[np.ndarray], ArrayLike]


@explained
def norm_ci(
    b: Record | None = None,
    conf: float | Sequence[float] = 0.95,
    index: int | str = 0,
    var_t0: ArrayLike | None = None,
    t0: ArrayLike | None = None,
    t: ArrayLike | None = None,
    L: ArrayLike | None = None,
    h: Transformation | None = None,
    hdot: Transformation | None = None,
    hinv: Transformation | None = None,
) -> Interval | pd.DataFrame:
    """Compute a normal interval, with or without a bootstrap, as R's ``norm.ci`` does.

    Parameters
    ----------
    b : Bootstrap, optional
        Its replicates correct the bias, and give the variance unless `var_t0` does.
    conf, index, h, hdot, hinv
        As in `boot_ci`.
    var_t0 : float, optional
        The variance of the statistic, on the original scale.
    t0, t : float and sequence of float, optional
        The original value and its replicates. Without `b`, `t0` is required.
    L : sequence of float, optional
        Influence values, which give the variance if nothing else does.

    Returns
    -------
    Interval or pandas.DataFrame
        (lower, upper); with several levels, a row for each.

    Examples
    --------
    >>> from formulacv.bootstrap import norm_ci
    >>> np.round(norm_ci(t0=10, var_t0=4), 3)
    array([ 6.08, 13.92])
    """
    levels, scale = shares_of("conf", conf), IntervalScale(h, hinv, hdot)
    variance = None if var_t0 is None else one_variance("var_t0", var_t0)
    if b is not None:
        one = chosen(estimating(b), index, None if t is None else t0, t)
        original, replicates = one.t0 if t0 is None else one_number("t0", t0), one.t
    elif t0 is None or variance is None and t is None and L is None:
        raise ArgumentError("norm_ci needs the result of boot, or t0 with one of var_t0, t and L.")
    else:
        original = one_number("t0", t0)
        replicates = np.empty(0) if t is None else real_vector("t", t, finite=False)
        if variance is None and t is None and L is not None:
            variance = var_linear(L)
    values = np.append(original, replicates)
    transformed = applied(scale.h, values)
    if not np.isfinite(transformed[0]):
        raise DataError(f"there is no Normal interval: the original value is {transformed[0]}.")
    if lost := (np.isfinite(values) & ~np.isfinite(transformed)).sum():
        warn(f"h is undefined for {lost} of {len(replicates)} replicates, which are left out.")
    se = None if variance is None else variance**0.5 * scale.slope(values[:1])[0]
    if len(replicates):
        weights = None if b is None else uniform_weights(b)
        try:
            limits = Limits(transformed[0], transformed[1:], levels, weights).norm(se)
        except Unavailable as reason:
            raise DataError(f"there is no Normal interval: {reason}.") from None
    else:
        limits = transformed[0] + se * normal_quantiles(tail_shares(levels))
    return as_interval(np.sort(applied(scale.hinv, limits), axis=1), conf)


@explained
def abc_ci(
    data: object,
    statistic: Callable[..., object],
    index: int | str = 0,
    strata: PerRow | None = None,
    conf: float | Sequence[float] = 0.95,
    eps: float | None = None,
    **kwargs: object,
) -> Interval | pd.DataFrame:
    """Approximate the BCa interval without resampling, as R's ``abc.ci`` does.

    It takes about 2n calls of the statistic, which must be smooth in the rows' weights.

    Parameters
    ----------
    data, strata
        As in `boot`.
    statistic : callable
        ``statistic(data, weights)``. The weights sum to one in each stratum; at the limits, some
        may be negative.
    index : int or str
        The statistic, by position or name.
    conf : float or sequence of float
        The confidence level or levels.
    eps : float, optional
        The step of the numerical derivatives; by default 0.001 / n.
    **kwargs
        Passed on to the statistic.

    Returns
    -------
    Interval or pandas.DataFrame
        (lower, upper); with several levels, a row for each.

    Examples
    --------
    >>> from formulacv.bootstrap import abc_ci
    >>> np.round(abc_ci(load_data("Boston").crim, lambda x, w: x @ w), 3)
    array([2.977, 4.51 ])
    """
    shares = tail_shares(shares_of("conf", conf))
    of_rows = begun(statistic, data, kwargs, strata, "w")
    check_size(of_rows.units)
    n, place = of_rows.n, position_of(of_rows.layout.series(), index)
    step = 0.001 / n if eps is None else number("eps", eps, 1e-12, 0.5)
    t0 = of_rows.layout.t0[place]

    def shifted(moves: Iterable[np.ndarray], count: int) -> np.ndarray:
        """The statistic after each move from equal weights."""
        draws = Draws(count, one_by_one=(1 / n + move for move in moves))
        values = recomputed(of_rows, draws)[:, place]
        if not np.isfinite(values + t0).all():
            raise DataError(
                "the statistic has no value at some weights that ABC needs, which can be negative. "
                "Does the data have missing values? If not, lower conf or use boot_ci."
            )
        return values

    def towards(row: int, distance: float) -> np.ndarray:
        move = np.full(n, -distance / n)
        move[row] += distance
        return move

    moves = (towards(row, sign * step) for row in range(n) for sign in (1, -1))
    up, down = shifted(moves, 2 * n).reshape(n, 2).T
    influence = (up - down) / (2 * step)
    se = np.sqrt(influence @ influence) / n
    if not se > 0:
        raise DataError("no row has any influence: ABC needs a smooth statistic. Use boot_ci.")
    a = float(acceleration_from(influence))
    bias = np.sum(up - 2 * t0 + down) / (2 * (n * step) ** 2)
    direction = influence / (n * n * se)  # a unit along it adds one standard error
    bend = (shifted([step * direction, -step * direction], 2) - t0).sum() / (2 * se * step**2)
    z = a + bend - bias / se + normal_quantiles(shares)
    if (np.abs(a * z) >= 1).any():
        raise DataError("the statistic is too skewed or curved for ABC. Lower conf or use boot_ci.")
    distances = (z / (1 - a * z) ** 2).ravel()
    limits = shifted((distance * direction for distance in distances), len(distances))
    return as_interval(limits.reshape(-1, 2), conf)
