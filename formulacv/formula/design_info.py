"""A fitted design as a `patsy.DesignInfo`, from which Patsy and statsmodels build it for any data.

Unlike the builder's, this one has a term for each of R's, real categorical factors and R's names,
and it reads a user's data frame.
"""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy

from formulacv.formula.builder import Values
from formulacv.formula.contrasts import FactorCoding, LogicalCoding
from formulacv.formula.expressions import Context
from formulacv.formula.frame import ModelFrame
from formulacv.formula.new_data import refuse_unseen_levels
from formulacv.formula.source import Source
from formulacv.formula.values import array_of, as_factor
from formulacv.user_data import Data

_TRUTH = ("FALSE", "TRUE")


@dataclass(frozen=True)
class _Variable:
    """One of a frame's variables, as one of Patsy's factors."""

    frame: ModelFrame
    position: int
    origin = None

    def name(self) -> str:
        return self.frame.formula.variables[self.position].name

    @property
    def levels(self) -> tuple[str, ...] | None:
        coding = self.frame.design.codings[self.position]
        return _TRUTH if isinstance(coding, LogicalCoding) else getattr(coding, "labels", None)

    def info(self) -> patsy.FactorInfo:
        if self.levels is not None:
            return patsy.FactorInfo(self, "categorical", {}, categories=self.levels)
        width = len(self.frame.design.codings[self.position].suffixes(False))
        return patsy.FactorInfo(self, "numerical", {}, num_columns=width)

    def contrasts(self, dummies: bool) -> patsy.ContrastMatrix:
        coding = self.frame.design.codings[self.position]
        is_factor = isinstance(coding, FactorCoding)
        matrix = coding.rows_by_level(dummies) if is_factor else np.eye(2)[:, not dummies :]  # type: ignore[union-attr]
        return patsy.ContrastMatrix(matrix, coding.suffixes(dummies))

    def eval(self, state: dict, data: Data) -> np.ndarray | pd.Categorical:
        frame, source = self.frame, Source(data)
        columns = frame.read_new(source, [frame.formula.variables[self.position]])
        values = Values(frame.formula, Context(columns, frame.design.learned), len(source.index))
        with np.errstate(all="ignore"):
            value = values[self.position]
        if self.levels is None:
            return array_of(value)
        if isinstance(coding := frame.design.codings[self.position], FactorCoding):
            refuse_unseen_levels({self.position: coding}, values, in_a_fold=False)
        return pd.Categorical.from_codes(as_factor(value).codes_in(self.levels), self.levels)


@dataclass(frozen=True)
class _SomeColumns:
    """A term of which the model keeps only some columns, as one numerical factor."""

    frame: ModelFrame
    label: str
    columns: tuple[int, ...]
    origin = None

    def name(self) -> str:
        return self.label

    def eval(self, state: dict, data: Data) -> np.ndarray:
        return self.frame.new_rows(data)[0].matrix[:, self.columns]


class _Intercept(patsy.Term):
    def name(self) -> str:
        return "(Intercept)"


class DesignInfo(patsy.DesignInfo):
    """Patsy's own cannot be pickled, but this one can be made again from its frame."""

    frame: ModelFrame

    def __reduce__(self) -> tuple[Any, ...]:
        return design_info, (self.frame,)


def design_info(frame: ModelFrame) -> DesignInfo:
    design, formula = frame.design, frame.formula
    terms: OrderedDict[patsy.Term, list[patsy.SubtermInfo]] = OrderedDict()
    factors: dict[object, patsy.FactorInfo] = {}
    if 0 in design.assign:
        terms[_Intercept([])] = [patsy.SubtermInfo([], {}, 1)]
    every = zip(formula.terms, design.layout.dummies, formula.term_labels(), design.widths()[1:])
    for number, (term, dummies, label, width) in enumerate(every, 1):
        columns = np.flatnonzero(design.assign == number)
        if len(columns) == width:
            variables = [_Variable(frame, position) for position in term]
            factors |= {variable: variable.info() for variable in variables}
            coded = {v: v.contrasts(v.position in dummies) for v in variables if v.levels}
            terms[patsy.Term(variables)] = [patsy.SubtermInfo(variables, coded, width)]
        elif len(columns):
            kept = _SomeColumns(frame, label, tuple(columns.tolist()))
            factors[kept] = patsy.FactorInfo(kept, "numerical", {}, num_columns=len(columns))
            terms[patsy.Term([kept])] = [patsy.SubtermInfo([kept], {}, len(columns))]
    info = DesignInfo(design.names, factors, terms)
    info.frame = frame
    return info
