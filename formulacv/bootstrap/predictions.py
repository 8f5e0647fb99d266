"""boot's `m`: further indices for each replicate, which stand for the errors of new cases."""

from collections.abc import Sequence

import numpy as np

from formulacv.arguments import whole_number
from formulacv.bootstrap.data import copy_of
from formulacv.bootstrap.resamples import MOST_INDICES, Draws, block_size, column_by_column
from formulacv.bootstrap.statistic import RowStatistic
from formulacv.bootstrap.units import Units
from formulacv.errors import ArgumentError
from formulacv.realignment import drawing
from formulacv.rng.stream import Stream


def prediction_counts(m: int | Sequence[int] | None) -> list[int]:
    """How many indices to draw, in all or from each stratum; empty if none."""
    given = np.ravel(np.array(0 if m is None else m, dtype=object))
    counts = [whole_number("m", each, 0) for each in given]
    return counts if any(counts) else []


def draw_predictions(stream: Stream, units: Units, R: int, counts: list[int]) -> np.ndarray:
    """A row of positions for each replicate. One count draws from all rows, whatever the strata."""
    pools = [np.arange(units.count)] if len(counts) == 1 else units.members
    if len(counts) != len(pools):
        raise ArgumentError(
            f"m has {len(counts)} values, but the number of strata is {len(pools)}. Give one "
            "count in all, or one for each stratum in sorted order."
        )
    if R * sum(counts) > MOST_INDICES:
        raise ArgumentError(f"R times m is over the limit of {MOST_INDICES:,}. Lower either.")
    drawn = np.hstack(
        [
            pool[column_by_column(stream, len(pool), R, count, np.intp)]
            for pool, count in zip(pools, counts)
        ]
    )
    drawn.flags.writeable = False
    return drawn


def with_predictions(draws: Draws, predictions: np.ndarray, n: int) -> Draws:
    """Draws that are pairs: a resample, and its indices for prediction."""
    resamples = (row for _, block in draws.blocks(block_size(n)) for row in block)
    return Draws(draws.R, one_by_one=zip(resamples, predictions.copy()))


class PredictingStatistic(RowStatistic):
    """A user's function of (data, index, indices for prediction). Set `width` before use."""

    further_arguments = 1
    width: int

    def function(self, *arguments: object) -> object:
        if len(arguments) == 2:  # outside a replicate R passes the first row throughout
            arguments = (*arguments, np.zeros(self.width, dtype=np.intp))
        return super().function(*arguments)

    def __call__(self, draw: np.ndarray | tuple[np.ndarray, np.ndarray]) -> object:
        if not isinstance(draw, tuple):
            return super().__call__(draw)
        argument = self._argument(draw[0])
        drawing(argument if self.stype == "i" else None)
        return super().function(copy_of(self.data), argument, draw[1])
