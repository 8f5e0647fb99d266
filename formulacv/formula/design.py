"""A design: a formula learned on some rows, which builds the matrix for any rows."""

import math
from collections.abc import Container
from functools import cached_property

import numpy as np

from formulacv.formula.builder import Values, build, patsy_shape, width_of_shape
from formulacv.formula.contrasts import Coding, FactorCoding, NumericCoding, learn_coding
from formulacv.formula.expressions import Learned
from formulacv.formula.limits import size_error, too_large
from formulacv.formula.terms import Term, full_dummies
from formulacv.formula.transforms import Stability
from formulacv.formula.values import Factor, Logical

_ONE_NUMBER = NumericCoding(np.empty(0))


class Layout:
    """What all designs of one formula share: which factors get dummies, and patsy's terms."""

    def __init__(self, values: Values) -> None:
        self.formula = formula = values.formula
        kinds = values.every()
        plain = [isinstance(value, np.ndarray) for value in kinds]
        others = [i for i, is_plain in enumerate(plain) if not is_plain]
        factors = {i for i in others if isinstance(kinds[i], (Factor, Logical))}
        self.dummies = full_dummies(formula.terms, factors, formula.intercept)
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
        kinds, variables = values.every(), self.formula.variables
        self.codings: dict[int, Coding] = dict.fromkeys(range(len(kinds)), _ONE_NUMBER)
        self._factors: dict[int, FactorCoding] = {}
        for v in [v for v, value in enumerate(kinds) if not isinstance(value, np.ndarray)]:
            coding = self.codings[v] = codings.get(v) or learn_coding(variables[v].name, kinds[v])
            if isinstance(coding, FactorCoding):
                self._factors[v] = coding
        # The design, and which of its columns, if this one was narrowed from it.
        self._narrowing: tuple[Design, np.ndarray] | None = None
        self._width = width_of_shape(layout.shape, self.codings)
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
        if self._narrowing:
            whole, columns = self._narrowing
            return [whole.names[j] for j in columns]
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
        if self._narrowing:
            whole, columns = self._narrowing
            return whole.assign[columns]
        widths = self.widths()
        return np.repeat(np.arange(len(widths)), widths)

    def narrowed(self, columns: np.ndarray) -> "Design":
        """This design, giving only some of its columns."""
        narrow = object.__new__(Design)
        kept = {name: each for name, each in vars(self).items() if name not in ("names", "assign")}
        vars(narrow).update(kept, _narrowing=(self, columns))
        return narrow

    @property
    def is_narrowed(self) -> bool:
        return self._narrowing is not None

    def factors(self) -> dict[int, FactorCoding]:
        return self._factors

    def matrix(self, values: Values) -> np.ndarray:
        """The design matrix of some rows, in C order."""
        if self._narrowing:
            whole, columns = self._narrowing
            return whole.matrix(values).take(columns, axis=1)
        return build(self.layout.shape, values, self.codings)
