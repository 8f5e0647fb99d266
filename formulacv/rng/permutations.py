"""Many permutations at once, drawn as R's `sample` draws them one after another."""

from typing import Any

import numpy as np

from formulacv.compiled import compiled
from formulacv.rng.indices import _draw_to_the_back, without_replacement
from formulacv.rng.stream import Stream

_WORTH_COMPILING = 200_000
_WORDS_AT_ONCE = 2**16


def permutations(stream: Stream, n: int, count: int, dtype: Any = np.intp) -> np.ndarray:
    """`count` permutations of the positions below `n`, one a row."""
    drawn = np.empty((count, n), dtype=dtype)
    if n * count < _WORTH_COMPILING:
        for row in drawn:
            row[:] = without_replacement(stream, n, n)
        return drawn
    draw, in_order = compiled(_draw_to_the_back), np.arange(n)
    words = entropy = in_order[:0]
    for row in drawn:
        pool, left = in_order.copy(), n
        while left:
            used, left = draw(pool, left, 0, entropy, stream.rounding)
            words, entropy = words[used:], entropy[used:]
            if left:
                stream.give_back(words.astype(np.uint32))
                words = stream.words(_WORDS_AT_ONCE).astype(np.int64)
                entropy = words if stream.rounding else words >> 16
        row[:] = pool[::-1]
    stream.give_back(words.astype(np.uint32))
    return drawn
