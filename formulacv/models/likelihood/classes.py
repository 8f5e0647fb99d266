"""What `multinom` and `polr` share: a likelihood of classes, whose weights may count cases."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.core.model import Model
from formulacv.core.prediction import Predictions
from formulacv.core.response import Response, class_response
from formulacv.errors import DataError, FitError, FitWarning, warn
from formulacv.formula.cases import case_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.values import label
from formulacv.inference.parametric import ParametricModel
from formulacv.linalg.least_squares import Solution, solve
from formulacv.linalg.newton import Maximum, Point, maximise
from formulacv.linalg.threads import threads_for
from formulacv.models.classifier import is_part_of
from formulacv.models.likelihood.likelihoods import Sample
from formulacv.results import Report, format_number, labels
from formulacv.user_data import Data

MOST_PARAMETERS = 1000
MOST_CASES = 5_000_000

_SEPARATION = (
    "separation: the predictors rule out a class for some rows, so some coefficients are really "
    "infinite and their standard errors mean nothing. Remove or merge the terms that do it, or "
    "merge rare classes."
)
_NO_CONVERGENCE = "the fit did not converge, so its estimates are unreliable. Try a simpler model."


class Classes(NamedTuple):
    """A frame's classes. `present` has the positions of those that its rows hold."""

    response: Response
    present: np.ndarray
    # Which columns are aliased, and how to make the others orthonormal.
    columns: Solution

    @classmethod
    def read(cls, frame: ModelFrame, earlier: Model | None = None) -> Self:
        """`earlier` is the fit, if any, that is being refitted to this frame."""
        response = class_response(frame)
        classes = response.classes or ()
        totals = np.bincount(response.y.astype(np.intp), frame.weights, len(classes))
        if np.count_nonzero(totals) < 2:
            raise FitError(f"{frame.response_name} needs two or more classes in the rows fitted.")
        # A fold need only predict, and gives a class that it lacks no probability. Anywhere else,
        # the coefficients would keep their names and change their meaning.
        if not frame.learned_alone:
            held = {each for each, total in zip(classes, totals) if total}
            if earlier is not None and is_part_of(frame, earlier.frame):
                classes = earlier.classes or ()
            for each in classes:
                if each not in held:
                    raise FitError(
                        f"the rows fitted hold no case of the class {label(each)!r}. Merge it with "
                        "another or leave it out; in boot_fit, pass the response as strata=."
                    )
        with threads_for(*frame.matrix.shape):
            columns = solve(frame.matrix, response.y, frame.weights)
        return cls(response, np.flatnonzero(totals), columns)

    def names(self) -> list[str]:
        return [label((self.response.classes or ())[k]) for k in self.present]

    def sample(self, frame: ModelFrame, x: np.ndarray) -> Sample:
        """The rows that have any weight, with `x` for their columns."""
        weights = np.ones(frame.n) if frame.weights is None else frame.weights
        used = slice(None) if weights.all() else weights > 0
        y = np.searchsorted(self.present, self.response.y[used])
        return Sample(
            x[used], y, weights[used], None if frame.offset is None else frame.offset[used]
        )

    def refuse_too_many(self, parameters: int) -> None:
        if parameters > MOST_PARAMETERS:
            raise DataError(
                f"{len(self.present):,} classes need {parameters:,} parameters, and the limit is "
                f"{MOST_PARAMETERS:,}. Merge classes or drop terms; for a number, use lm or glm."
            )


def climb(
    likelihood: Callable[[Sample], Callable[[np.ndarray], Point]],
    sample: Sample,
    start: np.ndarray,
    to_params: np.ndarray,
) -> Maximum:
    """The maximum on orthonormal columns, which `to_params` turns into that on the design's."""
    # The size of the weights should not decide when to stop.
    unit = sample.weights.mean()
    with threads_for(len(sample.y), len(start)):
        found = maximise(likelihood(sample._replace(weights=sample.weights / unit)), start)
    if found.runs_off or not found.converged:
        warn(_SEPARATION if found.runs_off else _NO_CONVERGENCE, FitWarning)
    return found._replace(
        params=to_params @ found.params,
        value=found.value * unit,
        covariance=to_params @ found.covariance @ to_params.T / unit,
    )


def whitener(frame: ModelFrame, columns: Solution) -> np.ndarray:
    """W such that the design times W is orthonormal, under weights whose mean is 1."""
    weights = frame.weights
    return columns.whitener * (1 if weights is None else np.sqrt(weights[weights > 0].mean()))


