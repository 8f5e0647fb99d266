"""Equally likely positions, drawn from a stream exactly as R's `sample` draws them."""

from typing import Any

import numpy as np

from formulacv.compiled import compiled
from formulacv.rng.stream import Stream

_CHUNK = 1 << 16  # tries at a time: the work stays in cache
_WORTH_COMPILING = 30_000
_FEW = 24  # plain Python draws up to this many sooner than numpy
_SPARSE_POOL = 10_000_000  # R redraws duplicates beyond this size instead of keeping a pool


def with_replacement(stream: Stream, n: int, size: int, dtype: Any = np.intp) -> np.ndarray:
    """`size` independent positions below `n`."""
    if size <= _FEW and n <= 2**15 and not stream.rounding:
        return np.array(_few_with_replacement(stream, n, size), dtype=dtype)
    drawn = np.empty(size, dtype=dtype)
    if stream.rounding:
        for start in range(0, size, _CHUNK):
            drawn[start : start + _CHUNK] = n * stream.uniforms(min(_CHUNK, size - start))
        return drawn
    bits = (n - 1).bit_length()
    words_per_try = bits // 16 + 1
    wide_enough = np.uint16 if bits < 16 else np.uint32 if bits < 32 else np.uint64
    filled = 0
    while filled < size:
        needed = size - filled
        tries = min(_CHUNK, int(needed * 2**bits / n * 1.1) + 16)
        words = stream.words(tries * words_per_try)
        halves = words >> 16
        values = halves[::words_per_try].astype(wide_enough, copy=False)
        for part in range(1, words_per_try):
            values = (values << 16) | halves[part::words_per_try]
        values &= (1 << bits) - 1
        accepted = (values < n).nonzero()[0][:needed]
        drawn[filled : filled + len(accepted)] = values.take(accepted, mode="wrap")
        filled += len(accepted)
        if filled == size:
            stream.give_back(words[(accepted[-1] + 1) * words_per_try :])
    return drawn


def _few_with_replacement(stream: Stream, n: int, size: int) -> list[int]:
    """Each try takes one word, so asking for as many as are lacking never takes too many."""
    mask = (1 << (n - 1).bit_length()) - 1
    drawn: list[int] = []
    while lacking := size - len(drawn):
        for word in stream.words(lacking).tolist():
            if (position := word >> 16 & mask) < n:
                drawn.append(position)
    return drawn


def permutations(stream: Stream, n: int, count: int, dtype: Any = np.intp) -> np.ndarray:
    """`count` permutations of the positions below `n`, one a row."""
    drawn = np.empty((count, n), dtype=dtype)
    for row in drawn:
        row[:] = without_replacement(stream, n, n, times=count)
    return drawn


def without_replacement(stream: Stream, n: int, size: int, times: int = 1) -> np.ndarray:
    """`size` different positions below `n`, in the order drawn; `times` such draws are planned."""
    if n > _SPARSE_POOL and size <= n / 2:
        seen: dict[int, None] = {}
        while len(seen) < size:
            seen.update(dict.fromkeys(with_replacement(stream, n, size - len(seen)).tolist()))
        return np.fromiter(seen, dtype=np.intp, count=size)
    # Plain Python is quicker on lists, and spares a small call the import of numba.
    small = n < _WORTH_COMPILING and n * times < 8 * _WORTH_COMPILING
    pool: Any = list(range(n)) if small else np.arange(n)
    draw = _draw_to_the_back if small else compiled(_draw_to_the_back)
    left = n
    while left > n - size:
        words = stream.words(min(2 * (left - n + size) + 16, 16 * _CHUNK))
        entropy = words.tolist() if small else words.astype(np.int64)
        used, left = draw(pool, left, n - size, entropy, stream.rounding)
        stream.give_back(words[used:])
    return np.array(pool[n - size :][::-1], dtype=np.intp)


def _draw_to_the_back(
    pool: Any, left: int, stop: int, entropy: Any, rounding: bool
) -> tuple[int, int]:
    """Swap random members of `pool[:left]` to its end, until `stop` are left or words run out."""
    used, available = 0, len(entropy)
    while left > stop:
        mask = 0
        while mask < left - 1:
            mask = 2 * mask + 1
        extra_words = 0 if rounding or mask < 0xFFFF else 1
        # The mask serves until the pool has shrunk to the next power of two.
        floor = max(stop, (mask + 1) // 2)
        while left > floor:
            if used + extra_words >= available:
                return used, left
            position = entropy[used]
            used += 1
            if rounding:
                position = int(left * (position / 4294967296.0))
            elif extra_words:
                position = (position & 0xFFFF0000 | entropy[used] >> 16) & mask
                used += 1
            else:
                position = position >> 16 & mask
            if position < left:
                left -= 1
                pool[position], pool[left] = pool[left], pool[position]
    return used, left
