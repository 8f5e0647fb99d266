"""The vignettes run, their pages are fresh, and their prose is true of what they print."""

import ast
import code
import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from recorded import assert_equals_r, recorded

import formulacv

FOLDER = Path(__file__).parents[1] / "vignettes"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(FOLDER)
    import render

DECIMAL = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?)")
every_vignette = pytest.mark.parametrize("name", render.NAMES)
LIBRARIES = {"formulacv", "matplotlib", "numpy", "pandas", *sys.stdlib_module_names}


@functools.cache
def page_of(name):
    """The one run of a vignette that all tests share: in an empty folder, with no names defined."""
    if name == "islr_chapter7":
        pytest.importorskip("skmisc")
    with tempfile.TemporaryDirectory() as empty, pytest.MonkeyPatch.context() as patch:
        patch.chdir(empty)
        return render.run(name)


def pasted_code(markdown):
    return "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```$", markdown))


def statements_at_the_prompt(source):
    """How many statements Python's prompt would run, given the source a line at a time."""
    console, statements = code.InteractiveConsole(), []
    console.runcode = statements.append
    console.showsyntaxerror = lambda *_, **__: pytest.fail("\n".join(console.buffer))
    for line in source.split("\n"):
        if console.buffer or line.partition("#")[0].strip():
            console.push(line)
    return len(statements)


def variables(name):
    return SimpleNamespace(**page_of(name).variables)


def last_place(number):
    digits, _, exponent = number.partition("e")
    return 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))


def same_line(old, new):
    """Equal, but for spacing and a last decimal that another machine may round the other way."""
    old, new = (DECIMAL.split(" ".join(line.split())) for line in (old, new))
    return old[::2] == new[::2] and all(
        abs(float(a) - float(b)) < 1.5 * min(last_place(a), last_place(b))
        for a, b in zip(old[1::2], new[1::2])
    )


def unsupported_numbers(blocks):
    """Decimals in the prose, outside formulas, that their section has not yet shown."""
    shown, unsupported = [], []
    for block in blocks:
        if block.kind != "prose":
            shown += map(float, DECIMAL.findall(block.text))
            continue
        reading, *new_sections = block.text.partition("## Exercises")[0].split("## ")
        for text, known in [(reading, shown), *((section, []) for section in new_sections)]:
            for quoted in DECIMAL.findall(re.sub(r"\$+[^$]+\$+|`[^`]+`", "", text)):
                if not any(abs(float(quoted) - x) <= 0.501 * last_place(quoted) for x in known):
                    unsupported.append(quoted)
        if new_sections:
            shown = []
    return unsupported


def test_the_checks_notice_a_stale_number():
    assert same_line("error  23.27", "error 23.28")
    assert not same_line("error 23.27", "error 23.29")
    assert not same_line("best 7", "best 8")
    blocks = [render.Block("output", "0.5758"), render.Block("prose", "0.58, not 0.57 or $0.6$")]
    assert unsupported_numbers(blocks) == ["0.57"]


@every_vignette
def test_page_is_fresh(name):
    page, remedy = page_of(name), f"stale: run python vignettes/render.py {name}"
    old = (FOLDER / f"{name}.md").read_text(encoding="utf-8").splitlines()
    new = page.markdown().splitlines()
    assert [(a, b) for a, b in zip(old, new) if not same_line(a, b)] == [], remedy
    assert len(old) == len(new), remedy
    on_disk = {f"figures/{path.name}" for path in FOLDER.glob(f"figures/{name}-*.png")}
    assert on_disk == set(page.figures), remedy


@every_vignette
def test_page_runs_when_pasted_in_an_empty_folder(name):
    source = pasted_code((FOLDER / f"{name}.md").read_text(encoding="utf-8"))
    assert source == pasted_code(page_of(name).markdown())  # so this is the code that ran
    tree = ast.parse(source)
    assert statements_at_the_prompt(source) == len(tree.body)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias in node.names:
                path = f"{node.module}.{alias.name}" if hasattr(node, "module") else alias.name
                library, _, inside = path.partition(".")
                assert library in LIBRARIES
                assert library != "formulacv" or inside in formulacv.__all__


