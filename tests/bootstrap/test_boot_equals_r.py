"""Replicates, intervals and influence values against R's boot package."""

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import boot, boot_ci, empinf, load_data, rnorm, runif, set_seed, tsboot

R = recorded("boot")
X = np.array([3, 1, 4, 1.5, 9, 2.6, 5, 7.7])
G = [2, 1, 2, 1, 3, 2, 1, 1]
CARS = load_data("Auto").head(60)
MPG, WEIGHT = CARS.mpg.to_numpy(), CARS.weight.to_numpy()
LEVELS = [0.8, 0.95, 0.999]
extreme_limits_expected = pytest.mark.filterwarnings("ignore:too few replicates")


def argument(d, i):
    return i


def noisy(d, i):
    return d[i].mean() + runif(1)


def noisy_sum(series):
    return series.sum() + runif(1)


DRAWS = {
    "ordinary": lambda: boot(X, argument, 5),
    "ordinary strata": lambda: boot(X, argument, 5, strata=G),
    "balanced": lambda: boot(X, argument, 5, "balanced"),
    "balanced strata": lambda: boot(X, argument, 5, "balanced", strata=G),
    "permutation": lambda: boot(X, argument, 5, "permutation"),
    "permutation strata": lambda: boot(X, argument, 5, "permutation", strata=G),
    "antithetic": lambda: boot(X, argument, 5, "antithetic", L=X),
    "antithetic by influence": lambda: boot(X, lambda d: d.var(ddof=1), 6, "antithetic"),
    "simple": lambda: boot(X, argument, 5, simple=True),
    "simple strata": lambda: boot(X, argument, 5, simple=True, strata=G),
    "frequencies": lambda: boot(X, argument, 5, stype="f", strata=G),
    "weights": lambda: boot(X, argument, 5, stype="w"),
    "factor strata": lambda: boot(X, argument, 5, strata=pd.Categorical(G, [3, 2, 1])),
    "noisy": lambda: boot(X, noisy, 5),
    "noisy simple": lambda: boot(X, noisy, 5, simple=True),
    "noisy parametric": lambda: boot(
        X, lambda d: d.mean() + runif(1), 5, "parametric", ran_gen=lambda d, m: rnorm(8, m), mle=2
    ),
    "one row": lambda: boot([7], lambda d, i: d[i], 5),
    "long permutation": lambda: boot(range(1, 701), lambda d, i: d @ (i + 1), 400, "permutation"),
    "blocks": lambda: tsboot(X, lambda s: s, 4, l=3),
    "blocks unwrapped": lambda: tsboot(X, lambda s: s, 4, l=3, endcorr=False),
    "blocks longer": lambda: tsboot(X, np.sum, 4, l=4, n_sim=13),
    "blocks noisy": lambda: tsboot(X, noisy_sum, 4, l=3),
    "blocks recoloured": lambda: tsboot(
        X, np.sum, 4, l=3, ran_gen=lambda s, n, a: s.cumsum() + rnorm(n, a), ran_args=2
    ),
    "blocks of a frame": lambda: tsboot({"x": X, "g": G}, lambda d: d.x @ d.g, 4, l=3),
    "model": lambda: tsboot(
        X, noisy_sum, 4, sim="model", n_sim=5, ran_gen=lambda s, n, a: rnorm(n, a), ran_args=2
    ),
}


@pytest.mark.parametrize("case", R["draws"])
def test_replicates_and_the_stream_afterwards(case):
    set_seed(3)
    b = DRAWS[case]()
    assert_equals_r([*b.t0, *b.t.ravel(), *runif(1)], R["draws"][case])


def ratio(d, i):
    return MPG[i].std(ddof=1) / WEIGHT[i].mean()


def weighted(d, w):
    return (MPG**2 @ w) / (WEIGHT @ w)


RUNS = {
    "regression": (ratio, 500, {}),
    "few": (ratio, 40, {}),
    "strata": (ratio, 500, {"strata": "origin"}),
    "few strata": (ratio, 40, {"strata": "origin"}),
    "balanced": (ratio, 300, {"sim": "balanced"}),
    "antithetic": (ratio, 300, {"sim": "antithetic", "L": WEIGHT + np.arange(1, 61) / 100}),
    "antithetic by influence": (lambda d, i: np.sqrt(i + 1).sum(), 300, {"sim": "antithetic"}),
    "weights": (weighted, 200, {"stype": "w"}),
    "frequencies": (weighted, 200, {"stype": "f"}),
    "few frequencies": (weighted, 40, {"stype": "f"}),
    "gaps": (lambda d, i: np.nan if (i == 0).sum() > 1 else ratio(d, i), 500, {}),
    "ties": (lambda d, i: np.median(MPG[i]), 999, {}),
}


def run(case):
    statistic, count, options = RUNS[case]
    return boot(CARS, statistic, count, seed=5, **options)


@extreme_limits_expected
@pytest.mark.filterwarnings("ignore:.*replicates failed")
@pytest.mark.parametrize("case", R["intervals"])
def test_intervals_and_influence(case):
    b = run(case)
    assert_equals_r(empinf(b), R["influence"][case], rtol=1e-6, atol=1e-9)
    intervals = boot_ci(b, LEVELS)
    for kind, limits in R["intervals"][case].items():
        assert_equals_r(getattr(intervals, kind), limits)


@pytest.mark.parametrize("kind", ["jack", "pos"])
def test_other_influence_values(kind):
    assert_equals_r(empinf(run("strata"), type=kind), R[kind])


@extreme_limits_expected
@pytest.mark.parametrize(
    "case, scale",
    [
        ("studentized", {}),
        ("logged", {"h": np.log}),
        ("logged", {"h": np.log, "hdot": np.reciprocal}),
        ("logged_and_back", {"h": np.log, "hinv": np.exp}),
    ],
)
def test_studentized_and_transformed_intervals(case, scale):
    b = boot(WEIGHT, lambda d: [d.mean(), d.var(ddof=1) / 60], 499, seed=5)
    intervals = boot_ci(b, LEVELS, var_index=1, **scale)
    assert len(R[case]) == 5
    for kind, limits in R[case].items():
        assert_equals_r(getattr(intervals, kind), limits)


def test_stationary_blocks_of_a_long_series():
    b = tsboot(load_data("Weekly").Volume, np.mean, 20000, l=12.5, sim="geom", seed=1)
    assert b.se[0] == pytest.approx(R["stationary_se"], rel=1e-9)


def test_weights_sum_to_one_in_each_stratum():
    # R's replicates do not, so only its frequencies and influence values can be compared.
    weights, counts = (boot(X, argument, 5, stype=s, strata=G, seed=1).t for s in "wf")
    np.testing.assert_allclose(weights, counts / np.bincount(G)[G])
    b = boot(CARS, weighted, 2, stype="w", strata="origin")
    assert_equals_r(empinf(b), R["inf"], rtol=1e-6, atol=1e-9)
