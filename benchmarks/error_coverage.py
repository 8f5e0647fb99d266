"""How often the 95% intervals of confint, dml and a selection's bootstrap hold the truth.

Run: python benchmarks/error_coverage.py [samples [error] [effect] [selection]]
Every sample has its own seed.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from formulacv import (
    Model,
    boot_fit,
    confint,
    cv,
    cv_glmnet,
    dml,
    glm,
    glmnet,
    lm,
    predict,
    step,
)

SAMPLES = int(sys.argv[1]) if sys.argv[1:] else 400
TABLES = sys.argv[2:] or ["error", "effect", "selection"]
# For each row of a table: the truth, and then a lower and an upper limit for each kind of interval.
Sample = Callable[[int], list[list[float]]]
SLOPES = 1, 0.2, 0


def table(rng: np.random.Generator, n: int, slopes: np.ndarray, classes: bool) -> pd.DataFrame:
    x = rng.normal(size=(n, len(slopes)))
    y = rng.logistic(size=n) < x @ slopes if classes else x @ slopes + rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def of_error(
    fitter: Callable[[pd.DataFrame], Model], n: int, p: int, classes: bool = False
) -> Sample:
    """The truth is the fit's own error on 20,000 new rows. Four slopes are 0.5, and the rest 0."""

    def sample(seed: int) -> list[list[float]]:
        rng, slopes = np.random.default_rng(seed), 0.5 * (np.arange(p) < 4)
        fit, new = fitter(table(rng, n, slopes, classes)), table(rng, 20_000, slopes, classes)
        guess = np.ravel(predict(fit, new, type="response"))
        truth = np.mean((guess > 0.5) != new.y if classes else (guess - new.y) ** 2)
        result = cv(fit, cost="misclassification" if classes else "mse", seed=seed)
        naive = np.ravel(result.error) + 1.96 * np.ravel(result.se) * [-1, 1]
        return [[truth, *naive, *np.ravel(confint(result, repeats=200, seed=seed))]]

    return sample


def of_effect(n: int, p: int) -> Sample:
    """An effect of 1, confounded by correlated controls whose slopes decay as 1 / j²."""

    def sample(seed: int) -> list[list[float]]:
        rng, slopes = np.random.default_rng(seed), 1 / np.arange(1, p + 1) ** 2
        root = np.linalg.cholesky(0.5 ** abs(np.subtract.outer(range(p), range(p))))
        x = rng.normal(size=(n, p)) @ root.T
        data = pd.DataFrame(x).add_prefix("x").assign(d=2 * x @ slopes + rng.normal(size=n))
        data["y"] = data.d + 0.4 * x @ slopes + rng.normal(size=n)
        tuned = {"nfolds": 5, "seed": seed}
        # The naive way: keep the controls that the lasso keeps beside the treatment, and refit.
        kept = cv_glmnet("y ~ .", data, penalty_factor=[1] * p + [0], nfolds=5, seed=seed).coef()
        naive = confint(lm(f"y ~ {' + '.join(kept.index[1:][kept.iloc[1:] != 0])}", data), "d")
        fits = cv_glmnet("y ~ . - d", data, **tuned), cv_glmnet("d ~ . - y", data, **tuned)
        return [[1, *naive.iloc[0], *confint(dml(*fits, repeats=3, seed=seed)).iloc[0]]]

    return sample


def of_selection(fitter: Callable[[pd.DataFrame], Model]) -> Sample:
    """100 rows and 10 predictors, with the slopes 1, 0.2 and then 0."""

    def sample(seed: int) -> list[list[float]]:
        fit = fitter(table(np.random.default_rng(seed), 100, np.r_[SLOPES, np.zeros(7)], False))
        names, kept = ["x0", "x1", "x2"], fit.estimates().iloc[1:]
        refit = lm(f"y ~ {' + '.join(['1', *kept.index[kept != 0]])}", fit.data)
        # A column that is never kept has no interval, and counts as the point 0.
        intervals = confint(refit), boot_fit(fit, 199, seed=seed).confint()
        return np.column_stack([SLOPES, *(i.reindex(names).fillna(0) for i in intervals)]).tolist()

    return sample


def quietly(sample: Sample, seed: int) -> list[list[float]]:
    with warnings.catch_warnings(action="ignore"):
        return sample(seed)


def report(kinds: tuple[str, str], jobs: dict[str, Sample], samples: int = SAMPLES) -> None:
    print(f"\n| Of {samples} samples | {' | '.join(f'{kind}: covers | width' for kind in kinds)} |")
    print("|---|--:|--:|--:|--:|")
    for name, sample in jobs.items():
        runs = Parallel(-1)(delayed(quietly)(sample, seed) for seed in range(samples))
        for truth, *limits in np.transpose(runs, (1, 2, 0)):
            cells = [
                f"{np.mean((low <= truth) & (truth <= high)):.1%} | {np.mean(high - low):.3f}"
                for low, high in zip(limits[::2], limits[1::2])
            ]
            print(f"| {name.format(truth=truth[0])} | {' | '.join(cells)} |", flush=True)


if "error" in TABLES:
    logit, lasso = partial(glm, "y ~ .", family="binomial"), partial(glmnet, "y ~ .", lambda_=0.1)
    errors = {
        "least squares, 100 x 20": of_error(partial(lm, "y ~ ."), 100, 20),
        "least squares, 60 x 30": of_error(partial(lm, "y ~ ."), 60, 30),
        "a logit's error rate, 200 x 10": of_error(logit, 200, 10, classes=True),
        "a lasso at λ = 0.1, 100 x 50": of_error(lasso, 100, 50),
    }
    report(("error ± 1.96 se", "confint"), errors)
if "effect" in TABLES:
    report(("lasso, then lm", "dml"), {"500 rows, 100 controls": of_effect(500, 100)})
if "selection" in TABLES:
    selections = {
        "step, a slope of {truth:g}": of_selection(lambda d: step(lm("y ~ .", d))),
        "cv_glmnet, a slope of {truth:g}": of_selection(
            lambda d: cv_glmnet("y ~ .", d, nfolds=5, seed=1)
        ),
    }
    report(("lm on the kept columns", "bootstrap"), selections, SAMPLES // 2)
