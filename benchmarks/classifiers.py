"""Discriminants, naive Bayes, neighbours and table. Run: python benchmarks/classifiers.py"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import R, heading, race
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from formulacv import cv, knn, knn_cv, lda, load_data, naiveBayes, predict, qda, scale, table

LIBRARIES = "suppressMessages({library(class); library(e1071)})"
IN_FOLDS = "f <- sample(rep(1:10, length = nrow(d))); for (j in 1:10) {}".format
# Each with R's package and scikit-learn's twin.
MODELS = {
    lda: ("MASS", LinearDiscriminantAnalysis),
    qda: ("MASS", QuadraticDiscriminantAnalysis),
    naiveBayes: ("e1071", GaussianNB),
}


def simulated(n, width, classes, folder):
    """A frame, and R code that reads it as d, with the matrix x."""
    rng = np.random.default_rng(n)
    y = rng.integers(classes, size=n)
    x = rng.normal(size=(n, width)) + rng.normal(size=(classes, width))[y] / 2
    data = (
        pd.DataFrame(x).add_prefix("x").assign(y=pd.Categorical.from_codes(y, [*"abc"[:classes]]))
    )
    data.to_csv(path := Path(folder, f"{n}.csv").as_posix(), index=False)
    read = f"d <- read.csv('{path}', stringsAsFactors = TRUE); x <- as.matrix(d[-ncol(d)])"
    return data, f"{LIBRARIES}; {read}"


def leave_one_out(folder):
    Default, formula = load_data("Default"), "default ~ balance + student"
    for model, target in ((lda, 2), (qda, None)):
        name = model.__name__
        peer = {"R: MASS, CV=TRUE": R(f"{name}({formula}, Default, CV = TRUE)")}
        for call, job in {
            f'`cv({name}(...), "loo")`': lambda m=model: cv(m(formula, Default), "loo").error,
            f"`{name}(..., CV=True)`": lambda m=model: m(formula, Default, CV=True).class_,
        }.items():
            race(f"{call}, Default", job, peer, target)
    data, setup = simulated(1000, 5, 2, folder)
    race(
        "`cv` of `knn`, leave-one-out, 1,000 rows, k = 1 to 25",
        lambda: cv(knn("y ~ .", data, k=range(1, 26)), "loo").error,
        {"R: class::knn.cv": R("for (k in 1:25) knn.cv(x, d$y, k)", setup)},
        5,
    )
    race(
        "the same, scaled without each row",
        lambda: cv(knn("y ~ .", data, k=range(1, 26), scale=True), "loo").error,
        {"R: scaled once": R("z <- scale(x); for (k in 1:25) knn.cv(z, d$y, k)", setup)},
    )


def on_simulated(n, width, classes, folder):
    data, setup = simulated(n, width, classes, folder)
    x, y, size = data.iloc[:, :-1].to_numpy(), data.y.cat.codes.to_numpy(), f"{n:,} x {width}"
    for model, (package, twin) in MODELS.items():
        name = model.__name__
        race(
            f"`{name}` and `predict`, {size}",
            lambda m=model: predict(m("y ~ .", data), data),
            {
                f"R: {package}": R(f"predict({name}(y ~ ., d), d)", setup),
                "scikit-learn": lambda twin=twin: twin().fit(x, y).predict(x),
            },
        )
        race(
            f"`cv` of `{name}`, {size}",
            lambda m=model: cv(m("y ~ .", data)),
            {
                f"R: {package}": R(
                    IN_FOLDS(f"predict({name}(y ~ ., d[f != j, ]), d[f == j, ])"), setup
                ),
                "scikit-learn": lambda twin=twin: cross_val_predict(twin(), x, y, cv=10),
            },
        )
    h = n // 5
    race(
        f"`knn`, a fifth held out, {size}",
        lambda: knn(x[h:], x[:h], y[h:], 5),
        {
            "R: class": R(f"knn(x[-(1:{h}), ], x[1:{h}, ], d$y[-(1:{h})], 5)", setup),
            "scikit-learn": lambda: KNeighborsClassifier(5).fit(x[h:], y[h:]).predict(x[:h]),
        },
    )
    race(
        f"`knn_cv`, {size}",
        lambda: knn_cv(x, y, 5),
        {
            "R: class": R("knn.cv(x, d$y, 5)", setup),
            "scikit-learn's search alone": lambda: KNeighborsClassifier(5).fit(x, y).kneighbors(),
        },
    )
    race(
        f"`cv` of `knn`, {size}",
        lambda: cv(knn("y ~ .", data, k=5)),
        {
            "R: class": R(IN_FOLDS("knn(x[f != j, ], x[f == j, ], d$y[f != j], 5)"), setup),
            "scikit-learn": lambda: cross_val_predict(KNeighborsClassifier(5), x, y, cv=10),
        },
    )
    race(
        f"`table`, {n:,} rows",
        lambda: table(data.y, x[:, 0] > 0),
        {
            "R": R("table(d$y, x[, 1] > 0)", setup),
            "pandas.crosstab": lambda: pd.crosstab(data.y, x[:, 0] > 0),
        },
    )


def caravan():
    Caravan = load_data("Caravan")
    x, y = np.asarray(scale(Caravan.iloc[:, :85])), Caravan.Purchase
    setup = f"{LIBRARIES}; x <- scale(Caravan[, -86]); y <- Caravan$Purchase"
    race(
        "`knn`, the lab's Caravan, k = 3",
        lambda: knn(x[1000:], x[:1000], y[1000:], 3),
        {
            "R: class": R("knn(x[-(1:1000), ], x[1:1000, ], y[-(1:1000)], 3)", setup),
            "scikit-learn": lambda: (
                KNeighborsClassifier(3).fit(x[1000:], y[1000:]).predict(x[:1000])
            ),
        },
    )


def main():
    heading("Classifiers")
    with tempfile.TemporaryDirectory() as folder:
        leave_one_out(folder)
        caravan()
        on_simulated(400, 3, 2, folder)
        on_simulated(20_000, 12, 3, folder)


if __name__ == "__main__":
    main()
