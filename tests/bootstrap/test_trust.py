"""Nothing but the seed decides a replicate, and pandas never undoes a draw."""

import random
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from formulacv import (
    ArgumentError,
    ArgumentTypeError,
    FormulaCVError,
    FormulaCVWarning,
    boot,
    boot_array,
    boot_ci,
    boot_fit,
    boot_glm,
    coef,
    confint,
    fitted,
    jackknife,
    lm,
    load_data,
    residuals,
    rnorm,
    runif,
    set_seed,
    step,
    tsboot,
)

AUTO = load_data("Auto")
FIT = lm("mpg ~ weight", AUTO)
DATA = AUTO.assign(fit=fitted(FIT), e=residuals(FIT))
E, NAMED = DATA.e, DATA.e.set_axis([f"car {k}" for k in range(392)])


def looped(data, statistic, b):
    return np.array([np.ravel(statistic(data.copy(), i)) for i in boot_array(b, indices=True)])


def swallowing(d, i):
    try:
        return (d.fit + d.e[i]).mean()
    except ValueError:
        return 0.0


@pytest.mark.parametrize("sim", ["ordinary", "permutation"])
@pytest.mark.parametrize(
    "statistic",
    [
        lambda d, i: (d.fit + d.e[i]).cov(d.weight),
        lambda d, i: np.add(d.e.iloc[i], d.fit).std(),
        lambda d, i: d.mpg[i][d.origin == 2].mean(),
        lambda d, i: d.iloc[i].loc[d.origin == 2, "mpg"].mean(),
        lambda d, i: d.mpg[i].where(d.origin == 2).mean(),
        lambda d, i: d.mpg[i].corr(d.weight),
        lambda d, i: d.assign(z=d.mpg[i]).z.iloc[0],
        lambda d, i: d.iloc[i].assign(z=d.mpg).z.iloc[0],
        lambda d, i: d.mpg[i].groupby(d.origin).mean(),
        lambda d, i: d.groupby(d.origin[i]).mpg.mean(),
        lambda d, i: pd.DataFrame({"a": d.mpg[i], "b": d.weight}).corr().iloc[0, 1],
        lambda d, i: pd.concat([d.mpg[i], d.weight], axis=1).corr().iloc[0, 1],
        lambda d, i: pd.crosstab(d.origin[i], d.cylinders > 4).iloc[0, 0],
        lambda d, i: (d.fit + E[i]).std(),
        lambda d, i: d.mpg[i].loc[lambda v: v > 11].corr(d.weight[d.weight > 1700]),
        lambda d, i: (NAMED + NAMED.iloc[i]).std(),
        swallowing,
    ],
)
def test_realigning_the_draw_is_refused_with_the_line_to_write(statistic, sim):
    equals = pd.Index.equals
    with pytest.raises(ArgumentError, match=r"by label.*to_numpy\(\)\[i\]"):
        boot(DATA, statistic, 5, sim, seed=1)
    assert pd.Index.equals is equals


def test_it_is_refused_on_workers_in_blocks_and_in_a_late_replicate():
    def sometimes(d, i):
        return (d.fit + d.e[i]).mean() if d.mpg[i].mean() > 24 else d.mpg[i].mean()

    for call in (
        lambda: boot(DATA, sometimes, 99, n_jobs=2),
        lambda: tsboot(DATA, sometimes, 99, l=9),
    ):
        with pytest.raises(ArgumentError, match="undoes the draw"):
            call()


def test_two_selections_of_a_resample_do_not_multiply_its_rows():
    with pytest.raises(ArgumentError, match="reset_index"):
        boot(DATA, lambda d, i: (d.mpg[i] - d.fit[i].sort_values()).std(), 5)


@pytest.mark.parametrize(
    "statistic",
    [
        lambda d, i: (d.fit + d.e.to_numpy()[i]).cov(d.weight),
        lambda d, i: d.mpg[i][d.origin[i] == 2].mean(),
        lambda d, i: d.drop(d.iloc[i].index).mpg.sum() + len(d.index.difference(d.mpg[i].index)),
        lambda d, i: d.iloc[i].index.nunique(),
        lambda d, i: E.loc[d.iloc[i].index].mean() + E[i].std(),
        lambda d, i: d.iloc[i].groupby("origin").mpg.apply(lambda v: v.nlargest(9)).mean(),
        lambda d, i: d.iloc[i].groupby("origin").mpg.transform(lambda v: v - v.mean()).std(),
        lambda d, i: d.iloc[i].join(E.rename("z")).z.mean(),
        lambda d, i: (d.iloc[i].set_index("year").mpg - d.groupby("year").mpg.mean()).std(),
        lambda d, i: smf.ols("mpg ~ weight", d.iloc[i]).fit().params,
    ],
)
def test_pandas_that_keeps_the_draw_runs_as_written(statistic):
    b = boot(DATA, statistic, 4, seed=1)
    np.testing.assert_allclose(b.t, looped(DATA, statistic, b))


def test_leaving_rows_out_may_match_by_label():
    t = jackknife(DATA.head(30), lambda d, i: d.mpg[i][d.origin == 1].sum()).t
    assert t[0, 0] == DATA.head(30).query("origin == 1").mpg.sum() - 18


