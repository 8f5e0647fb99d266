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
    coef,
    glm,
    lm,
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

    race(
        "the same array, called once a replicate",
        lambda: boot(x, lambda x: x.ravel().mean(), 10000),  # the tracer does not know ravel
        of_mean,
        2,
    )
    in_scipy = partial(stats.bootstrap, (x,), np.mean, n_resamples=10000, method="percentile")
    race(
        "the same, vectorized",
        lambda: boot(x, lambda x, i: x[i].mean(axis=1), 10000, vectorized=True),
        {"scipy.stats.bootstrap": in_scipy, "the same, batch=250": partial(in_scipy, batch=250)},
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


def alpha(x: pd.Series, y: pd.Series) -> float:
    return (y.var() - x.cov(y)) / (x.var() + y.var() - 2 * x.cov(y))


def alpha_of_frame(d: pd.DataFrame, i: np.ndarray) -> float:
    s = np.cov(d[["X", "Y"]].loc[i], rowvar=False)
    return (s[1, 1] - s[0, 1]) / (s[0, 0] + s[1, 1] - 2 * s[0, 1])


def difference(d: pd.DataFrame, i: np.ndarray) -> float:
    s = d.iloc[i]
    return s.mpg[s.origin == 1].mean() - s.mpg[s.origin != 1].mean()


ALPHA = "alpha <- function(x, y) (var(y) - cov(x, y)) / (var(x) + var(y) - 2 * cov(x, y))"
# A name, the data, the statistic, its body in R, and the target.
ORDINARY = [
    (
        "alpha, in a helper",
        "Portfolio",
        lambda d, i: alpha(d.X[i], d.Y[i]),
        "alpha(d$X[i], d$Y[i])",
        2,
    ),
    ("alpha, by `np.cov` of a frame", "Portfolio", alpha_of_frame, "alpha(d$X[i], d$Y[i])", 2),
    (
        "two groups' means, by masks",
        "Auto",
        difference,
        "s <- d[i, ]; mean(s$mpg[s$origin == 1]) - mean(s$mpg[s$origin != 1])",
        2,
    ),
    (
        "90th percentile",
        "Boston",
        lambda d, i: np.percentile(d.medv[i], 90),
        "quantile(d$medv[i], 0.9)",
        2,
    ),
    (
        "ratio of sums",
        "Auto",
        lambda d: d.mpg.sum() / d.weight.sum(),
        "sum(d$mpg[i]) / sum(d$weight[i])",
        None,
    ),
    (
        "Spearman's correlation",
        "Auto",
        lambda d: d.mpg.corr(d.weight, method="spearman"),
        'cor(d$mpg[i], d$weight[i], method = "spearman")',
        None,
    ),
    (
        "trimmed mean",
        "Boston",
        lambda d: stats.trim_mean(d.crim, 0.1),
        "mean(d$crim[i], trim = 0.1)",
        None,
    ),
    (
        "means by `groupby`",
        "Wage",
        lambda d: d.groupby("education").wage.mean(),
        "tapply(d$wage[i], d$education[i], mean)",
        None,
    ),
    (
        "`np.polyfit`, which is not traced",
        "Auto",
        lambda d, i: np.polyfit(d.weight[i], d.mpg[i], 1),
        "coef(lm(mpg ~ weight, d[i, ]))",
        None,
    ),
    (
        "`nunique`, which is not traced",
        "Auto",
        lambda d, i: d.weight[i].nunique(),
        "length(unique(d$weight[i]))",
        None,
    ),
]


def ordinary_statistics() -> None:
    heading("Statistics as they are usually written, R=1000")
    for name, data, statistic, body, target in ORDINARY:
        in_r = R(f"boot({data}, function(d, i) {{ {body} }}, 1000)", ALPHA)
        ours = partial(boot, load_data(data), statistic, 1000)
        race(f"{data}, {name}", ours, {"R: boot": in_r}, target)
    setup = "b <- boot(Default, function(d, i) coef(lm(balance ~ income, d[i, ])), 200)"
    b = boot(Default, lambda d, i: coef(lm("balance ~ income", d.iloc[i])), 200)
    race(
        "Default, `boot_ci` of `lm`, R=200",
        partial(boot_ci, b),
        {"R: boot.ci": R('boot.ci(b, type = "bca")', setup)},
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
    for name, experiment, in_r in (
        ("the mean of 9 exponentials", lambda: rexp(9).mean(), "mean(rexp(9))"),
        ("the variance of 20 normals", lambda: rnorm(20).var(ddof=1), "var(rnorm(20))"),
    ):
        race(
            f"`replicate` of {name}, 10,000 times",
            partial(replicate, 10_000, experiment),
            {"R": R(f"replicate(10000, {in_r})")},
        )


if __name__ == "__main__":
    models()
    statistics()
    ordinary_statistics()
    simulation()
