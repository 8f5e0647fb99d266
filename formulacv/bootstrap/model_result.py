"""The result of bootstrapping a fitted model."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulacv.bootstrap.refits import StandardErrors
from formulacv.bootstrap.replicates import run_replicates
from formulacv.bootstrap.result import Bootstrap
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, DataError, warn
from formulacv.inference.covariance import Parm
from formulacv.results import Report, Result, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModelBootstrap(Bootstrap):
    """Replicates of a model's coefficients, or of a statistic derived from the model.

    Attributes
    ----------
    fit : Model
        The fit to the original data.
    se_type : str
        The kind of standard error in `t_se`.
    """

    fit: Model
    se_type: str
    # None where replicates have no standard errors that mean anything.
    _errors: StandardErrors | None
    # Whether `t` holds coefficients, with 0 for a column that a replicate left out.
    _selects: bool

    @property
    def method(self) -> str:
        """How the replicates were made."""
        return "block" if self.sim == "fixed" else self.sim

    @property
    def selected(self) -> pd.Series | pd.DataFrame:
        """The share of resamples that keep each column; for candidates, a column for each."""
        if not self._selects:
            raise ArgumentError(
                "only the coefficients of step, regsubsets, screen, glmnet and cv_glmnet are "
                "selected. Bootstrap one of those, without statistic=."
            )
        with np.errstate(invalid="ignore"):
            shares = (abs(self.t) > 0).sum(axis=0) / (~np.isnan(self.t)).sum(axis=0)
        original = self.fit.estimates()
        if isinstance(original, pd.Series):
            return pd.Series(shares, original.index, name="selected")
        return pd.DataFrame(shares.reshape(original.shape), original.index, original.columns)

    def to_frame(self) -> pd.DataFrame:
        """A row for each statistic: `original`, `bias`, `se` and, after a selection, `selected`."""
        table = super().to_frame()
        return table.assign(selected=np.ravel(self.selected)) if self._selects else table

    def confint(
        self, type: str | None = None, level: float = 0.95, parm: Parm = None
    ) -> pd.DataFrame:
        """As for any bootstrap; after a selection, the default is the percentile interval."""
        if self._selects and self.fit.is_penalised:
            warn(
                "these limits show how the penalised estimates vary. Being shrunken, they often "
                "miss the true coefficients; for one coefficient's interval, use dml."
            )
        # The jackknife behind BCa needs a smooth statistic, which a selection is not.
        if type is None and self.fit.selects_columns:
            type = "perc"
        return super().confint(type, level, parm)

    def plot(self, ax: Any = None, *arguments: Any, **options: Any) -> "Axes":
        """As for any bootstrap. After a selection, it draws `selected` unless given an `index`."""
        if not self._selects or arguments or options:
            return super().plot(ax, *arguments, **options)
        from formulacv.plots.selection import selection_shares

        return selection_shares(self.selected, ax)

    @cached_property
    def t_se(self) -> np.ndarray:
        """Each replicate's own standard errors, shaped like `t`; computed when first needed."""
        if self._errors is None:
            raise ArgumentError(
                "these replicates have no standard errors: a derived statistic has none unless it "
                "returns them, and nor have blocks, or a penalised, selected or foreign model."
            )
        with gathering_all_warnings():  # the first run gave them
            errors = run_replicates(self._errors, self._errors.scheme.again(), n_jobs=1).t
        errors.flags.writeable = False
        return errors

    @cached_property
    def has_standard_errors(self) -> bool:  # type: ignore[override]
        try:
            return self._errors is not None and self._original_errors(self.se_type) is not None
        except DataError:  # a quantile of tied responses has none, say
            return False

    def standard_errors(self) -> tuple[np.ndarray, np.ndarray] | None:
        return (
            (self._original_errors(self.se_type), self.t_se) if self.has_standard_errors else None
        )

    def _original_errors(self, kind: str) -> np.ndarray:
        assert (errors := self._errors) is not None
        return StandardErrors(errors, kind).of(errors.model, errors.scheme.units.clusters)

    def summary(self) -> "BootstrapSummary":
        """Classical, robust and bootstrap standard errors, side by side."""
        columns, notes = {"estimate": self.t0.to_numpy()}, []
        if self._errors is not None and self.has_standard_errors:
            kind = "HC1" if self.se_type == "const" else self.se_type
            columns["classical"] = self._original_errors("const")
            columns["robust"] = self._original_errors(kind)
            clustered = "" if self._errors.scheme.units.clusters is None else ", clustered"
            notes = [f"Robust errors are {kind}{clustered}"]
        table = pd.DataFrame({**columns, "bootstrap": self.se.to_numpy()}, index=self.names())
        return BootstrapSummary(
            table, (*map(str, self._heading()), "Standard errors :"), tuple(notes)
        )


@dataclass(frozen=True, repr=False, eq=False)
class BootstrapSummary(Result):
    """Standard errors of three kinds.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        `estimate`, with its `classical`, `robust` and `bootstrap` standard errors.
    """

    coefficients: pd.DataFrame
    heading: tuple[str, ...]
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """A copy of `coefficients`."""
        return self.coefficients.copy()

    def _report(self) -> Report:
        return [*self.heading, Table(self.coefficients, missing="NA"), *self.notes]
