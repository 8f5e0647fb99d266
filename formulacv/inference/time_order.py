"""Puts a fit's rows in time order, for the covariances and tests that join neighbouring rows."""

import numpy as np
import pandas as pd

from formulacv.calendars import has_no_keys, stacked_units
from formulacv.errors import DataError, listing
from formulacv.formula.frame import ModelFrame
from formulacv.realignment import is_resampling_series
from formulacv.times import ranks_in_time, times_out_of_order
from formulacv.user_data import PerRow


def in_time_order(frame: ModelFrame, order_by: PerRow | None, what: str) -> np.ndarray:
    """The positions of the rows that have any weight, earliest first."""
    if order_by is None:
        _refuse_disorder(frame, what)
        order = np.arange(frame.n)
    elif (ranks := ranks_in_time(times := frame.per_row(order_by, "order_by"))) is None:
        raise DataError(
            f"order_by holds text such as {times.iloc[0]!r}, whose order is unknown. Convert it "
            "with pd.to_datetime, or number the periods."
        )
    else:
        order = ranks.argsort(kind="stable")
    return order if frame.weights is None else order[frame.weights[order] > 0]


def _refuse_disorder(frame: ModelFrame, what: str) -> None:
    if is_resampling_series():  # blocks of a series are out of order by design
        return
    table, index = frame.source.frame, frame.index
    if has_no_keys(table, index):
        return
    if not frame.covers_source:
        table = table.take(frame.rows) if len(table.columns) else table
    as_they_stand = "To take the rows as they stand, pass order_by=np.arange(len(data))."
    if times := times_out_of_order(table, index, slice(None)):
        name = "data.index" if times[0] == "the index" else repr(times[0])
        raise DataError(
            f"the rows are not in the order of {listing(times)}, so {what} would join unrelated "
            f"periods. For one series, pass order_by={name}; for a panel, cluster by its units. "
            + as_they_stand
        )
    if keys := stacked_units(table, index):
        raise DataError(
            f"there is a row for each {' and '.join(keys)}, so {what} would join different units. "
            f"Cluster by {keys[0]!r} instead. {as_they_stand}"
        )
    # Row numbers that are out of order, with no column that the rows could have been sorted by.
    is_mixed = index.dtype.kind in "iu" and not _is_sorted(index) and index.is_unique
    if is_mixed and not any(_is_sorted(column.dropna()) for _, column in table.items()):
        raise DataError(
            f"the rows seem to have been shuffled, so {what} would join unrelated periods. To put "
            f"them back, pass order_by=data.index. {as_they_stand}"
        )


def _is_sorted(values: pd.Series | pd.Index) -> bool:
    """Whether they run one way; a constant runs both."""
    return values.is_monotonic_increasing != values.is_monotonic_decreasing
