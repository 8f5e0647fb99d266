"""Dresses a ready matrix and its response as the formula `y ~ x`."""

from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError
from formulacv.formula import hints
from formulacv.formula.columns import read_matrix, read_object
from formulacv.formula.expressions import Column
from formulacv.formula.formula import Formula, Variable
from formulacv.formula.source import Source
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
    source.check_rows(x, "x")
    source.check_rows(y, "y")
    hints.refuse_numbers_held_as_text("y", response)
    columns: dict[str, Value] = {"x": matrix, "y": response}
    name = matrix.suffixes[0] if len(matrix.suffixes) == 1 else ""
    return Formula(
        text="y ~ x",
        response=Variable("y", Column("y")),
        variables=[Variable(name, Column("x"))],
        terms=[(0,)],
        intercept=True,
        offsets=[],
        columns=columns,
        frozen={},
        is_ready_matrix=True,
    )
