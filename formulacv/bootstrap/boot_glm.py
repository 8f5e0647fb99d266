"""The bootstrap of a linear or generalized linear model."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.bootstrap.derived import Derived
from formulacv.bootstrap.refits import (
    PairsRefits,
    Refits,
    ResidualRefits,
    ResponseRefits,
    WildRefits,
)
from formulacv.bootstrap.replicates import Statistic, count_failures, run_replicates
from formulacv.bootstrap.resamples import Draws, Resamples, replicate_count
from formulacv.bootstrap.responses import MULTIPLIERS, multipliers, simulations
from formulacv.bootstrap.result import Bootstrap, Source
from formulacv.bootstrap.units import Units
from formulacv.errors import ArgumentError, ArgumentTypeError, gathering_warnings, warn
from formulacv.formula.columns import sorted_codes
from formulacv.keywords import explained
from formulacv.models.linear.inputs import model_from
from formulacv.models.linear.model import LinearModel, fit_linear
from formulacv.models.linear.statsmodels_bridge import check_coefficients_carry_over, is_statsmodels
from formulacv.models.step.step import StepModel
from formulacv.results import Report, Result, Table
from formulacv.rng.stream import Stream, seeded

_OTHER_METHODS = {"block": "For time series, use tsboot.", "cluster": "Pass cluster= as well."}
_REFITS: dict[str, type[Refits]] = {
    "pairs": PairsRefits,
    "parametric": ResponseRefits,
    "residual": ResidualRefits,
    "wild": WildRefits,
}


@dataclass(frozen=True, eq=False)
class _Recipe:
    """How the replicates were made, from which they can be made again."""

    method: str
    wild: str
    refits: Refits
    resamples: Resamples
    start: Stream

    def draws(self, stream: Stream | None = None) -> Draws:
        """The draws from `stream`; without one, the same draws again."""
        if self.method in ("pairs", "residual"):
            return self.resamples.again() if stream is None else self.resamples.draw(stream)
        stream = copy.copy(self.start) if stream is None else stream
        if self.method == "wild":
            make = multipliers(stream, self.wild, self.refits.units.count)
        else:
            make = simulations(stream, self.refits.model)
        return Draws(self.resamples.R, in_blocks=make)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModelBootstrap(Bootstrap):
    """Replicates of a model's coefficients, or of a statistic derived from the model.

    It has everything that the result of `boot` has.

    Attributes
    ----------
    fit : LinearModel
        The fit to the original data.
    se_type : str
        The kind of standard error in `t_se`.
    """

    fit: LinearModel
    se_type: str
    recipe: _Recipe
    is_derived: bool

    @property
    def method(self) -> str:
        """How the replicates were made."""
        return self.sim

    @cached_property
    def t_se(self) -> np.ndarray:
        """Each replicate's own standard errors, shaped like `t`; computed when first needed."""
        if self.is_derived:
            raise ArgumentError(
                "a derived statistic has no standard errors unless it returns them."
            )
        refits = self.recipe.refits.of_errors(self.se_type)
        errors = run_replicates(refits, self.recipe.draws(), n_jobs=1).t
        errors.flags.writeable = False
        return errors

    def standard_errors(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The original's and the replicates' standard errors; None for a derived statistic."""
        return None if self.is_derived else (self._original_errors(self.se_type), self.t_se)

    def _original_errors(self, kind: str) -> np.ndarray:
        return PairsRefits(self.recipe.refits.model, self.recipe.refits.units).original_errors(kind)

    def summary(self) -> "BootstrapSummary":
        """Classical, robust and bootstrap standard errors, side by side."""
        columns, notes = {"estimate": self.t0.to_numpy()}, []
        if not self.is_derived:
            kind = "HC1" if self.se_type == "const" else self.se_type
            clustered = self.recipe.refits.units.clusters is not None
            columns["classical"] = np.sqrt(np.diag(self.fit.vcov()))
            columns["robust"] = self._original_errors(kind)
            notes = [f"Robust errors are {kind}{', clustered' * clustered}"]
        table = pd.DataFrame({**columns, "bootstrap": self.se.to_numpy()}, index=self.names())
        return BootstrapSummary(
            table, (*map(str, self._heading()), "Standard errors :"), tuple(notes)
        )


@dataclass(frozen=True, repr=False, eq=False)
class BootstrapSummary(Result):
    """Standard errors of three kinds.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        `estimate`, with its `classical`, `robust` and `bootstrap` standard errors.
    """

    coefficients: pd.DataFrame
    heading: tuple[str, ...]
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """A copy of `coefficients`."""
        return self.coefficients.copy()

    def _report(self) -> Report:
        return [*self.heading, Table(self.coefficients, missing="NA"), *self.notes]


@explained
def boot_glm(
    formula_or_fit: Any,
    data: Any = None,
    R: int = 999,
    method: str = "pairs",
    *,
    family: Any = None,
    link: str | None = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    cluster: Any = None,
    strata: Any = None,
    wild: str = "rademacher",
    statistic: Callable[[LinearModel], Any] | None = None,
    se_type: str | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ModelBootstrap:
    """Bootstrap the coefficients of a linear or generalized linear model.

    Terms such as ``poly`` and ``ns`` keep the basis of the full fit, so every replicate estimates
    the same coefficients. Incomplete rows are dropped before any is drawn.

    Parameters
    ----------
    formula_or_fit : str or fitted model
        A formula, a result of `lm` or `glm`, or a statsmodels formula result.
    data : DataFrame or dict, optional
        The data, if a formula is given.
    R : int
        The number of replicates.
    method : {"pairs", "parametric", "residual", "wild"}
        Resample rows; simulate responses from the fitted family; or, for a gaussian model,
        resample the centred residuals or multiply each by a random number.
    family, link, weights, offset, subset
        As in `glm`, if a formula is given.
    cluster : str or sequence, optional
        For "pairs" and "wild": groups of rows that are drawn, or multiplied, together.
    strata : str or sequence, optional
        For "pairs" and "residual": resample within these groups.
    wild : {"rademacher", "mammen", "webb"}
        The multipliers. Webb's six values suit a dozen clusters or fewer.
    statistic : callable, optional
        ``statistic(fit)``, to bootstrap instead of the coefficients.
    se_type : {"const", "HC0", "HC1"}, optional
        The standard errors behind percentile-t intervals. The default is "HC1" for "pairs" and
        "wild", clustered if there are clusters, and "const" for the others.
    seed, n_jobs, progress
        As in `boot`.

    Returns
    -------
    ModelBootstrap
        As from `boot`, with `summary()` and each replicate's standard errors, `t_se`.

    Examples
    --------
    >>> summary(boot_glm("mpg ~ horsepower", load_data("Auto"), R=1000, seed=1))
    PAIRS BOOTSTRAP: mpg ~ horsepower
    1000 replicates of 392 rows
    <BLANKLINE>
    Standard errors :
                estimate classical    robust bootstrap
    (Intercept)  39.9359  0.717499  0.855829  0.843931
    horsepower   -0.1578  0.006446  0.007386  0.007367
    Robust errors are HC1
    """
    if isinstance(data, (int, np.integer)):
        raise ArgumentTypeError(f"the second argument is data. Write R={data}.")
    R, method = replicate_count(R), choice("method", method, _REFITS, _OTHER_METHODS)
    wild = choice("wild", str(wild).lower(), MULTIPLIERS)
    robust = method in ("pairs", "wild")
    se_type = choice("se_type", se_type or ("HC1" if robust else "const"), ("const", "HC0", "HC1"))
    if cluster is not None and not robust:
        raise ArgumentError(f'{method} replicates ignore clusters. Use method="pairs" or "wild".')
    if strata is not None and method not in ("pairs", "residual"):
        raise ArgumentError(f"{method} replicates keep every row, so strata= does not apply.")
    if wild != "rademacher" and method != "wild":
        raise ArgumentError(f'wild={wild!r} goes with method="wild".')
    options = {"family": family, "link": link, "weights": weights, "offset": offset}
    fit = _linear(model_from(formula_or_fit, data, subset=subset, **options), method)
    if is_statsmodels(formula_or_fit):
        check_coefficients_carry_over(formula_or_fit, fit)
    model, units = _with_units(fit, method, strata, cluster)
    refits, resamples = _REFITS[method](model, units), Resamples(units, R)
    measured: Statistic = refits if statistic is None else Derived(statistic, refits)
    with seeded(seed) as stream:
        recipe = _Recipe(method, wild, refits, resamples, copy.copy(stream))
        draws = recipe.draws(stream)
        if statistic is not None:
            measured.begin(lambda: statistic(model))
        replicates = run_replicates(measured, draws, n_jobs=n_jobs, progress=progress)
    failed = count_failures(replicates, measured.layout.t0)
    notes = [f"{fit.family} family"] * (not fit.family.is_least_squares)
    notes += [f"{fit.frame.dropped:,} incomplete rows left out"] * bool(fit.frame.dropped)
    if method == "wild":
        each = "row" if cluster is None else f"of {units.count} clusters"
        notes.append(f"A {wild.title()} multiplier for each {each}")
    elif method != "parametric":
        notes += resamples.notes()
    return ModelBootstrap(
        measured.layout.series(),
        replicates.t,
        failed,
        units.n,
        method,
        f"{method.upper()} BOOTSTRAP: {fit.formula}",
        tuple(notes),
        _source(measured, recipe),
        fit=fit,
        se_type=se_type,
        recipe=recipe,
        is_derived=statistic is not None,
    )


def _linear(fit: Any, method: str) -> LinearModel:
    if not isinstance(fit, LinearModel):
        raise ArgumentTypeError(
            f"boot_glm takes a formula or a result of lm or glm, not a {type(fit).__name__}. For "
            "other models, refit them inside the statistic of boot()."
        )
    if method in ("residual", "wild") and fit.family.base_name != "gaussian":
        raise ArgumentError(
            f"the {method} bootstrap is for gaussian models, since it would give responses that "
            f'the {fit.family.name} family cannot have. Use method="pairs" or "parametric".'
        )
    if not fit.rank:
        raise ArgumentError(f"{fit.formula} has no coefficients to bootstrap. Add a term.")
    if isinstance(fit, StepModel):
        warn(
            "the selection of terms is not repeated, so the standard errors are too small. To "
            "repeat it, select inside the statistic of boot(); to accept this, pass fit.formula."
        )
    return fit


def _with_units(
    fit: LinearModel, method: str, strata: Any, cluster: Any
) -> tuple[LinearModel, Units]:
    """The model to resample, and its units. A row of weight zero has no noise to resample."""
    used, weights, model = np.arange(fit.frame.n), fit.problem.weights, fit
    if method != "pairs" and weights is not None and not weights.all():
        used = np.flatnonzero(weights)
        with gathering_warnings():
            model = fit_linear(fit.frame.restricted(used), fit.family, fit.is_lm)
    layers, clusters = (
        None if value is None else sorted_codes(fit.frame.per_row(value, name).take(used), name)
        for name, value in (("strata", strata), ("cluster", cluster))
    )
    return model, Units(len(used), layers, clusters)


def _source(measured: Statistic, recipe: _Recipe) -> Source | None:
    """Influence values come from leaving out rows, whichever way the replicates were made."""
    if recipe.method == "pairs":
        return Source(measured, recipe.resamples)
    if recipe.method == "parametric":
        return None
    by_rows: Statistic = PairsRefits(recipe.refits.model, recipe.refits.units)
    if isinstance(measured, Derived):
        pairs, by_rows = by_rows, copy.copy(measured)
        by_rows.refits = pairs  # type: ignore[assignment]
    return Source(by_rows, recipe.resamples, exact=False)
