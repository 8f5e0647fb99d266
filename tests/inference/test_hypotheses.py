"""coeftest, linearHypothesis, waldtest and deltaMethod."""

import numpy as np
import pandas as pd
import pytest
from auto_fits import FITS, WITH_A_FACTOR, D, F
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    anova,
    coefci,
    coeftest,
    deltaMethod,
    linearHypothesis,
    lm,
    step,
    summary,
    vcovCL,
    vcovHC,
    waldtest,
)
from formulacv.inference.restrictions import read_restrictions
from formulacv.models.linear.model import LinearModel

R, FIT = recorded("inference"), FITS["lm"]
ALIASED = lm("mpg ~ weight + I(2 * weight) + year", D)
NAMES = ["(Intercept)", "a", "a2", "gB:a", "I(a * b^2)", "poly(a, 2)1", "g2. HS", "I(a >= 2)TRUE"]


@pytest.mark.parametrize("name", FITS)
def test_they_equal_lmtest_and_car(name):
    fit, white = FITS[name], {"vcov": vcovHC, "type": "HC0"}
    results = {
        "coeftest": coeftest(fit, vcovCL, cluster="year").to_frame(),
        "coefci": coefci(fit, "year", 0.9, **white),
        "hypothesis": linearHypothesis(fit, ["(Intercept) = 1", "2*year + weight = 0"]).table,
        "waldtest": waldtest(fit, "year", **white).table,
        "all_slopes": waldtest(fit).table,
        "delta": deltaMethod(fit, "exp(year) / weight^2", rhs=1, **white).to_frame(),
    }
    for call, got in results.items():
        assert_equals_r(got, R[name][call], rtol=1e-6, atol=1e-300)


def test_white_adjust_and_a_sequence_of_models():
    test = linearHypothesis(WITH_A_FACTOR, "origin2 = origin3", white_adjust=True)
    assert_equals_r(test.statistic, R["white"])
    assert (test.df, test.p_value) == ((1, 387), test["Pr(>F)"][2])
    test = waldtest(WITH_A_FACTOR, ". ~ . + year", ["origin", "weight"], vcov=vcovHC, test="Chisq")
    assert_equals_r(test.table, R["sequence"])
    assert test.df == 3


def test_clusters_keep_rs_degrees_of_freedom_and_the_printout_says_so():
    for result in (coeftest(FIT, vcovCL, cluster="year"), coeftest(FIT, vcovCL(FIT, "year"))):
        assert result.df == 389 and "pass df=12" in str(result)
    want = summary(FIT, cluster="year").coefficients
    for result in (coeftest(FIT, vcovCL, 12, cluster="year"), coeftest(FIT, cluster="year")):
        pd.testing.assert_frame_equal(result.to_frame(), want)
        assert "pass df" not in str(result)
    assert linearHypothesis(FIT, "year", cluster="year").p_value == pytest.approx(want.iloc[2, 3])
    assert "z value" in coeftest(FIT, df=np.inf).to_frame()


@pytest.mark.parametrize(
    ("hypothesis", "row", "rhs"),
    [
        ("a", {1: 1}, 0),
        ("a == a2", {1: 1, 2: -1}, 0),
        ("2*a + gB:a = 1", {1: 2, 3: 1}, 1),
        ("(Intercept) - 1e-2 = -(a + 2 a2) / 4", {0: 1, 1: 0.25, 2: 0.5}, 0.01),
        ("I(a*b**2) = `poly(a,2)1`", {4: 1, 5: -1}, 0),
        ("g2. HS - I(a >= 2)TRUE = log(2)", {6: 1, 7: -1}, np.log(2)),
    ],
)
def test_restrictions_use_the_printed_names(hypothesis, row, rhs):
    got = read_restrictions(hypothesis, NAMES)
    assert got.matrix.tolist() == [[row.get(k, 0) for k in range(8)]]
    assert got.rhs == pytest.approx([rhs])
    np.testing.assert_allclose(read_restrictions(got.labels, NAMES).matrix, got.matrix)


def test_every_spelling_of_a_hypothesis_gives_one_test():
    want = linearHypothesis(FIT, ["weight = -6", "year = 1"]).statistic
    swapped = pd.DataFrame({"year": [0, 1], "weight": [1, 0]})
    for hypothesis in (["weight", "year"], np.eye(3)[1:], swapped):
        assert linearHypothesis(FIT, hypothesis, [-6, 1]).statistic == pytest.approx(want)
    assert linearHypothesis(FIT, "weight + 6 = year - 1 = 0").statistic == pytest.approx(want)
    assert linearHypothesis(ALIASED, ["weight", "year"], [-6, 1]).statistic == pytest.approx(want)


