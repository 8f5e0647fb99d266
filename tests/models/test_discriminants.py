"""lda, qda and naiveBayes: R's numbers, the shortcuts, and bad input."""

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded
from simulated import simulated_data

from formulacv import (
    ArgumentError,
    DataError,
    FitError,
    FormulaCVWarning,
    boot_fit,
    cv,
    lda,
    load_data,
    naiveBayes,
    plot,
    predict,
    qda,
    runif,
    set_seed,
    update,
)
from formulacv.core.plans import LeaveOneOut
from formulacv.validation.held_out import predict_held_out

R, Auto = recorded("classifiers"), load_data("Auto")
CARS, SOME = "factor(origin) ~ mpg + log(weight) + I(year > 76)", slice(None, None, 49)
DATA = simulated_data(np.random.default_rng(3), 60)
both = pytest.mark.parametrize("model", [lda, qda])


def assert_draws_as_r(classify, levels, want):
    set_seed(1)
    assert "".join(str(levels.index(each)) for each in classify()) == want["classes"]
    assert_equals_r(runif(1), want["next_draw"])


@both
@pytest.mark.parametrize("prior", [None, [0.2, 0.3, 0.5]])
def test_equals_mass(model, prior):
    want, fit = R[f"{model.__name__} {'prior' if prior else 'plain'}"], model(CARS, Auto, prior)
    for field in ("prior", "means", "scaling"):
        assert_equals_r(getattr(fit, field), want[field])
    assert_equals_r(fit.svd if model is lda else fit.ldet, want["sizes"])
    assert_equals_r(predict(fit, type="posterior")[SOME], want["posterior"])
    other = predict(fit, Auto[SOME], type="posterior", prior={3: 0.8, 1: 0.1, 2: 0.1})
    assert_equals_r(other, want["other_prior"])
    assert_equals_r(model(CARS, Auto, prior, CV=True).posterior[SOME], want["left_out"])
    assert_draws_as_r(lambda: predict(fit), [1, 2, 3], want["drawn"])
    assert_draws_as_r(
        lambda: model(CARS, Auto, prior, CV=True)["class"], [1, 2, 3], want["left_drawn"]
    )


def test_scores_and_fewer_discriminants():
    fit = lda(CARS, Auto)
    assert_equals_r(predict(fit, Auto[SOME], type="x"), R["scores"]["x"])
    assert_equals_r(predict(fit, Auto[SOME], type="posterior", dimen=1), R["scores"]["one"])
    assert "Proportion of trace" in str(fit)


def test_posteriors_that_nearly_tie_use_r_s_draws():
    fit = lda("cylinders ~ displacement", Auto)
    assert_draws_as_r(lambda: predict(fit), [3, 4, 5, 6, 8], R["near_ties"])


def test_redundant_predictors_give_r_s_answer_and_are_named():
    with pytest.warns(FormulaCVWarning, match="'PriceCH', 'PriceMM', 'ListPriceDiff' are collin"):
        fit = lda("Purchase ~ PriceCH + PriceMM + ListPriceDiff", load_data("OJ"))
    assert_equals_r(fit.scaling, R["collinear"]["scaling"])
    assert_equals_r(predict(fit, type="posterior")[:392:49], R["collinear"]["posterior"])


@both
@pytest.mark.parametrize("prior", [None, [0.5, 0.1, 0.4]])
@pytest.mark.parametrize("right", ["a", "a * h + log(c)", "poly(a, 2) + scale(b)"])
def test_leave_one_out_equals_the_refit(model, prior, right):
    fit = model(f"g ~ {right}", DATA, prior)
    quick, plain = (predict_held_out(fit, LeaveOneOut(60), shortcuts=on) for on in (True, False))
    assert quick.method == "rank-one updates"
    np.testing.assert_allclose(quick.outputs, plain.outputs, 1e-8, 1e-12)
    # CV=True keeps the prior, so it differs just where a refit would learn another.
    kept = model(f"g ~ {right}", DATA, prior, CV=True).posterior
    assert np.allclose(kept, plain.outputs[:, 0, 1:]) == (prior is not None)


@both
def test_a_wild_row_and_learned_terms_are_refitted(model):
    fit = model("g ~ a + b", DATA.assign(a=DATA.a.mask(DATA.index == 4, 1e5)))
    quick, plain = (predict_held_out(fit, LeaveOneOut(60), shortcuts=on) for on in (True, False))
    assert quick.method == "rank-one updates, with 1 refitted"
    np.testing.assert_allclose(quick.outputs, plain.outputs, 1e-7, 1e-12)
    assert cv(model("g ~ I((a - mean(a))^2)", DATA), "loo").method == "refit"


@both
def test_units_and_origins_do_not_matter(model):
    moved = DATA.assign(a=DATA.a * 1e-9, b=DATA.b + 1e6)
    first, second = (predict(model("g ~ a + b", d), type="posterior") for d in (DATA, moved))
    np.testing.assert_allclose(first, second, 1e-7)


def test_a_matrix_a_changed_prior_and_the_plots():
    x = DATA[["a", "b"]].to_numpy()
    fit, by_formula = lda(x, DATA.g), lda("g ~ a + b", DATA)
    np.testing.assert_allclose(predict(fit, x, type="x"), predict(by_formula, type="x"))
    assert update(by_formula, prior=[0.5, 0.25, 0.25]).prior["north"] == 0.5
    assert sum(len(line.get_xdata()) for line in plot(fit).lines) == 60
    heights, edges, _ = plot(lda("h ~ a", DATA)).patches[1].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1)


