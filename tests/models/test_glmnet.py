import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from formulacv import (
    FormulaCVError,
    boot_array,
    boot_fit,
    coef,
    cv,
    fitted,
    glm,
    glmnet,
    lm,
    load_data,
    model_matrix,
    plot,
    predict,
    residuals,
    rolling_origin,
)

HITTERS, AUTO, CARSEATS = map(load_data, ["Hitters", "Auto", "Carseats"])
X, Y = model_matrix("Salary ~ .", HITTERS).iloc[:, 1:], HITTERS.Salary.dropna()
CONVERGED = {"thresh": 1e-24, "maxit": 1e8}


@pytest.fixture(scope="module")
def fit():
    return glmnet("Salary ~ .", HITTERS)


def test_formulas_frames_and_arrays_agree(fit):
    for other in (
        glmnet(X, Y),
        glmnet(X.to_numpy(), Y.to_numpy()),
        glmnet(formula="Salary ~ .", data=HITTERS),
    ):
        assert_allclose(coef(other), coef(fit), atol=1e-9)
    assert coef(fit).index.tolist() == ["(Intercept)", *X.columns]
    assert_allclose(predict(fit, newx=X, s=5), predict(fit, s=5))
    assert_allclose(predict(glmnet(X, Y), X[X.columns[::-1]], s=5), predict(fit, s=5))


def test_penalties_between_and_beyond_the_path(fit):
    path, (high, low) = coef(fit), fit.lambda_[[10, 11]]
    assert_allclose(coef(fit, s=0.25 * high + 0.75 * low), 0.25 * path[high] + 0.75 * path[low])
    assert_allclose(coef(fit, s=[0, 1e9]), path.iloc[:, [-1, 0]])
    fit = fit.update(**CONVERGED)
    assert_allclose(coef(fit, s=[0, 30], exact=True)[0], coef(lm("Salary ~ .", HITTERS)))
    assert_allclose(coef(fit, s=30, exact=True), coef(glmnet(X, Y, lambda_=30, **CONVERGED)))


def test_exact_takes_the_training_data_as_r_wants_it():
    ridge = glmnet(X, Y, alpha=0, **CONVERGED)
    least_squares = fitted(lm("Salary ~ .", HITTERS))
    assert_allclose(predict(ridge, s=0, newx=X, exact=True, x=X, y=Y), least_squares)
    with pytest.raises(FormulaCVError, match="not the data that the model was fitted to"):
        predict(ridge, s=0, newx=X, exact=True, x=X[:50], y=Y[:50])


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("US ~ Price + Advertising + ShelveLoc", "binomial"),
        ("Advertising ~ 0 + Sales + Urban + offset(log(Age))", "poisson"),
    ],
)
def test_no_penalty_is_the_glm(formula, family):
    free = glmnet(formula, CARSEATS, family, lambda_=0, **CONVERGED)
    plain = glm(formula, CARSEATS, family)
    assert_allclose(coef(free)[coef(plain).index], coef(plain), rtol=1e-6)
    assert_allclose(free.deviance, plain.deviance)
    assert_allclose(free.nulldev, plain.null_deviance)
    new = CARSEATS.tail()
    assert_allclose(predict(free, new, type="response"), predict(plain, new, type="response"), 1e-6)
    assert_allclose(residuals(free), residuals(plain, type="response"), atol=1e-6)


def test_predictions_keep_the_index_and_blank_incomplete_rows(fit):
    new = HITTERS.iloc[[7, 3, 5]].astype({"Errors": float})
    new.loc[3, "Errors"] = np.nan
    assert predict(fit, new, s=1e6).isna().to_dict() == {7: False, 3: True, 5: False}
    assert predict(fit, new).shape == (3, len(fit.lambda_))


def test_classes_come_back_with_their_labels():
    fit = glmnet("US ~ Advertising + Price", CARSEATS, "binomial")
    chance = predict(fit, s=0.01, type="response")
    assert (predict(fit, s=0.01, type="class") == np.where(chance > 0.5, "Yes", "No")).all()
    assert predict(fit, s=[1, 0.01], type="class")[1].eq("Yes").all()
    signs = glmnet(CARSEATS[["Advertising", "Price"]], 2 * (CARSEATS.US == "Yes") - 1, "binomial")
    assert (predict(signs, s=0.01, type="class") == np.where(chance > 0.5, 1, -1)).all()


