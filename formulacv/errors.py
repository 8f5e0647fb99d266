"""The package's exceptions and warnings."""

import difflib
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType


class FormulaCVError(Exception):
    """Base of every error that formulacv raises.

    Examples
    --------
    >>> try:
    ...     lm("mpg ~ horsepowr", load_data("Auto"))
    ... except FormulaCVError as error:
    ...     print(error)
    no column named 'horsepowr'. Did you mean 'horsepower'?
        mpg ~ horsepowr
              ^^^^^^^^^
    """

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows: the user's own lines and the message, without our insides."""
        frames = [
            (frame, line)
            for frame, line in traceback.walk_tb(self.__traceback__)
            if not is_ours(frame) and not frame.f_globals.get("__name__", "").startswith("IPython")
        ]
        places = [place.rstrip() for place in traceback.StackSummary.extract(frames).format()]
        notes = getattr(self, "__notes__", [])
        return [*places, f"{type(self).__name__}: {self}", *notes]


class ArgumentError(FormulaCVError, ValueError):
    """An argument has a value that the call cannot use."""


class ArgumentTypeError(FormulaCVError, TypeError):
    """An argument is the wrong kind of object."""


class DataError(FormulaCVError, ValueError):
    """The data cannot support the model: bad values, unseen levels, too few rows."""


class FitError(FormulaCVError, ValueError):
    """The fitting algorithm found no valid estimates."""


class FormulaError(FormulaCVError, ValueError):
    """A formula cannot be read or evaluated."""


class MissingExtraError(FormulaCVError, ImportError):
    """An optional dependency is needed but not installed."""


class FormulaCVWarning(UserWarning):
    """Base of every warning that formulacv gives.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", FormulaCVWarning)
    ...     cv_glm("mpg ~ weight", load_data("Auto").head(32), K=10).K
    11
    """


class FitWarning(FormulaCVWarning):
    """A fit separated or did not converge, so its estimates cannot be trusted."""


def is_ours(frame: FrameType) -> bool:
    """Whether a stack frame runs this package's code."""
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "formulacv"


def calling_frame() -> FrameType:
    """The innermost stack frame that is outside this package."""
    frame = sys._getframe(1)
    while frame.f_back is not None and is_ours(frame):
        frame = frame.f_back
    return frame


Warnings = list[tuple[type[Warning], str]]

# warnings.catch_warnings is not safe in threads, so our own warnings are gathered here.
_gathered: ContextVar[Warnings | None] = ContextVar("formulacv_warnings", default=None)


@contextmanager
def gathering_warnings() -> Iterator[Warnings]:
    """Collect what `warn` is given, as (category, message), instead of showing it."""
    gathered: Warnings = []
    token = _gathered.set(gathered)
    try:
        yield gathered
    finally:
        _gathered.reset(token)


@contextmanager
def warnings_once(category: type[Warning]) -> Iterator[None]:
    """Of the warnings of `category` that begin alike, give only the last.

    A fit to all rows and its refits then name a problem once, with the count of refits.
    """
    with gathering_warnings() as gathered:
        yield
    for position, (kind, message) in enumerate(gathered):
        later = (text for _, text in gathered[position + 1 :])
        if not (issubclass(kind, category) and any(text.startswith(message) for text in later)):
            warn(message, kind)


def warn(message: str, category: type[Warning] = FormulaCVWarning) -> None:
    """Give a warning that points at the user's line."""
    if (gathered := _gathered.get()) is not None:
        gathered.append((category, message))
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and (is_ours(frame) or frame.f_globals.get("__name__") == "contextlib"):
        frame, level = frame.f_back, level + 1
    # Another library's class may want more arguments than a message, so its __init__ is skipped.
    warnings.warn(category.__new__(category, message), stacklevel=level)


def did_you_mean(name: str, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    spellings = {str(option).lower(): str(option) for option in known}
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def counted(count: int, noun: str) -> str:
    """A number of things, such as "1 row" or "1,089 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(items: Iterable[object], most: int = 6) -> str:
    """A few quoted items, for a message."""
    shown = [repr(str(item)) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more
