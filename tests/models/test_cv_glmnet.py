import pickle
import threading

import joblib
import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from formulacv import (
    FitWarning,
    FormulaCVError,
    FormulaCVWarning,
    boot_fit,
    coef,
    compare,
    cv,
    cv_glmnet,
    glmnet,
    load_data,
    plot,
    predict,
    runif,
    set_seed,
    validation_set,
)
from formulacv.models.glmnet.solver import descent

HITTERS = load_data("Hitters").dropna().reset_index(drop=True)
AUTO = load_data("Auto")
FOLDS = np.arange(263) % 5


@pytest.fixture(scope="module")
def tuned():
    return cv_glmnet("Salary ~ .", HITTERS, seed=1)


def test_both_spellings_of_the_two_choices(tuned):
    path = tuned.glmnet_fit
    assert coef(tuned).equals(coef(path, s=tuned.lambda_1se))
    for s in ("lambda.min", "lambda_min", tuned.lambda_min):
        assert predict(tuned, HITTERS, s=s).equals(predict(path, HITTERS, s=tuned.lambda_min))
    both = coef(tuned, s=["lambda.min", "lambda.1se"])
    assert both.columns.tolist() == tuned.lambda_[tuned.index].tolist()
    at_min = cv_glmnet("Salary ~ .", HITTERS, seed=1, s="lambda.min")
    assert coef(at_min).equals(coef(tuned, s="lambda_min"))


def test_a_seed_leaves_the_shared_stream_alone(tuned):
    set_seed(5)
    again = cv_glmnet("Salary ~ .", HITTERS, seed=1)
    assert runif(1) == runif(1, seed=5)
    assert again.cvm.equals(tuned.cvm)
    assert cv_glmnet("Salary ~ .", HITTERS, foldid=tuned.foldid).cvm.equals(tuned.cvm)


@pytest.mark.parametrize(
    "formula", ["mpg ~ horsepower + weight", "mpg ~ poly(horsepower, 3) + ns(weight, 4)"]
)
def test_each_fold_learns_standardises_and_runs_its_own_path(formula):
    folds = np.arange(392) % 3
    tuned = cv_glmnet(formula, AUTO, foldid=folds, alpha=0.5, keep=True)
    parts = [
        predict(glmnet(formula, AUTO[folds != k], alpha=0.5), AUTO[folds == k], s=tuned.lambda_)
        for k in range(3)
    ]
    by_hand = pd.concat(parts).sort_index()
    assert_allclose(tuned.fit_preval, by_hand)
    assert_allclose(tuned.cvm, (by_hand.sub(AUTO.mpg, axis=0) ** 2).mean())


def test_given_penalties_make_it_agree_with_cv():
    grid = [100, 10, 1]
    tuned = cv_glmnet("Salary ~ .", HITTERS, lambda_=grid, seed=4)
    result = cv(glmnet("Salary ~ .", HITTERS, lambda_=grid), seed=4)
    assert_allclose(tuned.cvm, result.error)
    assert (tuned.lambda_min, tuned.lambda_1se) == (result.best, result.best_1se)


@pytest.mark.parametrize("others", ["weight", "scale(weight)"])
def test_a_level_that_a_fold_lacks_is_a_column_of_zeros(others):
    data = AUTO.assign(rare=np.where(np.arange(392) == 7, "b", "a"))
    by_level = cv_glmnet(f"mpg ~ rare + {others}", data, seed=1)
    by_number = cv_glmnet("mpg ~ I(1 * (rare == 'b')) + weight", data, seed=1)
    assert_allclose(by_level.cvm, by_number.cvm)


def test_nested_cross_validation_tunes_inside_each_fold():
    data = HITTERS.assign(inner=np.arange(263) % 4)
    options = {"formula": "Salary ~ . - inner", "foldid": "inner", "s": "lambda_min"}
    nested = cv(cv_glmnet(data=data, **options), folds=FOLDS)
    parts = [
        predict(cv_glmnet(data=data[k != FOLDS], **options), data[k == FOLDS]) for k in range(5)
    ]
    assert_allclose(nested.predictions, pd.concat(parts).sort_index())
    by_vector = cv_glmnet("Salary ~ .", HITTERS, foldid=data.inner, s="lambda_min")
    assert_allclose(cv(by_vector, folds=FOLDS).error, nested.error)


