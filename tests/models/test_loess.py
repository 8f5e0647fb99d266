import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    MissingExtraError,
    cv,
    fitted,
    gam,
    lm,
    load_data,
    loess,
    plot,
    predict,
    update,
)
from formulacv.models.smooth import local

pytest.importorskip("skmisc")

CARS = load_data("Auto").assign(w=lambda d: d.cylinders / 4)
NEW = CARS.iloc[[0, 49, 199]].assign(horsepower=[90.5, 140, 200], weight=[2000, 3000, 4000])
BEYOND = NEW.assign(horsepower=[20, 140, 300]).iloc[[0, 2]]


@pytest.mark.parametrize("want", recorded("smoothing")["local"], ids=lambda w: str(w["job"]))
def test_it_equals_r(want):
    fit = loess(data=CARS, **want["job"])
    assert_equals_r([fit.enp, fit.s, fit.trace_hat, fit.df_residual], want["figures"])
    assert_equals_r(fitted(fit)[:3], want["fitted"])
    assert_equals_r(predict(fit, NEW, se_fit=True), want["predicted"])
    # A robust fit's weights come from its own surface, and so differ from the direct fit's.
    if want["job"].get("family") != "symmetric" or "surface" in want["job"]:
        assert_equals_r(predict(fit, BEYOND), want["beyond"])


def test_held_out_rows_beyond_the_range_get_the_local_fit():
    exact = CARS.assign(mpg=(CARS.weight / 1000) ** 2)
    fold = pd.qcut(CARS.weight, 3, labels=False)
    np.testing.assert_allclose(cv(loess("mpg ~ weight", exact), folds=fold).predictions, exact.mpg)
    additive = cv(gam("I(weight / 9 - year) ~ lo(weight) + year", CARS), folds=fold)
    assert additive.error < 1e-15


def test_an_interaction_names_its_variables_as_in_r():
    crossed, added = (loess(f"mpg ~ horsepower {sign} weight", CARS) for sign in "*+")
    pd.testing.assert_frame_equal(*(predict(each, NEW, se_fit=True) for each in (crossed, added)))


def test_several_spans_are_candidates_from_the_widest():
    errors = cv(loess("mpg ~ weight", CARS, span=[0.2, 1, 0.5]), 4, seed=1).error
    assert errors.index.tolist() == [1, 0.5, 0.2]
    assert errors[0.5] == cv(update(loess("mpg ~ weight", CARS), span=0.5), 4, seed=1).error
    assert gam("mpg ~ lo(weight, span = c(0.3, 0.6))", CARS).candidates.tolist() == [0.6, 0.3]


def test_lo_in_two_variables_finds_their_interaction():
    data = CARS.assign(y=(CARS.year - 76) * (CARS.acceleration - 15))
    fit = gam("y ~ lo(year, acceleration, span = 0.2)", data)
    assert fit.deviance < 0.1 * lm("y ~ year + acceleration", data).deviance
    again = pickle.loads(pickle.dumps(fit))
    np.testing.assert_allclose(
        predict(again, data, se_fit=True), predict(fit, se_fit=True), atol=1e-9
    )
    assert plot(fit)[0].get_ylabel() == "acceleration"


def test_many_rows_get_the_direct_fits_errors(monkeypatch):
    monkeypatch.setattr(local, "_MOST_ROWS_FOR_ERRORS", 100)
    fit, direct = (loess("mpg ~ weight", CARS, surface=each) for each in ("interpolate", "direct"))
    got, want = (predict(f, NEW, se_fit=True).se_fit / f.s for f in (fit, direct))
    np.testing.assert_allclose(got, want)


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "skmisc.loess", None)
    with pytest.raises(MissingExtraError, match="pip install scikit-misc"):
        loess("mpg ~ weight", CARS)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("mpg ~ weight", {"span": 2}, "span is at most 1"),
        ("mpg ~ weight", {"span": 0.005}, "Raise the span"),
        ("mpg ~ origin", {"span": 0.3}, "too few distinct values"),
        ("mpg ~ weight", {"family": "binomial"}, "Use gam"),
        ("mpg ~ weight", {"family": "symmetric", "weights": "w"}, "no weights"),
        ("mpg ~ weight + weight:year", {}, "joined by"),
        ("mpg ~ weight + year", {"subset": "year == 70"}, "year is constant"),
    ],
)
def test_bad_input_is_refused(formula, options, message):
    with pytest.raises(FormulaCVError, match=message):
        loess(formula, CARS, **options)
