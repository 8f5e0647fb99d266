"""The kinds of value in a formula. Numbers are plain float arrays, with NaN for missing."""

import datetime
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

LARGEST_EXACT = 2.0**53  # beyond this, a float cannot hold every whole number


class Unusable(Exception):
    """A value does not suit an operation; the evaluator adds where in the formula."""


@dataclass(slots=True)
class Logical:
    """TRUE, FALSE and NA, as 1, 0 and NaN."""

    values: np.ndarray


@dataclass(slots=True)
class Matrix:
    """Several columns, with the suffix that each adds to its coefficient's name."""

    values: np.ndarray
    suffixes: Sequence[str]
    # Whether the suffixes are whole names, as fixest's year::1985 is.
    is_named: bool = False

    @classmethod
    def numbered(cls, values: np.ndarray) -> "Matrix":
        return cls(values, [str(column + 1) for column in range(values.shape[1])])


@dataclass(slots=True)
class Factor:
    """Codes into `levels`, with -1 for missing. `labels` spells the levels as R would."""

    values: np.ndarray
    levels: tuple[Any, ...]
    labels: tuple[str, ...]
    # Whether its levels can be compared with < and >, which does not decide their `contrast`.
    ordered: bool = False
    contrast: Any = None
    # Plain strings, which the user never declared to be a factor.
    text: bool = False
    # Set by factor(): its levels were chosen on purpose, and any beyond this count are new.
    declared: int | None = None

    @classmethod
    def of(cls, codes: np.ndarray, levels: Iterable[Any], **options: Any) -> "Factor":
        """A factor in which levels with one spelling are merged."""
        levels = tuple(levels)
        factor = cls(codes, levels, tuple(map(label, levels)), **options)
        if len(set(factor.labels)) == len(levels):
            return factor
        return factor.with_levels(dict(zip(factor.labels, levels)).values())

    def codes_in(self, labels: Sequence[str], absent: int = -1) -> np.ndarray:
        """This factor's rows as positions in `labels`."""
        if labels is self.labels:
            return self.values
        position = {name: code for code, name in enumerate(labels)}
        return np.array([*(position.get(name, absent) for name in self.labels), -1])[self.values]

    def with_levels(self, levels: Iterable[Any]) -> "Factor":
        """The same rows on other levels; a row whose level is not among them becomes missing."""
        levels = tuple(levels)
        labels = tuple(map(label, levels))
        return replace(self, values=self.codes_in(labels), levels=levels, labels=labels)

    def extending(self, levels: tuple[Any, ...]) -> "Factor":
        """The same rows on `levels`, followed by any other level of this factor."""
        if levels == self.levels and list(map(type, levels)) == list(map(type, self.levels)):
            return self
        known = set(map(label, levels))
        new = [level for level, name in zip(self.levels, self.labels) if name not in known]
        return self.with_levels([*levels, *new])

    def counts(self) -> np.ndarray:
        return np.bincount(self.values + 1, minlength=len(self.levels) + 1)[1:]

    def used_levels(self) -> tuple[Any, ...]:
        return tuple(level for level, count in zip(self.levels, self.counts()) if count)


Value = np.ndarray | Logical | Factor | Matrix
# A function's argument that is no data: what the formula gave, or else its default in Python.
Setting = Value | float


def array_of(value: Value) -> np.ndarray:
    return value if isinstance(value, np.ndarray) else value.values


def take(value: Any, rows: np.ndarray | slice | None) -> Any:
    """Some rows of a value; `None` means all."""
    if rows is None:
        return value
    if isinstance(value, np.ndarray):
        return value[rows]
    return replace(value, values=value.values[rows])


def is_missing(value: Value) -> np.ndarray:
    """Which rows are missing."""
    if isinstance(value, Factor):
        return value.values < 0
    gaps = np.isnan(numbers(value))
    return gaps if gaps.ndim == 1 else gaps.any(axis=1)


