"""Spline bases whose knots are learned from the training rows."""

from typing import Any

import numpy as np
from patsy.mgcv_cubic_splines import CC, CR, TE

from formulacv.errors import warn
from formulacv.formula.columns import to_python
from formulacv.formula.limits import MOST_PIECES
from formulacv.formula.transforms import EXTREMES, Quantiles, Stability, quantiles
from formulacv.formula.values import (
    Matrix,
    Setting,
    Unusable,
    Value,
    count,
    flag,
    numbers,
    observed,
    scalar,
    vector,
)


class _Spline:
    def _place_knots(
        self, x: Value, knots: Any, boundary: Any, df: Any, fewest_df: int, degree: int
    ) -> None:
        values = observed(x)
        given = knots is not None or df is None
        fixed = given and boundary is not None
        self.stability = Stability.FIXED if fixed else Stability.LEARNED
        ends = np.array([values.min(), values.max()]) if boundary is None else np.sort(boundary)
        if len(ends) != 2 or not (np.isfinite(ends).all() and ends[0] < ends[1]):
            raise Unusable("a spline needs two different boundary knots, so x cannot be constant")
        self.reads: tuple[Quantiles, ...] | None = (EXTREMES,) if boundary is None else ()
        if given:
            inner = np.empty(0) if knots is None else np.sort(vector(knots))
        else:
            wanted = count(df, "df", 1, MOST_PIECES)
            if wanted < fewest_df:
                warn(f"df = {wanted} is too small for this spline, so {fewest_df} was used.")
            inside = values[(values >= ends[0]) & (values <= ends[1])]
            shares = np.linspace(0, 1, max(0, wanted - fewest_df) + 2)[1:-1]
            inner = _moved_inward(quantiles(observed(inside), shares), ends)
            self.reads += (Quantiles(shares) if boundary is None else Quantiles(shares, *ends),)
        if len(inner) > MOST_PIECES or not np.isfinite(inner).all():
            raise Unusable(f"knots must be at most {MOST_PIECES} finite numbers")
        self._ends, self._degree = ends, degree
        # A knot on or beyond the boundary only adds a column of zeros.
        below, within = int((inner <= ends[0]).sum()), (inner > ends[0]) & (inner < ends[1])
        self._knots = np.sort(np.concatenate([np.repeat(ends, degree + 1), inner[within]]))
        self._combination = np.eye(within.sum() + degree + 1, len(inner) + degree + 1, below)

    def _basis(self, x: np.ndarray, derivative: int = 0) -> np.ndarray:
        from scipy.interpolate import BSpline

        return BSpline.construct_fast(self._knots, self._combination, self._degree)(x, derivative)


def _moved_inward(knots: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Move knots that tie with a boundary an eighth of the way to the next knot, as R does."""
    for end, nearest in zip(ends, (np.min, np.max)):
        tied = knots == end
        if tied.all() and len(knots):
            raise Unusable(
                f"so many values equal {end:g} that every knot falls on that boundary. "
                "Choose the knots with knots="
            )
        if tied.any():
            knots = np.where(tied, end + (nearest(knots[~tied]) - end) / 8, knots)
    return knots


class BSplines(_Spline):
    """R's `bs`, which carries its end pieces on beyond the boundary knots."""

    def __init__(
        self,
        x: Value,
        df: Value | None = None,
        knots: Value | None = None,
        degree: Setting = 3,
        intercept: Setting = False,
        boundary_knots: Value | None = None,
        include_intercept: Setting = False,
        lower_bound: Value | None = None,
        upper_bound: Value | None = None,
    ) -> None:
        degree = count(degree, "degree", 0, 20)
        whole = flag(intercept, "intercept") or flag(include_intercept, "include_intercept")
        boundary = None if boundary_knots is None else vector(boundary_knots)
        if lower_bound is not None or upper_bound is not None:
            low = observed(x).min() if lower_bound is None else scalar(lower_bound, "lower_bound")
            high = observed(x).max() if upper_bound is None else scalar(upper_bound, "upper_bound")
            boundary = np.array([low, high])
        self._place_knots(x, knots, boundary, df, degree + whole, degree)
        if (lower_bound is None) != (upper_bound is None):
            self.stability, self.reads = Stability.LEARNED, None
        self._combination = np.ascontiguousarray(self._combination[:, 0 if whole else 1 :])

    def __call__(self, x: Value) -> Matrix:
        return Matrix.numbered(self._basis(vector(x)))


class NaturalSplines(_Spline):
    """R's `ns`: cubic B-splines, combined so that they are straight beyond the boundary."""

    def __init__(
        self,
        x: Value,
        df: Value | None = None,
        knots: Value | None = None,
        intercept: Setting = False,
        boundary_knots: Value | None = None,
    ) -> None:
        whole = flag(intercept, "intercept")
        boundary = None if boundary_knots is None else vector(boundary_knots)
        self._place_knots(x, knots, boundary, df, 1 + whole, degree=3)
        kept = slice(0 if whole else 1, None)
        curvature = self._basis(self._ends, derivative=2)[:, kept] + 0.0
        straight = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
        self._combination = self._combination[:, kept] @ straight

    def __call__(self, x: Value) -> Matrix:
        values = vector(x)
        inside = values.clip(*self._ends)
        basis = self._basis(inside)
        beyond = np.flatnonzero(values != inside)
        if len(beyond):
            basis[beyond] += (values - inside)[beyond, None] * self._basis(inside[beyond], 1)
        return Matrix.numbered(basis)


class CubicRegressionSplines:
    """Patsy's own `cr`."""

    stability = Stability.LEARNED
    _patsy_class = CR

    def __init__(
        self,
        x: Value,
        df: Value | None = None,
        knots: Value | None = None,
        lower_bound: Value | None = None,
        upper_bound: Value | None = None,
        constraints: Value | None = None,
    ) -> None:
        self._training = observed(x)
        self._options = {
            "df": None if df is None else count(df, "df", 1, MOST_PIECES),
            "knots": None if knots is None else vector(knots)[:MOST_PIECES],
            "lower_bound": to_python(lower_bound, per_row=False),
            "upper_bound": to_python(upper_bound, per_row=False),
            "constraints": to_python(constraints, per_row=False),
        }

    def __call__(self, x: Value) -> Matrix:
        # Patsy's transforms do not pickle, so the training values are kept instead.
        transform = self._patsy_class()
        transform.memorize_chunk(self._training, **self._options)
        transform.memorize_finish()
        values = vector(x)
        basis = transform.transform(np.nan_to_num(values), **self._options)
        return Matrix.numbered(np.where(np.isnan(values)[:, None], np.nan, basis))


class CyclicSplines(CubicRegressionSplines):
    """Patsy's own `cc`."""

    _patsy_class = CC


class TensorProduct:
    """Patsy's own `te`, of bases such as cr(x, df=3)."""

    stability = Stability.LEARNED

    def __init__(self, *bases: Value, constraints: Value | None = None) -> None:
        arrays = list(map(numbers, bases))
        complete = ~np.isnan(np.column_stack(arrays)).any(axis=1)
        self._training = [array[complete] for array in arrays]
        self._constraints = to_python(constraints, per_row=False)

    def __call__(self, *bases: Value) -> Matrix:
        transform = TE()
        transform.memorize_chunk(*self._training, constraints=self._constraints)
        transform.memorize_finish()
        return Matrix.numbered(transform.transform(*map(numbers, bases)))
