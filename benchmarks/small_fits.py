"""Small fits in loops, as students write them. Run: python benchmarks/small_fits.py"""

from collections.abc import Callable
from functools import partial

import pandas as pd
from harness import R, heading, race

from formulacv import Model, boot, coef, confint, lm, load_data, rnorm, summary

Auto = load_data("Auto")
FORMULA = "mpg ~ horsepower"


def bootstraps() -> None:
    heading("lm as a statistic, on Auto, R=1000")
    race(
        "`summary(lm(f, d.iloc[i])).r_squared`",
        lambda: boot(Auto, lambda d, i: summary(lm(FORMULA, d.iloc[i])).r_squared, 1000),
        {
            "R: boot": R(
                f"boot(Auto, function(d, i) summary(lm({FORMULA}, d[i, ]))$r.squared, 1000)"
            )
        },
        1.5,
    )
    race(
        "`coef(lm(f, d, subset=i))`",
        lambda: boot(Auto, lambda d, i: coef(lm(FORMULA, d, subset=i)), 1000),
        {"R: boot": R(f"boot(Auto, function(d, i) coef(lm({FORMULA}, d, subset = i)), 1000)")},
        2,
    )


def p_value(fit: Model) -> float:
    return summary(fit).coefficients.iloc[1, 3]


def monte_carlo(holder: Callable | None, read: Callable) -> list:
    found = []
    for _ in range(1000):
        x = rnorm(100)
        y = 1 + 2 * x + rnorm(100)
        found.append(read(lm("y ~ x", holder({"x": x, "y": y})) if holder else lm("y ~ x")))
    return found


def simulations() -> None:
    heading("Monte Carlo: rnorm and lm on 100 rows, 1,000 times")
    for name, holder, read, in_r in (
        ("p-value, free vectors", None, p_value, "coef(summary(lm(y ~ x)))[2, 4]"),
        ("p-value, a dict", dict, p_value, "coef(summary(lm(y ~ x, list(x = x, y = y))))[2, 4]"),
        (
            "p-value, a frame",
            pd.DataFrame,
            p_value,
            "coef(summary(lm(y ~ x, data.frame(x, y))))[2, 4]",
        ),
        ("`coef`, free vectors", None, coef, "coef(lm(y ~ x))"),
        ("`confint`, free vectors", None, confint, "confint(lm(y ~ x))"),
    ):
        loop = f"replicate(1000, {{x <- rnorm(100); y <- 1 + 2 * x + rnorm(100); {in_r}}})"
        race(name, partial(monte_carlo, holder, read), {"R": R(loop)}, 1)


if __name__ == "__main__":
    bootstraps()
    simulations()
