"""Stand-ins for a Series or an array: choosing its rows, and summarising them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, partialmethod

import numpy as np
import pandas as pd

from formulacv.bootstrap.tracer import summaries
from formulacv.bootstrap.tracer.rows import BlockRows, Cells, Selection, Taken, renumbered, require
from formulacv.bootstrap.tracer.values import (
    ARITHMETIC,
    DTYPES,
    NUMBERS,
    Numeric,
    Scalar,
    StandIn,
    elementwise,
    refuse,
    scalar,
)

MOST_CELLS = 100  # in a result that is taken apart one cell at a time
_IS_PANDAS_2 = pd.__version__.startswith("2.")
# It turns a quantile into a percentile and back, which can change the last bit.
_QUANTILE_UNIT = 100 if _IS_PANDAS_2 else 1


class Indexer(StandIn):
    """What `.loc` and `.iloc` give."""

    def __init__(self, look_up: Callable[[object], StandIn]) -> None:
        self._look_up = look_up

    def __getitem__(self, key: object) -> StandIn:
        return self._look_up(key)


def is_everything(key: object) -> bool:
    return isinstance(key, slice) and key == slice(None)


def chosen_rows(rows: BlockRows, key: object, by_label: bool, is_pandas: bool) -> Selection:
    """The rows that a mask, an array of positions or a slice selects."""
    if isinstance(key, slice):
        require(rows.width and (not by_label or is_everything(key)))
        places = np.arange(rows.width or 0)[key]
        return Taken(rows, len(places), np.tile(places, len(rows.counts)))
    require(isinstance(key, Vector) and not isinstance(key._rows, Cells))
    assert isinstance(key, Vector)
    if key._values.dtype == bool:
        aligns = is_pandas and key._is_pandas
        require(rows.pairs_with(key._rows, aligns) and (by_label or not aligns))
        return rows.where(key._values)
    require(key._values.dtype == np.int64 and (rows.is_numbered or not by_label))
    return Taken(rows, key._rows.counts, key._values)


def length(rows: BlockRows) -> int | Scalar:
    """A plain number if it can be, but not where Python would then take a branch unseen."""
    if isinstance(rows, Cells):
        return len(rows.template)
    return scalar(rows.counts, rows) if rows.width is None or rows.doubtful.all() else rows.width


class Vector(Numeric):
    """An array. With `Cells` for rows, it is a small result and may have two dimensions."""

    def _selected(self, rows: Selection) -> "Vector":
        return self._kind()(self._values[rows.picked], rows, self._rounded)

    def _kind(self) -> type["Vector"]:
        return Series if self._is_pandas else Vector

    def _like(self, values: np.ndarray, rounded: bool) -> "Vector":
        return self._kind()(values, self._rows, rounded)

    def _as_array(self) -> "Vector":
        rows = self._rows
        if isinstance(rows, Cells):
            rows = Cells(rows.doubtful, rows.template.shape)
        return Vector(self._values, rows, self._rounded)

    def _cells(self, places: object) -> Numeric:
        """The cells that indexing the template has found."""
        found = self._values.reshape(len(self._rows.counts), -1)[:, np.asarray(places)]
        return small(found, self._rows, self._rounded, *getattr(places, "axes", ()))

    def _look_up(self, accessor: str | None, key: object) -> Numeric:
        rows = self._rows
        if isinstance(rows, Cells):
            indexed = getattr(rows.template, accessor) if accessor else rows.template
            return self._cells(indexed[key])  # type: ignore[call-overload]
        by_label = self._is_pandas and accessor != "iloc"
        if type(key) is int:
            require(rows.width and (not by_label or rows.is_numbered and key >= 0))
            return self._cells(key)
        by_label &= accessor == "loc" or not isinstance(key, slice)
        return self._selected(chosen_rows(rows, key, by_label, self._is_pandas))

    def __getitem__(self, key: object) -> Numeric:
        return self._look_up(None, key)

    def __iter__(self) -> Iterator[Numeric]:  # type: ignore[override]
        rows = self._rows
        require(isinstance(rows, Cells) and len(rows.axes) < 2)
        return map(self._cells, np.asarray(rows.template))  # type: ignore[attr-defined]

    def __invert__(self) -> Numeric:
        return elementwise(operator.invert, self)

    @property
    def shape(self) -> tuple[int | Scalar, ...]:
        return self._rows.template.shape if isinstance(self._rows, Cells) else (self.size,)

    @property
    def size(self) -> int | Scalar:
        rows = self._rows
        return int(rows.counts[0]) if isinstance(rows, Cells) else length(rows)

    def copy(self) -> "Vector":
        return self

    def astype(self, dtype: object) -> "Vector":
        kind = getattr(dtype, "_dtype", None)
        require(kind is float or kind is int and self._values.dtype != float)
        return self._like(self._values.astype(float if kind is float else np.int64), self._rounded)

    def _summary(
        self, summary: Callable[..., np.ndarray], skips: bool, rounds: bool = False
    ) -> Numeric:
        """`summary` of each resample. With `rounds`, the real one adds up in another order."""
        values, rows, rounded = self._values, self._rows, self._rounded
        require(len(self.shape) == 1)
        kind = getattr(summary, "func", summary)
        adds = kind not in (summaries.median, summaries.quantile, *_EXTREMES)
        if skips and values.dtype == float and (missing := np.isnan(values)).any():
            rows = rows.where(~missing)
            values, rounds = values[rows.picked], True
        # Whole numbers add up exactly in any order.
        rounded |= rounds and adds and (values.dtype == float or kind not in _TOTALS)
        with np.errstate(all="ignore"):
            if kind in _TOTALS and not rows.width and (rounded or values.dtype == bool):
                result = rows.totals(values)
                result = result / rows.counts if kind is summaries.mean else result
            else:
                result = rows.reduced(summary, values)
            if rounded:
                size = summaries.CANCELLED * np.fmax.reduce(np.abs(values))
                result[np.abs(result) < (size**2 if kind is summaries.var else size)] = np.nan
        return small(result, rows, rounded, doubting=True)

    def _named(self, name: str, skips: bool, rounds: bool, /, **options: int) -> Numeric:
        require(all(type(value) is int for value in options.values()))
        return self._summary(partial(summaries.BY_NAME[name], **options), skips, rounds)

    def _method(self, name: str, **options: int) -> Numeric:
        require(name != "median" or self._is_pandas)
        if self._is_pandas and name in ("std", "var"):
            options.setdefault("ddof", 1)
        return self._named(name, self._is_pandas, False, **options)

    def _quantiles(self, q: np.ndarray, skips: bool) -> Numeric:
        require(q.ndim < 2 and ((q >= 0) & (q <= 1)).all() and self._values.dtype != bool)
        return self._summary(partial(summaries.quantile, q=q), skips)


class Series(Vector):
    """A Series or, with `Cells` of two dimensions, a small frame."""

    _is_pandas = True

    loc = property(lambda self: Indexer(partial(self._look_up, "loc")))
    iloc = property(lambda self: Indexer(partial(self._look_up, "iloc")))
    values = property(lambda self: self._as_array())

    def to_numpy(self) -> Vector:
        return self._as_array()

    def abs(self) -> Numeric:
        return elementwise(np.abs, self)

    def reset_index(self, *, drop: bool) -> Vector:
        require(drop is True)
        return self._selected(renumbered(self._rows))

    def _tested(self, test: Callable[[pd.Series], pd.Series]) -> Vector:
        """A test of each value, made by pandas itself."""
        return self._like(test(pd.Series(self._values, copy=False)).to_numpy(), False)

    def isna(self) -> Vector:
        return self._tested(pd.Series.isna)

    def notna(self) -> Vector:
        return self._tested(pd.Series.notna)

    def isin(self, values: Sequence[object]) -> Vector:
        require(not self._rounded and not any(isinstance(each, StandIn) for each in values))
        return self._tested(lambda real: real.isin(values))

    def diff(self) -> Numeric:
        rows = self._rows
        require(rows.width and len(self.shape) == 1 and self._values.dtype != bool)
        before = np.roll(self._values.astype(float), 1)
        before[:: rows.width] = np.nan
        return elementwise(operator.sub, self, self._like(before, self._rounded))

    def dropna(self) -> Numeric:
        return self[self.notna()]

    def count(self) -> Numeric:
        return self.notna()._named("sum", False, False)

    def quantile(self, q: float | Sequence[float] = 0.5) -> Numeric:
        shares = np.array(q, dtype=float)
        found = self._quantiles(shares * _QUANTILE_UNIT / _QUANTILE_UNIT, skips=True)
        return labelled(found, pd.Index(shares)) if shares.ndim else found

    def cov(self, other: "Series") -> Numeric:
        return self._against(other, scaled=False)

    def corr(self, other: "Series", method: str = "pearson") -> Numeric:
        return self._against(other, scaled=True, method=method)

    def _against(self, other: "Series", scaled: bool, method: str = "pearson") -> Numeric:
        require(isinstance(other, Series) and self._rows.pairs_with(other._rows, by_label=True))
        pair: list[Vector] = [self, other]
        if (missing := np.isnan(self._values) | np.isnan(other._values)).any():
            complete = self._rows.where(~missing)
            pair = [each._selected(complete) for each in pair]
        return covariances(pair, scaled, method=method)[0, 1]

    def _groups(self) -> tuple[np.ndarray, pd.Index]:
        """Each row's group as a number, or -1 if it has none, and the groups in sorted order."""
        require(not self._rounded)
        return pd.factorize(pd.Series(self._values, copy=False), sort=True)

    def groupby(self, by: "Series", *, observed: bool = not _IS_PANDAS_2) -> "Grouped":
        require(isinstance(by, Series))
        return Grouped(self, by, observed)


