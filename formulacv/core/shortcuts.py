"""Batched fits that a model may offer. They add speed, and nothing else."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from formulacv.formula.frame import ModelFrame

Fit = TypeVar("Fit", covariant=True)


class Shortcut(ABC):
    """Fits a block of splits at once, as coefficients on the model's own design matrix.

    `name` says which computation it is, and `block_size` how many splits it likes at a time.
    """

    name: str
    block_size: int

    @abstractmethod
    def fit(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients as (splits, columns, candidates), and which splits they are exact for.

        The others are refitted, as is any split whose training rows lack a factor's level.
        """

    def squared_errors(self, coefficients: np.ndarray) -> np.ndarray | None:
        """Their sum over all rows as (splits, candidates), if there is a quick way to it."""
        return None


class PredictionShortcut(ABC):
    """Predicts a block of splits at once, for a model that is not coefficients on its matrix.

    `name` and `block_size` are as in a `Shortcut`.
    """

    name: str
    block_size: int

    @abstractmethod
    def predict(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        """`Model.outputs` for `plan.tests_of(block)`, and which splits they are exact for.

        The others are refitted, as is any split whose training rows lack a factor's level.
        """


class BootstrapShortcut(ABC, Generic[Fit]):
    """Fits a block of bootstrap replicates at once; every array has a row for each replicate.

    A unit is a row or, if the shortcut was made with clusters, a cluster. The three fits give
    the model's parameters, and which replicates they are exact for. The others are refitted.
    """

    block_size: int

    @abstractmethod
    def fit_counts(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit resamples, given how often each draws each unit."""

    def fit_responses(self, responses: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Fit new responses on the model's own rows, if that can be done at once."""
        return None

    def fit_multipliers(self, multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Fit wild replicates, if there is a quicker way than through their responses."""
        return None

    def without_each(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The fit without each unit in turn, if there is a quick way to it."""
        return None

    def standard_errors(
        self, params: np.ndarray, counts: np.ndarray, responses: np.ndarray | None, kind: str
    ) -> np.ndarray | None:
        """The errors of type "const", "HC0" or "HC1" within replicates that were exact."""
        return None

    def model(self, frame: ModelFrame, params: np.ndarray) -> Fit | None:
        """One exact replicate as a fitted model, if that is quicker than refitting it."""
        return None
