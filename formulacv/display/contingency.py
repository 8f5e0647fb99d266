"""`table` and `prop_table`: counts of each combination of levels."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from formulacv.arguments import choice, whole_number
from formulacv.core.prediction import LEVELS
from formulacv.errors import ArgumentError, ArgumentTypeError, counted, listing
from formulacv.formula.columns import read_series
from formulacv.formula.values import Factor, as_factor, label
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table
from formulacv.user_data import PANDAS, as_frame, as_series, check_alignment

MOST_CELLS = 10**7


@dataclass(frozen=True, repr=False, eq=False)
class Contingency(Result, NDArrayOperatorsMixin):
    """The result of `table`: an array whose axes have levels.

    Index it by position, ``t[0, 1]``, or by the levels as text, ``t["No", "Yes"]``. Arithmetic and
    numpy's functions work as on an array, and ``sum(t)`` is the total, as in R.

    Attributes
    ----------
    levels : tuple of pandas.Index
        The levels of each axis, under its name.
    """

    _cells: np.ndarray
    levels: tuple[pd.Index, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of levels on each axis."""
        return self._cells.shape

    @property
    def T(self) -> Contingency:
        """The table with its axes reversed."""
        return Contingency(self._cells.T, self.levels[::-1])

    @property
    def loc(self) -> Any:
        """Cells by their levels, whatever their type, as in `to_frame`."""
        return (self.to_frame() if len(self.levels) > 1 else self.to_frame()["Freq"]).loc

    def diagonal(self) -> np.ndarray:
        """The cells whose row and column have the same position."""
        return self.to_numpy().diagonal()

    def to_numpy(self) -> np.ndarray:
        """The cells, as a plain array."""
        return self._cells.copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._cells, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        tables = [each for each in inputs if isinstance(each, Contingency)]
        if len({tuple(tuple(map(str, axis)) for axis in each.levels) for each in tables}) > 1:
            raise ArgumentError(
                "these tables have different levels, so their cells do not pair up. Tabulate "
                "categoricals with the same levels, or use to_numpy() to pair them by position."
            )
        options.pop("out", None)  # so that t += u makes a new table
        plain = (each._cells if isinstance(each, Contingency) else each for each in inputs)
        cells = getattr(ufunc, method)(*plain, **options)
        keeps_axes = method == "__call__" and not ufunc.signature and np.shape(cells) == self.shape
        return Contingency(cells, self.levels) if keeps_axes else cells

    def __round__(self, digits: int = 0) -> Contingency:
        return Contingency(self._cells.round(digits), self.levels)

    def __bool__(self) -> bool:
        return bool(self._cells)

    def __len__(self) -> int:
        return self._cells.size

    def __iter__(self) -> Iterator[float]:
        return iter(self._cells.ravel().tolist())

    def __getitem__(self, key: object) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) > len(self.levels):
            raise IndexError(f"this table has {counted(len(self.levels), 'dimension')}.")
        cells = self._cells
        kept: list[pd.Index] = []
        for part, levels in zip([*parts, *[slice(None)] * len(self.levels)], self.levels):
            chosen = np.arange(len(levels))[_positions(part, levels)]
            cells = cells.take(chosen, axis=len(kept))
            kept += [levels[chosen]] if chosen.ndim else []
        return Contingency(cells, tuple(kept)) if kept else cells.item()

    def sum(self, axis: int | None = None, **options: Any) -> Contingency | float:
        """The total; or the table summed over an axis, so that ``axis=1`` gives rows' totals."""
        if axis is None or len(self.levels) == 1:
            return self._cells.sum(axis, **options).item()
        others = list(self.levels)
        del others[axis]
        return Contingency(self._cells.sum(axis, **options), tuple(others))

    def to_frame(self) -> pd.DataFrame:
        """The last axis as columns and the others as rows; for one axis, the column "Freq"."""
        *outer, last = self.levels
        if not outer:
            return pd.DataFrame({"Freq": self._cells}, last)
        index = outer[0] if len(outer) == 1 else pd.MultiIndex.from_product(outer)
        return pd.DataFrame(self._cells.reshape(len(index), len(last)), index, last, copy=True)

    def _report(self) -> Report:
        if not self._cells.size:
            return ["an empty table"]
        spelt = [pd.Index(list(map(_spelt, each)), name=each.name) for each in self.levels]
        cells = _as_text(self._cells)
        if len(spelt) == 1:
            row = Table(pd.DataFrame([cells], columns=spelt[0].rename(None)), index=False)
            return [str(spelt[0].name), row] if spelt[0].name else [row]
        lines: Report = []
        for backwards in np.ndindex(*self.shape[:1:-1]):  # as in R, the third axis varies fastest
            place = backwards[::-1]
            if place:
                where = (f"{each.name or ''} = {each[k]}" for each, k in zip(spelt[2:], place))
                lines += [*[""] * bool(lines), f", , {', '.join(where)}"]
            lines += _two_way(cells[:, :, *place], *spelt[:2])
        return lines


def _two_way(cells: np.ndarray, rows: pd.Index, columns: pd.Index) -> Report:
    """R's layout, in which each axis's name stands over its levels."""
    frame = pd.DataFrame(cells, rows.rename(None), columns.rename(rows.name))
    indent = " " * max(map(len, [str(rows.name or ""), *rows]))
    return [f"{indent} {columns.name}", Table(frame)] if columns.name else [Table(frame)]


def _as_text(cells: np.ndarray) -> np.ndarray:
    """As in R, every cell has the same decimals, and no more than some cell needs."""
    if cells.dtype.kind != "f":
        return cells.astype(str)
    enough = (k for k in range(7) if np.allclose(cells, cells.round(k), 1e-12, 0, equal_nan=True))
    return np.char.mod(f"%.{next(enough, 7)}f", cells)


