"""`termplot`: each term of a model against its variable."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from formulacv.arguments import choice, flag, listed, shown
from formulacv.core.model import Model, as_model
from formulacv.display.overlays import numeric_variables
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.formula.contrasts import LogicalCoding, NumericCoding
from formulacv.formula.frame import ModelFrame
from formulacv.keywords import explained

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@explained
def termplot(
    fit: Model,
    terms: str | Sequence[str] | None = None,
    se: bool = True,
    *,
    col: str | None = None,
    ax: Axes | np.ndarray | None = None,
) -> np.ndarray:
    """Draw each term of an `lm`, `glm` or `gam` on the link's scale, as R's ``plot.Gam`` does.

    A term in one number is a curve, a factor has a bar for each level, and a term in two numbers
    has contours. Other interactions are left out.

    Parameters
    ----------
    fit : fitted model
    terms : str or list, optional
        Which terms, as the formula prints them.
    se : bool
        Whether to shade two standard errors on each side.
    col : str, optional
        The colour.
    ax : Axes or array of Axes, optional
        One for each term; by default, a new figure.

    Returns
    -------
    numpy.ndarray
        The Axes.

    Examples
    --------
    >>> axes = termplot(lm("wage ~ ns(age, 5) + education", load_data("Wage")))
    >>> [ax.get_xlabel() for ax in axes]
    ['age', 'education']
    """
    from formulacv.plots import fitted
    from formulacv.plots.style import literal

    frame = as_model(fit).frame
    if not {"se_fit", "threshold"} <= inspect.signature(fit.predict).parameters.keys():
        raise ArgumentTypeError(f"termplot takes one fit of lm, glm or gam, not {shown(fit)}.")
    labels = frame.formula.term_labels()
    shapes = {label: _variables_of(frame, k) for k, label in enumerate(labels)}
    if not (drawable := [label for label in labels if shapes[label]]):
        raise ArgumentError(f"{fit.formula} has no term in one factor, or in one or two numbers.")
    wanted = drawable if terms is None else listed(terms)
    chosen = [choice("a term to draw", label, drawable) for label in wanted]
    table = fit.predict(type="terms", se_fit=flag("se", se))  # type: ignore[call-arg]
    axes = fitted.panels(ax, len(chosen))
    for label, panel in zip(chosen, axes):
        names, columns = list(shapes[label]), list(shapes[label].values())
        values = (table["fit"] if se else table)[label].to_numpy()
        if len(names) == 2:
            fitted.surface_term(panel, columns[0], columns[1], values, col)
            panel.set(xlabel=literal(names[0]), ylabel=literal(names[1]), title=literal(label))
            continue
        x, rows = np.unique(columns[0], return_index=True)
        margin = 2 * table["se_fit"][label].to_numpy()[rows] if se else None
        band = None if margin is None else (values[rows] - margin, values[rows] + margin)
        if levels := _levels(frame, labels.index(label)):
            fitted.factor_term(panel, levels, values[rows], band, col)
        else:
            fitted.numeric_term(panel, x, values[rows], band, col)
        panel.set(xlabel=literal(names[0]), ylabel=literal(label))
    return axes


def _levels(frame: ModelFrame, position: int) -> Sequence[str]:
    """The levels of a term that is one factor or condition."""
    variable, *others = frame.formula.terms[position]
    if others:
        return ()
    if variable in (factors := frame.design.factors()):
        return factors[variable].labels
    return ("FALSE", "TRUE") if isinstance(frame.design.codings[variable], LogicalCoding) else ()


def _variables_of(frame: ModelFrame, position: int) -> dict[str, np.ndarray]:
    """What to draw a term against, by name; nothing if it cannot be drawn."""
    term = frame.formula.terms[position]
    variables = [frame.formula.variables[v] for v in term]
    if not _levels(frame, position):
        is_numeric = all(isinstance(frame.design.codings[v], NumericCoding) for v in term)
        numbers = numeric_variables(frame, variables)
        return numbers if is_numeric and len(numbers) <= 2 else {}
    codes = dict(zip(frame.design.factors(), frame.factor_codes()))
    last_column = frame.matrix[:, np.flatnonzero(frame.design.assign == position + 1)[-1]]
    return {variables[0].name: codes.get(term[0], last_column)}
