"""Positions drawn with unequal probabilities, in the order that R draws them."""

import numpy as np

from formulacv.rng.stream import Stream

_WORTH_AN_ALIAS_TABLE = 200
_CHUNK = 1 << 14  # draws at a time: the work stays in cache


class Urn:
    """Draws with replacement, from tables that are built once for the weights."""

    def __init__(self, weights: np.ndarray) -> None:
        chances = weights / np.cumsum(weights)[-1]
        self._aliased = (len(chances) * chances > 0.1).sum() > _WORTH_AN_ALIAS_TABLE
        if self._aliased:
            self._shares, self._positions = _alias_table(chances)
        else:
            self._positions = _heap_order(chances.tolist())
            self._shares = np.cumsum(chances[self._positions])[:-1]

    def draw(self, stream: Stream, size: int) -> np.ndarray:
        if not self._aliased:
            return self._positions[np.searchsorted(self._shares, stream.uniforms(size))]
        drawn = np.empty(size, dtype=np.intp)
        for start in range(0, size, _CHUNK):
            cells, tosses = _cells_and_tosses(stream, len(self._shares), min(_CHUNK, size - start))
            kept = tosses < self._shares[cells]
            drawn[start : start + _CHUNK] = np.where(kept, cells, self._positions[cells])
        return drawn


def weighted(stream: Stream, weights: np.ndarray, size: int, replace: bool) -> np.ndarray:
    """`size` positions, each with a chance in proportion to its weight."""
    if replace:
        return Urn(weights).draw(stream, size)
    chances = weights / np.cumsum(weights)[-1]
    order = _heap_order(chances.tolist())
    chances = chances[order]
    uniforms = stream.uniforms(size)
    drawn = np.empty(size, dtype=np.intp)
    total = 1.0
    for turn, uniform in enumerate(uniforms):
        pick = np.searchsorted(np.cumsum(chances)[:-1], total * uniform)
        drawn[turn] = order[pick]
        total -= chances[pick]
        order, chances = np.delete(order, pick), np.delete(chances, pick)
    return drawn


def _heap_order(values: list[float]) -> np.ndarray:
    """Positions from largest value to smallest, with ties where heapsort leaves them, as in R."""
    heap = list(range(len(values)))

    def sink(slot: int, end: int) -> None:
        while (child := 2 * slot + 1) < end:
            if child + 1 < end and values[heap[child]] > values[heap[child + 1]]:
                child += 1
            if values[heap[slot]] <= values[heap[child]]:
                return
            heap[slot], heap[child] = heap[child], heap[slot]
            slot = child

    for slot in reversed(range(len(heap) // 2)):
        sink(slot, len(heap))
    for end in reversed(range(1, len(heap))):
        heap[0], heap[end] = heap[end], heap[0]
        sink(0, end)
    return np.array(heap, dtype=np.intp)


def _alias_table(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walker's method: each cell keeps its own share, and is topped up from one large cell."""
    n = len(chances)
    scaled = chances * n
    queue = np.flatnonzero(scaled < 1).tolist()
    donors = np.flatnonzero(scaled >= 1).tolist()
    shares, alias = scaled.tolist(), np.arange(n)
    for cell in queue:
        if not donors:
            break
        alias[cell] = donor = donors[-1]
        shares[donor] += shares[cell] - 1
        if shares[donor] < 1:
            queue.append(donors.pop())
    return np.array(shares), alias


def _cells_and_tosses(stream: Stream, n: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Equally likely cells, each of which is followed in the stream by its toss."""
    if stream.rounding:
        cells, tosses = np.divmod(stream.uniforms(size) * n, 1)
        return cells.astype(np.intp), tosses
    bits = (n - 1).bit_length()
    width = bits // 16 + 1  # the words in one try
    words = np.empty(0, dtype=np.uint32)
    starts = np.empty(0, dtype=np.intp)
    while len(starts) < size:
        words = np.append(words, stream.words(int(size * (width * 2**bits / n + 1) * 1.05) + 32))
        halves = words >> 16
        tries = halves[:-1] if width == 1 else (halves[:-2] << 16) | halves[1:-1]
        tries &= (1 << bits) - 1
        starts = _accepted_tries(tries < n, width)[:size]
    stream.give_back(words[starts[-1] + width + 1 :])
    return tries[starts].astype(np.intp), words[starts + width] * 2.0**-32


def _accepted_tries(fits: np.ndarray, width: int) -> np.ndarray:
    """Where the accepted tries begin, given whether one that began at each word would fit."""
    if width == 1:
        # A try begins after each word that does not fit; from there, tries and tosses alternate.
        places = np.arange(len(fits), dtype=np.int32)
        since = places - np.maximum.accumulate((places + 1) * ~fits)
        return np.flatnonzero(fits & (since & 1 == 0))
    starts, place, would_fit = [], 0, fits.tolist()
    while place < len(would_fit):
        if would_fit[place]:
            starts.append(place)
            place += 1
        place += width
    return np.array(starts, dtype=np.intp)
