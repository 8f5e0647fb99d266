"""`dml`: a treatment's effect, with controls that any model may fit (Chernozhukov and others 2018).

Take from the outcome, and from the treatment, what the controls predict of them. The slope of one
residual on the other is the effect. Since both are predicted out of fold, neither model's
overfitting reaches that slope, and their errors matter only through their product.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice, share
from formulacv.core.model import Model, as_model
from formulacv.core.plans import Plan
from formulacv.errors import ArgumentError, DataError, FitWarning, counted, listing, warnings_once
from formulacv.formula.forecasting import known_columns
from formulacv.formula.panel import is_nested
from formulacv.formula.values import label
from formulacv.inference.covariance import critical_value, wald_tests
from formulacv.inference.summary import STAR_KEY, starred
from formulacv.keywords import explained
from formulacv.results import Report, Result, format_number, interval_names
from formulacv.rng.stream import Stream, seeded
from formulacv.user_data import PerRow
from formulacv.validation.contest import on_common_rows
from formulacv.validation.folds import Dealer, Folds, fold_count, make_plan, repeat_count
from formulacv.validation.forecasts import refuse_random_folds
from formulacv.validation.held_out import predict_held_out
from formulacv.validation.tuning import Tuned

# A treatment of which the controls leave less than this share has no variation of its own.
_NOTHING_LEFT = 1e-10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TreatmentEffect(Result):
    """The result of `dml`.

    Attributes
    ----------
    estimate, se : float
        The effect of one more unit of the treatment, or of its second class; the median of the
        repeats. `se` includes their spread.
    df : float
        Infinite, or with clusters one fewer than there are.
    repeat_estimates : pandas.DataFrame
        Each repeat's `estimate` and `se`.
    rmse : pandas.Series
        The out-of-fold errors of the two models.
    """

    estimate: float
    se: float
    df: float
    repeat_estimates: pd.DataFrame
    rmse: pd.Series
    _treatment: str
    _heading: Report

    @property
    def statistic(self) -> float:
        """The estimate over its standard error."""
        return self.estimate / self.se

    @property
    def p_value(self) -> float:
        """Two-sided, for no effect."""
        return float(self.to_frame().iloc[0, 3])

    def coef(self) -> pd.Series:
        """The estimate, under the treatment's name."""
        return pd.Series([self.estimate], [self._treatment])

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """A confidence interval for the effect."""
        margin = critical_value(self.df, share("level", level)) * self.se
        limits = [[self.estimate - margin, self.estimate + margin]]
        return pd.DataFrame(limits, [self._treatment], interval_names(level))

    def summary(self) -> TreatmentEffect:
        """The result itself, whose printout is its summary."""
        return self

    def to_frame(self) -> pd.DataFrame:
        """The estimate with its standard error and test."""
        return wald_tests(self.coef(), np.array([self.se]), self.df)

    def _report(self) -> Report:
        errors = ", ".join(f"{name} {format_number(value, 4)}" for name, value in self.rmse.items())
        return [
            *self._heading,
            "",
            starred(self.to_frame(), "NA"),
            STAR_KEY,
            f"Out-of-fold RMSE: {errors}",
        ]