class _FromData:
    """A column of real data. Its values are fetched only once its rows have been chosen."""

    _rounded = False

    def __init__(self, real: np.ndarray | pd.Series, rows: BlockRows) -> None:
        self._real, self._rows = real, rows

    @cached_property
    def _values(self) -> np.ndarray:
        require(isinstance(self._real.dtype, np.dtype) and self._real.dtype in DTYPES)
        return np.asarray(self._real).take(self._rows.positions)

    def _selected(self, rows: Selection) -> Vector:
        return column(self._real, rows)

    def _as_array(self) -> Vector:
        require(isinstance(self._real.dtype, np.dtype))  # the others have summaries of their own
        return column(np.asarray(self._real), self._rows)

    def _tested(self, test: Callable[[pd.Series], pd.Series]) -> Vector:
        return column(test(self._real), self._rows)  # type: ignore[arg-type]

    def _compared(self, comparison: Callable[..., np.ndarray], other: object) -> Numeric:
        if type(other) in (str, *NUMBERS):  # this serves text and categories too
            return self._tested(lambda real: comparison(real, other))  # type: ignore
        return elementwise(comparison, self, other)

    __eq__ = partialmethod(_compared, operator.eq)  # type: ignore[assignment]
    __ne__ = partialmethod(_compared, operator.ne)  # type: ignore[assignment]

    def _groups(self) -> tuple[np.ndarray, pd.Index]:
        codes, groups = pd.factorize(self._real, sort=True)
        return codes.astype(np.min_scalar_type(-len(groups) - 1)).take(self._rows.positions), groups  # type: ignore[return-value]


