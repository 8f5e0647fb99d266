"""The contract of a model that has parameters.

Its estimates solve ``sum of scores = 0``, with a score for each row. To first order, a row then
moves the estimates by ``bread @ score``: its influence. Every robust covariance is a sum of
cross-products of those, so a model that states its scores and bread has them all.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, share
from formulacv.core.model import Model
from formulacv.core.prediction import Predictions
from formulacv.errors import ArgumentError, DataError, warn
from formulacv.formula.frame import Rows
from formulacv.formula.limits import within_memory
from formulacv.inference.covariance import (
    Covariance,
    Parm,
    critical_value,
    positions_of,
    read_covariance,
    wald_tests,
)
from formulacv.inference.sandwich import LEVERAGE_POWERS, ROBUST_TYPES, meats
from formulacv.inference.summary import Summary
from formulacv.linalg.least_squares import solve
from formulacv.results import Report, Table, interval_names, labels
from formulacv.user_data import Data, PerRow

# A covariance matrix, or a function of the fit that gives one.
Vcov = ArrayLike | Callable[..., ArrayLike] | None

_NOT_OFFERED = {"HAC": "For serial correlation, use tsboot; or, for lm and glm, to_statsmodels()."}
_STEP = 1e-3  # in standard errors, for the slopes of a prediction


class ParametricModel(Model):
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

    params: np.ndarray
    # The type of robust errors that clusters get by default, as in R's vcovCL.
    clustered_type: ClassVar[str] = "HC0"

    @abstractmethod
    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        """Predictions on the link's scale at any parameters; an aliased one is 0."""

    @abstractmethod
    def scores(self) -> np.ndarray:
        """Each row's term in the estimating equations, as rows x estimated parameters."""

    @abstractmethod
    def bread(self) -> np.ndarray:
        """The inverse of minus the derivative of the summed scores in the estimated parameters."""

    # What a model may say otherwise.

    def own_covariance(self) -> np.ndarray:
        """The covariance under the model's own assumptions. The sandwich needs none."""
        return self.robust_covariance("HC0", None)

    @property
    def df_tests(self) -> float:
        """The degrees of freedom of t tests; infinite for z tests."""
        return self.df_residual

    def influence(self) -> np.ndarray:
        return self.scores() @ self.bread().T

    def hatvalues(self) -> pd.Series:
        """The leverage of each row used."""
        raise ArgumentError(
            f"{self.description} has no leverages, which HC2 and HC3 also need. Use type='HC1'."
        )

    def adjusted_cluster_influence(self, clusters: np.ndarray, power: float) -> np.ndarray:
        """Each cluster's influence, inflated by a power of its leverage for HC2 or HC3."""
        raise ArgumentError(f"{self.description} has no clustered HC2 or HC3. Use type='HC1'.")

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

    @cached_property
    def estimated(self) -> np.ndarray:
        """The positions of the parameters that are not aliased."""
        return np.flatnonzero(~np.isnan(self.params))

    @property
    def rank(self) -> int:
        """The number of coefficients estimated."""
        return len(self.estimated)

    @property
    def parameters(self) -> int:
        return self.rank

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self.nobs - self.rank

    @property
    def coefficients(self) -> pd.Series:
        """The coefficients under R's names, with NaN for an aliased column."""
        return pd.Series(self._blanked(self.params), labels(self.frame.design.names), copy=False)

    def coef(self) -> pd.Series:
        """The coefficients under R's names, with NaN for an aliased column."""
        return self.coefficients

    def _blanked(self, values: np.ndarray) -> np.ndarray:
        """A copy, with NaN for the parameters whose meaning a resample has changed."""
        if not (lost := self.frame.unidentified):
            return values.copy()
        return np.where([name in lost for name in self.frame.design.names], np.nan, values)

    def robust_covariance(self, kind: str, clusters: np.ndarray | None) -> np.ndarray:
        """A sandwich; `clusters` numbers from 0 the cluster of each row that has any weight."""
        if not (self.rank and self.df_residual):
            raise DataError("robust standard errors need coefficients, and more rows than those.")
        if (power := LEVERAGE_POWERS.get(kind)) and clusters is not None:
            influence = self.adjusted_cluster_influence(clusters, power)
            return influence.T @ influence
        influence, inflation = self.influence()[self.used], np.ones(self.nobs)
        if power:
            if (leverage := self.hatvalues()).max() > 1 - 1e-10:
                raise DataError(
                    f"{kind} is undefined, because row {leverage.idxmax()} has leverage 1. "
                    "Use type='HC1', or merge its rare level."
                )
            inflation = (1 - leverage.to_numpy()[self.used]) ** -power
        once = np.ones((1, self.nobs if clusters is None else clusters.max() + 1))
        return meats(influence, inflation[None], once, clusters, kind, self.nobs)[0]

    @property
    def used(self) -> np.ndarray | slice:
        """The rows that have any weight."""
        weights = self.response.weights
        return slice(None) if weights is None or weights.all() else weights > 0

    @within_memory
    def covariance(
        self, type: str = "const", cluster: PerRow | None = None, vcov: Vcov = None
    ) -> Covariance:
        """The covariance that a user's `type`, `cluster` and `vcov` describe."""
        df, source = self.df_tests, ""
        if vcov is not None:
            options = {"type": type} if type != "const" else {}
            options |= {} if cluster is None else {"cluster": cluster}  # type: ignore[dict-item]
            if options and not callable(vcov):
                raise ArgumentError(f"vcov= is a ready matrix, so leave out {min(options)}=.")
            given = vcov(self, **options) if callable(vcov) else vcov
            matrix, source = (
                read_covariance(given, self.frame.design.names, self.estimated),
                "as given",
            )
        elif (
            choice("type", type, ("const", *ROBUST_TYPES), _NOT_OFFERED) == "const"
            and cluster is None
        ):
            matrix = self.own_covariance()
        elif cluster is None:
            matrix, source = self.robust_covariance(type, None), type
        else:
            kind, clusters = (
                self.clustered_type if type == "const" else type,
                self._clusters(cluster),
            )
            count = int(clusters.max()) + 1
            matrix, source = self.robust_covariance(kind, clusters), f"{kind}, {count:,} clusters"
            if df < np.inf:
                df = count - 1
                source += f"; tests on {df:,} degrees of freedom"
        return Covariance(matrix, self.estimated, len(self.params), source, df)

    def _clusters(self, cluster: PerRow) -> np.ndarray:
        if (
            isinstance(cluster, list)
            and len(cluster) == 2
            or getattr(cluster, "shape", ())[1:] > (1,)
        ):
            raise ArgumentError(
                "cluster takes one column. Clustering in two ways is not supported."
            )
        if not (codes := self.frame.cluster_codes(cluster, self.used)).any():
            raise DataError(
                "cluster has a single value. Clustered errors need two or more clusters."
            )
        return codes

    def vcov(self, type: str = "const", cluster: PerRow | None = None) -> pd.DataFrame:
        """The covariance of the coefficients; see the function `vcov`."""
        matrix, names = self.covariance(type, cluster).of_all(), self.frame.design.names
        if self.frame.unidentified:
            matrix = self._blanked(self._blanked(matrix).T)
        return pd.DataFrame(matrix, names, names, copy=False)

    def confint(
        self,
        parm: Parm = None,
        level: float = 0.95,
        type: str = "const",
        cluster: PerRow | None = None,
        vcov: Vcov = None,
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients; see the function `confint`."""
        names = self.coefficients.index
        chosen, level = positions_of(parm, list(names)), share("level", level)
        limits = self.confidence_limits(chosen, level, self.covariance(type, cluster, vcov))
        return pd.DataFrame(limits.reshape(-1, 2), names[chosen], interval_names(level))

    def confidence_limits(self, chosen: list[int], level: float, spread: Covariance) -> np.ndarray:
        """Wald's limits, with a row for each of the `chosen` parameters."""
        margins = critical_value(spread.df, level) * spread.errors()[chosen, None]
        return self._blanked(self.params)[chosen, None] + margins * [-1, 1]

    def summary(
        self, type: str = "const", cluster: PerRow | None = None, vcov: Vcov = None
    ) -> Summary:
        """The coefficients with their tests; the options are those of `vcov`."""
        return Summary(**self.summary_fields(self.covariance(type, cluster, vcov)))

    def summary_fields(self, spread: Covariance) -> dict[str, Any]:
        notes = [f"Standard errors: {spread.source}"] if spread.source else []
        if aliased := len(self.params) - self.rank:
            notes.append(f"{aliased} not estimated (NA), being collinear with earlier columns")
        if self.selects_columns or self.frame.design.is_narrowed:
            notes.append("The terms were chosen on these same rows, so the p-values are too small")
        return {
            "df_residual": self.df_residual,
            "_tests": wald_tests(self.coefficients, self._blanked(spread.errors()), spread.df),
            "_estimated": self.estimated,
            "_opening": self.heading(),
            "_closing": [*notes, *self.closing_lines()],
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
            predictions = np.where(unknown, np.nan, predictions)
        elif unknown.any():
            warn(
                "some predictions depend on which collinear column was dropped, because the "
                "training rows hold nothing like them. Remove the aliased terms."
            )
        return predictions[:, None]

    def predict(  # type: ignore[override]
        self,
        newdata: Data | None = None,
        type: str = "link",
        interval: str | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        threshold: float = 0.5,
        vcov: Vcov = None,
    ) -> Predictions:
        """Predictions for the rows used or for new ones; see the function `predict`."""
        interval = choice("interval", interval or "none", ("none", "confidence", "prediction"))
        rows, index = self.frame.rows_of(newdata)
        if interval == "none" and not se_fit:
            return self._predictions(
                self._linear_predictors, rows, index, type=type, threshold=threshold, on_link=True
            )
        if choice("type", type, ("link", "response", "class")) == "class":
            raise ArgumentError(
                "classes have no intervals or standard errors. Use type='response'."
            )
        assert self.family is not None
        spread, link = self.covariance(vcov=vcov), self.family.link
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