def test_the_prompt_needs_a_blank_line_after_a_loop():
    assert statements_at_the_prompt("for x in y:\n    x\n\nz\n") == 2
    with pytest.raises(pytest.fail.Exception):
        statements_at_the_prompt("for x in y:\n    x\nz\n")


@every_vignette
def test_prose_quotes_only_what_is_printed(name):
    assert unsupported_numbers(page_of(name).blocks) == []


@every_vignette
def test_page_asks_a_question_ends_with_exercises_and_is_linked(name):
    blocks = page_of(name).blocks
    assert "?**" in blocks[0].text
    assert "## Exercises" in blocks[-1].text
    assert f"({name}.md)" in (FOLDER / "README.md").read_text(encoding="utf-8")
    for target in re.findall(r"\]\(([\w/.-]+)\)", page_of(name).markdown()):
        assert (FOLDER / target).exists()


def test_chapter5_prints_the_books_numbers_without_extras_or_a_display(tmp_path):
    for extra in ("sklearn", "IPython", "jupytext", "dask"):
        (tmp_path / f"{extra}.py").write_text("raise ImportError")
    path = os.pathsep.join([str(tmp_path), str(FOLDER.parent)])
    settings = {"PYTHONPATH": path, "MPLBACKEND": "TkAgg", "DISPLAY": "", "WAYLAND_DISPLAY": ""}
    # The oldest matplotlib calls pyparsing by its old names.
    settings["PYTHONWARNINGS"] = "error::UserWarning,ignore::DeprecationWarning"
    printed = subprocess.check_output(
        [sys.executable, FOLDER / "islr_chapter5.py"],
        env=os.environ | settings,
        cwd=tmp_path,
        text=True,
        timeout=120,
    )
    for number in [
        "23.27",
        "18.72",
        "18.79",
        "24.23",
        "24.27",
        "19.27",
        "19.35",
        "0.5758",
        "0.0896",
        "0.8412",
    ]:
        assert number in printed


# What each page's prose concludes, in the order in which it says so.


def test_five_minutes_conclusions():
    v = variables("five_minutes")
    error = v.contest.error
    assert 4 < np.sqrt(v.held_out.error) < 4.5
    assert error["curve"] < error["line"]
    assert 0.5 < error["+ year"] / error["curve"] < 0.6
    assert abs(error["+ year"] - error["+ acceleration"]) < v.contest.table.diff_se["+ year"] / 4


def test_training_and_test_error_conclusions():
    v = variables("training_and_test_error")
    assert v.errors.train.is_monotonic_decreasing
    assert v.errors.test[2] < v.errors.test[1] < v.errors.test[10] / 10
    assert (v.by_split.quadratic < v.by_split.line).all()
    assert np.ptp(v.by_split.quadratic) > 3 and v.by_split.best.nunique() > 3
    assert np.ptp(list(v.three_ways.values())) < 1e-8
    assert v.spread["ten-fold"] < v.spread["validation set"] / 5
    gaps = (v.averages["weighted by size"] - v.averages["weighted equally"]).abs()
    assert gaps.iloc[:2].max() < 0.1 and gaps["by cylinders"] > 10


