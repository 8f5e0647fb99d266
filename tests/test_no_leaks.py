"""Changing one held-out row changes no other prediction of its fold."""

import numpy as np
import pytest
from learners import CLASSIFIERS, LEARNERS
from simulated import FAMILIES, LEARNED_TERMS, TERMS, random_right_side, simulated_data
from sklearn.model_selection import ShuffleSplit

from formulacv import (
    FormulaError,
    cv,
    glm,
    lm,
    rolling_origin,
    step,
)
from formulacv.errors import gathering_warnings
from formulacv.rng.stream import Stream
from formulacv.validation.folds import make_plan
from formulacv.validation.held_out import predict_held_out

N = 60
FOLDS = {
    "k-fold": {"K": 3},
    "repeated": {"K": 2, "repeats": 2},
    "stratified": {"K": 3, "strata": "h"},
    "grouped": {"K": 3, "groups": "team"},
    "labels": {"K": None, "folds": np.arange(N) % 3},
    "splits": {"K": None, "folds": [(range(0, N, 2), range(1, N // 2, 2))]},
    "splitter": {"K": None, "folds": ShuffleSplit(2, test_size=0.3, random_state=0)},
    "rolling": {
        "K": None,
        "folds": rolling_origin(40, horizon=8, step=12, window=35, time=np.arange(N)),
    },
}
RESPONSES = ["y", "positive", "share", "count"]


def with_row_changed(data, row, predictors=True):
    changed = data.copy()
    changed.loc[row, RESPONSES] = [25, 40, 0.99, 30]
    changed.loc[row, "yes"] = not data.yes[row]
    if predictors:
        changed.loc[row, ["a", "b", "c"]] = [4, -5, 15]
    return changed


def first_fold(fit, plan):
    return predict_held_out(fit, plan).outputs[: plan.sizes[0]]


def assert_no_leak(learner, data, folds, rtol=1e-6):
    with gathering_warnings():
        fit = learner(data)
        plan = make_plan(Stream(1), [fit], **folds)
        before = first_fold(fit, plan)
        after = first_fold(learner(with_row_changed(data, plan.test(0)[0])), plan)
    np.testing.assert_allclose(after[1:], before[1:], rtol=rtol, atol=rtol)


@pytest.mark.parametrize("folds", FOLDS)
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_on_every_kind_of_fold(learner, folds):
    data = simulated_data(np.random.default_rng(list(FOLDS).index(folds)), N)
    for right in ("a + b + c + h", "ns(a, 2) + scale(b) + poly(c, 2)"):
        assert_no_leak(lambda d, right=right: LEARNERS[learner](right, d), data, FOLDS[folds])


@pytest.mark.parametrize("learner", [name for name in LEARNERS if name not in CLASSIFIERS])
def test_leave_one_out_never_sees_the_rows_own_response(learner):
    data = simulated_data(np.random.default_rng(0), 24)
    with gathering_warnings():
        before, after = (
            np.asarray(cv(LEARNERS[learner]("a + scale(b) + c", each), "loo").predictions)[3]
            for each in (data, with_row_changed(data, 3, predictors=False))
        )
    np.testing.assert_allclose(after, before, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("family", "link", "response"), FAMILIES)
def test_random_formulas_and_families(family, link, response):
    rng = np.random.default_rng(FAMILIES.index((family, link, response)))
    for _ in range(5):
        formula = f"{response} ~ {random_right_side(rng, LEARNED_TERMS * 2 + TERMS)}"
        assert_no_leak(
            lambda d, formula=formula: glm(formula, d, family, link), simulated_data(rng), {"K": 3}
        )


def test_a_function_that_looks_across_rows_is_refused_by_name():
    def winsorised(x):
        return x.clip(upper=x.quantile(0.99))

    data = simulated_data(np.random.default_rng(0))
    for formula, name in [("y ~ winsorised(a)", "winsorised"), ("y ~ np.cumsum(a)", "cumsum")]:
        with pytest.raises(FormulaError, match=f"{name}.*looks across rows"):
            cv(lm(formula, data))


def test_a_search_that_starts_from_another_repeats_both():
    def twice(data):
        return step(step(lm("y ~ (a + b + c + h)^2", data)), k=0.5)

    data = simulated_data(np.random.default_rng(3), N)
    once = step(lm("y ~ (a + b + c + h)^2", data))
    assert cv(twice(data), 4, seed=1).error == pytest.approx(cv(once, 4, seed=1).error)
    assert_no_leak(twice, data, {"K": 3})
