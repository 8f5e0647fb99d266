"""How boot calls a statistic, reads its values and reports trouble."""

import pickle
import warnings
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from formulacv import (
    ArgumentTypeError,
    FitError,
    FitWarning,
    FormulaCVError,
    FormulaCVWarning,
    boot,
    boot_array,
    boot_ci,
    load_data,
    runif,
    set_seed,
)
from formulacv.bootstrap import resamples
from formulacv.errors import warn

AUTO = load_data("Auto")
MPG = AUTO.mpg.to_numpy()


def mean_mpg(d, i):
    return np.asarray(d["mpg"])[i].mean()


def replicates(data, statistic, **options):
    return boot(data, statistic, 20, seed=1, **options).t


@pytest.mark.parametrize(
    "data",
    [
        AUTO.set_index("name"),
        AUTO.set_axis([7] * 392),
        AUTO.set_index(["year", "origin"]),
        AUTO.convert_dtypes(),
        AUTO.convert_dtypes(dtype_backend="pyarrow"),
        {"mpg": MPG, "name": AUTO.name.set_axis(range(392, 0, -1))},
    ],
)
def test_odd_frames_give_the_clean_answer(data):
    want = replicates(AUTO, mean_mpg)
    for statistic in (
        lambda d, i: d.mpg[i].mean(),
        lambda d, i: d.loc[i, "mpg"].mean(),
        lambda d, i: d.iloc[i].mpg.describe()["mean"],
        lambda d: d.mpg[np.arange(392)].mean(),
    ):
        np.testing.assert_allclose(replicates(data, statistic), want)


def test_polars_lists_and_dicts_with_matrices():
    import polars

    want = replicates(AUTO, mean_mpg)
    np.testing.assert_allclose(replicates(polars.DataFrame({"mpg": MPG}), mean_mpg), want)
    np.testing.assert_allclose(replicates(polars.Series(MPG), np.mean), want)
    np.testing.assert_allclose(replicates(list(MPG), lambda x, i: x[i].mean()), want)
    with_matrix = {"mpg": MPG, "X": np.ones((392, 2))}
    np.testing.assert_allclose(
        replicates(with_matrix, lambda d: d["mpg"] @ d["X"][:, 0] / 392), want
    )


def test_extra_arguments_reach_either_form_of_statistic():
    want = replicates(MPG, lambda x, i: np.quantile(x[i], 0.1))
    assert (replicates(MPG, np.quantile, q=0.1) == want).all()
    assert (replicates(MPG, lambda x, i, p: np.percentile(x[i], p), p=10) == want).all()


@pytest.mark.parametrize(
    "statistic, options",
    [
        (lambda x, i: np.c_[x[i].mean(axis=1), x[i].max(axis=1)], {}),
        (lambda x, i: (x[i].mean(axis=1), x[i].max(axis=1)), {}),
        (lambda x, axis=0: {"a": x.mean(axis), "b": x.max(axis)}, {}),
        (lambda x, w: [w @ x, np.where(w, x, 0).max(axis=1)], {"stype": "w"}),
    ],
)
def test_vectorizing_changes_nothing(statistic, options):
    want = replicates(MPG, lambda x: [x.mean(), x.max()])
    np.testing.assert_allclose(replicates(MPG, statistic, vectorized=True, **options), want)


def test_a_statistic_that_assigns_to_its_data_edits_a_copy():
    def correlation(d, i):
        d["mpg"] = d.mpg.to_numpy()[i]
        return d.mpg.corr(d.weight)

    data = AUTO.copy()
    want = replicates(data, lambda d, i: np.corrcoef(MPG[i], d.weight)[0, 1], sim="permutation")
    np.testing.assert_allclose(replicates(data, correlation, sim="permutation"), want)
    pd.testing.assert_frame_equal(data, AUTO)


def test_ran_gen_edits_a_copy():
    def shifted(d, by):
        d += by
        return d

    b = boot(np.zeros(3), np.sum, 4, sim="parametric", ran_gen=shifted, mle=1)
    assert b.t.ravel().tolist() == [3] * 4


def test_results_pickle_and_outlive_edits_of_the_data():
    values = MPG.copy()
    b = boot(values, lambda x, i: np.cbrt(x[i]).mean(), 300, seed=1)
    want = boot_ci(b, 0.8, "bca").bca
    values[:] = 0
    assert boot_ci(pickle.loads(pickle.dumps(b)), 0.8, "bca").bca == want


def test_labelled_values_are_aligned_by_label():
    Pair = namedtuple("Pair", "low high")
    want = replicates(MPG, lambda x: [x.min(), x.max()])
    for statistic in (
        lambda x: pd.Series({"low": x.min(), "high": x.max()})[:: 1 if x[0] == 18 else -1],
        lambda x: Pair(x.min(), x.max()),
        lambda x: {"low": x.min(), "high": x.max()},
    ):
        b = boot(MPG, statistic, 20, seed=1)
        assert list(b.se.index) == ["low", "high"]
        assert (b.t == want).all()


