"""What resampling needs from a fitted model."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from formulacv.core.plans import Plan
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.linalg.families import GAUSSIAN, Family
from formulacv.results import Result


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


class Model(Result):
    """Base of every fitted model: a recipe, with the rows that it was fitted to.

    Attributes
    ----------
    frame : ModelFrame
        The rows, and the formula learned on them.
    """

    frame: ModelFrame
    # Whether another library fits it, and so should choose its own threads.
    is_foreign = False

    @property
    def formula(self) -> str:
        """The formula, in R's spelling."""
        return self.frame.formula.text

    @property
    def data(self) -> pd.DataFrame:
        """The rows of the data that the model was fitted to, repeats included."""
        source = self.frame.source
        return (
            source.frame.take(self.frame.rows)
            if source.names
            else pd.DataFrame(index=self.frame.index)
        )

    @property
    def recipe_formula(self) -> str:
        """The formula from which `refit` starts, which selection may have shortened."""
        return self.frame.formula.text

    @property
    @abstractmethod
    def y(self) -> np.ndarray:
        """The response as numbers; for classes, positions in `classes`."""

    @property
    def family(self) -> Family | None:
        """The family whose link and deviance apply; `None` for a classifier without one."""
        return GAUSSIAN

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """The response's classes, if each row belongs to one."""
        return None

    @property
    def has_probabilities(self) -> bool:
        """Whether a classifier without a family also gives each class's probability."""
        return False

    @property
    def candidates(self) -> pd.Index | None:
        """Labels for the model's sizes, penalties or components, from simplest to richest."""
        return None

    @property
    def description(self) -> str:
        """The recipe in a few words, for printouts."""
        return str(self.family)

    @abstractmethod
    def refit(self, frame: ModelFrame) -> "Model":
        """The whole recipe, selection and tuning included, run on another frame's rows.

        The result's own frame builds the rows that it predicts, and may have another formula.
        """

    def refit_with_own_candidates(self, frame: ModelFrame) -> "Model":
        """Like `refit`, but candidates that came from the data, as penalties may, do so again."""
        return self.refit(frame)

    @abstractmethod
    def predict_rows(self, rows: Rows) -> np.ndarray:
        """Predictions for rows built by `frame`'s design, with a column for each candidate.

        They are on the response's scale. A classifier without a family gives the position of
        the predicted class and then, if it has them, each class's probability.
        """

    def shortcut(self, plan: Plan) -> Shortcut | None:
        """A batched equal of `refit` on each of the plan's splits, if there is one."""
        return None
