"""A shortcut must equal the plain refit."""

import numpy as np
import pytest
from simulated import FAMILIES, LEARNED_TERMS, TERMS, random_right_side, simulated_data
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

from formulacv import FormulaCVWarning, cv, cv_glm, glm, lm, load_data, rolling_origin
from formulacv.errors import gathering_warnings
from formulacv.rng.stream import Stream
from formulacv.validation.cv import cross_validate
from formulacv.validation.folds import make_plan

FOLDS = [
    {"K": 5},
    {"K": "loo"},
    {"K": 3, "repeats": 2},
    {"K": 4, "groups": "team"},
    {"K": 4, "strata": "g"},
    {"K": None, "folds": rolling_origin(110, horizon=3, step=4)},
    {"K": None, "folds": rolling_origin(110, step=5, window=100)},
    {"K": None, "folds": ShuffleSplit(3, train_size=0.7, test_size=0.2, random_state=0)},
    {"K": None, "folds": TimeSeriesSplit(3, test_size=10, gap=4)},
]


def both_ways(fit, cost=None, unseen="error", **folds):
    plan = make_plan(Stream(1), [fit], **folds)
    options = {"adjust": True, "unseen": unseen}
    return [cross_validate(fit, plan, cost, shortcuts=on, **options) for on in (True, False)]


def assert_same(quick, plain, rtol):
    assert plain.method == "refit"
    scale = np.abs(plain.predictions).max()
    np.testing.assert_allclose(quick.predictions, plain.predictions, rtol=rtol, atol=rtol * scale)
    np.testing.assert_allclose(quick.delta, plain.delta, rtol=rtol)


@pytest.mark.parametrize(("family", "link", "response"), FAMILIES)
def test_shortcut_equals_refit_on_random_models(family, link, response):
    rng = np.random.default_rng(FAMILIES.index((family, link, response)))
    linear, methods = (family, link) == ("gaussian", None), []
    for turn in range(90 if linear else 9):
        data = simulated_data(rng)
        formula = f"{response} ~ {random_right_side(rng, TERMS)}"
        if linear and turn % 4 == 0:
            formula += " - 1"
        weights = "w" if rng.random() < 0.4 else None
        cost = rng.choice(["mse", "mae", "deviance"])
        with gathering_warnings():
            fit = glm(formula, data, family, link, weights=weights)
            quick, plain = both_ways(fit, cost, **FOLDS[turn % len(FOLDS)])
        assert_same(quick, plain, 1e-8 if linear else 1e-6)
        methods.append(quick.method)
    assert methods.count("refit") < len(methods) / 2


@pytest.mark.parametrize(
    "right",
    [*LEARNED_TERMS, "0 + center(c)", "poly(c, 2):g", "a:b + a:g + scale(c):a:g", "0 + poly(a, 2)"],
)
def test_terms_whose_span_moves_are_relearned(right):
    fit = lm(f"y ~ {right}", simulated_data(np.random.default_rng(0)))
    assert cv(fit, K=4).method == "refit"


@pytest.mark.parametrize("right", ["poly(c, 4) + g", "poly(c, 2) * g", "scale(a) * scale(b)"])
def test_terms_that_keep_their_span_use_the_shortcut(right):
    fit = lm(f"y ~ {right}", simulated_data(np.random.default_rng(0)))
    quick, plain = both_ways(fit, K=4)
    assert quick.method == "fold downdating"
    assert_same(quick, plain, 1e-10)


@pytest.mark.parametrize("K", [10, "loo"])
def test_raw_polynomial_of_degree_ten(K):
    Auto = load_data("Auto")
    raw = cv(glm("mpg ~ poly(horsepower, 10, raw = TRUE)", Auto), K, seed=1)
    orthogonal = cv(glm("mpg ~ poly(horsepower, 10)", Auto), K, seed=1)
    assert raw.method != "refit"
    assert raw.error == pytest.approx(orthogonal.error, rel=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "Gamma"])
@pytest.mark.parametrize("K", [5, "loo"])
def test_a_fold_that_loses_rank_is_refitted_and_named_once(family, K):
    data = simulated_data(np.random.default_rng(1), 60).assign(spike=np.arange(60) == 7)
    fit = glm(
        "I(count + 1) ~ a + as.numeric(spike)", data, family, "log" if family == "Gamma" else None
    )
    with pytest.warns(FormulaCVWarning, match=r"collinear.*in 1 of") as caught:
        result = cv(fit, K)
    assert len(caught) == 1
    assert result.method.endswith("with 1 refitted")
    with gathering_warnings():
        assert_same(*both_ways(fit, K=K), 1e-6)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_fold_that_separates_is_refitted(link):
    x = np.arange(40.0)
    data = {"x": x, "y": (x > 20) | (x == 10)}
    with pytest.warns(FormulaCVWarning, match=r"separation.*in 1 of 40 folds") as caught:
        cv_glm("y ~ x", data, family="binomial", link=link)
    assert len(caught) == 1
    with gathering_warnings():
        assert_same(*both_ways(glm("y ~ x", data, "binomial", link), K="loo"), 1e-6)


def test_separation_in_every_fit_is_named_once():
    x = np.arange(40.0)
    with pytest.warns(FormulaCVWarning, match=r"separation.*in 5 of 5 folds") as caught:
        cv_glm("I(x > 20) ~ x", {"x": x}, K=5, family="binomial")
    assert len(caught) == 1


@pytest.mark.parametrize(("family", "response"), [("gaussian", "y"), ("binomial", "yes")])
@pytest.mark.parametrize(
    "folds", [{"K": 3}, {"K": None, "folds": rolling_origin(9000, 5000, 7000)}]
)
def test_many_rows_are_worked_in_blocks(family, response, folds):
    data = simulated_data(np.random.default_rng(2), 30_000)
    fit = glm(f"{response} ~ (a + b + g)^2", data, family, weights="w")
    quick, plain = both_ways(fit, **folds)
    assert "refit" not in quick.method
    assert_same(quick, plain, 1e-8 if family == "gaussian" else 1e-6)


def test_workers_change_nothing():
    fit = lm("mpg ~ ns(weight, 3)", load_data("Auto"))
    alone, shared = (
        cv(fit, 6, seed=1, cost=lambda y, p: abs(y - p).max(), n_jobs=n) for n in (1, 2)
    )
    assert alone.fold_errors.tolist() == pytest.approx(shared.fold_errors.tolist(), rel=1e-12)


def test_a_wild_future_value_does_not_reach_past_forecasts():
    data = simulated_data(np.random.default_rng(0), 40)
    wild = data.assign(y=data.y.where(data.index < 39, 1e15))
    calm, moved = (cv(lm("y ~ a", each), folds=rolling_origin(20)) for each in (data, wild))
    np.testing.assert_allclose(moved.predictions, calm.predictions, rtol=1e-8)


def test_a_tiny_deviance_stops_where_the_refit_stops():
    data = simulated_data(np.random.default_rng(0))
    assert_same(*both_ways(glm("I(count * 1e-8) ~ a + b", data, "quasipoisson"), K=5), 1e-6)