def test_nonzero_gives_named_positions(fit):
    used = predict(fit, s=[200, 1e6], type="nonzero")
    assert used[200].to_dict() == {"CRuns": 10, "CRBI": 11}
    assert used[1e6].empty


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_a_vector_offset_needs_newoffset(convert):
    offset = 10.0 * X.Years
    fit, plain = glmnet(convert(X), Y, offset=offset), glmnet(X, Y - offset)
    got = predict(fit, convert(X[:4]), s=9, newoffset=[1, 2, 3, 4])
    assert_allclose(got, predict(plain, X[:4], s=9) + [1, 2, 3, 4])
    with pytest.raises(FormulaCVError, match="need newoffset"):
        predict(fit, convert(X), s=9)


def test_options_by_the_name_of_a_column_or_a_term():
    formula, factors = "Sales ~ Price + ShelveLoc + Age + Income", {"ShelveLoc": 0, "Age": 3}
    named = glmnet(formula, CARSEATS, penalty_factor=factors, exclude="Income")
    placed = glmnet(formula, CARSEATS, penalty_factor=[1, 0, 0, 3, np.inf])
    assert_allclose(coef(named), coef(placed))
    assert named.df.iloc[0] == 2 and not named.beta.loc["Income"].any()
    assert coef(glmnet(formula, CARSEATS, lower_limits={"Price": -0.01}), s=0).Price == -0.01


def test_dfmax_ends_the_path():
    assert glmnet(X, Y, dfmax=3).df.tolist() == [0, 1, 2, 2, 3, 4]


def test_a_column_of_ones_and_a_single_predictor_are_harmless(fit):
    with_ones = glmnet(model_matrix("Salary ~ .", HITTERS), Y)
    assert_allclose(coef(with_ones, s=5), np.insert(coef(fit, s=5).to_numpy(), 1, 0))
    assert_allclose(coef(glmnet("mpg ~ weight", AUTO, lambda_=0)), coef(lm("mpg ~ weight", AUTO)))


@pytest.mark.parametrize(
    ("formula", "options", "method"),
    [
        ("mpg ~ horsepower * factor(origin) + weight", {}, "paths on shared data"),
        ("mpg ~ 0 + horsepower + weight", {"alpha": 0, "weights": "year"}, "paths on shared data"),
        ("I(mpg > 25) ~ horsepower + weight", {"family": "binomial"}, "paths on shared data"),
        ("mpg ~ 0 + factor(origin) + weight", {"intercept": True}, "refit"),
        ("mpg ~ poly(horsepower, 3) + ns(weight, 3)", {"alpha": 0.5}, "refit"),
    ],
)
def test_cv_gives_each_penalty_the_error_of_plain_refits(formula, options, method):
    fit, folds = glmnet(formula, AUTO, nlambda=8, **options), np.arange(392) % 4
    errors = np.empty((392, len(fit.lambda_)))
    for k in range(4):
        part = glmnet(formula, AUTO[folds != k], lambda_=fit.lambda_, **options)
        means = predict(part, AUTO[folds == k], type="response")
        errors[folds == k] = (fit.y[folds == k, None] - means) ** 2
    result = cv(fit, folds=folds)
    assert result.method == method
    assert result.error.index.tolist() == fit.lambda_.tolist()
    assert_allclose(result.error, errors.mean(axis=0), rtol=1e-7)


def test_cv_on_the_past_only():
    fit = glmnet("mpg ~ horsepower + weight", AUTO, lambda_=[2, 0], **CONVERGED)
    folds = rolling_origin(300, horizon=30, step=30)
    assert_allclose(cv(fit, folds=folds).error[0], cv(lm(fit.formula, AUTO), folds=folds).error)


def test_factors_follow_their_columns_when_a_fold_lacks_a_level():
    formula, folds = "mpg ~ factor(cylinders) + weight", np.where(AUTO.cylinders == 5, 0, 1)
    folds[:100] = 0
    fit = glmnet(formula, AUTO, lambda_=[1e4, 1e3], penalty_factor={"weight": 0})
    error = cv(fit, folds=folds, unseen="average").error
    assert_allclose(error, cv(lm("mpg ~ weight", AUTO), folds=folds).error)


