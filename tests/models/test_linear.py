"""lm and glm: rank, iteration, responses, prediction and update."""

import pickle

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import FitWarning, FormulaCVError, FormulaCVWarning, cv, glm, lm, load_data

R = recorded("linear")
AUTO, DEFAULT = load_data("Auto"), load_data("Default").head(2000)


def test_a_raw_polynomial_of_degree_ten():
    fit = lm("mpg ~ poly(horsepower, 10, raw = TRUE)", AUTO)
    assert_equals_r(fit.deviance / 392, R["tenth_mse"])


def test_lm_and_glm_each_have_rs_tolerance_for_rank():
    formula = "mpg ~ weight + I(weight + 1e-5 * year)"
    assert lm(formula, AUTO).coef().isna().tolist() == R["aliased_in_lm"] == [False, False, True]
    assert glm(formula, AUTO).coef().isna().tolist() == R["aliased_in_glm"]


def test_quasi_separation_is_named_once_and_stops_where_r_stops():
    with pytest.warns(FitWarning, match="separation") as caught:
        fit = glm("I(origin == 1) ~ factor(cylinders) + weight", AUTO, "binomial")
    assert len(caught) == 1
    assert fit.iterations == R["separated"]["steps"]
    assert_equals_r(fit.deviance, R["separated"]["deviance"])
    assert_equals_r(fit.coef(), R["separated"]["coef"], rtol=1e-6)
    assert "Separation" in repr(fit.summary())


def test_complete_separation_is_named_once():
    with pytest.warns(FitWarning, match="separation") as caught:
        fit = glm("I(weight > 3000) ~ weight", AUTO, "binomial")
    assert len(caught) == 1
    assert (fit.converged, fit.iterations) == (R["split"]["converged"], R["split"]["steps"])


def test_the_second_level_is_success_however_the_response_is_held():
    want = glm("default ~ balance", DEFAULT, "binomial").coef()
    assert want["balance"] > 0
    failed = DEFAULT.default == "Yes"
    for response in (failed, failed.astype(int), failed.map({False: "no", True: "Yes"})):
        assert glm("y ~ balance", DEFAULT.assign(y=response), "binomial").coef().equals(want)


def test_counts_proportions_and_single_trials_give_one_model():
    rows = DEFAULT.assign(y=DEFAULT.default == "Yes")
    groups = rows.groupby("student", observed=True).y.agg(wins="sum", n="size").reset_index()
    counts = glm("cbind(wins, n - wins) ~ student", groups, "binomial")
    shares = glm("wins/n ~ student", groups, "binomial", weights="n")
    np.testing.assert_allclose(counts.coef(), glm("y ~ student", rows, "binomial").coef(), 1e-6)
    assert counts.AIC() == pytest.approx(shares.AIC())


def test_rows_of_zero_weight_count_for_nothing():
    keep = AUTO.year > 72
    for fit in (lm, glm):
        weighted, dropped = (
            fit("mpg ~ weight", AUTO, weights=1 * keep),
            fit("mpg ~ weight", AUTO[keep]),
        )
        assert weighted.df_residual == dropped.df_residual
        assert weighted.AIC() == pytest.approx(dropped.AIC())
        np.testing.assert_allclose(weighted.vcov("HC3"), dropped.vcov("HC3"))
        np.testing.assert_allclose(weighted.vcov(cluster="year"), dropped.vcov(cluster="year"))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("name ~ weight", {}, "holds labels.*family='binomial'"),
        ("origin ~ weight", {"family": "binomial"}, "from 0 to 1, but origin has 3"),
        ("origin - 2 ~ weight", {"family": "poisson"}, "non-negative"),
        ("origin - 1 ~ weight", {"family": "Gamma"}, "positive"),
        ("cbind(origin, -year) ~ weight", {"family": "binomial"}, "no negative count"),
        ("cbind(mpg, year) ~ weight", {}, "one response at a time"),
        ("origin - 1 ~ weight", {"link": "log"}, "cannot start"),
        ("mpg ~ weight", {"family": "Binomial"}, "Did you mean 'binomial'"),
        ("mpg ~ weight", {"family": "binomial(link='probit')"}, "apart"),
        ("mpg ~ weight", {"family": "poisson", "link": "logit"}, "link must be one of"),
    ],
)
def test_a_response_must_suit_its_family(formula, options, message):
    with pytest.raises(FormulaCVError, match=message):
        glm(formula, AUTO, **options)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("factor(origin) ~ year", "binomial", "3 classes"),
        ("mpg/50 ~ year", "binomial", "whole counts"),
        ("mpg ~ year", "poisson", "quasipoisson"),
    ],
)
def test_an_odd_response_is_mentioned(formula, family, message):
    with pytest.warns(FormulaCVWarning, match=message):
        glm(formula, AUTO, family)


