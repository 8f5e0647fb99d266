"""Pictures of bootstrap replicates."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from formulacv.errors import DataError
from formulacv.plots.style import BLUE, GREY, INK, PALE, VERMILION, axes_for, literal

_MOST_POINTS = 2000
_LABELLED = 5


def replicates_plot(
    t: np.ndarray, t0: float, name: str, limits: Mapping[str, Any], conf: float, ax: Any = None
) -> Axes:
    """A histogram over its intervals and, given two axes or none, a normal Q-Q plot."""
    t = np.sort(t[np.isfinite(t)])
    if not len(t):
        raise DataError(f"no replicate of {name} has a finite value, so there is nothing to plot.")
    if ax is None:
        _, ax = plt.subplots(1, 2, figsize=(9.6, 4.2), layout="constrained", width_ratios=(3, 2))
        for panel in ax:
            panel.spines[["top", "right"]].set_visible(False)
    panels = list(np.ravel(ax))
    _histogram(panels[0], t, t0, name, limits, conf)
    if len(panels) > 1:
        _quantile_plot(panels[1], t, name)
    return panels[0]


def _histogram(
    ax: Axes, t: np.ndarray, t0: float, name: str, limits: Mapping[str, Any], conf: float
) -> None:
    bins = int(np.clip(np.sqrt(len(t)), 8, 50))
    half_width = 0.0 if np.ptp(t) > 1e-12 * abs(t[0]) else max(abs(t[0]), 1) / 2
    span = (t[0] - half_width, t[-1] + half_width)
    heights, _, _ = ax.hist(t, bins, range=span, color=PALE, edgecolor="white", linewidth=0.5)
    top = float(np.max(heights))
    ax.axvline(t0, color=INK, linestyle="--", linewidth=1.2, label="original")
    counts = [tick for tick in ax.get_yticks() if 0 <= tick <= 1.05 * top and tick % 1 == 0]
    # The intervals lie under the bars, each named on the vertical axis.
    depths = [-0.085 * top * (place + 1) for place in range(len(limits))]
    for depth, pair in zip(depths, limits.values()):
        ax.plot(pair, [depth, depth], color=BLUE, linewidth=2, marker="|", markersize=9)
    labels = [f"{count:g}" for count in counts] + [f"{kind} {100 * conf:g}%" for kind in limits]
    ax.set_yticks(counts + depths, labels)
    ax.set_ylim(min(depths) - 0.07 * top if depths else 0, 1.05 * top)
    ax.set_xlabel(literal(name))
    ax.set_title(f"{len(t):,} replicates")
    ax.locator_params(axis="x", nbins=7)
    ax.legend(frameon=False, loc="upper right")


def _quantile_plot(ax: Axes, t: np.ndarray, name: str) -> None:
    normal = ndtri((np.arange(len(t)) + 1) / (len(t) + 1))
    # Of many points, draw those that can be told apart, which keeps the tails whole.
    steps = np.searchsorted(normal, np.linspace(normal[0], normal[-1], _MOST_POINTS))
    drawn = np.unique(steps) if len(t) > _MOST_POINTS else slice(None)
    ax.plot(normal[drawn], t[drawn], "o", color=BLUE, markersize=2.5)
    ends = normal[[0, -1]]
    ax.plot(ends, t.mean() + t.std() * ends, color=INK, linestyle="--", linewidth=1)
    ax.set(xlabel="Standard normal quantile", ylabel=literal(name), title="Normal Q-Q")


def intervals_plot(table: pd.DataFrame, t0: float, name: str, ax: Axes | None = None) -> Axes:
    """A line for each row of `table`, which has `type`, `conf`, `lower` and `upper`."""
    ax = axes_for(ax, (6.4, 1.4 + 0.35 * len(table)))
    for place, row in enumerate(table.itertuples()):
        ax.plot([row.lower, row.upper], [-place] * 2, color=BLUE, lw=2, marker="|", markersize=9)
    ax.axvline(t0, color=INK, linestyle="--", linewidth=1.2)
    labels = [f"{kind} {100 * conf:g}%" for kind, conf in zip(table["type"], table["conf"])]
    ax.set_yticks(-np.arange(len(table)), labels)
    ax.set(xlabel=literal(name), ylim=(0.4 - max(len(table), 1), 0.6))
    return ax


def jackknife_after_plot(
    influence: pd.Series, without: pd.DataFrame, overall: pd.Series, name: str, ax: Axes | None
) -> Axes:
    """Quantiles of the replicates that lack each unit, against that unit's influence."""
    ax = axes_for(ax, (7.2, 4.6))
    ordered = influence.dropna().sort_values()
    for share, level in overall.items():
        ax.axhline(level, color=GREY, linestyle=":", linewidth=1)
        values = without.loc[ordered.index, share]
        ax.plot(ordered, values, color=BLUE, linewidth=0.8, marker="o", markersize=2.5)
    right = ax.secondary_yaxis("right")
    right.set_yticks(overall.to_numpy(), [f"{100 * share:g}%" for share in overall.index])
    right.tick_params(labelsize="small", length=0)
    right.spines["right"].set_visible(False)
    # The most influential units are named under their points, staggered to keep them apart.
    notable = ordered[ordered.index.isin(ordered.abs().nlargest(_LABELLED).index)]
    ax.margins(y=0.2)
    for turn, (unit, value) in enumerate(notable.items()):
        lowest = without.loc[unit].min()
        ax.annotate(
            literal(unit),
            (value, lowest),
            (0, -14 - 10 * (turn % 3)),
            textcoords="offset points",
            ha="center",
            fontsize="small",
            color=VERMILION,
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.5},
        )
    ax.set_xlabel("Standardised jackknife influence")
    ax.set_ylabel(f"Centred quantiles without each {influence.index.name}")
    ax.set_title(f"Jackknife-after-bootstrap: {literal(name)}")
    return ax


def omissions_plot(t: np.ndarray, t0: float, name: str, unit: str, ax: Axes | None) -> Axes:
    """The statistic without each unit, against that unit's position."""
    ax = axes_for(ax)
    ax.axhline(t0, color=INK, linestyle="--", linewidth=1, label="all the data")
    ax.plot(t, "o", color=BLUE, markersize=3)
    ax.set(xlabel=f"Position of the {unit} left out", ylabel=literal(name))
    ax.legend(frameon=False)
    return ax