def test_a_series_of_other_rows_is_refused():
    with pytest.raises(ArgumentError, match="row labels"):
        boot(DATA, lambda d, i: coef(lm("mpg ~ weight", d.iloc[i], weights=1 / DATA.weight)), 3)
    with pytest.raises(ArgumentError, match="another order"):
        boot(DATA, lambda d, i, w: w[i].mean(), 3, w=E[::-1])


def test_the_draw_of_a_few_rows_is_positions_even_if_all_are_0_or_1():
    b = boot({"y": [1.0, 2, 6]}, lambda d, i: coef(lm("y ~ 1", d, subset=i)), 40, seed=1)
    np.testing.assert_allclose(b.t[:, 0], boot_array(b) @ [1, 2, 6] / 3)


@pytest.mark.parametrize("data", [AUTO[["mpg"]], AUTO.mpg.to_numpy()[:, None]])
def test_an_occasional_edit_reaches_no_other_replicate(data):
    def statistic(d, i):
        if np.asarray(d)[i].mean() > 24:
            d[d > 40] = 0
        return np.asarray(d)[i].max()

    b = boot(data, statistic, 100, seed=1)
    np.testing.assert_array_equal(b.t, looped(data, statistic, b))


def logit(d):
    return sm.Logit(d.y, sm.add_constant(d.x)).fit(disp=0).params


def test_no_warning_filter_changes_which_replicates_fail():
    set_seed(3)
    data = pd.DataFrame({"x": (x := rnorm(25)), "y": 1 * (runif(25) < 1 / (1 + np.exp(-3 * x)))})
    runs = []
    for action in ("always", "ignore", "once"):
        with warnings.catch_warnings(record=True):
            warnings.simplefilter(action)
            runs.append(boot(data, logit, 40, seed=1))
    assert 0 < runs[0].failed < 40
    for run in runs[1:]:
        np.testing.assert_array_equal(run.t, runs[0].t)


def test_trouble_that_the_original_has_too_fails_no_replicate():
    def statistic(x):
        warnings.warn("stopped early", sm.tools.sm_exceptions.ConvergenceWarning, stacklevel=1)
        return x.mean()

    with pytest.warns(UserWarning, match="stopped early"):
        assert boot(AUTO.mpg, statistic, 9).failed == 0


def test_a_warning_whose_class_takes_two_arguments_is_passed_on():
    class Picky(UserWarning):
        def __init__(self, what, where):
            super().__init__(f"{what} in {where}")

    def statistic(x):
        warnings.warn(Picky("a slip", "the mean"), stacklevel=1)
        return x.mean()

    with pytest.warns(Picky) as caught:
        boot(AUTO.mpg, statistic, 9)
    assert "a slip in the mean (in 9 of 9 replicates)" in [str(each.message) for each in caught]


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.random.default_rng(1).normal,
        lambda: np.random.RandomState(1).normal,
        lambda: np.random.seed(1) or np.random.normal,
        lambda: random.Random(1).random,
    ],
)
def test_a_generator_of_the_users_is_never_copied_to_workers(make):
    def run(draw, n_jobs):
        return boot(np.arange(9.0), lambda x: draw(), 50, n_jobs=n_jobs).t

    with pytest.warns(FormulaCVWarning, match="n_jobs is ignored.*generator"):
        together = run(make(), 2)
    np.testing.assert_array_equal(together, run(make(), 1))


def test_a_generator_that_only_resamples_reach_is_refused():
    generator = np.random.default_rng(1)
    with pytest.raises(ArgumentError, match="generator"):
        boot(np.arange(9.0), lambda x: 0 if x[8] == 8 else generator.normal(), 50, n_jobs=2)


def test_draws_from_our_stream_do_not_depend_on_how_many_workers():
    with joblib.parallel_config("threading"):
        runs = [boot(AUTO.mpg, lambda x: runif(1), 50, seed=1, n_jobs=k).t for k in (2, 3)]
    np.testing.assert_array_equal(*runs)
    assert len(np.unique(runs[0])) == 50


def test_the_multiprocessing_backend_works():
    with joblib.parallel_config("multiprocessing"):
        b = boot(AUTO.mpg, lambda x: x.max() - x.iloc[0], 9, seed=1, n_jobs=2)
    np.testing.assert_array_equal(b.t, boot(AUTO.mpg, lambda x: x.max() - x.iloc[0], 9, seed=1).t)


def test_checks_of_a_statistic_leave_the_stream_alone():
    def noisy(d):
        return d.groupby("year").mpg.mean().std() + runif(1)

    set_seed(1)
    checked, after = boot(AUTO, noisy, 5, cluster="year").t, runif(1)
    set_seed(1)
    unchecked = boot(AUTO, lambda d: runif(1), 5, cluster="year", relabel=False).t
    assert runif(1) == after and (checked > unchecked).all()


PANEL = pd.DataFrame({"id": np.repeat([3, 5, 8, 9], 4), "y": np.arange(16.0) ** 2})


