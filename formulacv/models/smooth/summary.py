"""The summary of an additive model: tests of each term's line, and of its bend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulacv.inference.summary import STAR_KEY, starred
from formulacv.linalg.least_squares import solve
from formulacv.models.linear.fit import LinearFit
from formulacv.models.smooth.backfitting import Bend
from formulacv.results import Report, Result, format_number


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class AdditiveSummary(Result):
    """The summary of a `gam` fit.

    Attributes
    ----------
    parametric_anova : pandas.DataFrame
        Tests of the terms' linear parts, added in order.
    anova : pandas.DataFrame
        For each smooth term, a test of whether a straight line would do.
    deviance, null_deviance, dispersion, aic, df_residual : float
    df_null : int
    """

    parametric_anova: pd.DataFrame
    anova: pd.DataFrame
    deviance: float
    null_deviance: float
    dispersion: float
    aic: float
    df_residual: float
    df_null: int
    _opening: Report

    def to_frame(self) -> pd.DataFrame:
        """Both tests of each term, side by side."""
        tables = {"parametric": self.parametric_anova, "nonparametric": self.anova}
        return pd.concat(tables, axis=1)

    def _report(self) -> Report:
        report = [
            *self._opening,
            "",
            f"Dispersion: {format_number(self.dispersion)}",
            f"Null deviance: {format_number(self.null_deviance)} on {self.df_null} degrees of "
            "freedom",
            f"Residual deviance: {format_number(self.deviance)} on {round(self.df_residual, 2):g} "
            "degrees of freedom",
            f"AIC: {format_number(self.aic)}",
        ]
        for kind, table in (("parametric", self.parametric_anova), ("nonparametric", self.anova)):
            if len(table):
                shown = table.round({"Df": 2, "Npar Df": 2})
                report += ["", f"Anova for {kind} effects", starred(shown, "")]
        return [*report, STAR_KEY]


def nonparametric_tests(
    linear: LinearFit, bends: Sequence[Bend], dispersion: float, df_residual: float
) -> pd.DataFrame:
    """How the working sum of squares grows without each bend, if only the lines are refitted."""
    from scipy.special import chdtrc, fdtrc

    x, weights = linear.problem.x, linear.estimate.working_weights
    residuals, scaled = linear.residuals("working").to_numpy(), linear.scaled_residuals()
    gains, df = np.empty(len(bends)), np.array([bend.df for bend in bends])
    for k, bend in enumerate(bends):
        partial = residuals + bend.heights[bend.positions]
        left = partial - x @ solve(x, partial, weights, linear.problem.tolerance).coefficients
        gains[k] = (left if weights is None else weights * left) @ left - scaled @ scaled
    if linear.family.estimates_dispersion:
        with np.errstate(all="ignore"):
            ratio = gains / df / dispersion
        tests = {"Npar F": ratio, "Pr(F)": fdtrc(df, df_residual, ratio)}
    else:
        tests = {"Npar Chisq": gains, "P(Chi)": chdtrc(df, gains)}
    return pd.DataFrame({"Npar Df": df} | tests, [bend.term.label for bend in bends])
