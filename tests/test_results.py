import numpy as np
import pandas as pd
import pytest

from formulacv.results import Table, format_column, format_number, labels


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (19.249843, "19.2498"),
        (1234567.8, "1234568"),
        (1.5e-9, "1.5e-09"),
        (np.nan, "NaN"),
        (3, "3"),
    ],
)
def test_a_number_has_six_figures(value, text):
    assert format_number(value) == text


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([39.93586, -0.157845], ["39.9359", "-0.1578"]),
        ([-10.651331, 0.00549892], ["-10.651331", "0.005499"]),
        ([2.0, np.nan], ["2", "NaN"]),
        ([1e5, 1e-9], ["1.000e+05", "1.000e-09"]),
    ],
)
def test_a_column_lines_up_and_keeps_its_smallest_value_readable(values, texts):
    assert format_column(pd.Series(values)) == texts


def test_long_cells_are_not_cut_short():
    table = Table(pd.DataFrame({"term": ["x" * 80]}))
    assert "x" * 80 in table.text() and "x" * 80 in table.html()


def test_naming_one_index_of_labels_leaves_the_next_alone():
    labels(["a", "b"]).name = "changed"
    assert labels(["a", "b"]).name is None
