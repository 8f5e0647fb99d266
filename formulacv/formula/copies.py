"""Tells which rows of a frame are copies of one another, as in a resample."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from formulacv.formula.source import Source
from formulacv.formula.values import Value, array_of


def numbered_alike(
    source: Source, columns: Mapping[str, Value], rows: np.ndarray
) -> np.ndarray | None:
    """A number for each of `rows`, which its copies share; `None` if no row has a copy.

    Copies are repeats in `rows`, or are equal in label, in the data and in a formula's `columns`.
    """
    keys = rows
    if not source.index.is_unique:
        outside = [array_of(v) for name, v in columns.items() if name not in source]
        table = pd.DataFrame(np.column_stack([np.zeros(len(source.index)), *outside]))
        keys = pd.util.hash_pandas_object(table.set_axis(source.fingerprints)).to_numpy()[rows]
    codes, distinct = pd.factorize(keys)
    return codes if len(distinct) < len(rows) else None


def earlier_copies(rows: np.ndarray) -> np.ndarray:
    """How many times each of `rows` has already appeared."""
    order = rows.argsort(kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(rows)) - rows[order].searchsorted(rows[order])
    return counts
