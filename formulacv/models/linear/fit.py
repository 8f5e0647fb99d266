"""The numbers of a linear or generalized linear fit; `model.py` adds what users do with them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.core.response import Response
from formulacv.errors import FitWarning, warn
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.inference.covariance import Covariance
from formulacv.inference.least_squares_form import LeastSquaresForm
from formulacv.inference.parametric import WaldDefaults
from formulacv.inference.regression import Regression
from formulacv.inference.row_scores import RowScoresModel, ScoreParts
from formulacv.linalg import extended, irls
from formulacv.linalg.families import Family
from formulacv.linalg.irls import Estimate, Problem
from formulacv.results import Report


@dataclass(frozen=True, repr=False, eq=False)
class LinearFit(RowScoresModel):
    """A family fitted to a frame."""

    frame: ModelFrame
    is_lm: bool
    response: Response = field()
    problem: Problem
    # The whole fit or, for a replicate that was fitted in a batch, only its `params`.
    _known: Estimate | np.ndarray

    @cached_property
    def estimate(self) -> Estimate:
        return self._known if isinstance(self._known, Estimate) else irls.fit(self.problem)

    @cached_property
    def params(self) -> np.ndarray:  # type: ignore[override]
        return self._known.solution.params if isinstance(self._known, Estimate) else self._known

    @property
    def family(self) -> Family:
        return self.problem.family

    @property
    def description(self) -> str:
        return str(self.family)

    @property
    def clustered_type(self) -> str:  # type: ignore[override]
        return "HC1" if self.is_lm else "HC0"

    @property
    def df_tests(self) -> float:
        return self.df_residual if self.family.estimates_dispersion else np.inf

    @property
    def wald_defaults(self) -> WaldDefaults:
        return WaldDefaults(not self.is_lm, "F", "F" if self.is_lm else "Chisq")

    def regression(self) -> Regression | None:
        if not self.family.is_least_squares:
            return None
        problem, solution = self.problem, self.estimate.solution
        y = problem.without_offset(problem.y)
        return Regression.solved(problem.x, y, problem.weights, solution, self._raw_residuals)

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
            if self.family.is_least_squares and problem.weights is None:
                centred = problem.y - problem.y.sum() / len(problem.y)
                return float(centred @ centred)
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
        if kind == "response" or kind == "working" and self.family.is_least_squares:
            return raw
        if kind == "working":
            return raw / self.family.link.slope(self._eta)
        if kind == "pearson":
            return raw * np.sqrt(problem.weighted(1 / self.family.variance(self._mu)))
        deviances = problem.weighted(self.family.unit_deviance(self.y, self._mu))
        return np.sign(raw) * np.sqrt(np.maximum(deviances, 0))

    def _by_row(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self.frame.index, copy=True)

    def residuals(self, type: str | None = None) -> pd.Series:  # type: ignore[override]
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

    def rstandard(self, type: str = "deviance") -> pd.Series:
        """Residuals of `type` "deviance" or "pearson", each divided by its standard error."""
        return self._studentized(choice("type", type, ("deviance", "pearson")))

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
        used = self.used
        with np.errstate(all="ignore"):
            return self.family.log_likelihood(
                self.y[used],
                self._mu[used],
                weights[used],
                None if trials is None else trials[used],
            )

    def BIC(self) -> float:
        """Schwarz's criterion on R's scale."""
        # R counts rows of zero weight for a glm, though not for an lm.
        return self.AIC(float(np.log(self.nobs if self.is_lm else self.frame.n)))

    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        return rows.linear_predictor(params)

    def inestimable(self, rows: Rows) -> np.ndarray:
        return self.estimate.solution.inestimable(rows.matrix)

    @cached_property
    def _whitener(self) -> np.ndarray:
        """W such that X W is orthonormal under the working weights."""
        solution = self.estimate.solution
        precise = extended.is_worthwhile(self.problem, solution)
        return extended.whitener(self.problem, solution) if precise else solution.whitener

    @cached_property
    def _score_parts(self) -> ScoreParts:
        weights = self.estimate.working_weights
        weights = np.ones(self.frame.n) if weights is None else weights
        sizes = self._residuals("working") * weights
        return ScoreParts(self.problem.x, self._whitener, sizes, weights)

    def score_parts(self) -> ScoreParts:
        return self._score_parts

    def bread(self) -> np.ndarray:
        # Classical errors need no scores.
        root = self._whitener.take(self.estimated, axis=0)
        return root @ root.T

    def least_squares_form(self, clusters: np.ndarray | None) -> LeastSquaresForm | None:
        if not self.family.is_least_squares:
            return None
        x, weights = self.problem.x, self.problem.weights
        x = x if self.rank == len(self.params) else x[:, self.estimated]
        x = x if weights is None else x * np.sqrt(weights)[:, None]
        return LeastSquaresForm(x[self.used], self.scaled_residuals()[self.used])

    def own_covariance(self) -> np.ndarray:
        return self.dispersion * self.bread()

    def prediction_errors(self, rows: Rows, spread: Covariance) -> np.ndarray:
        if spread.source:
            return super().prediction_errors(rows, spread)
        return np.sqrt(self.dispersion * self.estimate.solution.unscaled_variances(rows.matrix))

    def noise_variance(self, new_rows: bool) -> np.ndarray | float:
        if not self.family.is_least_squares:
            return super().noise_variance(new_rows)
        if self.problem.weights is not None and not new_rows:
            return self.dispersion / self.problem.weights
        if self.problem.weights is not None:
            warn("the model is weighted; as in R, these intervals are for new rows of weight 1.")
        return self.dispersion

    def heading(self) -> Report:
        kind = "Linear model" if self.is_lm else "Generalized linear model"
        family = "" if self.is_lm else f"{self.family}, "
        if self.classes is not None and isinstance(self.classes[1], str):
            family += f"success is {self.classes[1]!r}, "
        return [f"{kind}: {self.formula}", family + self.frame.row_count()]
