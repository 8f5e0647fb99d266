"""Whatever the formula, only our own errors come out. FUZZ=100000 runs more of them."""

import os
import pickle
import random

import numpy as np
import pandas as pd
import pytest

from formulacv import FormulaCVError, cv, lm
from formulacv.formula import functions

ROUNDS = int(os.environ.get("FUZZ", 1500))

pytestmark = pytest.mark.filterwarnings("ignore::formulacv.FormulaCVWarning")

_rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": _rng.normal(size=24),
        "x": _rng.uniform(1, 9, 24),
        "k": np.arange(24) % 5,
        "z": np.r_[np.nan, _rng.normal(size=23)],
        "b": np.arange(24) % 3 == 0,
        "g": list("abcb") * 6,
        "o": pd.Categorical(list("llmh") * 6, list("lmh"), ordered=True),
        "day": pd.date_range("2020-01-01", periods=24),
        "one": 1.0,
        "none": np.nan,
    }
)
# The caller's own variables and function.
few, empty, table = [2, 5], [], DATA[["x", "k"]]


def twice(values):
    return 2 * values


COLUMNS = [*DATA, "x", "x", "x", "k", "g", "table", "DATA$x", "DATA.g"]
CONSTANTS = """
    0 1 2 3 -1 0.5 1e308 1e999 1e9 NA NULL TRUE F Inf NaN 'a' '' '2020-01-05' few empty
    c() c(2,5) c(NA,1) c('a','b') 1:3 [0,1] (2,5) Sum Treatment(1) . DATA twice np
""".split()  # noqa: SIM905
CALLS = [*functions.FUNCTIONS, *["poly", "bs", "ns", "cut", "factor", "C", "cbind", "twice"] * 6]
NUMPY_CALLS = [f"np.{name}" for name in sorted([*functions.NUMPY, *functions.OPAQUE_NUMPY])]
KEYWORDS = """
    df knots degree raw breaks labels levels ref center scale Boundary.knots intercept probs by
    right include.lowest na.rm base digits ordered contrast constraints lower_bound x axis out
""".split()  # noqa: SIM905
SIGNS = [*functions.INFIX, "**", "+", "+", ":", "*"]


def expression(draw, depth):
    roll = draw.random()
    if not depth or roll < 0.25:
        return draw.choice(COLUMNS if draw.random() < 0.7 else CONSTANTS)
    first = expression(draw, depth - 1)
    if roll < 0.4:
        return f"{first} {draw.choice(SIGNS)} {expression(draw, depth - 1)}"
    if roll < 0.47:
        return draw.choice(["-{}", "!{}", "({})", "I({})"]).format(first)
    rest = [
        (f"{draw.choice(KEYWORDS)} = " if draw.random() < 0.3 else "")
        + (draw.choice(CONSTANTS) if draw.random() < 0.7 else expression(draw, depth - 1))
        for _ in range(draw.choice([0, 0, 1, 1, 1, 2, 3]))
    ]
    if roll < 0.53:
        return f"({first}).{draw.choice(list(functions.METHODS))}({', '.join(rest)})"
    function = draw.choice(CALLS if roll < 0.9 else NUMPY_CALLS)
    return f"{function}({', '.join([first, *rest])})"


def well_formed(draw):
    left = "y" if draw.random() < 0.85 else expression(draw, 2)
    return f"{left} ~ {expression(draw, draw.choice([1, 2, 2, 3]))}"


def mangled(draw):
    text = list(well_formed(draw))
    for _ in range(draw.randint(1, 3)):
        place = draw.randrange(len(text))
        text[place : place + draw.randint(0, 2)] = draw.choice("()[]`'\"~.,=$%\\#^:L_e0 \n\0é²٣😀")
    return "".join(text)


def exercise(formula):
    fit = lm(formula, DATA)
    assert len(fit.coef()) == fit.frame.matrix.shape[1]
    again = pickle.loads(pickle.dumps(fit)).predict(DATA)
    np.testing.assert_allclose(again[fit.frame.index], fit.fitted(), rtol=1e-6, atol=1e-6)
    cv(fit, K=2, seed=1)
    fit.update(". ~ .")


@pytest.mark.parametrize(("make", "share_that_fits"), [(well_formed, 0.2), (mangled, 0.002)])
def test_only_our_errors_come_out(make, share_that_fits):
    draw, fitted = random.Random(1), 0
    for _ in range(ROUNDS):
        formula = make(draw)
        try:
            exercise(formula)
            fitted += 1
        except FormulaCVError:
            pass
        except Exception as error:
            raise AssertionError(formula) from error
    # Refusing everything would also raise only our errors. Nearly a quarter of the well-formed fit.
    assert fitted > share_that_fits * ROUNDS
