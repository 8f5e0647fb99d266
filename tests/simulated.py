"""Seeded data, formulas and folds for the property tests."""

import numpy as np
import pandas as pd

# Each family and link, with the column of `simulated_data` that suits it.
FAMILIES = [
    ("gaussian", None, "y"),
    ("gaussian", "log", "positive"),
    ("binomial", None, "yes"),
    ("binomial", "probit", "yes"),
    ("binomial", "cloglog", "yes"),
    ("binomial", None, "cbind(count, 9)"),
    ("quasibinomial", None, "share"),
    ("poisson", None, "count"),
    ("quasipoisson", "sqrt", "I(count + 3)"),
    ("Gamma", None, "positive"),
    ("Gamma", "log", "positive"),
    ("inverse_gaussian", "log", "positive"),
]
TERMS = [
    *("a", "b", "g", "h", "a:b", "a:g", "g:h", "log(c)", "I(a^2)", "I(b > 0)", "I(2 * a)"),
    *("poly(c, 3)", "poly(a, 2):h", "scale(b)", "center(c):g", "factor(k)", "ordered(k)"),
    *("poly(b, 2, raw = TRUE)", "cut(a, c(-9, 0, 9))", "offset(b / 50)", "I(k == 0 & a > 1)"),
]
LEARNED_TERMS = [
    *("ns(a, 3)", "bs(c, df = 5)", "cut(b, 3)", "I((a - mean(a))^2)", "I(b > median(b))"),
    *("cr(b, df = 3, constraints = 'center')", "I(scale(c)^2)", "offset(scale(a) / 50)"),
    *("pmin(c, quantile(c, 0.8))", "I(a / np.std(a) + b^2 / b.max())"),
]


def simulated_data(rng, n=150):
    a, b, c = rng.normal(size=n), rng.normal(size=n), rng.uniform(1, 9, n)
    signal = 0.4 * a - 0.3 * b
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "g": rng.choice(["north", "south", "west"], n),
            "h": rng.choice(["no", "yes"], n),
            "k": rng.integers(0, 3, n),
            "w": rng.integers(0, 4, n),
            "team": rng.integers(0, 12, n),
            "y": signal + rng.normal(size=n),
            "positive": rng.gamma(20, 0.2, n) * np.exp(signal / 8),
            "yes": rng.random(n) < 1 / (1 + np.exp(-signal)),
            "share": rng.beta(3, 3, n),
            "count": rng.poisson(np.exp(1 + signal / 2)),
        }
    )


def random_right_side(rng, terms):
    chosen = rng.choice(terms, rng.integers(1, 4), replace=False)
    return " + ".join(chosen)
