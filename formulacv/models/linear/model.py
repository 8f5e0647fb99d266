"""The fitted linear or generalized linear model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from formulacv.core.plans import Plan
from formulacv.core.response import Response, response_for
from formulacv.core.shortcuts import Shortcut
from formulacv.errors import FitWarning, warn
from formulacv.formula.frame import ModelFrame
from formulacv.formula.limits import within_memory
from formulacv.formula.transforms import Stability
from formulacv.inference.clustering import Clusters
from formulacv.inference.covariance import Covariance, Vcov, taking_options
from formulacv.linalg import irls
from formulacv.linalg.batched import Replicator
from formulacv.linalg.families import Family, family_of
from formulacv.linalg.irls import Estimate, Problem
from formulacv.linalg.least_squares import GLM_TOLERANCE, LM_TOLERANCE
from formulacv.models.linear.bootstrap_shortcut import LinearBootstrap
from formulacv.models.linear.fit import LinearFit
from formulacv.models.linear.profile import profile_limits
from formulacv.models.linear.shortcut import LinearShortcut, OneOutShortcut
from formulacv.models.linear.simulation import simulator
from formulacv.models.linear.summary import LinearSummary, r_squared
from formulacv.models.linear.to_statsmodels import to_statsmodels
from formulacv.results import Report, Table
from formulacv.rng.stream import Stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from statsmodels.base.wrapper import ResultsWrapper


@dataclass(frozen=True, repr=False, eq=False)
class LinearModel(LinearFit):
    """The result of `lm` or `glm`.

    Attributes
    ----------
    is_lm : bool
        Whether `lm` made it, which decides how it prints and how `confint` and `anova` work.
    """

    settings = ("family", "link")

    def refit(self, frame: ModelFrame) -> "LinearModel":
        return fit_linear(frame, self.family, self.is_lm)

    def with_settings(self, **changes: Any) -> Self:
        family, link = changes.get("family"), changes.get("link")
        kept = self.family if link is None else self.family.name
        chosen = family_of(kept if family is None else family, link)
        problem = self.problem._replace(family=chosen)
        return replace(self, problem=problem, is_lm=self.is_lm and chosen.is_least_squares)

    @property
    def has_additive_errors(self) -> bool:
        return self.family.base_name == "gaussian"

    def simulator(self, stream: Stream) -> Callable[[int], np.ndarray]:
        return simulator(stream, self)

    def shortcut(self, plan: Plan) -> Shortcut | None:
        learned = self.frame.stability is Stability.LEARNED
        own_start = self.response.starts_from_trials and not self.family.has_one_optimum
        usual_start = not (self.response.starts_from_trials or self.frame.simulated)
        if usual_start and not learned and OneOutShortcut.suits(self.problem, self.estimate, plan):
            return OneOutShortcut(self.problem, plan)
        if learned or own_start or not Replicator.suits(self.problem, self.estimate):
            return None
        return LinearShortcut(self.problem, self.estimate, plan)

    def bootstrap_shortcut(self, clusters: np.ndarray | None) -> LinearBootstrap | None:
        problem, estimate = self.problem, self.estimate
        if 0 < self.rank < len(self.params):  # an aliased column is aliased in every resample
            problem = problem._replace(x=problem.x.take(self.estimated, axis=1))
            estimate = irls.fit(problem)
        own_start = self.response.starts_from_trials and not self.family.has_one_optimum
        if own_start or not Replicator.suits(problem, estimate):
            return None
        make = partial(_with_params, self.family, self.is_lm)
        return LinearBootstrap(problem, estimate, clusters, self.estimated, len(self.params), make)

    def confidence_limits(self, chosen: list[int], level: float, spread: Covariance) -> np.ndarray:
        """As in R, a glm gets profile intervals, unless its errors are robust."""
        if self.is_lm or spread.source:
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
        if type is None and cluster is None and vcov is None and not options:
            return LinearSummary(self)
        return LinearSummary(self, self.covariance(type, cluster, vcov, **options))

    def fit_statistics(self) -> dict[str, float | int | str]:
        if not self.family.is_least_squares:
            return {}
        return dict(zip(("R-squared", "Adj. R-squared"), r_squared(self)))

    def to_statsmodels(self) -> "ResultsWrapper":
        """The same model as a statsmodels result, with its design and without aliased columns."""
        return to_statsmodels(self)

    def _report(self) -> Report:
        if self.is_lm:
            return super()._report()
        figures = {"Residual deviance": self.deviance, "AIC": self.AIC()}
        return [*super()._report(), Table.of_figures(figures)]

    def plot(
        self, ax: "Axes | np.ndarray | None" = None, which: int | None = None
    ) -> "Axes | np.ndarray":
        """Draw R's four diagnostic plots.

        Parameters
        ----------
        ax : Axes or array of four Axes, optional
            Where to draw.
        which : {1, 2, 3, 4, 5, 6}, optional
            One plot, by R's number: residuals against fitted values, normal Q-Q, scale and
            location, Cook's distances, residuals against leverage, or Cook's distances against
            leverage. The default is 1, 2, 3 and 5, or on a single `ax` just 1.

        Returns
        -------
        Axes, or an array of four
        """
        from formulacv.plots.diagnostics import diagnostics

        table = pd.DataFrame(
            {
                "fitted": self._eta,
                "residual": self._residuals("response" if self.is_lm else "pearson"),
                "standardized": self.rstandard().to_numpy(),
                "leverage": self.hatvalues().to_numpy(),
                "cook": self.cooks_distance().to_numpy(),
            },
            self.frame.index,
        )
        fitted_label = "Fitted value" if self.is_lm else "Linear predictor"
        return diagnostics(ax, table, which, self.rank, fitted_label)


def _posed(frame: ModelFrame, family: Family, is_lm: bool) -> tuple[Response, Problem]:
    response, tolerance = response_for(frame, family), LM_TOLERANCE if is_lm else GLM_TOLERANCE
    return response, Problem(
        frame.matrix, response.y, response.weights, frame.offset, family, tolerance
    )


def _with_params(family: Family, is_lm: bool, frame: ModelFrame, params: np.ndarray) -> LinearModel:
    return LinearModel(frame, is_lm, *_posed(frame, family, is_lm), params)


@within_memory
def fit_linear(frame: ModelFrame, family: Family, is_lm: bool) -> LinearModel:
    """Fit a family to a frame, and name any separation or failure to converge."""
    (response, problem), start = _posed(frame, family, is_lm), None
    if response.starts_from_trials:
        start = problem._replace(weights=response.trials).start()
    elif (
        frame.simulated
        and family.base_name == "gaussian"
        and response.y.min() <= 0 < response.y.max()
    ):
        # Added noise can cross zero, where a log link, for one, cannot start.
        start = problem._replace(y=np.maximum(response.y, np.abs(response.y).mean() / 10)).start()
    estimate = irls.fit(problem, start)
    if not estimate.is_regular:
        warn(_trouble(estimate), FitWarning)
    return LinearModel(frame, is_lm, response, problem, estimate)


def _trouble(estimate: Estimate) -> str:
    """Why an irregular fit cannot be trusted."""
    if estimate.separated:
        return irls.SEPARATION
    if estimate.converged:
        return "the fit stopped on the boundary of what its link allows. Try another link."
    return (
        f"the fit did not converge in {irls.MOST_STEPS} steps, so its estimates are unreliable. "
        "Try a simpler model or another link."
    )
