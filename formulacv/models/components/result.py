"""The result of `pcr` and `plsr`: errors of prediction, variance explained, and their display."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from formulacv.arguments import choice, flag, whole_number
from formulacv.core.plans import Plan
from formulacv.core.predictors import predictor_names, predictors
from formulacv.core.shortcuts import Shortcut
from formulacv.errors import ArgumentError, DataError, counted
from formulacv.formula.frame import ModelFrame
from formulacv.formula.transforms import Stability
from formulacv.formula.values import array_of
from formulacv.linalg.families import GAUSSIAN
from formulacv.linalg.irls import Problem
from formulacv.models.candidates import less_offset
from formulacv.models.components.model import ComponentsModel, Extraction, fit_folds, fit_frame
from formulacv.models.components.solver import reciprocal
from formulacv.models.factor_shortcut import FactorShortcut
from formulacv.results import Report, Result, Table
from formulacv.user_data import Data
from formulacv.validation.cv import cross_validate
from formulacv.validation.result import CVResult
from formulacv.validation.tuning import GivenFolds, InnerFolds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ESTIMATES = ("train", "CV", "adjCV", "test")
_MEASURES = {
    "RMSEP": "Root mean squared error of prediction",
    "MSEP": "Mean squared error of prediction",
    "R2": "R²",
}


@dataclass(frozen=True, repr=False, eq=False)
class ComponentsSummary(Result):
    """R's summary of a `pcr` or `plsr` fit.

    Attributes
    ----------
    rmsep : DataFrame or None
        The fit's cross-validated errors, if it was validated.
    explained : DataFrame
        The cumulative per cent of the variance of the predictors and of the response.
    """

    rmsep: pd.DataFrame | None
    explained: pd.DataFrame
    _heading: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """A row for each number of components, with its errors and the variance explained."""
        explained = self.explained.add_prefix("% ")
        return explained if self.rmsep is None else self.rmsep.join(explained)

    def _report(self) -> Report:
        table = self.to_frame().rename(columns={"CV": "RMSEP CV", "adjCV": "RMSEP adjCV"})
        per_cent = {
            name: lambda value: "" if np.isnan(value) else f"{value:.2f}"
            for name in table.columns[-2:]
        }
        note = "The last two columns are the variance explained in the training rows."
        return [*self._heading, Table(table.reset_index(), 5, index=False, formats=per_cent), note]


@dataclass(frozen=True, repr=False, eq=False)
class ComponentsFit(ComponentsModel):
    """The result of `pcr` or `plsr`."""

    # The number of components that was asked for, and how the fit validates itself.
    _ncomp_given: int | None
    _folds: InnerFolds | GivenFolds | None

    settings = ("ncomp", "scale")

    @cached_property
    def validation(self) -> CVResult | None:
        """The fit's own cross-validation, with its folds, predictions, `best` and `best_1se`."""
        return self.validate()

    def validate(self, **running: Any) -> CVResult | None:
        plan = self._folds and self._folds.plan(self.frame)
        return plan and cross_validate(self, plan, adjust=True, unseen="keep", **running)  # type: ignore[return-value]

    def with_settings(self, **changes: Any) -> Self:
        scale = flag("scale", changes.get("scale", self._extraction.scale))
        ncomp = changes.get("ncomp", self._ncomp_given)
        return replace(self, _extraction=replace(self._extraction, scale=scale), _ncomp_given=ncomp)

    def refit(self, frame: ModelFrame) -> "ComponentsFit":
        return fit_components(frame, self._extraction, self._ncomp_given, self._folds)

    def refit_candidates(self, frame: ModelFrame) -> "ComponentsFit":
        return replace(self, frame=frame, factored=fit_frame(frame, self._extraction))

    def shortcut(self, plan: Plan) -> Shortcut | None:
        frame, width = self.frame, self.frame.matrix.shape[1]
        if frame.stability is not Stability.FIXED or not frame.formula.intercept:
            return None
        problem = Problem(frame.matrix, self.y, None, frame.offset, GAUSSIAN)
        learn, factor = partial(fit_folds, self._extraction), self.factored.factors[0]
        return FactorShortcut.of(problem, plan, learn, np.arange(width), width, factor)

    @cached_property
    def _orthonormal_loadings(self) -> np.ndarray:
        x, projections = self.factored.x[0], self.factored.projections[0]
        return projections @ x.T @ x

    @cached_property
    def _score_lengths(self) -> np.ndarray:
        """R gives each component the length that a weight vector of length 1 would."""
        projections = self.factored.projections[0]
        if self._extraction.method == "plsr":
            # The weights are the projections, made orthogonal in turn.
            return reciprocal(np.abs(np.linalg.qr(projections.T)[1].diagonal()))
        return reciprocal(np.linalg.norm(projections, axis=1))

    @property
    def loadings(self) -> pd.DataFrame:
        """Each predictor's loading on each component. A principal component's sign is arbitrary."""
        loadings = self._orthonormal_loadings.T * reciprocal(self._score_lengths)
        return pd.DataFrame(loadings, self.predictors, self.candidates)

    @property
    def scores(self) -> pd.DataFrame:
        """The components, for the rows used."""
        fits, x = self.factored, predictors(self.frame, self.frame.matrix)
        scores = (x - fits.means[0, :-1]) * fits.shrinks[0] @ fits.projections[0].T
        return pd.DataFrame(scores * self._score_lengths, self.frame.index, self.candidates)

    @property
    def explained(self) -> pd.DataFrame:
        """The cumulative per cent of variance explained, of `X` and of the response."""
        shares = (
            np.square(self._orthonormal_loadings).sum(axis=1) / np.square(self.factored.x).sum()
        )
        table = np.column_stack([shares.cumsum(), self.errors("R2", "train").to_numpy()[1:, 0]])
        return pd.DataFrame(100 * table, self.candidates, ["X", self.frame.response_name])

    @property
    def rmsep(self) -> pd.DataFrame:
        """The root mean squared error of prediction, with 0 to `ncomp` components.

        The columns are `CV` and `adjCV`, or `train` for a fit that was not validated.
        """
        return self.errors("RMSEP")

    @property
    def msep(self) -> pd.DataFrame:
        """The square of `rmsep`."""
        return self.errors("MSEP")

    @property
    def r2(self) -> pd.DataFrame:
        """The R² of the out-of-fold predictions, or else of the training rows."""
        return self.errors("R2")

    def errors(
        self, val_type: str, estimate: str | list[str] | None = None, newdata: Data | None = None
    ) -> pd.DataFrame:
        """The table behind the functions `RMSEP`, `MSEP` and `R2`, which `val_type` names."""
        choice("val_type", val_type, _MEASURES)
        columns = {}
        for name in self._estimates(val_type, estimate, newdata):
            squares, variance = self._squared_errors(name, newdata)
            if val_type == "R2":
                columns[name] = 1 - squares / (variance or np.nan)
            else:
                columns[name] = squares if val_type == "MSEP" else np.sqrt(np.maximum(squares, 0))
        return pd.DataFrame(columns, pd.RangeIndex(self.ncomp + 1, name="ncomp"))

    def _estimates(self, val_type: str, given: Any, newdata: Data | None) -> list[str]:
        validated = ["CV", "adjCV"][: 1 if val_type == "R2" else 2] if self.validation else []
        tested = [] if newdata is None else ["test"]
        possible = ["train", *validated, *tested]
        if given is None:
            return tested or validated or possible
        names = list(given) if pd.api.types.is_list_like(given) else [given]
        if "all" in names:
            return possible
        for name in names:
            if choice("estimate", name, [*_ESTIMATES, "all"]) not in possible:
                need = "newdata=" if name == "test" else "a fit with validation='CV' or 'LOO'"
                need = "val_type 'RMSEP' or 'MSEP'" if name == "adjCV" and validated else need
                raise ArgumentError(f"the estimate {name!r} needs {need}.")
        return names

    def _squared_errors(self, estimate: str, newdata: Data | None) -> tuple[np.ndarray, float]:
        """The mean squared error with 0 to `ncomp` components, and the response's variance."""
        frame = self.frame
        if estimate in ("CV", "adjCV"):
            assert self.validation is not None
            variance = float(less_offset(frame, self.y).var())
            # As in R, the model with no components is always judged by leave-one-out.
            null = variance * (frame.n / (frame.n - 1)) ** 2
            errors = (
                self.validation.error
                if estimate == "CV"
                else np.asarray(self.validation.delta)[:, 1]
            )
            return np.append(null, errors), variance
        rows, y = frame.own_rows, self.y
        if estimate == "test" and newdata is not None:
            rows, y = frame.new_rows(newdata)[0], array_of(frame.new_response(newdata)).ravel()
        errors = y[:, None] - self._predicted(rows, slice(None))
        if not len(errors := errors[~np.isnan(errors[:, 0])]):
            raise DataError(
                "newdata has no complete row. Give it the response and every predictor."
            )
        squares, variance = np.square(errors).mean(axis=0), float(errors[:, 0].var())
        if estimate == "train":
            squares[0] = variance
        return squares, variance

    def _heading(self) -> tuple[str, ...]:
        extraction = self._extraction
        treated = ["centred"] * extraction.center + ["scaled"] * extraction.scale
        lines = [
            f"{self.description.capitalize()}: {self.formula}",
            f"{len(self.predictors):,} predictors ({' and '.join(treated) or 'as they are'}), "
            f"{self.frame.row_count()}, up to {counted(self.ncomp, 'component')}",
        ]
        if checked := self.validation:
            folds = "Leave-one-out" if checked.n == checked.K else f"{checked.K}-fold"
            lines.append(
                f"{folds} cross-validation: least error with ncomp={checked.best}; "
                f"simplest within 1 SE, ncomp={checked.best_1se}"
            )
        return tuple(lines)

    def summary(self) -> ComponentsSummary:
        """The cross-validated errors and the variance explained, by number of components."""
        rmsep = self.rmsep if self.validation else None
        return ComponentsSummary(rmsep, self.explained, self._heading())

    def to_frame(self) -> pd.DataFrame:
        """A row for each number of components, with its errors and the variance explained."""
        return self.summary().to_frame()

    def _report(self) -> Report:
        return self.summary()._report()

    def plot(
        self,
        ax: "Axes | None" = None,
        val_type: str = "RMSEP",
        estimate: str | list[str] | None = None,
        newdata: Data | None = None,
    ) -> "Axes":
        """Draw the error against the number of components; see the function `validationplot`."""
        from formulacv.plots.selection import validation_curves

        curves = self.errors(val_type, estimate, newdata)
        title = f"{self.frame.response_name}: {self.description}"
        return validation_curves(curves, _MEASURES[val_type], val_type == "R2", title, ax)


def fit_components(
    frame: ModelFrame,
    extraction: Extraction,
    ncomp: int | None,
    folds: InnerFolds | GivenFolds | None,
) -> ComponentsFit:
    """Fit as many components as were asked for, and as the frame and its folds allow."""
    if frame.weights is not None:
        raise ArgumentError(f"{extraction.method} takes no weights. Leave them out.")
    rows = frame.n - (int(folds.plan(frame).sizes.max()) if folds else 0)
    if rows < 2:
        raise DataError(
            f"{extraction.method} needs at least 2 rows to train on, but has {rows}. Give it more."
        )
    most = max(min(rows - 1, len(predictor_names(frame))), 1)
    extraction = replace(
        extraction, ncomp=most if ncomp is None else min(whole_number("ncomp", ncomp), most)
    )
    return ComponentsFit(frame, extraction, fit_frame(frame, extraction), ncomp, folds)
