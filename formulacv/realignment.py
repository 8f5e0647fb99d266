"""Stops pandas from matching rows by label inside a user's function, where that misleads.

In R, ``d$fit + d$e[i]`` adds the drawn residuals to the fitted values by position. In pandas,
``d.e[i]`` keeps the labels of the rows drawn, so ``d.fit + d.e[i]`` sends each residual back to
its own row and undoes the draw. Nothing in the answer shows it, and the Series may come from
outside the data, so no stand-in for the data could see it either.

But before pandas aligns two objects, in arithmetic, a mask, `corr`, `assign` or `groupby`, it asks
whether their indexes are equal. While a user's function runs, that public method, `join` and the
look-up of repeated labels are wrapped to look at the two indexes. They answer as always, and other
threads' calls are ignored.
"""

import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from types import FrameType

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError
from formulacv.process_wide import ProcessWide

_UNDOES_THE_DRAW = (
    "the statistic combines resampled rows with rows that were not resampled. pandas would match "
    "them by label, which undoes the draw, where R matches by position. For R's meaning, drop the "
    "labels: d.fit + d.e.to_numpy()[i]. To keep each row whole, resample first: d = d.iloc[i]."
)
_MULTIPLIES_ROWS = (
    "the statistic combines two different selections of the resample. pandas would match them by "
    "label, and a row drawn twice has one label, so rows would multiply. Give the resample labels "
    "of its own: d = d.iloc[i].reset_index(drop=True)."
)
_OTHER_LABELS = (
    "the function is handed rows numbered from 0, and combines them with a Series or frame that "
    "has the data's own row labels, so pandas would pair the wrong rows. Make that Series a column "
    "of the data, or drop its labels with .to_numpy()."
)
_NOT_RESAMPLED = (
    "the statistic combines the resample with a Series from the original data, whose rows were not "
    "resampled. Take it from the statistic's argument, making it a column if need be; to hold it "
    "fixed, drop its labels with .to_numpy()."
)
_FEWEST_TELLING = 8
_INDEXES = (
    *(pd.Index, pd.RangeIndex, pd.MultiIndex),
    *(pd.DatetimeIndex, pd.PeriodIndex, pd.CategoricalIndex),
)


@dataclass
class Watch:
    """`labels` are the data's own, if it was renumbered. `draw` is the index now being used."""

    labels: pd.Index | None
    # Whether resamples are made to pass for time series, though their dates are out of order.
    of_series: bool = False
    draw: np.ndarray | None = None
    # The index of a frame that stands for a resample, and that of the frame that the user passed.
    apart: tuple[pd.Index, pd.Index] | None = None
    refusal: ArgumentError | None = None

    def refuse(self, message: str) -> None:
        self.refusal = ArgumentError(message)
        raise self.refusal

    def matched(self, first: pd.Index, second: pd.Index) -> None:
        """Look at two equal indexes. Whatever is computed from a frame has a view of its index."""
        for ours, theirs in (self.apart, self.apart[::-1]) if self.apart else ():
            if first.is_(ours) and second.is_(theirs):
                self.refuse(_NOT_RESAMPLED)

    def compared(self, first: pd.Index, second: pd.Index, to_look_up: bool) -> None:
        """Look at two indexes that pandas has found unequal."""
        if to_look_up and self.labels is None:
            return
        for one, other in ((first, second), (second, first)):
            if len(one) == len(other) and is_numbered(other) and self._are_own_labels(one):
                self.refuse(_OTHER_LABELS)
            if not to_look_up and self._is_drawn_from(one, other):
                self.refuse(_UNDOES_THE_DRAW)

    def _are_own_labels(self, index: pd.Index) -> bool:
        labels = self.labels
        if labels is None or len(index) != len(labels):
            return False
        # In another order they can be told from sorted rows only if they are not row numbers.
        return (
            index.equals(labels)
            or index.is_unique
            and set(index) == set(labels) != set(range(len(labels)))
        )

    def _is_drawn_from(self, drawn: pd.Index, whole: pd.Index) -> bool:
        draw = self.draw
        if draw is None or not 1 < len(drawn) <= len(draw):
            return False
        if _ascends(whole) and _is_an_end_of(draw, drawn):  # as in d.fit[:20] + d.e[i[:20]]
            return True
        if len(whole) > draw.max():
            labels = whole.take(draw)
        elif 2 * len(whole) > draw.max() and _ascends(whole) and not is_numbered(whole):
            labels = pd.Index(draw)  # rows that were not resampled, but lost a few to dropna
        else:
            return False
        kept = labels.isin(drawn) if labels.nlevels == drawn.nlevels else np.zeros(len(draw), bool)
        # Where rows are only left out, as in the jackknife, labels do pair the right ones.
        return drawn.equals(labels[kept]) and not _ascends(pd.Index(draw[kept]))

    def joined(self, first: pd.Index, second: pd.Index) -> None:
        """Look at two indexes that pandas is about to join."""
        sides = first, second
        row_numbers = all(side.name is None and side.dtype.kind == "i" for side in sides)
        if self.draw is not None and row_numbers and all(side.has_duplicates for side in sides):
            self.refuse(_MULTIPLIES_ROWS)

    def attached(self, rows: pd.Index, other: pd.Index) -> None:
        """Look at a join that adds `other`'s columns to `rows`; a resample may gain its own."""
        if self._is_drawn_from(other, rows):
            self.refuse(_UNDOES_THE_DRAW)


