"""How a user's statistic is called: with indices, frequencies, weights or the resample itself."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.bootstrap.data import (
    PANDAS,
    copy_of,
    group_codes,
    own_data,
    row_count,
    same_data,
    take_rows,
    text_complaint,
)
from formulacv.bootstrap.formula_variables import formula_variables
from formulacv.bootstrap.replicates import Replicates, Statistic
from formulacv.bootstrap.resamples import as_block
from formulacv.bootstrap.tracer import of_block, without_side_effects
from formulacv.bootstrap.units import Units
from formulacv.bootstrap.values import Mismatch, block_values
from formulacv.core.loop import silenced
from formulacv.errors import ArgumentError, ArgumentTypeError, FormulaCVError, did_you_mean, warn
from formulacv.rng.stream import seeded
from formulacv.user_data import check_alignment

_OWN_ARGUMENTS = ("sim", "stype", "strata", "cluster", "vectorized", "seed", "n_jobs", "progress")


class UserStatistic(Statistic):
    """A user's function with its data and extra arguments."""

    def __init__(self, function: Any, data: Any, kwargs: Mapping[str, Any]) -> None:
        self.takes_index = _takes_index(function, kwargs)
        self.function = partial(function, **kwargs) if kwargs else function
        self.data, self.n = data, row_count(data)
        self._columns = set(data) if isinstance(data, (pd.DataFrame, dict)) else set()
        self.variables = formula_variables(self.function, self._columns)

    def begin(self, original: Callable[[], Any]) -> None:
        try:
            super().begin(original)
        except (TypeError, ValueError) as error:
            if not isinstance(error, FormulaCVError) and (doubt := text_complaint(self.data)):
                error.add_note(f"Perhaps because {doubt}")
            raise

    def __call__(self, draw: Any) -> Any:
        """The statistic of a whole data set."""
        if self.takes_index:
            return self.function(draw, np.arange(row_count(draw)))
        return self.function(draw)


