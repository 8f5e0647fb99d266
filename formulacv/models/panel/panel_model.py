"""The fit that `plm` makes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.errors import ArgumentError, DataError
from formulacv.formula.frame import ModelFrame
from formulacv.formula.limits import within_memory
from formulacv.formula.panel import Grouping, Panel
from formulacv.formula.rows import Rows
from formulacv.formula.source import Source
from formulacv.inference.sandwich import leverage_powers
from formulacv.linalg.absorption import Absorption
from formulacv.linalg.threads import threads_for
from formulacv.models.panel import transformations
from formulacv.models.panel.effects import Effects
from formulacv.models.panel.fit import Columns, PanelFit, joined, solved
from formulacv.models.panel.transformations import Variances
from formulacv.models.panel.within import Within, clear_rounding, squares_of
from formulacv.results import Report, Table

_MODELS = {
    "within": "within",
    "random": "random effects",
    "between": "between",
    "pooling": "pooled",
    "fd": "first differences",
}
_EFFECTS = ("individual", "time", "twoways")
_TYPES = ("HC0", "sss", "HC1", "HC2", "HC3", "HC4")


class PanelRecipe(NamedTuple):
    model: str
    effect: str

    @classmethod
    def read(cls, model: str, effect: str) -> PanelRecipe:
        model, effect = choice("model", model, _MODELS), choice("effect", effect, _EFFECTS)
        if model == "fd" and effect != "individual" or (model, effect) == ("between", "twoways"):
            raise ArgumentError(f"model={model!r} has no effect={effect!r}. Use 'individual'.")
        return cls(model, effect)

    def groupings(self, panel: Panel) -> list[Grouping]:
        if self.effect == "twoways":
            return [panel.unit, panel.time]
        return [panel.time if self.effect == "time" else panel.unit]


def _panel_of(frame: ModelFrame) -> Panel:
    assert frame.source.panel is not None
    return frame.source.panel


def _dense_codes(frame: ModelFrame, grouping: Grouping) -> np.ndarray:
    """Each row's group, numbered from 0 among only those groups that the frame has."""
    codes = frame.group_codes(grouping)
    return ((np.bincount(codes) > 0).cumsum() - 1)[codes]


