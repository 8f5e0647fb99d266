"""Rows' scores on linear discriminants, by class."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from formulacv.plots.style import axes_for, legend, line_style, literal


def scores_by_class(
    ax: Axes | None, scores: np.ndarray, codes: np.ndarray, classes: Sequence[Hashable], title: str
) -> Axes:
    """Histograms of a single column of scores, or else a scatter of the first two."""
    ax, edges = axes_for(ax), np.histogram_bin_edges(scores[:, 0], "sturges")
    drawn: list[Artist] = []
    edges = np.linspace(edges[0], edges[-1], 2 * len(edges))
    for code in range(len(classes)):
        own, style = scores[codes == code], line_style(code, markers=scores.shape[1] > 1)
        if scores.shape[1] == 1:
            density = np.histogram(own, edges, density=True)[0]
            drawn.append(ax.stairs(density, edges, linewidth=1.6, **style))
        else:
            style.update(linestyle="", alpha=0.7)
            drawn += ax.plot(*own.T[:2], **style)
    ax.set(xlabel="LD1", ylabel="Density" if scores.shape[1] == 1 else "LD2")
    legend(ax, drawn, list(map(literal, classes)), title=literal(title))
    return ax
