"""boot_glm against R, and its batched fits against plain refits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    FitWarning,
    FormulaCVError,
    FormulaCVWarning,
    boot,
    boot_array,
    boot_ci,
    boot_glm,
    coef,
    confint,
    empinf,
    glm,
    lm,
    load_data,
    predict,
    runif,
    set_seed,
    summary,
    update,
    vcov,
)
from formulacv.linalg.batched import Replicator

R = recorded("boot_glm")
CARS = load_data("Auto")[::2].assign(thrifty=lambda d: d.mpg > 23)

MODELS = {
    "splines": ("mpg ~ poly(horsepower, 3) + ns(weight, 3) + factor(origin)", {}),
    "weighted": ("mpg ~ weight + offset(year)", {"weights": "cylinders"}),
    "logit": ("thrifty ~ acceleration + year", {"family": "binomial"}),
    "probit": ("thrifty ~ acceleration + year", {"family": "binomial", "link": "probit"}),
    "counts": ("cbind(cylinders, 9 - cylinders) ~ weight", {"family": "binomial"}),
    "poisson": (
        "cylinders ~ weight + offset(log(year))",
        {"family": "poisson", "weights": "cylinders"},
    ),
    "Gamma": ("mpg ~ weight", {"family": "Gamma"}),
    "inverse_gaussian": ("mpg ~ weight", {"family": "inverse_gaussian", "link": "log"}),
    "quasipoisson": ("horsepower ~ weight", {"family": "quasipoisson"}),
    "quasibinomial": ("I(mpg / 50) ~ weight", {"family": "quasibinomial"}),
    "log link": ("mpg ~ weight", {"link": "log"}),
}


def fitted_model(name):
    formula, options = MODELS[name]
    return glm(formula, CARS, **options)


@pytest.mark.parametrize("name", R["pairs"])
def test_pairs_equal_r(name):
    formula, options = MODELS[name]
    assert_equals_r(boot_glm(formula, CARS, 12, seed=2, **options).t, R["pairs"][name], rtol=1e-6)


@pytest.mark.parametrize("kind", R["wild"])
def test_wild_equals_r(kind):
    cluster = "year" if kind == "webb" else None
    b = boot_glm("mpg ~ weight + year", CARS, 6, "wild", wild=kind, cluster=cluster, seed=2)
    assert_equals_r(b.t, R["wild"][kind])


def test_parametric_equals_r_s_simulate():
    linear = boot_glm("mpg ~ weight + year", CARS, 6, "parametric", seed=2)
    logit = boot_glm("thrifty ~ acceleration", CARS, 6, "parametric", family="binomial", seed=2)
    assert_equals_r(linear.t, R["simulated_linear"])
    assert_equals_r(logit.t, R["simulated_logit"], rtol=1e-6)


@pytest.mark.parametrize(
    "case, options",
    [
        ("robust", {"R": 299}),
        ("classical", {"R": 99, "se_type": "const"}),
        ("quasipoisson", {"R": 99, "se_type": "const", "family": "quasipoisson"}),
        ("poisson", {"R": 99, "family": "poisson"}),
    ],
)
def test_percentile_t_and_bca_equal_r(case, options):
    ci = boot_ci(boot_glm("cylinders ~ acceleration", CARS, seed=2, **options), 0.8, index=1)
    assert_equals_r([ci.student, ci.bca], R["intervals"][case], rtol=1e-5)


def test_clustered_intervals_equal_r():
    ci = boot_ci(boot_glm("mpg ~ weight", CARS, 199, cluster="year", seed=2), 0.8, index="weight")
    assert_equals_r([ci.student, ci.bca], R["clustered"])


WAYS = [
    *((name, {"method": method}) for name in MODELS for method in ("pairs", "parametric")),
    *((n, {"method": m}) for n in ("weighted", "log link") for m in ("residual", "wild")),
    *((name, {"cluster": "year"}) for name in ("weighted", "poisson", "Gamma")),
    ("weighted", {"method": "wild", "cluster": "year"}),
    ("weighted", {"method": "residual", "strata": "origin"}),
]


@pytest.mark.parametrize("name, options", WAYS)
def test_the_batched_fit_equals_plain_refits(monkeypatch, name, options):
    fit = fitted_model(name)
    batched = boot_glm(fit, R=8, seed=1, **options)
    derived = boot_glm(fit, R=8, seed=1, statistic=coef, **options)
    monkeypatch.setattr(Replicator, "suits", lambda *_: False)
    plain = boot_glm(fit, R=8, seed=1, **options)
    scale = plain.se.to_numpy()
    np.testing.assert_allclose(batched.t / scale, plain.t / scale, atol=1e-6, rtol=0)
    np.testing.assert_allclose(derived.t, batched.t)


@pytest.mark.parametrize("method", ["pairs", "parametric", "residual", "wild"])
def test_each_replicate_keeps_its_own_standard_errors(method):
    fit = fitted_model("weighted")
    b = boot_glm(fit, R=5, method=method, seed=1)

    def errors(refit):
        return np.sqrt(np.diag(vcov(refit, b.se_type)))

    np.testing.assert_allclose(b.t_se, boot_glm(fit, None, 5, method, statistic=errors, seed=1).t)


@pytest.mark.parametrize("name", MODELS)
def test_parametric_errors_approach_classical_ones(name):
    table = summary(boot_glm(fitted_model(name), R=600, method="parametric")).coefficients
    np.testing.assert_allclose(table.bootstrap, table.classical, rtol=0.12)


def test_the_summary_holds_the_models_own_errors():
    fit = lm("mpg ~ weight", CARS)
    b = boot_glm(fit, R=50, cluster="year")
    table = summary(b).to_frame()
    assert list(table) == ["estimate", "classical", "robust", "bootstrap"]
    np.testing.assert_allclose(table.classical**2, np.diag(vcov(fit)))
    np.testing.assert_allclose(table.robust**2, np.diag(vcov(fit, "HC1", "year")))
    np.testing.assert_allclose(table.bootstrap**2, np.diag(vcov(b)))


def test_a_derived_statistic_sees_the_resample():
    def marginal_effect(fit):
        return np.exp(-(predict(fit) ** 2) / 2).mean() * coef(fit)["year"] / np.sqrt(2 * np.pi)

    def refitted(d, i):
        return marginal_effect(glm(MODELS["probit"][0], d, "binomial", "probit", subset=i))

    b = boot_glm(fitted_model("probit"), R=20, statistic=marginal_effect, seed=1)
    np.testing.assert_allclose(b.t, boot(CARS, refitted, 20, seed=1).t, rtol=1e-6)
    smaller = boot_glm("mpg ~ year", CARS, 5, statistic=lambda f: coef(update(f, ". ~ 1")), seed=1)
    np.testing.assert_allclose(smaller.t, boot(CARS.mpg, np.mean, 5, seed=1).t)


@pytest.mark.parametrize("statistic", [None, coef])
@pytest.mark.parametrize("rare, blank", [("a", [0, 2, 3]), ("z", [3])])
def test_a_lost_level_blanks_only_what_it_must(rare, blank, statistic):
    data = load_data("Portfolio").assign(g=[rare] * 2 + ["b", "c"] * 49)
    with pytest.warns(FormulaCVWarning, match="replicates failed") as caught:
        b = boot_glm("Y ~ X + g", data, 60, statistic=statistic, seed=1)
    lost = boot_array(b)[:, :2].sum(axis=1) == 0
    assert len(caught) == 1 and b.failed == lost.sum() > 0
    assert (np.isnan(b.t) == np.outer(lost, np.isin(range(4), blank))).all()
    rows = boot_array(b, indices=True)[lost.argmax()]
    refit = lm("Y ~ X + g", data, subset=rows)
    assert b.t[lost.argmax(), 1] == pytest.approx(coef(refit)["X"])
    if statistic is None:
        assert b.t_se[lost.argmax(), 1] ** 2 == pytest.approx(vcov(refit, "HC1").loc["X", "X"])


@pytest.mark.filterwarnings("ignore:.*replicates failed")
def test_an_aliased_column_blanks_nothing_more_in_a_derived_statistic():
    data = load_data("Portfolio").assign(g=["a"] * 2 + ["b", "c"] * 49)
    plain, derived = (
        boot_glm("Y ~ X + I(2 * X) + g", data, 30, statistic=s, seed=1) for s in (None, coef)
    )
    assert plain.failed and not np.isnan(plain.t[:, 1]).any()
    np.testing.assert_allclose(derived.t, plain.t)


def test_separated_replicates_are_counted_once():
    data = pd.DataFrame({"x": range(12), "y": [0, 0, 0, 0, 1, 0, 1, 0, 1, 1, 1, 1]})
    with pytest.warns(FormulaCVWarning, match="replicates failed.*separation") as caught:
        b = boot_glm("y ~ x", data, 100, family="binomial", seed=1)
    y = data.y.to_numpy()
    apart = [
        i[y[i] == 0].max(initial=-1) < i[y[i] == 1].min(initial=99) for i in boot_array(b, True)
    ]
    assert len(caught) == 1 and b.failed == sum(apart)
    assert (np.isnan(b.t).all(axis=1) == apart).all()
    with pytest.warns(FitWarning) as caught:
        boot_glm("x > 5 ~ x", data, 10, family="binomial")
    assert len(caught) == 1


def test_aliased_columns_zero_weights_and_gaps_change_nothing():
    clean = boot_glm("mpg ~ weight", CARS, 9, "residual", seed=1).t
    aliased = boot_glm("mpg ~ weight + I(2 * weight)", CARS, 9, "residual", seed=1)
    np.testing.assert_allclose(aliased.t[:, :2], clean)
    assert aliased.failed == 0 and np.isnan(aliased.t[:, 2]).all()
    longer = pd.concat([CARS.assign(w=1), CARS.head(3).assign(w=0), CARS.head(2).assign(w=np.nan)])
    np.testing.assert_allclose(
        boot_glm("mpg ~ weight", longer, 9, "residual", weights="w", seed=1).t, clean
    )


def test_influence_from_hat_values_is_the_jackknifes():
    b = boot_glm("mpg ~ weight", CARS, 9, "wild")
    plain = boot(CARS, lambda d, i: coef(lm("mpg ~ weight", d, subset=i)), 9)
    np.testing.assert_allclose(empinf(b, "weight"), empinf(plain, "weight"), rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"method": "wild"}, {"statistic": lambda f: coef(f) ** 2}])
def test_workers_and_pickling_change_nothing(options):
    alone, shared = (
        boot_glm("mpg ~ weight", CARS, 999, seed=1, n_jobs=n, **options) for n in (1, 2)
    )
    restored = pickle.loads(pickle.dumps(shared))
    np.testing.assert_allclose(restored.t, alone.t, rtol=1e-12)
    np.testing.assert_allclose(confint(restored), confint(alone))


def test_the_stream_stops_where_boots_does():
    boot_glm("mpg ~ weight", CARS, 20).confint("stud", 0.5)
    after = runif(1)
    set_seed(0)
    boot(CARS.mpg, np.mean, 20)
    assert runif(1) == after


@pytest.mark.parametrize(
    "options, words",
    [
        ({"method": "wild", "family": "poisson"}, '"pairs" or, for a glm, "parametric"'),
        ({"method": "residual", "cluster": "year"}, '"pairs" or "wild"'),
        ({"method": "wlid"}, "Did you mean 'wild'"),
        ({"wild": "webb"}, 'method="wild"'),
        ({"cluster": [1] * 196}, "one value"),
        ({"statistic": "weight"}, "function of the fitted model"),
        ({"R": 10**9}, "R must be"),
    ],
)
def test_bad_input_names_its_cause(options, words):
    with pytest.raises(FormulaCVError, match=words):
        boot_glm("cylinders ~ weight", CARS, **options)


@pytest.mark.parametrize(
    "statistic",
    [
        lambda fit: confint(fit).iloc[0, 0],
        lambda fit: fit.vcov().iloc[0, 0],
        lambda fit: fit.summary().to_frame().iloc[0, 1],
        lambda fit: fit.predict({"g": ["a"]}).iloc[0],
        lambda fit: fit.to_statsmodels().params.iloc[0],
    ],
)
def test_whatever_depends_on_a_lost_reference_level_fails(statistic):
    data = pd.DataFrame({"y": np.sin(np.arange(40)), "g": ["a"] + ["b", "c", "b"] * 13})
    with pytest.warns(FormulaCVWarning, match="failed"):
        derived, plain = (
            boot_glm("y ~ g", data, 40, statistic=s, seed=1) for s in (statistic, None)
        )
    assert np.isnan(derived.t[:, 0]).tolist() == np.isnan(plain.t[:, 0]).tolist()


def test_a_statistic_sees_a_cluster_drawn_twice_as_two():
    def error(fit):
        return fit.vcov("HC1", "year").iloc[1, 1] ** 0.5

    fit = lm("mpg ~ weight", load_data("Auto"))
    derived, plain = (
        boot_glm(fit, R=20, cluster="year", statistic=s, seed=1) for s in (error, None)
    )
    np.testing.assert_allclose(derived.t[:, 0], np.asarray(plain.t_se)[:, 1])


def test_statsmodels_fits_whose_coefficients_would_change_meaning():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    data, binomial = load_data("Default").head(900), sm.families.Binomial()
    with pytest.raises(FormulaCVError, match="every sign would flip"):
        boot_glm(smf.glm("default ~ balance", data, family=binomial).fit(), R=5)
    with pytest.raises(FormulaCVError, match="freq_weights"):
        boot_glm(smf.glm("income ~ balance", data, freq_weights=np.full(900, 2)).fit())
    with pytest.raises(FormulaCVError, match="constrained"):
        boot_glm(smf.glm("income ~ balance", data).fit_constrained("balance = 1"))
