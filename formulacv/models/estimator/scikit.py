"""A scikit-learn estimator as one of our models."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.core.model import Model
from formulacv.core.predictors import predictor_names, predictors
from formulacv.core.response import class_response, response_for
from formulacv.errors import ArgumentError, ArgumentTypeError, FitError
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.linalg.families import GAUSSIAN, Family
from formulacv.rng.stream import Stream

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

# These predict the class of highest probability, and predicting is most of their work.
_VOTERS = ("KNeighborsClassifier", "RandomForestClassifier", "ExtraTreesClassifier")


@dataclass(frozen=True, repr=False, eq=False)
class Estimator(Model):
    """The result of `estimator` for a scikit-learn model.

    Attributes
    ----------
    model : scikit-learn estimator
        A fitted clone of the one that was given.
    """

    frame: ModelFrame
    model: "BaseEstimator"
    _is_classifier: bool
    _by_name: bool
    _fit_options: dict[str, Any]

    is_foreign = True

    @property
    def family(self) -> Family | None:
        return None if self._is_classifier else GAUSSIAN

    @property
    def has_probabilities(self) -> bool:
        return self._is_classifier and hasattr(self.model, "predict_proba")

    @property
    def description(self) -> str:
        text = " ".join(repr(self.model).split())
        steps = [type(step).__name__ for _, step in getattr(self.model, "steps", ())]
        return text if len(text) <= 60 else " + ".join(steps) or type(self.model).__name__

    def coef(self) -> pd.Series:
        """The intercept and slopes of a linear estimator with one set of them."""
        names = predictor_names(self.frame)
        if np.size(slopes := getattr(self.model, "coef_", ())) != len(names):
            raise ArgumentTypeError(
                f"{self.description} has no single set of coefficients. To bootstrap it, say what "
                "to compute, as in statistic=lambda fit: predict(fit, newdata)."
            )
        intercept = np.ravel(getattr(self.model, "intercept_", 0.0))[0]
        return pd.Series([intercept, *np.ravel(slopes)], ["(Intercept)", *names])

    def refit(self, frame: ModelFrame) -> "Estimator":
        return _fitted(frame, self.model, self._by_name, self._fit_options)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        x = _features(self.frame, rows.matrix, self._by_name)
        try:
            return self._classified(x) if self._is_classifier else self.model.predict(x)
        except ValueError as error:
            raise FitError(f"{type(self.model).__name__} could not predict: {error}") from error

    def _classified(self, x: np.ndarray | pd.DataFrame) -> np.ndarray:
        known = pd.Index(np.array(self.classes))
        outputs = np.zeros((len(x), 1 + self.has_probabilities * len(known)))
        seen = known.get_indexer(self.model.classes_)
        if self.has_probabilities:
            outputs[:, 1 + seen] = self.model.predict_proba(x)
        if type(self.model).__name__ in _VOTERS:
            outputs[:, 0] = seen[outputs[:, 1 + seen].argmax(axis=1)]
        else:
            outputs[:, 0] = known.get_indexer(self.model.predict(x))
        return outputs


def fit_estimator(
    frame: ModelFrame, given: "BaseEstimator", fit_options: dict[str, Any], stream: Stream
) -> Estimator:
    """Fit a clone, in which every `random_state` left at None is drawn from `stream`."""
    from sklearn.base import clone

    model, parameters = clone(given), given.get_params()
    unset = [k for k, value in parameters.items() if k.endswith("random_state") and value is None]
    model.set_params(**dict(zip(unset, stream.new_seeds(len(unset)))))
    # A splitter, as in GridSearchCV(cv=...), has a random_state that get_params does not list.
    for name, value in parameters.items():
        shuffles = hasattr(value, "get_n_splits") and getattr(value, "shuffle", True)
        if shuffles and getattr(value, "random_state", 0) is None:
            splitter = copy.copy(value)
            (splitter.random_state,) = stream.new_seeds(1)
            model.set_params(**{name: splitter})
    # Arrays are quicker, but a ColumnTransformer may pick columns by name.
    by_name = any(name.endswith("transformers") for name in parameters)
    return _fitted(frame, model, by_name, fit_options)


def _features(frame: ModelFrame, matrix: np.ndarray, by_name: bool) -> np.ndarray | pd.DataFrame:
    # A copy, since an estimator may be set to work in place.
    x = predictors(frame, matrix).copy()
    return pd.DataFrame(x, columns=predictor_names(frame), copy=False) if by_name else x


def _weights_argument(model: "BaseEstimator") -> str:
    """The name under which weights reach the last step, through pipelines and searches."""
    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        return f"{name}__{_weights_argument(last)}"
    is_search = hasattr(model, "refit") and hasattr(model, "estimator")
    return _weights_argument(model.estimator) if is_search else "sample_weight"


def _fitted(
    frame: ModelFrame, template: "BaseEstimator", by_name: bool, fit_options: dict[str, Any]
) -> Estimator:
    from sklearn.base import clone, is_classifier

    if frame.offset is not None or not frame.formula.terms:
        raise ArgumentError("a scikit-learn model needs predictors, and cannot take an offset.")
    model, classifies = clone(template), is_classifier(template)
    response = class_response(frame) if classifies else response_for(frame, GAUSSIAN)
    target = np.array(response.classes)[response.y.astype(int)] if classifies else response.y.copy()
    weights = {} if frame.weights is None else {_weights_argument(model): frame.weights}
    try:
        model.fit(_features(frame, frame.matrix, by_name), target, **weights, **fit_options)
    except (ValueError, TypeError) as error:
        raise FitError(f"{type(model).__name__} could not be fitted: {error}") from error
    return Estimator(frame, model, classifies, by_name, fit_options)
