"""The fit that `feols` makes."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from formulacv.core.model import Model
from formulacv.errors import ArgumentError, DataError, counted
from formulacv.formula.frame import ModelFrame
from formulacv.formula.limits import within_memory
from formulacv.formula.panel import Grouping
from formulacv.inference.clustering import Clusters, cluster_variables, read_clusters
from formulacv.inference.covariance import Covariance, Vcov
from formulacv.inference.sandwich import ROBUST_TYPES
from formulacv.linalg.absorption import Absorption, without_singletons
from formulacv.linalg.threads import threads_for
from formulacv.models.instrumental.summary import r_squared
from formulacv.models.instrumental.two_stages import TwoStages
from formulacv.models.panel.errors import Errors, named_keys
from formulacv.models.panel.fit import Columns, PanelFit, joined, solved
from formulacv.models.panel.within import Within
from formulacv.results import Report, format_number
from formulacv.user_data import PerRow


@dataclass(frozen=True, repr=False, eq=False)
class FixedEffectsModel(PanelFit):
    """The result of `feols`.

    Attributes
    ----------
    singletons : int
        How many rows were left out for being alone in a group.
    """

    _errors: Errors
    _drops_singletons: bool
    singletons: int

    settings = ("cluster", "vcov")
    has_true_likelihood = False  # its AIC is not on the scale of lm's

    @property
    def description(self) -> str:
        method = "two-stage least squares" if self.is_instrumented else "least squares"
        return f"{method} with fixed effects" if self._effects else method

    def refit(self, frame: ModelFrame) -> FixedEffectsModel:
        # A singleton stays in a fold or a resample, where it fixes its own effect and nothing else.
        is_part, like = self._is_part(frame), self._if_shared_with(frame)
        return absorb(frame, self._errors, self._drops_singletons, is_part, like)

    bootstrap_shortcut = PanelFit.batched_bootstrap  # type: ignore[assignment]

    def with_settings(self, **changes: Any) -> Self:
        errors = Errors.read(self.frame, changes.get("vcov"), changes.get("cluster"))
        return replace(self, _errors=errors)

    def update(self, formula: str | None = None, **changes: Any) -> Model:
        """Fit again with a changed formula or other arguments, `cluster` and `vcov` among them."""
        frame = copy.copy(self.frame)
        if changes.keys() & self.settings:  # other clusters can make other rows incomplete
            keys = named_keys(frame.source, changes.get("cluster"), changes.get("vcov"))
            frame.formula = replace(frame.formula, required=keys)
        return Model.update(replace(self, frame=frame), formula, **changes)

    @property
    def _groupings(self) -> list[Grouping]:
        return self.frame.formula.effects or []

    @property
    def has_additive_errors(self) -> bool:
        return not self.is_instrumented

    @property
    def default_cluster(self) -> PerRow | None:
        """The clusters that the fit was given, which `boot_test` takes unless told otherwise."""
        ways = self._errors.variables(self.frame.source)
        return ways[0] if len(ways) == 1 else ways or None  # type: ignore[return-value]

    @property
    def default_units(self) -> Grouping | None:
        source = self.frame.source
        groupings = [self._errors.first_grouping(source), *self._groupings[:1]]
        return next(filter(None, groupings), None) or (source.panel.unit if source.panel else None)

    def covariance(
        self,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        **options: Any,
    ) -> Covariance:
        """By default, the errors that the fit was given. It knows fixest's names for others."""
        if isinstance(type, str) and type not in ("const", *ROBUST_TYPES) and vcov is None:
            type, vcov = None, type  # as in vcov(fit, "hetero")
        if isinstance(vcov, str) or type is None and cluster is None and vcov is None:
            errors = Errors.read(self.frame, vcov, cluster) if vcov else self._errors
            type, cluster, vcov = errors.type, errors.variables(self.frame.source) or None, None
        if cluster is None or type not in (None, "const", "HC1") or vcov is not None or options:
            return super().covariance(type, cluster, vcov, **options)
        ways = read_clusters(self.frame, cluster, self.used)
        counts = [int(codes.max()) + 1 for codes in ways]
        source = f"{' and '.join(f'{count:,}' for count in counts)} clusters"
        names = cluster_variables(self.frame, cluster)
        texts = [name for name in names if isinstance(name, str)]
        if len(texts) == len(names):
            source += f", by {' and '.join(texts)}"
        size, count = len(self.params), min(counts)
        effects = [each.name for each in self._groupings]
        # Where every cluster is named among the effects, fixest looks for no others within them.
        named = [self._groups[effects.index(name)] for name in texts if name in effects]
        matrix = self._clustered(ways, named if len(named) == len(ways) else None)
        return Covariance(matrix, self.estimated, size, source, count - 1, count)

    def fixef(self) -> dict[str, pd.Series]:
        """Each set of effects; see the function `fixef`."""
        if self._effects is None:
            raise ArgumentError(f"{self.formula} absorbs no effects. Name them after a bar.")
        return self._effects.normalised()

    def measures(self) -> dict[str, Any]:
        fit, rss = self._solved, self.deviance
        if isinstance(fit, TwoStages):  # fixest measures what the second stage itself explains
            rss = float(np.sum((fit.y - fit.projected @ fit.second.coefficients) ** 2))
        y, intercept = self.y[self.used], self.frame.formula.intercept
        plain, adjusted = r_squared(y, self._weights, rss, self.df_residual, intercept)
        within = 1 - rss / (fit.squares(fit.y) or np.nan) if self._effects else None
        return {"r_squared": plain, "adj_r_squared": adjusted, "within_r_squared": within}

    def logLik(self) -> float:
        """As in fixest, it ignores weights, and `AIC` does not count the variance."""
        variance = np.mean(self._solved.residuals**2 / self._weights)
        return float(-self.nobs * (np.log(2 * np.pi * variance) + 1) / 2)

    @property
    def parameters(self) -> int:
        return self.nobs - self.df_residual

    def heading(self) -> Report:
        lines = super().heading()
        if self.singletons:
            lines[1] = f"{lines[1]}, after removing {counted(self.singletons, 'singleton')}"
        if self._effects is not None:
            sizes = zip(self._groupings, self._effects.absorption.levels)
            lines.append(f"Fixed effects: {', '.join(f'{g.name} ({size:,})' for g, size in sizes)}")
        return [*lines, *self.dropped_lines()]

    def closing_lines(self) -> Report:
        return [f"RMSE: {format_number(np.sqrt(self.deviance / self._weights.sum()), 4)}"]


