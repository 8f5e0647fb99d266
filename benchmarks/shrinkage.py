"""Ridge, the lasso and the elastic net beside R's cv.glmnet, at its default tolerance.

Both sides simulate the same data from R's random stream. Run: python benchmarks/shrinkage.py
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import R, best_time, heading, race
from sklearn.linear_model import LassoCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from formulacv import (
    boot_fit,
    cv,
    cv_glmnet,
    glmnet,
    load_data,
    model_matrix,
    rnorm,
    runif,
    set_seed,
)

_SIMULATE = """
x <- sqrt(1 - {rho}) * matrix(rnorm({n} * {p}), {n}) + sqrt({rho}) * rnorm({n})
eta <- drop(x[, 1:{active}] %*% rep(c(1, -1), {active} / 2))
noise <- rnorm({n})
y <- list(gaussian = eta + 2 * noise, binomial = as.numeric(eta + 3 * noise > 0),
          poisson = floor(exp(1 + eta / 5 + noise / 2)))${family}
w <- runif({n})
"""
_HITTERS = "d <- na.omit(Hitters); x <- model.matrix(Salary ~ ., d)[, -1]; y <- d$Salary"


def simulate(n, p, family, rho=0.0, active=10):
    set_seed(1)
    x = np.sqrt(1 - rho) * rnorm(n * p).reshape(p, n).T + np.sqrt(rho) * rnorm(n)[:, None]
    eta, noise = x[:, :active] @ np.tile([1.0, -1.0], active // 2), rnorm(n)
    responses = {
        "gaussian": eta + 2 * noise,
        "binomial": (eta + 3 * noise > 0) * 1.0,
        "poisson": np.floor(np.exp(1 + eta / 5 + noise / 2)),
    }
    return np.ascontiguousarray(x), responses[family], runif(n)


def lasso_cv(x, y, eps):
    def job():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it often stops short of its tolerance
            make_pipeline(StandardScaler(), LassoCV(cv=10, eps=eps)).fit(x, y)

    return job


def simulated(
    name, n, p, family="gaussian", alpha=1, rho=0.0, active=10, weighted=False, sklearn=False
):
    x, y, w = simulate(n, p, family, rho, active)
    call = f"cv.glmnet(x, y, family = '{family}', alpha = {alpha}{', weights = w' * weighted})"
    setup = _SIMULATE.format(n=n, p=p, family=family, rho=rho, active=active)
    peers = {"cv.glmnet": R(call, setup)}
    if sklearn:
        peers["LassoCV"] = lasso_cv(x, y, 1e-2 if n < p else 1e-4)
    options = {"family": family, "alpha": alpha, "weights": w if weighted else None}
    target = 5 if family == "gaussian" and n >= 10 * p else 2
    race(f"{name}, {n:,} x {p:,}", lambda: cv_glmnet(x, y, **options), peers, target)


def dummies():
    """Columns that are mostly zero."""
    caravan = load_data("Caravan")
    setup = "x <- as.matrix(Caravan[1:85]); y <- as.numeric(Caravan$Purchase == 'Yes')"
    peers = {"cv.glmnet": R("cv.glmnet(x, y)", setup)}
    race("Lasso CV, Caravan", lambda: cv_glmnet("I(Purchase == 'Yes') ~ .", caravan), peers, 5)
    x, y, w = simulate(5_000, 10, "binomial")
    data = pd.DataFrame(x).add_prefix("x").assign(g=pd.Categorical(np.floor(150 * w)), y=y)
    setup = _SIMULATE.format(n=5_000, p=10, family="binomial", rho=0, active=10)
    setup += "x <- model.matrix(~ x + factor(floor(150 * w)))[, -1]"
    peers = {"cv.glmnet": R("cv.glmnet(x, y, family = 'binomial')", setup)}
    name = "Logistic lasso CV, 5,000 rows, a factor of 150 levels"
    race(name, lambda: cv_glmnet("y ~ .", data, family="binomial"), peers, 2)


def growth():
    print("\n| Lasso CV, 20 columns | Time for 200,000 rows over that for 20,000 |\n|---|--:|")
    for family in ("gaussian", "binomial"):
        few, many = (
            best_time(
                partial(cv_glmnet, *simulate(n, 20, family)[:2], family=family, progress=False)
            )
            for n in (20_000, 200_000)
        )
        print(f"| {family} | {many / few:.1f} |")


def first_calls():
    """Whole processes, with an empty compile cache and then a full one."""
    script = "from formulacv import *; cv_glmnet('Salary ~ .', load_data('Hitters'))"
    print("\n| New process: import, then lasso CV on Hitters | Seconds |\n|---|--:|")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first ever, compiling", "later, from the cache"):
            start = time.perf_counter()
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", script], env=environment, check=True)
            print(f"| {name} | {time.perf_counter() - start:.1f} |")


def main():
    hitters = load_data("Hitters")
    x, y = model_matrix("Salary ~ .", hitters).iloc[:, 1:], hitters.Salary.dropna()
    heading("Ridge, lasso and elastic net")
    peers = {"cv.glmnet": R("cv.glmnet(x, y)", _HITTERS), "LassoCV": lasso_cv(x, y, 1e-4)}
    race("Lasso CV, Hitters", lambda: cv_glmnet("Salary ~ .", hitters), peers, 2)
    simulated("Lasso CV", 10_000, 200, sklearn=True)
    simulated("Lasso CV", 100, 5_000, sklearn=True)
    simulated("Logistic lasso CV", 3_000, 60, "binomial")

    peers = {"cv.glmnet": R("cv.glmnet(x, y, alpha = 0)", _HITTERS)}
    race("Ridge CV, Hitters", lambda: cv_glmnet("Salary ~ .", hitters, alpha=0), peers, 2)
    race("Lasso path, Hitters", lambda: glmnet(x, y), {"glmnet": R("glmnet(x, y)", _HITTERS)}, 2)
    nested = """f <- sample(rep(1:10, length = 263))
    for (k in 1:10) predict(cv.glmnet(x[f != k, ], y[f != k]), x[f == k, ])"""
    peers = {"a loop of cv.glmnet": R(nested, _HITTERS)}
    race("Nested lasso CV, Hitters", lambda: cv(cv_glmnet("Salary ~ .", hitters)), peers, 2)
    resampled = """s <- glmnet(x, y)$lambda
    boot(x, function(x, i) as.vector(coef(glmnet(x[i, ], y[i], lambda = s))), 200)"""
    peers = {"boot over glmnet": R(resampled, _HITTERS)}
    name = "Bootstrap of a lasso path, Hitters, 200 resamples"
    race(name, lambda: boot_fit(glmnet(x, y), 200), peers, 2)
    simulated("Weighted lasso CV, correlation 0.8", 2_000, 100, rho=0.8, weighted=True)
    simulated("Elastic net CV", 5_000, 150, alpha=0.5, rho=0.5)
    simulated("Lasso CV", 500, 2_000, rho=0.3)
    simulated("Lasso CV", 100_000, 20)
    simulated("Lasso CV, 300 that matter", 1_000, 500, active=300)
    simulated("Elastic net CV, 300 that matter", 1_000, 500, alpha=0.5, active=300)
    simulated("Elastic net CV, 100 that matter", 500, 2_000, alpha=0.5, active=100)
    simulated("Ridge CV", 100, 5_000, alpha=0)
    simulated("Ridge CV", 500, 2_000, alpha=0)
    simulated("Elastic net CV", 100, 5_000, alpha=0.5)
    simulated("Elastic net CV, alpha 0.05", 100, 5_000, alpha=0.05)
    simulated("Elastic net CV, alpha 0.05", 300, 3_000, alpha=0.05)
    simulated("Logistic lasso CV", 100, 5_000, "binomial")
    simulated("Logistic lasso CV", 300, 1_000, "binomial", rho=0.2)
    simulated("Logistic lasso CV", 10_000, 200, "binomial", rho=0.3)
    simulated("Logistic ridge CV", 3_000, 60, "binomial", alpha=0, rho=0.5)
    simulated("Logistic ridge CV", 1_000, 400, "binomial", alpha=0)
    simulated("Poisson lasso CV", 3_000, 60, "poisson", rho=0.3)
    dummies()
    growth()
    first_calls()


if __name__ == "__main__":
    main()
