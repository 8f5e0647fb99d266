"""Positions drawn with unequal probabilities, in the order that R draws them."""

import numpy as np

from formulacv.rng.indices import with_replacement
from formulacv.rng.stream import Stream

_WORTH_AN_ALIAS_TABLE = 200


def weighted(stream: Stream, weights: np.ndarray, size: int, replace: bool) -> np.ndarray:
    """`size` positions, each with a chance in proportion to its weight."""
    chances = weights / np.cumsum(weights)[-1]
    if replace and (len(chances) * chances > 0.1).sum() > _WORTH_AN_ALIAS_TABLE:
        return _by_alias_table(stream, chances, size)
    order = _heap_order(chances.tolist())
    chances = chances[order]
    uniforms = stream.uniforms(size)
    if replace:
        return order[np.searchsorted(np.cumsum(chances)[:-1], uniforms)]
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


def _by_alias_table(stream: Stream, chances: np.ndarray, size: int) -> np.ndarray:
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
    if stream.rounding:
        cells, tosses = np.divmod(stream.uniforms(size) * n, 1)
    else:
        # Each cell is followed in the stream by its toss, so the draws cannot be batched.
        pairs = [(with_replacement(stream, n, 1), stream.uniforms(1)) for _ in range(size)]
        cells, tosses = np.array(pairs)[:, :, 0].T
    cells = cells.astype(np.intp)
    return np.where(tosses < np.array(shares)[cells], cells, alias[cells])
