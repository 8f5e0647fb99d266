"""Which rows a stand-in holds in each resample of a block.

Values lie end to end in one flat array, since a mask leaves each resample a length of its own. If
three resamples keep 2, 0 and 1 rows, then `counts` is [2, 0, 1] and there are three values.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

Template: TypeAlias = np.ndarray | pd.Series | pd.DataFrame


class Untraceable(Exception):
    """The statistic does something that the stand-ins cannot vouch for."""


def require(condition: object) -> None:
    if not condition:
        raise Untraceable


class BlockRows:
    """Rows numbered from 0, with `counts` of them in each resample.

    `doubtful` is shared by the whole block, and marks the resamples that the loop must compute.
    """

    is_numbered = True

    def __init__(self, doubtful: np.ndarray, counts: np.ndarray | int) -> None:
        self.doubtful, self.counts = doubtful, np.full(len(doubtful), counts)
        self.edges = np.append(0, self.counts.cumsum())
        self.width = int(self.counts[0]) if (self.counts == self.counts[0]).all() else None

    def _numbers(self) -> np.ndarray:
        return np.arange(self.edges[-1]) - self.edges[:-1].repeat(self.counts)

    @cached_property
    def positions(self) -> np.ndarray:
        """Where each row lies in the original data."""
        return self._numbers()

    @cached_property
    def labels(self) -> np.ndarray:
        """The label that pandas has for each row."""
        return self._numbers()

    def pairs_with(self, other: "BlockRows", by_label: bool) -> bool:
        """Whether numpy, or pandas if `by_label`, would pair these rows with those in order."""
        if other is self:
            return True
        if isinstance(other, Cells) or not np.array_equal(self.counts, other.counts):
            return False
        return not by_label or np.array_equal(self.labels, other.labels)

    def doubt(self, flags: np.ndarray) -> None:
        """Leave to the loop each resample that has a flagged row."""
        self.doubtful[np.searchsorted(self.edges, np.flatnonzero(flags), "right") - 1] = True

    def where(self, flags: np.ndarray) -> "Selection":
        picked = np.flatnonzero(flags)
        return Selection(self, np.diff(np.searchsorted(picked, self.edges)), picked)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Each resample's sum: quicker than `reduced`, but added in another order than numpy's."""
        totals, filled = np.zeros(len(self.counts), np.result_type(values, int)), self.counts > 0
        totals[filled] = np.add.reduceat(values, self.edges[:-1][filled], dtype=totals.dtype)
        self.doubtful[~filled] = True
        return totals

    def reduced(self, summary: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
        """`summary` of each resample, where `summary` reduces the rows of rectangles.

        Resamples of one length go together, unpadded, so that sums round as they do in the loop.
        """
        if self.width:
            return summary(*(column.reshape(-1, self.width) for column in columns))
        self.doubtful[self.counts == 0] = True
        require(self.counts.any())
        order = np.argsort(self.counts, kind="stable")
        lengths, firsts = np.unique(self.counts[order], return_index=True)
        parts = []
        for length, starts in zip(lengths, np.split(self.edges[order], firsts[1:])):
            # An empty resample borrows a value, only to keep its place.
            cells = starts[:, None] + np.arange(length) if length else 0 * starts[:, None]
            parts.append(summary(*(column[cells] for column in columns)))
        return np.concatenate(parts)[np.argsort(order)]


class Selection(BlockRows):
    """Some of the rows of `parent`, under its labels. `picked` finds them among its values."""

    is_numbered = False

    def __init__(
        self, parent: BlockRows, counts: np.ndarray | int, picked: np.ndarray | slice
    ) -> None:
        require(not isinstance(parent, Cells))
        super().__init__(parent.doubtful, counts)
        self.parent, self.picked = parent, picked

    @cached_property
    def positions(self) -> np.ndarray:
        return self.parent.positions[self.picked]

    @cached_property
    def labels(self) -> np.ndarray:
        return self._numbers() if self.is_numbered else self.parent.labels[self.picked]


class Taken(Selection):
    """The rows of `parent` at the given `places` in each resample."""

    def __init__(self, parent: BlockRows, counts: np.ndarray | int, places: np.ndarray) -> None:
        # Read as unsigned, a negative place is out of range too.
        require(
            not isinstance(parent, Cells) and places.view(np.uint64).max() < (parent.width or 0)
        )
        BlockRows.__init__(self, parent.doubtful, counts)
        self.parent, self._places = parent, places
        if type(parent) is BlockRows:  # the usual case, d.x[i], needs no look-up
            self.positions = places
        if parent.is_numbered:
            self.labels = places

    @cached_property
    def picked(self) -> np.ndarray:  # type: ignore[override]
        return self._places + self.parent.edges[:-1].repeat(self.counts)


def renumbered(rows: BlockRows) -> Selection:
    same = Selection(rows, rows.counts, slice(None))
    same.is_numbered = True
    return same


class Cells(BlockRows):
    """The cells of a small result, such as the groups' means or a covariance matrix.

    `template` is such a result that holds 0, 1, 2, ... Indexing it tells which cells a key means,
    by numpy's and pandas' own rules.
    """

    is_numbered = False

    def __init__(self, doubtful: np.ndarray, shape: tuple[int, ...], *axes: pd.Index) -> None:
        places = np.arange(np.prod(shape)).reshape(shape)
        super().__init__(doubtful, places.size)
        self.axes = axes
        self.template: Template = places
        if axes:
            self.template = (pd.Series if len(axes) == 1 else pd.DataFrame)(places, *axes)

    def pairs_with(self, other: BlockRows, by_label: bool) -> bool:
        if not isinstance(other, Cells) or self.template.shape != other.template.shape:
            return False
        return not by_label or all(a.identical(b) for a, b in zip(self.axes, other.axes))
