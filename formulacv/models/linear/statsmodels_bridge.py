"""Conversions between our linear models and statsmodels' results."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.core.response import response_for
from formulacv.errors import ArgumentTypeError, gathering_warnings, warn
from formulacv.formula.building import model_frame
from formulacv.formula.syntax import parse
from formulacv.linalg.families import STATSMODELS_FAMILIES, STATSMODELS_LINKS, Borrowed, family_of
from formulacv.linalg.least_squares import solve

if TYPE_CHECKING:
    from formulacv.models.linear.model import LinearModel


def to_statsmodels(fit: "LinearModel") -> Any:
    """Refit from our design matrix, never the formula, which statsmodels reads differently."""
    import statsmodels.api as sm

    problem, family, kept = fit.problem, fit.family, fit.estimate.solution.kept
    # statsmodels would count rows of zero weight among the degrees of freedom.
    used = np.ones(fit.frame.n, dtype=bool) if problem.weights is None else problem.weights > 0
    index, names = fit.frame.index[used], np.array(fit.frame.design.names)[kept]
    x = pd.DataFrame(problem.x[np.ix_(used, kept)], index, names)
    y: Any = pd.Series(problem.y[used], index, name=fit.frame.response_name)
    weights, offset = (None if v is None else v[used] for v in (problem.weights, problem.offset))
    if fit.is_lm and offset is None:
        return (sm.OLS(y, x) if weights is None else sm.WLS(y, x, weights)).fit(method="qr")
    if family.name == "binomial" and fit.classes is None and weights is not None:
        # statsmodels' likelihood knows the trials only from a response of two columns.
        trials = weights if fit.response.trials is None else fit.response.trials[used]
        y = pd.DataFrame(np.c_[y * trials, (1 - y) * trials], index, ["successes", "failures"])
        weights = weights / trials
    if isinstance(family, Borrowed):
        theirs = family.original
    else:
        name = STATSMODELS_LINKS.get(family.link.name)
        link = getattr(sm.families.links, name)() if name else family.link.of
        theirs = getattr(sm.families, STATSMODELS_FAMILIES[family.base_name])(
            link, check_link=False
        )
    return sm.GLM(y, x, theirs, offset=offset, var_weights=weights).fit(
        start_params=fit.estimate.solution.coefficients[kept],
        scale="X2" if family.quasi else None,
        use_t=family.estimates_dispersion,
        wls_method="qr",
    )


def is_statsmodels(fit: Any) -> bool:
    return type(fit).__module__.startswith("statsmodels.")


def glm_arguments(result: Any) -> dict[str, Any]:
    """The arguments of our `glm` that describe a statsmodels formula result."""
    model = getattr(result, "model", result)
    kind, formula = type(model).__name__, getattr(model, "formula", None)
    families = {
        **dict.fromkeys(["OLS", "WLS"], ("gaussian", None)),
        "Logit": ("binomial", None),
        "Probit": ("binomial", "probit"),
        "Poisson": ("poisson", None),
        "GLM": (getattr(model, "family", None), None),
    }
    if kind not in families or not isinstance(formula, str):
        raise ArgumentTypeError(
            f"this statsmodels {kind} cannot be refitted on folds. Pass a result of ols, wls, glm, "
            "logit, probit or poisson from statsmodels.formula.api, or a formula."
        )
    if "Regularized" in type(result).__name__ or type(result).__name__.startswith("L1"):
        raise ArgumentTypeError("a penalised statsmodels fit cannot be refitted. Use glmnet.")
    if getattr(result, "constraints", None) is not None:
        raise ArgumentTypeError(
            "a constrained statsmodels fit cannot be refitted. Write the constraint into the "
            "formula, with offset() or I()."
        )
    data = pd.DataFrame(model.data.frame)
    rows = np.delete(np.arange(len(data)), getattr(model.data, "missing_row_idx", None) or [])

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
    arguments = {
        "formula": _with_cbind(formula) if kind == "GLM" else formula,
        "data": data,
        "family": families[kind][0],
        "link": families[kind][1],
        "weights": on_all_rows(weights, np.prod, 1),
        # statsmodels keeps the exposure as its logarithm.
        "offset": on_all_rows(("offset", "exposure"), np.sum, 0),
    }
    if not _is_same_model(model, **arguments):
        warn(
            f"R's rules give {formula!r} another meaning than it had in statsmodels, and the "
            "results are for R's. Fit it with glm to see that model."
        )
    return arguments


def check_coefficients_carry_over(result: Any, fit: "LinearModel") -> None:
    """Errors of prediction survive these two differences, but a bootstrap does not."""
    model = getattr(result, "model", result)
    if np.any(getattr(model, "freq_weights", 1) != 1):
        raise ArgumentTypeError(
            "freq_weights stand for repeated rows, which a resample must be able to part. "
            "Repeat them first, with data.loc[data.index.repeat(counts)]."
        )
    if len(model.endog) == len(fit.y) and np.allclose(model.endog, 1 - fit.y):
        warn("statsmodels took the first class for success and R takes the second, so signs flip.")


def _with_cbind(formula: str) -> str:
    """statsmodels reads `successes + failures` on the left as two columns."""
    left, right = parse(formula)
    if left is None or (left.kind, left.value) != ("chain", ("+",)):
        return formula
    return f"cbind({left.children[0].text}, {left.children[1].text}) ~ {right.text}"


def _is_same_model(
    model: Any, formula: str, data: Any, family: Any, link: Any, **rows: Any
) -> bool:
    """Whether our reading has the same response, and columns that span the same space."""
    with gathering_warnings():  # the fit itself will give them
        frame, chosen = model_frame(formula, data, **rows), family_of(family, link)
    y = response_for(frame, chosen).y
    if len(y) != len(model.endog):
        return False
    # statsmodels takes the first class for success, which a symmetric link only mirrors.
    mirrored = chosen.link.name in ("logit", "probit", "cauchit") and frame.offset is None
    if not (np.allclose(y, model.endog) or mirrored and np.allclose(1 - y, model.endog)):
        return False
    matrices = frame.matrix, model.exog, np.hstack([frame.matrix, model.exog])
    return len({solve(x, y).rank for x in matrices}) == 1
