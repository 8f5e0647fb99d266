"""Plans from the user's own splits, or from a scikit-learn splitter."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from formulacv.core.plans import Holdouts, Partition, Plan, Splits, Windows, runs
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.formula.frame import ModelFrame
from formulacv.rng.stream import Stream
from formulacv.user_data import as_positions


def listed_splits(frame: ModelFrame, pairs: Iterable[Any]) -> Plan:
    """The user's (train, test) pairs, which are positions in the original data."""
    index = frame.source.index
    order = frame.rows.argsort(kind="stable")
    copies = np.bincount(frame.rows, minlength=len(index))
    firsts = copies.cumsum() - copies

    def places(rows: np.ndarray) -> np.ndarray:
        """Where rows of the data stand in the frame: nowhere if dropped, twice if repeated."""
        return order[runs(firsts[rows], copies[rows])]

    splits = []
    for k, pair in enumerate(pairs):
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise ArgumentTypeError(f"split {k} of folds must be a pair (train, test).")
        train, test = (as_positions(rows, index, f"split {k} of folds") for rows in pair)
        if not frame.covers_source:
            train, test = places(train), places(test)
        splits.append((train, test))
    return _plan_of(frame, splits)


def _plan_of(frame: ModelFrame, splits: list[tuple[Any, Any]]) -> Plan:
    """The most specific plan for these splits, since that has the quickest shortcuts."""
    n, complementary, contiguous = frame.n, True, True
    splits = [(train, test) for train, test in splits if len(test)]
    if not splits:
        raise ArgumentError("no split holds out a complete row. Give at least one test row.")
    for k, (train, test) in enumerate(splits):
        if not len(train):
            raise ArgumentError(f"split {k} has no complete training row. Give it some.")
        used = np.zeros(n, dtype=bool)
        used[train] = True
        if used[test].any():
            raise ArgumentError(
                f"in split {k}, the train and test rows overlap: position "
                f"{frame.rows[test[used[test].argmax()]]} is in both. Keep them apart."
            )
        used[test] = True
        ascending = bool((train[1:] > train[:-1]).all())
        complementary &= ascending and len(train) + len(test) == n and bool(used.all())
        contiguous &= ascending and train[-1] - train[0] == len(train) - 1
    trains, tests = zip(*splits)
    title = f"Cross-validation on {len(splits)} given split{'s' * (len(splits) > 1)}"
    held_out, sizes = np.concatenate(tests), np.array(list(map(len, tests)))
    if complementary and len(held_out) == n and (np.bincount(held_out) == 1).all():
        labels = np.empty(n, dtype=np.intp)
        labels[held_out] = np.repeat(np.arange(len(sizes)), sizes)
        return Partition(labels)
    if complementary:
        return Holdouts(n, held_out, sizes, title)
    if contiguous:
        starts, stops = np.array([(train[0], train[-1] + 1) for train in trains]).T
        return Windows(n, starts, stops, held_out, sizes, title)
    return Splits(n, trains, tests, title)


def splitter_plan(
    stream: Stream,
    frame: ModelFrame,
    splitter: Any,
    target: np.ndarray,
    members: Any,
    stratify: bool,
) -> Plan:
    """The splits that a scikit-learn splitter makes of a frame's rows."""
    if isinstance(splitter, type):
        raise ArgumentTypeError(f"folds must be an instance. Write {splitter.__name__}().")
    kind = type(splitter)
    if stratify and kind.__module__.startswith("sklearn") and "Stratified" not in kind.__name__:
        raise ArgumentError(f"{kind.__name__} would ignore strata=. Use a stratified splitter.")
    if hasattr(splitter, "test_fold"):  # a PredefinedSplit, whose labels are for the original rows
        return listed_splits(frame, splitter.split())
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        (splitter.random_state,) = stream.new_seeds(1)
    try:
        splits = list(splitter.split(frame.matrix, target, members))
    except ValueError as error:
        raise ArgumentError(
            f"{type(splitter).__name__} cannot split these rows: {error} "
            "(It is handed strata=, or else the response, and groups=.)"
        ) from None
    plan = _plan_of(frame, [(np.asarray(train), np.asarray(test)) for train, test in splits])
    repeats = getattr(splitter, "n_repeats", 1)
    if repeats > 1 and len(plan) % repeats == 0:
        plan.rounds = np.arange(len(plan)) // (len(plan) // repeats)
    return plan
