"""boot_test equals a plain loop of refits."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    boot_test,
    feols,
    glm,
    ivreg,
    lm,
    load_data,
    runif,
    sample,
    screen,
    set_seed,
    step,
    summary,
)
from formulacv.bootstrap.schemes import MULTIPLIERS


def panel(states=7, years=6, seed=0):
    rng, n = np.random.default_rng(seed), states * years
    state, year = np.divmod(np.arange(n), years)
    a, b, noise = rng.normal(size=(3, states))[:, state] + rng.normal(size=(3, n))
    columns = {"state": state, "year": year, "a": a, "b": b, "y": 0.3 * a + noise * (1 + abs(b))}
    data = pd.DataFrame(columns).assign(w=rng.uniform(0.5, 3, n), o=rng.normal(size=n))
    return data.sample(frac=0.9, random_state=seed)


def drawn(wild, R, units):
    """The multipliers that seed=1 gives."""
    set_seed(1)
    if wild == "mammen":
        picks = (runif(R * units) > (1 + 5**0.5) / (2 * 5**0.5)).astype(int)
    else:
        picks = sample(len(MULTIPLIERS[wild]), R * units, replace=True)
    return MULTIPLIERS[wild][picks].reshape(R, units)


def by_refits(x, y, groups, matrix, rhs, multipliers):
    """The HC1 t or F statistic of the data, then of each replicate."""
    (n, k), count, bread = x.shape, groups.max() + 1, np.linalg.inv(x.T @ x)
    matrix = np.atleast_2d(matrix)

    def statistic(y):
        beta = bread @ x.T @ y
        sums = np.eye(count)[groups].T @ (x * (y - x @ beta)[:, None]) @ bread @ matrix.T
        spread, gap = sums.T @ sums * count / (count - 1) * (n - 1) / (n - k), matrix @ beta - rhs
        if len(gap) == 1:
            return gap[0] / np.sqrt(spread[0, 0])
        return gap @ np.linalg.solve(spread, gap) / len(gap)

    beta = bread @ x.T @ y
    beta -= bread @ matrix.T @ np.linalg.solve(matrix @ bread @ matrix.T, matrix @ beta - rhs)
    null = x @ beta
    return statistic(y), np.array([statistic(null + (y - null) * v[groups]) for v in multipliers])


HYPOTHESES = [
    ("a = 0", [0, 1, 0], 0),
    ("-a + 2*b = 0.4", [0, -1, 2], 0.4),
    (["a = 0.1", "a + b = 0"], [[0, 1, 0], [0, 1, 1]], [0.1, 0]),
]


@pytest.mark.parametrize("wild", MULTIPLIERS)
@pytest.mark.parametrize("cluster", ["state", None])
@pytest.mark.parametrize(("hypothesis", "matrix", "rhs"), HYPOTHESES)
def test_equals_refits_with_weights_offset_gaps_and_aliases(hypothesis, matrix, rhs, cluster, wild):
    data = panel()
    data.loc[data.index[:2], "a"] = np.nan
    data.loc[(data.state == 3) | (data.index == data.index[5]), "w"] = 0
    fit = lm("y ~ a + I(2 * a) + b", data, weights="w", offset="o")
    test = boot_test(fit, hypothesis, cluster, R=50, wild=wild, seed=1)

    used = data.dropna().query("w > 0")
    groups = pd.factorize(used.state, sort=True)[0] if cluster else np.arange(len(used))
    roots = np.sqrt(used.w.to_numpy())
    x, y = np.c_[roots, roots * used.a, roots * used.b], roots * (used.y - used.o).to_numpy()
    observed, t = by_refits(x, y, groups, matrix, rhs, drawn(wild, 50, groups.max() + 1))
    np.testing.assert_allclose([test.statistic, *test.t], [observed, *t], rtol=1e-8)
    assert test.p_value == np.mean(abs(t) >= abs(observed) - 1e-9)


@pytest.mark.parametrize(("wild", "states"), [("rademacher", 7), ("webb", 3)])
def test_few_patterns_are_each_used_once(wild, states):
    data = panel(states)
    test = boot_test(lm("y ~ a + b", data), "a = 0", "state", wild=wild)
    x, patterns = np.c_[np.ones(len(data)), data.a, data.b], product(*[MULTIPLIERS[wild]] * states)
    observed, t = by_refits(
        x, data.y.to_numpy(), data.state.to_numpy(), [0, 1, 0], 0, np.array(list(patterns))
    )
    np.testing.assert_allclose(np.sort(test.t), np.sort(t), rtol=1e-8)
    assert test.enumerated and test.p_value == np.mean(abs(t) >= abs(observed) - 1e-9)


def test_equals_a_loop_in_r():
    fit, want = lm("invest ~ value + capital", load_data("Grunfeld")), recorded("boot_test")
    test = boot_test(fit, "capital = 0", "firm", R=499, seed=1)
    assert_equals_r([test.statistic, test.p_value], want["clustered"])
    test = boot_test(fit, "capital = 0.2", R=499, seed=1)
    assert_equals_r([test.statistic, test.p_value], want["by_row"])


@pytest.mark.parametrize("fitter", [lm, glm])
def test_the_statistic_is_the_one_in_the_summary(fitter):
    fit = fitter("y ~ a + b", panel())
    want = summary(fit, cluster="state").coefficients.loc["a", "t value"]
    test = boot_test(fit, "a = 0", "state")
    assert (test.statistic, test.df) == (pytest.approx(want), 6)


@pytest.mark.parametrize("options", [{"cluster": "state"}, {"level": 0.8}, {"wild": "mammen"}])
def test_the_interval_holds_the_nulls_that_are_not_rejected(options):
    fit = lm("y ~ a + b", panel(12))

    def test(null):
        return boot_test(fit, f"a - b = {null:.15f}", R=499, seed=1, **options)

    (lower, upper), alpha = test(0).conf_int, 1 - options.get("level", 0.95)
    assert test(5).conf_int == pytest.approx((lower, upper))
    assert min(test(lower + 1e-6).p_value, test(upper - 1e-6).p_value) > alpha
    assert max(test(lower - 1e-6).p_value, test(upper + 1e-6).p_value) <= alpha


def test_five_clusters_of_signs_reject_nothing():
    fit = lm("y ~ a + b", panel(5))
    test = boot_test(fit, "a = 1e7", "state")
    assert (test.p_value, test.conf_int) == (2 / 32, (-np.inf, np.inf))
    assert "nothing is rejected" in str(test)
    assert np.isfinite(boot_test(fit, "a = 0", "state", wild="webb").conf_int).all()


@pytest.mark.parametrize("R", [9, 300])  # fewer than the clusters, and more
@pytest.mark.parametrize("hypothesis", ["a = 0", ["a = 0", "b = 0"]])
@pytest.mark.parametrize("effects", ["factor(state)", "factor(state) + factor(year)"])
def test_absorbed_effects_equal_dummies(effects, hypothesis, R):
    fit = lm(f"y ~ a + b + {effects}", panel(12), weights="w")
    got = boot_test(
        feols(f"y ~ a + b | {effects}", panel(12), weights="w", cluster="state"),
        hypothesis,
        R=R,
        seed=1,
    )
    want = boot_test(fit, hypothesis, "state", R=R, seed=1)
    # The two differ only in their small-sample factors.
    np.testing.assert_allclose(got.t / got.statistic, want.t / want.statistic, rtol=1e-8)
    assert got.p_value == want.p_value


def test_units_and_origin_do_not_matter():
    data = panel(12)
    moved = data.assign(a=1e9 * data.a, b=1e-7 * (data.b + 1e4), y=1e-5 * data.y)
    got, want = (boot_test(lm("y ~ a + b", d), ["a = 0", "b = 0"], "state") for d in (moved, data))
    np.testing.assert_allclose(got.t, want.t, rtol=1e-6)


@pytest.mark.parametrize(
    ("treatment", "few"),
    [
        ("(state < 2) & (year > 2)", 2),
        ("1 - (state < 2) * (year > 2)", 2),
        ("(state < 1) * year", 1),
        ("(state > 2) & (year > 2)", 3),
        ("(state < 10) & (year > 2)", None),
        ("(state > 0) & (year > state % 5)", None),
        ("a", None),
    ],
)
def test_the_printout_says_when_few_clusters_are_treated(treatment, few):
    data = panel(20)
    data["d"] = data.eval(treatment, engine="python").astype(float)
    fit = lm("y ~ d + factor(state) + factor(year)", data)
    text = str(boot_test(fit, "d = 0", "state", R=99))
    assert f"d sets only {few} of 20" in text if few else "Few treated" not in text


def test_the_result_prints_plots_and_pickles():
    fit = lm("y ~ a + b", panel(12))
    single, joint = (boot_test(fit, h, "state", R=99) for h in ("a = 0", ["a = 9", "b = 0"]))
    assert str(pickle.loads(pickle.dumps(single))) == str(single)
    assert list(single.to_frame()) == ["estimate", "statistic", "p_value", "lower", "upper"]
    assert (joint.conf_int, joint.df) == (None, (2, 11)) and "p-value < 0.01" in str(joint)
    assert single.plot().lines[0].get_xdata()[0] == single.statistic


@pytest.mark.parametrize(
    ("make", "hypothesis", "cluster", "message"),
    [
        (lambda d: glm("I(y > 0) ~ a", d, "binomial"), "a = 0", None, "use boot_fit"),
        (lambda d: ivreg("y ~ a | b", d), "a = 0", None, "use boot_fit"),
        (lambda d: step(lm("y ~ a", d)), "(Intercept) = 0", None, "use boot_fit"),
        (lambda d: screen("y ~ a + b", d, 1), "a = 0", None, "use boot_fit"),
        (lambda d: lm("y ~ a + I(-a)", d), "I(-a) = 0", None, "was not estimated"),
        (lambda d: lm("I(2 * a) ~ a", d), "a = 0", None, "the fit is perfect"),
        (lambda d: lm("y ~ a", d), "a = 0", ["state", "year"], "one way only"),
        (lambda d: lm("y ~ a", d.assign(state=1)), "a = 0", "state", "single value"),
        (lambda d: lm("y ~ factor(state)", d), "factor(state)1 = 0", "state", "no robust variance"),
        (lambda d: lm("y ~ a + b", d[d.state < 2]), ["a", "b"], "state", "at most 1 restr"),
    ],
)
def test_errors_name_the_cause(make, hypothesis, cluster, message):
    fit = make(panel())
    with pytest.raises(FormulaCVError, match=message):
        boot_test(fit, hypothesis, cluster)
