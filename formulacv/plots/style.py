"""What all plots share: axes, literal text, and styles that differ without colour."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like

from formulacv.arguments import shown
from formulacv.errors import ArgumentError

# From the Okabe-Ito palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = (
    *("#0072B2", "#D55E00", "#009E73"),
    *("#CC79A7", "#E69F00", "#56B4E9"),
)
INK, GREY, PALE = "#222222", "#777777", "#CCCCCC"

_COLOURS = (BLUE, VERMILION, GREEN, INK, PURPLE, ORANGE, SKY)
_DASHES = ("-", "--", "-.", ":")
_MARKERS = ("o", "s", "^", "D", "v")


def axes_for(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def checked_colour(colour: str) -> str:
    """A user's `col`, which matplotlib would otherwise refuse only when it draws."""
    if not is_color_like(colour):
        raise ArgumentError(f"col must be one colour, such as 'red', not {shown(colour)}.")
    return colour


def legend(ax: Axes, *arguments: Any, **options: Any) -> None:
    """A legend in a pale frame, so that its markers are not taken for data."""
    ax.legend(*arguments, fontsize="small", framealpha=0.9, edgecolor=PALE, **options)


def ring(
    ax: Axes, x: float, y: float, label: str, shape: str = "o", colour: str = VERMILION
) -> None:
    """An open marker round a chosen point."""
    ax.plot(x, y, shape, color=colour, label=label, ms=11, mfc="none", mew=1.8, zorder=4)


def literal(text: object) -> str:
    """A user's text, escaped so that matplotlib does not read it as mathematics."""
    return str(text).replace("$", r"\$")


def line_style(position: int, markers: bool = False) -> dict[str, Any]:
    """Keywords for the `position`-th line of a plot."""
    style = {
        "color": _COLOURS[position % len(_COLOURS)],
        "linestyle": _DASHES[position % len(_DASHES)],
    }
    return {**style, "marker": _MARKERS[position % len(_MARKERS)], "ms": 4} if markers else style
