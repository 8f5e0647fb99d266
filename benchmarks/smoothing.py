"""Smoothing splines, additive models and loess beside R: python benchmarks/smoothing.py

R needs the gam package, and the rows for loess need scikit-misc.
"""

import numpy as np
import pandas as pd
from harness import R, heading, race

from formulacv import (
    boot_fit,
    cv,
    cv_glm,
    gam,
    lm,
    load_data,
    loess,
    predict,
    rnorm,
    rstudent,
    runif,
    set_seed,
    smooth_spline,
    summary,
)

Wage = load_data("Wage")
LAB = "wage ~ s(year, 4) + s(age, 5) + education"
HIGH = "I(wage > 150) ~ year + s(age, 5) + education"
LOCAL = "wage ~ s(year, 4) + lo(age, span = 0.7) + education"
GAM = "suppressMessages(library(gam))"
FOLDS = "fold <- sample(rep(1:10, length = 3000))"


def simulated(n: int) -> tuple[pd.DataFrame, str]:
    """Rows with no ties, and R's code for the same."""
    set_seed(1)
    x, z = runif(n), rnorm(n)
    code = (
        f"{GAM}; x <- runif({n}); z <- rnorm({n}); y <- sin(6 * x) + z^2 + rnorm({n}); "
        "d <- data.frame(x, z, y)"
    )
    return pd.DataFrame({"x": x, "z": z, "y": np.sin(6 * x) + z**2 + rnorm(n)}), code


def splines() -> None:
    heading("Smoothing splines")
    race(
        "Wage, by leave-one-out",
        lambda: smooth_spline(Wage.age, Wage.wage, cv=True),
        {"smooth.spline": R("smooth.spline(Wage$age, Wage$wage, cv = TRUE)")},
        1,
    )
    for n in (50, 1000, 100_000):
        data, setup = simulated(n)
        x, y = data.x.to_numpy(), data.y.to_numpy()
        race(
            f"{n:,} rows, by GCV",
            lambda x=x, y=y: smooth_spline(x, y),
            {"smooth.spline": R("smooth.spline(x, y)", setup)},
        )
        race(
            f"predict {n:,} values",
            lambda fit=smooth_spline(x, y), x=x: predict(fit, x),  # noqa: B008
            {"predict": R("predict(fit, x)", f"{setup}; fit <- smooth.spline(x, y)")},
        )
    loop = (
        "for (df in 2:16) for (k in 1:10) with(Wage, predict("
        "smooth.spline(age[fold != k], wage[fold != k], df = df), age[fold == k]))"
    )
    race(
        "Wage, 10-fold over 15 df",
        lambda: cv(smooth_spline("wage ~ age", Wage, df=range(2, 17))),
        {"a loop": R(loop, FOLDS)},
    )
    statistic = "function(d, i) predict(smooth.spline(d$age[i], d$wage[i], df = 6), 40)$y"
    at = np.array([40])
    race(
        "Wage, 200 resamples",
        lambda: boot_fit(
            smooth_spline("wage ~ age", Wage, df=6), 200, statistic=lambda fit: predict(fit, at)
        ),
        {"boot": R(f"boot(Wage, {statistic}, 200)")},
    )


def additive_models() -> None:
    heading("Additive models")
    fit, setup = gam(LAB, Wage), f"{GAM}; fit <- gam({LAB}, data = Wage)"
    race(
        "the lab's gam on Wage, 10-fold",
        lambda: cv_glm(Wage, fit, K=10),
        {"cv.glm": R("cv.glm(Wage, fit, K = 10)", setup)},
        3,
    )
    for name, formula, family in [
        ("the lab's gam", LAB, "gaussian"),
        ("logistic", HIGH, "binomial"),
        ("with lo()", LOCAL, "gaussian"),
    ]:
        race(
            f"{name}, and its summary",
            lambda formula=formula, family=family: summary(gam(formula, Wage, family)),
            {"gam": R(f"summary(gam({formula}, {family}, Wage))", GAM)},
        )
    race(
        "terms with standard errors",
        lambda: predict(fit, type="terms", se_fit=True),
        {"predict": R('predict(fit, type = "terms", se.fit = TRUE)', setup)},
    )
    for n in (100, 100_000):
        data, setup = simulated(n)
        race(
            f"two smooths, {n:,} rows",
            lambda data=data: gam("y ~ s(x) + s(z)", data),
            {"gam": R("gam(y ~ s(x) + s(z), data = d)", setup)},
        )


def local_regression() -> None:
    heading("Local regression")
    theirs = "loess(wage ~ age, Wage, span = 0.5)"
    race("Wage", lambda: loess("wage ~ age", Wage, span=0.5), {"loess": R(theirs)})
    race(
        "Wage, with its statistics",
        lambda: loess("wage ~ age", Wage, span=0.5).enp,
        {"loess": R(theirs)},
    )
    race(
        "Wage, with a band",
        lambda: predict(loess("wage ~ age", Wage, span=0.5), np.arange(18, 81), se_fit=True),
        {"loess": R(f"predict({theirs}, 18:80, se = TRUE)")},
    )
    quick = 'span = 0.5, statistics = "none"'
    fit = f"loess(wage ~ age, Wage[fold != k, ], {quick})"
    loop = f"for (k in 1:10) predict({fit}, Wage[fold == k, ])"
    race(
        "Wage, 10-fold",
        lambda: cv(loess("wage ~ age", Wage, span=0.5)),
        {"a loop, without statistics": R(loop, FOLDS)},
    )
    data, setup = simulated(100_000)
    race(
        "two predictors, 100,000 rows",
        lambda: loess("y ~ x + z", data, span=0.5),
        {"loess, without statistics": R(f"loess(y ~ x + z, d, {quick})", setup)},
    )


def diagnostics() -> None:
    heading("Diagnostics of a linear model")
    formula = "wage ~ poly(age, 4) + year + education"
    fit, setup = lm(formula, Wage), f"fit <- lm({formula}, Wage)"
    race("rstudent on Wage", lambda: rstudent(fit), {"R": R("rstudent(fit)", setup)})
    race(
        "terms with standard errors",
        lambda: predict(fit, type="terms", se_fit=True),
        {"R": R('predict(fit, type = "terms", se.fit = TRUE)', setup)},
    )


if __name__ == "__main__":
    splines()
    additive_models()
    local_regression()
    diagnostics()