def test_the_bootstrap_of_a_discriminant_keeps_its_sign():
    assert (boot_fit(lda("I(mpg > 23) ~ weight", Auto), 20, seed=1).t < 0).all()
    with pytest.raises(ArgumentError, match="no fixed signs"):
        boot_fit(lda(CARS, Auto), 5)


RARE = DATA.assign(
    g=DATA.g.mask(DATA.index == 7, "east"),
    k=DATA.k.mask(DATA.index == 7, 9),
    code=0.1 * (DATA.h == "yes"),
    spike=1.0 * (DATA.index == 3),
)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: qda("g ~ a + b", RARE), FitError, "'east' has 1 row, too few for qda"),
        (lambda: naiveBayes("g ~ a", RARE), FitError, "'east' has 1 row"),
        (lambda: lda("h ~ a + code", RARE), FitError, "code is constant within classes"),
        (lambda: qda("h ~ a + spike", RARE), FitError, "spike is constant within the class"),
        (lambda: lda("h ~ a + b + I(a + code)", RARE), FitError, r"'a', 'I\(a \+ code\)' are col"),
        (lambda: qda("h ~ a + b + I(2 * a)", RARE), FitError, "collinear within the class 'no'"),
        (lambda: lda("h ~ a + b + c + y", DATA.head(5)), FitError, "as many rows as"),
        (lambda: cv(lda("g ~ a", RARE), "loo"), FitError, "fold 7, the class 'east' has no rows"),
        (lambda: cv(lda("k ~ a", RARE), 3), FitError, "the class 9 has no rows"),
        (lambda: cv(lda("h ~ a + spike", RARE), "loo"), FitError, "fold 3, spike is constant"),
        (lambda: lda("g ~ a", RARE, CV=True), FitError, "without row 7, the class 'east'"),
        (lambda: lda("h ~ a", DATA[DATA.h == "no"]), DataError, "'no' in every row"),
        (lambda: lda("h ~ a", DATA, [0.5, 0.6]), ArgumentError, "sum to 1"),
        (lambda: lda("h ~ a", DATA, {"no": 0.5, "Yes": 0.5}), ArgumentError, "prior names"),
        (lambda: lda("h ~ a + offset(b)", DATA), ArgumentError, "neither weights nor an offset"),
        (lambda: update(qda("h ~ a", DATA), weights="c"), ArgumentError, "neither weights"),
        (lambda: naiveBayes("h ~ a * b", DATA), ArgumentError, "cannot take a:b"),
        (lambda: predict(naiveBayes("h ~ a", DATA), threshold=0.2), ArgumentError, "floor="),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("laplace", [0, 1])
@pytest.mark.parametrize("urban", ["Urban", "ordered(Urban)", "C(Urban, contr.sum)"])
def test_naive_bayes_equals_e1071_whatever_the_contrasts(laplace, urban):
    Carseats, want = load_data("Carseats"), R[f"bayes {laplace}"]
    fit = naiveBayes(f"ShelveLoc ~ Sales + {urban} + I(Age > 75) + Price", Carseats[:40], laplace)
    assert_equals_r(np.concatenate([np.ravel(t) for t in fit.tables.values()]), want["tables"])
    assert_equals_r(predict(fit, Carseats[:392:49], type="raw"), want["raw"])


def test_naive_bayes_replaces_zeros_and_counts_unused_levels_as_e1071():
    levels = pd.Categorical(list("uuvvvv"), list("uvw"))
    data = pd.DataFrame({"y": list("aaabbb"), "x": [1, 1, 1, 2, 3, 4], "g": levels})
    found = predict(naiveBayes("y ~ x", data), {"x": [1, 1.001, 2, 500]}, type="raw")
    assert_equals_r(found, R["bayes_floors"])
    fit = naiveBayes("y ~ g", data, laplace=1)
    assert_equals_r(predict(fit, data[1:3], type="raw"), R["bayes_unused_level"])
    assert_equals_r(fit.tables["g"].loc["a"], [3 / 6, 2 / 6])
    as_text = naiveBayes("y ~ 0 + g", data.astype({"g": str}), laplace=1)
    assert_equals_r(as_text.tables["g"].loc["a"], [3 / 5, 2 / 5])


@pytest.mark.parametrize("laplace", [0, 0.5])
@pytest.mark.parametrize(
    "formula", ["g ~ a + h + I(b > 1) + log(c)", "h ~ ordered(g) + code", "g ~ h", "h ~ a + spike"]
)
def test_naive_bayes_leaves_one_out_as_the_refit(formula, laplace):
    fit = naiveBayes(formula, RARE.assign(g=DATA.g, a=DATA.a.mask(DATA.index == 4, 1e5)), laplace)
    quick, plain = (predict_held_out(fit, LeaveOneOut(60), shortcuts=on) for on in (True, False))
    assert quick.method.startswith("updated counts and moments")
    np.testing.assert_allclose(quick.outputs, plain.outputs, 1e-8, 1e-12)


def test_naive_bayes_refits_learned_terms_and_refuses_to_lose_a_class():
    assert cv(naiveBayes("g ~ poly(a, 2)", DATA), "loo").method == "refit"
    with pytest.raises(FitError, match="fold 7, the class 'east' has no rows"):
        cv(naiveBayes("g ~ h", RARE), "loo")


@pytest.mark.parametrize("names", [["a", "h"], ["a", "y"]])
def test_naive_bayes_takes_a_frame_of_labels_or_logicals_as_factors(names):
    data = DATA.assign(y=DATA.b > 0)
    fits = naiveBayes(data[names], data.g), naiveBayes(f"g ~ {' + '.join(names)}", data)
    pd.testing.assert_frame_equal(*(predict(fit, data, type="raw") for fit in fits))
    with pytest.raises(ArgumentError, match="another order"):
        naiveBayes(data[names], data.g[::-1])
