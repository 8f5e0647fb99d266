"""What every model must do. Its freedom from leaks is in test_no_leaks.py."""

import pickle
import pkgutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from learners import CURVES, LEARNERS
from simulated import simulated_data

import formulacv
from formulacv import (
    ArgumentError,
    FormulaCVError,
    Model,
    ParametricModel,
    boot_array,
    boot_fit,
    compare,
    cv,
    fitted,
    glmnet,
    lm,
    load_data,
    model_frame,
    predict,
    residuals,
    summary,
    update,
    vcov,
)
from formulacv.models.linear.model import LinearModel
from formulacv.rng.stream import Stream, seeded
from formulacv.validation.cv import cross_validate
from formulacv.validation.folds import make_plan

DATA, OTHER = (simulated_data(np.random.default_rng(seed), 90) for seed in (1, 2))
RIGHT = "a + b + c + h"
# These draw their inner folds for the rows at hand, so a fresh fit to other rows has other folds.
SELF_TUNING = {"cv_glmnet"}

pytestmark = pytest.mark.filterwarnings("ignore::formulacv.FitWarning")
every_model = pytest.mark.parametrize("name", LEARNERS)


def outputs(fit, data=OTHER):
    return fit.outputs(fit.frame.new_rows(data)[0]).ravel()


def test_every_model_of_the_package_is_tested():
    for module in pkgutil.walk_packages(formulacv.__path__, "formulacv."):
        import_module(module.name)

    def leaves(kind):
        ours = [each for each in kind.__subclasses__() if each.__module__.startswith("formulacv")]
        return {leaf for each in ours for leaf in leaves(each)} or {kind}

    public = {kind for kind in leaves(Model) if not kind.__name__.startswith("_")}
    public -= {kind for kind in public if kind.__name__ == "Loess" and "loess" not in LEARNERS}
    assert public <= {type(learner(RIGHT, DATA)) for learner in LEARNERS.values()}


@every_model
def test_a_shortcut_equals_the_refit(name):
    fit = LEARNERS[name](RIGHT, DATA)
    plan = make_plan(Stream(1), [fit], 4)
    quick, plain = (seeded(1)(cross_validate)(fit, plan, shortcuts=on) for on in (True, False))
    assert plain.method == "refit"
    np.testing.assert_allclose(quick.fold_errors, plain.fold_errors, rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in SELF_TUNING])
def test_cross_validation_is_a_loop_of_fresh_fits(name):
    fold, learner = np.arange(90) % 3, LEARNERS[name]
    result = cv(learner("poly(a, 2) + b + h", DATA), folds=fold)
    for k in range(3):
        by_hand = fitted_or_classes(learner("poly(a, 2) + b + h", DATA[fold != k]), DATA[fold == k])
        assert_same_predictions(result.predictions[fold == k], by_hand)


def fitted_or_classes(fit, data):
    return predict(fit, data, type="response" if fit.family else "class")


def assert_same_predictions(first, second):
    first, second = np.asarray(first), np.asarray(second)
    if first.dtype.kind == "f":
        np.testing.assert_allclose(first, second, rtol=1e-5, atol=1e-6)
    else:
        assert (first == second).all()


@every_model
@pytest.mark.parametrize("cluster", [False, "team"])
def test_the_bootstrap_is_a_loop_of_refits(name, cluster):
    fit = LEARNERS[name](RIGHT, DATA)
    b = boot_fit(fit, 5, statistic=outputs, cluster=cluster, seed=1)
    groups = pd.factorize(DATA.team, sort=True)[0] if cluster else np.arange(90)
    draws = boot_array(b, indices=True)
    rows = [np.concatenate([np.flatnonzero(groups == unit) for unit in draw]) for draw in draws]
    refits = [fit.refit(fit.frame.restricted(each)) for each in rows]
    np.testing.assert_allclose(b.t, list(map(outputs, refits)), rtol=1e-6, atol=1e-7)
    try:
        estimates = [np.ravel(refit.estimates()) for refit in refits]
    except FormulaCVError:
        with pytest.raises(FormulaCVError, match="statistic="):
            boot_fit(fit, 5)
    else:
        np.testing.assert_allclose(
            boot_fit(fit, 5, cluster=cluster, seed=1).t, estimates, 1e-6, 1e-7
        )


@every_model
def test_update_gives_the_fresh_fit(name):
    learner = LEARNERS[name]
    moved = update(learner(RIGHT, DATA), data=OTHER)
    assert type(moved) is type(learner(RIGHT, OTHER)) and moved.data.equals(OTHER)
    if name not in SELF_TUNING:
        np.testing.assert_allclose(outputs(moved), outputs(learner(RIGHT, OTHER)), 1e-6, 1e-7)
    if name not in ("step", "ivreg", *CURVES):  # each has its own test of this
        longer = update(learner("a + b + c", DATA), ". ~ . + h")
        np.testing.assert_allclose(outputs(longer), outputs(learner(RIGHT, DATA)), 1e-6, 1e-7)
    with pytest.raises(FormulaCVError, match="cannot change colour"):
        update(moved, colour=1)


@every_model
def test_it_pickles_with_its_results(name):
    fit = LEARNERS[name]("ns(a, 2) + b + c + h", DATA)
    assert fit.design_info.column_names == fit.frame.design.names
    again, result = pickle.loads(pickle.dumps((fit, cv(fit, 3, seed=1))))
    np.testing.assert_array_equal(outputs(again), outputs(fit))
    np.testing.assert_allclose(cv(again, 3, seed=1).delta, result.delta)


