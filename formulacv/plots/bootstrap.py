"""Pictures of bootstrap replicates."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import chdtri, ndtri

from formulacv.errors import ArgumentError
from formulacv.plots.style import BLUE, GREY, INK, PALE, VERMILION, axes_for, legend, literal

_MOST_POINTS = 2000
_LABELLED = 5


def replicate_panels(ax: Axes | np.ndarray | None, third: bool) -> list[Axes]:
    """The given axes; or two side by side, over a wide one if `third`."""
    if ax is not None:
        return list(np.ravel(ax))  # type: ignore[arg-type]
    _, named = plt.subplot_mosaic(
        "ab;cc" if third else "ab",
        figsize=(9.6, 8.4 if third else 4.2),
        layout="constrained",
        width_ratios=(3, 2),
    )
    for panel in named.values():
        panel.spines[["top", "right"]].set_visible(False)
    return list(named.values())


def replicates_plot(
    t: np.ndarray,
    t0: float,
    name: str,
    limits: Mapping[str, np.ndarray],
    conf: float,
    panels: list[Axes],
    bins: int | None = None,
    df: float | None = None,
) -> Axes:
    """A histogram over its intervals; in a second panel, a normal or chi-squared Q-Q plot."""
    t = np.sort(t[np.isfinite(t)])
    _histogram(panels[0], t, t0, name, limits, conf, bins or int(np.clip(np.sqrt(len(t)), 8, 50)))
    if len(panels) > 1:
        _quantile_plot(panels[1], t, name, df)
    return panels[0]


def _histogram(
    ax: Axes,
    t: np.ndarray,
    t0: float,
    name: str,
    limits: Mapping[str, np.ndarray],
    conf: float,
    bins: int,
) -> None:
    half_width = 0.0 if np.ptp(t) > 1e-12 * abs(t[0]) else max(abs(t[0]), 1) / 2
    span = (t[0] - half_width, t[-1] + half_width)
    heights, _, _ = ax.hist(t, bins, range=span, color=PALE, edgecolor="white", linewidth=0.5)
    top = float(np.max(heights))
    if np.isfinite(t0):
        ax.axvline(t0, color=INK, linestyle="--", linewidth=1.2, label="original")
        ax.legend(frameon=False, loc="upper right")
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


def _quantile_plot(ax: Axes, t: np.ndarray, name: str, df: float | None) -> None:
    shares = (np.arange(len(t)) + 1) / (len(t) + 1)
    normal = ndtri(shares)
    expected = normal if df is None else chdtri(df, 1 - shares)
    # Of many points, draw those that can be told apart, which keeps the tails whole.
    steps = np.searchsorted(normal, np.linspace(normal[0], normal[-1], _MOST_POINTS))
    drawn = np.unique(steps) if len(t) > _MOST_POINTS else slice(None)
    ax.plot(expected[drawn], t[drawn], "o", color=BLUE, markersize=2.5)
    ends = expected[[0, -1]]
    line = t.mean() + t.std() * ends if df is None else ends
    ax.plot(ends, line, color=INK, linestyle="--", linewidth=1)
    if df is None:
        ax.set(xlabel="Standard normal quantile", title="Normal Q-Q")
    else:
        ax.set(xlabel=f"Chi-squared quantile, {df:g} df", title="Chi-squared Q-Q")
    ax.set_ylabel(literal(name))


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
    influence: pd.Series,
    without: pd.DataFrame,
    overall: pd.Series,
    labels: tuple[str, str, str],
    ax: Axes | None,
) -> Axes:
    """Quantiles of the replicates that lack each unit, against that unit's influence.

    `labels` are the title and those of the horizontal and the vertical axis.
    """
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
    ax.set(**dict(zip(("title", "xlabel", "ylabel"), map(literal, labels))))
    return ax


def omissions_plot(t: np.ndarray, t0: float, name: str, unit: str, ax: Axes | None) -> Axes:
    """The statistic without each unit, against that unit's position."""
    ax = axes_for(ax)
    ax.axhline(t0, color=INK, linestyle="--", linewidth=1, label="all the data")
    ax.plot(t, "o", color=BLUE, markersize=3)
    ax.set(xlabel=f"Position of the {unit} left out", ylabel=literal(name))
    ax.legend(frameon=False)
    return ax


def envelope_plot(
    x: np.ndarray, bands: Mapping[str, np.ndarray], curve: np.ndarray | None, ax: Axes | None
) -> Axes:
    """Two named bands, the overall one first, each a pair of rows; and the original curve."""
    ax, order = axes_for(ax), np.argsort(x, kind="stable")
    for (label, band), opacity in zip(bands.items(), (0.18, 0.4)):
        upper, lower = band[:, order]
        ax.fill_between(x[order], lower, upper, color=BLUE, alpha=opacity, lw=0, label=label)
    if curve is not None:
        ax.plot(x[order], curve[order], color=INK, marker="o", ms=3, lw=1, label="original")
    legend(ax)
    return ax


def glm_diagnostics_plot(
    table: pd.DataFrame, eta: np.ndarray, rank: int, ax: np.ndarray | None
) -> list[Axes]:
    """Two panels of residuals, over two of Cook statistics."""
    if ax is None:
        _, ax = plt.subplots(2, 2, figsize=(9.6, 7.6), layout="constrained")
    if len(panels := list(np.ravel(ax))) != 4:
        raise ArgumentError("the diagnostics have four panels. Pass four axes, or none.")
    n, rd, h = len(table), np.sort(table["rd"].dropna()), table["h"].where(table["h"] < 1)
    normal = ndtri((np.arange(len(rd)) + 0.5) / len(rd))
    contents = [
        (eta, table["res"], "Linear predictor", "Jackknife deviance residual"),
        (normal, rd, "Standard normal quantile", "Standardised deviance residual"),
        (h / (1 - h), table["cook"], "h / (1 - h)", "Cook statistic"),
        (np.arange(n), table["cook"], "Position of the row", "Cook statistic"),
    ]
    for panel, (x, y, xlabel, ylabel) in zip(panels, contents):
        panel.plot(np.asarray(x), np.asarray(y), "o", color=BLUE, markersize=3)
        panel.set(xlabel=xlabel, ylabel=ylabel)
        panel.spines[["top", "right"]].set_visible(False)
    panels[1].axline((0, 0), slope=1, color=INK, linestyle="--", linewidth=1)
    if n > 2 * rank:
        # The usual marks: twice the mean leverage, and a residual of 2 at that leverage.
        panels[2].axvline(2 * rank / (n - 2 * rank), color=GREY, linestyle=":")
        for panel in panels[2:]:
            panel.axhline(8 / (n - 2 * rank), color=GREY, linestyle=":")
    return panels
