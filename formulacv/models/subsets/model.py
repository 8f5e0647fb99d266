"""The result of `regsubsets`, and the search that makes it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.core.loop import Progress
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.core.prediction import Predictions
from formulacv.core.shortcuts import Shortcut
from formulacv.errors import ArgumentError, DataError
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.transforms import Stability
from formulacv.linalg.families import GAUSSIAN
from formulacv.linalg.irls import Problem
from formulacv.linalg.least_squares import LM_TOLERANCE, solve
from formulacv.linalg.threads import threads_for
from formulacv.models.candidates import (
    less_offset,
    like,
    linear_predictions,
    numeric_response,
    rows_to_predict,
)
from formulacv.models.factor_shortcut import FactorShortcut
from formulacv.models.subsets.options import SubsetsOptions
from formulacv.models.subsets.search import (
    WIDE_METHODS,
    Subsets,
    SubsetSearch,
    search_factor,
    search_rows,
)
from formulacv.models.subsets.summary import SubsetsSummary, criteria
from formulacv.results import Report, labels
from formulacv.user_data import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_EXHAUSTIVE = 49
MOST_REALLY_BIG = 300
# Beyond this many predictors, one fold's search is worth a worker and a tick of the bar.
_QUICK_SEARCH = 25

_TITLES = {
    "exhaustive": "best subset selection",
    "forward": "forward selection",
    "backward": "backward selection",
    "seqrep": "sequential replacement",
}

# A size, a pair (size, rank), or a list of those.
Id = int | tuple[int, int] | list[int | tuple[int, int]] | None


@dataclass(frozen=True, repr=False, eq=False)
class SubsetsFit(Model):
    """The result of `regsubsets`: the best models of each size.

    A model's `id` is its size, which is its number of predictors. With `nbest` above 1 a size
    means the best model of that size, and a pair (size, rank) any of them.
    """

    frame: ModelFrame
    _options: SubsetsOptions
    # The columns of `_found`, followed by those forced out, as positions in the frame's matrix.
    _columns: np.ndarray
    _found: Subsets
    # For a fold's refit, the sizes of the fit that it stands in for.
    _sizes_wanted: pd.Index | None = None

    settings = ("nvmax", "method", "force_in", "force_out", "nbest")
    candidate_argument, selects_columns = "id", True

    @property
    def method(self) -> str:
        """The search that was run."""
        return self._options.method

    @property
    def collinear(self) -> tuple[str, ...]:
        """The columns left out of the search because earlier ones explain them."""
        return tuple(self._names[column] for column in self._found.unusable)

    @property
    def description(self) -> str:
        return _TITLES[self.method]

    @cached_property
    def _names(self) -> list[str]:
        names = self.frame.design.names
        return [names[column] for column in self._columns.tolist()]

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self._found.which.sum(axis=1) - self._options.intercept

    @cached_property
    def _ids(self) -> pd.Index:
        sizes = self._sizes
        if self._options.nbest == 1:
            return pd.Index(sizes, name="size")
        ranks = np.arange(len(sizes)) - sizes.searchsorted(sizes) + 1
        return pd.MultiIndex.from_arrays([sizes, ranks], names=["size", "rank"])

    @property
    def candidates(self) -> pd.Index:
        """The sizes."""
        if self._sizes_wanted is not None:
            return self._sizes_wanted
        return pd.Index(np.unique(self._sizes), name="size")

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """A row for each model, on the columns of the frame's matrix."""
        found = self._found.coefficients
        coefficients = np.zeros((len(found), self.frame.matrix.shape[1]))
        coefficients[:, self._columns[: found.shape[1]]] = found
        return coefficients

    def _position(self, id: Any) -> int:
        size, rank = id if isinstance(id, tuple) and len(id) == 2 else (id, 1)
        ranked = [np.ndim(size) == 0 and each == size for each in self._sizes.tolist()]
        positions = dict(enumerate(compress(range(len(ranked)), ranked), 1))
        if np.ndim(rank) or rank not in positions:
            nbest = self._options.nbest
            pairs = f", or a pair (size, rank up to {nbest})" if nbest > 1 else ""
            raise ArgumentError(
                f"id must be a size from {self._sizes[0]} to {self._sizes[-1]}{pairs}, not "
                f"{shown(id)}. For the size with the least BIC, write summary(fit).bic.idxmin()."
            )
        return positions[rank]

    def _positions(self, id: Any) -> tuple[list[int], bool]:
        """The models that `id` names, and whether it asks for a table of them."""
        if id is None:
            return list(range(len(self._sizes))), True
        is_pair = isinstance(id, tuple) and self._options.nbest > 1
        several = pd.api.types.is_list_like(id) and not is_pair
        return [self._position(each) for each in (id if several else [id])], several

    def coef(self, id: Id = None) -> pd.Series | pd.DataFrame:
        """The coefficients of one model, or a table for several.

        Parameters
        ----------
        id : int, pair or list, optional
            A size gives a Series of that model's coefficients. A list of sizes, or the default of
            all, gives a frame with a column for each, holding 0 for a predictor that is left out.
        """
        positions, several = self._positions(id)
        found, names = self._found, self._names[: self._found.which.shape[1]]
        if several:
            return pd.DataFrame(found.coefficients[positions].T, names, self._ids[positions])
        used = found.which[positions[0]]
        return pd.Series(found.coefficients[positions[0], used], list(compress(names, used)))

    def vcov(self, id: Id) -> pd.DataFrame:
        """The covariance of one model's coefficients, as if it had not been selected."""
        position = self._position(id)
        used = np.flatnonzero(self._found.which[position])
        x = self.frame.matrix[:, self._columns[used]]
        whitener = solve(x, self.y, self.frame.weights, tolerance=0).whitener
        variance = self._found.rss[position] / (self.frame.n - len(used) or np.nan)
        names = [self._names[column] for column in used]
        return pd.DataFrame(variance * whitener @ whitener.T, names, names)

    def estimates(self) -> pd.DataFrame:
        best = self._coefficients[_best_of(self._sizes, self.candidates)]
        return pd.DataFrame(best.T, self.frame.design.names, self.candidates)

    def predict(  # type: ignore[override]
        self, newdata: Data | None = None, id: Id = None, type: str = "response"
    ) -> Predictions | np.ndarray:
        """Predictions for new rows, or for the rows used: a Series for one `id`, else a frame."""
        positions, several = self._positions(id)
        predictions = self._predictions(
            partial(linear_predictions, coefficients=self._coefficients[positions]),
            *rows_to_predict(self.frame, newdata),
            candidates=self._ids[positions] if several else None,
            type=type,
        )
        return like(newdata, predictions)

    def summary(self) -> SubsetsSummary:
        """Which predictors each model has, and its RSS, R², adjusted R², Cp and BIC."""
        found, intercept, weights = self._found, self._options.intercept, self.frame.weights
        y = less_offset(self.frame, self.y)
        squares = np.square(y - np.average(y, weights=weights) if intercept else y)
        null_rss = float(squares.sum() if weights is None else squares @ weights)
        # As in leaps, columns forced out lower the full model's RSS but cost no degree of freedom.
        spare = self.frame.n - found.which.shape[1] + len(found.unusable)
        variance = found.full_rss / spare if spare > 0 else np.nan
        figures = criteria(found.rss, self._sizes, self.frame.n, intercept, null_rss, variance)
        which = np.zeros((len(found.rss), len(self._columns)), dtype=bool)
        which[:, : found.which.shape[1]] = found.which
        series = {
            name: pd.Series(v, self._ids, name=name, copy=True) for name, v in figures.items()
        }
        table = pd.DataFrame(which, self._ids, labels(self._names))
        return SubsetsSummary(table, **series, _heading=self._heading())

    def _heading(self) -> tuple[str, ...]:
        options = self._options
        kind = "predictors" if options.intercept else "predictors, no intercept"
        lines = [
            f"{self.description.capitalize()}: {self.formula}",
            f"{len(options.predictors):,} {kind}, {self.frame.row_count()}",
        ]
        for label, names in [
            ("Forced in", compress(options.predictors, options.forced_in)),
            ("Forced out", compress(options.predictors, options.forced_out)),
            ("Left out as collinear", self.collinear),
        ]:
            if listed := ", ".join(names):
                lines.append(f"{label}: {listed}")
        return tuple(lines)

    def to_frame(self) -> pd.DataFrame:
        """A row for each model, with its criteria and its predictors."""
        return self.summary().to_frame()

    def _report(self) -> Report:
        return self.summary().report(stars=False)

    def plot(self, ax: "Axes | None" = None, scale: str = "bic") -> "Axes":
        """Draw the grid of models, best at the top, with a filled cell for each predictor.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        scale : {"bic", "Cp", "adjr2", "r2"}
            The criterion that ranks the models.
        """
        return self.summary().plot_grid(ax, scale)

    def with_settings(self, **changes: Any) -> Self:
        return replace(
            self, _options=SubsetsOptions.read(self.frame, self._options.given | changes)
        )

    def refit(self, frame: ModelFrame) -> "SubsetsFit":
        return fit_subsets(frame, self._options.for_frame(frame), progress=False)

    def refit_candidates(self, frame: ModelFrame) -> "SubsetsFit":
        fit = fit_subsets(frame, replace(self._options, nbest=1), progress=False)
        return replace(fit, _sizes_wanted=self.candidates)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return linear_predictions(rows, self._coefficients[_best_of(self._sizes, self.candidates)])

    def shortcut(self, plan: Plan) -> Shortcut | None:
        frame = self.frame
        if frame.stability is not Stability.FIXED:
            return None
        order, searched, search = replace(self._options, nbest=1).arrange(frame)
        columns = order[:searched]
        x = _columns_of(frame.matrix, columns)
        problem = Problem(x, self.y, frame.weights, frame.offset, GAUSSIAN, LM_TOLERANCE)
        sizes = self.candidates.to_numpy() + self._options.intercept
        learn = partial(_search_folds, search, sizes)
        shortcut = FactorShortcut.of(problem, plan, learn, columns, frame.matrix.shape[1])
        if shortcut and self.method == "exhaustive" and searched > _QUICK_SEARCH:
            shortcut.block_size = 1
        return shortcut


