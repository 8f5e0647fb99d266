"""A forecast uses nothing from after its origin."""

import numpy as np
import pandas as pd
import pytest

from formulacv import (
    ArgumentError,
    boot_fit,
    coef,
    compare,
    cv,
    cv_glm,
    glm,
    glmnet,
    lm,
    predict,
    rolling_origin,
    rq,
    step,
    tsboot,
    validation_set,
)

RNG = np.random.default_rng(2)
DATA = pd.DataFrame({"y": 50 + RNG.normal(size=60).cumsum(), "x": RNG.uniform(1, 2, 60)})
PANEL = DATA.assign(firm=np.repeat(list("pqr"), 20), year=np.tile(np.arange(20), 3))
FORMULAS = [
    "y ~ L(y, 1:2) + x",
    "y ~ ns(L(y), 2) + L(x, 3)",
    "d(y) ~ L(y) + L(d(y))",
    "I(400 * d(log(y))) ~ L(diff(log(y)), 1:2)",
    "d(d(y)) ~ L(d(y)) + d(x)",
    "I((y - L(y)) / L(y)) ~ L(y)",
    "I(y / x) ~ L(y / x)",
    "log(y) ~ log(L(y)) + L(d(y) > 0)",
]
FITTERS = {
    "lm": lm,
    "rq": rq,
    "step": lambda formula, data: step(lm(formula, data)),
    "lasso": lambda formula, data: glmnet(f"{formula} + I(L(y, 3)^2)", data, lambda_=[0.1, 0.001]),
}


def test_forecasts_equal_a_loop_that_writes_each_into_the_data():
    wanted = []
    for origin in range(52, 58):
        data, fit = DATA.copy(), lm("d(y) ~ L(y) + L(d(y)) + x", DATA.head(origin))
        for row in range(origin, origin + 3):
            wanted.append(predict(fit, data)[row])
            data.loc[row, "y"] = data.y[row - 1] + wanted[-1]
    fit = lm(fit.formula, DATA)
    result = cv(fit, folds=rolling_origin(52, horizon=3))
    np.testing.assert_allclose(result.predictions, wanted)
    actual = [DATA.y.diff()[origin : origin + 3] for origin in range(52, 58)]
    errors = ((np.reshape(wanted, (6, 3)) - np.array(actual)) ** 2).mean(axis=0)
    np.testing.assert_allclose(result.horizon_errors.loc[[1, 2, 3]], errors)
    third = cv(fit, folds=rolling_origin(52, gap=2))
    assert third.horizon_errors.to_dict() == pytest.approx({3: errors[2]})
    assert "iterated" in repr(result) and "known at the origin: 'x'" in repr(result)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("fitter", FITTERS)
def test_no_forecast_moves_with_later_responses(formula, fitter):
    changed = DATA.assign(y=DATA.y + 5 * (DATA.index >= 57))
    ours, theirs = (
        cv(FITTERS[fitter](formula, data), folds=rolling_origin(57, horizon=3)).predictions
        for data in (DATA, changed)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


def test_each_candidate_is_fed_its_own_forecasts():
    def forecasts(penalties):
        fit = glmnet("y ~ L(y, 1:3)", DATA, lambda_=penalties, thresh=1e-20)
        return cv(fit, folds=rolling_origin(55, horizon=3)).predictions

    for penalty, column in forecasts([1, 0.01]).items():
        np.testing.assert_allclose(column, np.ravel(forecasts([penalty])))


def test_a_panel_is_forecast_unit_by_unit_in_its_own_time():
    data = PANEL.drop(index=37).set_index(["firm", "year"])
    result = cv(lm("y ~ L(y)", data.sample(frac=1, random_state=1)), folds=rolling_origin(17, 3))
    a, b = coef(lm("y ~ L(y)", data.query("year < 17")))
    # Firm q lacks year 17, so nothing leads to its later years.
    assert set(result.predictions.index.get_level_values(0)) == {"p", "r"}
    assert result.predictions["r", 19] == pytest.approx(a + b * (a + b * (a + b * data.y["r", 16])))
    assert "Left out: 1 forecast beyond an incomplete row" in repr(result)


def test_compared_models_are_judged_on_the_same_forecasts():
    data = DATA.assign(y=DATA.y.mask(DATA.index == 55))
    table = compare(["y ~ x", "y ~ L(y)"], data, folds=rolling_origin(50, horizon=4))
    first, second = (each.predictions for each in table.results.values())
    assert first.index.equals(second.index) and second.notna().all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ L(y) + L(x)", {"horizon": 2}, r"L\(x, 1\) has not happened yet.*gap=1"),
        ("y ~ L(y) + L(d(x), 2)", {"gap": 2}, "gap=2"),
        ("sqrt(y) ~ L(y)", {"horizon": 2}, "cannot be iterated"),
        ("y ~ lead(y)", {}, "not known before"),
        ("lead(y) ~ y", {"horizon": 2}, "just one horizon"),
        ("lead(y, 4) ~ y", {"gap": 2}, "gap=3"),
        ("y ~ L(y)", {"time": -np.arange(60)}, "another order"),
    ],
)
def test_what_cannot_be_iterated_is_refused(formula, options, message):
    with pytest.raises(ArgumentError, match=message):
        cv(lm(formula, DATA), folds=rolling_origin(50, **options))