@pytest.mark.filterwarnings("ignore::formulacv.FormulaCVWarning")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_bootstrap_equals_refits_and_flags_a_lost_level(family):
    data = AUTO.assign(rare=np.where(np.arange(392) == 7, "b", "a"))
    options = {"family": family, "weights": "year", "lambda_": [0.5, 0.01], "alpha": 0.5}
    formula = "mpg ~ rare + weight + horsepower + offset(log(cylinders))"
    result = boot_fit(glmnet(formula, data, **options), 12, seed=1)
    draws = np.asarray(boot_array(result, indices=True))
    kept, t = (draws == 7).any(axis=1), np.asarray(result.t)
    assert 0 < kept.sum() < 12 and np.isnan(t[~kept, 2]).all()
    refits = [coef(glmnet(formula, data, subset=rows, **options)) for rows in draws[kept]]
    assert_allclose(t[kept], np.reshape(refits, (len(refits), -1)), rtol=1e-8)


def test_a_fit_is_its_own_copy_and_pickles():
    x, grid = X.to_numpy().copy(), np.array([1.0, 50.0])
    fit = glmnet(x, Y, lambda_=grid)
    before = predict(fit)
    assert grid.tolist() == [1, 50]
    x[:], grid[:], fit.lambda_[:] = 0, 0, 0
    pd.testing.assert_frame_equal(predict(pickle.loads(pickle.dumps(fit))), before)


def test_the_printout_and_the_table(fit):
    assert repr(fit).splitlines()[:4] == [
        "Lasso path: Salary ~ .",
        "gaussian, 19 predictors, 263 rows (59 incomplete left out)",
        "    Df   %Dev  Lambda",
        "0    0   0.00   255.3",
    ]
    assert fit.to_frame().columns.tolist() == ["lambda", "df", "dev_ratio"]


@pytest.mark.parametrize("xvar", ["lambda", "norm", "dev"])
def test_paths_are_drawn_with_names_that_do_not_overlap(fit, xvar):
    _, ax = plt.subplots()
    assert plot(fit, ax=ax, xvar=xvar) is ax
    hits = next(line for line in ax.lines if line.get_label() == "Hits")
    assert_allclose(hits.get_ydata(), fit.beta.loc["Hits"])
    assert "DivisionW" in [text.get_text() for text in ax.texts]
    assert np.diff([text.get_position()[1] for text in ax.texts]).min() > 0.03


def test_standardized_paths_and_awkward_names_are_drawn():
    x = X.rename(columns={"Hits": "$a^$"})
    fit = glmnet(x, Y, lambda_=[100, 10, 0])
    ax = fit.plot(standardized=True)
    ax.figure.canvas.draw()
    drawn = next(line for line in ax.lines if line.get_label() == r"\$a^\$")
    assert_allclose(drawn.get_ydata(), fit.beta.loc["$a^$"].iloc[:2] * X.Hits.std(ddof=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: glmnet(X), "a matrix x and a response y"),
        (lambda: glmnet("Salary ~ 1", HITTERS), "no predictors"),
        (lambda: glmnet(HITTERS, HITTERS.Salary), "only numbers"),
        (lambda: glmnet(X, Y, alpha=2), "alpha must be from 0 to 1"),
        (lambda: glmnet(X, Y, lambda_=[1, -1]), "at least 0, but holds -1"),
        (lambda: glmnet(X, Y, lambda_=[]), "lambda_ must be a number or a list"),
        (lambda: glmnet(X, Y, maxit=0), "maxit must be from 1"),
        (lambda: glmnet(X, Y, thresh=-1), "thresh must be at least 0"),
        (lambda: glmnet(X, Y, lambda_=1, maxit=3), "did not converge within maxit=3"),
        (lambda: glmnet(X, Y, standardize="no"), "True or False"),
        (lambda: glmnet(X, Y, "multinomial"), "glmnet fits the families"),
        (lambda: glmnet(X, Y, "Gamma"), "glmnet fits the families"),
        (lambda: glmnet("ShelveLoc ~ .", CARSEATS, "binomial"), "3 classes"),
        (lambda: glmnet(X, Y, penalty_factor=[1, 2]), "2 values for 19 predictors"),
        (lambda: glmnet(X, Y, penalty_factor=0), "positive for some predictor"),
        (lambda: glmnet(X, Y, penalty_factor={"Hit": 0}), "Did you mean 'Hits'"),
        (lambda: glmnet(X, Y, exclude=[19]), "from 0 to 18"),
        (lambda: glmnet(X, Y, lower_limits=1), "at most 0"),
        (lambda: coef(glmnet(X, Y), s="lambda.min"), "fit with cv_glmnet"),
        (lambda: predict(glmnet(X, Y), type="class"), "needs a binomial model"),
        (lambda: predict(glmnet(X, Y), X.to_numpy()[:, 1:]), "has 18 columns"),
        (lambda: plot(glmnet(X, Y, lambda_=3)), "two or more positive penalties"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()
