"""Fresh ids for the clusters of a resample.

A cluster drawn twice is two clusters, which ``groupby("firm")`` can tell apart only if the copies
have different ids. But a statistic such as ``d.mpg.corr(d.year)``, clustered by year, needs the
values as they are. Renaming the clusters shows which kind a statistic is.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from formulacv.bootstrap.data import Sample, copy_of, take_rows
from formulacv.bootstrap.units import Units
from formulacv.user_data import PerRow


def column_of_ids(data: Any, cluster: PerRow | None) -> str | None:
    """The column that `cluster` names, or whose values it holds."""
    if cluster is None or not isinstance(data, (pd.DataFrame, dict)):
        return None
    if isinstance(cluster, str):
        return cluster if cluster in data else None
    name, ids = getattr(cluster, "name", None), np.asarray(cluster)
    for column in [name, *data] if name in data else data:
        with suppress(TypeError):  # pd.NA is neither equal nor unequal
            if np.array_equal(data[column], ids):
                return column
    return None


class ClusterIds:
    """The column of `data` that names the clusters of `units`."""

    def __init__(self, data: Any, column: str, units: Units) -> None:
        assert units.clusters is not None
        self.column, self._data, self._units, self._clusters = column, data, units, units.clusters
        self._sorted: Any = take_rows(data[column], np.unique(units.clusters, return_index=True)[1])

    def resample(self, drawn: np.ndarray) -> Sample:
        """The drawn clusters' rows, in which the j-th cluster drawn has the j-th id."""
        resample = take_rows(self._data, self._units.rows(drawn))
        turns = np.repeat(np.arange(len(drawn)), self._units.sizes(drawn))
        resample[self.column] = take_rows(self._sorted, turns)
        return resample

    def data_without_ids(self) -> Sample:
        others = {name: values for name, values in self._data.items() if name != self.column}
        return copy_of(others if isinstance(self._data, dict) else pd.DataFrame(others))

    def data_renamed(self) -> Sample:
        """The data with ids of the same kind that it never had, in another order and spacing."""
        count, generator = self._units.count, np.random.default_rng(0)
        steps = generator.permutation(generator.integers(1, 4, count).cumsum())
        steps = steps[::-1] if (np.diff(steps) > 0).all() else steps
        ids = pd.Series(np.asarray(self._sorted)).infer_objects()
        if ids.dtype.kind in "iuf":
            names = ids.max() + steps
        elif ids.dtype.kind in "mM":
            names = ids.max() + pd.to_timedelta(steps * 41, "D")
        elif isinstance(ids.dtype, pd.PeriodDtype):
            names = pd.PeriodIndex([ids.max() + step for step in steps.tolist()])
        else:
            names = np.array([f"cluster {step}" for step in steps], dtype=object)
        renamed, column = copy_of(self._data), pd.Series(names.take(self._clusters))
        is_categorical = isinstance(self._sorted.dtype, pd.CategoricalDtype)
        column = column.astype("category") if is_categorical else column
        renamed[self.column] = column if isinstance(self._sorted, pd.Series) else column.to_numpy()
        return renamed
