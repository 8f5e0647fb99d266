"""`polr`: the ordered logit, the ordered probit and their kin."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.errors import ArgumentError, DataError, FitError, listing
from formulacv.formula.building import model_frame
from formulacv.formula.expressions import Call
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.limits import within_memory
from formulacv.formula.values import Factor, collation_key
from formulacv.inference.clustering import Clusters
from formulacv.inference.covariance import Covariance, Parm, Vcov, critical_value, taking_options
from formulacv.keywords import explained
from formulacv.linalg.newton import Point, maximise
from formulacv.models.likelihood.classes import Classes, ClassModel, climb, whitener
from formulacv.models.likelihood.likelihoods import OrderedLikelihood, laws
from formulacv.results import Report, Table
from formulacv.user_data import Data, PerRow

_MOST_PROFILE_STEPS = 30


@dataclass(frozen=True, repr=False, eq=False)
class OrdinalModel(ClassModel):
    """The result of `polr`.

    Attributes
    ----------
    method : str
    """

    method: str

    settings = ("method",)

    @property
    def description(self) -> str:
        return f"ordered {'logit' if self.method == 'logistic' else self.method}"

    def refit(self, frame: ModelFrame) -> OrdinalModel:
        return _fitted(frame, Classes.read(frame, self), self.method)

    @property
    def _width(self) -> int:
        """The number of slopes."""
        return self.frame.matrix.shape[1] - 1

    def _layout(self) -> tuple[list[str], np.ndarray]:
        cuts = [f"{below}|{above}" for below, above in pairwise(self._classes.names())]
        # The cut points stand in for the intercept.
        columns = [*range(1, self._width + 1), *[0] * len(cuts)]
        return [*self.frame.design.names[1:], *cuts], np.array(columns)

    def coef(self) -> pd.Series:
        """The slopes. A positive one moves probability to the higher classes."""
        return self.coefficients.iloc[: self._width]

    @property
    def zeta(self) -> pd.Series:
        """The cut points between the classes."""
        return self.coefficients.iloc[self._width :]

    def _probabilities(self, params: np.ndarray, rows: Rows) -> np.ndarray:
        eta = rows.linear_predictor(np.append(0, params[: self._width]))
        below = laws()[self.method].cdf(params[self._width :, None] - eta)
        return np.diff(below, axis=0, prepend=0, append=1)

    def _likelihood(self) -> OrderedLikelihood:
        x = self.frame.matrix[:, self._classes.columns.kept[1:]]
        return OrderedLikelihood(self._classes.sample(self.frame, x), laws()[self.method])

    def _scores_of_used_rows(self) -> np.ndarray:
        return self._likelihood().scores(self._maximum.params)

    @taking_options
    def confint(
        self,
        parm: Parm = None,
        level: float = 0.95,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Intervals for the slopes, or for any cut points that `parm` names."""
        chosen: Parm = list(range(self._width)) if parm is None else parm
        return super().confint(chosen, level, type, cluster, vcov, **options)

    def confidence_limits(self, chosen: list[int], level: float, spread: Covariance) -> np.ndarray:
        """As in R, these are profile intervals, unless the errors are robust."""
        limits = super().confidence_limits(chosen, level, spread)
        if spread.source:
            return limits
        likelihood, cutoff = self._likelihood(), critical_value(np.inf, level)
        for ends, position in zip(limits, chosen):
            if not np.isnan(ends[0]):
                held = int(np.searchsorted(self.estimated, position))
                ends[:] = [self._profiled(likelihood, held, side * cutoff) for side in (-1, 1)]
        return limits

    def _profiled(self, likelihood: OrderedLikelihood, held: int, root: float) -> float:
        """The value of one parameter at which the signed root of the deviance's rise is `root`."""
        best, others = self._maximum, np.arange(self.rank) != held
        errors = np.sqrt(best.covariance.diagonal())
        # Move the held parameter by standard errors, and the others as they move with it.
        ray, scale = best.covariance[held] / errors[held], errors[others]

        def along(distance: float, free: np.ndarray) -> np.ndarray:
            params = best.params + distance * ray
            params[others] += free * scale
            return params

        def given(distance: float, free: np.ndarray) -> Point:
            value, gradient, information = likelihood(along(distance, free))
            information = information[others][:, others] * np.outer(scale, scale)
            return Point(value, gradient[others] * scale, information)

        distance, reached, free = root, 0.0, np.zeros(self.rank - 1)
        for _ in range(_MOST_PROFILE_STEPS):
            try:
                found = maximise(partial(given, distance), free)
            except FitError:  # so far out that cut points cross
                distance = (distance + reached) / 2
                continue
            reached, free = distance, found.params
            with np.errstate(all="ignore"):
                height = np.sqrt(2 * (best.value - found.value))
                slope = -(likelihood(along(distance, free)).gradient @ ray) / height
                distance += (abs(root) - height) / slope
            if abs(distance - reached) < 1e-4:
                return float(along(distance, free)[held])
        return np.nan

    def _report(self) -> Report:
        parts = {"Coefficients": self.coef(), "Intercepts": self.zeta}
        tables = [Table(x.to_frame(name), missing="NA") for name, x in parts.items() if len(x)]
        return [*self.heading(), *tables, *self.closing_lines()]


