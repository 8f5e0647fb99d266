"""The ways to make a replicate of a fitted model's data.

A scheme draws, turns one draw into a frame to refit, and hands a block of draws to a shortcut.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from formulacv.bootstrap.resamples import Draws, Resamples
from formulacv.bootstrap.series import FixedBlocks
from formulacv.bootstrap.units import Units
from formulacv.core.model import Model
from formulacv.core.shortcuts import BootstrapShortcut
from formulacv.formula.frame import ModelFrame
from formulacv.rng.indices import with_replacement
from formulacv.rng.stream import Stream

Block = np.ndarray | Sequence[np.ndarray]
Batch = tuple[np.ndarray, np.ndarray] | None

_ROOT_5 = np.sqrt(5)
_WEBB = np.sqrt([1.5, 1, 0.5])
# Each has mean 0 and variance 1. Mammen's two values are not equally likely.
MULTIPLIERS = {
    "rademacher": np.array([-1.0, 1.0]),
    "mammen": np.array([1 - _ROOT_5, 1 + _ROOT_5]) / 2,
    "webb": np.concatenate([-_WEBB, _WEBB[::-1]]),
}
_MAMMEN_FIRST = (1 + _ROOT_5) / (2 * _ROOT_5)


class Scheme(ABC):
    """`R` replicates of `model`, whose rows or clusters are `units`."""

    name: ClassVar[str]
    # Whether it allows for unequal variances and clusters, and whether it can draw within strata.
    is_robust: ClassVar[bool] = False
    takes_strata: ClassVar[bool] = False
    # Whether it keeps every row, and whether it adds noise to the fitted values.
    keeps_rows: ClassVar[bool] = True
    adds_errors: ClassVar[bool] = False

    def __init__(self, model: Model, units: Units, R: int, simple: bool = False) -> None:
        self.model, self.units, self.resamples = model, units, Resamples(units, R, simple=simple)

    def draw(self, stream: Stream) -> Draws:
        return self.resamples.draw(stream)

    def again(self) -> Draws:
        """The draws that `draw` gave."""
        return self.resamples.again()

    def notes(self) -> tuple[str, ...]:
        return self.resamples.notes()

    @abstractmethod
    def frame(self, draw: np.ndarray) -> ModelFrame:
        """One replicate's data."""

    def clusters(self, draw: np.ndarray) -> np.ndarray | None:
        """The cluster of each row of `frame`."""
        return self.units.clusters

    @abstractmethod
    def fit(self, shortcut: BootstrapShortcut, block: Block) -> Batch: ...

    @abstractmethod
    def counts_and_responses(self, block: Block) -> tuple[np.ndarray, np.ndarray | None]:
        """How often each replicate has each unit, and its response if that is not the data's."""


class Pairs(Scheme):
    """A draw is the positions of rows or clusters."""

    name, is_robust, takes_strata, keeps_rows = "pairs", True, True, False

    def frame(self, draw: np.ndarray) -> ModelFrame:
        rows = self.units.rows(draw.astype(np.intp))
        return self.model.recipe_frame.resampled(rows, self.units.clusters)

    def clusters(self, draw: np.ndarray) -> np.ndarray | None:
        if self.units.clusters is None:
            return None
        return np.repeat(np.arange(len(draw)), self.units.sizes(draw))

    def fit(self, shortcut: BootstrapShortcut, block: Block) -> Batch:
        return shortcut.fit_counts(self.counts_and_responses(block)[0])

    def counts_and_responses(self, block: Block) -> tuple[np.ndarray, None]:
        if isinstance(block, np.ndarray):
            return self.units.counts(block, float), None
        return np.array([self.units.counts(draw, np.float32) for draw in block], dtype=float), None


class Blocks(Pairs):
    """A draw is the positions of rows, or of a panel's periods, in runs as `tsboot` draws them."""

    name = "block"

    def __init__(self, model: Model, units: Units, R: int, length: int) -> None:
        self.model, self.units = model, units
        self.resamples = FixedBlocks(units, R, length, units.count, endcorr=True)

    def notes(self) -> tuple[str, ...]:
        of_periods = self.units.clusters is not None
        return *self.resamples.notes(), *[f"Resampling {self.units.count} periods"] * of_periods