@pytest.mark.parametrize("kind", [int, str, "category"])
@pytest.mark.parametrize(
    "statistic",
    [
        lambda d: d.id.astype(int).mean(),
        lambda d: {"mean": d.y.mean(), "trend": d.y.corr(d.id.astype(int))},
        lambda d: d.y[d.id.astype(str) == "5"].sum(),
        lambda d: d.groupby("id", observed=True).y.mean().iloc[0],
    ],
)
def test_ids_whose_values_matter_are_never_changed_unasked(statistic, kind):
    data = PANEL.astype({"id": kind})
    with pytest.raises(ArgumentError, match="values of 'id'.*relabel=False.*relabel=True"):
        boot(data, statistic, 5, cluster="id")


def test_relabel_chooses():
    def run(**options):
        return boot(PANEL, lambda d: d.id.nunique(), 20, cluster="id", seed=1, **options)

    assert (run(relabel=False).t[:, 0] == (boot_array(run(relabel=False)) > 0).sum(axis=1)).all()
    assert (run(relabel=True).t == 4).all() and (run().t == 4).all()
    with pytest.raises(ArgumentError, match="column of ids"):
        boot(PANEL.y, np.mean, 5, cluster=PANEL.id.to_numpy(), relabel=True)


def test_fixed_effects_get_fresh_ids_and_a_sound_slope():
    formula = "mpg ~ weight + factor(year)"
    by_hand = boot(AUTO, lambda d: coef(lm(formula, d))["weight"], 30, cluster="year", seed=1)
    b = boot_glm(formula, AUTO, 30, cluster="year", seed=1)
    assert b.failed == 0 and b.se["weight"] == pytest.approx(by_hand.se.iloc[0])
    assert b.se.drop("weight").isna().all() and "slopes are sound" in str(b)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "Int8", "float32", "int8[pyarrow]"])
def test_narrow_numbers_are_widened(dtype):
    age = load_data("Wage").age
    for data in (age.astype(dtype), age.astype(dtype).to_frame(), {"age": age.astype(dtype)}):
        b = boot(data, lambda d: ((40 - pd.DataFrame(d).age) ** 3).mean(), 3)
        assert b.t0.iloc[0] == pytest.approx(((40 - age) ** 3).mean(), rel=1e-13)


@pytest.mark.parametrize(
    "samples",
    [
        [E, E],
        (E.to_numpy(), E.to_numpy()[:9]),
        [list(E), list(E)],
        [[1, 2], [1, 2, 3]],
        [AUTO, AUTO],
    ],
)
def test_several_samples_are_not_taken_for_rows(samples):
    with pytest.raises(ArgumentTypeError, match="list of 2 samples.*strata="):
        boot(samples, len, 5)


def test_one_sample_in_a_list_and_a_list_of_rows_are_clear():
    assert boot([E.to_numpy()], np.mean, 5).n == 392
    assert boot([[1, 2], [3, 4], [5, 7]], lambda rows: rows[:, 1].mean(), 5).n == 3


def test_scipy_results_are_their_fields():
    b = boot(AUTO, lambda d: stats.ttest_ind(d.mpg[d.origin == 2], d.mpg[d.origin == 3]), 5)
    assert b.t0.index.tolist() == ["statistic", "pvalue"]
    b = boot(AUTO, lambda d: stats.pearsonr(d.mpg, d.year), 5)
    assert b.t0["statistic"] == pytest.approx(AUTO.mpg.corr(AUTO.year))


def test_ran_gen_need_not_take_mle():
    b = boot(E, np.mean, 5, "parametric", ran_gen=lambda x: rnorm(9), seed=1)
    np.testing.assert_allclose(b.t[:, 0], rnorm(45, seed=1).reshape(5, 9).mean(axis=1))


def test_the_default_interval_is_the_best_that_applies():
    b = boot_glm("mpg ~ weight", AUTO, method="wild", cluster="year", seed=1)
    assert confint(b).equals(b.confint("stud")) and confint(b).columns.name == "Studentized"
    assert confint(b, parm=1).equals(confint(b).loc[["weight"]])
    mean = boot(E, np.mean, 999, seed=1)
    assert tuple(confint(mean).iloc[0]) == boot_ci(mean).bca and confint(mean).columns.name == "BCa"
    for other in (tsboot(E, np.mean, 999, l=9, seed=1), boot(E, np.min, 999, seed=1)):
        assert confint(other, level=0.8).columns.name == "Percentile"


@pytest.mark.parametrize("method", ["pairs", "residual"])
def test_the_bootstrap_of_a_search_repeats_it(method):
    data = AUTO.assign(noise=rnorm(392, seed=1))
    b = boot_fit(step(lm("mpg ~ weight + noise", data)), 40, method, seed=1)
    assert b.t0["noise"] == 0 and 0 < (b.t[:, 2] != 0).mean() < 0.5 and b.se["weight"] > 1e-4


def test_a_series_whose_dates_are_out_of_order_is_refused():
    dated = E.set_axis(pd.date_range("2020", periods=392))
    with pytest.raises(FormulaCVError, match="not in the order"):
        tsboot(dated.sample(frac=1, random_state=0), np.mean, 5, l=9)
