"""`bptest`, `bgtest`, `resettest` and `dwtest`: tests of least squares, as in R's lmtest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from formulacv.arguments import choice, flag, number, whole_number
from formulacv.core.response import response_for
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError
from formulacv.formula.building import model_frame, with_formula
from formulacv.formula.editing import names_in
from formulacv.formula.frame import ModelFrame
from formulacv.formula.source import Source
from formulacv.inference.covariance import Covariance, Vcov, taking_options
from formulacv.inference.durbin_watson import MOST_EXACT_ROWS, exact_tails, normal_tails
from formulacv.inference.parametric import ParametricModel, as_parametric
from formulacv.inference.regression import Regression
from formulacv.inference.row_scores import auxiliary_covariance
from formulacv.inference.sandwich import ROBUST_TYPES
from formulacv.inference.significance import DegreesOfFreedom, SignificanceTest, upper_tail
from formulacv.inference.time_order import in_time_order
from formulacv.keywords import explained
from formulacv.linalg.families import GAUSSIAN
from formulacv.user_data import Data, PerRow

# A cube of numbers that lie far from zero is nearly a line in them, and yet it can be tested.
_TOLERANCE_FOR_POWERS = 1e-10


class _Subject(NamedTuple):
    """The least-squares fit under test."""

    frame: ModelFrame
    regression: Regression

    def scaled(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Some rows of `values`, times the roots of their weights, which equalise variances."""
        taken, weights = values.take(rows, axis=0), self.regression.weights
        return taken if weights is None else (taken.T * np.sqrt(weights[rows])).T

    def result(
        self, title: str, name: str, statistic: float, df: DegreesOfFreedom, *notes: str
    ) -> SignificanceTest:
        heading = self.heading(title, *notes)
        return SignificanceTest(statistic, df, upper_tail(statistic, df), name, [*heading])

    def heading(self, title: str, *notes: str) -> list[str]:
        if self.regression.weights is not None:
            notes = ("Of the weighted residuals, unlike lmtest's", *notes)
        return [f"{title}: {self.frame.formula.text}", *notes]


def _subject(call: str, fit: ParametricModel | str, data: Data | None) -> _Subject:
    if isinstance(fit, str):
        frame = model_frame(fit, data)
        y = response_for(frame, GAUSSIAN).y
        regression = Regression(frame.matrix, y if frame.offset is None else y - frame.offset)
    elif own := as_parametric(fit, call).regression():
        frame, regression = fit.frame, own
    else:
        raise ArgumentTypeError(
            f"{call} tests the residuals of least squares, so it takes an lm, but this model is "
            f"{fit.description}."
        )
    if regression.squares(regression.residuals) <= 1e-26 * regression.squares(regression.y):
        raise DataError("the fit is perfect, so its residuals are only rounding error.")
    return _Subject(frame, regression)


@explained
def bptest(
    fit: ParametricModel | str,
    varformula: str | None = None,
    studentize: bool = True,
    data: Data | None = None,
) -> SignificanceTest:
    """Breusch and Pagan's test that the errors of an `lm` have one variance.

    Parameters
    ----------
    fit : result of `lm`, or a formula with `data`
        With weights, the null is that they are the inverses of the variances.
    varformula : str, optional
        What the variance may depend on, such as ``"~ fitted(fit) + I(fitted(fit)^2)"`` for
        White's test; by default, the regressors.
    studentize : bool
        Whether to use Koenker's form, which does not need normal errors.
    data : DataFrame, optional
        Where to find the variables of `varformula`; by default, in the fit's own data.

    Returns
    -------
    SignificanceTest

    Examples
    --------
    >>> bptest(lm("mpg ~ weight + year", load_data("Auto")))
    Studentized Breusch-Pagan test: mpg ~ weight + year
    BP = 17.516, df = 2, p-value = 0.000157
    """
    if not (varformula is None or isinstance(varformula, str)):
        raise ArgumentTypeError("varformula must be text such as '~ x'. The data goes in data=.")
    frame, regression = subject = _subject("bptest", fit, data)
    weights = regression.weights
    rows = np.arange(frame.n) if weights is None else np.flatnonzero(weights)
    z = regression.x if varformula is None else _variance_columns(frame, varformula, data)
    z = z if weights is None else z.take(rows, axis=0)
    if not (z[:, :1] == 1).all() or not z.size:
        z = np.column_stack([np.ones(len(rows)), z])
    squares = subject.scaled(regression.residuals, rows) ** 2
    auxiliary = Regression(z, excess := squares / squares.mean() - 1)
    if not (df := auxiliary.solution.rank - 1):
        raise ArgumentError("there is nothing for the variance to depend on. Give varformula=.")
    if flag("studentize", studentize):
        statistic = len(rows) * auxiliary.explained / (float(excess @ excess) or np.nan)
        return subject.result("Studentized Breusch-Pagan test", "BP", statistic, df)
    return subject.result("Breusch-Pagan test", "BP", auxiliary.explained / 2, df)


