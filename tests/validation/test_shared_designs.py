"""Folds of leave-one-out that learn alike share a shortcut, and equal the refit."""

import pickle

import numpy as np
import pandas as pd
import pytest

from formulacv import (
    FormulaCVError,
    cv,
    cv_glm,
    glm,
    glmnet,
    knn,
    lda,
    lm,
    load_data,
    model_frame,
    pcr,
    plsr,
    qda,
    regsubsets,
)
from formulacv.core.plans import LeaveOneOut, Partition
from formulacv.errors import gathering_warnings
from formulacv.formula.one_out import OneOut, members
from formulacv.validation.held_out import predict_held_out

TERMS = [
    "ns({x}, 3)",
    "bs({x}, df = 5)",
    "bs({x}, knots = median({x}), degree = 1)",
    "ns({x}, df = 3, Boundary.knots = c(1, 6))",
    "ns({x}, 3, Boundary.knots = quantile({x}, c(0.1, 0.9)))",
    "bs({x}, df = 4, lower_bound = 1, upper_bound = 7)",
    "cut({x}, 3)",
    "cut({x}, quantile({x}, c(0, 0.4, 1)), include.lowest = TRUE)",
    "cut(abs({x} - median({x})), 2)",
    "ns(pmin({x}, quantile({x}, 0.9)), 2)",
    "I({x} > median({x}))",
    "pmax({x} - np.percentile({x}, 30), 0)",
    "I(({x} - min({x})) / diff(range({x})))",
    "I({x} / max({x}, z, 2) / IQR({x}))",
    "ifelse(is.na(gappy), median(gappy), gappy)",
    "ns(gappy.fillna(gappy.max()), 2)",
    "offset({x} / {x}.max())",
    "factor({x} > {x}.quantile(0.7))",
    "interaction(g, {x} > median({x}))",
    "i(g, {x})",
    "ns({x}, 2):g",
    "hinge({x}, median({x}))",
    "ns(hinge({x}, 1), 2)",
]


def hinge(x, knot):
    return np.maximum(x - knot, 0)


def awkward_data(rng, n):
    data = pd.DataFrame({"smooth": rng.gamma(4, size=n), "z": rng.normal(size=n)})
    data["tied"] = rng.gamma(4, size=n).round()
    data["gappy"] = np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n).round(1))
    data["g"], data["w"] = rng.choice(["a", "b"], n), rng.integers(0, 4, n)
    data["y"] = np.sin(data.smooth) + data.tied / 4 + rng.normal(size=n)
    data["count"], data["kind"] = rng.poisson(3, n), np.where(data.y > 1, "up", "down")
    data.loc[rng.choice(n, 2), "z"] = np.nan
    return data.set_axis(rng.permutation(n))


def assert_equals_refit(fit, plan=None, rtol=1e-8, **options):
    """Gives the method, or `None` if both ways refuse."""
    plan, results = plan or LeaveOneOut(fit.frame.n), []
    for shortcuts in (True, False):
        try:
            results.append(predict_held_out(fit, plan, shortcuts=shortcuts, **options))
        except FormulaCVError as error:
            results.append(type(error))
    quick, plain = results
    if isinstance(plain, type):
        assert quick is plain
        return None
    np.testing.assert_allclose(quick.outputs, plain.outputs, rtol=rtol, atol=rtol)
    if plain.costs_everywhere is not None:
        np.testing.assert_allclose(quick.costs_everywhere, plain.costs_everywhere, rtol=rtol)
    return quick.method


def check_random_model(seed):
    rng = np.random.default_rng(seed)
    data = awkward_data(rng, n := rng.integers(35, 50))
    first, second = TERMS[seed % len(TERMS)], rng.choice([*TERMS, *["poly(z, 2)", "g + z"] * 12])
    x, other = rng.permutation(["smooth", "tied"])
    right = f"{first.format(x=x)} + {second.format(x=other)}"
    response, family = ("count", "poisson") if seed % 5 == 0 else ("y", "gaussian")
    subset = [None, rng.random(n) < 0.9, rng.integers(0, n, n)][rng.integers(3)]
    with gathering_warnings():
        fit = glm(
            f"{response} ~ {right}",
            data,
            family,
            None,
            subset=subset,
            weights=[None, "w"][rng.integers(2)],
        )
        return assert_equals_refit(
            fit,
            Partition(rng.permutation(fit.frame.n)),
            rtol=1e-8 if response == "y" else 1e-6,
            unseen=rng.choice(["error", "average", "keep"]),
            cost_everywhere=fit.cost(rng.choice(["mse", "mae"])),
        )


