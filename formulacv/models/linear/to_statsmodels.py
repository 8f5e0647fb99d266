"""One of our linear models as a statsmodels result."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.errors import FitError
from formulacv.linalg.families import STATSMODELS_FAMILIES, STATSMODELS_LINKS, Borrowed
from formulacv.models.linear.fit import LinearFit
from formulacv.models.statsmodels_design import carry_design

if TYPE_CHECKING:
    from statsmodels.base.wrapper import ResultsWrapper


def to_statsmodels(fit: LinearFit) -> "ResultsWrapper":
    """The fit with its design, so that statsmodels reads new data by name and knows the terms."""
    if fit.frame.unidentified:
        raise FitError("the resample lost a level or a column.")
    result, frame = _refitted(fit), fit.frame
    if fit.rank < len(fit.params):
        frame = frame.with_columns(fit.estimated)
    carry_design(result.model, frame)
    return result


def _refitted(fit: LinearFit) -> "ResultsWrapper":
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
