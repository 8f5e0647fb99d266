"""The speed of the error bars: python benchmarks/uncertainty.py. It needs R."""

import numpy as np
import pandas as pd
from harness import R, heading, race

from formulacv import boot_error, boot_fit, confint, cv, cv_glmnet, dml, glm, lm, load_data, step

Boston, Default = load_data("Boston"), load_data("Default")
BOSTON = "X <- model.matrix(medv ~ ., Boston); y <- Boston$medv"
DEFAULT = "X <- model.matrix(default ~ ., Default); y <- Default$default == 'Yes'"
TALL = "X <- cbind(1, matrix(rnorm(2e5), 20000)); y <- rnorm(20000)"
tall = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 11))).add_prefix("x")
SQUARES = "(y[out] - X[out, ] %*% .lm.fit(X[!out, ], y[!out])$coefficients)^2"
BRIER = "(y[out] - plogis(X[out, ] %*% glm.fit(X[!out, ], y[!out], family = binomial())$coef))^2"


def nested(losses: str, repeats: int) -> str:
    """Only the fits and their losses, for each fold and each pair of folds."""
    return f"""for (r in 1:{repeats}) {{ k <- sample(rep(1:10, length = length(y)))
      for (i in 1:10) for (j in i:10) {{ out <- k == i | k == j; {losses} }} }}"""


LOSSES = "boot(X, function(X, i) drop(y - X %*% .lm.fit(X[i, ], y[i])$coefficients)^2, {})"

heading("Error bars")
race(
    "confint of cv, Boston, 50 repeats",
    lambda: confint(cv(lm("medv ~ .", Boston)), repeats=50, seed=1),
    {"a loop over .lm.fit": R(nested(SQUARES, 50), BOSTON)},
    10,
)
race(
    "the same, 20,000 x 10, 10 repeats",
    lambda: confint(cv(lm("x0 ~ .", tall)), repeats=10, seed=1),
    {"a loop over .lm.fit": R(nested(SQUARES, 10), TALL)},
)
race(
    "the same, a logit on Default, 5 repeats",
    lambda: confint(cv(glm("default ~ .", Default, "binomial")), repeats=5, seed=1),
    {"a loop over glm.fit": R(nested(BRIER, 5), DEFAULT)},
)
race(
    "boot_error, Boston, R=500",
    lambda: boot_error(lm("medv ~ .", Boston), 500, seed=1),
    {"boot over .lm.fit": R(LOSSES.format(500), BOSTON)},
    3,
)
race(
    "the same, 20,000 x 10, R=200",
    lambda: boot_error(lm("x0 ~ .", tall), seed=1),
    {"boot over .lm.fit": R(LOSSES.format(200), TALL)},
)
STEPS = """boot(Boston, function(d, i) { d <- d[i, ]
  names(d) %in% names(coef(step(lm(medv ~ ., d), trace = 0))) }, 100)"""
race(
    "how often step keeps each column, Boston, R=100",
    lambda: boot_fit(step(lm("medv ~ .", Boston)), 100, seed=1).selected,
    {"boot over step": R(STEPS)},
)
CROSS_FIT = """X <- as.matrix(Boston[, -c(6, 13)]); k <- sample(rep(1:5, length = 506))
left <- function(y) unlist(lapply(1:5, function(j)
  y[k == j] - predict(cv.glmnet(X[k != j, ], y[k != j]), X[k == j, ])))
coef(lm(left(Boston$medv) ~ 0 + left(Boston$rm)))"""
race(
    "dml with two tuned lassos, Boston",
    lambda: dml(cv_glmnet("medv ~ . - rm", Boston), cv_glmnet("rm ~ . - medv", Boston), seed=1),
    {"a loop over cv.glmnet": R(CROSS_FIT)},
)
