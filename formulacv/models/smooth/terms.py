"""The smooth terms of a gam's formula: ``s(x, df)`` and ``lo(x, span = )``.

In the design matrix a smooth term is just its variables, which carry its linear part. Only `gam`
adds the rest, so only its formulas may name these functions.
"""

from typing import NamedTuple

import numpy as np

from formulacv.errors import FormulaError
from formulacv.formula.expressions import Call, Context
from formulacv.formula.frame import ModelFrame
from formulacv.formula.functions import Function
from formulacv.formula.values import Matrix, Setting, Unusable, Value, numbers, scalar, vector
from formulacv.models.smooth.local import MOST_PREDICTORS
from formulacv.models.smooth.smoother import amounts

_DEFAULT_DF, _DEFAULT_SPAN = 4, 0.5


def _spline(x: Value, df: Value | None = None, spar: Value | None = None) -> np.ndarray:
    if df is not None and not (vector(df) >= 1).all():
        raise Unusable("df must be at least 1, which is a straight line")
    if spar is not None:
        scalar(spar, "spar")
    return vector(x)


def _local(*x: Value, span: Setting = _DEFAULT_SPAN, degree: Setting = 1) -> np.ndarray | Matrix:
    if len({len(numbers(each)) for each in x}) > 1:
        raise Unusable("name the span, as in lo(x, span = 0.5)")
    spans = np.atleast_1d(span) if isinstance(span, float) else vector(span)
    if not ((spans > 0) & (spans <= 1)).all():
        raise Unusable("span must be above 0, and at most 1")
    if scalar(degree, "degree") != 1:
        raise Unusable("only degree = 1 is supported here. For a local quadratic, use loess()")
    columns = np.column_stack([numbers(each) for each in x])
    if columns.shape[1] > MOST_PREDICTORS:
        raise Unusable(f"it takes at most {MOST_PREDICTORS} variables")
    return columns[:, 0] if columns.shape[1] == 1 else Matrix.numbered(columns)


SMOOTHS = {"s": Function("rowwise", _spline), "lo": Function("rowwise", _local, data=None)}


class SmoothTerm(NamedTuple):
    """A term, by its `position` in the formula and its `columns` in the design matrix.

    Its `argument` ("df", "spar" or "span") has one value or several, from the smoothest.
    """

    label: str
    position: int
    columns: np.ndarray
    argument: str
    values: tuple[float, ...]


def _is_smooth(part: object) -> bool:
    return isinstance(part, Call) and part.function in SMOOTHS.values()


def smooth_terms(frame: ModelFrame) -> list[SmoothTerm]:
    """A frame's smooth terms. One that gam would fit as a mere line is refused."""
    formula, found = frame.formula, []
    smooth = [_is_smooth(variable.expression) for variable in formula.variables]
    calls = sum(
        _is_smooth(part) for each in formula.everything() for part in each.expression.walk()
    )
    interacts = any(smooth[v] for term in formula.terms if len(term) > 1 for v in term)
    if calls > sum(smooth) or interacts:
        raise FormulaError(
            f"in {formula.text}, a smooth stands inside a function or an interaction, but each "
            "must be a term of its own. Transform inside it, as in s(log(x)); for a curve in each "
            "group, write ns(x, 4) * group."
        )
    for position, term in enumerate(formula.terms):
        label, call = formula.variables[term[0]]
        if smooth[term[0]]:
            assert isinstance(call, Call)
            columns = np.flatnonzero(frame.design.assign == position + 1)
            found.append(SmoothTerm(label, position, columns, *_amount(call, frame)))
    return found


def _amount(call: Call, frame: ModelFrame) -> tuple[str, tuple[float, ...]]:
    context = Context({}, frame.design.learned)
    given = {name: each.evaluate(context) for name, each in call.settings.items()}
    given = {name: vector(value).tolist() for name, value in given.items() if value is not None}
    if call.node.value == "lo":
        return "span", amounts("span", given.get("span", _DEFAULT_SPAN), 0, 1)[::-1]
    if "spar" in given and "df" not in given:
        return "spar", tuple(given["spar"])
    return "df", amounts("df", given.get("df", _DEFAULT_DF), 1)
