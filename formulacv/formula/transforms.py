"""Transforms that learn from the training rows: constructing one learns, calling it applies.

`Stateful` gives any of them Patsy's protocol, through which all learning runs.
"""

import itertools
import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from formulacv.formula.limits import HIGHEST_DEGREE, MOST_COLUMNS, MOST_PIECES
from formulacv.formula.values import (
    Factor,
    Logical,
    Matrix,
    Setting,
    Unusable,
    Value,
    count,
    flag,
    items,
    numbers,
    observed,
    scalar,
    vector,
)


class Stability(IntEnum):
    """How a variable's columns depend on the rows that it was learned on."""

    FIXED = 0  # not at all
    SAME_SPAN = 1  # other columns, but with a constant they span the same space
    LEARNED = 2


class Quantiles(NamedTuple):
    """The quantiles at `shares`, 0 and 1 being the extremes, of the values from `low` to `high`."""

    shares: np.ndarray
    low: float = -np.inf
    high: float = np.inf


class Levels(NamedTuple):
    """Which combinations of levels occur in so many of the first `arguments`, or in all."""

    arguments: int | None = None


# A transform's `reads`, if it has them, are all that its state owes to the training rows. They
# must follow from its settings alone. `one_out.py` relies on both.
Reading = Quantiles | Levels
EXTREMES = Quantiles(np.array([0.0, 1.0]))


class Stateful:
    """One of Patsy's stateful transforms. `learner` turns the training rows into its `state`."""

    def __init__(self, learner: Callable[..., Any]) -> None:
        self._learner = learner
        self._chunks: list[tuple[Any, ...]] = []

    def memorize_chunk(self, *data: Any, **settings: Any) -> None:
        self._chunks.append(data)
        self._settings = settings

    def memorize_finish(self) -> None:
        chunks, self._chunks = self._chunks, []
        data = chunks[0] if len(chunks) == 1 else map(_joined, zip(*chunks))
        self.state = self._learner(*data, **self._settings)

    def transform(self, *data: Any, **settings: Any) -> Any:
        return self.state(*data)


def _joined(chunks: tuple[Any, ...]) -> Any:
    values = np.concatenate(list(map(numbers, chunks)))
    return Matrix(values, chunks[0].suffixes) if isinstance(chunks[0], Matrix) else values


def quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """R's default quantiles, with its rounding, since a break may fall exactly on a value."""
    if not ((shares >= 0) & (shares <= 1)).all():
        raise Unusable("probabilities must lie from 0 to 1")
    ordered, (lower, upper, part) = np.sort(values), quantile_places(len(values), shares)
    below, above = ordered[lower], ordered[upper]
    return np.where(below == above, below, (1 - part) * below + part * above)


