"""Least squares on group effects, without a matrix of their dummies.

With one set of groups, each effect is a mean. With units and years, a unit's effect is its mean
less the average of its years' effects. Putting that into the years' equations leaves a small system
for the years alone (the Schur complement), which needs only the table of units by years. Conjugate
gradients solve it in one step if the panel is balanced, and in a few if its groups are well mixed.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from formulacv.errors import FitError
from formulacv.linalg.least_squares import row_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# What the effects may still explain, relative to a column's length within the largest groups.
_TOLERANCE = 1e-12
_ROUNDING = 1e-14  # and the least that can be asked, relative to its whole length


class Absorption:
    """The effects of one or more sets of `groups`, each a code from 0 for every row.

    Effects are stacked, one set after another. A code that no row has gets the effect 0.
    """

    def __init__(self, groups: Sequence[np.ndarray], weights: np.ndarray | None = None) -> None:
        from scipy.sparse import csr_array

        self.groups, self._weights, n = groups, weights, len(groups[0])
        self.totals = [np.bincount(codes, weights) for codes in groups]
        edges = [0, *accumulate(map(len, self.totals))]
        self.runs = list(map(slice, edges, edges[1:]))
        self._cells = np.empty((n, len(groups)), np.int32)
        for k, codes in enumerate(groups):
            np.add(codes, edges[k], out=self._cells[:, k], casting="unsafe")
        starts = np.arange(0, self._cells.size + 1, len(groups), dtype=np.int32)
        self._members = csr_array(
            (np.ones(self._cells.size), self._cells.ravel(), starts), (n, edges[-1])
        )
        totals = np.concatenate(self.totals)[:, None]
        self._inverse_totals = np.divide(1, totals, out=np.zeros(totals.shape), where=totals > 0)
        self._largest = int(np.argmax(list(map(len, self.totals))))

    @property
    def levels(self) -> list[int]:
        """How many groups of each set have rows."""
        return [int(np.count_nonzero(totals)) for totals in self.totals]

    @property
    def rank(self) -> int:
        """The degrees of freedom that fixest and plm count: the sets share only an intercept."""
        return sum(self.levels) - len(self.groups) + 1

    def _table(self, first: Sequence[int], second: Sequence[int]) -> "csr_array":
        """The weight that each group of the `first` sets shares with each of the `second`."""
        from scipy.sparse import coo_array

        pairs = [(j, k) for j in first for k in second if j != k]
        rows, columns = (np.concatenate([self._cells[:, k] for k in side]) for side in zip(*pairs))
        weights = (
            np.ones(len(rows)) if self._weights is None else np.tile(self._weights, len(pairs))
        )
        return coo_array((weights, (rows, columns)), shape=(self.runs[-1].stop,) * 2).tocsr()

    @cached_property
    def _system(self) -> tuple[np.ndarray, "csr_array", "csr_array | None"]:
        """The places of the smaller sets' effects; their table with the largest, and among them."""
        others = [k for k in range(len(self.groups)) if k != self._largest]
        places = np.concatenate([np.r_[self.runs[k]] for k in others])
        table = self._table([self._largest], others)[self.runs[self._largest]]
        among = self._table(others, others)[places][:, places] if len(others) > 1 else None
        return places, table[:, places], among

    def effects(self, columns: np.ndarray) -> np.ndarray:
        """One solution for each of `columns`, which are best centred first."""
        weighted = columns if self._weights is None else columns * self._weights[:, None]
        sums, largest = self._members.T @ weighted, self.runs[self._largest]
        effects = sums * self._inverse_totals
        if len(self.groups) > 1:
            squares = np.einsum("ij,ij->j", weighted, columns)
            within = squares - np.einsum("ij,ij->j", sums[largest], effects[largest])
            places, table, _ = self._system
            enough = np.maximum(_TOLERANCE**2 * within, _ROUNDING**2 * squares)
            effects[places] = self._solved(sums[places] - table.T @ effects[largest], enough)
            effects[largest] -= table @ effects[places] * self._inverse_totals[largest]
        return effects

    def _solved(self, residual: np.ndarray, enough: np.ndarray) -> np.ndarray:
        """Conjugate gradients for all columns side by side, each stopping in its own time."""
        places, table, among = self._system
        totals, scale = np.concatenate(self.totals)[places, None], self._inverse_totals[places]
        shares, transposed = self._inverse_totals[self.runs[self._largest]], table.T
        solution, direction = np.zeros_like(residual), residual * scale
        size = (residual * direction).sum(axis=0)
        for _ in range(10 * len(places) + 100):
            if not (going := size > enough).any():
                return solution
            image = totals * direction - transposed @ (table @ direction * shares)
            if among is not None:
                image += among @ direction
            step = going * size / np.where(going, (direction * image).sum(axis=0), 1)
            solution += step * direction
            residual -= step * image
            size, before = (residual * residual * scale).sum(axis=0), size
            direction = residual * scale + going * size / np.where(going, before, 1) * direction
        raise FitError(
            "the fixed effects did not converge. Drop a set of them, or extreme weights."
        )

    def subtract(self, effects: np.ndarray, columns: np.ndarray) -> None:
        """Take each row's effects from `columns`, in place."""
        for rows in row_blocks(*columns.shape):
            for places in self._cells[rows].T:
                columns[rows] -= effects.take(places, axis=0)

    def islands(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Label the groups of set 0 and of set k by which of them share rows, even remotely.

        Within each island, a constant can move from one set's effects to the other's.
        """
        from scipy.sparse.csgraph import connected_components

        labels = connected_components(self._table([0], [k]), directed=False)[1]
        return labels[self.runs[0]], labels[self.runs[k]]


def projection(absorption: Absorption, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The part of some columns, already multiplied by root `weights`, that the effects explain."""
    roots, explained = np.sqrt(weights)[:, None], np.zeros(columns.shape)
    absorption.subtract(-absorption.effects(columns / roots), explained)
    return explained * roots


def without_singletons(groups: Sequence[np.ndarray], kept: np.ndarray | None) -> np.ndarray | None:
    """Which of the rows `kept` (`None` for all) remain once no group has a single row."""
    while True:
        counts = [np.bincount(codes, kept) for codes in groups]
        if not any((each == 1).any() for each in counts):
            return kept
        shared = np.logical_and.reduce([each[codes] > 1 for each, codes in zip(counts, groups)])
        kept = shared if kept is None else kept & shared
