import numpy as np
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    FitWarning,
    coef,
    cv_glmnet,
    glmnet,
    load_data,
    model_matrix,
    predict,
    rnorm,
    runif,
    sample,
    set_seed,
)

R = recorded("glmnet")
HITTERS = load_data("Hitters").dropna().reset_index(drop=True)
X, Y = model_matrix("Salary ~ .", HITTERS).iloc[:, 1:], HITTERS.Salary
FEW = X[["AtBat", "Hits", "Walks", "Years", "CHits", "DivisionW", "PutOuts", "Errors"]]
W = np.resize([1, 2, 0.5, 0, 3], 263)
SHIFT = np.log(HITTERS.Years) / 4
FACTORS = [0, 2, 1, 1, 0.5, 1, 1, 3]
DRAWS = rnorm(40 * 601, seed=3).reshape(601, 40).T
WIDE_Y = DRAWS[:, 0] - DRAWS[:, 1] + DRAWS[:, 600]

ALL = {"x": X, "y": Y}
GAUSSIAN = {"x": FEW, "y": Y}
BINOMIAL = {"x": FEW, "y": Y > 425, "family": "binomial"}
POISSON = {"x": FEW, "y": HITTERS.HmRun, "family": "poisson"}
WIDE = {"x": DRAWS[:, :600], "y": WIDE_Y}
WIDE_BINOMIAL = {**WIDE, "y": WIDE_Y > 0, "family": "binomial"}

PATHS = {
    "lasso": ALL,
    "ridge": dict(ALL, alpha=0),
    "elastic_net": dict(ALL, alpha=0.3),
    "given": dict(ALL, lambda_=[1, 300, 0, 20]),
    "short": dict(ALL, nlambda=12, lambda_min_ratio=0.05),
    "least_ratio": dict(ALL, lambda_min_ratio=1e-9),
    "converged": dict(GAUSSIAN, thresh=1e-16, maxit=1e8),
    "weighted_offset": dict(GAUSSIAN, alpha=0.5, weights=W, offset=100 * SHIFT),
    "raw_units": dict(GAUSSIAN, alpha=0.5, standardize=False),
    "raw_units_ridge": dict(GAUSSIAN, alpha=0, standardize=False),
    "no_intercept": dict(GAUSSIAN, alpha=0.5, intercept=False),
    "factors": dict(GAUSSIAN, penalty_factor=FACTORS, exclude=2),
    "factors_ridge": dict(GAUSSIAN, alpha=0, penalty_factor=FACTORS),
    "limits": dict(GAUSSIAN, lower_limits=0, upper_limits=2),
    "binomial": BINOMIAL,
    "binomial_ridge": dict(BINOMIAL, alpha=0, penalty_factor=FACTORS),
    "binomial_weighted_offset": dict(BINOMIAL, weights=W, offset=SHIFT),
    "binomial_no_intercept": dict(BINOMIAL, intercept=False),
    "poisson": POISSON,
    "poisson_weighted_offset": dict(POISSON, alpha=0.5, weights=W, offset=SHIFT),
    "wide": WIDE,
    "wide_ridge": dict(WIDE, alpha=0),
    "wide_nearly_ridge": dict(WIDE, alpha=0.02),
    "wide_binomial": dict(WIDE_BINOMIAL, alpha=0.5),
    "wide_binomial_ridge": dict(WIDE_BINOMIAL, alpha=0),
}

CUT_SHORT = {
    "gaussian": dict(ALL, maxit=1000),
    "binomial": dict(BINOMIAL, maxit=100),
    "poisson": dict(POISSON, maxit=100),
    "dfmax": dict(WIDE, lambda_=[1, 0.5, 0.01], dfmax=2),
}

