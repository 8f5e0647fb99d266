"""`modelsummary`: fits side by side."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import pandas as pd

from formulacv.arguments import choice, flag, listed, share, shown, whole_number
from formulacv.display.fit_columns import LAST_ROWS, FitColumn, read_columns
from formulacv.display.grid import Cell, Grid
from formulacv.errors import ArgumentError, ArgumentTypeError, did_you_mean, listing
from formulacv.inference.covariance import Vcov
from formulacv.inference.parametric import ParametricModel
from formulacv.keywords import explained
from formulacv.results import Report, Result

_STARS = {"+": 0.1, "*": 0.05, "**": 0.01, "***": 0.001}
_UNDER_ESTIMATES = {
    "std_error": "Standard errors in parentheses",
    "statistic": "t or z statistics in parentheses",
    "p_value": "p-values in parentheses",
    "conf_int": "{:g}% confidence intervals in brackets",
}


@dataclass(frozen=True, repr=False, eq=False)
class ModelTable(Result):
    """The result of `modelsummary`.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        The unrounded `estimate`, `std_error`, `statistic` and `p_value`, by model and term.
    """

    coefficients: pd.DataFrame
    _grid: Grid

    def to_frame(self) -> pd.DataFrame:
        """The cells as they are printed, with a column for each fit."""
        headings, *rows = (list(map(str, row)) for part in self._grid.parts for row in part)
        return pd.DataFrame([row[1:] for row in rows], [row[0] for row in rows], headings[1:])

    def to_markdown(self) -> str:
        """A pipe table, with its title and notes as paragraphs."""
        return self._grid.markdown()

    def to_latex(self) -> str:
        """A ``table`` environment that needs no package."""
        return self._grid.latex()

    def to_html(self) -> str:
        """The table that a notebook shows."""
        return self._grid.html()

    def _repr_html_(self) -> str:
        return self.to_html()

    def _report(self) -> Report:
        return [self._grid.text()]


@explained
def modelsummary(
    fits: ParametricModel | Sequence[ParametricModel] | Mapping[str, ParametricModel],
    vcov: Vcov | Sequence[Vcov] | Mapping[str, Vcov] = None,
    stars: bool | Mapping[str, float] = False,
    omit: str | Sequence[str] | None = None,
    *,
    coef_map: Sequence[str] | Mapping[str, str] | None = None,
    coef_rename: Mapping[str, str] | None = None,
    statistic: str | None = "std_error",
    conf_level: float = 0.95,
    digits: int = 3,
    title: str | None = None,
) -> ModelTable:
    """Set fits side by side in a regression table, as R's modelsummary and stargazer do.

    Parameters
    ----------
    fits : fitted model, list or dict
        Models with standard errors. A dict's keys head the columns.
    vcov : str, function, matrix, bootstrap or list, optional
        "classical", "HC0" to "HC3", "robust" (HC3), "stata" (HC1), "NeweyWest", "~state" for
        clusters, or a function of the fit. A list has one for each fit, and may also hold matrices
        and results of `boot_fit`. A dict's keys are the fits' names, or else labels for the errors.
    stars : bool or dict
        True marks p-values below 0.1, 0.05, 0.01 and 0.001. A dict gives each mark's own bound.
    omit : str or list of str, optional
        Leave out the coefficients whose names contain this text or regular expression.
    coef_map : list or dict, optional
        Show only these coefficients, in this order. A dict also renames them.
    coef_rename : dict, optional
        New names for some coefficients.
    statistic : {"std_error", "statistic", "p_value", "conf_int"} or None
        What stands under each estimate.
    conf_level : float
        The confidence of "conf_int".
    digits : int
        Decimal places. A coefficient or error that would round to zero gets more.
    title : str, optional

    Returns
    -------
    ModelTable
        It prints as text or HTML, and has `to_markdown()`, `to_latex()` and `to_frame()`.

    Examples
    --------
    >>> fit = lm("mpg ~ weight", load_data("Auto"))
    >>> modelsummary(fit, vcov=["classical", "HC1"], omit="Intercept", digits=5)
                         (1)            (2)
    --------------------------------------------
    weight              -0.00765       -0.00765
                        (0.00026)      (0.00023)
    ...
    """
    if isinstance(vcov, ParametricModel):
        raise ArgumentTypeError("put the fits in a list, as in modelsummary([first, second]).")
    marks, digits = _read_stars(stars), whole_number("digits", digits, 0, 15)
    level = share("conf_level", conf_level)
    if statistic is not None:
        spelt = statistic.replace(".", "_") if isinstance(statistic, str) else statistic
        statistic = choice("statistic", spelt, _UNDER_ESTIMATES)
    columns = read_columns(fits, vcov)
    tests = [column.tests() for column in columns]
    labels = _labels([name for table in tests for name in table.index], omit, coef_map, coef_rename)
    tests = [_relabelled(table, labels, column) for table, column in zip(tests, columns)]
    pairs = [
        _cell_pairs(table, column, marks, statistic, level, digits)
        for table, column in zip(tests, columns)
    ]
    body = [
        [_words("" if line else label), *(each.get(label, [Cell()] * 2)[line] for each in pairs)]
        for label in dict.fromkeys(labels.values())
        for line in range(2 if statistic else 1)
    ]
    headings = [column.heading for column in columns]
    parts = [[Cell(), *map(_words, headings)]], body, _foot(columns, digits)
    notes = [_UNDER_ESTIMATES[statistic].format(100 * level)] if statistic else []
    if marks:
        notes.append(", ".join(f"{mark} p < {bound:g}" for mark, bound in reversed(marks.items())))
    if chosen := [c.heading for c in columns if c.fit.selects_columns]:
        notes.append(f"{', '.join(chosen)}: terms chosen on these rows, so p-values are too small")
    return ModelTable(
        pd.concat(tests, keys=headings, names=["model", "term"]).drop(columns="position"),
        Grid(
            _words(title or "").text,
            [part for part in parts if part],
            [_words(note).text for note in notes],
        ),
    )


def _read_stars(stars: bool | Mapping[str, float]) -> dict[str, float]:
    """Each mark with its bound, the strictest first."""
    if not isinstance(stars, Mapping):
        if isinstance(stars, (list, tuple)):
            raise ArgumentTypeError("give each bound a mark, as in stars={'*': 0.1, '**': 0.05}.")
        stars = _STARS if flag("stars", stars) else {}
    bounds = {_words(mark).text: share("a bound in stars", p) for mark, p in stars.items()}
    return dict(sorted(bounds.items(), key=lambda pair: pair[1]))


def _labels(
    names: list[str],
    omit: str | Sequence[str] | None,
    coef_map: Sequence[str] | Mapping[str, str] | None,
    coef_rename: Mapping[str, str] | None,
) -> dict[str, str]:
    """The label of each coefficient that is shown, in the table's order."""
    labels = {name: name for name in names}
    if not isinstance(coef_rename := {} if coef_rename is None else coef_rename, Mapping):
        raise ArgumentTypeError("coef_rename must be a dict, as in {'educ': 'Schooling'}.")
    if coef_map is not None:
        wanted = coef_map
        if not isinstance(wanted, Mapping):
            wanted = {name: name for name in _texts("coef_map", wanted)}
        # One map may serve several tables, so it need not match in full.
        if not (labels := {name: wanted[name] for name in wanted if name in labels}):
            hint = did_you_mean(str(next(iter(wanted), "")), names)
            raise ArgumentError(f"coef_map has none of the coefficients {listing(names)}.{hint}")
    patterns = [] if omit is None else _texts("omit", omit)
    return {
        name: str(coef_rename.get(name, label))
        for name, label in labels.items()
        if not any(_matches(pattern, name) for pattern in patterns)
    }


