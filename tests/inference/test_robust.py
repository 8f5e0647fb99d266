"""vcovHC, vcovCL and NeweyWest, and the argument vcov=."""

import numpy as np
import pandas as pd
import pytest
from auto_fits import FITS, D, F
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    FormulaCVWarning,
    NeweyWest,
    boot_fit,
    coeftest,
    confint,
    lm,
    predict,
    rq,
    summary,
    tsboot,
    vcov,
    vcovCL,
    vcovHC,
)
from formulacv.models.linear.model import LinearModel

R, FIT = recorded("inference"), FITS["lm"]
# Two ways of clustering so few groups can give a negative variance.
pytestmark = pytest.mark.filterwarnings("ignore:clustering in several ways")


def check(matrix, want):
    assert_equals_r(matrix.iloc[1, 1:], want, rtol=1e-7, atol=0)


@pytest.mark.parametrize("name", FITS)
def test_they_equal_sandwich(name):
    fit, r = FITS[name], R[name]
    for kind, want in r["HC"].items():
        check(vcovHC(fit, kind), want)
    for kind, want in r["two_ways"].items():
        check(vcovCL(fit, "~year + cylinders", kind), want)
        check(
            vcovCL(fit, ["year", "cylinders"], kind, cadjust=False, multi0=True), r["multi0"][kind]
        )
        check(vcovCL(fit, type=kind), r["by_row"][kind])
    check(vcovCL(fit, "~year"), r["one_way"])
    options = [
        {},
        {"prewhite": False},
        {"lag": 2.5, "prewhite": 2, "adjust": True},
        {"order_by": "acceleration"},
        {"lag": 500, "prewhite": False},
    ]
    for given, want in zip(options, r["NeweyWest"], strict=True):
        check(NeweyWest(fit, **given), want)


def test_vcov_has_the_same_kinds():
    check(vcovHC(FIT), R["lm"]["HC"]["HC3"])
    check(vcov(FIT, "HC4"), R["lm"]["HC"]["HC4"])
    ways = D[["year", "cylinders"]]
    for cluster in (list(ways), ways, ways.to_numpy(), (D.year, "cylinders"), dict(ways)):
        check(vcov(FIT, cluster=cluster), R["lm"]["two_ways"]["HC1"])
    assert "13 and 5 clusters; tests on 4 degrees" in str(summary(FIT, cluster=ways))


def test_a_negative_variance_is_named_and_can_be_fixed():
    assert_equals_r(vcovCL(FIT, "~year + origin", fix=True), R["fixed"], rtol=1e-7)
    with pytest.warns(FormulaCVWarning, match="fix=True"):
        table = coeftest(lm("mpg ~ weight + year + origin", D), cluster=["year", "origin"])
    assert table.se.isna().any()


@pytest.mark.parametrize(
    "make", [vcovHC, lambda f: vcovHC(f, "const"), lambda f: vcovCL(f, "~year + name"), NeweyWest]
)
def test_aliased_columns_and_rows_of_no_weight_change_nothing(make):
    data = D.assign(w=D.w * (D.index % 5 > 0))
    got = make(lm("mpg ~ weight + I(2 * weight) + year", data, weights="w"))
    want = make(lm(F, data[data.w > 0], weights="w"))
    np.testing.assert_allclose(got.loc[want.index, want.index], want, rtol=1e-8)
    assert got["I(2 * weight)"].isna().all()


def test_prewhitening_keeps_its_digits_far_from_zero():
    far = NeweyWest(lm("mpg ~ weight + I(year + 1e5)", D), lag=3)
    np.testing.assert_allclose(far.iloc[1:, 1:], NeweyWest(FIT, lag=3).iloc[1:, 1:], rtol=1e-6)


def test_a_function_gets_further_keywords_in_every_call():
    matrix, new = NeweyWest(FIT, lag=4), D.head(2)
    for call in (
        lambda **given: summary(FIT, **given).coefficients,
        lambda **given: confint(FIT, **given),
        lambda **given: coeftest(FIT, **given).to_frame(),
        lambda **given: predict(FIT, new, interval="confidence", **given),
    ):
        pd.testing.assert_frame_equal(call(vcov=NeweyWest, lag=4), call(vcov=matrix))
        assert not call(vcov=matrix).equals(call())
    assert "Newey-West, lag 4, prewhitened" in str(summary(FIT, vcov=NeweyWest, lag=4))
    np.testing.assert_allclose(confint(FIT, type="const", vcov=vcovHC), confint(FIT))


