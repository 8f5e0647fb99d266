"""`cv_glmnet`: a penalty chosen by cross-validation."""

import inspect
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.arguments import choice, flag
from formulacv.engine.elastic_net import Problem
from formulacv.engine.families import Family
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, did_you_mean
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.models.glmnet import glmnet
from formulacv.models.glmnet_measures import Measure, measure_for
from formulacv.models.glmnet_model import Glmnet
from formulacv.models.glmnet_recipe import Recipe, read_arguments
from formulacv.resampling.folds import fold_count, labelled_folds
from formulacv.resampling.held_out import predict_held_out
from formulacv.resampling.model import Model
from formulacv.resampling.plans import Partition
from formulacv.results import Report, Table
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import Stream, seeded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHOICES = ("lambda_min", "lambda_1se")
_GLMNET_DEFAULTS = {
    name: each.default for name, each in inspect.signature(glmnet).parameters.items()
}


class _Tuning(NamedTuple):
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

    def _fold_recipe(self) -> Recipe:
        # Folds only feed a mean over rows, which still comes out to about six figures.
        return self.recipe.but(tolerance=30 * self.recipe.settings.tolerance)

    def _fold_problem(self) -> Problem:
        return self.problem.to_within(self._fold_recipe().settings.tolerance)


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
    _tuning: _Tuning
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
            return getattr(self, _choice(s or self._tuning.s))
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
        return _tune(frame, self.glmnet_fit.recipe, self._tuning, plan, n_jobs=1, progress=False)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.glmnet_fit.means(rows, np.array([self._penalty(None)]))

    def to_frame(self) -> pd.DataFrame:
        """Each penalty, with its measure, standard error and number of non-zero coefficients."""
        columns = {"cvm": self._cvm, "cvsd": self._cvsd, "nzero": self.nzero.to_numpy()}
        return pd.DataFrame({"lambda": self.lambda_, **columns})

    def _report(self) -> Report:
        fit, positions = self.glmnet_fit, self.index
        table = self.to_frame().iloc[positions.to_numpy()].set_axis(positions.index)
        table.insert(1, "Index", positions)
        table.columns = pd.Index(["Lambda", "Index", "Measure", "SE", "Nonzero"])
        folds = f"{self._labels.max() + 1}-fold cross-validation"
        heading = fit.heading(f"{fit.recipe.method.capitalize()} tuned by {folds}")
        return [*heading, f"Measure: {self.name}", Table(table, digits=5)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the measure against the penalty, with both choices and the model sizes on top."""
        from formulacv.plots.paths import tuning_curve

        chosen = self.lambda_min, self.lambda_1se
        return tuning_curve(ax, self.to_frame(), chosen, self.name, self._measure.name == "auc")


def _choice(s: Any) -> str:
    return choice("s", s.replace(".", "_") if isinstance(s, str) else s, _CHOICES)


def _tune(
    frame: ModelFrame,
    recipe: Recipe,
    tuning: _Tuning,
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
    # Error rates often tie, and rounding should not decide between them.
    rounding = 1e-13 * abs(losses.min())
    best = np.argmax(losses <= losses.min() + rounding)
    simplest = np.argmax(losses <= losses[best] + cvsd[best] + rounding)
    held_out = None
    if keep:
        held_out = np.empty(means.shape)
        held_out[plan.tests] = recipe.family.link.of(means)
    lambda_min, lambda_1se = path.lambdas[[best, simplest]].tolist()
    fit = Glmnet(*parts)
    return CVGlmnet(
        frame, fit, lambda_min, lambda_1se, tuning, measure, plan.labels, cvm, cvsd, held_out
    )


def cv_glmnet(
    x: Any = None,
    y: Any = None,
    *,
    nfolds: int | str = 10,
    foldid: Any = None,
    type_measure: str = "default",
    s: str = "lambda_1se",
    grouped: bool = True,
    keep: bool = False,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> CVGlmnet:
    """Choose the penalty of `glmnet` by cross-validation, as R's ``cv.glmnet`` does.

    Standardisation and learned terms come from each training fold. The best measure is a little
    optimistic, since it chose the penalty; ``cv(cv_glmnet(...))`` repeats the choice in each fold.

    Parameters
    ----------
    x, y
        A formula and its data, or a matrix and its response.
    nfolds : int or "loo"
        The number of balanced folds, drawn as R draws them.
    foldid : str or vector, optional
        Folds of your own: a label for each row, or a column's name.
    type_measure : {"default", "mse", "deviance", "mae", "class", "auc"}
        The default is "mse" for a gaussian model and "deviance" otherwise. As in R, weights count,
        a higher "auc" is better, and a binomial "mse" or "mae" is summed over both classes.
    s : {"lambda_1se", "lambda_min"}
        The choice that `coef`, `predict`, `cv` and `compare` use unless told otherwise.
    grouped : bool
        Whether the standard error comes from the folds' means or from single rows, as it does
        anyway with under three rows a fold.
    keep : bool
        Whether to keep the out-of-fold predictions, as `fit_preval`.
    seed, n_jobs, progress
        As in `cv`.
    **options
        The other arguments of `glmnet`, such as `alpha`, `family` and `lambda_`.

    Returns
    -------
    CVGlmnet

    Examples
    --------
    >>> tuned = cv_glmnet("Salary ~ .", load_data("Hitters"), seed=1)
    >>> round(tuned.lambda_min, 2), round(tuned.lambda_1se, 2)
    (2.02, 69.4)
    """
    if unknown := sorted(options.keys() - _GLMNET_DEFAULTS.keys()):
        known = [*_GLMNET_DEFAULTS, *inspect.signature(cv_glmnet).parameters]
        hint = " Did you mean 'nfolds'?" if unknown[0] == "K" else did_you_mean(unknown[0], known)
        raise ArgumentTypeError(f"cv_glmnet has no argument {unknown[0]!r}.{hint}")
    frame, recipe = read_arguments({**_GLMNET_DEFAULTS, "x": x, "y": y, **options})
    lambdas = recipe.settings.lambdas
    if (recipe.settings.nlambda if lambdas is None else len(lambdas)) < 2:
        raise ArgumentError(
            "cv_glmnet chooses among two or more penalties. For the error of a single one, "
            "use cv(glmnet(..., lambda_=...))."
        )
    measure = measure_for(type_measure, recipe.family, flag("grouped", grouped))
    s, keep = _choice(s), flag("keep", keep)
    if foldid is None:
        folds = fold_count(nfolds, frame.n, "nfolds")
        with seeded(seed) as stream:
            drawn = without_replacement(stream, frame.n, frame.n)
    else:
        drawn = labelled_folds(frame, foldid, "foldid").labels
        folds = drawn.max() + 1
    tickets = np.zeros(len(frame.source.index), np.intp)
    tickets[frame.rows] = drawn
    given = foldid if isinstance(foldid, str) else foldid is not None
    tuning = _Tuning(pd.Series(tickets, frame.source.index), folds, given, measure, s)
    plan = Partition(drawn % folds)
    return _tune(frame, recipe, tuning, plan, keep, n_jobs=n_jobs, progress=progress)