def test_random_models_equal_the_refit():
    methods = [check_random_model(seed) for seed in range(len(TERMS))]
    assert sum(method not in (None, "refit") for method in methods) > 0.8 * len(methods)


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("x", ["smooth", "tied"])
def test_the_folds_of_a_group_learn_the_very_same_design(term, x):
    data = awkward_data(np.random.default_rng(TERMS.index(term)), 26)
    frame = model_frame(f"y ~ z + {term.format(x=x)}", data)
    everyone, groups = np.arange(frame.n), members(OneOut(frame).groups())
    assert len(groups) < frame.n * 0.6
    for rows in groups:
        folds = [frame.relearn(np.delete(everyone, row)) for row in rows]
        first, *others = (fold.held_out(frame, everyone, "average") for fold in folds)
        for other in others:
            np.testing.assert_array_equal(other.matrix, first.matrix)
            np.testing.assert_array_equal(other.offset, first.offset)


@pytest.mark.parametrize(
    "fitter",
    [
        lambda right, data: glmnet(f"y ~ {right}", data, nlambda=8),
        lambda right, data: regsubsets(f"y ~ {right}", data),
        lambda right, data: pcr(f"y ~ {right}", data, scale=True),
        lambda right, data: plsr(f"y ~ {right}", data, 3),
        lambda right, data: lda(f"kind ~ {right}", data),
        lambda right, data: qda(f"kind ~ {right}", data),
        lambda right, data: knn(f"y ~ {right}", data, k=3),
    ],
)
def test_every_model_with_a_shortcut_uses_it(fitter):
    data = awkward_data(np.random.default_rng(1), 40)
    with gathering_warnings():
        assert assert_equals_refit(fitter("ns(smooth, 3) + z", data), rtol=1e-7) not in (
            None,
            "refit",
        )
        # Only some models are indifferent to the columns that `scale` learns.
        assert assert_equals_refit(fitter("ns(smooth, 3) + scale(z)", data), rtol=1e-7)


@pytest.mark.parametrize(
    "right",
    [
        "I(smooth > mean(smooth))",
        "ns(scale(smooth), 3)",
        "I(smooth / mad(smooth))",
        "cr(smooth, df = 3)",
        "bs(smooth, df = 4, lower_bound = 1)",
        "ns(smooth, 3) + scale(z):g",
    ],
)
def test_what_is_not_proved_is_refitted(right):
    fit = lm(f"y ~ {right}", awkward_data(np.random.default_rng(2), 30))
    assert cv(fit, "loo").method == "refit"


def test_a_function_that_looks_across_rows_in_one_fold_is_caught_there():
    def capped(x):
        return x.clip(upper=20) if len(x) > 35 and x.min() > 0 else x

    x = np.r_[5, 7, 0, np.arange(1.0, 38)]
    fit = lm("y ~ capped(x)", {"x": x, "y": np.sin(x) + x})
    assert assert_equals_refit(fit) == "hat values, with 1 refitted"


def test_a_level_that_one_row_holds_is_still_refused():
    data = awkward_data(np.random.default_rng(3), 30)
    data["g"], data["spike"] = ["c", *"ab" * 14, "a"], [5, *[0, 9] * 14, 0]
    for right in ["ns(smooth, 2) + g", "ns(smooth, 2) + factor(g)", "cut(spike, 3)"]:
        assert assert_equals_refit(lm(f"y ~ {right}", data)) is None
        with gathering_warnings():
            assert assert_equals_refit(lm(f"y ~ {right}", data), unseen="average")


def test_workers_and_pickling_change_nothing():
    fit = lm("mpg ~ ns(weight, 3) + I(year > median(year))", load_data("Auto"))
    alone, shared = cv(fit, "loo"), cv(pickle.loads(pickle.dumps(fit)), "loo", n_jobs=2)
    assert alone.method == shared.method != "refit"
    np.testing.assert_allclose(alone.predictions, shared.predictions, rtol=1e-12)


def test_the_number_of_refits_does_not_grow_with_the_rows():
    result = cv_glm("y ~ bs(smooth, df = 6)", awkward_data(np.random.default_rng(4), 20_000))
    # The two extremes, and the rows that sit exactly at a knot.
    assert result.method == "hat values, with 4 refitted"
