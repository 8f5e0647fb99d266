"""The columns of a design without its intercept, and users' ways of naming them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown, whole_number
from formulacv.errors import ArgumentError, did_you_mean, listing
from formulacv.formula.frame import ModelFrame

# Columns or terms by name, columns by position from 0, or a mask.
Predictors = str | int | Iterable[str | int | bool] | None


def predictor_names(frame: ModelFrame) -> list[str]:
    return list(frame.design.names[frame.formula.intercept :])


def predictors(frame: ModelFrame, matrix: np.ndarray) -> np.ndarray:
    """A matrix built by `frame`'s design, without its column of ones."""
    return matrix[:, int(frame.formula.intercept) :]


def marked_predictors(frame: ModelFrame, given: Any, argument: str) -> np.ndarray:
    """Which predictors an argument names: by column, term, position or mask."""
    first = int(frame.formula.intercept)
    names, terms = frame.design.names[first:], frame.design.assign[first:]
    marked = np.zeros(len(names), dtype=bool)
    if given is None:
        return marked
    items = list(given) if pd.api.types.is_list_like(given) else [given]
    if items and all(isinstance(item, (bool, np.bool_)) for item in items):
        if len(items) != len(names):
            raise ArgumentError(
                f"{argument} is a mask of {len(items)} values, but there are {len(names)} "
                "predictors. Give one for each, or give names."
            )
        return np.array(items, dtype=bool)
    labels = frame.formula.term_labels()
    for item in items:
        if not isinstance(item, str):
            marked[whole_number(f"a position in {argument}", item, 0, len(names) - 1)] = True
        elif spelling := next((s for s in (item, f"`{item}`") if s in names or s in labels), None):
            if spelling in names:
                marked[names.index(spelling)] = True
            else:
                marked[terms == labels.index(spelling) + 1] = True
        else:
            raise ArgumentError(
                f"{argument} names {shown(item)}, which is not a predictor of the model."
                + (did_you_mean(item, [*names, *labels]) or f" They are {listing(names)}.")
            )
    return marked
