"""Panel models against least squares on dummies, alone and under resampling."""

import numpy as np
import pandas as pd
import pytest

import formulacv as fc
from formulacv import boot_fit, coef, cv, feols, fixef, lm, plm, predict, vcov
from formulacv.linalg.absorption import Absorption, without_singletons

KEYS = ["firm", "year"]


def panel(units=12, years=6, seed=0):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(units * years), years)
    own, (z, v, u, e) = rng.normal(size=units)[firm], rng.normal(size=(4, len(firm)))
    data = pd.DataFrame({"firm": firm, "year": 2000 + year, "z": z, "v": v, "size": own**2})
    data["x"], data["region"] = own + z + u, np.array(list("nesw"))[firm % 4]
    data["y"], data["w"] = data.x - v + 2 * own + np.sin(year) + u + e, rng.uniform(1, 3, len(firm))
    return data.sample(frac=0.9, random_state=seed)


DATA = panel()
FITS = {
    "one way": lambda d: feols("y ~ x + v | firm", d),
    "two ways": lambda d: feols("y ~ x + v | firm + year", d, weights="w"),
    "by region": lambda d: feols("y ~ x + v | year + firm", d, cluster="region"),
    "crossed": lambda d: feols("y ~ x | firm + region^year", d),
    "instrumented": lambda d: feols("y ~ v | firm + year | x ~ z", d),
    **{
        model: lambda d, model=model: plm("y ~ x + v", d, index=KEYS, model=model)
        for model in ("within", "random", "pooling", "fd", "between")
    },
}


@pytest.mark.parametrize("seed", range(12))
def test_absorbed_effects_leave_what_dummies_leave(seed):
    rng = np.random.default_rng(seed)
    groups = [rng.integers(0, size, 90) for size in rng.integers(2, 40, 1 + seed % 4)]
    if seed % 3 == 0:  # a chain, which is as badly mixed as groups can be
        groups[:2] = np.arange(90) // 3, (np.arange(90) + 1) // 3
    weights, columns = rng.choice([0, 0.1, 1, 20], 90), rng.normal(size=(90, 2)) * [1, 1e8]
    roots, left = np.sqrt(weights)[:, None], columns.copy()
    dummies = np.hstack([np.eye(codes.max() + 1)[codes] for codes in groups]) * roots
    wanted = columns * roots - dummies @ np.linalg.lstsq(dummies, columns * roots, rcond=1e-10)[0]
    absorption = Absorption(groups, weights)
    absorption.subtract(absorption.effects(columns), left)
    np.testing.assert_allclose(left * roots / [1, 1e8], wanted / [1, 1e8], atol=1e-9)


def test_removing_a_singleton_can_make_another():
    groups = [np.array([0, 1, 1, 2, 2, 3, 3]), np.array([0, 0, 1, 1, 2, 1, 2])]
    assert without_singletons(groups, None).tolist() == [False] * 3 + [True] * 4


def test_far_more_units_than_a_matrix_of_dummies_allows():
    data = panel(60_000, 3)
    fit = feols("y ~ v | firm + year | x ~ z", data, cluster="firm")
    assert fit.singletons > 0 and fit.nobs + fit.singletons == len(data)
    np.testing.assert_allclose(coef(fit), [1, -1], atol=0.03)


def test_predictions_tests_and_slopes_are_those_of_dummies():
    ours = feols("y ~ x + I(x^2) + offset(v) | firm + year", DATA, weights="w")
    theirs = lm("y ~ x + I(x^2) + offset(v) + factor(firm) + factor(year)", DATA, weights="w")
    new = DATA.assign(x=DATA.z, firm=DATA.firm.astype(float)).iloc[::-3]
    np.testing.assert_allclose(predict(ours, new), predict(theirs, new))
    np.testing.assert_allclose(fc.residuals(ours), fc.residuals(theirs))
    np.testing.assert_allclose(fc.vcovHC(ours, "HC1"), fc.vcovHC(theirs, "HC1").iloc[1:3, 1:3])
    np.testing.assert_allclose(
        fc.avg_slopes(ours, "x").se, fc.avg_slopes(theirs, "x").se, rtol=1e-6
    )
    tests = [fc.boot_test(fit, "x = 1", cluster="firm", R=99, seed=1) for fit in (ours, theirs)]
    assert tests[0].p_value == tests[1].p_value
    effects = fixef(ours)
    total = effects["firm"][DATA.firm].to_numpy() + effects["year"][DATA.year].to_numpy()
    np.testing.assert_allclose(
        total + np.c_[DATA.x, DATA.x**2] @ coef(ours) + DATA.v, fc.fitted(ours)
    )


