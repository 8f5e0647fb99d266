"""The specialised calls and arguments of boot, where R is no guide: truths, labels and errors."""

import pickle
import runpy
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from formulacv import (
    DataError,
    FormulaCVError,
    FormulaCVWarning,
    boot,
    boot_array,
    boot_ci,
    boot_glm,
    bootstrap,
    empinf,
    glm,
    jack_after_boot,
    load_data,
    rnorm,
    rq,
    tsboot,
    vcov,
)
from formulacv.bootstrap import (
    abc_ci,
    control,
    envelope,
    exp_tilt,
    freq_array,
    glm_diag,
    imp_moments,
    imp_prob,
    imp_quantile,
    imp_weights,
    linear_approx,
    norm_ci,
    resamples,
    smooth_f,
    tilt_boot,
    var_linear,
)

CARS = load_data("Auto").iloc[::16]
X = CARS.mpg.to_numpy()
L = X - X.mean()
P = exp_tilt(L, 1.0).p
B = boot(CARS.mpg, np.mean, 199, seed=1)
WEIGHTED = boot(X, np.mean, 199, weights=P, seed=1)


def mean(x, w):
    return x @ w


def with_variance(x, i):
    return [x[i].mean(axis=1), x[i].var(axis=1) / len(x)]


def test_weighted_replicates_estimate_what_an_ordinary_bootstrap_does():
    plain = boot(X, with_variance, 60_000, vectorized=True, seed=1)
    tilted = boot(X, with_variance, 60_000, weights=P, vectorized=True, seed=2)
    assert tilted.t[:, 0].mean() - X.mean() > 0.9
    np.testing.assert_allclose(tilted.bias, plain.bias, atol=0.04)
    np.testing.assert_allclose(tilted.se, plain.se, rtol=0.02)
    np.testing.assert_allclose(vcov(tilted), vcov(plain), rtol=0.06)
    np.testing.assert_allclose(np.diag(vcov(tilted)), tilted.se**2)
    ours, wanted = (boot_ci(b, var_index=1).to_frame() for b in (tilted, plain))
    np.testing.assert_allclose(ours[["lower", "upper"]], wanted[["lower", "upper"]], atol=0.12)
    np.testing.assert_allclose(norm_ci(tilted), boot_ci(tilted).normal)
    ours, wanted = (jack_after_boot(b, plot=False).overall for b in (tilted, plain))
    np.testing.assert_allclose(ours, wanted, atol=0.08)


def test_a_raw_upper_quantile_is_the_true_one():
    t = rnorm(50_000, 1.5, seed=1)
    found = imp_quantile(alpha=0.975, t=t, w=np.exp(1.125 - 1.5 * t))
    np.testing.assert_allclose(found.raw, 1.96, atol=0.02)


@pytest.mark.parametrize("options", [{}, {"sim": "balanced"}, {"strata": CARS.origin == 1}])
def test_a_tilted_bootstrap_knows_the_resamples_that_it_drew(options):
    b = tilt_boot(X, np.mean, [299, 100, 100], **options, seed=1)
    np.testing.assert_allclose(X[boot_array(b, True)].mean(axis=1), b.t[:, 0])
    sizes = np.round(1 / b.weights[0])
    ratios = np.exp(boot_array(b) @ np.log(b.weights * sizes).T)
    np.testing.assert_allclose(imp_weights(b), 499 / (ratios @ [299, 100, 100]))
    assert "299 untilted, 100 tilted to" in repr(b) and "TILTED BOOTSTRAP" in b.title


def test_resamples_drawn_one_at_a_time_follow_their_own_distribution(monkeypatch):
    monkeypatch.setattr(resamples, "MOST_INDICES", 10)
    b = boot(np.arange(4), lambda d, i: i, [3, 0, 2], weights=np.eye(4)[:3], seed=1)
    assert b.simple and b.t[:, 0].tolist() == [0, 0, 0, 2, 2]
    np.testing.assert_array_equal(boot_array(b, True), b.t)


@pytest.mark.parametrize("weights, words", [(X > 15, "zero weight"), (X**6, "worth only")])
def test_weights_that_cannot_be_undone_give_no_number(weights, words):
    b = boot(X, np.mean, 999, weights=weights, seed=1)
    assert words in repr(b) and b.to_frame()[["bias", "se"]].isna().all(axis=None)
    for call in (lambda: b.se, lambda: b.bias, b.confint, b.vcov, lambda: boot_ci(b, type="perc")):
        with pytest.raises(DataError, match=words):
            call()