def _spelt(level: Hashable) -> str:
    return "<NA>" if pd.isna(level) else str(level) if isinstance(level, bool) else label(level)


def _positions(part: Any, levels: pd.Index) -> Any:
    """An index for one axis, with levels replaced by their positions."""
    if isinstance(part, list) and not all(isinstance(each, bool) for each in part):
        return [_positions(each, levels) for each in part]
    if not isinstance(part, (str, bool, np.bool_)):
        return part
    known = list(map(_spelt, levels))
    for spellings in (known, list(map(label, levels))):  # True is also R's "TRUE"
        if str(part) in spellings:
            return spellings.index(str(part))
    raise ArgumentError(f"{part!r} is not a level of that axis, which has {listing(known)}.")


def _factor(vector: object, name: str) -> Factor:
    series = vector if isinstance(vector, pd.Series) else as_series(vector, name)
    if series.dtype.kind in "iumM":  # long ids and dates stay as they are, rather than floats
        codes, distinct = pd.factorize(series, sort=True)
        return Factor.of(codes, distinct.tolist())
    return as_factor(read_series(series, name))


def _with_predicted_levels(factor: Factor, vector: object) -> Factor:
    """As in R, predicted classes keep every class of their model, in its order."""
    levels = vector.attrs.get(LEVELS, ()) if isinstance(vector, PANDAS) else ()
    return factor.with_levels(levels) if set(factor.labels) <= set(map(label, levels)) else factor


@explained
def table(
    *vectors: ArrayLike, useNA: str = "no", dnn: Sequence[str] | None = None, **named: ArrayLike
) -> Contingency:
    """Count each combination of the vectors' values, as R's ``table`` does.

    Parameters
    ----------
    *vectors, **named
        Vectors of one length, or a frame of them. Arrays pair by position; two Series must have
        the same row labels. A keyword, or a Series' name, names the axis. Levels are in R's order,
        and a categorical or a model's predicted classes keep those that do not occur.
    useNA : {"no", "ifany", "always"}
        Whether missing values get a level, or their rows are left out.
    dnn : list of str, optional
        The names of the axes.

    Returns
    -------
    Contingency

    Examples
    --------
    >>> Default = load_data("Default")
    >>> fit = lda("default ~ balance + student", Default)
    >>> t = table(predicted=predict(fit), actual=Default.default)
    >>> t
              actual
    predicted    No  Yes
    No         9644  252
    Yes          23   81
    >>> t["Yes", "Yes"], float(np.diag(t).sum() / t.sum())
    (81, 0.9725)
    """
    choice("useNA", useNA, ("no", "ifany", "always"))
    given: list[tuple[Hashable, Any]] = []
    for vector in vectors:
        if isinstance(vector, dict) or hasattr(type(vector), "columns"):
            given += as_frame(vector).items()
        else:
            given.append((getattr(vector, "name", None), vector))
    if not (given := given + list(named.items())):
        raise ArgumentTypeError("table needs a vector to count, as in table(predicted, actual).")
    names = [name for name, _ in given] if dnn is None else [dnn] if isinstance(dnn, str) else dnn
    if len(names) != len(given):
        raise ArgumentError(f"dnn has {counted(len(names), 'name')} for {len(given)} vectors.")
    codes: list[np.ndarray] = []
    axes: list[pd.Index] = []
    labelled = [vector for _, vector in given if isinstance(vector, PANDAS)]
    for position, (name, vector) in enumerate(given):
        called = f"vector {position + 1} of table" if name is None else str(name)
        factor = _with_predicted_levels(_factor(vector, called), vector)
        if codes and len(factor.values) != len(codes[0]):
            raise ArgumentError(
                f"{called} has {len(factor.values):,} values, but the first vector has "
                f"{len(codes[0]):,}. Give both for the same rows."
            )
        if isinstance(vector, PANDAS):
            check_alignment(vector, labelled[0].index, called)
        shows_gaps = useNA == "always" or useNA == "ifany" and (factor.values < 0).any()
        levels = [*factor.levels, np.nan] if shows_gaps else list(factor.levels)
        codes.append(factor.values % len(levels) if shows_gaps else factor.values)
        axes.append(pd.Index(levels, object if shows_gaps else None, name=names[position]))
    if (size := math.prod(shape := tuple(map(len, axes)))) > MOST_CELLS:
        raise ArgumentError(
            f"this table would have {size:,} cells; the limit is {MOST_CELLS:,}. Group continuous "
            "values first, with cut()."
        )
    complete = np.min(codes, axis=0) >= 0
    cells = np.zeros(len(complete), np.intp)
    for each, length in zip(codes, shape):
        cells = cells * length + each
    return Contingency(np.bincount(cells[complete], minlength=size).reshape(shape), tuple(axes))


@explained
def prop_table(x: Contingency, margin: int | None = None) -> Contingency:
    """A table as shares, as R's ``prop.table``.

    Parameters
    ----------
    x : result of `table`
    margin : int, optional
        As in R, 1 makes each row sum to 1, and 2 each column. By default the whole table does.

    Returns
    -------
    Contingency

    Examples
    --------
    >>> Default = load_data("Default")
    >>> round(prop_table(table(Default.student, Default.default), 1), 3)
            default
    student     No    Yes
    No       0.971  0.029
    Yes      0.957  0.043
    """
    if not isinstance(x, Contingency):
        raise ArgumentTypeError("prop_table takes a result of table, as in prop_table(table(x)).")
    kept = 0 if margin is None else whole_number("margin (1 for rows)", margin, 1, len(x.shape))
    summed = tuple(axis for axis in range(len(x.shape)) if axis != kept - 1)
    with np.errstate(invalid="ignore"):
        return x / x.to_numpy().sum(summed, keepdims=True)