@dataclass(frozen=True, repr=False, eq=False)
class PanelModel(PanelFit):
    """The result of `plm`. Predictions are of the response itself, whatever the transformation."""

    _recipe: PanelRecipe
    _components: Variances | None

    settings = ("model", "effect")

    @property
    def model(self) -> str:
        """Which estimator it is."""
        return self._recipe.model

    @property
    def effect(self) -> str:
        """Whose effects it allows for."""
        return self._recipe.effect

    @property
    def description(self) -> str:
        effects = {"individual": "", "time": ", by time", "twoways": ", two ways"}[self.effect]
        return f"{_MODELS[self.model]} panel model{'' if self.model == 'pooling' else effects}"

    def refit(self, frame: ModelFrame) -> PanelModel:
        return transform_and_fit(
            frame, self._recipe, self._is_part(frame), self._if_shared_with(frame)
        )

    bootstrap_shortcut = PanelFit.batched_bootstrap  # type: ignore[assignment]

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, _recipe=PanelRecipe.read(**self._recipe._asdict() | changes))

    @property
    def default_units(self) -> Grouping:
        return _panel_of(self.frame).unit

    @property
    def default_cluster(self) -> np.ndarray:
        return self.default_units.codes

    @property
    def _is_least_squares_on_dummies(self) -> bool:
        return self.model == "pooling" or self.model == "within" and self.frame.weights is None

    @property
    def has_additive_errors(self) -> bool:
        return self._is_least_squares_on_dummies and not self.is_instrumented

    @property
    def df_tests(self) -> float:
        return np.inf if self.model == "random" or self.is_instrumented else self.df_residual

    @property
    def components(self) -> pd.Series:
        """The variances of the idiosyncratic error and of the random effects."""
        if self._components is None:
            raise ArgumentError("only model='random' has variance components.")
        names = ["individual", "time"] if self.effect == "twoways" else [self.effect]
        values = [self._components.idiosyncratic, *self._components.effects]
        return pd.Series(values, ["idiosyncratic", *names])

    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        eta = super().predict_at(params, rows)
        if self.model != "fd" or rows.places is None:
            return eta
        return eta + _drift(self.columns, params, rows.places.source, rows.places.rows)

    def residuals(self) -> pd.Series:  # type: ignore[override]
        """As in plm, those of the transformed regression: for "between", one for each group."""
        values = self._solved.residuals / np.sqrt(self._weights)
        if self.model != "between":
            return pd.Series(values, self.frame.index[self.used], copy=True)
        grouping = self._recipe.groupings(_panel_of(self.frame))[0]
        groups = grouping.levels[grouping.codes[self.frame.rows[self.used]]]
        return pd.Series(values, groups).sort_index()

    def own_covariance(self) -> np.ndarray:
        if self._components is not None and self.effect == "twoways" and not self._is_balanced:
            return self._components.idiosyncratic * self.bread()
        return super().own_covariance()

    def vcovHC(  # type: ignore[override]
        self, type: str = "HC0", method: str = "arellano", cluster: str = "group"
    ) -> pd.DataFrame:
        """plm's `vcovHC`, which is clustered by unit unless told otherwise.

        `type` may also be "sss", for Stata's factor; `method` "white1" or "white2", which allow
        for no correlation; and `cluster` "time".
        """
        kind, panel, n = choice("type", type, _TYPES), _panel_of(self.frame), self.nobs
        method = choice("method", method, ("arellano", "white1", "white2"))
        by = panel.unit if choice("cluster", cluster, ("group", "time")) == "group" else panel.time
        codes = pd.factorize(self.frame.group_codes(by)[self.used])[0]
        x, whitener, residuals, _ = self.score_parts()
        x, residuals, leverage = x[self.used], residuals[self.used], self._solved.leverage()
        if kind in ("HC2", "HC3", "HC4"):
            residuals = residuals * (1 - leverage) ** -leverage_powers(kind, leverage)
        if method == "white2":
            residuals = np.sqrt(np.bincount(codes, residuals**2) / np.bincount(codes))[codes]
        moves = x @ whitener @ whitener[self.estimated].T * residuals[:, None]
        source = f"{kind}, {method}"
        if method == "arellano":
            moves = transformations.group_sums(codes, moves)
            source += f", clustered by {by.name}"
        factors = {"HC1": n, "sss": (n - 1) * len(moves) / (len(moves) - 1 or np.nan)}
        matrix = moves.T @ moves * factors.get(kind, n - self.rank) / (n - self.rank)
        return self.labelled(self.covariance(vcov=matrix)._replace(source=source))

    def fixef(self, effect: str | None = None, type: str = "level") -> pd.Series:
        """One set of effects; see the function `fixef`."""
        if self.model != "within":
            raise ArgumentError("only model='within' has fixed effects.")
        assert self._effects is not None
        known = _EFFECTS[:2] if self.effect == "twoways" else [self.effect]
        k = known.index(choice("effect", effect or known[0], known))
        sets = [*self._effects.normalised().values()]
        # As in plm, each set of two includes the other's first effect.
        values = sets[k] + (sets[1 - k].iloc[0] if len(sets) == 2 else 0)
        if choice("type", type, ("level", "dfirst", "dmean")) == "level":
            return values
        if type == "dfirst":
            return values.iloc[1:] - values.iloc[0]
        sizes = self._effects.absorption.totals[k]
        return values - np.average(values, weights=sizes[sizes > 0])

    def measures(self) -> dict[str, Any]:
        fit, roots = self._solved, np.sqrt(self._weights)
        y, predicted = fit.y / roots, (fit.y - fit.residuals) / roots
        is_constant = np.ptp(predicted) <= 1e-12 * abs(predicted).max()
        plain = 0.0 if is_constant else float(np.corrcoef(y, predicted)[0, 1] ** 2)
        adjusted = 1 - (1 - plain) * (self.nobs - 1) / (self.df_residual or np.nan)
        return {"r_squared": plain, "adj_r_squared": adjusted, "within_r_squared": None}

    @property
    def _sizes(self) -> np.ndarray:
        return np.bincount(_dense_codes(self.frame, _panel_of(self.frame).unit))

    @property
    def _is_balanced(self) -> bool:
        return self._sizes.min() > _dense_codes(self.frame, _panel_of(self.frame).time).max()

    def heading(self) -> Report:
        (title, rows), sizes = super().heading(), self._sizes
        periods = "-".join(map(str, dict.fromkeys([sizes.min(), sizes.max()])))
        panel, shape = _panel_of(self.frame), "Balanced" if self._is_balanced else "Unbalanced"
        shape += f" panel by {panel.unit.name} and {panel.time.name}: {len(sizes):,} units"
        return [title, f"{shape}, {periods} periods, {rows}", *self.dropped_lines()]

    def closing_lines(self) -> Report:
        if self._components is None:
            return []
        variances = self.components
        table = {"variance": variances, "sd": variances**0.5, "share": variances / variances.sum()}
        return ["", Table(pd.DataFrame(table), digits=4)]


