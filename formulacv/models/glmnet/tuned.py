"""A path of penalties tuned by cross-validation, which can tune itself again on other rows."""

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.core.model import Model
from formulacv.core.plans import Partition
from formulacv.errors import ArgumentError, DataError
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.linalg.families import Family
from formulacv.models.glmnet.measures import Measure
from formulacv.models.glmnet.model import Glmnet
from formulacv.models.glmnet.settings import Recipe
from formulacv.models.glmnet.solver.problem import Problem
from formulacv.results import Report, Table
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import Stream
from formulacv.validation.fold_statistics import first_best, within_one_se
from formulacv.validation.folds import labelled_folds
from formulacv.validation.held_out import predict_held_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHOICES = ("lambda_min", "lambda_1se")


class Tuning(NamedTuple):
    """How to tune on any rows. It leaves the stream alone, so a refit is the same on any worker."""

    tickets: pd.Series  # for each row of the data, its place in one shuffle, or its given fold
    folds: int
    foldid: str | bool  # a column's name, or whether the folds were given as a vector
    measure: Measure
    s: str

    def plan(self, frame: ModelFrame) -> Partition:
        """Deal the frame's rows into folds in the order of their tickets."""
        if isinstance(self.foldid, str):
            return labelled_folds(frame, self.foldid, "foldid")
        if frame.source.index.equals(self.tickets.index):
            tickets = self.tickets.to_numpy()[frame.rows]
        elif self.foldid:
            raise ArgumentError("foldid was a vector for other rows. Give a column's name instead.")
        else:
            seed = zlib.crc32(self.tickets.to_numpy(np.int64).tobytes()) >> 1
            tickets = without_replacement(Stream(seed), frame.n, frame.n)
        distinct, ranks = np.unique(tickets, return_inverse=True)
        if len(distinct) < 2:
            raise DataError("the training rows lie in one fold of foldid, too few to tune on.")
        return Partition(ranks % self.folds)


@dataclass(frozen=True, repr=False, eq=False)
class _OwnPaths(Glmnet):
    """R's way with folds: unless penalties were given, each runs its own path, to interpolate."""

    problem: Problem

    def fold_recipe(self) -> Recipe:
        # Folds only feed a mean over rows, which still comes out to about six figures.
        return self.recipe.but(tolerance=30 * self.recipe.settings.tolerance)

    def fold_problem(self) -> Problem:
        return self.problem.to_within(self.fold_recipe().settings.tolerance)


@dataclass(frozen=True, repr=False, eq=False)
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
    _measure: Measure
    _labels: np.ndarray
    _cvm: np.ndarray
    _cvsd: np.ndarray
    _held_out: np.ndarray | None

    @property
    def y(self) -> np.ndarray:
        return self.glmnet_fit.y

    @property
    def family(self) -> Family:
        return self.glmnet_fit.family

    @property
    def classes(self) -> tuple[Any, ...] | None:
        return self.glmnet_fit.classes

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

    def coef(self, s: Any = None, exact: bool = False) -> pd.Series | pd.DataFrame:
        """The coefficients at `s`: "lambda_1se" (R's default), "lambda_min", or penalties."""
        return self.glmnet_fit.coef(self._penalty(s), exact)

    def predict(self, newdata: Any = None, s: Any = None, *arguments: Any, **options: Any) -> Any:
        """Predictions at `s`, which is as in `coef`; the rest is as for a `glmnet` fit."""
        return self.glmnet_fit.predict(newdata, self._penalty(s), *arguments, **options)

    def fitted(self, s: Any = None) -> pd.Series | pd.DataFrame:
        """The fitted means of the rows used, at `s`."""
        return self.glmnet_fit.fitted(self._penalty(s))

    def residuals(self, s: Any = None) -> pd.Series | pd.DataFrame:
        """The response less the fitted means, at `s`."""
        return self.glmnet_fit.residuals(self._penalty(s))

    def summary(self) -> "CVGlmnet":
        """The fit itself, whose printout is its summary."""
        return self

    def refit(self, frame: ModelFrame) -> "CVGlmnet":
        plan = self._tuning.plan(frame)
        return tune(frame, self.glmnet_fit.recipe, self._tuning, plan, n_jobs=1, progress=False)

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
        heading = fit.heading(f"{fit.recipe.method.capitalize()} tuned by {folds}")
        return [*heading, f"Measure: {self.name}", Table(table, digits=5)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the measure against the penalty, with both choices and the model sizes on top."""
        from formulacv.plots.paths import tuning_curve

        chosen = self.lambda_min, self.lambda_1se
        return tuning_curve(ax, self.to_frame(), chosen, self.name, self._measure.name == "auc")


def penalty_choice(s: Any) -> str:
    return choice("s", s.replace(".", "_") if isinstance(s, str) else s, _CHOICES)


def tune(
    frame: ModelFrame,
    recipe: Recipe,
    tuning: Tuning,
    plan: Partition,
    keep: bool = False,
    **running: Any,
) -> CVGlmnet:
    measure, response = tuning.measure.suited_to(plan), recipe.response(frame)
    problem = recipe.problem(frame, response)
    path = problem.path()
    parts = frame, recipe, response, path, path.lambdas
    with problem.data.threads():
        folds = _OwnPaths(*parts, problem)
        means = predict_held_out(folds, plan, unseen="keep", **running).predictions
    cvm, cvsd = measure.curve(response.y[plan.tests], problem.weights[plan.tests], means, plan)

    losses = -cvm if measure.name == "auc" else cvm
    best, simplest = first_best(losses), int(within_one_se(losses, cvsd).argmax())
    held_out = None
    if keep:
        held_out = np.empty(means.shape)
        held_out[plan.tests] = recipe.family.link.of(means)
    lambda_min, lambda_1se = path.lambdas[[best, simplest]].tolist()
    fit = Glmnet(*parts)
    return CVGlmnet(
        frame, fit, lambda_min, lambda_1se, tuning, measure, plan.labels, cvm, cvsd, held_out
    )
