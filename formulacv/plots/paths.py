"""Drawings of a penalised fit: its coefficients' paths, and the curve that tunes it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb

from formulacv.plots.curves import cv_curve
from formulacv.plots.style import GREY, PALE, axes_for, line_style, literal

_MOST_NAMED = 12
_LONGEST_NAME = 24
_AXIS_TITLES = {"lambda": "λ", "norm": "L1 norm", "dev": "Share of deviance explained"}


def coefficient_paths(ax: Axes | None, paths: pd.DataFrame, quantity: str, label: bool) -> Axes:
    """A line for each column of `paths`, whose index is named "lambda", "norm" or "dev".

    The largest are styled and named beside their least penalised end; the others are pale.
    """
    ax, by_penalty = axes_for(ax), paths.index.name == "lambda"
    if by_penalty:
        paths = paths[paths.index > 0]
        ax.set_xscale("log")
    x, values = paths.index.to_numpy(), paths.to_numpy()
    used = np.flatnonzero(values.any(axis=0))
    ranked = used[np.argsort(-np.abs(values[:, used]).max(axis=0), kind="stable")]
    others = [np.column_stack([x, values[:, j]]) for j in ranked[_MOST_NAMED:]]
    ax.add_collection(LineCollection(others, colors=PALE, linewidths=0.8, zorder=1))
    ax.axhline(0, color=GREY, lw=0.6, zorder=1)
    named = ranked[:_MOST_NAMED]
    for position, j in enumerate(named):
        ax.plot(x, values[:, j], lw=1.4, label=literal(paths.columns[j]), **line_style(position))
    ax.margins(x=0)
    ax.set(xlabel=_AXIS_TITLES[str(paths.index.name)], ylabel=quantity)
    if label:
        _name_ends(ax, paths.columns[named], x[-1], values[-1, named], by_penalty)
    _sizes_on_top(ax, x, np.count_nonzero(values, axis=1))
    return ax


def _name_ends(ax: Axes, names: pd.Index, x: float, ends: np.ndarray, on_left: bool) -> None:
    """Write each name outside the axes, in its line's colour and joined to it in its style."""
    if on_left:
        ax.yaxis.tick_right()
        ax.yaxis.set_label_position("right")
        ax.spines["right"].set_visible(True)
    ax.spines["left" if on_left else "right"].set(visible=True, color=PALE)
    low, high = ax.get_ylim()
    order = np.argsort(ends)
    points = ax.bbox.height * 72 / ax.figure.dpi
    heights = _spread((ends[order] - low) / (high - low), min(11 / points, 1 / len(ends)))
    for position, height in zip(order, heights):
        name, style = str(names[position]), line_style(position)
        ax.annotate(
            literal(
                name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}...{name[-6:]}"
            ),
            (x, ends[position]),
            (-0.1 if on_left else 1.1, height),
            textcoords="axes fraction",
            ha="right" if on_left else "left",
            va="center",
            fontsize=8,
            color=0.8 * np.array(to_rgb(style["color"])),  # pale colours are too faint as text
            annotation_clip=False,
            arrowprops={
                "arrowstyle": "-",
                "lw": 1.2,
                "relpos": (int(on_left), 0.5),
                "shrinkB": 0,
                "patchA": None,
                **style,
            },
        )


def _spread(heights: np.ndarray, gap: float) -> np.ndarray:
    """Ascending heights from 0 to 1, moved until they are at least `gap` apart."""
    steps = gap * np.arange(len(heights))
    pushed_up = np.maximum.accumulate(heights - steps)
    pushed_down = np.minimum.accumulate((heights - steps)[::-1])[::-1]
    return np.clip((pushed_up + pushed_down) / 2, 0, 1 - steps[-1]) + steps


def _sizes_on_top(ax: Axes, x: np.ndarray, sizes: np.ndarray) -> None:
    places = ax.xaxis.get_transform().transform(x)
    evenly = np.linspace(places.min(), places.max(), 8)
    shown = np.unique(np.abs(places - evenly[:, None]).argmin(axis=1))
    top = ax.secondary_xaxis("top")
    top.set_xticks(x[shown], map(str, sizes[shown]))
    top.minorticks_off()
    top.set_xlabel("Non-zero coefficients")


def tuning_curve(
    ax: Axes | None, table: pd.DataFrame, chosen: tuple[float, float], measure: str, is_auc: bool
) -> Axes:
    """The curve of a table with columns lambda, cvm, cvsd and nzero; `chosen` is (min, 1se)."""
    table = table.set_index("lambda")
    # The curve marks a minimum, and everywhere else in the package lower is better.
    error, measure = (1 - table["cvm"], "1 - AUC") if is_auc else (table["cvm"], measure)
    ax = cv_curve(ax, error, table["cvsd"], *chosen, measure)
    _sizes_on_top(ax, table.index.to_numpy(), table["nzero"].to_numpy())
    return ax