class _ArrayOfData(_FromData, Vector):  # type: ignore[misc, override]
    pass


class _SeriesOfData(_FromData, Series):  # type: ignore[misc, override]
    pass


def column(real: np.ndarray | pd.Series, rows: BlockRows) -> Vector:
    """The stand-in for the given rows of a real array or Series."""
    return (_SeriesOfData if isinstance(real, pd.Series) else _ArrayOfData)(real, rows)


class Grouped(StandIn):
    """A Series after `groupby`."""

    def __init__(self, series: Vector, by: Series, observed: bool) -> None:
        require(series._rows.pairs_with(by._rows, by_label=True))
        self._series, self._by, self._observed = series, by, observed

    def _method(self, name: str, **options: int) -> Numeric:
        series, (codes, groups) = self._series, self._by._groups()
        require(len(groups) <= MOST_CELLS)
        require(self._observed or not isinstance(groups, pd.CategoricalIndex))
        if name in ("std", "var"):
            options.setdefault("ddof", 1)
        members = [series._rows.where(codes == code) for code in range(len(groups))]
        # A resample that lacks one of these groups has an empty summary, and goes to the loop.
        present = [code for code, rows in enumerate(members) if rows.counts.any()]
        whole = Vector(series._values, series._rows, series._rounded)
        found = [whole._selected(members[k])._named(name, True, True, **options) for k in present]
        return labelled(stacked(found), groups[present])


