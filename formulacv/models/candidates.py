"""Input and output for models that take a matrix and its response as well as a formula."""

from typing import Any

import numpy as np
import pandas as pd

from formulacv.core.prediction import Predictions
from formulacv.core.response import response_for
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, listing
from formulacv.formula.building import matrix_frame, model_frame
from formulacv.formula.columns import read_matrix
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.values import Factor
from formulacv.linalg.families import GAUSSIAN
from formulacv.linalg.threads import threads_for


def frame_of(formula: object, data: Any, **options: Any) -> ModelFrame:
    """The frame of a formula and its data, or of a matrix and its response."""
    if isinstance(formula, str):
        frame = model_frame(formula, data, **options)
    elif isinstance(data, str):
        raise ArgumentTypeError("the formula comes first, and the data second. Swap them.")
    else:
        frame = matrix_frame(formula, data, **options)
    if not frame.formula.terms:
        raise ArgumentError(f"{frame.formula.text} has no predictors to choose from. Add some.")
    return frame


def numeric_response(frame: ModelFrame, caller: str) -> np.ndarray:
    """The response as numbers."""
    if isinstance(frame.response, Factor):
        raise DataError(
            f"the response {frame.response_name} holds labels ({listing(frame.response.labels, 3)})"
            f", but {caller} fits numbers by least squares. For classes, use step() on a binomial "
            "glm, or glmnet."
        )
    return response_for(frame, GAUSSIAN).y


def less_offset(frame: ModelFrame, y: np.ndarray) -> np.ndarray:
    return y if frame.offset is None else y - frame.offset


def linear_predictions(rows: Rows, coefficients: np.ndarray) -> np.ndarray:
    """A column of predictions for each row of `coefficients`."""
    with threads_for(*rows.matrix.shape):
        return rows.linear_predictor(coefficients.T)


def rows_to_predict(frame: ModelFrame, newdata: Any) -> tuple[Rows, pd.Index]:
    """The rows of `newdata`, which may also be a ready design matrix, with or without its ones."""
    first = int(frame.formula.intercept)
    names, inputs = frame.design.names[first:], frame.formula.inputs()
    is_frame = isinstance(newdata, pd.DataFrame)
    if is_frame:
        offered = set(map(str, newdata.columns))
        raw = {name for variable in inputs for name in variable.column_names()}
        ready = not raw <= offered and offered.issuperset(names)
    else:
        plain = isinstance(newdata, np.ndarray) and newdata.dtype.names is None
        ready = plain and newdata.ndim == 2 and newdata.shape[1] - len(names) in (0, first)
    if not ready or frame.offset is not None:
        return frame.rows_of(newdata)
    x = read_matrix(newdata.rename(columns=str)[names] if is_frame else newdata, "newdata").values
    if x.shape[1] > len(names) and (x[:, 0] != 1).any():
        raise DataError(
            f"newdata has {x.shape[1]} columns, but the model has {len(names)} predictors. Give "
            "those, in the order of model_matrix, or give a data frame."
        )
    matrix = np.column_stack([np.ones((len(x), first)), x[:, x.shape[1] - len(names) :]])
    matrix[~np.isfinite(matrix).all(axis=1)] = np.nan
    return Rows(matrix, None), newdata.index if is_frame else pd.RangeIndex(len(x))


def like(newdata: object, predictions: Predictions) -> Predictions | np.ndarray:
    """An array for an array: pandas would subtract by labels that the rows never had."""
    is_matrix = type(newdata) is np.ndarray and newdata.dtype.names is None
    return predictions.to_numpy() if is_matrix else predictions