@every_model
def test_generics_and_printouts(name):
    fit = LEARNERS[name](RIGHT, DATA.set_axis(DATA.index * 2))
    assert fitted(fit).index.equals(fit.data.index)
    gappy = fitted_or_classes(
        fit, OTHER.head(3).assign(a=[0, np.nan, 0], b=[0, np.nan, 0], c=[1, np.nan, 1])
    )
    assert pd.DataFrame(gappy).isna().all(axis=1).tolist() == [False, True, False]
    if fit.family is not None:
        has_kinds = name in ("logit", "logistic gam", "screen", "glm_nb")
        raw = fit.residuals("response") if has_kinds else residuals(fit)
        np.testing.assert_allclose(pd.DataFrame(raw + fitted(fit)).iloc[:, -1], fit.y, atol=1e-9)
    assert fit.formula in str(fit) and "<div" in fit._repr_html_() and len(fit.to_frame())
    assert len(str(summary(fit))) > 20
    assert np.isfinite(compare([fit], K=3, seed=1).error).all()


@pytest.mark.parametrize("name", ["lm", "logit", "ivreg", "rq"])
def test_scores_and_bread_give_the_robust_errors_and_those_of_each_replicate(name):
    fit = LEARNERS[name](RIGHT, DATA)
    assert isinstance(fit, ParametricModel)
    influence = fit.scores() @ fit.bread()
    np.testing.assert_allclose(vcov(fit, type="HC0"), influence.T @ influence, rtol=1e-8)
    for cluster in (None, "team"):

        def own(refit, cluster=cluster):
            return np.sqrt(np.diag(vcov(refit, type="HC1", cluster=cluster)))

        options = {"R": 5, "cluster": cluster, "seed": 1}
        want = boot_fit(fit, statistic=own, **options).t
        np.testing.assert_allclose(
            boot_fit(fit, **options).t_se, want, rtol=1e-3 if name == "logit" else 1e-8
        )


def test_another_refit_inherits_no_shortcut():
    class Shrunken(LinearModel):
        def refit(self, frame):
            return super().refit(frame.with_response(frame.response / 2))

    plain = lm("y ~ a", DATA)
    fit = Shrunken(*(getattr(plain, name) for name in plain.__dataclass_fields__))
    assert cv(fit).method == "refit"
    np.testing.assert_allclose(boot_fit(fit, 5, seed=1).t, boot_fit(plain, 5, seed=1).t / 2)


def test_a_classifier_with_candidates_has_every_cost_for_each():
    fit = LEARNERS["own classifier"](RIGHT, DATA)
    for cost in ("misclassification", "brier", "log_loss", lambda y, p: np.mean(y != p)):
        assert cv(fit, 3, cost=cost, seed=1).error.index.tolist() == [9, 3]
    result = cv(fit, 3, seed=1)
    assert result.confusion.to_numpy().sum() == 90 and result.error.equals(
        result.error_rate.rename("error")
    )
    np.testing.assert_allclose(result.probabilities[3].sum(axis=1), 1)
    assert predict(fit, OTHER, candidate=3).equals(predict(fit, OTHER)[3].rename(None))


def test_no_road_to_a_new_fit_keeps_a_grid_of_penalties():
    fit, fresh = glmnet(f"y ~ {RIGHT}", DATA), glmnet(f"y ~ {RIGHT}", OTHER)
    np.testing.assert_allclose(update(fit, data=OTHER).lambda_, fresh.lambda_)
    np.testing.assert_allclose(formulacv.cv_glm(OTHER, fit, K=3).error.index, fresh.lambda_)
    assert np.ptp(boot_fit(fit, 5, statistic=lambda f: f.lambda_[0]).t) > 0


def test_compare_relearns_penalties_beside_a_model_with_gaps():
    def first_fold(data):
        gappy = lm("y ~ m", data.assign(m=data.c.mask(data.index == 7)))
        models = {"ridge": glmnet("y ~ a + b", data, alpha=0), "lm": gappy}
        result = compare(models, folds=np.arange(90) % 5, seed=1).results["ridge"]
        return result.predictions[list(range(5, 90, 5))]

    changed = DATA.copy()
    changed.loc[0, ["y", "a"]] = [900, 50]
    np.testing.assert_allclose(first_fold(changed), first_fold(DATA))


class ShrunkenMean(Model):
    family, settings = "poisson", ("share",)

    def __init__(self, frame, share):
        self.frame, self.share = frame, share

    def refit(self, frame):
        return type(self)(frame, self.share)

    def predict_rows(self, rows):
        return np.full(len(rows.matrix), self.share * self.y.mean())


def test_a_plain_class_can_name_its_family_and_settings():
    fit = ShrunkenMean(model_frame("cylinders ~ 1", load_data("Auto")), 1)
    np.testing.assert_allclose(
        update(fit, share=0.5).predict(type="link"), np.log(fit.y.mean() / 2)
    )


def test_predictions_in_another_shape_are_refused():
    class Transposed(ShrunkenMean):
        candidates = pd.Index([1, 2])

        def predict_rows(self, rows):
            return np.ones((2, len(rows.matrix)))

    with pytest.raises(ArgumentError, match="rows x candidates"):
        cv(Transposed(model_frame("cylinders ~ 1", load_data("Auto")), 1))