def label(level: object) -> str:
    """A level or a number as R writes it: 15 figures, in the shorter of two notations."""
    if isinstance(level, str):
        return level
    if type(level) is int:
        return str(level)
    if isinstance(level, (bool, np.bool_)):
        return "TRUE" if level else "FALSE"
    if isinstance(level, datetime.datetime):
        return str(level).removesuffix(" 00:00:00")
    if not isinstance(level, (float, np.floating)):
        return str(level)
    plain = f"{level + 0.0:.15g}"
    if "000" not in plain and "e" not in plain:
        return plain.replace("inf", "Inf").replace("nan", "NA")
    rounded = float(plain)
    fixed = np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-")
    return fixed if len(fixed) <= len(scientific) else scientific


_PUNCTUATION_ORDER = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_AS_LATIN = str.maketrans({"ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0335", "æ": "ae", "œ": "oe"})
_BEFORE_DIGITS = {ord(mark): rank + 1 for rank, mark in enumerate(_PUNCTUATION_ORDER)}


def collation_key(text: str) -> tuple[str, str, str]:
    """Sorts as R does in an English locale: by letter, then accent, then lower case first."""
    letters = accented = text.casefold()
    if not text.isascii():
        accented = unicodedata.normalize("NFKD", accented.translate(_AS_LATIN))
        letters = "".join(char for char in accented if not unicodedata.combining(char))
    return letters.translate(_BEFORE_DIGITS), accented, text.swapcase()


def text_factor(codes: np.ndarray, strings: Sequence[str]) -> Factor:
    """Plain strings, given as codes into their distinct values."""
    labels = tuple(sorted(set(strings), key=collation_key))
    return Factor(Factor(codes, (), tuple(strings)).codes_in(labels), labels, labels, text=True)


def as_factor(value: Value) -> Factor:
    """Any vector as a factor, with numbers in ascending order."""
    if isinstance(value, Factor):
        return value
    values = vector(value)
    distinct, codes = np.unique(values, return_inverse=True)
    levels = distinct[~np.isnan(distinct)].tolist()
    if isinstance(value, Logical):
        levels = list(map(bool, levels))
    elif all(level.is_integer() and abs(level) < LARGEST_EXACT for level in levels):
        levels = list(map(int, levels))
    return Factor.of(np.where(np.isnan(values), -1, codes), levels)


def numbers(value: Setting) -> np.ndarray:
    """A value for arithmetic, in which TRUE and FALSE are 1 and 0."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, (Logical, Matrix)):
        return value.values
    if isinstance(value, Factor):
        kind = "text" if value.text else "a factor"
        example = f" (such as {value.labels[0]!r})" if value.labels else ""
        raise Unusable(f"this needs numbers, but got {kind}{example}. Compare it, as in x == 'a'")
    raise Unusable("this needs numbers")


def vector(value: Setting) -> np.ndarray:
    """A single column of numbers."""
    values = numbers(value)
    if values.ndim == 2 and values.shape[1] != 1:
        raise Unusable(f"this needs a single column, but got {values.shape[1]}")
    return values if values.ndim == 1 else values.ravel()


def observed(value: Setting) -> np.ndarray:
    """The numbers to learn from: those that are not missing."""
    values = vector(value)
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            raise Unusable("it meets an infinite value. Drop those rows or change the transform")
        values = values[~np.isnan(values)]
    if not len(values):
        raise Unusable("every value is missing")
    return values


def scalar(value: Setting, name: str) -> float:
    values = np.atleast_1d(value) if isinstance(value, (int, float)) else vector(value)
    if len(values) != 1 or not np.isfinite(values[0]):
        raise Unusable(f"{name} must be a single number")
    return float(values[0])


def count(value: Setting, name: str, low: int, high: int) -> int:
    number = scalar(value, name)
    if not (number.is_integer() and low <= number <= high):
        raise Unusable(f"{name} must be a whole number from {low} to {high:,}, not {number:g}")
    return int(number)


def flag(value: Setting, name: str) -> bool:
    return value if isinstance(value, bool) else bool(scalar(value, name))


def items(value: Value) -> list[Any]:
    """The elements of a short vector, such as a list of levels."""
    factor = as_factor(value)
    return [factor.levels[code] for code in factor.values.tolist() if code >= 0]
