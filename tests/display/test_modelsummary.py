import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    boot_fit,
    confint,
    glm,
    ivreg,
    lm,
    load_data,
    modelsummary,
    pcr,
    rq,
    step,
    summary,
    vcov,
)
from formulacv.inference.robust import NeweyWest, vcovHC
from formulacv.models.linear.model import LinearModel

Grunfeld = load_data("Grunfeld")
SMALL, LARGE = lm("invest ~ value", Grunfeld), lm("invest ~ value + capital", Grunfeld)
LOGIT = glm("I(invest > 50) ~ capital", Grunfeld, "binomial")


def terms(table):
    names = list(table.to_frame().index)
    return [name for name in names[: names.index("Observations")] if name]


def test_figures_equal_r():
    want, kinds = recorded("tables"), ["classical", "robust", "stata", "~ firm"]
    table = modelsummary([LARGE] * 4 + [LOGIT], [*kinds, None])
    for k, name in enumerate(["classical", "robust", "stata", "firm", "logit"]):
        assert_equals_r(table.coefficients.loc[f"({k + 1})"], want[name])
    cells = table.to_frame()
    assert list(cells.loc["R-squared":"Log-likelihood", "(1)"]) == want["foot"]
    assert list(cells.loc["Std. errors"]) == ["classical", "HC3", "HC1", "by firm", "classical"]


def test_the_printout():
    table = modelsummary({"OLS": SMALL, "Logit": LOGIT}, stars=True, digits=2, title="Investment")
    assert str(table).splitlines() == [
        "Investment",
        "                     OLS         Logit",
        "-----------------------------------------",
        "(Intercept)         -6.17        -1.47***",
        "                    (9.09)       (0.27)",
        "value                0.14***",
        "                    (0.01)",
        "capital                           0.01***",
        "                                 (0.001)",
        "-----------------------------------------",
        "Observations       220          220",
        "R-squared            0.74",
        "Adj. R-squared       0.74",
        "Log-likelihood   -1338.81      -113.91",
        "Std. errors       classical    classical",
        "-----------------------------------------",
        "Standard errors in parentheses",
        "+ p < 0.1, * p < 0.05, ** p < 0.01, *** p < 0.001",
    ]
    assert str(pickle.loads(pickle.dumps(table))) == str(table)


def test_any_parametric_fit_shows_its_own_summary():
    fits = {
        "iv": ivreg("invest ~ value | capital", Grunfeld),
        "rq": rq("invest ~ value", Grunfeld),
        "aliased": lm("invest ~ value + I(2 * value) + capital", Grunfeld),
        "step": step(LARGE),
    }
    table = modelsummary(fits)
    for name, fit in fits.items():
        np.testing.assert_allclose(table.coefficients.loc[name], summary(fit).coefficients)
    assert terms(table) == ["(Intercept)", "value", "capital"]
    assert "step: terms chosen on these rows" in str(table)


def test_each_way_to_give_vcov():
    want = modelsummary([SMALL, LARGE], "HC1").coefficients.to_numpy()
    fits = {"a": SMALL, "b": LARGE}
    for given in (
        lambda fit: vcov(fit, "HC1"),
        [vcov(SMALL, "HC1").to_numpy(), vcov(LARGE, "HC1")],
        {"b": vcov(LARGE, "HC1"), "a": "stata"},
        {"White": "HC1", "Stata's": "HC1"},
    ):
        np.testing.assert_allclose(modelsummary(fits, given).coefficients, want)
    labelled = modelsummary(SMALL, {"White": "HC0", "Mine": vcov(SMALL)})
    assert list(labelled.to_frame().loc["Std. errors"]) == ["White", "Mine"]


def test_the_row_of_errors_names_them():
    series = lm("infl ~ unemp", load_data("USMacro"))
    table = modelsummary([LARGE, series, LARGE], [vcovHC, "NeweyWest", "~firm + year"])
    errors = table.to_frame().loc["Std. errors"].tolist()
    assert errors[::2] == ["HC3", "by firm + year"] and "Newey" in errors[1]
    want = vcovHC(LARGE), NeweyWest(series), vcov(LARGE, cluster=["firm", "year"])
    variances = np.concatenate([np.diag(matrix) for matrix in want])
    np.testing.assert_allclose(table.coefficients.std_error**2, variances)


def test_a_bootstrap_serves_only_its_own_fit():
    fits = [SMALL, ivreg("invest ~ value | capital", Grunfeld)]
    boots = [boot_fit(fit, 50, cluster="firm", seed=1) for fit in fits]
    table = modelsummary(fits, boots)
    np.testing.assert_allclose(table.coefficients.std_error, [*boots[0].se, *boots[1].se])
    assert list(table.to_frame().loc["Std. errors"]) == ["bootstrap"] * 2
    with pytest.raises(FormulaCVError, match="is of another fit"):
        modelsummary(fits, boots[::-1])


def test_stars_follow_the_errors_shown():
    stars = {"***": 0.01, "*": 0.1, "**": 0.05}
    table = modelsummary(LARGE, [None, "~firm"], stars)
    assert list(table.to_frame().loc["capital"]) == ["0.228***", "0.228**"]
    assert str(table).endswith("* p < 0.1, ** p < 0.05, *** p < 0.01")
    assert "*" not in str(modelsummary(LARGE))


