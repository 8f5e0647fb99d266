"""A frame's response, as the numbers that a family models."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from formulacv.errors import DataError, listing, warn
from formulacv.formula.frame import ModelFrame
from formulacv.formula.values import Factor, Logical, Matrix, Value, as_factor, label
from formulacv.linalg.families import Binomial, Family, Gaussian


class Response(NamedTuple):
    """`weights` includes the `trials` of a cbind(successes, failures) response."""

    y: np.ndarray
    weights: np.ndarray | None
    classes: tuple[Hashable, ...] | None = None
    trials: np.ndarray | None = None

    @property
    def starts_from_trials(self) -> bool:
        """Whether prior weights multiply the trials; R's starting values leave them out."""
        return self.trials is not None and self.trials is not self.weights

    def with_y(self, y: np.ndarray) -> Value:
        """Other values of `y`, in the form that a frame's response has."""
        if self.trials is not None:
            return Matrix.numbered(np.column_stack([y, 1 - y]) * self.trials[:, None])
        if self.classes is None or self.classes == (0, 1) and type(self.classes[0]) is int:
            return y
        if not ((y == 0) | (y == 1)).all():
            return y
        return (
            Logical(y)
            if self.classes == (False, True)
            else Factor.of(y.astype(np.intp), self.classes)
        )


def class_response(frame: ModelFrame) -> Response:
    """A frame's response as positions among its distinct values, for a classifier."""
    value = frame.response
    factor = None if isinstance(value, Matrix) else as_factor(value)
    if factor is None or not isinstance(value, Factor) and isinstance(factor.levels[0], float):
        raise DataError(
            f"a classifier needs two or more classes, which {frame.response_name} does not hold. "
            "Use a regressor, or make classes with cut() or a comparison."
        )
    plain = len(set(map(type, factor.levels))) == 1 and isinstance(factor.levels[0], (str, int))
    classes = factor.levels if plain else tuple(map(label, factor.levels))
    return Response(factor.values.astype(float), frame.weights, classes)


def response_for(frame: ModelFrame, family: Family) -> Response:
    """A frame's response, checked against the family's range and coded."""
    return coded_response(frame.response, frame.response_name, frame.weights, family)


def coded_response(value: Value, name: str, weights: np.ndarray | None, family: Family) -> Response:
    if weights is not None and not weights.any():
        raise DataError("every weight is zero, so there is nothing to fit. Check weights=.")
    if isinstance(value, Matrix) and len(value.suffixes) == 1:
        value = value.values[:, 0]
    if isinstance(family, Binomial):
        return _binomial(value, name, weights)
    if isinstance(value, Factor):
        raise DataError(
            f"the response {name} holds labels ({listing(value.labels, 3)}), not numbers. "
            "For two classes, use family='binomial'; for more, estimator() with a classifier."
        )
    if isinstance(value, Matrix):
        raise DataError(
            f"the response {name} has {len(value.suffixes)} columns. Fit one response at a time, "
            "or use family='binomial' for cbind(successes, failures)."
        )
    y = value.values if isinstance(value, Logical) else value
    if not isinstance(family, Gaussian):
        needs_positive = family.base_name in ("Gamma", "inverse_gaussian")
        if y.min() < 0 or needs_positive and y.min() == 0:
            sign = "positive" if needs_positive else "non-negative"
            raise DataError(
                f"the {family.name} family needs a {sign} "
                f"response, but {name} has {y.min():g}. Drop such rows, or use another family."
            )
    return Response(y, weights, (False, True) if isinstance(value, Logical) else None)


def _binomial(value: Value, name: str, weights: np.ndarray | None) -> Response:
    if isinstance(value, Logical):
        return Response(value.values, weights, (False, True))
    if isinstance(value, Factor):
        if len(value.levels) < 2:
            raise DataError(
                f"the response {name} is {value.labels[0]!r} in every row used. "
                "A binomial model needs both classes."
            )
        others = value.levels[1] if len(value.levels) == 2 else f"not {value.labels[0]}"
        return Response((value.values > 0).astype(float), weights, (value.levels[0], others))
    if isinstance(value, Matrix):
        if len(value.suffixes) != 2 or value.values.min() < 0:
            raise DataError(f"{name} must be cbind(successes, failures), with no negative count.")
        trials = value.values.sum(axis=1)
        shares = value.values[:, 0] / np.where(trials > 0, trials, 1)
        return Response(shares, trials if weights is None else trials * weights, None, trials)
    if value.min() < 0 or value.max() > 1:
        stray = value.max() if value.max() > 1 else value.min()
        raise DataError(
            f"a binomial response must lie from 0 to 1, but {name} has {stray:g}. For two "
            f"classes, write factor({name}) or a comparison; for counts, write "
            "cbind(successes, failures)."
        )
    return Response(value, weights, (0, 1) if ((value == 0) | (value == 1)).all() else None)


def mention_oddities(frame: ModelFrame, family: Family, response: Response) -> None:
    """Warn of a response that can be fitted, but perhaps not as the user meant."""
    value, name = frame.response, frame.response_name
    if isinstance(value, Factor) and len(value.levels) > 2:
        warn(
            f"the response {name} has {len(value.levels)} classes. As in R, {value.labels[0]!r} is "
            f"failure and all others are success; write I({name} == ...) to choose."
        )
    if family.name in ("binomial", "poisson"):
        binomial = family.name == "binomial" and response.weights is not None
        counts = response.y * response.weights if binomial else response.y  # type: ignore[operator]
        if (np.abs(counts - np.round(counts)) > 1e-3).any():
            warn(
                f"{name} does not give whole counts, so the {family.name} likelihood and standard "
                f"errors may not apply. family='quasi{family.name}' allows this."
            )