_watch: ContextVar[Watch | None] = ContextVar("formulacv_watch", default=None)


def is_numbered(index: pd.Index) -> bool:
    """Whether the labels are just the positions 0, 1, 2, ..."""
    return index.equals(pd.RangeIndex(len(index)))


def _ascends(index: pd.Index) -> bool:
    return index.dtype.kind == "i" and index.is_monotonic_increasing and index.is_unique


def _is_an_end_of(draw: np.ndarray, index: pd.Index) -> bool:
    """Whether these labels are the first or the last few of the draw, and not by chance."""
    count = len(index)
    if not _FEWEST_TELLING <= count < len(draw) or index.dtype.kind != "i" or _ascends(index):
        return False
    return np.array_equal(index, draw[:count]) or np.array_equal(index, draw[-count:])


def are_the_drawn_rows(given: pd.Index, rows: pd.Index) -> bool:
    """Whether, in a statistic, `rows` are the draw and `given` are the data's labels for them."""
    watch = _watch.get()
    if watch is None or watch.labels is None or watch.draw is None:
        return False
    return np.array_equal(rows, watch.draw) and given.equals(watch.labels.take(watch.draw))


def is_resampling() -> bool:
    """Whether a user's function is running under a watch."""
    return _watch.get() is not None


def is_resampling_series() -> bool:
    return (watch := _watch.get()) is not None and watch.of_series


def are_drawn_singly(index: pd.Index) -> bool:
    """Whether these are the rows of a resample, in which neighbours have nothing in common."""
    if (watch := _watch.get()) is None:
        return False
    if watch.apart is not None and index.is_(watch.apart[0]):
        return True
    return watch.draw is not None and not index.is_monotonic_increasing


def is_the_draw(positions: object) -> bool:
    """Whether these are the positions that the running statistic was handed."""
    watch = _watch.get()
    return watch is not None and watch.draw is positions


def _in_pandas(frame: FrameType | None) -> bool:
    return frame is not None and str(frame.f_globals.get("__name__")).startswith("pandas.")


def _only_looks_up(caller: FrameType) -> bool:
    """Whether an index asks in order to find labels, as for d.x[i], which aligns nothing."""
    name = caller.f_code.co_qualname
    combines = name.endswith((".union", ".intersection")) and _in_pandas(caller.f_back)
    return "Index." in name and not combines


