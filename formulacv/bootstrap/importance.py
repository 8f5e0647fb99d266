"""Estimates for resampling with equal chances, from replicates that were drawn with others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import flag
from formulacv.bootstrap.chosen import chosen, value_for_each_unit
from formulacv.bootstrap.record import Record, own_resamples, weighted_resamples
from formulacv.bootstrap.reweighting import three_weightings, weighted_moments, weighted_ranks
from formulacv.bootstrap.vectors import per_replicate, real_vector, shares_of
from formulacv.bootstrap.weighted_resamples import as_chances, log_likelihoods
from formulacv.errors import ArgumentError, DataError, warn
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table

_SHARES = (0.01, 0.025, 0.05, 0.95, 0.975, 0.99)


@dataclass(frozen=True, repr=False, eq=False)
class ImportanceEstimates(Result):
    """Three estimates of each of some moments, probabilities or quantiles.

    Attributes
    ----------
    raw : numpy.ndarray
        From the importance weights as they are.
    rat : numpy.ndarray
        From the weights divided by their mean.
    reg : numpy.ndarray
        From a regression on the weights, whose expectation is known to be one.
    t0, alpha : numpy.ndarray or None
        The values at which probabilities, or the shares at which quantiles, were estimated.
    """

    raw: np.ndarray
    rat: np.ndarray
    reg: np.ndarray
    t0: np.ndarray | None = None
    alpha: np.ndarray | None = None

    def __post_init__(self) -> None:
        for values in vars(self).values():
            if values is not None:
                values.flags.writeable = False

    def to_frame(self) -> pd.DataFrame:
        """A row for each quantity, with `raw`, `rat` and `reg`."""
        index = pd.Index(["mean", "variance"])
        for name in ("t0", "alpha"):
            if (values := getattr(self, name)) is not None:
                index = pd.Index(values, name=name)
        return pd.DataFrame({"raw": self.raw, "rat": self.rat, "reg": self.reg}, index)

    def _report(self) -> Report:
        kind = "QUANTILES" if self.alpha is not None else "MOMENTS"
        kind = "Pr(t* <= t0)" if self.t0 is not None else kind
        return [f"IMPORTANCE SAMPLING ESTIMATES OF {kind}", "", Table(self.to_frame())]


@explained
def imp_weights(b: Record, def_: bool = True, q: ArrayLike | None = None) -> np.ndarray:
    """Compute each replicate's importance weight, as R's ``imp.weights`` does.

    Parameters
    ----------
    b : Bootstrap
        The result of `boot` or `tilt_boot`.
    def_ : bool
        Treat the replicates of several distributions as draws from their mixture, which keeps
        the weights bounded. Otherwise each is weighed against its own distribution.
    q : sequence of float, optional
        Each row's chance in the resampling that the estimates are for; by default, equal.

    Returns
    -------
    numpy.ndarray
        The chance of each resample under `q`, over its chance as it was drawn.

    Examples
    --------
    >>> from formulacv.bootstrap import imp_weights
    >>> imp_weights(boot([2.0, 4.0], np.mean, R=3, weights=[1, 3], seed=1)).round(3)
    array([1.333, 0.444, 1.333])
    """
    resamples, defensive = own_resamples(b, "imp_weights"), flag("def_", def_)
    target = None
    if q is not None:
        if b.sim not in ("ordinary", "balanced", "pairs"):
            raise ArgumentError(f"q cannot reweight {b.sim} replicates. Use an ordinary bootstrap.")
        target = as_chances("q", value_for_each_unit(b, "q", q), resamples.units)
    if (weighted := weighted_resamples(b)) is None:
        return np.ones(b.R) if target is None else np.exp(log_likelihoods(resamples, target)[:, 0])
    if not weighted.covers(target, defensive):
        raise DataError(
            "rows of zero weight are never drawn, so no reweighting can give them a chance. Make "
            "every weight positive, or pass a q that is zero for those rows."
        )
    return weighted.importance(defensive, target)


def _ordered(
    b: Record | None,
    index: int | str,
    t: ArrayLike | None,
    w: ArrayLike | None,
    def_: bool,
    q: ArrayLike | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The replicates that have a value, sorted, and their weights."""
    if b is not None:
        values = chosen(b, index, t=t, needs_t0=False).t
    elif t is None or w is None:
        raise ArgumentError("pass the result of boot, or both the replicates t= and weights w=.")
    else:
        values = real_vector("t", t, finite=False)
    if w is None:
        assert b is not None
        weights = imp_weights(b, def_, q)
    elif q is not None:
        raise ArgumentError("q serves to compute w, so pass one or the other.")
    else:
        weights = per_replicate("w", w, len(values))
    usable = np.flatnonzero(np.isfinite(values))
    order = usable[np.argsort(values[usable], kind="stable")]
    values, weights = values[order], weights[order]
    if not len(values):
        raise DataError("no replicate has a finite value. Check the statistic.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise DataError(
            "importance weights must be finite and at least 0, and some positive. Check w, or "
            "resample with milder weights."
        )
    return values, weights


