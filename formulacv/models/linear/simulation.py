"""Responses drawn from a fitted linear or generalized linear model."""

from collections.abc import Callable

import numpy as np

from formulacv.errors import ArgumentError
from formulacv.models.linear.fit import LinearFit
from formulacv.rng import variates
from formulacv.rng.stream import Stream


def simulator(stream: Stream, fit: LinearFit) -> Callable[[int], np.ndarray]:
    """Responses with the fitted means and variances; every prior weight must be positive."""
    mu, n = fit.fitted().to_numpy(), fit.frame.n
    weights = fit.problem.weighted(np.ones(n))
    if not 0 < fit.dispersion < np.inf:
        raise ArgumentError(
            "the fit is perfect, so there is no noise to simulate. Fit fewer terms."
        )
    precision = weights / fit.dispersion
    draw = _draws(stream, fit, mu, weights, precision)
    return lambda count: draw(count * n).reshape(count, n)


def _draws(
    stream: Stream, fit: LinearFit, mu: np.ndarray, weights: np.ndarray, precision: np.ndarray
) -> Callable[[int], np.ndarray]:
    """So many values, row after row and response after response, as R's `simulate` draws them."""
    family, n = fit.family, len(mu)
    trials = weights if fit.response.trials is None else fit.response.trials
    if family.base_name == "gaussian":
        return lambda size: mu + stream.normals(size).reshape(-1, n) / np.sqrt(precision)
    if family.base_name == "binomial" and fit.classes is not None and (trials == 1).all():
        # With one trial, rbinom gives the likelier outcome for the smaller uniforms.
        likelier, chance = mu > 0.5, np.maximum(mu, 1 - mu) * 2**32
        return lambda size: 1.0 * ((stream.words(size).reshape(-1, n) < chance) == likelier)
    if family.name == "binomial" and (trials == np.round(trials)).all():
        return lambda size: variates.binomial(stream, size, trials, mu).reshape(-1, n) / trials
    if family.base_name == "binomial":
        # A beta variable can have any variance up to that of a single trial.
        total = np.maximum(precision - 1, 1e-3)
        return lambda size: variates.beta(stream, size, mu * total, (1 - mu) * total)
    if family.base_name == "poisson":
        return lambda size: (
            variates.poisson(stream, size, mu * precision).reshape(-1, n) / precision
        )
    if family.base_name == "Gamma":
        shape = weights * _gamma_shape(fit.y / mu, weights)
        return lambda size: variates.gamma(stream, size, shape, mu / shape)
    if family.base_name == "inverse_gaussian":
        generator = np.random.default_rng(stream.new_seeds(4))
        return lambda size: generator.wald(mu, precision, (size // n, n))
    if family.name == "NegativeBinomial":
        odds = family.variance(mu) / mu - 1
        successes = weights * mu / odds
        return lambda size: (
            variates.negative_binomial(stream, size, successes, odds).reshape(-1, n) / weights
        )
    raise ArgumentError(f'the {family.name} family cannot be simulated. Use method="pairs".')


def _gamma_shape(ratios: np.ndarray, weights: np.ndarray) -> float:
    """The shape's maximum-likelihood estimate, from each response over its fitted mean."""
    from scipy.optimize import brentq
    from scipy.special import digamma

    half_deviance = weights @ (ratios - 1 - np.log(ratios))

    def score(shape: float) -> float:
        return float(weights @ (np.log(shape * weights) - digamma(shape * weights)) - half_deviance)

    # log(x) - digamma(x) lies between 1 / (2x) and 1 / x.
    upper = len(ratios) / half_deviance
    return float(brentq(score, 0.49 * upper, 1.01 * upper, xtol=1e-14 * upper))
