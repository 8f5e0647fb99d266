"""Reading what a statistic returns, so that every replicate lines up with the original."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.errors import ArgumentTypeError
from formulacv.inference.slopes import Slopes


class Mismatch(Exception):
    """A replicate's values do not correspond to the original's."""


class ValueLayout:
    """The original value of a statistic: `t0`, and its `labels` if it has any."""

    def __init__(self, value: Any) -> None:
        self.labels, t0 = _labelled(value)
        if (
            self.labels is None
            and isinstance(value, pd.Series)
            and value.index.is_monotonic_increasing
        ):
            self.labels = value.index.tolist()  # they may name groups, and can do no harm in print
        self.t0 = t0.copy()
        self._index = value.index if isinstance(value, pd.Series) else None
        if not len(t0):
            raise ArgumentTypeError("the statistic returned no values. It must return numbers.")

    def series(self, name: str = "t0") -> pd.Series:
        index = None if self.labels is None else pd.Index(self.labels, tupleize_cols=False)
        return pd.Series(self.t0, index=index, name=name, copy=True)

    def read(self, value: Any) -> np.ndarray:
        """A replicate's values, in the original's order."""
        if type(value) is np.ndarray and value.shape == self.t0.shape and value.dtype.kind in "bif":
            return value.astype(float, copy=False)
        if isinstance(value, pd.Series) and value.index.is_(self._index):
            return _numbers(value.values)
        labels, values = _labelled(value)
        if labels is None or self.labels is None or labels == self.labels:
            if len(values) != len(self.t0):
                raise Mismatch(f"its length was {len(values)}, not {len(self.t0)}")
            return values
        places = {label: place for place, label in enumerate(labels)}
        if lost := [label for label in self.labels if label not in places]:
            raise Mismatch(f"its labels lacked {lost[0]!r}")
        if not len(places) == len(labels) == len(self.labels) == len(set(self.labels)):
            raise Mismatch("its labels differed from the original's")
        return values[[places[label] for label in self.labels]]


def same_values(first: np.ndarray, second: np.ndarray) -> bool:
    # Another order of the rows or columns changes a fit's last digits, and the size of a zero.
    same_shape = first.shape == second.shape
    return same_shape and np.allclose(first, second, rtol=1e-8, atol=1e-13, equal_nan=True)


def _has_row_numbers(value: pd.Series | pd.DataFrame) -> bool:
    """Whether its labels only say which rows the values came from, as after sort_values()."""
    from_value_counts = isinstance(value, pd.Series) and value.name in ("count", "proportion")
    return value.index.dtype.kind == "i" and value.index.name is None and not from_value_counts


def _labelled(value: Any) -> tuple[list[Any] | None, np.ndarray]:
    if isinstance(value, pd.Series):
        return None if _has_row_numbers(value) else value.index.tolist(), _numbers(value.values)
    if isinstance(value, pd.DataFrame):
        rows = range(len(value)) if _has_row_numbers(value) else value.index
        cells = [f"{row}, {column}" for row in rows for column in value.columns]
        return cells, _numbers(value.to_numpy())
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        value = dict(zip(value._fields, value))  # scipy's results hold more than their fields
    if isinstance(value, Slopes):
        return _labelled(value.estimate)
    if not isinstance(value, Mapping):
        return None, _numbers(value)
    labels: list[Any] = []
    parts = []
    for key, member in value.items():
        inner, numbers = _labelled(member)
        parts.append(numbers)
        labels += (
            [key] if len(numbers) == 1 else [f"{key}[{i}]" for i in inner or range(len(numbers))]
        )
    return labels, np.concatenate(parts) if parts else np.empty(0)


def _numbers(value: Any) -> np.ndarray:
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value.ravel()
    if isinstance(value, (list, tuple)) and not all(isinstance(v, (float, int)) for v in value):
        # As R's c() does, join numbers and vectors into one vector.
        return np.concatenate([_labelled(member)[1] for member in value])
    if value is pd.NA:
        return np.array([np.nan])
    array = np.asarray(value).ravel()
    if array.dtype.kind in "biuf":
        return array.astype(float)
    if value is not None and array.dtype == object and not any(isinstance(v, str) for v in array):
        try:
            return np.where(pd.isna(array), np.nan, array).astype(float)
        except (TypeError, ValueError):
            pass
    hint = "Does it lack a return?" if value is None else "For a fitted model, return coef(fit)."
    if value is not None and any(isinstance(v, str) for v in array[:1]):
        hint = "Turn text into a comparison, as in x == 'heads'."
    raise ArgumentTypeError(f"the statistic must return real numbers, not {shown(value)}. {hint}")


def block_values(value: Any, count: int) -> tuple[list[Any] | None, np.ndarray]:
    """The labels and the `count` rows that a vectorized statistic returned."""
    labels = None
    if isinstance(value, (Mapping, pd.DataFrame)):
        labels = list(value)
        value = [value[label] for label in labels]
    by_statistic = isinstance(value, (list, tuple)) and all(np.ndim(part) for part in value)
    parts = list(value) if by_statistic else [value]
    for part in parts:
        if np.shape(part)[:1] != (count,):
            raise ArgumentTypeError(
                f"a vectorized statistic must return a value or a row for each replicate, but for "
                f"{count} it returned shape {np.shape(part)}. Reduce along axis=1."
            )
    values = np.hstack([_numbers(np.asarray(part)).reshape(count, -1) for part in parts])
    return labels if labels is not None and len(labels) == values.shape[1] else None, values
