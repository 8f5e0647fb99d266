"""Any statsmodels model class as one of our models."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.core.costs import Cost, CostFunction, check_loss
from formulacv.core.model import Model
from formulacv.core.response import class_response, response_for
from formulacv.errors import ArgumentError, ArgumentTypeError, FitError
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.source import RowVector
from formulacv.formula.values import label
from formulacv.keywords import signature_of
from formulacv.linalg.families import GAUSSIAN, Family, family_of
from formulacv.linalg.least_squares import solve
from formulacv.models.statsmodels_design import carry_design

if TYPE_CHECKING:
    from statsmodels.base.wrapper import ResultsWrapper
    from statsmodels.iolib.summary import Summary

# The arguments with a value for each row that only the fit needs, not its predictions.
_PER_ROW = ("groups", "time", "weights", "var_weights", "freq_weights", "status", "entry", "strata")
# Thresholds, a baseline hazard or the groups' own effects stand for the intercept in these.
_WITHOUT_INTERCEPT = ("OrderedModel", "PHReg", "ConditionalLogit", "ConditionalPoisson")


def is_statsmodels_class(model: object) -> bool:
    kind = model.func if isinstance(model, partial) else model
    return any(base.__module__.startswith("statsmodels.") for base in getattr(kind, "__mro__", ()))


@dataclass(frozen=True, eq=False)
class Specification:
    """A model class, the keywords of its constructor, and those of its `fit`."""

    kind: type
    keywords: dict[str, Any]
    fit_options: dict[str, Any]

    @classmethod
    def read(cls, frame: ModelFrame, model: Any, fit_options: dict[str, Any]) -> "Specification":
        kind: Any = model.func if isinstance(model, partial) else model
        keywords = dict(model.keywords) if isinstance(model, partial) else {}
        if getattr(model, "args", ()):
            raise ArgumentError(
                "the formula gives the model its data, so partial takes keywords only."
            )
        source = frame.source
        for name, value in keywords.items():
            if name in _PER_ROW and not isinstance(value, str):
                keywords[name] = RowVector(source.per_row(value, name), source, f"{name}=")
            elif name in ("offset", "exposure") or np.shape(value)[:1] == (len(source.index),):
                raise ArgumentError(
                    f"{name}= has a value for each row, which new rows would lack. For an offset "
                    "or exposure, write + offset(log(x)) in the formula."
                )
        if fit_options.get("cov_kwds"):
            raise ArgumentError(
                "cov_kwds cannot follow the rows into folds or resamples. Leave it out, and pass "
                "cluster= to boot_fit or groups= to cv."
            )
        specification = cls(kind, keywords, fit_options)
        if specification.is_a("TimeSeriesModel"):
            raise ArgumentTypeError(
                f"{kind.__name__} reads its rows as one series, so they cannot be folded or drawn "
                "one by one. Fit it inside a statistic for tsboot."
            )
        return specification

    def is_a(self, *names: str) -> bool:
        return any(base.__name__ in names for base in self.kind.__mro__)

    def takes(self, argument: str) -> bool:
        return argument in signature_of(self.kind).parameters

    @property
    def family(self) -> Family | None:
        if self.is_a("MultinomialModel", "OrderedModel"):
            return None
        if self.is_a("BinaryModel", "ConditionalLogit"):
            return family_of("binomial", "probit" if self.is_a("Probit") else None)
        if self.is_a("CountModel"):
            return family_of("poisson")
        return family_of(self.keywords["family"]) if "family" in self.keywords else GAUSSIAN

    def arguments_for(self, frame: ModelFrame, weights: np.ndarray | None) -> dict[str, Any]:
        """The constructor's keywords, with the values of this frame's rows."""
        arguments: dict[str, Any] = {}
        for name, given in self.keywords.items():
            if name not in _PER_ROW:
                # A fit may write to an object that it is given, as GEE does to its cov_struct.
                arguments[name] = copy.deepcopy(given)
                continue
            column = given if isinstance(given, str) else given.on(frame.source).values
            if name == "groups" and frame.drawn_clusters is not None:
                arguments[name] = frame.cluster_codes(column)
            else:
                arguments[name] = frame.per_row(column, name).to_numpy()
        for values, names in ((weights, ["var_weights", "weights"]), (frame.offset, ["offset"])):
            # statsmodels would accept, and ignore, an argument that it does not know.
            if values is not None and not any(map(self.takes, names)):
                raise ArgumentError(f"{self.kind.__name__} takes no {names[-1]}. Leave that out.")
            if values is not None:
                arguments[next(filter(self.takes, names))] = values
        return arguments


@dataclass(frozen=True, repr=False, eq=False)
class StatsmodelsEstimator(Model):
    """The result of `estimator` for a statsmodels class.

    Attributes
    ----------
    model : statsmodels result
        The fit to the design matrix, without any aliased column.
    """

    frame: ModelFrame
    model: "ResultsWrapper"
    _specification: Specification
    _columns: np.ndarray

    is_foreign = True

    @property
    def family(self) -> Family | None:
        return self._specification.family

    @property
    def description(self) -> str:
        return self._specification.kind.__name__

    @property
    def default_cost(self) -> str | CostFunction | Cost:
        if self._specification.is_a("QuantReg"):
            return check_loss(self._specification.fit_options.get("q", 0.5))
        return super().default_cost

    def refit(self, frame: ModelFrame) -> "StatsmodelsEstimator":
        return fit_statsmodels(frame, self._specification)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        predicted = self.response_at(self.flat_params, rows)
        if self.family is not None:
            return predicted
        return np.column_stack([predicted.argmax(axis=1), predicted])

    @property
    def flat_params(self) -> np.ndarray:
        """statsmodels' parameters, in the order of `vcov`."""
        return np.ravel(np.asarray(self.model.params), order="F")

    def response_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        """The means, or each class's probability, at any `flat_params`."""
        offset = {} if rows.offset is None else {"offset": rows.offset}
        shaped = params.reshape(np.shape(self.model.params), order="F")
        try:
            predicted = np.asarray(
                self.model.model.predict(shaped, rows.matrix[:, self._columns], **offset), float
            )
        except (TypeError, ValueError, NotImplementedError) as error:
            raise ArgumentTypeError(
                f"statsmodels' {self.description} does not predict a response from the formula's "
                "columns alone, so it has no held-out error. Use coef, summary or boot_fit."
            ) from error
        if self.family is not None:
            return predicted
        chances = np.zeros((len(predicted), len(self.classes or ())))
        chances[:, np.unique(self.y).astype(np.intp)] = predicted
        return chances

    def coef(self) -> pd.Series | pd.DataFrame:
        """statsmodels' parameters under R's names, with NaN for an aliased column."""
        params, names = self.model.params, self.frame.design.names
        if isinstance(params, np.ndarray):
            params = pd.Series(params, [names[column] for column in self._columns])
        if params.ndim == 2:  # a column for each class but the first
            present = np.array(self.classes)[np.unique(self.y).astype(int)]
            params = params.set_axis(present[1:], axis=1)
        if self._specification.is_a(*_WITHOUT_INTERCEPT):
            names = [name for name in names if name != "(Intercept)"]
        if len(self._columns) < len(names):
            return params.reindex(list(dict.fromkeys([*names, *params.index])))
        return params.copy()

    def vcov(self) -> pd.DataFrame:
        """statsmodels' covariance of the parameters."""
        return self.model.cov_params()

    @property
    def has_true_likelihood(self) -> bool:
        return self._specification.is_a("WLS", "DiscreteModel", "GenericLikelihoodModel")

    def logLik(self) -> float:
        """statsmodels' log-likelihood, for least squares and for models of classes or counts."""
        if not self.has_true_likelihood:
            raise ArgumentTypeError(
                f"{self.description} has no likelihood on R's scale. Judge it with cv(), or see "
                "statsmodels' own result, fit.model."
            )
        return float(self.model.llf)

    @property
    def parameters(self) -> int:
        return int(np.size(self.model.params)) + self._specification.is_a("WLS")  # and a variance

    def summary(self) -> "Summary":
        """statsmodels' own summary."""
        return self.model.summary()