def _texts(name: str, value: Any) -> list[str]:
    texts = listed(value)
    if not all(isinstance(text, str) for text in texts):
        raise ArgumentTypeError(f"{name} must be text or a list of texts, not {shown(value)}.")
    return texts


def _matches(pattern: str, name: str) -> bool:
    """Plain text counts too, since "factor(state)" as a regular expression matches nothing."""
    try:
        return pattern in name or re.search(pattern, name) is not None
    except re.error:
        return False


def _relabelled(tests: pd.DataFrame, labels: dict[str, str], column: FitColumn) -> pd.DataFrame:
    tests = tests[tests.index.isin(list(labels))].rename(index=labels)
    if tests.index.has_duplicates:
        raise ArgumentError(
            f"two coefficients of {column.heading} are both called "
            f"{tests.index[tests.index.duplicated()][0]!r}. Give each a name of its own."
        )
    return tests


def _cell_pairs(
    tests: pd.DataFrame,
    column: FitColumn,
    marks: dict[str, float],
    statistic: str | None,
    level: float,
    digits: int,
) -> dict[str, list[Cell]]:
    """For each label, the estimate and what stands under it."""
    if statistic == "conf_int":
        limits = column.fit.confidence_limits(tests.position.tolist(), level, column.spread)
        under = [f"[{_fine(low, digits)}, {_fine(high, digits)}]" for low, high in limits]
    elif statistic == "p_value":
        least = 10.0**-digits
        smallest = f"(<{_fixed(least, digits)})"
        under = [smallest if p < least else f"({_fixed(p, digits)})" for p in tests.p_value]
    elif statistic == "statistic":
        under = [f"({_fixed(ratio, digits)})" for ratio in tests.statistic]
    else:
        under = [f"({_fine(error, digits)})" for error in tests.std_error]
    stars = [next((m for m, bound in marks.items() if p < bound), "") for p in tests.p_value]
    return {
        label: [Cell(_fine(estimate, digits), mark, True), Cell(text, is_number=True)]
        for label, estimate, mark, text in zip(tests.index, tests.estimate, stars, under)
    }


def _foot(columns: list[FitColumn], digits: int) -> list[list[Cell]]:
    def cell(value: float | int | str) -> Cell:
        if isinstance(value, (str, bool)):
            return _words(value)
        return Cell(str(value) if isinstance(value, Integral) else _fixed(value, digits), "", True)

    feet = [column.foot() for column in columns]
    names = dict.fromkeys(name for foot in feet for name in foot)
    ordered = [name for name in names if name not in LAST_ROWS]
    ordered += [name for name in LAST_ROWS if name in names]
    return [[_words(name), *(cell(foot.get(name, "")) for foot in feet)] for name in ordered]


def _words(value: object) -> Cell:
    """A user's text on one line, without control characters."""
    return Cell(re.sub(r"[\s\x00-\x1f\x7f]+", " ", str(value)).strip())


def _fixed(value: float, digits: int) -> str:
    return "NA" if math.isnan(value) else f"{value:z.{digits}f}"


def _fine(value: float, digits: int) -> str:
    """As `_fixed`, but a number that would look like zero shows its first figure."""
    if not 0 < abs(value) <= 0.5 * 10.0**-digits:
        return _fixed(value, digits)
    rounded = f"{value:.0e}"
    places = -int(rounded.partition("e")[2])
    return _fixed(value, places) if places <= digits + 4 else rounded
