"""The absorbed effects of a fit: to predict with, and to report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from formulacv.errors import warn
from formulacv.formula.panel import Grouping
from formulacv.formula.rows import Places
from formulacv.linalg.absorption import Absorption


@dataclass(frozen=True)
class Effects:
    """One solution, `stacked`, for the effects of `groupings` on some `rows` of the data.

    The `original` rows are the same, unless these are a resample of them.
    """

    groupings: Sequence[Grouping]
    rows: np.ndarray
    absorption: Absorption
    stacked: np.ndarray
    original: np.ndarray

    @cached_property
    def _islands(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self.absorption.islands(k) for k in range(1, len(self.groupings))]

    def _of_levels(self, k: int, values: np.ndarray) -> np.ndarray:
        """Values for the fit's groups of set k, as those of the data's; NaN for one not fitted."""
        of_each, codes = np.full(self.groupings[k].count, np.nan), self.absorption.groups[k]
        values = np.where(self.absorption.totals[k] > 0, values, np.nan)
        of_each[self.groupings[k].codes[self.rows]] = values[codes]
        return of_each

    @cached_property
    def _lookups(self) -> list[tuple[np.ndarray, float]]:
        """Each set's effects, and their average over the rows."""
        sets = [self.stacked[run] for run in self.absorption.runs]
        return [
            (self._of_levels(k, values), float(np.average(values, weights=totals)))
            for k, (values, totals) in enumerate(zip(sets, self.absorption.totals))
        ]

    def of(self, places: Places) -> np.ndarray:
        """The sum of each row's effects."""
        found = [places.effects(g, *lookup) for g, lookup in zip(self.groupings, self._lookups)]
        if places.rows is not self.rows:
            self._mention_islands(places._replace(unseen="average"))
        return sum(found[1:], found[0])

    def _mention_islands(self, places: Places) -> None:
        for k, labels in enumerate(self._islands, 1):
            first, other = (
                places.effects(self.groupings[j], self._of_levels(j, each), np.nan)
                for j, each in zip((0, k), labels)
            )
            if (abs(first - other) > 0).any():
                warn(
                    f"some predictions are arbitrary, as no training rows link their "
                    f"{self.groupings[0].name} with their {self.groupings[k].name}."
                )

    def normalised(self) -> dict[str, pd.Series]:
        """As fixest reports them: after the first set, each island's first row has the effect 0."""
        sets = [self.stacked[run].copy() for run in self.absorption.runs]
        for k, (own, (first, other)) in enumerate(zip(sets[1:], self._islands), 1):
            # A resample keeps the original's references, so that its effects mean the same.
            groups = self._of_levels(k, np.arange(len(own)))[self.groupings[k].codes[self.original]]
            groups = groups[~np.isnan(groups)].astype(np.intp)[::-1]
            shifts = np.zeros(max(first.max(), other.max()) + 1)
            shifts[other[groups]] = own[groups]
            own -= shifts[other]
            sets[0] += shifts[first]
        return {
            grouping.name: pd.Series(self._of_levels(k, values), grouping.levels).dropna()
            for k, (grouping, values) in enumerate(zip(self.groupings, sets))
        }
