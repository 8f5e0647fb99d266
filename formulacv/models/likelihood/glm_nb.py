"""`glm_nb`: the negative binomial regression, with its theta estimated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from formulacv.arguments import choice
from formulacv.core.costs import Cost, CostFunction, named_cost
from formulacv.core.response import mention_oddities
from formulacv.errors import FitWarning, warn
from formulacv.formula.building import model_frame
from formulacv.formula.frame import ModelFrame
from formulacv.formula.limits import within_memory
from formulacv.inference.clustering import Clusters
from formulacv.inference.covariance import Covariance, Vcov, taking_options
from formulacv.keywords import explained
from formulacv.linalg import irls
from formulacv.linalg.families import Family, family_of
from formulacv.linalg.newton import maximise
from formulacv.linalg.threads import threads_for
from formulacv.models.likelihood.likelihoods import (
    COUNT_LINKS,
    NegativeBinomialLikelihood,
    Sample,
    negative_binomial,
)
from formulacv.models.linear.fit import LinearFit
from formulacv.models.linear.model import LinearModel, fit_linear
from formulacv.models.linear.profile import profile_limits
from formulacv.models.linear.summary import LinearSummary
from formulacv.results import Report, Table, format_number
from formulacv.rng import variates
from formulacv.rng.stream import Stream
from formulacv.user_data import Data, PerRow

# A variance that exceeds the mean by a smaller share cannot be told from it in 64 bits.
_LEAST_EXCESS = 1e-5


@dataclass(frozen=True, repr=False, eq=False)
class NegativeBinomialModel(LinearFit):
    """The result of `glm_nb`. As in R, it is a glm whose errors take theta as known.

    Attributes
    ----------
    theta, SE_theta : float
        A count with the mean mu has the variance ``mu + mu**2 / theta``.
    """

    theta: float
    SE_theta: float

    settings = ("link",)
    plot = LinearModel.plot

    @property
    def description(self) -> str:
        link = self.family.link.name
        return "negative binomial" + ("" if link == "log" else f" ({link} link)")

    def refit(self, frame: ModelFrame) -> NegativeBinomialModel:
        return _fitted(frame, self.family.link.name)

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, problem=self.problem._replace(family=_poisson(changes["link"])))

    @property
    def parameters(self) -> int:
        return self.rank + 1

    def cost(self, given: str | CostFunction | Cost | None = None, threshold: float = 0.5) -> Cost:
        """The deviance is Poisson's. This family's would be on another scale for every theta."""
        if isinstance(given, str) and given == "deviance":
            deviance = named_cost(given, family_of("poisson"), None, False)
            return replace(deviance, title="Mean Poisson deviance")
        return super().cost(given, threshold)

    def simulator(self, stream: Stream) -> Callable[[int], np.ndarray]:
        def draw(count: int) -> np.ndarray:
            means = np.tile(self._mu, count)
            if self.theta < np.inf:
                means = means * variates.gamma(stream, len(means), self.theta) / self.theta
            return variates.poisson(stream, len(means), means).reshape(count, -1).astype(float)

        return draw

    def confidence_limits(self, chosen: list[int], level: float, spread: Covariance) -> np.ndarray:
        """As in R, these are profile intervals, unless the errors are robust."""
        if spread.source:
            return super().confidence_limits(chosen, level, spread)
        return profile_limits(self, chosen, self._blanked(spread.errors()), level)

    @taking_options
    def summary(
        self,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        **options: Any,
    ) -> LinearSummary:
        """R's table of coefficients and measures of fit; see the function `summary`."""
        theta = f"{format_number(self.theta)} (standard error {format_number(self.SE_theta, 4)})"
        lines = [
            f"Theta: {theta if self.theta < np.inf else 'infinite, so this is the Poisson fit'}",
            f"2 x log-likelihood: {format_number(2 * self.logLik(), 7)}",
        ]
        # A glm's summary ends with its count of iterations, which began here at the answer.
        return LinearSummary(self, self.covariance(type, cluster, vcov, **options), lines)

    def heading(self) -> Report:
        return [f"{self.description.capitalize()}: {self.formula}", self.frame.row_count()]

    def _report(self) -> Report:
        figures = {"Theta": self.theta, "Residual deviance": self.deviance, "AIC": self.AIC()}
        return [*super()._report(), Table.of_figures(figures)]


