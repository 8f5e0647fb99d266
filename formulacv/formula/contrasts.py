"""How one variable becomes columns, and what they are called."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import patsy

from formulacv.errors import DataError
from formulacv.formula.limits import MOST_COLUMNS
from formulacv.formula.transforms import OrthogonalPolynomials
from formulacv.formula.values import (
    Factor,
    Logical,
    Matrix,
    Unusable,
    Value,
    as_factor,
    count,
    items,
    label,
)

_MOST_ORDERED_LEVELS = 95


@dataclass(frozen=True)
class Contrast:
    """A named way to code a factor: "treatment", "sum", "helmert", "diff" or "poly".

    `reference` is the level that "treatment" compares with, or that "sum" leaves out. R's
    contr.sum(3) and its kin also state the number of `levels`, and number their columns.
    """

    scheme: str
    reference: Any = None
    levels: int | None = None

    def on(self, labels: tuple[str, ...]) -> "Contrast":
        """This contrast with its reference, a level or else a position, resolved to a label."""
        if self.levels not in (None, len(labels)):
            raise Unusable(f"the contrast is for {self.levels} levels, but there are {len(labels)}")
        if self.levels is not None and self.reference is not None:
            return replace(self, reference=labels[self.reference])
        if self.reference is None or label(self.reference) in labels:
            return replace(self, reference=self.reference is not None and label(self.reference))
        if isinstance(self.reference, int) and -len(labels) <= self.reference < len(labels):
            return replace(self, reference=labels[self.reference])
        raise Unusable(f"{self.reference!r} is not one of the levels, {list(labels[:8])}")

    def suffixes(self, k: int) -> list[str]:
        """A suffix for each column of `matrix`."""
        if self.scheme == "poly":
            return [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, k))][: k - 1]
        return [str(column) for column in range(1, k)]

    def matrix(self, labels: tuple[str, ...]) -> np.ndarray:
        """A row for each level."""
        k = len(labels)
        if self.scheme == "sum":
            omitted = labels.index(self.reference) if self.reference in labels else k - 1
            return np.insert(np.eye(k - 1), omitted, -1, axis=0)
        if self.scheme == "diff":
            return patsy.Diff().code_without_intercept(labels).matrix
        if self.scheme == "helmert":
            return (np.diag(np.arange(k)) - np.triu(np.ones((k, k)), 1))[:, 1:]
        scores = np.arange(float(k))
        return OrthogonalPolynomials(scores, k - 1)(scores)


POLYNOMIAL = Contrast("poly")


def with_reference(scheme: str, reference: Any = None) -> Contrast:
    """Patsy's Treatment and Sum."""
    return Contrast(scheme, None if reference is None else items(reference)[0])


def for_levels(scheme: str, n: Value, base: Value | None = None) -> Contrast:
    """R's contr.sum and its kin. `n` counts or lists the levels, and `base` counts from 1."""
    size = len(items(n)) if len(items(n)) > 1 else count(n, "n", 2, MOST_COLUMNS)
    if base is not None and scheme != "treatment":
        raise Unusable("only contr.treatment has a base")
    return Contrast(scheme, None if base is None else count(base, "base", 1, size) - 1, size)


class NumericCoding:
    """Numbers and matrices, which stay as they are."""

    def __init__(self, value: Value) -> None:
        self.is_named = isinstance(value, Matrix) and value.is_named
        several = isinstance(value, Matrix) and len(value.suffixes) != 1 or self.is_named
        self._suffixes = list(value.suffixes) if several else [""]  # type: ignore[union-attr]

    def suffixes(self, dummies: bool) -> list[str]:
        return self._suffixes

    def columns(self, value: Any, dummies: bool) -> np.ndarray:
        return value[:, None] if isinstance(value, np.ndarray) else value.values


class LogicalCoding:
    """TRUE and FALSE, which R treats as a factor that always has both levels."""

    def suffixes(self, dummies: bool) -> list[str]:
        return ["FALSE", "TRUE"] if dummies else ["TRUE"]

    def columns(self, value: Any, dummies: bool) -> np.ndarray:
        truth = value.values[:, None]
        return np.hstack([1 - truth, truth]) if dummies else truth


class FactorCoding:
    """The levels that the training rows hold, and their contrasts."""

    def __init__(self, name: str, value: Factor) -> None:
        counts = value.counts()
        present = counts.nonzero()[0]
        everything = len(present) == len(counts)
        self.name = name
        self.labels = value.labels if everything else tuple(value.labels[i] for i in present)
        self.declared_levels = len(present) if value.text else len(counts)
        self.shares = counts[present] / counts.sum()
        contrast = value.contrast or Contrast("treatment")
        self._contrast, self._reference = contrast, 0
        if contrast.scheme == "treatment":
            if contrast.reference in self.labels:
                self._reference = self.labels.index(contrast.reference)
            names = [str(k + 1) for k in present] if contrast.levels else self.labels
            self._suffixes = [*names[: self._reference], *names[self._reference + 1 :]]
        elif contrast.scheme == "poly" and len(present) > _MOST_ORDERED_LEVELS:
            raise DataError(
                f"{name} has {len(present)} ordered levels; polynomial contrasts allow "
                f"{_MOST_ORDERED_LEVELS}. Write factor({name}, ordered = FALSE)."
            )
        else:
            self._suffixes = contrast.suffixes(len(present))

    @cached_property
    def _matrix(self) -> np.ndarray | None:
        # Made late, once the design is known to be within the limits.
        plain = self._contrast.scheme == "treatment"
        return None if plain else self._contrast.matrix(self.labels)

    def suffixes(self, dummies: bool) -> list[str]:
        return list(self.labels) if dummies else self._suffixes

    def rows_by_level(self, dummies: bool) -> np.ndarray:
        """The columns that a row of each level gets."""
        return self.columns(Factor(np.arange(len(self.labels)), self.labels, self.labels), dummies)

    def unseen_level(self, rows: Value) -> str | None:
        """A level in these rows that the training rows lack, if there is one."""
        value = as_factor(rows)
        strays = value.values[value.codes_in(self.labels, absent=-2) == -2]
        return value.labels[strays[0]] if len(strays) else None

    def columns(self, value: Any, dummies: bool) -> np.ndarray:
        """A missing value gives NaN; an unseen level, the average of the training rows."""
        codes = as_factor(value).codes_in(self.labels, absent=-2)
        levels = np.arange(len(self.labels))
        if not dummies and self._matrix is None:
            levels = levels[:-1] + (levels[:-1] >= self._reference)
        indicators = (levels[:, None] == codes).T.astype(float)
        if codes.min(initial=0) < 0:
            indicators[codes == -1], indicators[codes == -2] = np.nan, self.shares[levels]
        return indicators if dummies or self._matrix is None else indicators @ self._matrix


Coding = NumericCoding | LogicalCoding | FactorCoding


def learn_coding(name: str, value: Value) -> Coding:
    if isinstance(value, Factor):
        return FactorCoding(name, value)
    return LogicalCoding() if isinstance(value, Logical) else NumericCoding(value)
