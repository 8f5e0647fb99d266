"""`ivreg`: two-stage least squares."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import flag
from formulacv.core.response import response_for
from formulacv.formula.building import model_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.inference.clustering import Clusters
from formulacv.inference.covariance import Vcov, taking_options
from formulacv.inference.row_scores import RowScoresModel, ScoreParts, auxiliary_covariance
from formulacv.inference.summary import residual_quartiles
from formulacv.keywords import explained
from formulacv.linalg.families import GAUSSIAN
from formulacv.models.candidates import less_offset
from formulacv.models.instrumental.bootstrap_shortcut import InstrumentalBootstrap
from formulacv.models.instrumental.diagnostics import instrument_tests
from formulacv.models.instrumental.summary import InstrumentalSummary, r_squared, slopes_test
from formulacv.models.instrumental.two_stages import TwoStages, two_stages
from formulacv.user_data import Data, PerRow


@dataclass(frozen=True, repr=False, eq=False)
class InstrumentalModel(RowScoresModel):
    """The result of `ivreg`. Its predictions and residuals use the regressors themselves."""

    frame: ModelFrame
    # The whole fit or, for a replicate that was fitted in a batch, only its `params`.
    _known: TwoStages | np.ndarray

    description = "two-stage least squares"

    @cached_property
    def _stages(self) -> TwoStages:
        return self._known if isinstance(self._known, TwoStages) else _solved(self.frame)

    @cached_property
    def params(self) -> np.ndarray:  # type: ignore[override]
        return self._known.params if isinstance(self._known, TwoStages) else self._known

    def refit(self, frame: ModelFrame) -> InstrumentalModel:
        return InstrumentalModel(frame, _solved(frame))

    def bootstrap_shortcut(
        self, clusters: np.ndarray | None
    ) -> InstrumentalBootstrap[InstrumentalModel] | None:
        if not InstrumentalBootstrap.suits(self._stages):
            return None
        return InstrumentalBootstrap(self._stages, clusters, InstrumentalModel)

    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        return rows.linear_predictor(params)

    def score_parts(self) -> ScoreParts:
        return self._stages.score_parts()

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return float(np.sqrt(self._stages.variance))

    def own_covariance(self) -> np.ndarray:
        return self.sigma**2 * self.bread()

    def hatvalues(self) -> pd.Series:
        """How much each row's response moves its own fitted value."""
        return pd.Series(self._stages.leverage(), self.frame.index)

    def _r_squared(self) -> tuple[float, float]:
        fit, intercept = self._stages, self.frame.formula.intercept
        return r_squared(fit.y, fit.row_weights, fit.rss, fit.df_residual, intercept)

    def fit_statistics(self) -> dict[str, float | int | str]:
        plain, adjusted = self._r_squared()
        return {"R-squared": plain, "Adj. R-squared": adjusted}

    @taking_options
    def summary(
        self,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        *,
        df: float | None = None,
        diagnostics: bool = False,
        **options: Any,
    ) -> InstrumentalSummary:
        """AER's summary. `diagnostics=True` prints the tests of the instruments too.

        `df` is as in `coeftest`, and the other options are those of the function `summary`.
        """
        stages, intercept = self._stages, self.frame.formula.intercept
        spread = self.covariance(type, cluster, vcov, **options)
        spread = spread if df is None else spread.with_df(df)
        covariance, title = None, "Diagnostic tests"
        if spread.source and (vcov is None or callable(vcov)):
            options |= {"type": type, "cluster": cluster, "vcov": vcov}
            covariance = partial(auxiliary_covariance, self.frame, options)
            title += " (Sargan's assumes one variance)"
        elif spread.source:
            title += " (they assume one variance; for robust ones, pass a function as vcov=)"
        fields, weights = self.summary_fields(spread), stages.weights
        scaled = stages.residuals if weights is None else stages.residuals * np.sqrt(weights)
        fields["_opening"] += residual_quartiles(scaled, weights is not None)
        plain, adjusted = self._r_squared()
        return InstrumentalSummary(
            **fields,
            r_squared=plain,
            adj_r_squared=adjusted,
            sigma=self.sigma,
            waldtest=slopes_test(self.params, spread, intercept),
            _diagnose=partial(instrument_tests, stages, covariance),
            _diagnostics_title=title if flag("diagnostics", diagnostics) else None,
        )


def _solved(frame: ModelFrame) -> TwoStages:
    y, z = response_for(frame, GAUSSIAN).y, frame.parts["instruments"].matrix
    return two_stages(less_offset(frame, y), frame.matrix, z, frame.weights, frame.design.names)


@explained
def ivreg(
    formula: str,
    data: Data | None = None,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
) -> InstrumentalModel:
    """Fit a linear model by two-stage least squares, as ``ivreg`` of R's AER package does.

    Parameters
    ----------
    formula : str
        ``"y ~ x + w | z + w"``: the regressors, a bar, and all the instruments, including the
        exogenous regressors. After the bar, a dot stands for the regressors: ``| . - x + z``.
    data, subset, weights, offset
        As in `lm`. A row that lacks an instrument is left out; new rows need no instruments.

    Returns
    -------
    InstrumentalModel

    Examples
    --------
    >>> coef(ivreg("mpg ~ horsepower | cylinders", load_data("Auto"))).round(4).to_dict()
    {'(Intercept)': 42.987, 'horsepower': -0.1871}
    """
    frame = model_frame(
        formula, data, subset=subset, weights=weights, offset=offset, parts=["instruments"]
    )
    return InstrumentalModel(frame, _solved(frame))
