"""What `feols` and `plm` share: a linear model whose columns are transformed before the fit."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.core.response import response_for
from formulacv.errors import ArgumentError, FitError, listing, warn
from formulacv.formula.frame import ModelFrame
from formulacv.formula.panel import is_nested
from formulacv.formula.rows import Rows
from formulacv.inference.clustering import Clusters, clustered_covariance
from formulacv.inference.covariance import Covariance, Vcov, taking_options
from formulacv.inference.least_squares_form import LeastSquaresForm
from formulacv.inference.parametric import WaldDefaults
from formulacv.inference.regression import Regression
from formulacv.inference.row_scores import RowScoresModel, ScoreParts
from formulacv.linalg.absorption import Absorption, projection
from formulacv.linalg.families import GAUSSIAN
from formulacv.models.candidates import less_offset
from formulacv.models.instrumental.diagnostics import instrument_tests
from formulacv.models.instrumental.summary import slopes_test
from formulacv.models.instrumental.two_stages import TwoStages, two_stages
from formulacv.models.panel.bootstrap_shortcut import (
    PanelBootstrap,
    crossing_columns,
    with_crossing_effects,
)
from formulacv.models.panel.effects import Effects
from formulacv.models.panel.summary import PanelSummary
from formulacv.results import Report, labels


class Columns(NamedTuple):
    """The design's columns that have a parameter; their names; and any that were dropped."""

    positions: np.ndarray
    names: list[str]
    dropped: list[str]


def joined(frame: ModelFrame, columns: Columns, instruments: np.ndarray | None) -> np.ndarray:
    """The regressors, the instruments and the response side by side, to be transformed as one."""
    y, k = response_for(frame, GAUSSIAN).y, len(columns.positions)
    width = k if instruments is None else k + instruments.shape[1]
    table = np.empty((frame.n, width + 1))
    # Adjacent columns are sliced, which saves a copy of them.
    first, is_run = columns.positions[:1].sum(), (np.diff(columns.positions) == 1).all()
    table[:, :k] = frame.matrix[:, slice(first, first + k) if is_run else columns.positions]
    if instruments is not None:
        table[:, k:-1] = instruments
    table[:, -1] = less_offset(frame, y)
    return table


def solved(
    table: np.ndarray, columns: Columns, exogenous: np.ndarray, absorbed: int, may_drop: bool
) -> tuple[Regression, Columns, np.ndarray]:
    """Fit a transformed table, less any aliased columns if it `may_drop` them.

    It also gives the parameters of all the `columns` offered.
    """
    k = len(exogenous)
    x, y = table[:, :k], table[:, -1]
    fit = Regression(x, y, None, absorbed)
    if not exogenous.all():
        z = np.hstack([x[:, exogenous], table[:, k:-1]])
        remedy = "Give an instrument for each endogenous regressor, which varies within the groups."
        # Whichever column is found to lack a first stage, the fault is with an instrumented one.
        names = np.where(exogenous, columns.names[exogenous.argmin()], columns.names).tolist()
        fit = two_stages(y, x, z, None, names, absorbed, remedy)
    params = fit.params
    if may_drop and (aliased := np.isnan(params)).any():
        names, table = np.array(columns.names, object), np.delete(table, np.flatnonzero(aliased), 1)
        kept = Columns(columns.positions[~aliased], list(names[~aliased]), list(names[aliased]))
        fit, columns, _ = solved(table, kept, exogenous[~aliased], absorbed, False)
    return fit, columns, params


