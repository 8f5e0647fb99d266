"""The one loop over replicates: it owns workers, progress and the gathering of warnings."""

import pickle
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from formulacv.arguments import whole_number
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.errors import ArgumentError, FormulaCVWarning, Warnings, warn

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")

_QUIET_SECONDS = 2.0
_NUMBER = re.compile(r"\b\d[\d.]*(e[-+]?\d+)?")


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
    is_inner: bool = False,
) -> Iterator[Outcome]:
    """Yield `work(shared, block)` for each block, in order.

    `blocks` lazily gives pairs of a count of replicates and a block; the counts sum to `total`.
    `unit` names the replicates ("folds"). Each distinct warning is given once, at the end,
    unless the loop `is_inner` to another that will count them.
    """
    workers = worker_count(n_jobs)
    warned: Warnings = []
    with ExitStack() as stack:
        outcomes: Iterable[tuple[int, Outcome, Warnings]]
        if workers == 1:
            outcomes = (_run_block(work, shared, *block) for block in blocks)
        else:
            outcomes = stack.enter_context(_on_workers(work, shared, blocks, workers))
        bar = stack.enter_context(Progress(total, unit, progress))
        for count, outcome, raised in outcomes:
            warned += raised
            bar.advance(count)
            yield outcome
    if is_inner:
        for category, message in warned:
            warn(message, category)
    elif warned:
        _report(Counter(warned), total, unit)


def _run_block(
    work: Callable[[Any, Block], Outcome], shared: Any, count: int, block: Block
) -> tuple[int, Outcome, Warnings]:
    with gathering_all_warnings() as raised:
        outcome = work(shared, block)
    return count, outcome, raised


def _report(warned: Counter[Any], total: int, unit: str) -> None:
    first_wording: dict[Any, Any] = {}
    merged: Counter[Any] = Counter()
    for (category, message), times in warned.items():
        # Other libraries quote figures that change from one replicate to the next.
        gist = message if issubclass(category, FormulaCVWarning) else _NUMBER.sub("", message)
        merged[first_wording.setdefault((category, gist), (category, message))] += times
    for (category, message), times in merged.items():
        often = f"in {times} of {total}" if times <= total else f"{times} times in {total}"
        warn(f"{message} ({often} {unit})", category)


@dataclass(eq=False)
class _Parcel:
    """What every block needs."""

    work: Callable[[Any, Any], Any]
    shared: Any

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends an argument to each worker once, if it looks large.
        return 2**16


def _run_packed(parcel: _Parcel, count: int, packed: bytes) -> tuple[int, Any, Warnings]:
    return _run_block(parcel.work, parcel.shared, count, pickle.loads(packed))


@contextmanager
def _on_workers(
    work: Callable[[Any, Block], Any], shared: Any, blocks: Iterable[tuple[int, Block]], n_jobs: int
) -> Iterator[Iterator[Any]]:
    import cloudpickle
    import joblib

    # joblib asks for blocks from its own threads, which lack the caller's random stream.
    context, remaining, parcel = copy_context(), iter(blocks), _Parcel(work, shared)
    # Blocks go as bytes: joblib would keep each large array on disk until the call ends.
    tasks = (
        joblib.delayed(_run_packed)(parcel, count, cloudpickle.dumps(block))
        for count, block in iter(lambda: context.run(next, remaining, None), None)
    )
    pool = partial(joblib.Parallel, n_jobs, return_as="generator", batch_size=1, mmap_mode="c")
    try:
        parallel = pool()
    except ValueError:  # the "multiprocessing" backend can neither stream results nor send lambdas
        parallel = pool(backend="loky")
    outcomes = parallel(tasks)
    try:
        yield outcomes
    finally:
        # If the loop stopped early, this makes joblib end its workers now, without a warning.
        with suppress(InterruptedError):
            outcomes.throw(InterruptedError())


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
        with (
            gathering_all_warnings()
        ):  # tqdm complains in a notebook that lacks widgets, then draws text
            from tqdm.auto import tqdm

        in_notebook = "ipykernel" in sys.modules
        # With disable=None, tqdm hides itself unless its output is a terminal.
        hidden = False if self._asked_for or in_notebook else None
        self._bar = tqdm(
            total=self._total,
            initial=self._done,
            unit=f" {self._unit}",
            leave=self._asked_for,
            disable=hidden,
            file=sys.stdout if in_notebook else sys.stderr,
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
