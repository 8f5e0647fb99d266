"""How one variable becomes columns, and what they are called."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from formulacv.errors import DataError
from formulacv.formula.transforms import OrthogonalPolynomials
from formulacv.formula.values import (
    Factor,
    Logical,
    Matrix,
    Unusable,
    Value,
    as_factor,
    items,
    label,
)

_MOST_ORDERED_LEVELS = 95


@dataclass(frozen=True)
class Contrast:
    """A named way to code a factor: "treatment", "sum", "helmert" or "poly"."""

    scheme: str
    reference: Any = None

    def on(self, labels: tuple[str, ...]) -> "Contrast":
        """This contrast with its reference, a level or else a position, resolved to a label."""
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

    def matrix(self, k: int) -> np.ndarray:
        """A row for each of `k` levels."""
        if self.scheme == "sum":
            return np.vstack([np.eye(k - 1), -np.ones(k - 1)])
        if self.scheme == "helmert":
            return (np.diag(np.arange(k)) - np.triu(np.ones((k, k)), 1))[:, 1:]
        scores = np.arange(float(k))
        return OrthogonalPolynomials(scores, k - 1)(scores)


def treatment(reference: Any = None) -> Contrast:
    return Contrast("treatment", None if reference is None else items(reference)[0])


class NumericCoding:
    """Numbers and matrices, which stay as they are."""

    def __init__(self, value: Value) -> None:
        several = isinstance(value, Matrix) and len(value.suffixes) != 1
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
        self.shares = counts[present] / counts.sum()
        contrast = value.contrast or Contrast("poly" if value.ordered else "treatment")
        self._contrast, self._reference = contrast, 0
        if contrast.scheme == "treatment":
            if contrast.reference in self.labels:
                self._reference = self.labels.index(contrast.reference)
            self._suffixes = [*self.labels[: self._reference], *self.labels[self._reference + 1 :]]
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
        return None if plain else self._contrast.matrix(len(self.labels))

    def suffixes(self, dummies: bool) -> list[str]:
        return list(self.labels) if dummies else self._suffixes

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
