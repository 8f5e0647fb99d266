"""The compiled loops of a cubic smoothing spline. Importing this module loads numba.

The spline is a sum of B-splines, of which at most four are not zero at any x. Its coefficients
solve ``(B'WB + lambda * roughness) c = B'Wy``, whose matrix therefore has only three diagonals on
each side of the main one. Such a *band* is stored by rows: ``band[j, d]`` is entry (j, j + d).
Factoring it, and finding the same diagonals of its inverse (Hutchinson and de Hoog 1985), take
time in proportion to the knots. Those diagonals are all that the leverages need.

The loops share one file because numba's cache does not notice a change in another.
"""

import math
from typing import NamedTuple

import numpy as np

from formulacv.compiled import jit

compile_loop = jit(error_model="numpy")

# What a search for the smoothing parameter minimises.
MATCH_DF, GCV, LEAVE_ONE_OUT = range(3)

# R integrates the squared second derivative with this in place of a third.
_THIRD = 0.333
_GOLDEN = (3 - math.sqrt(5)) / 2
_RELATIVE_TOLERANCE = 2e-8
_MOST_EVALUATIONS = 500
_UNSOLVABLE = 1e100


class Basis(NamedTuple):
    """For each point, the first B-spline that is not zero there, and the values of all four."""

    first: np.ndarray
    values: np.ndarray


class Criterion(NamedTuple):
    """A `kind` of search, and what it needs. `within` is the sum of squares among tied rows."""

    kind: int
    df: float = 0.0
    within: float = 0.0
    df_offset: float = 0.0
    penalty: float = 1.0


@jit(error_model="numpy", inline="always")
def _b_splines(knots: np.ndarray, piece: int, t: float, deriv: int, out: np.ndarray) -> None:
    """De Boor's recurrence on one piece. Its last `deriv` steps differentiate instead."""
    out[0] = 1.0
    for degree in range(1, 4):
        carried = 0.0
        for r in range(degree):
            left, right = knots[piece + r + 1 - degree], knots[piece + r + 1]
            share = out[r] / (right - left)
            if degree > 3 - deriv:
                out[r], carried = carried - degree * share, degree * share
            else:
                out[r], carried = carried + (right - t) * share, (t - left) * share
        out[degree] = carried


@compile_loop
def _piece_of(knots: np.ndarray, t: float) -> int:
    """The last knot at or below t, from 0 to 1, by a bisection with no branch to mispredict."""
    piece, count = 3, len(knots) - 7
    while count > 1:
        half = count // 2
        piece += half * (knots[piece + half] <= t)
        count -= half
    return piece


@compile_loop
def basis(knots: np.ndarray, t: np.ndarray, deriv: int) -> Basis:
    """The B-splines or a derivative. Beyond 0 and 1, the last knots, each goes on as a line."""
    first, values, slopes = np.empty(len(t), np.intp), np.zeros((len(t), 4)), np.empty(4)
    for i in range(len(t)):
        inside = min(max(t[i], 0.0), 1.0)
        piece = _piece_of(knots, inside)
        first[i] = piece - 3
        if inside == t[i] or deriv < 2:
            _b_splines(knots, piece, inside, deriv, values[i])
        if inside != t[i] and deriv == 0:
            _b_splines(knots, piece, inside, 1, slopes)
            for r in range(4):
                values[i, r] += (t[i] - inside) * slopes[r]
    return Basis(first, values)


@compile_loop
def roughness(knots: np.ndarray) -> np.ndarray:
    """The band of integrals of products of second derivatives, which are linear on each piece."""
    band, start, rise = np.zeros((len(knots) - 4, 4)), np.empty(4), np.empty(4)
    for piece in range(3, len(knots) - 4):
        _b_splines(knots, piece, knots[piece], 2, start)
        _b_splines(knots, piece, knots[piece + 1], 2, rise)
        rise -= start
        width = knots[piece + 1] - knots[piece]
        for r in range(4):
            for s in range(r, 4):
                mixed = (start[r] * rise[s] + start[s] * rise[r]) / 2
                product = start[r] * start[s] + mixed + rise[r] * rise[s] * _THIRD
                band[piece - 3 + r, s - r] += width * product
    return band