def test_a_class_cannot_be_iterated():
    fit = glm("up ~ L(up)", DATA.assign(up=DATA.x > 1.5), "binomial")
    with pytest.raises(ArgumentError, match="gap=1"):
        cv(fit, folds=rolling_origin(50, horizon=2))


def test_a_direct_forecast_is_the_same_by_lags_or_by_a_lead():
    lagged = cv(lm("y ~ L(y, 4) + L(x, 4)", DATA), folds=rolling_origin(50, gap=3))
    led = cv(lm("lead(y, 4) ~ y + x", DATA), folds=rolling_origin(46, gap=3))
    np.testing.assert_allclose(lagged.predictions, led.predictions)


def test_random_folds_of_a_lagged_response_must_be_asked_for():
    fit = lm("y ~ L(y)", DATA)
    for call in cv, validation_set, lambda fit: compare([lm("y ~ x", DATA), fit]):
        with pytest.raises(ArgumentError, match="rolling_origin"):
            call(fit)
        with pytest.raises(ArgumentError, match="rolling_origin|differ"):
            call(lm("lead(y) ~ y", DATA))
    by_hand = cv_glm("y ~ before", DATA.assign(before=DATA.y.shift()), K=5, seed=1)
    ours = cv_glm("y ~ L(y)", DATA, K=5, seed=1)
    np.testing.assert_allclose(ours.delta, by_hand.delta)
    for result in ours, cv(fit, folds=DATA.index % 3), cv(fit, 3, groups=DATA.index // 10):
        assert "rolling_origin" in repr(result)
    assert "lags" not in repr(cv(lm("d(y) ~ L(x)", DATA)))


def test_without_lags_the_printout_says_what_is_known():
    assert "own predictors" in repr(cv(lm("y ~ x", DATA), folds=rolling_origin(50, horizon=4)))


def test_blocks_are_those_of_tsboot_and_rows_keep_their_lags():
    made = DATA.assign(before=DATA.y.shift()).dropna()
    for fitter in lm, rq:
        wanted = tsboot(made, lambda d, f=fitter: coef(f("y ~ before", d)), 20, l=7, seed=3)
        ours = boot_fit(fitter("y ~ L(y)", DATA), 20, block=7, seed=3)
        np.testing.assert_allclose(ours.t, wanted.t)
    assert ours.method == "block" and ours.confint(level=0.5).columns.name == "Percentile"


def test_a_panels_blocks_are_of_whole_periods():
    def years(fit):
        return fit.data.groupby("year").size().reindex(range(20), fill_value=0) / 3

    drawn = boot_fit(
        lm("y ~ x", PANEL.set_index(["firm", "year"])), 5, block=4, statistic=years, seed=1
    )
    wanted = tsboot(np.arange(20), lambda t: np.bincount(t, minlength=20), 5, l=4, seed=1)
    np.testing.assert_array_equal(drawn.t, wanted.t)
    with pytest.raises(ValueError, match="not in the order of 'year'"):
        boot_fit(lm("y ~ x", PANEL), block=4)
