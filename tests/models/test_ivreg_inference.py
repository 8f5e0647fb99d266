"""The summary of ivreg, and its batched bootstrap."""

import pickle

import numpy as np
import pytest
from auto_fits import FITS, IV, D
from recorded import assert_equals_r, recorded

from formulacv import FormulaCVError, NeweyWest, boot_fit, ivreg, summary, vcovCL, vcovHC
from formulacv.models.instrumental.diagnostics import instrument_tests
from formulacv.models.instrumental.ivreg import InstrumentalModel
from formulacv.models.instrumental.two_stages import two_stages

R = recorded("inference")
TWO = ivreg("mpg ~ weight + horsepower + origin | cylinders + displacement + year + origin", D)


def test_the_summary_equals_aer():
    results = [
        summary(FITS["ivreg"]),
        summary(FITS["weighted_ivreg"]),
        summary(TWO),
        summary(TWO, "HC3"),
        summary(TWO, vcov=NeweyWest),
        summary(TWO, vcov=vcovHC(TWO)),
        summary(FITS["weighted_ivreg"], vcov=vcovCL, cluster="year"),
        summary(ivreg("mpg ~ weight | cylinders", D)),
    ]
    for s, want in zip(results, R["instruments"], strict=True):
        got = [*s.diagnostics.to_numpy().ravel(), s.r_squared, s.adj_r_squared, *s.waldtest]
        assert_equals_r(got, want, rtol=1e-6, atol=0)
    assert_equals_r(summary(TWO, df=np.inf).waldtest[:3], R["normal_wald"], atol=1e-300)


def test_the_printout_shows_the_diagnostics_when_asked_and_what_they_assume():
    assert "Sargan" not in str(summary(TWO))
    assert "Weak instruments (horsepower)" in str(summary(TWO, diagnostics=True))
    assert "they assume one variance" in str(summary(TWO, vcov=vcovHC(TWO), diagnostics=True))
    clustered = pickle.loads(pickle.dumps(summary(TWO, cluster="year"))).diagnostics
    assert clustered["df2"].tolist()[:3] == [12, 12, 12]
    with pytest.raises(FormulaCVError, match="auxiliary regression"):
        summary(TWO, vcov=boot_fit, R=9, seed=1).diagnostics  # noqa: B018


def test_a_regressor_is_exogenous_however_it_is_spelt_after_the_bar():
    left = "mpg ~ weight + year + I(year^2) | cylinders + displacement"
    want = summary(ivreg(f"{left} + year + I(year^2)", D)).diagnostics
    got = summary(ivreg(f"{left} + poly(year, 2) + I(2 * cylinders)", D)).diagnostics
    np.testing.assert_allclose(got, want, rtol=1e-7)


def test_endogenous_regressors_that_add_up_to_an_instrument_are_one_restriction():
    formula = "mpg ~ weight + I(year - weight) | cylinders + displacement + year"
    got, want = (summary(fit).diagnostics for fit in (ivreg(formula, D), FITS["ivreg"]))
    np.testing.assert_allclose(got.tail(2), want.tail(2), rtol=1e-7)


def test_a_large_effect_costs_the_other_coefficients_no_digits():
    right = "weight + I(year + 1900) + I((year + 1900)^2) | . - weight + cylinders"
    plain, large = (ivreg(f"I(mpg + {size} * weight) ~ {right}", D).params for size in (0, 1e5))
    np.testing.assert_allclose(large, plain + [0, 1e5, 0, 0], rtol=1e-8)


def test_absorbed_effects_count_as_their_dummies_would():
    columns = D[["mpg", "weight", "cylinders", "displacement"]]
    y, x, *z = (columns - columns.groupby(D.origin.astype(int)).transform("mean")).to_numpy().T
    swept = two_stages(y, x[:, None], np.transpose(z), None, ["weight"], absorbed=3)
    dummies = ivreg("mpg ~ weight + origin | cylinders + displacement + origin", D)
    np.testing.assert_allclose(instrument_tests(swept), summary(dummies).diagnostics, rtol=1e-7)
    assert swept.df_residual == dummies.df_residual


@pytest.mark.filterwarnings("ignore::formulacv.FormulaCVWarning")
@pytest.mark.parametrize("options", [{"se_type": "const"}, {}, {"cluster": "year"}], ids=str)
@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        (IV, None),
        ("mpg ~ weight + horsepower + offset(year) | cylinders + year + origin", "w * (year > 70)"),
        ("mpg ~ weight + I(2 * weight) + year | cylinders + I(cylinders + 1) + year", None),
        ("mpg ~ weight + rare | cylinders + rare", None),
        ("mpg ~ weight | cylinders + rare", None),
        ("mpg ~ weight | rare", None),
        ("mpg ~ I(weight + 1e4) | sin(100 * displacement)", None),
    ],
)
def test_the_shortcut_equals_the_refit(formula, weights, options, monkeypatch):
    fit = ivreg(formula, D.assign(rare=D.index == 200).iloc[::2], weights=weights)
    assert fit.bootstrap_shortcut(None) is not None
    quick = boot_fit(fit, 15, seed=1, **options)
    got = quick.t, quick.t_se
    monkeypatch.setattr(InstrumentalModel, "bootstrap_shortcut", lambda *_: None)
    plain = boot_fit(fit, 15, seed=1, **options)
    np.testing.assert_allclose(got, (plain.t, plain.t_se), rtol=1e-7)


def test_sound_replicates_need_no_refit_and_are_whole_models(monkeypatch):
    fit = FITS["ivreg"]
    monkeypatch.setattr(InstrumentalModel, "refit", None)
    errors = boot_fit(fit, 9, se_type="const", seed=1).t_se
    got = boot_fit(fit, 9, statistic=lambda f: summary(f).coefficients["Std. Error"], seed=1).t
    np.testing.assert_allclose(got, errors)
