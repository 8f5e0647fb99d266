"""Data as people bring it: the clean frame's answer, or an error with the remedy."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import formulacv as f
from formulacv import (
    DataError,
    FormulaCVError,
    FormulaCVWarning,
    boot,
    cv,
    glmnet,
    lm,
    load_data,
    pcr,
    regsubsets,
)

_rng = np.random.default_rng(1)
CLEAN = pd.DataFrame(
    {
        "x": _rng.integers(0, 400, 40) / 8,
        "k": _rng.integers(1, 9, 40),
        "g": _rng.choice(["no", "Yes", "maybe"], 40).astype(object),
        "b": _rng.random(40) < 0.5,
        "day": pd.to_datetime("2020-01-01") + pd.to_timedelta(_rng.integers(0, 90, 40), "D"),
    }
).assign(y=lambda d: np.round(8 * (d.x / 10 + d.b + _rng.normal(size=40))) / 8)
MODEL = "y ~ x + k + g + b + day"


def with_empty_rows(data):
    return data.set_axis(range(0, 80, 2)).reindex(range(80))


FORMS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda d: d.astype(object),
    "narrow": lambda d: d.astype({"x": "float32", "y": "float32", "k": "uint8"}),
    "categorical": lambda d: d.astype({"g": pd.CategoricalDtype(["maybe", "gone", "no", "Yes"])}),
    "decimals and dates": lambda d: d.assign(x=d.x.map(Decimal), day=d.day.dt.date),
    "time zone": lambda d: d.assign(day=d.day.dt.tz_localize("Asia/Tokyo")),
    "duplicate index": lambda d: d.set_axis(["a", "b"] * 20),
    "backward index": lambda d: d.set_axis(range(40, 0, -1)),
    "two-level index": lambda d: d.set_index(["g", "k"], drop=False),
    "dict": lambda d: {name: column.to_numpy() for name, column in d.items()},
    "records": lambda d: d.to_records(index=False),
    "polars": pl.from_pandas,
    "empty rows": with_empty_rows,
    "nullable empty rows": lambda d: with_empty_rows(d.convert_dtypes()),
    "polars empty rows": lambda d: pl.from_pandas(with_empty_rows(d.convert_dtypes())),
}


def nearest_neighbours():
    from sklearn.neighbors import KNeighborsRegressor

    return KNeighborsRegressor(3)


CALLS = {
    "lm": lambda d: lm(MODEL, d, weights="k").summary(cluster="k").coefficients,
    "glm": lambda d: f.glm("b ~ x + g", d, "binomial", offset="y").coef(),
    "predict": lambda d: lm(MODEL, CLEAN).predict(d).dropna(),
    "model_matrix": lambda d: f.model_matrix("~ ns(x, 2) + I(k^3):g + factor(b)", d),
    "cv_glm": lambda d: f.cv_glm(d, lm(MODEL, d), K=4, seed=1).delta,
    "cv": lambda d: f.cv(lm(MODEL, d), K=3, strata="b", seed=1).error,
    "validation_set": lambda d: f.validation_set(MODEL, d, seed=1).error,
    "compare": lambda d: f.compare([MODEL, "y ~ x"], d, K=3, seed=1).table,
    "boot_glm": lambda d: f.boot_glm(MODEL, d, R=5, cluster="k", seed=1).t,
    "regsubsets": lambda d: f.regsubsets(MODEL, d).coef(id=2),
    "step": lambda d: f.step(lm(MODEL, d)).coef(),
    "cv_glmnet": lambda d: f.cv_glmnet(MODEL, d, nfolds=3, nlambda=5, seed=1).cvm,
    "pcr": lambda d: f.pcr(MODEL, d, scale=True).coef(ncomp=2),
    "plsr": lambda d: f.plsr(MODEL, d, scale=True).coef(ncomp=2),
    "screen": lambda d: f.screen(MODEL, d, keep=2).coef(),
    "estimator": lambda d: f.estimator(MODEL, d, nearest_neighbours()).predict(CLEAN),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_form_gives_the_clean_answer(call):
    want = np.asarray(CALLS[call](CLEAN), dtype=float)
    for name, form in FORMS.items():
        got = np.asarray(CALLS[call](form(CLEAN)), dtype=float)
        np.testing.assert_allclose(got, want, rtol=1e-9, err_msg=name)


def test_results_keep_the_index_and_count_incomplete_rows():
    data = with_empty_rows(CLEAN)
    fit = lm(MODEL, data)
    assert fit.residuals().index.tolist() == list(range(0, 80, 2))
    assert fit.predict(data).isna().tolist() == [False, True] * 40
    assert "40 rows (40 incomplete left out)" in repr(fit)


def test_a_fit_neither_changes_its_data_nor_sees_later_edits():
    data, weights = CLEAN.copy(), np.ones(40)
    fit = lm(MODEL, data, weights=weights)
    pd.testing.assert_frame_equal(data, CLEAN)
    before = f.cv(fit, K=4, seed=1).error
    data.loc[:9, "x"], weights[:5] = 0.0, 9
    assert f.cv(fit, K=4, seed=1).error == before
    assert fit.update(". ~ .").deviance == fit.deviance != lm(MODEL, data).deviance


def test_dates_reach_labels_comparisons_and_functions_as_dates():
    def month(days):
        return days.dt.month

    by_hand = CLEAN.assign(m=CLEAN.day.dt.month, late=CLEAN.day > "2020-02-10")
    fit = lm("y ~ month(day) + I(day > '2020-02-10')", CLEAN)
    np.testing.assert_allclose(fit.predict(CLEAN), lm("y ~ m + late", by_hand).fitted())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.5", "?", "3", "4"], r"'z' holds numbers as text, because of '\?'.*na_values"),
        ([1.5, ".", 3, 4], r"because of '\.'"),
        (["1,5", "2,5", "3", "4"], "'1,5'.*decimal=','"),
        (["$1,200", "$300", "$5", "$7"], r"'\$1,200'.*Remove the symbols"),
        (["12%", "3%", "5%", "7%"], "'12%'"),
        (["1", "2", "3", "4"], r"pd.to_numeric.*factor\(z\)"),
        (["2020-01-05", "2020-02-01"] * 2, "dates as text.*pd.to_datetime"),
        (["5 Jan 2020", "1 Feb 2020"] * 2, "dates as text"),
        (["north", "North", "south", "south"], "'north' and 'North'.*case or spaces"),
        (["north", "north ", "south", "south"], "'north' and 'north '"),
        (["north", "north.", "south", "south"], "full stop"),
        (["é", "e\u0301", "a", "a"], "normalize"),
        (["a", " ", "b", "b"], "blank value"),
    ],
)
def test_ambiguous_text_is_refused_unless_declared_a_factor(values, message):
    data = CLEAN.assign(z=values * 10)
    with pytest.raises(DataError, match=message):
        lm("y ~ z", data)
    assert lm("y ~ factor(z)", data).rank == len(set(values))


@pytest.mark.parametrize(
    ("term", "values", "message"),
    [
        ("z", [[1], [2]], "neither real numbers nor labels"),
        ("z", [1j, 2j], "neither real numbers nor labels"),
        ("z", [1.0, np.inf], "infinite in 20 of 40"),
        ("z", [None, None], "'z' is missing in every row"),
        ("factor(z)", [2**60, 2**60 + 1], "astype"),
        ("I(z == 'yes')", ["yes", "Yes "], "'Yes ', which differs from 'yes'"),
    ],
)
def test_unusable_values_are_named(term, values, message):
    with pytest.raises(FormulaCVError, match=message):
        lm(f"y ~ {term}", CLEAN.assign(z=values * 20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y, x\n1,2\n2,5", "' x' has stray spaces"),
        ("y,X\n1,2\n2,5", "Upper and lower case differ"),
        ("y;x\n1;2\n2;5", "separated by semicolons.*sep=';'"),
        ("y\tx\n1\t2\n2\t5", "separated by tabs"),
        ("Survey of 2020,\ny,x\n1,2\n2,5", "title row.*skiprows"),
        ("Survey of 2020\ny,x\n1,2\n2,5", "title row.*skiprows"),
        ("y,x\n", "the data is empty"),
    ],
)
def test_a_misread_file_is_recognised(text, message):
    with pytest.raises(FormulaCVError, match=message):
        lm("y ~ x", pd.read_csv(io.StringIO(text)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.rename(columns={"k": "x"}), "2 columns named 'x'"),
        (CLEAN.set_index("x"), "reset_index"),
        (pd.concat({"a": CLEAN}, axis=1), "2 rows of headers"),
        ("survey.csv", "read_csv"),
        (CLEAN.iloc[0], "Double the brackets"),
        (pl.from_pandas(CLEAN).lazy(), "collect"),
        ({"y": [1, 2], "x": [1]}, "of one length"),
    ],
)
def test_an_unusable_table_is_named(data, message):
    with pytest.raises(FormulaCVError, match=message):
        lm("y ~ x", data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.read_csv(io.StringIO(CLEAN[["y", "x"]].to_csv())), "'Unnamed: 0'.* row number"),
        (CLEAN[["y", "x"]].assign(n=range(1, 41)), "'n'.* row number"),
        (CLEAN[["y", "x"]].assign(ID=range(40)).sort_values("x"), "'ID'.* row number"),
        (CLEAN[["y", "x"]].assign(who=[f"r{i}" for i in range(40)]), "'who'.* row name"),
    ],
)
def test_the_dot_mentions_a_row_label(data, message):
    with pytest.warns(FormulaCVWarning, match=message):
        lm("y ~ .", data)


@pytest.mark.parametrize(
    "subset",
    [
        *(CLEAN.index < 30, (CLEAN.x * 0 + CLEAN.index < 30).astype("boolean"), range(30)),
        *(slice(30), np.arange(30.0), np.where(CLEAN.index < 30), pl.Series(CLEAN.index < 30)),
    ],
)
def test_forms_of_subset(subset):
    assert lm("y ~ x", CLEAN, subset=subset).deviance == lm("y ~ x", CLEAN.head(30)).deviance


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subset": [-1, -2]}, "setdiff1d"),
        ({"subset": [1, 40]}, "subtract 1"),
        ({"subset": "x + 2"}, "Write a comparison"),
        ({"subset": []}, "subset is empty"),
        ({"weights": [1, 2]}, "has 2 values"),
        ({"weights": CLEAN.k[::-1]}, "another order"),
        ({"weights": -CLEAN.k}, "negative"),
        ({"weights": 0 * CLEAN.k}, "every weight is zero"),
        ({"weights": "g"}, "must hold numbers"),
        ({"offset": "kk"}, "Did you mean 'k'"),
    ],
)
def test_faulty_row_arguments(options, message):
    with pytest.raises(FormulaCVError, match=message):
        lm("y ~ x", CLEAN, **options)


@pytest.mark.parametrize("call", [glmnet, pcr, regsubsets])
def test_a_labelled_matrix_is_matched_by_name(call):
    Auto = load_data("Auto")
    fit = call(Auto[["weight", "year"]], Auto.mpg)
    np.testing.assert_allclose(fit.predict(Auto[["year", "weight"]]), fit.predict())
    with pytest.raises(FormulaCVError, match="no column named 'weight'.*'Weight'"):
        fit.predict(Auto[["year", "weight"]].rename(columns={"weight": "Weight"}))


def test_a_matrix_reads_its_columns_as_a_formula_does():
    data = load_data("Auto").assign(day=pd.date_range("2020", periods=392))
    by_matrix, by_formula = pcr(data[["weight", "day"]], data.mpg), pcr("mpg ~ weight + day", data)
    np.testing.assert_allclose(by_matrix.coef(), by_formula.coef())
    with pytest.raises(FormulaCVError, match="'name' holds labels"):
        pcr(data[["weight", "name"]], data.mpg)
    with pytest.raises(FormulaCVError, match="'year' holds numbers as text"):
        pcr(data[["weight", "year"]].astype({"year": str}), data.mpg)


def test_boot_aligns_a_dict_of_series_as_lm_does():
    Auto = load_data("Auto")
    columns = {"mpg": Auto.mpg, "weight": Auto.weight.sort_values()}
    b = boot(columns, lambda d, i: lm("mpg ~ weight", d, subset=i).coef(), 2)
    np.testing.assert_allclose(b.t0, lm("mpg ~ weight", Auto).coef())


@pytest.mark.parametrize(
    "call",
    [
        lambda data: cv(lm("mpg ~ weight", data), 2, groups="state"),
        lambda data: lm("mpg ~ weight", data).vcov(cluster="state"),
        lambda data: boot(data, lambda d: d.mpg.mean(), 5, cluster="state"),
    ],
)
def test_groups_that_differ_only_in_case_are_refused(call):
    with pytest.raises(FormulaCVError, match="'state' has the levels.*make it a categorical"):
        call(load_data("Auto").assign(state=["Ohio", "ohio ", "Utah", "Iowa"] * 98))


def test_a_statistic_that_fails_on_text_is_told_why():
    with pytest.raises(TypeError) as caught:
        boot(pd.Series(["1", "2", "?", "4"], name="pay"), lambda x: x.mean(), 5)
    assert "'pay' holds numbers as text, because of '?'" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("call", "choice"), [(glmnet, {"s": 0.1}), (pcr, {"ncomp": 2}), (regsubsets, {"id": 2})]
)
def test_an_array_of_new_rows_gets_an_array_which_pandas_cannot_misalign(call, choice):
    Auto = load_data("Auto")
    x = Auto[["weight", "year"]].to_numpy()
    for fit in (call(x, Auto.mpg), call("mpg ~ weight + year", Auto)):
        errors = Auto.mpg[300:] - fit.predict(x[300:], **choice)
        np.testing.assert_allclose(errors, (Auto.mpg - fit.predict(**choice))[300:])
    assert call(x[300:], Auto.mpg[300:]).predict(**choice).index.equals(Auto.index[300:])
