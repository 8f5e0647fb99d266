"""Workers change nothing."""

import numpy as np
import pytest

from formulacv import boot, coef, lm, load_data, rnorm, runif, set_seed, tsboot

AUTO = load_data("Auto")
MPG = AUTO.mpg.to_numpy()

RUNS = {
    "summary": lambda **o: boot(AUTO, lambda d, i: float(d.mpg[i].std()), 30, **o),
    "simple": lambda **o: boot(MPG, lambda x: np.ptp(x), 30, simple=True, **o),
    "clusters": lambda **o: boot(AUTO, lambda d: d.mpg.skew(), 30, cluster="year", **o),
    "vectorized": lambda **o: boot(MPG, np.mean, 30, vectorized=True, **o),
    "parametric": lambda **o: boot(MPG, max, 30, "parametric", ran_gen=lambda x, m: rnorm(9), **o),
    "stationary": lambda **o: tsboot(MPG, np.mean, 30, l=5, sim="geom", **o),
}


@pytest.mark.parametrize("case", RUNS)
def test_replicates_and_the_stream_do_not_depend_on_workers(case):
    def outcome(n_jobs):
        set_seed(1)
        return [*RUNS[case](n_jobs=n_jobs).t, *RUNS[case](n_jobs=n_jobs, seed=2).t, runif(1)]

    np.testing.assert_array_equal(outcome(2), outcome(1))


def test_on_workers_each_replicate_has_its_own_reproducible_stream():
    import joblib

    def draws(n_jobs):
        return boot(MPG, lambda x: runif(1), 40, seed=1, n_jobs=n_jobs).t

    on_two = draws(2)
    with joblib.parallel_config("threading"):
        assert (draws(3) == on_two).all()
    assert len(np.unique(on_two)) == 40


def test_variables_named_only_in_a_formula_reach_workers():
    degree = 2  # noqa: F841
    formula = "mpg ~ poly(weight, degree) + halved(year)"

    def halved(x):
        return x / 2

    def fit(d, i):
        return lm(formula, d, subset=i)

    alone, shared = (boot(AUTO, lambda d, i: coef(fit(d, i)), 8, seed=1, n_jobs=n) for n in (1, 2))
    np.testing.assert_allclose(shared.t, alone.t)
