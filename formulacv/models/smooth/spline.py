"""`smooth_spline`: R's cubic smoothing spline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, flag, number, shown, whole_number
from formulacv.core.prediction import Predictions
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.formula.building import matrix_frame, model_frame
from formulacv.formula.expressions import Column
from formulacv.formula.formula import Variable
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.keywords import explained
from formulacv.models.smooth.penalised import (
    FEWEST_POINTS,
    SparRange,
    SplineBasis,
    SplineSmoother,
    WeightedSplines,
    pooled,
)
from formulacv.models.smooth.smoother import (
    Smoother,
    Smoothing,
    SmoothingCandidates,
    amounts,
    numeric_problem,
)
from formulacv.results import Report, Table
from formulacv.user_data import Data, PerRow, as_series

_AMOUNTS = ("df", "spar", "lambda_")


class _Pooled(NamedTuple):
    """The rows, and the points into which they are pooled."""

    y: np.ndarray
    weights: np.ndarray
    positions: np.ndarray
    means: np.ndarray
    splines: WeightedSplines


@dataclass(frozen=True)
class SplineSmoothing(Smoothing):
    """The arguments of `smooth_spline`."""

    df: float | Sequence[float] | None
    spar: float | None
    lambda_: float | None
    cv: bool
    all_knots: bool
    nknots: int | None
    df_offset: float
    penalty: float
    spars: SparRange
    tol: float | None

    description = "smoothing spline"
    settings = (*_AMOUNTS, "cv", "all_knots", "nknots", "df_offset", "penalty")

    def checked(self) -> Self:
        if len(given := [name for name in _AMOUNTS if getattr(self, name) is not None]) > 1:
            raise ArgumentError(f"{given[0]} and {given[1]} both set the smoothness. Give one.")
        flag("cv", self.cv), flag("all_knots", self.all_knots)
        number("df_offset", self.df_offset), number("penalty", self.penalty, 0)
        for name, low in (("spar", -np.inf), ("lambda_", 0), ("tol", 1e-300)):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), low)
        knots = None if self.nknots is None else whole_number("nknots", self.nknots, FEWEST_POINTS)
        if self.df is None:
            return replace(self, nknots=knots)
        each = amounts("df", self.df, 1)
        return replace(self, nknots=knots, df=each if np.ndim(self.df) else each[0])

    def changed(self, **changes: Any) -> Self:
        # A new amount of smoothing, of any kind, takes the old one's place.
        cleared: dict[str, Any] = dict.fromkeys(_AMOUNTS) if changes.keys() & set(_AMOUNTS) else {}
        return replace(self, **cleared | changes).checked()

    def fit(self, frame: ModelFrame) -> Smoother:
        x, y, weights = numeric_problem(frame, "smooth_spline", 1)
        weights = weights * (np.count_nonzero(weights) / weights.sum())
        points, positions = pooled(x[:, 0], self.tol)
        totals = np.bincount(positions, weights)
        means = np.bincount(positions, weights * y) / np.where(totals > 0, totals, 1)
        knots = len(points) if self.all_knots else self.nknots
        splines = WeightedSplines(SplineBasis(points, knots, frame.design.names[-1]), totals)
        rows = _Pooled(y, weights, positions, means, splines)
        if not isinstance(self.df, tuple):
            return self._fit_to(frame, rows)
        fits = [replace(self, df=df)._fit_to(frame, rows) for df in self.df]
        return SmoothingCandidates(frame, self, pd.Index(self.df, name="df"), fits)

    def _fit_to(self, frame: ModelFrame, rows: _Pooled) -> SmoothSpline:
        splines = rows.splines
        # A spline reproduces a constant, so the mean is kept out of the rounding.
        level = splines.weights @ rows.means / splines.weights.sum()
        y = rows.means - level
        if self.lambda_ is not None:
            spar, penalty = np.nan, self.lambda_
        elif self.spar is not None:
            spar, penalty = self.spar, splines.penalty_at(self.spar)
        elif self.df is not None:
            spar, penalty = splines.with_df(self.df, self.spars)  # type: ignore[arg-type]
        elif self.cv or frame.learned_alone and frame.distinct_rows() is not None:
            # In a resample GCV would let a row predict its own copy; this leaves out both.
            spar, penalty = splines.by_leave_one_out(y, self.spars)
        else:
            within = rows.weights @ (rows.y - rows.means[rows.positions]) ** 2
            spar, penalty = splines.by_gcv(y, within, self.df_offset, self.penalty, self.spars)
        smoother = splines.smoother(penalty, searched=self.lambda_ is None and self.spar is None)
        coefficients = level + smoother.coefficients(splines.weights * y)
        return SmoothSpline(frame, self, spar, penalty, rows, smoother, coefficients)


@dataclass(frozen=True, repr=False, eq=False)
class SmoothSpline(Smoother):
    """The result of `smooth_spline`.

    Attributes
    ----------
    spar, lambda_ : float
        The smoothing parameter, on R's two scales. `spar` is NaN if `lambda_` was given.
    """

    _recipe: SplineSmoothing
    spar: float
    lambda_: float
    _rows: _Pooled
    _smoother: SplineSmoother
    _coefficients: np.ndarray

    @property
    def df(self) -> float:
        """The equivalent degrees of freedom: the sum of the leverages."""
        return self._smoother.df

    @property
    def knots(self) -> np.ndarray:
        """The knots, on the predictor's scale."""
        knots = self._smoother.basis.knots
        return knots.start + knots.length * knots.scaled[3:-3]

    @cached_property
    def _at_points(self) -> np.ndarray:
        return self._smoother.at_points(self._coefficients)

    @cached_property
    def _variances(self) -> np.ndarray:
        return self._smoother.variances(self._smoother.basis.points)

    def _leverages(self) -> np.ndarray:
        return self._variances[self._rows.positions] * self._rows.weights

    def hatvalues(self) -> pd.Series:
        """The leverage of each row used."""
        return pd.Series(self._leverages(), self.frame.index)

    @property
    def pen_crit(self) -> float:
        """The weighted sum of squares between the curve and the mean response at each x."""
        return float(self._rows.splines.weights @ (self._rows.means - self._at_points) ** 2)

    @property
    def cv_crit(self) -> float:
        """The leave-one-out error with ``cv=True``, and otherwise GCV, both at this `lambda_`."""
        rows, recipe = self._rows, self._recipe
        misses = rows.y - self._at_points[rows.positions]
        spent = (recipe.df_offset + recipe.penalty * self.df) / self.frame.n
        with np.errstate(all="ignore"):
            misses /= 1 - (self._leverages() if recipe.cv else spent)
        return float(rows.weights @ misses**2 / rows.weights.sum())

    def predict_rows(self, rows: Rows) -> np.ndarray:
        curve = self._smoother.basis.knots.heights(self._coefficients, rows.matrix[:, -1])
        return curve if rows.offset is None else curve + rows.offset

    def predict(  # type: ignore[override]
        self,
        newdata: Data | ArrayLike | None = None,
        deriv: int = 0,
        type: str = "response",
        x: ArrayLike | None = None,
    ) -> Predictions:
        """The curve, which beyond the data goes on as a straight line.

        Parameters
        ----------
        newdata, x : vector, DataFrame or dict, optional
            Values of the predictor, under either name. By default, those of the rows used.
        deriv : {0, 1, 2, 3}
            Which derivative in the predictor, as the formula writes it.

        Returns
        -------
        pandas.Series
        """
        if newdata is not None and x is not None:
            raise ArgumentTypeError("x= is R's name for newdata=. Give one of them.")
        order, knots = whole_number("deriv", deriv, 0, 3), self._smoother.basis.knots

        def derivative(rows: Rows) -> np.ndarray:
            return knots.heights(self._coefficients, rows.matrix[:, -1], order)[:, None]

        return self._predictions(
            derivative if order else self.outputs,
            *self._rows_of(x if newdata is None else newdata),
            type=choice("type", type, ("response", "link")),
        )

    def _rows_of(self, newdata: Data | ArrayLike | None) -> tuple[Rows, pd.Index]:
        # Plain numbers for a bare variable are their own design, which a simulation's loop feels.
        is_bare = [type(each.expression) for each in self.frame.formula.inputs()] == [Column]
        if is_bare and type(newdata) in (np.ndarray, pd.Series):
            x = np.asarray(newdata)
            if x.ndim == 1 and x.dtype.kind in "fi" and np.isfinite(x).all():
                index = newdata.index if isinstance(newdata, pd.Series) else pd.RangeIndex(len(x))
                return Rows(x.astype(float)[:, None], None), index
        return self.frame.rows_of(self._as_data(newdata))

    def to_frame(self) -> pd.DataFrame:
        """For each distinct `x`, R's fitted `y`, weight `w`, mean response `yin` and `lev`."""
        totals = self._rows.splines.weights
        columns = {"x": self._smoother.basis.points, "y": self._at_points, "w": totals}
        return pd.DataFrame(columns | {"yin": self._rows.means, "lev": self._variances * totals})

    def _report(self) -> Report:
        figures = {
            "Degrees of freedom": self.df,
            "spar": self.spar,
            "lambda": self.lambda_,
            "Leave-one-out error" if self._recipe.cv else "GCV": self.cv_crit,
        }
        return [*self._heading(), Table.of_figures(figures)]


