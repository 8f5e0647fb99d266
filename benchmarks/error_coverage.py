"""How often the 95% intervals of confint, dml and a selection's bootstrap hold the truth.

Run: python benchmarks/error_coverage.py [samples]. Every sample has its own seed.
"""

import sys
import warnings
from collections.abc import Callable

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
# The truth, and then a lower and an upper limit for each kind of interval.
Sample = Callable[[int], list[float]]


def table(rng: np.random.Generator, n: int, slopes: np.ndarray, classes: bool) -> pd.DataFrame:
    x = rng.normal(size=(n, len(slopes)))
    y = rng.logistic(size=n) < x @ slopes if classes else x @ slopes + rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def of_error(
    fitter: Callable[[pd.DataFrame], Model], n: int, p: int, classes: bool = False
) -> Sample:
    """The truth is the fit's own error on 20,000 new rows. Four slopes are 0.5, and the rest 0."""

    def sample(seed: int) -> list[float]:
        rng, slopes = np.random.default_rng(seed), 0.5 * (np.arange(p) < 4)
        fit, new = fitter(table(rng, n, slopes, classes)), table(rng, 20_000, slopes, classes)
        guess = np.ravel(predict(fit, new, type="response"))
        truth = np.mean((guess > 0.5) != new.y if classes else (guess - new.y) ** 2)
        result = cv(fit, cost="misclassification" if classes else "mse", seed=seed)
        naive = np.ravel(result.error) + 1.96 * np.ravel(result.se) * [-1, 1]
        return [truth, *naive, *np.ravel(confint(result, repeats=200, seed=seed))]

    return sample


def of_effect(n: int, p: int) -> Sample:
    """An effect of 1, confounded by correlated controls whose slopes decay as 1 / j²."""

    def sample(seed: int) -> list[float]:
        rng, slopes = np.random.default_rng(seed), 1 / np.arange(1, p + 1) ** 2
        root = np.linalg.cholesky(0.5 ** abs(np.subtract.outer(range(p), range(p))))
        x = rng.normal(size=(n, p)) @ root.T
        data = pd.DataFrame(x).add_prefix("x").assign(d=2 * x @ slopes + rng.normal(size=n))
        data["y"] = data.d + 0.4 * x @ slopes + rng.normal(size=n)
        tuned = {"s": "lambda_min", "nfolds": 5, "seed": seed}
        # The naive way: keep the controls that the lasso keeps beside the treatment, and refit.
        kept = cv_glmnet("y ~ .", data, penalty_factor=[1] * p + [0], nfolds=5, seed=seed).coef()
        naive = confint(lm(f"y ~ {' + '.join(kept.index[1:][kept.iloc[1:] != 0])}", data), "d")
        fits = cv_glmnet("y ~ . - d", data, **tuned), cv_glmnet("d ~ . - y", data, **tuned)
        return [1, *naive.iloc[0], *confint(dml(*fits, repeats=3, seed=seed)).iloc[0]]

    return sample


def of_selection(fitter: Callable[[pd.DataFrame], Model], column: int) -> Sample:
    """100 rows and 10 predictors, with the slopes 1, 0.2 and then 0."""

    def sample(seed: int) -> list[float]:
        slopes = np.r_[1, 0.2, np.zeros(8)]
        fit = fitter(table(np.random.default_rng(seed), 100, slopes, False))
        name, kept = f"x{column}", fit.estimates().iloc[1:]
        refit = lm(f"y ~ {' + '.join(['1', *kept.index[kept != 0]])}", fit.data)
        naive = confint(refit).reindex([name], fill_value=0).iloc[0]
        # A column that no resample keeps has no interval, and counts as the point 0.
        return [
            slopes[column],
            *naive,
            *boot_fit(fit, 199, seed=seed).confint().loc[name].fillna(0),
        ]

    return sample


def quietly(sample: Sample, seed: int) -> list[float]:
    with warnings.catch_warnings(action="ignore"):
        return sample(seed)


def report(kinds: tuple[str, str], jobs: dict[str, Sample], samples: int = SAMPLES) -> None:
    print(f"\n| Of {samples} samples | {' | '.join(f'{kind}: covers | width' for kind in kinds)} |")
    print("|---|--:|--:|--:|--:|")
    for name, sample in jobs.items():
        runs = Parallel(-1)(delayed(quietly)(sample, seed) for seed in range(samples))
        truth, *limits = np.transpose(runs)
        cells = [
            f"{np.mean((low <= truth) & (truth <= high)):.1%} | {np.mean(high - low):.3f}"
            for low, high in zip(limits[::2], limits[1::2])
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


report(
    ("error ± 1.96 se", "confint"),
    {
        "least squares, 100 x 20": of_error(lambda d: lm("y ~ .", d), 100, 20),
        "least squares, 60 x 30": of_error(lambda d: lm("y ~ .", d), 60, 30),
        "a logit's error rate, 200 x 10": of_error(
            lambda d: glm("y ~ .", d, "binomial"), 200, 10, True
        ),
        "a lasso at λ = 0.1, 100 x 50": of_error(
            lambda d: glmnet("y ~ .", d, lambda_=0.1), 100, 50
        ),
    },
)
report(("lasso, then lm", "dml"), {"500 rows, 100 controls": of_effect(500, 100)})
SELECTIONS = {
    "step": lambda d: step(lm("y ~ .", d)),
    "cv_glmnet": lambda d: cv_glmnet("y ~ .", d, nfolds=5, seed=1),
}
report(
    ("lm on the kept columns", "bootstrap"),
    {
        f"{name}, a slope of {slope}": of_selection(fitter, column)
        for name, fitter in SELECTIONS.items()
        for column, slope in enumerate([1, 0.2, 0])
    },
    SAMPLES // 2,
)
