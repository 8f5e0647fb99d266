"""Any scikit-learn estimator behind a formula."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, shown
from formulacv.core.model import Model
from formulacv.core.predictors import predictor_names, predictors
from formulacv.core.response import response_for
from formulacv.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FitError,
    MissingExtraError,
)
from formulacv.formula.building import model_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.values import Factor, Matrix, as_factor, label
from formulacv.keywords import explained
from formulacv.linalg.families import GAUSSIAN, Family
from formulacv.models.linear.prediction import class_labels
from formulacv.results import Report
from formulacv.rng.stream import seeded

# These predict the class of highest probability, and predicting is most of their work.
_VOTERS = ("KNeighborsClassifier", "RandomForestClassifier", "ExtraTreesClassifier")


@dataclass(frozen=True, repr=False, eq=False)
class Estimator(Model):
    """The result of `estimator`.

    Attributes
    ----------
    model : scikit-learn estimator
        A fitted clone of the one that was given.
    """

    frame: ModelFrame
    model: Any
    _y: np.ndarray
    _classes: tuple[Any, ...] | None
    _by_name: bool

    is_foreign = True

    @property
    def y(self) -> np.ndarray:
        return self._y

    @property
    def family(self) -> Family | None:
        return GAUSSIAN if self._classes is None else None

    @property
    def classes(self) -> tuple[Any, ...] | None:
        return self._classes

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.model, "predict_proba")

    @property
    def description(self) -> str:
        text = " ".join(repr(self.model).split())
        steps = [type(step).__name__ for _, step in getattr(self.model, "steps", ())]
        return text if len(text) <= 60 else " + ".join(steps) or type(self.model).__name__

    def refit(self, frame: ModelFrame) -> "Estimator":
        return _fitted(frame, self.model, self._classes, self._by_name)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        try:
            return self._output(_features(self.frame, rows.matrix, self._by_name))
        except ValueError as error:
            raise FitError(f"{type(self.model).__name__} could not predict: {error}") from error

    def _output(self, x: Any) -> np.ndarray:
        if self._classes is None:
            return np.asarray(self.model.predict(x), dtype=float).reshape(len(x), 1)
        known = pd.Index(np.array(self._classes))
        output = np.zeros((len(x), 1 + self.has_probabilities * len(known)))
        seen = known.get_indexer(self.model.classes_)
        if self.has_probabilities:
            output[:, 1 + seen] = self.model.predict_proba(x)
        if type(self.model).__name__ in _VOTERS:
            output[:, 0] = seen[output[:, 1 + seen].argmax(axis=1)]
        else:
            output[:, 0] = known.get_indexer(self.model.predict(x))
        return output

    def predict(self, newdata: Any = None, type: str | None = None) -> Any:
        """Predict the rows used or new ones, with NaN for an incomplete row.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
        type : {"class", "response", "prob"}, optional
            A classifier gives classes by default. "prob" gives each class's probability, and so
            does "response", except that with two classes it gives just the second's, as `glm`.

        Returns
        -------
        pandas.Series or pandas.DataFrame
        """
        kinds = ("response", "link") if self._classes is None else ("class", "response", "prob")
        kind = choice("type", type or kinds[0], kinds)
        rows, index = self.frame.rows_of(newdata)
        complete = ~np.isnan(rows.matrix).any(axis=1)
        output = np.full((len(index), 1 + len(self._classes or ())), np.nan)
        if complete.any():
            predicted = self.predict_rows(Rows(rows.matrix[complete], None))
            output[complete, : predicted.shape[1]] = predicted
        if self._classes is None:
            return pd.Series(output[:, 0], index)
        if kind == "class":
            return class_labels(self._classes, output[:, 0], index)
        if not self.has_probabilities:
            raise ArgumentError(f"{self.description} gives no probabilities. Use type='class'.")
        chances = pd.DataFrame(output[:, 1:], index, list(self._classes))
        return chances.iloc[:, 1] if kind == "response" and len(self._classes) == 2 else chances

    def fitted(self) -> pd.Series:
        """The predictions for the rows used."""
        return self.predict()

    def residuals(self) -> pd.Series:
        """A regressor's response less its predictions."""
        if self._classes is not None:
            raise ArgumentTypeError("a classifier has no residuals. Use predict or cv.")
        return self._y - self.predict()

    def to_frame(self) -> pd.DataFrame:
        """The actual and predicted response of each row used."""
        actual = self._y if self._classes is None else np.array(self._classes)[self._y.astype(int)]
        return pd.DataFrame({"actual": actual, "predicted": self.predict()})

    def _report(self) -> Report:
        classes = "" if self._classes is None else f"{len(self._classes)} classes, "
        return [f"{self.description}: {self.formula}", classes + self.frame.row_count()]


