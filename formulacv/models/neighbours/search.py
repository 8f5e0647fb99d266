"""Finds each row's nearest training rows, for every k at once, with R's rule for ties.

Rows as far away as the k-th nearest vote too, and so do those whose squared distance is within
0.01% of it. With k = 2 and squared distances 1, 4, 4, 4.0001 and 9, four rows vote.

A quick search proposes a few more rows than the largest k needs, with a bound below which no other
row lies. Their distances are then computed exactly. If the bound leaves room for another tie, that
row is searched again, for more neighbours.
"""

from bisect import insort
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.spatial import KDTree

_NEAR_TIE = 1 + 1e-4
_CELLS_AT_ONCE = 2**19
_FEW_QUERIES = 40  # too few to repay the building of a tree


class Votes(NamedTuple):
    """The `sums` of the voters' targets, as rows x k x targets, and how many `voters` there are.

    A row is `fragile` if, for some k, its votes could turn on the last digit of a distance.
    """

    sums: np.ndarray
    voters: np.ndarray
    fragile: np.ndarray


class _Queries(NamedTuple):
    """Rows to find neighbours for.

    Each may have a training row of its `own` to pass over, and `weights` on its squared gaps.
    """

    x: np.ndarray
    own: np.ndarray | None
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "_Queries":
        return _Queries(*(None if each is None else each[rows] for each in self))  # type: ignore[arg-type]