def _variance_columns(frame: ModelFrame, formula: str, data: Data | None) -> np.ndarray:
    """The matrix of `formula` on the rows of `frame`."""
    source, rows = frame.source, frame.rows
    if data is not None:
        source = Source(data)
        if frame.source.names:
            used = Source(frame.source.frame.take(rows))
            rows = source.locate(used, rows if rows.max() < len(source.index) else None)  # type: ignore[assignment]
        if rows is None or rows.max() >= len(source.index):
            raise ArgumentError("data= does not hold the rows that the model was fitted to.")
    if names_in(formula) & {"fitted", "predict"}:  # which have a value for just the rows used
        table = source.frame.take(rows) if source.names else None
        other = model_frame(formula, table, needs_response=False)
    else:
        table = source.frame if source.names else None
        other = model_frame(formula, table, subset=rows, needs_response=False)
    if other.n != frame.n:
        raise DataError("varformula has gaps in rows that the model used. Fit it without those.")
    return other.matrix


@explained
def bgtest(
    fit: ParametricModel | str,
    order: int = 1,
    order_by: PerRow | None = None,
    type: str = "Chisq",
    data: Data | None = None,
    fill: float | None = 0,
) -> SignificanceTest:
    """Breusch and Godfrey's test that the errors of an `lm` have no serial correlation.

    Parameters
    ----------
    fit : result of `lm`, or a formula with `data`
    order : int
        How many lags of the residuals to test.
    order_by : str or vector, optional
        As in `NeweyWest`.
    type : {"Chisq", "F"}
    fill : float or None
        The residuals before the first row. With `None` or NaN, the rows that need them are dropped.

    Returns
    -------
    SignificanceTest

    Examples
    --------
    >>> bgtest(lm("Today ~ Lag1", load_data("Weekly")), order=2)
    Breusch-Godfrey test for serial correlation up to order 2: Today ~ Lag1
    LM = 4.2683, df = 2, p-value = 0.118
    """
    frame, regression = subject = _subject("bgtest", fit, data)
    by_f, drops = choice("type", type, ("Chisq", "F")) == "F", fill is None or fill != fill
    order = whole_number("order", order, 1, max((regression.df_residual - 1) // (1 + drops), 1))
    rows = in_time_order(frame, order_by, "bgtest")
    x, residuals = (subject.scaled(part, rows) for part in (regression.x, regression.residuals))
    padded = np.append(np.full(order, 0 if drops else number("fill", fill)), residuals)
    lags = [padded[order - k : -k] for k in range(1, order + 1)]
    kept = slice(order if drops else 0, None)
    auxiliary = Regression(np.column_stack([x, *lags])[kept], y := residuals[kept])
    title = f"Breusch-Godfrey test for serial correlation up to order {order}"
    if by_f:
        statistic = auxiliary.explained / order / auxiliary.variance
        return subject.result(title, "F", statistic, (order, auxiliary.df_residual))
    return subject.result(title, "LM", len(y) * auxiliary.explained / float(y @ y), order)


@explained
def dwtest(
    fit: ParametricModel | str,
    order_by: PerRow | None = None,
    alternative: str = "greater",
    *,
    exact: bool | None = None,
    data: Data | None = None,
) -> SignificanceTest:
    """Durbin and Watson's test that the errors of an `lm` have no serial correlation.

    It needs strictly exogenous regressors. With a lagged response among them, use `bgtest`.

    Parameters
    ----------
    fit : result of `lm`, or a formula with `data`
    order_by : str or vector, optional
        As in `NeweyWest`.
    alternative : {"greater", "two.sided", "less"}
        How the autocorrelation would differ from zero.
    exact : bool, optional
        Whether the p-value is exact for normal errors, for at most 5,000 rows, or else comes from
        a normal law with the exact mean and variance. As in R, it is exact below 100 rows.

    Returns
    -------
    SignificanceTest

    Examples
    --------
    >>> dwtest(lm("Today ~ Volume", load_data("Weekly")), alternative="two.sided")
    Durbin-Watson test: Today ~ Volume
    Alternative: the autocorrelation is not 0
    DW = 2.1543, p-value = 0.0118
    """
    frame, regression = subject = _subject("dwtest", fit, data)
    claims = {"greater": "above", "two.sided": "not", "less": "below"}
    claim = claims[choice("alternative", str(alternative).replace("_", "."), claims)]
    rows = in_time_order(frame, order_by, "dwtest")
    exact = len(rows) < 100 if exact is None else flag("exact", exact)
    if exact and len(rows) > MOST_EXACT_ROWS:
        raise ArgumentError(f"exact=True takes at most {MOST_EXACT_ROWS:,} rows. Leave it out.")
    if regression.df_residual < 2:
        raise DataError("dwtest needs at least two more rows than coefficients.")
    residuals = subject.scaled(regression.residuals, rows)
    statistic = float(np.sum(np.diff(residuals) ** 2) / (residuals @ residuals))
    basis = subject.scaled(regression.x @ regression.solution.whitener, rows)
    below, above = (exact_tails if exact else normal_tails)(statistic, basis)
    p_value = {"above": below, "below": above, "not": 2 * min(below, above)}[claim]
    heading = subject.heading(
        "Durbin-Watson test", f"Alternative: the autocorrelation is {claim} 0"
    )
    return SignificanceTest(statistic, None, p_value, "DW", [*heading])


@taking_options
def resettest(
    fit: ParametricModel | str,
    power: int | Sequence[int] = (2, 3),
    type: str = "fitted",
    data: Data | None = None,
    vcov: Vcov = None,
    **options: object,
) -> SignificanceTest:
    """Ramsey's test of an `lm`'s functional form: whether some powers improve it.

    Parameters
    ----------
    fit : result of `lm`, or a formula with `data`
    power : int or list of int
    type : {"fitted", "regressor", "princomp"}
        Powers of the fitted values, of each variable that is not a factor, or of the first
        principal component of those.
    vcov : function, optional
        The covariance for a Wald test, such as `vcovHC`. Further keywords go to it.

    Returns
    -------
    SignificanceTest

    Examples
    --------
    >>> resettest(lm("mpg ~ weight + year", load_data("Auto")))
    RESET test: mpg ~ weight + year
    RESET = 67.503, df1 = 2, df2 = 387, p-value <2e-16
    """
    frame, regression = subject = _subject("resettest", fit, data)
    powers = [whole_number("power", each) for each in np.ravel(power)]
    if not (vcov is None or callable(vcov)):
        raise ArgumentError(
            "the test adds coefficients, so vcov= must be a function, as vcovHC is."
        )
    hints = dict.fromkeys(ROBUST_TYPES, "For robust errors, pass vcov=lambda f: vcovHC(f, ...).")
    if choice("type", type, ("fitted", "regressor", "princomp"), hints) == "fitted":
        fitted = regression.y - regression.residuals
        bases = (fitted if frame.offset is None else fitted + frame.offset)[:, None]
        bases = bases - bases.mean() * frame.formula.intercept
    else:
        bases = _numeric_variables(frame)
    if type == "princomp" and bases.shape[1] > 1:
        bases = bases @ np.linalg.eigh(np.cov(bases.T))[1][:, -1:]
    x, notes = regression.x.take(regression.solution.kept, axis=1), []
    columns = np.column_stack([x, *(_power(bases, p) for p in powers)])
    auxiliary = replace(regression, x=columns, tolerance=_TOLERANCE_FOR_POWERS)

    def covariance(auxiliary: Regression) -> Covariance:
        spread = auxiliary_covariance(frame, {"vcov": vcov, **options}, auxiliary)
        notes.append(f"Covariance: {spread.description}")
        return spread

    is_robust = vcov is not None or options
    statistic, *df = auxiliary.test_columns_from(x.shape[1], covariance if is_robust else None)
    if not df[0]:
        raise DataError("the powers add nothing to this model's columns, so there is no test.")
    return subject.result("RESET test", "RESET", statistic, (int(df[0]), df[1]), *notes)


def _power(bases: np.ndarray, power: int) -> np.ndarray:
    # numpy multiplies for a square, but takes logarithms for a cube, which is many times slower.
    return bases * bases * bases if power == 3 else bases**power


def _numeric_variables(frame: ModelFrame) -> np.ndarray:
    variables, factors = frame.formula.variables, frame.design.factors()
    names = [variable.name for k, variable in enumerate(variables) if k not in factors]
    return with_formula(frame, " + ".join(["~ 0", *names])).matrix