def _poisson(link: str) -> Family:
    return family_of("poisson", choice("link", link, COUNT_LINKS))


@within_memory
def _fitted(frame: ModelFrame, link: str) -> NegativeBinomialModel:
    poisson = fit_linear(frame, _poisson(link), is_lm=False)
    problem, estimate, theta, error = poisson.problem, poisson.estimate, np.inf, np.nan
    with threads_for(*frame.matrix.shape):
        found = _overdispersed(poisson)
    if found is None:
        # No FitWarning: these are the estimates, and a bootstrap that dropped them would be biased.
        warn(
            "theta runs to infinity: the counts vary no more than Poisson counts would, so this "
            "is the Poisson fit. Use glm with family='poisson'."
        )
    else:
        theta, error, eta, converged = found
        problem = problem._replace(family=negative_binomial(theta, problem.family.link))
        # One step of scoring from the answer gives what a glm has: working weights, leverages.
        estimate = replace(
            irls.fit(problem, eta), converged=converged, separated=estimate.separated
        )
        if not (converged or estimate.separated):
            warn(
                "the fit did not converge, so its estimates are unreliable. Try a simpler model "
                "or another link.",
                FitWarning,
            )
    return NegativeBinomialModel(frame, False, poisson.response, problem, estimate, theta, error)


def _overdispersed(poisson: LinearModel) -> tuple[float, float, np.ndarray, bool] | None:
    """Theta, its error, the linear predictor and whether they converged; None for no theta."""
    problem, solution, used = poisson.problem, poisson.estimate.solution, poisson.used
    link, y = problem.family.link, problem.y[used]
    weights = np.ones(len(y)) if problem.weights is None else problem.weights[used]
    mu = link.mean(problem.linear_predictor(solution.coefficients))[used]
    # At the Poisson fit, this has the sign of the likelihood's slope in 1 / theta.
    excess = weights @ ((y - mu) ** 2 - y)
    if excess <= _LEAST_EXCESS * (weights @ mu):
        return None
    unit = weights.mean()
    rotation = solution.whitener * np.sqrt(unit)
    offset = None if problem.offset is None else problem.offset[used]
    likelihood = NegativeBinomialLikelihood(
        Sample(problem.x[used] @ rotation, y, weights / unit, offset), link
    )
    coefficients = solution.triangle @ solution.coefficients[solution.kept] / np.sqrt(unit)
    found = maximise(likelihood, np.append(coefficients, np.log(weights @ mu**2 / excess)))
    theta, eta = np.exp(found.params[-1]), problem.linear_predictor(rotation @ found.params[:-1])
    information = unit * likelihood.in_theta(theta, link.mean(eta[used]))[1]
    error = information**-0.5 if information > 0 else np.nan
    return float(theta), float(error), eta, found.converged


@explained
def glm_nb(
    formula: str,
    data: Data | None = None,
    weights: PerRow | None = None,
    subset: PerRow | None = None,
    *,
    offset: PerRow | None = None,
    link: str = "log",
) -> NegativeBinomialModel:
    """Fit a negative binomial regression, as ``glm.nb`` of R's MASS package does.

    Parameters
    ----------
    formula, data, weights, subset, offset
        As in `glm`. The response is a count.
    link : {"log", "sqrt", "identity"}

    Returns
    -------
    NegativeBinomialModel

    Examples
    --------
    >>> round(glm_nb("bikers ~ temp + workingday", load_data("Bikeshare")).theta, 4)
    1.0223
    """
    frame = model_frame(formula, data, subset=subset, weights=weights, offset=offset)
    fit = _fitted(frame, link)
    mention_oddities(frame, _poisson(link), fit.response)
    return fit
