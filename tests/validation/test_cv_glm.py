import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import statsmodels.formula.api as smf
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    FormulaCVWarning,
    cv_glm,
    glm,
    lm,
    load_data,
    runif,
    set_seed,
)

Auto, Bikeshare, Default, Hitters, Wage, Weekly = map(
    load_data, ["Auto", "Bikeshare", "Default", "Hitters", "Wage", "Weekly"]
)
CALLS = {
    "leave_one_out": lambda: cv_glm("mpg ~ poly(horsepower, 3)", Auto),
    "ten_fold": lambda: cv_glm("mpg ~ weight * factor(origin)", Auto, 10),
    "splines": lambda: cv_glm("wage ~ ns(age, 4) + education", Wage, K=10),
    "splines_loo": lambda: cv_glm("mpg ~ bs(horsepower, df = 5)", Auto.head(120)),
    "absolute": lambda: cv_glm("mpg ~ horsepower", Auto, K=5, cost="mae"),
    "logit_loo": lambda: cv_glm(Weekly, glm("Direction ~ Lag1 + Lag2", Weekly, "binomial")),
    "probit": lambda: cv_glm(
        "default ~ balance + student", Default, 10, family="binomial", link="probit"
    ),
    "poisson": lambda: cv_glm(
        "bikers ~ temp + hr + offset(log(hum + 1))", Bikeshare, 5, family="poisson"
    ),
    "gamma": lambda: cv_glm("mpg ~ weight + year", Auto, 8, family="Gamma", link="log"),
    "weighted": lambda: cv_glm("mpg ~ weight", Auto, 7, weights=Auto.cylinders - 2),
}


def assert_r_agrees(name, call):
    set_seed(11)
    result = call()
    assert_equals_r([result.K, *result.delta, *runif(1)], recorded("cross_validation")[name])


@pytest.mark.parametrize("name", CALLS)
def test_delta_and_the_stream_equal_r(name):
    assert_r_agrees(name, CALLS[name])


def test_k_moves_as_in_r():
    with pytest.warns(FormulaCVWarning, match="from 15 to 17"):
        assert_r_agrees("moved_k", lambda: cv_glm("mpg ~ weight", Auto.head(50), K=15))


def absolute(y, prediction):
    return np.mean(np.abs(y - prediction))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: cv_glm(Auto, fit, absolute, 5),
        lambda fit: cv_glm(Auto, fit, K=5, cost=absolute),
        lambda fit: cv_glm(data=Auto, glmfit=fit, K=5, cost=absolute),
        lambda fit: cv_glm(fit, Auto, 5, cost=absolute),
        lambda fit: cv_glm(fit, K=5, cost=absolute),
        lambda fit: cv_glm(formula=fit.formula, data=Auto, K=5, cost=absolute),
        lambda fit: cv_glm(Auto, smf.ols(fit.formula, Auto).fit(), absolute, 5),
        lambda fit: cv_glm(Auto, lm(fit.formula, Auto.head(50)), absolute, 5),
    ],
)
def test_every_order_of_arguments(call):
    assert_r_agrees("absolute", lambda: call(glm("mpg ~ horsepower", Auto)))


def test_the_books_numbers():
    set_seed(17)
    errors = [cv_glm(f"mpg ~ poly(horsepower, {d})", Auto, K=10).delta[0] for d in (1, 2, 3)]
    assert np.round(errors, 2).tolist() == [24.27, 19.27, 19.35]
    assert round(cv_glm("mpg ~ horsepower", Auto).error, 2) == 24.23


def test_incomplete_rows_go_before_folding_and_teach_nothing():
    formula = "Salary ~ ns(Hits, 3) + League"
    result, clean = (cv_glm(formula, d, K=5, seed=1) for d in (Hitters, Hitters.dropna()))
    np.testing.assert_allclose(result.delta, clean.delta, rtol=1e-12)
    assert result.predictions.index.equals(Hitters.dropna().index)
    assert "263 rows (59 incomplete left out)" in repr(result)


def test_a_fit_keeps_the_values_it_took_from_the_caller():
    degree = 2
    fit = glm("mpg ~ poly(horsepower, degree)", Auto.head(100))
    degree = 5  # noqa: F841
    want = cv_glm("mpg ~ poly(horsepower, 2)", Auto).error
    assert cv_glm(Auto, fit).error == pytest.approx(want)


def test_editing_the_frame_gives_a_fresh_answer_and_spares_old_results():
    data = Auto.copy()
    fit, first = glm("mpg ~ weight", data), cv_glm("mpg ~ weight", data)
    before = first.to_frame()
    data.loc[:, "mpg"] *= 2
    assert cv_glm("mpg ~ weight", data).error == pytest.approx(4 * first.error)
    assert cv_glm(data, fit).error == pytest.approx(4 * first.error)
    assert cv_glm(fit).error == pytest.approx(first.error)
    assert first.to_frame().equals(before)


def test_concurrent_seeded_calls_do_not_disturb_each_other():
    def error(seed):
        return cv_glm("mpg ~ ns(weight, 3)", Auto, K=7, seed=seed).error

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(error, range(12))) == list(map(error, range(12)))


def test_a_result_pickles_with_its_own_cost():
    result = cv_glm("mpg ~ weight", Auto, K=7, cost=lambda y, p: np.median(abs(y - p)))
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_a_small_call_imports_nothing_heavy():
    code = (
        "import sys; from formulacv import *; cv_glm('mpg ~ weight', load_data('Auto'), K=10); "
        "print(*{'numba', 'statsmodels', 'matplotlib', 'sklearn', 'joblib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == []


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cv_glm("mpg ~ weight", Auto, K=1), "K must be from 2 to 392"),
        (lambda: cv_glm("mpg ~ weight", Auto, K=400), "K must be from 2 to 392"),
        (lambda: cv_glm("mpg ~ weight", Auto, K=2.5), "whole number"),
        (lambda: cv_glm("mpg ~ weight", Auto, K="ten"), "'loo'"),
        (lambda: cv_glm("mpg ~ weight", Auto.head(1)), "at least 2 complete rows"),
        (lambda: cv_glm("mpg ~ .", Auto, K=10), "level .* of name is missing from a training"),
        (lambda: cv_glm("default ~ balance", Default), "family='binomial'"),
        (lambda: cv_glm("mpg ~ weight", Auto, family="binomial"), "from 0 to 1"),
        (lambda: cv_glm("mpg ~ weight", Auto, cost="msee"), "Did you mean 'mse'"),
        (lambda: cv_glm("mpg ~ weight", Auto, cost="auc"), "probabilities"),
        (lambda: cv_glm(Auto, lm("mpg ~ weight", Auto), 10), "Write K=10"),
        (lambda: cv_glm(Auto, lm("mpg ~ weight", Auto), family="poisson"), "keeps its own"),
        (lambda: cv_glm(Auto), "formula or a fitted model"),
        (lambda: cv_glm("mpg ~ weight", Auto, 10, "binomial"), "too many arguments"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(FormulaCVError, match=words):
        call()


def test_a_subset_follows_its_own_rows_and_no_others():
    american = Auto.origin == 1
    fit = lm("mpg ~ horsepower", Auto, subset=american, weights=Auto.cylinders / 2)
    want = cv_glm(fit).error
    for same_rows in (Auto, Auto.assign(extra=1), Auto[american]):
        assert cv_glm(same_rows, fit).error == pytest.approx(want)
    with pytest.raises(FormulaCVError, match="subset= for other rows"):
        cv_glm(Auto.sort_values("mpg").reset_index(drop=True), fit)
