import pickle

import numpy as np
import pandas as pd
import pytest

from formulacv import FormulaCVError, coef, cv, glm, lm, load_data, predict, screen, summary

Boston, Default = load_data("Boston"), load_data("Default")


def test_screening_inside_the_folds_is_honest():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(100, 5000))).add_prefix("x").assign(y=rng.normal(size=100))
    fit = screen("y ~ .", data, keep=10)
    assert cv(fit, 5).error >= data.y.var()
    assert cv(lm("y ~ " + " + ".join(fit.selected), data), 5).error < 0.7 * data.y.var()


def test_it_is_the_plain_fit_on_the_most_correlated_columns():
    fit, plain = (
        screen("medv ~ .", Boston.assign(one=1), keep=3),
        lm("medv ~ rm + ptratio + lstat", Boston),
    )
    pd.testing.assert_series_equal(
        fit.correlations, Boston.corr().medv[fit.selected], check_names=False
    )
    pd.testing.assert_series_equal(coef(fit), coef(plain))
    pd.testing.assert_frame_equal(summary(fit).coefficients, summary(plain).coefficients)
    restored = pickle.loads(pickle.dumps(fit))
    np.testing.assert_allclose(predict(restored, Boston.assign(one=1)), predict(plain, Boston))


def test_a_binomial_response():
    fit = screen("default ~ .", Default, keep=1, family="binomial")
    plain = glm("default ~ balance", Default, "binomial")
    assert cv(fit, 3, seed=1).error == pytest.approx(cv(plain, 3, seed=1).error)


def test_the_inner_fit_cannot_be_cross_validated():
    with pytest.raises(FormulaCVError, match="would leak"):
        cv(screen("medv ~ .", Boston, keep=3).fit)
    with pytest.raises(FormulaCVError, match="no formula to refit"):
        screen("medv ~ .", Boston, keep=3).fit.update()
