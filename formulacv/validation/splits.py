"""Plans from the user's own splits, or from a scikit-learn splitter."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from formulacv.core.plans import Holdouts, Partition, Plan, Splits, Windows, runs
from formulacv.errors import ArgumentError, ArgumentTypeError, counted
from formulacv.formula.frame import ModelFrame
from formulacv.rng.stream import Stream
from formulacv.user_data import PerRow
from formulacv.validation.rolling import refuse_disorder

Split = tuple[np.ndarray, np.ndarray]

PARTED_COPIES = (
    "these folds put copies of one row on both sides of a split, so the model would be tested on "
    "rows that it has seen. Let cv draw the folds; or, if the rows only look alike, give them "
    "labels of their own with data.reset_index(drop=True)."
)
_UNLIKELY = 1e-3


def _expanded(codes: np.ndarray, size: int, splits: Iterable[Split]) -> Iterator[Split]:
    """Splits of `size` things, as splits of the rows whose `codes` name them: none, or several."""
    order, copies = codes.argsort(kind="stable"), np.bincount(codes, minlength=size)
    firsts = copies.cumsum() - copies
    for train, test in splits:
        train, test = (np.sort(order[runs(firsts[rows], copies[rows])]) for rows in (train, test))
        yield train, test


def listed_splits(frame: ModelFrame, pairs: Iterable[Any]) -> Plan:
    """The user's (train, test) pairs, which are positions in the original data."""
    named = np.zeros(len(frame.source.index), dtype=bool)

    def read() -> Iterator[Split]:
        for k, pair in enumerate(pairs):
            if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                raise ArgumentTypeError(f"split {k} of folds must be a pair (train, test).")
            train, test = (frame.source.positions(rows, f"split {k} of folds") for rows in pair)
            named[train] = named[test] = True
            yield train, test
        _refuse_if_for_rows_used(frame, named)

    splits = read() if frame.covers_source else _expanded(frame.rows, len(named), read())
    return _plan_of(frame, splits, {PARTED_COPIES: frame.distinct_rows()})


def training_rows(frame: ModelFrame, train: PerRow) -> Plan:
    """One split, which trains on these positions in the original data and tests on the rest."""
    named = np.zeros(len(frame.source.index), dtype=bool)
    named[rows := frame.source.positions(train, "train")] = True
    _refuse_if_for_rows_used(frame, named)
    return listed_splits(frame, [(np.sort(rows), np.flatnonzero(~named))])


def _refuse_if_for_rows_used(frame: ModelFrame, named: np.ndarray) -> None:
    """Refuse positions that seem to count just the rows used, since they stop where those do."""
    total, n, count = len(named), frame.n, int(named.sum())
    if not 0 < count <= n < total or (end := int(np.flatnonzero(named)[-1]) + 1) > n:
        return
    # The chances that so many positions stop so soon, if they were drawn from either set of rows.
    from_all, from_used = (end / total) ** count, (end / n) ** count
    suspect = count == n or from_all < _UNLIKELY * from_used and from_used > _UNLIKELY
    if suspect and named[frame.rows].sum() < count:
        raise ArgumentError(
            f"these positions stop at {end - 1}, so they seem to count the {n:,} rows that the "
            f"model uses, but splits refer to all {total:,} rows of the data. Fit the model to "
            "just those rows, as with update(fit, data=fit.data); or give masks of all the rows."
        )


