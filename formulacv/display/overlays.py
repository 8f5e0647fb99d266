"""`abline` and `lines`: a fit drawn over the scatter of its data."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import flag, number
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, ArgumentTypeError, listing
from formulacv.formula.formula import Variable
from formulacv.formula.frame import ModelFrame
from formulacv.formula.values import Factor, Logical, Matrix, array_of
from formulacv.keywords import explained
from formulacv.user_data import as_series, check_alignment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS_ON_A_CURVE = 400


@explained
def abline(
    a: Model | float | None = None,
    b: float | None = None,
    h: ArrayLike | None = None,
    v: ArrayLike | None = None,
    *,
    col: str | None = None,
    lwd: float | None = None,
    lty: int | str | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Add a straight line to the last plot, as R's ``abline`` does.

    Parameters
    ----------
    a, b : fitted model, or two numbers
        A model with one slope; or an intercept and a slope.
    h, v : number or vector, optional
        The heights of horizontal lines, and the places of vertical ones.
    col, lwd, lty : optional
        R's colour, width and type of line (1 to 4). By default, each line differs from the last.
    label : str, optional
        Its name in ``ax.legend()``.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, matplotlib's current axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> Boston = load_data("Boston")
    >>> ax = plot(Boston.lstat, Boston.medv)
    >>> abline(lm("medv ~ lstat", Boston), col="red", lwd=3) is ax
    True
    """
    from formulacv.plots import fitted

    has_intercept = not (a is None or isinstance(a, Model))
    if (a is None and h is None and v is None) or has_intercept != (b is not None):
        raise ArgumentTypeError("write abline(fit), abline(intercept, slope), or use h= or v=.")
    line = _line_of(a) if isinstance(a, Model) else None
    if has_intercept:
        line = number("a", a), number("b", b)
    heights, places = (
        np.array([number(name, each) for each in np.ravel([] if given is None else given).tolist()])
        for name, given in (("h", h), ("v", v))
    )
    ax, pen = fitted.current_axes(ax), fitted.Pen(col, lwd, lty, label)
    if line is not None:
        fitted.straight_line(ax, *line, pen)
    fitted.rules(ax, heights, places, pen)
    return ax


def _line_of(fit: Model) -> tuple[float, float]:
    """The intercept and slope of a fit that is a straight line in its one column."""
    frame, first = fit.frame, int(fit.frame.formula.intercept)
    params = np.nan_to_num(getattr(fit, "params", []))
    is_line = 0 < len(params) == frame.matrix.shape[1] <= first + 1
    if not is_line or fit.family is None or fit.family.link.name != "identity":
        raise ArgumentError(
            f"{fit.formula} ({fit.description}) is not one straight line. For a curve in one "
            "variable, use lines(fit)."
        )
    # A column such as scale(x) or poly(x, 1) is not the variable that the scatter shows.
    if frame.offset is not None or frame.stability:
        raise ArgumentError(f"the slope of {fit.formula} is not that of its data. Use lines(fit).")
    intercept, slope = np.r_[np.zeros(1 - first), params, 0][:2]
    return intercept, slope


@explained
def lines(
    x: Model | ArrayLike,
    y: ArrayLike | None = None,
    *,
    se: bool | None = None,
    col: str | None = None,
    lwd: float | None = None,
    lty: int | str | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Add a fitted curve to the last plot; or, as R's ``lines(x, y)``, join some points.

    Parameters
    ----------
    x, y : fitted model, or two vectors
        A model in one numeric variable, however many terms use it. Its mean is drawn over that
        variable's range, with a curve for each candidate. Vectors are joined in their order, and
        `y` may have a column for each line.
    se : bool, optional
        Whether to shade two standard errors on each side, found on the link's scale. By default,
        wherever the model has them.
    col, lwd, lty, label, ax
        As in `abline`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> Wage = load_data("Wage")
    >>> ax = plot(Wage.age, Wage.wage, col="lightgrey")
    >>> lines(lm("wage ~ ns(age, 4)", Wage)).lines[-1].get_xdata()[[0, -1]]
    array([18., 80.])
    """
    from formulacv.plots import fitted

    if isinstance(x, Model) == (y is not None) or (se and y is not None):
        raise ArgumentTypeError("write lines(fit), or lines(x, y) with two vectors and no se=.")
    band, names = None, None
    if isinstance(x, Model):
        across, heights, band = _curves_of(x, None if se is None else flag("se", se))
        names = x.candidates
    else:
        across, heights = _points(x, y)
    ax = fitted.current_axes(ax)
    for k, up in enumerate(heights.T):
        name = None if k else label
        if names is not None:
            name = f"{label or names.name} {names[k]}"
        fitted.curve(ax, across, up, band, fitted.Pen(col, lwd, lty, name))
    return ax


def _points(x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    across = as_series(x, "x")
    up = pd.DataFrame(y) if np.ndim(y) == 2 else as_series(y, "y").to_frame()
    check_alignment(y if isinstance(x, pd.Series) else range(len(up)), across.index, "y")
    return across.to_numpy(), up.to_numpy()


def numeric_variables(frame: ModelFrame, variables: list[Variable]) -> dict[str, np.ndarray]:
    """The data's columns behind `variables`, on the rows used; none unless all are numbers."""
    found = {}
    for name in (name for variable in variables for name in variable.column_names()):
        column = frame.formula.columns[name]
        if isinstance(column, (Factor, Logical)) or array_of(column)[0].size != 1:
            return {}
        is_named = isinstance(column, Matrix) and column.suffixes[0] != "V1"
        key = column.suffixes[0] if is_named else name  # type: ignore[union-attr]
        found[key] = array_of(column)[frame.rows].ravel()
    return found


def lone_variable(frame: ModelFrame) -> tuple[str, np.ndarray] | None:
    """The name and values of the one numeric column that a model uses, if there is just one."""
    found = numeric_variables(frame, frame.formula.inputs())
    return found.popitem() if len(found) == 1 else None


def _curves_of(
    fit: Model, se: bool | None
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray] | None]:
    """A grid, each candidate's mean on it, and the band."""
    frame = fit.frame
    if fit.family is None:
        raise ArgumentError(f"{fit.description} predicts classes, so it has no curve to draw.")
    if (found := lone_variable(frame)) is None:
        names = [name for each in frame.formula.inputs() for name in each.column_names()]
        raise ArgumentError(
            f"lines(fit) needs a model in one numeric variable, but this one uses "
            f"{listing(dict.fromkeys(names)) or 'none'}. Predict on a grid of your own, and call "
            "lines(x, y)."
        )
    name, values = found
    grid = np.linspace(values.min(), values.max(), POINTS_ON_A_CURVE)
    if frame.design.factors() and len(distinct := np.unique(values)) <= POINTS_ON_A_CURVE:
        grid = distinct  # factor(x) has no level for a value in between
    newdata = pd.DataFrame({name: grid})
    has_errors = fit.candidates is None and "se_fit" in inspect.signature(fit.predict).parameters
    if se and not has_errors:
        raise ArgumentError(f"{fit.description} has no standard errors here, so leave out se=.")
    if se is False or not has_errors:
        return grid, fit.outputs(frame.new_rows(newdata)[0]), None
    predicted = fit.predict(newdata, type="link", se_fit=True)  # type: ignore[call-arg]
    eta, errors = predicted.to_numpy().T
    low, middle, high = (fit.family.link.mean(eta + k * errors) for k in (-2, 0, 2))
    return grid, middle[:, None], (low, high)