@pytest.mark.parametrize("theta", [-2.8, 2.8])
def test_an_interval_is_refused_if_the_replicates_miss_a_tail(theta):
    b = boot(X, np.mean, 499, weights=exp_tilt(L, theta).p, seed=1)
    assert "miss a tail" in boot_ci(b).unavailable["perc"]


def test_failed_replicates_are_left_out_of_every_estimate():
    def sometimes(x, i):
        return np.nan if (i == 0).sum() > 2 else x[i].mean()

    with pytest.warns(FormulaCVWarning, match="failed"):
        plain, tilted = (boot(X, sometimes, 399, weights=p, seed=1) for p in (None, P))
    found = [*tilted.se, *imp_moments(tilted).rat, *boot_ci(tilted, 0.8).bca, *smooth_f(22, plain)]
    assert np.isfinite(found).all()
    assert abs(control(plain).bias) < 1e-9
    with pytest.warns(FormulaCVWarning, match="left out"):
        assert 399 - plain.failed == envelope(plain).R


def test_a_statistics_own_weights_or_m_go_through_partial():
    for name in ("weights", "m"):
        statistic = {"weights": lambda d, i, weights=2: d[i].sum(), "m": lambda d, i, m: d[i].sum()}
        with pytest.raises(FormulaCVError, match=r"functools\.partial"):
            boot(X, statistic[name], 9, **{name: 1})
    own = partial(lambda d, i, weights: np.average(d[i], weights=weights[i]), weights=X)
    assert boot(X, own, 9, weights=P).t0[0] == np.average(X, weights=X)
    assert boot(X, lambda d, weights: d @ weights, 9, stype="w", weights=P).weights is not None
    assert boot(X, lambda d, i, **options: [len(options), i[0]], 9, weights=P).t0[0] == 0


def test_one_distribution_serves_every_count():
    one, each = (boot(X, np.mean, [5, 4], weights=w, seed=1) for w in (P, [P, P]))
    np.testing.assert_array_equal(one.t, each.t)


def test_clusters_take_a_weight_each_or_one_for_each_row():
    year = CARS.year.to_numpy()
    each, by_row = (
        boot(X, np.mean, 50, cluster=year, weights=w, seed=1) for w in (np.unique(year), year)
    )
    np.testing.assert_array_equal(each.t, by_row.t)


def test_indices_for_prediction_are_kept_and_reach_workers():
    def miss(x, i, j, scale):
        return scale * (x[i].mean() - x[j])

    b = boot(X, miss, 40, m=2, weights=P, scale=2, seed=1)
    np.testing.assert_allclose(b.t / 2, X[boot_array(b, True)].mean(axis=1)[:, None] - X[b.pred_i])
    np.testing.assert_array_equal(
        boot(X, miss, 40, m=2, weights=P, scale=2, seed=1, n_jobs=2).t, b.t
    )
    assert np.isfinite(empinf(b, type="jack")).all()
    assert boot(X, miss, 99, m=1, scale=1, seed=1).confint().columns.name == "Percentile"


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("share", [-0.999999, -0.3, 0, 0.5, 0.999999])
def test_a_tilt_reaches_its_target(scale, share):
    theta = scale * abs(share) * (L.max() if share > 0 else L.min())
    np.testing.assert_allclose(exp_tilt(scale * L, theta).p @ L, theta / scale, atol=1e-11)


def test_the_overall_band_is_the_narrowest_that_holds_its_level():
    curves = rnorm(999 * 3, seed=1).reshape(999, 3)
    e = envelope(mat=curves, level=[0.99, 0.8])
    upper, lower = e.overall.to_numpy()
    assert ((curves >= upper) | (curves <= lower)).any(axis=1).sum() / 1000 == e.err_ov[1]
    assert 0.19 < e.err_ov[1] <= 0.2
    with pytest.warns(FormulaCVWarning, match="widest band"):
        envelope(mat=rnorm(99 * 40, seed=1).reshape(99, 40))


def test_a_models_bootstrap_works_like_that_of_its_statistic():
    b = boot_glm("mpg ~ weight", CARS, 199, seed=1)
    plain = boot(CARS, lambda d: np.polyfit(d.weight, d.mpg, 1)[::-1], 199, seed=1)
    calls = [
        lambda b: linear_approx(b, index=1),
        lambda b: control(b).to_frame(),
        lambda b: control(b, bias_adj=True),
        lambda b: envelope(b).to_frame(),
        lambda b: smooth_f(45, b),
        lambda b: imp_weights(b, q=CARS.year),
        lambda b: boot_ci(b, 0.8, "bca", L=CARS.mpg - X.mean()).bca,
    ]
    for call in calls:
        np.testing.assert_allclose(call(b), call(plain), rtol=1e-6)
    # The model's own standard errors are not those of a derived statistic.
    assert boot_ci(b, 0.8, t0=b.t0.iloc[0] ** 2, t=b.t[:, 0] ** 2).student is None


