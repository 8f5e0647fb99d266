"""What discriminants, naive Bayes and nearest neighbours share.

These refuse a fold that lacks a class. `multinom` and `polr` give that class no probability
instead, and so read their classes themselves, in `likelihood/classes.py`.
"""

import numpy as np
import pandas as pd

from formulacv.core.model import Model
from formulacv.core.response import Response, class_response
from formulacv.errors import ArgumentError, DataError, FitError
from formulacv.formula.frame import ModelFrame
from formulacv.results import Table


def refuse_other_inputs(frame: ModelFrame, caller: str) -> None:
    """These models take predictors, and nothing else."""
    if not frame.formula.terms:
        raise ArgumentError(f"{caller} needs predictors, but {frame.formula.text} has none.")
    if frame.weights is not None or frame.offset is not None:
        raise ArgumentError(f"{caller} takes neither weights nor an offset. Leave them out.")


def is_part_of(frame: ModelFrame, whole: ModelFrame) -> bool:
    """Whether `frame` is a fold or a resample of `whole`, rather than what `update` made of it."""
    return frame.formula is whole.formula


def counted_classes(frame: ModelFrame, earlier: Model | None) -> tuple[Response, np.ndarray]:
    """The response as classes, and each one's count of rows. `earlier` is being refitted."""
    response = class_response(frame)
    classes = response.classes or ()
    counts = np.bincount(response.y.astype(np.intp), minlength=len(classes))
    absent = [each for each, count in zip(classes, counts) if not count]
    # Classes that are numbers leave no empty level behind.
    if earlier is not None and is_part_of(frame, earlier.frame):
        absent += [each for each in earlier.classes or () if each not in classes]
    if absent:
        raise FitError(
            f"the class {absent[0]!r} has no rows, so it could never be predicted. Spread the "
            f"classes with strata={frame.response_name!r}, or merge or drop so rare a class."
        )
    if len(classes) < 2:
        raise DataError(
            f"{frame.response_name} is {classes[0]!r} in every row used, but a classifier needs "
            "two or more classes. Check the data and subset=."
        )
    return response, counts


def posterior_outputs(log_odds: np.ndarray) -> np.ndarray:
    """`Model.outputs` from classes x rows of log posteriors, each known up to a constant."""
    outputs = np.zeros((1 + len(log_odds), log_odds.shape[1]))
    chances, highest = outputs[1:], log_odds.max(axis=0)
    # Backwards, so that the first of equals wins; argmax is slow along so short an axis.
    for position in reversed(range(len(log_odds))):
        outputs[0] = np.where(log_odds[position] == highest, position, outputs[0])
    np.exp(np.subtract(log_odds, highest, out=chances), out=chances)
    chances /= chances.sum(axis=0)
    return outputs.T[:, None]


def in_one_row(values: pd.Series, digits: int = 7) -> Table:
    """A named vector, laid out as R prints one."""
    return Table(values.to_frame().T.rename_axis(columns=None), digits, index=False)
