"""Running a statistic over replicates, alone or on workers, and counting those that fail."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulacv.bootstrap.generators import Generators
from formulacv.bootstrap.resamples import BLOCK_INDICES, Draws, block_size
from formulacv.bootstrap.values import Mismatch, ValueLayout
from formulacv.core.diverted_warnings import FitTrouble, gathering_all_warnings
from formulacv.core.loop import run_blocks, worker_count
from formulacv.errors import (
    ArgumentError,
    DataError,
    FitError,
    FormulaCVError,
    Warnings,
    gathering_warnings,
    warn,
)
from formulacv.formula.scope import Reads, lending, recording
from formulacv.realignment import REPEATED_LABELS
from formulacv.rng.stream import Stream, current_stream, seeded

MOST_VALUES = 10**8

_FITTING_ERRORS = (FitError, DataError, np.linalg.LinAlgError)
# How other libraries say that a resample cannot be fitted or has lost a level.
_LIKELY_FITTING_ERRORS = (ValueError, ArithmeticError, KeyError)
_SCALARS = (np.float64, np.bool_, float, np.int64, bool, int)
_SECONDS_PER_BLOCK = 0.2
_WORKER_BLOCK_INDICES = 16 * BLOCK_INDICES


@dataclass
class Replicates:
    """Values with one replicate a row, why one failed, and the error if it may be a mistake."""

    t: np.ndarray
    reason: str | None = None
    suspect: Exception | None = None
    # Whether the tracer computed them, apart from any that it left to the loop.
    traced: bool = False

    @classmethod
    def joined(cls, parts: list["Replicates"]) -> "Replicates":
        first = next((part for part in parts if part.reason), parts[0])
        t, traced = np.vstack([part.t for part in parts]), any(part.traced for part in parts)
        return cls(t, first.reason, first.suspect, traced)


class Statistic(ABC):
    """Something computed on each draw from `n` rows. `layout` holds its original value."""

    n: int
    layout: ValueLayout
    reads: Reads = {}  # the variables that its formulas read on the original data
    batched = False  # whether `values` computes a block at once, rather than draw by draw
    compact = False  # whether positions may come in any integer type and memory order
    block: int | None = None  # how many replicates it wants at a time
    most_omissions = 20_000  # past this many units, BCa leaves out groups of them
    seconds = 0.0  # how long one replicate takes
    # If the original fit has trouble too, trouble does not set a replicate apart.
    is_troubled = False
    runs_alone = False  # whether it draws from a generator that workers cannot share

    @abstractmethod
    def __call__(self, draw: Any) -> Any:
        """The statistic of one draw."""

    def begin(self, original: Callable[[], Any], n_jobs: int | None = 1) -> None:
        """Compute the original value; an error here is raised as it is."""
        with self.observed(n_jobs) as raised, recording() as self.reads:
            self.layout = ValueLayout(original())
        for category, message in raised:
            warn(message, category)

    @contextmanager
    def observed(self, n_jobs: int | None) -> Iterator[Warnings]:
        """Learn from work on the original data what replicates will be like."""
        generators = Generators.of_this_process() if worker_count(n_jobs) > 1 else None
        start = time.perf_counter()
        with gathering_all_warnings() as raised:
            yield raised
        self.seconds += time.perf_counter() - start
        self.is_troubled |= any(issubclass(category, FitTrouble) for category, _ in raised)
        if generators and generators.have_moved() and not self.runs_alone:
            self.runs_alone = True
            warn(f"n_jobs is ignored, since {Generators.ADVICE}")

    def prepared(self, draws: Iterable[Any]) -> Iterable[Any]:
        """A block of draws after any work that is best done for all of them at once."""
        return draws

    def without_each(self) -> np.ndarray | None:
        """The values with each unit left out in turn, if there is a quick way to them."""
        return None

    def values(self, draws: Iterable[Any], count: int) -> Replicates:
        """The statistic of each of `count` draws; NaN for those that fail."""
        outcome = Replicates(np.full((count, len(self.layout.t0)), np.nan))
        t, call, read = outcome.t, self.__call__, self.layout.read
        scalars = _SCALARS if t.shape[1] == 1 else ()
        column = t[:, 0]
        passed_on: Warnings = []
        with gathering_warnings() as raised:
            for row, draw in enumerate(draws):
                try:
                    value = call(draw)
                    if type(value) in scalars:
                        column[row] = value
                    elif value is not None:
                        t[row] = read(value)
                except Exception as error:
                    if not _is_failure(error):
                        error.add_note("Raised by the statistic on a resample of the data.")
                        raise
                    if outcome.reason is None:
                        outcome.reason = _described(error)
                        certain = isinstance(error, _FITTING_ERRORS)
                        outcome.suspect = None if certain else error
                if raised:
                    trouble = [message for kind, message in raised if issubclass(kind, FitTrouble)]
                    if trouble and not self.is_troubled:
                        t[row] = np.nan
                        outcome.reason = outcome.reason or trouble[0]
                    else:
                        passed_on += dict.fromkeys(raised)
                    raised.clear()
        for category, message in passed_on:
            warn(message, category)
        return outcome


def _is_failure(error: Exception) -> bool:
    if isinstance(error, FormulaCVError):
        return isinstance(error, _FITTING_ERRORS)
    separated = type(error).__name__ == "PerfectSeparationError"
    return separated or isinstance(error, (Mismatch, *_LIKELY_FITTING_ERRORS))


def _described(error: Exception) -> str:
    text = str(error).partition("\n")[0]
    ours = isinstance(error, (Mismatch, FormulaCVError))
    return text if ours else f"{type(error).__name__}: {text}"


def run_replicates(
    statistic: Statistic,
    draws: Draws,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    unit: str = "replicates",
    size: int | None = None,
) -> Replicates:
    """The statistic of every draw, in blocks of `size`."""
    R, k = draws.R, len(statistic.layout.t0)
    if R * k > MOST_VALUES:
        raise ArgumentError(
            f"{R:,} {unit} of {k:,} values each are over the limit of {MOST_VALUES:,} values. "
            "Lower R, or return fewer values from the statistic."
        )
    workers = 1 if statistic.runs_alone else worker_count(n_jobs)
    size = size or _block_size(statistic, R, workers)
    pairs = draws.blocks(size, statistic.compact)
    blocks: Iterator[tuple[int, Any]]
    work: Callable[[Any, Any], Replicates]
    if workers == 1:
        work, blocks = _alone, ((count, (block, count)) for count, block in pairs)
    else:
        work, blocks = _on_a_worker, _with_seeds(pairs, copy.copy(current_stream()))
    shared = statistic if workers == 1 else (statistic, Generators.in_memory())
    outcomes = list(
        run_blocks(work, shared, blocks, R, unit=unit, n_jobs=workers, progress=progress)
    )
    return Replicates.joined(outcomes)


def _block_size(statistic: Statistic, R: int, workers: int) -> int:
    if statistic.block or statistic.batched:
        # Arithmetic on a block may round by its size, so that must not depend on the workers.
        return statistic.block or block_size(statistic.n)
    # Slow statistics go in small blocks, for the progress bar. The first call may be untypical.
    size = max(1, R // 200, int(_SECONDS_PER_BLOCK / (statistic.seconds + 1e-6)))
    if workers == 1:
        return min(size, block_size(statistic.n))
    return min(size, block_size(statistic.n, _WORKER_BLOCK_INDICES), -(-R // (2 * workers)))


def _alone(statistic: Statistic, block: Any) -> Replicates:
    draws, count = block
    return statistic.values(statistic.prepared(draws), count)


def _with_seeds(pairs: Iterable[tuple[int, Any]], stream: Stream) -> Iterator[tuple[int, Any]]:
    """Add a seed for each replicate, from a side stream so that the caller's does not move."""
    kind = "Rounding" if stream.rounding else "Rejection"
    side = Stream(stream.new_seeds(1)[0])
    for count, block in pairs:
        drawn = block if isinstance(block, np.ndarray) else list(block)
        yield count, (drawn, side.new_seeds(count), kind)


