"""A user's `statistic(fit)`, on the model of each replicate."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.bootstrap.refits import PairsRefits, Refits, inestimable
from formulacv.bootstrap.replicates import Statistic
from formulacv.bootstrap.signatures import positional_room
from formulacv.errors import ArgumentError, ArgumentTypeError, FitError, gathering_warnings
from formulacv.linalg.irls import Estimate
from formulacv.models.linear.model import LinearModel


class Derived(Statistic):
    """A function of the fitted model, under the resampling of `refits`."""

    def __init__(self, function: Callable[[LinearModel], Any], refits: Refits) -> None:
        if not callable(function) or not positional_room(function):
            raise ArgumentTypeError(
                "statistic must be a function of the fitted model, such as "
                f"lambda fit: coef(fit).iloc[1], not {shown(function)}."
            )
        self.function, self.refits = function, refits
        self.n, self.block, self.most_omissions = refits.n, refits.block, refits.most_omissions

    def prepared(self, draws: Iterable[Any]) -> Iterable[Any]:
        """Each replicate, with its coefficients if the batched fit can vouch for them."""
        refits = self.refits
        block = refits.read(draws)
        if refits.problem is not refits.model.problem:
            return ((replicate, None) for replicate in block)
        coefficients, exact, _ = refits.batch(block)
        return ((r, c if known else None) for r, c, known in zip(block, coefficients, exact))

    def __call__(self, draw: Any) -> Any:
        (replicate, coefficients), refits, model = draw, self.refits, self.refits.model
        problem, trials = refits.problem_of(replicate, model.problem), model.response.trials
        if isinstance(refits, PairsRefits):
            rows = refits.rows_of(replicate)
            frame, trials = (
                model.frame.resampled(rows, False),
                None if trials is None else trials[rows],
            )
        else:
            frame = copy.copy(model.frame)
            frame.response = problem.y
        blank = None
        if coefficients is None:
            estimate = refits.checked(problem)
            if estimate.solution.rank < model.rank:
                # Columns that were aliased all along change no coefficient's meaning.
                reduced = refits.refit(refits.problem_of(replicate, refits.problem)).solution
                blank = refits.widened(inestimable(reduced)[None, :])[0] != 0
        else:
            estimate = _deferred_estimate(coefficients, lambda: refits.refit(problem))
        response = model.response._replace(y=problem.y, weights=problem.weights, trials=trials)
        simulated = not isinstance(refits, PairsRefits)
        clustered = not simulated and refits.units.clusters is not None
        return self.function(
            ReplicateModel(
                frame, model.is_lm, response, problem, estimate, blank, simulated, clustered
            )
        )


@dataclass(frozen=True, repr=False, eq=False)
class ReplicateModel(LinearModel):
    """The model of one replicate. A coefficient whose meaning has changed is NaN."""

    blank: np.ndarray | None
    simulated: bool
    of_clusters: bool

    @property
    def coefficients(self) -> pd.Series:
        coefficients = super().coefficients
        return coefficients if self.blank is None else coefficients.mask(self.blank)

    def vcov(self, type: str = "const", cluster: Any = None) -> pd.DataFrame:
        matrix = super().vcov(type, cluster)
        return matrix if self.blank is None else matrix.mask(self.blank | self.blank[:, None])

    def predict(self, newdata: Any = None, *arguments: Any, **options: Any) -> Any:
        if self.blank is None or newdata is None:
            return super().predict(newdata, *arguments, **options)
        with gathering_warnings():
            predictions = super().predict(newdata, *arguments, **options)
        unknown = self.estimate.solution.inestimable(self.frame.new_rows(newdata)[0].matrix)
        return predictions.mask(pd.Series(unknown, predictions.index), axis=0)

    def to_statsmodels(self) -> Any:
        if self.blank is not None:
            raise FitError("the resample lost a level or a column.")
        return super().to_statsmodels()

    def cluster_labels(self, cluster: Any) -> pd.Series:
        labels = super().cluster_labels(cluster)
        if not self.of_clusters:
            return labels
        # A cluster drawn twice is two clusters.
        copies = pd.Series(self.frame.rows).groupby(self.frame.rows).cumcount().to_numpy()
        return pd.Series(pd.factorize(labels)[0] * self.frame.n + copies)

    @property
    def data(self) -> pd.DataFrame:
        data = super().data
        # The original response would pass for the simulated one.
        names = self.frame.formula.response.column_names() if self.frame.formula.response else []
        return data.drop(columns=names, errors="ignore") if self.simulated else data

    def update(self, formula: str | None = None, **changes: Any) -> LinearModel:
        if self.simulated:
            raise ArgumentError('update() cannot refit a simulated response. Use method="pairs".')
        return super().update(formula, **changes)


class _Deferred:
    """An object of which some attributes are known; asking for any other computes the real one."""

    def __init__(self, real: Callable[[], Any], **known: Any) -> None:
        self.__dict__.update(known, _real=real)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._real(), name)


def _deferred_estimate(coefficients: np.ndarray, refit: Callable[[], Estimate]) -> Any:
    """An estimate of full rank. Most statistics need only its coefficients, and so no refit."""
    whole = cache(refit)
    known = {"coefficients": coefficients, "rank": len(coefficients), "dependencies": None}
    return _Deferred(whole, solution=_Deferred(lambda: whole().solution, **known))
