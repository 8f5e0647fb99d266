"""The arguments and specialised calls of R's boot package, beside reference/boot_package.R."""

from functools import cache

import numpy as np
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    boot,
    boot_array,
    boot_ci,
    empinf,
    glm,
    jack_after_boot,
    load_data,
    rnorm,
    runif,
    set_seed,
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
    k3_linear,
    linear_approx,
    norm_ci,
    smooth_f,
    tilt_boot,
    var_linear,
)

R = recorded("boot_package")
X = np.array([3, 1, 4, 1.5, 9, 2.6, 5, 7.7])
G = [2, 1, 2, 1, 3, 2, 1, 1]
P = np.array([2, 7, 1, 8, 2, 8, 1.8, 3])
AUTO = load_data("Auto")
CARS = AUTO.iloc[::13]
HEAVY, MILD = CARS.weight > 3000, 1 + CARS.mpg / 60
LEVELS = [0.8, 0.95]


def positions(d, i):
    return i


def both(d, i, j):
    return [i, j]


def schemes(sim):
    return {
        sim: lambda: boot(X, positions, 5, sim, weights=P),
        f"{sim} equal": lambda: boot(X, positions, 5, sim, weights=np.ones(8)),
        f"{sim} zero": lambda: boot(X, positions, 5, sim, weights=P * (X > 1)),
        f"{sim} strata": lambda: boot(X, positions, 5, sim, strata=G, weights=P),
        f"{sim} two": lambda: boot(X, positions, [3, 4], sim, strata=G, weights=[P, P[::-1]]),
        f"{sim} long": lambda: boot(AUTO, lambda d: d.mpg.mean(), 9, sim, weights="weight"),
    }


DRAWS = {
    **schemes("ordinary"),
    **schemes("balanced"),
    "whole multiples": lambda: boot(X, positions, 9, "balanced", weights=range(1, 9)),
    "simple": lambda: boot(X, positions, 5, weights=P, simple=True),
    "frequencies": lambda: boot(X, positions, 5, stype="f", weights=P),
    "m": lambda: boot(X, both, 5, m=3),
    "m strata": lambda: boot(X, both, 5, m=3, strata=G),
    "m each": lambda: boot(X, both, 5, m=[2, 1, 2], strata=G),
    "m none": lambda: boot(X, both, 5, m=[2, 0, 0], strata=G),
    "m frequencies": lambda: boot(X, both, 5, stype="f", m=2),
    "own simulation": lambda: boot(X, lambda d: (d + rnorm(8)).mean(), 5, "parametric"),
}


@pytest.mark.parametrize("case", R["draws"])
def test_draws_are_rs_and_leave_the_stream_where_r_does(case):
    set_seed(11)
    b = DRAWS[case]()
    assert_equals_r(np.r_[b.t0, b.t.ravel(), runif(1)], R["draws"][case])


def spread(d, i):
    mpg = d.mpg.to_numpy()[i]
    return [mpg.std(ddof=1) / mpg.mean(), mpg.var(ddof=1) / 2e4, d.weight.to_numpy()[i].mean()]


def ratio(d, w):
    return (d.mpg @ w) / (d.acceleration @ w)


@cache
def plain():
    return boot(CARS, spread, 499, seed=12)


@cache
def layered():
    return boot(CARS, spread, 499, strata=HEAVY, seed=13)


@cache
def tilted():
    return boot(CARS, spread, 499, weights=MILD, seed=14)


@cache
def mixed():
    return boot(CARS, spread, [200, 299], strata=HEAVY, weights=[MILD, 1 / MILD], seed=15)


@cache
def L():
    return empinf(data=CARS, statistic=ratio)


def logs():
    return {"t0": np.log(plain().t0[0]), "t": np.log(plain().t[:, 0])}


def curves():
    shape = np.linalg.cholesky(0.6 + 0.4 * np.eye(5)).T
    return rnorm(399 * 5, seed=16).reshape(399, 5, order="F") @ shape


def joined(*parts):
    return np.concatenate([np.ravel(part) for part in parts])


def kinds(ci):
    return joined(ci.normal, ci.basic, ci.student, ci.percent, ci.bca)


def three(e):
    return joined(e.raw, e.rat, e.reg)


def moments(e):
    return joined(e.bias, e.var, e.k3, e.tL[:5])


def bands(e):
    return joined(e.point, e.overall, e.k_pt, e.err_pt, e.k_ov, e.err_ov, e.err_nom)


def diagnostics(formula, **options):
    found = glm_diag(glm(formula, CARS, **options))
    return joined(found.to_frame().T, found.sd)


def across(b, **options):
    return np.sort(jack_after_boot(b, plot=False, **options).influence)


def chances(tilt):
    return np.c_[tilt.p, tilt.theta]


