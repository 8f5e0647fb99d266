"""The result of a test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulacv.inference.summary import STAR_KEY, format_p_value, starred
from formulacv.results import Report, Result, format_number

# Those of a chi-squared law, or the two of an F law.
DegreesOfFreedom = int | tuple[int, float]


def upper_tail(statistic: float, df: DegreesOfFreedom) -> float:
    """The p-value of an F or chi-squared statistic."""
    from scipy.special import chdtrc, fdtrc

    if not isinstance(df, tuple):
        return float(chdtrc(df, statistic))
    return float(chdtrc(df[0], df[0] * statistic) if df[1] == np.inf else fdtrc(*df, statistic))


@dataclass(frozen=True, repr=False, eq=False)
class SignificanceTest(Result):
    """The result of a test, such as `bptest`.

    Attributes
    ----------
    statistic, p_value : float
    df : int, tuple or None
        The degrees of freedom; an F test has two.
    """

    statistic: float
    df: DegreesOfFreedom | None
    p_value: float
    _name: str
    _heading: Report

    def _figures(self) -> dict[str, float]:
        if isinstance(self.df, tuple):
            return {"df1": self.df[0], "df2": self.df[1]}
        return {} if self.df is None else {"df": self.df}

    def to_frame(self) -> pd.DataFrame:
        """One row, with the statistic, its degrees of freedom and the p-value."""
        row = {"statistic": self.statistic, **self._figures(), "p_value": self.p_value}
        return pd.DataFrame(row, [self._name])

    def _report(self) -> Report:
        figures = {self._name: self.statistic, **self._figures()}
        shown = [f"{name} = {format_number(value, 5)}" for name, value in figures.items()]
        p = format_p_value(self.p_value) or "NaN"
        return [*self._heading, ", ".join([*shown, f"p-value {'' if '<' in p else '= '}{p}"])]


@dataclass(frozen=True, repr=False, eq=False)
class WaldTest(SignificanceTest):
    """The result of `linearHypothesis`, `waldtest` or `lrtest`. Index it by a column's name.

    Attributes
    ----------
    table : pandas.DataFrame
        R's table, with a row for each model. `statistic`, `df` and `p_value` are its last row's.
    """

    table: pd.DataFrame

    def __getitem__(self, column: str) -> pd.Series:
        return self.table[column]

    def to_frame(self) -> pd.DataFrame:
        """The table."""
        return self.table

    def _report(self) -> Report:
        return [*self._heading, starred(self.table, ""), STAR_KEY]
