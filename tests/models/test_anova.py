"""The choices of test and order; test_differential.py holds the default tables to R."""

import pytest
from recorded import assert_equals_r, recorded

from formulacv import FormulaCVError, anova, glm, lm, load_data

R = recorded("linear")
AUTO, WAGE = load_data("Auto"), load_data("Wage")


def test_nested_models_in_either_order():
    small, large = lm("wage ~ age", WAGE), lm("wage ~ poly(age, 3)", WAGE)
    assert_equals_r(anova(small, large, test="Chisq").table, R["nested"]["chisq"], atol=0)
    assert_equals_r(
        anova(large, small, lm("wage ~ 1", WAGE)).table, R["nested"]["backward"], atol=0
    )


def test_an_f_test_with_a_known_dispersion():
    fit = glm("bikers ~ temp + weathersit", load_data("Bikeshare"), "poisson")
    assert_equals_r(anova(fit, test="F").table, R["counts"]["anova_f"])


def test_tables_have_rs_labels():
    table = anova(lm("mpg ~ weight * year", AUTO)).to_frame()
    assert list(table.index) == ["weight", "year", "weight:year", "Residuals"]
    assert list(table) == ["Df", "Sum Sq", "Mean Sq", "F value", "Pr(>F)"]
    table = anova(glm("cylinders ~ weight", AUTO, "poisson")).to_frame()
    assert list(table.index) == ["NULL", "weight"]
    assert list(table) == ["Df", "Deviance", "Resid. Df", "Resid. Dev", "Pr(>Chi)"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: lm("mpg ~ weight", AUTO.head(99)), "different rows"),
        (lambda: lm("log(mpg) ~ weight", AUTO), "their response"),
        (lambda: glm("mpg ~ weight", AUTO, "Gamma"), "their family"),
        (lambda: lm("mpg ~ weight", AUTO, weights="year"), "their weights"),
        (lambda: "mpg ~ weight", "results of lm, glm or gam"),
    ],
)
def test_models_that_cannot_be_nested_are_refused(other, message):
    with pytest.raises(FormulaCVError, match=message):
        anova(lm("mpg ~ 1", AUTO), other())
