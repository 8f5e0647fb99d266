import pickle

import numpy as np
import pytest
from recorded import assert_equals_r, recorded
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsRegressor

from formulacv import (
    FormulaCVError,
    compare,
    cv,
    estimator,
    glm,
    glmnet,
    lm,
    load_data,
    predict,
    regsubsets,
    sample,
    validation_set,
)

Auto, Hitters, Weekly = map(load_data, ["Auto", "Hitters", "Weekly"])
MODELS = ["mpg ~ weight", "mpg ~ weight + year", "mpg ~ ns(weight, 3) + year + factor(origin)"]
R = recorded("cross_validation")


def test_the_table_equals_r():
    result = compare(MODELS, Auto, seed=3)
    assert_equals_r(result.fold_errors.T, R["fold_errors"])
    for criterion in ("aic", "bic", "adjr2", "cp"):
        assert_equals_r(result.table[criterion], R[criterion])
    assert result.best == MODELS[2]
    assert set(result.choices) == {MODELS[2]}
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_differences_are_paired_by_fold():
    result = compare(MODELS, Auto, K=8)
    gaps = result.fold_errors.sub(result.fold_errors[result.best], axis=0)
    np.testing.assert_allclose(result.table["diff"], gaps.mean(), atol=1e-12)
    np.testing.assert_allclose(result.table["diff_se"], gaps.std() / np.sqrt(8))


def test_the_one_standard_error_rule_prefers_few_coefficients_in_any_order():
    result = compare({d: f"mpg ~ poly(horsepower, {d})" for d in (7, 5, 2, 1)}, Auto, "loo")
    assert (result.best, result.best_1se) == (7, 2)


def test_rows_that_any_model_lacks_are_left_out_for_all():
    formulas = ["Hits ~ ns(Runs, 3)", "Hits ~ Runs + Salary"]
    result = compare([lm(formula, Hitters) for formula in formulas], seed=1)
    np.testing.assert_allclose(result.table, compare(formulas, Hitters.dropna(), seed=1).table)
    assert "263 rows (59 incomplete left out)" in repr(result)


def test_a_fit_to_a_subset_limits_the_rows_of_all():
    part = lm(MODELS[0], Auto, subset=Auto.year < 76)
    result = compare([part, MODELS[1]], Auto, seed=1)
    np.testing.assert_allclose(result.table, compare(MODELS[:2], part.data, seed=1).table)
    assert "incomplete" not in repr(result)


def test_a_criterion_that_does_not_apply_is_blank():
    knn = estimator("mpg ~ weight", Auto, KNeighborsRegressor(20))
    gamma = glm("mpg ~ weight", Auto, "Gamma")
    result = compare({"lm": "mpg ~ weight", "knn": knn, "gamma": gamma}, Auto, seed=1)
    assert result.table[["cp", "aic"]].isna().to_numpy().tolist() == [[0, 0], [1, 1], [1, 0]]
    assert result.error["knn"] == pytest.approx(cv(knn, seed=1).error)
    assert "nan" not in repr(result).lower()


def test_classifiers_share_the_error_rate_and_a_test_set():
    old, new = Weekly[Weekly.Year < 2009], Weekly[Weekly.Year >= 2009]
    logit = glm("Direction ~ Lag2", old, "binomial")
    lda = estimator("Direction ~ Lag2", old, LinearDiscriminantAnalysis())
    table = compare([logit, lda], test=new.astype({"Direction": str}), seed=1).table
    assert table.cv.iloc[0] == pytest.approx(cv(logit, seed=1).error_rate)
    want = [np.mean(predict(fit, new, type="class") != new.Direction) for fit in (logit, lda)]
    assert table.test.tolist() == pytest.approx(want)


def test_a_test_set_gets_the_training_rows_meaning_of_the_response():
    old, new = Auto.head(200), Auto.tail(192)
    fit = lm("I(mpg - mean(mpg)) ~ weight", old)
    want = np.mean((new.mpg - old.mpg.mean() - predict(fit, new)) ** 2)
    assert compare([fit], test=new).table.test.iloc[0] == pytest.approx(want)


def test_a_model_with_candidates_chooses_inside_each_fold():
    fit = regsubsets("Salary ~ .", Hitters, method="forward")
    nested, flat = compare([fit], K=5, seed=1).results[fit.formula], cv(fit, 5, seed=1)
    matches = np.isclose(flat.fold_errors, nested.fold_errors.to_numpy()[:, None])
    assert matches.any(axis=1).all() and not matches.all(axis=0).any()


def test_validation_sets_equal_r():
    result = validation_set("mpg ~ poly(horsepower, 2)", Auto, 0.7, repeats=4, seed=1)
    assert_equals_r(result.fold_errors, R["validation"])
    assert_equals_r(result.se, np.std(R["validation"], ddof=1))
    assert "SD of one split" in repr(result)


def test_training_rows_may_be_a_count_positions_or_a_mask():
    positions = sample(392, 274, seed=1)
    for train in (274, positions, list(positions), Auto.index.isin(positions)):
        result = validation_set(lm("mpg ~ poly(horsepower, 2)", Auto), train=train, seed=1)
        assert_equals_r(result.error, R["validation"][0])
        assert result.predictions.index.equals(Auto.index.drop(positions))


def test_several_models_share_the_validation_splits():
    formulas = [f"mpg ~ poly(horsepower, {d})" for d in (1, 2, 3)]
    assert validation_set(formulas, Auto, seed=1).error.round(2).tolist() == [23.27, 18.72, 18.79]
    assert_equals_r(
        validation_set(formulas, Auto, 0.7, 4, seed=1).fold_errors[formulas[1]], R["validation"]
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: compare(["mpg ~ weight", "log(mpg) ~ weight"], Auto), r"mpg and log\(mpg\)"),
        (lambda: compare("mpg ~ weight", Auto), "list or a dict"),
        (lambda: compare([], Auto), "no models"),
        (lambda: compare([lm(MODELS[0], Auto), lm(MODELS[0], Auto.head(99))]), "different data"),
        (lambda: compare(MODELS, Auto, test=Auto.drop(columns="mpg")), "no column named 'mpg'"),
        (lambda: compare(MODELS, Auto, test=Auto.assign(mpg=np.nan)), "no complete row"),
        (lambda: validation_set(MODELS[0], Auto, train=1.0), "share such as 0.5"),
        (lambda: validation_set(MODELS[0], Auto, train=0), "share such as 0.5"),
        (lambda: validation_set(MODELS[0], Auto, train=np.nan), "must be"),
        (lambda: validation_set(MODELS[0], Auto, train=range(392)), "at least one test row"),
        (lambda: validation_set(MODELS[0], Auto, train=-np.arange(9)), "negative positions"),
        (lambda: validation_set(MODELS[0], Auto, train=range(99), repeats=2), "cannot be redrawn"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(FormulaCVError, match=words):
        call()


def test_inner_folds_keep_a_rare_class_in_each():
    data = load_data("Default").head(1000)
    lasso = glmnet("default ~ balance + income", data, family="binomial", nlambda=10)
    result = compare([lasso], K=5, strata="default", cost="auc", seed=1)
    assert 0 < result.error.iloc[0] < 0.1


def test_a_test_set_with_an_unknown_class_is_refused():
    lda = estimator("origin ~ mpg", Auto, LinearDiscriminantAnalysis())
    with pytest.raises(FormulaCVError, match="never saw"):
        compare([lda], test=Auto.assign(origin=9), cost="log_loss")
