"""What linear and quadratic discriminants share: normal classes, priors and leaving one out.

Leaving out a row, whose residual from its class's mean is e, moves that mean away from it, so that
its residual grows to c e, where c = n / (n - 1) for a class of n rows. It also takes c e e' from
the cross-products S of the residuals. By Sherman and Morrison's formula, the new inverse of S
follows from the old and from one number, h = c e' inv(S) e, which is like a leverage; and the
determinant of S shrinks to 1 - h of what it was. So one fit gives every left-out posterior.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from formulacv.arguments import choice, shown
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.core.prediction import Predictions, class_labels, probabilities
from formulacv.core.predictors import predictor_names, predictors
from formulacv.core.response import Response
from formulacv.core.shortcuts import PredictionShortcut
from formulacv.errors import ArgumentError, FitError, listing
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.transforms import Stability
from formulacv.formula.values import label
from formulacv.models.candidates import rows_to_predict
from formulacv.models.classifier import (
    counted_classes,
    in_one_row,
    posterior_outputs,
    refuse_other_inputs,
)
from formulacv.results import Report, Result, Table
from formulacv.rng.stream import current_stream, seeded
from formulacv.rng.ties import winners
from formulacv.user_data import Data

# A probability for each class, in their order or by name.
Prior: TypeAlias = Sequence[float] | np.ndarray | pd.Series | Mapping[Hashable, float] | None

_NEAR_TIE = 1e-5  # as in MASS, posteriors tie if they differ by this share of the highest
_LEAST_LEFT = 1e-8  # of the determinant, below which a row holds all of some variation


class Groups(NamedTuple):
    """A frame's rows by class. `residuals`, from the class's `means`, is predictors x rows."""

    response: Response
    codes: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    residuals: np.ndarray

    @classmethod
    def of(cls, frame: ModelFrame, caller: str, earlier: Model | None) -> Groups:
        refuse_other_inputs(frame, caller)
        response, counts = counted_classes(frame, earlier)
        codes = response.y.astype(np.intp)
        members = (codes == np.arange(len(counts))[:, None]).astype(float)
        residuals = predictors(frame, frame.matrix).T.copy()
        means = members @ residuals.T / counts[:, None]
        residuals -= means.T @ members
        return cls(response, codes, counts, means, residuals)


def read_prior(prior: Prior, classes: tuple[Hashable, ...]) -> np.ndarray:
    """A user's prior, in the order of the classes."""
    if isinstance(prior, (Mapping, pd.Series)):
        by_name = {label(name): chance for name, chance in prior.items()}
        if by_name.keys() == set(map(label, classes)):
            prior = [by_name[label(each)] for each in classes]
        elif isinstance(prior, Mapping) or not isinstance(prior.index, pd.RangeIndex):
            raise ArgumentError(
                f"prior names {listing(by_name)}, but the classes are {listing(classes)}."
            )
    chances = np.asarray(prior)
    fits = chances.shape == (len(classes),) and chances.dtype.kind in "fiu"
    if not (fits and chances.min() >= 0 and abs(chances.sum() - 1) < 5e-6):
        raise ArgumentError(
            f"prior must be {len(classes)} probabilities that sum to 1, one for each of "
            f"{listing(classes)}, not {shown(prior)}."
        )
    return chances.astype(float)


