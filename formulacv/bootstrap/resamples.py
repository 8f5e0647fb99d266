"""Which units each replicate uses, drawn in the order that R's boot draws them."""

import copy
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from formulacv.arguments import whole_number
from formulacv.bootstrap.units import Units
from formulacv.errors import ArgumentError
from formulacv.rng.indices import permutations, with_replacement, without_replacement
from formulacv.rng.stream import Stream

MOST_REPLICATES = 10**7
MOST_INDICES = 10**8  # drawn in advance; past this, replicates are drawn one at a time
MOST_BALANCED_INDICES = 5 * 10**7
BLOCK_INDICES = 2**17  # a block of this many indices stays in cache
_SLAB_ROWS, _TILE_COLUMNS = 32, 1024


def replicate_count(R: Any) -> int:
    return whole_number("R", R, 1, MOST_REPLICATES)


def replicate_counts(R: object) -> list[int]:
    """One number of replicates, or several of which some may be zero."""
    if not isinstance(R, (list, tuple, range)) and np.ndim(R) == 0:  # type: ignore[arg-type]
        return [replicate_count(R)]
    counts = [whole_number("R", each, 0) for each in np.ravel(np.array(R, dtype=object))]
    replicate_count(sum(counts))
    return counts


class Resamples:
    """`R` resamples of `units`. Only the stream's state is kept, from which they can be redrawn.

    Antithetic resampling needs the units' `influence` to be set.
    """

    def __init__(self, units: Units, R: int, sim: str = "ordinary", simple: bool = False) -> None:
        indices = units.count * R
        if sim == "balanced" and indices > MOST_BALANCED_INDICES:
            raise ArgumentError(
                f"balanced resampling shuffles all {indices:,} indices at once, and the limit is "
                f'{MOST_BALANCED_INDICES:,}. Lower R, or use sim="ordinary".'
            )
        self.units, self.R, self.sim, self.width = units, R, sim, units.count
        self.influence: np.ndarray | None = None
        self.predictions: np.ndarray | None = None
        self.too_many = indices > MOST_INDICES and not simple
        self.simple = simple or self.too_many
        # The stream before replicate 0, and before any other that follows a statistic's own draws.
        self._restarts: dict[int, Stream] = {}

    def notes(self) -> tuple[str, ...]:
        """What a printout should say about these resamples."""
        units, notes = self.units, []
        if units.clusters is not None:
            notes.append(f"Resampling {units.count} clusters")
        if self.too_many:
            notes.append(
                f"Drawn replicate by replicate, as by R's simple=TRUE: {units.count * self.R:,} "
                f"indices are over the limit of {MOST_INDICES:,}"
            )
        return tuple(notes)

    def draw(self, stream: Stream) -> "Draws":
        """Draw the resamples from `stream`: now, or as they are asked for if `simple`."""
        if self.simple:
            return Draws(self.R, one_by_one=self._one_by_one(stream, replaying=False))
        self._restarts[0] = copy.copy(stream)
        return Draws(self.R, table=self._table(stream, self.R))

    def again(self) -> "Draws":
        """The resamples that `draw` gave."""
        stream = copy.copy(self._restarts[0])
        if self.simple:
            return Draws(self.R, one_by_one=self._one_by_one(stream, replaying=True))
        return Draws(self.R, table=self._table(stream, self.R))

    def _one_by_one(self, stream: Stream, replaying: bool) -> Iterator[np.ndarray]:
        step, left_at = 2 if self.sim == "antithetic" else 1, -1
        for replicate in range(0, self.R, step):
            if replaying and replicate in self._restarts:
                stream = copy.copy(self._restarts[replicate])
            elif not replaying and stream.drawn != left_at:
                self._restarts[replicate] = copy.copy(stream)
            table = self._table(stream, min(step, self.R - replicate), replicate)
            left_at = stream.drawn
            yield from table.astype(np.intp)

    def _table(self, stream: Stream, R: int, first: int = 0) -> np.ndarray:
        """`R` resamples from number `first`, one a row, in the smallest type that will do."""
        dtype = np.min_scalar_type(self.units.count)
        if not self.units.stratified:
            return self._within(stream, np.arange(self.units.count), R, dtype)
        table = np.empty((self.units.count, R), dtype=dtype)
        for members in self.units.members:
            if len(members) == 1:
                table[members] = members
            else:
                table[members] = members.astype(dtype)[self._within(stream, members, R, dtype).T]
        return table.T

    def _within(self, stream: Stream, members: np.ndarray, R: int, dtype: Any) -> np.ndarray:
        n = len(members)
        if self.sim == "ordinary":
            return column_by_column(stream, n, R, n, dtype)
        if self.sim == "balanced":
            return (without_replacement(stream, n * R, n * R) % n).astype(dtype).reshape(R, n)
        if self.sim == "permutation":
            return permutations(stream, n, R, dtype)
        assert self.influence is not None
        order = np.argsort(self.influence[members], kind="stable")
        opposite = np.empty(n, dtype=dtype)
        opposite[order] = order[::-1]
        half = column_by_column(stream, n, R // 2, n, dtype)
        return np.vstack([half, opposite[half], column_by_column(stream, n, R % 2, n, dtype)])


def column_by_column(stream: Stream, n: int, rows: int, columns: int, dtype: Any) -> np.ndarray:
    """A table of positions below `n`, filled as R fills a matrix."""
    return with_replacement(stream, n, rows * columns, dtype).reshape(columns, rows).T


class Draws:
    """What `R` replicates are given: rows of a table, or made one by one or a block at a time."""

    def __init__(
        self,
        R: int,
        table: np.ndarray | None = None,
        one_by_one: Iterator[Any] | None = None,
        in_blocks: Callable[[int], np.ndarray] | None = None,
        expand: Callable[[np.ndarray], np.ndarray] = lambda rows: rows.astype(np.intp, order="C"),
    ) -> None:
        self.R, self._table, self._one_by_one, self._expand = R, table, one_by_one, expand
        self._in_blocks = in_blocks

    def blocks(self, size: int, compact: bool = False) -> Iterator[tuple[int, Any]]:
        """Counts and blocks. A block made one by one is lazy: use it up before the next.

        With `compact`, rows of a table come as they are stored.
        """
        slab_size = size if compact else size * -(-_SLAB_ROWS // size)
        for start in range(0, self.R, size):
            count = min(size, self.R - start)
            if self._table is not None:
                if not (within := start % slab_size):
                    slab = self._table[start : start + slab_size]
                    slab = _row_by_row(slab) if slab_size > size else slab
                rows = slab[within : within + size]
                yield count, rows if compact else self._expand(rows)
            elif self._in_blocks is not None:
                yield count, self._in_blocks(count)
            else:
                assert self._one_by_one is not None
                yield count, islice(self._one_by_one, count)

    def arrays(self, size: int) -> Iterator[tuple[int, np.ndarray]]:
        """Counts and blocks, each an array with one replicate a row."""
        for count, block in self.blocks(size):
            yield count, as_block(block)


def _row_by_row(slab: np.ndarray) -> np.ndarray:
    """Rows of a table in C's order. In R's, a lone long row would miss the cache at every cell."""
    if slab.ndim != 2 or slab.flags.c_contiguous:
        return slab
    ordered = np.empty(slab.shape, slab.dtype)
    for start in range(0, slab.shape[1], _TILE_COLUMNS):
        tile = slice(start, start + _TILE_COLUMNS)
        ordered[:, tile] = slab[:, tile].copy(order="F")
    return ordered


def as_block(draws: Iterable[Any]) -> np.ndarray:
    """Draws of one length, as the rows of an array."""
    return draws if isinstance(draws, np.ndarray) else np.array(list(draws))


def block_size(n: int, indices: int = BLOCK_INDICES) -> int:
    """How many resamples of `n` rows make a block."""
    return max(1, indices // n)
