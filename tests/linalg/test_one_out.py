"""Sums shared among nearby fits, and the leave-one-out of iterated fits that rests on them."""

import numpy as np
import pandas as pd
import pytest
from simulated import FAMILIES, simulated_data

from formulacv import FormulaCVWarning, cv, cv_glm, glm, lm
from formulacv.core.plans import LeaveOneOut
from formulacv.errors import gathering_warnings
from formulacv.linalg import irls
from formulacv.linalg.nearby import NearbyFits
from formulacv.linalg.one_out import score_without_each
from formulacv.validation.held_out import predict_held_out


@pytest.mark.parametrize("spread", [0, 1e-4, 1e-2, 1])
@pytest.mark.parametrize("function", [np.exp, np.abs, np.sign, np.square])
def test_shared_sums_equal_plain_ones(function, spread):
    rng = np.random.default_rng(0)
    x, offset, z = (
        rng.standard_t(5, (900, 3)) * [1, 1e4, 1],
        rng.normal(size=900),
        rng.random((900, 2)),
    )
    coefficients = ([0.3, -0.2, 0] + spread * rng.normal(size=(700, 3))) / [1, 1e4, np.inf]
    found = NearbyFits(x, offset, coefficients).sums(
        lambda eta, _: [function(eta)], lambda r: [z[r]]
    )
    values = function(coefficients @ x.T + offset)
    assert (np.abs(found.totals[0] - values @ z) < 1e-11 * np.abs(values) @ z).all()


def test_the_work_grows_with_the_rows_and_not_with_the_pairs():
    rng, n, cells = np.random.default_rng(1), 5000, []

    def counted(eta, rows):
        cells.append(eta.size)
        return [np.exp(eta)]

    fits = NearbyFits(rng.normal(size=(n, 3)), None, 0.2 + rng.normal(size=(n, 3)) / n)
    fits.sums(counted, lambda rows: [np.ones((len(rows), 1))])
    assert sum(cells) < 20 * n


def assert_folds_equal_refits(problem, rng, tried=12):
    n = len(problem.y)
    folds = score_without_each(problem, np.arange(n))
    moved = np.abs((folds.coefficients - np.median(folds.coefficients, axis=0)) @ problem.x[:50].T)
    for row in {*rng.choice(n, tried), *(moved.max(axis=1) * folds.exact).argsort()[-10:]}:
        if folds.exact[row]:
            arrays = [a if a is None else np.delete(a, row, axis=0) for a in problem[:4]]
            refit = irls.fit(irls.Problem(*arrays, *problem[4:]))
            assert refit.converged
            assert (refit.separated, refit.on_boundary) == (folds.separated[row], False)
            means = [
                problem.family.link.mean(problem.linear_predictor(coefficients))
                for coefficients in (folds.coefficients[row], refit.solution.coefficients)
            ]
            np.testing.assert_allclose(*means, rtol=1e-7, atol=1e-12)
    return folds


@pytest.mark.parametrize(("family", "link", "response"), FAMILIES[1:])
@pytest.mark.parametrize("right", ["a + b", "a + g + I(2 * a) + offset(b / 50)"])
def test_each_fold_stops_where_its_refit_stops(family, link, response, right):
    rng = np.random.default_rng(FAMILIES.index((family, link, response)))
    data = simulated_data(rng, 1200)
    with gathering_warnings():
        fit = glm(
            f"{response} ~ {right}", data, family, link, weights="w" if "g" in right else None
        )
    assert assert_folds_equal_refits(fit.problem, rng).exact.mean() > 0.98


def separating(rng, n):
    data = pd.DataFrame({"x": rng.normal(size=n), "dummy": 1.0 * (np.arange(n) < n // 25)})
    data["won"] = np.maximum(data.dummy, data.x + rng.normal(size=n) > 0)
    return data.assign(count=rng.poisson(2, n) * (1 - data.dummy))


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("won", "binomial", "logit"), ("won", "binomial", "probit"), ("count", "poisson", "log")],
)
def test_a_separating_dummy_takes_the_same_steps(response, family, link):
    rng = np.random.default_rng(2)
    with gathering_warnings():
        fit = glm(f"{response} ~ dummy + x", separating(rng, 1500), family, link)
    folds = assert_folds_equal_refits(fit.problem, rng)
    assert folds.separated.mean() > 0.98


def test_a_fold_may_separate_where_the_others_do_not():
    data = separating(np.random.default_rng(3), 400)
    data.loc[0, "won"] = 0
    folds = assert_folds_equal_refits(
        glm("won ~ dummy + x", data, "binomial").problem, np.random.default_rng(3)
    )
    assert folds.separated.nonzero()[0].tolist() == [0]


def test_separation_is_counted_fold_by_fold():
    data = separating(np.random.default_rng(4), 100)
    with pytest.warns(FormulaCVWarning, match="separation.*in 100 of 100 folds") as caught:
        result = cv_glm("won ~ dummy + x", data, family="binomial")
    assert len(caught) == 1
    assert result.method == "scoring with shared sums"
    with gathering_warnings():
        fit = glm("won ~ dummy + x", data, "binomial")
        plain = predict_held_out(fit, LeaveOneOut(100), shortcuts=False)
    np.testing.assert_allclose(result.predictions, plain.outputs[:, 0], rtol=1e-7)


@pytest.mark.parametrize("cost", ["mae", "mse"])
def test_the_adjustment_of_many_folds_equals_the_plain_sum(cost):
    data = simulated_data(np.random.default_rng(5), 1100)
    fit = lm("y ~ a + b", data, weights=data.w + 1)
    x, y, w = fit.frame.matrix, fit.y, fit.frame.weights
    grams = (x.T * w) @ x - w[:, None, None] * x[:, :, None] * x[:, None]
    folds = np.linalg.solve(grams, ((w * y) @ x - (w * y)[:, None] * x)[:, :, None])[:, :, 0]
    power = 1 if cost == "mae" else 2
    shift = np.mean(np.abs(y - x @ fit.params) ** power) - np.mean(np.abs(y - folds @ x.T) ** power)
    raw, adjusted = cv(fit, "loo", cost=cost).delta
    assert adjusted - raw == pytest.approx(shift, rel=1e-7)