@dataclass(frozen=True, repr=False, eq=False)
class ClassModel(ParametricModel):
    """A model of each class's probability. `predict_at` gives those, as rows x classes."""

    frame: ModelFrame
    _classes: Classes
    _maximum: Maximum
    response: Response = field(init=False)

    family = None
    has_probabilities = True

    def __post_init__(self) -> None:
        vars(self)["response"] = self._classes.response

    @abstractmethod
    def _layout(self) -> tuple[list[str], np.ndarray]:
        """Each parameter's name, and the column of the design that it belongs to."""

    @abstractmethod
    def _probabilities(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        """Those of the classes that are present, as classes x rows."""

    @abstractmethod
    def _scores_of_used_rows(self) -> np.ndarray: ...

    @cached_property
    def params(self) -> np.ndarray:  # type: ignore[override]
        columns = self._layout()[1]
        is_kept = np.zeros(self.frame.matrix.shape[1], dtype=bool)
        is_kept[self._classes.columns.kept] = True
        params = np.full(len(columns), np.nan)
        params[is_kept[columns]] = self._maximum.params
        return params

    @property
    def coefficients(self) -> pd.Series:
        """Every parameter, under the name that it has in `vcov`."""
        (names, columns), params = self._layout(), self.params.copy()
        if lost := self.frame.unidentified:  # a resample has changed their meaning
            params[[self.frame.design.names[column] in lost for column in columns]] = np.nan
        return pd.Series(params, labels(names), copy=False)

    def estimates(self) -> pd.Series:
        return self.coefficients

    def scores(self) -> np.ndarray:
        scores = np.zeros((self.frame.n, self.rank))
        scores[self.used] = self._scores_of_used_rows()
        return scores

    def bread(self) -> np.ndarray:
        return self._maximum.covariance.copy()

    def own_covariance(self) -> np.ndarray:
        return self.bread()

    def logLik(self) -> float:
        """The log-likelihood."""
        return float(self._maximum.value)

    @property
    def deviance(self) -> float:
        """Minus twice the log-likelihood."""
        return -2 * self.logLik()

    @property
    def converged(self) -> bool:
        """Whether the likelihood has a maximum, and the fit found it."""
        return self._maximum.converged and not self._maximum.runs_off

    def BIC(self) -> float:
        """Schwarz's criterion; as in R, the sample's size is the sum of the weights."""
        size = self.frame.n if self.frame.weights is None else self.frame.weights.sum()
        return self.deviance + float(np.log(size)) * self.parameters

    # Weights that count cases.

    @cached_property
    def _counts(self) -> np.ndarray | None:
        """How many cases each row stands for, if the weights are whole and some exceed 1."""
        weights = self.frame.weights
        are_counts = weights is not None and weights.max() > 1 and (weights % 1 == 0).all()
        return weights.astype(np.int64) if weights is not None and are_counts else None

    @property
    def nobs(self) -> int:
        """The number of cases."""
        return super().nobs if self._counts is None else int(self._counts.sum())

    def by_case(self) -> Model:
        if self._counts is None:
            return self
        if self.nobs > MOST_CASES:
            raise DataError(
                f"whole weights count cases, and {self.nobs:,} are too many to take one by one "
                f"(the limit is {MOST_CASES:,}). If they are sampling weights, divide them by "
                "their mean."
            )
        frame = case_frame(self.frame, self._counts)
        return replace(self, frame=frame, _classes=Classes.read(frame))

    def robust_covariance(self, kind: str, clusters: np.ndarray | None) -> np.ndarray:
        if self._counts is None:
            return super().robust_covariance(kind, clusters)
        assert isinstance(cases := self.by_case(), ClassModel)
        of_cases = None if clusters is None else clusters.repeat(self._counts[self.used])
        return cases.robust_covariance(kind, of_cases)

    # Predictions.

    def predict_at(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        chances = np.zeros((len(self.classes or ()), len(rows.matrix)))
        chances[self._classes.present] = self._probabilities(params, rows)
        return chances.T

    def inestimable(self, rows: Rows) -> np.ndarray:
        return self._classes.columns.inestimable(rows.matrix)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        chances = self._linear_predictors(rows)[:, 0]
        likeliest = np.where(np.isnan(chances[:, 0]), np.nan, chances.argmax(axis=1))
        return np.column_stack([likeliest, chances])

    def predict(  # type: ignore[override]
        self, newdata: Data | None = None, type: str = "class", threshold: float = 0.5
    ) -> Predictions:
        """The likeliest class or, with ``type="probs"``, each class's probability.

        As in R, "probs" gives only the second of two classes; "prob" always gives them all.
        """
        kind = choice("type", type, ("class", "probs", "prob", "response"))
        return Model.predict(self, newdata, "response" if kind == "probs" else kind, threshold)

    def fitted(self) -> Predictions:  # type: ignore[override]
        """The fitted probabilities."""
        return self.predict(type="probs")

    def residuals(self) -> Predictions:  # type: ignore[override]
        """Whether each row is in each class, less its fitted probability."""
        observed = self.y[:, None] == np.arange(len(self.classes or ()))
        return (observed[:, 1] if observed.shape[1] == 2 else observed) - self.fitted()

    def heading(self) -> Report:
        title, rows = super().heading()
        return [title, rows if self._counts is None else f"{self.nobs:,} cases in {rows}"]

    def closing_lines(self) -> Report:
        lines: Report = []
        if self._maximum.runs_off:
            lines.append("Separation: some coefficients are really infinite")
        elif not self.converged:
            lines.append("The fit did not converge")
        figures = {"Residual deviance": self.deviance, "AIC": self.AIC()}
        return [*lines, "", *(f"{name}: {format_number(x, 7)}" for name, x in figures.items())]
