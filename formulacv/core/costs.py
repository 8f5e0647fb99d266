"""Costs of prediction. Lower is always better."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from formulacv.arguments import choice, shown
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.core.prediction import predicted_classes
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError
from formulacv.formula.freezing import UserFunction
from formulacv.keywords import signature_of
from formulacv.linalg.families import Binomial, Family
from formulacv.linalg.least_squares import row_blocks
from formulacv.linalg.links import EPSILON
from formulacv.rng.stream import seeded

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
# A user's cost(y, prediction).
CostFunction = Callable[[np.ndarray, np.ndarray], float]

_CELLS_AT_ONCE = 2**16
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

    A loss takes the response as a column and `Model.outputs`, and gives rows x candidates. The
    cost is its mean, or with `root` the root of that. `of_rows` also takes the rows' weights.
    """

    name: str
    title: str
    loss: Loss | None = None
    of_rows: Callable[[np.ndarray, np.ndarray, np.ndarray | None], Any] | None = None
    root: bool = False
    threshold: float = 0.5

    def rooted(self, costs: np.ndarray) -> np.ndarray:
        return np.sqrt(costs) if self.root else costs

    def of(
        self, y: np.ndarray, outputs: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """The cost of one set of rows for each candidate, before any root."""
        if self.of_rows is not None:
            return np.asarray(self.of_rows(y, outputs, weights))
        assert self.loss is not None
        weights = np.ones(len(y)) if weights is None else weights
        blocks = row_blocks(*outputs.shape[:2])
        sums = [weights[rows] @ self.loss(y[rows, None], outputs[rows]) for rows in blocks]
        return np.sum(sums, axis=0) / weights.sum()

    def by_split(self, y: np.ndarray, outputs: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The cost of each run of rows, as (runs, candidates), before any root."""
        if self.loss is None or outputs.size > _CELLS_AT_ONCE * (len(bounds) - 1):
            return np.array([self.of(y[a:b], outputs[a:b]) for a, b in pairwise(bounds.tolist())])
        losses = self.loss(y[:, None], outputs)
        if len(bounds) > len(y):
            return losses
        return np.add.reduceat(losses, bounds[:-1]) / (bounds[1:] - bounds[:-1])[:, None]


def squared_error(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    errors = y - predictions
    return np.multiply(errors, errors, out=errors)


def _absolute_error(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return np.abs(y - predictions)


def check_loss(tau: float) -> Cost:
    """The cost that the quantile `tau` minimises."""
    return Cost("check", f"Check loss at {tau:g}", loss=partial(_check_loss, tau))


def _check_loss(tau: float, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    errors = y - predictions
    return errors * (tau - (errors < 0))


def _deviance(family: Family, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        deviance = family.unit_deviance(y, predictions)
    # A mean that the family cannot have makes the response impossible.
    return np.where(np.isnan(deviance), np.inf, deviance)


def _log_loss(y: np.ndarray, chance: np.ndarray) -> np.ndarray:
    chance = chance.clip(EPSILON, 1 - EPSILON)
    return -(y * np.log(chance) + (1 - y) * np.log1p(-chance))


def _wrong_class(threshold: float, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    # A proportion counts the share of its trials that are on the wrong side.
    return np.minimum(np.abs(y - predicted_classes(outputs, threshold)), 1)


def _class_log_loss(scale: float, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    chance = np.take_along_axis(outputs, 1 + y.astype(np.intp)[:, :, None], axis=2)[:, :, 0]
    return -scale * np.log(np.maximum(chance, EPSILON))


def _class_brier(y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    chances = outputs[:, :, 1:]
    total = ((chances - (y[:, :, None] == np.arange(chances.shape[2]))) ** 2).sum(axis=2)
    # Two classes count each miss twice; halving gives the score of a binomial glm.
    return total / 2 if chances.shape[2] == 2 else total


def _one_minus_auc(y: np.ndarray, outputs: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The weighted chance that a failure outscores a success, a tie counting half."""
    weights = np.ones(len(y)) if weights is None else weights
    successes, failures = weights * y, weights * (1 - y)
    if not (successes.any() and failures.any()):
        raise DataError(
            "a fold holds only one class, so it has no AUC. Use fewer folds, or folds that "
            "spread the classes, as cv(fit, strata=...) draws them."
        )
    scores = outputs if outputs.ndim == 2 else outputs[:, :, 2]
    scores = np.ascontiguousarray(scores.T)
    order = scores.argsort(axis=1)
    ranked = np.take_along_axis(scores, order, axis=1)
    passed = failures[order].cumsum(axis=1)
    # Rows that tie share the failures passed before their run, and by its end.
    starts, ends = np.ones((2, *ranked.shape), bool)
    starts[:, 1:] = ends[:, :-1] = ranked[:, 1:] != ranked[:, :-1]
    before = np.maximum.accumulate(np.where(starts, passed - failures[order], 0), axis=1)
    after = np.minimum.accumulate(np.where(ends, passed, np.inf)[:, ::-1], axis=1)[:, ::-1]
    pairs = 2 * successes.sum() * failures.sum()
    return 1 - (successes[order] * (before + after)).sum(axis=1) / pairs


def _own_cost(
    function: CostFunction,
    labels: np.ndarray | None,
    y: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray | None,
) -> list[float]:
    if labels is not None:
        y, outputs = labels[y.astype(np.intp)], labels[outputs[:, :, 0].astype(np.intp)]
    # Copies, in case the function works in place.
    return [_one_number(function(y.copy(), column.copy())) for column in outputs.T]


def _one_number(value: object) -> float:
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


def _check_takes_two(cost: CostFunction) -> None:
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


def named_cost(
    cost: str | CostFunction | Cost,
    family: Family | None,
    classes: tuple[Hashable, ...] | None,
    has_probabilities: bool,
    threshold: float = 0.5,
) -> Cost:
    """The cost that `cost` names, for a model's kind of predictions."""
    if isinstance(cost, Cost):
        return cost
    if callable(cost):
        _check_takes_two(cost)
        labels = None if family else np.array(classes)
        name = getattr(cost, "__name__", "").strip("<>").replace("lambda", "") or "cost"
        title = "Cost" if name == "cost" else f"Cost ({name})"
        own = partial(_own_cost, UserFunction(cost), labels)
        return Cost("custom", title, of_rows=own, threshold=threshold)
    name = choice("cost, unless it is a function,", cost, TITLES)
    losses = (
        _losses(family, classes is not None)
        if family
        else _CLASS_LOSSES
        if has_probabilities
        else {}
    )
    if classes is not None or isinstance(family, Binomial):
        losses = losses | {"misclassification": partial(_wrong_class, threshold)}
    ranks = len(classes or ()) == 2 and (family is not None or has_probabilities)
    if name not in (allowed := [*losses, *["auc"] * ranks]):
        needs = "numbers" if name in ("mse", "rmse", "mae") else "probabilities of classes"
        needs += " (two of them)" if name == "auc" else ""
        raise ArgumentError(
            f"cost={name!r} needs a model that predicts {needs}. This one allows "
            f"{', '.join(allowed)}."
        )
    if name == "auc":
        return Cost(name, TITLES[name], of_rows=_one_minus_auc, threshold=threshold)
    return Cost(name, TITLES[name], loss=losses[name], root=name == "rmse", threshold=threshold)


def _losses(family: Family, two_classes: bool) -> dict[str, Loss]:
    losses: dict[str, Loss] = {"mse": squared_error, "rmse": squared_error, "mae": _absolute_error}
    losses["deviance"] = partial(_deviance, family)
    if two_classes or isinstance(family, Binomial):
        losses |= {"log_loss": _log_loss, "brier": squared_error}
    return losses


_CLASS_LOSSES: dict[str, Loss] = {
    "log_loss": partial(_class_log_loss, 1),
    "deviance": partial(_class_log_loss, 2),
    "brier": _class_brier,
}


def refuse_a_score(cost: Cost, y: np.ndarray, is_classifier: bool) -> None:
    """Refuse a user's cost that rates perfect predictions worse than ones for the wrong rows."""
    if cost.name != "custom":
        return
    order = y.argsort()
    backwards = np.empty(len(y))
    backwards[order] = y[order[::-1]]
    tried = np.column_stack([y, backwards])
    # A little way in from the limits, where a logarithm of them is finite.
    tried = tried[:, :, None] if is_classifier else tried + 1e-6 * (y.mean() - tried)
    try:
        with np.errstate(all="ignore"), gathering_all_warnings(), seeded(0):
            perfect, wrong = cost.of(y, tried)
    except Exception:  # it may need what only real predictions have
        return
    if perfect > wrong and not np.isclose(perfect, wrong, rtol=1e-6, atol=1e-9):
        raise ArgumentError(
            "cost is higher for perfect predictions than for wrong ones, so it is a score, but "
            "models are chosen by the lower cost. Negate it: lambda y, p: -score(y, p)."
        )
