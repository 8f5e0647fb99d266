"""glm_nb, multinom and polr."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from recorded import assert_equals_r, recorded
from stores import ORDERED, STORES

from formulacv import (
    AIC,
    BIC,
    ArgumentError,
    DataError,
    FitError,
    FitWarning,
    FormulaCVWarning,
    anova,
    boot_fit,
    coef,
    compare,
    confint,
    cv,
    estimator,
    fitted,
    glm,
    glm_nb,
    multinom,
    polr,
    predict,
    residuals,
    simulate,
    summary,
    update,
    vcov,
)
from formulacv.inference.coeftest import coeftest
from formulacv.inference.hypotheses import linearHypothesis, waldtest
from formulacv.inference.robust import vcovCL
from formulacv.models.likelihood.likelihoods import laws

R = recorded("likelihood")
COUNTS, CLASSES = "visits ~ Sales + dollars + Urban", "ShelveLoc ~ Sales + Income + US"
FITS = {
    "nb": lambda: glm_nb(COUNTS, STORES),
    "nb_weighted": lambda: glm_nb("visits ~ Sales + offset(log(Population))", STORES, "share"),
    "nb_sqrt": lambda: glm_nb("visits ~ Sales", STORES, link="sqrt"),
    "nb_identity": lambda: update(glm_nb("Population ~ Urban + Age", STORES), link="identity"),
    "multinom": lambda: multinom(CLASSES, STORES, trace=False),
    "multinom_counts": lambda: multinom(CLASSES, STORES, "copies"),
    "multinom_shares": lambda: multinom(CLASSES, STORES, "share", "Price > 90"),
    "multinom_two": lambda: multinom("US ~ Sales + offset(log(Price))", STORES),
    "polr_counts": lambda: polr(ORDERED, STORES, "copies", Hess=True),
    "polr_offset": lambda: polr(f"{ORDERED} + offset(Age / 50)", STORES, subset="Price > 90"),
    **{
        f"polr_{method}": lambda method=method: polr(ORDERED, STORES, method=method)
        for method in ("logistic", "probit", "loglog", "cloglog")
    },
}
both = pytest.mark.parametrize("fitter", [multinom, polr])


def errors(fit, **options):
    return np.sqrt(np.diag(vcov(fit, **options)))


@pytest.mark.parametrize("name", FITS)
def test_fits_equal_r(name):
    fit, want = FITS[name](), R[name]
    assert list(vcov(fit).index) == want["names"]
    # R stops a little short of the optimum, and its polr has a Hessian by finite differences.
    assert_equals_r((fit.coefficients - want["estimates"]) / want["se"], 0 * fit.params, atol=1e-4)
    assert_equals_r(errors(fit), want["se"], 1e-4 if name.startswith("polr") else 1e-5)
    assert_equals_r([fit.deviance, AIC(fit), BIC(fit)], want["criteria"], 1e-6)
    if "theta" in want:
        assert_equals_r(fit.theta, want["theta"][0], 1e-5)
        # R takes the curvature one step before its last theta.
        assert_equals_r(fit.SE_theta, want["theta"][1], 1e-3)
    if "HC0" in want:
        assert_equals_r(errors(fit, type="HC0"), want["HC0"], 1e-4)
        assert_equals_r(errors(fit, cluster="Education"), want["clustered"], 1e-4)


@pytest.mark.parametrize("name", ["nb_weighted", "multinom_shares", "multinom_two", "polr_offset"])
def test_a_rows_influence_is_how_its_weight_moves_the_estimates(name):
    fit = FITS[name]()
    np.testing.assert_allclose(fit.influence().sum(axis=0) / errors(fit), 0, atol=1e-6)
    if name.startswith("nb"):  # its influence, like R's, takes theta as known
        return
    weights = np.array(STORES.share if "shares" in name else np.ones(len(STORES)))
    weights[fit.frame.rows[0]] *= 1.001
    moved = update(fit, weights=weights).params - fit.params
    np.testing.assert_allclose(moved / 0.001, fit.influence()[0], 1e-3)


def test_wald_tests_read_the_parameters_names():
    ordered, unordered = FITS["polr_logistic"](), FITS["multinom"]()
    for fit, name in ((ordered, "Bad|Medium"), (unordered, "Good:Sales")):
        options = {"vcov": vcovCL, "cluster": "Education"}
        z = coeftest(fit, **options).statistic[name]
        assert linearHypothesis(fit, f"{name} = 0", **options).statistic == pytest.approx(z**2)
        assert summary(fit, **options).to_frame().iloc[:, 2][name] == pytest.approx(z)
    joint = linearHypothesis(unordered, ["Good:USYes = 0", "Medium:USYes = 0"])
    assert waldtest(unordered, "US").statistic == pytest.approx(joint.statistic)


def test_a_negative_binomial_is_a_glm_as_in_r():
    fit, want = FITS["nb"](), R["nb_extras"]
    assert_equals_r(confint(fit), want["confint"], 1e-4)
    assert_equals_r(errors(fit, type="HC3"), want["HC3"], 1e-4)
    assert_equals_r(anova(fit)["Deviance"][1:], want["terms"], 1e-4)
    assert_equals_r(fit.null_deviance, want["null"], 1e-6)
    assert_equals_r(anova(update(fit, ". ~ Sales"), fit)["Chisq"][2], want["ratio"], 1e-7)
    assert simulate(fit, 2, seed=1).sim_2[:12].tolist() == want["simulated"]
    assert f"Theta: {fit.theta:.6g} (standard error {fit.SE_theta:.4g})" in str(summary(fit))


def test_theta_is_estimated_again_in_each_replicate():
    b = boot_fit(FITS["nb"](), 20, "parametric", statistic=lambda fit: fit.theta, seed=1)
    assert 0.5 < b.se.item() / R["nb"]["theta"][1] < 2


def test_deviances_compare_across_thetas():
    fits = [glm_nb("visits ~ Sales", STORES), glm_nb("visits ~ US", STORES)]
    worse, better = compare(fits, cost="deviance", seed=1).error
    assert better < 0.6 * worse and AIC(fits[1]) < AIC(fits[0])
    poisson = cv(glm("visits ~ US", STORES, "poisson"), cost="deviance", seed=1)
    assert better == pytest.approx(poisson.error)


def test_counts_without_overdispersion_give_the_poisson_fit():
    with pytest.warns(FormulaCVWarning, match="theta runs to infinity"):
        fit = glm_nb("Education ~ Sales", STORES)
    poisson = glm("Education ~ Sales", STORES, "poisson")
    assert fit.theta == np.inf and "Poisson fit" in str(summary(fit))
    np.testing.assert_allclose([*coef(fit), AIC(fit)], [*coef(poisson), AIC(poisson) + 2])


def test_a_replicate_at_the_poisson_limit_is_kept():
    fit = glm_nb("y ~ 1", {"y": [0, 1, 1, 2, 2, 2, 3, 3, 4, 7] * 2})
    with pytest.warns(FormulaCVWarning, match="theta runs to infinity"):
        b = boot_fit(fit, 20, seed=1)
    assert fit.theta < np.inf and not b.failed


def test_the_layout_of_a_multinomial_fit():
    fit = FITS["multinom"]()
    assert coef(fit).index.tolist() == ["Good", "Medium"]
    assert_equals_r(coef(fit), R["multinom"]["estimates"], 1e-4)
    assert_equals_r(summary(fit).standard_errors, R["multinom"]["se"], 1e-5)
    assert summary(fit).coefficients.equals(coef(fit))
    assert_equals_r(fitted(fit).head(3), R["multinom_probs"], 1e-5)
    assert predict(fit).equals(predict(fit, STORES, "probs").idxmax(axis=1))
    np.testing.assert_allclose(residuals(fit).sum(), 0, atol=1e-8)
    two, logit = multinom("US ~ Sales", STORES), glm("US ~ Sales", STORES, "binomial")
    pd.testing.assert_series_equal(coef(two), coef(logit))
    pd.testing.assert_series_equal(predict(two, type="probs"), fitted(logit))


def test_the_layout_of_an_ordered_fit():
    fit = FITS["polr_logistic"]()
    assert [*coef(fit).index, *fit.zeta.index] == R["polr_logistic"]["names"]
    assert fit.zeta.index.tolist() == ["Bad|Medium", "Medium|Good"] and "Bad|Medium" in str(fit)
    assert_equals_r(predict(fit, STORES.head(3), "probs"), R["polr_probs"], 1e-5)
    assert_equals_r(confint(fit), R["polr_confint"], 1e-4)
    shares = STORES.shelf.value_counts(normalize=True, sort=False).to_numpy()
    np.testing.assert_allclose(fitted(polr("shelf ~ 1", STORES)).iloc[0], shares)


def test_cauchit_maximises_the_likelihood_that_statsmodels_states():
    from scipy.stats import cauchy
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    fit = polr("shelf ~ Sales", STORES, method="cauchit")
    model = OrderedModel(fit.y, STORES[["Sales"]], distr=cauchy)
    coded = np.array([*fit.params[:2], np.log(np.diff(fit.zeta)[0])])
    np.testing.assert_allclose(model.loglike(coded), fit.logLik())
    np.testing.assert_allclose(model.score(coded), 0, atol=1e-4)
    np.testing.assert_allclose(
        np.linalg.inv(-model.hessian(coded))[0, 0], errors(fit)[0] ** 2, 1e-4
    )


def test_multinom_equals_statsmodels_own_fit():
    fit, theirs = FITS["multinom"](), estimator(CLASSES, STORES, sm.MNLogit)
    np.testing.assert_allclose(coef(fit), coef(theirs).T, 1e-7)
    np.testing.assert_allclose(vcov(fit), vcov(theirs), 1e-6)


@pytest.mark.parametrize("fitter", [glm_nb, multinom, polr])
def test_the_scale_of_predictors_and_weights_does_not_matter(fitter):
    plain = fitter(
        "years ~ Income + Age" if fitter is not glm_nb else "visits ~ Income + Age", STORES
    )
    wild = update(
        plain, ". ~ I(1e9 * Income) + I(1 + Age / 1e6)", weights=np.full(len(STORES), 1e-9)
    )
    np.testing.assert_allclose(fitted(wild), fitted(plain), 1e-5)


@pytest.mark.parametrize("method", [None, *laws()])
def test_a_row_far_out_does_not_stop_the_fit(method):
    data = STORES.copy()
    data.loc[data.shelf.eq("Good").idxmax(), "Sales"] = 3000
    fit = polr("shelf ~ Sales", data, method=method) if method else multinom("shelf ~ Sales", data)
    rest = update(fit, subset="Sales < 100")
    assert fit.converged
    np.testing.assert_allclose(fit.params, rest.params, 1e-3)


def test_a_row_in_the_far_tail_keeps_its_probability():
    # One row in the top class, of so little weight that the fit leaves it where cloglog has none.
    stray = pd.DataFrame({"shelf": ["Good"], "Sales": [-8.0], "w": [1e-6]})
    data = pd.concat(
        [STORES.assign(w=1.0)[list(stray)], stray.astype({"shelf": STORES.shelf.dtype})]
    )
    fit = polr("shelf ~ Sales", data, "w", method="cloglog")
    np.testing.assert_allclose(fit.params, update(fit, subset="w == 1").params, 1e-4)
    assert fit.converged and fitted(fit).iloc[-1, -1] == 0


@both
def test_whole_weights_count_cases_everywhere(fitter):
    table = STORES.head(90).assign(copies=lambda d: d.copies * (d.index % 7 > 0))
    cases = table.loc[table.index.repeat(table.copies)].reset_index(drop=True)
    counted, spread = fitter("shelf ~ Sales", table, "copies"), fitter("shelf ~ Sales", cases)
    assert counted.nobs == len(cases) and len(fitted(counted)) == 90
    for measure in (
        lambda fit: [AIC(fit), BIC(fit), *errors(fit), *errors(fit, type="HC1")],
        lambda fit: errors(fit, cluster="Education"),
        lambda fit: cv(fit, 3, cost="log_loss", seed=1).fold_errors,
        lambda fit: boot_fit(fit, 3, seed=1).t,
        lambda fit: boot_fit(fit, 3, cluster="Education", seed=1).t_se,
        lambda fit: boot_fit(fit, 3, statistic=lambda f: AIC(update(f, ". ~ 1")), seed=1).t,
    ):
        np.testing.assert_allclose(measure(counted), measure(spread), 1e-6)
    with pytest.raises(DataError, match="divide them by their mean"):
        cv(fitter("shelf ~ Sales", STORES, "1e6 * copies"))


@both
@pytest.mark.parametrize("rare", [0, 1, 3])
@pytest.mark.parametrize("response", ["grade", "factor(grade)"])
def test_a_class_that_a_fold_or_a_resample_lacks(fitter, rare, response):
    data = STORES.head(80).copy()
    data["grade"] = np.delete(np.arange(4), rare)[data.shelf.cat.codes]
    data.loc[0, "grade"] = rare
    fit, fold = fitter(f"{response} ~ Price", data), np.arange(80) % 2
    held_out = cv(fit, folds=fold).probabilities[fold == 0]
    fresh = predict(fitter("grade ~ Price", data[fold == 1]), data[fold == 0], "probs")
    np.testing.assert_allclose(held_out, fresh.reindex(columns=range(4), fill_value=0), 1e-6)
    with pytest.warns(FormulaCVWarning, match=f"no case of the class '{rare}'"):
        b = boot_fit(fit, 12, statistic=lambda f: f.params[-1], seed=1)
    assert 0 < b.failed < 12
    assert not boot_fit(fit, 4, strata="grade", seed=1).failed


@both
def test_aliased_columns_and_lost_levels(fitter):
    fit = fitter("shelf ~ Sales + I(2 * Sales) + Age", STORES)
    plain = fitter("shelf ~ Sales + Age", STORES)
    pd.testing.assert_frame_equal(summary(fit).to_frame().dropna(), summary(plain).to_frame())
    np.testing.assert_allclose(errors(fit, type="HC1")[fit.estimated], errors(plain, type="HC1"))
    # A resample without the first level has another base, so its contrasts are lost.
    data = STORES.head(150).assign(g=["a"] * 3 + ["b", "c", "c"] * 49)
    frame = fitter("shelf ~ g + Sales", data).frame.resampled(np.arange(3, 150), None)
    frame.unidentified = frozenset({"(Intercept)", "gb", "gc"})
    kept = fit.refit(frame).coefficients.dropna().index
    assert len(kept) and kept.str.endswith("Sales").all()


@both
@pytest.mark.parametrize(
    "right", ["I(as.numeric(shelf) + Age / 100)", "Sales + I(shelf == 'Good' & Age < 30)"]
)
def test_separation_is_named(fitter, right):
    with pytest.warns(FitWarning, match="separation"):
        fit = fitter(f"shelf ~ {right}", STORES)
    assert not fit.converged and "Separation" in str(summary(fit))


def test_polr_guesses_no_order():
    data = STORES.assign(text=STORES.ShelveLoc.astype(str))
    data["sorted"], data["stated"] = (pd.Categorical(data.text, ordered=o) for o in (False, True))
    for left in ("text", "factor(text)", "ordered(text)", "sorted", "ifelse(old, 'old', text)"):
        with pytest.raises(DataError, match="no order but the alphabet's"):
            polr(f"{left} ~ Sales", data)
    listed = polr("factor(text, levels = c('Bad', 'Good', 'Medium')) ~ Sales", data)
    assert listed.zeta.equals(polr("stated ~ Sales", data).zeta)
    assert len(polr("cut(Age, 3, labels = c('a', 'b', 'c')) ~ Sales", data).zeta) == 2


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: polr("urban ~ Sales", STORES), DataError, "three or more"),
        (lambda: polr("shelf ~ Sales - 1", STORES), ArgumentError, "cut points"),
        (lambda: polr(ORDERED, STORES, method="logit"), ArgumentError, "Write 'logistic'"),
        (lambda: multinom("shelf ~ offset(Age)", STORES), ArgumentError, "one offset"),
        (lambda: multinom("shelf ~ Age", STORES, "shelf != 'Bad'"), FitError, "no case of"),
        (lambda: multinom("Population ~ poly(Age, 5)", STORES), DataError, "limit is 1,000"),
        (lambda: glm_nb("I(-visits) ~ Age", STORES), DataError, "non-negative"),
        (lambda: glm_nb(COUNTS, STORES, link="logit"), ArgumentError, "link must be"),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
