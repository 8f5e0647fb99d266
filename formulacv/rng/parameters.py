"""Checks and recycles the arguments of the generators."""

from collections.abc import Callable, Sized
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from formulacv.arguments import number, shown
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.rng.one_by_one import Floats

MOST_DRAWS = 10**9
_LARGEST = float(np.finfo(float).max)
_SMALLEST = float(np.finfo(float).tiny)


class Range(NamedTuple):
    """The values that a parameter may take, ends included, and how to say so."""

    low: float
    high: float
    words: str


FINITE = Range(-_LARGEST, _LARGEST, "finite numbers")
NOT_NEGATIVE = Range(0, _LARGEST, "finite numbers, none of them negative")
NOT_NEGATIVE_OR_INFINITE = Range(0, inf, "numbers, none of them negative")
POSITIVE = Range(_SMALLEST, _LARGEST, "finite numbers above 0")
POSITIVE_OR_INFINITE = Range(_SMALLEST, inf, "numbers above 0")
POISSON_MEAN = Range(0, 1e18, "numbers from 0 to 1e18")
PROBABILITY = Range(0, 1, "probabilities from 0 to 1")
POSITIVE_PROBABILITY = Range(_SMALLEST, 1, "probabilities above 0 and at most 1")


def how_many(n: float | Sized) -> int:
    """R's reading of `n`: a number, rounded down, or else the length of a vector."""
    if type(n) is int and 0 <= n <= MOST_DRAWS:
        return n
    if isinstance(n, Sized) and not isinstance(n, (str, bytes)):
        values = np.asarray(n, dtype=object) if isinstance(n, (list, tuple)) else np.asarray(n)
        if values.size != 1:
            return values.size
        n = values.item()
    return int(number("n", n, 0, MOST_DRAWS))


def parameter(name: str, value: ArrayLike, allowed: Range, needed: int) -> float | Floats:
    """As `numbers`, but one number stays a float, since arrays would slow a loop of small calls."""
    if isinstance(value, (int, float)) and allowed[0] <= value <= allowed[1] and value <= _LARGEST:
        return float(value)
    return numbers(name, value, allowed, needed)


def numbers(name: str, value: ArrayLike, allowed: Range = FINITE, needed: int = 1) -> Floats:
    """`value` as a vector within `allowed`, which may be empty only if no values are `needed`."""
    low, high, words = allowed
    try:
        if value is None or isinstance(value, (str, bytes)) or np.iscomplexobj(value):
            raise TypeError
        # R reads a matrix column by column.
        values = np.asarray(value, dtype=float).ravel(order="F")
    except (TypeError, ValueError, OverflowError):
        raise ArgumentTypeError(f"{name} must hold numbers, not {shown(value)}.") from None
    if not len(values):
        if needed:
            raise ArgumentError(f"{name} must hold {words}, but it is empty.")
    elif not (values.min() >= low and values.max() <= high):
        at = int(np.argmin((values >= low) & (values <= high)))
        where = f" at position {at}" if len(values) > 1 else ""
        raise ArgumentError(f"{name} must hold {words}, but has {values[at]:g}{where}.")
    return values


def recycled(values: ArrayLike, n: int) -> Floats:
    """`values` repeated or cut to length `n`. A single value is left for numpy to broadcast."""
    vector = np.asarray(values, dtype=float).ravel()
    if len(vector) == 1 or len(vector) >= n:
        return vector[:n]
    return np.tile(vector, -(-n // len(vector)))[:n]


def spread(
    location: float | Floats, scale: float | Floats, n: int, draw: Callable[[int], Floats]
) -> Floats:
    """`location + scale * draw(n)`, recycled. As in R, a scale of zero draws nothing."""
    if isinstance(location, float) and isinstance(scale, float) and scale:
        noise = draw(n) if scale == 1 else draw(n) * scale
        return noise + location if location else noise
    location, scale = recycled(location, n), recycled(scale, n)
    if scale.all():
        noise = draw(n)
    else:
        varies, noise = np.broadcast_to(scale != 0, n), np.zeros(n)
        noise[varies] = draw(int(varies.sum()))
    noise *= scale
    noise += location
    return noise