def test_what_stands_under_the_estimate():
    def under(statistic, fit=LARGE, **options):
        table = modelsummary(fit, coef_map="capital", statistic=statistic, **options)
        return table.to_frame().iloc[1, 0]

    assert (under("statistic"), under("p.value"), under(None)) == ("(9.390)", "(<0.001)", "220")
    for fit in (LARGE, LOGIT):
        low, high = confint(fit, "capital", 0.9).iloc[0]
        assert under("conf_int", fit, conf_level=0.9, digits=5) == f"[{low:.5f}, {high:.5f}]"


@pytest.mark.parametrize(
    ("scale", "cell"), [(1, "0.141"), (1e4, "0.00001"), (-1e3, "-0.0001"), (1e12, "1e-13")]
)
def test_a_small_coefficient_does_not_look_like_zero(scale, cell):
    fit = lm("invest ~ value", Grunfeld.assign(value=scale * Grunfeld.value))
    assert modelsummary(fit).to_frame().loc["value", "(1)"] == cell


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({"omit": "factor(year)"}, ["(Intercept)", "value", "capital"]),
        ({"omit": ["Intercept|^val", "factor("]}, ["capital"]),
        ({"omit": "."}, []),
        ({"coef_map": ["capital", "absent", "value"]}, ["capital", "value"]),
        ({"coef_map": {"capital": "K"}}, ["K"]),
        ({"coef_rename": {"value": "V"}, "omit": "[()]"}, ["V", "capital"]),
    ],
)
def test_choosing_and_renaming(options, want):
    fits = [SMALL, lm("invest ~ capital + factor(year)", Grunfeld)]
    assert terms(modelsummary(fits, **options)) == want


def test_one_label_joins_coefficients_of_different_fits():
    table = modelsummary([SMALL, LOGIT], coef_map={"value": "Size", "capital": "Size"})
    assert terms(table) == ["Size"] and all(table.to_frame().loc["Size"])


def test_a_model_adds_its_own_rows(monkeypatch):
    def own(fit):
        return {"Firm effects": "yes", "Firms": np.int64(11), "Within": 0.5} if fit is LARGE else {}

    monkeypatch.setattr(LinearModel, "fit_statistics", own)
    foot = modelsummary([SMALL, LARGE]).to_frame().loc["Observations":]
    assert list(foot.index[1:]) == [
        "Firm effects",
        "Firms",
        "Within",
        "Log-likelihood",
        "Std. errors",
    ]
    assert foot.iloc[1:4].to_numpy().tolist() == [["", "yes"], ["", "11"], ["", "0.500"]]


@pytest.mark.parametrize(
    ("name", "markdown", "latex"),
    [
        ("I(x^2)", r"I(x\^2)", r"I(x\textasciicircum{}2)"),
        ("a_b 5% & #1", r"a\_b 5% \& #1", r"a\_b 5\% \& \#1"),
        ("<b>|", r"\<b\>\|", r"\textless{}b\textgreater{}\textbar{}"),
        (r"$\a{x}$", r"\$\\a{x}\$", r"\$\textbackslash{}a\{x\}\$"),
        ("[1,2)", r"\[1,2)", "{[}1,2)"),
        ("*a--b", r"\*a--b", "{*}a-{}-b"),
        ("e\u0301 β₁", "e\u0301 β₁", r"é $\beta$\textsubscript{1}"),
        ("two\nlines", "two lines", "two lines"),
    ],
)
def test_names_stay_text(name, markdown, latex):
    table = modelsummary({name: SMALL}, coef_map={"value": name}, title=name)
    assert f"\n| {markdown} " in table.to_markdown() and table.to_markdown().count(markdown) == 3
    assert f"\n{latex} & 0.141 \\\\\n" in table.to_latex()
    assert table.to_latex().count(latex[3:]) >= 3
    page = ElementTree.fromstring(table.to_html())
    texts = ["".join(each.itertext()) for each in page.iter() if each.tag in ("caption", "th")]
    assert texts.count(" ".join(name.split())) == 3


@pytest.mark.parametrize(
    ("fits", "options", "message"),
    [
        ([], {}, "no fits"),
        (["invest ~ value"], {}, "takes a fitted model"),
        (SMALL, {"vcov": "hc1"}, "Did you mean 'HC1'"),
        (SMALL, {"vcov": "firm"}, "write '~firm'"),
        (SMALL, {"vcov": "~frim"}, "no column named"),
        (SMALL, {"vcov": pd.Series([1.0, 2.0])}, "must be a matrix"),
        ([SMALL, LARGE], {"vcov": vcov(LARGE)}, "belongs to one fit"),
        ([SMALL, LARGE], {"vcov": ["HC1"] * 3}, "3 values for 2 fits"),
        ({"a": SMALL, "b": LARGE}, {"vcov": {"a": "HC1", "c": "HC1"}}, "no fit has that name"),
        (SMALL, {"stars": [0.1, 0.05]}, "give each bound a mark"),
        (SMALL, {"stars": {"*": 5}}, "between 0 and 1"),
        (SMALL, {"coef_map": ["valeu"]}, "Did you mean 'value'"),
        (SMALL, {"coef_rename": ["a", "b"]}, "must be a dict"),
        (LARGE, {"coef_rename": {"value": "capital"}}, "both called 'capital'"),
        (SMALL, {"omit": 1}, "must be text"),
        (SMALL, {"statistic": "t"}, "must be one of"),
    ],
)
def test_errors_name_the_cause(fits, options, message):
    with pytest.raises(FormulaCVError, match=message):
        modelsummary(fits, **options)


def test_a_model_without_standard_errors_is_refused():
    with pytest.raises(FormulaCVError, match="needs a model with standard errors"):
        modelsummary(pcr("invest ~ value + capital", Grunfeld))
