"""Wide terms take their own way through Patsy, and many columns their own way to the folds."""

import numpy as np
import pandas as pd
import pytest

from formulacv import model_frame, plsr, regsubsets, screen
from formulacv.core.plans import Partition
from formulacv.validation.held_out import predict_held_out


def numbers(n, p):
    values = np.random.default_rng(n).normal(size=(n, p + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{k}" for k in range(p))])


@pytest.mark.parametrize(("n", "p"), [(80, 1700), (2500, 70)])
def test_wide_terms_among_narrow_ones(n, p):
    data = numbers(n, p)
    x = data.to_numpy()[:, 1:].copy()
    data.insert(41, "g", pd.Categorical(np.arange(n) % 40))
    data.loc[3, "x50"] = np.nan
    dummies = np.eye(40)[np.arange(n) % 40, 1:]
    expected = np.column_stack([np.ones(n), x[:, :40], dummies, x[:, 40:], x[:, 0] * x[:, 1]])
    frame = model_frame("y ~ . + x0:x1", data)
    np.testing.assert_array_equal(frame.matrix, np.delete(expected, 3, axis=0))
    np.testing.assert_array_equal(frame.new_rows(data.tail(5))[0].matrix, expected[-5:])
    alone, general = (model_frame(text, data) for text in ("y ~ .", "y ~ . + 1"))
    assert alone.design.names == general.design.names
    np.testing.assert_array_equal(alone.matrix, general.matrix)


def test_screening_ranks_ties_constants_and_far_off_columns():
    data = numbers(60, 2000)
    data["x7"] = data["x1500"] = data["x1900"] = 1e6 + data.y + data.x0 / 9
    data["x3"] = 0.1
    assert screen("y ~ .", data, keep=2).selected == ["x7", "x1500"]
    found = screen("y ~ .", data, keep=20).correlations
    expected = data.drop(columns=["y", "x3"]).corrwith(data.y).sort_values(key=abs).tail(20)
    np.testing.assert_allclose(found, expected[found.index], rtol=1e-9)


@pytest.mark.parametrize("change", ["none", "far off", "in one fold", "wild response"])
@pytest.mark.parametrize("fitter", [plsr, regsubsets])
def test_raw_cross_products_are_used_only_where_they_are_exact(fitter, change):
    data = numbers(200, 5)
    if change == "far off":
        data["x1"] += 1e6
    elif change != "none":
        data.loc[0, "x1" if change == "in one fold" else "y"] = 1e9
    fit, plan = fitter("y ~ .", data), Partition(np.arange(200) % 5)
    quick, plain = (predict_held_out(fit, plan, shortcuts=on) for on in (True, False))
    assert quick.method.startswith("fold cross-products")
    np.testing.assert_allclose(quick.outputs, plain.outputs, rtol=1e-7, atol=1e-8)
