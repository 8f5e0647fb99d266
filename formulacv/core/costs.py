"""Costs of prediction. Lower is always better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from formulacv.arguments import choice, shown
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError
from formulacv.formula.freezing import UserFunction
from formulacv.keywords import signature_of
from formulacv.linalg.families import Binomial, Family
from formulacv.linalg.links import EPSILON

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]

TITLES = {
    "mse": "Mean squared error",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "deviance": "Mean deviance",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "misclassification": "Error rate",
    "auc": "1 - AUC",
}


@dataclass(frozen=True)
class Cost:
    """Either a `loss` for each row, or a cost `of_rows` for a whole set of them.

    A loss takes the response as a column and predictions as (rows, candidates). The cost is its
    mean, or with `root` the root of that.
    """

    name: str
    title: str
    loss: Loss | None = None
    of_rows: Callable[[np.ndarray, np.ndarray], Any] | None = None
    root: bool = False
    threshold: float = 0.5

    def rooted(self, costs: np.ndarray) -> np.ndarray:
        return np.sqrt(costs) if self.root else costs

    def of(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """The cost of one set of rows for each candidate, before any root."""
        return self.by_split(y, predictions, np.array([0, len(y)]))[0]

    def by_split(self, y: np.ndarray, predictions: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The cost of each run of rows, as (runs, candidates), before any root."""
        if self.of_rows is not None:
            runs = zip(bounds.tolist(), bounds[1:].tolist())
            return np.array(
                [self.of_rows(y[low:high], predictions[low:high]) for low, high in runs]
            )
        assert self.loss is not None
        losses = self.loss(y[:, None], predictions)
        if len(bounds) > len(y):
            return losses
        return np.add.reduceat(losses, bounds[:-1]) / (bounds[1:] - bounds[:-1])[:, None]


