"""Marginal effects."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from recorded import assert_equals_r, recorded
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor
from stores import ORDERED, STORES

from formulacv import (
    FormulaCVError,
    FormulaCVWarning,
    avg_slopes,
    boot_array,
    boot_fit,
    coef,
    confint,
    estimator,
    feols,
    glm,
    glm_nb,
    glmnet,
    lm,
    multinom,
    plot,
    polr,
    predict,
    vcov,
)

R = recorded("likelihood")["slopes"]
PROBIT = glm(
    "I(Sales > 8) ~ Price * urban + I(Price^2) + ns(Age, 3) + log(Income) + ShelveLoc + "
    "factor(years) + scale(CompPrice):old",
    STORES,
    "binomial",
    "probit",
)
RATE = glm(
    "visits ~ poly(Sales, 2) * US + offset(log(Population))",
    STORES,
    "quasipoisson",
    weights="share",
)
CLASSES = "ShelveLoc ~ Sales + Income + US"
JOBS = {
    "probit": lambda: avg_slopes(PROBIT),
    "at_mean": lambda: avg_slopes(PROBIT, at="mean"),
    "link": lambda: avg_slopes(PROBIT, type="link"),
    "robust": lambda: avg_slopes(PROBIT, vcov="HC1"),
    "urban": lambda: avg_slopes(PROBIT, at=STORES[STORES.urban == 1]),
    "set": lambda: avg_slopes(PROBIT, at={"Price": 100, "ShelveLoc": "Good"}),
    "rate": lambda: avg_slopes(RATE),
    "weighted": lambda: avg_slopes(RATE, wts=True),
    "nb": lambda: avg_slopes(glm_nb("visits ~ Sales + Income + Urban", STORES)),
    "multinom": lambda: avg_slopes(multinom(CLASSES, STORES)),
    "polr": lambda: avg_slopes(polr(ORDERED, STORES)),
}


@pytest.mark.parametrize("name", JOBS)
def test_equals_marginaleffects(name):
    got, want = JOBS[name](), R[name]
    # R's own step is a ten-thousandth of the range, which limits its digits.
    assert_equals_r(got.estimate, want["estimate"], 1e-4)
    assert_equals_r(got.se, want["se"], 1e-4)


def test_a_linear_models_effects_are_its_coefficients_under_their_names():
    right = "Price + ShelveLoc + urban + old + factor(years) + relevel(US, 'Yes') + cut(Age, 3)"
    fit = lm(
        f"Sales ~ {right} + I(Income > 50) + floor(CompPrice / 9) + I(1 * (Population > 99))",
        STORES,
    )
    effects = avg_slopes(fit)
    assert effects.estimate.index.tolist() == coef(fit).index[1:].tolist()
    np.testing.assert_allclose(effects.estimate, coef(fit)[1:], 1e-8)
    np.testing.assert_allclose(effects.se, np.sqrt(np.diag(vcov(fit)))[1:], 1e-8)


def test_a_step_is_held_still_while_its_variable_moves():
    fit = lm("Sales ~ Age * I(Age > 55) + pmax(Price - 100, 0)", STORES)
    _, slope, jump, hinge, turn = coef(fit)
    want = {
        "Age": slope + turn * STORES.old.mean(),
        "I(Age > 55)TRUE": jump + turn * STORES.Age.mean(),
        "Price": hinge * np.heaviside(STORES.Price - 100, 0.5).mean(),
    }
    assert avg_slopes(fit).estimate.to_dict() == pytest.approx(want, rel=1e-7)
    assert avg_slopes(fit, "Age").estimate.index.tolist() == list(want)[:2]


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1, 0), (1e9, 0), (1, 1000)])
def test_slopes_near_a_boundary_and_on_any_scale(scale, shift):
    gap = scale * np.geomspace(1e-12 if shift == 0 else 1e-3, 1, len(STORES))
    data = STORES.assign(x=gap + shift)
    fit = lm(f"Sales ~ log(x - {shift}) + x", data)
    want = np.mean(coef(fit).iloc[1] / gap) + coef(fit).iloc[2]
    np.testing.assert_allclose(avg_slopes(fit).estimate, want, 1e-6)


def test_one_wild_value_does_not_lengthen_the_step():
    data = STORES.assign(x=STORES.Sales.mask(STORES.index == 0, 1e9), w=STORES.index > 0)
    fit = glm("US ~ x", data, "binomial", weights="w")
    p = predict(fit, type="response")
    want = np.mean(p * (1 - p)) * coef(fit)["x"]
    np.testing.assert_allclose(avg_slopes(fit).estimate, want, 1e-7)


def test_each_lag_is_a_variable_of_its_own():
    fit = lm("Sales ~ Price + L(Price, 1:2)", STORES)
    effects = avg_slopes(fit).estimate
    assert effects.index.tolist() == ["Price", "L(Price, 1)", "L(Price, 2)"]
    np.testing.assert_allclose(effects, coef(fit)[1:], 1e-8)


@pytest.mark.parametrize("at", [None, "mean", STORES.head(9)])
def test_absorbed_effects_give_the_slopes_of_dummies(at):
    absorbed = avg_slopes(feols("Sales ~ log(Price) * US | years", STORES), at=at)
    dummies = lm("Sales ~ log(Price) * US + factor(years)", STORES)
    want = avg_slopes(dummies, ["Price", "US"], at=at)
    pd.testing.assert_frame_equal(absorbed.to_frame(), want.to_frame())


def test_only_the_rows_fitted_are_averaged():
    data = STORES.assign(Price=STORES.Price.mask(STORES.index % 9 == 0)).set_axis(STORES.index // 2)
    formula = "US ~ log(Price) * ShelveLoc"
    part = avg_slopes(glm(formula, data, "binomial", subset="ShelveLoc != 'Bad'"), wts="share")
    clean = data.dropna().query("ShelveLoc != 'Bad'").reset_index(drop=True)
    whole = avg_slopes(glm(formula, clean, "binomial"), wts=clean.share)
    pd.testing.assert_frame_equal(part.to_frame(), whole.to_frame())


def test_a_list_of_values_gives_an_effect_at_each():
    fit = lm("Sales ~ Age + I(Age^2) + US", STORES)
    effects = avg_slopes(fit, "Age", at={"Age": [60, 30]}).estimate
    for age in (30, 60):
        assert effects[age, "Age"] == pytest.approx(coef(fit).iloc[1:3] @ np.array([1, 2 * age]))


def test_every_way_to_give_a_covariance():
    want = avg_slopes(PROBIT, "Price", type="HC1", cluster="Education").se
    for options in (
        {"vcov": "HC1", "cluster": "Education"},
        {"vcov": vcov(PROBIT, "HC1", "Education")},
        {"vcov": vcov, "type": "HC1", "cluster": "Education"},
        {"vcov": lambda fit, by: vcov(fit, "HC1", by), "by": "Education"},
    ):
        pd.testing.assert_series_equal(avg_slopes(PROBIT, "Price", **options).se, want)
    assert abs(want / avg_slopes(PROBIT, "Price").se - 1).item() > 0.01


def test_other_libraries_models():
    ours = avg_slopes(multinom(CLASSES, STORES))
    theirs = avg_slopes(estimator(CLASSES, STORES, sm.MNLogit))
    pd.testing.assert_frame_equal(theirs.to_frame(), ours.to_frame(), rtol=1e-4)
    model = LogisticRegression(C=1e12, solver="newton-cg", tol=1e-9)
    scikit = avg_slopes(estimator(CLASSES, STORES, model))
    pd.testing.assert_series_equal(scikit.estimate, ours.estimate, rtol=1e-4)
    assert scikit.se.isna().all() and "use boot_fit" in str(scikit)


def test_an_effect_that_collinearity_leaves_open_is_missing():
    data = STORES.assign(months=12 * STORES.Age)
    effects = avg_slopes(lm("Sales ~ Age + months + Price", data))
    assert effects.estimate.isna().tolist() == effects.se.isna().tolist() == [True, True, False]
    twice = avg_slopes(lm("Sales ~ Age + I(12 * Age)", data)).estimate
    np.testing.assert_allclose(twice, coef(lm("Sales ~ Age", data))["Age"])


def test_as_a_statistic_it_equals_a_loop_of_fresh_fits():
    formula = "US ~ Price * urban + log(Income)"
    b = boot_fit(glm(formula, STORES, "binomial"), 4, statistic=avg_slopes, seed=1)
    fits = [glm(formula, STORES.iloc[rows], "binomial") for rows in boot_array(b, indices=True)]
    assert b.t0.index.tolist() == ["Price", "urban", "Income"]
    np.testing.assert_allclose(b.t, [avg_slopes(fit).estimate for fit in fits], 1e-5)


@pytest.mark.parametrize("wts", [True, "copies"])
def test_a_tables_counts_weigh_once_in_a_bootstrap_of_its_cases(wts):
    fit = polr(ORDERED, STORES, "copies")
    b = boot_fit(fit, 2, statistic=lambda refit: avg_slopes(refit, wts=wts), seed=1)
    np.testing.assert_allclose(b.t0, avg_slopes(fit, wts=True).estimate, 1e-7)


def test_a_resample_that_lacks_the_first_level_shifts_no_contrast():
    fit = lm("Sales ~ g + Price", STORES.assign(g=["a"] + ["b", "c", "c"] * 133))
    with pytest.warns(FormulaCVWarning, match="failed"):
        b = boot_fit(fit, 12, statistic=avg_slopes, seed=1)
    lacks = boot_array(b)[:, 0] == 0
    assert (np.isnan(b.t) == np.outer(lacks, [True, True, False])).all()


def test_the_result():
    effects = pickle.loads(pickle.dumps(avg_slopes(PROBIT, ["Price", "old"], conf_level=0.9)))
    assert "oldTRUE  TRUE - FALSE" in str(effects) and "<table" in effects._repr_html_()
    np.testing.assert_allclose(confint(effects)["95 %"], effects.estimate + 1.6448536 * effects.se)
    np.testing.assert_allclose(effects.statistic, coef(effects) / effects.se)
    assert effects.p_value["Price"] < 1e-10 < effects.p_value["oldTRUE"]
    assert [tick.get_text() for tick in plot(effects).get_yticklabels()] == ["Price", "oldTRUE"]


def centred(x):
    return x - x.mean()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: avg_slopes(PROBIT, "price"), "Did you mean 'Price'"),
        (lambda: avg_slopes(PROBIT, {"Price": 1}), "Values go in at="),
        (lambda: avg_slopes(PROBIT, newdata="mean"), "Write at="),
        (lambda: avg_slopes(PROBIT, at="median"), "must be one of 'mean'"),
        (lambda: avg_slopes(PROBIT, at={"Sales": 1}), "does not read"),
        (lambda: avg_slopes(PROBIT, at={"ShelveLoc": "Top"}), "the level 'Top'"),
        (lambda: avg_slopes(PROBIT, at={"Income": -1}), "undefined"),
        (lambda: avg_slopes(PROBIT, at={"Age": []}), "0 combinations"),
        (lambda: avg_slopes(PROBIT, wts=-STORES.Age), "none negative"),
        (lambda: avg_slopes(lm("Sales ~ 1", STORES)), "no variable"),
        (lambda: avg_slopes(lm("Sales ~ sqrt(visits)", STORES)), "no slope where visits is 0"),
        (lambda: avg_slopes(lm("Sales ~ I(Age * (Age > 55))", STORES)), "where Age is 55"),
        (lambda: avg_slopes(lm("Sales ~ centred(Age)", STORES)), "centred"),
        (lambda: avg_slopes(glmnet("Sales ~ Age + Price", STORES)), "several models"),
        (lambda: avg_slopes(estimator("US ~ Age", STORES, LinearSVC(dual=False))), "no probab"),
        (lambda: avg_slopes(estimator("Sales ~ Age", STORES, DecisionTreeRegressor())), "steps"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()
