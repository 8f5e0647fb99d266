"""The shortcut for plain summaries equals calling the statistic on each resample."""

import numpy as np
import pytest

from formulacv import boot, load_data, runif, tsboot

DATA = load_data("Auto").assign(gappy=lambda d: d.mpg.where(d.year > 70))
COLUMN = "weight"

SUMMARIES = [
    lambda d, i: d.mpg[i].mean(),
    lambda d, i: float(np.median(d["mpg"].iloc[i])),
    lambda d, i: [d.loc[i, COLUMN].std(), np.std(d.weight[i]), d.weight.values[i].std()],
    lambda d, i: {"mean": d.iloc[i].mpg.mean(), "variance": d.mpg[i].var(ddof=0) / len(i)},
    lambda d, i: np.quantile(d.mpg.to_numpy()[i], 0.1) - d.mpg[i].quantile(q=0.9),
    lambda d, i: (d.mpg[i] > d.mpg[i].mean()).mean() / np.log(d.weight[i]).max(),
    lambda d, i, power=2: np.sum(abs(d.mpg[i] - 20) ** power),
    lambda d, i: [d.mpg[i].corr(d.weight[i]), d.mpg[i].cov(d.year[i])],
    lambda d, i: np.cov(d.mpg[i], d.weight[i])[1, 1] / np.cov(d.mpg[i], d.year[i])[0][1],
    lambda d, i: 1 + np.corrcoef(d.mpg[i], d.weight)[0, 1],
    lambda d, i: np.mean([d.mpg[i].min(), d.mpg[i].max()]),
]
OTHERS = [
    lambda d, i: d.gappy[i].corr(d.weight[i]),
    lambda d, i: np.cov(d.mpg[i], d.weight[i]),
    lambda d, i: np.cov(d.mpg[i], d.weight[i], ddof=0)[0, 1],
    lambda d, i: d.gappy[i].mean(),
    lambda d, i: d.mpg[i].mean() - d.mpg.mean(),
    lambda d, i: d.mpg[i].quantile((0.1, 0.9)),
    lambda d, i: 1.0 if d.mpg[i].mean() > 23.4 else 0.0,
    lambda d, i: d.mpg[i].values[0],
    lambda d, i: d.mpg[i].values @ d.weight[i].values,
    lambda d, i: np.mean(d.mpg[i].values * d.weight.values),
    lambda d, i: d.mpg[i].mean() + runif(1),
]


@pytest.mark.parametrize("statistic", SUMMARIES + OTHERS)
def test_the_shortcut_changes_nothing(statistic):
    looped = boot(DATA, lambda d, i: statistic(d, i), 12, seed=1)
    np.testing.assert_allclose(boot(DATA, statistic, 12, seed=1).t, looped.t, rtol=1e-13)


@pytest.mark.parametrize("statistic", SUMMARIES)
def test_plain_summaries_take_the_shortcut(statistic):
    assert boot(DATA, statistic, 700, seed=1).traced


@pytest.mark.parametrize("statistic", OTHERS)
def test_the_result_says_when_the_statistic_was_looped(statistic):
    assert not boot(DATA, statistic, 12, seed=1).traced


def test_the_tracer_runs_on_resamples_blocks_and_workers():
    assert boot(DATA.mpg, np.median, 20).traced and tsboot(DATA.mpg, np.mean, 20, l=5).traced
    assert boot(DATA, SUMMARIES[0], 20, n_jobs=2).traced
    assert boot(DATA.mpg.to_numpy(), np.quantile, 20, q=0.1).traced


def test_a_statistic_with_side_effects_is_called_for_every_replicate():
    calls = []

    def statistic(d, i):
        calls.append(i)
        return d.mpg[i].mean()

    boot(DATA, statistic, 12)
    assert len(calls) == 13


@pytest.mark.parametrize(
    ("data", "statistic"),
    [
        (DATA, lambda d, i: np.sum(d.mpg.values[i] * (d.origin.values == 1))),
        (DATA, lambda d, i: np.sum(d.mpg.values[i] * (d.origin.values != 1))),
        (DATA, lambda d, i: d.mpg[i].cov(d.weight[i], 5)),
        (DATA.convert_dtypes(), lambda d, i: d.mpg.values[i].var()),
    ],
)
def test_what_a_stand_in_would_misread_is_looped(data, statistic):
    looped = boot(data, lambda d, i: statistic(d, i), 20, seed=1)
    np.testing.assert_allclose(boot(data, statistic, 20, seed=1).t, looped.t, rtol=1e-12)
