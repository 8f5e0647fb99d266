"""Nearest neighbours: R's classes and draws, every search, the shortcut, and bad input."""

import joblib
import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded
from simulated import simulated_data

from formulacv import (
    ArgumentError,
    DataError,
    FitError,
    FormulaCVError,
    compare,
    cv,
    knn,
    knn_cv,
    load_data,
    predict,
    runif,
    set_seed,
)
from formulacv.core.plans import LeaveOneOut
from formulacv.models.neighbours.search import Search
from formulacv.validation.held_out import predict_held_out

R, Auto = recorded("classifiers"), load_data("Auto")
COLUMNS = {"tenths": ["acceleration"], "plane": ["mpg", "acceleration"], "wide": Auto.columns[:7]}
TEST = np.arange(392) % 3 == 0
DATA = simulated_data(np.random.default_rng(3), 70)
X = DATA[["a", "b"]]


def assert_draws_as_r(origins, want):
    assert "".join("-" if pd.isna(v) else str(int(v) - 1) for v in origins) == want["classes"]
    assert_equals_r(runif(1), want["next_draw"])


@pytest.mark.parametrize("k", [1, 2, 6])
@pytest.mark.parametrize("name", COLUMNS)
def test_classes_and_draws_equal_r(name, k):
    x, y, want = Auto[COLUMNS[name]], Auto.origin, R[f"knn {name} {k}"]
    fit = knn(f"factor(origin) ~ {' + '.join(x.columns)}", Auto, k)
    for kind, classify in [
        ("split", lambda: knn(x[~TEST], x[TEST], y[~TEST], k)),
        ("split", lambda: knn(x[~TEST].to_numpy(), x[TEST].to_numpy(), list(y[~TEST]), k)),
        ("split", lambda: predict(fit.update(subset=~TEST), Auto[TEST])),
        ("left_out", lambda: knn_cv(x, y, k)),
        ("left_out", lambda: cv(fit, "loo").predictions),
        ("doubted", lambda: knn_cv(x, y, k, l=k // 2 + 1)),
    ]:
        set_seed(k)
        assert_draws_as_r(classify(), want[kind])
    assert_equals_r(knn(x[~TEST], x[TEST], y[~TEST], k, prob=True).prob.sum(), want["prob"])


@pytest.mark.parametrize(
    ("right", "scale"),
    [
        ("weight + displacement + year", True),
        ("scale(weight) + scale(displacement) + scale(year)", False),
    ],
)
def test_folds_equal_a_loop_in_r_that_scales_by_the_training_rows(right, scale):
    set_seed(1)
    result = cv(knn(f"factor(origin) ~ {right}", Auto, k=[4, 2], scale=scale), 5)
    assert_draws_as_r(result.predictions.to_numpy().T.ravel(), R["knn_folds"])


@pytest.mark.parametrize("width", [1, 3, 30])
@pytest.mark.parametrize("kind", ["plain", "grid", "far apart", "tiny"])
def test_every_search_finds_what_all_distances_would(width, kind):
    rng, ks = np.random.default_rng(width), np.array([3, 4, 11])
    x, y = rng.normal(size=(700, width)), rng.normal(size=(600, 1))
    x = {
        "plain": x,
        "grid": x.round(),
        "far apart": x + 1e7 * rng.integers(0, 2, (700, 1)),
        "tiny": x * 1e-60,
    }[kind]
    for queries in (x[600:], x[600:610], x[600:601]):
        distances = ((queries[:, None] - x[:600]) ** 2).sum(axis=2)
        voting = distances[:, None] <= np.sort(distances)[:, ks - 1, None] * (1 + 1e-4)
        votes = Search(x[:600], y).votes(queries, ks)
        np.testing.assert_array_equal(votes.voters, voting.sum(axis=2))
        np.testing.assert_allclose(votes.sums, voting @ y, atol=1e-10)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    "formula",
    ["g ~ a + b + c + h", "y ~ a + I(c^6)", "g ~ round(a, 1)", "y ~ k + I(team == 3 & a > 0)"],
)
def test_leave_one_out_equals_the_refit(formula, scale):
    fit = knn(formula, DATA, k=[1, 2, 5, 69], scale=scale)
    for each in (fit, fit.update(k=3)):
        quick, plain = (
            predict_held_out(each, LeaveOneOut(70), shortcuts=on) for on in (True, False)
        )
        assert quick.method.startswith("one search") or scale and "c" not in formula
        np.testing.assert_allclose(quick.outputs, plain.outputs, atol=1e-12)


def test_a_scale_in_the_formula_is_learned_without_each_row():
    first = cv(knn("y ~ scale(a) + scale(c)", DATA, 3), "loo")
    assert first.method == "refit"
    np.testing.assert_allclose(first.error, cv(knn("y ~ a + c", DATA, 3, scale=True), "loo").error)


def test_ties_repeat_with_a_seed_whatever_the_workers():
    fit = knn("g ~ a + b", DATA, k=[2, 4])

    def results(**options):
        tuned = compare({"knn": fit}, K=4, **options).results["knn"]
        return pd.concat([cv(fit, 4, **options).predictions, tuned.predictions], axis=1)

    alone = results(seed=1)
    with joblib.parallel_config(backend="threading"):
        assert results(seed=1, n_jobs=2).equals(alone)
    assert not cv(fit, "loo", seed=1).predictions.equals(cv(fit, "loo", seed=2).predictions)


def test_the_simplest_k_is_the_largest():
    result = cv(knn("y ~ a + b", DATA, k=range(1, 40)), 5, seed=1)
    within = result.error[result.error <= result.error.min() + result.se[result.best]]
    assert result.best_1se == within.index.max() > result.best


def test_which_responses_are_classes():
    assert knn("I(1 * yes) ~ a", DATA).classes == (0, 1)
    assert knn("k ~ a", DATA).classes is None and knn("factor(k) ~ a", DATA).classes == (0, 1, 2)
    # One fold's counts are all 0 or 1, and are still numbers.
    counts = DATA.assign(n=np.where(DATA.index == 0, 5, DATA.yes))
    assert cv(knn("n ~ a", counts, 3), 2, seed=1).cost == "mse"


def test_incomplete_and_no_rows_to_predict():
    fit = knn("g ~ a", DATA, k=[1, 2])
    assert predict(fit, {"a": [np.nan, 0]}).isna().all(axis=1).tolist() == [True, False]
    assert predict(fit, DATA.head(0)).shape == (0, 2)
    assert predict(fit, k=1).equals(DATA.g.rename(None))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: knn(X, X, DATA.g, 71), FitError, "k = 71 is more than the 70 training rows"),
        (lambda: knn_cv(X, DATA.g, 70), FitError, "the 69 training rows"),
        (lambda: cv(knn("g ~ a", DATA, [1, 70]), "loo"), FitError, "fold 0, k = 70"),
        (lambda: cv(knn("I(a == max(a)) ~ b", DATA), "loo"), FitError, "class True has no rows"),
        (lambda: knn(X, X.mask(X > 2), DATA.g), DataError, "test has a missing .* column '"),
        (lambda: knn(X, X, DATA.g.mask(DATA.a > 1)), DataError, "cl is missing"),
        (lambda: knn(X, X[["b", "a"]], DATA.g), DataError, "in another order"),
        (lambda: knn(X, DATA[["a", "c"]], DATA.g), DataError, "only one of them has 'b', 'c'"),
        (lambda: knn(X, np.ones((2, 3)), DATA.g), DataError, "2 columns, but test has 3"),
        (lambda: knn(DATA[["a", "h"]], X, DATA.g), DataError, "'h' holds labels"),
        (lambda: knn(X * 1e200, X, DATA.g), DataError, "too large"),
        (lambda: knn(X, X, DATA.g[:5]), ArgumentError, "cl has 5 values"),
        (lambda: knn(X, X, DATA.g[::-1]), ArgumentError, "another order"),
        (lambda: knn(X, X, DATA.g, [1, 3]), FormulaCVError, "For several"),
        (lambda: knn(X, X, DATA.g, scale=True), ArgumentError, "alone takes"),
        (lambda: knn("g ~ a", DATA, DATA, k=3), ArgumentError, "whose predict takes"),
        (lambda: knn("g ~ a", DATA, 0), ArgumentError, "k must be at least 1"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()
