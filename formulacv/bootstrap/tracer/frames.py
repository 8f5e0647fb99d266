"""Stand-ins for a data frame and for a matrix of data."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, partialmethod

import numpy as np
import pandas as pd

from formulacv.bootstrap.tracer import summaries
from formulacv.bootstrap.tracer.rows import BlockRows, Selection, renumbered, require
from formulacv.bootstrap.tracer.values import DTYPES, Numeric, Scalar, StandIn
from formulacv.bootstrap.tracer.vectors import (
    Grouped,
    Indexer,
    Series,
    Vector,
    chosen_rows,
    column,
    covariances,
    is_everything,
    labelled,
    length,
    stacked,
)


class DataMatrix(StandIn):
    """Some `rows` of a real array of two dimensions."""

    def __init__(self, real: np.ndarray, rows: BlockRows) -> None:
        self._real, self._rows = real, rows

    def _selected(self, rows: Selection) -> "DataMatrix":
        return DataMatrix(self._real, rows)

    def _columns(self) -> list[Vector]:
        return [column(real, self._rows) for real in self._real.T]

    def _at(self, key: object, by_label: bool = False) -> "DataMatrix":
        if is_everything(key):
            return self.copy()
        return self._selected(chosen_rows(self._rows, key, by_label, isinstance(self, Frame)))

    def __getitem__(self, key: object) -> StandIn:
        if not isinstance(key, tuple):
            return self._at(key)
        rows, columns = key
        # Two arrays of positions would be paired with each other.
        require(type(columns) in (int, slice) or isinstance(rows, slice))
        return of_data(self._real[:, columns], self._at(rows)._rows)

    @property
    def shape(self) -> tuple[int | Scalar, int]:
        return length(self._rows), self._real.shape[1]

    @property
    def T(self) -> "Transposed":
        return Transposed(self._columns())

    def copy(self) -> "DataMatrix":
        return self

    def _method(self, name: str, *, axis: int, **options: int) -> Numeric:
        require(axis == 0 and name != "median")
        return stacked([each._named(name, False, True, **options) for each in self._columns()])


class Transposed(StandIn):
    """A matrix with a variable in each row, which only `np.cov` and `np.corrcoef` take."""

    def __init__(self, variables: list[Vector]) -> None:
        self._variables = variables


class Frame(DataMatrix):
    """Some `rows` of a real data frame, with any columns that the statistic has `added`."""

    def __init__(
        self, real: pd.DataFrame, rows: BlockRows, added: Mapping[str, Vector] | None = None
    ) -> None:
        self._given, self._rows, self._added = real, rows, dict(added or {})

    @property
    def _real(self) -> pd.DataFrame:  # type: ignore[override]
        """The frame, for whatever looks at several columns."""
        require(not self._added)
        return self._given

    def _selected(self, rows: Selection) -> "Frame":
        added = {name: each._selected(rows) for name, each in self._added.items()}
        return Frame(self._given, rows, added)

    def copy(self) -> "Frame":
        return Frame(self._given, self._rows, self._added)

    def __setitem__(self, name: str, value: Vector) -> None:
        require(isinstance(self._rows, Selection))  # else it may be a frame of the user's
        self._added = self.assign(**{name: value})._added

    def assign(self, **columns: Vector) -> "Frame":
        added = dict(self._added)
        for name, value in columns.items():
            require(isinstance(value, Vector))
            require(self._rows.pairs_with(value._rows, value._is_pandas))
            added[name] = Series(value._values, self._rows, value._rounded)
        return Frame(self._given, self._rows, added)

    def _columns(self) -> list[Vector]:
        return [column(real, self._rows) for _, real in self._real.items()]

    def __getattr__(self, name: str) -> StandIn:
        require(not name.startswith("_") and not hasattr(pd.DataFrame, name))
        return self[name]

    def __getitem__(self, key: object) -> StandIn:
        if isinstance(key, Vector):
            require(key._values.dtype == bool)
            return self._at(key, by_label=True)
        if isinstance(key, str):
            added = self._added
            return added[key] if key in added else of_data(self._given[key], self._rows)
        return of_data(self._real[_names(key)], self._rows)

    def _look_up(self, accessor: str, key: object) -> StandIn:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        chosen = self._at(rows, by_label=accessor == "loc")
        if is_everything(columns):
            return chosen
        if accessor == "loc" and isinstance(columns, str):
            return chosen[columns]
        columns = columns if isinstance(columns, slice) else _names(columns)
        return of_data(getattr(self._real, accessor)[:, columns], chosen._rows)

    loc = property(lambda self: Indexer(partial(self._look_up, "loc")))
    iloc = property(lambda self: Indexer(partial(self._look_up, "iloc")))
    values = property(lambda self: self.to_numpy())

    def to_numpy(self) -> DataMatrix:
        require(all(isinstance(dtype, np.dtype) and dtype in DTYPES for dtype in self._real.dtypes))
        return DataMatrix(self._real.to_numpy(), self._rows)

    def take(self, indices: Vector) -> DataMatrix:
        require(indices._values.dtype == np.int64)
        return self._at(indices)

    def reset_index(self, *, drop: bool) -> DataMatrix:
        require(drop is True)
        return self._selected(renumbered(self._rows))

    def dropna(self, *, subset: Sequence[Hashable] | None = None) -> StandIn:
        looked_at = self._real if subset is None else self._real[list(subset)]
        return self[column(looked_at.notna().all(axis=1), self._rows)]

    def cov(self) -> Numeric:
        return labelled(covariances(self._columns(), False), *[self._real.columns] * 2)

    def corr(self, method: str = "pearson") -> Numeric:
        matrix = covariances(self._columns(), True, method=method)
        return labelled(matrix, *[self._real.columns] * 2)

    def _method(self, name: str, *, axis: int = 0, **options: int) -> Numeric:
        require(axis == 0 and not any(dtype.kind == "b" for dtype in self._real.dtypes))
        if name in ("std", "var"):
            options.setdefault("ddof", 1)
        found = [each._named(name, True, True, **options) for each in self._columns()]
        return labelled(stacked(found), self._real.columns)

    def groupby(self, by: str | Series, **options: bool) -> "_GroupedFrame":
        key = self[by] if isinstance(by, str) else by
        require(isinstance(key, Series))
        return _GroupedFrame(lambda name: self[name].groupby(key, **options))  # type: ignore[attr-defined]


class _GroupedFrame(StandIn):
    """A frame after `groupby`, of which one column must be chosen."""

    def __init__(self, grouped: Callable[[str], Grouped]) -> None:
        self._grouped = grouped

    def __getitem__(self, name: str) -> Grouped:
        require(isinstance(name, str))
        return self._grouped(name)

    def __getattr__(self, name: str) -> Grouped:
        require(not name.startswith("_") and not hasattr(pd.api.typing.DataFrameGroupBy, name))
        return self[name]


def _names(key: object) -> str | int | list[str | int]:
    """A key that can only mean columns."""
    require(all(type(each) in (str, int) for each in (key if isinstance(key, list) else [key])))
    return list(key) if isinstance(key, list) else key  # type: ignore[return-value]


def of_data(real: object, rows: BlockRows) -> StandIn:
    """The stand-in for the given rows of real data. Subclasses may have rules of their own."""
    if type(real) is pd.DataFrame:
        return Frame(real, rows)  # type: ignore[arg-type]
    if type(real) is np.ndarray and real.ndim == 2:
        return DataMatrix(real, rows)
    if type(real) is pd.Series or type(real) is np.ndarray and real.ndim == 1:
        return column(real, rows)
    return StandIn()


for _name in summaries.BY_NAME:
    setattr(DataMatrix, _name, partialmethod(DataMatrix._method, _name))
    setattr(Frame, _name, partialmethod(Frame._method, _name))
