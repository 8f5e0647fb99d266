"""The arguments of `glmnet`, checked once and applied to any frame."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import flag, number, share, shown, whole_number
from formulacv.core.predictors import marked_predictors, predictor_names, predictors
from formulacv.core.response import Response, response_for
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, listing
from formulacv.formula.frame import ModelFrame
from formulacv.formula.values import Factor
from formulacv.linalg.families import Family, family_of
from formulacv.models.candidates import frame_of
from formulacv.models.glmnet.solver.problem import PathProblem, Settings
from formulacv.models.glmnet.solver.state import FAMILIES

MOST_PENALTIES = 10_000
OPTIONS = (
    *("family", "alpha", "lambda_", "nlambda", "lambda_min_ratio", "standardize", "intercept"),
    *("penalty_factor", "exclude", "lower_limits", "upper_limits", "dfmax", "thresh", "maxit"),
)
_DEFAULTS = {"penalty_factor": 1.0, "lower_limits": -np.inf, "upper_limits": np.inf}


@dataclass(frozen=True, eq=False)
class GlmnetOptions:
    """`settings` has a value for each of the columns `names`, and the user's own factors.

    `given` has the arguments as they were passed.
    """

    family: Family
    settings: Settings
    names: list[str]
    given: dict[str, Any]

    def for_frame(self, frame: ModelFrame) -> "GlmnetOptions":
        """These options for another formula or data. A fold has the same, less any lost level."""
        return self if frame.learned_alone else read_options(frame, self.given)

    @property
    def method(self) -> str:
        alpha = self.settings.alpha
        return {0.0: "ridge", 1.0: "lasso"}.get(alpha, f"elastic net (alpha = {alpha:g})")

    def response(self, frame: ModelFrame) -> Response:
        """The frame's response, coded for the family."""
        value = frame.response
        if self.family.name == "binomial":
            if isinstance(value, Factor) and len(value.levels) > 2:
                raise DataError(
                    f"the response {frame.response_name} has {len(value.levels)} classes "
                    f"({listing(value.labels, 3)}), but glmnet takes two here. Compare it with "
                    "one of them, or use estimator() with a scikit-learn classifier."
                )
            # Unlike glm, R's glmnet takes any two numbers for classes.
            if isinstance(value, np.ndarray) and (value.min() < 0 or value.max() > 1):
                classes = [int(v) if v.is_integer() else v for v in np.unique(value).tolist()]
                if len(classes) == 2:
                    return Response((value == classes[1]) * 1.0, frame.weights, tuple(classes))
        return response_for(frame, self.family)

    def problem(self, frame: ModelFrame, response: Response) -> PathProblem:
        """The frame's rows, prepared for fitting."""
        settings, x = self.settings, predictors(frame, frame.matrix)
        vectors = [settings.factors, settings.lower, settings.upper]
        if x.shape[1] != len(self.names):  # a fold lacks one of a factor's levels
            at = {name: position for position, name in enumerate(self.names)}
            positions = [at.get(name, -1) for name in predictor_names(frame)]
            vectors = [
                np.append(v, fill)[positions] for v, fill in zip(vectors, _DEFAULTS.values())
            ]
        factors, lower, upper = vectors
        # As in R, the factors are scaled to average one, counting an excluded column as one.
        total = np.where(factors < np.inf, factors, 1.0).sum()
        factors = factors / (total / len(factors) or 1.0)
        settings = settings._replace(factors=factors, lower=lower, upper=upper)
        return PathProblem(x, response.y, response.weights, frame.offset, settings)

    def but(self, **changes: Any) -> "GlmnetOptions":
        """These options with other settings for the solver."""
        return replace(self, settings=self.settings._replace(**changes))


def read_arguments(given: Mapping[str, Any]) -> tuple[ModelFrame, GlmnetOptions]:
    """The frame and the options that all of `glmnet`'s arguments describe."""
    _family(given["family"])  # first, since it may explain what is wrong with the response
    frame = _frame(given)
    return frame, read_options(frame, {name: given[name] for name in OPTIONS})