def _spar_range(control: Mapping[str, float] | None) -> SparRange:
    if control is None:
        return SparRange()
    if not isinstance(control, Mapping):
        raise ArgumentTypeError(f"control_spar must be a dict, not {shown(control)}.")
    names = [choice("a key of control_spar", name, SparRange._fields) for name in control]
    spars = SparRange(**{name: number(name, control[name]) for name in names})
    if not (spars.low < spars.high and spars.tol > 0):
        raise ArgumentError("control_spar needs low below high, and a positive tol.")
    return spars


def _frame_of(
    x: Any, y: Any, data: Data | None, weights: PerRow | None, subset: PerRow | None
) -> ModelFrame:
    if isinstance(x, str):
        if y is not None and data is not None:
            raise ArgumentTypeError("a formula names its response, so leave out y=.")
        return model_frame(x, y if data is None else data, weights=weights, subset=subset)
    if y is None or data is not None:
        raise ArgumentTypeError(
            "write smooth_spline(x, y) with two vectors, or smooth_spline('y ~ x', data)."
        )
    column: Any = x if type(x) is np.ndarray and x.ndim == 1 else as_series(x, "x")
    x_name, y_name = (str(getattr(v, "name", None) or n) for v, n in ((column, "x"), (y, "y")))
    # Only a Series brings row labels, against which the other vectors are checked.
    is_labelled = isinstance(x, (pd.Series, pd.DataFrame))
    matrix = column.to_frame(x_name) if is_labelled else np.asarray(column)[:, None]
    frame = matrix_frame(matrix, y, weights=weights, subset=subset)
    frame.formula.text = f"{y_name} ~ {x_name}"
    frame.formula.response = Variable(y_name, Column("y"))
    frame.formula.variables = [Variable(x_name, Column("x"))]
    return frame


