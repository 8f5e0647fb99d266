"""A path of penalties tuned by cross-validation, which can tune itself again on other rows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice
from formulacv.core.costs import Cost
from formulacv.core.model import Model
from formulacv.core.response import Response
from formulacv.errors import warn
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.keywords import explained
from formulacv.linalg.families import Family
from formulacv.models.glmnet.measures import measure_for
from formulacv.models.glmnet.model import Glmnet
from formulacv.models.glmnet.options import OPTIONS, GlmnetOptions
from formulacv.models.glmnet.solver.problem import PathProblem
from formulacv.results import Report, Table
from formulacv.user_data import Data
from formulacv.validation.tuning import GivenFolds, InnerFolds, tune

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHOICES = ("lambda_min", "lambda_1se")


# "lambda_min", "lambda_1se", penalties, or a list of any of those.
Choice = str | ArrayLike | list[str | float] | None


class Tuning(NamedTuple):
    """The arguments of `cv_glmnet` that say how to tune."""

    folds: InnerFolds | GivenFolds
    type_measure: str
    grouped: bool
    s: str
    keep: bool


@dataclass(frozen=True, repr=False, eq=False)
class _OwnPaths(Glmnet):
    """R's way with folds: unless penalties were given, each runs its own path, to interpolate."""

    problem: PathProblem

    def fold_options(self) -> GlmnetOptions:
        return self.options

    def fold_problem(self) -> PathProblem:
        return self.problem


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CVGlmnet(Model):
    """The result of `cv_glmnet`.

    Attributes
    ----------
    glmnet_fit : Glmnet
        The path on all the rows.
    lambda_min : float
        The penalty with the best measure.
    lambda_1se : float
        The largest penalty within one standard error of that.
    """

    frame: ModelFrame
    glmnet_fit: Glmnet
    lambda_min: float
    lambda_1se: float
    _tuning: Tuning
    _measure: Cost
    _labels: np.ndarray
    _cvm: np.ndarray
    _cvsd: np.ndarray
    _held_out: np.ndarray | None

    settings = OPTIONS
    candidate_argument = "s"
    selects_columns = is_penalised = True

    @property
    def response(self) -> Response:
        return self.glmnet_fit.response

    @property
    def family(self) -> Family:
        return self.glmnet_fit.family

    @property
    def description(self) -> str:
        return f"{self.glmnet_fit.description} at {self._tuning.s}"

    @property
    def lambda_(self) -> np.ndarray:
        """The penalties, in decreasing order."""
        return self.glmnet_fit.lambda_

    @property
    def cvm(self) -> pd.Series:
        """The cross-validated measure at each penalty."""
        return pd.Series(self._cvm, self.glmnet_fit.candidates, copy=True)

    @property
    def cvsd(self) -> pd.Series:
        """Its standard error."""
        return pd.Series(self._cvsd, self.glmnet_fit.candidates, copy=True)

    @property
    def cvup(self) -> pd.Series:
        """The measure plus one standard error."""
        return self.cvm + self._cvsd

    @property
    def cvlo(self) -> pd.Series:
        """The measure less one standard error."""
        return self.cvm - self._cvsd

    @property
    def nzero(self) -> pd.Series:
        """The number of non-zero coefficients at each penalty, on all the rows."""
        return self.glmnet_fit.df

    @property
    def name(self) -> str:
        """What `cvm` measures."""
        return self._measure.title

    @property
    def index(self) -> pd.Series:
        """The positions, from 0, of `lambda_min` and `lambda_1se` among the penalties."""
        positions = [self.lambda_.tolist().index(getattr(self, each)) for each in _CHOICES]
        return pd.Series(positions, ["min", "1se"])

    @property
    def foldid(self) -> pd.Series:
        """Each row's fold, numbered from 0."""
        return pd.Series(self._labels, self.frame.index, copy=True)

    @property
    def fit_preval(self) -> pd.DataFrame | None:
        """With ``keep=True``, each row's out-of-fold linear predictor at each penalty."""
        if self._held_out is None:
            return None
        return pd.DataFrame(self._held_out, self.frame.index, self.glmnet_fit.candidates, copy=True)

    def _penalty(self, s: Any) -> Any:
        if isinstance(s, (list, tuple)):
            return [self._penalty(each) for each in s]
        if s is None or isinstance(s, str):
            return getattr(self, penalty_choice(s or self._tuning.s))
        return s

    def coef(self, s: Choice = None, exact: bool = False) -> pd.Series | pd.DataFrame:
        """The coefficients at `s`: "lambda_1se" (R's default), "lambda_min", or penalties."""
        return self.glmnet_fit.coef(self._penalty(s), exact)

    def predict(  # type: ignore[override]
        self, newdata: Data | None = None, s: Choice = None, *arguments: Any, **options: Any
    ) -> Any:
        """Predictions at `s`, which is as in `coef`; the rest is as for a `glmnet` fit."""
        return explained(self.glmnet_fit.predict)(newdata, self._penalty(s), *arguments, **options)

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, glmnet_fit=self.glmnet_fit.with_settings(**changes))

    def at_least_error(self) -> "CVGlmnet":
        return replace(self, _tuning=self._tuning._replace(s="lambda_min"))

    def refit(self, frame: ModelFrame) -> "CVGlmnet":
        return tuned_path(frame, self.glmnet_fit.options.for_frame(frame), self._tuning)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.glmnet_fit.means(rows, np.array([self._penalty(None)]))

    def to_frame(self) -> pd.DataFrame:
        """Each penalty, with its measure, standard error and number of non-zero coefficients."""
        columns = {"cvm": self._cvm, "cvsd": self._cvsd, "nzero": self.nzero.to_numpy()}
        return pd.DataFrame({"lambda": self.lambda_, **columns})

    def _report(self) -> Report:
        fit, positions = self.glmnet_fit, self.index
        table = self.to_frame().iloc[positions.to_numpy()].set_axis(positions.index)
        table.insert(1, "Position", positions)
        table.columns = pd.Index(["Lambda", "Position", "Measure", "SE", "Nonzero"])
        folds = f"{self._labels.max() + 1}-fold cross-validation"
        heading = fit.heading(f"{fit.options.method.capitalize()} tuned by {folds}")
        return [*heading, f"Measure: {self.name}", Table(table, digits=5)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the measure against the penalty, with both choices and the model sizes on top."""
        from formulacv.plots.paths import tuning_curve

        chosen = self.lambda_min, self.lambda_1se
        return tuning_curve(ax, self.to_frame(), chosen, self.name, self._measure.name == "auc")


def penalty_choice(s: str) -> str:
    return choice("s", s.replace(".", "_") if isinstance(s, str) else s, _CHOICES)


def tuned_path(
    frame: ModelFrame, options: GlmnetOptions, tuning: Tuning, **running: Any
) -> CVGlmnet:
    """Fit a path and cross-validate it; `running` may have `n_jobs` and `progress`."""
    plan, measure = tuning.folds.plan(frame), measure_for(tuning.type_measure, options.family)
    # As in R, small folds change the measure, and where its standard error comes from.
    fold_size = plan.n / len(plan)
    if measure.name == "auc" and fold_size < 10:
        warn("folds of under 10 rows are too small for AUC, so deviance is used. Lower nfolds.")
        measure = measure_for("deviance", options.family)
    response = options.response(frame)
    problem = options.problem(frame, response)
    path = problem.whole_path()
    parts = frame, options, response, path, path.lambdas
    by_row = not tuning.grouped or fold_size < 3
    curve = tune(
        _OwnPaths(*parts, problem), plan, measure, weights=problem.weights, by_row=by_row, **running
    )
    held_out = None
    if tuning.keep:
        held_out = np.empty(curve.predictions.shape)
        held_out[plan.tests] = options.family.link.of(curve.predictions)
    return CVGlmnet(
        frame=frame,
        glmnet_fit=Glmnet(*parts),
        lambda_min=float(path.lambdas[curve.best]),
        lambda_1se=float(path.lambdas[curve.simplest_within_one_se]),
        _tuning=tuning,
        _measure=measure,
        _labels=plan.labels,
        _cvm=1 - curve.errors if measure.name == "auc" else curve.errors,
        _cvsd=curve.se,
        _held_out=held_out,
    )
