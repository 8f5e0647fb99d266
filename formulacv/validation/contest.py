"""Prepares several models to be judged on the same rows, by the same cost."""

from collections.abc import Hashable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from formulacv.core.costs import Cost, CostFunction, refuse_a_score
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.formula.values import Factor, array_of, as_factor
from formulacv.models.linear.inputs import model_from
from formulacv.models.linear.model import LinearModel
from formulacv.rng.stream import Stream
from formulacv.user_data import Data
from formulacv.validation.held_out import learned_on_its_rows, without_weightless_rows
from formulacv.validation.tuning import Tuned

Contestants = Iterable[str | Model] | Mapping[Hashable, str | Model]


def is_several(given: object) -> bool:
    return isinstance(given, (Mapping, pd.Series, list, tuple)) or hasattr(given, "__next__")


def contestants(
    given: Any, data: Data | None, grouped: bool = False, **glm_options: Any
) -> dict[Hashable, Model]:
    """Named models, all fitted to the rows that are complete for every one."""
    if not is_several(given):
        raise ArgumentTypeError("give the formulas or fitted models in a list or a dict.")
    given = given.to_dict() if isinstance(given, pd.Series) else given
    items = list(given.values() if isinstance(given, Mapping) else given)
    if not items:
        raise ArgumentError("there are no models to compare. Give at least one.")
    # Beside formulas, the options are for those alone.
    mixed = any(isinstance(item, str) for item in items)
    models = [
        model_from(
            item, data, grouped, **({} if mixed and not isinstance(item, str) else glm_options)
        )
        for item in items
    ]
    names = list(given) if isinstance(given, Mapping) else _names(items, models)
    models = on_common_rows(models)
    for model in models[1:]:
        _check_same_response(models[0], model)
    return dict(zip(names, models))


def _names(items: list[object], models: list[Model]) -> list[str]:
    names = [item if isinstance(item, str) else m.formula for item, m in zip(items, models)]
    if len({model.description for model in models}) > 1:
        names = [
            name
            if type(model) is LinearModel and names.count(name) == 1
            else f"{name} ({model.description})"
            for name, model in zip(names, models)
        ]
    return [f"{name} #{k}" if names.count(name) > 1 else name for k, name in enumerate(names)]


def on_common_rows(models: list[Model]) -> list[Model]:
    """Each model, fitted to just the rows that count in all of them."""
    models = list(map(without_weightless_rows, models))
    frames = [model.frame for model in models]
    for frame in frames[1:]:
        ours, theirs = frames[0].source.index, frame.source.index
        if not ours.equals(theirs):
            raise ArgumentError(
                f"the models were fitted to different data ({len(ours):,} and {len(theirs):,} "
                "rows, or other row labels). Fit them to one frame, or pass it as data=."
            )
    if all(np.array_equal(frame.rows, frames[0].rows) for frame in frames[1:]):
        return list(map(learned_on_its_rows, models))
    common = reduce(np.intersect1d, [frame.rows for frame in frames])
    if len(common) < 2:
        raise ArgumentError("the models have fewer than 2 rows in common. Check their subsets.")
    refitted = []
    for model, frame in zip(models, frames):
        rows, first_places = np.unique(frame.rows, return_index=True)
        part = frame.relearn(first_places[np.isin(rows, common)])
        if all(each.subset is None for each in frames):
            part.dropped += frame.n - part.n
        refitted.append(model.refit(part))
    return refitted


def _check_same_response(first: Model, other: Model) -> None:
    a, b = first.frame.response, other.frame.response
    if isinstance(a, Factor) or isinstance(b, Factor):
        a, b = as_factor(a), as_factor(b)
        same = np.array_equal(a.codes_in(b.labels), b.values)
    else:
        same = np.array_equal(array_of(a), array_of(b))
    # Two spellings of one pair of classes, such as y and I(y == "Yes"), are the same response.
    both_classify = first.classes is not None and other.classes is not None
    if both_classify and len(first.classes) == len(other.classes):  # type: ignore[arg-type]
        same = same or np.array_equal(first.y, other.y)
    elif first.family is None or other.family is None:
        same = False
    if not same:
        raise ArgumentError(
            f"the responses {first.frame.response_name} and {other.frame.response_name} differ in "
            "their values or kind, so their errors cannot be compared. Use one response; for a "
            "logarithm, try link='log'."
        )


def with_one_cost(
    models: dict[Hashable, Model], cost: str | CostFunction | None, threshold: float, stream: Stream
) -> dict[Hashable, tuple[Model, Cost]]:
    """Each model as a single candidate, with its form of one shared cost."""
    shared = _shared_default(list(models.values())) if cost is None else cost
    families = {getattr(model.family, "base_name", "binomial") for model in models.values()}
    if shared == "deviance" and len(families) > 1:
        raise ArgumentError("the deviances of different families are not comparable. Use 'mse'.")
    entries = {}
    for name, model in models.items():
        own = model.cost(shared, threshold)
        refuse_a_score(own, model.y, model.family is None)
        tuned = model if model.candidates is None else Tuned.of(model, own, *stream.new_seeds(1))
        entries[name] = tuned, own
    return entries


def _shared_default(models: list[Model]) -> str | CostFunction | Cost:
    defaults = {cost.title: cost.name for cost in (model.cost() for model in models)}
    if len(defaults) == 1:
        return models[0].default_cost
    usual = ("misclassification", "mse", "brier")
    if not set(defaults.values()) <= set(usual):
        raise ArgumentError(
            f"these models have different default costs ({'; '.join(defaults)}). Choose one for "
            "all, such as cost='mae', or one model's own with cost=fit.default_cost."
        )
    return next(name for name in usual if name in defaults.values())
