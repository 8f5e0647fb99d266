"""The summary of a two-stage least-squares fit, and the figures that panel models share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from formulacv.inference.covariance import Covariance, wald_statistic
from formulacv.inference.significance import upper_tail
from formulacv.inference.summary import Summary, format_p_value, starred
from formulacv.results import Report, format_number


class SlopesTest(NamedTuple):
    statistic: float
    p_value: float
    df1: int
    df2: float

    def __str__(self) -> str:
        df = f"{self.df1} and {self.df2:.12g}" if self.df2 < np.inf else self.df1
        statistic, p = format_number(self.statistic, 4), format_p_value(self.p_value) or "NaN"
        return f"Wald test: {statistic} on {df} DF, p-value: {p}"


def r_squared(
    y: np.ndarray, weights: np.ndarray, rss: float, df_residual: int, intercept: bool
) -> tuple[float, float]:
    """R² and adjusted R². They can be negative, where the estimates do not minimise the RSS."""
    centre = np.average(y, weights=weights) if intercept else 0
    unexplained = rss / (float(weights @ (y - centre) ** 2) or np.nan)
    df_total = int(np.count_nonzero(weights)) - intercept
    return 1 - unexplained, 1 - unexplained * df_total / (df_residual or np.nan)


def slopes_test(params: np.ndarray, spread: Covariance, intercept: bool) -> SlopesTest | None:
    """F, or with z tests chi-squared."""
    first = int(intercept)
    if not len(slopes := params[spread.estimated[first:]]):
        return None
    wald, count = wald_statistic(slopes, spread.matrix[first:, first:]), len(slopes)
    p_value = upper_tail(wald / count, (count, spread.df))
    return SlopesTest(wald if spread.df == np.inf else wald / count, p_value, count, spread.df)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class InstrumentalSummary(Summary):
    """The summary of an `ivreg` fit.

    Attributes
    ----------
    r_squared, adj_r_squared, sigma : float
    waldtest : tuple
        The test of all slopes, as (statistic, p_value, df1, df2).
    """

    r_squared: float
    adj_r_squared: float
    sigma: float
    waldtest: SlopesTest | None
    # The tests cost several times the fit, so they wait until they are wanted.
    _diagnose: Callable[[], pd.DataFrame]
    # What the printout says above them; None if it leaves them out.
    _diagnostics_title: str | None

    @cached_property
    def _diagnostics(self) -> pd.DataFrame:
        return self._diagnose()

    @property
    def diagnostics(self) -> pd.DataFrame:
        """Weak instruments, Wu-Hausman and Sargan, with `df1`, `df2`, `statistic`, `p_value`."""
        return self._diagnostics.copy()

    def _report(self) -> Report:
        report, sigma = super()._report(), format_number(self.sigma, 4)
        if self._diagnostics_title is not None:
            report += ["", self._diagnostics_title, starred(self._diagnostics, "NA")]
        report += [
            "",
            f"Residual standard error: {sigma} on {self.df_residual} degrees of freedom",
            f"R-squared: {self.r_squared:.4g}, adjusted: {self.adj_r_squared:.4g}",
        ]
        return report + ([str(self.waldtest)] if self.waldtest else [])
