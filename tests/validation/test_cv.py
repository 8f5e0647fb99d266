import pickle

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)

from formulacv import (
    FormulaCVError,
    FormulaCVWarning,
    cv,
    glm,
    lm,
    load_data,
    predict,
    rolling_origin,
    step,
)

Auto, Hitters, Weekly = map(load_data, ["Auto", "Hitters", "Weekly"])
FIT = lm("mpg ~ weight", Auto)
LOGIT = glm("Direction ~ Lag1 + Lag2", Weekly, "binomial")
GAPPY = lm("Salary ~ Hits", Hitters)
BACKWARDS = Auto.set_axis(pd.date_range("2020-01-01", periods=392)[::-1])
R = recorded("cross_validation")


def test_balanced_folds_equal_r():
    result = cv(FIT, K=10, seed=3)
    errors, sizes = np.array(R["fold_errors"][0]), np.bincount(R["fold_labels"])
    assert result.folds.tolist() == R["fold_labels"]
    assert_equals_r(result.fold_errors, errors)
    assert_equals_r(result.error, np.average(errors, weights=sizes))
    assert (result.K, result.n) == (10, 392)


def test_with_equal_folds_the_standard_error_is_the_textbooks():
    result = cv(FIT, K=8)
    assert result.se == pytest.approx(result.fold_errors.std() / np.sqrt(8))


def test_predictions_are_out_of_fold_and_on_the_datas_index():
    data = Auto.set_index("name")
    result = cv(lm("mpg ~ weight", data), folds="year")
    held_out = (data.year == 75).to_numpy()
    want = predict(lm("mpg ~ weight", data[~held_out]), data[held_out])
    assert result.predictions.index.equals(data.index)
    np.testing.assert_allclose(result.predictions[held_out], want)
    assert result.folds.tolist() == data.year.tolist()
    assert result.fold_errors[75] == pytest.approx(np.mean((data.mpg[held_out] - want) ** 2))


def test_repeats_continue_the_stream_and_do_not_shrink_the_standard_error():
    result, first = cv(FIT, 8, repeats=5, seed=1), cv(FIT, 8, seed=1)
    assert result.repeat_errors[0] == pytest.approx(first.error)
    assert result.error == pytest.approx(result.repeat_errors.mean())
    assert result.se == pytest.approx(
        np.sqrt(result.fold_errors.groupby("repeat").var().mean() / 8)
    )
    np.testing.assert_allclose(result.predictions.loc[0], first.predictions)
    assert result.K == 8 and result.folds is None


def test_strata_are_spread_evenly():
    table = pd.crosstab(cv(FIT, 7, strata="origin").folds, Auto.origin)
    assert ((table.max() - table.min()) <= 1).all()
    assert table.sum(axis=1).tolist() == [56] * 7


@pytest.mark.parametrize(("K", "folds"), [(4, 4), ("loo", 13)])
def test_groups_stay_whole(K, folds):
    result = cv(FIT, K, groups=Auto.year)
    assert result.folds.groupby(Auto.year).nunique().max() == 1
    assert folds == result.K


@pytest.mark.parametrize(
    "splitter",
    [
        KFold(5),
        RepeatedKFold(n_splits=4, n_repeats=3, random_state=0),
        TimeSeriesSplit(4, max_train_size=100),
        rolling_origin(300, horizon=5, step=7),
        rolling_origin(380, window=50),
    ],
)
def test_splitters_agree_with_scikit_learn(splitter):
    scoring = "neg_mean_squared_error"
    want = -cross_val_score(
        LinearRegression(), Auto[["weight"]], Auto.mpg, cv=splitter, scoring=scoring
    )
    np.testing.assert_allclose(cv(FIT, folds=splitter).fold_errors, want, rtol=1e-8)
    np.testing.assert_allclose(cv(FIT, folds=splitter.split(Auto)).fold_errors, want, rtol=1e-8)


def test_splitters_are_handed_the_classes_and_groups():
    by_class = pd.crosstab(cv(LOGIT, folds=StratifiedKFold(5)).folds, Weekly.Direction)
    assert ((by_class.max() - by_class.min()) <= 1).all()
    by_group = cv(FIT, folds=GroupKFold(3), groups="year").folds
    assert by_group.groupby(Auto.year).nunique().max() == 1


def test_rolling_origin_trains_on_the_past_only():
    splits = [(list(a), list(b)) for a, b in rolling_origin(3, 2, 2, window=3).split(range(8))]
    assert splits == [([0, 1, 2], [3, 4]), ([2, 3, 4], [5, 6])]


