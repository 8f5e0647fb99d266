"""A million rows: time beside scikit-learn, peak memory, and growth with the number of rows."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from harness import best_time, heading, race
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_score

from formulacv import cv_glm

COLUMNS = 20
FOLDS = KFold(10, shuffle=True, random_state=1)


def simulated(n, family):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, COLUMNS)) + 0.5 * rng.normal(size=(n, 1))
    signal = x @ rng.normal(scale=0.3, size=COLUMNS)
    y = signal + rng.normal(size=n) if family == "gaussian" else signal + rng.logistic(size=n) > 0
    return x, y, pd.DataFrame(x).add_prefix("x").assign(y=y.astype(float))


def ours(data, family):
    return cv_glm("y ~ .", data, K=10, family=family).delta


def peak_bytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    heading("A million rows")
    logit = partial(LogisticRegression, C=np.inf)
    jobs = {
        "gaussian": ("least squares", 5, {"": LinearRegression()}),
        "binomial": ("logit", 3, {f", {s}": logit(solver=s) for s in ("lbfgs", "newton-cholesky")}),
    }
    growth = []
    for family, (name, target, models) in jobs.items():
        x, y, data = simulated(10**6, family)
        peers = {
            f"scikit-learn on arrays{solver}": partial(cross_val_score, model, x, y, cv=FOLDS)
            for solver, model in models.items()
        }
        race(f"1,000,000 x 20, {name}, 10-fold", partial(ours, data, family), peers, target)
        sizes = [partial(ours, rows, family) for rows in (simulated(10**5, family)[2], data)]
        times, peaks = list(map(best_time, sizes)), list(map(peak_bytes, sizes))
        in_matrices = peaks[1] / (8 * 10**6 * (COLUMNS + 1))
        figures = [in_matrices, times[1] / times[0], peaks[1] / peaks[0]]
        growth.append(f"| {name} | " + " | ".join(f"{each:.1f}x" for each in figures) + " |")
    print("\n| Model | Peak memory, in design matrices | Time for 10x the rows | Memory for 10x |")
    print("|---|--:|--:|--:|", *growth, "| target | at most 2.5x | 12x | 12x |", sep="\n")


if __name__ == "__main__":
    main()