CALLS = {
    "ci pair": lambda: kinds(boot_ci(plain(), LEVELS, index=[0, 1])),
    "ci variances": lambda: kinds(
        boot_ci(plain(), LEVELS, var_t0=0.002, var_t=plain().t[:, 2] / 2e6)
    ),
    "ci derived": lambda: kinds(
        boot_ci(plain(), LEVELS, **logs(), var_t0=0.02, var_t=plain().t[:, 1] * 9)
    ),
    "ci scale": lambda: kinds(
        boot_ci(plain(), LEVELS, var_t0=0.002, var_t=plain().t[:, 1], h=np.log, hinv=np.exp)
    ),
    "ci L": lambda: boot_ci(layered(), LEVELS, "bca", L=L()).bca,
    "empinf data": L,
    "empinf strata": lambda: empinf(data=CARS, statistic=ratio, strata=HEAVY, eps=0.01),
    "empinf jack": lambda: empinf(data=CARS, statistic=spread, stype="i", index=1, strata=HEAVY),
    "empinf pos": lambda: empinf(data=CARS, statistic=ratio, stype="f", type="pos"),
    "empinf t": lambda: empinf(plain(), t=logs()["t"]),
    "empinf weights": lambda: empinf(tilted()),
    "jack raw": lambda: across(layered(), stinf=False),
    "jack t": lambda: across(plain(), t=logs()["t"]),
    "jack empinf": lambda: across(plain(), useJ=False),
    "jack L": lambda: across(plain(), useJ=False, L=L()),
    "jack L strata": lambda: across(layered(), useJ=False, L=L()),
    "jack inf": lambda: across(boot(CARS, ratio, 499, stype="w", seed=12), useJ=False),
    "linear moments": lambda: [f(L(), by) for by in (None, HEAVY) for f in (var_linear, k3_linear)],
    "linear": lambda: linear_approx(layered(), index=1),
    "linear jack": lambda: linear_approx(plain(), type="jack"),
    "linear L": lambda: linear_approx(plain(), L(), t0=2),
    "linear t": lambda: linear_approx(plain(), **logs()),
    "control": lambda: moments(control(plain())),
    "control strata": lambda: moments(control(layered(), index=1)),
    "control t": lambda: moments(control(plain(), **logs())),
    "control pooled": lambda: control(
        boot(CARS, lambda d: d.mpg.sum() / d.acceleration.sum(), 99, seed=17), bias_adj=True
    ),
    "control pooled w": lambda: control(boot(CARS, ratio, 99, stype="w", seed=17), bias_adj=True),
    "norm": lambda: norm_ci(plain(), LEVELS, index=2),
    "norm variance": lambda: norm_ci(plain(), LEVELS, var_t0=0.01),
    "norm L": lambda: norm_ci(conf=LEVELS, t0=1.4, L=L(), h=np.log, hinv=np.exp),
    "norm t": lambda: norm_ci(conf=LEVELS, **logs()),
    "abc": lambda: abc_ci(CARS, ratio, conf=LEVELS),
    "abc strata": lambda: abc_ci(CARS, ratio, strata=HEAVY, conf=LEVELS),
    "abc skewed": lambda: abc_ci(X, lambda d, w: [1, (w @ d**2) ** 2], 1, conf=LEVELS, eps=0.01),
    "envelope": lambda: bands(envelope(plain())),
    "envelope index": lambda: bands(envelope(plain(), level=[0.8, 0.9], index=[2, 0])),
    "envelope mat": lambda: bands(envelope(mat=curves(), level=0.87)),
    "envelope ties": lambda: bands(envelope(mat=curves().round(1), level=0.9)),
    "frequencies": lambda: freq_array(boot_array(layered(), True)[:3]),
    "tilt lambda": lambda: chances(exp_tilt(L(), lambda_=[-3, 5], t0=2, strata=HEAVY)),
    "smooth": lambda: smooth_f([0.28, 0.36], layered(), width=0.3),
    "smooth t": lambda: smooth_f(-1, plain(), t=logs()["t"]),
    "smooth weights": lambda: smooth_f(0.3, tilted()),
    "weights": lambda: imp_weights(mixed()),
    "weights own": lambda: imp_weights(mixed(), def_=False),
    "weights q": lambda: imp_weights(mixed(), q=np.sqrt(MILD)),
    "weights q plain": lambda: imp_weights(plain(), q=MILD),
    "moments": lambda: three(imp_moments(mixed(), 2)),
    "moments plain": lambda: three(imp_moments(plain())),
    "printed": lambda: np.c_[tilted().bias, tilted().se],
    "prob": lambda: three(imp_prob(mixed(), t0=[0.25, 0.3, 0.35])),
    "prob original": lambda: three(imp_prob(tilted(), 2)),
    "quantile": lambda: three(imp_quantile(mixed())),
    "quantile own": lambda: three(imp_quantile(mixed(), [0.3, 0.5, 0.7], 2, def_=False)),
    "percentile": lambda: boot_ci(tilted(), LEVELS, "perc").percent,
    "diag gaussian": lambda: diagnostics("mpg ~ weight", weights=MILD),
    "diag Gamma": lambda: diagnostics("mpg ~ weight", family="Gamma", link="log"),
    "diag binomial": lambda: diagnostics("I(mpg > 22) ~ acceleration", family="binomial"),
    "diag quasi": lambda: diagnostics("horsepower ~ weight", family="quasipoisson"),
}


@pytest.mark.parametrize("case", R["calls"])
def test_calls_give_rs_numbers(case):
    # ABC divides rounding errors by the square of a step of 0.001 / n, in R too.
    assert_equals_r(
        CALLS[case](), R["calls"][case], rtol=1e-6 if "abc" in case else 1e-8, atol=1e-10
    )


def test_a_tilt_finds_rs_multiplier_for_the_value_that_r_reached():
    tilt = exp_tilt(L(), R["tilt"]["reached"], 1.4, strata=HEAVY)
    assert_equals_r(tilt.lambda_, R["tilt"]["lambda"])


TILTS = {
    "exponential": {"R": [249, 40, 30]},
    "smooth": {"R": [249, 40, 30], "tilt": False, "width": 0.7, "strata": HEAVY},
    "balanced": {"R": [99, 40], "sim": "balanced", "alpha": 0.9, "tilt": False},
    "aimed": {"R": [0, 40], "theta": 0.4},
}


@pytest.mark.parametrize("case", R["tilt_boot"])
def test_tilt_boot_draws_rs_replicates(case):
    b = tilt_boot(CARS, spread, **TILTS[case], seed=18)
    assert_equals_r(b.theta, R["tilt_boot"][case]["theta"])
    assert_equals_r(b.t[:, 0], R["tilt_boot"][case]["t"])
