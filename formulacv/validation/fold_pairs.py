"""The splits of nested cross-validation: each fold held out alone, and then each pair of folds.

The model that lacks folds 2 and 7 serves twice. It predicts fold 2 in the cross-validation that
sets fold 7 aside, and fold 7 in the one that sets fold 2 aside. So ten folds need 55 fits, not 100.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from formulacv.core.plans import Holdouts, Plan, Total, runs
from formulacv.linalg.grams import RowSource, grams_of_runs
from formulacv.rng.stream import Stream
from formulacv.validation.folds import Dealer


def dealt(dealer: Dealer, stream: Stream, K: int, repeats: int) -> np.ndarray:
    """Each unit's fold in several repeats. With no draws of R's to match, sorting is quickest."""
    keys = stream.words(repeats * dealer.units).reshape(repeats, -1).astype(np.int64)
    order = (keys if dealer.strata is None else keys + (dealer.strata << 32)).argsort(axis=1)
    labels = np.empty(order.shape, np.uint8)
    np.put_along_axis(labels, order, np.arange(dealer.units) % K, axis=1)
    return labels


class FoldPairs(Holdouts):
    """The splits of some repeats, given `labels`: each row's fold in each.

    A repeat's held-out rows come in K squared pieces of one fold each: first the K folds alone,
    and then the two folds of each pair. `pieces` has their sizes, with a row for each repeat.
    """

    batch_of = "the rows outside one or two folds of a nested cross-validation"

    def __init__(self, labels: np.ndarray, K: int) -> None:
        self.pairs = np.array(list(combinations(range(K), 2)))
        self._order = labels.argsort(axis=1, kind="stable").ravel()
        fold_sizes = np.array([np.bincount(each, minlength=K) for each in labels])
        self._edges = np.append(0, fold_sizes.cumsum())
        fold_of_piece = np.append(np.arange(K), self.pairs)
        self.pieces = fold_sizes[:, fold_of_piece]
        starts = self._edges[:-1].reshape(-1, K)[:, fold_of_piece]
        tests = self._order[runs(starts.ravel(), self.pieces.ravel())]
        sizes = np.hstack([fold_sizes, fold_sizes[:, self.pairs].sum(axis=2)])
        super().__init__(labels.shape[1], tests, sizes.ravel(), "Nested cross-validation")
        self._K, self._splits_in_a_repeat = K, sizes.shape[1]

    def parts(self, most_rows: int) -> Iterator[tuple[Plan, np.ndarray]]:
        """The plan or, if one repeat is too large, K splits at a time; with the pieces' bounds."""
        bounds = np.append(0, self.pieces.cumsum())
        if len(self.tests) <= most_rows or len(self.pieces) > 1:
            yield self, bounds
            return
        for start in range(0, len(self), self._K):
            block = range(start, min(start + self._K, len(self)))
            part = Holdouts(self.n, self.tests_of(block), self.sizes[block], self.title)
            part.batch_of = self.batch_of
            low, high = self.bounds[[block.start, block.stop]]
            yield part, bounds[(low <= bounds) & (bounds <= high)] - low

    def training_grams(
        self, z: RowSource, block: range | None = None, total: Total = None
    ) -> np.ndarray:
        block, K, each = block or range(len(self)), self._K, self._splits_in_a_repeat
        first, last = block.start // each, (block.stop - 1) // each + 1
        rows = z[:] if last > first + 1 else z  # computed once for all the repeats
        of_folds = grams_of_runs(rows, self._order, self._edges[first * K : last * K + 1])
        trains_on = 1 - np.vstack([np.eye(K), np.eye(K)[self.pairs].sum(axis=1)])
        grams = trains_on @ of_folds.reshape(last - first, K, -1)
        return grams.reshape(-1, z.shape[1], z.shape[1])[block.start - first * each :][: len(block)]
