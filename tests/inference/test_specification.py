"""bptest, bgtest, dwtest, resettest and vif."""

from functools import partial

import numpy as np
import pytest
from auto_fits import FITS, WITH_A_FACTOR, D, F
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    FormulaCVWarning,
    bgtest,
    bptest,
    dwtest,
    lm,
    resettest,
    vcovHC,
    vif,
)
from formulacv.inference.durbin_watson import _chance_of_negative

R, FIT = recorded("inference"), FITS["lm"]
TESTS = [partial(bptest, studentize=False), bgtest, dwtest, resettest]


def test_they_equal_lmtest():
    f, short = WITH_A_FACTOR, lm("mpg ~ weight", D.head(40))
    results = [
        bptest(f),
        bptest(f, studentize=False),
        bptest(f, "~ fitted(f) + I(fitted(f)^2)"),
        bptest(f, "~ year * origin", data=D),
        bgtest(f),
        bgtest(f, 3, type="F"),
        bgtest(f, 2, fill=None),
        bgtest(f, 2, type="F", fill=np.nan),
        bgtest(f, order_by="~acceleration"),
        resettest(f),
        resettest(f, 3),
        resettest(f, 2, "regressor"),
        resettest(f, 3, "princomp"),
        dwtest(f),
        dwtest(f, D.acceleration, "two.sided"),
        dwtest(short),
        dwtest(short, "acceleration", "less"),
        dwtest(short, exact=False),
    ]
    for got, want in zip(results, R["tests"], strict=True):
        assert_equals_r(got.to_frame(), want, rtol=1e-7, atol=0)
    robust = resettest(f, vcov=vcovHC)
    assert_equals_r([robust.statistic, robust.p_value], R["robust_reset"], atol=0)


def test_a_weighted_fit_is_tested_with_its_weights_whatever_their_scale():
    for fit in (FITS["weighted"], lm(F, D, weights=100 * D.w)):
        assert_equals_r([test(fit).statistic for test in TESTS], R["weighted_tests"])
    assert "weighted residuals" in str(bptest(FITS["weighted"]))


@pytest.mark.parametrize("test", TESTS)
def test_what_does_not_change_the_model_does_not_change_its_test(test):
    data = D.assign(w=1 * (D.index % 5 > 0))
    want = test(F, data=data[data.w > 0]).to_frame()
    for fit in (
        lm(F, data, weights="w"),
        lm(F, data.assign(mpg=D.mpg.where(data.w > 0))),
        lm(f"{F} + I(2 * year) + offset(year)", data, subset="w > 0"),
    ):
        np.testing.assert_allclose(test(fit).to_frame(), want, rtol=1e-7)


def test_the_variance_always_has_a_constant():
    fit = lm("mpg ~ 0 + weight + year", D)
    assert bptest(fit).df == 2
    assert bptest(fit).statistic == pytest.approx(bptest(fit, "~ weight + year").statistic)


def test_the_variance_may_depend_on_other_data_and_on_fitted_values_despite_gaps():
    data = D.assign(mpg=D.mpg.where(D.index % 7 > 0))
    fit, later = lm(F, data), data.assign(new=D.horsepower)
    want = bptest(lm(F, data.dropna()), "~ horsepower").statistic
    for other in (later, later.dropna(), later.iloc[::-1]):
        assert bptest(fit, "~ new", data=other).statistic == pytest.approx(want)
    want = bptest(fit, "~ u", data=data.assign(u=fit.fitted())).statistic
    assert bptest(fit, "~ fitted(fit)").statistic == pytest.approx(want)


@pytest.mark.parametrize(("m", "n", "f"), [(1, 1, 3), (2, 30, 0.5), (40, 50, 60), (90, 3, 1e4)])
def test_exact_tails_keep_their_digits(m, n, f):
    from scipy.stats import f as law

    weights = np.append(np.full(m, -1 / m), np.full(n, f / n))
    assert _chance_of_negative(weights) == pytest.approx(law.sf(f, m, n), rel=1e-9, abs=0)


def test_vif_equals_car():
    for name, fit in FITS.items():
        assert_equals_r(vif(fit), R[name]["vif"], rtol=1e-7)
    table = vif(WITH_A_FACTOR)
    assert_equals_r(table, R["gvif"])
    assert list(table.index) == ["weight", "log(horsepower)", "origin"]
    with pytest.warns(FormulaCVWarning, match="without an intercept"):
        vif(lm(f"{F} - 1", D))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        *[(partial(t, FITS[name]), "takes an lm") for t in TESTS for name in ("logit", "ivreg")],
        *[(partial(t, lm(F, D[::-1])), "order_by='year'") for t in (bgtest, dwtest)],
        (lambda: bptest(lm("I(2 * year) ~ year", D)), "perfect"),
        (lambda: bptest(lm("mpg ~ 1", D)), "varformula"),
        (lambda: bptest(FIT, "~ year", data=D.head()), "does not hold the rows"),
        (lambda: bptest(FIT, "~ z", data=D.assign(z=D.mpg.where(D.mpg > 20))), "gaps"),
        (lambda: bgtest(FIT, 389), "order must be"),
        (lambda: dwtest(lm("mpg ~ weight", D.head(3))), "two more rows"),
        (lambda: resettest(lm("mpg ~ origin", D)), "add nothing"),
        (lambda: resettest(FIT, vcov=vcovHC(FIT)), "must be a function"),
        (lambda: vif(lm("mpg ~ origin", D)), "two or more terms"),
        (lambda: vif(lm(f"{F} + I(2 * year)", D)), "infinite"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()
