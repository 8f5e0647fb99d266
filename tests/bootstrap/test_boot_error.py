"""`boot_error` against loops, and the share of resamples that select each column."""

import numpy as np
import pandas as pd
import pytest
from learners import LEARNERS
from recorded import assert_equals_r, recorded
from simulated import simulated_data

import formulacv as fc
from formulacv import boot, boot_array, boot_error, boot_fit, glm, lm, load_data
from formulacv.errors import gathering_warnings
from formulacv.rng.stream import seeded

DATA, R = simulated_data(np.random.default_rng(2), 120), recorded("uncertainty")
RIGHT = "a + b + c + h"


@pytest.mark.parametrize("name", ["logit", "spline"])
def test_the_ingredients_are_rs_and_combine_as_efron_and_tibshirani_say(name):
    fit, cost = lm("mpg ~ ns(weight, 6)", load_data("Auto")), "mae"
    if name == "logit":
        fit = glm("US ~ Price + Sales + Age", load_data("Carseats"), "binomial")
        cost = "misclassification"
    e = boot_error(fit, 40, cost, seed=3)
    assert_equals_r([e.apparent, e.optimism, e.oob, e.no_information], R[name])
    rate = (e.oob - e.apparent) / (e.no_information - e.apparent)
    weight = 0.632 / (1 - 0.368 * rate)
    assert 0 < rate < 1 and e.e632plus == pytest.approx((1 - weight) * e.apparent + weight * e.oob)


@pytest.mark.parametrize("name", LEARNERS)
def test_every_model_is_relearned_on_each_resample(name):
    fit = LEARNERS[name](RIGHT, DATA)
    cost = fit.cost("brier" if fit.family is None else "mse")
    draws = boot_array(boot(np.arange(120), np.mean, 3, seed=1), indices=True)
    with gathering_warnings(), seeded(0):
        ours, optimism = boot_error(fit, 3, cost, seed=1), []
        for rows in draws:
            refit = fit.refit_candidates(fit.frame.relearn(rows))
            outputs = refit.outputs(refit.frame.new_rows(DATA)[0])
            optimism.append(cost.of(fit.y, outputs) - cost.of(fit.y[rows], outputs[rows]))
    np.testing.assert_allclose(np.ravel(ours.optimism), np.mean(optimism, axis=0), 1e-5, 1e-8)


def test_tuning_cannot_learn_from_a_rows_own_copy():
    """Were copies parted, the nearest neighbour would look perfect inside every resample."""
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["y", "a", "b"])
    fit = fc.validation.tuning.Tuned.of(model := fc.knn("y ~ .", noise, [1, 30]), model.cost(), 1)
    assert boot_error(fit, 10, seed=1).oob < 1.3 * noise.y.var()


def test_632_plus_sees_through_a_model_that_memorises():
    noise = DATA.assign(yes=np.random.default_rng(1).random(120) < 0.5)
    e = boot_error(fc.knn("yes ~ a + b", noise, [1, 15]), 30, seed=1)
    assert e.apparent[1] == 0 and e.e632[1] < 0.36 and e.e632plus[1] > 0.42
    assert e.best in (1, 15) and "Best by .632+" in repr(e) and e.plot().get_xlabel() == "K"


def test_a_users_cost_auc_and_clusters():
    fit = glm("yes ~ a + b", DATA, "binomial")
    named, own = (
        boot_error(fit, 30, c, seed=1) for c in ("brier", lambda y, p: np.mean((y - p) ** 2))
    )
    assert (own.corrected, own.no_information) == pytest.approx(
        (named.corrected, named.no_information)
    )
    auc = boot_error(fit, 30, "auc", seed=1)
    assert auc.no_information == pytest.approx(0.5) and auc.apparent < auc.e632plus < auc.oob
    thrice = glm(fit.formula, DATA.assign(row=DATA.index).loc[DATA.index.repeat(3)], "binomial")
    for options in {}, {"cluster": "row"}:
        np.testing.assert_allclose(
            boot_error(thrice, 30, seed=1, **options).to_frame(), named.to_frame()
        )
    assert len(named.plot().patches) == 5


def test_a_spline_is_not_tuned_on_a_rows_own_copy():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["y", "a"])
    assert boot_error(fc.smooth_spline("y ~ a", noise), 20, seed=1).oob < 2 * noise.y.var()


def test_a_rare_class_has_an_auc_and_trouble_is_told_of_resamples():
    rare = DATA.assign(yes=DATA.index < 4)
    fit = glm("yes ~ a", rare, "binomial")
    with gathering_warnings():
        assert 0 < boot_error(fit, 40, "auc", strata="yes", seed=1).oob < 1
        with pytest.raises(fc.DataError, match="Give strata="):
            boot_error(fit, 200, "auc", seed=1)
    with pytest.raises(fc.FitError, match="^on a resample"):
        boot_error(fc.lda("yes ~ a", rare), seed=1)
    with gathering_warnings() as warned:
        boot_error(glm("yes ~ I(a + 20 * yes)", DATA, "binomial"), 7, seed=1)
    assert warned[-1][1].endswith(". (in 7 of 7 resamples)")


def test_workers_change_nothing():
    fit = lm("y ~ ns(a, 2)", DATA)
    alone, shared = (boot_error(fit, 6, seed=1, n_jobs=jobs).to_frame() for jobs in (1, 2))
    np.testing.assert_allclose(alone, shared)


@pytest.mark.parametrize("name", ["step", "regsubsets", "screen", "cv_glmnet", "lasso"])
def test_selected_is_the_share_of_refits_that_keep_a_column(name):
    fit = LEARNERS[name](RIGHT, DATA)
    b = boot_fit(fit, 12, seed=1)
    refits = [fit.refit_candidates(fit.recipe_frame.restricted(r)) for r in boot_array(b, True)]
    wanted = sum(refit.estimates() != 0 for refit in refits) / 12
    assert np.array_equal(b.selected, wanted) and b.selected.index.equals(wanted.index)
    assert 0 < np.mean(b.selected.to_numpy()) < 1 and "can cover too seldom" in repr(b)
    assert "a" in [label.get_text() for label in b.plot().get_yticklabels()]


def test_intervals_after_a_selection_claim_little():
    stepped, lasso = (boot_fit(LEARNERS[k](RIGHT, DATA), 99, seed=1) for k in ("step", "cv_glmnet"))
    assert stepped.confint(level=0.8).columns.name == "Percentile"
    with pytest.warns(fc.FormulaCVWarning, match="miss the true coefficients"):
        lasso.confint(level=0.8, parm=0)
    with pytest.raises(fc.ArgumentError, match="without statistic="):
        _ = boot_fit(lm("y ~ a", DATA), 5).selected
