"""Marginal effects, and the models of counts and classes, beside marginaleffects, MASS and nnet."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import R, heading, race

from formulacv import avg_slopes, boot_fit, cv, glm, glm_nb, load_data, multinom, polr

RIGHT = "x1 + x2 + x3 + income + region"
# For each model: our fit, R's fit to the data d, and R's loss on the rows new.
MODELS = {
    "glm_nb": (
        lambda d: glm_nb(f"visits ~ {RIGHT}", d),
        f"glm.nb(visits ~ {RIGHT}, d)",
        "mean((predict(f, new, type = 'response') - new$visits)^2)",
    ),
    "multinom": (
        lambda d: multinom(f"grade ~ {RIGHT}", d),
        f"nnet::multinom(grade ~ {RIGHT}, d, trace = FALSE)",
        "mean(predict(f, new) != new$grade)",
    ),
    "polr": (
        lambda d: polr(f"grade ~ {RIGHT}", d),
        f"polr(grade ~ {RIGHT}, d)",
        "mean(predict(f, new) != new$grade)",
    ),
}


def survey(n: int, folder: str) -> tuple[pd.DataFrame, str]:
    """Simulated answers, and R code that reads them as d."""
    rng = np.random.default_rng(n)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x1", "x2", "x3"])
    data["income"], data["region"] = rng.lognormal(3.5, 0.6, n), rng.choice(list("nsew"), n)
    signal = 0.6 * data.x1 - 0.4 * data.x2 + data.income / 100
    data["grade"] = np.digitize(signal + rng.logistic(size=n), [-0.7, 0.5, 1.6])
    data["visits"] = rng.poisson(np.exp(1 + signal / 2) * rng.gamma(1.5, 1 / 1.5, n))
    data.to_csv(path := Path(folder) / f"{n}.csv", index=False)
    return data, f"d <- read.csv('{path.as_posix()}'); d$grade <- factor(d$grade)"


def marginal_effects(folder: str) -> None:
    heading("Marginal effects")
    logit = glm("default ~ balance + income + student", load_data("Default"), "binomial")
    in_r = "f <- glm(default ~ balance + income + student, binomial, Default)"
    peer = "marginaleffects::avg_slopes(f)"
    race(
        "avg_slopes of a logit on Default",
        lambda: avg_slopes(logit).to_frame(),
        {"marginaleffects": R(peer, in_r)},
        10,
    )
    curved = "I(wage > 150) ~ ns(age, 4) * jobclass + poly(year, 2) + education"
    probit = glm(curved, load_data("Wage"), "binomial", "probit")
    race(
        "a probit with splines on Wage",
        lambda: avg_slopes(probit).to_frame(),
        {"marginaleffects": R(peer, f"f <- glm({curved}, binomial('probit'), Wage)")},
    )
    data, read = survey(5000, folder)
    for name in ("multinom", "polr"):
        fit, call = MODELS[name][0](data), MODELS[name][1].removesuffix(")")
        race(
            f"{name}, 5,000 rows",
            lambda fit=fit: avg_slopes(fit).to_frame(),
            {"marginaleffects": R(peer, f"{read}; f <- {call}, Hess = TRUE)")},
        )
    statistic = (
        "marginaleffects::avg_slopes(update(f, data = d[i, ]), newdata = d[i, ], vcov = FALSE)"
    )
    race(
        "bootstrap of the logit's effects, R=50",
        lambda: boot_fit(logit, 50, statistic=avg_slopes),
        {"boot": R(f"boot(Default, function(d, i) {statistic}$estimate, 50)", in_r)},
    )


def fits(folder: str) -> None:
    heading("Counts and classes")
    for n in (400, 50_000):
        data, read = survey(n, folder)
        for name, (fit, call, _) in MODELS.items():
            race(f"{name}, {n:,} rows", lambda f=fit, d=data: f(d), {"R": R(call, read)}, 2)
    data, read = survey(2000, folder)
    for name, (fit, call, loss) in MODELS.items():
        setup, model = f"{read}; fit <- function(d) {call}", fit(data)
        folds = (
            "k <- sample(rep(1:10, 200)); "
            f"sapply(1:10, function(j) {{ f <- fit(d[k != j, ]); new <- d[k == j, ]; {loss} }})"
        )
        race(
            f"cv of {name}, 2,000 rows", lambda m=model: cv(m), {"a loop in R": R(folds, setup)}, 2
        )
        race(
            f"boot_fit of {name}, 2,000 rows, R=50",
            lambda m=model: boot_fit(m, 50),
            {"boot": R("boot(d, function(d, i) c(coef(fit(d[i, ]))), 50)", setup)},
            2,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        marginal_effects(scratch)
        fits(scratch)
