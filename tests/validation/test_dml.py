"""`dml` against a regression of out-of-fold residuals."""

import numpy as np
import pandas as pd
import pytest
from simulated import simulated_data

from formulacv import (
    FormulaCVError,
    coef,
    confint,
    cv,
    cv_glmnet,
    dml,
    feols,
    glm,
    glmnet,
    knn,
    lda,
    lm,
    multinom,
    plm,
    set_seed,
    vcov,
)

DATA = simulated_data(np.random.default_rng(3), 120)
DATA["y"] += DATA.b + (DATA.h == "yes")
FOLDS, CONTROLS = DATA.team % 4, "ns(a, 2) + c"


def by_hand(u, v, weights=None, **errors):
    fit = lm("u ~ 0 + v", pd.DataFrame({"u": u, "v": v, "team": DATA.team}), weights=weights)
    return [coef(fit)["v"], np.sqrt(vcov(fit, "HC0", **errors).iloc[0, 0])]


def left(fit, **folds):
    return fit.y - cv(fit, **folds or {"folds": FOLDS}).predictions


@pytest.mark.parametrize("cluster", [None, "team"])
@pytest.mark.parametrize("weights", [None, "c"])
def test_it_is_the_slope_of_one_residual_on_the_other(cluster, weights):
    fits = [lm(f"{side} ~ {CONTROLS}", DATA, weights=weights) for side in "yb"]
    effect = dml(*fits, folds=FOLDS, cluster=cluster)
    wanted = by_hand(*map(left, fits), weights and DATA[weights], cluster=cluster)
    np.testing.assert_allclose([effect.estimate, effect.se], wanted)
    assert confint(effect).mean(axis=1)["b"] == pytest.approx(coef(effect)["b"])
    assert effect.df == (11 if cluster else np.inf) and "Cross-fitted" in effect._repr_html_()


def test_two_classes_count_through_their_probability():
    outcome, is_treated = lm("y ~ a + c", DATA), DATA.h == "yes"
    classifier, logit = lda("h ~ a + c", DATA), glm("h ~ a + c", DATA, "binomial")
    chances = cv(classifier, folds=FOLDS).probabilities["yes"], cv(logit, folds=FOLDS).predictions
    for fit, chance in zip((classifier, logit), chances):
        effect = dml(outcome, fit, folds=FOLDS)
        assert coef(effect)["hyes"] == pytest.approx(by_hand(left(outcome), is_treated - chance)[0])


def test_repeats_give_the_median_and_keep_clusters_whole():
    fits = [lm(f"{side} ~ {CONTROLS}", DATA) for side in "yb"]
    effect, each = dml(*fits, 4, repeats=3, cluster="team", seed=2), []
    set_seed(2)
    for _ in range(3):
        folds = cv(fits[0], 4, groups="team").folds
        each.append(by_hand(*(left(fit, folds=folds) for fit in fits), cluster="team"))
    np.testing.assert_allclose(effect.repeat_estimates, each)
    estimates, errors = np.transpose(each)
    assert effect.estimate == pytest.approx(np.median(estimates))
    assert effect.se**2 == pytest.approx(np.median(errors**2 + (estimates - effect.estimate) ** 2))


def test_the_models_share_their_rows_and_may_tune_themselves():
    gappy = DATA.assign(c=DATA.c.mask(DATA.index < 9))
    ours, theirs = (dml(lm("y ~ a", d), lm("b ~ c", d), seed=1) for d in (gappy, gappy.dropna()))
    assert ours.estimate == pytest.approx(theirs.estimate)
    tuned = dml(glmnet("y ~ a + c + g", DATA), knn("b ~ a + c", DATA, [20, 40]), seed=1)
    assert abs(tuned.estimate - 0.7) < 3 * tuned.se