def _offered(frame: ModelFrame) -> Columns:
    """As in fixest: any intercept, then the instrumented columns, then the others."""
    formula, assign = frame.formula, frame.design.assign
    is_instrumented = np.isin(assign - 1, formula.endogenous)
    order = np.lexsort([~is_instrumented, assign > 0])
    if formula.effects:  # which absorb the intercept
        order = order[1:]
    names = frame.design.names
    return Columns(
        order, [f"fit_{names[j]}" if is_instrumented[j] else names[j] for j in order], []
    )


@within_memory
def absorb(
    frame: ModelFrame,
    errors: Errors,
    drops_singletons: bool,
    keeps_rows: bool = False,
    like: PanelFit | None = None,
) -> FixedEffectsModel:
    """Fit a frame. Unless it `keeps_rows`, singletons leave the frame as well as the counts."""
    groupings, weights = frame.formula.effects or [], frame.weights
    groups = [frame.group_codes(grouping) for grouping in groupings]
    used = None if weights is None or weights.all() else weights > 0
    weighted_rows = frame.n if used is None else int(used.sum())
    if groups and drops_singletons:
        used = without_singletons(groups, used)
    singletons = 0 if used is None else weighted_rows - int(used.sum())
    if used is not None and not used.any():
        raise DataError("every row is alone in one of its groups. Absorb coarser effects.")
    if used is not None and not keeps_rows:
        fit = absorb(frame.restricted(np.flatnonzero(used)), errors, drops_singletons)
        return replace(fit, singletons=singletons)
    offered, part = like.columns if like else _offered(frame), frame.parts.get("instruments")
    table = joined(frame, offered, part.matrix[:, int(part.formula.intercept) :] if part else None)
    exogenous = ~np.isin(frame.design.assign[offered.positions] - 1, frame.formula.endogenous)
    with threads_for(*table.shape):
        within = Within.demean(table, Absorption(groups, weights)) if groups else None
        if weights is not None:
            table *= np.sqrt(weights)[:, None]
        absorbed = within.absorption.rank if within else 0
        if used is not None:
            lost = (np.count_nonzero(np.bincount(codes, used)) - 1 for codes in groups)
            table, absorbed = table[used], int(sum(lost)) + bool(groups)
        regression, kept, params = solved(table, offered, exogenous, absorbed, like is None)
    effects = within and within.at(params, frame, groupings, like.frame if like else None)
    fit = FixedEffectsModel(
        frame, kept, regression, used, effects, errors, drops_singletons, singletons
    )
    if not keeps_rows:
        fit.mention_dropped()
    return fit
