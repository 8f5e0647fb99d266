"""`confint` of a cross-validation, against the paper's algorithm as a plain loop."""

import numpy as np
import pandas as pd
import pytest
from learners import LEARNERS
from simulated import simulated_data
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from formulacv import (
    FitWarning,
    FormulaCVError,
    compare,
    confint,
    cv,
    cv_glm,
    glm,
    lm,
    predict,
    regsubsets,
    rolling_origin,
    validation_set,
)
from formulacv.rng.stream import Stream
from formulacv.validation import nested
from formulacv.validation.fold_pairs import FoldPairs, dealt
from formulacv.validation.held_out import predict_held_out

DATA = simulated_data(np.random.default_rng(5), 64)
FIT = lm("y ~ a + b + c", DATA)


def nesting_of(result):
    return nested.Nesting.following(result._model, result._plan, result._cost, "error")


def test_one_repeat_is_the_papers_loop():
    nesting, labels = nesting_of(cv(lm("y ~ ns(a, 2) + b", DATA))), np.arange(64) % 10

    def losses(out, scored):
        fit = lm("y ~ ns(a, 2) + b", DATA[~np.isin(labels, out)])
        return ((DATA.y - predict(fit, DATA)) ** 2)[labels == scored]

    inner = [pd.concat([losses([k, j], j) for j in range(10) if j != k]) for k in range(10)]
    outer = [losses([k], k) for k in range(10)]
    miss = [(i.mean() - o.mean()) ** 2 - o.var() / len(o) for i, o in zip(inner, outer)]
    found = nesting.figures(labels[None].astype(np.uint8), 0, np.zeros((64, 1)))
    wanted = pd.concat(inner).mean(), pd.concat(outer).mean(), pd.concat(outer).var() / 64, 0
    np.testing.assert_allclose(np.ravel(found), [*wanted, np.mean(miss), 0], atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"strata": "h"}, {"groups": "team"}])
def test_the_control_variate_has_mean_zero_and_deals_respect_the_call(options):
    nesting, stream = nesting_of(cv(FIT, 3, seed=1, **options)), Stream(1)
    labels = dealt(nesting.dealer, stream, nesting.K, 3000)
    folds = (labels[:, None] == np.arange(nesting.K)[:, None]).astype(float)
    control = nesting._control(folds, nesting.pilot(stream).fixed)
    assert abs(control.mean()) < 3 * control.std() / np.sqrt(3000)
    fold = pd.Series(nesting.dealer.by_row(labels)[0])
    assert ("groups" in options) == (fold.groupby(DATA.team).nunique() == 1).all()
    if "strata" in options:
        assert (np.ptp(pd.crosstab(fold, DATA.h).to_numpy(), axis=0) <= 1).all()


@pytest.mark.parametrize("name", [name for name in LEARNERS if "tuned" not in name])
def test_a_shortcut_equals_the_refit_on_pairs_of_folds(name):
    fit = LEARNERS[name]("a + b + c + h", simulated_data(np.random.default_rng(1), 120))
    plan = FoldPairs(np.array([np.arange(120) % 4, np.arange(120) // 30], np.uint8), 4)
    assert [len(plan.train(k)) for k in range(10)] == [90] * 4 + [60] * 6
    if fit.shortcut(plan):
        quick, plain = (predict_held_out(fit, plan, shortcuts=on).outputs for on in (True, False))
        np.testing.assert_allclose(quick, plain, rtol=1e-5, atol=1e-7)


def test_many_repeats_at_once_equal_them_one_by_one(monkeypatch):
    together = confint(cv(FIT), repeats=12, seed=1)
    monkeypatch.setattr(nested, "_CELLS_IN_A_BATCH", 1)
    np.testing.assert_allclose(confint(cv(FIT), repeats=12, seed=1), together)


def test_a_large_repeat_in_parts_equals_it_whole(monkeypatch):
    result = cv(regsubsets(FIT.formula, DATA), 4, strata="h")
    whole = confint(result, repeats=2, seed=1)
    monkeypatch.setattr(nested, "_CELLS_IN_A_BATCH", 1)
    monkeypatch.setattr(nested, "_MOST_CELLS", 1)
    np.testing.assert_allclose(confint(result, repeats=2, seed=1), whole)


def test_inner_fits_with_almost_too_few_rows_do_not_drag_it_to_zero():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 23))).add_prefix("x")
    result = cv(lm("x0 ~ .", data), seed=1)
    assert confint(result, repeats=50, seed=1).upper > result.error


