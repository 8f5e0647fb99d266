"""`step`: choose a linear or generalized linear model's terms by AIC or BIC."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, number, shown, whole_number
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, ArgumentTypeError, warn
from formulacv.formula.building import with_formula
from formulacv.formula.editing import edited, names_in
from formulacv.formula.frame import ModelFrame
from formulacv.formula.scope import Scope
from formulacv.keywords import explained
from formulacv.linalg.threads import threads_for
from formulacv.models.linear.model import LinearModel, fit_linear
from formulacv.models.step.search import StepOptions, StepSearch, Stop
from formulacv.models.step.terms import Bounds, label
from formulacv.results import Report, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class StepModel(LinearModel):
    """The result of `step`: the chosen `lm` or `glm`, which remembers how it was chosen.

    `cv`, `update` and the bootstrap repeat the search. The tests and intervals of `summary` and
    `confint` ignore it, as R's do.
    """

    # The last search, and the models that it passed through.
    _options: StepOptions
    _stops: tuple[Stop, ...]
    # The first search and its widest formula; then each later search or edit of the result.
    _first: tuple[StepOptions, str]
    _later: tuple[partial[StepModel], ...] = ()

    selects_columns = True

    @property
    def path(self) -> pd.DataFrame:
        """R's ``anova`` component: the first model, then each move and the model that it gave.

        For an `lm`, the column AIC is n log(RSS / n) + k d, which is `AIC` less a constant.
        """
        moves, *figures = zip(*self._stops)
        ranks, deviances, criteria = map(np.array, figures)
        return pd.DataFrame(
            {
                "Step": moves,
                "Df": np.append(np.nan, ranks[:-1] - ranks[1:]),
                "Deviance": np.append(np.nan, np.abs(np.diff(deviances))),
                "Resid. Df": self.nobs - ranks,
                "Resid. Dev": deviances,
                "Cp" if self._options.scale else "AIC": criteria,
            }
        )

    @property
    def _criterion(self) -> str:
        return self._options.criterion_name(self.frame.n)

    @property
    def recipe_formula(self) -> str:
        return self._first[1]

    @cached_property
    def recipe_frame(self) -> ModelFrame:
        return with_formula(self.frame, self.recipe_formula)

    @property
    def description(self) -> str:
        return f"stepwise by {self._criterion}, {self.family}"

    def refit(self, frame: ModelFrame) -> StepModel:
        # The result has a formula of its own: its frame, not `frame`, must build held-out rows.
        options = replace(self._first[0], family=self.family, is_lm=self.is_lm)
        fit = _stepped(with_formula(frame, self.recipe_formula), options)
        for stage in self._later:
            fit = stage(fit)
        return fit

    def estimates(self) -> pd.Series:
        offered, chosen = self.recipe_frame.design.names, self.coef()
        return chosen.reindex(list(dict.fromkeys([*offered, *chosen.index])), fill_value=0.0)

    def update(self, formula: str | None = None, **changes: Any) -> StepModel:
        """Search again with other arguments. A change of formula applies to the chosen terms."""
        fit = super().update(**changes) if changes or formula is None else self
        assert isinstance(fit, StepModel)
        return fit if formula is None else _edited(fit, formula, is_new=True)

    def _report(self) -> Report:
        path = self.path.set_index("Step").rename_axis(None).rename({"": "Start"})
        path = path.set_axis([*path.columns[:-1], self._criterion], axis=1)
        heading = f"Chosen by {self._criterion}, direction {self._options.direction}:"
        edits = [stage.keywords["change"] for stage in self._later if stage.func is _edited]
        notes = [f"Then changed by {change}" for change in edits]
        return [*super()._report(), "", heading, Table(path, missing=""), *notes]

    def plot_path(self, ax: Axes | None = None) -> Axes:
        """Draw the criterion after each move of the search."""
        from formulacv.plots.selection import step_path

        moves = [stop.move or "Start" for stop in self._stops]
        return step_path(moves, self.path.iloc[:, -1].to_numpy(), self._criterion, ax)


@explained
def step(
    fit: LinearModel,
    scope: str | Model | Mapping[str, str | Model] | None = None,
    direction: str | None = None,
    k: float = 2,
    trace: bool = False,
    *,
    steps: int = 1000,
    scale: float = 0,
    progress: bool | None = None,
) -> StepModel:
    """Add and drop whole terms for as long as AIC or BIC falls, as R's ``step`` does.

    No move leaves an interaction without its lower terms. Every model is fitted to the same rows:
    those of `fit` that are complete for the whole scope.

    Parameters
    ----------
    fit : LinearModel
        The `lm` or `glm` to start from.
    scope : str, fitted model or dict, optional
        The largest model to consider, or ``{"lower": ..., "upper": ...}``. In a formula such as
        ``"~ .^2"`` the dot stands for the terms of `fit` or, if it has none, the data's columns.
    direction : {"both", "backward", "forward"}, optional
        The default is "both" with a scope and "backward" without.
    k : float
        The penalty for each coefficient: 2 for AIC, ``np.log(n)`` for BIC.
    trace : bool
        Whether to print the table of possible moves at each step.
    steps : int
        The most moves to make.
    scale : float
        For an `lm`, a known error variance; the criterion is then Mallows' Cp.
    progress : bool, optional
        Whether to show a bar. By default it appears after two seconds.

    Returns
    -------
    StepModel
        The chosen model, with its `path`.

    Examples
    --------
    >>> fit = step(lm("Sales ~ Price + Urban + US", load_data("Carseats")), scope="~ . + Age")
    >>> fit.formula
    'Sales ~ Price + US + Age'
    >>> list(fit.path.Step)
    ['', '+ Age', '- Urban']
    """
    if not isinstance(fit, LinearModel):
        raise ArgumentTypeError(
            f"step starts from a fitted lm or glm, not {shown(fit)}. Write step(lm(formula, data))."
        )
    if (scale := number("scale", scale, 0)) and not fit.is_lm:
        raise ArgumentError("scale is the error variance of an lm. Leave it out for a glm.")
    if direction is None:
        direction = "backward" if scope is None else "both"
    choice("direction", direction, ("both", "backward", "forward"))
    given: dict[str, Any] = {"direction": direction, "k": number("k", k, 0), "scale": scale}
    given["steps"] = whole_number("steps", steps, 0)
    return _searched_from(fit, scope, given, is_new=True, trace=bool(trace), progress=progress)


def _searched_from(
    fit: LinearModel,
    scope: Any,
    given: dict[str, Any],
    is_new: bool = False,
    trace: bool = False,
    progress: bool | None = False,
) -> StepModel:
    bounds, frame = Bounds.read(fit.frame, scope, given["direction"] != "backward", is_new)
    if frame is fit.frame and given["direction"] == "forward":
        warn(
            "a forward search has nothing to add, since the scope is no larger than the model. "
            "Start from a small model, and pass the largest as scope=."
        )
    if frame.n < fit.frame.n:
        warn(
            f"{fit.frame.n - frame.n:,} of the model's rows lack a value for a term of the scope. "
            f"Every model was fitted to the other {frame.n:,}, so that they can be compared."
        )
    options = StepOptions(scope=bounds, family=fit.family, is_lm=fit.is_lm, **given)
    result = _stepped(frame, options, trace, progress)
    if not isinstance(fit, StepModel):
        return result
    again = partial(_searched_from, scope=scope, given=given)
    return replace(result, _first=fit._first, _later=(*fit._later, again))


def _stepped(
    widest: ModelFrame, options: StepOptions, trace: bool = False, progress: bool | None = False
) -> StepModel:
    if options.family.quasi:
        raise ArgumentError(
            f"the {options.family.name} family has no likelihood, and so no AIC. StepSearch with "
            f"family={options.family.base_name!r}, then refit the chosen formula."
        )
    if widest.learned_alone:
        widest.refuse_unlearnable()
    with threads_for(*widest.matrix.shape):
        terms, stops = StepSearch(widest, options).run(trace, progress)
    frame = with_formula(widest, widest.formula.written_with(map(label, terms)))
    chosen = _fields_of(fit_linear(frame, options.family, options.is_lm))
    first = options, options.scope.widest(widest.formula)
    return StepModel(**chosen, _options=options, _stops=tuple(stops), _first=first)


def _edited(fit: StepModel, change: str, is_new: bool = False) -> StepModel:
    """The chosen model with its formula changed, which a refit does again after the search."""
    frame, new_text = fit.frame, change if is_new else ""
    text = edited(
        frame.formula, change, frame.source, Scope(frame.formula.frozen, names_in(new_text))
    )
    changed = fit_linear(with_formula(frame, text, new_text), fit.family, fit.is_lm)
    return replace(
        fit, **_fields_of(changed), _later=(*fit._later, partial(_edited, change=change))
    )


def _fields_of(fit: LinearModel) -> dict[str, Any]:
    return {field.name: getattr(fit, field.name) for field in fields(LinearModel)}
