"""A design: a formula learned on some rows through patsy, which builds the matrix for any rows."""

import itertools
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import patsy

from formulacv.errors import DataError
from formulacv.formula.contrasts import Coding, FactorCoding, learn_coding
from formulacv.formula.expressions import Learned
from formulacv.formula.formula import Formula
from formulacv.formula.terms import Term, full_dummies
from formulacv.formula.transforms import Stability
from formulacv.formula.values import Factor, Logical, Value, take

MOST_CELLS = 2**30
MOST_COLUMNS = 50_000
_CELLS_IN_CACHE = 2**16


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


class _Block(NamedTuple):
    """What patsy takes for data: a window on some values, and the codings learned so far."""

    values: Values | None
    window: slice | None
    codings: dict[int, Coding]


class _PatsyFactor:
    """Variables that patsy sees as one numeric factor, coded by R's rule rather than its own.

    It is one variable, or a run of plain columns: patsy's cost is mostly per factor.
    """

    origin = None

    def __init__(self, variables: tuple[int, ...], dummies: bool = False) -> None:
        self._variables, self._dummies = variables, dummies

    def name(self) -> str:
        return f"{self._variables[0]}{'+' * self._dummies}"

    def memorize_passes_needed(self, state: Any, environment: Any) -> int:
        return 1

    def memorize_chunk(self, state: Any, which_pass: int, block: _Block) -> None:
        for variable in self._variables:
            if block.values is not None and variable not in block.codings:
                name = block.values.formula.variables[variable].name
                block.codings[variable] = learn_coding(name, block.values[variable])
        state["width"] = sum(len(block.codings[v].suffixes(self._dummies)) for v in self._variables)

    def memorize_finish(self, state: Any, which_pass: int) -> None:
        pass

    def eval(self, state: Any, block: _Block) -> np.ndarray:
        if block.values is None or block.window is None:  # patsy is only counting columns
            return np.empty((0, state["width"]))
        if len(self._variables) > 1:
            return np.array([block.values[v][block.window] for v in self._variables]).T  # type: ignore[index]
        (variable,) = self._variables
        value = take(block.values[variable], block.window)
        return block.codings[variable].columns(value, self._dummies)


class _KeepRows(patsy.NAAction):
    """Incomplete rows are dealt with before patsy sees them."""

    def is_numerical_NA(self, values: np.ndarray) -> None:
        return None

    def handle_NA(self, values: list[np.ndarray], gaps: Any, origins: Any) -> list[np.ndarray]:
        return values


_KEEP_ROWS = _KeepRows()
_NO_ENVIRONMENT = patsy.EvalEnvironment([])


class Layout:
    """What all designs of one formula share: which factors get dummies, and patsy's terms."""

    def __init__(self, values: Values) -> None:
        self.formula = formula = values.formula
        kinds = [values[variable] for variable in range(len(formula.variables))]
        factors = {i for i, value in enumerate(kinds) if isinstance(value, (Factor, Logical))}
        self.dummies = full_dummies(formula.terms, factors, formula.intercept)
        self._plain = [isinstance(value, np.ndarray) for value in kinds]

    @cached_property
    def patsy_terms(self) -> list[patsy.Term]:
        terms = [patsy.INTERCEPT] if self.formula.intercept else []
        runs = itertools.groupby(
            zip(self.formula.terms, self.dummies),
            key=lambda pair: len(pair[0]) == 1 and self._plain[pair[0][0]],
        )
        for plain, run in runs:
            if plain:
                terms.append(patsy.Term([_PatsyFactor(tuple(term[0] for term, _ in run))]))
            else:
                terms += [
                    patsy.Term([_PatsyFactor((v,), v in dummies) for v in term])
                    for term, dummies in run
                ]
        return terms

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "patsy_terms"}

    def stability(self, learned: Learned) -> Stability:
        """How the whole matrix, and the offset, depend on the training rows."""
        formula = self.formula
        if any(offset.expression.stability(learned) for offset in formula.offsets):
            return Stability.LEARNED
        each = [variable.expression.stability(learned) for variable in formula.variables]
        worst = max(each, default=Stability.FIXED)
        if worst is not Stability.SAME_SPAN:
            return worst
        coded = dict(zip(formula.terms, self.dummies))

        def spanned(term: Term, dummies: set[int]) -> bool:
            if not term:
                return formula.intercept
            # Dummies are the contrasts plus the term without that factor.
            return term in coded and all(
                spanned(_without(term, factor), dummies - {factor})
                for factor in dummies - coded[term]
            )

        # Shifting a variable adds multiples of the term without it, which must be there already.
        shifted = ((term, v) for term in formula.terms for v in term if each[v])
        same = all(spanned(_without(term, v), coded[term]) for term, v in shifted)
        return Stability.SAME_SPAN if same else Stability.LEARNED


