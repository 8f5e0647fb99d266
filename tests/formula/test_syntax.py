"""Patsy's spellings, and what a faulty formula is told."""

import numpy as np
import patsy
import pytest

from formulacv import FormulaCVError, FormulaCVWarning, FormulaError, lm, load_data, model_matrix

AUTO = load_data("Auto")


@pytest.mark.parametrize(
    ("patsy_way", "r_way"),
    [
        ("I(weight**2)", "I(weight^2)"),
        ("(weight + year)**2", "weight * year"),
        ("np.log(weight) + np.power(year, 2)", "log(weight) + I(year^2)"),
        ("Q('weight')", "`weight`"),
        ("C(origin)", "factor(origin)"),
        ("C(origin, Treatment(reference=2))", "relevel(factor(origin), '2')"),
        ("C(origin, levels=(3, 2, 1))", "factor(origin, levels = 3:1)"),
        ("C(origin, Sum())", "C(factor(origin), contr.sum)"),
        ("origin.astype('category')", "factor(origin)"),
        ("(year > 75).astype(int)", "as.integer(year > 75)"),
        ("bs(weight, knots=[2500, 3500,])", "bs(weight, knots = c(2500, 3500))"),
        ("center(weight)", "scale(weight, scale = FALSE)"),
        ("I(year // 5 + year % 2)", "I(year %/% 5 + year %% 2)"),
        ("I((year > 75) & ~(origin == 1))", "I(year > 75 & !origin == 1)"),
        ("np.where(year > 75, weight, 0)", "ifelse(year > 75, weight, 0)"),
        ("origin.isin([1, 3])", "I(origin %in% c(1, 3))"),
        ("I((weight - weight.mean())/weight.std())", "scale(weight)"),
        ("I((weight - np.mean(weight))/np.std(weight))", "standardize(weight)"),
        ("weight.clip(2000, 4000)", "pmin(pmax(weight, 2000), 4000)"),
        ("I(weight > np.percentile(weight, 30))", "I(weight > quantile(weight, 0.3))"),
    ],
)
def test_patsy_spelling_gives_the_same_matrix(patsy_way, r_way):
    np.testing.assert_allclose(model_matrix(f"~{patsy_way}", AUTO), model_matrix(f"~{r_way}", AUTO))


@pytest.mark.parametrize(
    "right",
    [
        "cr(weight, df=4) - 1",
        "cc(weight, df=4, constraints='center')",
        "standardize(weight, ddof=1)",
        "bs(weight, df=5, include_intercept=True, lower_bound=1000) - 1",
        "C(cylinders, Helmert)",
        "C(cylinders, Poly)",
        "C(cylinders, Treatment(0))",
    ],
)
def test_patsys_own_functions_equal_patsy(right):
    np.testing.assert_allclose(
        model_matrix(f"~{right}", AUTO), patsy.dmatrix(right, AUTO), atol=1e-12
    )


def test_the_caret_stands_under_the_fault():
    with pytest.raises(FormulaError) as caught:
        lm("mpg ~ year + lgo(weight)", AUTO)
    assert str(caught.value).splitlines() == [
        "no function named 'lgo' is available here. Did you mean 'log'?",
        "    mpg ~ year + lgo(weight)",
        "                 ^^^",
    ]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mpg ~ wieght", "Did you mean 'weight'"),
        ("mpg ~ . - nmae", "Did you mean 'name'"),
        ("mpg = weight", "Write ~ between"),
        ("mpg ~ weight +", "ends where a name"),
        ("mpg ~ weight, year", "Join terms with"),
        ("mpg ~ model year", "backticks"),
        ("mpg ~ log(weight", "closing"),
        ("mpg ~ `weight", "never closed"),
        ("mpg ∼ weight", "Type ~ instead"),
        ("mpg ~ I(year > 75 and origin == 1)", "Write &"),
        ("mpg ~ I(70 < year < 75)", "do not chain"),
        ("mpg ~ 2 * weight", "write I"),
        ("mpg ~ weight^0.5", r"Write I\(weight\^0.5\)"),
        ("mpg ~ weight | origin", "fixed effects"),
        ("mpg ~ weight[1]", "subset="),
        ("mpg ~ weight - offset(year)", r"offset\(-x\)"),
        ("mpg ~ mean(weight)", "one value for each row"),
        ("mpg ~ I(weight * c(1, 2))", "single value"),
        ("mpg ~ poly(origin, 3)", "distinct values, 3"),
        ("mpg ~ poly(weight, degree = year)", "whole column"),
        ("mpg ~ ns(weight, dof = 3)", "no argument 'dof'"),
        ("mpg ~ I(name == ifelse(TRUE, NULL, 'a'))", "needs numbers"),
        ("mpg ~ log(name)", "needs numbers"),
        ("mpg ~ relevel(factor(origin), '4')", "not one of the levels"),
        ("mpg ~ log(year - 70)", "infinite in 29 of 392"),
        ("mpg ~ factor(year > 0)", "only one level"),
        ("~ weight", "no response"),
    ],
)
def test_a_fault_is_named_with_its_remedy(formula, message):
    with pytest.raises(FormulaCVError, match=message):
        lm(formula, AUTO)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mpg ~ weight + mpg", "dropped there"),
        ("mpg ~ weight^2", r"Write I\(weight\^2\)"),
        ("mpg ~ sqrt(year - 70.5)", "undefined .NA. in 29 rows"),
    ],
)
def test_a_likely_slip_is_mentioned(formula, message):
    with pytest.warns(FormulaCVWarning, match=message):
        assert lm(formula, AUTO).rank == 2


def test_the_dot_leaves_out_every_column_of_the_response():
    fit = lm("log(mpg/weight) ~ . - name - origin", AUTO)
    assert fit.frame.formula.term_labels() == [
        *("cylinders", "displacement", "horsepower", "acceleration", "year")
    ]


def test_any_column_name_survives_a_rewritten_formula():
    names = ["a`b", "", "NA", "end\\", "x y", 7]
    data = AUTO.iloc[:, :7].set_axis(["y", *names], axis=1)
    fit = lm("y ~ .", data)
    np.testing.assert_array_equal(fit.update(". ~ .").coef(), fit.coef())
