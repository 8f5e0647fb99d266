import warnings

import pytest

from formulacv import FormulaCVError, FormulaCVWarning, cv_glm, glm, lm, load_data, predict, summary

Auto = load_data("Auto")


def test_a_notebook_shows_only_the_users_lines_and_the_message():
    with pytest.raises(FormulaCVError) as caught:
        lm("mpg ~ horsepowr", Auto)
    place, message = caught.value._render_traceback_()
    assert 'lm("mpg ~ horsepowr", Auto)' in place
    assert message.startswith("FormulaError: no column named 'horsepowr'")


def test_a_warning_points_at_the_users_line():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FormulaCVWarning)
        cv_glm("mpg ~ weight", Auto.head(32), K=10)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cv_glm("mpg ~ weight", Auto, folds=[1]), r"use cv\(fit, folds="),
        (lambda: cv_glm("mpg ~ weight", Auto, k=5), "Write K="),
        (lambda: cv_glm("mpg ~ weight", Auto, random_state=5), "Write seed="),
        (lambda: predict(lm("mpg ~ weight", Auto), data=Auto), "Write newdata="),
        (lambda: summary(lm("mpg ~ weight", Auto), cov_type="HC1"), "Write type="),
        (lambda: lm("mpg ~ weight", Auto, family="poisson"), "Use glm"),
        (lambda: lm("mpg ~ weight", Auto, cluster="year"), r"summary\(fit, type="),
        (lambda: lm("mpg ~ shift(mpg)", Auto), r"L\(x, 1\)"),
        (lambda: glm("mpg ~ weight", "poisson", Auto), "data comes second"),
        (lambda: glm("mpg ~ weight", Auto, "probit"), "family='binomial', link='probit'"),
        (lambda: summary(lm("mpg ~ weight", Auto), type="HAC"), "tsboot"),
        (lambda: load_data(), "missing a required argument: 'name'"),
    ],
)
def test_arguments_that_do_not_fit_get_a_remedy(call, words):
    with pytest.raises(FormulaCVError, match=words):
        call()


def test_a_type_error_in_the_users_own_function_is_left_alone():
    with pytest.raises(TypeError) as caught:
        cv_glm("mpg ~ weight", Auto, K=7, cost=lambda y, p: len(1))
    assert not isinstance(caught.value, FormulaCVError)
