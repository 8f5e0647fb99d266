"""Plans: which rows train and which are held out in each split. A plan knows no model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from formulacv.linalg.grams import RowSource, gram, grams_of_runs

MOST_HELD_OUT = 10**8

Total = Callable[[], np.ndarray] | None


def runs(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each start followed by the next whole numbers, `sizes` of them in all, end to end."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


class Plan(ABC):
    """Splits of `n` rows. Split k holds out `tests[bounds[k]:bounds[k + 1]]`, never nothing.

    `rounds` numbers the repeat to which each split belongs, `names` labels the splits, and
    `title` describes the whole plan.
    """

    trains_on_the_rest = False
    # Whether its rows were dealt at random; and if so, any groups (of each row) that were kept
    # whole, and any strata (of each row or group) that were spread evenly.
    is_random = False
    groups: np.ndarray | None = None
    strata: np.ndarray | None = None
    # If it is one batch of a longer loop, which counts the warnings: what a split trains on.
    batch_of: str | None = None

    def __init__(self, n: int, tests: np.ndarray, sizes: np.ndarray, title: str) -> None:
        self.n, self.tests, self.sizes, self.title = n, tests, sizes, title
        self.bounds = np.zeros(len(sizes) + 1, dtype=np.intp)
        sizes.cumsum(out=self.bounds[1:])
        self.rounds: np.ndarray | None = None
        self.names: np.ndarray | pd.Index | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def test(self, k: int) -> np.ndarray:
        return self.tests[self.bounds[k] : self.bounds[k + 1]]

    def tests_of(self, block: range) -> np.ndarray:
        return self.tests[self.bounds[block.start] : self.bounds[block.stop]]

    @property
    def leaves_one_out(self) -> bool:
        return self.trains_on_the_rest and len(self.tests) == len(self)

    @property
    def uses_every_row(self) -> bool:
        """Whether each split trains on, or holds out, all the rows, in whatever order."""
        sizes = enumerate(self.sizes)
        return self.trains_on_the_rest or all(len(self.train(k)) + m == self.n for k, m in sizes)

    @abstractmethod
    def train(self, k: int) -> np.ndarray: ...

    def counts(self, block: range) -> np.ndarray:
        """How often each row trains, with a row for each split in `block`."""
        return np.array([np.bincount(self.train(k), minlength=self.n) for k in block], np.float32)

    def training_grams(
        self, z: RowSource, block: range | None = None, total: Total = None
    ) -> np.ndarray:
        """Z'Z over the training rows of each split. `total` may supply it over all rows.

        They may come from a subtraction, so the columns of `z` should be well scaled and centred.
        """
        return np.array([gram(z, self.train(k)) for k in block or range(len(self))])

    def loses_a_level(self, codes: np.ndarray) -> np.ndarray:
        """Which splits lack, in training, some code that the rows hold."""
        levels = np.count_nonzero(np.bincount(codes))
        kept = [np.count_nonzero(np.bincount(codes[self.train(k)])) for k in range(len(self))]
        return np.array(kept) < levels


class Holdouts(Plan):
    """Each split trains on every row that it does not hold out."""

    trains_on_the_rest = True

    def train(self, k: int) -> np.ndarray:
        kept = np.ones(self.n, dtype=bool)
        kept[self.test(k)] = False
        return kept.nonzero()[0]

    def counts(self, block: range) -> np.ndarray:
        counts = np.ones((len(block), self.n), dtype=bool)
        counts[np.repeat(np.arange(len(block)), self.sizes[block]), self.tests_of(block)] = False
        return counts

    def training_grams(
        self, z: RowSource, block: range | None = None, total: Total = None
    ) -> np.ndarray:
        block = block or range(len(self))
        held_out = grams_of_runs(z, self.tests, self.bounds[block.start : block.stop + 1])
        if isinstance(self, Partition) and len(block) == len(self):
            return held_out.sum(axis=0) - held_out
        return (total() if total else gram(z)) - held_out

    def loses_a_level(self, codes: np.ndarray) -> np.ndarray:
        lost = np.zeros(len(self), dtype=bool)
        totals = np.bincount(codes)
        # Only a level that fits inside a held-out set can be lost.
        at_risk = (totals <= self.sizes.max())[codes[self.tests]].nonzero()[0]
        if len(at_risk):
            splits = np.searchsorted(self.bounds, at_risk, side="right") - 1
            pairs = splits * len(totals) + codes[self.tests[at_risk]]
            pairs, held_out = np.unique(pairs, return_counts=True)
            lost[pairs[held_out == totals[pairs % len(totals)]] // len(totals)] = True
        return lost


class Partition(Holdouts):
    """Folds that hold every row out once; `labels` numbers them from 0. An empty one is skipped."""

    def __init__(self, labels: np.ndarray) -> None:
        sizes = np.bincount(labels)
        # numpy sorts 16-bit keys by radix, in linear time.
        order = labels.astype(np.uint16 if len(sizes) < 2**16 else np.intp).argsort(kind="stable")
        super().__init__(len(labels), order, sizes[sizes > 0], "")
        self.labels = labels
        self.names = None if len(self) == len(sizes) else sizes.nonzero()[0]
        count = "Leave-one-out" if self.leaves_one_out else f"{len(self)}-fold"
        self.title = f"{count} cross-validation"


class LeaveOneOut(Partition):
    """A fold for each row, in order."""

    def __init__(self, n: int) -> None:
        title = "Leave-one-out cross-validation"
        Holdouts.__init__(self, n, np.arange(n), np.ones(n, dtype=np.intp), title)
        self.labels = self.tests


def repeated(draw: Callable[[], Partition], repeats: int) -> Plan:
    """Several partitions as one plan. Each is let go once it is copied, to spare memory."""
    first = draw()
    if repeats == 1:
        return first
    tests, sizes = np.empty((repeats, first.n), dtype=np.intp), []
    for k in range(repeats):
        partition = draw() if k else first
        tests[k] = partition.tests
        sizes.append(partition.sizes)
    title = f"{first.title}, repeated {repeats} times"
    plan = Holdouts(first.n, tests.ravel(), np.concatenate(sizes), title)
    plan.rounds = np.repeat(np.arange(repeats), list(map(len, sizes)))
    return plan


class Splits(Plan):
    """Any training and test rows."""

    def __init__(
        self, n: int, trains: Sequence[np.ndarray], tests: Sequence[np.ndarray], title: str
    ) -> None:
        super().__init__(n, np.concatenate(tests), np.array(list(map(len, tests))), title)
        self._trains = trains

    def train(self, k: int) -> np.ndarray:
        return self._trains[k]


class Windows(Plan):
    """Split k trains on the rows `order[starts[k]:stops[k]]`."""

    def __init__(
        self,
        order: np.ndarray,
        starts: np.ndarray,
        stops: np.ndarray,
        *,
        tests: np.ndarray,
        sizes: np.ndarray,
        title: str,
    ) -> None:
        super().__init__(len(order), tests, sizes, title)
        self._order, self._starts, self._stops = order, starts, stops

    def train(self, k: int) -> np.ndarray:
        return self._order[self._starts[k] : self._stops[k]]

    def counts(self, block: range) -> np.ndarray:
        places = self._order.argsort()
        return (places >= self._starts[block, None]) & (places < self._stops[block, None])

    def training_grams(
        self, z: RowSource, block: range | None = None, total: Total = None
    ) -> np.ndarray:
        block = block or range(len(self))
        starts, stops = self._starts[block], self._stops[block]
        edges = np.union1d(starts, stops)
        running = np.zeros((len(edges), z.shape[1], z.shape[1]))
        runs = grams_of_runs(z, self._order[edges[0] : edges[-1]], edges - edges[0])
        runs.cumsum(axis=0, out=running[1:])
        return running[edges.searchsorted(stops)] - running[edges.searchsorted(starts)]

    def loses_a_level(self, codes: np.ndarray) -> np.ndarray:
        lost = np.zeros(len(self), dtype=bool)
        for level in np.unique(codes):
            rows = np.flatnonzero(codes[self._order] == level)
            lost |= rows.searchsorted(self._starts) == rows.searchsorted(self._stops)
        return lost
