"""The quick ways to read data and to summarise give what the general ones do."""

import pickle

import numpy as np
import pandas as pd
import pytest

from formulacv import ArgumentError, DataError, bgtest, coef, lm, summary, update


@pytest.fixture
def columns():
    draw = np.random.default_rng(1)
    return {
        "y": draw.normal(size=30),
        "x": draw.normal(size=30),
        "g": np.arange(30, dtype="u1") % 5,
    }


@pytest.mark.parametrize("holder", [dict, pd.DataFrame])
def test_small_data_fits_as_a_wide_frame_does(columns, holder):
    columns["x"][3] = np.nan
    wide = pd.DataFrame(columns).assign(a=0, b=0)
    fit, expected = lm("y ~ .", holder(columns)), lm("y ~ x + g", wide)
    pd.testing.assert_frame_equal(
        summary(fit, cluster="g").coefficients, summary(expected, cluster="g").coefficients
    )
    pd.testing.assert_frame_equal(fit.data, expected.data[list(columns)])


@pytest.mark.parametrize("holder", [dict, pd.DataFrame])
def test_later_edits_do_not_reach_a_fit(columns, holder):
    data = holder(columns)
    fit, expected = lm("y ~ x", data), coef(lm("y ~ x + g", data))
    if holder is dict:
        data["g"][:9] = data["x"][:9] = 0
    else:
        data.iloc[:9] = 0
    pd.testing.assert_series_equal(coef(update(fit, ". ~ . + g")), expected)


def test_a_dict_takes_the_labels_of_its_weights(columns):
    fit = lm("y ~ x", columns, weights=pd.Series(1.0, range(100, 130)))
    assert fit.data.index.tolist() == fit.residuals().index.tolist() == list(range(100, 130))


def test_small_data_is_still_checked(columns):
    with pytest.raises(ArgumentError, match="one length"):
        lm("y ~ x", columns | {"g": np.ones(3)})
    with pytest.raises(DataError, match="2 columns named 'x'"):
        lm("y ~ x", pd.DataFrame(columns).set_axis(["y", "x", "x"], axis=1))
    with pytest.raises(DataError, match="order of 'Year'"):
        bgtest(lm("y ~ x", columns | {"Year": 2000 - np.arange(30)}))


def test_a_summary_survives_edits_to_its_tables_and_pickling(columns):
    fit = lm("y ~ x", columns)
    result, expected = summary(fit), repr(summary(fit))
    table, residuals = result.coefficients, fit.residuals()
    table.iloc[:] = residuals.iloc[:] = 0
    table.index.name = table.columns.name = "edited"
    assert repr(result) == repr(pickle.loads(pickle.dumps(result))) == expected


def test_a_pickled_summary_has_its_figures_but_not_the_data(columns):
    fit = lm("y ~ x", columns | {"unused_column": np.ones(30)})
    pickled = pickle.dumps(summary(fit))
    assert b"unused_column" not in pickled
    assert pickle.loads(pickled).aic == fit.AIC()
    with pytest.raises(AttributeError):
        summary(fit).r_squared = 1
