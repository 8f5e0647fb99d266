"""What problem sets in econometrics write, beside R's answers."""

import doctest
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

import formulacv as fc
from formulacv import coef, feols, glm, lm, lrtest, plm, plmtest

R = recorded("course")
MROZ, WAGES = fc.load_data("Mroz"), fc.load_data("WagePanel")
UNEVEN = WAGES[(np.arange(1, len(WAGES) + 1) % 7 != 0) & (WAGES.nr < 1000)]
PANEL = plm("lwage ~ union + exper", UNEVEN, index=["nr", "year"])
PROBIT = glm("inlf ~ educ + age + kidslt6", MROZ, "binomial", link="probit")
WEIGHTED = lm("hours ~ educ + age", MROZ, weights="huswage")


@pytest.mark.parametrize("model", ["within", "random", "fd", "between"])
@pytest.mark.parametrize("case", R["multipliers"])
def test_plmtest_equals_rs_whatever_the_model(case, model):
    test = plmtest(fc.update(PANEL, ". ~ .", model=model), *case.split())
    assert_equals_r([test.statistic, test.p_value], R["multipliers"][case], atol=0)


def test_plmtest_refuses_what_it_cannot_test():
    with pytest.raises(fc.ArgumentError, match="without weights"):
        plmtest(fc.update(PANEL, weights="hours"))
    with pytest.raises(fc.DataError, match="no two rows share a nr"):
        plmtest(plm("lwage ~ union", UNEVEN, "year == 1980", model="pooling", index=["nr", "year"]))
    with pytest.raises(fc.ArgumentTypeError, match="a fit by plm"):
        plmtest(WEIGHTED)


def test_lrtest_equals_rs():
    tests = {
        "probit": lrtest(PROBIT),
        "drop": lrtest(PROBIT, "age"),
        "offset": lrtest(glm("kidsge6 ~ educ + offset(log(age))", MROZ, "poisson")),
        "negative": lrtest(fc.glm_nb("kidsge6 ~ educ + city", MROZ)),
        "weighted": lrtest(fc.update(WEIGHTED, ". ~ . - age"), WEIGHTED),
    }
    for name, test in tests.items():
        assert_equals_r([test.statistic, test.p_value], R["ratios"][name], 1e-7, 0)
    assert tests["probit"].df == 3


def test_lrtest_keeps_to_the_same_rows_and_to_true_likelihoods():
    gappy = lm("hours ~ educ + lwage", MROZ)
    assert lrtest(gappy, "lwage").statistic == pytest.approx(
        lrtest(gappy, lm("hours ~ educ", MROZ.dropna(subset="lwage"))).statistic
    )
    with pytest.raises(fc.ArgumentError, match="different rows"):
        lrtest(gappy, lm("hours ~ educ", MROZ))
    with pytest.raises(fc.ArgumentError, match="as many parameters"):
        lrtest(lm("hours ~ age", MROZ), lm("hours ~ educ", MROZ))
    with pytest.raises(fc.ArgumentTypeError, match="no likelihood ratio"):
        lrtest(glm("kidsge6 ~ educ", MROZ, "quasipoisson"))


@pytest.mark.parametrize("term", R["indicators"])
def test_indicators_equal_fixests(term):
    fit, theirs = feols(f"lwage ~ {term}", UNEVEN), R["indicators"][term]
    assert list(coef(fit).index) == list(theirs)
    assert_equals_r(coef(fit), list(theirs.values()))
    assert_equals_r(pickle.loads(pickle.dumps(fit)).predict(UNEVEN.tail(3)), fit.fitted().tail(3))


def test_crossed_indicators_know_gaps_and_new_pairs():
    data = UNEVEN.assign(union=UNEVEN.union.mask(UNEVEN.exper == 3))
    data = data[(data.year != 1987) | (data.union != 1)]
    fit = lm("lwage ~ i(year, i.union)", data)
    assert fit.nobs == data.union.count()
    with pytest.raises(fc.FormulaCVError, match="pair of levels"):
        fit.predict({"year": [1987], "union": [1]})
    with pytest.raises(fc.FormulaError, match="second factor"):
        lm("lwage ~ i(year, union, ref2 = 0)", data)


