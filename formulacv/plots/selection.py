"""Pictures of model selection: criteria by size, the grid of subsets, components and steps."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from formulacv.plots.style import (
    BLUE,
    GREY,
    INK,
    PALE,
    axes_for,
    legend,
    line_style,
    literal,
    ring,
)

_MOST_LABELS = 60


def _mark_best(ax: Axes, values: pd.Series, highest: bool, unit: str) -> None:
    finite = values[np.isfinite(values)]
    if len(finite):
        best = finite.idxmax() if highest else finite.idxmin()
        where = f"{best} {unit}{'' if best == 1 else 's'}"
        ring(ax, best, finite[best], f"{'Highest' if highest else 'Lowest'}: {where}")
        legend(ax)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def criterion_by_size(values: pd.Series, name: str, highest: bool, ax: Axes | None) -> Axes:
    """A criterion against model size. Where `values` repeats a size, the first is the best."""
    ax = axes_for(ax)
    later = values.index.duplicated()
    ax.plot(values.index[later], values[later].to_numpy(), ".", color=GREY)
    ax.plot(values.index[~later], values[~later].to_numpy(), "o-", color=BLUE, ms=4)
    ax.margins(y=0.15)  # room for the legend
    _mark_best(ax, values[~later], highest, "predictor")
    ax.set(xlabel="Number of predictors", ylabel=name)
    return ax


def subset_grid(
    which: pd.DataFrame, values: np.ndarray, name: str, highest: bool, ax: Axes | None
) -> Axes:
    """A row for each model, best at the top and darkest, filled under the columns it has."""
    order = np.argsort(-values if highest else values, kind="stable")
    if which.shape[1] > _MOST_LABELS:
        which = which.loc[:, which.any()]
    rows, columns = which.shape
    size = (float(np.clip(1.5 + 0.25 * columns, 6.4, 14)), float(np.clip(2 + 0.2 * rows, 4.2, 13)))
    ax = axes_for(ax, size)
    darkness = np.linspace(1, 0.35, rows)[:, None]
    cells = np.where(which.to_numpy()[order], darkness, 0.0)
    lines = 0.5 if max(rows, columns) <= _MOST_LABELS else 0
    ax.pcolormesh(cells, cmap="Greys", vmin=0, vmax=1, edgecolors=PALE, linewidth=lines)
    across, down = (np.arange(0, n, -(-n // _MOST_LABELS)) for n in (columns, rows))
    ax.set_xticks(across + 0.5, map(literal, which.columns[across]), rotation=90, fontsize=9)
    ax.set_yticks(down + 0.5, [f"{value:.4g}" for value in values[order][down]], fontsize=9)
    ax.tick_params(length=0)
    ax.set(ylim=(rows, 0), ylabel=f"{name} (best at the top)")
    return ax


def validation_curves(
    curves: pd.DataFrame, name: str, highest: bool, title: str, ax: Axes | None
) -> Axes:
    """Estimates of error against the number of components, with a ring at the best."""
    ax = axes_for(ax)
    for position, (label, curve) in enumerate(curves.items()):
        style = line_style(position, markers=position == 0)
        ax.plot(curve.index, curve.to_numpy(), label=label, **style)
    # Training error always favours the most components, so any other estimate decides.
    honest = [label for label in curves if label != "train"] or ["train"]
    _mark_best(ax, curves[honest[0]], highest, "component")
    ax.set(xlabel="Number of components", ylabel=name, title=literal(title))
    return ax


def step_path(moves: list[str], values: np.ndarray, name: str, ax: Axes | None) -> Axes:
    """A criterion after each move of a stepwise search, from the top down."""
    ax = axes_for(ax, (6.4, float(np.clip(1.2 + 0.28 * len(moves), 3, 13))))
    steps = np.arange(len(moves))
    ax.plot(values, steps, "o-", color=BLUE, ms=4)
    ring(ax, values[-1], steps[-1], "Chosen")
    ax.set_yticks(steps, map(literal, moves), color=INK)
    ax.grid(axis="y", color=PALE, linewidth=0.5)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.set(xlabel=name, ylim=(len(moves) - 0.5, -0.5))
    return ax


def selection_shares(shares: pd.Series | pd.DataFrame, ax: Axes | None) -> Axes:
    """How often each column is kept: as bars or, for several candidates, as a grid."""
    table = pd.DataFrame(shares)
    if len(table) > 1:
        table = table.drop(index="(Intercept)", errors="ignore")
    table = table.iloc[np.argsort(-table.mean(axis=1).to_numpy(), kind="stable")[:_MOST_LABELS]]
    ax = axes_for(ax, (6.4, max(1.5 + 0.22 * len(table), 3)))
    rows, title = np.arange(len(table)), "Share of resamples that keep it"
    if table.shape[1] == 1:
        ax.barh(rows, table.iloc[:, 0].to_numpy(), color=BLUE)
        ax.set(xlim=(0, 1), xlabel=title, ylim=(len(table) - 0.5, -0.5))
    else:
        image = ax.imshow(
            table.to_numpy(), "Blues", aspect="auto", vmin=0, vmax=1, interpolation="none"
        )
        ax.figure.colorbar(image, ax=ax, label=title)
        shown = np.arange(0, table.shape[1], -(-table.shape[1] // 10))
        ax.set_xticks(shown, [f"{table.columns[k]:.3g}" for k in shown], rotation=45)
        name = str(table.columns.name)
        ax.set_xlabel("λ" if name.startswith("lambda") else literal(name.capitalize()))
    ax.set_yticks(rows, list(map(literal, table.index)))
    return ax
