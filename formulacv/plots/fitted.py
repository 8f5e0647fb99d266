"""Fitted lines and curves, over a scatter or as the terms of an additive model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.tri import Triangulation

from formulacv.arguments import number, shown
from formulacv.errors import ArgumentError
from formulacv.plots.style import BLUE, GREY, axes_for, checked_colour, line_style, literal

_R_DASHES = {1: "-", 2: "--", 3: ":", 4: "-."}
_R_DASHES_BY_NAME = {"solid": "-", "dashed": "--", "dotted": ":", "dotdash": "-."}
_OVERLAY = "fitted"  # marks our own lines, so that each new one gets another style
_MOST_TICKS_IN_A_RUG = 2000
_PANELS_IN_A_ROW = 3

Band = tuple[np.ndarray, np.ndarray]


class Pen(NamedTuple):
    """R's graphical parameters for a line, each of which may be None."""

    col: str | None = None
    lwd: float | None = None
    lty: int | str | None = None
    label: str | None = None

    def on(self, ax: Axes) -> dict[str, Any]:
        """matplotlib's keywords for the next line on `ax`. The first colour is the points'."""
        drawn = sum(line.get_gid() == _OVERLAY for line in ax.lines)
        dashes: dict[Any, str] = _R_DASHES | _R_DASHES_BY_NAME | {d: d for d in _R_DASHES.values()}
        if self.lty is not None and (np.ndim(self.lty) or self.lty not in dashes):
            raise ArgumentError(
                f"lty must be 1 to 4, or 'solid', 'dashed', 'dotted' or 'dotdash', not "
                f"{shown(self.lty)}."
            )
        # Lines must differ without colour too, unless the user is choosing their look.
        own_dash = line_style(drawn)["linestyle"] if self.col is None else "-"
        return {
            "color": checked_colour(
                line_style(drawn + 1)["color"] if self.col is None else self.col
            ),
            "linestyle": own_dash if self.lty is None else dashes[self.lty],
            "linewidth": 2 if self.lwd is None else number("lwd", self.lwd, 0),
            "label": None if self.label is None else literal(self.label),
            "gid": _OVERLAY,
            "zorder": 3,
        }


def current_axes(ax: Axes | None) -> Axes:
    """The given axes, or else the last that were drawn on."""
    return plt.gca() if ax is None and plt.get_fignums() else axes_for(ax)


def straight_line(ax: Axes, intercept: float, slope: float, pen: Pen) -> None:
    # matplotlib widens the view to hold the line's given point, so that must lie within it.
    limits = ax.get_xlim(), ax.get_ylim()
    had_data, middle = ax.has_data(), sum(limits[0]) / 2
    ax.axline((middle, intercept + slope * middle), slope=slope, **pen.on(ax))
    if had_data:
        ax.set(xlim=limits[0], ylim=limits[1])


def rules(ax: Axes, heights: np.ndarray, places: np.ndarray, pen: Pen) -> None:
    """Horizontal and vertical lines, all in one style."""
    style = pen.on(ax)
    for draw, values in ((ax.axhline, heights), (ax.axvline, places)):
        for value in values:
            draw(value, **style)
            style["label"] = None


def curve(ax: Axes, x: np.ndarray, y: np.ndarray, band: Band | None, pen: Pen) -> None:
    style = pen.on(ax)
    ax.plot(x, y, **style)
    if band is not None:
        ax.fill_between(x, *band, color=style["color"], alpha=0.25, linewidth=0, zorder=2.5)


def panels(ax: Axes | np.ndarray | None, count: int) -> np.ndarray:
    """Axes for so many terms: the user's, or those of a new figure."""
    if ax is not None:
        if np.size(ax) != count:  # type: ignore[arg-type]
            raise ArgumentError(
                f"there are {count} terms to draw, so ax must hold {count} Axes. Or choose some, "
                "with terms=."
            )
        return np.ravel(ax)  # type: ignore[arg-type]
    across, down = min(count, _PANELS_IN_A_ROW), -(-count // _PANELS_IN_A_ROW)
    figure = plt.figure(figsize=(1 + 3 * across, 3.6 * down), layout="constrained")
    axes = [figure.add_subplot(down, across, k + 1) for k in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return np.array(axes)


def numeric_term(
    ax: Axes, x: np.ndarray, y: np.ndarray, band: Band | None, col: str | None
) -> None:
    """A term's curve, above a rug of the values of `x`."""
    curve(ax, x, y, band, Pen(col or BLUE))
    ticks = x[:: len(x) // _MOST_TICKS_IN_A_RUG + 1]
    ax.vlines(ticks, 0, 0.025, color=GREY, lw=0.6, transform=ax.get_xaxis_transform())


def factor_term(
    ax: Axes, levels: Sequence[str], y: np.ndarray, band: Band | None, col: str | None
) -> None:
    """A bar at each level's effect."""
    colour, places = checked_colour(col or BLUE), np.arange(len(levels))
    ax.hlines(y, places - 0.35, places + 0.35, color=colour, lw=2)
    if band is not None:
        ax.bar(places, band[1] - band[0], 0.7, band[0], color=colour, alpha=0.25)
        ax.use_sticky_edges = False
    slant: Any = {"rotation": 35, "ha": "right"} if sum(map(len, levels)) > 25 else {}
    ax.set_xticks(places, list(map(literal, levels)), **slant)


def surface_term(ax: Axes, x: np.ndarray, z: np.ndarray, y: np.ndarray, col: str | None) -> None:
    """The contours of a term in `x` and `z`, within the region that the rows cover."""
    points, rows = np.unique(np.column_stack([x, z]), axis=0, return_index=True)
    if np.linalg.matrix_rank(points - points[0]) < 2:
        raise ArgumentError("a term's two variables are collinear, so it has no contours to draw.")
    # Triangles are chosen on a common scale, so that their shape ignores the variables' units.
    triangles = Triangulation(*(points / np.ptp(points, axis=0)).T).triangles
    colour = checked_colour(col or BLUE)
    contours = ax.tricontour(Triangulation(x[rows], z[rows], triangles), y[rows], colors=colour)
    ax.clabel(contours, fontsize="small")
