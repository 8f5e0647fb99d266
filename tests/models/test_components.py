import pickle

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FormulaCVWarning,
    coef,
    cv,
    fitted,
    lm,
    load_data,
    model_matrix,
    pcr,
    plsr,
    predict,
    rnorm,
    rolling_origin,
    runif,
    sample,
    set_seed,
    summary,
    validationplot,
)
from formulacv.models.components.pcr import MSEP, R2, RMSEP, explvar
from formulacv.rng.stream import Stream
from formulacv.validation.cv import cross_validate
from formulacv.validation.folds import make_plan

R = recorded("components")
Auto, Boston, Carseats, College, Hitters = map(
    load_data, ["Auto", "Boston", "Carseats", "College", "Hitters"]
)
complete = Hitters.dropna()
BOTH = pytest.mark.parametrize("regress", [pcr, plsr])

set_seed(3)
wide = pd.DataFrame(rnorm(30 * 80).reshape(80, 30).T).add_prefix("x")
wide = wide.assign(y=wide.x0 + wide.x1 + rnorm(30))
powers = pd.DataFrame(
    {"mpg": Auto.mpg, **{f"x{d}": Auto.horsepower ** float(d) for d in range(1, 8)}}
)

CV = {"validation": "CV", "seed": 2}
CASES = {
    "scaled": ("Salary ~ .", Hitters, {"scale": True, **CV}),
    "unscaled": ("Salary ~ .", Hitters, {"segments": 7, **CV}),
    "plain": ("Apps ~ .", College, {"ncomp": 6, "scale": True}),
    "loo": (
        "Sales ~ Price + Age + ShelveLoc + US",
        Carseats[:90],
        {"scale": True, "validation": "LOO"},
    ),
    "consecutive": (
        "medv ~ . - chas",
        Boston,
        {"ncomp": 8, "segments": 4, "segment_type": "consecutive", **CV},
    ),
    "interleaved": (
        "medv ~ .",
        Boston,
        {"ncomp": 8, "scale": True, "segments": 4, "segment_type": "interleaved", **CV},
    ),
    "uncentred": ("medv ~ .", Boston, {"ncomp": 5, "scale": True, "center": False, **CV}),
    "wide": ("y ~ .", wide, {"ncomp": 8, "scale": True, "segments": 5, **CV}),
    "raw": ("mpg ~ .", powers, {"scale": True, **CV}),
    "collinear": (
        "mpg ~ weight + year + I(weight + year) + horsepower",
        Auto,
        {"ncomp": 3, "scale": True, **CV},
    ),
    "subset": ("Salary ~ .", complete, {"scale": True, "subset": sample(263, 131, seed=1), **CV}),
}


@BOTH
@pytest.mark.parametrize("name", CASES)
def test_equals_pls(regress, name):
    formula, data, options = CASES[name]
    fit, want, new = regress(formula, data, **options), R[regress.__name__][name], data.dropna()[:6]
    assert fit.ncomp == want["ncomp"]
    if fit.validation:
        assert_equals_r(fit.msep, want["msep"])
        assert_equals_r(RMSEP(fit) ** 2, want["msep"])
    assert_equals_r(fit.r2, want["r2"])
    assert_equals_r(fit.explained["X"], want["x_explained"])
    assert_equals_r(explvar(fit).cumsum(), want["x_explained"])
    assert_equals_r(MSEP(fit, "train"), want["train"])
    assert_equals_r(MSEP(fit, newdata=new), want["test"])
    assert_equals_r(R2(fit, newdata=new), want["test_r2"])
    assert_equals_r(coef(fit, 3, intercept=True), want["coef"])
    assert_equals_r(predict(fit, new, ncomp=3), want["predicted"])
    signless = np.abs if regress is pcr else np.asarray
    assert_equals_r(signless(fit.scores.iloc[:2, :3]), signless(want["scores"]))
    assert_equals_r(signless(fit.loadings.iloc[:2, :3]), signless(want["loadings"]))


