"""Lags and differences equal the columns that pandas makes by hand."""

import numpy as np
import pandas as pd
import pytest

from formulacv import (
    FormulaCVError,
    boot,
    coef,
    ivreg,
    lm,
    model_matrix,
    predict,
    tsboot,
    update,
)
from formulacv.calendars import ticks_of

RNG = np.random.default_rng(1)
SERIES = pd.DataFrame({"y": RNG.normal(size=40).cumsum(), "x": RNG.uniform(1, 2, 40)})
SERIES["g"] = RNG.choice(list("ab"), 40)
DATED = SERIES.assign(date=pd.date_range("2000", periods=40, freq="QS"))
PANEL = SERIES.assign(firm=np.repeat(list("pqrs"), 10), year=np.tile(np.arange(2001, 2011), 4))
x = SERIES.x


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("L(x)", [x.shift()]),
        ("lag(x, n = 2)", [x.shift(2)]),
        ("L(x, 0:2)", [x, x.shift(), x.shift(2)]),
        ("L(x, [1, 4])", [x.shift(), x.shift(4)]),
        ("L(x, -1)", [x.shift(-1)]),
        ("lead(x, 2)", [x.shift(-2)]),
        ("d(log(x))", [np.log(x).diff()]),
        ("diff(x, 4)", [x.diff(4)]),
        ("diff(x, differences = 2)", [x.diff().diff()]),
        ("L(d(x), 2)", [x.diff().shift(2)]),
        ("I(L(x)^2 / diff(range(x)))", [x.shift() ** 2 / np.ptp(x)]),
        ("L(g)", [(SERIES.g == "b").astype(float).shift()]),
        ("L(x > 1.5)", [(x > 1.5).astype(float).shift()]),
    ],
)
def test_a_term_is_its_shifted_column(term, columns):
    wanted, found = pd.concat(columns, axis=1).dropna(), model_matrix(f"~{term}", SERIES)
    assert found.index.equals(wanted.index)
    np.testing.assert_allclose(found.iloc[:, 1:], wanted)


def test_several_lags_are_named_as_in_dynlm_and_plm():
    assert list(coef(lm("d(y) ~ L(x, 0:1)", SERIES)).index[1:]) == ["L(x, 0:1)0", "L(x, 0:1)1"]


def test_lags_are_taken_before_the_subset_and_reach_every_part():
    made = SERIES.assign(y1=SERIES.y.shift(), y2=SERIES.y.shift(2), x1=x.shift())
    options = {"subset": "x > 1.2"}
    ours = ivreg("y ~ L(y) | L(y, 2)", SERIES, weights="L(x)", offset="L(x)", **options)
    theirs = ivreg("y ~ y1 | y2", made, weights="x1", offset="x1", **options)
    np.testing.assert_allclose(coef(ours), coef(theirs))


def test_new_data_has_lags_of_its_own():
    fit = lm("y ~ L(d(y)) + x", SERIES)
    later = predict(fit, SERIES.tail(5))
    assert later.head(2).isna().all()
    np.testing.assert_allclose(later.tail(3), predict(fit).tail(3))
    np.testing.assert_allclose(
        coef(update(fit, data=SERIES.head(30))), coef(lm(fit.formula, SERIES.head(30)))
    )


@pytest.mark.parametrize("keys", [["firm", "year"], ["year", "firm"]])
def test_a_panel_lags_within_units_whatever_the_order_and_a_skipped_year_is_missing(keys):
    data = PANEL.drop(index=[4, 15]).sample(frac=1, random_state=0)
    earlier = data.assign(year=data.year + 1, before=data.x)[["firm", "year", "before"]]
    wanted = data.merge(earlier, how="left").set_index(keys).before.dropna()
    fit = lm("y ~ L(x)", data.set_index(keys))
    assert len(wanted) == 32 and fit.frame.index.equals(wanted.index)
    np.testing.assert_array_equal(fit.frame.matrix[:, 1], wanted)
    np.testing.assert_allclose(predict(fit, data).dropna(), predict(fit))


@pytest.mark.parametrize("time", ["period", "month", "step"])
def test_a_time_may_come_before_the_unit(time):
    swapped = (
        PANEL.assign(year=PANEL.year - 2000).set_index(["year", "firm"]).rename_axis([time, "id"])
    )
    np.testing.assert_allclose(
        *(coef(lm("y ~ L(y)", d)) for d in (swapped, PANEL.set_index(["firm", "year"])))
    )


