import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import FormulaCVError, knn, load_data, table
from formulacv.datasets import NAMES

# ISLR2's Credit has other columns, and the recording script's R packages lack the others.
NOT_RECORDED = ("Credit", "Card", "Mroz", "USMacro", "WagePanel")


@pytest.mark.parametrize("name", [name for name in NAMES if name not in NOT_RECORDED])
def test_values_and_level_order_equal_r(name):
    data, want = load_data(name), recorded("datasets")[name]
    assert data.index.equals(pd.RangeIndex(want["rows"]))
    for column, checksum in want["sums"].items():
        values = data[column].cat.codes + 1.0 if data[column].dtype == "category" else data[column]
        assert_equals_r((values * np.arange(1.0, len(data) + 1)).sum(), checksum, rtol=1e-11)


@pytest.mark.parametrize(
    ("name", "shape", "complete_rows"),
    [
        ("BrainCancer", (88, 8), 87),
        ("Card", (3010, 34), 1600),
        ("Mroz", (753, 22), 428),
        ("USMacro", (203, 14), 203),
        ("WagePanel", (4360, 12), 4360),
    ],
)
def test_sizes_and_gaps(name, shape, complete_rows):
    data = load_data(name)
    assert (data.shape, len(data.dropna())) == (shape, complete_rows)


def test_values_that_the_source_truncated_are_whole():
    card, mroz = load_data("Card"), load_data("Mroz")
    assert card.id.is_unique and card.weight.max() > 1e6
    earnings = (mroz.wage * mroz.hours).fillna(0)
    np.testing.assert_allclose(mroz.nwifeinc, (mroz.faminc - earnings) / 1000, atol=1e-4)
    assert mroz.huswage[545] == 10.6592


def test_the_last_bit_is_r_s_so_that_neighbours_tie_as_there():
    early, late = (part for _, part in load_data("Weekly").groupby(load_data("Weekly").Year > 2008))
    guess = knn(early.Lag2, late.Lag2, early.Direction, seed=1)
    assert list(table(guess, late.Direction)) == recorded("classifiers")["weekly"]


def test_credit_levels_have_no_stray_spaces():
    assert list(load_data("Credit").Gender.cat.categories) == ["Female", "Male"]


def test_unknown_name_offers_the_nearest():
    with pytest.raises(FormulaCVError, match="Did you mean 'Auto'"):
        load_data("auto")
