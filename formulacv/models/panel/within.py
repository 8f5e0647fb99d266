"""The within transformation, with what is needed to recover the effects afterwards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formulacv.formula.frame import ModelFrame
from formulacv.formula.panel import Grouping
from formulacv.linalg.absorption import Absorption
from formulacv.linalg.least_squares import LM_TOLERANCE
from formulacv.models.panel.effects import Effects

_ROUNDING = 1e-13


def squares_of(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)


def clear_rounding(table: np.ndarray, spread: np.ndarray | float, size: np.ndarray) -> None:
    """Zero each regressor of which only rounding error is left, so that it is seen to be aliased.

    `spread` and `size` are the columns' earlier sums of squares, about their means and about zero.
    """
    lost = squares_of(table) <= LM_TOLERANCE**2 * spread + _ROUNDING**2 * size
    table[:, np.flatnonzero(lost[:-1])] = 0


class Within(NamedTuple):
    """The effects that were taken out of each column of a table, the response last."""

    absorption: Absorption
    effects: np.ndarray
    means: np.ndarray

    @classmethod
    def demean(cls, table: np.ndarray, absorption: Absorption) -> "Within":
        """Take the effects out of `table`, in place."""
        means = np.ones(len(table)) @ table / len(table)
        table -= means
        spread, effects = squares_of(table), absorption.effects(table)
        absorption.subtract(effects, table)
        clear_rounding(table, spread, spread + len(table) * means**2)
        return cls(absorption, effects, means)

    def at(
        self,
        params: np.ndarray,
        frame: ModelFrame,
        groupings: Sequence[Grouping],
        original: ModelFrame | None,
    ) -> Effects:
        """The model's effects, given the parameters of the table's first columns."""
        combination = np.zeros(len(self.means))
        combination[: len(params)], combination[-1] = -np.nan_to_num(params), 1
        stacked = self.effects @ combination
        stacked[self.absorption.runs[0]] += self.means @ combination
        return Effects(groupings, frame.rows, self.absorption, stacked, (original or frame).rows)
