"""Choosing among a model's candidates by cross-validation on its own rows."""

import zlib
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from formulacv.core.costs import Cost
from formulacv.core.model import Model
from formulacv.core.plans import Partition, Plan
from formulacv.core.response import Response
from formulacv.errors import ArgumentError, DataError
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.source import RowVector
from formulacv.linalg.families import Family
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import Stream, seeded
from formulacv.user_data import PerRow
from formulacv.validation.fold_statistics import (
    first_best,
    variance_of_mean,
    weighted_mean,
    within_one_se,
)
from formulacv.validation.folds import fold_count, labelled_folds, stratified_labels
from formulacv.validation.held_out import predict_held_out

INNER_FOLDS = 10


def distinct_rows(frame: ModelFrame) -> np.ndarray:
    """A number from 0 for each row, which its copies share."""
    codes = frame.distinct_rows()
    return np.arange(frame.n) if codes is None else codes


def _for_every_row(frame: ModelFrame, values: np.ndarray, name: str) -> RowVector:
    everywhere = np.full(len(frame.source.index), -1)
    everywhere[frame.rows] = values
    return RowVector(everywhere, frame.source, name)


@dataclass(frozen=True)
class InnerFolds:
    """How a model folds whatever rows it is refitted to. Copies of a row share a fold.

    It leaves the stream alone, so a refit is the same on any worker. Rows are dealt into `count`
    folds (`None` leaves one out) in the `order` of the first fit's shuffle; rows that were not in
    that are shuffled by `seed`. With neither, they stay in their own order.
    """

    count: int | None
    seed: int | None = None
    order: RowVector | None = None
    consecutive: bool = False

    @classmethod
    def shuffled(cls, frame: ModelFrame, count: int, places: np.ndarray) -> "InnerFolds":
        """Folds in which the frame's k-th distinct row is dealt in turn `places[k]`."""
        seed = zlib.crc32(places.astype(np.int64).tobytes()) >> 1
        return cls(count, seed, _for_every_row(frame, places[distinct_rows(frame)], "its folds"))

    def plan(self, frame: ModelFrame, classes: np.ndarray | None = None) -> Partition:
        """The folds of a frame; with `classes`, each is spread evenly."""
        rows = distinct_rows(frame)
        size = fold_count("loo", int(rows.max()) + 1)
        count = min(self.count or size, size)
        if (turns := self._turns(frame)) is not None:
            places = np.zeros(size, np.intp)
            places[rows] = turns
            places = np.unique(places, return_inverse=True)[1]
        elif self.seed is None:
            places = np.arange(size)
        elif classes is None:
            places = without_replacement(Stream(self.seed), size, size)
        else:
            of_each = np.zeros(size, np.intp)
            of_each[rows] = np.unique(classes, return_inverse=True)[1]
            count = min(count, max(int(np.bincount(of_each).min()), 2))
            places = stratified_labels(Stream(self.seed), of_each, count)
        return Partition((np.sort(places % count) if self.consecutive else places % count)[rows])

    def _turns(self, frame: ModelFrame) -> np.ndarray | None:
        if self.order is None or self.order.source is not frame.source:
            return None
        turns = self.order.values[frame.rows]
        return turns if turns.min() >= 0 else None


@dataclass(frozen=True)
class GivenFolds:
    """The user's own inner folds: a column's name, or a label for each row."""

    labels: str | RowVector
    argument: str

    @classmethod
    def read(cls, frame: ModelFrame, given: PerRow, argument: str) -> "GivenFolds":
        codes = labelled_folds(frame, given, argument).labels
        kept = given if isinstance(given, str) else _for_every_row(frame, codes, f"{argument}=")
        return cls(kept, argument)

    def plan(self, frame: ModelFrame) -> Partition:
        if isinstance(self.labels, str):
            codes = frame.per_row(self.labels, self.argument).to_numpy()
        elif (codes := self.labels.on(frame.source).values[frame.rows]).min() < 0:
            raise ArgumentError(
                f"{self.argument} has no label for some rows. Give a column's name."
            )
        if (codes == codes[0]).all():
            raise DataError(f"these rows lie in one fold of {self.argument}, too few to tune on.")
        return labelled_folds(frame, pd.Series(codes, frame.index), self.argument)


class Curve(NamedTuple):
    """Each candidate's cross-validated cost and its standard error, and the predictions."""

    errors: np.ndarray
    se: np.ndarray
    predictions: np.ndarray

    @property
    def best(self) -> int:
        return first_best(self.errors)

    @property
    def simplest_within_one_se(self) -> int:
        return int(within_one_se(self.errors, self.se).argmax())


def tune(
    model: Model,
    plan: Plan,
    cost: Cost,
    *,
    weights: np.ndarray | None = None,
    by_row: bool = False,
    n_jobs: int | None = 1,
    progress: bool | None = False,
) -> Curve:
    """Cross-validate the candidates; `by_row` takes the standard error from single rows."""
    outputs = predict_held_out(model, plan, unseen="keep", n_jobs=n_jobs, progress=progress).outputs
    outputs = model.break_ties(outputs)
    y, weights = model.y[plan.tests], np.ones(plan.n) if weights is None else weights[plan.tests]
    if by_row and cost.loss is not None:
        costs, totals = cost.loss(y[:, None], outputs), weights
    else:
        folds = [slice(*ends) for ends in pairwise(plan.bounds) if weights[slice(*ends)].any()]
        costs = np.array([cost.of(y[fold], outputs[fold], weights[fold]) for fold in folds])
        totals = np.array([weights[fold].sum() for fold in folds])
    with np.errstate(invalid="ignore", over="ignore"):
        return Curve(
            weighted_mean(costs, totals), np.sqrt(variance_of_mean(costs, totals)), outputs
        )


@dataclass(frozen=True, repr=False, eq=False)
class Tuned(Model):
    """The candidate of `model` that an inner cross-validation prefers.

    Taking the best candidate on the outer folds would flatter it, so each refit chooses afresh.
    """

    frame: ModelFrame
    model: Model
    position: int
    _cost: Cost
    _folds: InnerFolds

    @classmethod
    def of(cls, model: Model, cost: Cost, seed: int) -> "Tuned":
        folds = InnerFolds(INNER_FOLDS, seed)
        plan = folds.plan(model.frame, None if model.classes is None else model.y)
        with seeded(seed):  # for ties, which must fall alike on any worker
            return cls(model.frame, model, tune(model, plan, cost).best, cost, folds)

    def refit(self, frame: ModelFrame) -> "Tuned":
        return self.of(self.model.refit(frame), self._cost, self._folds.seed or 0)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.model.outputs(rows)[:, self.position]

    def break_ties(self, outputs: np.ndarray) -> np.ndarray:
        return self.model.break_ties(outputs)

    @property
    def response(self) -> Response:
        return self.model.response

    @property
    def family(self) -> Family | None:
        return self.model.family

    @property
    def description(self) -> str:
        return f"{self.model.description}, tuned inside each fold"
