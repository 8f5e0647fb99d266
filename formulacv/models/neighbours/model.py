"""Nearest neighbours as a model, for classes or for numbers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from formulacv.arguments import flag, whole_number
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.core.prediction import Predictions
from formulacv.core.predictors import predictors
from formulacv.core.response import Response, response_for
from formulacv.core.shortcuts import PredictionShortcut
from formulacv.errors import ArgumentError, DataError, FitError, counted
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.transforms import Stability
from formulacv.formula.values import Factor, Logical, array_of
from formulacv.linalg.families import GAUSSIAN, Family
from formulacv.models.classifier import counted_classes, is_part_of, refuse_other_inputs
from formulacv.models.neighbours.search import Search, Votes
from formulacv.rng.stream import current_stream, seeded
from formulacv.rng.ties import winners
from formulacv.user_data import Data

_LARGEST_VALUE = 1e150  # whose square is still a number


def checked_k(k: object, rows: int) -> int:
    if (count := whole_number("k", k)) > rows:
        raise FitError(
            f"k = {count:,} is more than the {counted(rows, 'training row')}. Use a smaller k."
        )
    return count


def measurable(x: np.ndarray) -> np.ndarray:
    """`x`, unless distances between its rows would overflow."""
    if max(x.max(initial=0), -x.min(initial=0)) > _LARGEST_VALUE:
        raise DataError("a predictor is too large for its square to be computed. Rescale it.")
    return x


def dummies(codes: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes).take(codes.astype(np.intp), axis=0)


def elected(votes: np.ndarray, to_beat: float | np.ndarray = 0) -> np.ndarray:
    """The class with most of each row's votes, with R's draws; -1 if none has `to_beat`."""
    doubt = np.broadcast_to(to_beat, len(votes))
    return winners(current_stream(), np.vstack([doubt, votes.T]).T) - 1


@dataclass(frozen=True, repr=False, eq=False)
class NearestNeighbours(Model):
    """The result of `knn` with a formula.

    Attributes
    ----------
    k : int or tuple of int
        The number of neighbours, or the candidates in ascending order.
    scale : bool
        Whether each column is divided by its standard deviation in the training rows.
    """

    frame: ModelFrame
    k: int | tuple[int, ...]
    scale: bool
    _response: Response

    settings, candidate_argument, simplest_is_last = ("k", "scale"), "k", True

    @classmethod
    def of(
        cls, frame: ModelFrame, k: int | Iterable[int], scale: bool, earlier: Model | None = None
    ) -> NearestNeighbours:
        refuse_other_inputs(frame, "knn")
        if not pd.api.types.is_list_like(k):
            k = checked_k(k, frame.n)
        elif not (k := tuple(sorted({checked_k(each, frame.n) for each in k}))):  # type: ignore[union-attr]
            raise ArgumentError("k is empty. Give a number of neighbours, or several.")
        if earlier is not None and is_part_of(frame, earlier.frame):
            classifies = earlier.family is None
        else:
            labelled = isinstance(frame.response, (Factor, Logical))
            classifies = labelled or bool(np.isin(array_of(frame.response), (0, 1)).all())
        response = (
            counted_classes(frame, earlier)[0] if classifies else response_for(frame, GAUSSIAN)
        )
        measurable(frame.matrix)
        return cls(frame, k, flag("scale", scale), response)

    def refit(self, frame: ModelFrame) -> NearestNeighbours:
        return self.of(frame, self.k, self.scale, self)

    @property
    def response(self) -> Response:
        return self._response

    @property
    def family(self) -> Family | None:
        return GAUSSIAN if self.classes is None else None

    @property
    def has_probabilities(self) -> bool:
        return self.classes is not None

    @cached_property
    def candidates(self) -> pd.Index | None:
        """The numbers of neighbours, if there are several."""
        return None if isinstance(self.k, int) else pd.Index(np.array(self.k), name="k")

    @property
    def description(self) -> str:
        k = f"k = {self.k}" if isinstance(self.k, int) else f"{counted(len(self.k), 'value')} of k"
        return f"{'scaled ' if self.scale else ''}nearest neighbours with {k}"

    @cached_property
    def _centre_and_sd(self) -> tuple[np.ndarray, np.ndarray]:
        columns = np.ascontiguousarray(predictors(self.frame, self.frame.matrix).T)
        centre = columns.mean(axis=1)
        sd = np.sqrt(np.square(columns - centre[:, None]).sum(axis=1) / max(self.frame.n - 1, 1))
        # A constant says nothing about who is near, so it is scaled to 0.
        return centre, np.where(np.ptp(columns, axis=1) > 0, sd, np.inf)

    def _points(self, matrix: np.ndarray) -> np.ndarray:
        x = predictors(self.frame, matrix)
        return (x - self._centre_and_sd[0]) / self._centre_and_sd[1] if self.scale else x

    @cached_property
    def _search(self) -> Search:
        targets = self.y[:, None] if self.classes is None else dummies(self.y, len(self.classes))
        return Search(self._points(self.frame.matrix), targets)

    def _outputs(self, votes: Votes) -> np.ndarray:
        means = votes.sums / votes.voters[:, :, None]
        if self.classes is None:
            return means[:, :, 0]
        return np.concatenate([means.argmax(axis=2)[:, :, None], means], axis=2)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        points = measurable(self._points(rows.matrix))
        return self._outputs(self._search.votes(points, np.atleast_1d(self.k)))

    def break_ties(self, outputs: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return outputs
        # One k after another, as a loop over k in R would draw.
        shares = outputs[:, :, 1:].transpose(2, 1, 0).reshape(len(self.classes), -1).T
        drawn = elected(shares).reshape(outputs.shape[1::-1]).T
        outputs = outputs.copy()
        outputs[:, :, 0] = np.where(drawn < 0, np.nan, drawn)  # an incomplete row has no votes
        return outputs

    def predict(  # type: ignore[override]
        self,
        newdata: Data | None = None,
        type: str | None = None,
        threshold: float = 0.5,
        k: int | list[int] | None = None,
        *,
        seed: int | None = None,
    ) -> Predictions:
        """Predict the rows used, each its own nearest neighbour, or new ones.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
        type : {"class", "prob", "response"}, optional
            For classes, "prob" gives each one's share of the votes, and "response" the second's
            of two.
        threshold : float
            The share above which ``type="class"`` gives the second of two classes.
        k : int or list, optional
            In place of the fit's.
        seed : int, optional
            Break ties by a private stream with this seed.

        Returns
        -------
        pandas.Series, or a DataFrame with a column for each k or class
        """
        fit = self if k is None else self.of(self.frame, k, self.scale, self)
        with seeded(seed):
            return Model.predict(fit, newdata, type, threshold)

    def prediction_shortcut(self, plan: Plan) -> PredictionShortcut | None:
        # Distances depend on the columns themselves, so a learned term is learned in each fold.
        fixed = self.frame.stability is Stability.FIXED
        suits = fixed and plan.leaves_one_out and max(np.max(self.k), 2) < plan.n
        return _NearestOthers(self, plan) if suits else None


class _NearestOthers(PredictionShortcut):
    """One search among all the rows, in which each passes over itself."""

    name = "one search for neighbours"

    def __init__(self, model: NearestNeighbours, plan: Plan) -> None:
        self._model, self._plan = model, plan
        self.block_size = max(2**20 // max(np.size(model.k), model.frame.matrix.shape[1]), 1)

    def predict(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        model, rows, n = self._model, self._plan.tests_of(block), self._plan.n
        points, weights, exact = model._search.x[rows], None, np.ones(len(rows), bool)
        if model.classes is not None:  # the refit refuses to lose a class
            codes = model.y.astype(np.intp)
            exact &= np.bincount(codes)[codes[rows]] > 1
        if model.scale:
            # Without the row, each standardised column has this variance, and is scaled by it.
            variances = (n - 1 - points**2 * n / (n - 1)) / (n - 2)
            exact &= variances.min(axis=1) > 1e-4
            weights = np.where(exact[:, None], 1 / variances.clip(1e-4), 1)
        votes = model._search.votes(points, np.atleast_1d(model.k), rows, weights)
        # Weighted distances round otherwise than those of a refit.
        return model._outputs(votes), exact & ~(votes.fragile & model.scale)
