"""Tracing a statistic equals calling it on each resample."""

import random
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from generated_statistics import PREAMBLE, awkward_data, statistic_source
from scipy import stats

from formulacv import boot, jackknife, load_data, runif, set_seed, tsboot
from formulacv.bootstrap import statistic as calling

DATA = load_data("Auto").assign(gappy=lambda d: d.mpg.where(d.year > 70))
COLUMN, COLUMNS = "weight", ["mpg", "weight"]
WEIGHTS = DATA.weight.to_numpy()
GENERATED = 300


def alpha(x, y):
    return (y.var() - x.cov(y)) / (np.var(x, ddof=1) + y.var() - 2 * np.cov(x, y)[0, 1])


def alpha_of_frame(d, i):
    s = np.cov(d[COLUMNS].loc[i], rowvar=False)
    return (s[1, 1] - s[0, 1]) / (s[0, 0] + s[1, 1] - 2 * s[0, 1])


def difference(d, i):
    s = d.iloc[i]
    return s.mpg[s.origin == 1].mean() - s[s.origin != 1]["mpg"].mean()


def with_new_column(d):
    d["ratio"] = d.mpg / d.weight
    low, high = np.percentile(d.ratio, [25, 75])
    return high - low


TRACED = [
    lambda d, i: d.mpg[i].mean(),
    lambda d, i: float(np.median(d["mpg"].iloc[i])),
    lambda d, i: [d.loc[i, COLUMN].std(), np.std(d.weight[i]), d.weight.values[i].std()],
    lambda d, i: {"mean": d.iloc[i].mpg.mean(), "variance": d.mpg[i].var(ddof=0) / len(i)},
    lambda d, i: np.percentile(d.mpg.to_numpy()[i], 10) - d.mpg[i].quantile(q=0.9),
    lambda d, i: (d.mpg[i] > d.mpg[i].mean()).mean() / np.log(d.weight[i]).max(),
    lambda d, i, power=2: np.sum(abs(d.mpg[i] - 20) ** power),
    lambda d, i: [d.gappy[i].corr(d.weight[i]), d.mpg[i].cov(d.year[i]), d.gappy[i].mean()],
    lambda d, i: 1 + np.corrcoef(d.mpg[i], d.weight)[0, 1],
    lambda d, i: np.average(d.mpg[i], weights=WEIGHTS[i]) - d.mpg.mean(),
    lambda d, i: d.mpg[i].quantile((0.1, 0.9)),
    lambda d, i: 1.0 if d.mpg[i].mean() > 23.4 else 0.0,
    lambda d, i: alpha(d.mpg[i], d.acceleration[i]),
    lambda d: d.groupby("origin").mpg.mean(),
    lambda d: d[COLUMNS].corr().loc["mpg", "weight"],
    lambda d: pd.Series({"trimmed": stats.trim_mean(d.mpg, 0.1), "skew": stats.skew(d.mpg)}),
    lambda d: stats.pearsonr(d.mpg, d.weight)[0],
    partial(lambda d, name: d[name].max(), name="mpg"),
    *(alpha_of_frame, difference, with_new_column),
]
LOOPED = [
    lambda d, i: d.mpg[i].values @ d.weight[i].values,
    lambda d, i: d.mpg[i].mean() + runif(1),
    lambda d, i: d.mpg[i].cov(d.weight[i], 5),
    lambda d, i: d.convert_dtypes().mpg.values[i].var(),
    lambda d, i: len(f"{d.mpg[i].mean()}"),
    lambda d, i: isinstance(d.mpg[i].mean(), float) * d.mpg[i].mean(),
    lambda d: stats.pearsonr(d.mpg, d.acceleration)[1],
]


@pytest.fixture
def looping(monkeypatch):
    """Makes a call with the tracer switched off."""

    def call(function, *arguments, **keywords):
        with monkeypatch.context() as patch:
            patch.setattr(calling.RowStatistic, "_traced", lambda self, draws: None)
            patch.setattr(calling, "always_traces", lambda *arguments: False)
            return function(*arguments, **keywords)

    return call


@pytest.mark.parametrize("statistic", TRACED + LOOPED)
def test_ordinary_statistics_are_traced_and_nothing_changes(statistic, looping):
    b = boot(DATA, statistic, 12, seed=1)
    assert b.traced == (statistic in TRACED)
    np.testing.assert_allclose(b.t, looping(boot, DATA, statistic, 12, seed=1).t, rtol=1e-12)


