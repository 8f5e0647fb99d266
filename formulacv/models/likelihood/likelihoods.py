"""statsmodels' likelihoods of classes and counts, made ready for Newton's method.

statsmodels gives each row's probability. Its own derivatives take no weights, and those of its
ordered model are finite differences, so the weighted gradient and information are formed here.
Calling a likelihood with parameters gives a `Point`.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from formulacv.linalg.families import Borrowed
from formulacv.linalg.least_squares import row_blocks
from formulacv.linalg.links import LINKS, Curve, Link
from formulacv.linalg.newton import Point

# Below this, one less a cumulative probability has lost half its digits.
_FAR_TAIL = 1e-7
_OVERFLOWS = 700  # the log odds beyond which statsmodels' probabilities are NaN


class Sample(NamedTuple):
    """Rows of positive weight. Classes are numbered from 0, and none is empty."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray | None


def softmax(log_odds: np.ndarray) -> np.ndarray:
    """Probabilities as classes x rows, from each later class's log odds against the first."""
    odds = np.zeros((len(log_odds) + 1, log_odds.shape[1]))
    odds[1:] = log_odds
    odds = np.exp(odds - odds.max(axis=0))
    return odds / odds.sum(axis=0)


@cache
def _multinomial_cdf() -> Curve:
    """MNLogit's probabilities, which read no data. Making a model takes longer than a small fit."""
    from statsmodels.discrete.discrete_model import MNLogit

    return MNLogit(np.arange(2), np.ones((2, 1))).cdf


class MultinomialLikelihood:
    """The parameters are the second class's coefficients, then the third's, and so on."""

    def __init__(self, sample: Sample) -> None:
        x, y, self.weights, offset = sample
        self.columns, self.offset = np.ascontiguousarray(x.T), 0.0 if offset is None else offset
        self.observed = np.arange(y.max() + 1)[:, None] == y

    def _probabilities(self, params: np.ndarray) -> np.ndarray:
        log_odds = params.reshape(-1, len(self.columns)) @ self.columns + self.offset
        if log_odds.max() > _OVERFLOWS:
            return softmax(log_odds)
        return np.ascontiguousarray(_multinomial_cdf()(log_odds.T).T)

    def scores(self, params: np.ndarray) -> np.ndarray:
        errors = (self.observed - self._probabilities(params))[1:] * self.weights
        return (errors[:, None] * self.columns).reshape(len(params), -1).T

    def __call__(self, params: np.ndarray) -> Point:
        chances, width = self._probabilities(params), len(self.columns)
        value = self.weights @ np.log((chances * self.observed).sum(axis=0))
        gradient = ((self.observed - chances)[1:] * self.weights) @ self.columns.T
        # The block of classes j and k sums w (p_j [j = k] - p_j p_k) x x' over the rows.
        information, own = np.zeros((len(params),) * 2), np.zeros((len(params), width))
        for rows in row_blocks(len(self.weights), len(params)):
            x = self.columns[:, rows] * np.sqrt(self.weights[rows])
            spread = (chances[1:, None, rows] * x).reshape(len(params), -1)
            information -= spread @ spread.T
            own += spread @ x.T
        for start in range(0, len(params), width):
            block = slice(start, start + width)
            information[block, block] += own[block]
        return Point(value, gradient.ravel(), information)


class Law(NamedTuple):
    """The law of an ordered model's latent error. `bend` is the slope of its log density."""

    cdf: Curve
    survival: Curve
    density: Curve
    bend: Curve
    quantile: Curve

    def mirrored(self) -> "Law":
        """The law of minus this error."""
        cdf, survival, density, bend, quantile = self
        return Law(
            lambda z: survival(-z),
            lambda z: cdf(-z),
            lambda z: density(-z),
            lambda z: -bend(-z),
            lambda p: -quantile(1 - p),
        )


@cache
def laws() -> dict[str, Law]:
    """Each of `polr`'s methods. Unlike a link's inverse, these are not kept off 0 and 1."""
    from scipy.special import expit, ndtr

    def symmetric(cdf: Curve, density: Curve, bend: Curve, link: str) -> Law:
        return Law(cdf, lambda z: cdf(-z), density, bend, LINKS[link].of)

    def hazard(z: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(z, 700))

    cloglog = Law(
        lambda z: -np.expm1(-hazard(z)),
        lambda z: np.exp(-hazard(z)),
        lambda z: np.exp(z - hazard(z)),
        lambda z: 1 - hazard(z),
        LINKS["cloglog"].of,
    )
    return {
        "logistic": symmetric(
            expit, lambda z: 0.5 / (1 + np.cosh(z)), lambda z: -np.tanh(z / 2), "logit"
        ),
        "probit": symmetric(
            ndtr, lambda z: np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi), np.negative, "probit"
        ),
        "loglog": cloglog.mirrored(),
        "cloglog": cloglog,
        "cauchit": symmetric(
            lambda z: np.arctan2(1, -z) / np.pi,
            lambda z: 1 / (np.pi * (1 + z**2)),
            lambda z: -2 * z / (1 + z**2),
            "cauchit",
        ),
    }


