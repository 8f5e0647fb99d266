"""Names mean what they meant at the call."""

import pickle
import sys
from functools import partial
from types import ModuleType

import numpy as np
import pytest

import formulacv
from formulacv import FormulaError, boot, boot_ci, coef, cv, lm, load_data, step, update

Auto = load_data("Auto")
NEW = {"horsepower": [150], "weight": [3000]}


def run(*cells):
    """Run cells at the top level of a notebook, and give its `result`."""
    scope = {"__name__": "__main__", "Auto": Auto, "np": np}
    scope |= {name: getattr(formulacv, name) for name in formulacv.__all__}
    for cell in cells:
        exec(cell, scope)
    return scope["result"]


RANK = "lm('mpg ~ poly(weight, degree)', Auto).rank - 1"


@pytest.mark.parametrize(
    ("source", "want"),
    [
        (f"result = [{RANK} for degree in (1, 2)]", [1, 2]),
        (f"result = [(lambda: {RANK})() for degree in (1, 2)]", [1, 2]),
        (f"result = list((lambda: {RANK})() for degree in (1, 2))", [1, 2]),
        (f"result = [[(lambda: {RANK})() for k in 'a'] for degree in (1, 2)]", [[1], [2]]),
        (f"def f(): return {RANK}\nresult = [f() for degree in (1, 2)]", [5, 5]),
        (f"f = lambda: {RANK}\nresult = [f() for degree in (1, 2)]", [5, 5]),
        (f"def f(): return {RANK}\ndef g(degree): return f()\nresult = g(2)", 5),
        (f"def g(degree):\n def f(): return {RANK}\n return f()\nresult = g(2)", 2),
        (
            f"def g():\n def f(): return {RANK}\n return [f() for degree in (1, 2)]\nresult = g()",
            [5, 5],
        ),
        (f"def g():\n [degree for degree in (1, 2)]\n return {RANK}\nresult = g()", 5),
        (f"def g(degree): return lambda: degree and {RANK}\nresult = g(2)()", 2),
        (f"def g(degree): return lambda degree=degree: {RANK}\nresult = g(2)()", 2),
        (f"def g(other): return lambda: {RANK}\nresult = g(2)()", 5),
        (f"class C:\n degree = 2\n def f(self): return {RANK}\nresult = C().f()", 5),
        (
            f"def g(degree):\n class C:\n  def f(self): return {RANK}\n return C().f()\n"
            "result = g(2)",
            2,
        ),
    ],
)
def test_names_resolve_as_pythons_would(source, want):
    assert run("degree = 5", source) == want


@pytest.mark.parametrize(
    "cells",
    [
        [f"def make(degree): return lambda: {RANK}\nresult = make(2)()"],
        [f"def make(degree): return lambda: {RANK}\nf = make(2)\ndel make", "result = f()"],
        [f"fs = [lambda: {RANK} for degree in (1, 2)]\nresult = fs[0]()"],
        [f"fs = [lambda: {RANK} for degree in (1, 2)]", "result = fs[0]()"],
        [f"def f():\n {RANK}\n degree = 2\nresult = f()"],
    ],
)
def test_a_variable_that_cannot_be_read_is_not_replaced_by_a_global(cells):
    with pytest.raises(FormulaError, match="names degree.*cannot be read"):
        run("degree = 5", *cells)


def test_a_callers_variable_is_not_found():
    with pytest.raises(FormulaError, match="no column named 'degree'"):
        run(f"def f(): return {RANK}\ndef g(degree): return f()\nresult = g(2)")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_replicates_read_what_the_original_run_read(n_jobs):
    statistic = "lambda d, i: lm(spec.text, d, subset=i).rank + i[0] / 1000"
    ranks = run(
        "from types import SimpleNamespace; degree = 5",
        "spec = SimpleNamespace(text='mpg ~ poly(half(weight), degree)')",
        "def half(x): return x / 2",
        f"result = [boot(Auto, {statistic}, 4, n_jobs={n_jobs}).t // 1 for degree in (1, 2)]",
    )
    np.testing.assert_array_equal(np.reshape(ranks, (2, 4)), [[2] * 4, [3] * 4])


def test_a_statistics_own_variables_are_not_frozen():
    def statistic(d, i):
        centre = d.weight[i].mean()  # noqa: F841
        return (lambda: coef(lm("mpg ~ I(weight - centre)", d, subset=i)).iloc[0])()

    b = boot(Auto, statistic, 4, seed=1, n_jobs=2)
    np.testing.assert_allclose(b.t, boot(Auto.mpg, np.mean, 4, seed=1).t)


def test_later_intervals_use_the_variables_of_the_run():
    def resampled(degree):
        return boot(
            Auto.head(40), lambda d: coef(lm("mpg ~ I(weight^degree)", d)).iloc[0], 30, seed=1
        )

    plain = boot(Auto.head(40), lambda d: coef(lm("mpg ~ I(weight^2)", d)).iloc[0], 30, seed=1)
    assert boot_ci(resampled(2), 0.5, "bca").bca == boot_ci(plain, 0.5, "bca").bca


