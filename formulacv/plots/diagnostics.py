"""The four diagnostic plots of a linear model."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri
from statsmodels.nonparametric.smoothers_lowess import lowess

from formulacv.errors import ArgumentError
from formulacv.plots.style import BLUE, GREY, INK, VERMILION, axes_for, legend, literal

_PANELS = (1, 2, 3, 5)  # R's numbers
_MOST_POINTS_SMOOTHED = 5000


def diagnostics(ax: Any, table: pd.DataFrame, which: int | None, rank: int, fitted: str) -> Any:
    """One panel or all four, from the columns fitted, residual, standardized, leverage, cook."""
    if which is not None or isinstance(ax, Axes):
        if (which or 1) not in _PANELS:
            raise ArgumentError(f"which must be 1, 2, 3 or 5, as in R, not {which!r}.")
        return _panel(axes_for(ax), table, which or 1, rank, fitted)
    if ax is None:
        _, ax = plt.subplots(2, 2, figsize=(8.5, 6.5), layout="constrained")
    if np.size(ax) != len(_PANELS):
        raise ArgumentError("ax must be one Axes, or four for all the plots.")
    for axes, panel in zip(np.ravel(ax), _PANELS):
        _panel(axes, table, panel, rank, fitted)
    return ax


def _panel(ax: Axes, table: pd.DataFrame, which: int, rank: int, fitted: str) -> Axes:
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
    else:
        x, notable = table.leverage, table.cook
        ax.set(title="Residuals against leverage", xlabel="Leverage")
    ax.plot(x, y, "o", ms=3, mfc="none", color=BLUE, alpha=0.6, rasterized=len(x) > 5000)
    ax.margins(0.09)
    ax.locator_params("x", nbins=5)
    if which in (1, 5):
        ax.axhline(0, color=GREY, ls=":", lw=1)
    if which != 2 and len(x) > 3 and np.ptp(x) > 1e-9 * x.abs().max():
        thinned = slice(None, None, len(x) // _MOST_POINTS_SMOOTHED + 1)
        with np.errstate(all="ignore"):
            smooth = lowess(y.iloc[thinned], x.iloc[thinned], delta=0.01 * np.ptp(x))
        ax.plot(*smooth.T, color=VERMILION, lw=1.8)
    # The three points are often neighbours, so the highest is labelled above and so on.
    rows = sorted(np.argsort(-notable.to_numpy())[:3], key=lambda row: -y.iloc[row])
    for row, shift in zip(rows, [(3, 4), (-4, -3), (3, -11)]):
        side: Any = {"ha": "left" if shift[0] > 0 else "right", "textcoords": "offset points"}
        ax.annotate(literal(table.index[row]), (x.iloc[row], y.iloc[row]), shift, size=8, **side)
    if which == 5:
        _cooks_contour(ax, rank)
    return ax


def _cooks_contour(ax: Axes, rank: int) -> None:
    limits, widest = ax.get_ylim(), min(ax.get_xlim()[1], 0.999)
    leverage = np.linspace(widest / 100, widest, 200)
    edge = np.sqrt(0.5 * rank * (1 - leverage) / leverage)
    if edge[-1] < max(np.abs(limits)):
        ax.plot(leverage, edge, leverage, -edge, color=INK, ls="--", lw=1)
        legend(ax, ax.lines[-1:], ["Cook's distance 0.5"])
        ax.set_ylim(limits)
