"""Gives a statsmodels model, made from our matrix, the design behind that matrix."""

from functools import cache
from typing import Any

from formulacv.formula.design_info import design_info
from formulacv.formula.frame import ModelFrame


def carry_design(model: Any, frame: ModelFrame) -> None:
    """Make `model` look as if statsmodels' formula interface had made it."""
    model.formula = frame.formula.text
    model.data.__class__ = _with_design(model.data.__class__)
    model.data.formulacv_design = design_info(frame)


@cache
def _with_design(kind: type) -> type:
    """A subclass whose design is a property.

    Unpickling would rebuild a plain attribute from the formula's text, by Patsy's rules rather
    than R's. statsmodels calls it design_info before 0.15, and model_spec since.
    """
    design = property(lambda data: data.formulacv_design)
    members = {"design_info": design, "model_spec": design}
    return type(kind.__name__, (kind,), members | {"__reduce__": _reduced})


def _reduced(data: Any) -> tuple[Any, ...]:
    return _blank, (type(data).__base__,), vars(data)


def _blank(kind: type) -> object:
    return object.__new__(_with_design(kind))
