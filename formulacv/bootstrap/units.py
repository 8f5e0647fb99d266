"""What is resampled: rows or whole clusters, within strata."""

from functools import cached_property

import numpy as np

from formulacv.errors import DataError

_CELLS_AT_ONCE = 2**13


class Units:
    """The `count` units that a resample draws from, given each row's stratum and cluster codes."""

    def __init__(
        self, n: int, strata: np.ndarray | None = None, clusters: np.ndarray | None = None
    ) -> None:
        self.n, self.clusters = n, clusters
        self.count = n if clusters is None else int(clusters.max()) + 1
        self.row_strata = np.zeros(n, dtype=np.intp) if strata is None else strata
        self.strata = self.row_strata
        if clusters is not None:
            if self.count < 2:
                raise DataError("cluster has one value only. Resampling needs several clusters.")
            self.strata = np.empty(self.count, dtype=np.intp)
            self.strata[clusters] = self.row_strata
            if (self.strata[clusters] != self.row_strata).any():
                raise DataError(
                    "a cluster has rows in more than one stratum. Clusters are drawn whole, so "
                    "give every row of a cluster the same value of strata."
                )
        self.stratum_sizes = np.bincount(self.strata)
        self.stratified = len(self.stratum_sizes) > 1

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The units of each stratum."""
        order = np.argsort(self.strata, kind="stable")
        return np.split(order, np.cumsum(self.stratum_sizes)[:-1])

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows sorted by cluster, with each cluster's end and size among them."""
        assert self.clusters is not None
        sizes = np.bincount(self.clusters)
        return np.argsort(self.clusters, kind="stable"), np.cumsum(sizes), sizes

    def sizes(self, drawn: np.ndarray) -> np.ndarray:
        """How many rows each drawn cluster has."""
        return self._layout[2][drawn]

    def rows(self, drawn: np.ndarray) -> np.ndarray:
        """The rows of the drawn units, in the order drawn."""
        if self.clusters is None:
            return drawn
        order, ends, _ = self._layout
        sizes = self.sizes(drawn)
        return order[np.arange(sizes.sum()) + np.repeat(ends[drawn] - np.cumsum(sizes), sizes)]

    def counts(self, drawn: np.ndarray, dtype: type = np.intp) -> np.ndarray:
        """How often each unit is drawn, in one resample or in each row of a block."""
        if drawn.ndim == 1:
            return np.bincount(drawn, minlength=self.count).astype(dtype, copy=False)
        counts: np.ndarray = np.empty((len(drawn), self.count), dtype=dtype)
        # Small pieces stay in cache, and in memory that the allocator already holds.
        step = max(1, _CELLS_AT_ONCE // self.count)
        starts = np.arange(step)[:, None] * self.count
        for first in range(0, len(drawn), step):
            part = counts[first : first + step]
            cells = drawn[first : first + step].astype(np.intp, order="C")
            cells += starts[: len(part)]
            part.ravel()[:] = np.bincount(cells.ravel(), minlength=part.size)
        return counts

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Give each row its unit's value, along the last axis."""
        return values if self.clusters is None else values[..., self.clusters]

    def weights(self, counts: np.ndarray) -> np.ndarray:
        """Row weights in proportion to the units' counts, summing to one in each stratum."""
        frequencies = self.by_row(counts)
        if not self.stratified:
            return frequencies / frequencies.sum(axis=-1, keepdims=True)
        totals = np.array([np.bincount(self.row_strata, row) for row in np.atleast_2d(frequencies)])
        return frequencies / totals[:, self.row_strata].reshape(frequencies.shape)