@dataclass(frozen=True, repr=False, eq=False)
class Discriminant(Model):
    """A classifier that takes each class's predictors to be jointly normal about its `means`."""

    frame: ModelFrame
    _groups: Groups
    _given_prior: Prior

    family, settings, has_probabilities = None, ("prior",), True
    # The standard deviation at which a combination of standardised predictors counts as constant.
    _tolerance: ClassVar[float]

    def __post_init__(self) -> None:
        if self._given_prior is not None:  # a checked copy, which follows the classes by name
            vars(self)["_given_prior"] = dict(zip(self.classes or (), self._chances()))

    @classmethod
    @abstractmethod
    def of(cls, frame: ModelFrame, prior: Prior, earlier: Model | None = None) -> Discriminant: ...

    def refit(self, frame: ModelFrame) -> Discriminant:
        return self.of(frame, self._given_prior, self)

    @abstractmethod
    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        """Classes x rows, up to a constant for each row."""

    @abstractmethod
    def _left_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`_log_densities` of some own rows, each from a fit without it, and each one's 1 - h."""

    @property
    @abstractmethod
    def _least_eigenvalue(self) -> float:
        """Of any matrix of correlations within classes."""

    @property
    def response(self) -> Response:
        return self._groups.response

    def _chances(self) -> np.ndarray:
        if self._given_prior is None:
            return self._groups.counts / self.frame.n
        return read_prior(self._given_prior, self.classes or ())

    def _outputs(self, log_densities: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            log_densities += np.log(self._chances())[:, None]
            return posterior_outputs(log_densities)

    @property
    def prior(self) -> pd.Series:
        """The probability of each class: as given, or else its share of the rows."""
        return pd.Series(self._chances(), list(self.classes or ()), name="prior")

    @property
    def counts(self) -> pd.Series:
        """The number of rows in each class."""
        return pd.Series(self._groups.counts.copy(), list(self.classes or ()), name="rows")

    @property
    def means(self) -> pd.DataFrame:
        """Each class's mean of each predictor."""
        names = predictor_names(self.frame)
        return pd.DataFrame(self._groups.means.copy(), list(self.classes or ()), names)

    def with_settings(self, **changes: Prior) -> Self:
        return super().with_settings(_given_prior=changes["prior"])

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self._outputs(self._log_densities(predictors(self.frame, rows.matrix)))

    def break_ties(self, outputs: np.ndarray) -> np.ndarray:
        chances = np.ascontiguousarray(outputs[:, 0, 1:].T)
        # Only a row with two posteriors as close as this can draw.
        gaps = (np.abs(chances[:k] - chances[k]).min(axis=0) for k in range(1, len(chances)))
        close = np.flatnonzero(np.any([gap <= _NEAR_TIE for gap in gaps], axis=0))
        if len(close):
            outputs, near = outputs.copy(), chances.T[close]
            outputs[close, 0, 0] = winners(current_stream(), near, _NEAR_TIE * near.max(axis=1))
        return outputs

    def predict(  # type: ignore[override]
        self,
        newdata: Data | None = None,
        type: str = "class",
        threshold: float = 0.5,
        *,
        prior: Prior = None,
        seed: int | None = None,
    ) -> Predictions:
        """Predict the rows used or new ones, with NaN for an incomplete row.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
        type : {"class", "posterior", "response"}
            "posterior" gives each class's probability, and "response" the second's of two.
        threshold : float
            The posterior above which ``type="class"`` gives the second of two classes.
        prior : list or dict, optional
            In place of the fit's.
        seed : int, optional
            Break ties by a private stream with this seed.

        Returns
        -------
        pandas.Series or pandas.DataFrame
        """
        fit = self if prior is None else replace(self, _given_prior=prior)
        with seeded(seed):
            rows, index = rows_to_predict(self.frame, newdata)
            return fit._predictions(fit.outputs, rows, index, type=type, threshold=threshold)

    def prediction_shortcut(self, plan: Plan) -> PredictionShortcut | None:
        # Discriminants are the same for any columns of one span.
        suits = plan.leaves_one_out and self.frame.stability is not Stability.LEARNED
        return _LeftOut(self, plan) if suits else None

    def left_out(self) -> LeftOutPosteriors:
        """What ``CV=True`` gives: each row's posterior from the others, under this fit's prior."""
        with np.errstate(all="ignore"):
            log_densities, left = self._left_out(np.arange(self.frame.n))
        if not left.min() > _LEAST_LEFT:
            row = int((left > _LEAST_LEFT).argmin())
            raise FitError(
                f"without row {self.frame.index[row]}, the class "
                f"{(self.classes or ())[self._groups.codes[row]]!r} has too few rows, or some "
                "predictor no longer varies within classes. Merge or drop rare classes and levels."
            )
        return LeftOutPosteriors(self, self.break_ties(self._outputs(log_densities)))

    def _report(self) -> Report:
        return [
            *super()._report(),
            *("", "Prior probabilities of groups:", in_one_row(self.prior)),
            *("", "Group means:", Table(self.means, 7)),
        ]


class _LeftOut(PredictionShortcut):
    name = "rank-one updates"

    def __init__(self, model: Discriminant, plan: Plan) -> None:
        self._model, self._plan = model, plan
        self.block_size = max(2**18 // sum(model._groups.means.shape), 1)

    def predict(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        model, rows = self._model, self._plan.tests_of(block)
        with np.errstate(all="ignore"):
            log_densities, left = model._left_out(rows)
            if model._given_prior is None:  # a refit learns it again, with one row fewer
                counts = model._groups.counts
                log_densities += np.diag(np.log1p(-1 / counts)).take(model._groups.codes[rows], 1)
        # No eigenvalue shrinks by more than the determinant does, so these refits keep their rank.
        exact = (left > 1e-4) & (left * model._least_eigenvalue > max(model._tolerance**2, 1e-12))
        return model._outputs(log_densities), exact


@dataclass(frozen=True, repr=False, eq=False)
class LeftOutPosteriors(Result):
    """The result of `lda` or `qda` with ``CV=True``."""

    _fit: Discriminant
    _outputs: np.ndarray

    @property
    def class_(self) -> pd.Series:
        """Each row's class, as predicted from the other rows."""
        fit = self._fit
        return class_labels(fit.classes or (), self._outputs, 0.5, fit.frame.index, None)

    @property
    def posterior(self) -> pd.DataFrame:
        """Each row's probability of each class, from the other rows."""
        return probabilities(self._fit.classes or (), self._outputs, self._fit.frame.index, None)

    @property
    def error_rate(self) -> float:
        """The share of rows put in the wrong class."""
        return float(np.mean(self._outputs[:, 0, 0] != self._fit.y))

    def __getitem__(self, name: str) -> Predictions:
        """R's ``$class`` and ``$posterior``, since ``class`` cannot be an attribute."""
        is_class = choice("the name", name, ("class", "posterior")) == "class"
        return self.class_ if is_class else self.posterior

    def to_frame(self) -> pd.DataFrame:
        """Each row's predicted class and posteriors."""
        table = self.posterior
        table.insert(0, "class", self.class_.array, allow_duplicates=True)
        return table

    def _report(self) -> Report:
        return [
            f"Leave-one-out with a fixed prior: {self._fit.formula}",
            f"{self._fit.description}, {self._fit.frame.row_count()}",
            Table.of_figures({"Error rate": self.error_rate}),
        ]