def _drift(
    columns: Columns, params: np.ndarray, source: Source, rows: np.ndarray
) -> np.ndarray | float:
    """What the intercept of first differences adds up to by each row's period, less one of it."""
    if columns.names[:1] != ["(Intercept)"]:
        return 0.0
    assert (panel := source.panel) is not None
    return params[0] * (np.append(panel.ticks, np.nan)[panel.time.codes[rows]] - 1)


def _levels(frame: ModelFrame, columns: Columns, table: np.ndarray, params: np.ndarray) -> Effects:
    """Each unit's mean residual, which turns first differences' slopes into predictions."""
    unit, params = _panel_of(frame).unit, np.nan_to_num(params)
    left = table[:, -1] - table[:, : len(params)] @ params
    left -= _drift(columns, params, frame.source, frame.rows)
    absorption = Absorption([frame.group_codes(unit)])
    means = absorption.effects(left[:, None])[:, 0]
    return Effects([unit], frame.rows, absorption, means, frame.rows)


@within_memory
def transform_and_fit(
    frame: ModelFrame, recipe: PanelRecipe, is_quiet: bool = False, like: PanelFit | None = None
) -> PanelModel:
    model, panel, part = recipe.model, _panel_of(frame), frame.parts.get("instruments")
    if frame.weights is not None and model not in ("within", "pooling"):
        raise ArgumentError(f"model={model!r} takes no weights. Use 'within' or 'pooling'.")
    if part and model == "random":
        raise ArgumentError("model='random' takes no instruments. Use 'within', or feols.")
    groupings, names = recipe.groupings(panel), frame.design.names
    groups = [_dense_codes(frame, grouping) for grouping in groupings]
    first = int(model == "within" and frame.formula.intercept)
    offered = like.columns if like else Columns(np.arange(first, len(names)), names[first:], [])
    given = joined(frame, offered, part.matrix if part else None)
    table, used, within, components = given, None, None, None
    with threads_for(*given.shape):
        if model == "within":
            within = Within.demean(table, Absorption(groups))
        elif model == "between":
            table, used = transformations.between(given, groups[0])
        elif model == "fd":
            ticks = panel.ticks[panel.time.codes[frame.rows]]
            table, used = transformations.differences(given, groups[0], ticks)
            if not len(table):
                raise DataError("no unit has two rows, so there are no first differences.")
            clear_rounding(table, 0, squares_of(given))
            table[:, np.flatnonzero((given[:, :-1] == 1).all(axis=0))] = 1  # the drift
        elif model == "random":
            components = transformations.swamy_arora(given, groups)
            ratios = components.effects / components.idiosyncratic
            table = transformations.quasi_demeaned(given, groups, ratios)
        if frame.weights is not None:  # as in plm, they come after the transformation
            used = None if frame.weights.all() else frame.weights > 0
            table = (table * np.sqrt(frame.weights)[:, None])[frame.weights > 0]
        exogenous = np.full(len(offered.names), part is None)
        absorbed = within.absorption.rank if within else 0
        regression, kept, params = solved(table, offered, exogenous, absorbed, like is None)
    effects = within and within.at(params, frame, groupings, like.frame if like else None)
    effects = _levels(frame, offered, given, params) if model == "fd" else effects
    fit = PanelModel(frame, kept, regression, used, effects, recipe, components)
    if not is_quiet:
        fit.mention_dropped()
    return fit
