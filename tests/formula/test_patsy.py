"""Patsy learns and builds for us, and our designs and transforms work in Patsy."""

import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
from recorded import assert_equals_r, recorded

import formulacv
from formulacv import (
    FormulaCVError,
    bs,
    cut,
    cv,
    lm,
    load_data,
    model_matrix,
    ns,
    poly,
    scale,
    screen,
)

Auto, Wage = load_data("Auto"), load_data("Wage")
FOLD = np.arange(392) % 4


def capping(share, seen=None):
    class Cap:
        def __init__(self):
            self.chunks = []

        def memorize_chunk(self, x, power=1):
            self.chunks.append(np.asarray(x))

        def memorize_finish(self):
            self.top = np.quantile(np.concatenate(self.chunks), share[0])
            if seen is not None:
                seen.append(len(self.chunks[0]))

        def transform(self, x, power=1):
            return np.minimum(x, self.top) ** power

    return patsy.stateful_transform(Cap)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("cap(weight)", "pmin(weight, quantile(weight, 0.8))"),
        (
            "poly(cap(log(year), power = 2), 2)",
            "poly(pmin(log(year), quantile(log(year), 0.8))^2, 2)",
        ),
        ("cap(scale(weight))", "pmin(weight, quantile(weight, 0.8))"),
    ],
)
def test_a_users_stateful_transform_is_learned_on_the_training_rows(theirs, ours):
    share = [0.8]
    cap = capping(share)  # noqa: F841
    fit, want = lm(f"mpg ~ {theirs}", Auto), lm(f"mpg ~ {ours}", Auto)
    share[0] = 0.1
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        np.testing.assert_allclose(each.predict(Auto.head(3)), want.predict(Auto.head(3)))
        assert cv(each, folds=FOLD).error == pytest.approx(cv(want, folds=FOLD).error)


def test_it_sees_each_training_fold_once_and_hides_our_namesake():
    seen = []
    center = capping([0.5], seen)  # noqa: F841
    cv(lm("mpg ~ center(weight)", Auto), folds=FOLD)
    assert seen == [392, 294, 294, 294, 294]


@pytest.mark.parametrize("step", ["design_matrix_builders", "build_design_matrices"])
def test_patsy_learns_and_builds_even_a_wide_design(step, monkeypatch):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 40))).add_prefix("x")
    fit, calls, real = lm("x0 ~ . - x1 + ns(x1, 2)", data), [], getattr(patsy, step)
    monkeypatch.setattr(patsy, step, lambda *given: calls.append(step) or real(*given))
    cv(fit, 3)
    assert len(calls) >= 3


@pytest.mark.parametrize(
    "right",
    [
        "ns(age, 3) * jobclass",
        "0 + education:health + I(age > 40) + poly(age, 2):I(year > 2005)",
        "ordered(year) + C(race, Sum) + cut(age, 3) + I(age - mean(age))",
    ],
)
def test_patsy_builds_our_matrix_from_the_design(right):
    fit = lm(f"wage ~ {right}", Wage)
    info = fit.design_info
    assert isinstance(info, patsy.DesignInfo) and info.column_names == list(fit.coef().index)
    assert [t for t in info.term_names if t != "(Intercept)"] == fit.frame.formula.term_labels()
    new = Wage.iloc[[9, 2, 5]]
    for each in (info, pickle.loads(pickle.dumps(info))):
        built = patsy.build_design_matrices([each], new, return_type="dataframe")[0]
        pd.testing.assert_frame_equal(built, model_matrix(fit, new))


def test_a_design_that_keeps_some_of_a_terms_columns():
    fit = screen("wage ~ education + age", Wage, keep=2).fit
    np.testing.assert_array_equal(patsy.dmatrix(fit.design_info, Wage), fit.frame.matrix)


def test_the_plain_functions_equal_rs():
    r, x = recorded("contract")["bases"], Auto.weight.head(20)
    assert_equals_r(poly(x, 3), r["poly"])
    assert_equals_r(ns(x.to_numpy(), df=3), r["ns"])
    assert_equals_r(bs(list(x), knots=3500, degree=2), r["bs"])
    assert cut(x, 3).tolist() == r["cut"]
    table = Auto[["mpg", "weight"]].head(20)[::-1]
    assert_equals_r(scale(table).sort_index(), r["scale"])
    assert list(scale(table)) == ["mpg", "weight"] and scale(table.mpg).index.equals(table.index)


def test_they_are_stateful_in_anyones_formula_in_chunks_too():
    right = "poly(horsepower, 3) + ns(weight, df=3) + bs(year, 4)"
    right += " + scale(acceleration) + cut(displacement, 3)"
    want = lm(f"mpg ~ {right}", Auto).predict(Auto.head(4))
    chunked = patsy.incr_dbuilder(right, lambda: iter([Auto[:150], Auto[150:]]))
    for info in (patsy.dmatrix(right, Auto).design_info, chunked):
        beta = np.linalg.lstsq(patsy.dmatrix(info, Auto), Auto.mpg, rcond=None)[0]
        np.testing.assert_allclose(patsy.dmatrix(info, Auto.head(4)) @ beta, want)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: poly(Auto.origin, 3), "distinct values"),
        (lambda: scale(Auto), "only numbers"),
        (lambda: ns(Auto.name, 3), "needs numbers"),
        (lambda: cut(Auto.mpg, {}), "breaks must be"),
        (lambda: bs(Auto.mpg, dof=4), "Did you mean 'df'"),
    ],
)
def test_bad_input_to_the_functions(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()


@pytest.mark.parametrize(
    "term",
    [
        *("te(cr(age, df=3), cr(year, df=3), constraints='center')", "C(race, Diff)"),
        *("C(race, Sum('2. Black'))", "np.clip(age, 30, None)", "I(age - np.min(age, 0))"),
    ],
)
def test_patsys_own_spellings_give_its_columns(term):
    theirs = patsy.dmatrix(term, Wage)
    np.testing.assert_allclose(model_matrix(f"~ {term}", Wage), theirs, atol=1e-12)


def test_a_dotted_name_which_patsy_would_not_remember_is_refused():
    with pytest.raises(patsy.PatsyError, match="from formulacv import ns"):
        patsy.dmatrix("formulacv.ns(weight, 3)", formulacv.load_data("Auto"))


def test_predict_refuses_a_function_that_looks_across_rows_only_to_fill_gaps():
    def filled(x):
        return x.fillna(x.mean())

    fit = formulacv.lm("mpg ~ filled(weight)", formulacv.load_data("Auto"))
    assert fit.predict({"weight": [2000, 5000]}).notna().all()
    with pytest.raises(formulacv.FormulaError, match="looks across rows"):
        fit.predict({"weight": [np.nan, 5000]})