@within_memory
def _fitted(frame: ModelFrame, classes: Classes, method: str) -> OrdinalModel:
    law = laws()[choice("method", method, laws(), {"logit": "Write 'logistic'."})]
    if not frame.formula.intercept:
        raise ArgumentError("the cut points are polr's intercepts. Leave out the - 1 or + 0.")
    _refuse_a_guessed_order(frame)
    if len(classes.present) < 3 and not frame.learned_alone:
        raise DataError(
            f"polr needs three or more classes, but {frame.response_name} has two. "
            "Use glm with family='binomial'."
        )
    width, cuts = classes.columns.rank - 1, len(classes.present) - 1
    classes.refuse_too_many(width + cuts)
    # After the first, the orthonormal columns are centred, which shifts every cut point alike.
    rotation = whitener(frame, classes.columns)[:, 1:]
    sample = classes.sample(frame, frame.matrix @ rotation)
    to_params = np.eye(width + cuts)
    to_params[:width, :width] = rotation[classes.columns.kept[1:]]
    to_params[width:, :width] = -rotation[0]
    totals = np.bincount(sample.y, sample.weights).cumsum()
    start = np.append(np.zeros(width), law.quantile(totals[:-1] / totals[-1]))
    if sample.offset is not None:  # cancel as much of it as the columns can
        weights = sample.weights / sample.weights.mean()
        start[:width] -= (weights * sample.offset) @ sample.x
        start[width:] += np.mean(weights * sample.offset)
    found = climb(partial(OrderedLikelihood, law=law), sample, start, to_params)
    return OrdinalModel(frame, classes, found, method)


def _refuse_a_guessed_order(frame: ModelFrame) -> None:
    """Refuse words that are in alphabetical order only because nobody gave them another."""
    classes, response = frame.response, frame.formula.response
    if response is None or not isinstance(classes, Factor):
        return
    are_words = all(isinstance(level, str) for level in classes.levels)
    if not are_words or list(classes.labels) not in (
        sorted(classes.labels),
        sorted(classes.labels, key=collation_key),
    ):
        return
    calls = [part for part in response.expression.walk() if isinstance(part, Call)]
    columns = [frame.formula.columns[name] for name in response.column_names()]
    is_stated = any("levels" in call.settings or call.node.value == "cut" for call in calls)
    has_order = all(column.ordered for column in columns if isinstance(column, Factor))
    if not is_stated and (classes.text or not has_order):
        name = response.column_names()[0]
        raise DataError(
            f"the classes of {response.name} have no order but the alphabet's "
            f"({listing(classes.labels)}). List them from lowest to highest, as in "
            f"factor({name}, levels = c('low', 'medium', 'high')) ~ ..., or make the column a "
            "pd.Categorical with ordered=True."
        )


@explained
def polr(
    formula: str,
    data: Data | None = None,
    weights: PerRow | None = None,
    *,
    subset: PerRow | None = None,
    Hess: bool = True,
    method: str = "logistic",
) -> OrdinalModel:
    """Fit an ordered logit or probit, as ``polr`` of R's MASS package does.

    The probability of class k or a lower one is ``F(zeta[k] - x @ coef)``.

    Parameters
    ----------
    formula, data, subset
        As in `lm`. The response is whole numbers, or a factor whose order has been given.
    weights : str or vector, optional
        Whole numbers count the cases in each row. Any others are sampling weights.
    Hess : bool
        Accepted so that R's calls run. The Hessian is always kept.
    method : {"logistic", "probit", "loglog", "cloglog", "cauchit"}
        The distribution F.

    Returns
    -------
    OrdinalModel

    Examples
    --------
    >>> shelf = "factor(ShelveLoc, levels = c('Bad', 'Medium', 'Good'))"
    >>> polr(f"{shelf} ~ Sales", load_data("Carseats")).zeta.round(3).to_dict()
    {'Bad|Medium': 2.092, 'Medium|Good': 5.39}
    """
    frame = model_frame(formula, data, subset=subset, weights=weights)
    return _fitted(frame, Classes.read(frame), method)
