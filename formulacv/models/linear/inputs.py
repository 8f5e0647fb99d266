"""Turns a formula, one of our fits or a statsmodels result into a model to resample."""

from typing import Any

from formulacv.core.model import Model
from formulacv.errors import ArgumentError
from formulacv.formula.building import on_other_data
from formulacv.models.linear.lm import glm
from formulacv.models.linear.statsmodels_bridge import glm_arguments, is_statsmodels
from formulacv.validation.cv import as_model


def model_from(given: Any, data: Any = None, **glm_options: Any) -> Model:
    """A formula is fitted by `glm`; a fit is refitted to `data` if that is not what it saw."""
    options = {name: value for name, value in glm_options.items() if value is not None}
    if isinstance(given, str):
        return glm(given, data, **options)
    if options:
        raise ArgumentError(
            f"{min(options)}= goes with a formula. A fitted model keeps its own, so leave it out."
        )
    model = glm(**glm_arguments(given)) if is_statsmodels(given) else as_model(given)
    frame = None if data is None else on_other_data(model.frame, data)
    return model if frame is None else model.refit(frame)
