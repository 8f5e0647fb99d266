import numpy as np
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    boot_fit,
    coef,
    cv,
    ivreg,
    lm,
    load_data,
    summary,
    update,
    vcov,
)

AUTO = load_data("Auto")
AUTO["gappy"] = AUTO.displacement.mask((AUTO.index + 1) % 7 == 0)
AUTO["w"] = 1 + AUTO.year % 3


def errors(fit, **options):
    return np.sqrt(np.diag(vcov(fit, **options)))


@pytest.mark.parametrize("r", recorded("contract")["ivreg"], ids=lambda r: r["formula"])
def test_it_equals_aer(r):
    fit = ivreg(r["formula"], AUTO, weights="w" if r["weighted"] else None)
    assert list(coef(fit).index) == r["names"] and fit.nobs == r["n"]
    assert_equals_r(summary(fit).coefficients, r["table"], rtol=1e-7)
    assert_equals_r(fit.sigma, r["sigma"])
    for kind, want in r["robust"].items():
        assert_equals_r(errors(fit, type=kind), want, rtol=1e-7)
    assert_equals_r(errors(fit, cluster="year"), r["clustered"], rtol=1e-7)
    assert_equals_r(fit.predict(AUTO.head().drop(columns="gappy")), r["predicted"])
    assert_equals_r(fit.residuals().head(6), r["residuals"])


def test_an_instrument_with_gaps_takes_its_rows_out_of_every_fold_and_resample():
    formula = "mpg ~ horsepower + factor(origin) | ns(gappy, 2) + factor(origin)"
    fit, clean = ivreg(formula, AUTO), ivreg(formula, AUTO.dropna())
    assert "56 incomplete left out" in str(fit)
    assert cv(fit, seed=1).error == pytest.approx(cv(clean, seed=1).error)
    np.testing.assert_allclose(boot_fit(fit, 9, seed=1).t, boot_fit(clean, 9, seed=1).t)


def test_the_instruments_are_learned_in_each_fold():
    formula, fold = "mpg ~ horsepower | cut(weight, 4)", np.arange(392) % 3
    by_hand = [ivreg(formula, AUTO[fold != k]).predict(AUTO[fold == k]) for k in range(3)]
    got = cv(ivreg(formula, AUTO), folds=fold).predictions
    for part in by_hand:
        np.testing.assert_allclose(got[part.index], part)


def test_update_changes_each_part():
    fit = ivreg("mpg ~ horsepower | cylinders", AUTO)
    assert (
        update(fit, ". ~ . + year | . + year").formula
        == "mpg ~ horsepower + year | cylinders + year"
    )
    assert update(fit, "log(.) ~ .").formula == "log(mpg) ~ horsepower | cylinders"


def test_regressors_that_instrument_themselves_give_least_squares():
    right = "weight + I(2 * weight) + offset(year)"
    fit, plain = ivreg(f"mpg ~ {right} | weight", AUTO), lm(f"mpg ~ {right}", AUTO)
    np.testing.assert_allclose(summary(fit).to_frame(), summary(plain).to_frame(), atol=1e-12)
    new = AUTO.head()
    np.testing.assert_allclose(*(f.predict(new, interval="confidence") for f in (fit, plain)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ivreg("mpg ~ weight", AUTO), r"regressors \| instruments"),
        (lambda: ivreg("mpg ~ weight + year | cylinders", AUTO), "do not identify 'year'"),
        (lambda: ivreg("mpg ~ weight | I(0 * year + 1)", AUTO), "do not identify 'weight'"),
        (lambda: lm("mpg ~ weight | year", AUTO), "use ivreg"),
        (lambda: boot_fit(ivreg("mpg ~ weight | year", AUTO), 9, "residual"), "pairs"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()


def test_an_offset_is_no_instrument():
    data = load_data("Auto")
    with pytest.raises(FormulaCVError, match="before the bar"):
        ivreg("mpg ~ weight | cylinders + offset(year)", data)
    dotted = ivreg("mpg ~ weight + offset(year) | . - weight + cylinders", data)
    np.testing.assert_allclose(
        coef(dotted), coef(ivreg("I(mpg - year) ~ weight | cylinders", data))
    )