def test_bias_and_variance_conclusions():
    v = variables("bias_and_variance")
    for errors in v.curves.values():
        assert (errors["10-fold"] / errors["leave-one-out"] - 1).abs().max() < 0.07
    assert (v.curves["A wave"]["10-fold"] < v.curves["A wave"]["true"])[:8].all()
    assert (v.curves["Nearly a line"]["10-fold"] > v.curves["Nearly a line"]["true"]).all()
    assert (
        v.curves["Nearly a line"].idxmin().max() <= 5 < 10 < v.curves["Many turns"].idxmin().min()
    )
    bias, spread = v.accuracy["bias"], v.accuracy["SD of the estimate"]
    detected = bias.abs() > 2 * v.accuracy["its simulation SE"]
    assert detected.tolist() == [False, False, True] and bias["2-fold"] > 0
    assert spread["leave-one-out"] == pytest.approx(spread["10-fold"], rel=0.02)
    assert (spread > 10 * bias.abs()).iloc[:2].all()
    assert v.accuracy["correlation with true"].abs().max() < 0.1
    minimum, minimiser = v.sizes["mean size"]
    assert minimum > 3 * minimiser
    assert -0.03 < v.sizes["mean"]["reported less true"] < bias["10-fold"]


def test_chapter3_conclusions():
    v = variables("islr_chapter3")
    assert (v.rows.rstudent.abs() > 3).sum() == 11 and v.rows.leverage.idxmax() == 374
    inflation = formulacv.vif(v.everything)
    assert inflation[inflation > 5].index.tolist() == ["rad", "tax"]
    assert (v.quintic.summary().coefficients["Pr(>|t|)"] < 0.001).all()
    error, logarithm = v.contest.error, v.contest.table.loc["logarithm"]
    assert error.idxmin() == "degree 5" and logarithm["diff"] < 2 * logarithm["diff_se"]
    assert error["logarithm"] < error[["degree 2", "degree 3"]].min()
    assert (v.errors["Std. Error"] / v.errors["Bootstrap"]).between(0.7, 0.8).all()
    assert (v.Boston.medv[v.rows.rstudent > 3] == 50).mean() > 0.5


def test_chapter7_conclusions():
    v = variables("islr_chapter7")
    assert (v.degrees["Pr(>F)"] < 0.05).tolist() == [False, True, True, False, False]
    assert (v.smooth_year.summary().anova["Pr(F)"] < 0.05).tolist() == [False, True]
    assert (np.asarray(v.counts)[:, 1] > 0).tolist() == [False, True, True, True, True]
    spans = np.ptp(v.high.predict(type="terms").to_numpy(), axis=0)
    assert spans[1:].min() > 10 * spans[0]
    by_df = v.by_df.error
    assert by_df[1] > 1.04 * by_df.min() and by_df.loc[4:].max() < 1.001 * by_df.min()
    error = v.contest.error
    curves = error[["quartic", "natural spline", "smoothing spline", "loess"]]
    assert curves.max() < 1.003 * curves.min() and error["steps"] > 1.02 * curves.max()
    assert error["additive"] < 0.8 * curves.min()
    assert v.spread.se[80] > 4 * v.spread.se[40]


def test_classification_conclusions():
    v = variables("classification")
    nothing, threshold = v.logits.loc["1"], v.logits.loc["I(balance > 1500)"]
    assert v.held_out.error_rate < 0.03
    assert threshold["error rate"] == nothing["error rate"]
    assert threshold["Brier"] < 0.85 * nothing["Brier"]
    tables = re.findall(
        r"(?m)^actual +No +Yes\npredicted\nNo ", page_of("classification").markdown()
    )
    assert len(tables) == 2
    half, fifth = (v.held_out.confusion(threshold=t).to_numpy() for t in (0.5, 0.2))
    assert 0.63 < half[0, 1] / half[:, 1].sum() < 0.7
    assert fifth[1, 1] > fifth[0, 1] and fifth.trace() < half.trace()
    assert abs(v.losses[0.2] / v.losses[0.3] - 1) < 0.03 and v.losses[0.5] > 1.15 * v.losses[0.2]
    assert v.table.train["KNN 1"] == 0 and v.table.cv["KNN 1"] > nothing["Brier"]
    assert list(v.table.cv.sort_values().index[:2]) == ["logit", "LDA"]
    assert v.table.cv.iloc[2:].is_monotonic_decreasing


