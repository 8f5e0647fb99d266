"""cv_glm and cv on the book's data, from the data frame and formula, beside their peers."""

import subprocess
import sys
import warnings
from functools import partial

import numpy as np
from harness import R, best_time, heading, race
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_score

from formulacv import FormulaCVWarning, boot, coef, cv, cv_glm, lm, load_data, rolling_origin

Auto, Default, Wage, Weekly = map(load_data, ["Auto", "Default", "Wage", "Weekly"])
DEGREES = [f"mpg ~ poly(horsepower, {degree})" for degree in range(1, 11)]
LAGS = ["Lag1", "Lag2", "Lag3", "Lag4", "Lag5"]
BANDS = "d <- data.frame(wage = Wage$wage, band = cut(Wage$age, 4))"


def sklearn_logit():
    x = Default[["income", "balance"]].assign(student=Default.student == "Yes").to_numpy(float)
    model = LogisticRegression(C=np.inf, solver="newton-cholesky")
    y = (Default.default == "Yes").to_numpy()
    cross_val_score(model, x, y, cv=KFold(10, shuffle=True), scoring="neg_brier_score")


def sklearn_linear(data, predictors, response, splitter):
    x, y = data[predictors].to_numpy(float), data[response].to_numpy()
    cross_val_score(LinearRegression(), x, y, cv=splitter, scoring="neg_mean_squared_error")


def new_process(code):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True)


def main():
    heading("Cross-validation on the book's data")
    each_degree = "for (d in 1:10) {{ f <- {}(mpg ~ poly(horsepower, d), data = Auto); {} }}"
    race(
        "Auto, leave-one-out, degrees 1 to 10",
        lambda: [cv_glm(formula, Auto).delta for formula in DEGREES],
        {"R `cv.glm`": R(each_degree.format("glm", "cv.glm(Auto, f)"))},
        target=500,
    )
    race(
        "the same, against the leverage formula by hand",
        lambda: [cv_glm(formula, Auto).delta for formula in DEGREES],
        {
            "R `lm`, `hatvalues`": R(
                each_degree.format("lm", "mean((resid(f) / (1 - hatvalues(f)))^2)")
            )
        },
        target=2,
    )
    race(
        "Auto, 10-fold, degrees 1 to 10",
        lambda: [cv_glm(formula, Auto, K=10).delta for formula in DEGREES],
        {"R `cv.glm`": R(each_degree.format("glm", "cv.glm(Auto, f, K = 10)"))},
        target=15,
    )
    logit = "default ~ income + balance + student"
    race(
        "Default, logit, 10-fold",
        lambda: cv_glm(logit, Default, K=10, family="binomial").delta,
        {
            "scikit-learn, newton-cholesky": sklearn_logit,
            "R `cv.glm`": R(f"cv.glm(Default, glm({logit}, binomial, Default), K = 10)"),
        },
        target=4,
    )
    race(
        "Weekly, logit, exact leave-one-out",
        lambda: cv_glm("Direction ~ Lag1 + Lag2", Weekly, family="binomial").delta,
        {"R `cv.glm`": R("cv.glm(Weekly, glm(Direction ~ Lag1 + Lag2, binomial, Weekly))")},
        target=50,
    )
    spline = "wage ~ ns(age, 4) + education"
    race(
        "Wage, `ns(age, 4) + education`, 10-fold",
        lambda: cv_glm(spline, Wage, K=10).delta,
        {"R `cv.glm`": R(f"cv.glm(Wage, glm({spline}, data = Wage), K = 10)")},
        target=3,
    )
    for term in ("ns(horsepower, 4)", "bs(weight, df = 6)"):
        race(
            f"Auto, leave-one-out, `{term}`",
            lambda term=term: cv_glm(f"mpg ~ {term}", Auto).delta,
            {"R `cv.glm`": R(f"cv.glm(Auto, glm(mpg ~ {term}, data = Auto))")},
            target=30,
        )
    # R cuts a held-out row on its own, and then fails on the new level.
    race(
        "Wage, leave-one-out, `cut(age, 4)`",
        lambda: cv_glm("wage ~ cut(age, 4)", Wage).delta,
        {"R `cv.glm`, given the breaks": R("cv.glm(d, glm(wage ~ band, data = d))", BANDS)},
        target=30,
    )
    race(
        "Weekly, probit, leave-one-out",
        lambda: cv_glm("Direction ~ Lag1 + Lag2", Weekly, family="binomial", link="probit").delta,
        {
            "R `cv.glm`": R(
                "cv.glm(Weekly, glm(Direction ~ Lag1 + Lag2, binomial('probit'), Weekly))"
            )
        },
    )
    race(
        "Auto, `boot` of `coef(lm(..., subset=index))`, R = 1,000",
        lambda: boot(Auto, lambda d, i: coef(lm("mpg ~ horsepower", d, subset=i)), 1000),
        {
            "R `boot`": R(
                "boot(Auto, function(d, i) coef(lm(mpg ~ horsepower, d, subset = i)), 1000)"
            )
        },
        target=2,
    )
    repeated = RepeatedKFold(n_splits=10, n_repeats=10, random_state=1)
    race(
        "Auto, linear, 10-fold repeated 10 times",
        lambda: cv(lm("mpg ~ weight + year", Auto), K=10, repeats=10).error,
        {"scikit-learn": lambda: sklearn_linear(Auto, ["weight", "year"], "mpg", repeated)},
        target=10,
    )
    rolling = rolling_origin(initial=500)
    race(
        "Weekly, linear, rolling origin, 589 splits",
        lambda: cv(lm("Today ~ " + " + ".join(LAGS), Weekly), folds=rolling).error,
        {"scikit-learn": lambda: sklearn_linear(Weekly, LAGS, "Today", rolling)},
        target=10,
    )
    race(
        "a new process: import, load Auto, one `cv_glm`",
        new_process("from formulacv import *; cv_glm('mpg ~ weight', load_data('Auto'), K=10)"),
        {"importing statsmodels": new_process("import statsmodels.formula.api")},
        target=2,
    )


def hinge(x):
    return np.maximum(x, 0)


def simulated(n):
    rng = np.random.default_rng(1)
    x, z, noise = rng.normal(size=(3, n))
    dummy, won = np.arange(n) < n // 50, x + noise > 0
    return {"x": x, "z": z, "y": x + noise, "dummy": dummy, "won": won, "sure": won | dummy}


def adjusted(formula, data, options):
    return cv_glm(formula, data, **options).delta


def growth():
    print(
        "\n| Leave-one-out, with `delta` | 1,000 rows | 10,000 rows | Growth |\n|---|--:|--:|--:|"
    )
    warnings.simplefilter("ignore", FormulaCVWarning)  # of the separation
    for name, formula, options in [
        ("`ns`", "y ~ ns(x, 4) + z", {}),
        ("your own function", "y ~ hinge(x) + z", {}),
        ("logit", "won ~ x + z", {"family": "binomial"}),
        ("probit", "won ~ x + z", {"family": "binomial", "link": "probit"}),
        ("logit with a separating dummy", "sure ~ x + z + dummy", {"family": "binomial"}),
    ]:
        small, large = (
            best_time(partial(adjusted, formula, simulated(n), options)) for n in (1000, 10_000)
        )
        print(
            f"| {name} | {small * 1000:,.1f} ms | {large * 1000:,.1f} ms | {large / small:.1f}x |"
        )


if __name__ == "__main__":
    main()
    growth()