def test_one_set_of_effects_has_leverages():
    ours, theirs = (
        feols("y ~ x | firm", DATA, weights="w"),
        lm("y ~ x + factor(firm)", DATA, weights="w"),
    )
    assert fc.vcovHC(ours).loc["x", "x"] == pytest.approx(fc.vcovHC(theirs).loc["x", "x"])


def test_every_spelling_of_clusters_gives_the_same_errors():
    fit, indexed = feols("y ~ x | firm + year", DATA), DATA.set_index(KEYS)
    wanted = vcov(feols(fit.formula, DATA, cluster="firm"))
    for other in (
        feols(fit.formula, DATA, "cluster"),
        feols(fit.formula, DATA, "~firm"),
        feols(fit.formula, DATA, cluster=DATA.firm),
        feols(fit.formula, DATA, cluster=DATA.firm.to_numpy()),
        feols(fit.formula, DATA, cluster=[f"no. {k}!" for k in DATA.firm]),
        fc.update(
            feols(fit.formula, DATA.assign(c=DATA.w.where(DATA.v > 0)), cluster="c"), cluster="firm"
        ),
        feols(fit.formula, indexed, cluster=["firm"]),
        fc.update(fit, cluster="~firm"),
        fc.update(
            feols("y ~ v | firm", DATA, cluster=DATA.firm), ". ~ x | . + year", data=DATA[::-1]
        ),
    ):
        np.testing.assert_allclose(vcov(other), wanted)
        np.testing.assert_allclose(vcov(other, "iid"), vcov(fit))
        np.testing.assert_allclose(vcov(other, "const"), vcov(fit))
    np.testing.assert_allclose(vcov(fit, cluster="firm"), wanted)
    cells = DATA.region + DATA.year.astype(str)
    np.testing.assert_allclose(vcov(fit, cluster="region^year"), vcov(fit, cluster=cells))


def test_a_row_that_lacks_a_key_is_incomplete():
    gappy = DATA.assign(firm=DATA.firm.mask(DATA.z > 1.2), region=DATA.region.mask(DATA.v > 1.2))
    ours, theirs = (feols("y ~ x | firm", d, cluster="region") for d in (gappy, gappy.dropna()))
    np.testing.assert_allclose(vcov(ours), vcov(theirs))
    assert predict(ours, gappy).isna().tolist() == gappy.firm.isna().tolist()


def test_keys_may_be_in_the_index_or_come_first():
    wanted, ordered = coef(plm("y ~ lag(x)", DATA, index=KEYS)), DATA.sort_values(KEYS)
    for data in DATA, DATA.set_index(KEYS), DATA.set_index(KEYS[::-1]):
        np.testing.assert_allclose(coef(plm("y ~ lag(x)", data)), wanted)
    np.testing.assert_allclose(coef(feols("y ~ l(x) | firm", DATA.set_index(KEYS))), wanted)
    differenced = (plm("y ~ x", ordered, model="fd", index=keys) for keys in ("firm", KEYS))
    np.testing.assert_allclose(*map(coef, differenced))


@pytest.mark.parametrize("fitter", [lambda f: feols(f"{f} | firm", DATA), lambda f: plm(f, DATA)])
def test_an_absorbed_regressor_is_named(fitter):
    with pytest.warns(fc.FormulaCVWarning, match="'size' cannot be estimated: the effects of firm"):
        fit = fitter("y ~ size + x")
    assert list(coef(fit).index) == ["x"] and "collinear: size" in repr(fc.summary(fit))
    np.testing.assert_allclose(boot_fit(fit, 5, seed=1).t, boot_fit(fitter("y ~ x"), 5, seed=1).t)
    with pytest.raises(fc.FitError, match="'size'"):
        fitter("y ~ size")


def test_folds_learn_the_effects_and_follow_unseen():
    ours, theirs = (
        feols("y ~ ns(x, 2) | firm + year", DATA),
        lm("y ~ ns(x, 2) + factor(firm) + factor(year)", DATA),
    )
    for options in {"seed": 1}, {"groups": "firm", "K": 4, "unseen": "average", "seed": 1}:
        np.testing.assert_allclose(
            cv(ours, **options).predictions, cv(theirs, **options).predictions
        )
    with pytest.raises(fc.DataError, match="of firm is missing from a training fold.*unseen="):
        cv(ours, 4, groups="firm")
    with pytest.raises(fc.DataError, match="'99' of firm is not in the data"):
        predict(ours, DATA.assign(firm=99))


