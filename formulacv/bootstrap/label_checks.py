"""Catches a statistic that mistakes positions for row labels, or labels for positions.

A statistic sees rows numbered from 0 and an index of positions, whatever labels the data came with.
These checks run once, on the original data. `realignment.py` watches the replicates.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from formulacv.bootstrap.data import Sample, text_complaint
from formulacv.bootstrap.values import same_values
from formulacv.errors import ArgumentError, ArgumentTypeError


def refuse_reading_labels(
    values_under: Callable[[pd.Index | None], np.ndarray | None],
    labels: pd.Index,
    t0: np.ndarray,
    takes_index: bool,
) -> None:
    """Refuse a statistic that has another value than `t0` under the data's own `labels`.

    `values_under` computes it under given labels or none, and gives None if it fails.
    """
    # If every position is also a label, d.x[i] means another thing on the data as it was given.
    if takes_index and pd.RangeIndex(len(labels)).isin(labels.get_level_values(0)).all():
        return
    if (as_given := values_under(labels)) is None or same_values(as_given, t0):
        return
    once, twice = values_under(None), values_under(None)  # it may just be random
    if once is None or twice is None:
        return
    if same_values(once, twice) and not same_values(once, as_given):
        raise ArgumentError(
            "the statistic depends on the data's row labels, but sees rows numbered from 0. If "
            "it reads the index, pass data.reset_index(); if it uses a Series from outside, "
            "make that a column; if it means positions, pass data.reset_index(drop=True)."
        )


def explain_data(error: Exception, data: Sample, labels: pd.Index | None) -> None:
    """Note on a statistic's error what about the data, whose `labels` it lost, may be the cause."""
    if isinstance(error, (TypeError, ValueError)) and (doubt := text_complaint(data)):
        error.add_note(f"Perhaps because {doubt}")
    elif labels is not None and (any(labels.names) or labels.dtype.kind != "i"):
        error.add_note("Rows are numbered from 0 here. To use the index, pass data.reset_index().")


def explain_indexing(error: Exception, takes_index: bool, indexes_pandas_by_block: bool) -> None:
    """Note on a failed look-up how the index was misused, or raise a clearer error."""
    text = str(error) if "dtype='int" in str(error) else ""
    for_columns = "are in the [columns]" in text or isinstance(error, pd.errors.InvalidIndexError)
    if takes_index and indexes_pandas_by_block:
        error.add_note("A block of indices can only index an array: use x.to_numpy()[i].")
    elif takes_index and for_columns:
        raise ArgumentTypeError(
            "the statistic indexes a frame as R does, but in pandas d[i] looks for "
            "columns. For R's d[i, ], write d.iloc[i]."
        ) from None
    elif takes_index and "are in the [index]" in text:
        raise ArgumentError(
            "the statistic looks up its index among the labels of a Series, but the index "
            "holds positions. Make that Series a column of the data, and use d.iloc[i]."
        ) from error
    elif isinstance(error, KeyError) and error.args == (None,):
        error.add_note("An index with a default is not filled in. Remove the default.")
    elif isinstance(error, KeyError) and list(map(type, error.args)) == [int]:
        error.add_note("To pick from a labelled Series by position, use .iloc[...].")