@compile_loop
def cross_products(at: Basis, weights: np.ndarray, size: int) -> np.ndarray:
    """The band of B'WB."""
    band = np.zeros((size, 4))
    for i in range(len(weights)):
        for r in range(4):
            for s in range(r, 4):
                band[at.first[i] + r, s - r] += weights[i] * at.values[i, r] * at.values[i, s]
    return band


@compile_loop
def projections(at: Basis, weighted_y: np.ndarray, size: int) -> np.ndarray:
    """B'Wy."""
    sums = np.zeros(size)
    for i in range(len(weighted_y)):
        for r in range(4):
            sums[at.first[i] + r] += weighted_y[i] * at.values[i, r]
    return sums


@compile_loop
def heights(at: Basis, coefficients: np.ndarray) -> np.ndarray:
    """Bc."""
    out = np.empty(len(at.first))
    for i in range(len(out)):
        total = 0.0
        for r in range(4):
            total += at.values[i, r] * coefficients[at.first[i] + r]
        out[i] = total
    return out


@compile_loop
def factored(gram: np.ndarray, rough: np.ndarray, penalty: float) -> np.ndarray:
    """The band as L D L', with 1 / D in place of L's unit diagonal; NaN if it is singular."""
    size = len(gram)
    band = np.zeros((size + 3, 4))  # the spare rows save a test at the end of each loop
    for j in range(size):
        for d in range(4):
            band[j, d] = gram[j, d] + penalty * rough[j, d]
    for j in range(size):
        reciprocal = 1 / band[j, 0] if band[j, 0] > 0 else np.nan
        for d in range(1, 4):
            multiplier = band[j, d] * reciprocal
            for e in range(d, 4):
                band[j + d, e - d] -= multiplier * band[j, e]
            band[j, d] = multiplier
        band[j, 0] = reciprocal
    return band[:size]


