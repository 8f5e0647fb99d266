"""A covariance of estimates, and the tests and intervals that follow from it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from formulacv.arguments import choice, shown, whole_number
from formulacv.errors import ArgumentError
from formulacv.formula.limits import within_memory
from formulacv.results import labels

Parm = str | int | list[str | int] | None


class Covariance(NamedTuple):
    """The covariance of the parameters at the positions `estimated`, out of `size`.

    `source` describes it unless it is the model's own. `df` is that of t tests, and infinite for
    z tests.
    """

    matrix: np.ndarray
    estimated: np.ndarray
    size: int
    source: str
    df: float

    def errors(self) -> np.ndarray:
        """A standard error for each parameter, with NaN for an aliased one."""
        errors = np.full(self.size, np.nan)
        errors[self.estimated] = np.sqrt(self.matrix.diagonal())
        return errors

    @within_memory
    def of_all(self) -> np.ndarray:
        matrix = np.full((self.size, self.size), np.nan)
        matrix[np.ix_(self.estimated, self.estimated)] = self.matrix
        return matrix

    def root(self) -> np.ndarray:
        """L such that L L' is `of_all`, with zeros for an aliased parameter."""
        # On the scale of correlations, since the parameters' own may differ by many powers of ten.
        scale = np.sqrt(self.matrix.diagonal()) + 1e-300
        sizes, axes = np.linalg.eigh(np.nan_to_num(self.matrix / scale / scale[:, None]))
        root = np.zeros((self.size, len(sizes)))
        root[self.estimated] = scale[:, None] * axes * np.sqrt(np.maximum(sizes, 0))
        return root


def read_covariance(given: object, names: list[str], estimated: np.ndarray) -> np.ndarray:
    """A user's `vcov=` matrix, over the estimated parameters: by name if it has their names."""
    wanted = [names[position] for position in estimated]
    if isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex):
        given = given.reindex(index=wanted, columns=wanted)
    matrix = np.asarray(given)
    if matrix.shape == (len(names),) * 2:
        matrix = matrix[np.ix_(estimated, estimated)]
    if (
        matrix.shape != (len(wanted),) * 2
        or matrix.dtype.kind not in "fi"
        or np.isnan(matrix).any()
    ):
        remedy = f" For that kind, write type={given!r}." if isinstance(given, str) else ""
        raise ArgumentError(
            f"vcov must be a matrix with a row and a column for each of {shown(wanted)}, or a "
            f"function of the fit that gives one.{remedy}"
        )
    return matrix.astype(float)


def critical_value(df: float, level: float) -> float:
    """The two-sided quantile of the t distribution."""
    from scipy.special import ndtri, stdtrit

    upper = (1 + level) / 2
    return float(ndtri(upper) if df == np.inf else stdtrit(df, upper))


def wald_tests(estimates: pd.Series, errors: np.ndarray, df: float) -> pd.DataFrame:
    """R's table of estimates, standard errors, t or z values and p-values."""
    from scipy.special import ndtr, stdtr

    with np.errstate(all="ignore"):
        ratios = estimates.to_numpy() / errors
    letter, tail = ("z", ndtr(-abs(ratios))) if df == np.inf else ("t", stdtr(df, -abs(ratios)))
    names = ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]
    columns = np.array([estimates.to_numpy(), errors, ratios, 2 * tail])
    return pd.DataFrame(columns.T, estimates.index, labels(names))


def positions_of(parm: Parm, names: list[str]) -> list[int]:
    """The parameters that `parm` picks, by name or position."""
    if isinstance(parm, float):
        raise ArgumentError(f"parm picks coefficients. For the confidence, write level={parm}.")
    wanted = range(len(names)) if parm is None else parm if is_list_like(parm) else [parm]
    return [
        names.index(choice("parm", each, names))
        if isinstance(each, str)
        else whole_number("parm", each, 0, len(names) - 1)
        for each in wanted  # type: ignore[union-attr]
    ]
