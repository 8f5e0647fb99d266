"""The generators of counts."""

from __future__ import annotations

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike

from formulacv.arguments import number
from formulacv.errors import ArgumentError
from formulacv.keywords import explained
from formulacv.rng import variates
from formulacv.rng.count_algorithms import LARGEST_INTEGER
from formulacv.rng.parameters import (
    MOST_DRAWS,
    NOT_NEGATIVE,
    POISSON_MEAN,
    POSITIVE_OR_INFINITE,
    POSITIVE_PROBABILITY,
    PROBABILITY,
    Range,
    how_many,
    numbers,
    parameter,
    recycled,
)
from formulacv.rng.stream import stream_of
from formulacv.rng.variates import Counts

_TRIALS = Range(0, 2**53 - 1, "whole numbers from 0 to 2^53 - 1")
# An infinite size stands for the Poisson limit, which this one reaches to the last digit.
_LARGEST_SIZE = np.finfo(float).max / 2


@explained
def rbinom(
    n: float | Sized, size: ArrayLike, prob: ArrayLike, *, seed: int | None = None
) -> Counts:
    """Draw binomial counts, as R's ``rbinom`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    size : int or sequence of int
        The number of trials; sequences are recycled.
    prob : float or sequence of float
        The chance of success in each trial.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray of int

    Examples
    --------
    >>> rbinom(5, 10, 0.3, seed=1)
    array([2, 2, 3, 5, 2])
    """
    n = how_many(n)
    trials, chance = parameter("size", size, _TRIALS, n), parameter("prob", prob, PROBABILITY, n)
    is_whole = isinstance(trials, float) and trials.is_integer()
    if not is_whole and len(fractions := np.extract(trials != np.floor(trials), trials)):
        raise ArgumentError(f"size must hold whole numbers, but has {fractions[0]}.")
    return variates.binomial(stream_of(seed), n, trials, chance)


@explained
def rpois(n: float | Sized, lambda_: ArrayLike, *, seed: int | None = None) -> Counts:
    """Draw Poisson counts, as R's ``rpois`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    lambda_ : float or sequence of float
        The mean; a sequence is recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray of int

    Examples
    --------
    >>> rpois(5, 3, seed=1)
    array([2, 2, 3, 5, 2])
    """
    n = how_many(n)
    mean = parameter("lambda_", lambda_, POISSON_MEAN, n)
    return variates.poisson(stream_of(seed), n, mean)


@explained
def rgeom(n: float | Sized, prob: ArrayLike, *, seed: int | None = None) -> Counts:
    """Draw the number of failures before a first success, as R's ``rgeom`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    prob : float or sequence of float
        The chance of success in each trial; a sequence is recycled.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray of int

    Examples
    --------
    >>> rgeom(5, 0.2, seed=1)
    array([ 2,  2, 12,  0,  5])
    """
    n = how_many(n)
    chance = parameter("prob", prob, POSITIVE_PROBABILITY, n)
    return variates.geometric(stream_of(seed), n, chance)


@explained
def rnbinom(
    n: float | Sized,
    size: ArrayLike,
    prob: ArrayLike | None = None,
    mu: ArrayLike | None = None,
    *,
    seed: int | None = None,
) -> Counts:
    """Draw negative binomial counts, as R's ``rnbinom`` does.

    Parameters
    ----------
    n : int or sequence
        How many to draw; a sequence stands for its length.
    size : float or sequence of float
        The number of successes to wait for, which need not be whole; sequences are recycled.
    prob, mu : float or sequence of float
        Give one: the chance of success, or the mean. The variance is mu + mu^2 / size.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray of int

    Examples
    --------
    >>> rnbinom(5, 4, mu=10, seed=1)
    array([ 9,  6,  7,  9, 27])
    """
    n = how_many(n)
    shape = np.minimum(parameter("size", size, POSITIVE_OR_INFINITE, n), _LARGEST_SIZE)
    if prob is not None and mu is None:
        chance = parameter("prob", prob, POSITIVE_PROBABILITY, n)
        scale = (1 - chance) / chance
    elif mu is not None and prob is None:
        with np.errstate(over="ignore"):
            scale = recycled(parameter("mu", mu, POISSON_MEAN, n), n) / recycled(shape, n)
    else:
        raise ArgumentError("give exactly one of prob and mu.")
    return variates.negative_binomial(stream_of(seed), n, shape, scale)


@explained
def rmultinom(n: int, size: int, prob: ArrayLike, *, seed: int | None = None) -> Counts:
    """Draw multinomial counts, as R's ``rmultinom`` does.

    Parameters
    ----------
    n : int
        How many to draw.
    size : int
        The number of trials in each draw. As in R, a fraction is rounded down.
    prob : sequence of float
        A weight for each class.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray of int
        As in R, a row for each class and a column for each draw.

    Examples
    --------
    >>> rmultinom(2, 10, [0.2, 0.3, 0.5], seed=1)
    array([[1, 2],
           [3, 5],
           [6, 3]])
    """
    n = int(number("n", n, 0, MOST_DRAWS))
    trials = int(number("size", size, 0, LARGEST_INTEGER - 1))
    weights = numbers("prob", prob, NOT_NEGATIVE)
    if not 0 < sum(weights.tolist()) < np.inf:
        raise ArgumentError("prob must have a finite sum above 0.")
    return variates.multinomial(stream_of(seed), n, trials, weights)