@explained
def estimator(
    formula: str,
    data: Any,
    model: Any,
    subset: Any = None,
    weights: Any = None,
    *,
    seed: int | None = None,
) -> Estimator:
    """Fit a scikit-learn regressor, classifier or pipeline to a formula's columns.

    Parameters
    ----------
    formula, data, subset
        As in `lm`. The model gets the design matrix without its intercept. For a classifier,
        each distinct value of the response is a class.
    model : scikit-learn estimator
        It is never changed: this fit, and each fold's, uses a fresh clone.
    weights : str or vector, optional
        Passed on as `sample_weight`.
    seed : int, optional
        Any `random_state` left at None is drawn once, from this seed or the shared stream.

    Returns
    -------
    Estimator

    Examples
    --------
    >>> from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    >>> lda = estimator("origin ~ mpg + weight", load_data("Auto"), LinearDiscriminantAnalysis())
    >>> cv(lda, K=5, seed=1).confusion.shape
    (3, 3)
    """
    try:
        from sklearn.base import clone, is_classifier
    except ImportError:
        raise MissingExtraError(
            "estimator() needs scikit-learn. Install it with: pip install scikit-learn"
        ) from None
    if isinstance(model, type):
        raise ArgumentTypeError(f"model must be an instance. Write {model.__name__}().")
    if not all(hasattr(model, method) for method in ("fit", "predict", "get_params")):
        raise ArgumentTypeError(
            f"model must be a scikit-learn regressor, classifier or pipeline, not {shown(model)}."
        )
    frame = model_frame(formula, data, subset=subset, weights=weights)
    if frame.offset is not None or not frame.formula.terms:
        raise ArgumentError("a scikit-learn model needs predictors, and cannot take an offset.")
    model, parameters = clone(model), model.get_params()
    unset = [k for k, value in parameters.items() if k.endswith("random_state") and value is None]
    with seeded(seed) as stream:
        model.set_params(**dict(zip(unset, stream.new_seeds(len(unset)))))
    # Arrays are quicker, but a ColumnTransformer may pick columns by name.
    by_name = any(name.endswith("transformers") for name in parameters)
    return _fitted(frame, model, _classes_of(frame) if is_classifier(model) else None, by_name)


def _classes_of(frame: ModelFrame) -> tuple[Any, ...]:
    value, name = frame.response, frame.response_name
    classes = () if isinstance(value, Matrix) else as_factor(value).levels
    if len(classes) < 2 or not isinstance(value, Factor) and isinstance(classes[0], float):
        raise DataError(
            f"a classifier needs two or more classes, which {name} does not hold. "
            "Use a regressor, or make classes with cut() or a comparison."
        )
    plain = len(set(map(type, classes))) == 1 and isinstance(classes[0], (str, int))
    return classes if plain else tuple(map(label, classes))


def _features(frame: ModelFrame, matrix: np.ndarray, by_name: bool) -> Any:
    # A copy, since an estimator may be set to work in place.
    x = predictors(frame, matrix).copy()
    return pd.DataFrame(x, columns=predictor_names(frame), copy=False) if by_name else x


def _fitted(frame: ModelFrame, template: Any, classes: Any, by_name: bool) -> Estimator:
    from sklearn.base import clone

    model = clone(template)
    if classes is None:
        y = target = response_for(frame, GAUSSIAN).y.copy()
    else:
        codes = as_factor(frame.response).codes_in(tuple(map(label, classes)))
        y, target = codes.astype(float), np.array(classes)[codes]
    last_step = f"{model.steps[-1][0]}__" if hasattr(model, "steps") else ""
    options = {} if frame.weights is None else {f"{last_step}sample_weight": frame.weights}
    try:
        model.fit(_features(frame, frame.matrix, by_name), target, **options)
    except (ValueError, TypeError) as error:
        raise FitError(f"{type(model).__name__} could not be fitted: {error}") from error
    return Estimator(frame, model, y, classes, by_name)
