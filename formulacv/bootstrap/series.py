"""Ways to resample a time series: fixed blocks, stationary blocks and scrambled phases.

See Davison and Hinkley (1997), sections 8.2.3 and 8.2.4, and Politis and Romano (1994).
"""

import copy

import numpy as np
import pandas as pd

from formulacv.bootstrap.data import Sample, shaped_like
from formulacv.bootstrap.resamples import MOST_INDICES, Draws, Resamples, column_by_column
from formulacv.bootstrap.units import Units
from formulacv.core.plans import runs
from formulacv.errors import DataError
from formulacv.rng.stream import Stream
from formulacv.rng.variates import geometric


class FixedBlocks(Resamples):
    """Series of `n_sim` rows, joined from runs of consecutive rows that wrap round the end.

    In a panel, the `units` that stand for rows are whole periods.
    """

    kind, adjective = "fixed", "Fixed"
    most_blocks = MOST_INDICES

    def __init__(self, units: Units, R: int, length: float, n_sim: int, endcorr: bool) -> None:
        super().__init__(units, R, self.kind)
        self.width, self._length, self._endcorr = n_sim, length, endcorr
        self._blocks = int(np.ceil(n_sim / length))
        self.simple = self.too_many = self._blocks * R > self.most_blocks

    def notes(self) -> tuple[str, ...]:
        notes = [f"{self.adjective} block length of {self._length:g}"]
        if self.too_many:
            notes.append(
                f"Drawn replicate by replicate: over the limit of {self.most_blocks:,} blocks"
            )
        return tuple(notes)

    def draw(self, stream: Stream) -> Draws:
        if self.too_many:
            # A stream of its own lets these be drawn late without regard to the statistic's draws.
            stream = Stream(stream.new_seeds(1)[0])
        self._start = copy.copy(stream)
        return self._drawn(stream)

    def again(self) -> Draws:
        return self._drawn(copy.copy(self._start))

    def _drawn(self, stream: Stream) -> Draws:
        if self.too_many:
            tables = (self._joined(self._blocks_of(stream, 1)) for _ in range(self.R))
            return Draws(self.R, one_by_one=(table[0] for table in tables))
        return Draws(self.R, table=self._blocks_of(stream, self.R), expand=self._joined)

    def _blocks_of(self, stream: Stream, R: int) -> np.ndarray:
        """Where each block starts, with a row for each replicate."""
        n = self.units.count
        choices = n if self._endcorr else n - int(self._length) + 1
        return column_by_column(stream, choices, R, self._blocks, np.min_scalar_type(n))

    def _joined(self, blocks: np.ndarray) -> np.ndarray:
        rows = blocks.astype(np.intp, order="C")[:, :, None] + np.arange(int(self._length))
        rows[rows >= self.units.count] -= self.units.count
        return rows.reshape(len(blocks), -1)[:, : self.width]


class StationaryBlocks(FixedBlocks):
    """Blocks whose lengths are geometric, with the mean `length`."""

    kind, adjective = "geom", "Average"
    most_blocks = MOST_INDICES // 5

    def _blocks_of(self, stream: Stream, R: int) -> np.ndarray:
        """Each block's start and length, as replicates x 2 x blocks."""
        lengths = self._lengths(stream, R)
        starts = column_by_column(stream, self.units.count, R, lengths.shape[1], np.int32)
        return np.stack([starts, lengths], axis=1)

    def _lengths(self, stream: Stream, R: int) -> np.ndarray:
        """R gives every replicate one more block, until the shortest is long enough."""
        rounds, totals = [], np.zeros(R, np.int64)
        while (shortest := totals.min()) < self.width:
            # Several rounds at once, tried first on a copy lest they be more than are needed.
            count = int(np.ceil((self.width - shortest) / self._length))
            ahead = self._rounds(copy.copy(stream), count, R).cumsum(axis=0) + totals
            count = min(count, 1 + int((ahead.min(axis=1) < self.width).sum()))
            rounds.append(self._rounds(stream, count, R))
            totals = ahead[count - 1]
        return np.concatenate(rounds).T

    def _rounds(self, stream: Stream, count: int, R: int) -> np.ndarray:
        lengths = 1 + geometric(stream, count * R, 1 / self._length)
        return np.minimum(lengths, self.width).astype(np.int32).reshape(count, R)

    def _joined(self, blocks: np.ndarray) -> np.ndarray:
        ends = np.minimum(blocks[:, 1].cumsum(axis=1), self.width)
        rows = runs(blocks[:, 0].ravel(), np.diff(ends, prepend=0).ravel())
        rows[rows >= self.units.count] %= self.units.count
        return rows.reshape(len(blocks), self.width)


class Scrambler:
    """Series with the periodogram of `series`, but random phases.

    Their values are about normal if `normal`, and otherwise the original ones in another order.
    """

    def __init__(self, series: Sample, normal: bool) -> None:
        from scipy.special import ndtri

        values = np.asarray(series)
        if values.size != len(series) or values.dtype.kind not in "iuf" or np.isnan(values).any():
            raise DataError(
                'sim="scramble" needs a single series of numbers, without gaps. For several '
                'columns, use sim="fixed" or "geom".'
            )
        self._series, values = series, values.ravel()
        self._sorted = None if normal else np.sort(values)
        if not normal:
            values = ndtri(pd.Series(values).rank().to_numpy() / (len(values) + 1))
        self._mean = values.mean()
        self._spectrum = np.fft.fft(values - self._mean)

    def __call__(self, stream: Stream) -> Sample:
        phases = np.exp(2j * np.pi * stream.uniforms(len(self._spectrum)))
        # The real part has half of the variance.
        values = self._mean + np.sqrt(2) * np.fft.ifft(self._spectrum * phases).real
        if self._sorted is not None:
            values = self._sorted[values.argsort().argsort()]
        return shaped_like(self._series, values.reshape(np.shape(self._series)))  # type: ignore[arg-type]