def test_a_prediction_across_unlinked_groups_is_flagged():
    early = DATA[(DATA.firm < 6) == (DATA.year < 2003)]
    with pytest.warns(fc.FormulaCVWarning, match="arbitrary"):
        predict(feols("y ~ x | firm + year", early, fixef_rm="none"), DATA)


@pytest.mark.parametrize("name", FITS)
def test_no_held_out_response_reaches_its_own_prediction(name):
    folds, changed = (
        np.arange(len(DATA)) % 5,
        DATA.assign(y=DATA.y + 9 * (np.arange(len(DATA)) % 5 == 0)),
    )
    with fc.errors.gathering_warnings():
        ours, theirs = (
            cv(FITS[name](d), folds=folds, unseen="average").predictions for d in (DATA, changed)
        )
    np.testing.assert_allclose(
        *(each[each.index.isin(DATA.index[folds == 0])] for each in (ours, theirs)), atol=1e-9
    )


def test_a_panel_is_forecast_in_its_own_time():
    fit, k = plm("y ~ lag(y) + v", DATA, index=KEYS), DATA.groupby("firm").size().idxmax()
    result = cv(fit, folds=fc.rolling_origin(4, horizon=2), unseen="average")
    early, firm = (
        plm(fit.formula, DATA[DATA.year < 2004], index=KEYS),
        DATA[DATA.firm == k].sort_values("year"),
    )
    (a, b), level = coef(early), fixef(early)[k]
    y, v = firm.set_index("year").y, firm.set_index("year").v
    wanted = level + b * v[2005] + a * (level + b * v[2004] + a * y[2003])
    assert result.predictions[firm.index[-1]] == pytest.approx(wanted)


@pytest.mark.parametrize("name", FITS)
def test_the_bootstrap_draws_whole_units_and_each_copy_is_new(name):
    cluster, fit = "region" if name == "by region" else "firm", FITS[name](DATA)
    clusters = [rows for _, rows in fit.data.groupby(cluster)]
    with fc.errors.gathering_warnings():
        ours = boot_fit(fit, 6, seed=4, simple=True)
        fc.set_seed(4)
        for t, t_se in zip(ours.t, ours.t_se):
            copies = [
                clusters[k].assign(firm=clusters[k].firm + 100 * turn, copy=turn)
                for turn, k in enumerate(fc.sample(len(clusters), replace=True))
            ]
            refit = FITS[name](pd.concat(copies, ignore_index=True))
            np.testing.assert_allclose(t, coef(refit))
            np.testing.assert_allclose(t_se**2, np.diag(vcov(refit, "HC1", "copy")), atol=1e-20)


def test_single_rows_and_wild_replicates_equal_those_of_dummies():
    ours, theirs = (
        feols("y ~ x | firm + year", DATA),
        lm("y ~ x + factor(firm) + factor(year)", DATA),
    )
    for mine, other in (
        ({"cluster": False}, {}),
        ({"method": "wild"}, {"method": "wild", "cluster": "firm"}),
    ):
        with fc.errors.gathering_warnings():
            wanted = boot_fit(theirs, 9, seed=1, **other).t[:, 1]
        np.testing.assert_allclose(boot_fit(ours, 9, seed=1, **mine).t[:, 0], wanted)


def test_fixests_indicators():
    fit = feols("y ~ i(year, x, ref = 2001) + i(region) | year", DATA)
    assert list(coef(fit).index[[0, 1, -1]]) == ["year::2000:x", "year::2002:x", "region::w"]
    by_hand = lm(
        "y ~ factor(year):x + region + factor(year)", DATA.assign(x=DATA.x * (DATA.year != 2001))
    )
    np.testing.assert_allclose(fc.fitted(fit), fc.fitted(by_hand))


def test_a_power_is_a_square_in_feols_and_a_key_is_a_factor_in_plm():
    fit = fc.update(feols("y ~ x^2 | firm", DATA), ". ~ . + v * z^2")
    assert coef(fit).equals(coef(feols("y ~ I(x^2) + v * I(z^2) | firm", DATA)))
    dummies = fc.update(plm("y ~ x + year", DATA), data=DATA[::-1])
    assert coef(dummies)["x"] == pytest.approx(coef(plm("y ~ x", DATA, effect="twoways"))["x"])
    assert coef(dummies).index[1] == "year2001" and plm("y ~ I(year - 9)", DATA).rank == 1


