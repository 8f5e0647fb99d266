import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    AIC,
    FitError,
    FitWarning,
    FormulaError,
    anova,
    boot_fit,
    coef,
    cv,
    cv_glm,
    fitted,
    gam,
    glm,
    glmnet,
    lm,
    load_data,
    plot,
    predict,
    resid,
    simulate,
    smooth_spline,
    summary,
    update,
)

WAGE, CARS = load_data("Wage"), load_data("Auto").assign(w=lambda d: d.cylinders / 4)
NEW = CARS.iloc[[0, 49, 199]].assign(horsepower=[90.5, 140, 200], weight=[2000, 3000, 4000])
BEYOND = NEW.assign(horsepower=[20, 140, 300])
LAB = "wage ~ s(year, 4) + s(age, 5) + education"


@pytest.mark.parametrize("want", recorded("smoothing")["additive"], ids=lambda w: w["job"][0])
def test_it_equals_r(want):
    formula, family, *weights = want["job"]
    if is_local := "lo(" in formula:
        pytest.importorskip("skmisc")
    fit = gam(formula, CARS, family, weights="w" if weights else None)
    # Beside lo(), and for new rows, R's search for each df ends on another step.
    close = {"rtol": 1e-3 if is_local else 1e-4, "atol": 1e-4 if is_local else 1e-6}
    figures = [fit.deviance, fit.null_deviance, fit.df_residual, AIC(fit)]
    terms, tests = predict(fit, type="terms", se_fit=True), summary(fit)
    for got, name in [
        (figures, "figures"),
        (coef(fit), "coef"),
        (fit.nl_df.sort_values(), "nl_df"),
        (resid(fit)[:3], "residuals"),
        (predict(fit, type="response", se_fit=True).se_fit[:3], "se"),
        (terms[:3], "terms"),
        (terms.attrs["constant"], "constant"),
        (tests.parametric_anova["F value"].dropna(), "parametric"),
        (tests.anova.iloc[:, 1:], "nonparametric"),  # R rounds the first column
    ]:
        assert_equals_r(got, want[name], **close)
    assert_equals_r(predict(fit, NEW if is_local else BEYOND), want["predicted"], rtol=1e-3)


def test_anova_takes_linear_models_too():
    fits = gam("wage ~ s(age, 5) + education", WAGE), gam(LAB, WAGE)
    for first in (lm, glm):
        table = anova(first("wage ~ age + education", WAGE), *fits).table
        assert_equals_r(table, recorded("smoothing")["nested"], rtol=1e-5)
    assert anova(fits[1]).table.equals(summary(fits[1]).anova)


def test_cv_glm_equals_r():
    delta = cv_glm(WAGE, gam(LAB, WAGE), K=5, seed=1).delta
    assert_equals_r(delta, recorded("smoothing")["delta"], rtol=1e-6)


def test_without_a_bend_it_is_glm_and_with_one_a_smoothing_spline():
    formula = "cbind(cylinders, 9) ~ {} + year + offset(w / 9)"
    plain = glm(formula.format("weight"), CARS, "binomial", "probit")
    straight = gam(formula.format("s(weight, 1)"), CARS, "binomial", "probit")
    np.testing.assert_allclose(coef(straight), coef(plain), rtol=1e-5)
    np.testing.assert_allclose(
        [AIC(straight), straight.null_deviance], [AIC(plain), plain.null_deviance]
    )
    one, spline = gam("mpg ~ s(weight, 4)", CARS), smooth_spline("mpg ~ weight", CARS, df=5)
    np.testing.assert_allclose(
        predict(one, [0, 3000, 9000]), predict(spline, [0, 3000, 9000]), 1e-3
    )


def test_new_rows_get_what_the_same_rows_got_in_the_fit():
    fit = gam("mpg ~ s(weight) + s(year, 2) + weight + offset(w)", CARS, weights="w")
    for options in ({}, {"se_fit": True}, {"type": "terms", "se_fit": True}):
        np.testing.assert_allclose(
            predict(fit, CARS, **options), predict(fit, **options), atol=1e-9
        )
        gappy = predict(fit, NEW.assign(year=[70, np.nan, 99]), **options)
        assert pd.DataFrame(gappy).isna().all(axis=1).tolist() == [False, True, False]
    terms = predict(fit, type="terms")
    np.testing.assert_allclose(terms.sum(axis=1) + terms.attrs["constant"] + CARS.w, fitted(fit))


