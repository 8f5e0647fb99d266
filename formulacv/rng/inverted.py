"""The generators that apply a quantile function to a uniform or normal number."""

from __future__ import annotations

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike

from formulacv.keywords import explained
from formulacv.rng.one_by_one import Floats
from formulacv.rng.parameters import (
    FINITE,
    NOT_NEGATIVE,
    POSITIVE,
    how_many,
    parameter,
    recycled,
    spread,
)
from formulacv.rng.stream import stream_of


@explained
def rlnorm(
    n: float | Sized, meanlog: ArrayLike = 0.0, sdlog: ArrayLike = 1.0, *, seed: int | None = None
) -> Floats:
    """Draw log-normal numbers, as R's ``rlnorm`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    meanlog, sdlog : float or sequence of float
        The mean and standard deviation of the logarithm; sequences are recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rlnorm(3, seed=1).round(4)
    array([0.5345, 1.2016, 0.4336])
    """
    n = how_many(n)
    centre, width = (
        parameter("meanlog", meanlog, FINITE, n),
        parameter("sdlog", sdlog, NOT_NEGATIVE, n),
    )
    stream = stream_of(seed)
    with np.errstate(over="ignore"):
        return np.exp(spread(centre, width, n, stream.normals))


@explained
def rlogis(
    n: float | Sized, location: ArrayLike = 0.0, scale: ArrayLike = 1.0, *, seed: int | None = None
) -> Floats:
    """Draw logistic numbers, as R's ``rlogis`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    location, scale : float or sequence of float
        The centre and the scale; sequences are recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rlogis(3, seed=1).round(4)
    array([-1.0175, -0.5231,  0.2935])
    """
    n = how_many(n)
    centre, width = (
        parameter("location", location, FINITE, n),
        parameter("scale", scale, NOT_NEGATIVE, n),
    )
    stream = stream_of(seed)
    return spread(centre, width, n, lambda count: _logit(stream.uniforms(count)))


@explained
def rcauchy(
    n: float | Sized, location: ArrayLike = 0.0, scale: ArrayLike = 1.0, *, seed: int | None = None
) -> Floats:
    """Draw Cauchy numbers, as R's ``rcauchy`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    location, scale : float or sequence of float
        The median, and half the distance between the quartiles; sequences are recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rcauchy(3, seed=1).round(4)
    array([ 1.1025,  2.3538, -4.2926])
    """
    n = how_many(n)
    centre, width = (
        parameter("location", location, FINITE, n),
        parameter("scale", scale, NOT_NEGATIVE, n),
    )
    stream = stream_of(seed)
    return spread(centre, width, n, lambda count: np.tan(np.pi * stream.uniforms(count)))


@explained
def rweibull(
    n: float | Sized, shape: ArrayLike, scale: ArrayLike = 1.0, *, seed: int | None = None
) -> Floats:
    """Draw Weibull numbers, as R's ``rweibull`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    shape, scale : float or sequence of float
        The shape, above 0, and the scale; sequences are recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> rweibull(3, 1.5, seed=1).round(4)
    array([1.207 , 0.9923, 0.6771])
    """
    n = how_many(n)
    power = 1 / recycled(parameter("shape", shape, POSITIVE, n), n)
    width = recycled(parameter("scale", scale, NOT_NEGATIVE, n), n)
    stream = stream_of(seed)
    with np.errstate(over="ignore"):
        # The sign of a scale only marks the values that are drawn.
        exponentials = spread(np.zeros(1), np.sign(width), n, lambda k: -np.log(stream.uniforms(k)))
        return width * exponentials**power


def _logit(p: Floats) -> Floats:
    return np.log(p / (1 - p))
