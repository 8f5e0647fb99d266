"""What a formula with lags needs in order to forecast several periods ahead.

Two steps after the origin, ``L(y)`` has not yet happened, and the first step's forecast must stand
in for it. With ``d(log(cpi)) ~ L(d(log(cpi))) + L(log(cpi))`` a forecast is a difference, so it is
first *solved* for what it is a difference of: log(cpi) is the forecast plus its own lag, and cpi
follows. Every lagged series is then computed from that, and saved for the later steps.

A column that is also a predictor without a lag, such as a trend, is taken as known throughout.
"""

from collections.abc import Callable, Iterator

import numpy as np

from formulacv.errors import ArgumentError
from formulacv.formula import functions
from formulacv.formula.expressions import Call, Column, Constant, Context, Expression
from formulacv.formula.formula import Formula, Variable
from formulacv.formula.lags import Lag, spelling, substituted
from formulacv.formula.values import Logical, Value, vector

_SOLVED = Column("(forecast)")
_Inverse = Callable[[np.ndarray, np.ndarray], np.ndarray]
# Given the result and the other operand, the first operand or the second.
_INVERSES: dict[str, tuple[_Inverse, _Inverse]] = {
    "+": (np.subtract, np.subtract),
    "-": (np.add, lambda result, first: first - result),
    "*": (np.divide, np.divide),
    "/": (np.multiply, lambda result, first: first / result),
}


_LOGARITHMS = (functions.FUNCTIONS["log"], functions.NUMPY["log"])


def _columns(expression: Expression) -> Iterator[str]:
    return (part.name for part in expression.walk() if isinstance(part, Column))


def reach(formula: Formula, names: Iterator[str] | list[str]) -> dict[str, int]:
    """The data's columns behind some of a formula's, with the least lag at which each is read."""
    least: dict[str, int] = {}
    for name in names:
        lag = formula.lags.get(name)
        found = {name: 0} if lag is None else reach(formula, _columns(lag.series))
        for column, periods in found.items():
            periods += 0 if lag is None else lag.periods
            least[column] = min(periods, least.get(column, periods))
    return least


def _names(variables: list[Variable]) -> list[str]:
    return [name for variable in variables for name in variable.column_names()]


def known_columns(formula: Formula) -> list[str]:
    """The columns that are predictors without a lag."""
    return [name for name in dict.fromkeys(_names(formula.inputs())) if name not in formula.lags]


def lags_its_response(formula: Formula) -> bool:
    """Whether a predictor holds the response of other rows."""
    if not formula.lags or formula.response is None:
        return False
    inputs, targets = _names(formula.inputs()), reach(formula, formula.response.column_names())
    lagged = reach(formula, [name for name in inputs if name in formula.lags])
    # In I(y / pop) ~ pop + L(pop), what is lagged is a predictor and not the target.
    return any(
        name in reach(formula, inputs) if periods < 0 else name in lagged and name not in inputs
        for name, periods in targets.items()
    )


def lead_of_response(formula: Formula) -> int:
    """How many periods after its row the response is observed."""
    assert formula.response is not None
    return -min(0, *reach(formula, formula.response.column_names()).values())


class Recursion:
    """The `lags` that forecasts of up to `steps` periods must compute from earlier forecasts.

    There may be none. A formula that cannot be iterated so far is refused.
    """

    def __init__(self, formula: Formula, steps: int) -> None:
        assert formula.response is not None
        self._formula, self._steps, self._known = formula, steps, set(known_columns(formula))
        self.lags: dict[str, Lag] = {}
        self._undoing: list[tuple[_Inverse, Expression]] = []
        self._refuse_overtaking(formula.response)
        self._solved = self._solve(formula.response.expression)
        self._require(_names(formula.inputs()))
        if self.lags:
            self._require([name for _, other in self._undoing for name in _columns(other)])

    def _refuse_overtaking(self, response: Variable) -> None:
        """With lead(y) ~ y, a row two steps on holds the very response that step one forecasts."""
        read = reach(self._formula, _names(self._formula.inputs()))
        for name, periods in reach(self._formula, response.column_names()).items():
            if periods < 0 and self._steps > read.get(name, self._steps) - periods:
                raise ArgumentError(
                    f"{response.name} is a direct forecast, of just one horizon: use rolling_origin"
                    f"(..., horizon=1, gap={-periods - 1}). To iterate, write lags: y ~ L(y)."
                )

    def _is_present(self, expression: Expression) -> bool:
        """Whether it reads a column that is unknown in the period being forecast."""
        lags = self._formula.lags
        return any(name not in lags and name not in self._known for name in _columns(expression))

    def _solve(self, response: Expression) -> Expression:
        """The innermost part of the response that a forecast of the whole determines."""
        while isinstance(response, Call):
            sign = next((s for s in _INVERSES if response.function is functions.INFIX[s]), None)
            present = [k for k, part in enumerate(response.data) if self._is_present(part)]
            is_log = response.function in _LOGARITHMS and not response.settings
            if len(present) != 1 or not (
                sign or is_log or response.function is functions.FUNCTIONS["I"]
            ):
                break
            if is_log:
                self._undoing.append((lambda result, _: np.exp(result), Constant(np.zeros(1))))
            elif sign:
                other = response.data[1 - present[0]]
                if other.passes:
                    break
                self._undoing.append((_INVERSES[sign][present[0]], other))
            response = response.data[present[0]]
        return response

    def _require(self, names: list[str]) -> None:
        for name in names:
            if name in self.lags or (lag := self._formula.lags.get(name)) is None:
                continue
            unknown = {
                c: k for c, k in reach(self._formula, [name]).items() if c not in self._known
            }
            if min(unknown.values(), default=self._steps) >= self._steps:
                continue
            series = substituted(lag.series, spelling(self._solved), _SOLVED)
            others = [column for column in _columns(series) if column != _SOLVED.name]
            is_numeric = isinstance(self._formula.columns[name], (np.ndarray, Logical))
            if (
                lag.periods < 1
                or not is_numeric
                or any(self._is_present(Column(c)) for c in others)
            ):
                raise self._impossible(name, min(unknown.values()))
            self.lags[name] = Lag(series, lag.periods)
            self._require(others)

    def _impossible(self, name: str, least: int) -> ArgumentError:
        if least < 1:
            return ArgumentError(
                f"{name} is not known before the period that is forecast. Use lags of 1 or more."
            )
        steps = self._steps
        return ArgumentError(
            f"{steps} periods ahead, {name} has not happened yet, and this model does not forecast "
            f"it, so its forecasts cannot be iterated. Forecast directly instead: lag it by "
            f"{steps} or more, as in L(x, {steps}), and use rolling_origin(..., gap={steps - 1})."
        )

    def column(self, name: str, values: np.ndarray) -> Value:
        """Some of what `series` gave, as the kind of column that the lag is."""
        return Logical(values) if isinstance(self._formula.columns[name], Logical) else values

    def series(self, forecasts: np.ndarray, columns: dict[str, Value]) -> dict[str, np.ndarray]:
        """What each lag will later read, given one step's forecasts and its rows' `columns`."""
        context = Context(columns, {})
        with np.errstate(all="ignore"):
            for inverse, other in self._undoing:
                forecasts = inverse(forecasts, vector(other.evaluate(context)))
            columns[_SOLVED.name] = forecasts
            return {name: vector(lag.series.evaluate(context)) for name, lag in self.lags.items()}