def test_an_incomplete_row_still_counts_as_a_period():
    data = Weekly.assign(Lag1=Weekly.Lag1.mask(Weekly.index.isin([0, 1005])))
    result = cv(lm("Today ~ Lag1", data), folds=rolling_origin(1000))
    assert result.predictions.index.tolist() == [t for t in range(1000, 1089) if t != 1005]


def test_labels_and_splits_for_the_original_rows_line_up_after_gaps():
    labels = np.arange(len(Hitters)) % 4
    complete = Hitters.Salary.notna()
    want = cv(lm("Salary ~ Hits", Hitters[complete]), folds=labels[complete]).fold_errors
    splits = [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(4)]
    for folds in (
        labels,
        labels[complete],
        splits,
        pd.Series(labels).where(complete),
        PredefinedSplit(labels),
    ):
        np.testing.assert_allclose(cv(GAPPY, folds=folds).fold_errors, want)


def test_an_unseen_level_can_get_the_average_effect():
    data = Auto.assign(maker=np.where(Auto.index == 0, "new", Auto.origin.map("o{}".format)))
    fit = lm("mpg ~ weight * maker", data)
    with pytest.raises(FormulaCVError, match="'new' of maker.*unseen='average'"):
        cv(fit, "loo")
    rest = lm("mpg ~ weight * maker", data.iloc[1:])
    want = predict(rest, data.iloc[1:].assign(weight=data.weight[0])).mean()
    assert cv(fit, "loo", unseen="average").predictions[0] == pytest.approx(want)


def test_named_costs():
    y, labels = (Weekly.Direction == "Up").to_numpy(), np.arange(len(Weekly)) % 3
    chance = cv(LOGIT, folds=labels).predictions.to_numpy()
    aucs = [metrics.roc_auc_score(y[labels == k], chance[labels == k]) for k in range(3)]
    wanted = {
        "brier": metrics.brier_score_loss(y, chance),
        "rmse": np.sqrt(metrics.mean_squared_error(y, chance)),
        "mae": metrics.mean_absolute_error(y, chance),
        "log_loss": metrics.log_loss(y, chance),
        "deviance": 2 * metrics.log_loss(y, chance),
        "misclassification": np.mean(y != (chance > 0.5)),
        "auc": 1 - np.mean(aucs),
    }
    got = {name: cv(LOGIT, folds=labels, cost=name).error for name in wanted}
    assert got == pytest.approx(wanted)


def test_confusion_and_threshold():
    result, strict = (cv(LOGIT, seed=1, threshold=t, cost="misclassification") for t in (0.5, 0.56))
    want = pd.crosstab(result.predictions > 0.56, Weekly.Direction).to_numpy()
    assert strict.confusion.to_numpy().tolist() == want.tolist()
    assert result.confusion(threshold=0.56).to_numpy().tolist() == want.tolist()
    assert strict.error == pytest.approx(1 - np.trace(want) / len(Weekly)) == strict.error_rate
    assert list(strict.confusion.index) == ["Down", "Up"]
    assert cv(FIT).confusion is None and cv(FIT).error_rate is None


def test_the_adjusted_error_is_computed_on_demand_even_after_pickling():
    result = cv(FIT, folds="origin")
    fits = [lm("mpg ~ weight", Auto[Auto.origin != k]) for k in (1, 2, 3)]
    everywhere = [np.mean((Auto.mpg - predict(fit, Auto)) ** 2) for fit in fits]
    shares = Auto.origin.value_counts(normalize=True).sort_index()
    want = result.error + FIT.deviance / 392 - shares @ everywhere
    assert pickle.loads(pickle.dumps(result)).delta[1] == pytest.approx(want)