def fit_statsmodels(frame: ModelFrame, specification: Specification) -> StatsmodelsEstimator:
    family, kind = specification.family, specification.kind
    response = class_response(frame) if family is None else response_for(frame, family)
    # As in R, the later of two collinear columns is left out; statsmodels would share the effect.
    columns = solve(frame.matrix, response.y, response.weights).kept
    if specification.is_a(*_WITHOUT_INTERCEPT):
        columns = columns[frame.design.assign[columns] > 0]
    narrowed = frame.with_columns(columns)
    x = pd.DataFrame(narrowed.matrix, columns=narrowed.design.names)
    y = pd.Series(response.y, name=frame.response_name, copy=True)
    if family is None:  # so that statsmodels' printouts name the classes
        names = [label(each) for each in response.classes or ()]
        classes = pd.Categorical.from_codes(response.y.astype(int), names, ordered=True)
        y = pd.Series(classes.remove_unused_categories(), name=frame.response_name)
    arguments = specification.arguments_for(frame, response.weights)
    try:
        model = kind(y, x, **arguments)
        quiet = {"disp": False} if "disp" in signature_of(model.fit).parameters else {}
        result = model.fit(**quiet | specification.fit_options)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise FitError(f"{kind.__name__} could not be fitted: {error}") from error
    carry_design(model, narrowed)
    return StatsmodelsEstimator(frame, result, specification, columns)
