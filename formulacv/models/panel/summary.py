"""The summary of a `feols` or `plm` fit."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from formulacv.errors import ArgumentError
from formulacv.inference.summary import Summary, starred
from formulacv.models.instrumental.summary import SlopesTest
from formulacv.results import Report


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PanelSummary(Summary):
    """The summary of a `feols` or `plm` fit.

    Attributes
    ----------
    r_squared, adj_r_squared : float
        For `feols`, with the effects; for `plm`, of the transformed regression.
    within_r_squared : float or None
        For `feols`, once the effects are taken out.
    waldtest : tuple
        The test of all slopes, as (statistic, p_value, df1, df2).
    """

    r_squared: float
    adj_r_squared: float
    within_r_squared: float | None
    waldtest: SlopesTest | None
    _diagnose: Callable[[], pd.DataFrame] | None

    @property
    def diagnostics(self) -> pd.DataFrame:
        """The tests of the instruments, as for `ivreg`. They assume independent errors."""
        if self._diagnose is None:
            raise ArgumentError("this fit has no instruments to test.")
        return self._diagnose()

    def _report(self) -> Report:
        report, within = super()._report(), self.within_r_squared
        if self._diagnose is not None:
            title = "Tests of the instruments, for independent errors"
            report += ["", title, starred(self.diagnostics, "NA")]
        fits = f"R-squared: {self.r_squared:.4g}, adjusted: {self.adj_r_squared:.4g}"
        report += ["", fits + ("" if within is None else f", within: {within:.4g}")]
        return report + ([str(self.waldtest)] if self.waldtest else [])