def squared_error(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    errors = y - predictions
    return np.multiply(errors, errors, out=errors)


def _absolute_error(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return np.abs(y - predictions)


def _deviance(family: Family, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        deviance = family.unit_deviance(y, predictions)
    # A mean that the family cannot have makes the response impossible.
    return np.where(np.isnan(deviance), np.inf, deviance)


def _log_loss(y: np.ndarray, chance: np.ndarray) -> np.ndarray:
    chance = chance.clip(EPSILON, 1 - EPSILON)
    return -(y * np.log(chance) + (1 - y) * np.log1p(-chance))


def predicted_classes(predictions: np.ndarray, by_classifier: bool, threshold: float) -> np.ndarray:
    """The position of each predicted class, from probabilities or a classifier's output."""
    if not by_classifier:
        return (predictions > threshold).astype(np.intp)
    if threshold == 0.5:
        return predictions[:, :1].astype(np.intp)
    if predictions.shape[1] != 3:
        raise ArgumentError("threshold needs two classes, and a model that gives probabilities.")
    return (predictions[:, 2:] > threshold).astype(np.intp)


def _wrong_class(by_classifier: bool, threshold: float, y: Any, predictions: Any) -> np.ndarray:
    # A proportion counts the share of its trials that are on the wrong side.
    return np.minimum(np.abs(y - predicted_classes(predictions, by_classifier, threshold)), 1)


def _class_log_loss(scale: float, y: np.ndarray, output: np.ndarray) -> np.ndarray:
    chance = np.take_along_axis(output, 1 + y.astype(np.intp), axis=1)
    return -scale * np.log(np.maximum(chance, EPSILON))


def _class_brier(y: np.ndarray, output: np.ndarray) -> np.ndarray:
    chances = output[:, 1:]
    total = ((chances - (y == np.arange(chances.shape[1]))) ** 2).sum(axis=1, keepdims=True)
    # Two classes count each miss twice; halving gives the score of a binomial glm.
    return total / 2 if chances.shape[1] == 2 else total


def area_under_curve(
    y: np.ndarray, weights: np.ndarray, scores: np.ndarray, remedy: str
) -> np.ndarray:
    """The weighted chance that a success outscores a failure, a tie counting half."""
    successes, failures = weights * y, weights * (1 - y)
    if not (successes.any() and failures.any()):
        raise DataError(f"a fold holds only one class, so it has no AUC. {remedy}")
    scores = np.ascontiguousarray(scores.T)
    order = scores.argsort(axis=1)
    ranked = np.take_along_axis(scores, order, axis=1)
    passed = failures[order].cumsum(axis=1)
    # Rows that tie share the failures passed before their run, and by its end.
    starts, ends = np.ones((2, *ranked.shape), bool)
    starts[:, 1:] = ends[:, :-1] = ranked[:, 1:] != ranked[:, :-1]
    before = np.maximum.accumulate(np.where(starts, passed - failures[order], 0), axis=1)
    after = np.minimum.accumulate(np.where(ends, passed, np.inf)[:, ::-1], axis=1)[:, ::-1]
    return (successes[order] * (before + after)).sum(axis=1) / (
        2 * successes.sum() * failures.sum()
    )


def _one_minus_auc(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    remedy = "Use fewer folds, and cv(fit, strata=...) with the response's column."
    return 1 - area_under_curve(y, np.ones(len(y)), scores, remedy)


def _class_auc(y: np.ndarray, output: np.ndarray) -> np.ndarray:
    return _one_minus_auc(y, output[:, 2:])


def _own_cost(function: Any, labels: Any, y: np.ndarray, predictions: np.ndarray) -> list[float]:
    if labels is not None:
        y, predictions = labels[y.astype(np.intp)], labels[predictions[:, :1].astype(np.intp)]
    # Copies, in case the function works in place.
    return [_one_number(function(y.copy(), column.copy())) for column in predictions.T]


def _one_number(value: Any) -> float:
    if not isinstance(value, float):
        array = np.asarray(value)
        if array.size != 1 or array.dtype.kind not in "fiub":
            got = f"{array.size} values" if array.size != 1 else shown(value)
            raise ArgumentTypeError(
                f"cost must return one number, but returned {got}. Average over the rows, as in "
                "lambda y, prediction: np.mean(np.abs(y - prediction))."
            )
        value = array.item()
    if value != value:
        raise ArgumentError("cost returned NaN for a fold. Make it return a number for any rows.")
    return float(value)


def _check_takes_two(cost: Any) -> None:
    try:
        names = list(signature_of(cost).bind(0, 0).arguments)
    except ValueError:  # many built-in functions have no signature
        return
    except TypeError:
        names = []
    if not names or "axis" in names:
        raise ArgumentTypeError(
            "cost must take the response and the predictions, as in "
            "lambda y, prediction: np.mean(np.abs(y - prediction))."
        )


def cost_for(model: Model, cost: Any = None, threshold: float = 0.5) -> Cost:
    """The cost that a user's `cost=` names, or the model's default."""
    family, classes = model.family, model.classes
    if isinstance(cost, Cost):
        return cost
    if callable(cost):
        _check_takes_two(cost)
        labels = None if family else np.array(classes)
        name = getattr(cost, "__name__", "").strip("<>").replace("lambda", "") or "cost"
        title = "Cost" if name == "cost" else f"Cost ({name})"
        own = partial(_own_cost, UserFunction(cost), labels)
        return Cost("custom", title, of_rows=own, threshold=threshold)
    if cost is None:
        cost = "brier" if isinstance(family, Binomial) else "mse" if family else "misclassification"
    name = choice("cost, unless it is a function,", cost, TITLES)
    losses = _class_losses(model) if family is None else _losses(family, classes is not None)
    if classes is not None or isinstance(family, Binomial):
        losses["misclassification"] = partial(_wrong_class, family is None, threshold)
    if name not in losses:
        needs = "numbers" if name in ("mse", "rmse", "mae") else "probabilities of classes"
        raise ArgumentError(
            f"cost={name!r} needs a model that predicts {needs}"
            f"{' (two of them)' * (name == 'auc')}. This one allows {', '.join(losses)}."
        )
    if name == "auc":
        return Cost(name, TITLES[name], of_rows=losses[name], threshold=threshold)
    return Cost(name, TITLES[name], loss=losses[name], root=name == "rmse", threshold=threshold)


def _losses(family: Family, two_classes: bool) -> dict[str, Loss]:
    losses: dict[str, Loss] = {"mse": squared_error, "rmse": squared_error, "mae": _absolute_error}
    losses["deviance"] = partial(_deviance, family)
    if two_classes or isinstance(family, Binomial):
        losses |= {"log_loss": _log_loss, "brier": squared_error}
    return losses | {"auc": _one_minus_auc} if two_classes else losses


def _class_losses(model: Model) -> dict[str, Loss]:
    losses: dict[str, Loss] = {}
    if model.has_probabilities:
        losses["log_loss"] = partial(_class_log_loss, 1)
        losses["deviance"] = partial(_class_log_loss, 2)
        losses["brier"] = _class_brier
        if len(model.classes or ()) == 2:
            losses["auc"] = _class_auc
    return losses