def _watched_equals(equals: Callable[[pd.Index, object], bool]) -> Callable[..., bool]:
    @wraps(equals)
    def watched(self: pd.Index, other: object) -> bool:
        if equals(self, other):
            if (watch := _watch.get()) and watch.apart and isinstance(other, pd.Index):
                watch.matched(self, other)
            return True
        if (watch := _watch.get()) and isinstance(other, pd.Index):
            caller = sys._getframe(1)
            # pandas 2 also asks after taking rows, to learn whether it has made a copy.
            if _in_pandas(caller) and not re.search("equals|take", caller.f_code.co_name):
                watch.compared(self, other, _only_looks_up(caller))
        return False

    return watched


def _watched_join(join: Callable[..., object]) -> Callable[..., object]:
    @wraps(join)
    def watched(self: pd.Index, other: object, **options: object) -> object:
        if (watch := _watch.get()) and isinstance(other, pd.Index) and _in_pandas(sys._getframe(1)):
            watch.joined(self, other)
            if sys._getframe(1).f_globals["__name__"].endswith(".merge"):
                watch.attached(self, other)
        return join(self, other, **options)

    return watched


def _watched_look_up(look_up: Callable[..., object]) -> Callable[..., object]:
    """For x.loc[labels], which finds every copy of a row once for each copy of its label."""

    @wraps(look_up)
    def watched(self: pd.Index, target: object) -> object:
        # x.drop(labels) asks through get_indexer_for, and drops each row once.
        repeats_rows = sys._getframe(1).f_code.co_name != "get_indexer_for"
        if (watch := _watch.get()) and isinstance(target, pd.Index) and repeats_rows:
            watch.joined(self, target)
        return look_up(self, target)

    return watched


@contextmanager
def _wrapped() -> Iterator[None]:
    wrappers = [
        *((kind, "equals", _watched_equals(kind.equals)) for kind in _INDEXES),
        (pd.Index, "join", _watched_join(pd.Index.join)),
        (pd.Index, "get_indexer_non_unique", _watched_look_up(pd.Index.get_indexer_non_unique)),
    ]
    with ExitStack() as undo:
        for kind, name, wrapper in wrappers:
            if name in vars(kind):
                undo.callback(setattr, kind, name, vars(kind)[name])
            else:
                undo.callback(delattr, kind, name)
            setattr(kind, name, wrapper)
        yield


_WRAPPED = ProcessWide(_wrapped)


@contextmanager
def watching(labels: pd.Index | None, of_series: bool = False) -> Iterator[Watch]:
    """Refuse misleading alignments in this thread; the arguments are as in `Watch`."""
    watch = Watch(labels, of_series)
    token = _watch.set(watch)
    try:
        with _WRAPPED:
            yield watch
    finally:
        _watch.reset(token)
    if watch.refusal:  # the function caught it
        raise watch.refusal


REPEATED_LABELS = (
    "A row drawn twice has one label twice, which pandas cannot match. Give the resample labels of "
    "its own, as in d.iloc[i].reset_index(drop=True), or drop them with .to_numpy()."
)


@contextmanager
def explaining_repeated_labels() -> Iterator[None]:
    """Add the remedy to what pandas raises when it meets them."""
    try:
        yield
    except (IndexError, ValueError) as error:
        *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
        if "duplicate labels" in str(error) or isinstance(error, IndexError) and _in_pandas(raiser):
            error.add_note(REPEATED_LABELS)
        raise


def keeping_apart(resample: pd.Index, original: pd.Index | None) -> None:
    """Tell the watch that rows under these two indexes differ, even where their labels agree."""
    if (watch := _watch.get()) and original is not None:
        watch.apart = resample, original


def drawing(draw: np.ndarray | None) -> None:
    """Tell the watch which positions the statistic is about to be handed."""
    if watch := _watch.get():
        watch.draw = draw
