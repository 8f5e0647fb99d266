"""Importance resampling: units drawn with unequal chances, from one distribution or several."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from formulacv.bootstrap.resamples import Draws, Resamples, block_size
from formulacv.bootstrap.reweighting import effective_count
from formulacv.bootstrap.units import Units
from formulacv.errors import ArgumentError
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import Stream
from formulacv.rng.weighted import Urn, weighted

_FEWEST_EFFECTIVE = 5


def as_chances(name: str, weights: np.ndarray, units: Units) -> np.ndarray:
    """Weights as rows of chances, which sum to one in each stratum."""
    chances = np.atleast_2d(weights).astype(float)
    if (chances < 0).any():
        raise ArgumentError(f"{name} has negative values. They are chances, so use zero or more.")
    for members in units.members:
        # An exact sum, since balanced resampling rounds multiples of the chances down.
        totals = np.array([[math.fsum(row)] for row in chances[:, members].tolist()])
        if not totals.all():
            where = " of a stratum" * units.stratified
            raise ArgumentError(f"{name} is zero for every row{where}. Make some positive.")
        chances[:, members] /= totals
    return chances


class WeightedResamples(Resamples):
    """`batches[k]` resamples drawn with the chances in row k of `chances`, for each k in turn."""

    def __init__(
        self, units: Units, batches: Sequence[int], chances: np.ndarray, sim: str, simple: bool
    ) -> None:
        super().__init__(units, sum(batches), sim, simple)
        self.batches, self.chances = tuple(batches), chances

    @cached_property
    def _urns(self) -> list[list[Urn]]:
        return [[Urn(row[members]) for members in self.units.members] for row in self.chances]

    def _table(self, stream: Stream, R: int, first: int = 0) -> np.ndarray:
        dtype = np.min_scalar_type(self.units.count)
        table = np.empty((self.units.count, R), dtype=dtype)
        edges = np.clip(np.cumsum([0, *self.batches]) - first, 0, R).tolist()
        for batch, (start, stop) in enumerate(pairwise(edges)):
            for stratum, members in enumerate(self.units.members if stop > start else ()):
                if self.sim == "balanced":
                    drawn = _balanced(stream, self.chances[batch, members], stop - start)
                else:
                    drawn = self._urns[batch][stratum].draw(stream, len(members) * (stop - start))
                table[members, start:stop] = members.astype(dtype)[drawn].reshape(len(members), -1)
        return table.T

    @cached_property
    def _own_likelihoods(self) -> np.ndarray:
        return log_likelihoods(self, self.chances)

    def importance(self, defensive: bool = True, target: np.ndarray | None = None) -> np.ndarray:
        """Each resample's chance under `target`, by default uniform, over its chance as drawn."""
        own, batches = self._own_likelihoods, np.array(self.batches)
        if defensive:
            with np.errstate(divide="ignore"):
                drawn = np.logaddexp.reduce(own + np.log(batches / self.R), axis=1)
        else:
            drawn = own[np.arange(self.R), np.repeat(np.arange(len(batches)), batches)]
        return np.exp((0 if target is None else log_likelihoods(self, target)[:, 0]) - drawn)

    def covers(self, target: np.ndarray | None = None, defensive: bool = True) -> bool:
        """Whether every resample that `target` can give could have been drawn."""
        needed = slice(None) if target is None else target[0] > 0
        whole = (self.chances[np.array(self.batches) > 0][:, needed] > 0).all(axis=1)
        return bool(whole.any() if defensive else whole.all())

    @cached_property
    def to_uniform(self) -> np.ndarray:
        """The weights that make the replicates stand for an ordinary bootstrap."""
        return self.importance()

    @cached_property
    def obstacle(self) -> str | None:
        """Why the replicates cannot stand for an ordinary bootstrap, if they cannot."""
        if not self.covers():
            return "rows of zero weight are never drawn, so no reweighting gives equal chances"
        if (worth := effective_count(self.to_uniform)) < min(_FEWEST_EFFECTIVE, self.R / 20):
            return (
                f"reweighted to equal chances, the replicates are worth only {worth:.1f}; use "
                "milder weights, or put survey weights in the statistic"
            )
        return None


class TiltedResamples(WeightedResamples):
    """Uniform resamples, then weighted ones that were drawn in the light of them."""

    def __init__(self, uniform: Resamples, tilted: WeightedResamples) -> None:
        units = uniform.units
        chances = np.vstack([1 / units.stratum_sizes[units.strata], tilted.chances])
        # Each part has passed the limits on its own size, and keeps its own stream.
        super().__init__(units, (uniform.R, *tilted.batches), chances, "ordinary", False)
        self.sim, self._parts = uniform.sim, (uniform, tilted)
        self.simple = self.too_many = uniform.too_many or tilted.too_many

    def again(self) -> Draws:
        size = block_size(self.units.count)
        blocks = (block for part in self._parts for _, block in part.again().arrays(size))
        return Draws(self.R, one_by_one=(row for block in blocks for row in block))


def summed_over_draws(resamples: Resamples, values: np.ndarray) -> np.ndarray:
    """For each resample, the sum of each row of `values` over the units that it drew."""
    blocks = resamples.again().arrays(block_size(resamples.width))
    return np.vstack([np.column_stack([row[b].sum(axis=1) for row in values]) for _, b in blocks])


def log_likelihoods(resamples: Resamples, chances: np.ndarray) -> np.ndarray:
    """Each resample's log chance under each row of `chances`, relative to equal chances."""
    units = resamples.units
    with np.errstate(divide="ignore"):
        return summed_over_draws(resamples, np.log(chances * units.stratum_sizes[units.strata]))


def _balanced(stream: Stream, chances: np.ndarray, R: int) -> np.ndarray:
    """Each unit as often as is expected, with the fractions settled by lot, in a random order."""
    size = len(chances) * R
    expected = size * chances
    whole = np.floor(expected)
    pool = np.repeat(np.arange(len(chances)), whole.astype(np.intp))
    if len(pool) < size:
        pool = np.append(pool, weighted(stream, expected - whole, size - len(pool), replace=False))
    return pool[without_replacement(stream, size, size)]