class RowStatistic(UserStatistic):
    """A user's function of resampled units; a draw is their positions.

    `id_column` is the column that holds the clusters' ids, if the data has one.
    """

    def __init__(
        self,
        function: Any,
        data: Any,
        kwargs: Mapping[str, Any],
        units: Units,
        stype: str = "i",
        vectorized: bool = False,
        id_column: Any = None,
    ) -> None:
        super().__init__(function, data, kwargs)
        self.units, self.stype, self.vectorized = units, stype, vectorized
        self._id_column = id_column if stype == "i" else None
        self._edits_data: bool | None = None
        if stype != "i" and not self.takes_index:
            raise ArgumentError(
                f"with stype={stype!r} the statistic needs two parameters: the data and its "
                + ("weights." if stype == "w" else "frequencies.")
            )
        if vectorized and stype == "i" and units.clusters is not None:
            raise ArgumentError(
                'resamples of clusters differ in length. Use stype="f", or vectorized=False.'
            )
        self.batched = vectorized
        plain = stype == "i" and units.clusters is None
        self._summary = without_side_effects(self.function, self._columns) if plain else None
        self._summary_checked = False
        if vectorized and not self.takes_index:
            if isinstance(data, dict):
                raise ArgumentError("a vectorized statistic of a dict needs (data, index).")
            if _lacks_axis(function, kwargs):
                self.function = partial(self.function, axis=1)

    def original(self) -> Any:
        """The statistic of the data as it is."""
        everything = np.arange(self.units.count)
        if self.stype == "i" and not self.batched:
            # Clusters keep their rows where they were.
            return UserStatistic.__call__(self, copy_of(self.data))
        if not self.batched:
            return self.function(copy_of(self.data), self._argument(everything))
        labels, values = self._block(everything[None, :])
        return values[0] if labels is None else dict(zip(labels, values[0]))

    def _argument(self, drawn: np.ndarray) -> np.ndarray:
        """The second argument: `drawn` is positions, or a real-valued count for each unit."""
        if self.stype == "i":
            return self.units.rows(drawn)
        counts = drawn if drawn.dtype.kind == "f" else self.units.counts(drawn)
        return self.units.by_row(counts) if self.stype == "f" else self.units.weights(counts)

    def __call__(self, draw: Any) -> Any:
        argument = self._argument(draw)
        if self._id_column is not None:
            return super().__call__(self._with_fresh_ids(draw, argument))
        if not self.takes_index:
            return self.function(take_rows(self.data, argument))
        return self._with_data(argument)

    def _with_data(self, argument: np.ndarray) -> Any:
        if self._edits_data is False:
            return self.function(self.data, argument)
        # An R function that assigns to its data changes a copy, and ported code relies on that.
        data = copy_of(self.data)
        value = self.function(data, argument)
        if self._edits_data is None and not np.array_equal(argument.ravel(), np.arange(self.n)):
            self._edits_data = not same_data(data, self.data)
        return value

    def quickest(self) -> Callable[[Any], Any]:
        if self._edits_data is False and self.stype == "i" and self.units.clusters is None:
            return partial(self.function, self.data)
        return self.__call__

    def _block(self, draws: np.ndarray) -> tuple[list[Any] | None, np.ndarray]:
        if self.takes_index:
            value = self._with_data(self._argument(draws))
        else:
            value = self.function(np.asarray(self.data)[draws])
        return block_values(value, len(draws))

    def values(self, draws: Iterable[Any], count: int) -> Replicates:
        if not self.batched:
            if self._summary is not None:
                draws = as_block(draws)
                # Whatever goes wrong here, the loop below defines the answer.
                with suppress(Exception):
                    value = of_block(self._summary, self.data, self.takes_index, draws)
                    t = self._lined_up(*block_values(value, count))
                    if self._summary_agrees(draws[0], t[0]):
                        return Replicates(t)
                self._summary = None
            return super().values(draws, count)
        try:
            return Replicates(self._lined_up(*self._block(as_block(draws))))
        except Mismatch as error:
            return Replicates(np.full((count, len(self.layout.t0)), np.nan), str(error), error)

    def _summary_agrees(self, draw: np.ndarray, values: np.ndarray) -> bool:
        """Check the first block's first replicate against a plain call."""
        if not self._summary_checked:
            plain = self.layout.read(self(draw))
            self._summary_checked = np.allclose(values, plain, rtol=1e-9, atol=0)
        return self._summary_checked

    def _lined_up(self, labels: list[Any] | None, t: np.ndarray) -> np.ndarray:
        if t.shape[1] != len(self.layout.t0) or labels != self.layout.labels:
            raise Mismatch("its columns differed from the original's")
        return t

    def _with_fresh_ids(self, drawn: np.ndarray, rows: np.ndarray) -> Any:
        """The resample, in which the j-th cluster drawn has the j-th id."""
        resample = take_rows(self.data, rows)
        turns = np.repeat(np.arange(len(drawn)), self.units.sizes(drawn))
        resample[self._id_column] = take_rows(self._sorted_ids, turns)
        return resample

    def begin(self, original: Callable[[], Any]) -> None:
        try:
            super().begin(original)
        except (KeyError, ValueError, pd.errors.InvalidIndexError) as error:
            if self.takes_index and self.vectorized and isinstance(self.data, PANDAS):
                error.add_note("A block of indices can only index an array: use x.to_numpy()[i].")
            elif "are in the [columns]" in str(error) or isinstance(
                error, pd.errors.InvalidIndexError
            ):
                error.add_note("For R's d[i, ], write d.iloc[i].")
            elif isinstance(error, KeyError) and error.args == (None,):
                error.add_note("An index with a default is not filled in. Remove the default.")
            elif isinstance(error, KeyError) and list(map(type, error.args)) == [int]:
                error.add_note("To pick from a labelled Series by position, use .iloc[...].")
            raise
        self._settle_ids()

    def _settle_ids(self) -> None:
        """Unless the statistic reads the clusters' ids, let its index mean the original rows."""
        column, clusters = self._id_column, self.units.clusters
        if column is None or clusters is None:
            return
        self._sorted_ids = take_rows(self.data[column], np.unique(clusters, return_index=True)[1])
        others = {name: self.data[name] for name in self.data if name != column}
        without = others if isinstance(self.data, dict) else pd.DataFrame(others)
        whole = partial(UserStatistic.__call__, self)
        if self.takes_index and self._repeats_original(whole, without).all():
            self._id_column = None
            return
        if self.takes_index and self._indexes_something_else():
            raise ArgumentError(
                f"the statistic reads {column!r}, so it gets each resample with fresh cluster ids; "
                "but it also applies its index to something outside the data, which would not be "
                "resampled. Make that a column of the data."
            )
        renamed = copy_of(self.data)
        renamed[column] = take_rows(self._sorted_ids, (clusters + 1) % self.units.count)
        if not self._repeats_original(whole, renamed).any():
            warn(
                f"the statistic seems to use the values of {column!r}, which fresh cluster ids "
                f"replace in each resample. To keep them, pass cluster=np.array(data[{column!r}])."
            )

    def _indexes_something_else(self) -> bool:
        """Whether choosing rows by the index differs from being handed those rows."""
        rows = self.units.rows(np.arange(self.units.count)[:0:-1])
        with suppress(Exception):
            with _on_trial():
                indexed = self.layout.read(self.function(copy_of(self.data), rows))
            with _on_trial():
                handed = self.layout.read(UserStatistic.__call__(self, take_rows(self.data, rows)))
            same = partial(np.allclose, indexed, rtol=1e-9, atol=0, equal_nan=True)
            return not (same(handed) or same(self.layout.t0))
        return False

    def _repeats_original(self, call: Callable[[Any], Any], argument: Any) -> np.ndarray:
        """Which values of a trial call equal the original's; none do if it fails."""
        try:
            with _on_trial():
                values = self.layout.read(call(argument))
        except Exception:
            return np.array([False])
        return np.isclose(values, self.layout.t0, rtol=1e-9, atol=0, equal_nan=True)

    def warn_if_constant(self, t: np.ndarray) -> None:
        """Warn if the replicates equal the original because the statistic ignores its draw."""
        t0 = self.layout.t0
        if self.batched or not (t[0] == t0).any() or not ((t == t0) | np.isnan(t0)).all():
            return
        if same_data(take_rows(self.data, np.zeros(self.n, dtype=np.intp)), self.data):
            return
        # A statistic can be constant for good reasons, but then hardly on lone rows too.
        tried = np.unique(np.linspace(0, self.units.count - 1, 50).astype(np.intp))
        if all(self._repeats_original(self, np.array([unit])).all() for unit in tried):
            remedy = "index: select rows with it, as in d.iloc[i] or subset=i"
            warn(
                "every replicate equals the original value. The statistic seems to ignore its "
                + (remedy if self.takes_index else "argument, which is the resample")
                + "."
            )


