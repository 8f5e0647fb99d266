"""table and prop_table."""

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import ArgumentError, knn, lda, load_data, predict, prop_table, table

R, Auto = recorded("classifiers")["table"], load_data("Auto")
T = table(guess=list("nnyyy"), truth=list("nynyy"))


def test_cells_shares_and_levels_equal_r():
    counts = table(Auto.origin, Auto.cylinders, Auto.year > 76)
    assert_equals_r(counts, R["cells"])
    assert_equals_r(prop_table(counts, 2), R["shares"])
    assert table(["b", "A", "a", "B", "_c", "10", "9"]).levels[0].tolist() == R["order"]
    assert ", , year = True" in str(counts) and counts.to_frame().shape == (15, 2)


def test_it_indexes_and_sums_as_students_expect():
    assert T["y", "y"] == T[1, 1] == T.loc["y", "y"] == 2
    assert (
        sum(np.diag(T)) / sum(T) == T.diagonal().sum() / T.sum() == np.trace(T) / np.sum(T) == 0.6
    )
    assert list(T["y"]) == [1, 2] and list(T[:, "n"]) == [1, 1] and list(T.sum(axis=1)) == [2, 3]
    assert round(100 * T / 7, 1)["y", "y"] == 28.6 and (T + T)[0, 0] == 2
    assert table([True, False, True])["TRUE"] == table([5, 5, 1])["5"] == 2
    assert str(T).splitlines() == ["      truth", "guess  n  y", "n      1  1", "y      1  2"]


def test_missing_values_and_long_ids():
    assert list(table([1.5, None, 2, 2])) == [1, 2]
    assert list(table([1.5, None, 2, 2], useNA="ifany")) == [1, 2, 1]
    assert table(["a"], [1], useNA="always").shape == (2, 2)
    assert table([2**60, 2**60 + 1]).shape == (2,)


def test_predicted_classes_keep_every_level_in_its_order():
    size = pd.Categorical(np.where(Auto.weight > 3000, "large", "small"), ["small", "large"])
    data = Auto.assign(size=size)
    x = data[["mpg"]]
    for guess in (
        predict(lda("size ~ mpg", data, prior=[1, 0])),
        knn(x, x, size, 392),
        knn(x, x, size, 392, prob=True)["class"],
        knn(x.to_numpy(), x.to_numpy(), size, 392),
    ):
        assert list(table(guess, size)) == [*table(size), 0, 0]
    assert table(predict(lda("size ~ mpg", data)) == "small").levels[0].tolist() == [False, True]


def test_users_text_stays_text():
    assert "<b>" not in table(["<b>"], ["<b>"], dnn=["<b>", "<b>"])._repr_html_()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: table(Auto.origin, Auto.year[::-1]), "in another order"),
        (lambda: table([1, 2], [1]), "has 1 values, but the first vector has 2"),
        (lambda: table(*[range(300)] * 3), "27,000,000 cells"),
        (lambda: T["maybe"], "not a level"),
        (lambda: T + table([0, 1], [0, 1]), "different levels"),
        (lambda: prop_table(T, 0), "1 for rows"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(ArgumentError, match=words):
        call()
