"""Lags, leads and differences: the functions that look along time.

``d(log(cpi))`` is bound as ``log(cpi)`` less a new column, ``L(log(cpi), 1)``. That column is
computed once, on all the rows in their order, and then travels with its row like any other, through
subsets, folds and resamples. Only a forecast has to make it again (see `forecasting.py`).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from formulacv.formula import functions
from formulacv.formula.expressions import Call, Column, Constant, Context, Expression
from formulacv.formula.functions import Function
from formulacv.formula.panel import Timeline
from formulacv.formula.source import Source
from formulacv.formula.syntax import Node
from formulacv.formula.values import Factor, Unusable, Value, array_of, count, take, vector

MOST_LAGS = 1000
_MOST_DIFFERENCES = 5


class Lag(NamedTuple):
    """`series`, so many periods earlier; later, if they are negative."""

    series: Expression
    periods: int

    def computed(self, columns: dict[str, Value], timeline: Timeline) -> Value:
        rows = timeline.earlier(self.periods)
        with np.errstate(all="ignore"):
            lagged = take(self.series.evaluate(Context(columns, {})), rows)
        array_of(lagged)[rows < 0] = -1 if isinstance(lagged, Factor) else np.nan
        return lagged


def _shift(x: Value, k: Value | None = None, n: Value | None = None) -> None:
    """The parameters of a lag or a lead; dplyr calls the second `n`."""


def _difference(x: Value, lag: Value | None = None, differences: Value | None = None) -> None:
    """The parameters of a difference."""


_BACK, _FORWARD = Function("lag", _shift), Function("lag", _shift)
_DIFFERENCE = Function("lag", _difference)
# As dynlm, plm and fixest spell them. A user's function of the same name comes first.
FUNCTIONS = {"L": _BACK, "lag": _BACK, "lead": _FORWARD, "d": _DIFFERENCE, "diff": _DIFFERENCE}
IN_PANELS = {"l": _BACK, "f": _FORWARD}

Apply = Callable[[Function, list[Expression], dict[str, Expression], Node], Expression]


def spelling(expression: Expression) -> str:
    return expression.node.text if isinstance(expression, Call) else getattr(expression, "name", "")


class Lagger:
    """Binds calls of those functions, adding to `columns` and recording in `lags` how it did."""

    def __init__(
        self, source: Source, columns: dict[str, Value], lags: dict[str, Lag], apply: Apply
    ) -> None:
        self._source, self._columns, self._lags, self._apply = source, columns, lags, apply

    def bind(
        self, function: Function, series: Expression, settings: dict[str, Expression], node: Node
    ) -> Expression:
        """Raises `Unusable` for a call that has no meaning."""
        if node.value == "diff" and not (
            series.per_row or settings
        ):  # of a few values, as in diff(range(x))
            return self._apply(functions.FUNCTIONS["diff"], [series], {}, node)
        self._check(series, node)
        if not all(isinstance(setting, Constant) for setting in settings.values()):
            raise Unusable("the periods must be whole numbers, such as 1 or 1:4")
        given = {name: setting.evaluate(Context({}, {})) for name, setting in settings.items()}
        if function is _DIFFERENCE:
            return self._differenced(series, node, **given)
        periods = self._periods(given.get("k", given.get("n")), node)
        sign = -1 if function is _FORWARD else 1
        lagged = [self._lagged(series, sign * k) for k in periods]
        if len(lagged) == 1:
            return lagged[0]
        suffixes = Constant(list(map(str, periods)))
        return self._apply(functions.FUNCTIONS["cbind"], lagged, {"suffixes": suffixes}, node)

    @staticmethod
    def _check(series: Expression, node: Node) -> None:
        if not series.per_row:
            raise Unusable("its first argument must be a column")
        for part in series.walk():
            if isinstance(part, Call) and (part.function.learns or part.function.is_users):
                raise Unusable(
                    f"{part.node.text[:40]} would be learned from all the rows, later ones too. "
                    f"Put the lag inside, as in scale({node.value}(x)), or make it a column first"
                )

    def _periods(self, given: Value | None, node: Node) -> list[int]:
        if given is None:
            return [1]
        if any(part.kind == "call" and part.value == "range" for part in node.children[1:]):
            raise Unusable("here range() is R's, which gives the two ends. Write 1:4")
        periods = vector(given)
        if (
            not 0 < len(periods) <= MOST_LAGS
            or not (abs(periods) < 2**31).all()
            or any(periods % 1)
        ):
            raise Unusable(f"the periods must be from 1 to {MOST_LAGS:,} whole numbers, as in 1:4")
        if node.value == "lag" and periods.min() < 0 and self._source.panel is None:
            raise Unusable(
                "a negative lag is the past in dynlm, but the future in plm. For the past write "
                "L(x, 1), and for the future lead(x, 1)"
            )
        return periods.astype(int).tolist()

    def _lagged(self, series: Expression, periods: int) -> Expression:
        if not periods:
            return series
        name = f"L({spelling(series)}, {periods})"
        if name not in self._lags:
            self._lags[name] = lag = Lag(series, periods)
            self._columns[name] = lag.computed(self._columns, self._source.timeline)
        return Column(name)

    def _differenced(
        self, series: Expression, node: Node, lag: Value | int = 1, differences: Value | int = 1
    ) -> Expression:
        periods = count(lag, "lag", 1, 2**31)
        for _ in range(count(differences, "differences", 1, _MOST_DIFFERENCES)):
            # One spelling for d(x) and diff(x), so that a forecast knows them for one series.
            text = f"d({spelling(series)}{'' if periods == 1 else f', {periods}'})"
            operands = [series, self._lagged(series, periods)]
            series = self._apply(functions.INFIX["-"], operands, {}, node._replace(text=text))
        return series


def substituted(expression: Expression, text: str, column: Column) -> Expression:
    """`expression`, with `column` wherever it has the part that is spelled `text`."""
    if spelling(expression) == text:
        return column
    if not isinstance(expression, Call):
        return expression
    return replace(expression, data=[substituted(part, text, column) for part in expression.data])