def test_a_replicate_that_loses_a_label_is_blank_throughout():
    with pytest.warns(FormulaCVWarning, match="labels lacked 5") as caught:
        b = boot(
            AUTO, lambda d: d.groupby("cylinders").mpg.mean().drop(3, errors="ignore"), 100, seed=1
        )
    lost = boot_array(b)[:, AUTO.cylinders == 5].sum(axis=1) == 0
    assert len(caught) == 1 and b.failed == lost.sum() > 0
    assert (np.isnan(b.t) == lost[:, None]).all()
    np.testing.assert_allclose(b.se, b.t[~lost].std(axis=0, ddof=1))


def raising(error):
    def trouble():
        raise error

    return trouble


@pytest.mark.parametrize(
    "trouble",
    [
        raising(FitError("no fit")),
        raising(np.linalg.LinAlgError("no fit")),
        lambda: warn("no fit", FitWarning),
    ],
)
def test_fitting_trouble_is_counted_and_reported_once(trouble):
    def statistic(x, i):
        if i[0] % 2:
            trouble()
        return x[i].mean()

    with pytest.warns(FormulaCVWarning, match="of 50 replicates failed.*no fit") as caught:
        b = boot(MPG, statistic, 50, seed=1)
    odd = boot_array(b, indices=True)[:, 0] % 2 == 1
    assert len(caught) == 1 and b.failed == odd.sum() and f"{b.failed} failed" in repr(b)
    assert (np.isnan(b.t[:, 0]) == odd).all()


def test_mistakes_are_raised():
    with pytest.raises(ZeroDivisionError):
        boot(MPG, lambda x, i: 1 / 0, 10)
    with pytest.raises(ArgumentTypeError, match="write d.iloc"):
        boot(AUTO, lambda d, i: d[i].mpg.mean(), 10)
    with pytest.warns(FormulaCVWarning, match="missing values"):
        boot([1, np.nan], np.mean, 10)
    with pytest.raises(AttributeError):
        boot(MPG, lambda x, i: x.nothing if i[1] != 1 else 0.0, 10)
    with pytest.raises(FitError, match="failed in all 10 replicates.*duplicate"):
        boot(AUTO, lambda d, i: d.mpg[i].reindex(range(392)).mean(), 10)


def test_only_a_statistic_that_ignores_its_index_is_warned_of():
    def forgetful(d, i):
        d.iloc[i]
        return d.mpg.mean()

    for statistic in (forgetful, lambda d, i: d.mpg.mean()):
        with pytest.warns(FormulaCVWarning, match="ignore its index"):
            assert boot(AUTO, statistic, 20).se[0] == 0
    assert boot(np.ones(9), lambda x, i: x[i].mean(), 20).se[0] == 0
    assert boot(AUTO, lambda d, i: d.origin[i].median(), 20).se[0] == 0


def test_other_libraries_warnings_come_once_with_a_count():
    def statistic(x, i):
        if i[0]:
            warnings.warn(f"step {i[0]} was long", DeprecationWarning, stacklevel=1)
        return x[i].mean()

    with pytest.warns(DeprecationWarning, match=r"in 20 of 20 replicates") as caught:
        boot(MPG, statistic, 20, seed=1)
    assert len(caught) == 1


PANEL = pd.DataFrame({"firm": list("cabcaacbdd"), "y": np.arange(10.0) ** 2})


@pytest.mark.parametrize("cluster", ["firm", PANEL.firm])
def test_a_cluster_drawn_twice_is_kept_twice_under_fresh_ids(cluster):
    means = PANEL.groupby("firm").y.mean().to_numpy()
    want = replicates(means, lambda m: [m.mean(), 4])

    def of_groups(d):
        return [d.groupby("firm").y.mean().mean(), d.firm.nunique()]

    np.testing.assert_allclose(replicates(PANEL, of_groups, cluster=cluster), want)
    indexed = replicates(PANEL, lambda d, i: of_groups(d.iloc[i]), cluster=cluster)
    np.testing.assert_allclose(indexed, want)


def test_a_cluster_index_means_original_rows_unless_ids_are_read():
    y = PANEL.y.to_numpy()
    want = replicates(PANEL.groupby("firm").y.sum(), np.sum)
    assert (replicates(PANEL, lambda d, i: y[i].sum(), cluster="firm") == want).all()
    assert (replicates(y, lambda y, f: f @ y, cluster=PANEL.firm, stype="f") == want).all()


def test_text_strata_keep_each_row_in_its_stratum():
    drawn = boot_array(boot(PANEL, lambda d: d.y.sum(), 30, strata="firm"), indices=True)
    firms = PANEL.firm.to_numpy()
    assert (firms[drawn] == firms).all() and len(np.unique(drawn, axis=0)) > 20


