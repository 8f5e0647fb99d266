"""A fitted ridge, lasso or elastic-net path."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, flag
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.core.predictors import predictor_names, predictors
from formulacv.core.response import Response
from formulacv.core.shortcuts import Shortcut
from formulacv.errors import ArgumentError, DataError, FitError, counted
from formulacv.formula.building import matrix_frame
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.new_data import OFFSET
from formulacv.formula.source import RowVector
from formulacv.formula.transforms import Stability
from formulacv.linalg.families import Family
from formulacv.models.candidates import like, rows_to_predict
from formulacv.models.glmnet.options import OPTIONS, GlmnetOptions, penalties, read_options
from formulacv.models.glmnet.shortcuts import FoldPaths, ResamplePaths
from formulacv.models.glmnet.solver.problem import Path, PathProblem
from formulacv.results import Report, Table
from formulacv.user_data import Data, PerRow, as_frame, as_series, check_alignment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PREDICTIONS = ("link", "response", "class", "coefficients", "nonzero")


@dataclass(frozen=True, repr=False, eq=False)
class Glmnet(Model):
    """The result of `glmnet`: a model for each penalty, from the largest to the smallest."""

    frame: ModelFrame
    options: GlmnetOptions
    response: Response = field()
    path: Path
    _grid: np.ndarray  # the penalties of `predict_rows`, which `refit_candidates` keeps

    settings = OPTIONS
    candidate_argument = "s"
    selects_columns = is_penalised = True

    @property
    def family(self) -> Family:
        return self.options.family

    @property
    def candidates(self) -> pd.Index:
        return _penalty_index(self._grid)

    @property
    def description(self) -> str:
        return f"{self.family} {self.options.method}"

    @property
    def lambda_(self) -> np.ndarray:
        """The penalties, in decreasing order."""
        return self.path.lambdas.copy()

    @property
    def a0(self) -> pd.Series:
        """The intercept at each penalty."""
        return self._by_penalty(self.path.intercepts)

    @property
    def beta(self) -> pd.DataFrame:
        """The other coefficients, in the data's units, with a column for each penalty."""
        return self._coefficients(self.path.lambdas).iloc[1:]

    @property
    def df(self) -> pd.Series:
        """The number of non-zero coefficients at each penalty, not counting the intercept."""
        return self._by_penalty(np.count_nonzero(self.path.beta, axis=1))

    @property
    def dev_ratio(self) -> pd.Series:
        """The share of the null deviance explained at each penalty; for gaussian, R squared."""
        return self._by_penalty(self.path.dev_ratio)

    @property
    def nulldev(self) -> float:
        """The deviance with just the intercept, if there is one, and the offset."""
        return self.path.null_deviance

    @property
    def deviance(self) -> pd.Series:
        """The residual deviance at each penalty."""
        return (1 - self.dev_ratio) * self.nulldev

    @property
    def nobs(self) -> int:
        """The number of rows, which as in R counts those of weight zero."""
        return self.frame.n

    @property
    def npasses(self) -> int:
        """The passes of coordinate descent over the whole path, which `maxit` limits."""
        return self.path.passes

    def _by_penalty(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, _penalty_index(self.path.lambdas), copy=True)

    def _asked(self, s: Any, exact: bool) -> tuple["Glmnet", np.ndarray, bool]:
        """The fit that answers for `s`, the penalties, and whether they are a single one."""
        if s is None:
            return self, self.path.lambdas, len(self.path.lambdas) == 1
        if isinstance(s, str):
            raise ArgumentError(
                f"s must be a penalty or a list of them, not {s!r}. To have one chosen by "
                "cross-validation, fit with cv_glmnet."
            )
        values, fit = penalties("s", s), self
        if flag("exact", exact) and not np.isin(values, self.path.lambdas).all():
            # As in R, the fit passes through the path's own penalties, which decide its digits.
            lambdas = np.union1d(values, self.path.lambdas)[::-1]
            fit = fit_path(self.frame, self.options.but(lambdas=lambdas))
        return fit, values, np.ndim(s) == 0

    def _coefficients(self, s: np.ndarray) -> pd.DataFrame:
        names = ["(Intercept)", *predictor_names(self.frame)]
        table = self.path.fill(np.zeros((len(names), len(s))), s)
        return pd.DataFrame(table, names, _penalty_index(s))

    def coef(
        self,
        s: ArrayLike | None = None,
        exact: bool = False,
        *,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
    ) -> pd.Series | pd.DataFrame:
        """The coefficients in the data's units, the intercept first.

        Parameters
        ----------
        s : float or list, optional
            The penalties; by default, the whole path. As in R, one between two of the path's is
            interpolated, and one beyond them gets the nearer end.
        exact : bool
            Fit the model at `s` instead.
        x, y : optional
            The training data, which R wants with `exact`. The fit remembers them.

        Returns
        -------
        pandas.Series for one penalty, or a DataFrame with a column for each
        """
        if x is not None or y is not None:
            self._check_training_data(x, y)
        fit, values, single = self._asked(s, exact)
        table = fit._coefficients(values)
        return table.iloc[:, 0].rename(None) if single else table

    def predict(  # type: ignore[override]
        self,
        newdata: Data | None = None,
        s: ArrayLike | None = None,
        type: str = "link",
        exact: bool = False,
        *,
        newx: Data | None = None,
        newoffset: PerRow | None = None,
        threshold: float = 0.5,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
    ) -> Any:
        """Predict the rows used, or new ones.

        Parameters
        ----------
        newdata, newx : DataFrame or matrix, optional
            Two names for the same thing: data for the formula, or a matrix of the predictors.
        s, exact
            As in `coef`.
        type : {"link", "response", "class", "coefficients", "nonzero"}
            "nonzero" gives the positions, from 0 and labelled by name, of the predictors in use.
        newoffset : vector, optional
            The new rows' offset, if the fit's was a vector.
        threshold : float
            The probability above which ``type="class"`` gives the second class.
        x, y : optional
            The training data, which R wants with `exact`. The fit remembers them.

        Returns
        -------
        pandas.Series for one penalty, or a DataFrame (for "nonzero", a dict) over several
            For a numpy matrix of new rows, an array.
        """
        kind = choice("type", type, _PREDICTIONS)
        if newdata is not None and newx is not None:
            raise ArgumentError("newdata and newx are the same argument. Give one of them.")
        if x is not None or y is not None:
            self._check_training_data(x, y)
        if kind == "coefficients":
            return self.coef(s, exact)
        fit, values, single = self._asked(s, exact)
        if kind == "nonzero":
            table = fit._coefficients(values).iloc[1:]
            positions = pd.Series(np.arange(len(table)), table.index)
            used = [positions[column != 0] for column in table.to_numpy().T]
            return used[0] if single else dict(zip(values.tolist(), used))
        newdata = newx if newdata is None else newdata
        predictions = self._predictions(
            partial(fit._link, s=values),
            *self._rows(newdata, newoffset),
            candidates=None if single else _penalty_index(values),
            type=kind,
            threshold=threshold,
            on_link=True,
        )
        return like(newdata, predictions)

    def _check_training_data(self, x: object, y: object) -> None:
        frame = None if x is None or y is None else matrix_frame(x, y)
        if frame is None or not (
            np.array_equal(frame.matrix[:, 1:], predictors(self.frame, self.frame.matrix))
            and np.array_equal(self.options.response(frame).y, self.y)
        ):
            raise ArgumentError(
                "x and y are not the data that the model was fitted to. Leave them out, since the "
                "fit remembers its rows; rows to predict go in newx."
            )

    def _rows(self, newdata: Any, newoffset: Any) -> tuple[Rows, pd.Index]:
        given = self.frame.options.offset
        if newoffset is None:
            if newdata is not None and isinstance(given, RowVector):
                raise ArgumentError("the fit's offset was a vector, so new rows need newoffset=.")
            return rows_to_predict(self.frame, newdata)
        if newdata is None or OFFSET not in self.frame.formula.columns:
            raise ArgumentError("newoffset needs new rows, and a model fitted with offset=.")
        bare = isinstance(newdata, np.ndarray) and newdata.dtype.names is None
        table = pd.DataFrame(np.atleast_2d(newdata)) if bare else as_frame(newdata, "newdata")
        names = predictor_names(self.frame)
        if isinstance(table.columns, pd.RangeIndex) and table.shape[1] == len(names):
            table.columns = pd.Index(names)
        offset = as_series(newoffset, "newoffset")
        check_alignment(
            newoffset if isinstance(newdata, pd.DataFrame) else offset.array,
            table.index,
            "newoffset",
        )
        return self.frame.rows_of(table.assign(**{OFFSET: offset.to_numpy()}))

    def _link(self, rows: Rows, s: np.ndarray) -> np.ndarray:
        eta = self.path.link(predictors(self.frame, rows.matrix), s)
        return eta if rows.offset is None else eta + rows.offset[:, None]

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, options=read_options(self.frame, self.options.given | changes))

    def refit(self, frame: ModelFrame) -> "Glmnet":
        return fit_path(frame, self.options.for_frame(frame))

    def fold_options(self) -> GlmnetOptions:
        return self.options.but(lambdas=self._grid)

    def refit_candidates(self, frame: ModelFrame) -> "Glmnet":
        try:
            fit = fit_path(frame, self.fold_options())
        except DataError as error:  # the whole data could be fitted, so these rows are at fault
            raise FitError(str(error)) from None
        # With the first options, so that a later `refit` does not inherit these penalties.
        return replace(fit, options=self.options, _grid=self._grid)

    def estimates(self) -> pd.Series | pd.DataFrame:
        return self.coef(self._grid if len(self._grid) > 1 else self._grid[0])

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.means(rows, self._grid)

    def means(self, rows: Rows, s: np.ndarray) -> np.ndarray:
        """Like `predict_rows`, at other penalties."""
        with np.errstate(all="ignore"):
            return self.family.link.mean(self._link(rows, s))

    def fold_problem(self) -> PathProblem:
        return self.fold_options().problem(self.frame, self.response)

    def shortcut(self, plan: Plan) -> Shortcut | None:
        has_room = self.frame.formula.intercept or not self.options.settings.intercept
        if self.frame.stability is Stability.FIXED and plan.trains_on_the_rest and has_room:
            return FoldPaths(self.fold_problem(), self._grid, plan, self.frame.matrix.shape[1])
        return None

    def bootstrap_shortcut(self, clusters: np.ndarray | None) -> ResamplePaths | None:
        if self.path.warning:
            return None
        return ResamplePaths(self.fold_problem(), self._grid, self.frame, clusters)

    def to_frame(self) -> pd.DataFrame:
        """Each penalty, with its number of non-zero coefficients and share of deviance."""
        return pd.DataFrame({"df": self.df, "dev_ratio": self.dev_ratio}).reset_index()

    def heading(self, title: str) -> Report:
        success = ""
        if self.family.name == "binomial" and self.classes and isinstance(self.classes[1], str):
            success = f"success is {self.classes[1]!r}, "
        count = len(predictor_names(self.frame))
        size = f"{counted(count, 'predictor')}, {self.frame.row_count()}"
        return [f"{title}: {self.formula}", f"{self.family}, {success}{size}"]

    def _report(self) -> Report:
        table = self.to_frame().set_axis(["Lambda", "Df", "%Dev"], axis=1)
        formats = {"%Dev": lambda ratio: f"{100 * ratio:.2f}", "Lambda": "{:.4g}".format}
        path = Table(table[["Df", "%Dev", "Lambda"]], formats=formats)
        return [*self.heading(f"{self.options.method.capitalize()} path"), path]

    def plot(
        self,
        ax: "Axes | None" = None,
        xvar: str = "lambda",
        label: bool = True,
        standardized: bool = False,
    ) -> "Axes":
        """Draw each coefficient's path, with the number of non-zero ones along the top.

        Parameters
        ----------
        ax : Axes, optional
        xvar : {"lambda", "norm", "dev"}
            Against the penalty, the sum of absolute coefficients, or the deviance explained.
        label : bool
            Whether to name the largest coefficients.
        standardized : bool
            Show each coefficient times its column's standard deviation, so that sizes compare.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from formulacv.plots.paths import coefficient_paths

        path, names = self.path, predictor_names(self.frame)
        choice("xvar", xvar, ("lambda", "norm", "dev"))
        if np.count_nonzero(path.lambdas) < 2 or not path.beta.any():
            raise ArgumentError(
                "a path needs two or more positive penalties and a non-zero coefficient to be "
                "drawn. Fit it without lambda_."
            )
        beta = path.beta
        if standardized:
            x, weights = predictors(self.frame, self.frame.matrix), self.response.weights
            x = x[:, path.columns] - np.average(x[:, path.columns], 0, weights)
            beta = beta * np.sqrt(np.average(x * x, 0, weights))
        along = {"lambda": path.lambdas, "norm": np.abs(beta).sum(axis=1), "dev": path.dev_ratio}
        table = pd.DataFrame(
            beta, pd.Index(along[xvar], name=xvar), [names[j] for j in path.columns]
        )
        quantity = "Standardized coefficient" if standardized else "Coefficient"
        return coefficient_paths(ax, table, quantity, label)


def _penalty_index(values: np.ndarray) -> pd.Index:
    return pd.Index(values, name="lambda", copy=True)


def fit_path(frame: ModelFrame, options: GlmnetOptions) -> Glmnet:
    response = options.response(frame)
    path = options.problem(frame, response).whole_path()
    return Glmnet(frame, options, response, path, path.lambdas)
