"""The gamma generator, its special cases, and the ratios of them."""

from __future__ import annotations

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike

from formulacv.errors import ArgumentError
from formulacv.keywords import explained
from formulacv.rng import variates
from formulacv.rng.one_by_one import Floats
from formulacv.rng.parameters import (
    FINITE,
    NOT_NEGATIVE,
    NOT_NEGATIVE_OR_INFINITE,
    POISSON_MEAN,
    POSITIVE,
    POSITIVE_OR_INFINITE,
    how_many,
    parameter,
    recycled,
)
from formulacv.rng.stream import stream_of

_DF_WITH_NCP = POSITIVE._replace(words="finite numbers above 0 when ncp is given")


@explained
def rexp(n: float | Sized, rate: ArrayLike = 1.0, *, seed: int | None = None) -> Floats:
    """Draw exponential numbers, as R's ``rexp`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    rate : float or sequence of float
        One over the mean; a sequence is recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rexp(3, seed=1).round(4)
    array([0.7552, 1.1816, 0.1457])
    """
    n = how_many(n)
    scale = 1 / parameter("rate", rate, POSITIVE_OR_INFINITE, n)
    return variates.exponential(stream_of(seed), n, scale)


@explained
def rgamma(
    n: float | Sized,
    shape: ArrayLike,
    rate: ArrayLike | None = None,
    scale: ArrayLike | None = None,
    *,
    seed: int | None = None,
) -> Floats:
    """Draw gamma numbers, as R's ``rgamma`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    shape : float or sequence of float
        The shape; sequences are recycled.
    rate, scale : float or sequence of float, optional
        Give one or neither: the scale is 1 / rate, and 1 by default. The mean is shape * scale.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rgamma(3, 5, rate=2, seed=1).round(4)
    array([1.6346, 3.8815, 3.802 ])
    """
    n = how_many(n)
    shapes = parameter("shape", shape, NOT_NEGATIVE, n)
    if scale is None:
        scales = 1 / parameter("rate", 1 if rate is None else rate, POSITIVE_OR_INFINITE, n)
    elif rate is None:
        scales = parameter("scale", scale, NOT_NEGATIVE, n)
    else:
        raise ArgumentError("give rate or scale, not both: scale is 1 / rate.")
    return variates.gamma(stream_of(seed), n, shapes, scales)


@explained
def rchisq(
    n: float | Sized, df: ArrayLike, ncp: ArrayLike = 0.0, *, seed: int | None = None
) -> Floats:
    """Draw chi-squared numbers, as R's ``rchisq`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    df, ncp : float or sequence of float
        The degrees of freedom and the non-centrality; sequences are recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rchisq(3, 4, seed=1).round(4)
    array([1.6617, 7.1415, 6.9263])
    """
    n = how_many(n)
    degrees, shift = parameter("df", df, NOT_NEGATIVE, n), parameter("ncp", ncp, POISSON_MEAN, n)
    return variates.chi_squared(stream_of(seed), n, degrees, shift)


@explained
def rt(
    n: float | Sized, df: ArrayLike, ncp: ArrayLike | None = None, *, seed: int | None = None
) -> Floats:
    """Draw from Student's t distribution, as R's ``rt`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    df : float or sequence of float
        The degrees of freedom, which without `ncp` may be infinite; sequences are recycled.
    ncp : float or sequence of float, optional
        The non-centrality. As in R, giving it changes the draws, even if it is 0.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rt(3, 5, seed=1).round(4)
    array([-0.6577, -0.5973,  0.5189])
    """
    n = how_many(n)
    degrees = parameter("df", df, POSITIVE_OR_INFINITE if ncp is None else _DF_WITH_NCP, n)
    stream = stream_of(seed)
    if ncp is None:
        return variates.student(stream, n, degrees)
    above = recycled(parameter("ncp", ncp, FINITE, n), n) + stream.normals(n)
    return _ratio(above, np.sqrt(variates.chi_squared(stream, n, degrees) / recycled(degrees, n)))


@explained
def rf(
    n: float | Sized,
    df1: ArrayLike,
    df2: ArrayLike,
    ncp: ArrayLike | None = None,
    *,
    seed: int | None = None,
) -> Floats:
    """Draw from the F distribution, as R's ``rf`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    df1, df2 : float or sequence of float
        The degrees of freedom, which without `ncp` may be infinite; sequences are recycled.
    ncp : float or sequence of float, optional
        The non-centrality. As in R, giving it changes the draws, even if it is 0.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rf(3, 3, 9, seed=1).round(4)
    array([0.1992, 1.6484, 1.3504])
    """
    n = how_many(n)
    allowed = POSITIVE_OR_INFINITE if ncp is None else _DF_WITH_NCP
    first, second = parameter("df1", df1, allowed, n), parameter("df2", df2, allowed, n)
    stream = stream_of(seed)
    if ncp is None:
        return variates.fisher(stream, n, first, second)
    above = variates.chi_squared(stream, n, first, parameter("ncp", ncp, POISSON_MEAN, n))
    below = variates.chi_squared(stream, n, second)
    return _ratio(above / recycled(first, n), below / recycled(second, n))


@explained
def rbeta(
    n: float | Sized,
    shape1: ArrayLike,
    shape2: ArrayLike,
    ncp: ArrayLike | None = None,
    *,
    seed: int | None = None,
) -> Floats:
    """Draw beta numbers, as R's ``rbeta`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    shape1, shape2 : float or sequence of float
        The shapes: the mean is shape1 / (shape1 + shape2). Sequences are recycled.
    ncp : float or sequence of float, optional
        The non-centrality. As in R, giving it changes the draws, even if it is 0.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rbeta(3, 2, 5, seed=1).round(4)
    array([0.1755, 0.3243, 0.1456])
    """
    n = how_many(n)
    allowed = NOT_NEGATIVE_OR_INFINITE if ncp is None else NOT_NEGATIVE
    first, second = parameter("shape1", shape1, allowed, n), parameter("shape2", shape2, allowed, n)
    stream = stream_of(seed)
    if ncp is None:
        return variates.beta(stream, n, first, second)
    part = variates.chi_squared(stream, n, 2 * first, parameter("ncp", ncp, POISSON_MEAN, n))
    return _ratio(part, part + variates.chi_squared(stream, n, 2 * second))


def _ratio(above: Floats, below: Floats) -> Floats:
    """Silent division, as R's is: a chi-squared with a tiny df can underflow to zero."""
    with np.errstate(all="ignore"):
        return above / below
