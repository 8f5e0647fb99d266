"""Confidence limits from replicates: arrays in, arrays out.

The formulas are those of Davison and Hinkley, Bootstrap Methods and their Application, chapter 5.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from formulacv.arguments import shown
from formulacv.bootstrap.reweighting import weighted_moments, weighted_ranks
from formulacv.errors import ArgumentTypeError

_NORMAL = NormalDist()


def normal_quantiles(shares: np.ndarray) -> np.ndarray:
    """Standard normal quantiles of a few shares; scipy would take longer to import."""
    inside = np.clip(shares, 1e-300, 1 - 1e-16)
    return np.reshape([_NORMAL.inv_cdf(share) for share in inside.flat], inside.shape)


def quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The sorted replicates at ranks (R + 1) * share, interpolated on the normal scale."""
    R = len(ordered)
    ranks = (R + 1) * shares
    below = np.clip(ranks.astype(np.intp), 1, max(R - 1, 1))
    low, high = ordered[below - 1], ordered[np.minimum(below, R - 1)]
    start, end = normal_quantiles(below / (R + 1)), normal_quantiles((below + 1) / (R + 1))
    between = low + (normal_quantiles(shares) - start) / (end - start) * (high - low)
    return np.where(ranks <= 1, ordered[0], np.where(ranks >= R, ordered[-1], between))


def bca_shares(below: float, acceleration: float, shares: np.ndarray) -> np.ndarray:
    """The shares at which BCa reads its limits; `below` is the share of replicates under t0."""
    bias = _NORMAL.inv_cdf(below)
    z = bias + normal_quantiles(shares)
    # Past the pole the formula would wrap round to the other tail.
    adjusted = bias + z / np.maximum(1 - acceleration * z, 1e-12)
    return np.reshape([_NORMAL.cdf(value) for value in adjusted.flat], z.shape)


def tail_shares(levels: np.ndarray) -> np.ndarray:
    """The shares below the lower and the upper limit, in a row for each level."""
    return np.column_stack([1 - levels, 1 + levels]) / 2


@dataclass(frozen=True, eq=False)
class Ordered:
    """Sorted replicates, with their importance weights if they have any."""

    t: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, t: np.ndarray, weights: np.ndarray | None, kept: np.ndarray) -> "Ordered":
        if weights is None:
            return cls(np.sort(t[kept]))
        order = np.argsort(t[kept], kind="stable")
        return cls(t[kept][order], weights[kept][order])

    def part(self, kept: np.ndarray) -> "Ordered":
        return Ordered(self.t[kept], None if self.weights is None else self.weights[kept])

    def _ratio_weights(self) -> np.ndarray:
        assert self.weights is not None
        return self.weights / self.weights.mean()

    def mean(self) -> float:
        return float(np.average(self.t, weights=self.weights))

    def sd(self) -> float:
        if self.weights is None:
            return float(self.t.std(ddof=1))
        return weighted_moments(self.t, self._ratio_weights())[1] ** 0.5

    def share_below(self, value: float) -> float:
        return float(np.average(self.t < value, weights=self.weights))

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return quantiles(self.t, shares)
        return self.t[np.maximum(weighted_ranks(self._ratio_weights(), shares), 1) - 1]

    def depth(self, shares: np.ndarray) -> float:
        """The rank, from the nearer end, of the most extreme of those quantiles."""
        if self.weights is None:
            return (len(self.t) + 1) * np.minimum(shares, 1 - shares).min()
        ranks = weighted_ranks(self._ratio_weights(), shares)
        return np.minimum(ranks, len(self.t) - ranks).min()


class Unavailable(Exception):
    """An interval cannot be computed; the message says why."""


