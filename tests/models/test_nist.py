"""The Longley and Wampler problems of NIST's Statistical Reference Datasets.

The truth comes from exact rational arithmetic, and is checked against values that NIST certifies.
"""

from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
from recorded import recorded

from formulacv import lm

R = recorded("nist")
PROBLEMS = [name for name in R if name != "r_version"]
# The first estimate, its standard error, and the residual standard deviation.
CERTIFIED = {
    "Longley": (-3482258.63459582, 890420.383607373, 304.854073561965),
    "Wampler1": (1, 0, 0),
    "Wampler2": (1, 0, 0),
    "Wampler3": (1, 2152.32624678170, 2360.14502379268),
    "Wampler4": (1, 215232.624678170, 236014.502379268),
    "Wampler5": (1, 21523262.4678170, 23601450.2379268),
}


@cache
def exact(name):
    columns = {key: [Fraction(str(v)) for v in values] for key, values in R[name]["data"].items()}
    y = np.array(columns.pop("y"))
    powers = [np.array(columns["x"]) ** k for k in range(1, 6)] if "x" in columns else None
    x = np.column_stack([y**0, *(powers or columns.values())])
    n, p = x.shape
    system = np.hstack([x.T @ x, np.eye(p, dtype=int).astype(object)])
    for k in range(p):
        system[k] /= system[k, k]
        for row in {*range(p)} - {k}:
            system[row] -= system[row, k] * system[k]
    inverse = system[:, p:]
    estimates = inverse @ (x.T @ y)
    squares = ((y - x @ estimates) ** 2).sum()
    variance = squares / (n - p)
    return {
        "estimates": estimates.astype(float),
        "errors": np.sqrt((variance * inverse.diagonal()).astype(float)),
        "sigma": np.sqrt([float(variance)]),
        "r_squared": np.array([float(1 - squares / ((y - y.sum() / n) ** 2).sum())]),
    }


def correct_digits(values, truth):
    """NIST's log relative error, of the worst value; it certifies 15 digits."""
    error = np.abs(np.asarray(values, dtype=float) - truth) / np.where(truth == 0, 1, np.abs(truth))
    return -np.log10(max(error.max(), 1e-15))


def ours(name):
    s = lm(R[name]["formula"], pd.DataFrame(R[name]["data"])).summary()
    estimates, errors = s.coefficients.to_numpy().T[:2]
    return {"estimates": estimates, "errors": errors, "sigma": s.sigma, "r_squared": s.r_squared}


@pytest.mark.parametrize("name", PROBLEMS)
def test_exact_arithmetic_gives_the_certified_values(name):
    truth = [exact(name)[key][0] for key in ("estimates", "errors", "sigma")]
    np.testing.assert_allclose(truth, CERTIFIED[name], rtol=5e-15)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs extended precision")
@pytest.mark.parametrize("quantity", ["estimates", "errors", "sigma", "r_squared"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_as_many_digits_as_r(name, quantity):
    truth = exact(name)[quantity]
    in_r = correct_digits(R[name][quantity], truth)
    assert int(correct_digits(ours(name)[quantity], truth)) >= int(in_r)