def test_progress_is_shown_only_when_asked_for(capsys):
    cv(FIT)
    assert capsys.readouterr().err == ""
    cv(FIT, progress=True)
    assert "10/10" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cv("mpg ~ weight"), "Fit the formula first"),
        (lambda: cv(LinearRegression()), r"estimator\(formula"),
        (lambda: cv(FIT, folds=[0, 1, 0]), "3 values, but the data has 392 rows"),
        (lambda: cv(FIT, folds=Auto.year.where(Auto.index != 5)), "no value for row 5"),
        (lambda: cv(FIT, folds=np.zeros(392)), "one label"),
        (lambda: cv(FIT, rolling_origin(300)), "folds="),
        (lambda: cv(lm("mpg ~ weight", BACKWARDS), folds=rolling_origin(300)), "sort_index"),
        (lambda: cv(FIT, folds=KFold), r"Write KFold\(\)"),
        (lambda: cv(FIT, folds=KFold(), strata="origin"), "would ignore strata"),
        (lambda: cv(FIT, cost=np.mean), "the response and the predictions"),
        (lambda: cv(FIT, cost=lambda y: 1), "the response and the predictions"),
        (lambda: cv(GAPPY, folds=Hitters.dropna().sort_values("Hits").League), "another order"),
        (lambda: cv(FIT, n_jobs=0), "n_jobs must not be 0"),
        (lambda: cv(FIT, folds=5), "K=5"),
        (lambda: cv(FIT, folds=[(range(200), range(199, 300))]), "overlap: position 199"),
        (lambda: cv(FIT, folds=[(range(200), [392])]), "Positions start at 0"),
        (lambda: cv(FIT, folds=[([], [1])]), "no complete training row"),
        (lambda: cv(FIT, folds="year", repeats=2), "fixes the splits"),
        (lambda: cv(FIT, folds=GroupKFold(3)), "GroupKFold cannot split"),
        (lambda: cv(FIT, 5, groups="origin"), "more groups than the 3"),
        (lambda: cv(FIT, 5, strata="cylinders"), "'5' is too rare to stratify"),
        (lambda: cv(FIT, 3, strata="origin", groups="year"), "one stratum"),
        (lambda: cv(FIT, strata="orign"), "Did you mean 'origin'"),
        (lambda: cv(FIT, "loo", repeats=2), "same folds every time"),
        (lambda: cv(FIT, repeats=10**7), "repeats must be from 1 to"),
        (lambda: cv(FIT, folds=rolling_origin(392)), "Lower initial"),
        (lambda: cv(FIT, cost=lambda y, p: y - p), "must return one number"),
        (lambda: cv(FIT, cost=lambda y, p: None), "must return one number"),
        (lambda: cv(FIT, cost=lambda y, p: np.nan), "NaN"),
        (lambda: cv(LOGIT, "loo", cost="auc"), "strata="),
        (lambda: cv(FIT, unseen="drop"), "'error', 'average'"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(FormulaCVError, match=words):
        call()


def test_a_shuffling_splitter_follows_the_seed():
    splitter = KFold(5, shuffle=True)
    assert cv(FIT, folds=splitter, seed=1).error == cv(FIT, folds=splitter, seed=1).error
    assert splitter.random_state is None


def test_splits_hold_out_every_copy_of_a_repeated_row():
    twice = lm("mpg ~ weight", Auto, subset=np.r_[0:392, 0:392])
    result, want = (cv(fit, folds=[(range(300), range(300, 392))]) for fit in (twice, FIT))
    assert result.fold_sizes.tolist() == [184]
    assert result.error == pytest.approx(want.error)


def test_text_strata_give_the_folds_of_the_same_factor():
    text = Auto.origin.map({1: "b", 2: "C", 3: "a"})
    factor = pd.Categorical(text, ["a", "b", "C"])
    assert cv(FIT, strata=text, seed=1).folds.equals(cv(FIT, strata=factor, seed=1).folds)


@pytest.mark.parametrize("right", ["two", "C(two, Treatment('rare'))"])
def test_a_fold_may_lose_all_but_one_level(right):
    data = Auto.assign(two=np.where(Auto.index == 0, "rare", "usual"))
    fit, plain = lm(f"mpg ~ weight + {right}", data), cv(FIT, seed=1).predictions[0]
    for model in (fit, step(fit, k=0)):
        assert cv(model, unseen="average", seed=1).predictions[0] == pytest.approx(plain)


def test_the_adjusted_error_is_unknown_where_the_folds_are_not_random():
    result = cv(FIT, folds=rolling_origin(300))
    assert result.delta[0] == result.error and np.isnan(result.delta[1])


def test_an_adjustment_that_would_take_hours_is_not_attempted():
    x = np.linspace(0, 1, 80_000)
    result = cv(lm("y ~ x", {"x": x, "y": x**2}), "loo", cost="mae")
    with pytest.warns(FormulaCVWarning, match="6,400,000,000 predictions"):
        assert np.isnan(result.delta[1])


def test_shuffled_training_rows_still_get_the_adjusted_error():
    splits = list(ShuffleSplit(5, random_state=0).split(Auto))
    in_order = [(np.sort(train), test) for train, test in splits]
    want = cv(FIT, folds=in_order).delta
    assert np.isfinite(want).all()
    np.testing.assert_allclose(cv(FIT, folds=splits).delta, want)