TUNED = {
    "lasso": ALL,
    "ridge": dict(ALL, alpha=0),
    "given": dict(ALL, lambda_=np.logspace(3, -1, 20), nfolds=5),
    "mae_weighted": dict(GAUSSIAN, weights=W, type_measure="mae"),
    "deviance_offset": dict(GAUSSIAN, offset=100 * SHIFT, type_measure="deviance"),
    "foldid": dict(GAUSSIAN, foldid=np.minimum(HITTERS.Years, 7)),
    "ungrouped": dict(GAUSSIAN, weights=W, grouped=False),
    "tiny_folds": {"x": FEW[:30], "y": Y[:30], "nfolds": 15},
    "binomial": BINOMIAL,
    "binomial_class": dict(BINOMIAL, type_measure="class"),
    "binomial_mse": dict(BINOMIAL, type_measure="mse", weights=W),
    "binomial_mae": dict(BINOMIAL, type_measure="mae", offset=SHIFT),
    "binomial_auc": dict(BINOMIAL, type_measure="auc"),
    "weighted_auc": dict(BINOMIAL, type_measure="auc", weights=W),
    "poisson": dict(POISSON, offset=SHIFT),
    "poisson_mse": dict(POISSON, type_measure="mse"),
    "poisson_mae": dict(POISSON, type_measure="mae", weights=W),
    "wide": WIDE,
}


def assert_path_as_r(fit, want):
    at = want["at"]
    assert (len(fit.lambda_), fit.npasses) == (want["length"], want["npasses"])
    assert fit.df.iloc[at].tolist() == want["df"]
    assert_equals_r(fit.lambda_[at], want["lambda"])
    assert_equals_r(fit.nulldev, want["nulldev"])
    assert_equals_r(fit.dev_ratio.iloc[at], want["dev_ratio"])
    assert_equals_r(coef(fit).iloc[:20, at], want["coef"])


@pytest.mark.parametrize("case", R["paths"])
def test_a_path_equals_r(case):
    assert_path_as_r(glmnet(**PATHS[case]), R["paths"][case])


@pytest.mark.parametrize("case", R["cut_short"])
def test_a_limit_ends_the_path_where_it_does_in_r(case):
    with pytest.warns(FitWarning, match="smallest penalties are left out. Raise (maxit|dfmax)"):
        fit = glmnet(**CUT_SHORT[case])
    assert_path_as_r(fit, R["cut_short"][case])


def test_an_exact_fit_passes_through_the_path_as_in_r():
    assert_equals_r(coef(glmnet(X, Y), s=[3, 0], exact=True), R["exact"])


def assert_tuned_as_r(want, **arguments):
    set_seed(1)
    tuned, at = cv_glmnet(**arguments), want["at"]
    assert_equals_r(runif(1), want["next_uniform"])
    assert_equals_r([tuned.lambda_min, tuned.lambda_1se], want["chosen"])
    assert_equals_r(tuned.cvm.iloc[at], want["cvm"])
    assert_equals_r(tuned.cvsd.iloc[at], want["cvsd"])
    assert tuned.nzero.iloc[at].tolist() == want["nzero"]


@pytest.mark.parametrize("case", R["tuned"])
def test_cross_validation_equals_r(case):
    assert_tuned_as_r(R["tuned"][case], **TUNED[case])


def test_counts_of_successes_and_failures():
    formula = "cbind(Hits, AtBat - Hits) ~ Walks + Years + CHits + Division + PutOuts + Errors"
    assert_tuned_as_r(R["counts"], formula=formula, data=HITTERS, family="binomial")


@pytest.mark.parametrize(("case", "alpha", "book"), [("ridge", 0, 326.08), ("lasso", 1, 9.287)])
def test_the_chapter_6_lab(case, alpha, book):
    want, grid = R["lab"][case], np.logspace(10, -2, 100)
    train = sample(263, 131, seed=1)
    best = cv_glmnet(X.iloc[train], Y[train], alpha=alpha, seed=1).lambda_min
    assert best == pytest.approx(book, rel=2e-5)
    assert_equals_r(best, want["best"])
    by_formula = cv_glmnet("Salary ~ .", HITTERS, subset=train, alpha=alpha, seed=1)
    assert by_formula.lambda_min == pytest.approx(best)

    fit = glmnet(X.iloc[train], Y[train], alpha=alpha, lambda_=grid)
    predictions = predict(fit, newx=X.drop(train), s=[4, 1e10, 1e12, 0, best])
    errors = (predictions.sub(Y.drop(train), axis=0) ** 2).mean()
    assert_equals_r(errors, want["errors"])

    whole = glmnet(X, Y, alpha=alpha, lambda_=grid)
    assert_equals_r(predict(whole, s=50, type="coefficients"), want["at_50"], rtol=1e-6)
    assert predict(whole, s=best, type="nonzero").tolist() == want["nonzero"]
