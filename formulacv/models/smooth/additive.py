"""The fitted generalized additive model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from formulacv.arguments import choice, flag
from formulacv.core.prediction import Predictions, on_complete_rows
from formulacv.core.response import Response
from formulacv.display.termplot import termplot
from formulacv.errors import ArgumentError
from formulacv.formula.frame import Rows
from formulacv.inference.terms import split_by_term, term_table
from formulacv.linalg.irls import Problem
from formulacv.models.linear.model import LinearModel
from formulacv.models.linear.sequential import sequential_tests
from formulacv.models.linear.simulation import simulator
from formulacv.models.smooth.backfitting import Bend
from formulacv.models.smooth.smoother import Smoother
from formulacv.models.smooth.summary import AdditiveSummary, nonparametric_tests
from formulacv.results import Report, Table, format_number
from formulacv.rng.stream import Stream
from formulacv.user_data import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class AdditiveModel(Smoother):
    """The result of `gam`."""

    # The linear part, as a glm whose offset includes the bends.
    _linear: LinearModel
    _bends: Sequence[Bend]

    @property
    def response(self) -> Response:
        return self._linear.response

    @property
    def problem(self) -> Problem:
        return self._linear.problem._replace(offset=self.frame.offset)

    def coef(self) -> pd.Series:
        """The coefficients of the linear part. A smooth term's is the slope of its line."""
        return self._linear.coef()

    @property
    def deviance(self) -> float:
        """The residual deviance; for a gaussian model, the residual sum of squares."""
        return self._linear.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with just the intercept, if there is one, and the offset."""
        return replace(self._linear, problem=self.problem).null_deviance

    @property
    def converged(self) -> bool:
        """Whether the iterations met R's stopping rule."""
        return self._linear.converged

    @property
    def nl_df(self) -> pd.Series:
        """Each smooth term's degrees of freedom beyond those of its line."""
        return pd.Series({bend.term.label: bend.df for bend in self._bends}, dtype=float)

    @cached_property
    def df_residual(self) -> float:
        """The residual degrees of freedom, which need not be whole."""
        return self._linear.df_residual - sum(bend.df for bend in self._bends)

    @property
    def dispersion(self) -> float:
        """The residual variance, or its analogue; 1 for the binomial and Poisson families."""
        if not self.family.estimates_dispersion:
            return 1.0
        scaled = self._linear.scaled_residuals()
        return float(scaled @ scaled / self.df_residual) if self.df_residual > 0 else np.nan

    def logLik(self) -> float:
        """The log-likelihood; NaN for a quasi family."""
        return self._linear.logLik()

    @property
    def parameters(self) -> float:  # type: ignore[override]
        return self.nobs - self.df_residual + self.family.has_dispersion

    def residuals(self, type: str = "deviance") -> pd.Series:  # type: ignore[override]
        """Residuals: "deviance", "response", "pearson" or "working"."""
        return self._linear.residuals(type)

    def simulator(self, stream: Stream) -> Callable[[int], np.ndarray]:
        return simulator(stream, self)  # type: ignore[arg-type]

    def _with_bends(self, rows: Rows) -> Rows:
        """`rows` as the linear part sees them."""
        if rows.matrix is self.frame.matrix:
            return Rows(rows.matrix, self._linear.problem.offset)
        start = np.zeros(len(rows.matrix)) if rows.offset is None else rows.offset
        bends = (bend.at(rows.matrix[:, bend.term.columns]) for bend in self._bends)
        return Rows(rows.matrix, sum(bends, start))

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self._linear.predict_rows(self._with_bends(rows))

    def _by_term(self, rows: Rows, of: Callable[[Bend, np.ndarray], np.ndarray]) -> np.ndarray:
        """Something of each bend, in its term's column."""

        def compute(complete: Rows) -> np.ndarray:
            values = np.zeros((len(complete.matrix), len(self.frame.formula.terms)))
            for bend in self._bends:
                values[:, bend.term.position] = of(bend, complete.matrix[:, bend.term.columns])
            return values

        return on_complete_rows(compute, rows, self.frame.own_rows)

    def predict(  # type: ignore[override]
        self,
        newdata: Data | None = None,
        type: str = "link",
        se_fit: bool = False,
        threshold: float = 0.5,
    ) -> Predictions:
        """Predict the rows used or new ones. Beyond the data, ``s()`` goes on as a straight line.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
        type : {"link", "response", "class", "terms"}
            "terms" gives a column for each term, and the rest in ``attrs["constant"]``.
        se_fit : bool
            Gives the columns `fit` and `se_fit`. These are R's approximate errors, which add the
            variance of each smooth, taken alone, to that of the linear part.
        threshold : float
            The probability above which ``type="class"`` gives the second class.

        Returns
        -------
        pandas.Series or pandas.DataFrame
        """
        kind = choice("type", type, ("link", "response", "class", "terms"))
        rows, index = self.frame.rows_of(self._as_data(newdata))
        if kind == "terms":
            return self._terms(rows, index, flag("se_fit", se_fit))
        if flag("se_fit", se_fit) and kind == "class":
            raise ArgumentError("classes have no standard errors. Use type='response'.")

        def on_link(complete: Rows) -> np.ndarray:
            return self._linear._linear_predictors(self._with_bends(complete))

        means = self._predictions(
            on_link, rows, index, type=kind, threshold=threshold, on_link=True
        )
        if not se_fit:
            return means
        variances = self._linear.estimate.solution.unscaled_variances(rows.matrix)
        errors = np.sqrt(self.dispersion * (variances + self._by_term(rows, Bend.variances).sum(1)))
        if kind == "response":
            eta = on_complete_rows(on_link, rows, self.frame.own_rows)[:, 0]
            errors *= np.abs(self.family.link.slope(eta))
        return pd.DataFrame({"fit": means.to_numpy(), "se_fit": errors}, index)

    def _terms(self, rows: Rows, index: pd.Index, se_fit: bool) -> pd.DataFrame:
        whitener = self._linear.estimate.solution.whitener
        values, variances, constant = split_by_term(
            self.frame, rows, self._linear.params, whitener @ whitener.T if se_fit else None
        )
        parts = {"fit": values + self._by_term(rows, lambda bend, x: bend.at(x))}
        if se_fit:
            variances += self._by_term(rows, Bend.variances)
            parts["se_fit"] = np.sqrt(self.dispersion * np.maximum(variances, 0))
        return term_table(self.frame, index, parts, constant)

    def summary(self) -> AdditiveSummary:
        """R's tests of each term's linear part, and of what each smooth adds to it."""
        return AdditiveSummary(
            parametric_anova=sequential_tests(self._linear, self.df_residual),
            anova=nonparametric_tests(self._linear, self._bends, self.dispersion, self.df_residual),
            deviance=self.deviance,
            null_deviance=self.null_deviance,
            dispersion=self.dispersion,
            aic=self.AIC(),
            df_residual=self.df_residual,
            df_null=self._linear.df_null,
            _opening=self._heading(),
        )

    def plot(  # type: ignore[override]
        self,
        ax: "Axes | np.ndarray | None" = None,
        terms: str | Sequence[str] | None = None,
        se: bool = True,
        col: str | None = None,
    ) -> np.ndarray:
        """Draw each term with its band, as `termplot` does."""
        return termplot(self, terms=terms, se=se, col=col, ax=ax)

    def _heading(self) -> Report:
        heading = [f"Generalized additive model: {self.formula}", self._linear.heading()[1]]
        if self._linear.estimate.separated:
            return [*heading, "Separation: some effects are really infinite"]
        return heading if self.converged else [*heading, "The fit did not converge"]

    def _report(self) -> Report:
        figures = {
            "Residual deviance": self.deviance,
            "Residual degrees of freedom": format_number(round(self.df_residual, 2) + 0.0),
            "AIC": self.AIC(),
        }
        return [*self._heading(), Table.of_figures(figures)]