def test_resampled_effects_keep_their_reference():
    fit = feols("y ~ x | firm + year", DATA)
    b = boot_fit(fit, 9, statistic=lambda refit: fixef(refit)["year"], seed=1)
    assert b.se[DATA.year.iloc[0]] == 0 and "Each firm is kept whole" in repr(b)


def test_first_differences_carry_their_drift_forward():
    trending = DATA.assign(y=DATA.firm + 7 * DATA.year + 2 * DATA.x).sort_values(KEYS)
    whole = trending[trending.groupby("firm").year.transform("size") == 6]
    fit = plm("y ~ x", whole[whole.year < 2003], model="fd")
    np.testing.assert_allclose(predict(fit, whole[whole.year == 2005]), whole.y[whole.year == 2005])
    assert cv(fc.update(fit, data=whole), folds=fc.rolling_origin(3, 2)).error < 1e-12


def test_a_removed_singleton_is_predicted_as_nan():
    data = pd.concat([DATA, DATA.head(1).assign(firm=99)], ignore_index=True)
    assert predict(feols("y ~ x | firm", data), data).isna().tolist() == [False] * len(DATA) + [
        True
    ]


def test_many_crossing_effects_are_projected_rather_than_made_columns(monkeypatch):
    fit = feols("y ~ x | firm + year", DATA, weights="w", cluster="firm")
    wanted = fc.boot_test(fit, "x = 1", R=99, seed=1).t
    monkeypatch.setattr(fc.models.panel.bootstrap_shortcut, "_MOST_COLUMNS", 0)
    np.testing.assert_allclose(fc.boot_test(fit, "x = 1", R=99, seed=1).t, wanted)


TWICE = pd.concat([DATA, DATA.head(1)])


def test_a_duplicate_matters_only_in_a_declared_panel():
    assert feols("y ~ x | firm + year", TWICE).nobs == len(TWICE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plm("y ~ x", TWICE, index=KEYS), "more than one row for year"),
        (lambda: feols("y ~ x | firm", TWICE, panel_id="~firm + year"), "more than one row"),
        (lambda: feols("y ~ L(x) | firm", DATA.drop(columns="year")), "needs a panel"),
        (lambda: feols("y ~ l(x) | firm", DATA), "panel_id="),
        (lambda: feols("y ~ x | frim", DATA), "Did you mean 'firm'"),
        (lambda: feols("y ~ x | firm", DATA, cluster="regoin"), "Did you mean 'region'"),
        (lambda: feols("y ~ x | firm | z", DATA), "too many bars"),
        (lambda: feols("y ~ x | log(firm)", DATA), "Make this a column"),
        (lambda: feols("y ~ x | firm^year", DATA), "alone in one of its groups"),
        (lambda: feols("y ~ v | firm | x ~ size", DATA), "do not identify 'fit_x'"),
        (lambda: feols("y ~ x | firm", DATA, "DK"), "not a kind of standard error"),
        (lambda: feols("y ~ x | firm", DATA, "hetero", cluster="firm"), "leave out vcov"),
        (lambda: feols(DATA, "y ~ x"), "formula must be text"),
        (lambda: feols("region ~ x | year", DATA), "region"),
        (lambda: plm("y ~ x", DATA[["y", "x", *KEYS]]), "'y' is neither"),
        (lambda: plm("y ~ x", DATA, index="firm"), r"index=\['firm', 'year'\]"),
        (lambda: feols("y ~ x | firm", DATA.head(0)), "the data is empty"),
        (lambda: boot_fit(plm("y ~ x", DATA, model="fd"), block=2), "Resample whole units"),
        (lambda: plm("y ~ x", DATA, model="fixed"), "'within'"),
        (lambda: plm("y ~ x", DATA, model="fd", effect="time"), "no effect='time'"),
        (lambda: plm("y ~ x", DATA, index=DATA.firm), "takes names"),
        (lambda: fc.ivreg("y ~ v | x ~ z", DATA), "formula for feols"),
        (lambda: predict(feols("y ~ x | firm", DATA), se_fit=True), "no standard errors"),
        (lambda: fixef(plm("y ~ x", DATA, model="random")), "only model='within'"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(fc.FormulaCVError, match=message):
        call()
