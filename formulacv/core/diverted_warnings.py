"""Gathers the warnings of other libraries, as well as ours, while replicates run."""

import warnings
from abc import ABCMeta
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from formulacv.errors import Warnings, gathering_warnings, warn
from formulacv.process_wide import ProcessWide

_diverting = ContextVar("formulacv_diverting", default=False)


class FitTrouble(Warning, metaclass=ABCMeta):
    """Any library's warning that a fit separated or did not converge, known by its name."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        names = ("FitWarning", "ConvergenceWarning", "PerfectSeparationWarning")
        return any(base.__name__ in names for base in other.__mro__)


def _show(usual: Callable[..., None], message: Warning, category: type, *place: object) -> None:
    if _diverting.get():
        warn(str(message), category)
    else:
        usual(message, category, *place)


@contextmanager
def _diverted() -> Iterator[None]:
    with warnings.catch_warnings():
        # Trouble with a fit fails its replicate, so no filter may hide it. For other warnings the
        # user's filters come first.
        warnings.simplefilter("always", FitTrouble)
        warnings.simplefilter("always", append=True)
        warnings.showwarning = partial(_show, warnings.showwarning)  # type: ignore[assignment]
        yield


_DIVERTED = ProcessWide(_diverted)


@contextmanager
def gathering_all_warnings() -> Iterator[Warnings]:
    """Collect every warning that this thread raises, instead of showing it."""
    token = _diverting.set(True)
    try:
        with gathering_warnings() as raised, _DIVERTED:
            yield raised
    finally:
        _diverting.reset(token)
