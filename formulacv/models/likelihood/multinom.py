"""`multinom`: the multinomial logit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError
from formulacv.formula.building import model_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.limits import within_memory
from formulacv.inference.clustering import Clusters
from formulacv.inference.covariance import Vcov, taking_options
from formulacv.inference.summary import Summary
from formulacv.keywords import explained
from formulacv.models.likelihood.classes import Classes, ClassModel, climb, whitener
from formulacv.models.likelihood.likelihoods import MultinomialLikelihood, softmax
from formulacv.results import Report, Table, labels
from formulacv.user_data import Data, PerRow


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MultinomialSummary(Summary):
    """The summary of a `multinom` fit. `to_frame()` has the tests."""

    _estimates: pd.Series | pd.DataFrame
    _errors: pd.Series | pd.DataFrame

    @property
    def coefficients(self) -> pd.Series | pd.DataFrame:
        """The estimates, with a row for each class but the first."""
        return self._estimates.copy()

    @property
    def standard_errors(self) -> pd.Series | pd.DataFrame:
        """Their standard errors, in the same layout."""
        return self._errors.copy()


@dataclass(frozen=True, repr=False, eq=False)
class MultinomialModel(ClassModel):
    """The result of `multinom`."""

    description, df_tests = "multinomial logit", np.inf

    def refit(self, frame: ModelFrame) -> MultinomialModel:
        return _fitted(frame, Classes.read(frame, self))

    def _layout(self) -> tuple[list[str], np.ndarray]:
        later, names = self._classes.names()[1:], self.frame.design.names
        crossed = [f"{each}:{name}" for each in later for name in names]
        return crossed if len(later) > 1 else names, np.arange(len(crossed)) % len(names)

    def _probabilities(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        return softmax(rows.linear_predictor(params.reshape(-1, rows.matrix.shape[1]).T).T)

    def _scores_of_used_rows(self) -> np.ndarray:
        x = self.frame.matrix[:, self._classes.columns.kept]
        likelihood = MultinomialLikelihood(self._classes.sample(self.frame, x))
        return likelihood.scores(self._maximum.params)

    def _by_class(self, values: np.ndarray) -> pd.Series | pd.DataFrame:
        later, names = self._classes.names()[1:], labels(self.frame.design.names)
        if len(later) == 1:
            return pd.Series(values, names)
        return pd.DataFrame(values.reshape(len(later), -1), labels(later), names)

    def coef(self) -> pd.Series | pd.DataFrame:
        """A row for each class but the first; as in R, a Series if there are only two."""
        return self._by_class(self._blanked(self.params))

    @taking_options
    def summary(
        self,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        **options: Any,
    ) -> MultinomialSummary:
        """The coefficients with their tests; see the function `summary`."""
        spread = self.covariance(type, cluster, vcov, **options)
        errors = self._by_class(self._blanked(spread.errors()))
        return MultinomialSummary(
            **self.summary_fields(spread), _estimates=self.coef(), _errors=errors
        )

    def heading(self) -> Report:
        title, rows = super().heading()
        return [title, f"log odds against {self._classes.names()[0]!r}, {rows}"]

    def _report(self) -> Report:
        table = pd.DataFrame(
            self._blanked(self.params).reshape(-1, self.frame.matrix.shape[1]),
            self._classes.names()[1:],
            self.frame.design.names,
        )
        return [*self.heading(), Table(table, missing="NA"), *self.closing_lines()]


@within_memory
def _fitted(frame: ModelFrame, classes: Classes) -> MultinomialModel:
    if frame.offset is not None and len(classes.response.classes or ()) > 2:
        raise ArgumentError(
            "one offset cannot serve three or more classes. Make it a predictor instead."
        )
    if not classes.columns.rank:
        raise ArgumentError(f"{frame.formula.text} has no coefficients. Add a term.")
    later = len(classes.present) - 1
    classes.refuse_too_many(later * classes.columns.rank)
    rotation = whitener(frame, classes.columns)
    sample = classes.sample(frame, frame.matrix @ rotation)
    # Start as near as the columns allow to every row having the classes' overall shares.
    totals, weights = np.bincount(sample.y, sample.weights), sample.weights / sample.weights.mean()
    start = np.outer(np.log(totals[1:] / totals[0]), weights @ sample.x)
    if sample.offset is not None:
        start -= (weights * sample.offset) @ sample.x
    to_params = np.kron(np.eye(later), rotation[classes.columns.kept])
    found = climb(MultinomialLikelihood, sample, start.ravel(), to_params)
    return MultinomialModel(frame, classes, found)


@explained
def multinom(
    formula: str,
    data: Data | None = None,
    weights: PerRow | None = None,
    subset: PerRow | None = None,
    *,
    trace: bool = False,
    Hess: bool = True,
    maxit: int | None = None,
) -> MultinomialModel:
    """Fit a multinomial logit, as ``multinom`` of R's nnet package does.

    Parameters
    ----------
    formula, data, subset
        As in `lm`. Each distinct value of the response is a class, and the first is the base.
    weights : str or vector, optional
        Whole numbers count the cases in each row. Any others are sampling weights.
    trace, Hess, maxit
        Accepted so that R's calls run. The fit is silent, keeps its Hessian and runs to the end.

    Returns
    -------
    MultinomialModel

    Examples
    --------
    >>> coef(multinom("ShelveLoc ~ Sales", load_data("Carseats"))).round(3)
            (Intercept)  Sales
    Good         -6.753  0.849
    Medium       -1.355  0.340
    """
    frame = model_frame(formula, data, subset=subset, weights=weights)
    return _fitted(frame, Classes.read(frame))
