"""The fitted linear or generalized linear model."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, number
from formulacv.core.model import Model, Shortcut
from formulacv.core.plans import Plan
from formulacv.core.response import Response, response_for
from formulacv.errors import ArgumentError, FitWarning, warn
from formulacv.formula.building import updated_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.limits import within_memory
from formulacv.formula.transforms import Stability
from formulacv.linalg import extended, irls
from formulacv.linalg.batched import Replicator
from formulacv.linalg.families import Family, family_of
from formulacv.linalg.irls import Estimate, Problem
from formulacv.linalg.least_squares import GLM_TOLERANCE, LM_TOLERANCE
from formulacv.models.linear.inference import confidence_intervals, covariance
from formulacv.models.linear.prediction import linear_predictors, predictions
from formulacv.models.linear.shortcut import LinearShortcut
from formulacv.models.linear.statsmodels_bridge import to_statsmodels
from formulacv.models.linear.summary import LinearSummary, summarise
from formulacv.results import Report, Table, labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class LinearModel(Model):
    """The result of `lm` or `glm`.

    Attributes
    ----------
    is_lm : bool
        Whether `lm` made it, which decides how it prints and how `confint` and `anova` work.
    """

    frame: ModelFrame
    is_lm: bool
    response: Response
    problem: Problem
    estimate: Estimate

    @property
    def y(self) -> np.ndarray:
        return self.response.y

    @property
    def family(self) -> Family:
        return self.problem.family

    @property
    def classes(self) -> tuple[Any, ...] | None:
        return self.response.classes

    @property
    def coefficients(self) -> pd.Series:
        """The coefficients under R's names, with NaN for an aliased column."""
        solution = self.estimate.solution
        values = solution.coefficients.copy()
        if solution.dependencies is not None:
            values[solution.aliased] = np.nan
        return pd.Series(values, labels(self.frame.design.names), copy=False)

    @property
    def rank(self) -> int:
        """The number of coefficients estimated."""
        return self.estimate.solution.rank

    @property
    def nobs(self) -> int:
        """The number of rows used, not counting those of zero weight."""
        weights = self.problem.weights
        return self.frame.n if weights is None else int(np.count_nonzero(weights))

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self.nobs - self.rank

    @property
    def df_null(self) -> int:
        """The degrees of freedom of `null_deviance`."""
        return self.nobs - self.frame.formula.intercept

    @property
    def converged(self) -> bool:
        """Whether the iterations met R's stopping rule."""
        return self.estimate.converged

    @property
    def iterations(self) -> int:
        """The steps of Fisher scoring; R takes a second one to confirm least squares."""
        return self.estimate.steps + self.family.is_least_squares

    @cached_property
    def _eta(self) -> np.ndarray:
        return self.problem.linear_predictor(self.estimate.solution.coefficients)

    @cached_property
    def _mu(self) -> np.ndarray:
        return self.family.link.mean(self._eta)

    @cached_property
    def _raw_residuals(self) -> np.ndarray:
        if extended.is_worthwhile(self.problem, self.estimate.solution):
            return extended.residuals(self.problem, self.estimate.solution)
        return self.y - self._mu

    @cached_property
    def deviance(self) -> float:
        """The residual deviance; for a linear model, the residual sum of squares."""
        if self.family.is_least_squares:
            return float(self.problem.weighted(self._raw_residuals) @ self._raw_residuals)
        return self.problem.deviance(self._mu)

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with just the intercept, if there is one, and the offset."""
        problem, intercept = self.problem, int(self.frame.formula.intercept)
        if intercept and problem.offset is None:
            with np.errstate(all="ignore"):
                mean = np.average(problem.y, weights=problem.weights)
                return np.nan_to_num(problem.deviance(np.full(len(problem.y), mean))).item()
        return self.deviance_with(np.arange(intercept), self._eta)

    def deviance_with(self, columns: np.ndarray, start: np.ndarray | None = None) -> float:
        """The deviance of this model with only some columns of its design matrix."""
        problem = self.problem._replace(x=self.problem.x[:, columns])
        coefficients = np.zeros(0)
        if len(columns):
            estimate = irls.fit(problem, start)
            coefficients = estimate.solution.coefficients
            if self.converged and not estimate.converged:
                warn("a smaller model did not converge, so its deviance is too high.", FitWarning)
        with np.errstate(all="ignore"):
            return problem.deviance(self.family.link.mean(problem.linear_predictor(coefficients)))

    @cached_property
    def dispersion(self) -> float:
        """The residual variance, or its analogue; 1 for the binomial and Poisson families."""
        if not self.family.estimates_dispersion:
            return 1.0
        scaled = self.scaled_residuals()
        return float(scaled @ scaled / self.df_residual) if self.df_residual else np.nan

    def scaled_residuals(self) -> np.ndarray:
        """Working residuals times the roots of the working weights."""
        residuals, weights = self._residuals("working"), self.estimate.working_weights
        return residuals if weights is None else residuals * np.sqrt(weights)

    def _residuals(self, kind: str) -> np.ndarray:
        problem, raw = self.problem, self._raw_residuals
        if kind == "response":
            return raw
        if kind == "working":
            return raw / self.family.link.slope(self._eta)
        if kind == "pearson":
            return raw * np.sqrt(problem.weighted(1 / self.family.variance(self._mu)))
        deviances = problem.weighted(self.family.unit_deviance(self.y, self._mu))
        return np.sign(raw) * np.sqrt(np.maximum(deviances, 0))

    def _by_row(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self.frame.index, copy=True)

    def coef(self) -> pd.Series:
        """The coefficients under R's names, with NaN for an aliased column."""
        return self.coefficients

    def fitted(self) -> pd.Series:
        """The fitted means of the rows used."""
        return self._by_row(self._mu)

    def residuals(self, type: str | None = None) -> pd.Series:
        """Residuals: "response" (lm's default), "deviance" (glm's), "pearson" or "working"."""
        kind = type or ("response" if self.is_lm else "deviance")
        kinds = ("response", "deviance", "pearson", "working")
        return self._by_row(self._residuals(choice("type", kind, kinds)))

    def hatvalues(self) -> pd.Series:
        """The leverage of each row used."""
        variances = self.estimate.solution.unscaled_variances(self.problem.x)
        weights = self.estimate.working_weights
        leverage = variances if weights is None else variances * weights
        return self._by_row(np.where(leverage > 1 - 1e-14, 1, leverage))

    def rstandard(self) -> pd.Series:
        """Deviance residuals, each divided by its standard error."""
        return self._studentized("deviance")

    def cooks_distance(self) -> pd.Series:
        """How far each row moves the coefficients."""
        leverage = self.hatvalues()
        return self._studentized("pearson") ** 2 * leverage / (self.rank * (1 - leverage))

    def _studentized(self, kind: str) -> pd.Series:
        slack = 1 - self.hatvalues()
        return self._residuals(kind) / np.sqrt(self.dispersion * slack.where(slack > 0))

    @property
    def parameters(self) -> int:
        """The coefficients estimated, plus one where the likelihood has a dispersion."""
        return self.rank + self.family.has_dispersion

    def logLik(self) -> float:
        """The log-likelihood; NaN for a quasi family."""
        if self.family.quasi:
            return np.nan
        weights, trials = self.problem.weighted(np.ones(self.frame.n)), self.response.trials
        used = weights > 0
        with np.errstate(all="ignore"):
            return self.family.log_likelihood(
                self.y[used],
                self._mu[used],
                weights[used],
                None if trials is None else trials[used],
            )

    def AIC(self, k: float = 2) -> float:
        """Akaike's criterion on R's scale, with a penalty of `k` for each parameter."""
        if isinstance(k, Model):
            raise ArgumentError("AIC takes one model. For several, use compare([first, second]).")
        return -2 * self.logLik() + number("k", k, 0) * self.parameters

    def BIC(self) -> float:
        """Schwarz's criterion on R's scale."""
        # R counts rows of zero weight for a glm, though not for an lm.
        return self.AIC(float(np.log(self.nobs if self.is_lm else self.frame.n)))

    def cluster_labels(self, cluster: Any) -> pd.Series:
        return self.frame.per_row(cluster, "cluster")

    def vcov(self, type: str = "const", cluster: Any = None) -> pd.DataFrame:
        """The covariance of the coefficients; see the function `vcov`."""
        names = self.frame.design.names
        return pd.DataFrame(covariance(self, type, cluster).of_all(), names, names, copy=False)

    def confint(
        self, parm: Any = None, level: float = 0.95, type: str = "const", cluster: Any = None
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients; see the function `confint`."""
        return confidence_intervals(self, parm, level, type, cluster)

    def summary(self, type: str = "const", cluster: Any = None) -> LinearSummary:
        """R's table of coefficients and measures of fit; the options are those of `vcov`."""
        return summarise(self, type, cluster)

    def predict(
        self,
        newdata: Any = None,
        type: str = "link",
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        threshold: float = 0.5,
    ) -> Any:
        """Predictions for the rows used or for new ones; see the function `predict`."""
        return predictions(self, newdata, type, interval, level, se_fit, threshold)

    def update(self, formula: str | None = None, **changes: Any) -> "LinearModel":
        """Refit with a changed formula or other arguments; see the function `update`."""
        family, link = changes.pop("family", None), changes.pop("link", None)
        if unknown := changes.keys() - {"data", "subset", "weights", "offset"}:
            raise ArgumentError(
                f"update cannot change {min(unknown)}. It takes a formula, data, subset, weights, "
                "offset, family and link."
            )
        kept = self.family if link is None else self.family.name
        chosen = family_of(kept if family is None else family, link)
        frame = updated_frame(self.frame, formula, **changes)
        return fit_linear(frame, chosen, self.is_lm and chosen.is_least_squares)

    def to_statsmodels(self) -> Any:
        """The same model as a statsmodels result, without any aliased columns."""
        return to_statsmodels(self)

    def refit(self, frame: ModelFrame) -> "LinearModel":
        return fit_linear(frame, self.family, self.is_lm)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.family.link.mean(linear_predictors(self, rows))[:, None]

    def shortcut(self, plan: Plan) -> Shortcut | None:
        learned = self.frame.stability is Stability.LEARNED
        own_start = self.response.starts_from_trials and not self.family.has_one_optimum
        if learned or own_start or not Replicator.suits(self.problem, self.estimate):
            return None
        return LinearShortcut(self.problem, self.estimate, plan)

    def to_frame(self) -> pd.DataFrame:
        """The coefficients with their standard errors and tests."""
        return self.summary().to_frame()

    def heading(self) -> Report:
        kind = "Linear model" if self.is_lm else "Generalized linear model"
        family = "" if self.is_lm else f"{self.family}, "
        if self.classes is not None and isinstance(self.classes[1], str):
            family += f"success is {self.classes[1]!r}, "
        return [f"{kind}: {self.formula}", family + self.frame.row_count()]

    def _report(self) -> Report:
        report = [*self.heading(), Table(self.coefficients.to_frame("Estimate"), missing="NA")]
        if self.rank < self.problem.x.shape[1]:
            report.append("NA marks a column that is collinear with earlier ones.")
        if self.is_lm:
            return report
        return [*report, Table.of_figures({"Residual deviance": self.deviance, "AIC": self.AIC()})]

    def plot(self, ax: Any = None, which: int | None = None) -> "Axes | np.ndarray":
        """Draw R's four diagnostic plots.

        Parameters
        ----------
        ax : Axes or array of four Axes, optional
            Where to draw.
        which : {1, 2, 3, 5}, optional
            One plot, by R's number: residuals against fitted values, normal Q-Q, scale and
            location, or residuals against leverage. On a single `ax` the default is 1.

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


@within_memory
def fit_linear(frame: ModelFrame, family: Family, is_lm: bool) -> LinearModel:
    """Fit a family to a frame, and name any separation or failure to converge."""
    response = response_for(frame, family)
    tolerance = LM_TOLERANCE if is_lm else GLM_TOLERANCE
    problem = Problem(frame.matrix, response.y, response.weights, frame.offset, family, tolerance)
    start = None
    if response.starts_from_trials:
        start = problem._replace(weights=response.trials).start()
    estimate = irls.fit(problem, start)
    if not estimate.is_regular:
        warn(trouble(estimate), FitWarning)
    return LinearModel(frame, is_lm, response, problem, estimate)


def trouble(estimate: Estimate) -> str:
    """Why an irregular fit cannot be trusted."""
    if estimate.separated:
        return (
            "separation: the predictors fit some rows perfectly, so some coefficients are "
            "really infinite and their standard errors mean nothing. Remove or merge the "
            "terms that do it, or penalise with glmnet."
        )
    if estimate.converged:
        return "the fit stopped on the boundary of what its link allows. Try another link."
    return (
        f"the fit did not converge in {irls.MOST_STEPS} steps, so its estimates are unreliable. "
        "Try a simpler model or another link."
    )
