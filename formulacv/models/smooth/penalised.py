"""A cubic smoothing spline on plain arrays: R's ties and knots, and the penalised fit.

Rows with one x are pooled into a point, with their total weight and mean response. Up to 49 points
are all knots; of more, an evenly spaced selection is.
"""

from functools import cache, cached_property
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from formulacv.errors import FitError, FitWarning, warn

if TYPE_CHECKING:
    from formulacv.models.smooth.loops import Basis, Criterion

FEWEST_POINTS = 4
_SAME_X = 1e-6  # in interquartile ranges
# R's knots for so many points; their logarithm is interpolated in between.
_POINTS, _KNOTS = (50, 200, 800, 3200), (50, 100, 140, 200)
_ROUNDING = 0.01
_TOLERABLE_MISS = 0.5  # in degrees of freedom


class SparRange(NamedTuple):
    """Where to search for the smoothing parameter, and how finely."""

    low: float = -1.5
    high: float = 1.5
    tol: float = 1e-4


# The range of R's gam. Above it, the penalty leaves the data in the rounding error.
WIDEST_SPARS = SparRange(high=2.0)


@cache
def _loops() -> ModuleType:
    from formulacv.models.smooth import loops

    return loops


def knot_count(points: int) -> int:
    if points < _POINTS[0]:
        return points
    if points >= _POINTS[-1]:
        return int(_KNOTS[-1] + (points - _POINTS[-1]) ** 0.2)
    k = int(np.searchsorted(_POINTS, points, side="right")) - 1
    low, high = np.log2(_KNOTS[k : k + 2])
    return int(2 ** (low + (high - low) * (points - _POINTS[k]) / (_POINTS[k + 1] - _POINTS[k])))


