"""How a user's statistic is called: with indices, frequencies, weights or the resample itself."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import flag
from formulacv.bootstrap.cluster_ids import ClusterIds, column_of_ids
from formulacv.bootstrap.data import (
    Sample,
    copy_of,
    group_codes,
    own_data,
    own_keywords,
    relabelled,
    row_count,
    row_labels,
    same_data,
    shaped_like,
    take_rows,
    text_complaint,
)
from formulacv.bootstrap.replicates import Replicates, Statistic
from formulacv.bootstrap.resamples import as_block
from formulacv.bootstrap.signatures import lacks_axis, takes_index
from formulacv.bootstrap.tracer import of_block, without_side_effects
from formulacv.bootstrap.units import Units
from formulacv.bootstrap.values import Mismatch, ValueLayout, block_values
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.errors import ArgumentError, ArgumentTypeError, FormulaCVError, warn
from formulacv.realignment import (
    drawing,
    explaining_repeated_labels,
    is_numbered,
    keeping_apart,
    watching,
)
from formulacv.rng.stream import seeded
from formulacv.user_data import PANDAS, PerRow, check_alignment


class UserStatistic(Statistic):
    """A user's function, with its own copy of their data and its extra arguments."""

    further_arguments = 0  # how many it is handed after the index

    def __init__(
        self,
        function: Callable[..., Any],
        data: object,
        kwargs: Mapping[str, Any],
        name: str = "data",
    ) -> None:
        self.takes_index = takes_index(function, kwargs, self.further_arguments)
        self.data, labels = own_data(data, name), row_labels(data)
        self.n, self.given_labels = row_count(self.data), labels
        self._of_series = name == "tseries"
        self.labels = None if labels is None or is_numbered(labels) else labels
        self._plain_function, self._keywords = function, own_keywords(kwargs, labels, self.n)
        self._per_row = [key for key in kwargs if self._keywords[key] is not kwargs[key]]

    def function(self, *arguments: Any) -> Any:
        """The user's function, which may edit what it is handed, as an R function may."""
        if not self._keywords:
            return self._plain_function(*arguments)
        copies = {key: copy_of(self._keywords[key]) for key in self._per_row}
        return self._plain_function(*arguments, **self._keywords | copies)

    def begin(self, original: Callable[[], Any], n_jobs: int | None = 1) -> None:
        try:
            with watching(self.labels, self._of_series):
                super().begin(original, n_jobs)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            if not isinstance(error, FormulaCVError):
                self._explain(error)
            raise
        if self._may_read_labels():
            self._refuse_reading_labels(original)

    def _explain(self, error: Exception) -> None:
        if isinstance(error, (TypeError, ValueError)) and (doubt := text_complaint(self.data)):
            error.add_note(f"Perhaps because {doubt}")
        elif self.labels is not None and (any(self.labels.names) or self.labels.dtype.kind != "i"):
            error.add_note(
                "Rows are numbered from 0 here. To use the index, pass data.reset_index()."
            )

    def _may_read_labels(self) -> bool:
        if self.labels is None or not isinstance(self.data, PANDAS) or self.batched:
            return False
        # If every position is also a label, d.x[i] means another thing on the data as it was given.
        first_level = self.labels.get_level_values(0)
        return not (self.takes_index and pd.RangeIndex(self.n).isin(first_level).all())

    def _refuse_reading_labels(self, original: Callable[[], Any]) -> None:
        """Refuse a statistic that has another value on the data under its own row labels."""

        def values_under(labels: pd.Index | None) -> np.ndarray | None:
            data, keywords = self.data, self._keywords
            self.data = relabelled(data, labels)
            self._keywords = keywords | {k: relabelled(keywords[k], labels) for k in self._per_row}
            try:
                with seeded(0), gathering_all_warnings():
                    return ValueLayout(original()).t0
            except Exception:  # it needs rows that are numbered, as it gets them
                return None
            finally:
                self.data, self._keywords = data, keywords

        if (as_given := values_under(self.labels)) is None or _same(as_given, self.layout.t0):
            return
        once, twice = values_under(None), values_under(None)  # it may just be random
        if (
            once is not None
            and twice is not None
            and _same(once, twice)
            and not _same(once, as_given)
        ):
            raise ArgumentError(
                "the statistic depends on the data's row labels, but sees rows numbered from 0. If "
                "it reads the index, pass data.reset_index(); if it uses a Series from outside, "
                "make that a column; if it means positions, pass data.reset_index(drop=True)."
            )

    def values(self, draws: Iterable[Any], count: int) -> Replicates:
        with watching(self.labels, self._of_series), explaining_repeated_labels():
            return super().values(draws, count)

    def simulated_by(self, ran_gen: Callable[..., Any], data: Sample, *arguments: object) -> Any:
        """The data set that a user's `ran_gen` makes."""
        with watching(self.labels, self._of_series), explaining_repeated_labels():
            made = ran_gen(data, *arguments)
        if made is None:
            raise ArgumentError("ran_gen returned None. It must return the simulated data.")
        return shaped_like(self.data, made)

    def __call__(self, draw: Any) -> Any:
        """The statistic of a whole data set."""
        if self.takes_index:
            return self.function(draw, np.arange(row_count(draw)))
        return self.function(draw)


