"""Whatever a term learns, it learns from the training rows, and keeps for new ones."""

import numpy as np
import pandas as pd
import pytest

from formulacv import DataError, cv, lm, load_data, model_matrix
from formulacv.formula.building import model_frame
from formulacv.formula.transforms import Stability

AUTO = load_data("Auto")
TRAIN, TEST = np.arange(0, 392, 2), np.arange(1, 392, 2)


def held_out_matrix(term):
    whole = model_frame(f"mpg ~ 0 + {term}", AUTO)
    return whole.relearn(TRAIN).held_out(whole, TEST).matrix


@pytest.mark.parametrize(
    ("summary", "by_hand"),
    [
        ("mean(weight)", np.mean),
        ("np.mean(weight)", np.mean),
        ("weight.mean()", np.mean),
        ("median(weight)", np.median),
        ("sd(weight)", lambda x: x.std(ddof=1)),
        ("min(weight)", np.min),
        ("weight.max()", np.max),
        ("quantile(weight, 0.3)", lambda x: np.quantile(x, 0.3)),
        ("diff(range(weight))", np.ptp),
        ("length(weight)", len),
    ],
)
def test_a_summary_is_that_of_the_training_rows(summary, by_hand):
    weight = AUTO.weight.to_numpy()
    got = held_out_matrix(f"I(weight - {summary})")
    np.testing.assert_allclose(got[:, 0], weight[TEST] - by_hand(weight[TRAIN]))


@pytest.mark.parametrize(
    "term",
    [
        *("poly(weight, 3)", "ns(weight, 4)", "bs(weight, 5)", "cr(weight, 4)", "cut(weight, 4)"),
        *("I(scale(weight)^2)", "cbind(year, poly(weight, 2))", "interaction(origin, year > 75)"),
    ],
)
def test_a_fold_equals_a_fit_to_its_rows_alone(term):
    alone = lm(f"mpg ~ 0 + {term}", AUTO.iloc[TRAIN])
    np.testing.assert_allclose(held_out_matrix(term), model_matrix(alone, AUTO.iloc[TEST]))


@pytest.mark.parametrize(
    ("right", "stability"),
    [
        ("log(weight) * factor(origin)", Stability.FIXED),
        ("poly(weight, 2, raw = TRUE) + cut(year, c(0, 75, 99))", Stability.FIXED),
        ("poly(weight, 2) * factor(origin) + scale(year)", Stability.SAME_SPAN),
        ("0 + center(weight)", Stability.LEARNED),
        ("scale(weight):year", Stability.LEARNED),
        ("I(scale(weight)^2)", Stability.LEARNED),
        ("ns(weight, 3)", Stability.LEARNED),
        ("year + offset(scale(weight))", Stability.LEARNED),
    ],
)
def test_stability(right, stability):
    assert model_frame(f"mpg ~ {right}", AUTO).stability is stability


def test_the_end_intervals_of_a_learned_cut_take_any_value():
    fit = lm("mpg ~ cut(weight, 3)", AUTO)
    far = fit.predict({"weight": [0, 1e6]})
    np.testing.assert_array_equal(far, fit.predict({"weight": [1700, 5000]}))


def test_given_breaks_leave_a_value_beyond_them_missing():
    fit = lm("mpg ~ cut(weight, c(1000, 3000, 6000))", AUTO)
    assert fit.predict({"weight": [0, 2000]}).isna().tolist() == [True, False]


def test_a_subset_keeps_the_basis_of_all_rows():
    part = lm("mpg ~ poly(weight, 2)", AUTO, subset=TRAIN)
    whole = model_matrix("~ poly(weight, 2)", AUTO)
    pd.testing.assert_frame_equal(model_matrix(part), whole.iloc[TRAIN], check_index_type=False)


def test_the_response_is_one_target_in_every_fold():
    whole = model_frame("I(mpg > median(mpg)) ~ ns(weight, 2)", AUTO)
    early = np.arange(100)
    wanted = (AUTO.mpg > AUTO.mpg.median())[early]
    np.testing.assert_array_equal(whole.relearn(early).response.values, wanted)


def test_a_level_absent_from_training_is_an_error():
    with pytest.raises(DataError, match="level '9' of factor.origin. is not in the data"):
        lm("mpg ~ factor(origin)", AUTO).predict({"origin": [9]})
    with pytest.raises(DataError, match="missing from a training fold"):
        cv(lm("mpg ~ name", AUTO), seed=1)


def test_a_removed_column_is_ignored():
    data = AUTO[["mpg", "weight", "name"]].assign(name=lambda d: d.name.where(d.index > 9))
    fit = lm("mpg ~ . - name", data)
    assert fit.nobs == 392
    assert fit.predict({"weight": [3000]}).notna().all()