def read_options(frame: ModelFrame, given: dict[str, Any]) -> GlmnetOptions:
    family, names = _family(given["family"]), predictor_names(frame)
    factors, lower, upper = (_per_column(name, given[name], frame) for name in _DEFAULTS)
    if given["exclude"] is not None:
        factors[marked_predictors(frame, given["exclude"], "exclude")] = np.inf
    if factors.min() < 0 or not np.count_nonzero(factors[factors < np.inf]):
        raise ArgumentError(
            "penalty_factor must not be negative, and must be positive for some predictor that "
            "is not excluded. For no penalty at all, use glm."
        )
    if lower.max() > 0 or upper.min() < 0:
        raise ArgumentError(
            "every coefficient starts at zero, so lower_limits must be at most 0 and "
            "upper_limits at least 0."
        )
    lambdas, ratio, dfmax = given["lambda_"], given["lambda_min_ratio"], given["dfmax"]
    intercept = frame.formula.intercept if given["intercept"] is None else given["intercept"]
    settings = Settings(
        family.name,
        number("alpha", given["alpha"], 0, 1),
        factors,
        lower,
        upper,
        lambdas=None if lambdas is None else -np.sort(-penalties("lambda_", lambdas)),
        nlambda=whole_number("nlambda", given["nlambda"], 1, MOST_PENALTIES),
        min_ratio=None if ratio is None else share("lambda_min_ratio", ratio),
        standardize=flag("standardize", given["standardize"]),
        intercept=flag("intercept", intercept),
        dfmax=None if dfmax is None else whole_number("dfmax", dfmax, 0),
        thresh=number("thresh", given["thresh"], 0),
        maxit=whole_number("maxit", given["maxit"], 1, 10**18),
    )
    return GlmnetOptions(family, settings, names, _copied(given))


def _copied(given: dict[str, Any]) -> dict[str, Any]:
    plain = str, int, float, type(None)
    return {k: v if isinstance(v, plain) else copy.deepcopy(v) for k, v in given.items()}


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        numbers = np.array(value, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if isinstance(value, str) or numbers.ndim != 1 or not len(numbers) or np.isnan(numbers).any():
        raise ArgumentTypeError(
            f"{name} must be a number or a list of numbers, not {shown(value)}."
        )
    return numbers


def penalties(name: str, value: Any) -> np.ndarray:
    """One penalty or several, as an array."""
    numbers = _numbers(name, value)
    if numbers.min() < 0 or numbers.max() == np.inf:
        stray = numbers.min() if numbers.min() < 0 else np.inf
        raise ArgumentError(f"{name} must be finite and at least 0, but holds {stray:g}.")
    if len(numbers) > MOST_PENALTIES:
        raise ArgumentError(f"{name} must hold at most {MOST_PENALTIES:,} values. 100 is usual.")
    return numbers


def _family(given: Any) -> Family:
    family = None if given in ("multinomial", "cox", "mgaussian") else family_of(given)
    if family is None or family.name not in FAMILIES or family.link.name != family.canonical_link:
        raise ArgumentError(
            f"glmnet fits the families {listing(FAMILIES)} with their usual links, not "
            f"{family or given}. For another, use estimator() with a scikit-learn model."
        )
    return family


def _frame(given: Mapping[str, Any]) -> ModelFrame:
    first = [given[name] for name in ("x", "formula") if given[name] is not None]
    second = [given[name] for name in ("y", "data") if given[name] is not None]
    rows = {name: given[name] for name in ("subset", "weights", "offset")}
    if len(first) != 1 or len(second) > 1 or not (second or isinstance(first[0], str)):
        raise ArgumentError("give a formula and its data, or a matrix x and a response y.")
    return frame_of(first[0], second[0] if second else None, **rows)


def _per_column(argument: str, value: Any, frame: ModelFrame) -> np.ndarray:
    count = frame.matrix.shape[1] - frame.formula.intercept
    values = np.full(count, _DEFAULTS[argument])
    if value is None:
        return values
    labelled = isinstance(value, pd.Series) and not pd.api.types.is_numeric_dtype(value.index)
    if isinstance(value, Mapping) or labelled:
        for name, each in value.items():
            values[marked_predictors(frame, str(name), argument)] = _numbers(argument, [each])
    else:
        numbers = _numbers(argument, value)
        if len(numbers) not in (1, count):
            raise ArgumentError(
                f"{argument} has {len(numbers)} values for {count} predictors "
                f"({listing(predictor_names(frame), 4)}). Give one each, or a dict by name."
            )
        values[:] = numbers
    return values
