"""The figures of one fit's column in `modelsummary`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.errors import ArgumentError, counted, listing
from formulacv.inference.covariance import Covariance, wald_tests
from formulacv.inference.parametric import ParametricModel, as_parametric
from formulacv.inference.robust import NeweyWest
from formulacv.inference.sandwich import ROBUST_TYPES

# What R's modelsummary calls each type.
_TYPES = {
    **dict.fromkeys(("classical", "iid", "constant", "const"), "const"),
    **{"robust": "HC3", "stata": "HC1"},
    **{kind: kind for kind in ROBUST_TYPES},
}
_HINTS = {
    "bootstrap": "Pass the result of boot_fit(fit).",
    "cluster": "For clusters, name their column, as in '~state'.",
    "HAC": "For serial correlation, write 'NeweyWest'.",
}
LAST_ROWS = ("Log-likelihood", "Std. errors")


class FitColumn(NamedTuple):
    """A fit, with the covariance asked for and a few words that name it."""

    heading: str
    fit: ParametricModel
    spread: Covariance
    errors: str

    def tests(self) -> pd.DataFrame:
        """A row for each coefficient that was estimated."""
        table = wald_tests(self.fit.coefficients, self.spread.errors(), self.spread.df)
        table.columns = pd.Index(["estimate", "std_error", "statistic", "p_value"])
        return table.assign(position=np.arange(len(table))).take(self.fit.estimated)

    def foot(self) -> dict[str, float | int | str]:
        """The rows under the coefficients; a model's own `fit_statistics` may replace ours."""
        fit = self.fit
        rows: dict[str, float | int | str] = {"Observations": fit.nobs}
        if fit.has_true_likelihood:
            rows["Log-likelihood"] = fit.logLik()
        rows |= getattr(fit, "fit_statistics", dict)() | {"Std. errors": self.errors}
        return {name: value for name, value in rows.items() if not pd.isna(value)}


def read_columns(fits: Any, vcov: Any) -> list[FitColumn]:
    """Pair each fit with its `vcov`. One fit with several makes a column for each."""
    named = isinstance(fits, Mapping)
    given = list(fits.values()) if named else fits
    given = given if isinstance(given, (list, tuple)) else [given]
    if not (models := [as_parametric(fit, "modelsummary") for fit in given]):
        raise ArgumentError("there are no fits. Pass one, a list of them or a dict.")
    headings, labels = list(fits) if named else [], []
    if isinstance(vcov, Mapping):
        if named and vcov.keys() & fits.keys():
            if unknown := vcov.keys() - fits.keys():
                raise ArgumentError(f"vcov has {listing(unknown)}, but no fit has that name.")
            vcov = [vcov.get(name) for name in fits]
        else:
            labels, vcov = list(vcov), list(vcov.values())
    if not isinstance(vcov, (list, tuple)):
        is_ready = not (vcov is None or isinstance(vcov, str) or callable(vcov))
        if is_ready and any(fit is not models[0] for fit in models):
            raise ArgumentError(
                "a ready matrix or a bootstrap belongs to one fit. Give vcov a list with one for "
                "each fit, or a name such as 'HC1', or a function."
            )
        vcov = [vcov] * len(models)
    if len(models) == 1 and vcov:
        models, headings = models * len(vcov), headings * len(vcov)
    if len(vcov) != len(models):
        raise ArgumentError(
            f"vcov has {counted(len(vcov), 'value')} for {counted(len(models), 'fit')}. Give one "
            "for all, or a list with one for each."
        )
    headings = headings or [f"({k + 1})" for k in range(len(models))]
    columns = []
    for position, (heading, fit, each) in enumerate(zip(headings, models, vcov)):
        spread, errors = _covariance(fit, each)
        columns.append(FitColumn(str(heading), fit, spread, labels[position] if labels else errors))
    return columns


def _covariance(fit: ParametricModel, vcov: Any) -> tuple[Covariance, str]:
    if isinstance(vcov, str) and vcov.lstrip().startswith("~"):
        names = vcov.strip().removeprefix("~").strip()
        return fit.covariance(cluster=names), f"by {names}"
    if not isinstance(vcov, str):
        _require_own(fit, vcov)
        spread = fit.covariance(vcov=vcov)
    elif vcov == "NeweyWest":
        spread = fit.covariance(vcov=NeweyWest)
    else:
        hints = {vcov: f"For clusters, write '~{vcov}'."} if vcov in fit.frame.source else _HINTS
        spread = fit.covariance(_TYPES[choice("vcov", vcov, [*_TYPES, "NeweyWest"], hints)])
    # Other models' own errors may be robust already.
    is_classical = fit.has_true_likelihood or hasattr(fit, "sigma")
    return spread, spread.source or ("classical" if is_classical else "default")


def _require_own(fit: ParametricModel, vcov: object) -> None:
    """Refuse another fit's bootstrap, which would pass wherever the two share their names."""
    if isinstance(other := getattr(vcov, "fit", None), ParametricModel):
        ours, theirs = fit.coefficients.dropna(), other.coefficients
        if not np.allclose(ours, theirs.reindex(ours.index), rtol=1e-6, atol=0):
            raise ArgumentError(
                f"the bootstrap given for {fit.formula} is of another fit, {other.formula}. List "
                "the bootstraps in the order of the fits."
            )
