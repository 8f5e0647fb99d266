"""The bootstrap beside R's boot package and scipy. Run: python benchmarks/bootstrap.py"""

from functools import partial

import numpy as np
import pandas as pd
from harness import R, heading, race
from scipy import stats

from formulacv import (
    boot,
    boot_ci,
    boot_glm,
    glm,
    load_data,
    replicate,
    rexp,
    rnorm,
    simulate,
    tsboot,
)

Bikeshare, Boston, Default, Wage = map(load_data, ["Bikeshare", "Boston", "Default", "Wage"])
x = rnorm(500, seed=1)
series = pd.Series(x)
VALUES = "x <- rnorm(500)"


def over_lm_fit(formula: str, data: str) -> dict[str, R]:
    setup = f"X <- model.matrix({formula}, {data}); y <- model.frame({formula}, {data})[[1]]"
    code = "boot(y, function(y, i) .lm.fit(X[i, ], y[i])$coefficients, 1000)"
    return {"R: boot over .lm.fit": R(code, setup)}


def over_glm_fit(family: str, count: int) -> dict[str, R]:
    setup = (
        f"fit <- glm(default ~ income + balance, {family}, Default); X <- model.matrix(fit)\n"
        "refit <- function(y, i) glm.fit(X[i, ], y[i], start = coef(fit), family = family(fit))"
    )
    code = f"boot(fit$y, function(y, i) refit(y, i)$coefficients, {count})"
    return {"R: boot over warm glm.fit": R(code, setup)}


def models() -> None:
    heading("Bootstrap of a model")
    for formula in ("medv ~ lstat + rm", "medv ~ ."):
        race(
            f"Boston, {formula}, R=1000",
            lambda formula=formula: boot_glm(formula, Boston, 1000),
            over_lm_fit(formula, "Boston"),
            3,
        )
    for link, count, target in (("logit", 200, 10), ("probit", 50, None)):
        race(
            f"Default, {link}, R={count}",
            lambda link=link, count=count: boot_glm(
                "default ~ income + balance", Default, count, family="binomial", link=link
            ),
            over_glm_fit(f'binomial("{link}")', count),
            target,
        )
    formula = "wage ~ age + education"
    race(
        "Wage, wild, clustered by age, R=999",
        lambda: boot_glm(formula, Wage, method="wild", cluster="age"),
        {
            "R: sandwich::vcovBS": R(
                f'sandwich::vcovBS(lm({formula}, Wage), ~age, 999, type = "wild")'
            )
        },
    )


def statistics() -> None:
    heading("Bootstrap of any statistic")
    of_mean = {"R: boot": R("boot(x, function(x, i) mean(x[i]), 10000)", VALUES)}
    for name, data in (("an array", x), ("a Series", series)):
        race(
            f"mean of {name} of 500, R=10000",
            lambda data=data: boot(data, lambda x, i: x[i].mean(), 10000),
            of_mean,
            2,
        )

    def opaque_mean(x: np.ndarray) -> float:
        """Calls a function, so that boot cannot compute it a block at a time."""
        return (lambda: x.mean())()

    race("the same array, called once a replicate", lambda: boot(x, opaque_mean, 10000), of_mean, 2)
    in_scipy = partial(stats.bootstrap, (x,), np.mean, n_resamples=10000, method="percentile")
    race(
        "the same, vectorized",
        lambda: boot(x, lambda x, i: x[i].mean(axis=1), 10000, vectorized=True),
        {"scipy.stats.bootstrap": in_scipy, "the same, batch=250": partial(in_scipy, batch=250)},
    )
    Portfolio = load_data("Portfolio")

    def alpha(d: pd.DataFrame, i: np.ndarray) -> float:
        s = np.cov(d.X[i], d.Y[i])
        return (s[1, 1] - s[0, 1]) / (s[0, 0] + s[1, 1] - 2 * s[0, 1])

    in_r = """function(d, i) {
      s <- cov(cbind(d$X[i], d$Y[i]))
      (s[2, 2] - s[1, 2]) / (s[1, 1] + s[2, 2] - 2 * s[1, 2])
    }"""
    race(
        "Portfolio's alpha, R=1000",
        lambda: boot(Portfolio, alpha, 1000),
        {"R: boot": R("boot(Portfolio, alpha, 1000)", f"alpha <- {in_r}")},
    )
    race(
        "median with intervals, R=2000",
        lambda: boot_ci(boot(series, np.median, 2000)),
        {"R: boot.ci": R("boot.ci(boot(x, function(x, i) median(x[i]), 2000))", VALUES)},
    )
    race(
        "mean in blocks of 20, R=2000",
        lambda: tsboot(series, np.mean, 2000, l=20),
        {"R: tsboot": R('tsboot(x, mean, 2000, l = 20, sim = "fixed")', VALUES)},
    )


def simulation() -> None:
    heading("Simulation")
    for name, values, in_r, length in (
        ("500", series, VALUES, 20),
        ("20,000", rnorm(20_000, seed=1), "x <- rnorm(20000)", 5),
    ):
        race(
            f"mean of {name} in stationary blocks of {length}, R=500",
            partial(tsboot, values, np.mean, 500, l=length, sim="geom"),
            {"R: tsboot": R(f'tsboot(x, mean, 500, l = {length}, sim = "geom")', in_r)},
        )
    race(
        "maximum of 500 with scrambled phases, R=500",
        lambda: tsboot(x, np.max, 500, sim="scramble"),
        {"R: tsboot": R('tsboot(x, max, 500, sim = "scramble")', VALUES)},
    )
    counts, in_r = "bikers ~ temp + hum", "glm(bikers ~ temp + hum, poisson, Bikeshare)"
    race(
        "`simulate` with its fit, Bikeshare, Poisson, 20 responses",
        lambda: simulate(glm(counts, Bikeshare, "poisson"), 20),
        {"R": R(f"simulate({in_r}, 20)")},
    )
    refit = "glm.fit(X, y, start = coef(f), family = poisson())$coefficients"
    race(
        "parametric bootstrap of the same, R=100",
        lambda: boot_glm(counts, Bikeshare, 100, "parametric", family="poisson"),
        {
            "R: simulate, warm glm.fit": R(
                f"f <- {in_r}; X <- model.matrix(f); sapply(simulate(f, 100), function(y) {refit})"
            )
        },
    )
    race(
        "`replicate` of the mean of 20 exponentials, 10,000 times",
        lambda: replicate(10_000, lambda: rexp(20).mean()),
        {"R": R("replicate(10000, mean(rexp(20)))")},
    )


if __name__ == "__main__":
    models()
    statistics()
    simulation()
