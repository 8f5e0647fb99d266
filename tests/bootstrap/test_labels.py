"""Row labels never pair the wrong rows, and are never lost without a word."""

import numpy as np
import pandas as pd
import pytest

from formulacv import (
    ArgumentError,
    FormulaCVError,
    boot,
    boot_array,
    boot_glm,
    coef,
    fitted,
    jackknife,
    lm,
    load_data,
    replicate,
    rnorm,
    sample,
    tsboot,
)

AUTO = load_data("Auto")
FIT = lm("mpg ~ weight", AUTO)
DATA = AUTO.assign(fit=FIT.fitted(), e=FIT.residuals())
AMERICAN = AUTO[AUTO.origin == 1]


def looked_up(d, i):
    x = d.iloc[i]
    return x.loc[x[x.origin == 1].index].mpg.mean()


@pytest.mark.parametrize(
    "statistic",
    [
        lambda d, i: d[["fit"]].join(d.e[i]).sum(axis=1).std(),
        lambda d, i: d[["fit"]].merge(d.e[i], left_index=True, right_index=True).e.std(),
        lambda d, i: (d.fit[:20] + d.e[i[:20]]).std(),
        looked_up,
    ],
)
def test_joins_parts_of_the_draw_and_repeated_labels_are_refused(statistic):
    with pytest.raises(ArgumentError, match="label"):
        boot(DATA, statistic, 9, seed=1)


def dropped(d, i):
    x = d.iloc[i]
    return x.drop(x[x.origin != 1].index).mpg.mean()


def joined(d, i):
    return d[["origin"]].iloc[i].join(d.mpg).query("origin == 1").mpg.mean()


@pytest.mark.parametrize("statistic", [dropped, joined])
def test_labels_that_keep_each_row_whole_are_fine(statistic):
    b = boot(DATA, statistic, 9, seed=1)
    want = [DATA.iloc[i].query("origin == 1").mpg.mean() for i in boot_array(b, indices=True)]
    np.testing.assert_allclose(b.t[:, 0], want)


def test_a_fits_data_is_wide_enough_to_square():
    fit = lm("mpg ~ year", AUTO.astype({"year": "int8"}))
    b = boot_glm(fit, R=2, statistic=lambda f: (f.data.year**2).mean())
    assert b.t0[0] == pytest.approx((AUTO.year**2).mean())


@pytest.mark.parametrize("replace", [False, True])
def test_a_sampled_series_goes_by_position(replace):
    assigned = AMERICAN.assign(mpg=sample(AMERICAN.mpg, replace=replace, seed=1)).mpg
    np.testing.assert_array_equal(
        assigned, sample(AMERICAN.mpg.to_numpy(), replace=replace, seed=1)
    )


BY_YEAR = AUTO.set_index("year")


@pytest.mark.parametrize(
    "data, statistic",
    [
        (AMERICAN, lambda d: (d.mpg - FIT.fitted()).std()),
        (AUTO.sort_values("mpg"), lambda d: d.mpg.corr(AUTO.weight.sort_values())),
        (AMERICAN, lambda d, i: d.iloc[i].mpg.mean() + d.mpg.corr(AUTO.weight)),
        (BY_YEAR, lambda d: np.polyfit(d.index, d.mpg, 1)[0]),
        (BY_YEAR, lambda d, i: d.iloc[i].groupby(level=0).mpg.mean().std()),
        (BY_YEAR, lambda d: d.groupby(level=0).mpg.mean()),
        (BY_YEAR, lambda d: d.loc[76:].mpg.mean()),
    ],
)
@pytest.mark.parametrize(
    "call", [lambda d, f: boot(d, f, 5), jackknife, lambda d, f: tsboot(d.sort_index(), f, 5, l=3)]
)
def test_a_statistic_that_would_miss_its_labels_is_refused(call, data, statistic):
    if call is not jackknife and data.index.sort_values().equals(AUTO.index):
        data = data[1:]  # so that sorting does not number it
    with pytest.raises(ArgumentError, match="row labels"):
        call(data, statistic)


def test_a_random_statistic_is_not_taken_for_one_that_reads_labels():
    generator = np.random.default_rng(0)
    assert boot(AMERICAN, lambda d: d.mpg.mean() + generator.normal(), 5).failed == 0


def test_an_index_level_used_as_a_column_gets_the_remedy():
    with pytest.raises(KeyError, match="reset_index"):
        boot(BY_YEAR, lambda d: d.groupby("year").mpg.mean(), 5)


def test_an_outside_series_taken_by_the_draw_pairs_with_the_resample():
    def slope(d, i, weights=None):
        weights = AMERICAN.weight.iloc[i] if weights is None else weights
        return coef(lm("mpg ~ year", d.iloc[i], weights=weights))

    want = boot(AMERICAN, lambda d, i: slope(d, i, "weight"), 5, seed=1).t
    np.testing.assert_allclose(boot(AMERICAN, lambda d, i: slope(d, i), 5, seed=1).t, want)


def test_clusters_given_as_an_array_get_fresh_ids_unless_their_values_are_used():
    def draws(statistic, **options):
        return boot(AUTO, statistic, 9, seed=1, **options).t

    def spread(d):
        return d.groupby("year").mpg.mean().std()

    def trend(d):
        return d.mpg.corr(d.year)

    years = AUTO.year.to_numpy()
    np.testing.assert_allclose(draws(spread, cluster=years), draws(spread, cluster="year"))
    np.testing.assert_allclose(
        draws(trend, cluster=years), draws(trend, cluster="year", relabel=False)
    )


