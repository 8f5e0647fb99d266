"""Calling a statistic with stand-ins, and reading what it returns."""

from collections.abc import Callable

import numpy as np

from formulacv.bootstrap.data import Sample, row_count
from formulacv.bootstrap.tracer.frames import of_data
from formulacv.bootstrap.tracer.rows import BlockRows, Cells, Taken, renumbered, require
from formulacv.bootstrap.tracer.twins import stand_in_for
from formulacv.bootstrap.tracer.values import NUMBERS, Numeric
from formulacv.bootstrap.tracer.vectors import Series, Vector
from formulacv.bootstrap.values import ValueLayout

_MOST_PASSES = 4  # each follows one path through the statistic's branches


def traced(
    function: Callable[..., object],
    data: Sample,
    takes_index: bool,
    draws: np.ndarray,
    layout: ValueLayout,
) -> tuple[np.ndarray, np.ndarray]:
    """The statistic of each row of `draws`, and the rows that are left for the loop to compute."""
    t, left = np.full((len(draws), len(layout.t0)), np.nan), np.arange(len(draws))
    for _ in range(_MOST_PASSES if np.geterr()["under"] == "ignore" else 0):
        block = draws if len(left) == len(draws) else draws[left]
        doubtful = np.zeros(len(block), dtype=bool)
        try:
            value = _one_pass(function, data, takes_index, block, doubtful)
            values, rounded = _read(value, len(block), layout)
        except Exception:  # whatever went wrong, the loop defines the answer
            break
        # Intervals and p-values count the replicates below the original, so a tie must stay one.
        ties = rounded & np.isclose(values, layout.t0, rtol=1e-10, atol=0)
        doubtful |= (ties | ~np.isfinite(values)).any(axis=1)
        t[left[~doubtful]], left = values[~doubtful], left[doubtful]
        if doubtful.all() or len(left) < 2:
            break
    return t, left


def always_traces(function: Callable[..., object], data: Sample, takes_index: bool) -> bool:
    """Whether the statistic has no branch on the data, behind which anything might happen."""
    # With its only resample in doubt, a pass has none to follow at a branch.
    try:
        _one_pass(function, data, takes_index, np.arange(row_count(data))[None], np.ones(1, bool))
    except Exception:
        return False
    return True


def _one_pass(
    function: Callable[..., object],
    data: Sample,
    takes_index: bool,
    draws: np.ndarray,
    doubtful: np.ndarray,
) -> object:
    """What the statistic returns for stand-ins. They mark in `doubtful` what they are unsure of."""
    whole, places = BlockRows(doubtful, row_count(data)), draws.astype(np.int64, copy=False).ravel()
    twin = stand_in_for(function, whole)
    assert callable(twin)
    with np.errstate(all="raise"):
        if takes_index:
            index = Vector(places, BlockRows(doubtful, draws.shape[1]))
            return twin(stand_in_for(data, whole), index)
        drawn = renumbered(Taken(whole, draws.shape[1], places))
        return twin(of_data(data, drawn))


def _read(value: object, count: int, layout: ValueLayout) -> tuple[np.ndarray, np.ndarray]:
    """A row of numbers for each of `count` resamples, and which columns are rounded."""
    if isinstance(value, dict):
        require(list(value) == layout.labels)
        value = list(value.values())
    elif isinstance(value, Series):  # it is matched with the original by label
        cells = value._rows
        require(isinstance(cells, Cells) and [a.tolist() for a in cells.axes] == [layout.labels])
    parts, rounded = [], []
    for member in value if isinstance(value, (list, tuple)) else [value]:
        if isinstance(member, Numeric):
            require(member._rows.width)
            parts.append(member._values.reshape(count, -1))
        else:
            require(type(member) in NUMBERS)
            parts.append(np.full((count, 1), member))
        rounded += [isinstance(member, Numeric) and member._rounded] * parts[-1].shape[1]
    require(len(rounded) == len(layout.t0))
    return np.hstack(parts, dtype=float), np.array(rounded)
