"""A model with several candidates, made into one by choosing among them on its own rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulacv.core.costs import Cost
from formulacv.core.model import Model
from formulacv.core.plans import Partition
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.linalg.families import Family
from formulacv.results import Report
from formulacv.rng.stream import Stream
from formulacv.validation.cv import cross_validate
from formulacv.validation.fold_statistics import first_best
from formulacv.validation.folds import balanced_labels, fold_count, stratified_labels

INNER_FOLDS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Tuned(Model):
    """The candidate of `model` that an inner cross-validation prefers.

    Taking the best candidate on the outer folds would flatter it, so each refit chooses afresh.
    """

    frame: ModelFrame
    model: Model
    position: int
    cost: Cost
    seed: int

    @classmethod
    def of(cls, model: Model, cost: Cost, seed: int) -> "Tuned":
        n, stream = fold_count("loo", model.frame.n), Stream(seed)
        if model.classes is None:
            plan = Partition(balanced_labels(stream, n, min(INNER_FOLDS, n)))
        else:
            classes = model.y.astype(np.intp)
            rarest = max(int(np.bincount(classes).min()), 2)
            plan = Partition(stratified_labels(stream, classes, min(INNER_FOLDS, rarest)))
        errors = cross_validate(model, plan, cost, unseen="keep", n_jobs=1, progress=False).error
        return cls(model.frame, model, first_best(errors.to_numpy()), cost, seed)

    @property
    def y(self) -> np.ndarray:
        return self.model.y

    @property
    def family(self) -> Family | None:
        return self.model.family

    @property
    def classes(self) -> tuple[Any, ...] | None:
        return self.model.classes

    @property
    def description(self) -> str:
        return f"{self.model.description}, tuned inside each fold"

    def refit(self, frame: ModelFrame) -> "Tuned":
        return self.of(self.model.refit_with_own_candidates(frame), self.cost, self.seed)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.model.predict_rows(rows)[:, [self.position]]

    def to_frame(self) -> pd.DataFrame:
        return self.model.to_frame()

    def _report(self) -> Report:
        return self.model._report()
