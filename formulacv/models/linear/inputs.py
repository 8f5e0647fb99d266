"""Turns a formula, one of our fits or a statsmodels result into a model to resample."""

from typing import Any

from formulacv.core.model import Model, as_model
from formulacv.errors import ArgumentError
from formulacv.formula.building import on_other_data
from formulacv.models.linear.from_statsmodels import clusters_of, from_statsmodels, is_statsmodels
from formulacv.models.linear.lm import glm
from formulacv.user_data import Data


def model_from(
    given: object, data: Data | None = None, keeps_clusters: bool = False, **glm_options: Any
) -> Model:
    """A formula is fitted by `glm`; a fit is refitted to `data` if that is not what it saw.

    `keeps_clusters` says that the caller keeps groups of rows together.
    """
    options = {name: value for name, value in glm_options.items() if value is not None}
    if isinstance(given, str):
        return glm(given, data, **options)
    if options:
        raise ArgumentError(
            f"{min(options)}= goes with a formula. A fitted model keeps its own, so leave it out."
        )
    if not keeps_clusters and clusters_of(given) is not None:
        raise ArgumentError(
            "this statsmodels fit has clusters, which these folds would split. Fit it with lm or "
            "glm, and keep each cluster whole with cv(fit, groups=...)."
        )
    model = from_statsmodels(given) if is_statsmodels(given) else as_model(given)
    frame = None if data is None else on_other_data(model.frame, data)
    return model if frame is None else model.refit(frame)