def test_criteria_conclusions():
    v = variables("criteria")
    chosen = v.credit.choices
    assert chosen["bic"] < chosen["cp"] == chosen["aic"] == chosen["cv"] < chosen["adjr2"]
    assert v.larger.cv.max() < 1.02 * v.larger.cv.min()
    apart = v.excess.diff(axis=1)["AIC"].abs()
    assert apart.loc[:2].min() > 100 and apart.loc[4:].max() < 0.1
    few, many, tapering = (v.errors.loc[f"{world}, n = {n}"] for world, n in v.cases)
    found = v.trials.query("world == 'sparse, n = 200' and judge == 'bic'")["size"] == 3
    assert found.mean() > 0.9 and many.idxmin() == "bic"
    assert tapering.idxmax() == "bic" and tapering.idxmin() == "adjr2"
    assert few["aic"] > 1.2 * max(few["cp"], few["cv"])
    assert (v.sizes.idxmax(axis=1) == "adjr2").all()


def test_done_wrong_conclusions():
    v = variables("done_wrong")
    assert v.wrong.error_rate < 0.3 and v.right.error_rate >= 0.5 and v.right.error > 0.25
    assert abs(v.rates["on 1,000 new firms"] - 0.5) < 0.03
    assert (v.times == 1).mean() > 0.75
    assert v.searches.iloc[0].nunique() == 1
    assert v.searches["wrong way"].is_monotonic_decreasing
    assert (v.searches["right way"] - 0.5).abs().max() < 0.05


def test_bootstrap_conclusions():
    v = variables("bootstrap")
    exact, _, textbook = v.by_hand.values()
    assert exact == pytest.approx(textbook * np.sqrt(2 / 3))
    assert v.estimates.std().max() < 1.15 * v.estimates.std().min()
    assert (v.spread["mean"] - v.spread["source's α"]).abs().max() < 0.005
    assert (v.portfolio.max() - v.portfolio.min()).max() < 0.03
    assert set(v.crime_intervals.upper.nlargest(2).index) == {"BCa", "studentized"}
    quick, bca = v.coverage.loc["± 2 SE"], v.coverage.loc["BCa"]
    assert quick["covers"] < 90 and quick["too low"] > 10 * quick["too high"]
    assert bca["too low"] < quick["too low"] and bca["too high"] > quick["too high"]
    assert v.coverage.covers.idxmin() == "basic"
    assert v.coverage.covers.idxmax() == v.coverage["median width"].idxmax() == "studentized"


def test_econometrics_conclusions():
    v = variables("econometrics")
    classical, residual, *robust = v.unequal.values()
    assert residual == pytest.approx(classical, rel=0.05)
    assert 1.6 * classical < min(robust) and max(robust) < 1.05 * min(robust)
    classical, robust, *clustered = v.clustered.values()
    assert robust == pytest.approx(classical, rel=0.05) and min(clustered) > 2 * classical
    by_length = v.blocks["standard error"]
    assert by_length[120] == pytest.approx(by_length[60], rel=0.05)
    assert by_length[60] > 3 * by_length[1]
    ratios = v.points["bootstrap SE"] / v.points["delta method SE"]
    assert ratios.drop("logwage").between(0.9, 1.1).all() and ratios["logwage"] > 1.1


def test_instruments_conclusions():
    v = variables("instruments")
    for name, stage in v.stages.iterrows():
        assert stage["ratio"] == pytest.approx(formulacv.coef(v.fits[name])["educ"])
    assert v.stages["first-stage F"]["four-year"] > 10 > 3.84 > v.stages["first-stage F"].min()
    spread = v.errors.max() / v.errors.min()
    assert spread["four-year"] < 1.25 and spread["two-year"] > 2
    for kind in ("formula", "percentile"):
        ends = v.kept["four-year"][[0, -1]]
        assert np.allclose(v.intervals["four-year", kind], ends, atol=0.04)
    assert v.kept["two-year"][[0, -1]].tolist() == [-2, 2] and len(v.pieces) == 2
    formula, percentile, anderson_rubin = v.coverage["weak"]
    assert (v.coverage["strong"] - 95).abs().max() < 2.5 and abs(anderson_rubin - 95) < 2.5
    assert formula < 70 and 85 < percentile < min(94, anderson_rubin)


