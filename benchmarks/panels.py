"""Panels and forecasts: python benchmarks/panels.py

It needs pyfixest, and R with fixest and plm.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyfixest as pf
from harness import R, heading, race

from formulacv import boot_fit, cv, feols, lm, load_data, plm, rolling_origin, summary

FOLDER = Path(tempfile.mkdtemp())
KEYS = ["unit", "year"]


def panel(units: int, years: int, kept: float) -> tuple[pd.DataFrame, str]:
    """A panel that has kept a share of its rows, and R code that reads it as d."""
    rng = np.random.default_rng(units)
    unit, year = np.divmod(np.flatnonzero(rng.random(units * years) < kept), years)
    own, (z, v, u, e) = rng.normal(size=units)[unit], rng.normal(size=(4, len(unit)))
    data = pd.DataFrame({"unit": unit, "year": 1990 + year, "z": z, "v": v, "x": own + z + u})
    data["y"] = data.x - v + own + np.sin(year) + u + e
    data["firm"] = rng.integers(0, max(units // 20, 5), len(data))
    data.to_csv(path := FOLDER / f"{units}.csv", index=False)
    setup = "suppressMessages({library(fixest); library(plm)}); setFixest_nthreads(2)\n"
    return data, f"{setup}setFixest_notes(FALSE); d <- as.data.frame(data.table::fread('{path}'))"


def absorbed(name: str, formula: str, data: pd.DataFrame, setup: str, target: float | None) -> None:
    race(
        name,
        lambda: summary(feols(formula, data, cluster="unit")),
        {
            "fixest": R(f"summary(feols({formula}, d, cluster = ~unit))", setup),
            "pyfixest": lambda: pf.feols(formula, data, vcov={"CRV1": "unit"}),
        },
        target,
    )


heading("Panels")
large, large_setup = panel(55_000, 20, 0.9)
small, small_setup = panel(300, 10, 0.9)
TWO = "y ~ x + v | unit + year"
absorbed("feols, 990,000 rows, two effects, clustered", TWO, large, large_setup, 2)
absorbed("the same, three effects", f"{TWO} + firm", large, large_setup, None)
absorbed("the same, instrumented", "y ~ v | unit + year | x ~ z", large, large_setup, None)
absorbed("feols, 2,700 rows, two effects, clustered", TWO, small, small_setup, None)

LOOP = f"""rows <- split(seq_len(nrow(d)), d$unit)
replicate(200, {{ k <- sample(300, replace = TRUE); e <- d[unlist(rows[k]), ]
  e$unit <- rep(seq_along(k), lengths(rows)[k]); feols({TWO}, e, only.coef = TRUE) }})"""
race(
    "its cluster bootstrap, 300 units, R=200",
    lambda: boot_fit(feols(TWO, small, cluster="unit"), 200, seed=1),
    {"a loop over fixest": R(LOOP, small_setup)},
    10,
)
FOLDS = f"""k <- sample(rep(1:10, length = nrow(d)))
sapply(1:10, function(j) mean((d$y[k == j] - predict(feols({TWO}, d[k != j, ]), d[k == j, ]))^2))"""
race(
    "its 10-fold cross-validation",
    lambda: cv(feols(TWO, small), seed=1),
    {"a loop over fixest": R(FOLDS, small_setup)},
)
for data, setup in (small, small_setup), panel(12_000, 10, 0.9):
    for model in "within", "random", "fd":
        race(
            f"plm, {model}, {len(data):,} rows",
            lambda data=data, model=model: summary(plm("y ~ x + v", data, index=KEYS, model=model)),
            {
                "plm": R(
                    f"summary(plm(y ~ x + v, d, index = c('unit', 'year'), model = '{model}'))",
                    setup,
                )
            },
        )

macro = load_data("USMacro")
ITERATED = """X <- cbind(1, embed(u, 5)[, -1]); y <- u[-(1:4)]
sapply(100:(length(u) - 8), function(o) { b <- .lm.fit(X[1:(o - 4), ], y[1:(o - 4)])$coefficients
  p <- u[1:o]; for (h in 1:8) p <- c(p, sum(b * c(1, p[length(p) - 0:3])))
  (u[o + 1:8] - p[o + 1:8])^2 })"""
race(
    "iterated forecasts, 4 lags, 8 steps, 96 origins",
    lambda: cv(lm("unemp ~ L(unemp, 1:4)", macro), folds=rolling_origin(100, 8)).horizon_errors,
    {"a loop over .lm.fit": R(ITERATED, f"u <- c({', '.join(map(str, macro.unemp))})")},
)
