"""Runs an algorithm that makes one draw at a time from a varying number of words.

An algorithm is a plain function of a `Tape` and two parameters. Python runs it until that has cost
about as much as loading numba would; from then on the same function runs compiled.
"""

import threading
from collections import Counter
from collections.abc import Callable, MutableSequence, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from formulacv.compiled import Function, compiled_with_helpers
from formulacv.rng.stream import SMALLEST_UNIFORM, Stream

Floats = NDArray[np.float64]

WORTH_COMPILING = 100_000  # draws by one algorithm, over the life of the process
_TAPE_LENGTH = 1 << 16  # a power of two, and small enough to stay in cache
# Compiled code checks no index, so it starts a draw only with this many words in hand. The chance
# that a draw needs more is below 1e-50.
_RESERVE = 512
_TABLE_LENGTH = 36
# Numba's form of a Tape. Unlike an array, a record goes to a helper with no reference counting.
_RECORD = np.dtype(
    [(name, np.int64) for name in ("at", "used", "done", "tabled")]
    + [(name, float) for name in ("carry", "table_mean", "table_prob")]
    + [("table", float, _TABLE_LENGTH), ("words", np.uint32, _TAPE_LENGTH)]
)
_draws_so_far: Counter[str] = Counter()


class Tape:
    """A stretch of the stream, and how far the work on it has come."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.at = 0  # the next word to read
        self.used = 0  # the words that went into finished draws
        self.done = 0  # the draws finished, on this stretch and earlier ones
        self.carry = 0.0  # whatever an algorithm leaves for its next draw
        # An algorithm's set-up, which serves for as long as the parameters stay the same.
        self.table = [0.0] * _TABLE_LENGTH
        self.tabled = 0  # the entries filled in
        self.table_mean = self.table_prob = 0.0  # the parameters that it is for


class _Record(threading.local):
    """Each thread's tape for compiled code, kept since making one costs more than a small draw."""

    def __init__(self) -> None:
        self.tape = np.empty(1, _RECORD)[0]
        self.words = self.tape["words"]


_record = _Record()

Algorithm = Callable[[Tape, float, float], float]
Loop = Callable[
    [Tape, int, int, MutableSequence[float], Sequence[float], Sequence[float]], tuple[int, int]
]


def uniform(tape: Tape) -> float:
    """The next uniform number, as `Stream.uniforms` gives it."""
    word = tape.words[tape.at & (_TAPE_LENGTH - 1)]
    tape.at += 1
    return word * 2.0**-32 if word else SMALLEST_UNIFORM


def one_by_one(
    algorithm: Algorithm, stream: Stream, n: int, first: ArrayLike, second: ArrayLike = 0.0
) -> Floats:
    """`n` draws by `algorithm`, whose parameters are recycled."""
    a, b = _as_vector(first, n), _as_vector(second, n)
    name = algorithm.__name__
    so_far = _draws_so_far[name] = _draws_so_far[name] + n
    return (_in_python if so_far < WORTH_COMPILING else _in_numba)(algorithm, stream, n, a, b)


def _as_vector(values: ArrayLike, n: int) -> Floats:
    """A fresh copy has one layout and is writable, so numba compiles for one signature."""
    if type(values) is float:
        return np.array([values])
    vector = np.array(np.ravel(values)[:n], dtype=float)
    if n and not len(vector):
        raise ValueError("a parameter has no values to recycle")
    return vector


def _in_python(algorithm: Algorithm, stream: Stream, n: int, a: Floats, b: Floats) -> Floats:
    loop, tape, drawn = _loop(algorithm), Tape(), [0.0] * n
    first, second, spare = a.tolist(), b.tolist(), 16
    while tape.done < n:
        words = stream.words(min(3 * (n - tape.done) + spare, _TAPE_LENGTH - 1))
        tape.words = words.tolist()
        try:
            loop(tape, tape.done, _TAPE_LENGTH, drawn, first, second)
        except IndexError:  # the draw that ran off the tape starts again on the next
            spare *= 2
        stream.give_back(words[tape.used :])
    return np.array(drawn)


def _in_numba(algorithm: Algorithm, stream: Stream, n: int, a: Floats, b: Floats) -> Floats:
    loop, drawn, done = _compiled_loop(algorithm), np.empty(n), 0
    while done < n:
        count = min(5 * (n - done) + _RESERVE, _TAPE_LENGTH)
        _record.words[:count] = words = stream.words(count)
        done, used = loop(_record.tape, done, count - _RESERVE, drawn, a, b)
        stream.give_back(words[used:])
    return drawn


@cache
def _loop(algorithm: Algorithm) -> Loop:
    def loop(
        tape: Tape,
        done: int,
        last_start: int,
        drawn: MutableSequence[float],
        first: Sequence[float],
        second: Sequence[float],
    ) -> tuple[int, int]:
        """Go on from `done` draws, but begin none beyond the word at `last_start`."""
        if done == 0:
            tape.table_mean = tape.table_prob = 0.0
        tape.at = tape.used = 0
        tape.done = done
        i, j = done % len(first), done % len(second)
        while tape.done < len(drawn) and tape.at <= last_start:
            drawn[tape.done] = algorithm(tape, first[i], second[j])
            tape.done += 1
            tape.used = tape.at
            i = i + 1 if i + 1 < len(first) else 0
            j = j + 1 if j + 1 < len(second) else 0
        return tape.done, tape.used

    return loop


@cache
def _compiled_loop(algorithm: Algorithm) -> Function:
    return compiled_with_helpers(_loop(algorithm), algorithm.__name__)