def small(
    cells: np.ndarray, rows: BlockRows, rounded: bool, *axes: pd.Index, doubting: bool = False
) -> Numeric:
    """A result with the same shape in each resample; `cells` has a row for each."""
    if doubting:
        rows.doubtful[~np.isfinite(cells).reshape(len(cells), -1).all(axis=1)] = True
    if cells.ndim == 1:
        return scalar(cells, rows, rounded)
    layout = Cells(rows.doubtful, cells.shape[1:], *axes)
    return (Series if axes else Vector)(cells.ravel(), layout, rounded)


def labelled(result: Numeric, *axes: pd.Index) -> Numeric:
    """A small array as a Series or frame."""
    cells = result._values.reshape(len(result._rows.counts), *map(len, axes))
    return small(cells, result._rows, result._rounded, *axes)


def stacked(numbers: Sequence[object]) -> Vector:
    """A small array of the given numbers, at least one of which is a stand-in."""
    require(all(isinstance(each, Scalar) or type(each) in NUMBERS for each in numbers))
    ours = [each for each in numbers if isinstance(each, Scalar)]
    columns = np.broadcast_arrays(*(getattr(each, "_values", each) for each in numbers))  # type: ignore[arg-type]
    cells = np.stack(columns, axis=1)
    require(cells.dtype in DTYPES)
    return small(cells, ours[0]._rows, any(each._rounded for each in ours))  # type: ignore[return-value]


def covariances(
    columns: Sequence[Vector], scaled: bool, ddof: int = 1, method: str = "pearson"
) -> Vector:
    """The covariance or correlation matrix of two or more columns, paired by position."""
    rows, ranked = columns[0]._rows, method == "spearman"
    require(1 < len(columns) <= MOST_CELLS**0.5 and type(ddof) is int)
    require(method == "pearson" or ranked and not any(each._rounded for each in columns))
    require(all(len(each.shape) == 1 and rows.pairs_with(each._rows, False) for each in columns))
    summary = partial(summaries.covariances, ddof=ddof, scaled=scaled, ranked=ranked)
    with np.errstate(all="ignore"):
        matrices = rows.reduced(summary, *(each._values for each in columns))
    return small(matrices, rows, True, doubting=True)  # type: ignore[return-value]


_EXTREMES = (summaries.BY_NAME["min"], summaries.BY_NAME["max"])
_TOTALS = (summaries.BY_NAME["sum"], summaries.mean)
for _name in summaries.BY_NAME:
    setattr(Vector, _name, partialmethod(Vector._method, _name))
    setattr(Grouped, _name, partialmethod(Grouped._method, _name))
for _name in ARITHMETIC:
    setattr(Vector, f"__i{_name}__", refuse)  # another name for the same array would change too