class OrderedLikelihood:
    """The parameters are the slopes and then the cut points.

    A row is in its class when its latent error falls between a lower and an upper bound: the cut
    points on either side of the class, less the linear predictor.
    """

    def __init__(self, sample: Sample, law: Law) -> None:
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        x, y, self.weights, offset = sample
        self.law, self.width, self.offset = law, x.shape[1], 0.0 if offset is None else offset
        cuts = np.arange(y.max())[:, None]
        # The derivatives of the two bounds in the parameters, as parameters x rows.
        self.lower, self.upper = (
            np.ascontiguousarray(np.vstack([-x.T, cuts == k])) for k in (y - 1, y)
        )
        self.is_first, self.is_last = y == 0, y == y.max()
        self.model = OrderedModel(y, x if self.width else None, offset, hasconst=False)
        self.model.distr = law

    def _terms(self, params: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's log-likelihood, its bounds, and the density at each over its probability."""
        low, high = params @ self.lower - self.offset, params @ self.upper - self.offset
        # statsmodels takes the first cut point and the logarithms of the gaps.
        coded = np.concatenate([params[: self.width + 1], np.log(np.diff(params[self.width :]))])
        chances = np.exp(self.model.loglikeobs(coded))
        if (far := np.flatnonzero(chances < _FAR_TAIL)).size:
            below = np.where(self.is_first[far], -np.inf, low[far])
            above = np.where(self.is_last[far], np.inf, high[far])
            cdf, survival = self.law.cdf, self.law.survival
            chances[far] = np.where(
                below > 0, survival(below) - survival(above), cdf(above) - cdf(below)
            )
        at_low = np.where(self.is_first, 0, self.law.density(low) / chances)
        at_high = np.where(self.is_last, 0, self.law.density(high) / chances)
        return np.log(chances), low, high, at_low, at_high

    def scores(self, params: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            *_, at_low, at_high = self._terms(params)
        return ((self.upper * at_high - self.lower * at_low) * self.weights).T

    def __call__(self, params: np.ndarray) -> Point:
        logs, low, high, at_low, at_high = self._terms(params)
        down, up = self.weights * at_low, self.weights * at_high
        both = (self.upper * (up * at_low)) @ self.lower.T
        information = (self.upper * (up * (at_high - self.law.bend(high)))) @ self.upper.T
        information += (self.lower * (down * (at_low + self.law.bend(low)))) @ self.lower.T
        gradient = self.upper @ up - self.lower @ down
        return Point(self.weights @ logs, gradient, information - both - both.T)


# For each link of the negative binomial, the second derivative of the mean, given the mean.
COUNT_LINKS: dict[str, Callable[[np.ndarray], np.ndarray | float]] = {
    "log": lambda mu: mu,
    "sqrt": lambda mu: 2.0,
    "identity": lambda mu: 0.0,
}


def negative_binomial(theta: float, link: Link) -> Borrowed:
    """The family whose variance is mu + mu² / theta."""
    from statsmodels.genmod.families import NegativeBinomial

    return Borrowed(link, original=NegativeBinomial(alpha=1 / theta))


class NegativeBinomialLikelihood:
    """The parameters are the coefficients and then the logarithm of theta."""

    def __init__(self, sample: Sample, link: Link) -> None:
        self.sample, self.link = sample, link
        self.columns = np.ascontiguousarray(sample.x.T)
        # The gamma functions are slow, and counts take few values.
        self.counts, codes = np.unique(sample.y, return_inverse=True)
        self.frequencies = np.bincount(codes, sample.weights)

    def in_theta(self, theta: float, mu: np.ndarray) -> tuple[float, float]:
        """The gradient and the information in theta itself, with the means held still."""
        from scipy.special import digamma, zeta

        y, weights, total = self.sample.y, self.sample.weights, theta + mu
        excess = (y - mu) / total
        gradient = self.frequencies @ (digamma(theta + self.counts) - digamma(theta))
        information = self.frequencies @ (zeta(2, theta) - zeta(2, theta + self.counts))
        return (
            gradient - weights @ (np.log1p(mu / theta) + excess),
            information - weights @ ((mu / theta + excess) / total),
        )

    def __call__(self, params: np.ndarray) -> Point:
        (_, y, weights, offset), x = self.sample, self.columns
        theta, eta = np.exp(params[-1]), params[:-1] @ x + (0 if offset is None else offset)
        mu, slope = self.link.mean(eta), self.link.slope(eta)
        family = negative_binomial(theta, self.link)
        value = family.log_likelihood(y, mu, weights, None)
        share = theta / (theta + mu)
        # The first derivative in the mean, and minus the second.
        first = (y / mu - 1) * share
        second = y / mu**2 - (y + theta) / (theta + mu) ** 2
        curvature = second * slope**2 - first * COUNT_LINKS[self.link.name](mu)
        by_theta, of_theta = self.in_theta(theta, mu)
        information = np.empty((len(params),) * 2)
        information[:-1, :-1] = (x * (weights * curvature)) @ x.T
        information[-1, :-1] = information[:-1, -1] = x @ (weights * slope * first * (share - 1))
        information[-1, -1] = theta**2 * of_theta - theta * by_theta
        gradient = np.append(x @ (weights * slope * first), theta * by_theta)
        return Point(value if family.allows(eta, mu).all() else -np.inf, gradient, information)
