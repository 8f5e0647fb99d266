"""The measures of `cv_glmnet`: our costs, scaled and bounded as R's ``cv.glmnet`` has them."""

from dataclasses import replace
from functools import partial

import numpy as np

from formulacv.arguments import choice
from formulacv.core.costs import Cost, Loss, named_cost
from formulacv.errors import ArgumentError, listing
from formulacv.linalg.families import Family

_LEAST_PROBABILITY = 1e-5
_MEASURES = ("default", "mse", "deviance", "mae", "class", "auc")


def measure_for(name: str | None, family: Family) -> Cost:
    """The cost that `type_measure` names. For "auc" it is 1 - AUC, since lower must be better."""
    binomial = family.name == "binomial"
    name = choice("type_measure", name or "default", _MEASURES)
    if name in ("default", "deviance"):
        name = "mse" if family.is_least_squares else "deviance"
    if name in ("class", "auc") and not binomial:
        raise ArgumentError(
            f"type_measure={name!r} needs family='binomial'. A {family.name} model allows "
            f"{listing(['mse', 'deviance', 'mae'])}."
        )
    cost = named_cost(name.replace("class", "misclassification"), family, (0, 1), False)
    titles = {"deviance": f"{family} deviance".capitalize(), "class": "Misclassification error"}
    cost = replace(cost, title="AUC" if name == "auc" else titles.get(name, cost.title))
    if cost.loss and binomial and name in ("mse", "mae", "deviance"):
        return replace(cost, loss=partial(_bounded if name == "deviance" else _of_both, cost.loss))
    return cost


def _bounded(loss: Loss, y: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return loss(y, chances.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _of_both(loss: Loss, y: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """R sums an error over both classes."""
    return 2 * loss(y, chances)