def test_a_tuned_lasso_predicts_at_its_least_error():
    usual, least = (
        [cv_glmnet(f"{side} ~ a + c + g", DATA, nlambda=9, seed=1, **s) for side in "yb"]
        for s in ({}, {"s": "lambda_min"})
    )
    effect = dml(*usual, folds=FOLDS)
    assert effect.estimate == pytest.approx(by_hand(*map(left, least))[0])
    assert "at lambda_min" in repr(effect)


def panel():
    """The effect is 1, and each firm's level confounds it. Firm 40 has a single row."""
    rng, firm = np.random.default_rng(0), np.arange(401) // 10
    level, x = 3 * rng.normal(size=41)[firm], rng.normal(size=401)
    data = pd.DataFrame({"firm": firm, "x": x, "d": level + x + rng.normal(size=401)})
    return data.assign(y=data.d + 2 * level + x + rng.normal(size=401), state=firm // 2)


def test_fixed_effects_are_learned_within_the_clusters():
    data = panel()
    dummies = [lm(f"{side} ~ x + factor(firm)", data) for side in "yd"]
    effect, within = dml(*dummies, cluster="firm", seed=1), feols("y ~ d + x | firm", data[:400])
    assert effect.estimate == pytest.approx(coef(within)["d"], abs=0.04) and effect.df == 39
    assert effect.se**2 == pytest.approx(vcov(within, cluster="firm").d["d"], rel=0.3)
    for fits in (
        [feols(f"{side} ~ x | firm", data[:400]) for side in "yd"],
        [plm(f"{side} ~ x", data, index="firm") for side in "yd"],
    ):
        same = dml(*fits, unseen="average", seed=1)
        assert (same.estimate, same.se) == pytest.approx((effect.estimate, effect.se))
    by_state = dml(*dummies, cluster="state", seed=1)
    assert by_state.estimate == pytest.approx(effect.estimate) and by_state.df == 19
    with pytest.raises(FormulaCVError, match="all the rows of a fixed effect"):
        dml(*dummies, folds=data.firm % 5, cluster="firm", unseen="average")


GAPPY = DATA.assign(c=DATA.c.mask(DATA.index < 9), twice=2 * DATA.b)
X = DATA[["a", "b"]].to_numpy()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dml(lm("y ~ a + b", DATA), lm("b ~ a", DATA)), "contains the treatment"),
        (lambda: dml(lm("y ~ .", DATA[["y", "a", "b"]]), lm("b ~ a", DATA)), r"y ~ \. - b"),
        (lambda: dml(lm("y ~ a:log(c)", DATA), lm("I(c > 4) ~ a", DATA)), "contains the treatment"),
        (lambda: dml(cv_glmnet(X, DATA.y), lm("b ~ a", DATA)), "contains the treatment"),
        (lambda: dml(lm("y ~ twice + c", GAPPY), lm("b ~ a", GAPPY)), "contains the treatment"),
        (lambda: dml(feols("y ~ a | h", DATA), lda("h ~ a", DATA)), "contains the treatment"),
        (lambda: dml(lm("y ~ a + L(b)", DATA), lm("b ~ L(b)", DATA)), "folds= or cluster="),
        (lambda: dml(lm("y ~ a", DATA), lm("b ~ a + y", DATA)), "contains the outcome"),
        (lambda: dml(lm("y ~ a", DATA), lm("y ~ b", DATA)), "one response"),
        (lambda: dml(lm("y ~ a", DATA), multinom("g ~ a", DATA)), "two classes"),
        (lambda: dml(lm("y ~ 1", DATA), lm("m ~ a + b", DATA.assign(m=X.sum(1)))), "exactly"),
        (lambda: dml(lm("y ~ a", DATA), lm("b ~ a", DATA, weights="c")), "different weights"),
        (lambda: dml(lm("y ~ a", DATA), lm("b ~ a", DATA[::-1])), "different data"),
        (lambda: dml(lm("y ~ a", DATA), lm("b ~ a", DATA), folds="k", cluster="team"), "split a"),
        (lambda: dml(lm("y ~ a", DATA), lm("b ~ a", DATA), folds=[(range(9), [9])]), "every row"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()