def test_a_derived_statistic_without_enough_replicates_asks_for_its_influence():
    b = boot(X, np.mean, 19, seed=1)
    derived = {"t0": b.t0**2, "t": b.t**2}
    assert "L=" in boot_ci(b, 0.5, **derived).unavailable["bca"]
    assert boot_ci(b, 0.5, **derived, L=L).bca


def test_a_statistic_of_the_resample_alone_has_influence_values():
    np.testing.assert_allclose(empinf(data=X, statistic=np.mean), L)


SHUFFLED = CARS.mpg.iloc[::-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: boot(CARS, len, 9, weights=SHUFFLED),
        lambda: boot(CARS, len, [9], weights=SHUFFLED.to_frame().T),
        lambda: boot_ci(B, L=SHUFFLED),
        lambda: jack_after_boot(B, useJ=False, L=SHUFFLED),
        lambda: linear_approx(B, SHUFFLED),
        lambda: control(B, SHUFFLED),
        lambda: imp_weights(B, q=SHUFFLED),
        lambda: tilt_boot(CARS.mpg, np.mean, [299, 9, 9], L=SHUFFLED),
        lambda: var_linear(SHUFFLED, CARS.origin),
        lambda: exp_tilt(SHUFFLED, lambda_=1, strata=CARS.origin),
        lambda: empinf(data=CARS.mpg, statistic=mean, strata=SHUFFLED > 20),
        lambda: abc_ci(CARS.mpg, mean, strata=SHUFFLED > 20),
        lambda: boot(CARS, len, 9, weights=exp_tilt(SHUFFLED, lambda_=1).p),
        lambda: boot(CARS, len, [9, 9], weights=exp_tilt(SHUFFLED, lambda_=[1, 2]).p),
        lambda: boot(CARS, len, [9, 9], weights=[CARS.mpg, SHUFFLED]),
    ],
)
def test_a_series_in_another_order_is_refused(call):
    with pytest.raises(FormulaCVError, match="another order"):
        call()