@BOTH
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(
    "formula", ["mpg ~ . - name + offset(year)", "mpg ~ poly(horsepower, 9, raw = TRUE)"]
)
def test_every_component_gives_least_squares(regress, scale, formula):
    fit, same = regress(formula, Auto, scale=scale), lm(formula, Auto)
    pd.testing.assert_series_equal(coef(fit, intercept=True, unscaled=True), coef(same), rtol=1e-5)
    pd.testing.assert_series_equal(fitted(fit, fit.ncomp), fitted(same), rtol=1e-7)
    assert cv(fit, seed=1).error.iloc[-1] == pytest.approx(cv(same, seed=1).error, rel=1e-6)


@BOTH
@pytest.mark.parametrize(
    "formula, options, K, folds",
    [
        ("mpg ~ . - name + offset(year)", {"scale": True}, 5, None),
        ("mpg ~ . - name", {"center": False}, 5, None),
        ("mpg ~ weight + year + I(weight - year) + I(0 * year + 0.1)", {}, 5, None),
        ("mpg ~ weight + year + I(name == 'bmw 2002')", {"scale": True}, 5, None),
        ("mpg ~ weight + year + horsepower", {"scale": True}, 5, rolling_origin(300, step=20)),
        (
            "mpg ~ weight + year + horsepower",
            {"scale": True, "subset": range(0, 392, 9)},
            "loo",
            None,
        ),
    ],
)
def test_the_shortcut_equals_refitting(regress, formula, options, K, folds):
    fit = regress(formula, Auto, **options)
    plan = make_plan(Stream(1), [fit], K, folds)
    quick, plain = (cross_validate(fit, plan, shortcuts=use) for use in (True, False))
    assert quick.method.startswith("fold cross-products") and plain.method == "refit"
    np.testing.assert_allclose(quick.predictions, plain.predictions, rtol=1e-8)
    np.testing.assert_allclose(quick.delta, plain.delta, rtol=1e-8)


@BOTH
@pytest.mark.parametrize("formula", ["mpg ~ . - name", "mpg ~ poly(weight, 3) + scale(year)"])
def test_a_held_out_row_does_not_reach_its_own_fold(regress, formula):
    changed, options = Auto.copy(), {"scale": True, "segments": np.arange(392) % 4, **CV}
    changed.loc[0, ["mpg", "weight", "year"]] = 500, 9000, 99
    before, after = (regress(formula, d, **options).validation.predictions for d in (Auto, changed))
    np.testing.assert_allclose(before[4::4], after[4::4], rtol=1e-8)


def test_matrices_serve_as_in_the_lab():
    with_ones = model_matrix("Salary ~ .", complete)
    x, y = with_ones.iloc[:, 1:], complete.Salary
    fit = pcr("Salary ~ .", complete, scale=True)
    want = predict(fit, complete[:5], ncomp=5)
    for model in (fit, pcr(x, y, scale=True), pcr("y ~ x", scale=True, ncomp=5)):
        for new in (x[:5], x[:5].to_numpy(), with_ones[:5], x.iloc[:5, ::-1]):
            np.testing.assert_allclose(predict(model, new, ncomp=5), want)


def test_predictions_by_count():
    fit = plsr("Salary ~ 0 + Hits + Walks + Years", Hitters)
    table = predict(fit, Hitters.assign(Hits=Hitters.Hits.where(Hitters.index > 0)))
    assert list(table) == [1, 2, 3] and table.iloc[0].isna().all()
    pd.testing.assert_frame_equal(predict(fit, Hitters[1:], [3, 1]), table[1:][[3, 1]])
    np.testing.assert_allclose(predict(fit, ncomp=0), Hitters.Salary.mean())
    np.testing.assert_allclose(fitted(fit, 3), fitted(lm("Salary ~ Hits + Walks + Years", Hitters)))


