"""A block of cluster-bootstrap replicates at once, for a model with absorbed effects.

However often a firm is drawn, its rows keep their deviations from its own mean. So effects that lie
within the clusters stay absorbed. Those that cross them, such as a few years, do change; they
become columns, and each replicate is then a small regression on its clusters' cross-products.
"""

import numpy as np

from formulacv.core.shortcuts import BootstrapShortcut
from formulacv.linalg.absorption import Absorption
from formulacv.models.instrumental.bootstrap_shortcut import InstrumentalBootstrap
from formulacv.models.instrumental.two_stages import TwoStages, two_stages

# Beyond these, absorbing each replicate afresh is quicker and needs less memory.
_MOST_COLUMNS, _MOST_CELLS = 100, 2**24


def crossing_columns(
    weights: np.ndarray, nested: list[np.ndarray], crossing: list[np.ndarray]
) -> np.ndarray | None:
    """What the nested effects leave of each crossing one, times root weights, if they are few."""
    levels = [np.flatnonzero(np.bincount(codes)) for codes in crossing]
    if (count := sum(map(len, levels))) > min(_MOST_COLUMNS, _MOST_CELLS // len(weights)):
        return None
    columns = [codes[:, None] == each for codes, each in zip(crossing, levels)]
    dummies = np.hstack([np.empty((len(weights), 0)), *columns])
    if nested and count:
        absorption = Absorption(nested, weights)
        absorption.subtract(absorption.effects(dummies), dummies)
        dummies[:, abs(dummies).max(axis=0) < 1e-9] = 0
    return dummies * np.sqrt(weights)[:, None]


def with_crossing_effects(
    y: np.ndarray, x: np.ndarray, z: np.ndarray, dummies: np.ndarray | None
) -> TwoStages | None:
    """The fit of demeaned columns beside `crossing_columns`, if it can be batched."""
    if dummies is None:
        return None
    x, z = np.hstack([dummies, x]), np.hstack([dummies, z])
    stages = two_stages(y, x, z, None, [""] * x.shape[1])
    return stages if InstrumentalBootstrap.suits(stages) else None


class PanelBootstrap(BootstrapShortcut[None]):
    """The last `slopes` parameters of `stages`. Its clustered errors count `parameters` in all."""

    def __init__(
        self,
        stages: TwoStages,
        clusters: np.ndarray | None,
        crossing: list[np.ndarray],
        slopes: int,
        parameters: int,
    ) -> None:
        self._batch = InstrumentalBootstrap(stages, clusters, lambda frame, params: None)
        self._clusters, self._crossing = clusters, crossing
        self._slopes, self._parameters = slopes, parameters
        self.block_size = self._batch.block_size

    def fit_counts(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        params, exact = self._batch.fit_counts(counts)
        return params[:, -self._slopes :], exact

    def standard_errors(
        self, params: np.ndarray, counts: np.ndarray, responses: np.ndarray | None, kind: str
    ) -> np.ndarray | None:
        if self._clusters is None or kind != "HC1":
            return None
        rows = counts[:, self._clusters]
        # A refit would not count a row that is left alone in its group.
        if any((np.bincount(codes, each) == 1).any() for codes in self._crossing for each in rows):
            return None
        every, n = self._batch.fit_counts(counts)[0], rows.sum(axis=1, keepdims=True)
        errors = self._batch.standard_errors(every, counts, None, "HC0")[:, -self._slopes :]
        return errors * np.sqrt((n - 1) / (n - self._parameters))
