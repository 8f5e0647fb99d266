"""R's generators on a given stream. Parameters are recycled to `n`, and must already be valid."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from formulacv.errors import ArgumentError
from formulacv.rng import continuous_algorithms, count_algorithms
from formulacv.rng.count_algorithms import LARGEST_COUNT, LARGEST_INTEGER
from formulacv.rng.one_by_one import Floats, one_by_one
from formulacv.rng.parameters import recycled
from formulacv.rng.stream import Stream

Counts = NDArray[np.int64]


def exponential(stream: Stream, n: int, scale: ArrayLike = 1.0) -> Floats:
    """R's `rexp(n, 1 / scale)`."""
    return one_by_one(continuous_algorithms.exponential, stream, n, scale)


def gamma(stream: Stream, n: int, shape: ArrayLike, scale: ArrayLike = 1.0) -> Floats:
    """R's `rgamma(n, shape, scale = scale)`."""
    return one_by_one(continuous_algorithms.gamma, stream, n, shape, scale)


def chi_squared(stream: Stream, n: int, df: ArrayLike, ncp: ArrayLike = 0.0) -> Floats:
    """R's `rchisq(n, df, ncp)`."""
    if ncp if isinstance(ncp, float) else np.any(ncp):
        return one_by_one(count_algorithms.noncentral_chi_squared, stream, n, df, ncp)
    return gamma(stream, n, df / 2 if isinstance(df, float) else np.divide(df, 2), 2.0)


def student(stream: Stream, n: int, df: ArrayLike) -> Floats:
    """R's `rt(n, df)`."""
    return one_by_one(continuous_algorithms.student, stream, n, df)


def fisher(stream: Stream, n: int, df1: ArrayLike, df2: ArrayLike) -> Floats:
    """R's `rf(n, df1, df2)`."""
    return one_by_one(continuous_algorithms.fisher, stream, n, df1, df2)


def beta(stream: Stream, n: int, shape1: ArrayLike, shape2: ArrayLike) -> Floats:
    """R's `rbeta(n, shape1, shape2)`."""
    return one_by_one(continuous_algorithms.beta, stream, n, shape1, shape2)


def poisson(stream: Stream, n: int, mean: ArrayLike) -> Counts:
    """R's `rpois(n, mean)`."""
    return _counts(one_by_one(count_algorithms.poisson, stream, n, mean), "Lower the mean.")


def geometric(stream: Stream, n: int, prob: ArrayLike) -> Counts:
    """R's `rgeom(n, prob)`."""
    return _counts(one_by_one(count_algorithms.geometric, stream, n, prob), "Raise prob.")


def negative_binomial(stream: Stream, n: int, size: ArrayLike, scale: ArrayLike) -> Counts:
    """R's `rnbinom`, where `scale` is mu / size or (1 - prob) / prob."""
    drawn = one_by_one(count_algorithms.gamma_poisson, stream, n, size, scale)
    return _counts(drawn, "Lower size or mu, or raise prob.")


def binomial(stream: Stream, n: int, size: ArrayLike, prob: ArrayLike) -> Counts:
    """R's `rbinom(n, size, prob)`."""
    drawn = one_by_one(count_algorithms.binomial, stream, n, size, prob)
    if n and (size if isinstance(size, float) else np.max(size)) >= LARGEST_INTEGER:
        huge = drawn < 0
        sizes, probs = (np.broadcast_to(recycled(values, n), n)[huge] for values in (size, prob))
        drawn[huge] = _binomial_quantile(-drawn[huge], sizes, probs)
    return drawn.astype(np.int64)


def multinomial(stream: Stream, n: int, size: int, weights: Floats) -> Counts:
    """R's `rmultinom(n, size, weights)`: a column for each draw."""
    chances = (weights / np.cumsum(weights)[-1]).astype(np.longdouble)
    # The last bit decides on which side of a half a share falls, and so which outcome is counted.
    # R keeps the chance that is left in extended precision.
    left = np.subtract.accumulate(np.append(np.cumsum(chances)[-1], chances[:-1]))
    shares = np.divide(chances, left, out=np.sign(chances), where=left > chances).astype(float)
    shares[-1] = 1
    sizes = np.append(size, np.full(len(shares) - 1, -1))
    drawn = one_by_one(count_algorithms.multinomial_cell, stream, n * len(shares), sizes, shares)
    return drawn.astype(np.int64).reshape(n, len(shares)).T


def _counts(drawn: Floats, remedy: str) -> Counts:
    # argmax finds a NaN too, and costs a small call a fraction of what max does.
    if len(drawn) and not drawn[drawn.argmax()] <= LARGEST_COUNT:
        raise ArgumentError(f"a count is too large for a 64-bit integer. {remedy}")
    return drawn.astype(np.int64)


def _binomial_quantile(tail: Floats, size: Floats, prob: Floats) -> Floats:
    """The least count that is exceeded with a probability of at most `tail`."""
    from scipy.special import betaincc, ndtri

    def is_enough(k: Floats, at: NDArray[np.intp]) -> NDArray[np.bool_]:
        inside = np.clip(k, 0, size[at] - 1)
        at_most = betaincc(inside + 1, size[at] - inside, prob[at])
        return (k >= size[at]) | ((k >= 0) & (at_most >= 1 - tail[at]))

    # The Cornish-Fisher expansion with Sheppard's correction, in counts. Its error is of the order
    # of z^4 / variance, so it settles nearly every count unless the variance is small.
    z, variance, skew = -ndtri(tail), size * prob * (1 - prob), 1 - 2 * prob
    sd, kurtosis = np.sqrt(variance), 1 - 6 * prob * (1 - prob)
    last_term = z * ((kurtosis * (z * z - 3) - 1) / 24 - skew * skew * (2 * z * z - 5) / 36)
    # The mean's fraction is kept apart, since its last digits decide the rounding.
    whole = np.floor(size * prob)
    rest = (size.astype(np.longdouble) * prob - whole).astype(float)
    rest += sd * z + skew * (z * z - 1) / 6 + last_term / np.maximum(sd, 1)
    count: Floats = np.clip(whole + np.round(rest), 0, size)
    margin = 0.5 - np.abs(rest - np.round(rest))
    in_doubt = np.flatnonzero(margin * variance <= np.square(4 + z * z))
    at = in_doubt
    while len(at := at[~is_enough(count[at], at)]):
        count[at] += 1
    at = in_doubt
    while len(at := at[is_enough(count[at] - 1, at)]):
        count[at] -= 1
    return count