class RowStatistic(UserStatistic):
    """A user's function of resampled rows or clusters; a draw is their positions.

    The arguments are those of `boot`.
    """

    # Whether a resampled frame would be wrong beside rows that were not resampled.
    keeps_rows_whole = True

    def __init__(
        self,
        function: Callable[..., Any],
        data: object,
        kwargs: Mapping[str, Any],
        *,
        name: str = "data",
        strata: PerRow | None = None,
        cluster: PerRow | None = None,
        relabel: bool | None = None,
        stype: str = "i",
        vectorized: bool = False,
    ) -> None:
        super().__init__(function, data, kwargs, name)
        layers, clusters = (
            None if value is None else self._group_codes(key, value, row_labels(data))
            for key, value in (("strata", strata), ("cluster", cluster))
        )
        self.units, self.stype, self.batched = (
            Units(self.n, layers, clusters),
            stype,
            bool(vectorized),
        )
        self._relabel = None if relabel is None else flag("relabel", relabel)
        self._ids = self._cluster_ids(cluster)
        if stype != "i" and not self.takes_index:
            raise ArgumentError(
                f"with stype={stype!r} the statistic needs two parameters: the data and its "
                + ("weights." if stype == "w" else "frequencies.")
            )
        if vectorized and stype == "i" and clusters is not None:
            raise ArgumentError(
                'resamples of clusters differ in length. Use stype="f", or vectorized=False.'
            )
        if vectorized and not self.takes_index:
            if isinstance(self.data, dict):
                raise ArgumentError("a vectorized statistic of a dict needs (data, index).")
            if lacks_axis(function, kwargs):
                self._keywords["axis"] = 1
        self._traceable, self._tracer_checked = None, False
        if stype == "i" and clusters is None and not (vectorized or self.further_arguments):
            columns = set(self.data) if isinstance(self.data, (pd.DataFrame, dict)) else set()
            self._traceable = without_side_effects(partial(function, **self._keywords), columns)

    def _group_codes(self, name: str, value: PerRow, labels: pd.Index | None) -> np.ndarray:
        if labels is not None and isinstance(value, PANDAS):
            check_alignment(value, labels, name)
        return group_codes(name, value, self.data)

    def _cluster_ids(self, cluster: PerRow | None) -> ClusterIds | None:
        """The column of ids, if there is one and it may be relabelled."""
        column = column_of_ids(self.data, cluster)
        # A bare array that equals a column is no request to change that column's values.
        self._ids_were_named = isinstance(cluster, str) or getattr(cluster, "name", None) == column
        if column is not None and self.stype == "i" and self._relabel is not False:
            return ClusterIds(self.data, column, self.units)
        if self._relabel:
            raise ArgumentError(
                'relabel=True rewrites a column of ids, so it needs cluster="name" and stype="i".'
            )
        return None

    def original(self) -> Any:
        """The statistic of the data as it is."""
        everything = np.arange(self.units.count)
        if self.keeps_rows_whole and not self.takes_index and isinstance(self.data, pd.DataFrame):
            if fixed := [k for k in self._per_row if isinstance(self._keywords[k], pd.Series)]:
                raise ArgumentError(
                    f"{fixed[0]}= has a value for each row, but would not be resampled. "
                    "Make it a column of the data; to hold it fixed, pass it with .to_numpy()."
                )
            keeping_apart(self.data.index, self.given_labels)
        if self.stype == "i" and self.takes_index and self._ids is None and not self.batched:
            drawing(rows := np.arange(self.units.n))
            return self.function(copy_of(self.data), rows)
        if self.stype == "i" and not self.batched:
            # Clusters keep their rows where they were.
            return UserStatistic.__call__(self, copy_of(self.data))
        if not self.batched:
            return self(everything)
        labels, values = self._block(everything[None, :])
        return values[0] if labels is None else dict(zip(labels, values[0]))

    def _argument(self, drawn: np.ndarray) -> np.ndarray:
        """The second argument: `drawn` is positions, or a real-valued count for each unit."""
        if self.stype == "i":
            return self.units.rows(drawn)
        counts = drawn if drawn.dtype.kind == "f" else self.units.counts(drawn)
        return self.units.by_row(counts) if self.stype == "f" else self.units.weights(counts)

    def __call__(self, draw: np.ndarray) -> Any:
        if self._ids is not None:
            return super().__call__(self._ids.resample(draw))
        argument = self._argument(draw)
        if not self.takes_index:
            return self.function(take_rows(self.data, argument))
        drawing(argument if self.stype == "i" else None)
        return self.function(copy_of(self.data), argument)

    def _block(self, draws: np.ndarray) -> tuple[list[Any] | None, np.ndarray]:
        if self.takes_index:
            value = self.function(copy_of(self.data), self._argument(draws))
        else:
            value = self.function(np.asarray(self.data)[draws])
        return block_values(value, len(draws))

    def values(self, draws: Iterable[Any], count: int) -> Replicates:
        if self.batched:
            try:
                return Replicates(self._lined_up(*self._block(as_block(draws))))
            except Mismatch as error:
                return Replicates(np.full((count, len(self.layout.t0)), np.nan), str(error), error)
        if self._traceable is not None:
            draws = as_block(draws)
            # Whatever goes wrong here, the loop below defines the answer.
            with suppress(Exception):
                value = of_block(self._traceable, self.data, self.takes_index, draws)
                t = self._lined_up(*block_values(value, count))
                if self._tracer_agrees(draws[0], t[0]):
                    return Replicates(t, traced=True)
            self._traceable = None
        return super().values(draws, count)

    def _tracer_agrees(self, draw: np.ndarray, values: np.ndarray) -> bool:
        """Check the first block's first replicate against a plain call."""
        if not self._tracer_checked:
            self._tracer_checked = np.allclose(values, self._trial(self, draw), rtol=1e-9, atol=0)
        return self._tracer_checked

    def _lined_up(self, labels: list[Any] | None, t: np.ndarray) -> np.ndarray:
        if t.shape[1] != len(self.layout.t0) or labels != self.layout.labels:
            raise Mismatch("its columns differed from the original's")
        return t

    def begin(self, original: Callable[[], Any], n_jobs: int | None = 1) -> None:
        try:
            super().begin(original, n_jobs)
        except (KeyError, ValueError, pd.errors.InvalidIndexError) as error:
            if isinstance(error, FormulaCVError):
                raise
            if self.takes_index and self.batched and isinstance(self.data, PANDAS):
                error.add_note("A block of indices can only index an array: use x.to_numpy()[i].")
            elif self.takes_index and _took_rows_for_columns(error):
                raise ArgumentTypeError(
                    "the statistic indexes a frame as R does, but in pandas d[i] looks for "
                    "columns. For R's d[i, ], write d.iloc[i]."
                ) from None
            elif self.takes_index and _took_positions_for_labels(error):
                raise ArgumentError(
                    "the statistic looks up its index among the labels of a Series, but the index "
                    "holds positions. Make that Series a column of the data, and use d.iloc[i]."
                ) from error
            elif isinstance(error, KeyError) and error.args == (None,):
                error.add_note("An index with a default is not filled in. Remove the default.")
            elif isinstance(error, KeyError) and list(map(type, error.args)) == [int]:
                error.add_note("To pick from a labelled Series by position, use .iloc[...].")
            raise
        if self._ids is not None:
            self._settle_ids(self._ids)

    def _settle_ids(self, ids: ClusterIds) -> None:
        """Decide whether resamples get fresh ids, by trying the statistic on the original data."""
        whole = partial(UserStatistic.__call__, self)
        as_it_is = self._trial(whole, copy_of(self.data))
        if _same(self._trial(whole, ids.data_without_ids()), as_it_is) and self.takes_index:
            self._ids = None  # it never reads them, so its index can mean the original rows
        elif not (self._relabel or _same(self._trial(whole, ids.data_renamed()), as_it_is)):
            if not self._ids_were_named:
                self._ids = None
                return
            raise ArgumentError(
                f"the statistic depends on the values of {ids.column!r}, which also names the "
                "clusters. Pass relabel=False to keep those values in each resample, as for a "
                "trend; or relabel=True to give each drawn copy of a cluster a fresh id, as for "
                "groupby or fixed effects."
            )
        elif self.takes_index and self._indexes_something_else():
            raise ArgumentError(
                f"the statistic reads {ids.column!r}, so it gets each resample with fresh cluster "
                "ids; but it also applies its index to something outside the data, which would not "
                "be resampled. Make that a column of the data."
            )

    def _indexes_something_else(self) -> bool:
        """Whether choosing rows by the index differs from being handed those rows."""
        rows = self.units.rows(np.arange(self.units.count)[:0:-1])
        indexed = self._trial(lambda data: self.function(data, rows), copy_of(self.data))
        handed = self._trial(partial(UserStatistic.__call__, self), take_rows(self.data, rows))
        tried = not (np.isnan(indexed).all() or np.isnan(handed).all())
        return tried and not (_same(indexed, handed) or _same(indexed, self.layout.t0))

    def _trial(self, call: Callable[[Any], Any], argument: Sample) -> np.ndarray:
        """The values of a call that leaves no trace on the stream or among the warnings."""
        try:
            with seeded(0), gathering_all_warnings(), watching(self.labels, self._of_series):
                return self.layout.read(call(argument))
        except Exception:
            return np.full(len(self.layout.t0), np.nan)

    def warn_if_constant(self, t: np.ndarray) -> None:
        """Warn if the replicates equal the original because the statistic ignores its draw."""
        t0 = self.layout.t0
        if self.batched or not (t[0] == t0).any() or not ((t == t0) | np.isnan(t0)).all():
            return
        if same_data(take_rows(self.data, np.zeros(self.n, dtype=np.intp)), self.data):
            return
        # A statistic can be constant for good reasons, but then hardly on lone rows too.
        tried = np.unique(np.linspace(0, self.units.count - 1, 50).astype(np.intp))
        if all(_same(self._trial(self, np.array([unit])), t0) for unit in tried):
            remedy = "index: select rows with it, as in d.iloc[i] or subset=i"
            warn(
                "every replicate equals the original value. The statistic seems to ignore its "
                + (remedy if self.takes_index else "argument, which is the resample")
                + "."
            )


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    # Another order of the rows or columns changes a fit's last digits, and the size of a zero.
    same_shape = first.shape == second.shape
    return same_shape and np.allclose(first, second, rtol=1e-8, atol=1e-13, equal_nan=True)


def _took_rows_for_columns(error: Exception) -> bool:
    text = str(error)
    numbers_for_names = "are in the [columns]" in text and "dtype='int" in text
    return numbers_for_names or isinstance(error, pd.errors.InvalidIndexError)


def _took_positions_for_labels(error: Exception) -> bool:
    return "are in the [index]" in str(error) and "dtype='int" in str(error)
