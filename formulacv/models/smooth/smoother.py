"""What the smoothers share: settings that fit any frame, and several amounts as candidates."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import listed, number, shown
from formulacv.core.model import Model
from formulacv.core.prediction import Predictions
from formulacv.core.response import response_for
from formulacv.display.overlays import lines, lone_variable
from formulacv.errors import ArgumentError, DataError, FormulaError, listing
from formulacv.formula.contrasts import NumericCoding
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.values import Factor
from formulacv.linalg.families import GAUSSIAN, Family
from formulacv.models.candidates import less_offset
from formulacv.results import Report, Table
from formulacv.user_data import Data, as_series, is_polars

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CANDIDATES = 1000


@dataclass(frozen=True)
class Smoothing(ABC):
    """How to smooth, with nothing learned from any rows. `update` may change its `settings`."""

    description: ClassVar[str]
    settings: ClassVar[tuple[str, ...]]

    @abstractmethod
    def fit(self, frame: ModelFrame) -> "Smoother": ...

    @property
    def family(self) -> Family:
        return GAUSSIAN

    def changed(self, **changes: Any) -> Self:
        return replace(self, **changes)


@dataclass(frozen=True, repr=False, eq=False)
class Smoother(Model):
    """Base of a fitted smoother."""

    frame: ModelFrame
    _recipe: Smoothing

    def refit(self, frame: ModelFrame) -> "Smoother":
        return self._recipe.fit(frame)

    @property
    def settings(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._recipe.settings

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, _recipe=self._recipe.changed(**changes))

    @property
    def family(self) -> Family:
        return self._recipe.family

    @property
    def description(self) -> str:
        return self._recipe.description

    @property
    def has_additive_errors(self) -> bool:
        return self.family.base_name == "gaussian" and self.candidates is None

    def _as_data(self, newdata: Data | ArrayLike | None) -> Any:
        """New data, where a model in one variable may be given just that variable's values."""
        is_table = isinstance(newdata, (Mapping, pd.DataFrame))
        is_table |= is_polars(newdata) and hasattr(newdata, "columns")
        is_record_array = bool(getattr(getattr(newdata, "dtype", None), "names", None))
        if newdata is None or is_table or is_record_array:
            return newdata
        if (found := lone_variable(self.frame)) is None:
            return newdata
        values = as_series([newdata] if np.isscalar(newdata) else newdata, "newdata")
        return values.to_frame(found[0])

    def _heading(self) -> Report:
        title = self.description[0].upper() + self.description[1:]
        return [f"{title}: {self.formula}", self.frame.row_count()]

    def plot(self, ax: "Axes | None" = None) -> "Axes | np.ndarray":
        """Draw the fit over a scatter of its data, if it has one predictor."""
        from formulacv.plots.diagnostics import scatter
        from formulacv.plots.style import PALE, legend

        if (found := lone_variable(self.frame)) is None:
            raise ArgumentError(
                "only a fit in one variable is a curve to draw. Predict on a grid of your own, or "
                "pick one gam among several, as in plot(fit[4])."
            )
        ax = lines(self, ax=scatter(ax, found[1], self.y, found[0], self.frame.response_name, PALE))
        if self.candidates is not None:
            legend(ax)
        return ax


@dataclass(frozen=True, repr=False, eq=False)
class SmoothingCandidates(Smoother):
    """A smoother at several `df` or spans, from the smoothest. ``fit[4]`` is one of the fits.

    `cv` gives an error for each, and `compare` chooses among them inside each fold.
    """

    _labels: pd.Index
    _fits: Sequence[Smoother]

    @property
    def candidates(self) -> pd.Index:
        """The amounts of smoothing."""
        return self._labels

    def __getitem__(self, candidate: Hashable) -> Smoother:
        if candidate not in self._labels:
            raise ArgumentError(
                f"there is no fit for {shown(candidate)}; the candidates are "
                f"{shown(self._labels.tolist())}."
            )
        return self._fits[self._labels.get_loc(candidate)]

    def __iter__(self) -> Any:
        return iter(self._fits)

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return np.column_stack([fit.predict_rows(rows) for fit in self._fits])

    def predict(
        self,
        newdata: Data | ArrayLike | None = None,
        type: str | None = "link",
        threshold: float = 0.5,
        candidate: Hashable | list[Hashable] | None = None,
    ) -> Predictions:
        """A column of predictions for each candidate, or those of one `candidate`."""
        return super().predict(self._as_data(newdata), type, threshold, candidate)

    def _report(self) -> Report:
        cost = self.cost()
        errors = cost.of(self.y, self.outputs(self.frame.own_rows))
        table = pd.DataFrame({f"Training {cost.title.lower()}": errors}, self._labels)
        return [*self._heading(), Table(table), "Choose among these with cv(fit)."]


def amounts(name: str, given: Any, low: float, high: float = np.inf) -> tuple[float, ...]:
    """One number or several as distinct values in ascending order, whole ones as ints."""
    if not 0 < len(several := listed(given)) <= MOST_CANDIDATES:
        raise ArgumentError(
            f"{name} takes from 1 to {MOST_CANDIDATES:,} values, not {len(several)}."
        )
    values = sorted({number(name, each, low, high) for each in several})
    return tuple(int(each) if each.is_integer() else each for each in values)


def numeric_problem(
    frame: ModelFrame, caller: str, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The predictors of a plain smoother, its response less any offset, and its weights."""
    formula, codings = frame.formula, frame.design.codings
    # As in R, x * z means x + z here: a local fit has its own interactions. Those columns are last.
    alone = [term[0] for term in formula.terms if len(term) == 1]
    first_interaction = np.count_nonzero(frame.design.assign <= len(alone))
    x = frame.matrix[:, int(formula.intercept) : first_interaction]
    if not all(isinstance(coding, NumericCoding) for coding in codings.values()):
        raise FormulaError(
            f"{caller} smooths numbers, but {formula.text} has a factor. Use gam, as in "
            "y ~ s(x) + group."
        )
    if not 1 <= x.shape[1] <= most or not all(v in alone for term in formula.terms for v in term):
        takes = "one predictor" if most == 1 else f"1 to {most} predictors, joined by + or *"
        raise FormulaError(
            f"{caller} takes {takes}, but {formula.text} has "
            f"{listing(frame.design.names[formula.intercept :]) or 'none'}. For more, use gam."
        )
    if isinstance(frame.response, Factor):
        raise DataError(
            f"the response {frame.response_name} holds labels, but {caller} fits numbers. For two "
            "classes, use gam with family='binomial'."
        )
    y, weights = response_for(frame, GAUSSIAN)[:2]
    return x, less_offset(frame, y), np.ones(frame.n) if weights is None else weights
