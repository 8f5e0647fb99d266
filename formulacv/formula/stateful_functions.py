"""`poly`, `ns`, `bs`, `scale` and `cut` outside our formulas.

Called on data, each is a plain function. In anyone's Patsy formula it is a stateful transform,
which learns from the data of the design and applies the same knots or means to new rows.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import shown
from formulacv.errors import ArgumentError, ArgumentTypeError, calling_frame
from formulacv.formula.columns import read_object
from formulacv.formula.functions import FUNCTIONS
from formulacv.formula.hints import refuse_numbers_held_as_text
from formulacv.formula.transforms import Stateful
from formulacv.formula.values import Factor, Matrix, Unusable, Value, array_of
from formulacv.keywords import explained
from formulacv.user_data import PANDAS

Function = TypeVar("Function", bound=Callable[..., Any])


class _OnPythonValues(Stateful):
    """The formula language's transform of the same name as `function`, on Python's values."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._signature = function.__name__, inspect.signature(function)
        super().__init__(FUNCTIONS[self._name].call)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except (Unusable, ValueError) as problem:
            raise ArgumentError(
                f"cannot compute {self._name}(): {str(problem).rstrip('.')}."
            ) from None

    def _read(self, name: str, given: object) -> Value:
        if (value := read_object(given, name)) is None:
            raise ArgumentTypeError(f"{name} must be a number or a vector, not {shown(given)}.")
        if name == "x":
            refuse_numbers_held_as_text(name, value)
        return value

    def memorize_chunk(self, *arguments: Any, **keywords: Any) -> None:
        given = self._signature.bind(*arguments, **keywords).arguments
        values = {name: self._read(name, each) for name, each in given.items() if each is not None}
        super().memorize_chunk(values.pop("x"), **values)

    def memorize_finish(self) -> None:
        with self._explaining():
            super().memorize_finish()

    def transform(self, x: Any, *arguments: Any, **keywords: Any) -> Any:
        with self._explaining():
            value = super().transform(self._read("x", x))
        result: Any = array_of(value)
        if isinstance(value, Factor):
            result = pd.Categorical.from_codes(value.values, value.levels, value.ordered)
        if not isinstance(x, PANDAS):
            return result
        if not isinstance(value, Matrix):
            return pd.Series(result, x.index, name=x.name if x.ndim == 1 else None)
        keeps_columns = self._name == "scale" and x.ndim == 2
        return pd.DataFrame(result, x.index, x.columns if keeps_columns else value.suffixes)


def _stateful(function: Function) -> Function:
    public = explained(function)
    public.__patsy_stateful_transform__ = partial(_OnPythonValues, public)  # type: ignore[attr-defined]
    return public  # type: ignore[return-value]


def _refuse_in_a_formula(name: str) -> None:
    """A formula that calls the plain function would learn other knots for each set of new rows."""
    caller = calling_frame()
    evaluator = str(caller.f_back and caller.f_back.f_globals.get("__name__"))
    if caller.f_code.co_name == "<module>" and evaluator.startswith(("patsy.", "formulaic.")):
        raise ArgumentError(
            f"{name}() remembers what it learns only in a Patsy formula, under a bare name. Write "
            f"'from formulacv import {name}', and then {name}(...) in the formula."
        )


def _learned_and_applied(function: Callable[..., Any], *arguments: object) -> Any:
    _refuse_in_a_formula(function.__name__)
    transform = _OnPythonValues(function)
    transform.memorize_chunk(*arguments)
    transform.memorize_finish()
    return transform.transform(*arguments)


@_stateful
def poly(x: ArrayLike, degree: int = 1, raw: bool = False) -> pd.DataFrame | np.ndarray:
    """Orthogonal polynomials, as R's ``poly``; also a stateful transform in a Patsy formula.

    Parameters
    ----------
    x : vector, or a matrix of several variables
    degree : int
    raw : bool
        Give the plain powers instead.

    Returns
    -------
    pandas.DataFrame for pandas input, and otherwise an array

    Examples
    --------
    >>> poly([1, 2, 3, 4], 2).round(3).tolist()
    [[-0.671, 0.5], [-0.224, -0.5], [0.224, -0.5], [0.671, 0.5]]
    """
    return _learned_and_applied(poly, x, degree, raw)