MISTAKES = [
    (lambda: boot(X, np.mean, 9, weights=-X), "negative"),
    (lambda: boot(X, np.mean, 9, weights=0 * X), "zero for every row"),
    (lambda: boot(X, np.mean, 9, weights=X[1:]), "25 numbers"),
    (lambda: boot(X, np.mean, 9, weights=X * np.nan), "missing"),
    (lambda: boot(X, np.mean, 9, weights="mpg"), "data frame"),
    (lambda: boot(CARS, len, 9, weights="mgp"), "Did you mean"),
    (lambda: boot(CARS, len, 9, weights="mpg", cluster="year"), "within a cluster"),
    (lambda: boot(X, np.mean, 9, "permutation", weights=X), "weights need"),
    (lambda: boot(X, np.mean, [9, 9]), "need weights"),
    (lambda: boot(X, np.mean, [0, 0], weights=X), "R must"),
    (lambda: boot(X, np.mean, 9, weights=[X, X]), "for each row of weights"),
    (lambda: boot(X, lambda x, i: 1, 9, m=1), "three parameters"),
    (lambda: boot(X, lambda x, i, j: 1, 9, m=[1, 2]), "number of strata"),
    (lambda: boot(X, lambda x, i, j: 1, 9, m=-1), "at least 0"),
    (lambda: boot(X, lambda x, i, j: 1, 9, "balanced", m=1), "m needs"),
    (lambda: boot(X, np.mean, 9, "parametric"), "simulates nothing"),
    (lambda: boot_ci(B, t=B.t), "go together"),
    (lambda: boot_ci(B, t0=1, t=[1, 2]), "199 replicates"),
    (lambda: boot_ci(B, type="stud", var_t0=1), "both var_t0= and var_t="),
    (lambda: boot_ci(B, var_t0=-1), "at least 0"),
    (lambda: boot_ci(B, index=[0, 0], var_index=0), "unless var_index"),
    (lambda: empinf(data=X), "both data= and statistic="),
    (lambda: empinf(X, mean), "name both"),
    (lambda: empinf(data=X, statistic=lambda x, f: np.repeat(x, f).mean()), '"f"'),
    (lambda: empinf(B, data=X), "its own data"),
    (lambda: empinf(B, type="jack", t=B.t), 'type="reg"'),
    (lambda: empinf(data=X, statistic=mean, type="reg"), "need replicates"),
    (lambda: empinf(data=X, statistic=lambda x, i: x[i].mean()), 'stype="i"'),
    (lambda: empinf(data=CARS, statistic=lambda d, i: d.mpg[i].mean()), 'stype="i"'),
    (lambda: empinf(data=CARS, statistic=lambda d, i: d.iloc[i].mpg.mean()), 'stype="i"'),
    (lambda: jack_after_boot(B, L=L), "useJ=False"),
    (lambda: B.plot(qdist="chisq"), "df="),
    (lambda: B.plot(useJ=False), "jack=True"),
    (lambda: B.plot(nclas=3), "nclass"),
    (lambda: B.plot(plt.gca(), jack=True), "three axes"),
    (lambda: norm_ci(t0=1), "one of var_t0"),
    (lambda: norm_ci(boot_out=B), "Write b="),
    (lambda: abc_ci(X, np.mean), "two parameters"),
    (lambda: abc_ci(X, lambda x, w: x[np.searchsorted(np.cumsum(w), 0.5)]), "smooth"),
    (lambda: abc_ci(np.r_[X, np.nan], mean), "missing values"),
    (lambda: envelope(B.t), "mat="),
    (lambda: envelope(WEIGHTED), "importance weights"),
    (lambda: envelope(B, level=0.999), "1999 replicates"),
    (lambda: control(WEIGHTED), "imp_moments"),
    (lambda: control(tsboot(X, np.mean, 9, l=2)), "independent rows"),
    (lambda: control(boot(X, np.sum, 9), bias_adj=True), "every row is repeated"),
    (lambda: freq_array([[1, 2, 3]]), "subtract 1"),
    (lambda: exp_tilt(L), "needs theta"),
    (lambda: exp_tilt(L, 100), "no tilt reaches"),
    (lambda: smooth_f(1000, B), "no replicate is near"),
    (lambda: tilt_boot(X, np.mean, 99), "R needs 3 values"),
    (lambda: tilt_boot(X, np.mean, [0, 9, 9]), "pass theta"),
    (lambda: imp_moments(t=X), "both the replicates"),
    (lambda: imp_moments(t=X, w=-X), "at least 0"),
    (lambda: imp_prob(WEIGHTED, t=WEIGHTED.t), "pass t0"),
    (lambda: imp_weights(boot(X, np.mean, 9, weights=X > 15)), "never drawn"),
    (lambda: glm_diag(rq("mpg ~ weight", CARS)), "glm or lm"),
]


@pytest.mark.parametrize("call, words", MISTAKES, ids=[words for _, words in MISTAKES])
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(FormulaCVError, match=words):
        call()


def test_a_quantile_beyond_the_replicates_is_missing():
    with pytest.warns(FormulaCVWarning, match="beyond the replicates"):
        assert np.isnan(imp_quantile(WEIGHTED, 1e-6).rat).all()


def test_results_print_tabulate_and_pickle():
    results = [
        *(WEIGHTED, tilt_boot(X, np.mean, [299, 9, 9], seed=1), control(B), envelope(B)),
        *(
            exp_tilt(L, [1, 2]),
            exp_tilt(CARS.mpg, lambda_=1),
            imp_moments(WEIGHTED),
            imp_prob(WEIGHTED),
        ),
        *(imp_quantile(WEIGHTED, 0.5), glm_diag(glm("mpg ~ weight", CARS))),
    ]
    for result in results:
        assert isinstance(result.to_frame(), pd.DataFrame) and "<table" in result._repr_html_()
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_plots_take_rs_options():
    histogram = B.plot(t=B.t**2, nclass=7, qdist="chisq", df=3)
    assert len(histogram.patches) == 7 and not histogram.lines
    assert histogram.figure.axes[1].get_title() == "Chi-squared Q-Q"
    assert B.plot(t0=20).lines[0].get_xdata()[0] == 20
    below = B.plot(jack=True, useJ=False, stinf=False, main="M", ylab="Y").figure.axes[2]
    labels = below.get_title(), below.get_xlabel(), below.get_ylabel()
    assert labels == ("M", "Empirical influence", "Y")
    assert len(envelope(B).plot(x=[1]).collections) == 2


def test_every_call_has_an_example_and_a_place_in_the_reference():
    writer = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "write_api.py"))
    assert sorted(" ".join(writer["SPECIALISED"].values()).split()) == bootstrap.__all__
    assert all(">>>" in getattr(bootstrap, name).__doc__ for name in bootstrap.__all__)
    assert "### tilt_boot" in writer["page"]()
