"""Notices when a statistic draws from a generator of numpy's or Python's.

Each worker would get a copy of it, and so repeat the others' draws.
"""

import gc
import pickle
import random
from typing import Any

import numpy as np

from formulacv.rng.stream import is_our_generator


def _numpys_own() -> np.random.BitGenerator:
    return np.random.get_bit_generator()  # type: ignore[attr-defined]


def _source(generator: Any) -> Any:
    """What holds the state: for a `np.random.Generator`, its bit generator."""
    return getattr(generator, "bit_generator", generator)


class Generators:
    """Some generators, with the state that they are in now."""

    ADVICE = (
        "the statistic draws from a generator of numpy's or Python's, which workers cannot share. "
        "Draw with formulacv's own, such as rnorm, or make the generator inside the statistic: "
        "np.random.default_rng(sample(10**9, 1))."
    )

    def __init__(self, generators: list[Any]) -> None:
        self._generators = generators
        self._states = self._now()

    @staticmethod
    def in_memory() -> list[Any]:
        """Every generator that a statistic could carry to a worker."""
        kinds = {*np.random.BitGenerator.__subclasses__(), np.random.Generator, random.Random}
        found = (each for each in gc.get_objects() if type(each) in kinds)
        shared = _numpys_own(), getattr(random.seed, "__self__", None)
        return [
            g for g in found if not (is_our_generator(_source(g)) or any(g is s for s in shared))
        ]

    @classmethod
    def of_this_process(cls) -> "Generators":
        """Those in memory, and the ones behind np.random.rand and random.random."""
        return cls([*cls.in_memory(), _numpys_own(), random])

    def _now(self) -> bytes:
        sources = map(_source, self._generators)
        states = [g.state if hasattr(g, "state") else g.getstate() for g in sources]
        return pickle.dumps(states)

    def have_moved(self) -> bool:
        return self._now() != self._states