def test_predicted_classes_and_incomplete_rows():
    fit = glm("default ~ balance", DEFAULT, "binomial")
    new = pd.DataFrame({"balance": [500, 2500, None]}, list("abc"))
    assert fit.predict(new, "class").fillna("?").to_dict() == {"a": "No", "b": "Yes", "c": "?"}
    assert fit.predict(new, "class", threshold=1e-9).dropna().tolist() == ["Yes", "Yes"]


def test_prediction_intervals_of_weighted_rows():
    got = lm("mpg ~ weight", AUTO, weights="cylinders").predict(interval="prediction")
    assert_equals_r(got.head(3), R["weighted"]["intervals"])


def test_a_prediction_that_rests_on_an_aliased_column_is_mentioned():
    fit = lm("mpg ~ weight + twin", AUTO.assign(twin=2 * AUTO.weight))
    fit.predict({"weight": 1000, "twin": 2000})
    with pytest.warns(FormulaCVWarning, match="collinear"):
        fit.predict({"weight": 1000, "twin": 0})


def test_an_offset_given_as_a_vector_cannot_follow_to_new_rows():
    with pytest.raises(FormulaCVError, match="offset was a vector"):
        lm("mpg ~ weight", AUTO, offset=AUTO.year).predict(AUTO.head(2))


@pytest.mark.parametrize("change", R["updated"])
def test_update_writes_rs_formula(change):
    data = AUTO.iloc[:, :6].set_axis(["y", "x", "a", "b", "w", "z"], axis=1)
    assert lm("y + x ~ a + b + offset(w)", data).update(change).formula == R["updated"][change]


def test_update_can_remove_an_offset():
    assert (
        lm("mpg ~ weight + offset(year)", AUTO).update("~ . - offset(year)").formula
        == "mpg ~ weight"
    )


def test_update_changes_arguments_and_keeps_the_rest():
    fit = glm("cylinders ~ weight", AUTO, "poisson", weights="origin")
    want = glm("cylinders ~ weight", AUTO.head(99), "poisson", "sqrt", weights="origin")
    assert fit.update(data=AUTO.head(99), link="sqrt").coef().equals(want.coef())


def test_folds_start_from_the_trials_as_the_fit_does():
    fit = glm("cbind(origin, cylinders) ~ weight", AUTO, "binomial", "cauchit", weights="year")
    folds = np.arange(392) % 2
    alone = fit.update(data=AUTO[folds == 0]).predict(AUTO[folds == 1], "response")
    np.testing.assert_allclose(cv(fit, folds=folds).predictions[folds == 1], alone, rtol=1e-12)


def test_a_fit_pickles():
    fit = glm("default ~ ns(balance, 2) + student", DEFAULT, "binomial", "probit")
    again = pickle.loads(pickle.dumps(fit))
    assert again.predict(DEFAULT, se_fit=True).equals(fit.predict(DEFAULT, se_fit=True))
    assert repr(again.summary()) == repr(fit.summary())
