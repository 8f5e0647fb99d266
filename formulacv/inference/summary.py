"""The table of coefficients that `summary` gives for any model with parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from formulacv.formula.transforms import quantiles
from formulacv.inference.covariance import WaldTests
from formulacv.results import Report, Result, Table

# A simulation reads one number of each summary, so tables wait until they are printed.
Opening = list[str | Table | Callable[[], Table]]

_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
STAR_KEY = "Significance: *** 0.001, ** 0.01, * 0.05, . 0.1"


def format_p_value(p: float) -> str:
    return "" if np.isnan(p) else "<2e-16" if p < 2e-16 else f"{p:.3g}"


def starred(table: pd.DataFrame, missing: str) -> Table:
    """A table whose last column holds p-values, with R's stars."""
    name = table.columns[-1]
    stars = [next((s for cut, s in _STARS.items() if p < cut), "").ljust(3) for p in table[name]]
    formats = {name: format_p_value}
    for test in table.columns.intersection(["t value", "z value"]):
        formats[test] = lambda p: missing if np.isnan(p) else f"{p:.3f}"
    return Table(table.assign(**{"": stars}), missing=missing, formats=formats)


def residual_quartiles(residuals: np.ndarray, is_weighted: bool) -> Opening:
    return [
        "",
        partial(_quartiles, residuals, "Weighted residuals" if is_weighted else "Residuals"),
    ]


def _quartiles(values: np.ndarray, name: str) -> Table:
    quartiles = quantiles(values, np.arange(5) / 4)[None]
    return Table(pd.DataFrame(quartiles, [name], ["Min", "1Q", "Median", "3Q", "Max"]), digits=4)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Summary(Result):
    """The summary of a model with parameters.

    Attributes
    ----------
    df_residual : int
    """

    df_residual: int
    _wald: WaldTests
    _estimated: np.ndarray
    _opening: Opening
    _closing: Report

    @property
    def coefficients(self) -> pd.DataFrame:
        """Estimates, standard errors, tests and p-values. As in R, aliased columns are left out."""
        tests, is_complete = self._wald.to_frame(), len(self._estimated) == len(self._wald.errors)
        return tests if is_complete else tests.take(self._estimated)

    def coef(self) -> pd.DataFrame:
        """The table of coefficients, as R's ``coef(summary(fit))``."""
        return self.coefficients

    def to_frame(self) -> pd.DataFrame:
        """The table of coefficients, with NaN for aliased columns."""
        return self._wald.to_frame()

    def _report(self) -> Report:
        opening, tests = [p() if callable(p) else p for p in self._opening], self._wald.to_frame()
        if tests.empty:
            return [*opening, "", "No coefficients", *self._closing]
        return [*opening, "", starred(tests, "NA"), STAR_KEY, *self._closing]
