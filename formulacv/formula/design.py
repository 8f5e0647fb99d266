"""A design: a formula learned on some rows, which builds the matrix for any rows."""

import math
from collections.abc import Container
from functools import cached_property

import numpy as np

from formulacv.formula.builder import Values, build, patsy_shape, width_of_shape
from formulacv.formula.contrasts import Coding, FactorCoding, learn_coding
from formulacv.formula.expressions import Learned
from formulacv.formula.limits import size_error, too_large
from formulacv.formula.terms import Term, full_dummies
from formulacv.formula.transforms import Stability
from formulacv.formula.values import Factor, Logical


class Layout:
    """What all designs of one formula share: which factors get dummies, and patsy's terms."""

    def __init__(self, values: Values) -> None:
        self.formula = formula = values.formula
        kinds = [values[variable] for variable in range(len(formula.variables))]
        factors = {i for i, value in enumerate(kinds) if isinstance(value, (Factor, Logical))}
        self.dummies = full_dummies(formula.terms, factors, formula.intercept)
        plain = [isinstance(value, np.ndarray) for value in kinds]
        self.shape = patsy_shape(formula.intercept, formula.terms, self.dummies, plain)

    def stability(self, learned: Learned, settled: Container[str] = ()) -> Stability:
        """How the whole matrix, and the offset, depend on the training rows.

        Centring x on other rows changes its column by a constant. In ``y ~ scale(x)`` the
        intercept absorbs that, and in ``y ~ scale(x) * g`` so do the columns of g: the fitted
        values stay the same, so a shortcut may keep the full fit's columns. In
        ``y ~ scale(x):g`` nothing absorbs it, and each fold must be built afresh.
        """
        formula = self.formula
        if any(offset.expression.stability(learned, settled) for offset in formula.offsets):
            return Stability.LEARNED
        each = [variable.expression.stability(learned, settled) for variable in formula.variables]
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
        self.layout, self.formula, self.learned = layout, layout.formula, values.context.learned
        self.codings = codings
        for position, variable in enumerate(self.formula.variables):
            if position not in codings:
                codings[position] = learn_coding(variable.name, values[position])
        self._columns: np.ndarray | None = None
        self._width = width_of_shape(layout.shape, codings)
        if too_large(values.n, self._width):
            widths = self.widths()
            widest = self.formula.term_labels()[widths.index(max(widths), 1) - 1]
            raise size_error(values.n, self._width, widest, max(widths))

    def widths(self) -> list[int]:
        """How many columns the intercept and each term have, before any narrowing."""
        return [self.formula.intercept] + [
            math.prod(len(self.codings[v].suffixes(v in dummies)) for v in term)
            for term, dummies in zip(self.formula.terms, self.layout.dummies)
        ]

    @cached_property
    def names(self) -> list[str]:
        """R's name for each column."""
        names = ["(Intercept)"] if self.formula.intercept else []
        for term, dummies in zip(self.formula.terms, self.layout.dummies):
            crossed: list[str] = []
            for variable in term:
                is_named = getattr(self.codings[variable], "is_named", False)
                name = "" if is_named else self.formula.variables[variable].name
                own = [name + each for each in self.codings[variable].suffixes(variable in dummies)]
                # The first variable varies fastest.
                crossed = own if variable == term[0] else [f"{a}:{b}" for b in own for a in crossed]
            names += crossed
        return names

    @cached_property
    def assign(self) -> np.ndarray:
        """Each column's term, counted from 1, with 0 for the intercept."""
        widths = self.widths()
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
        matrix = build(self.layout.shape, values, self.codings)
        return matrix if self._columns is None else matrix.take(self._columns, axis=1)