def test_inner_folds_are_reproducible_on_any_workers(tuned):
    once = cv(tuned, folds=FOLDS).predictions
    set_seed(99)
    with joblib.parallel_config(backend="threading"):
        assert_array_equal(
            cv(pickle.loads(pickle.dumps(tuned)), folds=FOLDS, n_jobs=2).predictions, once
        )
        assert cv_glmnet("Salary ~ .", HITTERS, seed=1, n_jobs=2).cvm.equals(tuned.cvm)
    assert tuned.refit(tuned.frame).cvm.equals(tuned.cvm)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_number_of_threads_changes_no_bit(family, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 40))
    fit = glmnet(x, x[:, 0] + rng.normal(size=600) > 0, family, nlambda=10)
    follow, callers = descent.follow_path, set()

    def watched(*arguments):
        callers.add(threading.current_thread())
        return follow(*arguments)

    monkeypatch.setattr(descent, "follow_path", watched)
    for job in (
        lambda: cv_glmnet(x, fit.y, family=family, nlambda=10, seed=1).cvm,
        lambda: cv(fit, seed=1).error,
        lambda: compare({"lasso": fit}, K=2, seed=1).results["lasso"].predictions,
        lambda: boot_fit(fit, 6, seed=1).t,
    ):
        answers = []
        for threads in (1, 3):
            callers.clear()
            monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
            answers.append(job())
            assert callers - {threading.main_thread()}
        assert_array_equal(*answers)


def test_a_warning_on_a_thread_reaches_the_caller():
    x = np.random.default_rng(0).normal(size=(3000, 2)) + [0, 5]
    with pytest.warns(FitWarning) as caught:
        cv_glmnet(x, x[:, 0] > 0, family="binomial", lambda_=[0.1, 0], maxit=1e7, nfolds=3)
    assert "seem to separate" in str(caught[0].message)
    assert str(caught[1].message).endswith("(in 3 of 3 folds)")


def test_nested_predictions_owe_nothing_to_the_other_held_out_rows(tuned):
    spoilt, watched = HITTERS.astype({"Hits": float}), np.arange(0, 100, 5)
    spoilt.loc[FOLDS == 0, "Salary"] *= -40
    spoilt.loc[np.arange(100, 263, 5), "Hits"] = 1e5
    after = cv(cv_glmnet("Salary ~ .", spoilt, seed=1), folds=FOLDS).predictions
    assert_array_equal(after[watched], cv(tuned, folds=FOLDS).predictions[watched])


def test_a_tuned_model_can_be_validated_on_other_data(tuned):
    other = HITTERS.tail(150)
    assert validation_set(tuned, other, seed=1).error == validation_set(tuned, other, seed=1).error
    given = cv_glmnet("Salary ~ .", HITTERS, foldid=FOLDS)
    assert (
        given.update(data=other).foldid.tolist()
        == pd.factorize(FOLDS[-150:], sort=True)[0].tolist()
    )
    with pytest.raises(FormulaCVError, match="foldid= for other rows"):
        validation_set(given, other.reset_index(drop=True))


def test_auc_needs_large_folds_with_both_classes():
    options = {"formula": "League ~ Hits + NewLeague", "family": "binomial", "type_measure": "auc"}
    with pytest.warns(FormulaCVWarning, match="too small for AUC"):
        assert cv_glmnet(data=HITTERS.head(60), **options).name == "Binomial deviance"
    with pytest.raises(FormulaCVError, match="only one class"):
        cv_glmnet(data=HITTERS, foldid=np.where(HITTERS.League == "A", FOLDS, FOLDS % 4), **options)


def test_the_printout_table_and_curve(tuned):
    assert [" ".join(line.split()) for line in repr(tuned).splitlines()] == [
        "Lasso tuned by 10-fold cross-validation: Salary ~ .",
        "gaussian, 19 predictors, 263 rows",
        "Measure: Mean squared error",
        "Lambda Position Measure SE Nonzero",
        "min 1.843 53 113582 16663 15",
        "1se 69.401 14 129171 13470 6",
    ]
    assert tuned.to_frame().columns.tolist() == ["lambda", "cvm", "cvsd", "nzero"]
    ax = plot(tuned)
    marks = {line.get_label(): line for line in ax.lines}
    assert ax.get_xscale() == "log"
    assert marks["Minimum"].get_xdata() == tuned.lambda_min
    assert marks["Minimum + 1 SE"].get_ydata()[0] == tuned.cvup[tuned.lambda_min]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nfolds": 1}, "nfolds must be from 2 to 263"),
        ({"foldid": [1, 2, 3]}, "foldid has 3 values"),
        ({"lambda_": 3}, "two or more penalties"),
        ({"type_measure": "auc"}, "needs family='binomial'"),
        ({"type_measure": "rmse"}, "Did you mean 'mse'"),
        ({"s": "min"}, "'lambda_min', 'lambda_1se'"),
        ({"alhpa": 0}, "Did you mean 'alpha'"),
        ({"K": 5}, "Write nfolds="),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(FormulaCVError, match=message):
        cv_glmnet("Salary ~ .", HITTERS, **options)


def test_a_class_that_one_fold_holds_entirely_is_explained():
    with pytest.raises(FormulaCVError, match="training rows of fold 3.*no class is so rare"):
        cv_glmnet(HITTERS[["Hits", "Walks"]], HITTERS.index == 3, family="binomial", foldid=FOLDS)
