"""The summary of a search for subsets: leaps' criteria and its table of stars."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.errors import ArgumentError
from formulacv.results import Report, Result, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST_STAR_TABLE = 90
_MOST_STAR_COLUMNS = 60


class _Criterion(NamedTuple):
    title: str
    highest_is_best: bool


_CRITERIA = {
    "rss": _Criterion("RSS", False),
    "rsq": _Criterion("R²", True),
    "adjr2": _Criterion("Adjusted R²", True),
    "cp": _Criterion("Cp", False),
    "bic": _Criterion("BIC", False),
}
_SPELLINGS = {"r2": "rsq", "Cp": "cp", "BIC": "bic", "RSS": "rss"}


def criteria(
    rss: np.ndarray, sizes: np.ndarray, n: int, intercept: bool, null_rss: float, variance: float
) -> dict[str, np.ndarray]:
    """Measures of fit on the scales of leaps; `variance` is the full model's."""
    parameters = sizes + intercept
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = rss / null_rss
        spare = np.where(parameters < n, n - parameters, np.nan)
        return {
            "rss": rss,
            "rsq": 1 - unexplained,
            "adjr2": 1 - unexplained * (n - intercept) / spare,
            "cp": rss / variance - n + 2 * parameters,
            "bic": n * np.log(unexplained) + parameters * np.log(n),
        }


@dataclass(frozen=True, repr=False, eq=False)
class SubsetsSummary(Result):
    """The models that `regsubsets` found, indexed by size (and by rank, with `nbest` above 1).

    Attributes
    ----------
    which : DataFrame
        Whether each model has each column.
    rss, rsq, adjr2 : Series
        The residual sum of squares, R² and adjusted R².
    cp : Series
        Mallows' RSS / s² - n + 2 d, with d coefficients and s² from the model with every
        predictor; NaN if there are too few rows for that model.
    bic : Series
        n log(RSS / null RSS) + d log n.
    """

    which: pd.DataFrame
    rss: pd.Series
    rsq: pd.Series
    adjr2: pd.Series
    cp: pd.Series
    bic: pd.Series
    _heading: tuple[str, ...]

    @property
    def _predictors(self) -> pd.DataFrame:
        return self.which.drop(columns="(Intercept)", errors="ignore")

    @property
    def outmat(self) -> pd.DataFrame:
        """A star for each predictor that a model has."""
        which = self._predictors
        return pd.DataFrame(np.where(which, "*", " "), which.index, which.columns)

    @property
    def best(self) -> dict[str, object]:
        """The `id` that each of adjusted R², Cp and BIC prefers, where it is defined."""
        found = {}
        for name in ("adjr2", "cp", "bic"):
            values = getattr(self, name) * (-1 if _CRITERIA[name].highest_is_best else 1)
            if values.notna().any():
                found[name] = values.index.tolist()[np.nanargmin(values)]
        return found

    def _criteria(self) -> pd.DataFrame:
        return pd.DataFrame({name: getattr(self, name) for name in _CRITERIA})

    def to_frame(self) -> pd.DataFrame:
        """A row for each model, with its criteria and its predictors."""
        which = self._predictors
        listed = [", ".join(which.columns[row]) for row in which.to_numpy()]
        return self._criteria().assign(predictors=listed)

    def report(self, stars: bool) -> Report:
        report: Report = [*self._heading]
        if stars:
            table = self.outmat.replace(" ", ".")
            if table.shape[1] > _MOST_STAR_COLUMNS:
                table = table.loc[:, self._predictors.any().to_numpy()]
                report.append("Predictors that no model has are not shown.")
            # Many names side by side would wrap, so they run down the page instead.
            wide = sum(len(name) + 1 for name in table.columns) > _WIDEST_STAR_TABLE
            report += [Table(table.T if wide else table), ""]
        choices = ", ".join(f"{_CRITERIA[name].title} {id}" for name, id in self.best.items())
        scales = "Cp and BIC are on the scales of R's leaps."
        return [
            *report,
            Table(self._criteria()),
            f"Best size by {choices}. {scales}" if choices else scales,
        ]

    def _report(self) -> Report:
        return self.report(stars=True)

    def _criterion(self, argument: str, name: str) -> tuple[pd.Series, _Criterion]:
        key = choice(argument, name, [*_CRITERIA, *_SPELLINGS])
        key = _SPELLINGS.get(key, key)
        if getattr(self, key).isna().all():
            raise ArgumentError(
                f"{_CRITERIA[key].title} is undefined here, since the model with every predictor "
                f"leaves no residual variance. Use {argument}='rsq', or choose a size with cv()."
            )
        return getattr(self, key), _CRITERIA[key]

    def plot(self, ax: "Axes | None" = None, criterion: str = "bic") -> "Axes":
        """Draw a criterion against model size, with a ring round the best.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        criterion : {"bic", "cp", "adjr2", "rsq", "rss"}
        """
        from formulacv.plots.selection import criterion_by_size

        values, kind = self._criterion("criterion", criterion)
        return criterion_by_size(values.set_axis(values.index.get_level_values(0)), *kind, ax)

    def plot_grid(self, ax: "Axes | None" = None, scale: str = "bic") -> "Axes":
        """Draw the grid of models that ``plot(fit)`` draws, ranked by the criterion `scale`."""
        from formulacv.plots.selection import subset_grid

        values, kind = self._criterion("scale", scale)
        return subset_grid(self.which, values.to_numpy(), *kind, ax)