@pytest.mark.parametrize(
    ("function", "change"),
    [
        ("def hinge(x): return np.maximum(x - knot, 0)", "knot = k"),
        (
            "def shifted(x): return x - knot\ndef hinge(x): return np.maximum(shifted(x), 0)",
            "knot = k",
        ),
        ("def hinge(x): return np.array([max(v - knots[0], 0) for v in x])", "knots[0] = k"),
        ("hinge = lambda x: np.maximum(x - setup.knot, 0)", "setup.knot = k"),
        ("hinge = np.vectorize(lambda v: max(v - knot, 0.0))", "knot = k"),
        ("hinge = partial(lambda x, k: np.maximum(x - k[0], 0), k=knots)", "knots[0] = k"),
    ],
)
def test_a_fit_freezes_what_its_functions_read(function, change):
    fits = run(
        "from functools import partial; import types; knots, setup = [0], types.SimpleNamespace()",
        f"{function}\nresult = []",
        f"for k in (80, 160):\n {change}\n result.append(lm('mpg ~ hinge(horsepower)', Auto))",
    )
    for fit, k in zip(fits, (80, 160)):
        want = lm(f"mpg ~ pmax(horsepower - {k}, 0)", Auto)
        for each in (fit, pickle.loads(pickle.dumps(fit)), update(fit, data=Auto)):
            np.testing.assert_allclose(each.predict(NEW), want.predict(NEW))
        assert cv(fit, 3, seed=1).error == pytest.approx(cv(want, 3, seed=1).error)


def test_a_change_that_no_copy_can_stop_is_an_error():
    settings = ModuleType("settings")
    settings.knot = 80

    def hinge(x):
        return np.maximum(x - settings.knot, 0)

    fit = lm("mpg ~ hinge(horsepower)", Auto)
    settings.knot = 160
    for call in (partial(fit.predict, NEW), partial(cv, fit)):
        with pytest.raises(FormulaError, match="no longer gives"):
            call()


def test_a_function_keeps_its_own_log_and_generator():
    sizes, generator = [], np.random.default_rng(0)

    def logged(x):
        sizes.append(len(x))
        return x

    def noisy(x):
        return x + generator.normal(size=len(x))

    lm("mpg ~ logged(weight)", Auto).predict({"weight": [1, 2, 3]})
    assert sizes[-1] == 3
    assert lm("mpg ~ noisy(year)", Auto).deviance != lm("mpg ~ noisy(year)", Auto).deviance


def test_new_text_reads_current_values_and_kept_terms_do_not():
    fit, ranks = lm("mpg ~ 1", Auto), []
    for d in (1, 2, 3):  # noqa: B007
        fit = update(fit, ". ~ poly(horsepower, d)")
        ranks.append(fit.rank)
    d = 1  # noqa: F841
    assert ranks == [2, 3, 4] and update(fit, ". ~ . + year").rank == 5
    with pytest.raises(FormulaError, match="d has changed"):
        update(fit, ". ~ . + poly(weight, d)")
    d = 3  # noqa: F841
    assert update(fit, ". ~ . + poly(weight, d)").rank == 7


def test_a_refit_never_looks_at_its_caller():
    knot = 100  # noqa: F841
    fit = step(lm("mpg ~ scale(weight) + I(horsepower > knot)", Auto))
    before = cv(fit, 3, seed=1).error

    def elsewhere(knot):
        def scale(x):
            raise AssertionError("reached")

        return cv(fit, 3, seed=1).error, update(fit, data=Auto).deviance

    assert elsewhere(50) == (before, fit.deviance)


def test_predict_refuses_a_function_that_looks_across_rows():
    def centred(x):
        return x - x.mean()

    fit = lm("mpg ~ centred(weight)", Auto)
    assert fit.predict(Auto).equals(fit.fitted())
    with pytest.raises(FormulaError, match="looks across rows.*stateful_transform"):
        fit.predict(Auto.head())


def test_a_function_must_return_its_rows_in_their_order():
    def demeaned(x, g):
        return x.groupby(g).apply(lambda v: v - v.mean()).droplevel(0)

    with pytest.raises(FormulaError, match=r"demeaned\(weight, origin\).*another order"):
        lm("mpg ~ demeaned(weight, origin)", Auto)


def test_a_statistic_may_be_annotated_with_a_name_that_exists_only_for_type_checkers():
    quote = "" if sys.version_info >= (3, 14) else "'"
    source = f"def f(x: {quote}Nowhere{quote}): return x.mean()\nresult = boot(Auto.mpg, f, 3).t0"
    assert run(source).iloc[0] == pytest.approx(Auto.mpg.mean())
