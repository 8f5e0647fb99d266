"""Clouds of points: the diagnostic plots of a linear model, and one variable against another."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri
from statsmodels.nonparametric.smoothers_lowess import lowess

from formulacv.errors import ArgumentError
from formulacv.plots.style import (
    BLUE,
    GREY,
    INK,
    VERMILION,
    axes_for,
    checked_colour,
    legend,
    literal,
)

_PANELS = (1, 2, 3, 5)  # R's numbers for the four that it draws by default
_MOST_POINTS_SMOOTHED = 5000


def scatter(
    ax: Axes | None, x: np.ndarray, y: np.ndarray, x_label: str, y_label: str, colour: str = ""
) -> Axes:
    """A point for each pair with neither value missing. Text values are drawn as categories."""
    colour = checked_colour(colour or BLUE)
    ax, complete = axes_for(ax), ~(pd.isna(x) | pd.isna(y))
    _points(ax, _drawable(x[complete]), _drawable(y[complete]), ms=4, alpha=0.8, colour=colour)
    ax.set(xlabel=literal(x_label), ylabel=literal(y_label))
    return ax


def _drawable(values: np.ndarray) -> Any:
    is_text = values.dtype.kind in "OU" and any(isinstance(each, str) for each in values)
    return [literal(each) for each in values] if is_text else values


def _points(
    ax: Axes, x: Any, y: Any, ms: float = 3, alpha: float = 0.6, colour: str = BLUE
) -> None:
    ax.plot(x, y, "o", ms=ms, mfc="none", color=colour, alpha=alpha, rasterized=len(x) > 5000)


def diagnostics(ax: Any, table: pd.DataFrame, which: int | None, rank: int, fitted: str) -> Any:
    """One panel or four, from the columns fitted, residual, standardized, leverage, cook."""
    if which is not None or isinstance(ax, Axes):
        which = 1 if which is None else which
        if np.ndim(which) or which not in range(1, 7):
            raise ArgumentError(f"which must be one number from 1 to 6, as in R, not {which!r}.")
        return _panel(axes_for(ax), table, which, rank, fitted)
    if ax is None:
        _, ax = plt.subplots(2, 2, figsize=(8.5, 6.5), layout="constrained")
    if np.size(ax) != len(_PANELS):
        raise ArgumentError("ax must be one Axes, or four for all the plots.")
    for axes, panel in zip(np.ravel(ax), _PANELS):
        _panel(axes, table, panel, rank, fitted)
    return ax


def _panel(ax: Axes, table: pd.DataFrame, which: int, rank: int, fitted: str) -> Axes:
    if which == 4:
        return _cooks_by_row(ax, table.cook)
    table = table if which == 1 else table[np.isfinite(table.standardized)]
    x, y, notable = table.fitted, table.standardized, table.standardized.abs()
    ax.set(xlabel=fitted, ylabel="Standardized residual")
    if which == 1:
        y, notable = table.residual, table.residual.abs()
        ax.set(title="Residuals against fitted", ylabel="Residual")
    elif which == 2:
        x = ndtri((y.rank(method="first") - 0.5) / len(y))
        ax.axline((0, 0), slope=1, color=INK, ls="--", lw=1)
        ax.set(title="Normal Q-Q", xlabel="Normal quantile")
    elif which == 3:
        y = np.sqrt(y.abs())
        ax.set(title="Scale and location", ylabel="√|standardized residual|")
    elif which == 5:
        x, notable = table.leverage, table.cook
        ax.set(title="Residuals against leverage", xlabel="Leverage")
    else:
        x, y, notable = table.leverage / (1 - table.leverage), table.cook, table.cook
        ax.set(title="Cook's distance against leverage", xlabel="Leverage h / (1 - h)")
        ax.set_ylabel("Cook's distance")
    _points(ax, x, y)
    ax.margins(0.09)
    ax.locator_params("x", nbins=5)
    if which in (1, 5):
        ax.axhline(0, color=GREY, ls=":", lw=1)
    if which != 2 and len(x) > 3 and np.ptp(x) > 1e-9 * x.abs().max():
        thinned = slice(None, None, len(x) // _MOST_POINTS_SMOOTHED + 1)
        with np.errstate(all="ignore"):
            smooth = lowess(y.iloc[thinned], x.iloc[thinned], delta=0.01 * np.ptp(x))
        ax.plot(*smooth.T, color=VERMILION, lw=1.8)
    _name_notable(ax, x, y, notable)
    if which == 5:
        _cooks_contour(ax, rank)
    elif which == 6 and rank and len(x):
        _residual_rays(ax, rank, np.sqrt(rank * y / x).max())
    return ax


def _name_notable(ax: Axes, x: pd.Series, y: pd.Series, notable: pd.Series) -> None:
    """Fill in the three most notable points, and write their rows' names beside them."""
    largest = np.argsort(-notable.to_numpy())[: min(3, notable.count())]
    # The three points are often neighbours, so the highest is labelled above and so on.
    rows = sorted(largest, key=lambda row: -y.iloc[row])
    ax.plot(x.iloc[rows], y.iloc[rows], "o", ms=3, color=INK)
    for row, shift in zip(rows, [(3, 4), (-4, -3), (3, -11)]):
        side: Any = {"ha": "left" if shift[0] > 0 else "right", "textcoords": "offset points"}
        ax.annotate(literal(y.index[row]), (x.iloc[row], y.iloc[row]), shift, size=8, **side)


def _cooks_by_row(ax: Axes, cook: pd.Series) -> Axes:
    positions = pd.Series(np.arange(len(cook)))
    ax.vlines(positions, 0, cook, color=BLUE, lw=1, rasterized=len(cook) > 5000)
    _name_notable(ax, positions, cook, cook)
    ax.margins(y=0.09)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(title="Cook's distance", xlabel="Row position", ylabel="Cook's distance", ylim=(0, None))
    return ax


def _residual_rays(ax: Axes, rank: int, largest: float) -> None:
    """Cook's distance is r² / rank times h / (1 - h), so rows with one |r| lie on one ray."""
    ax.set(xlim=(0, None), ylim=(0, None))
    if not largest > 0:
        return
    right, top = ax.get_xlim()[1], ax.get_ylim()[1]
    for size in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, largest)[1:]:
        slope = size**2 / rank
        x = min(right, top / slope)
        ax.plot([0, x], [0, slope * x], color=GREY, ls="--", lw=0.8, zorder=1)
        side: Any = {"ha": "right", "va": "top" if x < right else "bottom", "color": GREY}
        ax.text(x, slope * x, f"{size:g} ", size=8, **side)
    legend(ax, ax.lines[-1:], ["|Standardized residual|"])


def _cooks_contour(ax: Axes, rank: int) -> None:
    limits, widest = ax.get_ylim(), min(ax.get_xlim()[1], 0.999)
    leverage = np.linspace(widest / 100, widest, 200)
    edge = np.sqrt(0.5 * rank * (1 - leverage) / leverage)
    if edge[-1] < max(np.abs(limits)):
        ax.plot(leverage, edge, leverage, -edge, color=INK, ls="--", lw=1)
        legend(ax, ax.lines[-1:], ["Cook's distance 0.5"])
        ax.set_ylim(limits)