@explained
def smooth_spline(
    x: str | ArrayLike,
    y: ArrayLike | Data | None = None,
    w: PerRow | None = None,
    df: float | Sequence[float] | None = None,
    spar: float | None = None,
    lambda_: float | None = None,
    cv: bool = False,
    all_knots: bool = False,
    nknots: int | None = None,
    *,
    df_offset: float = 0,
    penalty: float = 1,
    control_spar: Mapping[str, float] | None = None,
    tol: float | None = None,
    data: Data | None = None,
    subset: PerRow | None = None,
) -> SmoothSpline | SmoothingCandidates:
    """Fit a cubic smoothing spline, as R's ``smooth.spline`` does.

    Parameters
    ----------
    x, y : two vectors, or a formula and its data
        One numeric predictor, with at least four distinct values. Incomplete rows are left out.
    w : str or vector, optional
        Weights.
    df : float or list, optional
        The degrees of freedom, from 2 (a straight line) to the number of distinct values. Several
        are candidates, for `cv` or `compare` to choose among.
    spar, lambda_ : float, optional
        The smoothness on R's other two scales. Give at most one of `df`, `spar` and `lambda_`.
    cv : bool
        With none of them, whether leave-one-out chooses the smoothness, or else generalized
        cross-validation (GCV). As in R, the search leaves out rows with one x together.
    all_knots : bool
        Whether every distinct x is a knot. By default, of more than 49 only some are.
    nknots : int, optional
        How many knots.
    df_offset, penalty : float
        GCV charges for ``df_offset + penalty * df`` degrees of freedom.
    control_spar : dict, optional
        The "low" and "high" ends of the search for `spar` (-1.5 and 1.5), and its "tol" (1e-4).
    tol : float, optional
        Values of x this close count as one. By default, a millionth of their interquartile range.
    data, subset
        As in `lm`.

    Returns
    -------
    SmoothSpline, or SmoothingCandidates for a list of `df`

    Examples
    --------
    >>> Wage = load_data("Wage")
    >>> fit = smooth_spline(Wage.age, Wage.wage, cv=True)
    >>> round(fit.df, 2), predict(fit, [25, 50]).round(1).tolist()
    (6.79, [87.1, 117.8])
    """
    spars = _spar_range(control_spar)
    recipe = SplineSmoothing(
        df, spar, lambda_, cv, all_knots, nknots, df_offset, penalty, spars, tol
    )
    return recipe.checked().fit(_frame_of(x, y, data, w, subset))  # type: ignore[return-value]
