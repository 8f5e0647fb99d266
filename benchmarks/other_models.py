"""ivreg, rq and other models, resampled. Run: python benchmarks/other_models.py"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import R, heading, race

from formulacv import boot_fit, cv, estimator, ivreg, lm, load_data, rq, step, summary

IV, QUANTILE = "y ~ x + w | z + w", "y ~ x + w + z"
R_FOLDS = (
    "k <- sample(rep(1:10, length = nrow(d))); for (j in 1:10) predict({fit}, d[k == j, ])"
).format


def simulated(n):
    z, w, shock, noise = np.random.default_rng(3).normal(size=(4, n))
    x = z + shock
    return pd.DataFrame({"y": 2 * x + w + shock + noise, "x": x, "w": w, "z": z})


def jobs(d):
    """Each is a name, our call, R's package and R's code."""
    yield (
        "`summary` of `ivreg`",
        lambda: summary(ivreg(IV, d)),
        "AER",
        f"summary(ivreg({IV}, data = d))",
    )
    yield (
        "`cv` of `ivreg`",
        lambda: cv(ivreg(IV, d)),
        "AER",
        R_FOLDS(fit=f"ivreg({IV}, data = d[k != j, ])"),
    )
    yield (
        "`boot_fit` of `ivreg`, R=100",
        lambda: boot_fit(ivreg(IV, d), 100),
        "AER",
        f"boot(d, function(d, i) coef(ivreg({IV}, data = d[i, ])), 100)",
    )
    yield "`rq`", lambda: rq(QUANTILE, d, 0.25), "quantreg", f"rq({QUANTILE}, 0.25, d)"
    yield (
        "`summary` of `rq`",
        lambda: summary(rq(QUANTILE, d, 0.25)),
        "quantreg",
        f"summary(rq({QUANTILE}, 0.25, d), se = 'nid')",
    )
    yield (
        "`cv` of `rq`",
        lambda: cv(rq(QUANTILE, d, 0.25)),
        "quantreg",
        R_FOLDS(fit=f"rq({QUANTILE}, 0.25, d[k != j, ])"),
    )
    yield (
        "`boot_fit` of `rq`, R=20",
        lambda: boot_fit(rq(QUANTILE, d, 0.25), 20),
        "quantreg",
        f"boot(d, function(d, i) coef(rq({QUANTILE}, 0.25, d[i, ])), 20)",
    )


def robust_by_hand(data, formula):
    folds = np.arange(len(data)) % 10
    return [smf.rlm(formula, data[folds != k]).fit().predict(data[folds == k]) for k in range(10)]


def main():
    warnings.simplefilter("ignore")
    heading("Instruments, quantiles and other models")
    with tempfile.TemporaryDirectory() as folder:
        for n in (500, 20_000):
            path, data = Path(folder, "d.csv").as_posix(), simulated(n)
            data.to_csv(path, index=False)
            for name, ours, package, code in jobs(data):
                setup = f"suppressMessages(library({package})); d <- read.csv('{path}')"
                race(f"{name}, {n:,} rows", ours, {f"R: {package}": R(code, setup)})
    Boston, Wage = load_data("Boston"), load_data("Wage")
    race(
        "`boot_fit` of `step`, Boston, R=50",
        lambda: boot_fit(step(lm("medv ~ .", Boston)), 50),
        {
            "R: boot": R(
                "boot(Boston, function(d, i) step(lm(medv ~ ., d[i, ]), trace = 0)$rank, 50)"
            )
        },
    )
    formula = "wage ~ age + education"
    race(
        "`cv` of statsmodels' `RLM`, Wage",
        lambda: cv(estimator(formula, Wage, sm.RLM)),
        {"a loop of `smf.rlm`": lambda: robust_by_hand(Wage, formula)},
    )


if __name__ == "__main__":
    main()
