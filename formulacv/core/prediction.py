"""Turns a model's predicted numbers into the labelled predictions that users get."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError
from formulacv.formula.frame import Rows

Predictions: TypeAlias = pd.Series | pd.DataFrame
# Predicted classes list every class under this key of their `attrs`, for `table`.
LEVELS = "levels"


def on_complete_rows(
    compute: Callable[[Rows], np.ndarray], rows: Rows, fallback: Rows
) -> np.ndarray:
    """`compute(rows)`, with NaN for an incomplete row, which no model need be able to take."""
    # An incomplete row is NaN throughout.
    gaps = np.isnan(rows.matrix[:, :1]).any(axis=1)
    if rows.offset is not None:
        gaps |= np.isnan(rows.offset)
    if len(gaps) and not gaps.any():
        return compute(rows)
    complete = np.flatnonzero(~gaps)
    # With nothing to predict, one fitted row still tells the shape.
    found = compute(rows.take(complete) if len(complete) else fallback.take(np.zeros(1, np.intp)))
    values = np.full((len(gaps), *found.shape[1:]), np.nan)
    values[complete] = found[: len(complete)]
    return values


def predicted_classes(outputs: np.ndarray, threshold: float) -> np.ndarray:
    """The position of each row's class for each candidate, from `Model.outputs`."""
    if outputs.ndim == 2:
        return (outputs > threshold).astype(np.intp)
    if threshold == 0.5:
        return np.nan_to_num(outputs[:, :, 0]).astype(np.intp)
    if outputs.shape[2] != 3:
        raise ArgumentError("threshold needs two classes, and a model that gives probabilities.")
    return (outputs[:, :, 2] > threshold).astype(np.intp)


def class_labels(
    classes: Sequence[Hashable],
    outputs: np.ndarray,
    threshold: float,
    index: pd.Index,
    candidates: pd.Index | None,
) -> Predictions:
    """The predicted classes, which are NaN for an incomplete row."""
    unknown = np.isnan(outputs if outputs.ndim == 2 else outputs[:, :, 0])
    known, columns = pd.Index(list(classes)), []
    for codes in np.where(unknown, -1, predicted_classes(outputs, threshold)).T:
        # Plain values compare with any column; categoricals only with their own kind.
        labels = np.array([*classes, np.nan], object)[codes] if unknown.any() else known.take(codes)
        columns.append(pd.Series(labels, index, labels.dtype))
        columns[-1].attrs[LEVELS] = tuple(classes)
    return (
        columns[0]
        if candidates is None
        else pd.concat(columns, axis=1).set_axis(candidates, axis=1)
    )


def probabilities(
    classes: Sequence[Hashable], outputs: np.ndarray, index: pd.Index, candidates: pd.Index | None
) -> pd.DataFrame:
    """A classifier's column for each class, within each candidate if there are several."""
    columns = pd.Index(list(classes))
    if candidates is not None:
        columns = pd.MultiIndex.from_product([candidates, columns])
    return pd.DataFrame(outputs[:, :, 1:].reshape(len(index), len(columns)), index, columns)


def table_or_column(
    values: np.ndarray, index: pd.Index, candidates: pd.Index | None
) -> Predictions:
    """`values` as a frame with a column for each of `candidates`, or else as a Series."""
    if candidates is None:
        return pd.Series(values[:, 0], index, copy=True)
    return pd.DataFrame(values, index, candidates, copy=True)
