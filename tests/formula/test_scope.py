"""The caller's variables and functions, and nothing else."""

import builtins
import os  # noqa: F401 (a formula must not reach it)
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from formulacv import ArgumentError, FormulaError, cv, cv_glm, lm, load_data

Auto = load_data("Auto")
LEAVE_ONE_OUT = cv_glm("mpg ~ horsepower", Auto).error


def squared(values):
    return values**2


def test_a_comprehension_and_a_nested_function_see_their_variables():
    assert [lm("mpg ~ poly(weight, i)", Auto).rank for i in (1, 2)] == [2, 3]
    degree = 3  # noqa: F841

    def inner():
        return lm("mpg ~ poly(weight, degree)", Auto)

    assert inner().rank == 4
    assert [lm("mpg ~ poly(weight, degree + i)", Auto).rank for i in (1, 2)] == [5, 6]


def test_a_notebook_cell_sees_its_namespace_but_not_its_stand_ins_for_builtins():
    def stand_in(*arguments):
        raise AssertionError("reached")

    cell = {"__name__": "__main__", "lm": lm, "Auto": Auto, "open": stand_in}
    exec("def half(x): return x / 2\nk = 2\nfit = lm('mpg ~ poly(half(year), k)', Auto)", cell)
    assert pickle.loads(pickle.dumps(cell["fit"])).predict(Auto).equals(cell["fit"].fitted())
    with pytest.raises(FormulaError, match="no function named 'open'"):
        exec("lm('mpg ~ open(year)', Auto)", cell)


def test_values_are_frozen_at_the_fit():
    knots, shift = [2500.0], np.array([1.0])
    fit = lm("mpg ~ bs(weight, knots = knots) + log(year + shift)", Auto)
    before = fit.predict(Auto), cv(fit, seed=1).error
    knots[0], shift[0] = 4000, 50
    assert fit.predict(Auto).equals(before[0])
    assert cv(fit, seed=1).error == before[1]
    assert fit.update(". ~ .").deviance == fit.deviance


def test_columns_come_before_variables_and_functions_have_their_own_names():
    weight, log = np.zeros(392), 5  # noqa: F841
    fit = lm("mpg ~ log(weight)", Auto)
    assert fit.deviance == lm("mpg ~ np.log(Auto$weight)", Auto).deviance


def test_an_own_function_hides_ours():
    def scale(values):
        return values / 1000

    slope = lm("mpg ~ scale(weight)", Auto).coef().iloc[1]
    assert slope == pytest.approx(1000 * lm("mpg ~ weight", Auto).coef().iloc[1])


@pytest.mark.parametrize(
    "formula",
    [
        *("Auto$mpg ~ Auto$horsepower", "Auto.mpg ~ Auto['horsepower']", "y ~ x", "y ~ block"),
        *("polar$mpg ~ polar$horsepower", "lists$mpg ~ lists$horsepower"),
    ],
)
def test_a_free_vector_follows_the_folds(formula):
    y, x, block = Auto.mpg.to_numpy(), Auto.horsepower.tolist(), Auto[["horsepower"]]  # noqa: F841
    lists = Auto[["mpg", "horsepower"]].to_dict("list")
    polar = pl.DataFrame(lists)  # noqa: F841
    assert cv_glm(formula, Auto).error == pytest.approx(LEAVE_ONE_OUT)
    assert cv_glm(Auto, lm(formula)).error == pytest.approx(LEAVE_ONE_OUT)


def test_new_rows_stand_in_for_a_named_frame():
    got = lm("Auto$mpg ~ Auto$weight").predict({"weight": [3000]})
    assert got.equals(lm("mpg ~ weight", Auto).predict({"weight": [3000]}))


def test_a_free_vector_must_match_the_rows():
    short, shuffled = [1, 2, 3], Auto.weight[::-1]  # noqa: F841
    with pytest.raises(ArgumentError, match="has 3 values"):
        lm("mpg ~ short", Auto)
    with pytest.raises(ArgumentError, match="another order"):
        lm("mpg ~ shuffled", Auto)


def test_a_vector_of_another_length_is_a_constant_to_summaries_and_functions():
    early, edges = Auto.head(50), [2500, 3500]  # noqa: F841
    fit = lm("mpg ~ 0 + I(year - mean(log(early$year))) + np.digitize(weight, edges)", Auto)
    want = np.c_[Auto.year - np.log(early.year).mean(), np.digitize(Auto.weight, edges)]
    np.testing.assert_allclose(fit.frame.matrix, want)
    assert np.isfinite(cv(fit, seed=1).error)


def test_a_row_by_row_function_is_cross_validated():
    own, ours = (cv(lm(f"mpg ~ {t}", Auto), seed=1) for t in ("squared(year)", "I(year^2)"))
    assert own.error == pytest.approx(ours.error)


def test_a_function_cannot_change_the_data():
    def bumped(values):
        values += 1
        return values

    fit = lm("mpg ~ 0 + bumped(year) + year", Auto)
    assert (fit.frame.matrix[:, 0] - fit.frame.matrix[:, 1] == 1).all()


@pytest.mark.parametrize(
    "across",
    [
        lambda x: x - x.mean(),
        lambda x: x.rank(),
        lambda x: x.clip(upper=x.quantile(0.99)),
        lambda x: x.shift(1, fill_value=0),
        lambda x: pd.qcut(x, 3, labels=False),
    ],
)
def test_a_function_that_looks_across_rows_is_refused_by_name(across):
    fit = lm("mpg ~ across(weight)", Auto)
    with pytest.raises(FormulaError, match=r"across\(\) looks across rows"):
        cv(fit)


def test_filling_gaps_with_a_stable_median_is_refused_too():
    def filled(values):
        return values.fillna(values.median())

    data = Auto.assign(k=np.where(Auto.index == 5, np.nan, Auto.index % 5 == 0))
    with pytest.raises(FormulaError, match="looks across rows"):
        cv(lm("mpg ~ filled(k)", data))


@pytest.mark.parametrize(
    "term",
    [
        *("eval('1')", "exec('1')", "open('f')", "print(year)", "__import__('os')", "os.getpid()"),
        *("getattr(year, 'real')", "np.load('f')", "np.ones(3)", "np.random.rand(year)"),
        *("builtins.len(year)", "np.__builtins__", "__builtins__$abs", "squared(__builtins__)"),
        *("year.__class__", "year.to_csv('f')", "squared.__globals__", "squared(os)", "os$sep"),
        *("pd.read_csv('f')", "np"),
    ],
)
def test_builtins_and_modules_are_out_of_reach(term):
    with pytest.raises(FormulaError, match="no (function|column) named"):
        lm(f"mpg ~ I(year * {term})", Auto)


def test_a_formula_is_never_evaluated_as_python(monkeypatch):
    lm("mpg ~ bs(year)", Auto)  # imports may compile
    for name in ("eval", "exec", "compile"):
        monkeypatch.setattr(builtins, name, None)
    rank = lm("mpg ~ bs(weight) + np.log(year) + squared(origin)", Auto).rank
    monkeypatch.undo()
    assert rank == 6
