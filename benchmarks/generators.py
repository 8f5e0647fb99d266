"""R's generators: in bulk, in many small calls, and cold. Run: python benchmarks/generators.py"""

import subprocess
import sys

import numpy as np
from harness import R, heading, race

import formulacv

# Each is Python, and R once the names in SETUP are defined.
BULK = [
    *("runif(n)", "rnorm(n)", "rexp(n)", "rgamma(n, 0.4)", "rgamma(n, 5)", "rgamma(n, means)"),
    *("rchisq(n, 4)", "rchisq(n, 4, 2)", "rt(n, 5)", "rf(n, 3, 9)", "rbeta(n, 2, 5)"),
    *("rbeta(n, 0.5, 0.5)", "rlogis(n)", "rcauchy(n)", "rlnorm(n)", "rweibull(n, 1.5)"),
    *("rbinom(n, 1, 0.5)", "rbinom(n, 1, chances)", "rbinom(n, 50, 0.4)", "rbinom(n, 500, 0.4)"),
    *("rbinom(n, 1e10, 0.4)", "rpois(n, 3)", "rpois(n, 9)", "rpois(n, 80)", "rpois(n, means)"),
    *("rgeom(n, 0.2)", "rnbinom(n, 4, 0.3)", "rmultinom(n / 4, 20, mu)"),
    *("mvrnorm(n / 4, mu, Sigma)", "rmvnorm(n / 4, mu, Sigma)", "arima_sim(model, n)"),
]
SMALL = [
    *("runif(9)", "rnorm(9)", "rnorm(100)", "sample(10)", "sample(6, 2, TRUE)", "rexp(9)"),
    *("rt(9, 5)", "rchisq(9, 3)", "rbinom(9, 10, 0.3)", "rpois(9, 3)", "arima_sim(model, 100)"),
]
SETUP = """n <- 1e6; means <- runif(n, 0, 30); chances <- runif(n); mu <- 1:4
Sigma <- 0.5 + diag(0.5, 4); model <- list(ar = 0.7, ma = 0.3)
arima_sim <- arima.sim; rmvnorm <- function(...) mvtnorm::rmvnorm(...)"""
COLD = """
import time, formulacv as f
start = time.perf_counter()
f.rexp(5), f.rgamma(5, 2), f.rt(5, 3), f.rbeta(5, 2, 3), f.rbinom(5, 500, 0.4), f.rpois(5, 80)
print(f"Five draws from each of six generators: {(time.perf_counter() - start) * 1000:.2g} ms")
start = time.perf_counter()
f.rgamma(10**6, 5)
print(f"Then a million from rgamma, which loads numba: {time.perf_counter() - start:.2g} s")
"""


def job(call, names, times=1):
    code = compile(call, call, "eval")
    return lambda: [eval(code, names) for _ in range(times)]


def main():
    n = 10**6
    names = vars(formulacv) | {
        "n": n,
        "TRUE": True,
        "means": formulacv.runif(n, 0, 30),
        "chances": formulacv.runif(n),
        "mu": np.arange(1, 5),
        "Sigma": 0.5 + 0.5 * np.eye(4),
        "model": {"ar": 0.7, "ma": 0.3},
    }
    heading("A million numbers")
    for call in BULK:
        race(f"`{call}`", job(call, names), {"R": R(call, SETUP)}, target=1)
    heading("A thousand small calls")
    for call in SMALL:
        race(f"`{call}`", job(call, names, 1000), {"R": R(f"for (i in 1:1000) {call}", SETUP)})
    print("\n### In a new process\n", flush=True)
    subprocess.run([sys.executable, "-c", COLD], check=True)


if __name__ == "__main__":
    main()
