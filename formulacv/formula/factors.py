"""Transforms that make factors. Each remembers its levels, so new rows get the same labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from formulacv.formula.contrasts import POLYNOMIAL, Contrast
from formulacv.formula.limits import too_large
from formulacv.formula.transforms import Cut, Levels, Stability
from formulacv.formula.values import (
    LARGEST_EXACT,
    Factor,
    Matrix,
    Setting,
    Unusable,
    Value,
    as_factor,
    count,
    flag,
    items,
    label,
    vector,
)


class MakeFactor:
    """R's `factor`."""

    stability = Stability.FIXED
    reads = (Levels(),)

    def __init__(
        self,
        x: Value,
        levels: Value | None = None,
        labels: Value | None = None,
        ordered: Setting | None = None,
    ) -> None:
        factor = as_factor(x)
        if isinstance(x, np.ndarray) and (np.abs(x[np.isfinite(x)]) >= LARGEST_EXACT).any():
            raise Unusable(
                "numbers this long cannot all be told apart. Make the column text first, "
                "with .astype(str)"
            )
        self._closed = levels is not None
        self._levels = factor.used_levels() if levels is None else tuple(items(levels))
        if self._closed and len(set(map(label, self._levels))) < len(self._levels):
            raise Unusable("levels names a level twice")
        self._names = self._levels if labels is None else tuple(items(labels))
        if len(self._names) == 1 < len(self._levels):
            self._names = tuple(f"{self._names[0]}{k + 1}" for k in range(len(self._levels)))
        # With fewer levels than labels, as in a fold that lacks one, the match would shift.
        if len(self._names) != len(self._levels):
            raise Unusable(
                f"there are {len(self._names)} labels for {len(self._levels)} levels. "
                "List the levels with levels="
            )
        self._ordered = factor.ordered if ordered is None else flag(ordered, "ordered")
        polynomial = factor.contrast == POLYNOMIAL if ordered is None else self._ordered
        self._contrast = POLYNOMIAL if polynomial else None

    def __call__(self, x: Value) -> Factor:
        given, known = as_factor(x), self._levels
        factor = given.with_levels(known) if self._closed else given.extending(known)
        kind: dict[str, Any] = {"ordered": self._ordered, "contrast": self._contrast}
        if self._names is known:
            return Factor(factor.values, factor.levels, factor.labels, declared=len(known), **kind)
        names = self._names + factor.levels[len(known) :]
        return Factor.of(factor.values, names, declared=len(known), **kind)


class MakeOrdered(MakeFactor):
    """R's `ordered`, whose factor gets polynomial contrasts."""

    def __init__(self, x: Value, levels: Value | None = None, labels: Value | None = None) -> None:
        super().__init__(x, levels, labels, ordered=True)


class Contrasted(MakeFactor):
    """`C` of Patsy and of R: a factor with a chosen coding."""

    def __init__(
        self, x: Value, contrast: Any = None, levels: Value | None = None, base: Value | None = None
    ) -> None:
        super().__init__(x, levels)
        if contrast is not None and not isinstance(contrast, Contrast):
            raise Unusable("the contrast must be Treatment, Sum, Helmert, Diff or Poly")
        if base is not None:
            reference = self._levels[count(base, "base", 1, len(self._levels)) - 1]
            contrast = Contrast("treatment", reference)
        # A fold may lack the reference level, which the column as a whole still declares.
        absent = contrast and isinstance(contrast.reference, str) and levels is None
        known = as_factor(x).labels if absent else tuple(map(label, self._levels))
        # A fold may also have fewer levels than the contrast was written for.
        if contrast and contrast.levels and len(known) < contrast.levels:
            known = as_factor(x).labels
        self._contrast = contrast.on(known) if contrast else self._contrast


class Relevel(MakeFactor):
    """R's `relevel`; a number counts levels from 1, as in R."""

    def __init__(self, x: Value, ref: Value) -> None:
        factor = as_factor(x)
        if isinstance(ref, Factor):
            wanted = ref.labels[ref.values[0]]
            if wanted not in factor.labels:
                raise Unusable(f"{wanted!r} is not one of the levels, {list(factor.labels[:8])}")
            first = factor.labels.index(wanted)
        else:
            first = count(ref, "ref, unless it is a level in quotes,", 1, len(factor.levels)) - 1
        levels = list(factor.levels)
        self._levels = self._names = (levels.pop(first), *levels)
        self._closed, self._ordered, self._contrast = False, False, None


class Interaction(MakeFactor):
    """R's `interaction`: a level for each combination that occurs."""

    def __init__(self, *factors: Value) -> None:
        super().__init__(_crossed(factors))

    def __call__(self, *factors: Value) -> Factor:
        return super().__call__(_crossed(factors))


