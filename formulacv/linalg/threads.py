"""Keeps BLAS to one thread while we work on blocks that fit in cache.

Threads gain nothing on such blocks, and when another program holds a core they wait on each
other at every product, which can make a fit a hundred times slower.
"""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

_FEWEST_CELLS = 5000  # BLAS starts no threads for less
_MOST_COLUMNS = 500  # wider products are long enough to share


class _OneThread:
    """The limit is process-wide, so it is set by the first caller and lifted by the last."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._libraries: Any = None
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._libraries is None:
                from threadpoolctl import ThreadpoolController

                self._libraries = ThreadpoolController().select(user_api="blas")
            if not self._holders:
                self._limit = self._libraries.limit(limits=1)
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_ONE_THREAD = _OneThread()


def threads_for(rows: int, columns: int) -> AbstractContextManager[None]:
    """The BLAS setting that suits work on a matrix of this shape."""
    suits_one = rows * columns >= _FEWEST_CELLS and min(rows, columns) <= _MOST_COLUMNS
    return _ONE_THREAD if suits_one else nullcontext()
