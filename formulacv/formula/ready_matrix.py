"""Dresses a ready matrix and its response as the formula `y ~ x`."""

from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError
from formulacv.formula import hints
from formulacv.formula.columns import Source, read_matrix, read_object
from formulacv.formula.expressions import Column
from formulacv.formula.formula import Formula, Variable
from formulacv.formula.values import Value
from formulacv.user_data import as_frame, is_polars


def matrix_formula(x: Any, y: Any, source: Source) -> Formula:
    """The columns keep their names or get V1, V2, ...; `source` takes its rows from `x`."""
    if isinstance(x, list):
        x = pd.DataFrame(x).to_numpy() if all(np.ndim(row) == 1 for row in x[:1]) else None
    x = as_frame(x, "x") if is_polars(x) else x
    if getattr(x, "ndim", None) != 2:
        raise ArgumentError("x must be a formula, or a matrix with a column for each predictor.")
    matrix, response = read_matrix(x, "x"), read_object(y, "y")
    if response is None or np.isscalar(y):
        raise ArgumentError("y must be a vector with the response for each row of x.")
    if not isinstance(x, pd.DataFrame):
        matrix.suffixes = [f"V{suffix}" for suffix in matrix.suffixes]
    # The first to be checked lends its row labels.
    for name, value in [("x", x), ("y", y)][:: 1 if isinstance(x, pd.DataFrame) else -1]:
        source.check_rows(value, name)
    hints.refuse_numbers_held_as_text("y", response)
    columns: dict[str, Value] = {"x": matrix, "y": response}
    name = matrix.suffixes[0] if len(matrix.suffixes) == 1 else ""
    variables = [Variable(name, Column("x"))]
    return Formula("y ~ x", Variable("y", Column("y")), variables, [(0,)], True, [], columns, {})
