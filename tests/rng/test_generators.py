"""Each generator beside R's record, in plain Python and compiled."""

import subprocess
import sys
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded
from scipy.linalg import eigh

import formulacv
from formulacv import (
    FormulaCVError,
    arima_sim,
    mvrnorm,
    rbinom,
    rexp,
    rgamma,
    rmultinom,
    rmvnorm,
    rnorm,
    rpois,
    runif,
    set_seed,
)
from formulacv.rng import one_by_one, variates
from formulacv.rng.stream import Stream

CALLS = [call for call in recorded("generators") if "(" in call]
COUNTS = ("rbinom", "rpois", "rgeom", "rnbinom", "rmultinom")
# With these, the calls that R recorded are Python.
NAMES = vars(formulacv) | {
    "c": lambda *values: list(values),
    "seq": lambda start, end, by=1: start + by * np.arange(round((end - start) / by) + 1),
    "list": dict,
    "Inf": np.inf,
    "NaN": np.nan,
    "TRUE": True,
    "general": [[2, 0.6, -0.9], [0.6, 1, 0.2], [-0.9, 0.2, 3]],
    "exchangeable": 0.5 + 0.5 * np.eye(3),
    "identity": np.eye(3),
    "pair": [[1, -0.7], [-0.7, 1]],
}


def run(call, n=3):
    """The draws, and the uniform that follows them."""
    set_seed(42)
    return eval(call, NAMES | {"n": n}), runif(1)[0]


@pytest.fixture
def compiling(monkeypatch):
    def switch(on):
        monkeypatch.setattr(one_by_one, "WORTH_COMPILING", 0 if on else np.inf)

    return switch


@pytest.mark.parametrize("large", [False, True], ids=["python", "compiled"])
@pytest.mark.parametrize("call", CALLS)
def test_values_and_stream_equal_r(call, large, compiling):
    for name, vectors in recorded("generators")["eigenvectors"].items():
        uses_them = call.startswith("mvrnorm") and name in call
        if uses_them and not np.allclose(eigh(NAMES[name], driver="evr")[1][:, ::-1], vectors):
            pytest.skip("this LAPACK picks other eigenvectors than the one that R had")
    compiling(large)
    drawn, after = run(call, 400_000 if large else 2000)
    length, *ends, checksum, next_uniform = recorded("generators")[call][large]
    assert drawn.dtype == (np.int64 if call.startswith(COUNTS) else float)
    drawn = drawn.ravel(order="F")
    assert len(drawn) == length
    assert_equals_r(after, next_uniform, rtol=1e-14, atol=0)
    finite = np.where(np.isfinite(drawn), drawn, np.nan)
    assert_equals_r([*finite[:2], *finite[-2:]], ends, rtol=1e-10, atol=0)
    weights = np.arange(1, length + 1) % 97 + 1
    if call.startswith(COUNTS):
        assert (drawn % 101) @ weights == checksum
    else:
        assert_equals_r(np.nan_to_num(finite / (1 + abs(finite)), nan=2) @ weights, checksum, 1e-10)


EXTREMES = [0, 1e-300, 1e-9, 0.4, 1, 1 + 1e-15, 7, 60, 1e9, 1e17, 1e300, np.inf]


@pytest.mark.parametrize(
    "name", ["rexp", "rt", "rpois", "rgeom", "rgamma", "rchisq", "rf", "rbeta", "rbinom", "rnbinom"]
)
def test_compiling_changes_no_bit_even_at_the_extremes(name, compiling):
    def outcome(compiled, parameters):
        compiling(compiled)
        set_seed(1)
        try:
            return getattr(formulacv, name)(100, *parameters).tolist(), runif(1)[0]
        except FormulaCVError as error:
            return str(error)

    for parameters in product(
        EXTREMES, repeat=1 if name in ["rexp", "rt", "rpois", "rgeom"] else 2
    ):
        compiled, plain = outcome(True, parameters), outcome(False, parameters)
        np.testing.assert_equal(compiled, plain, err_msg=str(parameters))


