"""R's `cv.glm`."""

from __future__ import annotations

from typing import Any

from formulacv.core.costs import CostFunction
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, ArgumentTypeError, FitWarning, warnings_once
from formulacv.keywords import explained
from formulacv.linalg.families import FamilyLike
from formulacv.models.linear.from_statsmodels import is_statsmodels
from formulacv.models.linear.inputs import model_from
from formulacv.rng.stream import seeded
from formulacv.user_data import Data, PerRow
from formulacv.validation.cv import cross_validate, has_closed_form
from formulacv.validation.folds import boot_folds, fold_count
from formulacv.validation.result import CVResult

# Past this many predictions, the bias adjustment waits until `delta` is asked for.
_MOST_PREDICTIONS_UP_FRONT = 2 * 10**8


@explained
def cv_glm(
    *arguments: Any,
    formula: str | None = None,
    data: Data | None = None,
    fit: Model | None = None,
    K: int | str | None = None,
    cost: str | CostFunction | None = None,
    family: FamilyLike | None = None,
    link: str | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
    threshold: float = 0.5,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    glmfit: Model | None = None,
) -> CVResult:
    """Cross-validate a generalized linear model, with the folds and `delta` of R's ``cv.glm``.

    Call it as ``cv_glm(formula, data, K)`` or, in R's order, ``cv_glm(data, fit, cost, K)``.

    Parameters
    ----------
    formula : str
        An R or Patsy formula.
    data : DataFrame or dict
        Incomplete rows are left out before the folds are drawn.
    fit, glmfit : fitted model
        One of ours, or a statsmodels formula result. Its recipe is refitted to `data`.
    K : int, optional
        The number of folds; by default, leave-one-out. As in R, it moves to the nearest
        round(n / j) with a warning, and the folds vary in size.
    cost : str or callable, optional
        As in `cv`. The default is the mean squared error, which for classes is the Brier score.
    family, link, weights, offset
        As in `glm`; with a formula only.
    threshold, seed, n_jobs, progress
        As in `cv`.

    Returns
    -------
    CVResult

    Examples
    --------
    >>> cv_glm("mpg ~ horsepower + I(horsepower**2)", load_data("Auto"), K=10, seed=1)
    10-fold cross-validation: mpg ~ horsepower + I(horsepower^2)
    gaussian, 392 rows
    Mean squared error  19.2498
    Bias-adjusted       19.2359
    SE across folds     1.47532
    The SE is too small for an interval; use confint().
    """
    given: dict[str, Any] = {
        "model": next((m for m in (formula, fit, glmfit) if m is not None), None)
    }
    given = _with_positional(given | {"data": data, "K": K, "cost": cost}, arguments)
    with seeded(seed) as stream, warnings_once(FitWarning):
        model = model_from(
            given["model"], given["data"], family=family, link=link, weights=weights, offset=offset
        )
        chosen = model.cost(given["cost"], threshold)
        n = model.frame.n
        plan = boot_folds(stream, n, fold_count("loo" if given["K"] is None else given["K"], n))
        adjust = has_closed_form(model, chosen) or n * len(plan) <= _MOST_PREDICTIONS_UP_FRONT
        return cross_validate(model, plan, chosen, adjust=adjust, n_jobs=n_jobs, progress=progress)


def _with_positional(given: dict[str, Any], arguments: tuple[Any, ...]) -> dict[str, Any]:
    """Add the unnamed arguments, in our order or in R's."""
    first = arguments[0] if arguments else ""
    model_first = isinstance(first, (str, Model)) or is_statsmodels(first)
    order = ("model", "data", "K") if model_first else ("data", "model", "cost", "K")
    # As in R, unnamed arguments fill the places that named ones have left.
    free = [name for name in order if given[name] is None]
    if len(arguments) > len(free):
        raise ArgumentTypeError(
            "too many arguments. Call cv_glm(formula, data, K) or cv_glm(data, fit, cost, K), "
            "and name any others."
        )
    given = given | dict(zip(free, arguments))
    if given["model"] is None:
        raise ArgumentTypeError("cv_glm needs a formula or a fitted model, as well as the data.")
    if isinstance(given["cost"], int):
        raise ArgumentError(
            f"in R's order the third argument is the cost. Write K={given['cost']}."
        )
    return given