class _NewResponses(Scheme):
    """The rows stay, and a draw makes a response for them."""

    @abstractmethod
    def responses(self, block: np.ndarray) -> np.ndarray: ...

    @cached_property
    def _fitted(self) -> np.ndarray:
        return self.model.outputs(self.model.frame.own_rows)[:, 0]

    def frame(self, draw: np.ndarray) -> ModelFrame:
        y = self.responses(draw[None])[0]
        return self.model.recipe_frame.with_response(self.model.response.with_y(y))

    def fit(self, shortcut: BootstrapShortcut, block: Block) -> Batch:
        return shortcut.fit_responses(self.responses(np.asarray(block)))

    def counts_and_responses(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return np.ones((len(block), self.units.count)), self.responses(np.asarray(block))


class Residual(_NewResponses):
    """A draw is the positions of the centred residuals that are added to the fitted values."""

    name, takes_strata, adds_errors = "residual", True, True

    @cached_property
    def _roots(self) -> np.ndarray | None:
        weights = self.model.response.weights
        return None if weights is None else np.sqrt(weights)

    @cached_property
    def _pool(self) -> np.ndarray:
        """The residuals on one scale, centred within their strata."""
        scaled = (self.model.y - self._fitted) * (1 if self._roots is None else self._roots)
        strata = self.units.strata
        return scaled - (np.bincount(strata, scaled) / self.units.stratum_sizes)[strata]

    def responses(self, block: np.ndarray) -> np.ndarray:
        responses = self._pool.take(block)
        if self._roots is not None:
            responses /= self._roots
        responses += self._fitted
        return responses


class _Generated(_NewResponses):
    """Draws come from a generator rather than from resampling, a block at a time."""

    @abstractmethod
    def generator(self, stream: Stream) -> Callable[[int], np.ndarray]: ...

    def draw(self, stream: Stream) -> Draws:
        self._start = copy.copy(stream)
        return Draws(self.resamples.R, in_blocks=self.generator(stream))

    def again(self) -> Draws:
        return Draws(self.resamples.R, in_blocks=self.generator(copy.copy(self._start)))


class Parametric(_Generated):
    """A draw is a response simulated from the fit."""

    name = "parametric"

    def generator(self, stream: Stream) -> Callable[[int], np.ndarray]:
        return self.model.simulator(stream)

    def responses(self, block: np.ndarray) -> np.ndarray:
        return block

    def notes(self) -> tuple[str, ...]:
        return ()


class Wild(_Generated):
    """A draw is a multiplier for the residuals of each row or cluster."""

    name, is_robust, adds_errors = "wild", True, True
    kind = "rademacher"

    def generator(self, stream: Stream) -> Callable[[int], np.ndarray]:
        values, units = MULTIPLIERS[self.kind], self.units.count

        def make(count: int) -> np.ndarray:
            # As R's sample would draw them, replicate by replicate.
            if self.kind == "mammen":
                picks = (stream.words(count * units) > _MAMMEN_FIRST * 2**32).astype(np.intp)
            else:
                picks = with_replacement(stream, len(values), count * units)
            return values.take(picks).reshape(count, units)

        return make

    def responses(self, block: np.ndarray) -> np.ndarray:
        return self._fitted + (self.model.y - self._fitted) * self.units.by_row(block)

    def fit(self, shortcut: BootstrapShortcut, block: Block) -> Batch:
        return shortcut.fit_multipliers(np.asarray(block)) or super().fit(shortcut, block)

    def notes(self) -> tuple[str, ...]:
        each = "row" if self.units.clusters is None else f"of {self.units.count} clusters"
        return (f"A {self.kind.title()} multiplier for each {each}",)


SCHEMES: dict[str, type[Scheme]] = {each.name: each for each in (Pairs, Parametric, Residual, Wild)}
