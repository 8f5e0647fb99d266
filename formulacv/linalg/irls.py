"""One generalized linear fit, by R's iteration and stopping rule."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from formulacv.errors import FitError
from formulacv.linalg.families import Family
from formulacv.linalg.least_squares import GLM_TOLERANCE, Solution, refined, solve
from formulacv.linalg.threads import threads_for

MOST_STEPS = 25
_DEVIANCE_TOLERANCE = 1e-8
SEPARATION = (
    "separation: the predictors fit some rows perfectly, so some coefficients are really infinite "
    "and their standard errors mean nothing. Remove or merge the terms that do it, or penalise "
    "with glmnet."
)


class Problem(NamedTuple):
    """A model as arrays; `weights` and `offset` may be None. `tolerance` decides rank."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    offset: np.ndarray | None
    family: Family
    tolerance: float = GLM_TOLERANCE

    def linear_predictor(self, coefficients: np.ndarray) -> np.ndarray:
        eta = self.x @ coefficients
        return eta if self.offset is None else eta + self.offset

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def without_offset(self, eta: np.ndarray) -> np.ndarray:
        return eta if self.offset is None else eta - self.offset

    def deviance(self, mu: np.ndarray) -> float:
        return float(self.weighted(self.family.unit_deviance(self.y, mu)).sum())

    def start(self) -> np.ndarray:
        """The linear predictor from which R starts."""
        weights = 1.0 if self.weights is None else self.weights
        return self.family.link.of(self.family.start(self.y, weights))


@dataclass(frozen=True)
class Estimate:
    """A fit. As in R, `solution` and `working_weights` are those of the last step."""

    solution: Solution
    working_weights: np.ndarray | None
    steps: int = 1
    converged: bool = True
    separated: bool = False
    # The last step had to be shortened to keep the means valid.
    on_boundary: bool = False

    @property
    def is_regular(self) -> bool:
        return self.converged and not (self.separated or self.on_boundary)


def has_settled(deviance: np.ndarray | float, earlier: np.ndarray | float) -> np.ndarray:
    return np.abs(deviance - earlier) < settling_change(deviance)


def settling_change(deviance: np.ndarray | float) -> np.ndarray:
    """R stops once a step changes the deviance by less than this."""
    return _DEVIANCE_TOLERANCE * (np.abs(deviance) + 0.1)


def is_stuck(family: Family, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
    """Steps that overshoot can pin a mean to the wrong limit, where the deviance stops moving."""
    return (np.abs(y - mu) > 1 - 1e-15) & (family.limits[1] == 1)


def fit(problem: Problem, start: np.ndarray | None = None) -> Estimate:
    """Fit by iteratively reweighted least squares, from R's start or a linear predictor."""
    with threads_for(*problem.x.shape):
        if problem.family.is_least_squares:
            return _least_squares(problem)
        with np.errstate(all="ignore"):
            return _iterate(problem, problem.start() if start is None else start)


def _least_squares(problem: Problem) -> Estimate:
    x, y, weights = problem.x, problem.without_offset(problem.y), problem.weights
    solution = solve(x, y, weights, problem.tolerance)
    if (polished := refined(solution, x, y, weights)) is not solution.coefficients:
        solution = replace(solution, coefficients=polished)
    return Estimate(solution, weights)


def _iterate(problem: Problem, eta: np.ndarray) -> Estimate:
    x, y, family = problem.x, problem.y, problem.family
    mu = family.link.mean(eta)
    if not family.allows(eta, mu).all() or not np.isfinite(eta).all():
        raise FitError(
            f"the {family.link.name} link cannot start from a response of {y.min():g}. "
            "Use another link or family."
        )
    deviance, previous = problem.deviance(mu), None
    steps, converged = 0, False
    while steps < MOST_STEPS and not converged:
        steps += 1
        earlier_mu, earlier_deviance = mu, deviance
        slope, weights = family.working(eta, mu)
        weights = problem.weighted(weights)
        target = problem.without_offset(eta) + (y - mu) / slope
        if not np.isfinite(weights @ target):
            raise _no_valid_fit(family)
        solution = solve(x, target, weights, problem.tolerance)
        del slope, target
        coefficients, halvings = solution.coefficients, 0
        while True:
            eta = problem.linear_predictor(coefficients)
            mu = family.link.mean(eta)
            deviance = problem.deviance(mu)
            if np.isfinite(deviance) and family.allows(eta, mu).all():
                break
            if previous is None or halvings == 2 * MOST_STEPS:
                raise _no_valid_fit(family)
            coefficients, halvings = (coefficients + previous) / 2, halvings + 1
        previous, converged = coefficients, bool(has_settled(deviance, earlier_deviance))
    diverging = family.runs_off(y, mu, earlier_mu)
    return Estimate(
        replace(solution, coefficients=coefficients),
        weights,
        steps,
        converged and not problem.weighted(is_stuck(family, y, mu)).any(),
        separated=bool(problem.weighted(diverging).any()),
        on_boundary=halvings > 0,
    )


def _no_valid_fit(family: Family) -> FitError:
    safe = "logit" if family.limits[1] == 1 else "log"
    remedy = (
        "Rescale or remove extreme values." if family.link.name == safe else f"Try link={safe!r}."
    )
    return FitError(
        f"no valid fit: the {family.link.name} link gives means that the {family.name} family "
        f"cannot have. {remedy}"
    )
