"""The one loop over replicates: it owns workers, progress and the gathering of warnings."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from formulacv.arguments import whole_number
from formulacv.errors import ArgumentError, gathering_warnings, warn

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")

_QUIET_SECONDS = 2.0


def worker_count(n_jobs: int | None) -> int:
    """How many workers `n_jobs` means; `None` is one, unless joblib is configured otherwise."""
    if n_jobs is not None and whole_number("n_jobs", n_jobs, -1024, 1024) == 0:
        raise ArgumentError("n_jobs must not be 0. Use 1 for no workers or -1 for every core.")
    if n_jobs == 1 or (n_jobs is None and "joblib" not in sys.modules):
        return 1
    import joblib

    return int(joblib.effective_n_jobs(None if n_jobs is None else int(n_jobs)))


def run_blocks(
    work: Callable[[Any, Block], Outcome],
    shared: Any,
    blocks: Iterable[tuple[int, Block]],
    total: int,
    *,
    unit: str,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Iterator[Outcome]:
    """Yield `work(shared, block)` for each block, in order.

    `blocks` lazily gives pairs of a count of replicates and a block; the counts sum to `total`.
    `unit` names the replicates ("folds"). Each distinct warning is given once, at the end.
    """
    workers = worker_count(n_jobs)
    outcomes: Iterable[tuple[int, Outcome, Counter[Any]]]
    if workers == 1:
        outcomes = (_run_block(work, shared, *block) for block in blocks)
    else:
        import joblib

        parallel = joblib.Parallel(n_jobs=workers, return_as="generator", batch_size=1)
        outcomes = parallel(joblib.delayed(_run_block)(work, shared, *block) for block in blocks)
    warned: Counter[Any] = Counter()
    with Progress(total, unit, progress) as bar:
        for count, outcome, warnings in outcomes:
            warned.update(warnings)
            bar.advance(count)
            yield outcome
    for (category, message), times in warned.items():
        often = f"in {times} of {total}" if times <= total else f"{times} times in {total}"
        warn(f"{message} ({often} {unit})", category)


def _run_block(
    work: Callable[[Any, Block], Outcome], shared: Any, count: int, block: Block
) -> tuple[int, Outcome, Counter[Any]]:
    with gathering_warnings() as warnings:
        outcome = work(shared, block)
    return count, outcome, Counter(warnings)


class Progress:
    """A tqdm bar. With `show=None` it appears after two seconds, in a terminal or a notebook."""

    def __init__(self, total: int | None, unit: str, show: bool | None) -> None:
        self._total, self._unit, self._done = total, unit, 0
        self._bar: Any = None
        self._asked_for = bool(show)
        self._due = time.monotonic() + (_QUIET_SECONDS if show is None else float("inf"))
        if show:
            self._open()

    def _open(self) -> None:
        from tqdm.auto import tqdm

        # With disable=None, tqdm hides itself unless its output is a terminal.
        hidden = False if self._asked_for or "ipykernel" in sys.modules else None
        self._bar = tqdm(
            total=self._total,
            initial=self._done,
            unit=f" {self._unit}",
            leave=self._asked_for,
            disable=hidden,
        )

    def advance(self, count: int) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif time.monotonic() > self._due:
            self._open()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
