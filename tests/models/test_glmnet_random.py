"""Random jobs against R at its default tolerance, down to the count of passes."""

import numpy as np
import pytest
from recorded import assert_equals_r, recorded

from formulacv import cv_glmnet, glmnet, rnorm, runif, set_seed

JOBS = recorded("glmnet_random")["jobs"]
# A limit of zero can hold a path still. R then ends it, or a fold's, as soon as rounding makes the
# explained deviance fall by 1e-16; we carry on.
ENDED_BY_ROUNDING = {60, 115, 118, 128}


def arguments(seed, family, n, p, alpha, rho, extras):
    """The twin of the function in reference/glmnet_random.R."""
    set_seed(seed)
    x = np.sqrt(1 - rho) * rnorm(n * p).reshape(p, n).T + np.sqrt(rho) * rnorm(n)[:, None]
    eta = x[:, 0] - x[:, 1] + x[:, 2] / 2 + rnorm(n)
    y = {"gaussian": 5 + 20 * eta, "binomial": eta > 0.3, "poisson": np.floor(np.exp(1 + eta / 2))}
    if "dummies" in extras:
        x[:, 1::2] = x[:, 1::2] > 0.3
    x = (x + rnorm(p) / 2) * np.exp(rnorm(p))
    choices = {
        "weights": {"weights": np.floor(6 * runif(n)) / 2},
        "offset": {"offset": rnorm(n) / 3},
        "factors": {"penalty_factor": 0.5 + 2 * runif(p)},
        "free": {"penalty_factor": np.append(0, np.ones(p - 1))},
        "exclude": {"exclude": 2},
        "lower": {"lower_limits": 0},
        "upper": {"upper_limits": 0.3},
        "raw": {"standardize": False},
        "origin": {"intercept": False},
        "given": {"lambda_": np.logspace(1, -2, 15)},
        "short": {"nlambda": 20, "lambda_min_ratio": 0.03},
        "dfmax": {"dfmax": 8} if alpha == 1 else {},
        "thresh": {"thresh": 1e-5},
    }
    given = {"x": x, "y": y[family], "family": family, "alpha": alpha}
    for extra in extras:
        given |= choices.get(extra, {})
    return given


def answer(job):
    given = arguments(*job)
    tuned = cv_glmnet(**given, nfolds=5) if "cv" in job[-1] else None
    fit = tuned.glmnet_fit if tuned else glmnet(**given)
    size = fit.beta.abs().to_numpy()
    numbers = [fit.lambda_.sum(), fit.dev_ratio.sum(), fit.nulldev, fit.a0.abs().sum(), size.sum()]
    numbers.append(size[:, -1] @ np.arange(1, len(size) + 1))
    if tuned:
        numbers += [tuned.lambda_min, tuned.lambda_1se, tuned.cvm.mean(), tuned.cvsd.mean()]
    return [len(fit.lambda_), fit.npasses, fit.df.sum()], numbers


@pytest.mark.filterwarnings("ignore:the fit used over")
@pytest.mark.parametrize("case", JOBS, ids=lambda case: str(case["job"][0]))
def test_a_random_job_has_rs_digits(case, request):
    if case["job"][0] in ENDED_BY_ROUNDING:
        request.applymarker(pytest.mark.xfail(raises=AssertionError, strict=True))
    counts, numbers = answer(case["job"])
    assert counts == case["counts"]
    assert_equals_r(numbers, case["numbers"], rtol=1e-6)
