"""Robust covariances, tests and ivreg's bootstrap. Run: python benchmarks/inference.py"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from harness import R, heading, race
from statsmodels.stats import diagnostic, outliers_influence, sandwich_covariance

import formulacv as fc

OLS = "y ~ x + w + a + b + g"
IV = "y ~ x + w + a + b | z + v + w + a + b"
R_MATRICES = "X <- with(d, cbind(1, x, w, a, b)); Z <- with(d, cbind(1, z, v, w, a, b)); y <- d$y"
R_TWO_STAGES = (
    "function(i) { x <- X[i, ]; .lm.fit(x - .lm.fit(Z[i, ], x)$residuals, y[i])$coefficients }"
)


def simulated(n):
    rng = np.random.default_rng(3)
    z, v, w, a, b, shock, noise = rng.normal(size=(7, n))
    x, g = z + v + shock, rng.choice(list("ABCD"), n)
    columns = {"y": 2 * x + w + shock + noise, "x": x, "w": w, "a": a, "b": b, "z": z, "v": v}
    return pd.DataFrame(columns).assign(
        g=g, firm=rng.integers(50, size=n), region=rng.integers(20, size=n)
    )


def tests(d):
    """Each is a name, our call, R's code and statsmodels' call. All start from a fitted model."""
    f, exog, ways = fc.lm(OLS, d), fc.model_matrix(OLS, d), d[["firm", "region"]].to_numpy()
    m = sm.OLS(d.y.to_numpy(), exog := exog.to_numpy()).fit()
    yield (
        "`vcovHC`, HC1",
        lambda: fc.vcovHC(f, "HC1"),
        "vcovHC(f, 'HC1')",
        lambda: sandwich_covariance.cov_hc1(m),
    )
    yield "`vcovHC`, HC3", lambda: fc.vcovHC(f), "vcovHC(f)", None
    yield (
        "`vcovCL`, two ways",
        lambda: fc.vcovCL(f, "~firm + region"),
        "vcovCL(f, d[c('firm', 'region')])",
        lambda: sandwich_covariance.cov_cluster_2groups(m, ways),
    )
    yield "`NeweyWest`", lambda: fc.NeweyWest(f), "NeweyWest(f)", None
    yield (
        "`NeweyWest`, lag 8",
        lambda: fc.NeweyWest(f, 8, prewhite=False),
        "NeweyWest(f, 8, prewhite = FALSE)",
        lambda: sandwich_covariance.cov_hac(m, 8),
    )
    yield (
        "`coeftest`, HC1",
        lambda: fc.coeftest(f, fc.vcovHC, type="HC1"),
        "coeftest(f, vcovHC, type = 'HC1')",
        None,
    )
    yield (
        "`linearHypothesis`",
        lambda: fc.linearHypothesis(f, ["a = b", "w = 1"]),
        "linearHypothesis(f, c('a = b', 'w = 1'))",
        lambda: m.f_test("x3 = x4, x2 = 1"),
    )
    yield "`waldtest`", lambda: fc.waldtest(f, "g"), "waldtest(f, 'g')", None
    yield "`deltaMethod`", lambda: fc.deltaMethod(f, "x / w"), "deltaMethod(f, 'x / w')", None
    yield (
        "`bptest`",
        lambda: fc.bptest(f),
        "bptest(f)",
        lambda: diagnostic.het_breuschpagan(m.resid, exog),
    )
    yield (
        "`bgtest`",
        lambda: fc.bgtest(f, 4),
        "bgtest(f, 4)",
        lambda: diagnostic.acorr_breusch_godfrey(m, 4),
    )
    yield "`resettest`", lambda: fc.resettest(f), "resettest(f)", lambda: diagnostic.linear_reset(m)
    if len(d) < 5000:  # R's builds a matrix with a row and a column for each row
        yield "`dwtest`", lambda: fc.dwtest(f), "dwtest(f)", None
    yield (
        "`vif`",
        lambda: fc.vif(f),
        "vif(f)",
        lambda: [outliers_influence.variance_inflation_factor(exog, k) for k in range(1, 8)],
    )
    yield (
        "`ivreg` with its diagnostics",
        lambda: fc.summary(fc.ivreg(IV, d)).diagnostics,
        f"summary(ivreg({IV}, data = d), diagnostics = TRUE)",
        None,
    )


def in_r(d, folder):
    d.to_csv(path := Path(folder, "d.csv"), index=False)
    return f"suppressMessages(library(AER)); d <- read.csv('{path}', stringsAsFactors = TRUE)"


def bootstraps(folder):
    heading("The bootstrap of ivreg, from the formula, R=500")
    for n, target in ((200, None), (2000, 5), (20_000, None)):
        setup = f"{in_r(d := simulated(n), folder)}; {R_MATRICES}; stages <- {R_TWO_STAGES}"
        rows = R("boot(y, function(y, i) stages(i), 500)", setup)
        race(
            f"{n:,} rows",
            lambda d=d: fc.boot_fit(fc.ivreg(IV, d), 500),
            {"R, boot over .lm.fit": rows},
            target,
        )
        clusters = "boot(split(seq_along(y), d$firm), function(s, i) stages(unlist(s[i])), 500)"
        race(
            f"{n:,} rows in 50 clusters",
            lambda d=d: fc.boot_fit(fc.ivreg(IV, d), 500, cluster="firm"),
            {"R, boot over .lm.fit": R(clusters, setup)},
        )


def main():
    warnings.simplefilter("ignore", FutureWarning)  # statsmodels announces changes
    with tempfile.TemporaryDirectory() as folder:
        bootstraps(folder)
        for n in (500, 100_000):
            heading(f"Covariances and tests of a linear model, {n:,} rows")
            setup = f"{in_r(d := simulated(n), folder)}; f <- lm({OLS}, d)"
            for name, ours, code, other in tests(d):
                race(name, ours, {"R": R(code, setup)} | ({"statsmodels": other} if other else {}))


if __name__ == "__main__":
    main()