def test_a_term_with_gaps_is_tested_on_the_rows_that_have_it():
    data = D.assign(year=D.year.where(D.origin != 1))
    small, large = lm("mpg ~ weight + origin", data), lm(f"{F} + origin", data)
    want = anova(lm(small.formula, data.dropna()), large)["F"][2]
    assert waldtest(large, "year").statistic == pytest.approx(want)
    assert waldtest(large, 1).df == (1, large.df_residual)
    small, large = lm("mpg ~ weight", data), lm(F, data)
    for test in (waldtest(small, large), waldtest(small, ". ~ . + year")):
        assert test.statistic == pytest.approx(coeftest(large).statistic["year"] ** 2)


@pytest.mark.parametrize(
    "function",
    ["expm1", "log", "log1p", "log2", "log10", "sqrt", "sin", "cos", "tan", "atan"]
    + ["pnorm", "dnorm", "plogis", "2^"],
)
def test_the_slope_of_each_function(function):
    up, down = (deltaMethod(FIT, f"{function}(year {sign} 1e-6)").estimate for sign in "+-")
    want = abs(up - down) / 2e-6 * coeftest(FIT).se["year"]
    assert deltaMethod(FIT, f"{function}(year)").se == pytest.approx(want)


def test_parameters_need_not_be_columns():
    class Renamed(LinearModel):
        coefficients = FIT.coefficients.set_axis(["a|b", "B:x", "C:x"])

    fit = Renamed(*(getattr(FIT, name) for name in FIT.__dataclass_fields__))
    assert list(vcovHC(fit)) == list(coeftest(fit, vcovHC).se.index) == ["a|b", "B:x", "C:x"]
    want = deltaMethod(FIT, "b0 / b2", parameterNames=["b0", "b1", "b2"]).se
    assert deltaMethod(fit, "a|b / C:x").se == want
    want = linearHypothesis(FIT, "weight = year").statistic
    assert linearHypothesis(fit, "B:x = C:x").statistic == want


def test_names_stay_text_in_html():
    fit = lm("mpg ~ `<b>`", D.assign(**{"<b>": D.year}))
    for result in (coeftest(fit), linearHypothesis(fit, "`<b>`"), deltaMethod(fit, "`<b>`^2")):
        assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linearHypothesis(FIT, "wieght = 0"), "Did you mean 'weight'"),
        (lambda: linearHypothesis(FIT, "weight * year = 0"), "deltaMethod"),
        (lambda: linearHypothesis(FIT, "weight = 0, year = 0"), "in a list"),
        (lambda: linearHypothesis(FIT, ["year = 0", "2*year = 1"]), "contradicts"),
        (lambda: linearHypothesis(FIT, "year = 0", 1), "leave out rhs"),
        (lambda: linearHypothesis(FIT, [0, 1]), "each of the 3 coefficients"),
        (lambda: linearHypothesis(FIT, "year", [1, 2]), "rhs must be 1 number"),
        (lambda: linearHypothesis(FIT, "year", vcov=vcovHC, white_adjust=True), "leave out vcov"),
        (lambda: linearHypothesis(FIT, np.eye(3), cluster="origin"), "at most 2"),
        (lambda: linearHypothesis(ALIASED, "I(2*weight)"), "was not estimated"),
        (lambda: waldtest(FIT, "yaer"), "Did you mean 'year'"),
        (lambda: waldtest(FIT, FIT), "same coefficients"),
        (lambda: waldtest(FIT, lm("mpg ~ horsepower", D)), "not nested"),
        (lambda: waldtest(FIT, "log(.) ~ weight"), "changes the response"),
        (lambda: waldtest(FIT, lm("mpg ~ weight", D.head(99))), "their rows"),
        (lambda: waldtest(FIT, lm("mpg ~ weight + offset(year)", D)), "their offset"),
        (lambda: waldtest(FIT, "year", "weight", vcov=vcovHC(FIT)), "must be a function"),
        (lambda: waldtest(FIT, vcovHC), "goes in vcov="),
        (lambda: waldtest(step(FIT), "year"), "repeat its search"),
        (lambda: waldtest(lm("mpg ~ 1", D)), "no slopes"),
        (lambda: deltaMethod(FIT, "print('x')"), "no coefficient is named"),
        (lambda: deltaMethod(FIT, "log(weight)"), "no value"),
        (lambda: deltaMethod(FIT, "weight / year = 1"), "as rhs="),
        (lambda: deltaMethod(ALIASED, "year / I(2 * weight)"), "was not estimated"),
        (lambda: coefci(FIT, conf=0.9), "Write level="),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()
