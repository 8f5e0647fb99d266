"""Columns and arguments mean what a student would take them to mean, or are refused."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from formulacv import (
    AIC,
    BIC,
    FormulaCVError,
    anova,
    boot,
    coef,
    cv,
    cv_glm,
    empinf,
    fitted,
    glm,
    glmnet,
    lm,
    load_data,
    model_matrix,
    plot,
    predict,
    residuals,
    screen,
    step,
    summary,
    update,
    vcov,
)

Auto = load_data("Auto")
FIT = lm("mpg ~ weight", Auto)
DUMMIES = lm("mpg ~ factor(origin)", Auto).coef().to_numpy()
ORIGINS = ["US", "Europe", "Japan"]
ORIGIN = np.array(ORIGINS)[Auto.origin - 1]


def from_stata(column, labels):
    file = io.BytesIO()
    Auto[["mpg", column]].to_stata(file, write_index=False, value_labels={column: labels})
    return pd.read_stata(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "origin",
    [
        from_stata("origin", dict(enumerate(ORIGINS, 1))).origin,
        pd.cut(Auto.origin, 3),
        pl.Series(ORIGIN, dtype=pl.Enum(ORIGINS)),
        pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(Auto.origin - 1, ORIGINS)),
        pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(Auto.origin - 1, [7, 5, 6])),
    ],
)
def test_declared_levels_get_dummies_in_their_order(origin):
    for term in ("origin", "factor(origin)"):
        np.testing.assert_allclose(
            coef(lm(f"mpg ~ {term}", {"mpg": Auto.mpg, "origin": origin})), DUMMIES
        )


def test_ordered_gives_polynomials_and_an_ordered_column_still_compares():
    data = from_stata("origin", dict(enumerate(ORIGINS, 1)))
    assert list(model_matrix("~ ordered(origin)", data))[1:] == [
        "ordered(origin).L",
        "ordered(origin).Q",
    ]
    assert model_matrix("~ I(origin > 'US')", data).iloc[:, 1].sum() == (Auto.origin > 1).sum()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("kind.astype(int)", "cylinders"),
        ("kind.astype('float64')", "cylinders"),
        ("I(year - sum(year, 1e6))", "I(year - sum(year) - 1e6)"),
        ("cut(year, c(range(year, 0), 75))", "cut(year, c(0, 75, 82))"),
        ("I(year - np.max(year, 0) + year.sum(0))", "I(year - max(year) + sum(year))"),
        ("C(origin, contr.sum(3))", "C(origin, contr.sum)"),
        ("C(origin, contr.treatment(3, base = 2))", "relevel(factor(origin), ref = '2')"),
        ("I(fitted(FIT)^2) + resid(FIT)", "I(f^2) + e"),
    ],
)
def test_two_spellings_give_one_matrix(written, meant):
    data = Auto.assign(kind=Auto.cylinders.astype("category"), f=fitted(FIT), e=residuals(FIT))
    np.testing.assert_allclose(model_matrix(f"~ {written}", data), model_matrix(f"~ {meant}", data))


def test_the_residuals_of_a_fit_with_gaps_line_up():
    Hitters = load_data("Hitters")
    fit = lm("Salary ~ Hits", Hitters)
    want = lm("e^2 ~ Hits", Hitters.assign(e=residuals(fit)))
    np.testing.assert_allclose(coef(lm("resid(fit)^2 ~ Hits", Hitters)), coef(want))


def test_subset_weights_and_offset_may_be_text_and_then_follow_to_other_data():
    least = 75  # noqa: F841
    fit = lm("mpg ~ weight", Auto, "year > least & origin != 2", "1/weight", "log(year)")
    kept = Auto.query("year > 75 and origin != 2")
    want = lm("mpg ~ weight + offset(log(year))", kept, weights=1 / kept.weight)
    other = Auto.sort_values("mpg", ignore_index=True)
    np.testing.assert_allclose(update(fit, data=other).predict(Auto), want.predict(Auto))


@pytest.mark.parametrize(
    "flags", [1 * (Auto.origin == 1), 1.0 * (Auto.origin == 1).to_numpy(), "us"]
)
def test_zeros_and_ones_are_a_mask(flags):
    assert lm("mpg ~ weight", Auto.assign(us=1 * (Auto.origin == 1)), subset=flags).nobs == 245


def test_polars_times_keep_their_clock_and_unused_columns_do_not_matter():
    times = pl.Series([datetime.datetime(2020, 1, 1, hour) for hour in (1, 12, 23)])
    data = pl.DataFrame({"t": times.dt.replace_time_zone("Asia/Tokyo"), "s": [{"a": 1}] * 3})
    data = data.with_columns(a=pl.Series([[1, 2]] * 3, dtype=pl.Array(pl.Int64, 2)))
    if hasattr(pl, "Int128"):
        data = data.with_columns(i=pl.Series([1, 2, 3], dtype=pl.Int128))
    np.testing.assert_allclose(model_matrix("~ t", data).t % 1 * 24, [1, 12, 23])


def test_a_masked_matrix_has_missing_values():
    x = np.ma.masked_greater(Auto[["weight", "year"]].to_numpy(), 4000)
    assert lm("mpg ~ x", Auto).nobs == glmnet(x, Auto.mpg).nobs == (Auto.weight <= 4000).sum()


def test_new_rows_may_spell_a_numbered_level_as_text():
    fit = lm("mpg ~ factor(origin)", Auto)
    assert predict(fit, {"origin": ["2", "3"]}).equals(predict(fit, {"origin": [2, 3]}))


def test_printouts_say_what_they_leave_out():
    for fit in (step(lm("mpg ~ weight + year", Auto)), screen("mpg ~ weight + year", Auto, 1)):
        assert "p-values are too small" in str(summary(fit))
    table = anova(glm("mpg ~ weight", Auto), test=False)
    assert list(table.table) == ["Df", "Deviance", "Resid. Df", "Resid. Dev"]
    assert "Significance" not in str(table)


def test_a_covariance_of_your_own_reaches_summary_confint_and_predict():
    robust = vcov(FIT, type="HC1")
    for given in (robust, robust.iloc[::-1, ::-1], robust.to_numpy(), lambda fit: vcov(fit, "HC1")):
        np.testing.assert_allclose(summary(FIT, vcov=given).coef(), summary(FIT, "HC1").coef())
        np.testing.assert_allclose(FIT.confint(vcov=given), FIT.confint(type="HC1"))
    row = np.array([1, 2500])
    se = predict(FIT, {"weight": [2500]}, se_fit=True, vcov=robust).se_fit
    np.testing.assert_allclose(se, np.sqrt(row @ robust @ row))


def test_plot_of_two_vectors_is_a_scatter():
    ax = plot(Auto.weight, Auto.mpg)
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.lines[0].get_xdata())) == (
        "weight",
        "mpg",
        392,
    )


def periods(style):
    return {"y": np.arange(12.0), "t": [style.format(57 + k // 4, k % 4 + 1) for k in range(12)]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lm("mpg ~ year", from_stata("year", {82: "82 or later"})), "'82 or later'"),
        (
            lambda: lm("mpg ~ I(g == 1)", Auto.assign(g=ORIGIN)),
            "levels are 'Europe', 'Japan', 'US'",
        ),
        (lambda: lm("mpg ~ I(factor(origin) %in% c(0, 4))", Auto), "levels are '1', '2', '3'"),
        (lambda: lm("mpg ~ weight", Auto.assign(g=ORIGIN), subset="g == 'UK'"), "levels are"),
        (lambda: lm("mpg ~ name.astype(int)", Auto), "is not a number"),
        (lambda: lm("mpg ~ I(np.max(year, 75))", Auto), "axis|one value for each row"),
        (lambda: lm("mpg ~ C(origin, contr.sum(4))", Auto), "for 4 levels"),
        *(
            (lambda s=s: lm("y ~ t", periods(s)), "dates as text")
            for s in ("19{}:0{}", "19{}Q{}", "19{}m{}")
        ),
        (
            lambda: lm("y ~ t", {"y": range(6), "t": [f"Jan-5{k}" for k in range(6)]}),
            "dates as text",
        ),
        (lambda: lm("mpg ~ weight", Auto.head(6), subset=[0, 1, 1, 0, 1, 1]), "mask"),
        (lambda: lm("mpg ~ weight", Auto, subset=np.arange(50) % 2), "50 values"),
        (lambda: lm("mpg ~ weight", Auto[5:], weights=pd.Series(np.ones(387))), "other row labels"),
        (lambda: cv(lm("mpg ~ I(fitted(FIT)^2)", Auto)), "would leak"),
        (
            lambda: cv_glm(
                Auto.assign(mpg=1, weight=2)[["mpg", "weight"]],
                lm("mpg ~ weight", Auto, weights=Auto.year),
            ),
            "weights= for other rows",
        ),
        (lambda: lm("mpg ~ s(weight, 5)", Auto), r"ns\(x, df\)"),
        (lambda: lm("mpg ~ lo(weight)", Auto), "Only gam"),
        (lambda: empinf(boot(Auto.mpg, np.mean, 3), size=1), "It takes"),
        (lambda: vcov(FIT, cluster="added"), "own copy"),
        (
            lambda: predict(lm("mpg ~ g", Auto.assign(g=[" " + g for g in ORIGIN])), {"g": ["US"]}),
            "has ' US'",
        ),
        (lambda: lm("y ~ x", pd.read_csv(io.StringIO("x   y\n1   2\n"))), r"sep=r'\\s\+'"),
        (lambda: lm("Balance ~ Own", load_data("Credit")), "first edition.*Gender"),
        (lambda: BIC(FIT, FIT), "compare"),
        (lambda: AIC(FIT, FIT, FIT), "compare"),
    ],
)
def test_what_is_unclear_is_refused_with_sound_advice(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()
