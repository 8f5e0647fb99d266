"""A table of counts as a row for each case, so that cases are what is drawn or held out."""

import numpy as np
import pandas as pd

from formulacv.formula.frame import ModelFrame


class CaseFrame(ModelFrame):
    """A frame whose repeats of a row are different cases, rather than copies of one."""

    # A number for each row's case, and how many cases each row of the data has.
    cases: np.ndarray
    counts: np.ndarray

    def _with_rows(self, positions: np.ndarray) -> ModelFrame:
        frame = super()._with_rows(positions)
        vars(frame)["cases"] = self.cases[positions]
        return frame

    def distinct_rows(self) -> np.ndarray | None:
        codes, distinct = pd.factorize(self.cases)
        return codes if len(distinct) < self.n else None


def case_frame(frame: ModelFrame, counts: np.ndarray) -> CaseFrame:
    """`frame` without its weights, and with each row as many times as `counts` says."""
    positions, spread = np.repeat(np.arange(frame.n), counts), object.__new__(CaseFrame)
    vars(spread).update(vars(frame.resampled(positions, None)), weights=None, source_weights=None)
    spread.options = spread.options._replace(weights=None)
    spread.cases, spread.counts = np.arange(spread.n), np.ones(len(frame.source.index))
    spread.counts[frame.rows] = counts
    if (copies := frame.distinct_rows()) is not None:
        # A row that was itself drawn twice holds the same cases twice.
        within_row = spread.cases - (counts.cumsum() - counts)[positions]
        spread.cases = copies[positions] * counts.max() + within_row
    return spread