def outcome_of(source, data, run):
    """The replicates; whether they were traced; and all else that a user could notice."""
    names = {"OUTER": data.y.to_numpy(), "IDENTITY": np.arange(len(data))}
    exec(PREAMBLE + source, names)
    set_seed(1)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        try:
            b = run(data, names["statistic"])
        except Exception as error:
            return np.empty(0), False, repr(error)
    effects = names["log"], names["seen"], names["calls"], runif(1)[0]
    said = sorted(str(each.message) for each in raised)
    return b.t, getattr(b, "traced", False), (b.failed, said, effects)


def test_generated_statistics_equal_the_loop(looping, monkeypatch):
    # The check of the first replicate is a second line of defence, and must not hide a fault.
    def unchecked(self, draws, real=calling.RowStatistic._traced):
        self._tracer_checked |= not warns
        return real(self, draws)

    monkeypatch.setattr(calling.RowStatistic, "_traced", unchecked)
    runs = [partial(boot, R=10)] * 8 + [jackknife, partial(boot, R=10, simple=True)]
    runs += [partial(tsboot, R=10, l=3, n_sim=9)]
    frames = [awkward_data(n, seed) for seed, n in enumerate([4, 7, 7, 12, 12, 30, 30, 150])]
    traced = 0
    for seed in range(GENERATED):
        chance = random.Random(seed)
        source, data = statistic_source(chance), chance.choice(frames)
        run = chance.choice(runs if len(data) < 30 else runs[:1])
        expected, _, noticed_then = looping(outcome_of, source, data, run)
        warns = "future" in str(noticed_then).lower()  # pandas 2's notices, which only it can catch
        t, was_traced, noticed = outcome_of(source, data, run)
        assert noticed == noticed_then, f"{seed}: {source}"
        np.testing.assert_allclose(t, expected, rtol=1e-9, err_msg=f"{seed}: {source}")
        traced += was_traced
    assert traced > GENERATED / 3


def test_a_resample_with_an_empty_group_fails_as_in_the_loop(looping):
    def statistic(d):
        return d.mpg[d.cylinders == 5].mean()

    with pytest.warns(UserWarning, match="replicates failed") as raised:
        b, looped = boot(DATA, statistic, 99, seed=1), looping(boot, DATA, statistic, 99, seed=1)
    assert b.traced and b.failed == looped.failed > 0
    assert str(raised[0].message) == str(raised[1].message)
    np.testing.assert_array_equal(b.t, looped.t)


@pytest.mark.parametrize("seed", range(4))
def test_a_comparison_that_rounding_could_tip_is_the_loops(seed, looping):
    def statistic(d):
        return d.mpg.mean() + (d.mpg.cov(d.mpg) >= d.mpg.var())

    b, looped = boot(DATA, statistic, 20, seed=seed), looping(boot, DATA, statistic, 20, seed=seed)
    np.testing.assert_array_equal(b.t, looped.t)


def test_replicates_tie_with_the_original_as_in_the_loop(looping):
    d = pd.DataFrame({"x": [0.1, 0.2, 0.3, 0.7], "y": [0.3, 0.1, 0.7, 0.2]})
    job = d, lambda d: d.x.cov(d.y), 200
    b, looped = boot(*job, seed=1), looping(boot, *job, seed=1)
    assert b.traced and (b.t == b.t0[0]).any()
    np.testing.assert_array_equal(np.sign(b.t - b.t0[0]), np.sign(looped.t - b.t0[0]))


@pytest.mark.parametrize("options", [{}, {"simple": True}])
def test_a_branch_that_draws_keeps_its_place_in_the_stream(options, looping):
    def statistic(d):
        return runif(1)[0] if len(d[d.origin == 1]) > 250 else d.mpg.mean()

    b, looped = (
        run(DATA, statistic, 30, seed=1, **options) for run in (boot, partial(looping, boot))
    )
    assert 0 < (b.t < 1).sum() < 30
    np.testing.assert_array_equal(b.t, looped.t)


def test_the_tracer_runs_on_resamples_blocks_and_workers():
    assert boot(DATA.mpg, np.median, 20).traced and tsboot(DATA.mpg, np.mean, 20, l=5).traced
    assert boot(DATA, lambda d, i: d.mpg[i].mean(), 20, n_jobs=2).traced
    assert boot(DATA.mpg.to_numpy(), np.quantile, 20, q=0.1).traced


def test_a_statistic_with_side_effects_is_called_for_every_replicate():
    calls, count, outside = [], 0, DATA.reset_index(drop=True).assign(total=0)

    def appending(d, i):
        calls.append(i)
        return d.mpg[i].mean()

    def counting(d, i):
        nonlocal count
        count += 1
        return d.mpg[i].mean()

    def assigning(d, i):
        outside["total"] = outside.total + 1
        return d.mpg[i].mean()

    for statistic in (appending, counting, assigning):
        boot(DATA, statistic, 12)
    assert len(calls) == count == outside.total[0] == 13