def test_a_ran_gen_whose_shuffle_pandas_undoes_is_refused():
    def simulated(shuffle):
        return boot(
            DATA,
            lambda d: d.mpg.corr(d.weight),
            9,
            "parametric",
            ran_gen=lambda d: d.assign(mpg=d.fit + shuffle(d.e)),
        )

    assert simulated(sample).se[0] > 0
    with pytest.raises(ValueError, match="to_numpy"):
        simulated(lambda e: e.sample(frac=1, replace=True, random_state=1))
    with pytest.raises(ArgumentError, match="to_numpy"):
        simulated(lambda e: e.sample(frac=1))


def masked_twice(d, i):
    x = d.iloc[i]
    return x[x.origin == 1][x.year > 75].mpg.mean()


def grouped_by_more_rows(d, i):
    x = d.iloc[i]
    return x[x.origin == 1].groupby(x.year).mpg.mean().std()


def reweighted(d, i):
    first = lm("mpg ~ weight", d, subset=i)
    return coef(lm("mpg ~ year", d, subset=i, weights=1 / fitted(first)))


@pytest.mark.filterwarnings("ignore:Boolean Series")
@pytest.mark.parametrize("statistic", [masked_twice, grouped_by_more_rows, reweighted])
def test_errors_about_repeated_labels_give_the_line_to_write(statistic):
    with pytest.raises((FormulaCVError, IndexError), match=r"d\.iloc\[i\]"):
        boot(AUTO, statistic, 5, seed=1)


def test_a_dummy_for_each_cluster_has_no_interval_and_needs_no_warning():
    b = boot_glm("mpg ~ weight + factor(year)", AUTO[::3], R=200, cluster="year", seed=1)
    assert b.confint().dropna().index.tolist() == ["weight"]


FEW = pd.Series([3.0, 1, 4, 2, 5])


@pytest.mark.parametrize(
    "run",
    [
        lambda seen: boot(FEW, lambda d: seen(d.sort_values()), 30, seed=1).t,
        lambda seen: boot(FEW, lambda d, i: seen(d[i].nlargest(2)), 30, seed=1).t,
        lambda seen: boot(FEW.to_frame("x"), lambda d: seen(d.sort_values("x")), 30, seed=1).t,
        lambda seen: boot(FEW, lambda x, i, j: seen(x[i].mean() - x[j]), 30, m=2, seed=1).t,
        lambda seen: replicate(30, lambda: seen(sample(FEW, 3)), seed=1),
    ],
)
def test_returned_row_numbers_are_no_names(run):
    np.testing.assert_array_equal(run(lambda value: value), run(np.asarray))


def test_counts_of_whole_numbers_are_still_matched_by_label():
    digits = pd.Series(np.arange(90) % 3)
    counted = boot(digits, lambda d: d.value_counts(), 20, seed=1)
    np.testing.assert_array_equal(counted.t, boot(digits, lambda d: np.bincount(d), 20, seed=1).t)


def test_simulated_data_has_the_form_of_the_real():
    def variances(data, statistic, form):
        def ran_gen(_):
            return form(rnorm(5))

        return boot(data, statistic, 9, "parametric", ran_gen=ran_gen, seed=1).t

    unbiased = variances(FEW.to_numpy(), lambda x: x.var(ddof=1), np.asarray)
    np.testing.assert_allclose(variances(FEW, lambda x: x.var(), np.asarray), unbiased)
    np.testing.assert_allclose(
        variances(FEW.to_numpy(), lambda x: x.var(), pd.Series), 0.8 * unbiased
    )
    column = variances(FEW.to_frame("x"), lambda d: d.x.var(), lambda x: x[:, None])
    np.testing.assert_allclose(column, unbiased)


@pytest.mark.parametrize(
    "statistic, keywords",
    [
        (lambda d: d.mpg[AUTO.origin == 1].mean(), {}),
        (lambda d: (d.mpg - FIT.fitted()).std(), {}),
        (lambda d: coef(lm("mpg ~ year", d, weights=AUTO.weight)), {}),
        (lambda d, w: np.average(d.mpg, weights=w), {"w": AUTO.weight}),
    ],
)
def test_a_resampled_frame_is_not_paired_with_the_original_rows(statistic, keywords):
    for call, more in [(boot, {"R": 5}), (jackknife, {})]:
        with pytest.raises(ArgumentError, match="to_numpy"):
            call(AUTO, statistic, **more, **keywords)


def test_the_original_rows_may_stay_fixed_where_that_is_the_point():
    shuffled = boot(AUTO, lambda d: d.mpg.corr(AUTO.weight), 20, "permutation", seed=1)
    assert np.abs(shuffled.t).max() < 0.3
    by_series = boot(DATA.e, lambda e: (DATA.fit + e).std(), 9, seed=1)
    by_array = boot(DATA, lambda d: (DATA.fit.to_numpy() + d.e).std(), 9, seed=1)
    np.testing.assert_allclose(by_series.t, by_array.t)
    test_error = boot(AUTO, lambda d: (AUTO.mpg - lm("mpg ~ weight", d).predict(AUTO)).std(), 9)
    assert test_error.failed == 0