def test_few_clusters_conclusions():
    v = variables("few_clusters")
    assert v.by_hand == pytest.approx(formulacv.coef(v.fit)["law"])
    assert (v.intervals.prod(axis=1) > 0).tolist() == [True, True, False, False, False]
    widths = v.intervals.upper - v.intervals.lower
    assert widths.iloc[2:].min() > 2 * widths.iloc[:2].max()
    events = formulacv.coeftest(v.events)
    assert list(events.p_value.index[events.p_value < 0.05]) == ["year::2006:treated"]
    assert events.se.iloc[4:].is_monotonic_increasing and events.se.iloc[0] > events.se.iloc[3]
    assert min(v.pretrend.values()) > 0.1
    assert v.sizes.loc["classical"].min() > 25 and (v.sizes["5 treated"][1:] - 5).abs().max() < 3
    assert v.sizes["1 treated"].idxmax() == "clustered" and v.sizes["1 treated"]["boot_test"] < 1


def test_forecasting_conclusions():
    v = variables("forecasting")
    honest, columns = v.trap["L()"], v.trap["columns"]
    assert honest[4] > 10 * honest[1] and columns[4] < 1.3 * columns[1]
    iterated, no_change, direct, with_rates = v.four_ahead.values()
    assert direct == pytest.approx(iterated, rel=0.05) and direct < min(no_change, with_rates)
    table = v.orders.table
    assert table.train.is_monotonic_decreasing and table.cv[1] > 1.4 * table.cv[2]
    assert table[["cv", "aic", "bic"]].idxmin().tolist() == [2, 2, 2]
    classical, robust, rows, *with_memory = v.errors.values()
    assert v.serial.p_value < 0.001 and max(robust, rows) < 1.3 * classical
    assert all(1.8 < error / classical < 2.5 for error in with_memory)
    assert formulacv.coef(v.direct)[v.rate] > 2 * max(with_memory)


def test_chapter5_conclusions():
    v = variables("islr_chapter5")
    assert (v.halves["seed 2"] > v.halves["seed 1"]).all()
    assert (v.degrees.best, v.degrees.best_1se) == (7, 2)
    line = v.line_boot.se / v.line_table["Std. Error"]
    curve = v.curve_boot.se / v.curve_table["Std. Error"]
    assert line.min() > 1 and (curve - 1).abs().max() < (line - 1).min()


def test_chapter4_gives_rs_numbers_and_its_conclusions():
    v, r = variables("islr_chapter4"), recorded("classifiers")
    assert_equals_r(list(v.accuracy.values()), [(t[0] + t[3]) / 252 for t in r["lab_market"]])
    assert max(v.accuracy, key=v.accuracy.get) == "QDA" and len(v.accuracy) == 7
    sales = [counts for name, counts in v.sales.items() if name != "logit > 0.5"]
    assert [list(counts) for counts in sales] == r["lab_caravan"]
    assert_equals_r(v.slopes.T, list(r["lab_bikes"].values()), 1e-6)
    ten_folds = v.errors["ten folds"]
    assert ten_folds.min() > ten_folds["always the commoner"] - np.sqrt(0.25 / 1250)
    by_year = formulacv.cv(v.models["QDA"], folds=v.each_year).fold_errors
    assert (by_year > 0.5).tolist() == [True, True, True, False]


