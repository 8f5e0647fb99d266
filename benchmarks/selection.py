"""Subsets, step, PCR and PLS beside R and ikpls. Run: python benchmarks/selection.py"""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import R, heading, race
from ikpls.fast_cross_validation.numpy import PLS

from formulacv import cv, glm, lm, load_data, pcr, plsr, regsubsets, step

Boston, Caravan, Hitters, Weekly = map(load_data, ["Boston", "Caravan", "Hitters", "Weekly"])
Hitters = Hitters.dropna()
HITTERS = "d <- na.omit(Hitters)"
CV_BY_HAND = """
x <- model.matrix(Salary ~ ., d); k <- sample(rep(1:10, length = 263))
sapply(1:10, function(j) { f <- regsubsets(Salary ~ ., d[k != j, ], nvmax = 19)
  sapply(1:19, function(m) {
    b <- coef(f, m); sum((d$Salary[k == j] - x[k == j, names(b)] %*% b)^2) }) })
"""


def simulated(
    folder: Path, n: int, p: int, active: int, chained: bool = False
) -> tuple[pd.DataFrame, str]:
    """Correlated predictors and a response, with R code that reads the same data as `d`."""
    rng = np.random.default_rng(1)
    gaps = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    correlation = 0.8**gaps if chained else np.where(gaps, 0.5, 1)
    x = rng.normal(size=(n, p)) @ np.linalg.cholesky(correlation).T
    y = x[:, rng.permutation(p)[:active]] @ rng.normal(size=active) + 3 * rng.normal(size=n)
    path = folder / f"{n}-{p}-{active}-{chained}.bin"
    np.column_stack([x, y]).tofile(path)
    setup = (
        f"d <- data.frame(matrix(readBin('{path.as_posix()}', 'double', {n * (p + 1)}), {n}, "
        f"byrow = TRUE)); names(d)[{p + 1}] <- 'y'"
    )
    return pd.DataFrame(x).add_prefix("X").assign(y=y), setup


def race_subsets(
    name: str, data: pd.DataFrame, setup: str, nvmax: int, method: str, target: float | None = None
) -> None:
    code = f"regsubsets(y ~ ., d, nvmax = {nvmax}, method = '{method}')"
    peers = {"R: leaps": R(code, setup)}
    race(name, lambda: regsubsets("y ~ .", data, nvmax, method), peers, target)


def subsets(folder: Path) -> None:
    heading("Subset selection")
    for name, active, chained, nvmax in [
        ("10 that matter", 10, False, 40),
        ("15 that matter, in a chain", 15, True, 40),
        ("all matter, up to 8", 40, False, 8),
    ]:
        data, setup = simulated(folder, 1000, 40, active, chained)
        race_subsets(f"Best subsets, 1,000 x 40, {name}", data, setup, nvmax, "exhaustive", 2)
    race(
        "Best subsets, Hitters",
        lambda: regsubsets("Salary ~ .", Hitters),
        {"R: leaps": R("regsubsets(Salary ~ ., d, nvmax = 19)", HITTERS)},
    )
    race(
        "Best subsets in each of 10 folds, Hitters",
        lambda: cv(regsubsets("Salary ~ .", Hitters)).error,
        {"R: a loop over leaps": R(CV_BY_HAND, HITTERS)},
    )
    for method, n, p, nvmax in [
        ("forward", 5000, 200, 200),
        ("backward", 5000, 200, 200),
        ("exhaustive", 100_000, 20, 20),
        ("seqrep", 1000, 100, 30),
        ("forward", 100, 1000, 50),
    ]:
        data, setup = simulated(folder, n, p, 20)
        race_subsets(f"{method}, {n:,} x {p:,}, up to {nvmax}", data, setup, nvmax, method)


def steps(folder: Path) -> None:
    heading("Stepwise search, with the first fit")
    wide, setup = simulated(folder, 2000, 50, 10)
    shoppers = Caravan.iloc[:, [*range(15), -1]]
    for name, ours, code, prepare, target in [
        ("Hitters", lambda: step(lm("Salary ~ .", Hitters)), "lm(Salary ~ ., d)", HITTERS, 3),
        ("2,000 x 50", lambda: step(lm("y ~ .", wide)), "lm(y ~ ., d)", setup, None),
        (
            "Boston, with interactions",
            lambda: step(lm("medv ~ .", Boston), "~ .^2"),
            "lm(medv ~ ., Boston), ~ .^2",
            "",
            None,
        ),
        (
            "Weekly, logit",
            lambda: step(glm("Direction ~ . - Today", Weekly, "binomial")),
            "glm(Direction ~ . - Today, binomial, Weekly)",
            "",
            None,
        ),
        (
            "Caravan, logit, 15 terms",
            lambda: step(glm("Purchase ~ .", shoppers, "binomial")),
            "glm(Purchase ~ ., binomial, d)",
            "d <- Caravan[c(1:15, 86)]",
            None,
        ),
    ]:
        race(name, ours, {"R: step": R(f"step({code}, trace = 0)", prepare)}, target)


def by_ikpls(x: np.ndarray, y: np.ndarray, ncomp: int) -> object:
    def squares(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.square(predicted - actual).sum(axis=(1, 2))

    model, folds = PLS(algorithm=2, scale_Y=False, ddof=1), np.arange(len(y)) % 10
    with contextlib.redirect_stdout(io.StringIO()):
        return model.cross_validate(x, y, ncomp, folds, squares, n_jobs=1, verbose=0)


def components(folder: Path) -> None:
    heading("PCR and PLS, cross-validated")
    hitters = Hitters.rename(columns={"Salary": "y"}), f"{HITTERS}; names(d)[19] <- 'y'"
    for name, (data, setup), ncomp, validation, target in [
        ("5,000 x 100, 30 components", simulated(folder, 5000, 100, 30), 30, "CV", 5),
        ("50,000 x 20, 20 components", simulated(folder, 50_000, 20, 10), 20, "CV", None),
        ("100 x 1,000, 20 components", simulated(folder, 100, 1000, 30), 20, "CV", None),
        ("Hitters", hitters, 19, "CV", None),
        ("Hitters, leave-one-out", hitters, 19, "LOO", None),
    ]:
        for regress in (plsr, pcr):
            call = f"y ~ ., {ncomp}, data = d, scale = TRUE, validation = '{validation}'"
            peers: dict = {"R: pls": R(f"{regress.__name__}({call})", setup)}
            arguments = "y ~ .", data, ncomp, True, validation
            job = lambda regress=regress, arguments=arguments: regress(*arguments).rmsep  # noqa: E731
            race(f"{regress.__name__}, {name}", job, peers, target)
            if regress is plsr and target:
                x, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
                race("the same", job, {"ikpls, on arrays": partial(by_ikpls, x, y, ncomp)}, 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (subsets, steps, components):
            part(Path(scratch))
