"""The limits on a formula and its matrix, which lie well above real use."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from formulacv.errors import DataError

LONGEST_FORMULA = 500_000
DEEPEST_NESTING = 100
MOST_TERMS = 50_000
MOST_CROSSED = 30
MOST_COLUMNS = 50_000
MOST_CELLS = 2**29
HIGHEST_DEGREE = 100
MOST_PIECES = 1000
LONGEST_SEQUENCE = 100_000
MOST_CONSTANTS = 2_000_000

_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")


def too_large(rows: int, columns: int) -> bool:
    return columns > MOST_COLUMNS or rows * columns > MOST_CELLS


def size_error(rows: int, columns: int, widest: str, its_width: int) -> DataError:
    return DataError(
        f"the model needs {columns:,} columns for {rows:,} rows; the limits are {MOST_COLUMNS:,} "
        f"columns and {MOST_CELLS:,} cells. Its widest term is {widest[:80]}, with {its_width:,}. "
        "Remove terms, or merge levels."
    )


def within_memory(function: Callable[_Parameters, _Returned]) -> Callable[_Parameters, _Returned]:
    """Name the remedy when a model is within the limits but beyond this machine."""

    @wraps(function)
    def guarded(*arguments: _Parameters.args, **options: _Parameters.kwargs) -> _Returned:
        try:
            return function(*arguments, **options)
        except MemoryError as error:
            cause = f" ({error})" if str(error) else ""
        # Raised out here, it holds no traceback to keep the half-built arrays alive.
        raise DataError(
            f"this model needs more memory than there is{cause}. Use fewer rows, terms or levels."
        )

    return guarded
