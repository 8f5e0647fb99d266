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
_MANY_COLUMNS = 32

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

    def several(self, variables: Sequence[int]) -> list[Any]:
        """Some variables' values."""
        is_done = len(self.computed) == len(self.formula.variables)
        return list(map((self.computed if is_done else self).__getitem__, variables))

    def every(self) -> list[Value]:
        """All the variables' values, in order."""
        done, variables, context = self.computed, self.formula.variables, self.context
        if len(done) < len(variables):
            for v, (_, expression) in enumerate(variables):
                if v not in done:
                    done[v] = expression.evaluate(context)
        return list(map(done.__getitem__, range(len(variables))))


def patsy_shape(
    intercept: bool, terms: Sequence[Term], dummies: Sequence[set[int]], plain: Sequence[bool]
) -> Shape:
    """Patsy's cost is mostly per factor, so each run of plain numeric terms becomes one."""
    shape: list[tuple[_Part, ...]] = [()] if intercept else []
    start = 0
    for is_plain, run in itertools.groupby([len(term) == 1 and plain[term[0]] for term in terms]):
        own = slice(start, start := start + len(list(run)))
        if is_plain:
            shape.append(((tuple([term[0] for term in terms[own]]), False),))
        else:
            coded = zip(terms[own], dummies[own])
            shape += [tuple([((v,), v in full) for v in term]) for term, full in coded]
    return tuple(shape)


def _width(part: _Part, codings: dict[int, Coding]) -> int:
    variables, dummies = part
    return len(variables) if len(variables) > 1 else len(codings[variables[0]].suffixes(dummies))


def width_of_shape(shape: Shape, codings: dict[int, Coding]) -> int:
    return sum([math.prod([_width(part, codings) for part in term]) for term in shape])


class _Block(NamedTuple):
    """What Patsy takes for data: a window on some values, or all of them, and their codings."""

    values: Values
    window: slice | None
    codings: dict[int, Coding]

    def columns(self, part: _Part) -> np.ndarray:
        (variables, dummies), window = part, self.window
        if len(variables) == 1:
            value = take(self.values[variables[0]], window)
            return self.codings[variables[0]].columns(value, dummies)
        run = self.values.several(variables)
        pieces = run if window is None else [column[window] for column in run]
        return np.array(pieces).T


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

    def eval(self, state: dict, block: "_Block | _OneColumn | None") -> np.ndarray:
        # Without a block, Patsy is only counting columns.
        return np.empty((0, self._width)) if block is None else block.columns(self._part)


class _KeepRows(patsy.NAAction):
    """Incomplete rows are dealt with before patsy sees them."""

    def is_numerical_NA(self, values: np.ndarray) -> None:
        return None

    def handle_NA(self, values: list[np.ndarray], gaps: Any, origins: Any) -> list[np.ndarray]:
        return values


_KEEP_ROWS = _KeepRows()


@lru_cache(maxsize=32)  # it holds counts of columns, and nothing of any data
def _design_info(shape: Shape, widths: tuple[tuple[int, ...], ...]) -> patsy.DesignInfo:
    terms = [patsy.Term(list(map(_Factor, term, own))) for term, own in zip(shape, widths)]
    return patsy.design_matrix_builders([terms], lambda: [None], NO_ENVIRONMENT, _KEEP_ROWS)[0]


def _windows(n: int, width: int) -> list[slice]:
    # Columns are filled one at a time, which is quick only while the rows stay in cache.
    step = max(_CELLS_IN_CACHE // max(width, 1), 1024)
    return [slice(start, start + step) for start in range(0, max(n, 1), step)]


def build(shape: Shape, values: Values, codings: dict[int, Coding]) -> np.ndarray:
    """The design matrix, in C order."""
    widths = [tuple([_width(part, codings) for part in term]) for term in shape]
    width = sum(map(math.prod, widths))
    windows = _windows(values.n, width)
    if len(windows) == 1 and width < _MANY_COLUMNS:
        return _by_patsy(shape, widths, _Block(values, None, codings))
    matrix, start = np.empty((values.n, width)), 0
    for is_wide, run in itertools.groupby(zip(shape, widths), lambda pair: _is_wide(pair[1])):
        together = list(run)
        for terms in [[each] for each in together] if is_wide else [together]:
            own_shape, own_widths = zip(*terms)
            stop = start + sum(map(math.prod, own_widths))
            for rows in windows:
                block = _Block(values, rows if len(windows) > 1 else None, codings)
                if is_wide:
                    _fill_wide(matrix[rows, start:stop], own_shape[0][0], block)
                else:
                    matrix[rows, start:stop] = _by_patsy(own_shape, own_widths, block)
            start = stop
    return matrix


def _is_wide(widths: tuple[int, ...]) -> bool:
    return len(widths) == 1 and widths[0] >= _MANY_COLUMNS


def _by_patsy(shape: Shape, widths: Sequence[tuple[int, ...]], block: _Block) -> np.ndarray:
    if not any(shape):  # Patsy cannot count the rows of a design that reads none
        return np.ones((len(range(block.values.n)[block.window or slice(None)]), len(shape)))
    info = _design_info(shape, tuple(widths))
    return np.asarray(patsy.build_design_matrices([info], block, _KEEP_ROWS)[0])


class _OneColumn(NamedTuple):
    """Data for a design of one term with one column."""

    cells: np.ndarray

    def columns(self, part: _Part) -> np.ndarray:
        return self.cells.reshape(-1, 1)


def _fill_wide(out: np.ndarray, part: _Part, block: _Block) -> None:
    variables, step = part[0], max(_CELLS_IN_CACHE // max(len(out), 1), _MANY_COLUMNS)
    if len(variables) == 1:
        out[:] = _end_to_end(block.columns(part))
        return
    for start in range(0, len(variables), step):
        some = variables[start : start + step]
        out[:, start : start + step] = _end_to_end(block.columns((some, False)))


def _end_to_end(columns: np.ndarray) -> np.ndarray:
    """Patsy takes a turn for each column, so a wide term goes through as one long column."""
    if columns.flags.f_contiguous and not columns.flags.c_contiguous:
        return _end_to_end(columns.T).T
    info = _design_info(((((0,), False),),), ((1,),))
    built = patsy.build_design_matrices([info], _OneColumn(columns), _KEEP_ROWS)[0]
    return np.asarray(built).reshape(columns.shape)
