"""The confusion table of a cross-validation."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pandas as pd

from formulacv.arguments import share


class Confusion(pd.DataFrame):
    """A confusion table that can be called for the table at another threshold."""

    _metadata = ["_counts_at"]

    @classmethod
    def of(
        cls, counts_at: Callable[[float], np.ndarray], classes: Sequence[Hashable], threshold: float
    ) -> "Confusion":
        index, columns = (pd.Index(list(classes), name=name) for name in ("predicted", "actual"))
        table = cls(counts_at(threshold), index, columns)
        table._counts_at = counts_at
        return table

    def __call__(self, threshold: float = 0.5) -> "Confusion":
        return self.of(self._counts_at, list(self.index), share("threshold", threshold))
