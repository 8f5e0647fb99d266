"""Intervals, influence values, the jackknife and block resampling, where R is no guide."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest

from formulacv import (
    FormulaCVError,
    FormulaCVWarning,
    boot,
    boot_array,
    boot_ci,
    coef,
    empinf,
    jack_after_boot,
    jackknife,
    lm,
    load_data,
    rnorm,
    tsboot,
)
from formulacv.bootstrap import influence_values

BOSTON = load_data("Boston")
CRIME = BOSTON.crim.to_numpy()


@pytest.fixture(scope="module")
def b():
    return boot(CRIME, lambda x: {"mean $": x.mean(), "sd": x.std()}, 999, seed=1)


def test_fields_tables_and_confint_agree(b):
    one, several = boot_ci(b, index="sd"), boot_ci(b, [0.9, 0.95], index=1)
    assert one.student is None and "No Studentized interval" in repr(one)
    assert tuple(several.bca.loc[0.95]) == one.bca == (one.bca.lower, one.bca.upper)
    assert len(several.to_frame()) == 8
    np.testing.assert_allclose(b.confint().loc["sd"], one.bca)
    np.testing.assert_allclose(b.confint("perc", 0.9).loc["sd"], several.percent.loc[0.9])
    np.testing.assert_allclose(np.diag(b.vcov()), b.se**2)


def test_a_decreasing_scalar_transformation(b):
    flipped = boot_ci(b, h=lambda t: -math.log(t), hinv=lambda t: math.exp(-t))
    logged = boot_ci(b, h=np.log, hinv=np.exp)
    np.testing.assert_allclose(flipped.to_frame().lower, logged.to_frame().lower)


def test_all_says_why_an_interval_is_missing():
    with pytest.warns(FormulaCVWarning, match="constant"):
        assert boot_ci(boot(np.ones(5), np.mean, 50)).to_frame().empty
    with pytest.warns(FormulaCVWarning, match="too few replicates"):
        assert boot_ci(boot(CRIME, np.mean, 1)).normal is None
    with pytest.warns(FormulaCVWarning, match="too few replicates.*Percentile"):
        assert "extreme quantiles" in repr(boot_ci(boot(CRIME, np.mean, 15)))
    assert "no replicate is below" in boot_ci(boot(CRIME, np.min, 200)).unavailable["bca"]
    parametric = boot(CRIME, np.mean, 200, "parametric", ran_gen=lambda x, m: rnorm(9, 3.6))
    assert boot_ci(parametric).percent and "parametric" in boot_ci(parametric).unavailable["bca"]
    with pytest.raises(FormulaCVError, match="parametric"):
        boot_ci(parametric, type="bca")


def test_confint_blanks_only_the_constant_statistic():
    with pytest.warns(FormulaCVWarning, match="t2.*constant"):
        limits = boot(CRIME, lambda x: [x.mean(), 1], 999).confint()
    assert limits.isna().sum(axis=1).tolist() == [0, 2]


@pytest.mark.parametrize(
    "options, words",
    [
        ({"conf": 95}, "0.95"),
        ({"type": "bac"}, "one of"),
        ({"index": 2}, "start at 0"),
        ({"index": "sdd"}, "Did you mean 'sd'"),
        ({"index": [0, 1, 0]}, "var_index"),
        ({"type": "stud"}, "var_index"),
        ({"h": 2}, "function"),
    ],
)
def test_bad_input_names_its_cause(b, options, words):
    with pytest.raises(FormulaCVError, match=words):
        boot_ci(b, **options)


def test_influence_after_simple_uses_the_right_resamples():
    b = boot(CRIME[:40], np.mean, 200, simple=True)
    np.testing.assert_allclose(empinf(b), CRIME[:40] - CRIME[:40].mean(), atol=1e-9)


@pytest.mark.parametrize("R", [60, 400])
def test_bca_of_clusters_is_that_of_their_totals(R):
    ids = np.arange(500) % 100
    clustered = boot(CRIME[:500], np.mean, R, cluster=ids, seed=1)
    totals = boot(np.bincount(ids, CRIME[:500]) / 5, np.mean, R, seed=1)
    np.testing.assert_allclose(boot_ci(clustered, 0.6).bca, boot_ci(totals, 0.6).bca)


def test_a_grouped_jackknife_gives_nearly_the_same_acceleration(monkeypatch):
    b = boot(np.exp(rnorm(5001)), np.mean, 10)
    exact = influence_values.accelerations(b, [0])
    monkeypatch.setattr(b.source.statistic, "most_omissions", 100)
    np.testing.assert_allclose(influence_values.accelerations(b, [0]), exact, atol=0.002)


def test_bca_of_a_model_of_ten_thousand_rows_has_the_digits_of_r():
    Default = load_data("Default")
    b = boot(Default, lambda d, i: coef(lm("balance ~ income", d.iloc[i])), 200, seed=1)
    # From R's boot.ci(b, type = "bca", index = 2) after set.seed(1).
    limits = boot_ci(b, type="bca", index=1).bca
    np.testing.assert_allclose(limits, [-0.00641936954191, -0.00485569072851], rtol=1e-9)


def test_influence_is_refused_once_the_statistic_has_changed():
    scale = [1.0]
    b = boot(CRIME, lambda x: x.mean() * scale[0], 99)
    scale[0] = 2.0
    with pytest.raises(FormulaCVError, match="no longer"):
        empinf(b)


def test_the_jackknife_of_a_mean_and_a_variance():
    j = jackknife(CRIME, lambda x: [x.mean(), x.var()])
    assert j.se[0] == pytest.approx(CRIME.std(ddof=1) / np.sqrt(506))
    assert (j.t0 - j.bias)[1] == pytest.approx(CRIME.var(ddof=1))
    by_cluster = jackknife(BOSTON, lambda d: d.crim.mean(), cluster="rad")
    want = [CRIME[rad != BOSTON.rad].mean() for rad in np.unique(BOSTON.rad)]
    np.testing.assert_allclose(by_cluster.t[:, 0], want)


def test_jack_after_boot_follows_the_replicates_that_lack_a_row(b):
    result = jack_after_boot(b, alpha=[0.5], plot=False)
    others = b.t[boot_array(b)[:, 380] == 0, 0]
    assert result.quantiles.loc[380, 0.5] == pytest.approx(np.median(others) - others.mean())
    assert result.influence.idxmax() == CRIME.argmax() == 380


def test_stationary_blocks_have_geometric_lengths():
    b = tsboot(np.arange(1000), lambda s: (np.diff(s) % 1000 != 1).mean(), 200, l=4, sim="geom")
    assert b.t.mean() == pytest.approx(0.25, abs=0.005)
    assert ((np.diff(boot_array(b, indices=True)) % 1000 != 1).mean(axis=1) == b.t[:, 0]).all()
    assert "dependent" in boot_ci(b).unavailable["bca"]


@pytest.mark.parametrize(
    "options, words", [({}, "needs l"), ({"l": 507}, "1 to 506"), ({"sim": "model"}, "ran_gen")]
)
def test_tsboot_names_what_it_lacks(options, words):
    with pytest.raises(FormulaCVError, match=words):
        tsboot(CRIME, np.mean, 10, **options)


def test_plots_draw_on_the_given_axes(b):
    for result in (b, boot_ci(b), jack_after_boot(b, plot=False), jackknife(CRIME, np.mean)):
        _, ax = plt.subplots()
        assert result.plot(ax=ax) is ax and ax.lines
        assert "<table" in result._repr_html_()
    ax = b.plot()
    ax.figure.canvas.draw()
    assert len(ax.figure.axes) == 2 and ax.get_xlabel() == r"mean \$"
    assert sum(bar.get_height() for bar in ax.patches) == 999
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), boot_ci(b).bca)
    assert boot(np.ones(4), np.mean, 5).plot().patches


def test_bca_counts_a_replicate_that_ties_with_the_original_as_r_does():
    b = boot(load_data("Boston").medv, lambda d, i: np.mean(d[i]), 1000, seed=1)
    assert np.round(boot_ci(b, type="bca").bca, 4).tolist() == [21.7865, 23.3895]