def _without(term: Term, variable: int) -> Term:
    return tuple(other for other in term if other != variable)


class Design:
    """A layout learned on the rows behind `values`: their knots, means and levels.

    `codings` may already hold those of some variables, which are then not learned again.
    """

    def __init__(self, layout: Layout, values: Values, codings: dict[int, Coding]) -> None:
        self.layout, self.formula, self.learned = layout, layout.formula, values.learned
        self.codings = codings
        self._columns: np.ndarray | None = None
        self._info = self._learn(values)

    def _learn(self, values: Values | None) -> patsy.DesignInfo | None:
        if not self.formula.terms:
            return None
        block = _Block(values, None, self.codings)

        def each_pass() -> list[_Block]:
            # Patsy names every column once it has learned, so a vast design must stop here.
            if values is not None and len(self.codings) == len(self.formula.variables):
                self._check_size(values.n)
            return [block]

        terms = [self.layout.patsy_terms]
        return patsy.design_matrix_builders(terms, each_pass, _NO_ENVIRONMENT, _KEEP_ROWS)[0]

    def __getstate__(self) -> dict[str, Any]:
        # Patsy's DesignInfo does not pickle, but the codings rebuild it.
        return {key: value for key, value in vars(self).items() if key != "_info"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._info = self._learn(None)

    def _suffixes(self) -> list[list[list[str]]]:
        return [
            [self.codings[variable].suffixes(variable in dummies) for variable in term]
            for term, dummies in zip(self.formula.terms, self.layout.dummies)
        ]

    def _widths(self) -> list[int]:
        return [self.formula.intercept, *(math.prod(map(len, term)) for term in self._suffixes())]

    def _check_size(self, n: int) -> None:
        widths = self._widths()
        if sum(widths) > MOST_COLUMNS or n * sum(widths) > MOST_CELLS:
            widest = self.formula.term_labels()[widths.index(max(widths), 1) - 1]
            raise DataError(
                f"the model has {sum(widths):,} columns for {n:,} rows; the limits are "
                f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. Its widest term is {widest}, "
                f"with {max(widths):,}. Remove terms, or merge levels."
            )

    @cached_property
    def names(self) -> list[str]:
        """R's name for each column."""
        names = ["(Intercept)"] * self.formula.intercept
        for term, suffixes in zip(self.formula.terms, self._suffixes()):
            parts = [
                [self.formula.variables[variable].name + suffix for suffix in each]
                for variable, each in zip(term, suffixes)
            ]
            # The first variable varies fastest.
            names += [":".join(row[::-1]) for row in itertools.product(*parts[::-1])]
        return names

    @cached_property
    def assign(self) -> np.ndarray:
        """Each column's term, counted from 1, with 0 for the intercept."""
        widths = self._widths()
        return np.repeat(np.arange(len(widths)), widths)

    def narrowed(self, columns: np.ndarray) -> "Design":
        """This design, giving only some of its columns."""
        narrow = object.__new__(Design)
        vars(narrow).update(vars(self), _columns=columns)
        narrow.names, narrow.assign = [self.names[j] for j in columns], self.assign[columns]
        return narrow

    @property
    def is_narrowed(self) -> bool:
        return self._columns is not None

    def factors(self) -> dict[int, FactorCoding]:
        return {v: c for v, c in self.codings.items() if isinstance(c, FactorCoding)}

    def matrix(self, values: Values) -> np.ndarray:
        """The design matrix of some rows, in C order."""
        matrix = self._all_columns(values)
        return matrix if self._columns is None else matrix.take(self._columns, axis=1)

    def _all_columns(self, values: Values) -> np.ndarray:
        if self._info is None:
            return np.ones((values.n, int(self.formula.intercept)))
        width = len(self._info.column_name_indexes)
        step = max(_CELLS_IN_CACHE // max(width, 1), 1024)
        if values.n <= step:
            return self._build(values, slice(None))
        # Patsy fills a column at a time, which is quick only while the rows stay in cache.
        matrix = np.empty((values.n, width))
        for start in range(0, values.n, step):
            matrix[start : start + step] = self._build(values, slice(start, start + step))
        return matrix

    def _build(self, values: Values, window: slice) -> np.ndarray:
        block = _Block(values, window, self.codings)
        return np.asarray(patsy.build_design_matrices([self._info], block, _KEEP_ROWS)[0])
