"""A change to a setting of the whole process, which several threads may want at once."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack


class ProcessWide:
    """The first thread in makes the `change`, and the last one out undoes it."""

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change, self._made = change, ExitStack()
        self._lock, self._holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._made.enter_context(self._change())
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._made.close()
