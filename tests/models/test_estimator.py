import sys

import numpy as np
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from formulacv import FormulaCVError, cv, estimator, glm, lm, load_data, predict

Auto, Weekly = load_data("Auto"), load_data("Weekly")
X, FOLDS = Auto[["mpg", "displacement"]].to_numpy(), KFold(4, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        QuadraticDiscriminantAnalysis(),
        KNeighborsClassifier(4),
        make_pipeline(StandardScaler(), SVC()),
    ],
)
@pytest.mark.parametrize("response", ["origin", "factor(origin)"])
def test_many_classes_agree_with_scikit_learn(model, response):
    result = cv(estimator(f"{response} ~ mpg + displacement", Auto, model), folds=FOLDS)
    want = cross_val_predict(model, X, Auto.origin, cv=FOLDS)
    assert result.predictions.tolist() == want.tolist()
    assert result.error == pytest.approx(np.mean(want != Auto.origin))
    assert (result.confusion.to_numpy() == metrics.confusion_matrix(want, Auto.origin)).all()
    assert not hasattr(model, "classes_")


def test_costs_of_probabilities_and_of_labels():
    model = QuadraticDiscriminantAnalysis()
    fit = estimator("origin ~ mpg + displacement", Auto, model)
    chances = cross_val_predict(model, X, Auto.origin, cv=FOLDS, method="predict_proba")
    result = cv(fit, folds=FOLDS, cost="log_loss")
    np.testing.assert_allclose(result.probabilities, chances)
    assert result.error == pytest.approx(metrics.log_loss(Auto.origin, chances))
    own = cv(fit, folds=FOLDS, cost=lambda y, label: np.mean(y != label))
    assert own.error == pytest.approx(result.error_rate)


@pytest.mark.parametrize("cost", ["brier", "auc", "deviance", "misclassification"])
def test_two_classes_are_scored_as_a_glm_is(cost):
    formula = "Direction ~ Lag1 + Lag2"
    theirs = estimator(
        formula, Weekly, LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10)
    )
    ours = glm(formula, Weekly, "binomial")
    errors = [cv(fit, 3, cost=cost, threshold=0.55, seed=1).error for fit in (theirs, ours)]
    assert errors[0] == pytest.approx(errors[1], rel=1e-6)
    np.testing.assert_allclose(
        *(predict(fit, type="response") for fit in (theirs, ours)), rtol=1e-6
    )


def test_a_weighted_pipeline_can_pick_columns_by_name():
    picker = make_column_transformer((StandardScaler(), ["weight"]))
    fit = estimator(
        "mpg ~ year + weight", Auto, make_pipeline(picker, LinearRegression()), weights="origin"
    )
    assert cv(fit, seed=1).error == pytest.approx(
        cv(lm("mpg ~ weight", Auto, weights="origin"), seed=1).error
    )


def test_a_seed_makes_a_random_model_repeatable():
    first, second, other = (
        predict(estimator("mpg ~ weight", Auto, RandomForestRegressor(3), seed=s))
        for s in (1, 1, 2)
    )
    assert first.equals(second) and not first.equals(other)


def test_an_incomplete_new_row_is_predicted_as_missing():
    fit = estimator("Direction ~ Lag1", Weekly, KNeighborsClassifier())
    assert predict(fit, {"Lag1": [0.5, None]}).isna().tolist() == [False, True]
    assert list(predict(fit, {"Lag1": [0.5]}, type="prob").columns) == ["Down", "Up"]


def test_without_scikit_learn_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(FormulaCVError, match="pip install scikit-learn"):
        estimator("mpg ~ weight", Auto, None)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: estimator("mpg ~ weight", Auto, SVC), r"Write SVC\(\)"),
        (lambda: estimator("mpg ~ weight", Auto, "knn"), "scikit-learn regressor"),
        (lambda: estimator("mpg ~ weight", Auto, SVC()), "Use a regressor"),
        (lambda: estimator("name ~ weight", Auto, LinearRegression()), "classifier"),
        (lambda: estimator("origin ~ weight", Auto, SVC(C=-1)), "SVC could not be fitted"),
        (lambda: cv(estimator("origin ~ weight", Auto, SVC()), cost="brier"), "probabilities"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(FormulaCVError, match=words):
        call()
