"""Row labels never pair the wrong rows, and are never lost without a word."""

import numpy as np
import pytest

from formulacv import ArgumentError, boot, boot_array, boot_glm, lm, load_data, sample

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