@_stateful
def ns(
    x: ArrayLike,
    df: int | None = None,
    knots: ArrayLike | None = None,
    intercept: bool = False,
    boundary_knots: Sequence[float] | None = None,
) -> pd.DataFrame | np.ndarray:
    """A natural cubic spline basis, as R's ``ns``; also a stateful transform in a Patsy formula.

    Parameters
    ----------
    x : vector
    df : int, optional
        The number of columns, with knots at quantiles of `x`.
    knots : sequence of float, optional
        The inner knots, in place of `df`.
    intercept : bool
        Whether the columns span a constant.
    boundary_knots : pair of float, optional
        Where the spline turns straight; by default, the range of `x`.

    Returns
    -------
    pandas.DataFrame for pandas input, and otherwise an array

    Examples
    --------
    >>> import patsy
    >>> patsy.dmatrix("ns(age, df=4)", load_data("Wage")).shape
    (3000, 5)
    """
    return _learned_and_applied(ns, x, df, knots, intercept, boundary_knots)


@_stateful
def bs(
    x: ArrayLike,
    df: int | None = None,
    knots: ArrayLike | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Sequence[float] | None = None,
) -> pd.DataFrame | np.ndarray:
    """A B-spline basis, as R's ``bs``; also a stateful transform in a Patsy formula.

    Parameters
    ----------
    x, df, knots, intercept
        As in `ns`.
    degree : int
    boundary_knots : pair of float, optional
        By default, the range of `x`. The end pieces carry on beyond them.

    Returns
    -------
    pandas.DataFrame for pandas input, and otherwise an array

    Examples
    --------
    >>> bs(load_data("Wage").age, knots=[25, 40, 60]).shape
    (3000, 6)
    """
    return _learned_and_applied(bs, x, df, knots, degree, intercept, boundary_knots)


@_stateful
def scale(
    x: ArrayLike, center: bool | ArrayLike = True, scale: bool | ArrayLike = True
) -> pd.Series | pd.DataFrame | np.ndarray:
    """Centre and scale columns, as R's ``scale``; also a stateful transform in a Patsy formula.

    Parameters
    ----------
    x : vector, matrix or DataFrame
    center, scale : bool, or a number for each column
        Whether to subtract the mean, and to divide by the standard deviation (on n - 1).

    Returns
    -------
    pandas data with the labels of `x`, or an array

    Examples
    --------
    >>> scale(pd.DataFrame({"a": [1, 2, 3], "b": [10, 30, 20]})).to_dict("list")
    {'a': [-1.0, 0.0, 1.0], 'b': [-1.0, 1.0, 0.0]}
    """
    return _learned_and_applied(_SCALE, x, center, scale)


_SCALE = scale  # which its own argument hides


@_stateful
def cut(
    x: ArrayLike,
    breaks: int | ArrayLike,
    labels: Sequence[str] | bool | None = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> pd.Series | pd.Categorical:
    """Divide numbers into intervals, as R's ``cut``; also a stateful transform in a Patsy formula.

    Parameters
    ----------
    x : vector
    breaks : int or sequence of float
        A number of equal intervals, or their ends.
    labels : sequence of str or False, optional
        Names for the intervals; False gives their numbers, from 1.
    include_lowest : bool
        Whether the outermost open end is closed too.
    right : bool
        Whether intervals are closed on the right.
    dig_lab : int
        The digits in the default labels.
    ordered_result : bool
        Whether the categorical is ordered.

    Returns
    -------
    A categorical, as a Series for pandas input

    Examples
    --------
    >>> cut(load_data("Wage").age, 4).value_counts(sort=False).to_dict()
    {'(17.9,33.5]': 750, '(33.5,49]': 1399, '(49,64.5]': 779, '(64.5,80.1]': 72}
    """
    return _learned_and_applied(
        cut, x, breaks, labels, include_lowest, right, dig_lab, ordered_result
    )