@compile_loop
def solved(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    size = len(right)
    x = np.zeros(size + 3)
    x[:size] = right
    for j in range(size):
        for d in range(1, 4):
            x[j + d] -= factor[j, d] * x[j]
    for j in range(size - 1, -1, -1):
        total = x[j] * factor[j, 0]
        for d in range(1, 4):
            total -= factor[j, d] * x[j + d]
        x[j] = total
    return x[:size]


@compile_loop
def inverted(factor: np.ndarray) -> np.ndarray:
    """The band of the inverse, from the last row up."""
    size = len(factor)
    band = np.zeros((size + 3, 4))
    for j in range(size - 1, -1, -1):
        l1, l2, l3 = factor[j, 1], factor[j, 2], factor[j, 3]
        band[j, 1] = -(l1 * band[j + 1, 0] + l2 * band[j + 1, 1] + l3 * band[j + 1, 2])
        band[j, 2] = -(l1 * band[j + 1, 1] + l2 * band[j + 2, 0] + l3 * band[j + 2, 1])
        band[j, 3] = -(l1 * band[j + 1, 2] + l2 * band[j + 2, 1] + l3 * band[j + 3, 0])
        band[j, 0] = factor[j, 0] - (l1 * band[j, 1] + l2 * band[j, 2] + l3 * band[j, 3])
    return band[:size]


@compile_loop
def variances(at: Basis, inverse: np.ndarray) -> np.ndarray:
    """b' inverse b at each point: times its weight, a training point's leverage."""
    out = np.empty(len(at.first))
    for i in range(len(out)):
        total = 0.0
        for r in range(4):
            row = inverse[at.first[i] + r, 0] * at.values[i, r]
            for s in range(r + 1, 4):
                row += 2 * inverse[at.first[i] + r, s - r] * at.values[i, s]
            total += row * at.values[i, r]
        out[i] = total
    return out


@compile_loop
def trace(gram: np.ndarray, inverse: np.ndarray) -> float:
    """The sum of the leverages: the degrees of freedom."""
    total = 0.0
    for j in range(len(gram)):
        total += gram[j, 0] * inverse[j, 0]
        for d in range(1, 4):
            total += 2 * gram[j, d] * inverse[j, d]
    return total


@compile_loop
def penalty_at(spar: float, gram: np.ndarray, rough: np.ndarray) -> float:
    """R's lambda for a `spar`. Its unit balances the two bands, away from their ends."""
    return gram[2:-3, 0].sum() / rough[2:-3, 0].sum() * 256.0 ** (3 * spar - 1)


@compile_loop
def _score(
    wanted: Criterion,
    factor: np.ndarray,
    gram: np.ndarray,
    right: np.ndarray,
    at: Basis,
    weights: np.ndarray,
    y: np.ndarray,
) -> float:
    inverse = inverted(factor)
    if wanted.kind == MATCH_DF:
        score = 3 + (trace(gram, inverse) - wanted.df) ** 2  # R's 3 decides where it stops
    else:
        misses, total = y - heights(at, solved(factor, right)), weights.sum()
        if wanted.kind == LEAVE_ONE_OUT:
            misses /= 1 - weights * variances(at, inverse)
        score = (wanted.within + (weights * misses * misses).sum()) / total
        if wanted.kind == GCV:
            score /= (1 - (wanted.df_offset + wanted.penalty * trace(gram, inverse)) / total) ** 2
    return score if math.isfinite(score) else _UNSOLVABLE


@compile_loop
def search(
    wanted: Criterion,
    gram: np.ndarray,
    rough: np.ndarray,
    at: Basis,
    weights: np.ndarray,
    y: np.ndarray,
    low: float,
    high: float,
    tolerance: float,
) -> tuple[float, float]:
    """The best `spar` by Brent's (1973) method, and the last one tried, at which R fits.

    A criterion may have several minima, so only this same path finds R's.
    """
    right = projections(at, weights * y, len(gram))
    best = second = third = last = low + _GOLDEN * (high - low)
    at_best = at_second = at_third = np.inf
    step = earlier_step = 0.0
    for evaluation in range(_MOST_EVALUATIONS):
        factor = factored(gram, rough, penalty_at(last, gram, rough))
        score = _score(wanted, factor, gram, right, at, weights, y)
        if evaluation == 0:
            at_best = at_second = at_third = score
        elif score <= at_best:
            low, high = (best, high) if last >= best else (low, best)
            third, second, best = second, best, last
            at_third, at_second, at_best = at_second, at_best, score
        else:
            low, high = (last, high) if last < best else (low, last)
            if score <= at_second or second == best:
                third, second, at_third, at_second = second, last, at_second, score
            elif score <= at_third or third in (best, second):
                third, at_third = last, score
        middle, least = (low + high) / 2, tolerance / 3 + _RELATIVE_TOLERANCE * abs(best)
        if abs(best - middle) <= 2 * least - (high - low) / 2:
            break
        # The vertex of the parabola through the three best points lies p / q away.
        r, q = (best - second) * (at_best - at_third), (best - third) * (at_best - at_second)
        p, q = (best - third) * q - (best - second) * r, 2 * (q - r)
        p, q = -p if q > 0 else p, abs(q)
        is_shrinking = abs(earlier_step) > least and abs(p) < abs(q * earlier_step / 2)
        if is_shrinking and q * (low - best) < p < q * (high - best):
            earlier_step, step = step, p / q
            if min(best + step - low, high - best - step) < 2 * least:
                step = math.copysign(least, middle - best)
        else:
            earlier_step = (low if best >= middle else high) - best
            step = _GOLDEN * earlier_step
        last = best + math.copysign(max(abs(step), least), step)
    return best, last