def _plan_of(
    frame: ModelFrame, splits: Iterable[Split], together: Mapping[str, np.ndarray | None]
) -> Plan:
    """The most specific plan for these splits, since that has the quickest shortcuts.

    `together` has the error for parting rows that share a code, for each set of codes.
    """
    n, tests = frame.n, list[np.ndarray]()
    # Training sets that follow from the test set or from their ends are not kept: for
    # leave-one-out they would take the square of the rows.
    trains: list[np.ndarray | range | None] = []
    complementary = contiguous = True
    for train, test in splits:
        if not len(test):
            continue
        _check_split(frame, len(tests), train, test, together)
        ascending = bool((train[1:] > train[:-1]).all())
        is_run = ascending and train[-1] - train[0] == len(train) - 1
        is_rest = ascending and len(train) + len(test) == n and len(np.unique(test)) == len(test)
        trains.append(range(train[0], train[-1] + 1) if is_run else None if is_rest else train)
        tests.append(test)
        complementary, contiguous = complementary and is_rest, contiguous and is_run
    if not tests:
        raise ArgumentError("no split holds out a complete row. Give at least one test row.")
    title = f"Cross-validation on {counted(len(tests), 'given split')}"
    held_out, sizes = np.concatenate(tests), np.array(list(map(len, tests)))
    if complementary and len(held_out) == n and (np.bincount(held_out) == 1).all():
        labels = np.empty(n, dtype=np.intp)
        labels[held_out] = np.repeat(np.arange(len(sizes)), sizes)
        return Partition(labels)
    if complementary:
        return Holdouts(n, held_out, sizes, title)
    if contiguous:
        starts, stops = np.array([(t.start, t.stop) for t in trains if isinstance(t, range)]).T
        return Windows(np.arange(n), starts, stops, tests=held_out, sizes=sizes, title=title)
    rest = (
        np.delete(np.arange(n), test) if t is None else np.asarray(t)
        for t, test in zip(trains, tests)
    )
    return Splits(n, list(rest), tests, title)


def _check_split(
    frame: ModelFrame,
    k: int,
    train: np.ndarray,
    test: np.ndarray,
    together: Mapping[str, np.ndarray | None],
) -> None:
    if not len(train):
        raise ArgumentError(f"split {k} has no complete training row. Give it some.")
    trained = np.zeros(frame.n, dtype=bool)
    trained[train] = True
    if trained[test].any():
        raise ArgumentError(
            f"in split {k}, the train and test rows overlap: position "
            f"{frame.rows[test[trained[test].argmax()]]} is in both. Keep them apart."
        )
    for complaint, codes in together.items():
        if codes is not None and np.isin(codes[test], codes[train]).any():
            raise ArgumentError(complaint)


def splitter_plan(
    stream: Stream,
    frame: ModelFrame,
    splitter: Any,
    target: np.ndarray,
    groups: np.ndarray | None,
    stratify: bool,
) -> Plan:
    """The splits that a scikit-learn splitter makes of a frame's distinct rows."""
    if isinstance(splitter, type):
        raise ArgumentTypeError(f"folds must be an instance. Write {splitter.__name__}().")
    kind = type(splitter).__name__
    if stratify and type(splitter).__module__.startswith("sklearn") and "Stratified" not in kind:
        raise ArgumentError(f"{kind} would ignore strata=. Use a stratified splitter.")
    if groups is not None and not _takes_groups(splitter):
        raise ArgumentError(f"{kind} would ignore groups=. Use GroupKFold, or leave out folds=.")
    if hasattr(splitter, "test_fold"):  # a PredefinedSplit, whose labels are for the original rows
        return listed_splits(frame, splitter.split())
    if kind == "TimeSeriesSplit":
        refuse_disorder(frame.source, frame.rows)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        (splitter.random_state,) = stream.new_seeds(1)
    copies = frame.distinct_rows()
    firsts = slice(None) if copies is None else np.unique(copies, return_index=True)[1]
    given = frame.matrix[firsts], target[firsts], None if groups is None else groups[firsts]
    splits = _made_by(splitter, *given)
    parted = f"{kind} put rows of one group on both sides of a split. Use one that takes groups=."
    splits = splits if copies is None else _expanded(copies, len(given[1]), splits)
    plan = _plan_of(frame, splits, {parted: groups})
    repeats = getattr(splitter, "n_repeats", 1)
    if repeats > 1 and len(plan) % repeats == 0:
        plan.rounds = np.arange(len(plan)) // (len(plan) // repeats)
    return plan


def _takes_groups(splitter: object) -> bool:
    """Whether it may; the user's own splitter is checked by its splits instead."""
    return not type(splitter).__module__.startswith("sklearn") or "Group" in type(splitter).__name__


def _made_by(splitter: Any, *arguments: np.ndarray | None) -> Iterator[Split]:
    try:
        for train, test in splitter.split(*arguments):
            yield np.asarray(train), np.asarray(test)
    except ValueError as error:
        raise ArgumentError(
            f"{type(splitter).__name__} cannot split these rows: {error} "
            "(It is handed strata=, or else the response, and groups=.)"
        ) from None
