"""Drawings of cross-validation: curves, repeats, and the folds themselves."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from formulacv.plots.style import (
    BLUE,
    GREY,
    INK,
    PALE,
    VERMILION,
    axes_for,
    legend,
    line_style,
    literal,
    ring,
)

_MOST_SPLITS_DRAWN = 40
_MOST_ROWS_DRAWN = 2000


def _positions(ax: Axes, candidates: pd.Index) -> np.ndarray:
    """Set up the horizontal axis for these candidates, and give their places on it."""
    name = str(candidates.name or "")
    ax.set_xlabel(literal({"lambda_": "λ", "lambda": "λ"}.get(name, name.capitalize())))
    if not pd.api.types.is_numeric_dtype(candidates):
        width = max(70 // len(candidates), 8)
        lines = [
            textwrap.wrap(str(each), width, max_lines=4, placeholder="...") for each in candidates
        ]
        names = [literal("\n".join(each)) for each in lines]
        ax.set_xticks(range(len(names)), names, size="small", rotation=90 if len(names) > 9 else 0)
        ax.margins(x=0.5 / len(names))
        return np.arange(len(names))
    if pd.api.types.is_integer_dtype(candidates):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif name.startswith("lambda") and candidates.min() > 0:
        ax.set_xscale("log")
    return candidates.to_numpy()


def cv_curve(
    ax: Axes | None,
    error: pd.Series,
    se: pd.Series,
    best: Any,
    best_1se: Any,
    cost: str,
    beside: pd.DataFrame | None = None,
    rule: str = "Simplest within 1 SE",
) -> Axes:
    """Errors with their bars, the minimum, and the one-standard-error line and choice.

    An index named "lambda" or "lambda_" gets a logarithmic axis. `beside` holds other errors
    to draw, one a column.
    """
    ax = axes_for(ax)
    x, y = _positions(ax, error.index), error.to_numpy()
    size = 4 if len(y) < 40 else 2.5
    bars = ax.errorbar(x, y, se, fmt="o-", ms=size, lw=1, color=BLUE, ecolor=GREY, elinewidth=0.7)
    for position, (name, values) in enumerate(() if beside is None else beside.items()):
        bars.set_label("Held-out error ± 1 SE")
        ax.plot(x, values, lw=1, label=name, **line_style(2 + 3 * position, markers=True))
    least, simplest = (error.index.tolist().index(each) for each in (best, best_1se))
    ring(ax, x[least], y[least], "Minimum")
    if np.isfinite(se.iloc[least]):
        ax.axhline(y[least] + se.iloc[least], color=INK, ls="--", lw=1, label="Minimum + 1 SE")
        ring(ax, x[simplest], y[simplest], rule, "s", INK)
    ax.set_ylabel(literal(cost))
    # The legend avoids lines but not error bars, so an unseen line runs along each.
    ax.plot(np.repeat(x, 2), np.c_[y - se, y + se].ravel(), alpha=0)
    handles = sorted(ax.get_legend_handles_labels()[0], key=lambda handle: handle is not bars)
    legend(ax, handles=handles)
    return ax


def criterion(ax: Axes | None, values: pd.Series, best: Any, name: str) -> Axes:
    """One criterion over the candidates, with its choice ringed."""
    ax = axes_for(ax)
    x, chosen = _positions(ax, values.index), values.index.tolist().index(best)
    ax.plot(x, values.to_numpy(), "o-", ms=4, lw=1, color=BLUE)
    ring(ax, x[chosen], values.iloc[chosen], "Best")
    ax.set_ylabel(literal(name))
    legend(ax)
    return ax


def overlaid_repeats(ax: Axes | None, errors: pd.DataFrame, cost: str) -> Axes:
    """A curve for each row of `errors` over its columns; for one column, a point for each."""
    ax = axes_for(ax)
    if errors.shape[1] == 1:
        values = errors.iloc[:, 0]
        return _points(ax, values, values.mean(), values.std(), "Repeat", "SD", cost)
    x = _positions(ax, errors.columns)
    lines = ax.plot(x, errors.to_numpy().T, color=BLUE, lw=0.9, alpha=0.55)
    lines[0].set_label("One repeat")
    lowest = errors.to_numpy().argmin(axis=1)
    ax.plot(x[lowest], errors.min(axis=1), "x", color=VERMILION, label="Its minimum")
    ax.plot(x, errors.mean(), color=INK, lw=2.2, ls="--", label="Mean")
    ax.set_ylabel(literal(cost))
    legend(ax)
    return ax


def fold_errors(ax: Axes | None, errors: pd.Series, mean: float, se: float, cost: str) -> Axes:
    """Each fold's error, against their mean and its standard error."""
    return _points(axes_for(ax), errors, mean, se, "Fold", "SE", cost)


def _points(
    ax: Axes, values: pd.Series, mean: float, spread: float, unit: str, measure: str, cost: str
) -> Axes:
    ax.plot(values.to_numpy(), "o", color=BLUE, ms=5 if len(values) < 60 else 2.5, zorder=3)
    ax.axhline(mean, color=INK, ls="--", lw=1.2, label="Mean")
    if np.isfinite(spread):
        ax.axhspan(
            mean - spread, mean + spread, color=PALE, alpha=0.6, lw=0, label=f"± 1 {measure}"
        )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=unit, ylabel=literal(cost))
    legend(ax)
    return ax


def fold_diagram(
    ax: Axes | None,
    train: Callable[[int], np.ndarray],
    test: Callable[[int], np.ndarray],
    splits: int,
    n: int,
) -> Axes:
    """A stripe for each split, showing the rows that train and the rows that are held out."""
    shown = np.unique(np.linspace(0, splits - 1, _MOST_SPLITS_DRAWN).round().astype(int))
    columns = np.unique(np.linspace(0, n - 1, _MOST_ROWS_DRAWN).round().astype(int))
    roles = np.zeros((len(shown), len(columns)))
    for stripe, k in zip(roles, shown):
        stripe[np.isin(columns, train(k))] = 1
        stripe[np.isin(columns, test(k))] = 2
    ax = axes_for(ax, (6.4, min(4.8, 1.3 + 0.25 * len(shown))))
    colours = ListedColormap(["white", PALE, BLUE])
    extent = (-0.5, n - 0.5, len(shown) - 0.5, -0.5)
    ax.imshow(roles, colours, vmin=0, vmax=2, aspect="auto", interpolation="none", extent=extent)
    ax.hlines(np.arange(len(shown)) + 0.5, -0.5, n - 0.5, color="white", lw=2)
    ticks = np.arange(0, len(shown), -(-len(shown) // 12))
    ax.set_yticks(ticks, map(str, shown[ticks]))
    ax.set(xlabel="Row", ylabel="Fold")
    keys = [Patch(color=PALE, label="Training"), Patch(color=BLUE, label="Held out")]
    legend(ax, handles=keys, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    return ax


def estimates_of_error(ax: Axes | None, table: pd.DataFrame, cost: str) -> Axes:
    """Each column against the candidates in the rows or, if there is one row, as bars."""
    ax = axes_for(ax)
    if len(table) == 1:
        ax.barh(table.columns[::-1], table.iloc[0].to_numpy()[::-1], color=BLUE)
        ax.set_xlabel(literal(cost))
        return ax
    places = _positions(ax, table.index)
    for position, (name, column) in enumerate(table.items()):
        ax.plot(places, column.to_numpy(), label=name, **line_style(position))
    ax.set_ylabel(literal(cost))
    legend(ax)
    return ax