@explained
def imp_moments(
    b: Record | None = None,
    index: int | str = 0,
    t: ArrayLike | None = None,
    w: ArrayLike | None = None,
    def_: bool = True,
    q: ArrayLike | None = None,
) -> ImportanceEstimates:
    """Estimate a mean and variance from weighted replicates, as R's ``imp.moments`` does.

    Parameters
    ----------
    b : Bootstrap, optional
        The result of `boot` or `tilt_boot`. Without it, pass `t` and `w`.
    index : int or str
        The statistic, by position or name.
    t : sequence of float, optional
        Replicates, in place of those at `index`.
    w : sequence of float, optional
        Their importance weights; by default, those of `imp_weights`.
    def_, q
        As in `imp_weights`.

    Returns
    -------
    ImportanceEstimates
        `raw`, `rat` and `reg`, each (mean, variance).

    Examples
    --------
    >>> from formulacv.bootstrap import imp_moments
    >>> imp_moments(t=[1, 2, 3, 4], w=[0.4, 0.8, 1.2, 1.6]).rat
    array([3., 1.])
    """
    values, weights = _ordered(b, index, t, w, def_, q)
    raw, rat, reg = (np.array(weighted_moments(values, v)) for v in three_weightings(weights))
    return ImportanceEstimates(raw, rat, reg)


@explained
def imp_prob(
    b: Record | None = None,
    index: int | str = 0,
    t0: ArrayLike | None = None,
    t: ArrayLike | None = None,
    w: ArrayLike | None = None,
    def_: bool = True,
    q: ArrayLike | None = None,
) -> ImportanceEstimates:
    """Estimate Pr(t* <= t0) from weighted replicates, as R's ``imp.prob`` does.

    Parameters
    ----------
    b, index, t, w, def_, q
        As in `imp_moments`.
    t0 : float or sequence of float, optional
        Where to estimate the distribution function; by default, at the original value.

    Returns
    -------
    ImportanceEstimates
        `raw`, `rat` and `reg`, each with a probability for each `t0`.

    Examples
    --------
    >>> from formulacv.bootstrap import imp_prob
    >>> imp_prob(t0=[1, 2], t=[1, 2, 3, 4], w=[0.4, 0.8, 1.2, 1.6]).rat
    array([0.1, 0.3])
    """
    values, weights = _ordered(b, index, t, w, def_, q)
    if t0 is None:
        if b is None or t is not None:
            raise ArgumentError("with t, pass t0 too: the values at which to find probabilities.")
        t0 = chosen(b, index).t0
    points = real_vector("t0", t0)
    counts = np.searchsorted(values, points, side="right")

    def shares(v: np.ndarray) -> np.ndarray:
        # Regression weights can be negative, and a distribution function must not fall.
        running = np.maximum.accumulate(np.append(0, np.cumsum(v)))
        return np.minimum(running[counts] / len(v), 1)

    raw, rat, reg = map(shares, three_weightings(weights))
    return ImportanceEstimates(raw, rat, reg, t0=points)


@explained
def imp_quantile(
    b: Record | None = None,
    alpha: float | Sequence[float] | None = None,
    index: int | str = 0,
    t: ArrayLike | None = None,
    w: ArrayLike | None = None,
    def_: bool = True,
    q: ArrayLike | None = None,
) -> ImportanceEstimates:
    """Estimate quantiles from weighted replicates, as R's ``imp.quantile`` does.

    Parameters
    ----------
    b, index, t, w, def_, q
        As in `imp_moments`.
    alpha : float or sequence of float, optional
        The shares; by default 1%, 2.5% and 5% from each end.

    Returns
    -------
    ImportanceEstimates
        `raw`, `rat` and `reg`, each with a quantile for each `alpha`. One that lies beyond the
        replicates is NaN.

    Examples
    --------
    >>> from formulacv.bootstrap import imp_quantile
    >>> imp_quantile(alpha=0.25, t=[1, 2, 3, 4], w=[0.4, 0.8, 1.2, 1.6]).rat
    array([2.])
    """
    shares = shares_of("alpha", _SHARES if alpha is None else alpha)
    values, weights = _ordered(b, index, t, w, def_, q)
    rising, falling = np.append(np.nan, values), np.append(np.nan, values[::-1])
    raw, rat, reg = (rising[weighted_ranks(v, shares)] for v in three_weightings(weights))
    # Raw weights do not sum to R, so an upper tail is counted from its own end.
    raw = np.where(shares <= 0.5, raw, falling[weighted_ranks(weights[::-1], 1 - shares)])
    if (beyond := np.isnan(raw + rat + reg)).any():
        warn(
            f"estimates at alpha = {', '.join(f'{a:g}' for a in shares[beyond])} lie beyond the "
            "replicates, and are NaN. Raise R, or tilt towards that tail."
        )
    return ImportanceEstimates(raw, rat, reg, alpha=shares)