def test_a_users_error_rate_is_known_for_one_and_warnings_are_counted_once():
    with pytest.warns(FitWarning) as warned:
        fit = glm("yes ~ a", DATA.assign(a=DATA.a + 20 * DATA.yes), "binomial")
        own, named = (
            confint(cv(fit, cost=cost), repeats=2, seed=1)
            for cost in (lambda y, p: np.mean(abs(y - p) > 0.5), "misclassification")
        )
    assert own == named and own.upper > 3 / 64
    assert str(warned[-1].message).endswith(". (in 110 of 110 fits)")


def test_it_is_wider_where_the_model_overfits_and_the_seed_barely_moves_it():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 16))).add_prefix("x")
    result = cv(lm("x0 ~ .", data), seed=1)
    limits = np.array([confint(result, seed=seed) for seed in range(4)])
    assert np.ptp(limits, axis=0).max() < 0.06 * np.diff(limits).mean()
    assert np.diff(limits).min() > 1.2 * 2 * 1.96 * ((result.predictions - data.x0) ** 2).sem()


def test_many_small_strata_of_no_consequence_do_not_widen_it():
    fit = lm("y ~ 1", pd.DataFrame({"y": np.random.default_rng(0).normal(size=5000)}))
    plain, layered = (confint(cv(fit, strata=s), seed=1) for s in (None, np.arange(5000) // 10))
    assert np.diff(layered) == pytest.approx(np.diff(plain), rel=0.05)


def test_copies_and_groups_count_as_one_row_each():
    thrice = DATA.assign(row=DATA.index).loc[DATA.index.repeat(3)]
    wanted = confint(cv(FIT), repeats=20, seed=1)
    for result in (
        cv(lm(FIT.formula, thrice)),
        cv(lm(FIT.formula, thrice.reset_index(drop=True)), groups="row"),
        cv(lm(FIT.formula, thrice.reset_index(drop=True)), folds="row"),
    ):
        np.testing.assert_allclose(confint(result, repeats=20, seed=1), wanted)


def test_any_random_split_a_root_and_a_users_mean_lead_to_the_same_interval():
    wanted, options = confint(cv(FIT), 0.9, 12, seed=1), {"level": 0.9, "repeats": 12, "seed": 1}
    own = cv(FIT, cost=lambda y, p: np.mean((y - p) ** 2))
    for result in cv_glm(DATA, FIT), cv(FIT, 4, repeats=2), validation_set(FIT), own:
        np.testing.assert_allclose(confint(result, **options), wanted)
    np.testing.assert_allclose(np.square(confint(cv(FIT, cost="rmse"), **options)), wanted)
    np.testing.assert_allclose(confint(compare([FIT]), **options).iloc[0], wanted)
    sizes = confint(cv(regsubsets(FIT.formula, DATA)), **options)
    np.testing.assert_allclose(sizes.loc[3], wanted)


def test_limits_stay_within_the_costs_range():
    easy = DATA.assign(a=DATA.a + 20 * DATA.yes, y=DATA.y + 500 * (DATA.index == 0))
    perfect = cv(LEARNERS["our lda"]("a", easy.assign(g=easy.yes)))
    assert perfect.error == 0
    lower, upper = confint(perfect, repeats=3, seed=1)
    assert lower == pytest.approx(0) and 3 / 64 < upper < 0.1
    assert confint(cv(lm("y ~ 1", easy)), repeats=3, seed=1).lower == 0


def test_the_printout_points_to_it():
    assert "too small for an interval; use confint()" in repr(cv(FIT))
    assert "confint()" in repr(compare([FIT])) and "Standard error" not in repr(cv(FIT))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: cv(FIT, folds=rolling_origin(50)), "dm_test"),
        (lambda: cv(glm("yes ~ a", DATA, "binomial"), 3, cost="auc", strata="yes"), "boot_error"),
        (lambda: cv(FIT, cost=lambda y, p: np.median(abs(y - p))), "mean over rows"),
        (
            lambda: cv(glm("yes ~ a", DATA, "binomial"), 3, cost=log_loss, strata="yes"),
            "single row",
        ),
        (lambda: cv(FIT, folds="k"), "groups= or strata="),
        (lambda: cv(FIT, folds=KFold(4)), "groups= or strata="),
        (lambda: cv(FIT, 3, groups="k"), "at least 8"),
        (lambda: cv_glm("y ~ L(y)", DATA), "rolling_origin"),
    ],
)
def test_what_has_no_such_interval_says_what_to_use(result, message):
    with pytest.raises(FormulaCVError, match=message):
        confint(result())
