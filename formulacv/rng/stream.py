"""R's Mersenne Twister, and the stream that is current."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import RLock, get_ident
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from formulacv.arguments import choice, whole_number
from formulacv.keywords import explained

SMALLEST_UNIFORM = 0.5 / (2**32 - 1)  # stands in for a word of zero
_KEY_LENGTH = 624
_DISCARDED = 51
_LARGEST_SEED = 2**31 - 1

# k steps of s -> 69069 s + 1 give s * 69069^k + (1 + 69069 + ... + 69069^(k - 1)).
_POWERS = np.cumprod([1] + [69069] * (_DISCARDED + _KEY_LENGTH), dtype=np.uint32)
_KEY_SLOPES = _POWERS[_DISCARDED + 1 :]
_KEY_SHIFTS = np.cumsum(_POWERS, dtype=np.uint32)[_DISCARDED:-1]
_NO_WORDS = np.empty(0, dtype=np.uint32)
_FEW_WORDS = 1024  # a draw of up to this many comes from the buffer
_MOST_AHEAD = 4096


class _NoSeeding(ISeedSequence):
    """Skips numpy's slow seeding, since R's key replaces it at once."""

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return [0] * n_words


def is_our_generator(generator: object) -> bool:
    """Whether one of numpy's bit generators is the inside of a `Stream`."""
    return isinstance(getattr(generator, "seed_seq", None), _NoSeeding)


class Stream:
    """A source of 32-bit words, identical to R's after `set.seed(seed)`.

    `drawn` grows with every draw, which tells whether a function drew any.
    `copy.copy` gives an independent stream that will repeat this one.

    A call of numpy's costs as much as a thousand words. So small draws are slices of a buffer,
    whose words are turned into uniform or normal numbers all at once, when the first is asked for.
    """

    def __init__(self, seed: int | None = None, sample_kind: str = "Rejection") -> None:
        self.restart(seed, sample_kind)

    def restart(self, seed: int | None, sample_kind: str = "Rejection") -> None:
        self.rounding = choice("sample_kind", sample_kind, ("Rejection", "Rounding")) == "Rounding"
        if seed is None:
            seed = secrets.randbits(31)
        start = np.uint32(whole_number("seed", seed, -_LARGEST_SEED, _LARGEST_SEED) % 2**32)
        key = (_KEY_SLOPES * start + _KEY_SHIFTS).tolist()
        self._twister = np.random.MT19937(_NoSeeding())  # type: ignore[arg-type]
        self._twister.state = {
            "bit_generator": "MT19937",
            "state": {"key": key, "pos": _KEY_LENGTH},
        }
        self._generator = np.random.Generator(self._twister)
        self._fill(_NO_WORDS)
        self._postponed: list[Callable[[Stream], object]] = []
        self.drawn = 0
        self.forks = 0
        self.lock = RLock()  # threads without a seed share one stream

    def __reduce__(self) -> tuple[Any, ...]:
        self._catch_up()
        unread = self._buffer[self._at :]
        return Stream, (0,), (self._twister.state, self.rounding, unread, self.drawn)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._twister.state, self.rounding, unread, self.drawn = state
        self._fill(unread)

    def _fill(self, words: np.ndarray) -> None:
        self._buffer, self._at = words, 0
        self._reader: int | None = None  # the thread that drew from the buffer last
        self._uniforms: np.ndarray | None = None
        # A normal number takes two words, and the first may be at an even or an odd place.
        self._normals: list[np.ndarray | None] = [None, None]

    def skip(self, draw: Callable[[Stream], object]) -> None:
        """Move past a draw whose values are not needed. It is made only if another follows."""
        self._postponed.append(draw)
        self.drawn += 1

    def _catch_up(self) -> None:
        postponed, self._postponed, drawn = self._postponed, [], self.drawn
        for draw in postponed:
            draw(self)
        self.drawn = drawn

    def _and_fresh(self, count: int) -> np.ndarray:
        """The buffer's unread words, and after them enough new ones to make `count`."""
        unread = self._buffer[self._at :]
        fresh = self._generator.integers(2**32, size=count - len(unread), dtype=np.uint32)
        return np.concatenate([unread, fresh]) if len(unread) else fresh

    def _advance(self, count: int) -> int:
        """Move past `count` words, and say where in the buffer they start."""
        if self._postponed:
            self._catch_up()
        if self._at + count > len(self._buffer):
            # A stream that has drawn little may never draw again.
            self._fill(self._and_fresh(count + min(self.drawn, _MOST_AHEAD)))
        start = self._at
        self._at, self._reader = start + count, get_ident()
        self.drawn += count
        return start

    def words(self, count: int) -> np.ndarray:
        """The next `count` words, which must not be changed."""
        with self.lock:
            if count > _FEW_WORDS:
                self._catch_up()
                if self._at + count > len(self._buffer):
                    words = self._and_fresh(count)
                    self._fill(_NO_WORDS)
                    self.drawn += count
                    return words
            start = self._advance(count)
            return self._buffer[start : start + count]

    def give_back(self, words: np.ndarray) -> None:
        """Return the unused tail of the last draw, so that drawing in bulk never runs ahead."""
        with self.lock:
            self.drawn -= (count := len(words))
            if count <= self._at and self._reader == get_ident():
                self._at -= count
            else:
                self._fill(np.concatenate([words, self._buffer[self._at :]]))

    def uniforms(self, count: int) -> np.ndarray:
        """Uniform numbers strictly inside (0, 1)."""
        if count > _FEW_WORDS:
            return _as_uniforms(self.words(count))
        with self.lock:
            start = self._advance(count)
            if self._uniforms is None:
                self._uniforms = _as_uniforms(self._buffer)
            return self._uniforms[start : start + count].copy()

    def normals(self, count: int) -> np.ndarray:
        """Standard normal numbers, by inversion of two uniforms each."""
        if 2 * count > _FEW_WORDS:
            return _as_normals(self.words(2 * count))
        with self.lock:
            start, odd = divmod(self._advance(2 * count), 2)
            if (normals := self._normals[odd]) is None:
                normals = self._normals[odd] = _as_normals(self._buffer[odd:])
            return normals[start : start + count].copy()

    def new_seeds(self, count: int) -> list[int]:
        """Seeds for streams or generators that must follow from this one."""
        return (self.words(count) >> 1).tolist()

    def branch(self, number: int) -> None:
        """Leave R's sequence for one that follows from the present state and `number`."""
        self._twister.state = np.random.MT19937([*self.new_seeds(4), number]).state
        self._fill(_NO_WORDS)


