"""The result of cross-validation."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from formulacv.arguments import choice, share, whole_number
from formulacv.core.costs import Cost
from formulacv.core.model import Model
from formulacv.core.plans import Partition, Plan
from formulacv.core.prediction import predicted_classes, probabilities
from formulacv.errors import ArgumentError
from formulacv.results import Report, Result, Table, interval_names
from formulacv.rng.stream import seeded
from formulacv.validation import nested
from formulacv.validation.confusion import Confusion
from formulacv.validation.fold_statistics import (
    first_best,
    standard_error,
    weighted_mean,
    within_one_se,
)
from formulacv.validation.folds import MOST_REPEATS
from formulacv.validation.rolling import Origins

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# One number for a single model, and a Series over the candidates of any other.
ByCandidate: TypeAlias = float | pd.Series


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CVResult(Result):
    """The errors of a model on held-out rows.

    Where the model has several candidates (sizes, penalties, components), `error`, `se` and
    `error_rate` are Series over them, and `fold_errors` and `predictions` have a column for each.

    Attributes
    ----------
    formula : str
        The formula that was cross-validated.
    method : str
        Which computation ran. Every one equals refitting each fold.
    dropped : int
        How many incomplete rows were left out before folding.
    threshold : float
        The probability above which `error_rate` and `confusion` predict the second class.
    recipe : str
        The model, in a few words.

    Examples
    --------
    >>> isinstance(cv(lm("mpg ~ weight", load_data("Auto"))), CVResult)
    True
    """

    formula: str
    method: str
    dropped: int
    threshold: float
    recipe: str
    _row_count: str
    _notes: tuple[str, ...]
    _model: Model
    _unseen: str
    _plan: Plan
    _cost: Cost
    _fold_costs: np.ndarray
    _outputs: np.ndarray
    _y: np.ndarray
    _index: pd.Index
    _candidates: pd.Index | None
    _simplest_is_last: bool = False
    _classes: tuple[Hashable, ...] | None
    # R's bias adjustment, or a way to compute it: it predicts every row from every fold.
    _adjustment: np.ndarray | Callable[[], np.ndarray]

    @property
    def K(self) -> int:
        """The number of folds, in one repeat."""
        rounds = self._plan.rounds
        return len(self._plan) if rounds is None else int((rounds == 0).sum())

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._plan.n

    @property
    def cost(self) -> str:
        """The name of the cost."""
        return self._cost.name

    @property
    def cost_title(self) -> str:
        """The cost, in words."""
        return self._cost.title

    @property
    def title(self) -> str:
        """The kind of folds, in words."""
        return self._plan.title

    @property
    def single_splits(self) -> bool:
        """Whether each of several repeats is one split, so that `se` is that of one split."""
        return self._plan.rounds is not None and self.K == 1

    def _by_candidate(self, values: np.ndarray, name: str) -> ByCandidate:
        if self._candidates is None:
            return float(values[0])
        return pd.Series(values, self._candidates, name=name, copy=True)

    def _table(self, values: np.ndarray, index: pd.Index, name: str) -> pd.Series | pd.DataFrame:
        if self._candidates is None:
            return pd.Series(values[:, 0], index, name=name, copy=True)
        return pd.DataFrame(values, index, self._candidates, copy=True)

    @cached_property
    def _mean_cost(self) -> np.ndarray:
        return weighted_mean(self._fold_costs, self._plan.sizes)

    @property
    def error(self) -> ByCandidate:
        """The mean cost, with each fold weighted by its share of the rows."""
        return self._by_candidate(self._cost.rooted(self._mean_cost), "error")

    @property
    def se(self) -> ByCandidate:
        """A standard error from the spread of the folds. It is too small for an interval."""
        return self._by_candidate(standard_error(self._linearised(), self._plan), "se")

    def confint(
        self,
        level: float = 0.95,
        repeats: int | None = None,
        *,
        seed: int | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> nested.ErrorInterval | pd.DataFrame:
        """(lower, upper) for the fit's error on new data, by nested cross-validation.

        Parameters
        ----------
        level : float
            The confidence.
        repeats : int, optional
            Of 55 fits each. By default, as many as steady the width.
        seed, n_jobs, progress
            As in `cv`.

        Returns
        -------
        tuple, or a frame with a row for each candidate
        """
        level = share("level", level)
        repeats = None if repeats is None else whole_number("repeats", repeats, 1, MOST_REPEATS)
        nesting = nested.Nesting.following(self._model, self._plan, self._cost, self._unseen)
        with seeded(seed) as stream:
            limits = nested.limits(nesting, level, repeats, stream, n_jobs, progress)
        if self._candidates is None:
            return nested.ErrorInterval(*limits[:, 0].tolist())
        return pd.DataFrame(limits.T, self._candidates, interval_names(level))

    def paired_se(self, other: "CVResult") -> ByCandidate:
        """The standard error of the difference from another result on the same folds."""
        if not np.array_equal(self._plan.tests, other._plan.tests):
            raise ArgumentError("the results have different folds. Use one seed, or compare().")
        with np.errstate(invalid="ignore"):
            differences = self._linearised() - other._linearised()
        return self._by_candidate(standard_error(differences, self._plan), "se")

    def _linearised(self) -> np.ndarray:
        """Fold costs on the scale of `error`, by the delta method if that is a root."""
        slope = 0.5 / (np.sqrt(self._mean_cost) + 1e-300) if self._cost.root else 1
        return self._fold_costs * slope

    @cached_property
    def _adjusted_cost(self) -> np.ndarray:
        adjustment = self._adjustment() if callable(self._adjustment) else self._adjustment
        return self._mean_cost + adjustment

    @property
    def delta(self) -> np.ndarray | pd.DataFrame:
        """R's pair: `error`, and `error` adjusted for training on fewer rows than there are."""
        pair = self._cost.rooted(np.array([self._mean_cost, self._adjusted_cost]))
        if self._candidates is None:
            return pair[:, 0]
        return pd.DataFrame(pair.T, self._candidates, ["raw", "adjusted"])

    @property
    def _fold_index(self) -> pd.Index:
        plan = self._plan
        if plan.rounds is None:
            return pd.Index(range(len(plan)) if plan.names is None else plan.names, name="fold")
        within = np.arange(len(plan)) - plan.rounds.searchsorted(plan.rounds)
        return pd.MultiIndex.from_arrays([plan.rounds, within], names=["repeat", "fold"])

    @property
    def fold_errors(self) -> pd.Series | pd.DataFrame:
        """The cost of each fold."""
        return self._table(self._cost.rooted(self._fold_costs), self._fold_index, "error")

    @property
    def fold_sizes(self) -> pd.Series:
        """How many rows each fold holds out."""
        return pd.Series(self._plan.sizes, self._fold_index, name="rows", copy=True)

    @property
    def repeat_errors(self) -> pd.Series | pd.DataFrame:
        """`error` for each repeat on its own."""
        plan = self._plan
        starts = [0] if plan.rounds is None else np.flatnonzero(np.diff(plan.rounds, prepend=-1))
        sums = np.add.reduceat(self._fold_costs * plan.sizes[:, None], starts)
        means = sums / np.add.reduceat(plan.sizes, starts)[:, None]
        return self._table(
            self._cost.rooted(means), pd.RangeIndex(len(means), name="repeat"), "error"
        )

    @property
    def horizon_errors(self) -> pd.Series | pd.DataFrame:
        """A rolling origin's error at each number of periods ahead."""
        if not isinstance(plan := self._plan, Origins):
            raise ArgumentError("only forecasts have a horizon. Use folds=rolling_origin(...).")
        order = plan.steps.argsort(kind="stable")
        steps, starts = np.unique(plan.steps[order], return_index=True)
        y, bounds = self._y[plan.tests[order]], np.append(starts, len(order))
        costs = self._cost.rooted(self._cost.by_split(y, self._outputs[order], bounds))
        return self._table(costs, pd.Index(steps, name="horizon"), "error")

    @property
    def folds(self) -> pd.Series | None:
        """Each row's fold, where the folds partition the rows."""
        if not isinstance(self._plan, Partition):
            return None
        labels = np.repeat(self._fold_index.to_numpy(), self._plan.sizes)
        return pd.Series(labels[self._plan.tests.argsort()], self._index, name="fold")

    def _by_row(self, values: np.ndarray) -> tuple[np.ndarray, pd.Index]:
        """Held-out values in the data's order, with their labels."""
        plan = self._plan
        owners = np.repeat(np.arange(len(plan)), plan.sizes)
        if np.bincount(plan.tests).max() == 1:
            order = plan.tests.argsort()
            return values[order], self._index.take(plan.tests[order])
        level, outer = ("fold", owners) if plan.rounds is None else ("repeat", plan.rounds[owners])
        order = np.lexsort([plan.tests, outer])
        if plan.names is not None:
            outer = np.asarray(plan.names)[outer]
        labels = [outer[order], self._index.to_flat_index().take(plan.tests[order])]
        return values[order], pd.MultiIndex.from_arrays(labels, names=[level, self._index.name])

    @property
    def predictions(self) -> pd.Series | pd.DataFrame:
        """Out-of-fold predictions on the data's index.

        If a row is held out more than once, the repeat or fold is an outer level of the index.
        """
        if self._outputs.ndim == 3:
            predicted = np.array(self._classes)[self._predicted_classes(self.threshold)]
            return self._table(*self._by_row(predicted), "prediction")
        return self._table(*self._by_row(self._outputs), "prediction")

    @property
    def probabilities(self) -> pd.DataFrame | None:
        """A classifier's out-of-fold probability of each class."""
        if self._outputs.ndim == 2 or self._outputs.shape[2] == 1:
            return None
        return probabilities(self._classes or (), *self._by_row(self._outputs), self._candidates)

    def _predicted_classes(self, threshold: float) -> np.ndarray:
        return predicted_classes(self._outputs, threshold)

    @property
    def error_rate(self) -> ByCandidate | None:
        """The share of held-out rows put in the wrong class; `None` unless they have classes."""
        if self._classes is None:
            return None
        wrong = self._predicted_classes(self.threshold) != self._y[self._plan.tests, None]
        return self._by_candidate(wrong.mean(axis=0), "error_rate")

    @property
    def confusion(self) -> Confusion | None:
        """Counts of predicted (rows) against actual class; `None` unless there are classes.

        With several candidates, it is that of `best`. Call it, as in ``confusion(threshold=0.2)``,
        for another threshold.
        """
        if self._classes is None:
            return None
        return Confusion.of(self._confusion_counts, self._classes, self.threshold)

    def _confusion_counts(self, threshold: float) -> np.ndarray:
        k = len(self._classes or ())
        predicted = self._predicted_classes(threshold)[:, first_best(self._mean_cost)]
        actual = self._y[self._plan.tests].astype(np.intp)
        return np.bincount(predicted * k + actual, minlength=k * k).reshape(k, k)

    @property
    def best(self) -> Hashable:
        """The candidate with the least error; `None` for a single model."""
        return None if self._candidates is None else self._candidate(first_best(self._mean_cost))

    @property
    def best_1se(self) -> Hashable:
        """The simplest candidate within one standard error of `best`."""
        if self._candidates is None:
            return None
        within = np.flatnonzero(within_one_se(np.asarray(self.error), np.asarray(self.se)))
        return self._candidate(within[-1 if self._simplest_is_last else 0] if len(within) else 0)

    def _candidate(self, position: int | np.intp) -> Hashable:
        assert self._candidates is not None
        return self._candidates.tolist()[position]

    def summary(self) -> "CVResult":
        """The result itself, whose printout is its summary."""
        return self

    def to_frame(self) -> pd.DataFrame:
        """A row for each candidate or, for a single model, for each fold."""
        if self._candidates is None:
            return pd.concat([self.fold_sizes, self.fold_errors], axis=1)
        columns = [self.error, self.se, self.error_rate]
        return pd.concat([column for column in columns if column is not None], axis=1)

    @property
    def _warning_on_se(self) -> list[str]:
        if len(self._plan) == 1 or self.single_splits:
            return []
        if isinstance(self._plan, Origins):
            return ["The SE ignores serial correlation; to compare forecasts, use dm_test()."]
        remedy = "." if self.cost == "auc" else "; use confint()."
        return [f"The SE is too small for an interval{remedy}"]

    def _report(self) -> Report:
        lines: Report = [
            f"{self._plan.title}: {self.formula}",
            f"{self.recipe}, {self._row_count}",
        ]
        notes = [*self._notes, *self._warning_on_se]
        if self._candidates is not None:
            table = self.to_frame().rename(columns={"error": self._cost.title})
            if self.cost == "misclassification":  # which is the error rate already
                table = table.drop(columns="error_rate", errors="ignore")
            choices = {"Best": self.best, "Simplest within 1 SE": self.best_1se}
            if len(self._plan) == 1:  # a single split has no standard error
                table, choices = table.drop(columns="se"), {"Best": self.best}
            return [*lines, Table(table), Table.of_figures(choices), *notes]
        figures = {self._cost.title: self.error}
        if not callable(self._adjustment):
            figures["Bias-adjusted"] = self.delta[1]
        if self.single_splits:
            figures["SD of one split"] = self.se
            figures["Lowest"], figures["Highest"] = self.fold_errors.agg(["min", "max"])
        elif len(self._plan) > 1:
            figures["SE across folds"] = self.se
        if self._classes is not None and (self.cost, self.threshold) != ("misclassification", 0.5):
            at = "" if self.threshold == 0.5 else f" at {self.threshold:g}"
            figures[f"Error rate{at}"] = self.error_rate
        return [*lines, Table.of_figures(figures), *notes]

    def plot(self, ax: "Axes | None" = None, kind: str | None = None) -> "Axes":
        """Draw the result.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        kind : {"error", "repeats", "folds"}, optional
            "error", the default, is the curve over candidates, or each fold's error for a single
            model. "repeats" overlays the repeats, and "folds" shows which rows were held out.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from formulacv.plots import curves

        kind = choice("kind", kind or "error", ("error", "repeats", "folds"))
        if kind == "folds":
            return curves.fold_diagram(
                ax, self._plan.train, self._plan.test, len(self._plan), self.n
            )
        if kind == "repeats" or self.single_splits:
            return curves.overlaid_repeats(ax, pd.DataFrame(self.repeat_errors), self._cost.title)
        if self._candidates is None:
            return curves.fold_errors(ax, self.fold_errors, self.error, self.se, self._cost.title)
        return curves.cv_curve(ax, self.error, self.se, self.best, self.best_1se, self._cost.title)