def _crossed(values: tuple[Any, ...]) -> Factor:
    factors = list(map(as_factor, values))
    # Sorted by the last factor, so that the first varies fastest.
    codes = np.column_stack([factor.values for factor in reversed(factors)])
    complete = (codes >= 0).all(axis=1)
    cells, found = np.unique(codes[complete], axis=0, return_inverse=True)
    joined = np.full(len(codes), -1)
    joined[complete] = found.ravel()
    names = (".".join(f.labels[code] for f, code in zip(factors, cell[::-1])) for cell in cells)
    return Factor.of(joined, names)


class CutFactor(Cut):
    """R's `cut`. Its ordered result, like that of `ordered`, gets polynomial contrasts."""

    def __call__(self, x: Value) -> Any:
        result = super().__call__(x)
        return replace(result, contrast=POLYNOMIAL) if getattr(result, "ordered", False) else result


class Indicators:
    """fixest's `i`: a dummy for each level of x, times `var` if that is numbers.

    If `var` is a factor, or is `crossed` as one, each pair of levels that occurs has a dummy. `ref`
    leaves levels of x out and `keep` lists those to use; `ref2` and `keep2` do so for `var`. With
    none of these, nor numbers, the first dummy is the reference. `labels` spells x and `var`.
    """

    stability = Stability.LEARNED
    reads = (Levels(1),)

    def __init__(
        self,
        x: Value,
        var: Value | None = None,
        ref: Value | None = None,
        keep: Value | None = None,
        *,
        ref2: Value | None = None,
        keep2: Value | None = None,
        crossed: Setting = False,
        labels: list[str],
    ) -> None:
        self._is_crossed = var is not None and (isinstance(var, Factor) or flag(crossed, "crossed"))
        if not self._is_crossed and (ref2 is not None or keep2 is not None):
            raise Unusable("ref2= and keep2= need a second factor, as in i(year, i.group)")
        factors = self._factors(x, var)
        self._levels = [tuple(map(label, factor.used_levels())) for factor in factors]
        cells = self._cells(factors)
        self._seen = np.unique(cells[cells >= 0])
        places = np.unravel_index(self._seen, list(map(len, self._levels)))
        is_kept = np.ones(len(self._seen), dtype=bool)
        for levels, place, choices in zip(self._levels, places, [(ref, keep), (ref2, keep2)]):
            is_kept &= _chosen(levels, *choices)[place]
        if all(each is None for each in (ref, keep, ref2, keep2)):
            is_kept[:1] = var is not None and not self._is_crossed
        self._kept = self._seen[is_kept]
        if too_large(len(cells), len(self._kept)):
            raise Unusable(f"it has {len(self._kept):,} levels. Absorb them, after a bar in feols")
        parts = [
            [f"{name}::{levels[k]}" for k in place[is_kept]]
            for name, levels, place in zip(labels, self._levels, places)
        ]
        self._names = [":".join([*cell, *labels[len(parts) :]]) for cell in zip(*parts)]

    def _factors(self, x: Value, var: Value | None) -> list[Factor]:
        return [as_factor(x), *([as_factor(var)] if var is not None and self._is_crossed else [])]

    def _cells(self, factors: list[Factor]) -> np.ndarray:
        """A number for each row's level or pair of levels; -1 if it lacks one."""
        cells = np.zeros(len(factors[0].values), dtype=np.intp)
        for factor, levels in zip(factors, self._levels):
            codes = factor.codes_in(levels, absent=-2)
            if (codes == -2).any():
                level = factor.labels[factor.values[codes.argmin()]]
                raise Unusable(f"the level {level!r} is not among the training rows")
            cells = np.where((cells < 0) | (codes < 0), -1, cells * len(levels) + codes)
        return cells

    def __call__(self, x: Value, var: Value | None = None) -> Matrix:
        cells = self._cells(factors := self._factors(x, var))
        if self._is_crossed and (is_new := (cells >= 0) & ~np.isin(cells, self._seen)).any():
            pair = tuple(factor.labels[factor.values[is_new.argmax()]] for factor in factors)
            raise Unusable(f"the pair of levels {pair} is not among the training rows")
        columns = np.where(cells[:, None] < 0, np.nan, cells[:, None] == self._kept)
        if var is not None and not self._is_crossed:
            columns *= vector(var)[:, None]
        return Matrix(columns, self._names, True)


def _chosen(levels: tuple[str, ...], ref: Value | None, keep: Value | None) -> np.ndarray:
    """Marks the levels that are in `keep`, if it is given, and not in `ref`."""
    left_out = set() if ref is None else set(map(label, items(ref)))
    if strays := left_out - set(levels):
        raise Unusable(f"ref={min(strays)} is not one of the levels, {list(levels[:8])}")
    wanted = set(levels if keep is None else map(label, items(keep)))
    if keep is not None and wanted.isdisjoint(levels):
        raise Unusable(f"keep= has none of the levels, {list(levels[:8])}")
    return np.array([level in wanted and level not in left_out for level in levels], dtype=bool)
