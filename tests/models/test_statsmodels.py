"""statsmodels' results and families as input, and as output."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from recorded import assert_equals_r, recorded

from formulacv import FormulaCVError, cv_glm, glm, lm, load_data

AUTO = load_data("Auto").assign(
    thrifty=lambda d: (d.mpg > 23).astype(int),
    kind=lambda d: np.where(d.mpg > 23, "thrifty", "greedy"),
    gappy=lambda d: d.weight.where(d.index % 9 > 0),
)
BINOMIAL = sm.families.Binomial


@pytest.mark.parametrize(
    ("theirs", "formula", "options"),
    [
        (lambda f: smf.ols(f, AUTO).fit(), "mpg ~ np.log(weight) + C(origin)", {}),
        (lambda f: smf.wls(f, AUTO, weights=AUTO.year).fit(), "mpg ~ gappy", {"weights": "year"}),
        (lambda f: smf.logit(f, AUTO).fit(disp=0), "thrifty ~ weight", {"family": "binomial"}),
        (
            lambda f: smf.probit(f, AUTO).fit(disp=0),
            "thrifty ~ year",
            {"family": "binomial", "link": "probit"},
        ),
        (
            lambda f: smf.poisson(f, AUTO, exposure=AUTO.year).fit(disp=0),
            "cylinders ~ acceleration",
            {"family": "poisson", "offset": np.log(AUTO.year)},
        ),
        (
            lambda f: smf.glm(f, AUTO, family=BINOMIAL()).fit(),
            "kind ~ year",
            {"family": "binomial"},
        ),
        (
            lambda f: smf.glm("origin + cylinders ~ year", AUTO, family=BINOMIAL()).fit(),
            "cbind(origin, cylinders) ~ year",
            {"family": "binomial"},
        ),
    ],
)
def test_a_result_is_cross_validated_as_our_own_model(theirs, formula, options):
    want = cv_glm(formula, AUTO, K=4, seed=1, **options).delta
    np.testing.assert_allclose(cv_glm(AUTO, theirs(formula), K=4, seed=1).delta, want)


@pytest.mark.parametrize(
    "theirs",
    [
        lambda: smf.ols("mpg ~ I(cylinders^2)", AUTO),
        lambda: smf.ols("mpg ~ weight + year", AUTO, drop_cols=["year"]),
        lambda: smf.glm("kind ~ year", AUTO, family=BINOMIAL(sm.families.links.CLogLog())),
    ],
)
def test_a_formula_that_meant_something_else_there_is_refused(theirs):
    with pytest.raises(FormulaCVError, match="another meaning"):
        cv_glm(AUTO, theirs().fit(), K=4)


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (lambda: sm.OLS(AUTO.mpg, AUTO.weight).fit(), "statsmodels.formula.api"),
        (lambda: smf.rlm("mpg ~ weight", AUTO).fit(), "RLM cannot"),
        (lambda: smf.ols("mpg ~ weight", AUTO).fit_regularized(alpha=1), "glmnet"),
    ],
)
def test_a_result_that_cannot_be_refitted_is_refused(theirs, message):
    with pytest.raises(FormulaCVError, match=message):
        cv_glm(AUTO, theirs())


def test_a_family_that_r_has_only_in_mass():
    want = recorded("linear")["negative_binomial"]
    fit = glm("bikers ~ temp", load_data("Bikeshare"), sm.families.NegativeBinomial(alpha=0.5))
    assert_equals_r(fit.coef(), want["coef"])
    assert_equals_r(fit.deviance, want["deviance"])


@pytest.mark.parametrize(
    "ours",
    [
        lambda: lm("mpg ~ poly(gappy, 2) + year + I(2 * year)", AUTO),
        lambda: lm("mpg ~ weight", AUTO, weights=AUTO.origin - 1),
        lambda: lm("mpg ~ weight + offset(year)", AUTO),
        lambda: glm("kind ~ weight", AUTO, "binomial", "probit"),
        lambda: glm("cbind(origin, cylinders) ~ weight", AUTO, "binomial", weights="origin"),
        lambda: glm("cylinders ~ weight", AUTO, "quasipoisson", offset=np.log(AUTO.year)),
        lambda: glm("mpg ~ weight", AUTO, "Gamma", "log", weights="origin"),
        lambda: glm("mpg ~ weight", AUTO, "inverse_gaussian", "log"),
    ],
)
def test_to_statsmodels_is_the_same_model(ours):
    fit = ours()
    theirs, table = fit.to_statsmodels(), fit.summary().coefficients
    assert list(theirs.params.index) == list(table.index)
    assert theirs.df_resid == fit.df_residual
    # statsmodels iterates on from where R's rule stops.
    np.testing.assert_allclose(np.c_[theirs.params, theirs.bse], table.iloc[:, :2], rtol=1e-4)
    if fit.is_lm and fit.frame.offset is None or fit.family.name == "binomial":
        assert theirs.llf == pytest.approx(fit.logLik())
