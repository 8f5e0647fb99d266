"""The measures of `cv_glmnet`, which are weighted and scaled as R's ``cv.glmnet`` has them."""

from functools import partial
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from formulacv.arguments import choice
from formulacv.core.costs import area_under_curve
from formulacv.core.plans import Plan
from formulacv.errors import ArgumentError, listing, warn
from formulacv.linalg.families import Family
from formulacv.linalg.least_squares import row_blocks
from formulacv.validation.fold_statistics import variance_of_mean, weighted_mean

_LEAST_PROBABILITY = 1e-5
_FOR_AUC = "Lower nfolds, give a foldid with both classes in every fold, or use another measure."
_TITLES = {
    "mse": "Mean squared error",
    "deviance": "Deviance",
    "mae": "Mean absolute error",
    "class": "Misclassification error",
    "auc": "AUC",
}


class Measure(NamedTuple):
    """`grouped` says whether the standard error comes from folds, or from single rows."""

    name: str
    family: Family
    grouped: bool

    @property
    def title(self) -> str:
        if self.name != "deviance":
            return _TITLES[self.name]
        return (
            _TITLES["mse"]
            if self.family.is_least_squares
            else f"{self.family} deviance".capitalize()
        )

    def suited_to(self, plan: Plan) -> "Measure":
        """This measure, or what R puts in its place when the folds are too small for it."""
        measure, size = self, plan.n / len(plan)
        if self.name == "auc" and size < 10:
            warn("folds of under 10 rows are too small for AUC, so deviance is used. Lower nfolds.")
            measure = measure._replace(name="deviance")
        return measure._replace(grouped=self.grouped and size >= 3)

    def curve(
        self, y: np.ndarray, weights: np.ndarray, means: np.ndarray, plan: Plan
    ) -> tuple[np.ndarray, np.ndarray]:
        """The measure and its standard error at each penalty, from rows in `plan.tests`' order."""
        if self.grouped or self.name == "auc":
            score = (
                partial(area_under_curve, remedy=_FOR_AUC)
                if self.name == "auc"
                else self._mean_loss
            )
            totals = np.add.reduceat(weights, plan.bounds[:-1])
            folds = [slice(*ends) for ends in compress(pairwise(plan.bounds), totals)]
            scores = np.array([score(y[fold], weights[fold], means[fold]) for fold in folds])
            weights = totals[totals > 0]
        else:
            scores = self._losses(y[:, None], means)
        return weighted_mean(scores, weights), np.sqrt(variance_of_mean(scores, weights))

    def _mean_loss(self, y: np.ndarray, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
        blocks = row_blocks(*means.shape)
        sums = [weights[rows] @ self._losses(y[rows, None], means[rows]) for rows in blocks]
        return np.sum(sums, axis=0) / weights.sum()

    def _losses(self, y: np.ndarray, means: np.ndarray) -> np.ndarray:
        binomial = self.family.name == "binomial"
        if self.name == "class":
            return np.where(means > 0.5, 1 - y, y)
        if self.name == "deviance":
            if binomial:
                means = means.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            return self.family.unit_deviance(y, means)
        # R sums these over both classes.
        return (1 + binomial) * ((y - means) ** 2 if self.name == "mse" else np.abs(y - means))


def measure_for(name: Any, family: Family, grouped: bool) -> Measure:
    """The measure that `type_measure` names."""
    if name is None or choice("type_measure", name, ["default", *_TITLES]) == "default":
        name = "mse" if family.is_least_squares else "deviance"
    if name in ("class", "auc") and family.name != "binomial":
        raise ArgumentError(
            f"type_measure={name!r} needs family='binomial'. A {family.name} model allows "
            f"{listing(['mse', 'deviance', 'mae'])}."
        )
    return Measure(name, family, grouped)
