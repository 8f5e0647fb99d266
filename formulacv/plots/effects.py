"""A picture of estimates with their confidence intervals."""

import numpy as np
from matplotlib.axes import Axes

from formulacv.plots.style import BLUE, PALE, axes_for, literal


def effects(ax: Axes | None, names: list[str], estimates: np.ndarray, limits: np.ndarray) -> Axes:
    """A point and a line for each, from the top down."""
    ax, heights = axes_for(ax), -np.arange(len(names))
    ax.axvline(0, color=PALE, zorder=0)
    ax.hlines(heights, *limits.T, color=BLUE)
    ax.plot(estimates, heights, "o", color=BLUE, ms=4)
    ax.set_yticks(heights, list(map(literal, names)))
    ax.set_xlabel("Marginal effect")
    return ax
