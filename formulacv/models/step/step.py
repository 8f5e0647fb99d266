"""`step`: choose a linear or generalized linear model's terms by AIC or BIC."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, number, shown, whole_number
from formulacv.core.plans import Plan
from formulacv.errors import ArgumentError, ArgumentTypeError, warn
from formulacv.formula.frame import ModelFrame
from formulacv.formula.scope import lending
from formulacv.keywords import explained
from formulacv.linalg.threads import threads_for
from formulacv.models.linear.model import LinearModel, fit_linear
from formulacv.models.step.search import Recipe, Search, Stop
from formulacv.models.step.terms import Scope, label
from formulacv.results import Report, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class StepModel(LinearModel):
    """The result of `step`: the chosen `lm` or `glm`, which remembers how it was chosen.

    `cv` repeats the search in each fold. The tests and intervals of `summary` and `confint`
    ignore it, as R's do.
    """

    _recipe: Recipe
    _stops: tuple[Stop, ...]
    # If the search began from the result of another: that result, and this search's arguments.
    _earlier: "tuple[StepModel, dict[str, Any]] | None" = None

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
                "Cp" if self._recipe.scale else "AIC": criteria,
            }
        )

    @property
    def _criterion(self) -> str:
        return self._recipe.criterion_name(self.frame.n)

    @property
    def recipe_formula(self) -> str:
        if self._earlier:
            return self._earlier[0].recipe_formula
        return self._recipe.scope.widest(self.frame.formula)

    @property
    def description(self) -> str:
        return f"stepwise by {self._criterion}, {self.family}"

    def refit(self, frame: ModelFrame) -> "StepModel":
        if self._earlier:
            first, arguments = self._earlier
            with lending(self._recipe.scope.frozen):
                return step(first.refit(frame), **arguments, progress=False)
        # The result has a formula of its own: its frame, not `frame`, must build held-out rows.
        widest = self._recipe.scope.frame_for(frame, self.recipe_formula)
        widest.refuse_unlearnable()
        return _stepped(widest, self._recipe, trace=False, progress=False)

    def shortcut(self, plan: Plan) -> None:
        return None

    def _report(self) -> Report:
        path = self.path.set_index("Step").rename_axis(None).rename({"": "Start"})
        path = path.set_axis([*path.columns[:-1], self._criterion], axis=1)
        heading = f"Chosen by {self._criterion}, direction {self._recipe.direction}:"
        return [*super()._report(), "", heading, Table(path, missing="")]

    def plot_path(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the criterion after each move of the search."""
        from formulacv.plots.selection import step_path

        moves = [stop.move or "Start" for stop in self._stops]
        return step_path(moves, self.path.iloc[:, -1].to_numpy(), self._criterion, ax)


@explained
def step(
    fit: Any,
    scope: Any = None,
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
    if fit.family.quasi:
        raise ArgumentError(
            f"the {fit.family.name} family has no likelihood, and so no AIC. Search with "
            f"family={fit.family.base_name!r}, then refit the chosen formula."
        )
    if (scale := number("scale", scale, 0)) and not fit.is_lm:
        raise ArgumentError("scale is the error variance of an lm. Leave it out for a glm.")
    direction = ("backward" if scope is None else "both") if direction is None else direction
    choice("direction", direction, ("both", "backward", "forward"))
    k, steps = number("k", k, 0), whole_number("steps", steps, 0)
    bounds, frame = Scope.read(fit.frame, scope, direction != "backward"), fit.frame
    if len(bounds.upper) > len(bounds.start):
        frame = bounds.frame_for(frame, bounds.widest(frame.formula))
        bounds = replace(bounds, frozen=bounds.frozen | frame.formula.frozen)
    elif direction == "forward":
        warn(
            "a forward search has nothing to add, since the scope is no larger than the model. "
            "Start from a small model, and pass the largest as scope=."
        )
    if frame.n < fit.frame.n:
        warn(
            f"{fit.frame.n - frame.n:,} of the model's rows lack a value for a term of the scope. "
            f"Every model was fitted to the other {frame.n:,}, so that they can be compared."
        )
    recipe = Recipe(bounds, direction, k, scale, steps, fit.family, fit.is_lm)
    result = _stepped(frame, recipe, bool(trace), progress)
    arguments = {"scope": scope, "direction": direction, "k": k, "steps": steps, "scale": scale}
    return replace(result, _earlier=(fit, arguments)) if isinstance(fit, StepModel) else result


def _stepped(widest: ModelFrame, recipe: Recipe, trace: bool, progress: bool | None) -> StepModel:
    with threads_for(*widest.matrix.shape):
        terms, stops = Search(widest, recipe).run(trace, progress)
    frame = recipe.scope.frame_for(widest, widest.formula.written_with(map(label, terms)))
    chosen = fit_linear(frame, recipe.family, recipe.is_lm)
    parts = (getattr(chosen, field.name) for field in fields(LinearModel))
    return StepModel(*parts, _recipe=recipe, _stops=tuple(stops))  # type: ignore[misc]
