"""Folds keep copies together, splits mean the right rows, and time runs forward."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LassoCV, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from formulacv import (
    FormulaCVError,
    boot_glm,
    compare,
    cv,
    cv_glm,
    cv_glmnet,
    estimator,
    glm,
    glmnet,
    lm,
    load_data,
    pcr,
    rolling_origin,
    sample,
    step,
    tsboot,
    update,
    validation_set,
)

Auto, Hitters, Weekly = map(load_data, ("Auto", "Hitters", "Weekly"))
DRAWN = sample(392, replace=True, seed=1)
F = "mpg ~ weight + year"


@pytest.mark.parametrize("rows", [{"data": Auto, "subset": DRAWN}, {"data": Auto.iloc[DRAWN]}])
@pytest.mark.parametrize(
    "folds_of",
    [
        lambda rows: cv(lm(F, **rows)).folds,
        lambda rows: cv(lm(F, **rows), "loo").folds,
        lambda rows: cv(lm(F, **rows), 3, strata="origin").folds,
        lambda rows: cv(lm(F, **rows), folds=KFold(4)).folds,
        lambda rows: compare([lm(F, **rows)]).results[F].folds,
        lambda rows: cv_glmnet(F, **rows).foldid,
        lambda rows: pcr(F, validation="CV", **rows).validation.folds,
    ],
)
def test_copies_of_a_row_share_a_fold(rows, folds_of):
    assert folds_of(rows).groupby(level=0).nunique().max() == 1


def test_copies_stay_together_in_a_validation_set_and_in_given_folds():
    fit = lm(F, Auto.iloc[DRAWN])
    held_out = validation_set(fit).predictions.index
    assert np.isin(DRAWN, held_out).sum() == len(held_out)
    for folds in (np.arange(392) % 4, [(range(200), range(200, 392))]):
        with pytest.raises(FormulaCVError, match="copies of one row"):
            cv(fit, folds=folds)


def test_rows_that_share_only_a_label_are_not_copies_and_cv_glm_stays_rs():
    assert cv(lm(F, Auto.set_index("origin")), seed=1).error == cv(lm(F, Auto), seed=1).error
    labelled, renumbered = Auto.iloc[DRAWN], Auto.iloc[DRAWN].reset_index(drop=True)
    assert cv_glm(F, labelled, 8, seed=1).error == cv_glm(F, renumbered, 8, seed=1).error


def test_positions_among_the_complete_rows_are_not_read_against_all():
    fit = lm("Salary ~ Hits", Hitters)
    for call in (
        lambda: cv(fit, folds=list(KFold(5).split(fit.data))),
        lambda: validation_set(fit, train=sample(263, 131, seed=1)),
    ):
        with pytest.raises(FormulaCVError, match="263 rows.*322 rows"):
            call()
    assert cv(fit, folds=list(KFold(5).split(Hitters))).fold_sizes.sum() == 263
    assert len(validation_set(fit, train=range(100)).predictions) == Hitters.Salary[100:].count()


def test_a_splitters_leave_one_out_keeps_no_training_sets():
    result = cv(lm(F, Auto), folds=LeaveOneOut())
    assert result.method == "hat values" and result.error == pytest.approx(cv_glm(F, Auto).error)


def test_rows_of_weight_zero_are_not_scored():
    weights = (Auto.origin - 1).to_numpy()
    kept = lm(F, Auto[weights > 0], weights=weights[weights > 0])
    fit = lm(F, Auto, weights=weights)
    for call in (cv, validation_set, lambda f, seed: compare([f], seed=seed)):
        np.testing.assert_allclose(call(fit, seed=1).error, call(kept, seed=1).error)
    assert cv_glm(Auto, fit).n == 392


PANEL = pd.DataFrame(
    {"unit": np.repeat(range(5), 12), "year": np.tile(range(2001, 2013), 5)}
).assign(x=lambda d: np.sin(d.index), y=lambda d: d.x + np.cos(d.index**2))


@pytest.mark.parametrize(
    ("data", "time"),
    [
        (PANEL, "year"),
        (PANEL.set_index(["unit", "year"], drop=False).drop(columns="year"), "year"),
        (PANEL, pd.to_datetime(PANEL.year.astype(str))),
        (PANEL, [f"2000m{year - 2000}" for year in PANEL.year]),
    ],
)
@pytest.mark.parametrize("term", ["x", "ns(x, 2)"])
def test_a_panels_origin_moves_by_whole_periods(data, time, term):
    result = cv(lm(f"y ~ {term}", data), folds=rolling_origin(6, 2, 3, 4, time=time, gap=1))
    want = []
    for origin in (2007, 2010):
        train = PANEL[PANEL.year.between(origin - 4, origin - 1)]
        test = PANEL[PANEL.year.between(origin + 1, origin + 2)]
        want.append(((test.y - lm(f"y ~ {term}", train).predict(test)) ** 2).mean())
    np.testing.assert_allclose(result.fold_errors, want)


DATED = Weekly.assign(date=pd.date_range("1990-01-07", periods=1089, freq="W"))[
    ["Today", "Lag1", "date"]
]


@pytest.mark.parametrize("folds", [rolling_origin(30), TimeSeriesSplit()])
@pytest.mark.parametrize(
    "data",
    [
        PANEL.rename(columns={"y": "Today", "x": "Lag1", "year": "YEAR"}),
        DATED[::-1].reset_index(drop=True),
        DATED[::-1].set_index("date").to_period("W"),
        DATED.assign(date=DATED.date.dt.strftime("%d/%m/%Y"))[::-1],
        DATED.assign(year=DATED.date.dt.year)[::-1].sort_values("year", kind="stable"),
    ],
)
def test_rows_out_of_time_order_are_refused(data, folds):
    with pytest.raises(FormulaCVError, match="later dates.*time="):
        cv(lm("Today ~ Lag1", data), folds=folds)


def test_time_orders_the_rows_and_one_ascending_time_is_enough():
    def error(data, **options):
        return cv(lm("Today ~ Lag1", data), folds=rolling_origin(1000, **options)).error

    born = DATED.assign(born=DATED.date.sample(frac=1, random_state=0).to_numpy())
    assert error(DATED[::-1], time="date") == pytest.approx(error(DATED)) == error(born)
    assert error(DATED[::-1], time=np.arange(1089)) == error(DATED[::-1].drop(columns="date"))


def test_a_splitter_that_ignores_groups_is_refused():
    with pytest.raises(FormulaCVError, match="ignore groups"):
        cv(lm(F, Auto), folds=KFold(3), groups="year")


def test_compare_leaves_blank_what_does_not_compare():
    def blank(*fits):
        return compare(list(fits), K=3).table[["cp", "aic", "adjr2"]].isna().to_numpy().tolist()

    plain = lm(F, Auto)
    assert blank(plain, lm("mpg ~ 0 + year", Auto)) == [[False] * 3, [True, False, True]]
    assert blank(plain, lm(F, Auto, weights="year")) == [[True] * 3] * 2
    assert blank(plain, lm(F, Auto, offset="acceleration")) == [[False, False, True]] * 2
    counts = [glm("cylinders ~ weight", Auto, family) for family in ("gaussian", "poisson")]
    assert [row[1] for row in blank(*counts)] == [True, True]


def test_a_score_cannot_choose_a_model():
    logits = ["Direction ~ Lag1", "Direction ~ Lag2"]
    for call in (
        lambda: compare([F, "mpg ~ year"], Auto, cost=r2_score),
        lambda: compare(logits, Weekly, family="binomial", cost=roc_auc_score),
        lambda: compare(
            logits, Weekly, family="binomial", cost=lambda y, p: np.mean(y == (p > 0.5))
        ),
        lambda: cv(glmnet(F, Auto), cost=r2_score),
    ):
        with pytest.raises(FormulaCVError, match="lower"):
            call()
    assert cv(lm(F, Auto), cost=r2_score).error > 0.7


def test_an_edited_search_keeps_rs_terms_and_is_still_searched_in_each_fold():
    data, fold = Auto.head(90), np.arange(90) % 3
    start = "mpg ~ weight + acceleration + displacement + cylinders"
    edited = update(searched := step(lm(start, data)), ". ~ . + year")
    assert edited.formula == f"{searched.formula} + year" and "Then changed by" in str(edited)
    got = cv(edited, folds=fold).predictions
    for k in range(3):
        chosen = step(lm(start, data[fold != k])).formula
        want = lm(f"{chosen} + year", data[fold != k]).predict(data[fold == k])
        np.testing.assert_allclose(got[fold == k], want)


@pytest.mark.parametrize(
    "make",
    [
        lambda: LassoCV(cv=KFold(3, shuffle=True)),
        lambda: make_pipeline(GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=KFold(3, shuffle=True))),
    ],
)
def test_the_seed_reaches_a_splitter_inside_an_estimator(make):
    def scores(seed):
        model = estimator(F, Auto, make(), seed=seed).model
        return model.mse_path_.sum() if hasattr(model, "mse_path_") else model[0].best_score_

    assert scores(1) == scores(1) != scores(2)


def test_weights_reach_the_end_of_nested_pipelines():
    nested = make_pipeline(StandardScaler(), make_pipeline(Ridge(1e-9)))
    got = estimator(F, Auto, nested, weights="origin").fitted()
    np.testing.assert_allclose(got, lm(F, Auto, weights="origin").fitted())


def test_a_statsmodels_fit_keeps_its_clusters_and_scale():
    clustered = smf.ols(F, Auto).fit(cov_type="cluster", cov_kwds={"groups": Auto.year})
    want = boot_glm(F, Auto, 9, cluster="year", seed=1)
    np.testing.assert_allclose(boot_glm(clustered, R=9, seed=1).t, want.t)
    quasi = smf.glm("cylinders ~ weight", Auto, family=sm.families.Poisson()).fit(scale="X2")
    assert boot_glm(quasi, R=3).fit.dispersion == pytest.approx(quasi.scale, rel=1e-4)


def edited_since():
    data = Auto.copy()
    fit = smf.ols(F, data).fit()
    data["weight"] = np.log(data.weight)
    return fit


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: cv_glm(
                Auto, smf.ols(F, Auto).fit(cov_type="cluster", cov_kwds={"groups": Auto.year})
            ),
            "groups=",
        ),
        (lambda: boot_glm(smf.ols(F, Auto).fit(cov_type="HAC", cov_kwds={"maxlags": 2})), "tsboot"),
        (lambda: boot_glm(smf.ols(F, Auto).fit_regularized(alpha=50, refit=True)), "penalised"),
        (lambda: boot_glm(edited_since()), "edited"),
        (lambda: boot_glm(smf.glm(F, Auto).fit(scale=2.0)), "scale"),
        (
            lambda: boot_glm(
                smf.ols("mpg ~ g", Auto.assign(g=np.where(Auto.origin > 1, "no", "Yes"))).fit()
            ),
            "reference",
        ),
    ],
)
def test_a_statsmodels_fit_that_we_would_change_is_refused(call, message):
    with pytest.raises(FormulaCVError, match=message):
        call()


def test_many_repeats_hold_little_more_than_their_positions_and_predictions():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 7))).add_prefix("x")
    fit, held_out = lm("x0 ~ .", data), 200 * len(data)
    tracemalloc.start()
    try:
        cv(fit, repeats=200, seed=1)
        assert tracemalloc.get_traced_memory()[1] < 6 * 8 * held_out
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y/%m/%d", "%Ym%m"])
def test_dates_held_as_text_show_the_order_whatever_their_name(spelling):
    dates = pd.date_range("2000", periods=40, freq="MS").strftime(spelling)
    data = pd.DataFrame({"y": np.arange(40.0) ** 2, "x": np.arange(40), "observed": dates})
    assert cv(lm("y ~ x", data), folds=rolling_origin(30)).K == 10
    for backwards in (data[::-1], data.set_index("observed")[::-1]):
        with pytest.raises(FormulaCVError, match="not in the order of 'observed'"):
            cv(lm("y ~ x", backwards), folds=rolling_origin(30))
        with pytest.raises(FormulaCVError, match="not in the order"):
            tsboot(backwards, lambda d: d.y.mean(), 9, l=5)


def test_statas_dates_are_no_factor():
    days = pd.date_range("2000", periods=40).strftime("%d%b%Y").str.lower()
    with pytest.raises(FormulaCVError, match="dates as text"):
        lm("y ~ day", {"y": np.arange(40.0), "day": days})


def test_a_dict_cannot_mix_arrays_with_series_in_two_orders():
    cars = load_data("Auto")
    with pytest.raises(FormulaCVError, match="another order"):
        lm("y ~ a + b", {"y": cars.mpg[::-1], "a": cars.weight, "b": cars.year.to_numpy()})
