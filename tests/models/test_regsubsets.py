import pickle

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    ArgumentError,
    DataError,
    FormulaCVWarning,
    coef,
    cv,
    lm,
    load_data,
    model_matrix,
    plot,
    predict,
    regsubsets,
    residuals,
    rnorm,
    rolling_origin,
    sample,
    set_seed,
    summary,
)
from formulacv.rng.stream import Stream
from formulacv.validation.cv import cross_validate
from formulacv.validation.folds import make_plan

R = recorded("subsets")
Auto, Carseats, Hitters = map(load_data, ["Auto", "Carseats", "Hitters"])
complete = Hitters.dropna()
FEW = "Salary ~ AtBat + Hits + Walks + CRBI + Division + PutOuts"
METHODS = ["exhaustive", "forward", "backward", "seqrep"]


def cubic():
    set_seed(1)
    x = rnorm(100)
    return pd.DataFrame({"x": x, "y": 3 + 2 * x - 3 * x**2 + 0.3 * x**3 + rnorm(100)})


def noise(n, p):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    return data.assign(y=3 * data.x0 - 2 * data.x1 + rng.normal(size=n))


# Each case has its fit, and the id of the model whose coefficients R recorded.
CASES = {
    "exhaustive": (lambda: regsubsets("Salary ~ .", Hitters), 6),
    "forward": (lambda: regsubsets("Salary ~ .", Hitters, method="forward"), 7),
    "backward": (lambda: regsubsets("Salary ~ .", Hitters, method="backward"), 7),
    "seqrep": (lambda: regsubsets("Salary ~ .", Hitters, nvmax=4, method="seqrep"), 3),
    "nbest": (lambda: regsubsets("Salary ~ .", Hitters, nvmax=10, nbest=3), (2, 1)),
    "forced": (lambda: regsubsets(FEW, Hitters, force_in="Walks", force_out="CRBI"), 3),
    "forced_forward": (
        lambda: regsubsets(FEW, Hitters, force_in=[0, 2], nvmax=5, method="forward"),
        3,
    ),
    "weighted": (lambda: regsubsets(FEW, complete, weights=np.arange(263) % 3), 3),
    "no_intercept": (lambda: regsubsets(FEW, Hitters, intercept=False), 3),
    "subset": (
        lambda: regsubsets("Salary ~ .", complete, subset=sample([True, False], 263, True, seed=1)),
        7,
    ),
    "raw_cubic": (lambda: regsubsets("y ~ poly(x, 10, raw = TRUE)", cubic()), 4),
    "raw_horsepower": (lambda: regsubsets("mpg ~ poly(horsepower, 9, raw = TRUE)", Auto), 2),
    "interactions": (
        lambda: regsubsets("Sales ~ (Price + ShelveLoc + Age + US)^2", Carseats, nvmax=12),
        5,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_equals_leaps(name):
    make, id = CASES[name]
    fit, want = make(), R[name]
    found = summary(fit)
    assert [" ".join(row.index[row]) for _, row in found.which.iterrows()] == want["chosen"]
    for criterion in ["rss", "rsq", "adjr2", "cp", "bic"]:
        assert_equals_r(getattr(found, criterion), want[criterion], atol=1e-7)
    assert_equals_r(coef(fit, id)[want["names"]], want["coef"])
    assert_equals_r(fit.vcov(id).loc[want["names"], want["names"]], want["vcov"])


@pytest.mark.parametrize("method", METHODS[:3])
def test_cv_repeats_the_search_as_a_loop_in_r_does(method):
    result = cv(regsubsets("Salary ~ .", complete, method=method), folds=np.arange(263) % 5)
    assert_equals_r(result.error, R[f"cv_{method}"])
    assert result.method == "fold cross-products"
    assert list(result.error.index) == list(range(1, 20))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "formula, options, folds",
    [
        ("mpg ~ . - name", {"weights": "weight", "force_in": "origin", "nbest": 2}, None),
        ("mpg ~ weight + year + factor(cylinders) + offset(acceleration)", {"force_out": 0}, None),
        ("mpg ~ poly(horsepower, 8, raw = TRUE)", {}, None),
        ("mpg ~ 0 + weight + year + horsepower", {}, rolling_origin(300, step=20)),
        ("mpg ~ weight + year + I(name == 'bmw 2002')", {"intercept": False}, None),
    ],
)
def test_the_shortcut_equals_refitting(method, formula, options, folds):
    fit = regsubsets(formula, Auto, method=method, **options)
    plan = make_plan(Stream(1), [fit], 4, folds)
    quick, plain = (cross_validate(fit, plan, shortcuts=use) for use in (True, False))
    assert quick.method.startswith("fold cross-products") and plain.method == "refit"
    np.testing.assert_allclose(quick.predictions, plain.predictions, rtol=1e-7)
    np.testing.assert_allclose(quick.delta, plain.delta, rtol=1e-7)


@pytest.mark.parametrize("formula", ["mpg ~ . - name", "mpg ~ ns(weight, 3) + poly(year, 2)"])
def test_a_held_out_row_does_not_reach_its_own_fold(formula):
    folds, changed = np.arange(392) % 4, Auto.copy()
    changed.loc[0, ["mpg", "weight", "year"]] = 500, 9000, 99
    before, after = (cv(regsubsets(formula, d), folds=folds).predictions for d in (Auto, changed))
    np.testing.assert_allclose(before[4::4], after[4::4], rtol=1e-8)


def test_a_model_is_the_lm_of_its_predictors():
    fit, same = regsubsets("Salary ~ .", Hitters), lm("Salary ~ Hits + CRBI + PutOuts", Hitters)
    pd.testing.assert_series_equal(coef(fit, id=3), coef(same))
    pd.testing.assert_series_equal(predict(fit, Hitters, id=3), predict(same, Hitters))
    pd.testing.assert_series_equal(residuals(fit, id=3), residuals(same))
    x = model_matrix("Salary ~ .", Hitters)
    pd.testing.assert_frame_equal(predict(fit, id=[2, 3]), x @ coef(fit, id=range(2, 4)))
    assert predict(fit).shape == (263, 19)


def test_takes_a_matrix_and_a_response():
    x = model_matrix("Salary ~ .", complete).iloc[:, 1:]
    fit, same = regsubsets(x, complete.Salary), regsubsets("Salary ~ .", complete)
    pd.testing.assert_series_equal(coef(fit, 5), coef(same, 5))
    pd.testing.assert_series_equal(predict(fit, x, 5), predict(same, complete, 5))
    pd.testing.assert_series_equal(predict(same, x, 5), predict(same, complete, 5))


def test_the_best_id_names_its_model_under_nbest_and_force_in():
    fit = regsubsets("Sales ~ .", Carseats, nbest=2, force_in="ShelveLoc")
    found = summary(fit)
    assert found.best["bic"] == found.bic.idxmin() == (7, 1)
    assert found.which[["ShelveLocGood", "ShelveLocMedium"]].all(axis=None)
    assert (residuals(fit, (7, 2)) ** 2).sum() == pytest.approx(found.rss[7, 2])


@pytest.mark.parametrize("method", ["forward", "seqrep"])
def test_more_predictors_than_rows(method):
    data = noise(30, 200).assign(x5=1.0)
    with pytest.warns(FormulaCVWarning, match="x5"):
        fit = regsubsets("y ~ .", data, method=method)
    found = summary(fit)
    pd.testing.assert_series_equal(coef(fit, 2), coef(lm("y ~ x0 + x1", data)))
    assert list(found.rss.index) == list(range(1, 30)) and found.cp.isna().all()
    result = cv(fit, K=5, seed=1)
    assert result.best <= 3
    assert result.error[29] == result.error[23]
    with pytest.raises(ArgumentError, match="Cp is undefined"):
        plot(fit, scale="Cp")


@pytest.mark.parametrize("method", METHODS)
def test_collinear_columns_are_dropped_by_name(method):
    with pytest.warns(FormulaCVWarning, match=r"I\(AtBat \+ Hits\)"):
        fit = regsubsets("Salary ~ AtBat + Hits + I(AtBat + Hits) + Walks", Hitters, method=method)
    same = regsubsets("Salary ~ AtBat + Hits + Walks", Hitters, method=method)
    assert fit.collinear == ("I(AtBat + Hits)",)
    pd.testing.assert_frame_equal(fit.to_frame(), same.to_frame())
    pd.testing.assert_series_equal(cv(fit, seed=1).error, cv(same, seed=1).error)


@pytest.mark.parametrize("method", METHODS)
def test_a_perfect_fit(method):
    fit = regsubsets("y ~ .", noise(40, 6).eval("y = x2 + 2 * x4"), method=method)
    assert coef(fit, 2).round(9).to_dict() == {"(Intercept)": 0, "x2": 1, "x4": 2}
    assert cv(fit, seed=1).error[2] < 1e-20


def test_a_large_exhaustive_search_needs_really_big():
    data = noise(80, 50)
    with pytest.raises(ArgumentError, match="49 predictors.*forward"):
        regsubsets("y ~ .", data)
    fit = regsubsets("y ~ .", data, nvmax=2, really_big=True)
    assert list(coef(fit, 2).index) == ["(Intercept)", "x0", "x1"]


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: regsubsets(FEW, Hitters, method="foward"), ArgumentError, "'forward'"),
        (lambda: regsubsets(FEW, Hitters, force_in="Hit"), ArgumentError, "Did you mean 'Hits'"),
        (lambda: regsubsets(FEW, Hitters, force_in=6), ArgumentError, "from 0 to 5"),
        (lambda: regsubsets(FEW, Hitters, force_in=[True]), ArgumentError, "6 predictors"),
        (lambda: regsubsets(FEW, Hitters, force_in=1, force_out="Hits"), ArgumentError, "both"),
        (lambda: regsubsets(FEW, Hitters, force_in=range(6)), ArgumentError, "nothing to choose"),
        (lambda: regsubsets(FEW, Hitters, 2, force_in=[0, 1]), ArgumentError, "at least 3"),
        (lambda: regsubsets("Salary ~ 1", Hitters), ArgumentError, "no predictors"),
        (lambda: regsubsets("League ~ Hits", Hitters), DataError, "binomial"),
        (lambda: regsubsets("Salary ~ I(0 * Hits)", Hitters), DataError, "constant"),
        (lambda: regsubsets("y ~ .", noise(9, 9), method="backward"), DataError, "forward"),
        (lambda: coef(regsubsets(FEW, Hitters), id=0), ArgumentError, "from 1 to 6"),
        (lambda: coef(regsubsets(FEW, Hitters), id="bic"), ArgumentError, "idxmin"),
    ],
)
def test_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_the_summary_prints_stars_and_pickles():
    fit = pickle.loads(pickle.dumps(regsubsets(FEW, Hitters, force_out="Walks")))
    found = summary(fit)
    assert "".join(found.outmat.loc[2]) == " **   "
    assert "Forced out: Walks" in repr(fit) and "*" not in repr(fit)
    assert repr(found).count("*") == 15 and "<table" in found._repr_html_()


def test_plots():
    fit = regsubsets("Salary ~ .", Hitters)
    grid = plot(fit, scale="bic")
    top = grid.collections[0].get_array().reshape(19, 20)[0] > 0
    shown = np.array([label.get_text() for label in grid.get_xticklabels()])
    assert list(shown[top]) == list(coef(fit, 6).index)
    curve = plot(summary(fit), criterion="adjr2")
    assert curve.get_legend().get_texts()[0].get_text() == "Highest: 11 predictors"
    assert plot(summary(fit), ax=curve, criterion="Cp") is curve