def quantile_places(n: int, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Between which two of `n` sorted values each quantile lies, and how far along."""
    rank = 1 + (n - 1) * shares
    return np.floor(rank).astype(int) - 1, np.ceil(rank).astype(int) - 1, rank - np.floor(rank)


class OrthogonalPolynomials:
    """Polynomials of degree 1 and up, orthonormal on `points`, by the three-term recurrence."""

    def __init__(self, points: np.ndarray, degree: int) -> None:
        self._degree, self._centre = degree, points.sum() / len(points)
        self._constant = len(points) ** -0.5
        # For each degree: its overlaps with the two before it, and what makes its length one.
        self._overlaps: list[np.ndarray] = []
        self._scales: list[float] = []
        self._points, self._at_points = points, self._recur(points, learning=True)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._at_points if x is self._points else self._recur(x, learning=False)

    def _recur(self, x: np.ndarray, learning: bool) -> np.ndarray:
        x = x - self._centre
        rows = np.empty((self._degree + 2, len(x)))
        rows[0], rows[1] = 0, self._constant
        current = rows[1]
        for k in range(self._degree):
            last_two = rows[k : k + 2]
            current = np.multiply(x, current, rows[k + 2])
            if learning:
                self._overlaps.append(last_two.dot(current))
            current -= self._overlaps[k].dot(last_two)
            if learning:
                self._scales.append(1 / np.sqrt(current.dot(current)))
            current *= self._scales[k]
        return rows[2:].T


def _single_columns(values: tuple[Any, ...]) -> tuple[Any, ...]:
    parts = (value.values.T if isinstance(value, Matrix) else [value] for value in values)
    return tuple(column for part in parts for column in part)


class Poly:
    """R's `poly`, in one variable or several."""

    def __init__(self, *columns: Value, degree: Setting = 1, raw: Setting = False) -> None:
        self._degree = count(degree, "degree", 1, HIGHEST_DEGREE)
        columns = _single_columns(columns)
        if (
            len(columns) > 100
            or math.comb(len(columns) + self._degree, self._degree) > MOST_COLUMNS
        ):
            raise Unusable("this polynomial has too many columns. Lower the degree")
        self._raw = flag(raw, "raw")
        self.stability = Stability.FIXED if self._raw else Stability.SAME_SPAN
        self.reads = () if self._raw else None
        self._bases = [] if self._raw else [self._learn(observed(x)) for x in columns]

    def _learn(self, x: np.ndarray) -> OrthogonalPolynomials:
        # The first few values nearly always settle it, which spares a sort.
        enough = len(set(x[: 4 * self._degree].tolist())) > self._degree
        if not enough and (distinct := len(np.unique(x))) <= self._degree:
            raise Unusable(
                f"the degree must be less than the number of distinct values, {distinct}. "
                "Lower the degree"
            )
        return OrthogonalPolynomials(x, self._degree)

    def __call__(self, *columns: Value) -> Matrix:
        columns = _single_columns(columns)
        if self._raw:
            blocks = [vector(x)[:, None] ** np.arange(1, self._degree + 1) for x in columns]
        else:
            blocks = [basis(vector(x)) for basis, x in zip(self._bases, columns)]
        if len(blocks) == 1:
            return Matrix.numbered(blocks[0])
        # The first variable's power varies fastest.
        powers: list[tuple[int, ...]] = [()]
        for _ in blocks:
            powers = [(k, *rest) for rest in powers for k in range(self._degree - sum(rest) + 1)]
        del powers[0]
        products = [
            np.prod([block[:, k - 1] for block, k in zip(blocks, each) if k], axis=0)
            for each in powers
        ]
        return Matrix(np.column_stack(products), [".".join(map(str, each)) for each in powers])


class Scale:
    """R's `scale`."""

    stability = Stability.SAME_SPAN
    _lost_degrees = 1.0

    def __init__(self, x: Value, center: Setting = True, scale: Setting = True) -> None:
        columns = [observed(column) for column in np.atleast_2d(numbers(x).T)]
        self._centre = self._setting(center, "center", 0, lambda: [c.mean() for c in columns])
        self._spread = self._setting(scale, "scale", 1, lambda: self._spreads(columns))
        if not (self._spread > 0).all():
            raise Unusable("a constant cannot be scaled. Remove it from the formula")

    def _spreads(self, columns: list[np.ndarray]) -> list[float]:
        centres = np.broadcast_to(self._centre, len(columns))
        return [
            np.sqrt(((column - centre) ** 2).sum() / max(1, len(column) - self._lost_degrees))
            for column, centre in zip(columns, centres)
        ]

    @staticmethod
    def _setting(given: Any, name: str, neutral: float, learn: Callable[[], Any]) -> np.ndarray:
        if isinstance(given, (bool, Logical)):
            return np.array(learn() if flag(given, name) else [neutral])
        return vector(given)

    def __call__(self, x: Value) -> Any:
        scaled = (numbers(x) - self._centre) / self._spread
        return Matrix(scaled, x.suffixes) if isinstance(x, Matrix) else scaled


class Center(Scale):
    """Patsy's `center`."""

    def __init__(self, x: Value) -> None:
        super().__init__(x, scale=False)


class Standardize(Scale):
    """Patsy's `standardize`, which divides by n and measures spread round the mean."""

    def __init__(
        self, x: Value, center: Setting = True, rescale: Setting = True, ddof: Setting = 0
    ) -> None:
        self._lost_degrees = scalar(ddof, "ddof")
        super().__init__(x, True, flag(rescale, "rescale"))
        if not flag(center, "center"):
            self._centre = np.zeros(1)


class Cut:
    """R's `cut`. Where the breaks come from the data, the end intervals take any value beyond."""

    def __init__(
        self,
        x: Value,
        breaks: Value,
        labels: Value | None = None,
        include_lowest: Setting = False,
        right: Setting = True,
        dig_lab: Setting = 3,
        ordered_result: Setting = False,
        *,
        learned_breaks: bool = False,
    ) -> None:
        values, self._breaks = observed(x), np.sort(vector(breaks))
        self._range = values.min(), values.max()
        if len(self._breaks) == 1:
            self._breaks = self._even_breaks(count(breaks, "breaks", 2, MOST_PIECES))
            learned_breaks = True
        if len(self._breaks) < 2 or not (np.diff(self._breaks) > 0).all():
            raise Unusable("the breaks must all differ. Use fewer of them")
        self.stability = Stability.LEARNED if learned_breaks else Stability.FIXED
        self.reads = (EXTREMES,) if learned_breaks else ()
        self._right, self._closed = flag(right, "right"), flag(include_lowest, "include.lowest")
        self._ordered = flag(ordered_result, "ordered_result")
        self._numbered = isinstance(labels, Logical) and not flag(labels, "labels")
        if labels is None or self._numbered:
            self._labels = self._intervals(count(dig_lab, "dig.lab", 1, 15))
        else:
            self._labels = items(labels)
        if len(self._labels) != len(self._breaks) - 1:
            raise Unusable(f"labels needs one name for each of {len(self._breaks) - 1} intervals")

    def _even_breaks(self, pieces: int) -> np.ndarray:
        low, high = self._range
        margin = (high - low or abs(low) or 1) / 1000
        if low == high:
            return np.linspace(low - margin, high + margin, pieces + 1)
        return np.r_[low - margin, np.linspace(low, high, pieces + 1)[1:-1], high + margin]

    def _intervals(self, fewest_digits: int) -> list[str]:
        for digits in range(fewest_digits, 18):
            ends = [f"{end + 0.0:.{digits}g}".replace("inf", "Inf") for end in self._breaks]
            if len(set(ends)) == len(ends):
                break
        ends = [" Inf" if end == "Inf" else end for end in ends]
        opening, closing = "(]" if self._right else "[)"
        names = [f"{opening}{low},{high}{closing}" for low, high in itertools.pairwise(ends)]
        if self._closed:
            outer = 0 if self._right else -1
            names[outer] = f"[{names[outer][1:-1]}]"
        return names

    def __call__(self, x: Value) -> Any:
        values, last = vector(x), len(self._breaks) - 2
        codes = np.searchsorted(self._breaks, values, "left" if self._right else "right") - 1
        takes_end = self._closed & np.isin(values, self._breaks[[0, -1]])
        if self.stability is Stability.LEARNED:
            takes_end |= (values < self._range[0]) | (values > self._range[1])
        inside = takes_end | (codes >= 0) & (codes <= last)
        codes = np.where(inside, codes.clip(0, last), -1)
        if self._numbered:
            return np.where(inside, codes + 1.0, np.nan)
        return Factor.of(codes, self._labels, ordered=self._ordered)
