"""Responses drawn from a fitted linear or generalized linear model."""

from collections.abc import Callable

import numpy as np

from formulacv.errors import ArgumentError
from formulacv.models.linear.fit import LinearFit
from formulacv.rng.stream import Stream


def simulator(stream: Stream, fit: LinearFit) -> Callable[[int], np.ndarray]:
    """Responses with the fitted means and variances; every prior weight must be positive."""
    family, mu, n = fit.family, fit.fitted().to_numpy(), fit.frame.n
    weights = fit.problem.weighted(np.ones(n))
    if not 0 < fit.dispersion < np.inf:
        raise ArgumentError(
            "the fit is perfect, so there is no noise to simulate. Fit fewer terms."
        )
    precision = weights / fit.dispersion
    if family.base_name == "gaussian":
        return lambda count: mu + stream.normals(count * n).reshape(count, n) / np.sqrt(precision)
    trials = weights if fit.response.trials is None else fit.response.trials
    if family.base_name == "binomial" and fit.classes is not None and (trials == 1).all():
        # R's rbinom gives the likelier outcome for the smaller uniforms.
        likelier, chance = mu > 0.5, np.maximum(mu, 1 - mu) * 2**32
        return lambda count: (
            1.0 * ((stream.words(count * n).reshape(count, n) < chance) == likelier)
        )
    generator = np.random.default_rng(stream.new_seeds(4))
    if family.name == "binomial" and (trials == np.round(trials)).all():
        return lambda count: generator.binomial(trials.astype(np.int64), mu, (count, n)) / trials
    if family.base_name == "binomial":
        # A beta variable can have any variance up to that of a single trial.
        size = np.maximum(precision - 1, 1e-3)
        return lambda count: generator.beta(mu * size, (1 - mu) * size, (count, n))
    if family.base_name == "poisson":
        return lambda count: generator.poisson(mu * precision, (count, n)) / precision
    if family.base_name == "Gamma":
        return lambda count: generator.gamma(precision, mu / precision, (count, n))
    if family.base_name == "inverse_gaussian":
        return lambda count: generator.wald(mu, precision, (count, n))
    if family.name == "NegativeBinomial":
        share = mu / family.variance(mu)
        size = weights * mu * share / (1 - share)
        return lambda count: generator.negative_binomial(size, share, (count, n)) / weights
    raise ArgumentError(f'the {family.name} family cannot be simulated. Use method="pairs".')
