"""`pcr` and `plsr`, and the functions of R's pls package that read them."""

from __future__ import annotations

from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, flag, shown, whole_number
from formulacv.core.predictors import predictor_names
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, listing, warn
from formulacv.formula.frame import ModelFrame
from formulacv.keywords import explained
from formulacv.models.candidates import frame_of
from formulacv.models.components.model import Extraction
from formulacv.models.components.result import ComponentsFit, fit_components
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import seeded
from formulacv.user_data import Data, PerRow
from formulacv.validation.folds import fold_count
from formulacv.validation.tuning import GivenFolds, InnerFolds, distinct_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@explained
def pcr(
    formula: str | ArrayLike,
    data: Data | ArrayLike | None = None,
    ncomp: int | None = None,
    scale: bool = False,
    validation: str = "none",
    segments: int | PerRow | list[list[int]] = 10,
    *,
    segment_type: str = "random",
    center: bool = True,
    subset: PerRow | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ComponentsFit:
    """Regress on the first 1, 2, ... principal components of the predictors, as R's pls does.

    Parameters
    ----------
    formula, data
        A formula and its data, or a matrix of predictors and the response.
    ncomp : int, optional
        The most components. The default is as many as the data, and each training fold, allow.
    scale : bool
        Whether to divide each predictor by its standard deviation. Each fold uses its own.
    validation : {"none", "CV", "LOO"}
        Whether to cross-validate, by segments or by leaving out each row.
    segments : int, vector or list of lists
        The number of folds, a fold's label for each row, or each fold's positions from 0 among
        the rows used.
    segment_type : {"random", "consecutive", "interleaved"}
        How a number of folds is filled.
    center : bool
        Whether to subtract the means of the predictors and the response.
    subset : vector, optional
        Positions from 0, or a mask, as in `lm`.
    seed : int, optional
        Draw the folds from a private stream with this seed.
    n_jobs : int, optional
        How many joblib workers to use; -1 is one for each core.
    progress : bool, optional
        Whether to show a bar. By default it appears after two seconds.

    Returns
    -------
    ComponentsFit

    Examples
    --------
    >>> fit = pcr("Salary ~ .", load_data("Hitters"), scale=True, validation="CV", seed=2)
    >>> fit.rmsep.head(3).round(1)
              CV  adjCV
    ncomp
    0      452.0  452.0
    1      351.9  351.6
    2      353.2  352.7
    """
    frame = frame_of(formula, data, subset=subset)
    folds = _folds(frame, validation, segments, segment_type, seed)
    return _regress("pcr", frame, ncomp, scale, center, folds, n_jobs=n_jobs, progress=progress)


@explained
def plsr(
    formula: str | ArrayLike,
    data: Data | ArrayLike | None = None,
    ncomp: int | None = None,
    scale: bool = False,
    validation: str = "none",
    segments: int | PerRow | list[list[int]] = 10,
    *,
    segment_type: str = "random",
    center: bool = True,
    subset: PerRow | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ComponentsFit:
    """Regress on the first 1, 2, ... partial least squares components, as R's pls does.

    Unlike principal components, these are chosen for their covariance with the response.

    Parameters
    ----------
    formula, data, ncomp, scale, validation, segments, segment_type, center, subset
        As in `pcr`.
    seed, n_jobs, progress : optional
        As in `pcr`.

    Returns
    -------
    ComponentsFit

    Examples
    --------
    >>> plsr("Salary ~ .", load_data("Hitters"), ncomp=2, scale=True).explained.round(2)
               X  Salary
    ncomp
    1      38.08   43.05
    2      51.03   46.40
    """
    frame = frame_of(formula, data, subset=subset)
    folds = _folds(frame, validation, segments, segment_type, seed)
    return _regress("plsr", frame, ncomp, scale, center, folds, n_jobs=n_jobs, progress=progress)


def _folds(
    frame: ModelFrame, validation: str, segments: Any, segment_type: str, seed: int | None
) -> InnerFolds | GivenFolds | None:
    n = frame.n
    choice("segment_type", segment_type, ("random", "consecutive", "interleaved"))
    if choice("validation", validation, ("none", "CV", "LOO")) == "none":
        return None
    if validation == "LOO":
        return InnerFolds(None)
    if isinstance(segments, (list, tuple)) and segments and pd.api.types.is_list_like(segments[0]):
        positions = np.concatenate([list(segment) for segment in segments])
        if len(segments) < 2 or not np.array_equal(np.sort(positions), np.arange(n)):
            raise ArgumentError(
                f"segments must be two or more lists that hold each position from 0 to {n - 1} "
                "once. Positions start at 0, so subtract 1 from R's."
            )
        owners = np.repeat(np.arange(len(segments)), list(map(len, segments)))
        return GivenFolds.read(
            frame, pd.Series(owners[positions.argsort()], frame.index), "segments"
        )
    if isinstance(segments, str) or pd.api.types.is_list_like(segments):
        return GivenFolds.read(frame, segments, "segments")
    size = int(distinct_rows(frame).max()) + 1
    count = fold_count(segments, size, "segments")
    if segment_type != "random":
        return InnerFolds(count, consecutive=segment_type == "consecutive")
    with seeded(seed) as stream:
        return InnerFolds.shuffled(frame, count, without_replacement(stream, size, size).argsort())


def _regress(
    method: str,
    frame: ModelFrame,
    ncomp: int | None,
    scale: bool,
    center: bool,
    folds: InnerFolds | GivenFolds | None,
    **running: Any,
) -> ComponentsFit:
    names = predictor_names(frame)
    most = min(max(frame.n - 1, 1), len(names))
    if ncomp is not None and whole_number("ncomp", ncomp) > most:
        raise ArgumentError(
            f"ncomp must be at most {most}, for {len(names):,} predictors and {frame.n:,} rows, "
            f"not {shown(ncomp)}."
        )
    extraction = Extraction(method, most, flag("scale", scale), flag("center", center))
    fit = fit_components(frame, extraction, ncomp, folds)
    if ncomp is not None and ncomp > fit.ncomp:
        warn(f"ncomp was lowered to {fit.ncomp}, the most that every training fold allows.")
    if not fit.factored.x.any():
        raise DataError("every predictor is constant in these rows. Add some that vary.")
    if scale and fit.factored.constant.any():
        warn(
            "constant columns cannot be scaled, and get a coefficient of 0: "
            f"{listing(compress(names, fit.factored.constant[0]))}. Remove them from the formula."
        )
    vars(fit)["validation"] = fit.validate(**running)  # now, so that workers and a bar apply
    return fit


def _checked(fit: ComponentsFit, caller: str) -> ComponentsFit:
    if not isinstance(fit, ComponentsFit):
        raise ArgumentTypeError(f"{caller} takes the result of pcr or plsr, not {shown(fit)}.")
    return fit


@explained
def RMSEP(
    fit: ComponentsFit, estimate: str | list[str] | None = None, newdata: Data | None = None
) -> pd.DataFrame:
    """The root mean squared error of prediction of a `pcr` or `plsr` fit.

    Parameters
    ----------
    fit : ComponentsFit
    estimate : {"CV", "adjCV", "train", "test", "all"} or a list of them, optional
        The default is "test" with `newdata`, else "CV" and "adjCV" for a validated fit, else
        "train". "adjCV" corrects "CV" for training on fewer rows than there are.
    newdata : DataFrame, optional
        Test rows, with the response.

    Returns
    -------
    pandas.DataFrame
        A column for each estimate, and a row for each number of components from 0.

    Examples
    --------
    >>> fit = pcr("Salary ~ .", load_data("Hitters"), scale=True, validation="CV", seed=2)
    >>> int(RMSEP(fit)["CV"].idxmin())
    18
    """
    return _checked(fit, "RMSEP").errors("RMSEP", estimate, newdata)


@explained
def MSEP(
    fit: ComponentsFit, estimate: str | list[str] | None = None, newdata: Data | None = None
) -> pd.DataFrame:
    """The mean squared error of prediction of a `pcr` or `plsr` fit.

    Parameters
    ----------
    fit, estimate, newdata
        As in `RMSEP`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> Auto = load_data("Auto")
    >>> fit = plsr("mpg ~ weight + year", Auto[::2], scale=True)
    >>> list(MSEP(fit, "all", newdata=Auto[1::2]))
    ['train', 'test']
    """
    return _checked(fit, "MSEP").errors("MSEP", estimate, newdata)


@explained
def R2(
    fit: ComponentsFit, estimate: str | list[str] | None = None, newdata: Data | None = None
) -> pd.DataFrame:
    """One less the ratio of `MSEP` to the response's variance.

    Parameters
    ----------
    fit, estimate, newdata
        As in `RMSEP`, but there is no "adjCV".

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> R2(plsr("Salary ~ .", load_data("Hitters"), ncomp=2, scale=True)).train.round(3).tolist()
    [0.0, 0.431, 0.464]
    """
    return _checked(fit, "R2").errors("R2", estimate, newdata)


@explained
def explvar(fit: ComponentsFit) -> pd.Series:
    """The per cent of the predictors' variance that each component explains.

    Parameters
    ----------
    fit : ComponentsFit

    Returns
    -------
    pandas.Series

    Examples
    --------
    >>> explvar(pcr("Salary ~ .", load_data("Hitters"), ncomp=2, scale=True)).round(2).tolist()
    [38.31, 21.84]
    """
    cumulative = _checked(fit, "explvar").explained.iloc[:, 0]
    return cumulative - cumulative.shift(fill_value=0)


@explained
def validationplot(
    fit: ComponentsFit,
    val_type: str = "RMSEP",
    estimate: str | list[str] | None = None,
    newdata: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the error of a `pcr` or `plsr` fit against its number of components.

    Parameters
    ----------
    fit : ComponentsFit
    val_type : {"RMSEP", "MSEP", "R2"}
    estimate, newdata : optional
        Which curves to draw, as in `RMSEP`.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> fit = pcr("Salary ~ .", load_data("Hitters"), scale=True, validation="CV", seed=2)
    >>> validationplot(fit, val_type="MSEP").get_ylabel()
    'Mean squared error of prediction'
    """
    return _checked(fit, "validationplot").plot(ax, val_type, estimate, newdata)