def _on_a_worker(shared: tuple[Statistic, list[Any]], block: Any) -> Replicates:
    (statistic, copied), (draws, seeds, kind) = shared, block
    generators = Generators(copied)
    stream = _StreamOnDemand(seeds[0], kind)

    def reseeding() -> Iterator[Any]:
        for seed, draw in zip(seeds, statistic.prepared(draws)):
            stream.__init__(seed, kind)  # type: ignore[misc]
            yield draw

    with lending(statistic.reads), seeded(stream):
        outcome = statistic.values(draws if statistic.batched else reseeding(), len(seeds))
    # The original data may have taken a branch of the statistic that draws nothing.
    if generators.have_moved():
        raise ArgumentError(f"n_jobs must be 1, since {Generators.ADVICE}")
    return outcome


class _StreamOnDemand(Stream):
    """A stream that is seeded when first used, since seeding is slow and few statistics draw."""

    def __init__(self, seed: int, sample_kind: str) -> None:
        self.__dict__.clear()
        self._start = seed, sample_kind

    def __getattr__(self, name: str) -> Any:
        if "drawn" not in self.__dict__:
            self.restart(*self._start)
        return object.__getattribute__(self, name)


def count_failures(replicates: Replicates, t0: np.ndarray, unit: str = "replicates") -> int:
    """How many replicates lack a value that the original has; warns once if any do."""
    if np.isnan(t0).all():
        warn("the statistic of the original data is NaN. Does the data have missing values?")
    lacking = np.isnan(replicates.t) & ~np.isnan(t0)
    failed, R = int(lacking.any(axis=1).sum()), len(lacking)
    if not failed:
        return 0
    reason = (replicates.reason or "the statistic was NaN").rstrip(".")
    if replicates.suspect is not None and R > 1 and np.isnan(replicates.t).all():
        hint = "Check how the statistic uses its index."
        if "duplicate labels" in reason:
            hint = REPEATED_LABELS
        elif isinstance(replicates.suspect, Mismatch):
            hint = (
                "Values are matched by label: to match by position, return np.asarray(values), and "
                "take .to_numpy() of any Series that you combine."
            )
        raise FitError(
            f"the statistic works on the data, but failed in all {R} {unit}. In the first, "
            f"{reason}. {hint}"
        ) from replicates.suspect
    whole = int((~lacking.any(axis=0) & ~np.isnan(t0)).sum())
    spared = f" {whole} of the {len(t0)} statistics lost nothing." if whole else ""
    warn(
        f"{failed} of {R} {unit} failed{' in part' if whole else ''}, and their missing values are "
        f"left out of the results.{spared} The first cause: {reason}."
    )
    return failed
