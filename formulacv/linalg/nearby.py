"""Sums over all the rows for each of many fits that are close together, without taking every pair.

The folds of leave-one-out have nearly the same coefficients, so across them all, one row's linear
predictor stays within a short interval. On that interval, a smooth function of it, such as the
row's deviance, equals a polynomial of low degree to eleven digits. A sum of such polynomials is
one polynomial in the coefficients. So one pass over the rows finds it, and one over the fits
evaluates it: n + n steps instead of n x n.

Each row's polynomial is checked, by interpolating at a higher degree than is used. A row that
fails, because it has a kink or great leverage, is computed for every fit. So is every row for the
few fits that lie furthest out, and for all of them if that is quicker.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

_TOLERANCE = 1e-11  # of each row's own value
_HIGHEST_DEGREE = 6
# Two degrees to spare show what a polynomial misses. Both ends are nodes, so no jump is missed.
_NODES = chebyshev.chebpts2(_HIGHEST_DEGREE + 3)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_OUTLYING_FITS = 8
_CELLS_IN_CACHE = 2**15
_MOST_MONOMIALS = 2000
# What it costs, for one row, to evaluate a function or a monomial; a multiply-add costs 1.
_FUNCTION_COST, _MONOMIAL_COST = 100, 30

# From linear predictors (any number x rows) and those rows, to some functions' values.
Functions = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
# From some rows to, for each function, the columns (rows x any number) that it multiplies.
Columns = Callable[[np.ndarray], list[np.ndarray]]


class Sums(NamedTuple):
    """For each function, its `totals` as fits x columns, and how far they may be off."""

    totals: list[np.ndarray]
    errors: list[np.ndarray]


class NearbyFits:
    """A row of `coefficients` for each fit.

    For all but the `outlying` fits, each row's linear predictor is within `reach` of `centre`.
    """

    def __init__(self, x: np.ndarray, offset: np.ndarray | None, coefficients: np.ndarray) -> None:
        self._x, self._offset, self._coefficients = x, offset, coefficients
        middle = coefficients.mean(axis=0)
        # In these axes the fits form a round cloud, which a ball encloses with little to spare.
        points, axes = np.linalg.qr(coefficients - middle)
        distances = np.linalg.norm(points, axis=1)
        order = distances.argsort()
        self.inner, self.outlying = np.split(order, [max(len(order) - _OUTLYING_FITS, 0)])
        radius = distances[self.inner].max(initial=1e-300)
        directions = x @ axes.T
        lengths = np.sqrt(np.einsum("ij,ij->i", directions, directions)) + 1e-300
        self._points, self._directions = points[self.inner] / radius, directions / lengths[:, None]
        self.centre = x @ middle if offset is None else x @ middle + offset
        self.reach = lengths * radius

    def predictors(self, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The linear predictors, as fits x rows."""
        eta = self._coefficients[fits] @ self._x[rows].T
        return eta if self._offset is None else eta + self._offset[rows]

    def sums(self, functions: Functions, columns: Columns, noise: float = 0) -> Sums:
        """Each function times its columns, summed over the rows, for each fit.

        `noise` is any rounding error in the functions that does not shrink with their values.
        """
        everyone = np.arange(len(self._x))
        widths = [each.shape[1] for each in columns(everyone[:1])]
        sums = Sums(
            [np.zeros((len(self._coefficients), width)) for width in widths],
            [np.zeros(width) for width in widths],
        )
        series, needed = self._series(functions, noise)
        degree = self._cheapest_degree(needed, widths)
        if (smooth := everyone[needed <= degree]).size:
            self._add_polynomials(sums, series, columns, smooth, degree)
        for fits, rows in [(self.inner, everyone[needed > degree]), (self.outlying, everyone)]:
            self._add_directly(sums.totals, functions, columns, fits, rows)
        return sums

    def _series(self, functions: Functions, noise: float) -> tuple[np.ndarray, np.ndarray]:
        """Chebyshev coefficients as functions x degrees x rows, and the degree that a row needs."""
        series, needed = [], []
        for rows in _runs(np.arange(len(self._x)), _CELLS_IN_CACHE // len(_NODES)):
            eta = self.centre[rows] + _NODES[:, None] * self.reach[rows]
            values = np.array(functions(eta, rows))
            series.append(_TO_SERIES @ values)
            missed = np.tri(len(_NODES), k=-1).T[:-1] @ np.abs(series[-1])
            allowed = _TOLERANCE * np.abs(series[-1][:, :1]) + noise
            # A row with a value that is not finite fails at every degree.
            passes = (missed <= allowed) & (allowed < np.inf)
            needed.append(len(_NODES) - 1 - passes.all(axis=0).sum(axis=0))
        return np.concatenate(series, axis=2), np.concatenate(needed)

    def _cheapest_degree(self, needed: np.ndarray, widths: list[int]) -> int:
        """At -1, every row is computed directly."""
        (fits, axes), n = self._points.shape, len(needed)
        for_a_pair = _FUNCTION_COST * len(widths) + sum(widths)
        costs = {-1: n * fits * for_a_pair}
        for degree in range(_HIGHEST_DEGREE + 1):
            if (count := math.comb(axes + degree, degree)) <= _MOST_MONOMIALS:
                shared = (n + fits) * count * (_MONOMIAL_COST * len(widths) + sum(widths))
                costs[degree] = shared + int(np.count_nonzero(needed > degree)) * fits * for_a_pair
        return min(costs, key=costs.__getitem__)

    def _add_polynomials(
        self, sums: Sums, series: np.ndarray, columns: Columns, smooth: np.ndarray, degree: int
    ) -> None:
        terms = _monomials(self._points.shape[1], degree)
        step = max(4 * _CELLS_IN_CACHE // len(terms.degrees), 64)
        moments = [np.zeros((len(terms.degrees), total.shape[1])) for total in sums.totals]
        for rows in _runs(smooth, step):
            monomials = terms.at(self._directions[rows])
            for own, z, moment, error in zip(
                series[:, :, rows], columns(rows), moments, sums.errors
            ):
                powers = terms.from_chebyshev @ own[: degree + 1]
                moment += (monomials * powers[terms.degrees]) @ z
                error += np.abs(own[degree + 1 :]).sum(axis=0) @ np.abs(z)
        for places in _runs(np.arange(len(self.inner)), step):
            monomials = terms.at(self._points[places]).T * terms.multiplicities
            for total, moment in zip(sums.totals, moments):
                total[self.inner[places]] += monomials @ moment

    def _add_directly(
        self,
        totals: list[np.ndarray],
        functions: Functions,
        columns: Columns,
        fits: np.ndarray,
        rows: np.ndarray,
    ) -> None:
        for run in _runs(rows, max(_CELLS_IN_CACHE // max(len(fits), 1), 256)):
            multiplied = columns(run)
            for some in _runs(fits, _CELLS_IN_CACHE // len(run)):
                values = functions(self.predictors(some, run), run)
                for total, value, z in zip(totals, values, multiplied):
                    total[some] += value @ z


def _runs(positions: np.ndarray, step: int) -> Iterator[np.ndarray]:
    return (positions[start : start + step] for start in range(0, len(positions), step))


class _Monomials:
    """The products of up to `degree` coordinates: (a . b)^d is the sum, over those of degree d, of
    a's times b's times the multiplicity.
    """

    def __init__(self, axes: int, degree: int) -> None:
        levels = [
            list(itertools.combinations_with_replacement(range(axes), d)) for d in range(degree + 1)
        ]
        places = {term: k for k, term in enumerate(itertools.chain(*levels))}
        self.degrees = np.array(list(map(len, places)))
        self.multiplicities = np.array(
            [
                math.factorial(len(term))
                / math.prod(math.factorial(term.count(a)) for a in {*term})
                for term in places
            ]
        )
        # Each is one of the degree below, times a coordinate.
        self._steps = [
            (places[level[0]], np.array([(places[term[:-1]], term[-1]) for term in level]).T)
            for level in levels[1:]
        ]
        self.from_chebyshev = np.zeros((degree + 1, degree + 1))
        for d in range(degree + 1):
            self.from_chebyshev[: d + 1, d] = chebyshev.cheb2poly([0] * d + [1])

    def at(self, points: np.ndarray) -> np.ndarray:
        """Their values, as monomials x points."""
        values, coordinates = np.empty((len(self.degrees), len(points))), points.T.copy()
        values[0] = 1
        for start, (lower, axis) in self._steps:
            np.multiply(values[lower], coordinates[axis], out=values[start : start + len(axis)])
        return values


_monomials = cache(_Monomials)
