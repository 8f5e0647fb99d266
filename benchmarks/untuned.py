"""Every model call on inputs of other shapes: many levels, wide, weighted, learned terms."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import R, heading, race
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from formulacv import (
    anova,
    compare,
    confint,
    cv,
    cv_glm,
    estimator,
    glm,
    lm,
    load_data,
    model_matrix,
    predict,
    rnorm,
    sample,
    screen,
    summary,
    validation_set,
    vcov,
)

Auto, Bikeshare, Caravan, Default, Wage = map(
    load_data, ["Auto", "Bikeshare", "Caravan", "Default", "Wage"]
)


def simulated():
    rng = np.random.default_rng(7)
    n = 20_000
    tall = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "w": rng.random(n)})
    tall["g"] = [f"firm{k}" for k in rng.integers(0, 200, n)]
    tall["y"] = tall.x + rng.normal(size=n)
    wide = pd.DataFrame(rng.normal(size=(2000, 301))).add_prefix("x").rename(columns={"x0": "y"})
    noise = pd.DataFrame(rng.normal(size=(100, 5001))).add_prefix("x").rename(columns={"x0": "y"})
    return {"tall": tall, "wide": wide, "noise": noise}


def cv_glm_jobs(tall, wide):
    """Each is a name, the formula, the data's name in R and here, K, and the family."""
    count = "bikers ~ mnth + hr + temp + workingday"
    yield "Poisson, 37 columns", count, "Bikeshare", Bikeshare, 10, ("poisson", None)
    yield "probit", "default ~ balance + income", "Default", Default, 10, ("binomial", "probit")
    yield "Gamma, leave-one-out", "mpg ~ weight + year", "Auto", Auto, None, ("Gamma", "log")
    yield (
        "logit that separates, 86 columns",
        "Purchase ~ .",
        "Caravan",
        Caravan,
        5,
        ("binomial", None),
    )
    yield "200 levels, 20,000 rows", "y ~ x + g", "tall", tall, 10, ("gaussian", None)
    yield "2,000 x 300", "y ~ .", "wide", wide, 10, ("gaussian", None)
    yield "`bs`, leave-one-out", "mpg ~ bs(weight, 6)", "Auto", Auto, None, ("gaussian", None)
    yield "logit on `ns`", "default ~ ns(balance, 4)", "Default", Default, 10, ("binomial", None)


def jobs(tall, wide, noise):
    for name, formula, r_name, data, K, (family, link) in cv_glm_jobs(tall, wide):
        fit = f"glm({formula}, {family}({repr(link) if link else ''}), {r_name})"
        yield (
            f"`cv_glm`, {name}",
            lambda a=(formula, data, K), f=family, k=link: cv_glm(*a, family=f, link=k).delta,
            f"cv.glm({r_name}, {fit}, K = {K or len(data)})",
        )
    yield (
        "`cv_glm`, weighted, own cost",
        lambda: (
            cv_glm(
                "y ~ x * z", tall, 10, weights="w", cost=lambda y, p: np.median(abs(y - p))
            ).delta
        ),
        "cv.glm(tall, glm(y ~ x * z, data = tall, weights = w), "
        "function(y, p) median(abs(y - p)), 10)",
    )
    degrees = [f"wage ~ poly(age, {d}) + education" for d in range(1, 6)]
    yield (
        "`compare`, five models",
        lambda: compare(degrees, Wage).table,
        "for (d in 1:5) { f <- glm(wage ~ poly(age, d) + education, data = Wage); "
        "cv.glm(Wage, f, K = 10); AIC(f); BIC(f) }",
    )
    yield (
        "`validation_set`, 100 splits",
        lambda: validation_set("mpg ~ poly(horsepower, 2)", Auto, repeats=100).error,
        "for (r in 1:100) { i <- sample(392, 196); f <- lm(mpg ~ poly(horsepower, 2), Auto[i, ]); "
        "mean((Auto$mpg[-i] - predict(f, Auto[-i, ]))^2) }",
    )
    yield (
        "`cv` of `screen`, 100 x 5,000, 5-fold",
        lambda: cv(screen("y ~ .", noise), 5).error,
        "x <- as.matrix(noise[-1]); k <- rep(1:5, 20); for (j in 0:5) { i <- k != j; "
        "top <- order(-abs(cor(x[i, ], noise$y[i])))[1:10]; "
        "cbind(1, x[, top]) %*% coef(lm(noise$y[i] ~ x[i, top])) }",
    )
    wage, logit = "wage ~ age + education + maritl", "default ~ balance + income + student"
    yield "`summary` of `lm`", lambda: summary(lm(wage, Wage)), f"summary(lm({wage}, Wage))"
    yield "`lm`, 200 levels", lambda: lm("y ~ x + g", tall), "lm(y ~ x + g, tall)"
    yield (
        "`predict` with intervals",
        lambda: predict(lm(wage, Wage), Wage, interval="prediction"),
        f"predict(lm({wage}, Wage), Wage, interval = 'prediction')",
    )
    yield "`anova`", lambda: anova(lm(wage, Wage)), f"anova(lm({wage}, Wage))"
    yield (
        "`confint` of a logit",
        lambda: confint(glm(logit, Default, "binomial")),
        f"suppressMessages(confint(glm({logit}, binomial, Default)))",
    )
    yield (
        "clustered `vcov`",
        lambda: vcov(lm("y ~ x + z", tall), cluster="g"),
        "sandwich::vcovCL(lm(y ~ x + z, tall), tall$g)",
    )
    yield "`model_matrix`", lambda: model_matrix(wage, Wage), f"model.matrix({wage}, Wage)"
    yield "`sample(10**6)`", lambda: sample(10**6), "sample(1e6)"
    yield "`rnorm(10**6)`", lambda: rnorm(10**6), "rnorm(1e6)"


def main(only=""):
    warnings.simplefilter("ignore")
    heading("Other shapes of input")
    frames = simulated()
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in frames.items():
            frame.to_csv(Path(folder, name), index=False)
        for name, ours, code in jobs(**frames):
            reads = [
                f"{k} <- read.csv('{Path(folder, k).as_posix()}')" for k in frames if k in code
            ]
            if only in name:
                race(name, ours, {"R": R(code, "\n".join(reads))})
    x, knn = Default[["balance", "income"]].to_numpy(), KNeighborsClassifier(15)
    race(
        "`cv` of `estimator`, KNN",
        lambda: cv(estimator("default ~ balance + income", Default, knn)).error,
        {"scikit-learn": lambda: cross_val_score(knn, x, Default.default, cv=KFold(10))},
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
