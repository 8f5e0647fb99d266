import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    ArgumentError,
    FitError,
    FitWarning,
    FormulaCVError,
    boot_fit,
    compare,
    cv,
    fitted,
    hatvalues,
    load_data,
    plot,
    predict,
    residuals,
    rlnorm,
    smooth_spline,
    update,
)
from formulacv.models.smooth.penalised import knot_count

CARS = load_data("Auto").assign(w=lambda d: d.cylinders / 4, zeros=lambda d: 1.0 * (d.year != 75))
X, Y = CARS.horsepower, CARS.mpg
GRID = {"horsepower": [20, 46, 101.5, 230, 300], "weight": [1000, 2222, 4000, 6000]}


@pytest.mark.parametrize("want", recorded("smoothing")["splines"], ids=lambda w: str(w["job"]))
def test_it_equals_r(want):
    job = {k.replace(".", "_").replace("lambda", "lambda_"): v for k, v in want["job"].items()}
    name = job.pop("x")
    fit = smooth_spline(f"mpg ~ {name}", CARS, **job)
    figures = [fit.df, fit.spar, fit.lambda_, fit.cv_crit, fit.pen_crit]
    assert_equals_r(figures, want["figures"], rtol=1e-5)
    for deriv, part in enumerate(["curve", "slope", "bend"]):
        assert_equals_r(predict(fit, GRID[name], deriv), want[part], rtol=1e-5, atol=1e-9)
    assert_equals_r(fit.to_frame().head(3), want["table"], rtol=1e-5)


def test_it_has_rs_number_of_knots():
    for points, knots in recorded("smoothing")["knots"]:
        assert knot_count(points) == knots


def test_vectors_of_every_kind_give_the_formulas_fit():
    want = predict(smooth_spline("mpg ~ horsepower", data=CARS, df=5), CARS)
    for x, y in [(X, Y), (X.to_numpy(), Y.to_numpy()), (list(X), list(Y))]:
        fit = smooth_spline(x, y, df=5)
        for new in (X, X.to_numpy(), list(X)):
            np.testing.assert_allclose(predict(fit, new), want)
    fit = smooth_spline(X, Y, df=5)
    assert fit.formula == "mpg ~ horsepower" and predict(fit, X[::-1]).index.equals(X.index[::-1])
    assert predict(fit, x=130)[0] == pytest.approx(want[0]) == predict(fit, CARS)[0]
    assert predict(fit, np.array([np.nan, 130])).isna().tolist() == [True, False]


def test_a_transform_and_an_offset_are_applied_to_new_values():
    by_hand = smooth_spline(np.log(X), Y - CARS.w, df=4)
    fit = smooth_spline("mpg ~ log(horsepower) + offset(w)", CARS, df=4)
    np.testing.assert_allclose(fitted(fit), fitted(by_hand) + CARS.w)
    fit = smooth_spline("I(mpg - w) ~ log(horsepower)", CARS, df=4)
    np.testing.assert_allclose(predict(fit, X), fitted(by_hand))


def test_leverages_give_the_leave_one_out_residual_at_a_fixed_penalty():
    fit = smooth_spline(X, Y, lambda_=0.01, cv=True)
    shortcut = residuals(fit) / (1 - hatvalues(fit))
    tied = X.duplicated(keep=False)  # without such a row, the knots stay the same
    refits = Y - cv(fit, "loo").predictions
    np.testing.assert_allclose(shortcut[tied], refits[tied], atol=1e-8)
    assert fit.cv_crit == pytest.approx((shortcut**2).mean())
    assert hatvalues(fit).sum() == pytest.approx(fit.df)


def test_each_fold_chooses_its_own_knots_and_smoothness_and_extrapolates_by_a_line():
    fold = pd.qcut(CARS.weight, 3, labels=False)
    held_out = cv(smooth_spline("mpg ~ weight", CARS, cv=True), folds=fold).predictions
    alone, heavy = smooth_spline("mpg ~ weight", CARS[fold < 2], cv=True), CARS.weight[fold == 2]
    edge = alone.knots[-1]
    line = predict(alone, edge)[0] + predict(alone, edge, deriv=1)[0] * (heavy - edge)
    np.testing.assert_allclose(held_out[fold == 2], line)


def test_several_df_are_candidates():
    several = smooth_spline(X, Y, df=[8, 2, 4])
    errors = cv(several, 4, seed=1).error
    assert errors.index.tolist() == [2, 4, 8] and errors.index.name == "df"
    assert errors[4] == pytest.approx(cv(smooth_spline(X, Y, df=4), 4, seed=1).error)
    assert predict(several, [100])[4].equals(predict(several[4], [100]).rename(4))
    assert [round(each.df) for each in several] == [2, 4, 8]
    assert "tuned inside each fold" in str(compare([several], K=3, seed=1))
    assert len(plot(several).get_legend().get_texts()) == 3


def test_update_replaces_one_amount_of_smoothing_by_another():
    fit = update(smooth_spline(X, Y, df=4), spar=0.6)
    assert fit.df == smooth_spline(X, Y, spar=0.6).df
    assert update(fit, spar=None).df == smooth_spline(X, Y).df


@pytest.mark.parametrize("method", ["pairs", "residual", "wild"])
def test_the_bootstrap_agrees_with_the_smoothers_own_variance(method):
    fit = smooth_spline(X, Y, df=4)
    b = boot_fit(fit, 100, statistic=lambda f: predict(f, [95]), method=method, seed=1)
    assert b.se.iloc[0] == pytest.approx(0.28, rel=0.25)


def test_a_df_beyond_rs_search_is_reached_or_else_named():
    x = rlnorm(3000, 0, 1.5, seed=1)
    fit = smooth_spline(x, np.sin(x), df=4)
    assert fit.spar > 1.5 and fit.df == pytest.approx(4, abs=0.05)
    with pytest.warns(FitWarning, match="misses the df"):
        smooth_spline(x**2, np.sin(x), df=4)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"df": 94}, FitError, "93 distinct values in horsepower"),
        ({"df": 80}, FitError, "all_knots=True"),
        ({"df": 0.5}, ArgumentError, "at least 1"),
        ({"df": []}, ArgumentError, "from 1 to 1,000"),
        ({"df": 3, "spar": 1}, ArgumentError, "Give one"),
        ({"spar": 3}, FitError, "extreme a penalty"),
        ({"lambda_": 0, "all_knots": True}, FitError, "extreme a penalty"),
        ({"control_spar": {"hi": 2}}, ArgumentError, "'high'"),
        ({"subset": X < 49}, FitError, "needs 4 distinct values"),
    ],
)
def test_bad_settings_are_refused(options, kind, message):
    with pytest.raises(kind, match=message):
        smooth_spline(X, Y, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("mpg ~ weight + year", CARS), "one predictor"),
        (("mpg ~ factor(origin)", CARS), "has a factor"),
        (("factor(origin) ~ weight", CARS), "holds labels"),
        ((X,), "two vectors"),
        ((X, Y[::-1]), "another order"),
    ],
)
def test_bad_data_is_refused(arguments, message):
    with pytest.raises(FormulaCVError, match=message):
        smooth_spline(*arguments)
