"""The one builder of design matrices, which is Patsy's.

Patsy's own parser and its choice of contrasts differ from R's, so it is handed ready terms whose
factors are already coded as numbers. For ``y ~ a + b + g:a`` those are the intercept, one factor
holding the columns a and b, and the product of g's dummies with a.
"""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import patsy

from formulacv.formula.contrasts import Coding
from formulacv.formula.expressions import Context
from formulacv.formula.formula import Formula
from formulacv.formula.learning import NO_ENVIRONMENT
from formulacv.formula.terms import Term
from formulacv.formula.values import Value, take

_CELLS_IN_CACHE = 2**16

# One of patsy's factors: some variables, and whether they get full dummies.
_Part = tuple[tuple[int, ...], bool]
# The parts of each of patsy's terms; the intercept has none.
Shape = tuple[tuple[_Part, ...], ...]


class Values:
    """The variables of a formula on `n` rows, each computed when first asked for."""

    def __init__(self, formula: Formula, context: Context, n: int) -> None:
        self.formula, self.context, self.n = formula, context, n
        self.computed: dict[int, Value] = {}

    def __getitem__(self, variable: int) -> Value:
        if variable not in self.computed:
            expression = self.formula.variables[variable].expression
            self.computed[variable] = expression.evaluate(self.context)
        return self.computed[variable]


def patsy_shape(
    intercept: bool, terms: Sequence[Term], dummies: Sequence[set[int]], plain: Sequence[bool]
) -> Shape:
    """Patsy's cost is mostly per factor, so each run of plain numeric terms becomes one."""
    shape: list[tuple[_Part, ...]] = [()] if intercept else []
    runs = itertools.groupby(
        zip(terms, dummies), lambda pair: len(pair[0]) == 1 and plain[pair[0][0]]
    )
    for is_plain, run in runs:
        if is_plain:
            shape.append(((tuple([term[0] for term, _ in run]), False),))
        else:
            shape += [tuple([((v,), v in full) for v in term]) for term, full in run]
    return tuple(shape)


def _width(part: _Part, codings: dict[int, Coding]) -> int:
    return sum([len(codings[variable].suffixes(part[1])) for variable in part[0]])


def width_of_shape(shape: Shape, codings: dict[int, Coding]) -> int:
    return sum([math.prod([_width(part, codings) for part in term]) for term in shape])


class _Block(NamedTuple):
    """What Patsy takes for data: a window on some values, and their codings."""

    values: Values
    window: slice
    codings: dict[int, Coding]


class _Factor:
    """A part, as one of Patsy's factors. It has nothing left to learn."""

    origin = None

    def __init__(self, part: _Part, width: int) -> None:
        self._part, self._width = part, width

    def name(self) -> str:
        variables, dummies = self._part
        return f"dummies of {variables[0]}" if dummies else str(variables[0])

    def memorize_passes_needed(self, state: dict, environment: patsy.EvalEnvironment) -> int:
        return 0

    def eval(self, state: dict, block: _Block | None) -> np.ndarray:
        if block is None:  # Patsy is only counting columns
            return np.empty((0, self._width))
        (variables, dummies), window = self._part, block.window
        if len(variables) > 1:
            columns: list[Any] = list(map(block.values.__getitem__, variables))
            return np.array([column[window] for column in columns]).T
        value = block.values[variables[0]]
        return block.codings[variables[0]].columns(take(value, window), dummies)


class _KeepRows(patsy.NAAction):
    """Incomplete rows are dealt with before patsy sees them."""

    def is_numerical_NA(self, values: np.ndarray) -> None:
        return None

    def handle_NA(self, values: list[np.ndarray], gaps: Any, origins: Any) -> list[np.ndarray]:
        return values


_KEEP_ROWS = _KeepRows()


@lru_cache(maxsize=32)  # it holds counts of columns, and nothing of any data
def _design_info(shape: Shape, widths: tuple[int, ...]) -> patsy.DesignInfo:
    remaining = iter(widths)
    terms = [patsy.Term([_Factor(part, next(remaining)) for part in term]) for term in shape]
    return patsy.design_matrix_builders([terms], lambda: [None], NO_ENVIRONMENT, _KEEP_ROWS)[0]


def _windows(n: int, width: int) -> list[slice]:
    # Columns are filled one at a time, which is quick only while the rows stay in cache.
    step = max(_CELLS_IN_CACHE // max(width, 1), 1024)
    return [slice(start, start + step) for start in range(0, max(n, 1), step)]


def build(shape: Shape, values: Values, codings: dict[int, Coding]) -> np.ndarray:
    """The design matrix, in C order."""
    if not any(shape):  # Patsy cannot count the rows of a design that reads none
        return np.ones((values.n, len(shape)))
    info = _design_info(shape, tuple([_width(part, codings) for term in shape for part in term]))

    def window(rows: slice) -> np.ndarray:
        block = _Block(values, rows, codings)
        return np.asarray(patsy.build_design_matrices([info], block, _KEEP_ROWS)[0])

    width = len(info.column_name_indexes)
    windows = _windows(values.n, width)
    if len(windows) == 1:
        return window(windows[0])
    matrix = np.empty((values.n, width))
    for rows in windows:
        matrix[rows] = window(rows)
    return matrix