@dataclass(frozen=True, repr=False, eq=False)
class PanelFit(RowScoresModel):
    """`_solved` has the frame's rows that are `_used`, times the roots of any weights."""

    frame: ModelFrame
    columns: Columns
    _solved: Regression
    _used: np.ndarray | None
    _effects: Effects | None

    wald_defaults = WaldDefaults(residual_df=True)

    @abstractmethod
    def measures(self) -> dict[str, Any]:
        """The R-squared fields of its summary."""

    @cached_property
    def params(self) -> np.ndarray:  # type: ignore[override]
        return self._solved.params

    @property
    def coefficients(self) -> pd.Series:
        """The coefficients under R's names, without any that were dropped."""
        params, names = self.params.copy(), self.columns.names
        params[self._solved.solution.unidentified()] = np.nan  # only a resample has such
        params[[name.removeprefix("fit_") in self.frame.unidentified for name in names]] = np.nan
        return pd.Series(params, labels(names), copy=False)

    def _is_part(self, frame: ModelFrame) -> bool:
        """Whether `frame` is a fold or a resample, rather than a model that the user asked for."""
        return frame.learned_alone or frame.design is self.frame.design

    def _if_shared_with(self, frame: ModelFrame) -> "PanelFit | None":
        """This fit, if a refit to `frame` should have its columns and its reference groups."""
        return self if frame.design is self.frame.design else None

    @property
    def is_instrumented(self) -> bool:
        return isinstance(self._solved, TwoStages)

    @property
    def used(self) -> np.ndarray | slice:
        return slice(None) if self._used is None else self._used

    @property
    def nobs(self) -> int:
        """The number of observations in the regression."""
        return len(self._solved.y)

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom, less one for each absorbed effect."""
        return self._solved.df_residual

    def level_codes(self) -> dict[str, np.ndarray]:
        absorbed = [] if self._effects is None else self._effects.groupings
        return super().level_codes() | {g.name: self.frame.group_codes(g) for g in absorbed}

    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        widened = np.zeros(rows.matrix.shape[1])
        widened[self.columns.positions] = params
        eta = rows.linear_predictor(widened)
        if self._effects is None:
            return eta
        assert rows.places is not None
        return eta + self._effects.of(rows.places)

    def inestimable(self, rows: Rows) -> np.ndarray:
        return self._solved.solution.inestimable(rows.matrix[:, self.columns.positions])

    def prediction_errors(self, rows: Rows, spread: Covariance) -> np.ndarray:
        if self._effects is not None:
            raise ArgumentError(
                "absorbed effects have no standard errors, so nor do predictions. Fit lm with a "
                "factor for them."
            )
        return super().prediction_errors(rows, spread)

    def _on_all_rows(self, values: np.ndarray) -> np.ndarray:
        if self._used is None:
            return values
        spread = np.zeros((self.frame.n, *values.shape[1:]))
        spread[self._used] = values
        return spread

    def score_parts(self) -> ScoreParts:
        fit = self._solved
        x = self._on_all_rows(fit.projected if isinstance(fit, TwoStages) else fit.x)
        residuals = self._on_all_rows(fit.residuals)
        return ScoreParts(x, fit.solution.whitener, residuals, np.broadcast_to(1.0, self.frame.n))

    def hatvalues(self) -> pd.Series:
        """The leverage of each row used, where at most one set of effects is absorbed."""
        if len(self._groups) > 1:
            return super().hatvalues()
        leverage, weights = self._solved.leverage(), self._weights
        for codes in self._groups:
            leverage = leverage + weights / np.bincount(codes, weights)[codes]
        return pd.Series(self._on_all_rows(leverage), self.frame.index)

    def adjusted_cluster_influence(self, clusters: np.ndarray, power: float) -> np.ndarray:
        if self._split(clusters)[1]:
            raise ArgumentError("HC2 and HC3 need effects that lie within the clusters. Use 'HC1'.")
        return super().adjusted_cluster_influence(clusters, power)

    @property
    def _weights(self) -> np.ndarray:
        return np.ones(self.nobs) if self.frame.weights is None else self.frame.weights[self.used]

    @property
    def _groups(self) -> list[np.ndarray]:
        """For each set of absorbed effects, the group of each row used."""
        if self._effects is None or not self._solved.absorbed:
            return []
        return [codes[self.used] for codes in self._effects.absorption.groups]

    def _split(self, *ways: np.ndarray | None) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The `_groups` that lie within the clusters of one of these ways, and the others."""
        nested: list[np.ndarray] = []
        crossing: list[np.ndarray] = []
        for codes in self._groups:
            is_within = any(way is not None and is_nested(codes, way) for way in ways)
            (nested if is_within else crossing).append(codes)
        return nested, crossing

    def _counted_parameters(self, nested: list[np.ndarray]) -> int:
        """As in fixest, clustered errors pay nothing for effects that lie within the clusters."""
        free = sum(np.count_nonzero(np.bincount(codes)) - 1 for codes in nested)
        return self.nobs - self.df_residual - int(free)

    @property
    def deviance(self) -> float:
        """The residual sum of squares."""
        return self._solved.rss

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return float(np.sqrt(self.deviance / self.df_residual)) if self.df_residual > 0 else np.nan

    def own_covariance(self) -> np.ndarray:
        return self.sigma**2 * self.bread()

    def robust_covariance(self, kind: str, clusters: np.ndarray | None) -> np.ndarray:
        if kind != "HC1":
            return super().robust_covariance(kind, clusters)
        if clusters is None:
            return super().robust_covariance("HC0", None) * self.nobs / self.df_residual
        return self._clustered([clusters])

    def _clustered(
        self, ways: list[np.ndarray], nested: list[np.ndarray] | None = None
    ) -> np.ndarray:
        """fixest's covariance, whose one small-sample factor goes by the fewest clusters."""
        count, n = min(codes.max() + 1 for codes in ways), self.nobs
        raw = clustered_covariance(self.robust_covariance, "HC0", ways, cadjust=False, fix=True)
        parameters = self._counted_parameters(nested or self._split(*ways)[0])
        return raw * count / (count - 1) * (n - 1) / (n - parameters)

    @property
    def _is_least_squares_on_dummies(self) -> bool:
        """Whether a dummy for each effect would give the same fit, as the shortcuts assume."""
        return True

    def least_squares_form(self, clusters: np.ndarray | None) -> LeastSquaresForm | None:
        fit = self._solved
        if self.is_instrumented or not self._is_least_squares_on_dummies:
            return None
        form = LeastSquaresForm(fit.x[:, self.estimated], fit.residuals, fit.absorbed)
        nested, crossing = self._split(clusters)
        if (columns := crossing_columns(self._weights, nested, crossing)) is not None:
            return replace(form, crossing=columns)
        absorption = Absorption(self._groups, self._weights)
        return replace(form, project=partial(projection, absorption, self._weights))

    def batched_bootstrap(self, clusters: np.ndarray | None) -> PanelBootstrap | None:
        # A class with its own `refit` inherits no `bootstrap_shortcut`, so each adopts this one.
        if self._used is not None or not self._is_least_squares_on_dummies:
            return None
        fit, (nested, crossing) = self._solved, self._split(clusters)
        z = fit.z if isinstance(fit, TwoStages) else fit.x
        stages = with_crossing_effects(
            fit.y, fit.x, z, crossing_columns(self._weights, nested, crossing)
        )
        counts = len(self.params), self._counted_parameters(nested)
        return None if stages is None else PanelBootstrap(stages, clusters, crossing, *counts)

    @taking_options
    def summary(
        self,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        **options: Any,
    ) -> PanelSummary:
        """The coefficients with their tests, and measures of fit; see the function `summary`."""
        spread, fit = self.covariance(type, cluster, vcov, **options), self._solved
        return PanelSummary(
            **self.summary_fields(spread),
            **self.measures(),
            waldtest=slopes_test(self.params, spread, self.columns.names[:1] == ["(Intercept)"]),
            _diagnose=partial(instrument_tests, fit) if isinstance(fit, TwoStages) else None,
        )

    def fit_statistics(self) -> dict[str, float | int | str]:
        measures = self.measures()
        rows = {"R-squared": measures["r_squared"], "Adj. R-squared": measures["adj_r_squared"]}
        if measures["within_r_squared"] is not None:
            rows["Within R-squared"] = measures["within_r_squared"]
        absorbed = self._effects.groupings if self._effects and self._groups else ()
        return rows | {f"Effects: {each.name}": "yes" for each in absorbed}

    def dropped_lines(self) -> Report:
        dropped = self.columns.dropped
        return [f"Dropped as collinear: {', '.join(dropped)}"] if dropped else []

    def mention_dropped(self) -> None:
        """Name the regressors that have no estimate."""
        if not (dropped := self.columns.dropped):
            return
        effects = " and ".join(g.name for g in self._effects.groupings) if self._effects else ""
        cause = f"the effects of {effects}, or the other" if effects else "the other"
        message = f"{listing(dropped)} cannot be estimated: {cause} regressors leave no variation"
        if not self.rank:
            raise FitError(f"{message}. Use a regressor that varies within the groups.")
        warn(f"{message}, so {'they are' if len(dropped) > 1 else 'it is'} dropped.")
