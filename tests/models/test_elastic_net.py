"""The solver at a small `thresh`, checked from the raw data with none of its own code."""

import signal
import threading
import time

import numpy as np
import pytest

from formulacv.errors import DataError, FitError, FitWarning
from formulacv.models.glmnet.solver import descent
from formulacv.models.glmnet.solver.problem import PathProblem, Settings
from formulacv.models.glmnet.solver.state import NOT_CONVERGED

FAMILIES = ["gaussian", "binomial", "poisson"]


def simulate(n, p, family, rho=0.5, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    eta = x[:, 0] - x[:, 1] + x[:, 2] / 2
    y = {
        "gaussian": 50 * (eta + rng.normal(size=n)),
        "binomial": eta + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(np.exp(1 + eta / 2)),
    }[family]
    return (x + rng.normal(size=p)) * 10 ** rng.uniform(-1, 1, p), y.astype(float)


def settings(p, family="gaussian", alpha=1.0, **changes):
    plain = Settings(family, alpha, np.ones(p), np.full(p, -np.inf), np.full(p, np.inf))
    return plain._replace(thresh=1e-16, maxit=10**8)._replace(**changes)


def dense(path, p):
    beta = np.zeros((p, len(path.lambdas)))
    beta[path.columns] = path.beta.T
    return beta


def worst_violation(x, y, asked, path, weights=None, offset=None):
    """The steepest way downhill from any solution, in standard deviations of x and y."""
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    offset = np.zeros(len(y)) if offset is None else offset
    beta = dense(path, x.shape[1])
    mean = x @ beta + path.intercepts + offset[:, None]
    unit = 1.0
    if asked.family == "gaussian":
        unit = np.sqrt(share @ (y - offset - asked.intercept * (share @ (y - offset))) ** 2)
    else:
        mean = np.exp(mean - np.logaddexp(0, mean) * (asked.family == "binomial"))
    residuals = share[:, None] * (y[:, None] - mean)
    varies = np.ptp(x[share > 0], axis=0) > 0
    sd = np.where(varies, np.sqrt(share @ (x - share @ x) ** 2), 1)[:, None]
    size = sd if asked.standardize else 1.0
    penalty = asked.factors[:, None] * path.lambdas * size
    pull = x.T @ residuals - (1 - asked.alpha) * penalty * size * beta / unit
    lasso = asked.alpha * penalty
    up = (pull - np.where(beta < 0, -lasso, lasso)) * (beta < asked.upper[:, None] - 1e-12)
    down = (-pull - np.where(beta > 0, -lasso, lasso)) * (beta > asked.lower[:, None] + 1e-12)
    worst = np.vstack(
        [(np.maximum(up, down) / sd)[varies], asked.intercept * abs(residuals.sum(0))]
    )
    # A default path starts at the null model, which for ridge solves no finite penalty.
    return worst[:, int(asked.lambdas is None and asked.alpha == 0) :].max() / unit


@pytest.mark.parametrize("shape", [(200, 12), (60, 70), (30, 400)], ids=str)
@pytest.mark.parametrize("alpha", [1, 0.5, 0.01, 0])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_point_of_a_default_path_is_optimal(family, alpha, shape):
    x, y = simulate(*shape, family)
    asked = settings(shape[1], family, alpha)
    path = PathProblem(x, y, None, None, asked).path()
    assert len(path.lambdas) > 30
    assert worst_violation(x, y, asked, path) < 1e-6


@pytest.mark.parametrize("seed", range(60))
def test_any_mixture_of_options_is_optimal_on_any_fold(seed):
    rng = np.random.default_rng(seed)
    n, p, family = rng.choice([50, 150]), rng.choice([4, 30, 160]), FAMILIES[seed % 3]
    x, y = simulate(n, p, family, rng.choice([0, 0.5, 0.9]), seed)
    x[:, 3] = [x[:, 0], x[:, 1] > 0, np.full(n, 0.1), np.arange(n) == 0][seed % 4]
    weights = rng.choice([0, 0.5, 1, 3], n) if rng.random() < 0.5 else np.ones(n)
    offset = rng.normal(size=n) * (rng.random() < 0.5) / 3
    asked = settings(p, family, rng.choice([1, 0.5, 0.02, 0]))
    for name, value in {
        "standardize": False,
        "intercept": False,
        "factors": np.append(0, rng.uniform(0.5, 2, p - 1)),
        "lower": np.zeros(p),
        "upper": np.full(p, 0.1),
        "lambdas": np.array([2, 0.3, 0.3, 0.01]),
    }.items():
        asked = asked._replace(**{name: value}) if rng.random() < 0.3 else asked
    held_out = np.arange(0, n, 5)
    path = PathProblem(x, y, weights, offset, asked).path(held_out)
    weights[held_out] = 0
    assert worst_violation(x, y, asked, path, weights, offset) < 1e-5


@pytest.mark.parametrize("p", [5, 200, 500])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("outlier", [1, 1e12])
def test_a_fold_owes_nothing_to_the_rows_left_out(family, p, outlier):
    x, y = simulate(60, p, family)
    x[0] *= outlier
    y[1] *= 1 if family == "binomial" else outlier
    asked = settings(p, family, thresh=1e-7)
    shared = PathProblem(x, y, None, None, asked).path(np.arange(6))
    alone = PathProblem(x[6:], y[6:], None, None, asked).path()
    np.testing.assert_allclose(shared.lambdas, alone.lambdas, rtol=1e-9)
    np.testing.assert_allclose(dense(shared, p), dense(alone, p), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
def test_rounding_does_not_let_in_a_copy_of_the_column_just_updated(family):
    x, y = simulate(60, 8, family, rho=0)
    x[:, 1] = 3 - 2 * x[:, 0]
    path = PathProblem(x, y, None, None, settings(8, family, thresh=1e-7)).path()
    assert dense(path, 8)[:2].any(axis=1).tolist() == [True, False]


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_units_of_the_data_do_not_matter(family, scale):
    x, y = simulate(80, 8, family)
    asked = settings(8, family)
    plain = PathProblem(x, y, None, None, asked).path()
    scaled = PathProblem(x / scale, y * scale, None, None, asked).path()
    np.testing.assert_allclose(scaled.lambdas / scale, plain.lambdas)
    power = 2 if family == "gaussian" else 1
    np.testing.assert_allclose(dense(scaled, 8) / scale**power, dense(plain, 8), atol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
def test_wide_ridge_with_weights_repeated_rows_and_unpenalised_columns(family, intercept):
    x, y = simulate(50, 150, family)
    x[1], weights = x[2], np.random.default_rng(1).choice([0, 1e-6, 1, 30], 50)
    offset, factors = np.linspace(-0.3, 0.3, 50), np.append(0, np.linspace(0.5, 2, 149))
    asked = settings(150, family, 0, factors=factors, intercept=intercept)
    path = PathProblem(x, y, weights, offset, asked).path()
    assert len(path.lambdas) > 30
    assert worst_violation(x, y, asked, path, weights, offset) < 1e-6
    if family == "gaussian":
        residuals = (y - offset)[:, None] - path.link(x, path.lambdas)
        explained = 1 - weights @ residuals**2 / path.null_deviance
        np.testing.assert_allclose(path.dev_ratio, explained, atol=1e-10)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_that_would_never_end(monkeypatch, request):
    # A background job inherits no handler, and under that of polars the system resumes a wait.
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former))
    signal.siginterrupt(signal.SIGINT, False)
    follow, outcomes = descent.follow_path, []

    def interrupted(*arguments):
        time.sleep(0.05)  # until the main thread waits
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        outcomes.append(follow(*arguments)[0])
        done.set()

    done = threading.Event()
    monkeypatch.setattr(descent, "follow_path", interrupted)
    x, y = simulate(50, 5, "gaussian")
    with pytest.raises(KeyboardInterrupt):
        PathProblem(x, y, None, None, settings(5, thresh=0, maxit=10**18)).whole_path()
    assert done.wait(60) and outcomes == [NOT_CONVERGED]


def test_the_vector_exponential_and_logarithm_keep_their_digits():
    exp = np.vectorize(descent._exp.py_func)
    values, shares = np.linspace(-700, 700, 999), np.linspace(0, 1, 99)
    np.testing.assert_allclose(exp(values), np.exp(values), rtol=1e-13)
    np.testing.assert_allclose(descent._log1p.py_func(shares), np.log1p(shares), rtol=1e-15)


def test_separated_classes_have_a_path_but_no_unpenalised_fit():
    x, _ = simulate(50, 3, "binomial")
    y, asked = (x[:, 0] > np.median(x[:, 0])) * 1.0, settings(3, "binomial")
    assert worst_violation(x, y, asked, PathProblem(x, y, None, None, asked).whole_path()) < 1e-6
    for thresh in (1e-7, 1e-20):
        free = asked._replace(thresh=thresh, lambdas=np.array([0.1, 0]))
        with pytest.warns(FitWarning, match="at lambda_=0, predictors seem to separate"):
            PathProblem(x, y, None, None, free).whole_path()
        forced = asked._replace(thresh=thresh, factors=np.array([0.0, 1, 1]))
        with pytest.warns(FitWarning, match="unpenalised"):
            PathProblem(x, y, None, None, forced).whole_path()


def test_a_loose_fit_is_not_taken_for_a_separated_one():
    x, y = simulate(200, 3, "binomial")
    asked = settings(3, "binomial", lambdas=np.zeros(1), thresh=0.5)
    assert PathProblem(x, y, None, None, asked).path().warning is None


def test_a_class_of_next_to_no_weight_counts_as_absent():
    x, y = simulate(20, 3, "binomial")
    with pytest.raises(DataError, match="response is constant"):
        PathProblem(x, y, y + 1e-11, None, settings(3, "binomial")).path()


def test_an_exact_unpenalised_fit_leaves_no_default_path():
    x, _ = simulate(50, 3, "gaussian")
    asked = settings(3, factors=np.array([0.0, 1, 1]), thresh=1e-7)
    with pytest.raises(FitError, match="no default path"):
        PathProblem(x, 3 * x[:, 0], None, None, asked).path()


@pytest.mark.parametrize("family", FAMILIES)
def test_constants_are_named(family):
    x, y = simulate(20, 3, family)
    with pytest.raises(DataError, match="response is constant"):
        PathProblem(x, np.ones(20), None, None, settings(3, family)).path()
    with pytest.raises(DataError, match="every predictor is constant"):
        PathProblem(np.full((20, 3), 0.1), y, None, None, settings(3, family)).path()
