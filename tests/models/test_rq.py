from itertools import combinations

import numpy as np
import pytest
from recorded import assert_equals_r, recorded
from scipy.optimize import linprog

from formulacv import (
    AIC,
    FormulaCVError,
    boot_fit,
    coef,
    compare,
    cv,
    lm,
    load_data,
    rq,
    summary,
    update,
)
from formulacv.models.quantile.simplex import minimised

AUTO = load_data("Auto").assign(w=lambda d: 1 + d.year % 3)


def loss(residuals, tau):
    return np.mean(residuals * (tau - (residuals < 0)))


@pytest.mark.parametrize("r", recorded("contract")["rq"], ids=lambda r: r["formula"])
def test_it_equals_quantreg(r):
    fit = rq(r["formula"], AUTO, r["tau"], weights="w" if r["weighted"] else None)
    assert_equals_r(coef(fit), r["coef"])
    assert_equals_r(summary(fit).coefficients, r["table"], rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_it_is_the_best_line_through_two_rows_at_any_scale(scale):
    x, y = np.random.default_rng(0).standard_cauchy((2, 30)) * [[1e6], [scale]]
    lines = (np.polyfit(x[[i, j]], y[[i, j]], 1) for i, j in combinations(range(30), 2))
    best = min(lines, key=lambda line: loss(y - np.polyval(line, x), 0.35))
    np.testing.assert_allclose(coef(rq("y ~ x", {"x": x, "y": y}, 0.35)), best[::-1], rtol=1e-8)


def test_many_rows_give_an_exact_vertex_too():
    x, noise = np.random.default_rng(1).normal(size=(2, 2500))
    residuals = rq("y ~ x", {"x": x, "y": x + noise}, 0.25).residuals()
    assert (residuals.abs() < 1e-10).sum() == 2 and 623 <= (residuals < -1e-10).sum() <= 625


def test_it_is_judged_by_its_own_loss():
    fit = update(rq("mpg ~ weight", AUTO), tau=0.9)
    result = cv(fit, 4, seed=1)
    assert result.error == pytest.approx(loss(AUTO.mpg - result.predictions, 0.9))
    assert "Check loss at 0.9" in str(result)
    with pytest.raises(FormulaCVError, match="different default costs"):
        compare([fit, lm("mpg ~ weight", AUTO)])
    assert compare({"rq": fit, "lm": lm("mpg ~ weight", AUTO)}, cost=fit.default_cost).best == "rq"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rq("mpg ~ weight", AUTO, tau=90), "between 0 and 1"),
        (lambda: rq("mpg ~ weight", AUTO, tau=[0.1, 0.9]), "must be a number"),
        (lambda: summary(rq("origin ~ 1", AUTO, tau=0.2)), "boot_fit"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()


def test_its_aic_is_quantregs():
    assert AIC(rq("mpg ~ weight", AUTO, 0.3)) == pytest.approx(2231.9942137)
    assert AIC(rq("mpg ~ weight", AUTO, 0.3, weights="acceleration / 10")) == pytest.approx(
        2232.0732002
    )


@pytest.mark.filterwarnings("ignore:there is no")
def test_with_no_density_for_standard_errors_the_bootstrap_still_gives_intervals():
    b = boot_fit(rq("cylinders ~ factor(origin)", AUTO, 0.25), 80, seed=1)
    assert list(summary(b).coefficients) == ["estimate", "bootstrap"]
    assert b.confint().columns.name != "Studentized"


def awkward_problem(rng):
    """Ties, copies, dummies, outliers, perfect fits and weightless rows, at random."""
    n, p = rng.choice([6, 15, 60, 700]), rng.integers(1, 6)
    kinds = [
        rng.normal(size=n),
        rng.integers(0, 2, n),
        rng.integers(0, 4, n),
        rng.standard_cauchy(n),
    ]
    x = np.column_stack([np.ones(n), *(rng.permutation(kinds[rng.integers(4)]) for _ in range(p))])
    x = x[:, rng.integers(2) :]
    y = x @ rng.integers(-2, 3, x.shape[1]) + rng.permutation(
        [*kinds, np.zeros(n)][rng.integers(5)]
    )
    rows = rng.integers(n, size=n) if rng.random() < 0.5 else np.arange(n)
    weights = rng.integers(0, 3, n) if rng.random() < 0.3 else np.ones(n)
    return x[rows] * weights[:, None], y[rows] * weights, rng.choice([0.01, 0.25, 0.5, 0.9])


@pytest.mark.parametrize("seed", range(6))
def test_its_loss_is_that_of_a_general_solver_of_linear_programmes(seed):
    rng = np.random.default_rng(seed)
    for x, y, tau in (awkward_problem(rng) for _ in range(25)):
        if np.linalg.matrix_rank(x) == x.shape[1]:
            dual = linprog(-y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=(tau - 1, tau))
            ours = loss(y - x @ minimised(x, y, tau), tau)
            assert ours == pytest.approx(-dual.fun / len(y), rel=1e-8, abs=1e-10)


def test_how_far_an_outlier_lies_does_not_matter():
    def with_outlier(size):
        return coef(rq("mpg ~ weight", AUTO.assign(mpg=AUTO.mpg.mask(AUTO.index == 5, size)), 0.4))

    np.testing.assert_allclose(with_outlier(1e12), with_outlier(100), rtol=1e-9)
