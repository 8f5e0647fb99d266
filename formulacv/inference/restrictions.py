"""Reads hypotheses about coefficients, such as "2*a + gB:x = 1".

A printed name such as ``poly(x, 2)1`` or ``education2. HS Grad`` is no expression in any grammar.
So the names are found first, the longest at each place, and replaced by their positions: the
text above becomes ``2*(`1`)+(`4`)=1``. The formula parser reads each side of that. Evaluating its
tree gives a value and a slope in each coefficient. For a linear restriction the slopes are its
row of the matrix; for any other function they are what the delta method needs.
"""

import math
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import shown
from formulacv.errors import ArgumentError, FormulaError, counted, did_you_mean, listing
from formulacv.formula.syntax import Node, parse

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORD = re.compile(r"[\w.]+")
_Curve = Callable[[float], float]


def _normal_density(x: float) -> float:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def _logistic(x: float) -> float:
    return 1 / (1 + np.exp(-x))


# Each function, with its derivative.
_FUNCTIONS: dict[str, tuple[_Curve, _Curve]] = {
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "log": (np.log, lambda x: 1 / x),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "log2": (np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
    "tan": (np.tan, lambda x: 1 / np.cos(x) ** 2),
    "atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "pnorm": (lambda x: math.erfc(-x / math.sqrt(2)) / 2, _normal_density),
    "dnorm": (_normal_density, lambda x: -x * _normal_density(x)),
    "plogis": (_logistic, lambda x: _logistic(x) * _logistic(-x)),
}


class Restrictions(NamedTuple):
    """The hypothesis ``matrix @ coefficients = rhs``, with a label for each row."""

    matrix: np.ndarray
    rhs: np.ndarray
    labels: list[str]


def read_restrictions(
    hypothesis: str | Sequence[str] | ArrayLike, names: Sequence[str], rhs: ArrayLike | None = None
) -> Restrictions:
    """Linear restrictions on the coefficients called `names`, from equations or from a matrix.

    `rhs` has the right-hand sides of a matrix, or of texts that have no ``=``; they default to 0.
    The restrictions are linearly independent. Whether they involve an aliased coefficient is for
    `over_estimated` to check.
    """
    names = list(names)
    rows = np.atleast_1d(np.asarray(hypothesis, dtype=object))
    if not rows.size:
        raise ArgumentError("the hypothesis is empty. Write a restriction such as 'x = 0'.")
    if all(isinstance(row, str) for row in rows):
        if rhs is not None and any(len(read_sides(text, names)) > 1 for text in rows):
            raise ArgumentError("the hypothesis has its own right-hand side, so leave out rhs=.")
        equations = np.array([row for text in rows for row in _equations(text, names)])
        matrix, values = equations[:, :-1], equations[:, -1]
    else:
        matrix = _given_matrix(hypothesis, names)
        values = np.zeros(len(matrix))
    if rhs is not None:
        given = np.ravel(rhs)
        is_numeric = given.dtype.kind in "fiu" and np.isfinite(given).all()
        if not is_numeric or len(given) not in (1, len(matrix)):
            raise ArgumentError(
                f"rhs must be {counted(len(matrix), 'number')}, one for each restriction, "
                f"not {shown(rhs)}."
            )
        values = values + given
    labels = [_label(row, value, names) for row, value in zip(matrix, values)]
    _require_independent(matrix, labels)
    return Restrictions(matrix, values, labels)


def over_estimated(
    matrix: np.ndarray, coefficients: pd.Series, estimated: np.ndarray
) -> np.ndarray:
    """The columns `estimated` of a matrix, which must not involve a coefficient that is NaN."""
    if (unknown := matrix.any(axis=0) & np.isnan(coefficients.to_numpy())).any():
        raise ArgumentError(
            f"{listing(coefficients.index[unknown])} was not estimated, being collinear with "
            "earlier columns. Leave it out."
        )
    return matrix.take(estimated, axis=1)


def _equations(text: str, names: list[str]) -> list[np.ndarray]:
    """A row of multipliers, then the right-hand side, for each ``=`` in `text`."""
    origin, sides = np.zeros(len(names)), []
    for side in read_sides(text, names):
        constant, slopes = value_and_slopes(side, origin)
        _, elsewhere = value_and_slopes(side, np.sqrt(np.arange(len(names)) + 2))
        sides.append(np.append(slopes, -constant))
        if not (np.isfinite(sides[-1]).all() and np.array_equal(slopes, elsewhere)):
            raise ArgumentError(
                f"{shown(text)} is not linear in the coefficients. For a ratio or a product, use "
                "deltaMethod."
            )
    return [left - right + 0.0 for left, right in pairwise(sides)] or [sides[0] + 0.0]


def _given_matrix(hypothesis: object, names: list[str]) -> np.ndarray:
    if isinstance(hypothesis, pd.Series):
        hypothesis = hypothesis.to_frame().T
    if isinstance(hypothesis, pd.DataFrame) and not isinstance(hypothesis.columns, pd.RangeIndex):
        for name in hypothesis.columns.difference(names):
            raise _unknown(str(name), names)
        hypothesis = hypothesis.reindex(columns=names, fill_value=0)
    try:
        matrix = np.atleast_2d(np.asarray(hypothesis, dtype=float))
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape[1:] != (len(names),) or not np.isfinite(matrix).all():
        raise ArgumentError(
            "the hypothesis must be text such as 'x = 0', a list of such texts, or a matrix of "
            f"numbers with a column for each of the {len(names)} coefficients: {listing(names)}."
        )
    return matrix


def _require_independent(matrix: np.ndarray, labels: list[str]) -> None:
    involved = matrix[:, matrix.any(axis=0)]
    # Coefficients come in any units, so the scale of a column must not decide the rank.
    scaled = involved / np.abs(involved).max(axis=0)
    added = np.zeros(len(matrix))
    if scaled.size:
        diagonal = np.diagonal(np.linalg.qr(scaled.T, mode="r"))
        added[: len(diagonal)] = np.abs(diagonal)
    for row in np.flatnonzero(added <= 1e-10 * np.linalg.norm(scaled, axis=1)):
        problem = "repeats or contradicts the others" if matrix[row].any() else "restricts nothing"
        raise ArgumentError(f"the restriction {labels[row]!r} {problem}. Leave it out.")


def _label(row: np.ndarray, value: float, names: list[str]) -> str:
    left = ""
    for position in np.flatnonzero(row):
        size, is_negative = abs(row[position]), row[position] < 0
        if left:
            left += " - " if is_negative else " + "
        elif is_negative:
            left = "-"
        left += names[position] if size == 1 else f"{size:.7g}*{names[position]}"
    return f"{left or 0} = {value:.7g}"


def tight(text: str) -> str:
    """`text` without the spaces around signs, which users type as they please."""
    return re.sub(r"(?<![\w.]) | (?![\w.])", "", " ".join(text.split())).replace("**", "^")


def _unknown(name: str, names: Sequence[str]) -> ArgumentError:
    hint = did_you_mean(name, names) or f" The coefficients are {listing(names, 12)}."
    return ArgumentError(f"no coefficient is named {name!r}.{hint}")


def read_sides(text: str, names: Sequence[str]) -> list[Node]:
    """A tree for each side of an equation, or for a lone expression, in the given names."""
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(tight(name), []).append(position)
    if "(Intercept)" in positions:
        positions.setdefault("Intercept", positions["(Intercept)"])
    positions = {f"`{name}`": found for name, found in positions.items()} | positions
    lengths = sorted({len(name) for name in positions if name}, reverse=True)
    rest, pieces = tight(text), [""]
    while rest:
        starts = (rest[:n] for n in lengths if rest[:n] in positions and _ends_at(rest, n))
        if piece := next(starts, ""):
            if len(positions[piece]) > 1:
                raise ArgumentError(f"two coefficients are named {piece!r}. Rename a variable.")
            # As in car, "2 x" is twice x.
            times = "*" if _NUMBER.fullmatch(pieces[-1]) else ""
            pieces.append(f"{times}(`{positions[piece][0]}`)")
        elif number := _NUMBER.match(rest):
            pieces.append(piece := number.group())
        elif rest[0] in "+-*/^()= ":
            piece = rest[0]
            pieces += piece.split()
        elif (piece := rest.partition("(")[0]) in _FUNCTIONS and piece != rest:
            pieces.append(piece)
        elif _WORD.match(rest.lstrip("`")):
            raise _unknown(_first_name(rest), names)
        else:
            raise _unreadable(text)
        rest = rest[len(piece) :]
    try:
        sides = [parse(f"~ {side}")[1] for side in re.split("= =|=", " ".join(pieces))]
    except FormulaError:
        raise _unreadable(text) from None
    if any(node.kind == "call" and len(node.children) != 1 for s in sides for node in s.walk()):
        raise _unreadable(text)
    return sides


def _ends_at(text: str, end: int) -> bool:
    """Whether a name can end there, as "x" cannot in "x2", "x:z" or "x(z)"."""
    return not re.match(r"[\w.:(]", text[end : end + 1])


def _first_name(text: str) -> str:
    """What was meant as a name: all up to a sign that is outside parentheses."""
    depth = 0
    for end, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth < 0 or depth == 0 and character in "+-*/^=,<>":
            return text[:end].strip("`")
    return text.strip("`")


def _unreadable(text: str) -> ArgumentError:
    return ArgumentError(
        f"cannot read {shown(text)}. Use the coefficients' names as printed, numbers and "
        "+ - * / ^, as in 'a + 2*b = 1'. Put several restrictions in a list."
    )


def value_and_slopes(node: Node, at: np.ndarray) -> tuple[float, np.ndarray]:
    """An expression's value at the coefficients `at`, and its derivative in each of them."""
    if node.kind in ("number", "name"):
        slopes = np.zeros(len(at))
        if node.kind == "number":
            return np.float64(node.value), slopes
        slopes[int(node.value)] = 1
        return at[int(node.value)], slopes
    value, slopes = value_and_slopes(node.children[0], at)
    with np.errstate(all="ignore"):
        if node.kind == "call":
            function, derivative = _FUNCTIONS[node.value]
            return np.float64(function(value)), _chained(derivative(value), slopes)
        if node.kind != "chain":
            return (-value, -slopes) if node.value == "-" else (value, slopes)
        for sign, operand in zip(node.value, node.children[1:]):
            other, other_slopes = value_and_slopes(operand, at)
            value, by_left, by_right = _operation(sign, value, other)
            slopes = _chained(by_left, slopes) + _chained(by_right, other_slopes)
    return value, slopes


def _chained(derivative: float, slopes: np.ndarray) -> np.ndarray:
    # A constant has no slope, even where the derivative is undefined, as in the 2 of (-3)^2.
    return np.where(slopes == 0, 0.0, derivative * slopes)


def _operation(sign: str, a: float, b: float) -> tuple[float, float, float]:
    """The result of `a sign b`, and its derivatives in `a` and in `b`."""
    if sign in "+-":
        return (a + b, 1, 1) if sign == "+" else (a - b, 1, -1)
    if sign in "*/":
        return (a * b, b, a) if sign == "*" else (a / b, 1 / b, -a / b**2)
    return a**b, b * a ** (b - 1), a**b * np.log(a)
