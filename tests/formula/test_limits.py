"""Past a limit, a formula is refused before anything large is made; up to it, all works."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from formulacv import DataError, FormulaCVError, cv, lm, load_data
from formulacv.formula import design

AUTO = load_data("Auto")
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 1500))).add_prefix("v")
ROWS = np.arange(60_000)
LONG = pd.DataFrame({"y": np.sin(ROWS), "x": np.cos(ROWS), "id": ROWS, "g": ROWS % 20_000})

TOO_MUCH = {
    "length": ("mpg ~ " + "year + " * 80_000 + "1", AUTO, "limit is 500,000"),
    "parentheses": ("mpg ~ " + "(" * 5000 + "year" + ")" * 5000, AUTO, "100 deep"),
    "signs": ("mpg ~ " + "-" * 5000 + "year", AUTO, "100 deep"),
    "powers": ("mpg ~ I(year" + "^2" * 5000 + ")", AUTO, "100 deep"),
    "methods": ("mpg ~ I((year)" + ".abs()" * 5000 + ")", AUTO, "100 deep"),
    "memberships": ("mpg ~ I(year" + " %in% 1" * 5000 + ")", AUTO, "in a row"),
    "terms": ("v0 ~ .^12", WIDE, "limit is 50,000"),
    "products": ("v0 ~ . * .", WIDE, "limit is 50,000"),
    "nested terms": ("v0 ~ " + "/".join(WIDE.columns[1:]), WIDE, "cross 30 variables"),
    "degree": ("y ~ poly(x, 1e9)", LONG, "from 1 to 100"),
    "knots": ("mpg ~ bs(year, knots = 1:5000)", AUTO, "at most 1000"),
    "sequence": ("y ~ I(x %in% 1:1e9)", LONG, "100,000 steps"),
    "constants": ("y ~ I(x %in% c(" + "1:99999, " * 2000 + "1))", LONG, "2,000,000 numbers"),
    "polynomial": ("y ~ poly(x, id, g, degree = 50)", LONG, "limits are"),
    "polynomials": ("y ~ cbind(" + "poly(x, 100), " * 200 + "x)", LONG, "limits are"),
    "splines": ("y ~ " + "+".join(f"ns(x + {k}, 1000)" for k in range(20)), LONG, "limits are"),
    "levels": ("y ~ factor(id)", LONG, "widest term is factor.id."),
    "contrasts": ("y ~ C(g, Helmert)", LONG, "limits are"),
    "crossed levels": ("mpg ~ name:factor(weight)", AUTO, "limits are"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused_in_little_memory(name):
    formula, data, message = TOO_MUCH[name]
    tracemalloc.start()
    try:
        with pytest.raises(FormulaCVError, match=message):
            lm(formula, data)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "term", ["abs(" * 97 + "scale(year)" + ")" * 97, "I(year" + " + weight - 1" * 1000 + ")"]
)
def test_the_deepest_and_longest_terms_work_throughout(term):
    fit = pickle.loads(pickle.dumps(lm(f"mpg ~ {term}", AUTO)))
    assert cv(fit, K=2, seed=1).error == cv(lm(f"mpg ~ {term}", AUTO), K=2, seed=1).error


def test_more_columns_than_rows_are_aliased_from_the_right():
    fit = lm("v0 ~ .", WIDE)
    assert fit.coef().notna().tolist() == [True] * 20 + [False] * 1480
    assert len(fit.summary().coefficients) == 20


def test_running_out_of_memory_names_the_remedy(monkeypatch):
    def exhausted(*arguments):
        raise MemoryError

    monkeypatch.setattr(design, "build", exhausted)
    with pytest.raises(DataError, match="more memory than there is"):
        lm("mpg ~ year", AUTO)