def test_segments_of_your_own_draw_nothing():
    lists = [range(k, 263, 3) for k in range(3)]
    set_seed(1)
    fits = [
        plsr("Salary ~ .", Hitters, validation="CV", **options)
        for options in (
            {"segments": lists},
            {"segments": np.arange(263) % 3},
            {"segments": 3, "segment_type": "interleaved"},
        )
    ]
    assert runif(1) == runif(1, seed=1)
    for fit in fits[1:]:
        pd.testing.assert_frame_equal(fit.rmsep, fits[0].rmsep)


@BOTH
def test_small_folds_limit_the_components(regress):
    assert regress("y ~ .", wide, validation="CV", segments=5).ncomp == 23
    with pytest.warns(FormulaCVWarning, match="lowered to 23"):
        regress("y ~ .", wide, ncomp=29, validation="CV", segments=5)
    errors = cv(regress("y ~ .", wide), K=5, seed=1).error
    assert len(errors) == 29 and errors[29] == pytest.approx(errors[23])


@BOTH
def test_constant_columns_and_rare_levels(regress):
    data = Auto.assign(flat=0.1, rare=np.where(Auto.index == 7, "a", "b"))
    with pytest.warns(FormulaCVWarning, match="'flat'"):
        fit = regress("mpg ~ weight + flat + year + rare", data, scale=True, **CV)
    same = regress("mpg ~ weight + year + rare", data, scale=True, **CV)
    assert coef(fit)["flat"] == 0
    np.testing.assert_allclose(fit.rmsep[:4], same.rmsep)
    alone = cv(regress("mpg ~ rare", data), K="loo", unseen="average")
    assert alone.predictions.loc[7, 1] == pytest.approx(Auto.mpg.drop(7).mean())


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: pcr("Salary ~ .", Hitters, ncomp=20), ArgumentError, "at most 19"),
        (lambda: pcr("Salary ~ .", Hitters, validation="cv"), ArgumentError, "Did you mean 'CV'"),
        (lambda: pcr("Salary ~ .", Hitters, scale="yes"), ArgumentTypeError, "True or False"),
        (lambda: pcr("Salary ~ .", Hitters, segments=1, **CV), ArgumentError, "from 2 to 263"),
        (lambda: pcr("mpg ~ year", Auto, segments=[[1], [2]], **CV), ArgumentError, "0 to 391"),
        (lambda: pcr(Hitters, "Salary ~ ."), ArgumentTypeError, "formula comes first"),
        (lambda: plsr("League ~ Hits", Hitters), DataError, "labels"),
        (lambda: plsr("cbind(Hits, Runs) ~ Years", Hitters), DataError, "one response"),
        (lambda: plsr("Salary ~ I(0 * Hits)", Hitters), DataError, "constant"),
        (lambda: plsr("mpg ~ weight", Auto[:1]), DataError, "at least 2 rows"),
        (lambda: predict(pcr("mpg ~ year", Auto), ncomp=2), ArgumentError, "from 0 to 1"),
        (lambda: MSEP(pcr("mpg ~ year", Auto), "CV"), ArgumentError, "validation="),
        (lambda: validationplot(pcr("mpg ~ year", Auto), "MSE"), ArgumentError, "'MSEP'"),
        (lambda: validationplot(lm("mpg ~ year", Auto)), ArgumentTypeError, "pcr or plsr"),
    ],
)
def test_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_summary_and_plot():
    fit = pickle.loads(pickle.dumps(pcr("Salary ~ .", Hitters, scale=True, **CV)))
    assert list(fit.to_frame()) == ["CV", "adjCV", "% X", "% Salary"]
    assert "38.31" in repr(summary(fit)) and "least error with ncomp=18" in repr(fit)
    for val_type, table in {"RMSEP": fit.rmsep, "MSEP": fit.msep, "R2": fit.r2}.items():
        ax = validationplot(fit, val_type)
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), table["CV"])
        assert ax.lines[-1].get_xdata() == [18]
