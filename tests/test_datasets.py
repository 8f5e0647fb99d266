import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import FormulaCVError, load_data
from formulacv.datasets import NAMES


@pytest.mark.parametrize("name", [name for name in NAMES if name != "Credit"])
def test_values_and_level_order_equal_r(name):
    data, want = load_data(name), recorded("datasets")[name]
    assert data.index.equals(pd.RangeIndex(want["rows"]))
    for column, checksum in want["sums"].items():
        values = data[column].cat.codes + 1.0 if data[column].dtype == "category" else data[column]
        assert_equals_r((values * np.arange(1.0, len(data) + 1)).sum(), checksum, rtol=1e-11)


def test_credit_levels_have_no_stray_spaces():
    assert list(load_data("Credit").Gender.cat.categories) == ["Female", "Male"]


def test_unknown_name_offers_the_nearest():
    with pytest.raises(FormulaCVError, match="Did you mean 'Auto'"):
        load_data("auto")
