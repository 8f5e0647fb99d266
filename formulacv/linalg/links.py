"""Link functions. Means are kept off their limits where R keeps them, so iterations agree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

EPSILON = float(np.finfo(float).eps)
_LOGIT_LIMIT = 30.0
_PROBIT_LIMIT = 8.125890664701906  # where the normal tail is EPSILON

Curve = Callable[[np.ndarray], np.ndarray]


class Link(NamedTuple):
    """`of` takes a mean to the linear predictor, `mean` goes back, `slope` is its derivative."""

    name: str
    of: Curve
    mean: Curve
    slope: Curve

    def __reduce__(self) -> tuple[Any, ...]:
        known = LINKS.get(self.name) is self
        return (_named, (self.name,)) if known else (Link, tuple(self))


def _named(name: str) -> Link:
    return LINKS[name]


def _logistic(eta: np.ndarray) -> np.ndarray:
    odds_against = np.negative(eta)
    if odds_against.size and max(odds_against.max(), -odds_against.min()) > _LOGIT_LIMIT:
        far = np.abs(eta) > _LOGIT_LIMIT
        odds_against[far] = np.log(EPSILON) * np.sign(eta[far])
    np.exp(odds_against, out=odds_against)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


def _logistic_slope(eta: np.ndarray) -> np.ndarray:
    tail = _logistic(-np.abs(eta))
    return tail * (1 - tail)


def _probit(mu: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri(mu)


def _normal_cdf(eta: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr

    return ndtr(eta.clip(-_PROBIT_LIMIT, _PROBIT_LIMIT))


def _floored(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, EPSILON, out=values)


def _exp(eta: np.ndarray) -> np.ndarray:
    return _floored(np.exp(eta))


def _inside(mu: np.ndarray) -> np.ndarray:
    return mu.clip(EPSILON, 1 - EPSILON)


LINKS = {
    link.name: link
    for link in [
        Link("identity", lambda mu: mu, lambda eta: eta, np.ones_like),
        Link("log", np.log, _exp, _exp),
        Link("logit", lambda mu: np.log(mu / (1 - mu)), _logistic, _logistic_slope),
        Link(
            "probit",
            _probit,
            _normal_cdf,
            lambda eta: _floored(np.exp(-0.5 * eta**2) / np.sqrt(2 * np.pi)),
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: _inside(-np.expm1(-np.exp(np.minimum(eta, 700)))),
            lambda eta: _floored(np.exp(eta - np.exp(np.minimum(eta, 700)))),
        ),
        Link(
            "cauchit",
            lambda mu: np.tan(np.pi * (mu - 0.5)),
            lambda eta: _inside(0.5 + np.arctan(eta) / np.pi),
            lambda eta: _floored(1 / (np.pi * (1 + eta**2))),
        ),
        Link("inverse", np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2),
        Link("sqrt", np.sqrt, np.square, lambda eta: 2 * eta),
        Link("1/mu^2", lambda mu: mu**-2, lambda eta: eta**-0.5, lambda eta: -0.5 * eta**-1.5),
    ]
}
