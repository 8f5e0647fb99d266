"""The contract of a model that has parameters: tests, intervals and printouts."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.arguments import choice, share, shown
from formulacv.core.model import Model
from formulacv.core.prediction import Predictions
from formulacv.errors import ArgumentError, ArgumentTypeError, warn
from formulacv.formula.frame import Rows
from formulacv.inference.clustering import Clusters
from formulacv.inference.covariance import (
    Covariance,
    Parm,
    Vcov,
    WaldTests,
    critical_value,
    positions_of,
    taking_options,
)
from formulacv.inference.regression import Regression
from formulacv.inference.sandwich import ROBUST_TYPES
from formulacv.inference.sandwich_model import SandwichModel
from formulacv.inference.summary import Summary
from formulacv.inference.terms import predict_terms
from formulacv.linalg.least_squares import solve
from formulacv.results import Report, Table, interval_names, labels
from formulacv.user_data import Data

_AS_VCOV = {kind: f"For robust errors, pass vcov=vcovHC(fit, {kind!r})." for kind in ROBUST_TYPES}
_STEP = 1e-3  # in standard errors, for the slopes of a prediction


class WaldDefaults(NamedTuple):
    """What R's lmtest and car do with a kind of model unless they are told otherwise."""

    z_tests: bool = False  # in coeftest, whatever the summary has
    waldtest: str = "Chisq"
    linear_hypothesis: str = "Chisq"
    residual_df: bool = False  # in coeftest, though the fit's own errors are clustered