def statistic_of_rows(
    function: Any,
    data: Any,
    kwargs: Mapping[str, Any],
    strata: Any = None,
    cluster: Any = None,
    stype: str = "i",
    vectorized: bool = False,
) -> RowStatistic:
    """The statistic and its units, from the arguments of a public call."""
    if isinstance(data, PANDAS):
        for name, value in (("strata", strata), ("cluster", cluster)):
            if isinstance(value, pd.Series):
                check_alignment(value, data.index, name)
    data = own_data(data)
    clusters = None if cluster is None else group_codes("cluster", cluster, data)
    layers = None if strata is None else group_codes("strata", strata, data)
    column = cluster if isinstance(cluster, str) else getattr(cluster, "name", None)
    # A Series counts as the data's id column only if it is that column.
    if column is not None and not isinstance(cluster, str):
        named = isinstance(data, (pd.DataFrame, dict)) and column in data
        if not (named and np.array_equal(np.asarray(data[column]), np.asarray(cluster))):
            column = None
    units = Units(row_count(data), layers, clusters)
    return RowStatistic(function, data, kwargs, units, stype, bool(vectorized), column)


@contextmanager
def _on_trial() -> Iterator[None]:
    """A trial call leaves no trace on the random stream or among the warnings."""
    with seeded(0), silenced():
        yield


def _parameters(function: Any) -> Mapping[str, inspect.Parameter] | None:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # many built-in functions have no signature
        return None


def positional_room(function: Any) -> int:
    """How many parameters of a function can be given by position."""
    return sum(p.kind <= p.POSITIONAL_OR_KEYWORD for p in (_parameters(function) or {}).values())


def _lacks_axis(function: Any, kwargs: Mapping[str, Any]) -> bool:
    return "axis" in (_parameters(function) or {}) and "axis" not in kwargs


def _takes_index(function: Any, kwargs: Mapping[str, Any]) -> bool:
    """Whether the statistic wants (data, index) rather than the resample alone."""
    if not callable(function):
        raise ArgumentTypeError(
            f"statistic must be a function, such as lambda d, i: d.x[i].mean(), not "
            f"{shown(function)}. The order is: data, statistic."
        )
    parameters = _parameters(function)
    if parameters is None:
        return False
    kinds = {parameter.kind for parameter in parameters.values()}
    for name in kwargs:
        if name not in parameters and inspect.Parameter.VAR_KEYWORD not in kinds:
            hint = did_you_mean(name, [*parameters, *_OWN_ARGUMENTS])
            raise ArgumentTypeError(
                f"{name}= is neither an option of this call nor a parameter of the statistic."
                + (" For workers, pass n_jobs=." if name in ("parallel", "ncpus", "cl") else hint)
            )
    required = [
        name
        for name, p in parameters.items()
        if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD and name not in kwargs
    ]
    if len(required) > 2 or required[1:] == ["q"]:  # np.quantile would take the index for q
        needed = required[-1] if len(required) == 2 else required[2]
        raise ArgumentTypeError(
            f"the statistic needs {needed!r} as well as the resample. Pass it by "
            f"name, as {needed}=..."
        )
    if not any(kind <= inspect.Parameter.VAR_POSITIONAL for kind in kinds):
        raise ArgumentTypeError("the statistic must take (data, index), or the resample alone.")
    return len(required) == 2 or (not required and inspect.Parameter.VAR_POSITIONAL in kinds)
