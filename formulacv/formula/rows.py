"""What a model needs to predict some rows."""

from typing import NamedTuple

import numpy as np

from formulacv.errors import DataError
from formulacv.formula.panel import Grouping
from formulacv.formula.source import Source


class Places(NamedTuple):
    """Where some rows stand in their data, so that a model can look up their groups' effects."""

    source: Source
    rows: np.ndarray
    unseen: str

    def effects(self, grouping: Grouping, of_each: np.ndarray, average: float) -> np.ndarray:
        """Each row's effect, given that `of_each` group, which is NaN for one that was not fitted.

        A row that lacks a key gets NaN.
        """
        theirs = self.source.grouping(*grouping.keys)
        codes = theirs.codes[self.rows]
        is_new = np.append(np.isnan(of_each), False)
        if theirs is not grouping:
            # As in fixest, a group of the fit's own data that it had to leave out just gets NaN.
            places = grouping.levels.get_indexer(theirs.levels)
            of_each, is_new = np.append(of_each, np.nan)[places], np.append(places < 0, False)
        effects = np.append(of_each, np.nan)[codes]
        if self.unseen == "error" and (unseen := is_new[codes]).any():
            problem = "is not in the data that the model was fitted to"
            remedy = "Drop those rows, or fit the model to data that has several rows of it."
            if theirs is grouping:
                problem = "is missing from a training fold"
                remedy = "For the average effect, pass unseen='average' to cv() or boot_error()."
            raise DataError(
                f"the level {theirs.label(self.rows[unseen.argmax()])!r} of {grouping.name} "
                f"{problem}, so its rows cannot be predicted. {remedy}"
            )
        return (
            effects
            if self.unseen == "error"
            else np.where(np.isnan(effects) & (codes >= 0), average, effects)
        )


class Rows(NamedTuple):
    """Their design matrix and offset; and their `places`, if the model has groups."""

    matrix: np.ndarray
    offset: np.ndarray | None
    places: Places | None = None

    def take(self, positions: np.ndarray) -> "Rows":
        offset = None if self.offset is None else self.offset[positions]
        places = self.places and self.places._replace(rows=self.places.rows[positions])
        return Rows(self.matrix.take(positions, axis=0), offset, places)

    def linear_predictor(self, coefficients: np.ndarray) -> np.ndarray:
        """The matrix times `coefficients`, which may have several columns, plus the offset."""
        eta = self.matrix @ coefficients
        return eta if self.offset is None else (eta.T + self.offset).T