class ParametricModel(SandwichModel):
    """Base of a model with parameters.

    Besides `refit`, it writes `params`, `predict_at`, `scores` and `bread`. It then also has
    `coef`, `vcov` of every type, `summary`, `confint`, intervals in `predict`, and studentized
    bootstrap intervals.

    Attributes
    ----------
    params : numpy.ndarray
        An estimate for each column of the design, with NaN for an aliased one.

    Examples
    --------
    >>> isinstance(lm("mpg ~ weight", load_data("Auto")), ParametricModel)
    True
    """

    @abstractmethod
    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        """Predictions on the link's scale at any parameters; an aliased one is 0."""

    # What a model may say otherwise.

    @property
    def wald_defaults(self) -> WaldDefaults:
        return WaldDefaults()

    def regression(self) -> Regression | None:
        """The model as least squares on its own rows, if it is that, for `bptest` and its like."""
        return None

    def prediction_errors(self, rows: Rows, spread: Covariance) -> np.ndarray:
        """The standard errors of `predict_at`, by the delta method."""
        at, variances = np.nan_to_num(self.params), np.zeros(len(rows.matrix))
        for step in _STEP * spread.root().T:
            variances += (self.predict_at(at + step, rows) - self.predict_at(at - step, rows)) ** 2
        return np.sqrt(variances) / (2 * _STEP)

    def noise_variance(self, new_rows: bool) -> np.ndarray | float:
        """What a new observation adds to the variance of its predicted mean."""
        raise ArgumentError("only a linear model has prediction intervals. Use 'confidence'.")

    def heading(self) -> Report:
        return [
            f"{self.description[:1].upper()}{self.description[1:]}: {self.formula}",
            self.frame.row_count(),
        ]

    def closing_lines(self) -> Report:
        """What a summary says below its table."""
        return []

    # What every parametric model gets.

    @property
    def parameters(self) -> int:
        return self.rank

    def coef(self) -> pd.Series:
        """The coefficients under R's names, with NaN for an aliased column."""
        return self.coefficients

    @taking_options
    def confint(
        self,
        parm: Parm = None,
        level: float = 0.95,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients; see the function `confint`."""
        names = self.named_params()[0]
        chosen, level = positions_of(parm, names.tolist()), share("level", level)
        spread = self.covariance(type, cluster, vcov, **options)
        limits = self.confidence_limits(chosen, level, spread)
        rows = names if parm is None else names[chosen]
        return pd.DataFrame(limits.reshape(-1, 2), rows, labels(interval_names(level)), copy=False)

    def confidence_limits(self, chosen: list[int], level: float, spread: Covariance) -> np.ndarray:
        """Wald's limits, with a row for each of the `chosen` parameters."""
        margins = critical_value(spread.df, level) * spread.errors()[chosen, None]
        return self._blanked(self.params)[chosen, None] + margins * [-1, 1]

    @taking_options
    def summary(
        self,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        **options: Any,
    ) -> Summary:
        """The coefficients with their tests; see the function `summary`."""
        spread = self.covariance(type, cluster, vcov, **options)
        return Summary(**self.summary_fields(spread))

    def coefficient_tests(self, spread: Covariance) -> WaldTests:
        return WaldTests(*self.named_params(), self._blanked(spread.errors()), spread.df)

    def notes_on(self, spread: Covariance, subject: str = "Standard errors") -> list[str]:
        """What a reader of tests from this covariance should know."""
        notes = [f"{subject}: {spread.description}"] if spread.source else []
        if aliased := len(self.params) - self.rank:
            notes.append(f"{aliased} not estimated (NA), being collinear with earlier columns")
        if self.selects_columns or self.frame.design.is_narrowed:
            notes.append("The terms were chosen on these same rows, so the p-values are too small")
        return notes

    def summary_fields(self, spread: Covariance) -> dict[str, Any]:
        return {
            "df_residual": self.df_residual,
            "_wald": self.coefficient_tests(spread),
            "_estimated": self.estimated,
            "_opening": self.heading(),
            "_closing": [*self.notes_on(spread), *self.closing_lines()],
        }

    def predict_rows(self, rows: Rows) -> np.ndarray:
        assert self.family is not None
        with np.errstate(all="ignore"):
            return self.family.link.mean(self._linear_predictors(rows))

    def inestimable(self, rows: Rows) -> np.ndarray:
        """Which rows have a prediction that depends on which collinear column was dropped."""
        return solve(self.frame.matrix, self.y, self.response.weights).inestimable(rows.matrix)

    def _linear_predictors(self, rows: Rows) -> np.ndarray:
        if self.rank == len(self.params):
            return self.predict_at(self.params, rows)[:, None]
        predictions, unknown = (
            self.predict_at(np.nan_to_num(self.params), rows),
            self.inestimable(rows),
        )
        if self.frame.unidentified:
            predictions = np.where(unknown, np.nan, predictions.T).T
        elif unknown.any():
            warn(
                "some predictions depend on which collinear column was dropped, because the "
                "training rows hold nothing like them. Remove the aliased terms."
            )
        return predictions[:, None]

    @taking_options
    def predict(  # type: ignore[override]
        self,
        newdata: Data | None = None,
        type: str = "link",
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        threshold: float = 0.5,
        vcov: Vcov = None,
        **options: Any,
    ) -> Predictions:
        """Predictions for the rows used or for new ones; see the function `predict`."""
        interval = choice("interval", interval or "none", ("none", "confidence", "prediction"))
        rows, index = self.frame.rows_of(newdata)
        if type == "terms":
            needs_errors = se_fit or interval != "none" or options
            errors_from = self.covariance(vcov=vcov, **options) if needs_errors else None
            return predict_terms(self, rows, index, errors_from, interval, level, se_fit)
        if interval == "none" and not se_fit:
            if options:
                self.covariance(vcov=vcov, **options)  # which refuses a misspelt keyword
            return self._predictions(
                self._linear_predictors, rows, index, type=type, threshold=threshold, on_link=True
            )
        if choice("type", type, ("link", "response", "class"), _AS_VCOV) == "class":
            raise ArgumentError(
                "classes have no intervals or standard errors. Use type='response'."
            )
        assert self.family is not None
        spread, link = self.covariance(vcov=vcov, **options), self.family.link
        scale = link.mean if type == "response" else np.asarray
        with np.errstate(all="ignore"):
            eta = self._linear_predictors(rows)[:, 0]
            errors = np.where(np.isnan(eta), np.nan, self.prediction_errors(rows, spread))
            table = {"fit": scale(eta)}
            if interval != "none":
                noise = self.noise_variance(newdata is not None) if interval == "prediction" else 0
                margin = critical_value(spread.df, share("level", level)) * np.sqrt(
                    errors**2 + noise
                )
                table["lwr"], table["upr"] = np.sort([scale(eta - margin), scale(eta + margin)], 0)
            if se_fit:
                table["se_fit"] = errors * (np.abs(link.slope(eta)) if type == "response" else 1)
        return pd.DataFrame(table, index)

    def to_frame(self) -> pd.DataFrame:
        """The coefficients with their standard errors and tests."""
        return self.summary().to_frame()

    def _report(self) -> Report:
        report = [*self.heading(), Table(self.coefficients.to_frame("Estimate"), missing="NA")]
        if self.rank < len(self.params):
            report.append("NA marks a column that is collinear with earlier ones.")
        return report


def as_parametric(fit: object, call: str) -> ParametricModel:
    """`fit`, which must be one of our models with parameters."""
    if isinstance(fit, ParametricModel):
        return fit
    if isinstance(fit, Model):
        raise ArgumentTypeError(
            f"{call} needs a model with standard errors, such as a result of lm, glm or ivreg, "
            f"but this one is {fit.description}. Bootstrap it with boot_fit."
        )
    raise ArgumentTypeError(
        f"{call} takes a fitted model, such as a result of lm, glm or ivreg, not {shown(fit)}."
    )
