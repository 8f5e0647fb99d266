"""Keeps BLAS to one thread while we work on blocks that fit in cache.

Threads gain nothing on such blocks, and when another program holds a core they wait on each
other at every product, which can make a fit a hundred times slower.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

from formulacv.process_wide import ProcessWide

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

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
