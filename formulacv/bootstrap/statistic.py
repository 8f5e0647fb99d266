"""How a user's statistic is called: with indices, frequencies, weights or the resample itself."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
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
)
from formulacv.bootstrap.label_checks import explain_data, explain_indexing, refuse_reading_labels
from formulacv.bootstrap.replicates import Replicates, Statistic
from formulacv.bootstrap.resamples import as_block
from formulacv.bootstrap.signatures import lacks_axis, takes_index
from formulacv.bootstrap.tracer.trace import always_traces, traced
from formulacv.bootstrap.units import Units
from formulacv.bootstrap.values import Mismatch, ValueLayout, block_values, same_values
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.errors import ArgumentError, FormulaCVError, warn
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
                explain_data(error, self.data, self.labels)
            raise
        if self.labels is not None and isinstance(self.data, PANDAS) and not self.batched:
            values_under = partial(self._values_under, original)
            refuse_reading_labels(values_under, self.labels, self.layout.t0, self.takes_index)

    def _values_under(
        self, original: Callable[[], Any], labels: pd.Index | None
    ) -> np.ndarray | None:
        """The original values if the rows had these labels, or None if it then fails."""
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
        plain = not (vectorized or self.further_arguments)
        self._may_trace, self._tracer_checked = plain and stype == "i" and clusters is None, False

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
        if self._may_trace and (isinstance(draws, np.ndarray) or self._never_draws):
            draws = as_block(draws)
            if (outcome := self._traced(draws)) is not None:
                return outcome
            self._may_trace = False
        return super().values(draws, count)

    @cached_property
    def _never_draws(self) -> bool:
        """Whether resamples that are made one by one, from the stream, may be made in advance."""
        function = partial(self._plain_function, **self._keywords)
        return always_traces(function, self.data, self.takes_index)

    def _traced(self, draws: np.ndarray) -> Replicates | None:
        """A block's values by the tracer, with the loop's for those that it leaves."""
        function = partial(self._plain_function, **self._keywords)
        t, left = traced(function, self.data, self.takes_index, draws, self.layout)
        if len(left) == len(draws):
            return None
        if not self._tracer_checked:
            first = np.setdiff1d(np.arange(len(draws)), left)[0]
            # A warning on an ordinary resample, such as pandas' of a change to come, is counted.
            with gathering_all_warnings() as raised:
                plainly = super().values(draws[[first]], 1).t
            if raised or not np.allclose(t[first], plainly, rtol=1e-9, atol=0):
                return None
            self._tracer_checked = True
        if not len(left):
            return Replicates(t, traced=True)
        looped = super().values(draws[left], len(left))
        t[left] = looped.t
        return replace(looped, t=t, traced=True)

    def _lined_up(self, labels: list[Any] | None, t: np.ndarray) -> np.ndarray:
        if t.shape[1] != len(self.layout.t0) or labels != self.layout.labels:
            raise Mismatch("its columns differed from the original's")
        return t

    def begin(self, original: Callable[[], Any], n_jobs: int | None = 1) -> None:
        try:
            super().begin(original, n_jobs)
        except (KeyError, ValueError, pd.errors.InvalidIndexError) as error:
            if not isinstance(error, FormulaCVError):
                by_block = self.batched and isinstance(self.data, PANDAS)
                explain_indexing(error, self.takes_index, by_block)
            raise
        if self._ids is not None:
            self._settle_ids(self._ids)

    def _settle_ids(self, ids: ClusterIds) -> None:
        """Decide whether resamples get fresh ids, by trying the statistic on the original data."""
        whole = partial(UserStatistic.__call__, self)
        as_it_is = self._trial(whole, copy_of(self.data))
        if same_values(self._trial(whole, ids.data_without_ids()), as_it_is) and self.takes_index:
            self._ids = None  # it never reads them, so its index can mean the original rows
        elif not (self._relabel or same_values(self._trial(whole, ids.data_renamed()), as_it_is)):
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
        return tried and not (same_values(indexed, handed) or same_values(indexed, self.layout.t0))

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
        if all(same_values(self._trial(self, np.array([unit])), t0) for unit in tried):
            remedy = "index: select rows with it, as in d.iloc[i] or subset=i"
            warn(
                "every replicate equals the original value. The statistic seems to ignore its "
                + (remedy if self.takes_index else "argument, which is the resample")
                + "."
            )
