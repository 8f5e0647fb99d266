"""A covariance of estimates, and the tests and intervals that follow from it."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like

from formulacv.arguments import choice, number, shown, whole_number
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, ArgumentTypeError, listing
from formulacv.formula.limits import within_memory
from formulacv.keywords import Parameters, Returned, explained, signature_of, unknown_argument
from formulacv.results import labels

Parm = str | int | list[str | int] | None
# The correlations of estimates that can be tested jointly have a smaller condition number.
_MOST_CONDITION = 1e12


class HasVcov(Protocol):
    def vcov(self) -> ArrayLike: ...


# A covariance matrix; a result that has one, such as a bootstrap; or a function of the fit.
Vcov = ArrayLike | HasVcov | Callable[..., ArrayLike | HasVcov] | None


class Covariance(NamedTuple):
    """The covariance of the parameters at the positions `estimated`, out of `size`.

    `source` describes it unless it is the model's own. `df` is that of t tests, and infinite for
    z tests. `clusters` counts the clusters, in the way that has fewest.
    """

    matrix: np.ndarray
    estimated: np.ndarray
    size: int
    source: str
    df: float
    clusters: int = 0

    @property
    def description(self) -> str:
        """`source`, with the degrees of freedom where clusters leave room for doubt."""
        if not self.clusters or self.df == np.inf:
            return self.source
        return f"{self.source}; tests on {self.df:,.12g} degrees of freedom"

    def with_df(self, df: float) -> "Covariance":
        """With a user's `df=`. As in R, 0 also asks for z tests."""
        return self._replace(df=np.inf if df == np.inf else number("df", df, 0) or np.inf)

    def errors(self) -> np.ndarray:
        """A standard error for each parameter, with NaN for an aliased one."""
        errors = np.full(self.size, np.nan)
        with np.errstate(invalid="ignore"):  # two-way clustering has warned of a negative variance
            errors[self.estimated] = np.sqrt(self.matrix.diagonal())
        return errors

    @within_memory
    def of_all(self) -> np.ndarray:
        if len(self.estimated) == self.size:
            return self.matrix.copy()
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


class UnusedOption(ArgumentTypeError):
    """A keyword was meant for the function `vcov`, but there is none. `args` has its name."""


def taking_options(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """`explained`, for a call whose further keywords go to the function `vcov`."""

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        try:
            return function(*arguments, **keywords)
        except UnusedOption as unused:
            every = signature_of(function).parameters.values()
            names = [p.name for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
            own = [name for name in names if name != "self"]
            raise unknown_argument(function.__name__, unused.args[0], own) from None

    return explained(call)


def given_covariance(
    fit: object, vcov: Vcov, options: dict[str, object]
) -> tuple[object, str, int]:
    """The matrix that a user's `vcov=` holds or makes, with its source and count of clusters."""
    if options and not callable(vcov):
        if options.keys() & {"type", "cluster"}:
            raise ArgumentError(f"vcov= is a ready matrix, so leave out {min(options)}=.")
        raise UnusedOption(min(options))
    given = vcov(fit, **options) if callable(vcov) else vcov
    if isinstance(given, Model) and given is not fit:
        raise ArgumentTypeError(
            f"vcov= was given another fitted model, {given.formula}. Give it a covariance; to test "
            "one model against another, use waldtest."
        )
    if callable(method := getattr(given, "vcov", None)):
        return method(), "bootstrap" if hasattr(given, "t0") else "as given", 0
    # Our functions say what they made. A matrix may since have been scaled, but not declustered.
    marks = given.attrs if isinstance(given, pd.DataFrame) else {}
    source, clusters = callable(vcov) and marks.get("source"), marks.get("clusters", 0)
    return given, source or "as given" + f", {clusters:,} clusters" * bool(clusters), clusters


def read_covariance(given: object, names: list[str], estimated: np.ndarray) -> np.ndarray:
    """A user's `vcov=` matrix, over the estimated parameters: by name if it has their names."""
    wanted = [names[position] for position in estimated]
    if (
        isinstance(given, pd.DataFrame)
        and given.index.dtype.kind != "i"
        and not given.index.tolist() == given.columns.tolist() == names
    ):
        if "source" in given.attrs and (strays := given.index.difference(names)).size:
            raise ArgumentError(
                f"vcov is the covariance of another model, which has {listing(strays)}. Pass the "
                "function itself, as in vcov=vcovHC."
            )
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
            f"vcov must be a matrix with a row and a column for each of {shown(wanted)}, a "
            f"function of the fit that gives one, or a bootstrap of them.{remedy}"
        )
    return matrix.astype(float)


def critical_value(df: float, level: float) -> float:
    """The two-sided quantile of the t distribution."""
    from scipy.special import ndtri, stdtrit

    upper = (1 + level) / 2
    return float(ndtri(upper) if df == np.inf else stdtrit(df, upper))


def wald_statistic(gaps: np.ndarray, covariance: np.ndarray) -> float:
    """gaps' covariance^-1 gaps; NaN if that is singular, as it is with too few clusters."""
    if not (covariance.diagonal() > 0).all() or not np.isfinite(covariance).all():
        return np.nan
    errors = np.sqrt(covariance.diagonal())
    sizes, axes = np.linalg.eigh(covariance / errors / errors[:, None])
    if sizes[0] * _MOST_CONDITION < sizes[-1]:
        return np.nan
    return float(((gaps / errors @ axes) ** 2 / sizes).sum())


class WaldTests(NamedTuple):
    """What a table of tests is made from, since making it takes longer than a small fit."""

    names: pd.Index
    estimates: np.ndarray
    errors: np.ndarray
    df: float

    def to_frame(self) -> pd.DataFrame:
        """R's table of estimates, standard errors, t or z values and p-values."""
        from scipy.special import ndtr, stdtr

        names, estimates, errors, df = self
        with np.errstate(all="ignore"):
            ratios = estimates / errors
        letter, tail = ("z", ndtr(-abs(ratios))) if df == np.inf else ("t", stdtr(df, -abs(ratios)))
        headers = labels(["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"])
        columns = np.array([estimates, errors, ratios, 2 * tail])
        return pd.DataFrame(columns.T, names.view(), headers, copy=False)


def wald_tests(estimates: pd.Series, errors: np.ndarray, df: float) -> pd.DataFrame:
    return WaldTests(estimates.index, estimates.to_numpy(), errors, df).to_frame()


def positions_of(parm: Parm, names: list[str]) -> list[int]:
    """The parameters that `parm` picks, by name or position."""
    if isinstance(parm, float):
        raise ArgumentError(f"parm picks coefficients. For the confidence, write level={parm}.")
    if parm is None:
        return list(range(len(names)))
    wanted = parm if is_list_like(parm) else [parm]
    return [
        names.index(choice("parm", each, names))
        if isinstance(each, str)
        else whole_number("parm", each, 0, len(names) - 1)
        for each in wanted  # type: ignore[union-attr]
    ]