def test_a_fits_fields_are_columns():
    probit, weighted = PROBIT, WEIGHTED  # noqa: F841
    data = MROZ.assign(residuals=0.0)  # a namesake must not stand in for the fit's
    fit = lm("hours ~ probit$residuals + weighted$resid + educ", data)
    assert_equals_r(coef(fit), R["fields"]["residuals"], 1e-7)
    assert_equals_r(coef(lm("probit$fitted.values ~ weighted$fitted")), R["fields"]["fitted"])
    assert fc.linearHypothesis(fit, "probit$residuals = 0").df == (1, 749)
    assert coef(fc.update(fit, ". ~ . - educ")).index[1] == "probit$residuals"
    with pytest.raises(fc.FormulaCVError, match="learned from the response"):
        fc.cv(fit)


def test_a_frames_column_of_residuals_is_only_a_column():
    other = pd.DataFrame({"residuals": MROZ.age})  # noqa: F841
    fit = fc.update(lm("hours ~ educ + other$residuals", MROZ), ". ~ . - educ")
    assert fc.cv(fit, seed=1).error == pytest.approx(fc.cv(lm("hours ~ age", MROZ), seed=1).error)


def test_a_second_fit_is_not_taken_for_a_covariance():
    small = lm("hours ~ educ", MROZ)
    with pytest.raises(fc.ArgumentTypeError, match="in a list"):
        fc.modelsummary(small, WEIGHTED, PROBIT)
    for call in (fc.coeftest, lambda fit, other: fc.modelsummary([fit], [other])):
        with pytest.raises(fc.ArgumentTypeError, match="another fitted model"):
            call(small, WEIGHTED)


def test_the_plot_of_coefficients_shows_their_intervals():
    tests = fc.coeftest(WEIGHTED, fc.vcovHC)
    ax = fc.plot(tests, ["age", "educ"], level=0.9)
    drawn = [line[:, 0] for line in ax.collections[0].get_segments()]
    assert_equals_r(drawn, tests.confint(["age", "educ"], 0.9))
    assert_equals_r(ax.lines[-1].get_xdata(), tests.estimate[["age", "educ"]])


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: lm("hours ~ trend(age)", MROZ), "number the rows"),
        (lambda: lm("hours ~ season(age)", MROZ), "factor.quarter"),
        (lambda: lm("hours ~ as_factor(city)", MROZ), "Write factor"),
        (lambda: feols("lwage ~ union | nr[year]", WAGES), "x:factor"),
        (lambda: fc.summary(PANEL, se="hetero"), "Write vcov="),
        (lambda: fc.summary(PROBIT, dispersion=2), "quasi"),
        (lambda: lm("hours ~ age", MROZ, se_type="HC1"), "after the fit"),
        (lambda: fc.modelsummary(PROBIT, column_labels=["a"]), "as a dict"),
        (lambda: fc.modelsummary(PROBIT, gof_omit="Log"), "to_frame"),
    ],
)
def test_rs_other_spellings_get_their_remedy(call, remedy):
    with pytest.raises(fc.FormulaCVError, match=remedy):
        call()


@pytest.mark.filterwarnings("ignore:adfuller currently returns")
def test_the_porting_pages_statsmodels_recipes_give_rs_numbers():
    page = (Path(__file__).parents[1] / "docs" / "porting-econometrics.md").read_text("utf-8")
    v = {}
    for example in doctest.DocTestParser().get_examples(re.sub(r"```\w*", "", page)):
        exec(example.source, v)
    assert_equals_r(v["test"][0], R["adf"][0])
    assert f"{R['adf'][1]:.3f}" in page
    assert_equals_r(v["arma"].params.iloc[[1, 2, 0]], R["arima"]["coef"], 1e-3)
    assert_equals_r(v["arma"].bse.iloc[[1, 2, 0]], R["arima"]["se"], 5e-3)
    system, theirs = v["system"], R["var"]
    assert_equals_r(np.roll(system.params["unemp"], -1), theirs["coef"])
    assert_equals_r(system.test_causality("unemp", "tbilrate").test_statistic, theirs["granger"])
    assert_equals_r(system.irf(4).orth_irfs[:, 0, 1], theirs["irf"])
    assert_equals_r(np.c_[v["tobit"].params, v["tobit"].bse], R["tobit"]["table"], 1e-5)
    assert_equals_r(v["tobit"].llf, R["tobit"]["logLik"])