def test_antithetic_pairs_stay_in_their_strata():
    b = boot(PANEL, lambda d: d.y.sum(), 40, "antithetic", strata="firm")
    firms = PANEL.firm.to_numpy()
    assert (firms[boot_array(b, indices=True)] == firms).all()
    assert np.corrcoef(b.t[:20, 0], b.t[20:, 0])[0, 1] < -0.5


def test_permutations_give_a_p_value_and_no_interval():
    b = boot(AUTO, lambda d, i: [MPG[i] @ d.weight, MPG[i].sum()], 99, "permutation")
    assert b.p_value.tolist() == [0.02, 1]
    assert b.to_frame().loc[0, ["p_less", "p_greater"]].tolist() == [0.01, 1]
    with pytest.raises(FormulaCVError, match="null distribution"):
        boot_ci(b)
    with pytest.warns(FormulaCVWarning, match="one variable only"):
        boot(AUTO, lambda d: d.mpg.corr(d.weight), 9, "permutation")


@pytest.mark.parametrize("sim", ["ordinary", "permutation", "antithetic"])
def test_past_the_limit_replicates_are_drawn_one_by_one(monkeypatch, sim):
    monkeypatch.setattr(resamples, "MOST_INDICES", 1000)
    b = boot(MPG, lambda x: x @ np.arange(392), 21, sim, seed=1)
    assert b.simple and "simple=TRUE" in repr(b)
    np.testing.assert_allclose(MPG[boot_array(b, indices=True)] @ np.arange(392), b.t[:, 0])
    if sim == "ordinary":
        assert (b.t == boot(MPG, lambda x: x @ np.arange(392), 21, simple=True, seed=1).t).all()


def test_resamples_are_recovered_even_between_a_statistics_own_draws():
    b = boot(MPG, lambda x: [x.sum(), *runif(1)], 10, simple=True)
    np.testing.assert_allclose(boot_array(b) @ MPG, b.t[:, 0])


def test_concurrent_seeded_calls_do_not_disturb_each_other():
    def run(seed):
        return boot(MPG, lambda x: x.mean() + runif(1), 300, simple=True, seed=seed).t

    set_seed(1)
    settings = warnings.showwarning, list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, range(8)))
    assert all((t == run(seed)).all() for seed, t in enumerate(together))
    assert runif(1) == runif(1, seed=1)
    assert (warnings.showwarning, warnings.filters) == settings


@pytest.mark.parametrize(
    "arguments, words",
    [
        ({"R": 0}, "R must be from 1 to 10,000,000"),
        ({"R": 10**12}, "R must be from 1 to 10,000,000"),
        ({"R": 10**6, "sim": "balanced"}, "limit is 50,000,000"),
        ({"R": 10**6, "statistic": lambda d: d.mpg}, "limit of 100,000,000 values"),
        ({"sim": "ordnary"}, "Did you mean 'ordinary'"),
        ({"sim": "parametric"}, "needs ran_gen"),
        ({"ran_gen": print}, 'sim="parametric"'),
        ({"strata": "orgin"}, "Did you mean 'origin'"),
        ({"strata": [1, 2]}, "each of the 392 rows"),
        ({"cluster": np.where(MPG > 40, np.nan, 1)}, "cluster is missing"),
        ({"cluster": "year", "strata": "origin"}, "more than one stratum"),
        ({"ncpus": 2}, "n_jobs"),
        ({"data": AUTO.head(0)}, "no rows"),
        ({"data": (MPG, MPG)}, "list of 2 samples"),
        ({"data": "Auto"}, "must be a data frame"),
        ({"statistic": 3}, "must be a function"),
        ({"statistic": lambda d, i: None}, "lack a return"),
        ({"statistic": lambda d, i: "a"}, "real numbers"),
        ({"statistic": lambda d, i, q: q}, "q=..."),
        ({"statistic": np.mean, "stype": "w"}, "two parameters"),
        ({"vectorized": True}, "axis=1"),
    ],
)
def test_bad_input_names_its_cause(arguments, words):
    with pytest.raises(FormulaCVError, match=words):
        boot(**{"data": AUTO, "statistic": mean_mpg, "R": 5, **arguments})


def test_with_fresh_cluster_ids_the_index_must_not_reach_outside_the_data():
    data = load_data("Auto")
    outside = data.mpg.to_numpy()

    def of_groups(d, i):
        return pd.Series(outside[i]).groupby(d.year.values[i]).mean().mean()

    with pytest.raises(FormulaCVError, match="Make that a column"):
        boot(data, of_groups, 20, cluster="year")


def test_editing_a_field_leaves_the_result_alone():
    b = boot(np.arange(10.0), np.mean, 20)
    original = b.t0
    original *= 100
    assert b.t0.tolist() == [4.5]