class Limits:
    """The intervals of one statistic at several levels, each an array of (lower, upper) rows.

    `ranks` records, by kind, the most extreme order statistic that was used.
    """

    def __init__(
        self, t0: float, t: np.ndarray, levels: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        self.t0, self._all, self._weights, self._shares = t0, t, weights, tail_shares(levels)
        self.ranks: dict[str, float] = {}

    @property
    def _original(self) -> float:
        if not np.isfinite(self.t0):
            raise Unavailable(f"the original value is {self.t0}")
        return self.t0

    @cached_property
    def _ordered(self) -> Ordered:
        ordered = Ordered.of(self._all, self._weights, np.isfinite(self._all))
        t = ordered.t
        if len(t) < len(self._all) and not np.isfinite(self.t0):
            raise Unavailable(f"the original value is {self.t0}, and some replicates have none")
        if len(t) < 2:
            raise Unavailable(f"too few replicates have a value ({len(t)}); raise R")
        if t[-1] - t[0] <= 1e-14 * abs(t[0]):
            raise Unavailable(f"the statistic is constant: every replicate equals {t[0]:.7g}")
        return ordered

    def _read(self, kind: str, ordered: Ordered, shares: np.ndarray) -> np.ndarray:
        depth = ordered.depth(shares)
        if depth <= 1 and ordered.weights is not None:
            raise Unavailable("the weighted replicates miss a tail; tilt to both, or raise R")
        self.ranks[kind] = depth
        return ordered.quantiles(shares)

    def norm(self, se: float | None = None) -> np.ndarray:
        spread = self._ordered.sd() if se is None else se
        return 2 * self._original - self._ordered.mean() + spread * normal_quantiles(self._shares)

    def basic(self) -> np.ndarray:
        return 2 * self._original - self._read("basic", self._ordered, self._shares)[:, ::-1]

    def perc(self) -> np.ndarray:
        return self._read("perc", self._ordered, self._shares)

    def stud(self, errors: Callable[[], tuple[float, np.ndarray]]) -> np.ndarray:
        usable, (se0, se) = len(self._ordered.t), errors()
        with np.errstate(all="ignore"):
            pivots = (self._all - self._original) / se
        ordered = Ordered.of(pivots, self._weights, np.isfinite(pivots) & np.isfinite(se))
        if not 0 < se0 < np.inf or len(ordered.t) < max(2, usable / 2):
            raise Unavailable("the variances are not positive numbers")
        return self._original - se0 * self._read("stud", ordered, self._shares)[:, ::-1]

    def bca(self, acceleration: Callable[[], float]) -> np.ndarray:
        # A replicate that only reorders the original's sum is a tie, however it rounds.
        slack = 1e-14 * max(abs(self._original), np.median(np.abs(self._ordered.t)))
        below = self._ordered.share_below(self._original - slack)
        if below in (0, 1):
            side = "no replicate is" if below == 0 else "every replicate is"
            raise Unavailable(f"{side} below the original value, so the bias term is infinite")
        if not np.isfinite(a := acceleration()):
            raise Unavailable("no row has any influence, so the acceleration is undefined")
        return self._read("bca", self._ordered, bca_shares(below, a, self._shares))


@dataclass(frozen=True)
class IntervalScale:
    """The scale on which intervals are computed."""

    h: Callable[[Any], Any] | None = None
    hinv: Callable[[Any], Any] | None = None
    hdot: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        for name, function in vars(self).items():
            if function is not None and not callable(function):
                raise ArgumentTypeError(f"{name} must be a function, not {shown(function)}.")

    @property
    def note(self) -> str:
        if self.h is None and self.hinv is None:
            return "Calculations and Intervals on Original Scale"
        if self.hinv is None:
            return "Calculations and Intervals on Transformed Scale"
        if self.h is None:
            return "Calculations on Original Scale; Intervals on Transformed Scale"
        return "Calculations on Transformed Scale; Intervals on Original Scale"

    def slope(self, t: np.ndarray) -> np.ndarray:
        if self.hdot is not None or self.h is None:
            return np.abs(applied(self.hdot, t)) if self.hdot else np.ones_like(t)
        step = 1e-6 * np.where(t == 0, 1, np.abs(t))
        with np.errstate(all="ignore"):
            return np.abs(applied(self.h, t + step) - applied(self.h, t - step)) / (2 * step)


def applied(function: Callable[[Any], Any] | None, values: np.ndarray) -> np.ndarray:
    if function is None:
        return values
    with np.errstate(all="ignore"):
        try:
            return np.broadcast_to(np.asarray(function(values.copy()), dtype=float), values.shape)
        except TypeError:  # one such as math.log, which takes a single number
            return np.vectorize(function, otypes=[float])(values)
