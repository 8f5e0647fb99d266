"""A statsmodels result as one of our linear models: the same model, or an error."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentTypeError
from formulacv.formula.syntax import parse
from formulacv.linalg.families import family_of
from formulacv.linalg.least_squares import solve
from formulacv.models.linear.lm import glm
from formulacv.models.linear.model import LinearModel

_FIT_IT_HERE = "Fit the model with formulacv's glm, and pass that."


def is_statsmodels(fit: object) -> bool:
    return type(fit).__module__.startswith("statsmodels.")


def from_statsmodels(result: Any) -> LinearModel:
    """Our `glm` for a statsmodels formula result, which predicts as that does."""
    model = getattr(result, "model", result)
    kind, formula = type(model).__name__, getattr(model, "formula", None)
    families = {
        **dict.fromkeys(["OLS", "WLS"], ("gaussian", None)),
        "Logit": ("binomial", None),
        "Probit": ("binomial", "probit"),
        "Poisson": ("poisson", None),
        "GLM": (getattr(model, "family", None), None),
    }
    if kind not in families or not (isinstance(formula, str) and hasattr(model.data, "frame")):
        raise ArgumentTypeError(
            f"this statsmodels {kind} cannot be refitted on folds. Pass a result of ols, wls, glm, "
            "logit, probit or poisson from statsmodels.formula.api, or a formula. For another "
            "kind, use estimator(formula, data, sm.RLM) and the like."
        )
    if "Regularized" in type(result).__name__ or type(result).__name__.startswith("L1"):
        raise ArgumentTypeError("a penalised statsmodels fit cannot be refitted. Use glmnet.")
    if getattr(result, "constraints", None) is not None:
        raise ArgumentTypeError(
            "a constrained statsmodels fit cannot be refitted. Write the constraint into the "
            "formula, with offset() or I()."
        )
    data = pd.DataFrame(model.data.frame)
    left_out = getattr(model.data, "missing_row_idx", None) or []
    if len(data) - len(left_out) != len(model.endog):
        raise _another_model(formula)
    rows = np.delete(np.arange(len(data)), left_out)

    def on_all_rows(names: tuple[str, ...], combine: Any, neutral: float) -> np.ndarray | None:
        parts = [
            np.asarray(getattr(model, n)) for n in names if getattr(model, n, None) is not None
        ]
        if not parts or ((combined := combine(parts, axis=0)) == neutral).all():
            return None
        values = np.full(len(data), np.nan)
        values[rows] = combined
        return values

    weights = ("weights",) if kind == "WLS" else ("var_weights", "freq_weights")
    family = family_of(*families[kind])
    if kind == "GLM" and not family.has_dispersion and getattr(result, "scale", 1) != 1:
        family = replace(family, quasi=True)
    fit = glm(
        _with_cbind(formula) if kind == "GLM" else formula,
        data,
        family,
        weights=on_all_rows(weights, np.prod, 1),
        # statsmodels keeps the exposure as its logarithm.
        offset=on_all_rows(("offset", "exposure"), np.sum, 0),
    )
    if not _is_same_model(result, model, fit):
        raise _another_model(formula)
    return fit


def _another_model(formula: str) -> ArgumentTypeError:
    return ArgumentTypeError(
        f"refitting {formula!r} gives another model than this statsmodels fit: its data has been "
        "edited since, or it was penalised, or R's rules give the formula another meaning. "
        + _FIT_IT_HERE
    )


def clusters_of(result: Any) -> np.ndarray | None:
    """The clusters of a statsmodels result's covariance, for the rows that it used."""
    kind = str(getattr(result, "cov_type", "")).lower() if is_statsmodels(result) else ""
    if kind.startswith(("hac", "nw-")):
        raise ArgumentTypeError(
            "this statsmodels fit allows for serial correlation, which resampling its rows would "
            "ignore. Use tsboot, or cv(fit, folds=rolling_origin(...)) with a fit from lm."
        )
    if kind != "cluster":
        return None
    if (groups := np.asarray(result.cov_kwds["groups"])).size != len(groups):
        raise ArgumentTypeError(
            "this statsmodels fit clusters in two ways, which is not supported."
        )
    return groups.ravel()


def check_coefficients_carry_over(result: Any, fit: LinearModel) -> None:
    """Errors of prediction survive these differences, but a bootstrap does not."""
    model = getattr(result, "model", result)
    if np.any(getattr(model, "freq_weights", 1) != 1):
        raise ArgumentTypeError(
            "freq_weights stand for repeated rows, which a resample must be able to part. "
            "Repeat them first, with data.loc[data.index.repeat(counts)]."
        )
    if not np.allclose(model.endog, fit.y):
        raise ArgumentTypeError(
            "statsmodels took the first class for success and R takes the second, so every sign "
            f"would flip. Code the response as 0 and 1. Or else: {_FIT_IT_HERE}"
        )
    ours, theirs = fit.frame.matrix.T, np.asarray(model.exog).T
    if len(ours) != len(theirs) or not all(any(np.allclose(a, b) for b in ours) for a in theirs):
        raise ArgumentTypeError(
            "this statsmodels fit has other columns than R's rules give, such as another reference "
            f"level, or its data has been edited since, so its coefficients differ. {_FIT_IT_HERE}"
        )
    scale = getattr(result, "scale", fit.dispersion)
    if type(model).__name__ == "GLM" and not np.isclose(scale, fit.dispersion, rtol=1e-3):
        raise ArgumentTypeError(
            f"this statsmodels fit has the scale {scale:.4g}, where R's is {fit.dispersion:.4g}. "
            f'Fit it with scale="X2" or its default. Or else: {_FIT_IT_HERE}'
        )


def _with_cbind(formula: str) -> str:
    """statsmodels reads `successes + failures` on the left as two columns."""
    left, right = parse(formula)
    if left is None or (left.kind, left.value) != ("chain", ("+",)):
        return formula
    return f"cbind({left.children[0].text}, {left.children[1].text}) ~ {right.text}"


def _is_same_model(result: Any, model: Any, fit: LinearModel) -> bool:
    """Whether ours has the same response, columns that span the same space, and the same fit."""
    if len(fit.y) != len(model.endog):
        return False
    # statsmodels takes the first class for success, which a symmetric link only mirrors.
    symmetric = fit.family.link.name in ("logit", "probit", "cauchit") and fit.frame.offset is None
    mirrored = symmetric and np.allclose(1 - fit.y, model.endog)
    if not (mirrored or np.allclose(fit.y, model.endog)):
        return False
    matrices = fit.frame.matrix, model.exog, np.hstack([fit.frame.matrix, model.exog])
    if len({solve(x, fit.y).rank for x in matrices}) > 1:
        return False
    if result is model or not fit.estimate.is_regular:  # it has no estimates to compare
        return True
    eta = fit.frame.own_rows._replace(matrix=model.exog).linear_predictor(np.asarray(result.params))
    means = fit.family.link.mean(-eta if mirrored else eta)
    return bool(np.allclose(means, fit.fitted(), rtol=0, atol=1e-3 * np.std(fit.y)))