class Search:
    """Training rows `x`, each with `targets` to vote with: its response, or its class's dummies."""

    def __init__(self, x: np.ndarray, targets: np.ndarray) -> None:
        self.x, self._targets = x, targets

    def votes(
        self,
        x: np.ndarray,
        ks: np.ndarray,
        own: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Votes:
        """The votes for the rows `x` at each of the ascending `ks`; see `_Queries` for the rest."""
        (n, _), queries, outputs = self.x.shape, _Queries(x, own, weights), self._targets.shape[1]
        shape = len(x), len(ks)
        found = Votes(np.empty((*shape, outputs)), np.empty(shape, np.intp), np.empty(len(x), bool))
        pending, wanted, again = np.arange(len(x)), int(ks[-1]) + 2 + (own is not None), False
        while len(pending):
            propose = self._proposer(len(pending), wanted, again)
            step = max(_CELLS_AT_ONCE // ((wanted if propose else n) * outputs), 1)
            unsettled = []
            for start in range(0, len(pending), step):
                rows = pending[start : start + step]
                part = queries.take(rows)
                near, distances, bound = self._nearest(part, wanted, propose)
                settled = distances[:, ks[-1] - 1] * _NEAR_TIE < bound
                if not settled.all():
                    unsettled.append(rows[~settled])
                    rows, part = rows[settled], part.take(settled)
                    near, distances = near[settled], distances[settled]
                for whole, values in zip(found, self._tally(part, near, distances, ks)):
                    whole[rows] = values
            pending, wanted, again = np.concatenate([pending[:0], *unsettled]), 4 * wanted, True
        return found

    def _proposer(self, queries: int, wanted: int, again: bool) -> "_Proposer | None":
        """The quickest search; `None` if that is to compute every distance."""
        n, width = self.x.shape
        if 2 * wanted > n or queries <= 2:
            return None
        # A tree must look at more of the rows with each dimension.
        if queries > _FEW_QUERIES and 2.0 ** min(width, 60) * 8 * np.sqrt(wanted) < n:
            return self._by_tree
        return lambda x, wanted: self._by_products(x, wanted, np.float64 if again else np.float32)

    def _nearest(
        self, queries: _Queries, wanted: int, propose: "_Proposer | None"
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some near rows in order, their squared distances, and a bound below all others'."""
        if propose is not None:
            near, bound = propose(queries.x, wanted)
            bound *= (1 - 1e-9) * (1 if queries.weights is None else queries.weights.min(axis=1))
            distances = self._distances(queries, near)
        elif wanted < len(self.x):
            distances = self._distances(queries)
            near = distances.argpartition(wanted - 1, axis=1)[:, :wanted]
            distances = np.take_along_axis(distances, near, axis=1)
            bound = distances[:, -1]
        else:
            distances, bound = self._distances(queries), np.full(len(queries.x), np.inf)
            near = np.broadcast_to(np.arange(len(self.x)), distances.shape)
        order = distances.argsort(axis=1, kind="stable")
        return np.take_along_axis(near, order, 1), np.take_along_axis(distances, order, 1), bound

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.x.T)

    def _distances(self, queries: _Queries, near: np.ndarray | None = None) -> np.ndarray:
        """Squared distances to the rows `near`, or to all, summed in R's order for equal ties."""
        total = np.zeros((len(queries.x), len(self.x)) if near is None else near.shape)
        for position, column in enumerate(self._columns):
            gaps = (column if near is None else column.take(near)) - queries.x[:, position, None]
            gaps *= gaps
            total += gaps if queries.weights is None else gaps * queries.weights[:, position, None]
        if queries.own is not None:
            rows = np.arange(len(self.x)) if near is None else near
            total[rows == queries.own[:, None]] = np.inf
        return total

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self.x, leafsize=24, balanced_tree=False)

    def _by_tree(self, x: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
        distances, near = self._tree.query(x, wanted)
        return near, distances[:, -1] ** 2

    def _by_products(
        self, x: np.ndarray, wanted: int, kind: type[np.floating]
    ) -> tuple[np.ndarray, np.ndarray]:
        """By |a - b|² = |a|² + |b|² - 2 a'b, less the most that rounding could have added."""
        (n, width), centre = self.x.shape, self._columns.mean(axis=1)
        theirs, ours = self._columns - centre[:, None], x - centre
        unit = max(np.abs(theirs).max(), np.abs(ours).max(), 1e-150)
        theirs, ours = theirs / unit, ours / unit
        trusted = 1 - 2 * (width + 4) * float(np.finfo(kind).eps)
        # The rows go in bundles, and only the bundles with the nearest members are opened.
        size = max(int(np.sqrt(n / wanted) / 2), 1)
        bundles = -(-n // size)
        right = np.zeros((width + 1, size * bundles), kind)
        right[:-1, :n], right[-1, n:] = -2 * theirs, 8 * width  # the filling is beyond any row
        right[-1, :n] = trusted * np.einsum("ij,ij->j", theirs, theirs)
        left = np.column_stack([ours, np.ones(len(x))]).astype(kind)
        near, bound = np.empty((len(x), wanted), np.intp), np.empty(len(x))
        step = max(_CELLS_AT_ONCE // n, 16)
        for start in range(0, len(x), step):
            rows = slice(start, start + step)
            scores = left[rows] @ right
            least = scores.reshape(-1, size, bundles).min(axis=1)
            opened = least.argpartition(wanted - 1, axis=1)[:, None, :wanted]
            members = (opened + bundles * np.arange(size)[:, None]).reshape(len(scores), -1)
            scores = np.take_along_axis(scores, members, axis=1)
            best = scores.argpartition(wanted - 1, axis=1)[:, :wanted]
            near[rows] = np.take_along_axis(members, best, axis=1)
            bound[rows] = np.take_along_axis(scores, best[:, -1:], axis=1)[:, 0]
        bound += trusted * np.einsum("ij,ij->i", ours, ours) - 1e-35
        return near, bound * unit**2

    def _tally(
        self, queries: _Queries, near: np.ndarray, distances: np.ndarray, ks: np.ndarray
    ) -> Votes:
        voters = _count_within(distances, ks)
        (count, length), targets = near.shape, self._targets.take(near, axis=0)
        starts = np.arange(count)[:, None] * length
        sums = targets.cumsum(axis=1).reshape(-1, targets.shape[2]).take(starts + voters - 1, 0)
        fragile = np.zeros(count, bool)
        # R's short list can drop a voter only from so large a crowd, and never one at distance 0.
        # That matters if the crowd disagrees.
        rows, places = np.nonzero((voters >= 2 * ks) & (distances[:, ks - 1] > 0))
        crowd = voters[rows, places]
        disagree = (sums[rows, places] != crowd[:, None] * targets[rows, 0]).any(axis=1)
        fragile[rows[disagree]] = True
        uneven = distances[rows, crowd - 1] > distances[rows, ks[places] - 1]
        for row, place in zip(rows[disagree & uneven], places[disagree & uneven]):
            listed = _short_list(self._distances(queries.take(row[None]))[0], int(ks[place]))
            sums[row, place], voters[row, place] = self._targets[listed].sum(axis=0), len(listed)
        return Votes(sums, voters, fragile)


_Proposer = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def _count_within(distances: np.ndarray, ks: np.ndarray) -> np.ndarray:
    """How many of each row's ascending distances tie with its k-th or are less, as rows x k."""
    counts, length = np.tile(ks, (len(distances), 1)), distances.shape[1]
    limits = distances[:, ks - 1] * _NEAR_TIE
    rows, places = np.nonzero(distances[:, ks.clip(max=length - 1)] <= limits)
    # A binary search, for all the ties at once.
    found, limit = ks[places], limits[rows, places]
    for power in reversed(range(length.bit_length() if len(rows) else 0)):
        further = np.minimum(found + 2**power, length)
        found = np.where(distances[rows, further - 1] <= limit, further, found)
    counts[rows, places] = found
    return counts


def _short_list(distances: np.ndarray, k: int) -> list[int]:
    """The rows that vote in R, where near ties are too many for all to be heard.

    R meets the rows in order, and keeps the nearest 2k - 1 so far. The list grows only to keep a
    row that ties exactly with its k-th, so whether a near tie stays depends on the rows before it.
    """
    listed: list[tuple[float, int]] = []
    room, limit, start = 2 * k - 1, float(np.finfo(float).max), 0
    while start < len(distances):  # in ever longer runs, of which ever fewer rows come near
        run = distances[start : 2 * start + 4 * k]
        close = np.flatnonzero(run <= limit)
        for entry in zip(run[close].tolist(), (start + close).tolist()):
            if entry[0] <= limit:
                insort(listed, entry)
                if len(listed) > room and listed[-1][0] > listed[k - 1][0]:
                    listed.pop()
                room = max(room, len(listed))
                limit = listed[k - 1][0] * _NEAR_TIE if len(listed) >= k else limit
        start += len(run)
    return [row for distance, row in listed if distance <= limit]