@explained
def dml(
    outcome_fit: Model,
    treatment_fit: Model,
    K: int | str = 5,
    *,
    folds: Folds | None = None,
    repeats: int = 1,
    cluster: PerRow | None = None,
    unseen: str = "error",
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> TreatmentEffect:
    """Estimate a treatment's effect in a partially linear model, by cross-fitting.

    Parameters
    ----------
    outcome_fit, treatment_fit : fitted model
        Any models of the outcome and of the treatment, each on the controls alone. Their whole
        recipes are repeated in each fold, on the rows that both can use. A model of two classes
        counts through its probability, and one with candidates picks its own in each fold.
        `cv_glmnet` predicts at `lambda_min`, whatever its `s`.
    K, folds, unseen, seed, n_jobs, progress
        As in `cv`; `folds` must hold out every row once.
    repeats : int
        How many times to draw the folds. More make the estimate depend less on the seed.
    cluster : str or vector, optional
        Groups that stay in one fold, and by which the error is clustered. For a panel fit, they
        are by default those of its bootstrap. If the models have fixed effects within the
        clusters, each effect's rows are spread over the folds instead, so that it can be learned.

    Returns
    -------
    TreatmentEffect

    Examples
    --------
    >>> Boston, controls = load_data("Boston"), "ns(lstat, 4) + dis"
    >>> effect = dml(lm(f"medv ~ {controls}", Boston), lm(f"rm ~ {controls}", Boston), seed=1)
    >>> round(effect.estimate, 1), round(effect.se, 1)
    (3.5, 0.7)
    """
    choice("unseen", unseen, ("error", "average"))
    models = [as_model(outcome_fit), as_model(treatment_fit)]
    with seeded(seed) as stream, warnings_once(FitWarning):
        models = on_common_rows(models)
        _refuse_mixing(*models)
        if cluster is None:
            cluster = next((units.codes for m in models if (units := m.default_units)), None)
        models, clusters, effects = _clustered(models, cluster)
        frame, weights = models[0].frame, _shared_weights(models)
        if effects is None:
            plan = _across_clusters(stream, models, K, folds, repeats, clusters)
        else:
            plan = _within_effects(stream, models, K, folds, repeats, effects)
        models = [_best_predictor(model, stream) for model in models]
        # In the paper's letters: what the controls leave of the outcome, and of the treatment.
        u, v = (
            _residuals(m, plan, unseen=unseen, n_jobs=n_jobs, progress=progress) for m in models
        )
    squares, treatment = v**2 @ weights, models[1]
    variation = weights @ (treatment.y - treatment.y.mean()) ** 2
    if squares.min() <= _NOTHING_LEFT * variation or not np.ptp(treatment.y):
        raise DataError(
            f"the controls predict {treatment.frame.response_name} exactly, so it has no effect of "
            "its own to estimate. Remove the controls that determine it."
        )
    estimates = (u * v) @ weights / squares
    scores, df = v * (u - estimates[:, None] * v) * weights, np.inf
    if clusters is not None:
        df = int(clusters.max())
        scores = np.array([np.bincount(clusters, each) for each in scores]) * np.sqrt(1 + 1 / df)
    variances, estimate = (scores**2).sum(axis=1) / squares**2, float(np.median(estimates))
    grouped = "" if clusters is None else f", {counted(int(df) + 1, 'cluster')}"
    return TreatmentEffect(
        estimate=estimate,
        se=float(np.sqrt(np.median(variances + (estimates - estimate) ** 2))),
        df=df,
        repeat_estimates=pd.DataFrame(
            {"estimate": estimates, "se": np.sqrt(variances)}
        ).rename_axis("repeat"),
        rmse=pd.Series([np.sqrt(np.mean(each**2)) for each in (u, v)], ["outcome", "treatment"]),
        _treatment=_name_of(treatment),
        _heading=[
            f"Cross-fitted effect of {treatment.frame.response_name} on {frame.response_name}",
            f"{plan.title}, {frame.row_count()}{grouped}",
            *(f"{m.recipe_formula} ({m.description})" for m in models),
        ],
    )


def _refuse_mixing(outcome: Model, treatment: Model) -> None:
    """Refuse a model that has the other's response among its controls."""
    roles = [("outcome", outcome), ("treatment", treatment)]
    for (role, model), (other_role, other) in permutations(roles):
        if model.family is None and not (model.has_probabilities and len(model.classes or ()) == 2):
            raise ArgumentError(
                f"the {role} must be a number, or two classes with a model that gives their "
                f"probabilities, but its model is {model.description}."
            )
        if shared := _read_from_response(model, other):
            raise ArgumentError(
                f"the {role} model contains the {other_role}, through {listing(shared)}, so it "
                "would absorb the effect. Give each model the controls alone; with a dot, write "
                f"'{model.frame.response_name} ~ . - {shared[0]}'."
            )
    if outcome.frame.response_name == treatment.frame.response_name:
        raise ArgumentError("the two fits have one response. Fit the second to the treatment.")


def _read_from_response(model: Model, other: Model) -> list[str]:
    """The columns through which `model` could work out the response of `other`."""
    frame, target = model.recipe_frame, other.recipe_frame
    assert target.formula.response is not None
    # In I(tax / pop) ~ pop, the population is a control and only the tax is the response's own.
    own = set(target.formula.response.column_names()) - {
        *known_columns(target.formula),
        *target.formula.lags,
    }
    named = [name for name in known_columns(frame.formula) if name in own]
    if named or not np.ptp(other.y):
        return named
    # A response that never varies within a factor's levels is absorbed by their effects.
    if factors := [
        name for name, codes in model.level_codes().items() if is_nested(codes, other.y)
    ]:
        return factors
    # A ready matrix has no names to go by, nor has a copy of the column under another name.
    x, y = frame.matrix - frame.matrix.mean(axis=0), other.y - other.y.mean()
    is_copy = (y @ x) ** 2 > (1 - 1e-12) * (y @ y) * np.einsum("ij,ij->j", x, x) + 1e-300
    return [frame.design.names[j] for j in np.flatnonzero(is_copy)]


def _shared_weights(models: list[Model]) -> np.ndarray:
    first, second = (
        np.ones(m.frame.n) if m.frame.weights is None else m.frame.weights for m in models
    )
    if not np.array_equal(first, second):
        raise ArgumentError(
            "the two fits have different weights, or only one counts them as cases. Give both the "
            "same, or none."
        )
    return first


def _effects_within(models: list[Model], clusters: np.ndarray) -> np.ndarray | None:
    """Each row's level in the finest of the models' factors that lie within the clusters."""
    inside = [
        np.unique(codes, return_inverse=True)[1]
        for model in models
        for codes in model.level_codes().values()
        if is_nested(codes, clusters)
    ]
    return max(inside, key=np.max, default=None)


def _clustered(
    models: list[Model], cluster: PerRow | None
) -> tuple[list[Model], np.ndarray | None, np.ndarray | None]:
    """The models, each row's cluster, and its fixed effect if such lie within the clusters."""
    if cluster is None:
        return models, None, None
    clusters = models[0].frame.cluster_codes(cluster)
    if not clusters.max():
        raise DataError("cluster has one value only. A clustered error needs several.")
    if (effects := _effects_within(models, clusters)) is None:
        return models, clusters, None
    # A row with an effect to itself says nothing of the treatment, as in least squares.
    if not (kept := np.flatnonzero(np.bincount(effects)[effects] > 1)).size:
        raise DataError("each row has a fixed effect of its own. Remove them from the models.")
    if len(kept) < len(effects):
        models = [model.refit(model.frame.relearn(kept)) for model in models]
    clusters, effects = (np.unique(c[kept], return_inverse=True)[1] for c in (clusters, effects))
    return models, clusters, effects


def _across_clusters(
    stream: Stream,
    models: list[Model],
    K: int | str,
    folds: Folds | None,
    repeats: int,
    clusters: np.ndarray | None,
) -> Plan:
    """Folds that hold out each row once in each repeat, and keep any clusters whole."""
    if folds is None and clusters is None:
        refuse_random_folds(models, "or give dml folds= or cluster=")
    is_dealt = clusters is not None and (folds is None or hasattr(folds, "get_n_splits"))
    groups = pd.Series(clusters, models[0].frame.index) if is_dealt else None
    plan = make_plan(stream, models, K, folds, repeats, None, groups)
    times = np.bincount(plan.tests, minlength=plan.n)
    if np.ptp(times) or (np.sort(plan.tests.reshape(-1, plan.n)) != np.arange(plan.n)).any():
        raise ArgumentError(
            f"folds must hold out every row once, but these hold rows out from {times.min()} to "
            f"{times.max()} times. Give a label for each row, or leave folds out."
        )
    if clusters is not None:
        fold_of = np.repeat(np.arange(len(plan)), plan.sizes)
        repeat_of = np.arange(len(plan.tests)) // plan.n
        if not is_nested(repeat_of * plan.n + clusters[plan.tests], fold_of):
            raise ArgumentError("these folds split a cluster. Leave folds out, or keep each whole.")
    return plan


def _within_effects(
    stream: Stream,
    models: list[Model],
    K: int | str,
    folds: Folds | None,
    repeats: int,
    effects: np.ndarray,
) -> Plan:
    """Folds that leave some rows of each fixed effect to train on.

    A whole cluster held out would keep its effects in both residuals, and so confound them.
    """
    refuse_random_folds(models, "or for dml, difference the fixed effects away and give cluster=")
    frame = models[0].frame
    if folds is not None:
        plan = _across_clusters(stream, models, K, folds, repeats, None)
    else:
        copies = frame.distinct_rows()
        strata = effects if copies is None else effects[np.unique(copies, return_index=True)[1]]
        K, repeats = fold_count(K, len(strata)), repeat_count(repeats, frame.n)
        plan = Dealer(len(strata), copies, strata).plan(stream, K, repeats, ", within the effects")
    if plan.loses_a_level(effects).any():
        raise ArgumentError(
            "a fold holds all the rows of a fixed effect, which then cannot be learned and would "
            "confound the estimate. Spread each one's rows over the folds, as the default does."
        )
    return plan


def _name_of(treatment: Model) -> str:
    """As its coefficient would be named in a regression."""
    name, classes = treatment.frame.response_name, treatment.classes
    if classes is None or isinstance(treatment.frame.response, np.ndarray):
        return name
    return name + label(classes[1])


def _best_predictor(model: Model, stream: Stream) -> Model:
    """`model`, tuned for the least error: what more shrinkage leaves behind biases the effect."""
    if model.candidates is None:
        return model.at_least_error()
    return Tuned.of(model, model.cost("mse" if model.family else "brier"), *stream.new_seeds(1))


def _residuals(model: Model, plan: Plan, **options: Any) -> np.ndarray:
    """The response less its out-of-fold prediction, as repeats x rows."""
    outputs = predict_held_out(model, plan, **options).outputs[:, 0]
    left = (model.y[plan.tests] - (outputs if model.family else outputs[:, 2])).reshape(-1, plan.n)
    return np.take_along_axis(left, plan.tests.reshape(left.shape).argsort(axis=1), axis=1)