def test_chapter6_conclusions():
    v = variables("islr_chapter6")
    assert (v.sizes.adjr2.idxmax(), v.sizes.cp.idxmin(), v.sizes.bic.idxmin()) == (11, 10, 6)
    assert np.allclose(v.fits["forward"].loc[:6], v.fits["best subset"].loc[:6])
    assert v.fits.loc[7].diff().abs().min() > 1e-5 and np.ptp(v.fits.loc[7]) < 0.002
    assert v.by_size.idxmin().tolist() == [7, 10, 10] and v.ten_folds.best_1se < 5
    assert v.shrunk.iloc[-1].is_monotonic_increasing
    mean, huge, little, none, least_squares = v.extremes.values()
    assert huge == pytest.approx(mean) and little < none
    assert [round(none), round(least_squares)] == [168_589, 168_593]
    runaways = formulacv.coef(v.path, s=0.05) * v.training.std(numeric_only=True)
    assert (runaways.idxmax(), runaways.idxmin()) == ("CHits", "CAtBat")
    assert list(v.penalties.values()) == pytest.approx([326.08, 9.287], rel=1e-4)
    assert (v.penalised.iloc[1:] != 0).sum().tolist() == [19, 11]
    assert v.all_pcr.rmsep["CV"].idxmin() == 18 and v.components == {"PCR": 5, "PLS": 1}
    assert [round(v.test_errors[name]) for name in ("ridge", "lasso")] == [139_857, 143_674]
    ranking = sorted(v.test_errors, key=v.test_errors.get)
    assert (ranking[0], ranking[-1]) == ("ridge", "least squares")
    close = v.contest["diff"] <= v.contest["diff_se"]
    assert list(close.index[~close]) == ["PCR", "PLS"]


def test_the_monte_carlo_study_gives_rs_numbers_and_its_conclusions():
    v = variables("monte_carlo")
    assert_equals_r(v.sizes, recorded("simulation")["sizes"])
    assert_equals_r(v.repaired, recorded("simulation")["repaired"])
    assert abs(v.sizes["size"]["normal"] - 5) < 0.5 and (v.sizes["size"][1:] > 7).all()
    assert (v.sizes["too low"][1:] > 5 * v.sizes["too high"][1:]).all()
    size = v.repaired["size"].unstack()
    assert (size["percentile"] > size["t table"]).all()
    assert abs(size["bootstrap t"]["exponential"] - 5) < 1
    assert 6 < size["bootstrap t"]["lognormal"] < size["t table"]["lognormal"]


def test_only_the_nested_interval_holds_and_no_estimate_knows_a_lucky_fit():
    v = variables("how_sure")
    assert np.ptp(v.intervals.loc["nested"]) > np.ptp(v.intervals.loc["naive"])
    covers, widths = (v.coverage[column] for column in v.coverage)
    assert covers["naive"] < 85 and abs(covers["nested"] - 95) < 3
    assert widths["nested"] > 1.2 * widths["naive"]
    bias, miss, correlation = (v.accuracy[column] for column in v.accuracy)
    assert bias["training error"] < -0.3 and bias["leave-one-out bootstrap"] > 0.3
    assert miss[".632+"] == pytest.approx(miss["10-fold"], rel=0.15)
    assert (correlation.abs() < 0.15).all()


def test_the_naive_lasso_is_precise_and_wrong_and_cross_fitting_is_not():
    v = variables("many_controls")
    naive, crossed = (formulacv.confint(fit).loc["training"] for fit in (v.naive, v.effect))
    assert v.naive.formula == "wage ~ training" and v.kept.max() < 0.1
    assert crossed.iloc[0] < 1 < min(crossed.iloc[1], naive.iloc[0])
    assert np.ptp(crossed) > np.ptp(naive)
    assert v.record["width"].idxmin() == "lasso, then lm" and v.record["covers, %"].iloc[0] == 0
    assert (v.record["covers, %"].iloc[1:] > 90).all()
    assert (abs(v.record["estimate"].iloc[1:] - 1) < 0.02).all()
