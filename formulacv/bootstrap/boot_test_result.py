"""The result of `boot_test`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from formulacv.bootstrap.wild_scores import ScoreSums
from formulacv.results import Report, Result, format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BootTest(Result):
    """A wild bootstrap test with the null imposed.

    Attributes
    ----------
    hypothesis : tuple of str
        The restrictions.
    statistic : float
        For one restriction, t. For several, F: Wald's statistic divided by their number.
    df : float or tuple
        The degrees of freedom of the usual t or F test. The bootstrap does not use them.
    p_value : float
        The share of the replicates whose statistic is at least as far from zero.
    estimate : float or None
        The left-hand side of a single restriction.
    level : float
        The confidence of `conf_int`.
    t : numpy.ndarray
        The replicates of `statistic`.
    enumerated : bool
        Whether they are every pattern of multipliers, so that the seed does not matter.
    """

    hypothesis: tuple[str, ...]
    statistic: float
    df: float | tuple[int, float]
    p_value: float
    estimate: float | None
    level: float
    t: np.ndarray
    enumerated: bool
    _opening: tuple[str, ...]
    _notes: tuple[str, ...]
    _sums: ScoreSums
    _error: float  # the standard error on the scale of `_sums`

    @property
    def R(self) -> int:
        """The number of replicates."""
        return len(self.t)

    @cached_property
    def conf_int(self) -> tuple[float, float] | None:
        """The least and greatest values of `estimate` that are not rejected; they may be infinite.

        Several restrictions have no interval.
        """
        if self.estimate is None:
            return None
        lower, upper = (self._sums.last_accepted(sign, self.level) for sign in (1, -1))
        return self.estimate - lower * self._error, self.estimate - upper * self._error

    def to_frame(self) -> pd.DataFrame:
        """One row: the statistic and p-value, with any estimate and its interval."""
        figures = {"statistic": self.statistic, "p_value": self.p_value}
        if self.estimate is not None and (limits := self.conf_int):
            figures = {"estimate": self.estimate, **figures, "lower": limits[0], "upper": limits[1]}
        return pd.DataFrame(figures, [", ".join(self.hypothesis)])

    @property
    def _letter(self) -> str:
        return "F" if self.estimate is None else "t"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw a histogram of the statistic under the null, with the data's own value."""
        from formulacv.plots.bootstrap import replicates_plot
        from formulacv.plots.style import axes_for

        name = f"{self._letter} under the null"
        return replicates_plot(self.t, self.statistic, name, {}, self.level, [axes_for(ax)])

    def _report(self) -> Report:
        p = f"= {self.p_value:.4g}" if self.p_value else f"< {1 / self.R:.2g}"
        report: Report = [
            *self._opening,
            "",
            f"Hypothesis: {', '.join(self.hypothesis)}",
            f"{self._letter} = {format_number(self.statistic, 4)}, p-value {p}",
        ]
        if limits := self.conf_int:
            estimate, lower, upper = (format_number(x, 4) for x in (self.estimate, *limits))
            report.append(
                f"Estimate: {estimate}, {100 * self.level:g}% interval: {lower} to {upper}"
            )
        return [*report, *self._notes]
