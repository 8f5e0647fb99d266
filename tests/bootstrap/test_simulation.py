"""simulate, replicate, tsboot's schemes and simple=True give R's draws, and leave its stream."""

import joblib
import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    boot_array,
    boot_fit,
    coef,
    glm,
    lm,
    load_data,
    replicate,
    rexp,
    rnorm,
    rq,
    runif,
    sample,
    set_seed,
    simulate,
    tsboot,
)

R = recorded("simulation")
CARS = (
    load_data("Auto")
    .iloc[::7]
    .assign(
        w=lambda d: 1 + d.year % 3,
        thrifty=lambda d: np.where(d.mpg > 23, "yes", "no"),
        lost=lambda d: d.year - 40,
        share=lambda d: d.cylinders / d.year,
    )
)
FITS = {
    "linear": lm("mpg ~ weight", CARS),
    "weighted": lm("mpg ~ weight", CARS, weights="w"),
    "logit": glm("thrifty ~ acceleration", CARS, "binomial"),
    "counts": glm("cbind(horsepower, lost) ~ weight", CARS, "binomial"),
    "shares": glm("share ~ weight", CARS, "binomial", weights="year"),
    "small_poisson": glm("cylinders ~ weight", CARS, "poisson"),
    "large_poisson": glm("horsepower ~ weight", CARS, "poisson"),
    "gamma": glm("mpg ~ weight", CARS, "Gamma", link="log"),
    "weighted_gamma": glm("mpg ~ weight", CARS, "Gamma", weights="w"),
}
X = load_data("Weekly").Volume[:23]


def assert_draws_as_r(seed, draw, r, rtol=1e-8):
    set_seed(seed)
    assert_equals_r(draw(), r["value"], rtol=rtol)
    assert_equals_r(runif(1), r["after"])


@pytest.mark.parametrize("name", FITS)
def test_simulate(name):
    def draw():
        drawn = simulate(FITS[name], 3)
        assert list(drawn) == ["sim_1", "sim_2", "sim_3"] and drawn.index.equals(CARS.index)
        return drawn == "yes" if name == "logit" else drawn

    assert_draws_as_r(3, draw, R["simulate"][name])


@pytest.mark.parametrize("name", R["parametric"])
def test_the_parametric_bootstrap_refits_those_responses(name):
    def draw():
        return boot_fit(FITS[name], 4, "parametric").t

    assert_draws_as_r(5, draw, R["parametric"][name], rtol=1e-7)


def recolour(e, n, level):
    return level + np.cumsum(e) + rnorm(n)


SERIES = {
    "stationary": (X, {"R": 5, "l": 4, "sim": "geom"}),
    "short_blocks": (X, {"R": 3, "l": 1, "sim": "geom"}),
    "longer": (X, {"R": 4, "l": 20.5, "sim": "geom", "n_sim": 60, "orig_t": False}),
    "recoloured": (
        X,
        {
            "R": 3,
            "l": 5,
            "sim": "geom",
            "n_sim": 30,
            "orig_t": False,
            "ran_gen": recolour,
            "ran_args": 7,
        },
    ),
    "modelled": (X, {"R": 3, "sim": "model", "orig_t": False, "ran_gen": recolour, "ran_args": 1}),
    "scrambled": (X, {"R": 3, "sim": "scramble"}),
    "scrambled_even": (X.to_frame()[1:], {"R": 3, "sim": "scramble"}),
    "scrambled_ties": (X.round(2).to_numpy(), {"R": 3, "sim": "scramble", "norm": False}),
}


@pytest.mark.parametrize("name", SERIES)
def test_time_series(name):
    (data, options), seed = SERIES[name], 1 + list(SERIES).index(name)
    assert_draws_as_r(
        seed, lambda: tsboot(data, lambda s: np.ravel(s), **options).t, R["series"][name]
    )


def test_stationary_blocks_can_be_recovered():
    b = tsboot(np.arange(30), lambda s: s, 7, l=4, sim="geom", seed=1)
    np.testing.assert_array_equal(boot_array(b, indices=True), b.t)


def test_without_the_original_the_printout_has_the_mean():
    b = tsboot(X, np.mean, 50, l=4, orig_t=False, seed=1)
    assert b.t0.isna().all() and "bias" not in str(b)
    assert b.to_frame().loc[0].tolist() == pytest.approx([b.t.mean(), b.t.std(ddof=1)])
    with_it = tsboot(X, np.mean, 50, l=4, seed=1)
    np.testing.assert_allclose(b.confint(level=0.8), with_it.confint("perc", 0.8))


def experiment():
    e = rexp(5)
    return e.mean(), e.max() > 2


def test_replicate():
    assert_draws_as_r(9, lambda: replicate(4, experiment), R["replicate"])


@pytest.mark.parametrize(
    "function, shape",
    [
        (lambda: rnorm(3).mean() > 0, (4,)),
        (lambda: rnorm(6).reshape(2, 3), (4, 2, 3)),
        (lambda: FITS["linear"].confint(), (4, 2, 2)),
        (lambda: coef(lm("y ~ x", {"x": rnorm(9), "y": rnorm(9)})), (4, 2)),
    ],
)
def test_replicate_has_a_row_for_each_call(function, shape):
    assert replicate(4, function).shape == shape
    assert replicate(1, function).shape == (1, *shape[1:])


def test_replicate_does_not_depend_on_how_many_workers():
    with joblib.parallel_config("threading"):
        two, three = (replicate(30, experiment, seed=1, n_jobs=k) for k in (2, 3))
    np.testing.assert_array_equal(two, three)
    assert len(np.unique(two[:, 0])) == 30


@pytest.mark.parametrize(
    "name, seed, options",
    [
        ("rows", 10, {}),
        ("clusters", 11, {"cluster": "year"}),
        ("wild", 12, {"cluster": "year", "method": "wild"}),
    ],
)
def test_simple_draws_as_sandwich_does(name, seed, options):
    def draw():
        return boot_fit(FITS["linear"], 30, simple=True, **options).vcov()

    assert_draws_as_r(seed, draw, R["one_after_another"][name])


def test_simple_residuals_are_a_loop_over_sample():
    fit = FITS["linear"]

    def slope():
        y = fit.fitted() + sample(fit.residuals().to_numpy(), replace=True)
        return coef(lm("y ~ weight", CARS.assign(y=y)))

    b = boot_fit(fit, 5, "residual", simple=True, seed=1)
    np.testing.assert_allclose(b.t, replicate(5, slope, seed=1))
    np.testing.assert_allclose(b.t_se, boot_fit(fit, 5, "residual", simple=True, seed=1).t_se)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: replicate(3, rnorm(2)), "lambda"),
        (lambda: replicate(3, rnorm), "no argument"),
        (lambda: replicate(3, lambda: sample(["heads", "tails"], 1)), "comparison"),
        (lambda: simulate(rq("mpg ~ weight", CARS)), "no law"),
        (lambda: simulate(lm("mpg ~ weight", CARS, weights="w - 1")), "weight zero"),
        (lambda: simulate(FITS["linear"], 0), "nsim"),
        (lambda: tsboot(pd.DataFrame({"a": X, "b": X}), len, 3, sim="scramble"), "single series"),
        (lambda: tsboot(X, len, 3, sim="scramble", n_sim=5), "n_sim"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(FormulaCVError, match=words):
        call()
