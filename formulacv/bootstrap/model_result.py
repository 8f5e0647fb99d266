"""The result of bootstrapping a fitted model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from formulacv.bootstrap.refits import StandardErrors
from formulacv.bootstrap.replicates import run_replicates
from formulacv.bootstrap.result import Bootstrap
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, DataError
from formulacv.results import Report, Result, Table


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

    @property
    def method(self) -> str:
        """How the replicates were made."""
        return "block" if self.sim == "fixed" else self.sim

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
