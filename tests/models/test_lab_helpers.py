"""The small calls of the regression labs: diagnostics, contrasts and terms."""

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    ArgumentError,
    ArgumentTypeError,
    contrasts,
    cooks_distance,
    deviance,
    glm,
    lm,
    load_data,
    model_matrix,
    nobs,
    predict,
    resid,
    rq,
    rstandard,
    rstudent,
)

CARSEATS = load_data("Carseats")
CARS, NEW = CARSEATS.head(40).assign(w=lambda d: d.Education / 10), CARSEATS[40:43]
FITS = {
    "lm": lm("Sales ~ Price + poly(Age, 2) + ShelveLoc * US", CARS),
    "weighted": lm("Sales ~ Price + I(2 * Price) + Urban + offset(Age / 50)", CARS, weights="w"),
    "no_intercept": lm("Sales ~ 0 + Price + ShelveLoc", CARS),
    "logit": glm("Urban ~ Price + ShelveLoc", CARS, "binomial"),
    "quasipoisson": glm("Advertising ~ Price + Age", CARS, "quasipoisson"),
    "Gamma": glm("Price ~ Age + US", CARS, "Gamma", "log", weights="w"),
}


@pytest.mark.parametrize("name", FITS)
def test_diagnostics_equal_r(name):
    fit, want = FITS[name], recorded("lab_helpers")[name]
    rows = resid(fit), rstandard(fit), rstandard(fit, "pearson"), rstudent(fit), cooks_distance(fit)
    assert_equals_r(np.column_stack(rows)[:5], want["rows"])
    assert_equals_r([nobs(fit), deviance(fit)], [want["nobs"], want["deviance"]])


@pytest.mark.parametrize("name", FITS)
def test_terms_equal_r(name):
    fit, want = FITS[name], recorded("lab_helpers")[name]
    terms, both = predict(fit, NEW, type="terms"), predict(fit, NEW, type="terms", se_fit=True)
    assert terms.columns.tolist() == want["names"] and terms.index.equals(NEW.index)
    assert both["fit"].equals(terms)
    assert_equals_r(terms, want["terms"])
    assert_equals_r(both["se_fit"], want["se"])
    assert_equals_r(terms.attrs["constant"], want["constant"])


def test_terms_add_up_and_have_intervals():
    for fit in (FITS["lm"], rq("Sales ~ Price + US", CARS, 0.37)):
        terms = predict(fit, type="terms")
        np.testing.assert_allclose(terms.sum(axis=1) + terms.attrs["constant"], predict(fit))
    table = predict(FITS["lm"], NEW, type="terms", interval="confidence", se_fit=True)
    np.testing.assert_allclose((table["upr"] - table["fit"]) / table["se_fit"], 2.0395134, 1e-6)
    assert predict(FITS["lm"], NEW.assign(Age=np.nan), type="terms").isna().all(axis=None)
    with pytest.raises(ArgumentError, match="no prediction interval"):
        predict(FITS["lm"], type="terms", interval="prediction")


def test_a_studentized_residual_is_the_t_value_of_its_rows_dummy():
    fit = lm("Sales ~ Price + own", CARS.assign(own=CARS.index == 7))
    t = fit.summary().coefficients["t value"].iloc[-1]
    assert rstudent(lm("Sales ~ Price", CARS))[7] == pytest.approx(t)
    assert np.isnan(rstudent(fit)[7])
    assert rstudent(lm("Sales ~ Price", CARS.head(3))).isna().all()


def test_contrasts_are_the_formulas_coding():
    for x in (CARS.ShelveLoc, pd.Series(["Yes", "no", "Yes"]), CARS.Price > 100):
        matrix = model_matrix("~ x", {"x": x}).iloc[:, 1:]
        labels = x.map({False: "FALSE", True: "TRUE"}) if x.dtype == bool else x
        np.testing.assert_array_equal(contrasts(x).loc[labels], matrix)
        assert ["x" + name for name in contrasts(x)] == matrix.columns.tolist()


def test_what_has_no_answer_is_refused():
    with pytest.raises(ArgumentTypeError, match="only a factor"):
        contrasts(CARS.Price)
    with pytest.raises(ArgumentError, match="x has 1"):
        contrasts(["a", "a"])
    for call in (rstudent, rstandard, cooks_distance, deviance):
        with pytest.raises(ArgumentTypeError, match=f"{call.__name__}.*does not apply"):
            call(rq("Sales ~ Price", CARS, 0.37))
