"""Analyses like those on the help pages of R's boot package, beside reference/boot_analyses.R.

That script credits the data sets.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    boot,
    boot_array,
    boot_ci,
    coef,
    cv_glm,
    empinf,
    glm,
    jack_after_boot,
    model_matrix,
    plot,
    rnorm,
)
from formulacv.bootstrap import (
    abc_ci,
    control,
    envelope,
    exp_tilt,
    glm_diag,
    imp_moments,
    imp_prob,
    imp_quantile,
    k3_linear,
    linear_approx,
    norm_ci,
    smooth_f,
    tilt_boot,
    var_linear,
)

R = recorded("boot_analyses")
CITY, BIGCITY, GRAVITY, AIRCONDIT, FRETS, ACME, NUCLEAR, NODAL = map(
    pd.DataFrame, R["data"].values()
)
COSTS = "log(cost) ~ date + log(cap) + ne + ct + log(cum.n) + pt"


def check(analysis, *parts, rtol=1e-8):
    found = np.concatenate([np.ravel(part) for part in parts])
    assert_equals_r(found, R["answers"][analysis], rtol=rtol, atol=1e-8)


def first(b):
    return np.r_[b.t0, b.t[:5].ravel(), b.t.mean(axis=0)]


def kinds(ci):
    return ci.to_frame()[["lower", "upper"]]


def growth(d, w):
    return (d.x @ w) / (d.u @ w)


def gap(d, w, centre=0):
    means, variance = [], 0
    for series in (7, 8):
        own = d.series.to_numpy() == series
        g = d.g.to_numpy()[own]
        means.append(w[own] @ g / w[own].sum())
        variance += (w[own] @ g**2 / w[own].sum() - means[-1] ** 2) / len(g)
    return [means[1] - means[0], variance, (means[1] - means[0] - centre) / np.sqrt(variance)]


CENTRE, _, PIVOT = gap(GRAVITY, np.ones(26))
SAMPLES = {"stype": "w", "strata": "series", "centre": CENTRE}


@cache
def cities():
    return boot(CITY, growth, 499, stype="w", seed=21)


@cache
def gaps():
    return boot(GRAVITY, gap, 499, **SAMPLES, seed=23)


@cache
def failures():
    return boot(AIRCONDIT.hours.to_numpy(), lambda h: [h.mean(), h.var() / 12], 499, seed=27)


def logged(b):
    return {"t0": np.log(b.t0[0]), "t": np.log(b.t[:, 0])}


def pivot_influence():
    return empinf(data=GRAVITY, statistic=gap, index=2, **SAMPLES)


def test_a_ratio_and_its_intervals():
    check("boot: ratio", first(cities()))
    check("boot.ci: ratio", kinds(boot_ci(cities(), [0.9, 0.95])))


def test_two_samples_and_their_intervals():
    check("boot: two samples", first(gaps()))
    check("boot.ci: two samples", kinds(boot_ci(gaps(), type=["norm", "stud"], index=[0, 1])))


def test_the_error_of_a_prediction():
    fit = glm(COSTS, NUCLEAR)
    found, fitted = glm_diag(fit), fit.fitted().to_numpy()
    x, errors = np.asarray(model_matrix(COSTS, NUCLEAR)), found.res * found.sd

    def miss(e, i, j):
        return x[-1] @ np.linalg.lstsq(x, fitted + e[i], rcond=None)[0] - fitted[-1] - e[j]

    b = boot((errors - errors.mean()).to_numpy(), miss, 199, m=1, seed=28)
    check("boot: prediction", first(b))


def test_the_resamples_are_recovered():
    shuffled = boot(CITY, lambda d, i: np.corrcoef(d.u[i], d.x)[0, 1], 9, "permutation", seed=32)
    check("boot.array", boot_array(shuffled, True), boot_array(cities())[:4])


@pytest.mark.filterwarnings("ignore:too few replicates")
def test_intervals_on_the_log_scale():
    b = failures()
    check("boot.ci: log scale", kinds(boot_ci(b, index=[0, 1], h=np.log)))
    variances = {"var_t0": b.t0[1] / b.t0[0] ** 2, "var_t": b.t[:, 1] / b.t[:, 0] ** 2}
    check("boot.ci: derived", kinds(boot_ci(b, **logged(b), **variances)))


def test_intervals_without_resampling():
    def correlation(d, w):
        u, x = d.u - d.u @ w, d.x - d.x @ w
        return (u * x) @ w / np.sqrt((u**2 @ w) * (x**2 @ w))

    both = abc_ci(BIGCITY, correlation, conf=[0.9, 0.95]), abc_ci(GRAVITY, gap, strata="series")
    # ABC divides rounding errors by the square of a step of 0.001 / n, in R too.
    check("abc.ci", *both, rtol=1e-5)
    L = empinf(data=CITY, statistic=growth)
    of_log = norm_ci(t0=np.log(AIRCONDIT.hours.mean()), var_t0=1 / 12, hinv=np.exp)
    check("norm.ci", norm_ci(t0=1.52, var_t0=var_linear(L)), of_log)
    check("var.linear and k3.linear", var_linear(L), k3_linear(L))


def test_influence_four_ways():
    of_ratio = empinf(data=CITY, statistic=growth), empinf(cities(), type="reg")
    check("empinf", *of_ratio, pivot_influence(), empinf(gaps(), t=gaps().t[:, 2]))


def test_linear_approximations_and_control_variates():
    big = boot(BIGCITY, growth, 499, stype="w", seed=22)
    check("linear.approx", linear_approx(cities())[:9], linear_approx(big, **logged(big))[:9])
    of_log = control(failures(), **logged(failures()))
    check("control", control(failures(), bias_adj=True), of_log.to_frame())


def test_an_envelope_for_a_normal_plot():
    def ordered(g):
        return np.sort((g - g.mean()) / g.std(ddof=1))

    b = boot(GRAVITY.g, ordered, 999, "parametric", ran_gen=lambda g: rnorm(26), seed=31)
    e = envelope(b, level=0.9)
    check("envelope", e.point, e.overall, e.err_pt, e.err_ov)


def test_a_tail_probability_by_tilting():
    p = exp_tilt(pivot_influence(), lambda_=1.2, strata=GRAVITY.series).p
    b = boot(GRAVITY, gap, 499, weights=p, **SAMPLES, seed=24)
    check("exp.tilt", first(b))
    found = imp_moments(b, 2), imp_prob(b, 2, PIVOT), imp_quantile(b, [0.9, 0.95, 0.99], 2)
    check("imp.moments, imp.prob and imp.quantile", *(e.to_frame().T for e in found))


def test_a_tail_probability_by_smoothing():
    b = boot(GRAVITY, gap, 299, weights=smooth_f(PIVOT, gaps(), 2), **SAMPLES, seed=25)
    check("smooth.f", first(b), imp_prob(b, 2, PIVOT).raw)


def test_tilting_to_both_tails():
    def slope(d, centre):
        fit, x = glm("acme ~ market", d), d.market - d.market.mean()
        found = glm_diag(fit)
        se = np.linalg.norm(x * found.res * found.sd) / (x @ x)
        return (coef(fit)["market"] - centre) / se

    b = tilt_boot(GRAVITY, gap, [249, 60, 60], index=2, tilt=False, **SAMPLES, seed=26)
    aimed = tilt_boot(
        ACME, slope, [119, 20, 20], alpha=[0.05, 0.95], tilt=False, centre=1.1, seed=30
    )
    check("tilt.boot", b.theta, b.t.mean(axis=0), aimed.theta, aimed.t)


def test_the_influence_of_each_family_on_a_partial_correlation():
    def partial_correlation(d):
        inverse = np.linalg.inv(np.cov(np.log(d.to_numpy()).T))
        return -inverse[0, 2] / np.sqrt(inverse[0, 0] * inverse[2, 2])

    b = boot(FRETS, partial_correlation, 299, seed=29)
    check("jack.after.boot and plot", first(b), empinf(b))
    found = jack_after_boot(b, useJ=False, stinf=False)
    np.testing.assert_array_equal(found.influence, empinf(b))
    assert len(plot(b, jack=True, useJ=False, stinf=False).figure.axes) == 3


def test_cross_validation_and_its_shortcut_by_leverage():
    def wrong(y, p):
        return np.mean((p > 0.5) != y)

    nodes, costs = glm("r ~ stage + xray + acid", NODAL, family="binomial"), glm(COSTS, NUCLEAR)
    by_leverage = np.mean((costs.residuals() / (1 - glm_diag(costs).h)) ** 2)
    folds = cv_glm(NODAL, nodes, cost=wrong), cv_glm(NODAL, nodes, cost=wrong, K=11, seed=33)
    check("cv.glm", *(each.delta for each in folds), by_leverage)


def test_diagnostics_of_a_gamma_model():
    found = glm_diag(glm("cost ~ date + log(cap)", NUCLEAR, family="Gamma", link="log"))
    check("glm.diag", found.to_frame().T, found.sd)
    assert len(found.plot()) == 4
