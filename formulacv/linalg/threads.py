"""Threads: our own for compiled loops, and BLAS's, held to one on blocks that fit in cache.

BLAS's threads gain nothing on such blocks, and when another program holds a core they wait on each
other at every product, which can make a fit a hundred times slower.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from formulacv.process_wide import ProcessWide

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

Outcome = TypeVar("Outcome")

_FEWEST_CELLS = 5000  # BLAS starts no threads for less
_MOST_COLUMNS = 500  # wider products are long enough to share


@cache
def _blas() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_ONE_THREAD = ProcessWide(lambda: _blas().limit(limits=1))


def threads_for(rows: int, columns: int) -> AbstractContextManager[None]:
    """The BLAS setting that suits work on a matrix of this shape."""
    suits_one = rows * columns >= _FEWEST_CELLS and min(rows, columns) <= _MOST_COLUMNS
    return _ONE_THREAD if suits_one else nullcontext()


def on_threads(
    work: Callable[[int], Outcome], count: int, stop: Callable[[], None]
) -> list[Outcome]:
    """`work(k)` for each k below `count`, for work that is mostly in compiled loops.

    There are as many threads as numba would use: one a core, unless NUMBA_NUM_THREADS says
    otherwise, as it does in joblib's workers. After an error or Ctrl-C, `stop` is called to cut
    short the work under way.
    """
    from concurrent.futures import ThreadPoolExecutor, wait

    from numba import config

    threads = min(config.NUMBA_NUM_THREADS, count)  # type: ignore[attr-defined]
    with _ONE_THREAD, ThreadPoolExecutor(threads) as pool:
        try:
            tasks = [pool.submit(work, k) for k in range(count)]
            for task in tasks:
                # Ctrl-C does not end an endless wait on Windows, or once polars is imported.
                while wait([task], timeout=0.1).not_done:
                    pass
                task.result()
            return [task.result() for task in tasks]
        except BaseException:
            stop()
            pool.shutdown(cancel_futures=True)
            raise
