"""statsmodels' classes behind our formulas, and our fits as statsmodels' results."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel

from formulacv import (
    AIC,
    FormulaCVError,
    anova,
    boot_array,
    boot_fit,
    coef,
    cv,
    estimator,
    glm,
    lm,
    load_data,
    rq,
    summary,
    vcov,
)

Auto = load_data("Auto").assign(tons=lambda d: d.weight / 2000, good=lambda d: 1 * (d.mpg > 23))
FOLD = np.arange(392) % 3

pytestmark = pytest.mark.filterwarnings("ignore:.*(converge|iterations|boundary|domain)")


@pytest.mark.parametrize(
    ("response", "kind", "keywords", "options"),
    [
        ("mpg", sm.RLM, {"M": sm.robust.norms.TukeyBiweight()}, {}),
        ("mpg", sm.QuantReg, {}, {"q": 0.8}),
        ("mpg", sm.GLM, {"family": sm.families.Gamma(sm.families.links.Log())}, {}),
        ("good", sm.Probit, {}, {}),
        ("horsepower", sm.Poisson, {}, {}),
        ("mpg", sm.MixedLM, {"groups": "year"}, {}),
    ],
)
def test_each_fold_and_resample_is_statsmodels_own_fit(response, kind, keywords, options):
    formula = f"{response} ~ center(tons) + acceleration"

    def by_hand(data):
        return kind.from_formula(formula, data, **keywords).fit(**options)

    fit = estimator(formula, Auto, partial(kind, **keywords), fit_options=options)
    want = pd.concat(by_hand(Auto[k != FOLD]).predict(Auto[k == FOLD]) for k in range(3))
    np.testing.assert_allclose(cv(fit, folds=FOLD).predictions, want.sort_index(), rtol=1e-4)
    b = boot_fit(fit, 2, seed=1)
    for t, rows in zip(b.t, boot_array(b, indices=True)):
        resample = Auto.iloc[rows].reset_index(drop=True)
        np.testing.assert_allclose(t[1:], by_hand(resample).params.iloc[1:], rtol=1e-3)


@pytest.mark.parametrize("kind", [sm.MNLogit, OrderedModel])
def test_classes_keep_their_labels(kind):
    data = Auto.assign(size=pd.cut(Auto.mpg, [0, 18, 28, 99], labels=["poor", "fair", "good"]))
    fit = estimator("size ~ tons", data, kind, fit_options={"method": "bfgs"})
    result = cv(fit, folds=FOLD)
    assert list(result.probabilities) == ["poor", "fair", "good"] and result.error < 0.3
    np.testing.assert_allclose(fit.predict(data.head(), "prob"), fit.model.predict(data.head()))


def test_weights_offsets_and_aliased_columns_are_rs():
    formula = "cylinders ~ tons + I(2 * tons) + offset(log(year))"
    theirs = estimator(
        formula, Auto, partial(sm.GLM, family=sm.families.Poisson()), weights="origin"
    )
    ours = glm(formula, Auto, "poisson", weights="origin")
    np.testing.assert_allclose(coef(theirs), coef(ours), rtol=1e-6)
    assert cv(theirs, folds=FOLD).error == pytest.approx(cv(ours, folds=FOLD).error)


def test_a_vector_in_a_partial_follows_its_rows():
    fit = estimator("mpg ~ tons", Auto, partial(sm.WLS, weights=Auto.origin))
    want = boot_fit(lm("mpg ~ tons", Auto, weights="origin"), 3, seed=1)
    np.testing.assert_allclose(boot_fit(fit, 3, seed=1).t, want.t)


def test_quantreg_is_judged_by_its_check_loss():
    theirs = cv(estimator("mpg ~ tons", Auto, sm.QuantReg, fit_options={"q": 0.8}), folds=FOLD)
    assert theirs.error == pytest.approx(
        cv(rq("mpg ~ tons", Auto, 0.8), folds=FOLD).error, rel=1e-3
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": sm.RLM, "weights": "year"}, "takes no weights"),
        ({"model": partial(sm.Poisson, exposure=Auto.year)}, "offset"),
        ({"model": sm.OLS, "fit_options": {"cov_kwds": {"groups": Auto.year}}}, "cluster="),
        ({"model": sm.OLS(Auto.mpg, Auto.tons)}, "as its class"),
    ],
)
def test_what_could_not_follow_the_rows_is_refused(options, message):
    with pytest.raises(FormulaCVError, match=message):
        estimator("mpg ~ tons", Auto, **options)


@pytest.mark.parametrize(
    "right", ["poly(horsepower, 2) + factor(origin)", "tons + cbind(year, tons)"]
)
@pytest.mark.parametrize("family", ["gaussian", "Gamma"])
def test_to_statsmodels_reads_new_data_by_name(right, family):
    fit = (
        lm(f"mpg ~ {right}", Auto) if family == "gaussian" else glm(f"mpg ~ {right}", Auto, family)
    )
    new, theirs = Auto.iloc[[7, 300, 20], ::-1], fit.to_statsmodels()
    for each in (theirs, pickle.loads(pickle.dumps(theirs))):
        pd.testing.assert_series_equal(each.predict(new), fit.predict(new, "response"), rtol=1e-5)


def test_anova_lm_knows_the_terms():
    fit = lm("mpg ~ tons * factor(origin)", Auto)
    table = sm.stats.anova_lm(fit.to_statsmodels())
    assert list(table.index[:3]) == ["tons", "factor(origin)", "tons:factor(origin)"]
    np.testing.assert_allclose(table.F, anova(fit)["F value"])
    theirs = sm.stats.anova_lm(smf.ols("mpg ~ tons * C(origin)", Auto).fit(), typ=2)
    np.testing.assert_allclose(
        sorted(sm.stats.anova_lm(fit.to_statsmodels(), typ=2).sum_sq), sorted(theirs.sum_sq)
    )


def test_each_drawn_copy_of_a_cluster_is_a_group_unless_groups_cross_clusters():
    data = Auto.iloc[::4].assign(firm=np.arange(98) // 7, month=np.arange(98) % 7)
    for groups, count in [("firm", 14), ("month", 7)]:
        fit = estimator("mpg ~ tons", data, partial(sm.GEE, groups=groups))
        b = boot_fit(fit, 5, cluster="firm", statistic=lambda f: f.model.model.num_group, seed=1)
        assert (b.t == count).all()


def test_refits_leave_the_fits_own_objects_alone():
    model = partial(sm.GEE, groups="year", cov_struct=sm.cov_struct.Exchangeable())
    fit = estimator("mpg ~ tons", Auto.iloc[::4], model)
    before = fit.model.cov_struct.dep_params
    boot_fit(fit, 2, seed=1)
    assert fit.model.cov_struct.dep_params == before


def test_statsmodels_printouts_name_the_classes():
    fit = estimator("origin ~ mpg", Auto, sm.MNLogit)
    assert "origin=3" in str(summary(fit)) and "origin=1" not in str(summary(fit))
    assert set(vcov(fit).index.get_level_values(0)) == {"2", "3"}
    assert list(coef(estimator("origin ~ mpg", Auto, OrderedModel)).index) == ["mpg", "1/2", "2/3"]


def test_a_likelihood_gives_rs_criteria_and_tests():
    assert AIC(estimator("mpg ~ tons", Auto, sm.OLS)) == pytest.approx(AIC(lm("mpg ~ tons", Auto)))
    formulas = "good ~ tons", "good ~ tons + acceleration"
    ours = anova(*(estimator(formula, Auto, sm.Logit) for formula in formulas))
    as_glm = anova(*(glm(formula, Auto, "binomial") for formula in formulas))
    np.testing.assert_allclose(ours["Pr(>Chi)"], as_glm["Pr(>Chi)"], rtol=1e-6)
    with pytest.raises(FormulaCVError, match="chi-squared"):
        anova(rq("mpg ~ 1", Auto), rq("mpg ~ tons", Auto))


def test_a_class_that_predicts_no_response_still_has_a_bootstrap():
    fit = estimator("mpg ~ tons", Auto, partial(sm.PHReg, status="good"))
    want = sm.PHReg(Auto.mpg, Auto[["tons"]], status=Auto.good).fit().params
    np.testing.assert_allclose(boot_fit(fit, 3, seed=1).t0, want)
    with pytest.raises(FormulaCVError, match="boot_fit"):
        cv(fit)


def test_time_series_classes_and_gaps_in_groups_are_refused():
    with pytest.raises(FormulaCVError, match="tsboot"):
        estimator("mpg ~ tons", Auto, sm.RecursiveLS)
    gappy = Auto.assign(year=Auto.year.where(Auto.mpg > 10))
    with pytest.raises(FormulaCVError, match="groups has no value"):
        estimator("mpg ~ tons", gappy, partial(sm.MixedLM, groups="year"))