def _best_of(sizes: np.ndarray, wanted: pd.Index | np.ndarray) -> np.ndarray:
    """Where the best model of each size stands. A fold too small for one gives its largest."""
    return sizes.searchsorted(np.minimum(np.asarray(wanted), sizes[-1]))


def _columns_of(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    whole = np.array_equal(columns, np.arange(matrix.shape[1]))
    return matrix if whole else matrix.take(columns, axis=1)


def _search_folds(
    search: SubsetSearch, sizes: np.ndarray, factors: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    width, each = factors.shape[2] - 1, []
    for factor in factors[:, :, np.append(kept, width)]:
        which, coefficients, _ = search_factor(factor, kept, width, search, lambda _: None)
        each.append(coefficients[_best_of(which.sum(axis=1), sizes)].T)
    return np.array(each)


def fit_subsets(frame: ModelFrame, options: SubsetsOptions, progress: bool | None) -> SubsetsFit:
    """Run the search on a frame."""
    y, weights = numeric_response(frame, "regsubsets"), frame.weights
    order, searched, search = options.arrange(frame)
    rows = frame.n if weights is None else int(np.count_nonzero(weights))
    if searched > rows and options.method not in WIDE_METHODS:
        raise DataError(
            f"the {options.method} search starts from the model with all {searched:,} "
            f"coefficients, which {rows:,} rows cannot fit. Use method='forward'."
        )
    free, exhaustive = searched - search.forced, options.method == "exhaustive"
    most = MOST_REALLY_BIG if options.really_big else MOST_EXHAUSTIVE
    if exhaustive and free > most:
        insist = " If nvmax is small or you can wait, really_big=True allows it."
        widths = np.bincount(frame.design.assign)[1:]
        widest = frame.formula.term_labels()[widths.argmax()]
        blame = (
            f", {widths.max():,} of them from {widest}"
            if widest and 2 * widths.max() > free
            else ""
        )
        raise ArgumentError(
            f"an exhaustive search takes up to {most} predictors, but this has {free:,}{blame}. "
            f"Use method='forward'.{insist if free <= MOST_REALLY_BIG else ''}"
        )
    x = _columns_of(frame.matrix, order)
    steps = min(search.largest, searched, rows) - search.forced
    if options.method == "backward":  # which starts from every predictor, whatever nvmax is
        steps = free - 1
    total, unit = (None, "branches") if exhaustive else (steps, "steps")
    with threads_for(*x.shape), Progress(total, unit, progress) as bar:
        found = search_rows(x, less_offset(frame, y), weights, searched, search, bar.advance)
    return SubsetsFit(frame, options, order, found)