def test_new_data_keeps_the_fits_period():
    data = PANEL.set_index(["firm", "year"])
    assert predict(lm("y ~ L(y)", data), data.query("year in (2001, 2010)")).isna().all()


def test_an_index_of_year_and_quarter_is_one_series():
    data = SERIES.assign(year=np.arange(40) // 4, quarter=np.arange(40) % 4)
    data = data.assign(yr=data.year + 1990, t=data.quarter + 1)
    unnamed = data.set_index(["yr", "t"]).rename_axis([None, None])
    for table in data, unnamed, *map(data.set_index, (["year", "quarter"], ["yr", "t"])):
        np.testing.assert_allclose(coef(lm("y ~ L(y)", table)), coef(lm("y ~ L(y)", SERIES)))


@pytest.mark.parametrize(
    "times",
    [
        [1980, 1985, 1995],
        [1990.75, 1991.0, 1991.5],
        ["1990", "1991", "1993"],
        ["9", "10", "12"],
        [199012, 199101, 199103],
        [19901231, 19910131, 19910329],
        ["2000-1", "2000-2", "2001-2"],
        pd.to_datetime(["1990-01-01", "1990-02-15", "1990-05-16"]),
        ["1990Q4", "1991Q1", "1991Q3"],
        ["1990-12", "1991-01", "1991-03"],
        pd.to_datetime(["1990-01-31", "1990-02-28", "1990-04-30"]),
        pd.to_datetime(["1990-01-01", "1990-01-08", "1990-01-22"]),
        pd.PeriodIndex(["1990Q4", "1991Q1", "1991Q3"], freq="Q"),
    ],
)
def test_a_period_that_no_unit_has_still_counts(times):
    assert ticks_of(pd.Series(times)).tolist() == [0, 1, 3]


def test_trading_days_are_consecutive():
    days = pd.Series(pd.bdate_range("2020-01-01", periods=9))
    assert ticks_of(days).tolist() == list(range(9))


def test_the_users_own_function_of_the_same_name_comes_first():
    def d(values):
        return values * 2

    np.testing.assert_allclose(model_matrix("~d(x)", SERIES).iloc[:, 1], 2 * x)


def test_a_resampled_series_can_be_lagged_but_resampled_rows_cannot():
    def slope(data):
        return coef(lm("y ~ L(y)", data)).iloc[1]

    dated, plain = (tsboot(data, slope, 3, l=8, seed=1).t for data in (DATED, SERIES))
    np.testing.assert_array_equal(dated, plain)
    for statistic in slope, lambda data, i: slope(data.iloc[i]):
        with pytest.raises(FormulaCVError, match="resampled one by one"):
            boot(SERIES, statistic, 3)
    assert not boot(SERIES, lambda data, i: coef(lm("y ~ L(y)", data, subset=i)), 3).failed


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ L(y)", DATED[::-1], "not in the order of 'date'"),
        ("y ~ L(y)", PANEL, "set_index"),
        ("y ~ L(y)", PANEL.sort_values("year"), "a row for each firm and year"),
        ("y ~ L(y)", PANEL.assign(year=1).set_index(["firm", "year"]), "more than one row"),
        ("y ~ L(y)", PANEL.sort_values("year").set_index("firm"), "for each firm and year"),
        ("y ~ L(y)", PANEL.rename(columns={"year": "s"}), "for each firm and period"),
        ("y ~ L(y)", PANEL.sort_values("year").rename(columns={"firm": "who"}), "each who and"),
        ("y ~ lag(y, -1)", SERIES, "past in dynlm"),
        ("y ~ L(y, range(1, 5))", SERIES, "Write 1:4"),
        ("y ~ L(y, 1.5)", SERIES, "whole numbers"),
        ("y ~ L(y, x)", SERIES, "whole numbers"),
        ("y ~ L(scale(x))", SERIES, r"scale\(L\(x\)\)"),
        ("y ~ L(y, 40)", SERIES, "no rows are left"),
        ("y ~ f(y)", SERIES, "no function named 'f'"),
    ],
)
def test_a_doubtful_lag_is_refused(formula, data, message):
    with pytest.raises(FormulaCVError, match=message):
        lm(formula, data)