def test_each_fold_is_a_fresh_fit_even_beyond_its_range():
    fold, formula = pd.qcut(CARS.weight, 3, labels=False), "mpg ~ s(scale(weight), 3) + s(year)"
    held_out = cv(gam(formula, CARS), folds=fold).predictions
    for k in range(3):
        alone = predict(gam(formula, CARS[fold != k]), CARS[fold == k])
        np.testing.assert_allclose(held_out[fold == k], alone)


def test_several_df_are_candidates():
    grid = [4, 1, 2]  # noqa: F841
    several = gam("mpg ~ s(weight, grid) + year", CARS)
    errors = cv(several, 4, seed=1).error
    assert errors.index.tolist() == [1, 2, 4]
    assert errors[1] == pytest.approx(cv(lm("mpg ~ weight + year", CARS), 4, seed=1).error)
    assert errors[4] == pytest.approx(cv(several[4], 4, seed=1).error)
    crossed = gam("mpg ~ s(weight, 2:3) + s(year, c(1, 5))", CARS)
    assert crossed.candidates.tolist() == ["2, 1", "2, 5", "3, 1", "3, 5"]
    assert crossed["2, 5"].deviance == gam("mpg ~ s(weight, 2) + s(year, 5)", CARS).deviance


def test_update_can_add_a_smooth_whatever_s_means_to_the_caller():
    def s(x, df):
        return x

    fit = update(gam("mpg ~ year", CARS), ". ~ . + s(weight, 3)")
    assert fit.nl_df.round(2).to_dict() == {"s(weight, 3)": 2}
    assert str(update(fit, family="Gamma", link="log").family) == "Gamma (log link)"


def test_simulation_is_centred_on_the_whole_fit():
    fit = gam("mpg ~ s(horsepower)", CARS)
    noise = simulate(fit, 200, seed=1).sub(fitted(fit), axis=0)
    assert noise.mean(axis=1).abs().max() < 1.2
    assert noise.to_numpy().var() == pytest.approx(fit.dispersion, rel=0.02)
    assert boot_fit(fit, 20, method="parametric", seed=1).t.shape == (20, 2)


def test_the_plot_has_a_band_for_each_term():
    fit = gam(LAB, WAGE)
    year, age, education = plot(fit)
    terms, oldest = predict(fit, type="terms", se_fit=True), WAGE.age.idxmax()
    value, error = terms.xs("s(age, 5)", axis=1, level=1).loc[oldest]
    assert age.lines[0].get_xydata()[-1].tolist() == [80, value]
    band = age.collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(np.unique(band[band[:, 0] == 80, 1]), value + np.r_[-2, 2] * error)
    assert (year.get_xlabel(), len(education.patches)) == ("year", 5)


def test_lo_refuses_too_many_points_at_once():
    with pytest.raises(FitError, match="20,000 distinct points"):
        gam("y ~ lo(x)", {"x": np.arange(20_001), "y": np.zeros(20_001)})


def test_separation_is_named():
    with pytest.warns(FitWarning, match="separation"):
        fit = gam("I(wage > 250) ~ year + s(age, 5) + education", WAGE, "binomial")
    assert "Separation" in str(summary(fit))


@pytest.mark.parametrize("fitter", [lm, glm, glmnet])
@pytest.mark.parametrize("term", ["s(weight)", "lo(weight)"])
def test_no_other_model_takes_a_smooth(fitter, term):
    with pytest.raises(FormulaError, match="Only gam"):
        fitter(f"mpg ~ year + {term}", CARS)


@pytest.mark.parametrize(
    ("right", "kind", "message"),
    [
        ("s(year, 13)", FitError, "13 distinct values"),
        ("s(origin)", FitError, "needs 4 distinct values"),
        ("s(year, 0.5)", FormulaError, "at least 1"),
        ("s(year, spar = 4)", FitError, "extreme a penalty"),
        ("s(I(weight + 1e11))", FitError, "varies too little"),
        ("0 + s(year)", FormulaError, "needs the intercept"),
        ("s(name)", FormulaError, "needs numbers"),
        ("s(year) * origin", FormulaError, "term of its own"),
        ("log(s(year))", FormulaError, "term of its own"),
        ("s(s(year))", FormulaError, "term of its own"),
        ("year + offset(s(weight))", FormulaError, "term of its own"),
        ("s(year, k = 5)", FormulaError, "no argument 'k'"),
        ("s(year, 1:11) + s(weight, 1:99)", FormulaError, "1,089 candidates"),
        ("lo(year, 0.5)", FormulaError, "name the span"),
        ("lo(year, degree = 2)", FormulaError, "only degree = 1"),
    ],
)
def test_bad_terms_are_refused(right, kind, message):
    with pytest.raises(kind, match=message):
        gam(f"mpg ~ {right}", CARS)
