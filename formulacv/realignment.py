"""Stops pandas from matching rows by label inside a user's function, where that misleads.

In R, ``d$fit + d$e[i]`` adds the drawn residuals to the fitted values by position. In pandas,
``d.e[i]`` keeps the labels of the rows drawn, so ``d.fit + d.e[i]`` sends each residual back to
its own row and undoes the draw. Nothing in the answer shows it, and the Series may come from
outside the data, so no stand-in for the data could see it either.

But before pandas aligns two objects, in arithmetic, a mask, `corr`, `assign` or `groupby`, it asks
whether their indexes are equal. While a user's function runs, that public method, and `join`, are
wrapped to look at the two indexes. They answer as always, and other threads' calls are ignored.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps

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
_INDEXES = (
    *(pd.Index, pd.RangeIndex, pd.MultiIndex),
    *(pd.DatetimeIndex, pd.PeriodIndex, pd.CategoricalIndex),
)


@dataclass
class Watch:
    """`labels` are the data's own, if it was renumbered. `draw` is the index now being used."""

    labels: pd.Index | None
    draw: np.ndarray | None = None
    refusal: ArgumentError | None = None

    def refuse(self, message: str) -> None:
        self.refusal = ArgumentError(message)
        raise self.refusal

    def compared(self, first: pd.Index, second: pd.Index, to_look_up: bool) -> None:
        """Look at two indexes that pandas has found unequal."""
        for one, other in ((first, second), (second, first)):
            as_many = self.labels is not None and len(one) == len(other) == len(self.labels)
            if as_many and is_numbered(other) and one.equals(self.labels):
                self.refuse(_OTHER_LABELS)
            if not to_look_up and self._is_drawn_from(one, other):
                self.refuse(_UNDOES_THE_DRAW)

    def _is_drawn_from(self, drawn: pd.Index, whole: pd.Index) -> bool:
        draw = self.draw
        if draw is None or draw.shape != drawn.shape or draw.max(initial=0) >= len(whole):
            return False
        # Where rows are only left out, as in the jackknife, labels do pair the right ones.
        return drawn.equals(whole.take(draw)) and not (draw[1:] > draw[:-1]).all()

    def joined(self, first: pd.Index, second: pd.Index) -> None:
        """Look at two indexes that pandas is about to join."""
        sides = first, second
        row_numbers = all(side.name is None and side.dtype.kind == "i" for side in sides)
        if self.draw is not None and row_numbers and all(side.has_duplicates for side in sides):
            self.refuse(_MULTIPLIES_ROWS)


_watch: ContextVar[Watch | None] = ContextVar("formulacv_watch", default=None)


def is_numbered(index: pd.Index) -> bool:
    """Whether the labels are just the positions 0, 1, 2, ..."""
    return index.equals(pd.RangeIndex(len(index)))


def is_the_draw(positions: object) -> bool:
    """Whether these are the positions that the running statistic was handed."""
    watch = _watch.get()
    return watch is not None and watch.draw is positions


def _pandas_caller() -> str | None:
    """The qualified name of the wrapper's caller, if that is pandas' own code."""
    frame = sys._getframe(2)
    inside = str(frame.f_globals.get("__name__")).startswith("pandas.")
    return frame.f_code.co_qualname if inside else None


def _watched_equals(equals: Callable[[pd.Index, object], bool]) -> Callable[..., bool]:
    @wraps(equals)
    def watched(self: pd.Index, other: object) -> bool:
        if equals(self, other):
            return True
        watch = _watch.get()
        caller = watch and isinstance(other, pd.Index) and _pandas_caller()
        if watch and caller and not caller.endswith(".equals"):
            # An index also asks when it looks labels up, as in d.x[i], which aligns nothing.
            watch.compared(self, other, to_look_up="Index." in caller)
        return False

    return watched


def _watched_join(join: Callable[..., object]) -> Callable[..., object]:
    @wraps(join)
    def watched(self: pd.Index, other: object, **options: object) -> object:
        if (watch := _watch.get()) and isinstance(other, pd.Index) and _pandas_caller():
            watch.joined(self, other)
        return join(self, other, **options)

    return watched


@contextmanager
def _wrapped() -> Iterator[None]:
    wrappers = [(kind, "equals", _watched_equals(kind.equals)) for kind in _INDEXES]
    with ExitStack() as undo:
        for kind, name, wrapper in [*wrappers, (pd.Index, "join", _watched_join(pd.Index.join))]:
            if name in vars(kind):
                undo.callback(setattr, kind, name, vars(kind)[name])
            else:
                undo.callback(delattr, kind, name)
            setattr(kind, name, wrapper)
        yield


_WRAPPED = ProcessWide(_wrapped)


@contextmanager
def watching(labels: pd.Index | None) -> Iterator[Watch]:
    """Refuse misleading alignments in this thread; `labels` is as in `Watch`."""
    watch = Watch(labels)
    token = _watch.set(watch)
    try:
        with _WRAPPED:
            yield watch
    finally:
        _watch.reset(token)
    if watch.refusal:  # the function caught it
        raise watch.refusal


def drawing(draw: np.ndarray | None) -> None:
    """Tell the watch which positions the statistic is about to be handed."""
    if watch := _watch.get():
        watch.draw = draw
