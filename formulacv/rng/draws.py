"""R's `sample`, `runif` and `rnorm`."""

from __future__ import annotations

from collections.abc import Sized
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import number, shown, whole_number
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.keywords import explained
from formulacv.rng.indices import with_replacement, without_replacement
from formulacv.rng.one_by_one import Floats
from formulacv.rng.parameters import (
    FINITE,
    MOST_DRAWS,
    NOT_NEGATIVE,
    how_many,
    numbers,
    parameter,
    recycled,
    spread,
)
from formulacv.rng.stream import stream_of
from formulacv.rng.weighted import weighted
from formulacv.user_data import check_alignment


@explained
def sample(
    x: Any,
    size: int | None = None,
    replace: bool = False,
    prob: Any = None,
    *,
    seed: int | None = None,
) -> Any:
    """Draw a random sample, as R's ``sample`` does.

    Parameters
    ----------
    x : int or sequence
        A count n draws positions from 0 to n - 1: R's draw minus one. A sequence gives its
        elements; a Series, frame or matrix gives its rows.
    size : int, optional
        How many to draw; by default, as many as there are. As in R, a fraction is rounded down.
    replace : bool
        Whether an element can be drawn again.
    prob : sequence of float, optional
        A weight for each element.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray, or the pandas type of `x`
        A Series as long as `x` has the labels of `x` in their order, so that
        ``d["y"] = sample(d.y)`` shuffles, as in R. Other pandas results keep each row's label.

    Examples
    --------
    >>> set_seed(1)
    >>> sample(392, 5)
    array([323, 166, 128, 298, 269])
    """
    pool: Any = None
    if type(x) is int and 0 <= x <= 2**52:
        n = x
    elif isinstance(x, Real):
        n = whole_number("x", x, 0, 2**52)
    else:
        pool = x if isinstance(x, (pd.Series, pd.DataFrame, pd.Categorical)) else np.asarray(x)
        if pool.ndim == 0:
            raise ArgumentTypeError(f"x must be a count or a sequence, not {shown(x)}.")
        n = len(pool)
    size = n if size is None else size
    if not (type(size) is int and 0 <= size <= MOST_DRAWS):
        size = int(number("size", size, 0, MOST_DRAWS))
    weights = None if prob is None else numbers("prob", prob, NOT_NEGATIVE)
    if weights is not None and len(weights) != n:
        raise ArgumentError(f"prob needs one weight for each of {n} elements, not {len(weights)}.")
    if prob is not None and isinstance(pool, (pd.Series, pd.DataFrame)):
        check_alignment(prob, pool.index, "prob")
    available = n if weights is None else np.count_nonzero(weights)
    if size > available and not (replace and available):
        remedy = "Lower size, or pass replace=True." if available else "There is nothing to draw."
        raise ArgumentError(f"cannot draw {size} from {available} possible values. {remedy}")
    stream = stream_of(seed)
    if size == 0:
        drawn = np.empty(0, dtype=np.intp)
    elif weights is not None:
        drawn = weighted(stream, weights, size, replace)
    else:
        drawn = (with_replacement if replace else without_replacement)(stream, n, size)
    if pool is None:
        return drawn
    if isinstance(pool, pd.Series) and size == n:
        # Under their own labels, pandas would send the values back to their rows.
        return pool.take(drawn).set_axis(pool.index)
    return pool[drawn] if isinstance(pool, np.ndarray) else pool.take(drawn)


@explained
def runif(
    n: float | Sized, min: ArrayLike = 0.0, max: ArrayLike = 1.0, *, seed: int | None = None
) -> Floats:
    """Draw uniform numbers, as R's ``runif`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    min, max : float or sequence of float
        The limits; sequences are recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> runif(3, 0, 10, seed=1).round(3)
    array([2.655, 3.721, 5.729])
    """
    n = how_many(n)
    low, high = parameter("min", min, FINITE, n), parameter("max", max, FINITE, n)
    if isinstance(low, float) and isinstance(high, float) and low <= high:
        return spread(low, high - low, n, stream_of(seed).uniforms)
    low = recycled(low, n)
    width = recycled(high, n) - low
    if (width < 0).any():
        raise ArgumentError("max must not be less than min.")
    stream = stream_of(seed)
    return spread(low, width, n, stream.uniforms)


@explained
def rnorm(
    n: float | Sized, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0, *, seed: int | None = None
) -> Floats:
    """Draw normal numbers, as R's ``rnorm`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    mean, sd : float or sequence of float
        The means and standard deviations; sequences are recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rnorm(3, seed=1).round(4)
    array([-0.6265,  0.1836, -0.8356])
    """
    n = how_many(n)
    centre, scale = parameter("mean", mean, FINITE, n), parameter("sd", sd, NOT_NEGATIVE, n)
    stream = stream_of(seed)
    return spread(centre, scale, n, stream.normals)
