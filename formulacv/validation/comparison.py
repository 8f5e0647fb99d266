"""The result of comparing models."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.errors import counted
from formulacv.results import Report, Result, Table, interval_names
from formulacv.validation.fold_statistics import first_best, within_one_se
from formulacv.validation.result import CVResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_NAME = 14
_CRITERIA = {
    "cv": "Cross-validation",
    "train": "Training error",
    "test": "Test error",
    "cp": "Cp",
    "aic": "AIC",
    "bic": "BIC",
    "adjr2": "Adjusted R²",
}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Several models, judged on the same rows and folds.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each model, with NaN where a criterion does not apply. `cv` is the held-out
        error and `se` its standard error. `diff` is the excess over the best model, and `diff_se`
        its standard error from the paired folds. `train` and `test` use the same cost. `cp` is
        (RSS + 2 d s²) / n, with d predictors and s² from the largest model; `aic`, `bic` and
        `adjr2` are R's; `df` counts coefficients.
    results : dict
        Each model's own `CVResult`.
    best, best_1se
        The model with the least `cv`, and the simplest within one standard error of it: that
        with the fewest coefficients or, if some have no such count, the first listed.
    """

    table: pd.DataFrame
    results: Mapping[Hashable, CVResult]
    best: Hashable
    best_1se: Hashable
    _rows: str

    @classmethod
    def of(cls, results: dict[Hashable, CVResult], others: pd.DataFrame, rows: str) -> "Comparison":
        names = list(results)
        errors, se = np.array([(each.error, each.se) for each in results.values()]).T
        best = first_best(errors)
        paired = [each.paired_se(results[names[best]]) for each in results.values()]
        columns = {"cv": errors, "se": se, "diff": errors - errors[best], "diff_se": paired}
        sizes = np.arange(len(names)) if others["df"].hasnans else others["df"].to_numpy()
        simplest = np.lexsort([errors, sizes, ~within_one_se(errors, se)])[0]
        table = pd.concat([pd.DataFrame(columns, others.index), others], axis=1)
        return cls(table, results, names[best], names[simplest], rows)

    @property
    def error(self) -> pd.Series:
        """Each model's held-out error."""
        return self.table["cv"].rename("error")

    @property
    def se(self) -> pd.Series:
        """The standard error of `error`."""
        return self.table["se"]

    def _side_by_side(self, field: str) -> pd.DataFrame:
        columns = [getattr(each, field) for each in self.results.values()]
        return pd.concat(columns, axis=1).set_axis(self.table.index, axis=1)

    @property
    def fold_errors(self) -> pd.DataFrame:
        """A row for each fold and a column for each model."""
        return self._side_by_side("fold_errors")

    @property
    def repeat_errors(self) -> pd.DataFrame:
        """A row for each repeat and a column for each model."""
        return self._side_by_side("repeat_errors")

    @property
    def choices(self) -> pd.Series:
        """The model that each criterion prefers."""
        scores = self.table.filter(_CRITERIA).dropna(axis=1, how="all")
        chosen = {name: (-col if name == "adjr2" else col).idxmin() for name, col in scores.items()}
        return pd.Series(chosen, dtype=object)

    def confint(
        self, level: float = 0.95, repeats: int | None = None, **options: Any
    ) -> pd.DataFrame:
        """An interval for each model's error on new data; see `CVResult.confint`."""
        limits = [each.confint(level, repeats, **options) for each in self.results.values()]
        return pd.DataFrame(np.array(limits), self.table.index, interval_names(level))

    def summary(self) -> "Comparison":
        """The result itself, whose printout is its summary."""
        return self

    def to_frame(self) -> pd.DataFrame:
        """The table."""
        return self.table.copy()

    @property
    def _within_one_se(self) -> str:
        return f"{'First listed' if self.table['df'].hasnans else 'Simplest'} within 1 SE"

    def _report(self) -> Report:
        first = next(iter(self.results.values()))
        shown = self.table.dropna(axis=1, how="all").drop(columns="df", errors="ignore")
        cells = Table(shown, digits=5, missing="").cells().rename_axis(None)
        for name, chosen in self.choices.items():
            contested = shown[name].count() > 1
            marks = ["*" if contested and model == chosen else " " for model in self.results]
            cells[name] = [cell + mark for cell, mark in zip(cells[name], marks)]
        notes = ["* marks each criterion's choice; diff is cv less the best, paired by fold."]
        if "cp" in shown:
            notes.append("Cp is (RSS + 2 d s²) / n; AIC and BIC are on R's scale.")
        if first.single_splits:
            notes.append("se is the standard deviation of a single split's error.")
        notes += dict.fromkeys(note for each in self.results.values() for note in each._notes)
        notes += [note.replace("The SE", "se") for note in first._warning_on_se]
        key = []
        # Long names would wrap the table, so they move to a key above it.
        if max(len(str(name)) for name in self.results) > _LONGEST_NAME:
            key = [f"Model {k}: {name}" for k, name in enumerate(self.results, 1)]
            cells.index = pd.RangeIndex(1, len(cells) + 1)
        recipes = [
            f"{name}: {each.recipe}"
            for name, each in self.results.items()
            if pd.isna(self.table["df"].to_dict()[name]) and each.recipe not in str(name)
        ]
        return [
            f"{first.title}: {counted(len(self.results), 'model')}",
            f"{first.cost_title}, {self._rows}",
            *key,
            *recipes,
            Table(cells),
            *notes,
            f"Best: {self.best}",
            *([f"{self._within_one_se}: {self.best_1se}"] if "se" in shown else []),
        ]

    def plot(self, ax: "Axes | None" = None, kind: str | None = None) -> "Axes":
        """Draw a criterion against the models.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        kind : {"cv", "repeats", "train", "test", "cp", "aic", "bic", "adjr2"}, optional
            "cv" has error bars, and the training and test errors beside it. "repeats" overlays
            the repeats, and is the default for a repeated `validation_set`.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from formulacv.plots import curves

        first = next(iter(self.results.values()))
        default = "repeats" if first.single_splits else "cv"
        kind = choice("kind", kind or default, ["repeats", *self.choices.index])
        if kind == "repeats":
            return curves.overlaid_repeats(ax, self.repeat_errors, first.cost_title)
        if kind != "cv":
            return curves.criterion(ax, self.table[kind], self.choices[kind], _CRITERIA[kind])
        beside = self.table.filter(["train", "test"]).rename(columns=_CRITERIA)
        return curves.cv_curve(
            ax,
            self.error,
            self.se,
            self.best,
            self.best_1se,
            first.cost_title,
            beside,
            self._within_one_se,
        )