def test_a_bootstrap_is_a_covariance():
    b = boot_fit(FIT, 20, seed=1)
    np.testing.assert_allclose(summary(FIT, vcov=b).coefficients["Std. Error"], b.se)
    np.testing.assert_allclose(coeftest(FIT, boot_fit, R=20, seed=1).se, b.se)


def test_a_model_may_have_its_own_vcovHC():
    class Own(LinearModel):
        def vcovHC(self, type="HC0", times=1):
            return times * self.vcov(type)

    own = Own(*(getattr(FIT, name) for name in FIT.__dataclass_fields__))
    check(vcovHC(own), R["lm"]["HC"]["HC"])
    np.testing.assert_allclose(coeftest(own, vcovHC, times=4).se, 2 * coeftest(FIT, type="HC0").se)


def test_newey_west_without_lags_is_whites_for_any_model():
    fit = rq(F, D)
    np.testing.assert_allclose(NeweyWest(fit, 0, prewhite=False), vcovHC(fit, "HC0"), rtol=1e-7)


def test_rows_out_of_time_order_are_refused_until_they_are_ordered():
    series = D[["mpg", "weight"]]
    want, order = NeweyWest(lm("mpg ~ weight", series)), np.random.default_rng(1).permutation(392)
    days = pd.date_range("2020-01-01", periods=392)
    for data, message in (
        (series.assign(when=days), "order_by='when'"),
        (series.set_axis(days), "order_by=data.index"),
        (series, "shuffled"),
    ):
        with pytest.raises(FormulaCVError, match=message):
            NeweyWest(lm("mpg ~ weight", data, subset=order))
        with pytest.raises(FormulaCVError, match=message):
            NeweyWest(fit := lm("mpg ~ weight", mixed := data.iloc[order]))
        np.testing.assert_allclose(NeweyWest(fit, order_by=mixed.get("when", mixed.index)), want)
    # Rows that were sorted keep their old labels.
    relabelled = series.assign(t=np.arange(392)).set_axis(order)
    np.testing.assert_allclose(NeweyWest(lm("mpg ~ weight", relabelled)), want)


def test_a_panel_is_no_series_but_one_of_its_units_is():
    panel = D.head(60).assign(firm=np.arange(60) % 3, year=np.arange(60) // 3)
    with pytest.raises(FormulaCVError, match="Cluster by 'firm'"):
        NeweyWest(lm(F, panel))
    one = NeweyWest(lm(F, panel.sort_values(["firm", "year"]), subset="firm == 1"))
    np.testing.assert_allclose(one, NeweyWest(lm(F, panel[panel.firm == 1])))


def test_blocks_of_a_series_may_be_out_of_order():
    b = tsboot(D, lambda d: NeweyWest(lm(F, d), 2).iloc[1, 1], 3, l=20, seed=1)
    assert (b.t > 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vcovHC(D), "takes a fitted model"),
        (lambda: vcovHC(FIT, "HAC"), "NeweyWest"),
        (lambda: vcovCL(FIT, "year", "HC4"), "type must be one of"),
        (lambda: vcovCL(FIT, D), "10 columns"),
        (lambda: NeweyWest(FIT, -1), "lag must be"),
        (lambda: NeweyWest(FIT, prewhite=200), "prewhite=False"),
        (lambda: NeweyWest(FIT, order_by="name"), "order is unknown"),
        (lambda: summary(FIT, vcovHC), "as vcov="),
        (lambda: summary(FIT, lag=4), r"summary\(\) has no argument lag="),
        (lambda: coeftest(FIT, vcov_=vcovHC, type="HC1"), "Did you mean 'vcov'"),
        (lambda: confint(FIT, conf=0.9), "Write level="),
        (lambda: predict(FIT, data=D), "Write newdata="),
        (lambda: predict(FIT, se_fit=True, vcov=vcovHC, type="HC1"), r"vcovHC\(fit, 'HC1'\)"),
        (lambda: summary(FIT, "HC1", vcov=vcovHC(FIT)), "leave out type="),
        (lambda: coeftest(lm("mpg ~ weight", D), vcovHC(FIT)), "another model"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()
