"""`knn`, with matrices as in R's class package or with a formula, and `knn_cv`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import flag, shown, whole_number
from formulacv.core.prediction import class_labels
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, counted, listing
from formulacv.formula.building import model_frame
from formulacv.formula.columns import read_matrix, read_series
from formulacv.formula.values import as_factor
from formulacv.keywords import explained
from formulacv.models.neighbours.model import (
    NearestNeighbours,
    checked_k,
    dummies,
    elected,
    measurable,
)
from formulacv.models.neighbours.search import Search
from formulacv.rng.stream import seeded
from formulacv.user_data import (
    PANDAS,
    Data,
    PerRow,
    as_frame,
    as_series,
    check_alignment,
)

Points: TypeAlias = pd.DataFrame | pd.Series | np.ndarray
Classes: TypeAlias = pd.Series | pd.Categorical | pd.DataFrame


@explained
def knn(
    train: str | ArrayLike | None = None,
    test: Data | ArrayLike | None = None,
    cl: ArrayLike | None = None,
    k: int | Iterable[int] | None = None,
    l: int = 0,  # noqa: E741
    prob: bool = False,
    *,
    formula: str | None = None,
    data: Data | None = None,
    subset: PerRow | None = None,
    scale: bool = False,
    seed: int | None = None,
) -> Classes | NearestNeighbours:
    """Nearest neighbours: ``knn(train, test, cl, k)`` as in R, or ``knn(formula, data, k)``.

    Distances are Euclidean. Rows that tie with the k-th nearest vote too, and a tied vote is
    settled by R's draws.

    Parameters
    ----------
    train, test : matrix or DataFrame
        Numbers without gaps. Two frames must have the same columns, in the same order.
    cl : vector
        The class of each training row.
    k : int, or with a formula several
        The number of neighbours, 1 by default. Several are the model's candidates.
    l : int
        With fewer votes than this for the winner, the class is missing.
    prob : bool
        Also give the winner's share of the votes.
    formula, data, subset
        As in `lm`. A response of labels, of logicals or of 0 and 1 is classified; other numbers
        are averaged, unless they are written as ``factor(y)``.
    scale : bool
        With a formula, standardise every column by the training rows, afresh in each fold.
    seed : int, optional
        With matrices, break ties by a private stream with this seed.

    Returns
    -------
    NearestNeighbours, or the classes of the test rows
        A Series if `test` has row labels, and otherwise a Categorical. With `prob`, a DataFrame
        with the columns "class" and "prob".

    Examples
    --------
    >>> Auto = load_data("Auto")
    >>> x = scale(Auto[["weight", "displacement"]])
    >>> knn(x[3:], x[:3], Auto.origin[3:], k=5).tolist()
    [1, 1, 1]
    >>> fit = knn("mpg ~ weight + year", Auto, k=range(1, 31), scale=True)
    >>> cv(fit, "loo").best
    17
    """
    if isinstance(train, str) or formula is not None:
        # The arguments by position are then the formula, the data and k.
        first, second = formula or train, test if data is None else data
        twice = [(train, formula), (test, data), (cl, k)]
        if l or prob or seed is not None or any(a is not None and b is not None for a, b in twice):
            raise ArgumentError(
                "with a formula, write knn(formula, data, k=). It gives a model, whose predict "
                "takes the test rows, type='prob' and seed=."
            )
        frame = model_frame(first, second, subset=subset)  # type: ignore[arg-type]
        return NearestNeighbours.of(frame, next(v for v in (k, cl, 1) if v is not None), scale)  # type: ignore[arg-type]
    if data is not None or subset is not None or scale or any(v is None for v in (train, test, cl)):
        raise ArgumentError(
            "write knn(train, test, cl, k), or knn(formula, data, k=), which alone takes subset= "
            "and scale=."
        )
    with seeded(seed):
        return _classified(_points(train, "train"), _points(test, "test"), cl, k, l, prob)


@explained
def knn_cv(
    train: ArrayLike,
    cl: ArrayLike,
    k: int = 1,
    l: int = 0,  # noqa: E741
    prob: bool = False,
    *,
    seed: int | None = None,
) -> Classes:
    """Classify each row by its nearest other rows, as ``knn.cv`` of R's class package does.

    For many k at once, or to scale within each fold, use ``cv(knn(formula, data, k), "loo")``.

    Parameters
    ----------
    train, cl, k, l, prob, seed
        As in `knn`.

    Returns
    -------
    The classes, as from `knn`

    Examples
    --------
    >>> Auto = load_data("Auto")
    >>> guess = knn_cv(Auto[["displacement", "horsepower"]], Auto.origin, k=3, seed=1)
    >>> int((guess != Auto.origin).sum())
    66
    """
    with seeded(seed):
        return _classified(_points(train, "train"), None, cl, k, l, prob)


def _points(given: object, name: str) -> Points:
    if isinstance(given, dict) or hasattr(given, "columns"):
        return as_frame(given, name)
    try:
        points = given if isinstance(given, (*PANDAS, np.ndarray)) else np.array(given, float)
    except (TypeError, ValueError):
        points = np.array(None)
    if points.ndim not in (1, 2):
        raise ArgumentTypeError(f"{name} must be a matrix or a frame, not {shown(given)}.")
    return points


def _numbers(points: Points, name: str) -> np.ndarray:
    if points.ndim == 1:
        points = points.to_frame() if isinstance(points, pd.Series) else points[:, None]
    matrix = read_matrix(points, name)
    if not matrix.values.shape[1]:
        raise DataError(f"{name} has no columns. Give at least one predictor.")
    if not np.isfinite(matrix.values).all():
        row, column = np.argwhere(~np.isfinite(matrix.values))[0]
        where = repr(matrix.suffixes[column]) if isinstance(points, PANDAS) else column
        raise DataError(
            f"{name} has a missing or infinite value in column {where}, at position {row}, so "
            "its distance is unknown. Drop such rows, or use knn(formula, data), which does."
        )
    return measurable(matrix.values)


def _like_train(test: Points, train: Points) -> Points:
    """`test` with the columns of `train`, in their order."""
    if test.ndim == 1 and train.ndim == 2 and train.shape[1] > 1:  # as in R, it is one row
        test = test.to_frame().T.infer_objects() if isinstance(test, pd.Series) else test[None]
    if not (isinstance(train, pd.DataFrame) and isinstance(test, pd.DataFrame)):
        return test
    ours, theirs = train.columns, test.columns
    if ours.equals(theirs):
        return test
    if odd := [name for name in (*ours, *theirs) if (name in ours) != (name in theirs)]:
        raise DataError(
            f"train and test must have the same columns, but only one of them has {listing(odd)}. "
            "Select the same ones or, to pair them by position, pass test.to_numpy()."
        )
    raise DataError(
        "test has the columns of train in another order. Pass test[train.columns] to pair them by "
        "name, or test.to_numpy() to pair them by position."
    )


def _classified(
    train: Points, test: Points | None, cl: object, k: object, least: int, prob: bool
) -> Classes:
    """The classes of `test`; without it, of each training row by the others."""
    x, labels = _numbers(train, "train"), cl if isinstance(cl, pd.Series) else as_series(cl, "cl")
    if len(labels) != len(x):
        raise ArgumentError(
            f"cl has {counted(len(labels), 'value')}, but train has {counted(len(x), 'row')}. "
            "Give the class of each training row."
        )
    if isinstance(train, PANDAS) and isinstance(cl, PANDAS):
        check_alignment(cl, train.index, "cl")
    factor = as_factor(read_series(labels, "cl"))
    if factor.values.min(initial=0) < 0:
        raise DataError(f"cl is missing at position {factor.values.argmin()}. Drop such rows.")
    if pd.api.types.is_list_like(k):
        raise ArgumentTypeError(
            "k must be one number here. For several, use knn(formula, data, k)."
        )
    k = checked_k(1 if k is None else k, len(x) - (test is None))
    least, prob = whole_number("l", least, 0, k), flag("prob", prob)
    rows = train if test is None else _like_train(test, train)
    queries = x if test is None else _numbers(rows, "test")
    if queries.shape[1] != x.shape[1]:
        raise DataError(
            f"train has {counted(x.shape[1], 'column')}, but test has {queries.shape[1]}. Give "
            "both the same predictors."
        )
    search = Search(x, dummies(factor.values, len(factor.levels)))
    votes = search.votes(queries, np.array([k]), np.arange(len(x)) if test is None else None)
    counts, voters = votes.sums[:, 0], votes.voters[:, 0]
    # As in R, each voter beyond the k-th raises the bar by one.
    to_beat = least - 1 + voters - k if least else np.zeros(len(voters))
    codes = elected(np.where(counts < least, -1, counts), to_beat)
    if not (prob or isinstance(rows, PANDAS)):
        return pd.Categorical.from_codes(codes, list(factor.levels), validate=False)
    index = rows.index if isinstance(rows, PANDAS) else pd.RangeIndex(len(codes))
    outputs = np.where(codes < 0, np.nan, codes)[:, None, None]
    classes = class_labels(factor.levels, outputs, 0.5, index, None)
    if not prob:
        return classes
    table = classes.to_frame("class").assign(prob=np.maximum(counts.max(axis=1), to_beat) / voters)
    table.attrs = classes.attrs
    return table