def pooled(x: np.ndarray, tolerance: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of `x` in order, and each row's position among them."""
    order = x.argsort()
    ordered = x[order]
    if tolerance is None:
        last = len(x) - 1
        lower, upper = np.interp([last / 4, 3 * last / 4], np.arange(len(x)), ordered)
        tolerance = _SAME_X * (upper - lower or ordered[-1] - ordered[0] or 1)
    bins = np.rint((ordered - x.sum() / len(x)) / tolerance)
    starts = np.ones(len(x), dtype=bool)
    np.not_equal(bins[1:], bins[:-1], out=starts[1:])
    positions = np.empty(len(x), np.intp)
    positions[order] = starts.cumsum() - 1
    return ordered[starts], positions


class Knots(NamedTuple):
    """The knots on a scale from 0 to 1, with each end four times; and that scale."""

    scaled: np.ndarray
    start: float
    length: float

    @classmethod
    def among(cls, points: np.ndarray, count: int) -> "Knots":
        ranks = (1 + np.arange(count) * ((len(points) - 1) / (count - 1))).astype(np.intp)
        ranks[-1] = len(points)  # which rounding could miss
        chosen = points[ranks - 1]
        start, length = points[0], points[-1] - points[0]
        return cls(np.concatenate([[0, 0, 0], (chosen - start) / length, [1, 1, 1]]), start, length)

    def basis(self, x: np.ndarray, deriv: int = 0) -> "Basis":
        return _loops().basis(self.scaled, (x - self.start) / self.length, deriv)

    def heights(self, coefficients: np.ndarray, x: np.ndarray, deriv: int = 0) -> np.ndarray:
        """A spline at any x, or its derivative. Beyond the knots it is a straight line."""
        return _loops().heights(self.basis(x, deriv), coefficients) / self.length**deriv


class SplineBasis:
    """What a spline needs of its distinct `points`, whatever their weights and responses."""

    def __init__(self, points: np.ndarray, knots: int | None, name: str) -> None:
        if len(points) < FEWEST_POINTS:
            raise FitError(
                f"a smoothing spline needs {FEWEST_POINTS} distinct values, but {name} has "
                f"{len(points)}. Use it as a plain term or a factor, in lm or gam."
            )
        self.points, self.name = points, name
        self.knots = Knots.among(points, min(knots or knot_count(len(points)), len(points)))
        self.at_points = self.knots.basis(points)
        self.roughness = _loops().roughness(self.knots.scaled)
        self.size = len(self.roughness)


class WeightedSplines:
    """The smoothing splines of every penalty, on points with these weights."""

    def __init__(self, basis: SplineBasis, weights: np.ndarray) -> None:
        self.basis, self.weights = basis, weights
        self._gram = _loops().cross_products(basis.at_points, weights, basis.size)

    def penalty_at(self, spar: float) -> float:
        return _loops().penalty_at(float(spar), self._gram, self.basis.roughness)

    # Each search gives the best spar, and the penalty at which R's smooth.spline then fits.

    def with_df(self, df: float, spars: SparRange) -> tuple[float, float]:
        """The search for so many degrees of freedom, counting the constant and the slope."""
        self.refuse_more_than(df, f"df = {df:g}")
        wanted = _loops().Criterion(_loops().MATCH_DF, df=float(df))
        # Where knots crowd together, smooth.spline's usual range falls short of a small df.
        for each in (spars, WIDEST_SPARS) if spars == SparRange() else (spars,):
            spar, penalty = self._search(wanted, self.weights, each)
            if abs(self.smoother(penalty).df - max(df, 2)) <= _TOLERABLE_MISS:
                return spar, penalty
        warn(
            f"the spline in {self.basis.name} misses the df asked for, which no spar from "
            f"{each.low:g} to {each.high:g} gives. If the variable is skewed, take its logarithm.",
            FitWarning,
        )
        return spar, penalty

    def refuse_more_than(self, df: float, asked: str) -> None:
        points, name = np.count_nonzero(self.weights), self.basis.name
        if df > points:
            raise FitError(
                f"{asked} is too many for the {points} distinct values in {name}. Lower it."
            )
        if df > self.basis.size:
            raise FitError(
                f"{asked} is too many for the {self.basis.size - 2} knots in {name}. Lower it, or "
                "use smooth_spline with all_knots=True."
            )

    def by_leave_one_out(self, y: np.ndarray, spars: SparRange) -> tuple[float, float]:
        return self._search(_loops().Criterion(_loops().LEAVE_ONE_OUT), y, spars)

    def by_gcv(
        self, y: np.ndarray, within: float, df_offset: float, penalty: float, spars: SparRange
    ) -> tuple[float, float]:
        wanted = _loops().Criterion(_loops().GCV, 0.0, within, float(df_offset), float(penalty))
        return self._search(wanted, y, spars)

    def _search(self, wanted: "Criterion", y: np.ndarray, spars: SparRange) -> tuple[float, float]:
        basis = self.basis
        best, last = _loops().search(
            wanted, self._gram, basis.roughness, basis.at_points, self.weights, y, *spars
        )
        return best, self.penalty_at(last)

    def smoother(self, penalty: float, searched: bool = True) -> "SplineSmoother":
        """The fit at a penalty. One that no search found may be lost in rounding error."""
        factor = _loops().factored(self._gram, self.basis.roughness, float(penalty))
        smoother = SplineSmoother(self.basis, self._gram, factor)
        is_sound = np.isfinite(factor[-1, 0])
        if is_sound and not searched:
            # Any spline reproduces a constant, and has no more degrees of freedom than points.
            drift = np.abs(smoother.at_points(smoother.coefficients(self.weights)) - 1).max()
            is_sound = drift < _ROUNDING and smoother.df < len(self.weights) + _ROUNDING
        if not is_sound:
            raise FitError(
                f"the spline in {self.basis.name} cannot be computed at so extreme a penalty "
                f"({penalty:.3g}). Give a df instead, or transform a very skewed variable."
            )
        return smoother


class SplineSmoother:
    """The spline of one penalty, ready for any response."""

    def __init__(self, basis: SplineBasis, gram: np.ndarray, factor: np.ndarray) -> None:
        self.basis, self._gram, self._factor = basis, gram, factor

    def coefficients(self, weighted_y: np.ndarray) -> np.ndarray:
        """From each point's response times its weight."""
        right = _loops().projections(self.basis.at_points, weighted_y, self.basis.size)
        return _loops().solved(self._factor, right)

    def at_points(self, coefficients: np.ndarray) -> np.ndarray:
        return _loops().heights(self.basis.at_points, coefficients)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return _loops().inverted(self._factor)

    @property
    def df(self) -> float:
        return _loops().trace(self._gram, self._inverse)

    def variances(self, x: np.ndarray) -> np.ndarray:
        """Wahba's Bayesian variance of the curve, for a dispersion of 1."""
        return _loops().variances(self.basis.knots.basis(x), self._inverse)
