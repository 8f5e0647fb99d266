"""Patsy's part: it runs a design's learning pass on the training rows, and builds the matrix.

Its own parser and its choice of contrasts differ from R's, so it is handed ready terms whose
factors are already numeric.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import patsy

from formulacv.formula.contrasts import Coding, learn_coding
from formulacv.formula.expressions import Learned
from formulacv.formula.formula import Formula
from formulacv.formula.terms import Term
from formulacv.formula.values import Value, take

_CELLS_IN_CACHE = 2**16

# One of patsy's factors: some variables, and whether they get full dummies.
_Part = tuple[tuple[int, ...], bool]
# The parts of each of patsy's terms; the intercept has none.
Shape = tuple[tuple[_Part, ...], ...]


class Values:
    """The variables of a formula on `n` rows, each computed when first asked for."""

    def __init__(
        self, formula: Formula, columns: Mapping[str, Value], n: int, learned: Learned
    ) -> None:
        self.formula, self.columns, self.n, self.learned = formula, columns, n, learned
        self.computed: dict[int, Value] = {}

    def __getitem__(self, variable: int) -> Value:
        if variable not in self.computed:
            expression = self.formula.variables[variable].expression
            self.computed[variable] = expression.evaluate(self.columns, self.learned)
        return self.computed[variable]

    def learn_coding(self, variable: int, codings: dict[int, Coding]) -> None:
        if variable not in codings:
            codings[variable] = learn_coding(self.formula.variables[variable].name, self[variable])


def patsy_shape(
    intercept: bool, terms: Sequence[Term], dummies: Sequence[set[int]], plain: Sequence[bool]
) -> Shape:
    """Patsy's cost is mostly per factor, so each run of plain numeric terms becomes one."""
    shape: list[tuple[_Part, ...]] = [()] * intercept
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
    """What patsy takes for data: a window on some values, and the codings learned so far."""

    values: Values
    window: slice | None
    codings: dict[int, Coding]


class _Factor:
    """A part, in patsy's protocol. Given its width, it has nothing left to learn."""

    origin = None

    def __init__(self, part: _Part, width: int | None = None) -> None:
        self._part, self._width = part, width

    def name(self) -> str:
        return str(self._part[0][0]) + "+" * self._part[1]

    def memorize_passes_needed(self, state: Any, environment: Any) -> int:
        return int(self._width is None)

    def memorize_chunk(self, state: Any, which_pass: int, block: _Block) -> None:
        for variable in self._part[0]:
            block.values.learn_coding(variable, block.codings)
        self._width = _width(self._part, block.codings)

    def memorize_finish(self, state: Any, which_pass: int) -> None:
        pass

    def eval(self, state: Any, block: _Block | None) -> np.ndarray:
        if block is None or block.window is None:  # patsy is only counting columns
            return np.empty((0, self._width or 0))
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
_NO_ENVIRONMENT = patsy.EvalEnvironment([])


def _design_info(terms: list[list[_Factor]], block: _Block | None) -> patsy.DesignInfo:
    termlists = [list(map(patsy.Term, terms))]
    return patsy.design_matrix_builders(termlists, lambda: [block], _NO_ENVIRONMENT, _KEEP_ROWS)[0]


def learn(shape: Shape, values: Values, codings: dict[int, Coding]) -> patsy.DesignInfo:
    """Learn every variable's transforms and levels from the rows behind `values`."""
    return _design_info([list(map(_Factor, term)) for term in shape], _Block(values, None, codings))


def already_learned(shape: Shape, codings: dict[int, Coding]) -> patsy.DesignInfo:
    """What `learn` gave for these codings."""
    return _of_widths(shape, tuple([_width(part, codings) for term in shape for part in term]))


@lru_cache(maxsize=32)  # it holds counts of columns, and nothing of any data
def _of_widths(shape: Shape, widths: tuple[int, ...]) -> patsy.DesignInfo:
    remaining = iter(widths)
    return _design_info([[_Factor(p, next(remaining)) for p in term] for term in shape], None)


def side_by_side(
    shape: Shape, values: Values, codings: dict[int, Coding], width: int
) -> np.ndarray:
    """The matrix of a design without interactions, which patsy would only copy column by column."""
    matrix = np.empty((values.n, width))
    for rows in _windows(values.n, width):
        block, start = _Block(values, rows, codings), 0
        for term in shape:
            coded = _Factor(term[0]).eval(None, block) if term else np.ones((1, 1))
            matrix[rows, start : start + coded.shape[1]] = coded
            start += coded.shape[1]
    return matrix


def _windows(n: int, width: int) -> list[slice]:
    # Columns are filled one at a time, which is quick only while the rows stay in cache.
    step = max(_CELLS_IN_CACHE // max(width, 1), 1024)
    return [slice(start, start + step) for start in range(0, max(n, 1), step)]


def build(info: patsy.DesignInfo, values: Values, codings: dict[int, Coding]) -> np.ndarray:
    """The design matrix, in C order."""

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