@pytest.mark.parametrize("compiled", [False, True])
def test_draws_one_at_a_time_equal_draws_at_once(compiled, compiling):
    compiling(compiled)
    set_seed(3)
    singly = [formulacv.rf(1, 0.5, 2)[0] for _ in range(3000)]
    assert singly == formulacv.rf(3000, 0.5, 2, seed=3).tolist()


def test_a_handful_of_draws_do_not_import_numba():
    script = """
import sys
from formulacv import *
rexp(5), rgamma(5, 2), rchisq(5, 2, 1), rt(5, 3), rf(5, 3, 4), rbeta(5, 2, 3), rlnorm(5)
rbinom(5, 500, 0.4), rpois(5, 80), rgeom(5, 0.2), rnbinom(5, 3, 0.2), rmultinom(5, 9, [1, 2])
mvrnorm(5, [0], [[1]]), arima_sim({"ar": 0.5}, 50)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_many_small_calls_come_to_be_compiled(monkeypatch):
    monkeypatch.setattr(one_by_one, "_draws_so_far", Counter())
    monkeypatch.setattr(one_by_one, "WORTH_COMPILING", 50)
    ran = []
    monkeypatch.setattr(one_by_one, "_in_python", lambda *_: ran.append("python"))
    monkeypatch.setattr(one_by_one, "_in_numba", lambda *_: ran.append("numba"))
    for _ in range(3):
        rexp(20)
    assert ran == ["python", "python", "numba"]


ONE_OF_EACH = {call.split("(")[0]: call for call in reversed(CALLS)}


@pytest.mark.parametrize("call", ONE_OF_EACH.values())
def test_a_seed_draws_privately(call):
    private, after = run(f"{call[:-1]}, seed=42)")
    np.testing.assert_array_equal(private, run(call)[0])
    assert after == runif(1, seed=42)[0]


@pytest.mark.parametrize("call", [c for c in ONE_OF_EACH.values() if "arima" not in c])
def test_no_draws(call):
    drawn, after = run(call, n=0)
    assert drawn.size == 0 and after == runif(1, seed=42)[0]


def test_an_empty_parameter_serves_for_no_draws():
    assert rpois([], []).size == rnorm(0, [], [1, 2]).size == rbinom(0, [], 0.5).size == 0


def test_parameters_are_read_by_position_and_left_unchanged():
    shapes = pd.Series([0.5, 2, 9], index=[2, 0, 1], dtype="Float64")
    assert rgamma(shapes, shapes, seed=1).tolist() == rgamma(3, [0.5, 2, 9], seed=1).tolist()
    means = np.array([[1.0, 3], [2, 4]])
    assert rnorm(means, means, 0).tolist() == [1, 2, 3, 4]
    assert means.tolist() == [[1, 3], [2, 4]]


def test_shapes_are_rs():
    assert rmultinom(5, 9, [1, 2, 3]).shape == (3, 5)
    assert mvrnorm(5, [0, 0], np.eye(2)).shape == (5, 2)
    assert mvrnorm(mu=[0, 0], Sigma=np.eye(2)).shape == (2,)
    assert rmvnorm(1, [0, 0]).shape == (1, 2)


@pytest.mark.parametrize("method", ["eigen", "chol"])
def test_a_singular_covariance_gives_dependent_columns(method):
    drawn = rmvnorm(50, sigma=np.ones((3, 3)), method=method, seed=1)
    np.testing.assert_allclose(drawn, drawn[:, [0, 0, 0]], atol=1e-6)


def test_many_variables():
    drawn = mvrnorm(60, np.arange(40), 1 + np.eye(40), empirical=True, seed=1)
    np.testing.assert_allclose(np.cov(drawn.T), 1 + np.eye(40))
    np.testing.assert_allclose(drawn.mean(axis=0), np.arange(40), atol=1e-12)


def test_a_huge_binomial_keeps_its_variance():
    # R's is 17% too large here.
    assert rbinom(200_000, 2e9, 0.5, seed=1).var() / 5e8 == pytest.approx(1, abs=0.01)


def test_rand_gen_draws_from_the_private_stream():
    series = arima_sim({}, 4, lambda n, rate: rexp(n, rate), rate=2, seed=1)
    assert series.tolist() == rexp(4, 2, seed=1).tolist()


def test_stream_level_draws_use_the_stream_that_they_are_given():
    stream = Stream(42)
    got = variates.gamma(stream, 3, [1, 2], 0.5), variates.poisson(stream, 3, np.array([2, 40]))
    want, after = run("rgamma(n, c(1, 2), 2), rpois(n, c(2, 40))")
    np.testing.assert_equal(got, want)
    assert stream.uniforms(1)[0] == after


BAD = {
    "rexp(-1)": "n must be from 0",
    "rexp('3')": "n must be a number",
    "rexp(n, 0)": "rate must hold numbers above 0",
    "rexp(n, c(1, NaN))": "rate .* has nan at position 1",
    "rexp(n, c())": "rate .* is empty",
    "rexp(n, 'fast')": "rate must hold numbers",
    "rexp(n, None)": "rate must hold numbers",
    "rexp(n, 1j)": "rate must hold numbers",
    "rgamma(n, -1)": "shape .* negative",
    "rgamma(n, 1, rate=2, scale=2)": "rate or scale",
    "rchisq(n, Inf)": "df must hold finite",
    "rchisq(n, 1, -1)": "ncp",
    "rt(n, 0)": "df",
    "rt(n, Inf, ncp=1)": "df .* when ncp is given",
    "rf(n, 1, 0)": "df2",
    "rbeta(n, -1, 1)": "shape1",
    "rlogis(n, scale=-1)": "scale",
    "rcauchy(n, NaN)": "location",
    "rlnorm(n, sdlog=-1)": "sdlog",
    "rweibull(n, 0)": "shape",
    "rbinom(n, 2.5, 0.5)": "size must hold whole",
    "rbinom(n, 2, 1.1)": "prob",
    "rpois(n, -1)": "lambda_",
    "rpois(n, lam=1)": "Write lambda_=",
    "rgeom(n, 0)": "prob",
    "rgeom(n, 1e-30)": "Raise prob",
    "rnbinom(n, 2)": "one of prob and mu",
    "rnbinom(n, 2, 0.5, 1)": "one of prob and mu",
    "rnbinom(n, 0, 0.5)": "size",
    "rmultinom(n, 2, c(0, 0))": "prob must have",
    "rmultinom(n, -2, c(1, 1))": "size",
    "mvrnorm(n, c(0, 0))": "Sigma",
    "mvrnorm(n, c(0, 0), general)": "Sigma must be a square",
    "mvrnorm(n, c(0, 0), [[1, 2], [2, 1]])": "Sigma .* negative eigenvalue",
    "mvrnorm(n, c(0, 0), [[1, 0], [0.5, 1]])": "Sigma must be symmetric",
    "mvrnorm(2, c(0, 0), pair, empirical=True)": "n must exceed",
    "rmvnorm(n)": "mean or sigma",
    "rmvnorm(n, sigma=pair, method='qr')": "method",
    "arima_sim(0.7, n)": "model must be a dict",
    "arima_sim(list(AR=0.7), n)": "key of model",
    "arima_sim(list(ar=1), n)": "not stationary",
    "arima_sim(list(ar=c(0.3, 0.7)), n)": "not stationary",
    "arima_sim(list(ar=0.5, order=c(2, 0, 0)), n)": r"order must be \(1, d, 0\)",
    "arima_sim(list(ar=0.5), n, n_start=0)": "n_start",
    "arima_sim(list(ar=0.5), n, innov=c(1))": "innov needs 3",
    "arima_sim(list(ar=0.5), n, sigma=2)": "no argument sigma",
    "arima_sim(list(), n, 2)": "rand_gen must be a function",
    "arima_sim(list(), n, sd=-1)": "sd",
}


@pytest.mark.parametrize("call", BAD)
def test_a_bad_parameter_is_named(call):
    with pytest.raises(FormulaCVError, match=BAD[call]):
        run(call)