def _as_uniforms(words: np.ndarray) -> np.ndarray:
    return np.maximum(words * 2.0**-32, SMALLEST_UNIFORM)


def _as_normals(words: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    uniforms = _as_uniforms(words)
    coarse, fine = uniforms[:-1:2], uniforms[1::2]
    return ndtri((np.floor(coarse * 2**27) + fine) / 2**27)


_shared = Stream()
_current: ContextVar[Stream] = ContextVar("formulacv_stream", default=_shared)


def _count_fork() -> None:
    for stream in {_shared, _current.get()}:
        stream.forks += 1


def _branch_in_child() -> None:
    """Give a forked process draws of its own. The work waits for the first, as few make any."""
    for stream in {_shared, _current.get()}:
        stream.lock = RLock()  # its holder may be a thread that the child lacks
        stream.skip(partial(Stream.branch, number=stream.forks))


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_count_fork, after_in_child=_branch_in_child)


def current_stream() -> Stream:
    """The stream of the enclosing `seed=` call, or else the shared one."""
    return _current.get()


def stream_of(seed: int | Stream | None) -> Stream:
    """The stream that `seed=` means, for a call that runs no code of the user's."""
    return _current.get() if seed is None else seed if isinstance(seed, Stream) else Stream(seed)


@contextmanager
def seeded(seed: int | Stream | None) -> Iterator[Stream]:
    """Make a private stream current for this thread; `None` keeps the current one."""
    if seed is None:
        yield _current.get()
        return
    token = _current.set(stream_of(seed))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


@explained
def set_seed(seed: int | None, sample_kind: str = "Rejection") -> None:
    """Start the shared random stream, as R's ``set.seed`` does.

    Parameters
    ----------
    seed : int or None
        The seed; None takes one from the system's entropy.
    sample_kind : {"Rejection", "Rounding"}
        "Rounding" is the sampler of R before 3.6, which printed the book's first edition.

    Examples
    --------
    >>> set_seed(1)
    >>> runif(2).round(4)
    array([0.2655, 0.3721])
    """
    current_stream().restart(seed, sample_kind)
