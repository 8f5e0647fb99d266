"""R's answers, as the scripts in reference/ recorded them."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np


@cache
def recorded(topic):
    """The answers that reference/<topic>.R wrote."""
    return json.loads((Path(__file__).parent / "reference" / f"{topic}.json").read_text("utf-8"))


def assert_equals_r(got, want, rtol=1e-8, atol=1e-11):
    """Compare numbers with R's; a matrix is read row by row and R's NA is NaN."""
    got, want = np.asarray(got, dtype=float).ravel(), np.asarray(want, dtype=float).ravel()
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)


def with_o_ordered(formula):
    """R's data has an ordered factor o, which only ordered() makes of a pandas column."""
    return re.sub(r"\bo\b", "ordered(o)", formula)


def as_r_names_them(names):
    return [name.replace("ordered(o)", "o") for name in names]
