import pickle

import numpy as np
import pandas as pd
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    AIC,
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FormulaCVWarning,
    FormulaError,
    anova,
    coef,
    confint,
    cv,
    glm,
    lm,
    load_data,
    predict,
    step,
    summary,
    update,
)

R = recorded("step")
Auto, Carseats, Default, Hitters, Weekly = map(
    load_data, ["Auto", "Carseats", "Default", "Hitters", "Weekly"]
)
POWERS = " + ".join(["horsepower", *(f"I(horsepower^{d})" for d in range(2, 9))])

CASES = {
    "backward": lambda: step(lm("Salary ~ .", Hitters)),
    "bic": lambda: step(lm("Salary ~ .", Hitters), k=np.log(263)),
    "both": lambda: step(lm("Salary ~ .", Hitters), direction="both"),
    "forward": lambda: step(lm("Salary ~ 1", Hitters), lm("Salary ~ .", Hitters), "forward"),
    "two_steps": lambda: step(lm("Salary ~ .", Hitters), steps=2),
    "interactions": lambda: step(
        lm("Sales ~ Price + ShelveLoc + Age + US + Income + Advertising", Carseats), "~ .^2"
    ),
    "marginality": lambda: step(
        lm("Sales ~ Urban * US * Price + Education * Population", Carseats)
    ),
    "lower": lambda: step(
        lm("Sales ~ Urban + Education + Price + Population", Carseats),
        {"lower": "~ Urban + Education", "upper": "~ . + Age + ShelveLoc * Price"},
    ),
    "aliased": lambda: step(lm("Sales ~ Price + Urban + I(2 * Price) + Age", Carseats)),
    "no_intercept": lambda: step(
        lm("Sales ~ 0 + Urban + ShelveLoc + Price + Population", Carseats), "~ . + US + Age"
    ),
    "nested": lambda: step(
        lm("Sales ~ Urban:Price + Population", Carseats), "~ . + Price + ShelveLoc:Age"
    ),
    "weighted": lambda: step(
        lm(
            "mpg ~ poly(horsepower, 2) + displacement + factor(origin) + acceleration"
            " + offset(year / 2)",
            Auto,
            weights="weight",
        )
    ),
    "subset": lambda: step(lm("Sales ~ .", Carseats, subset=range(150))),
    "raw_powers": lambda: step(lm(f"mpg ~ {POWERS}", Auto)),
    "gaussian": lambda: step(glm("Sales ~ .", Carseats)),
    "logit": lambda: step(glm("Direction ~ . - Today", Weekly, "binomial"), direction="both"),
    "probit": lambda: step(
        glm("default ~ 1", Default[:3000], "binomial", "probit"), "~ student * balance + income"
    ),
    "poisson": lambda: step(
        glm(
            "HmRun ~ Hits + Walks + League + Division + Errors + Years + offset(log(AtBat))",
            Hitters,
            "poisson",
        )
    ),
    "gamma": lambda: step(glm("mpg ~ . - name", Auto, "Gamma", "log")),
    "log_gaussian": lambda: step(glm("mpg ~ . - name", Auto, link="log")),
}


@pytest.mark.parametrize("name", CASES)
def test_equals_r(name):
    fit, want = CASES[name](), R[name]
    assert fit.formula == want["formula"]
    assert list(fit.path.Step) == want["moves"]
    assert list(coef(fit).index) == want["names"]
    assert_equals_r(coef(fit), want["coef"], rtol=1e-7)
    for column, key in {"Df": "df", "Resid. Df": "resid_df", "Resid. Dev": "resid_dev"}.items():
        assert_equals_r(fit.path[column], want[key])
    assert_equals_r(fit.path.AIC, want["aic"])


def test_the_result_is_the_lm_of_its_formula():
    fit = pickle.loads(pickle.dumps(step(lm("Sales ~ .", Carseats))))
    same = lm(fit.formula, Carseats)
    needed = Carseats.drop(columns=["Urban", "US", "Population"])
    pd.testing.assert_frame_equal(summary(fit).coefficients, summary(same).coefficients)
    pd.testing.assert_frame_equal(confint(fit), confint(same))
    pd.testing.assert_series_equal(predict(fit, needed), predict(same, Carseats))
    assert repr(anova(fit)) == repr(anova(same))
    assert AIC(update(fit, ". ~ . + US")) == AIC(update(same, ". ~ . + US"))


@pytest.mark.parametrize(
    "search",
    [
        lambda data: step(lm("Income ~ .", data)),
        lambda data: step(lm("Income ~ 1", data), "~ ns(Sales, 3) + Price * US + poly(Age, 2)"),
        lambda data: step(glm("Urban ~ Price + Age", data, "binomial"), "~ .^2 + ShelveLoc", k=1),
    ],
)
def test_cv_repeats_the_search_in_each_fold(search):
    folds = np.arange(400) % 4
    fits = [search(Carseats[folds != k]) for k in range(4)]
    assert len({fit.formula for fit in fits}) > 1
    want = [predict(fit, Carseats[folds == k], type="response") for k, fit in enumerate(fits)]
    result = cv(search(Carseats), folds=folds)
    np.testing.assert_allclose(result.predictions, pd.concat(want).sort_index(), rtol=1e-9)
    assert result.delta[1] < result.delta[0]


def test_a_dropped_term_keeps_the_value_that_it_was_fitted_with():
    degree = 2
    fit = step(lm("Sales ~ Price + poly(Population, degree)", Carseats))
    degree = 500  # noqa: F841
    assert fit.formula == "Sales ~ Price"
    assert fit.refit(fit.frame).path.Df[1] == 2


def test_every_model_is_fitted_to_the_rows_complete_for_the_scope():
    with pytest.warns(FormulaCVWarning, match="59 of the model's rows"):
        fit = step(lm("Assists ~ Errors", Hitters), "~ . + I(0 * Salary) + Hits")
    assert fit.nobs == 263 and "Salary" not in fit.formula
    pd.testing.assert_series_equal(coef(fit), coef(lm(fit.formula, Hitters.dropna())))
    assert step(lm("Hits ~ AtBat + I(0 * Salary)", Hitters)).nobs == 263


def test_round_an_empty_model_the_dot_is_the_data():
    assert (
        step(lm("Salary ~ 1", Hitters), "Salary ~ .", "forward").formula == R["forward"]["formula"]
    )


def test_a_kept_interaction_keeps_its_margins():
    fit = step(lm("Sales ~ Education * Urban", Carseats), {"lower": "~ Education:Urban"})
    assert len(fit.path) == 1


def test_a_known_variance_gives_cp():
    fit = step(lm("Sales ~ Price + Urban", Carseats), scale=5)
    assert fit.path.Cp.iloc[-1] == pytest.approx(fit.deviance / 5 - 400 + 4)


def test_a_forward_search_among_more_terms_than_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(20, 60))).add_prefix("x").eval("y = 9 * x7 + x59")
    assert step(lm("y ~ 1", data), "~ .").formula == "y ~ x7 + x59"
    assert step(lm("x0 ~ 1", data), "~ . - y", "forward").df_residual >= 1


def test_trace_printout_and_plot(capsys):
    fit = step(lm("Sales ~ Price + Urban", Carseats), k=np.log(400), trace=True)
    printed = capsys.readouterr().out
    assert printed.startswith("Start:  BIC=759.26") and printed.count("<none>") == 2
    assert "Chosen by BIC" in repr(fit) and "- Urban" in repr(fit)
    assert [text.get_text() for text in fit.plot_path().get_yticklabels()] == ["Start", "- Urban"]


def test_a_forward_search_with_nothing_to_add_says_so():
    with pytest.warns(FormulaCVWarning, match="scope="):
        step(lm("Sales ~ Price", Carseats), direction="forward")


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"scope": "~ Age"}, ArgumentError, "upper scope lacks"),
        ({"scope": {"lower": "~ Age"}}, ArgumentError, "'Age', which the model lacks"),
        ({"scope": {"uper": "~ ."}}, ArgumentError, "'upper'"),
        ({"scope": "~ . + Agee"}, FormulaError, "Did you mean 'Age'"),
        ({"scope": 3}, ArgumentTypeError, "formula"),
        ({"direction": "backwards"}, ArgumentError, "Did you mean 'backward'"),
        ({"k": -1}, ArgumentError, "at least 0"),
        ({"fit": "Sales ~ Price"}, ArgumentTypeError, r"step\(lm"),
        ({"fit": glm("Sales ~ Price", Carseats, "quasipoisson")}, ArgumentError, "no AIC"),
        ({"fit": lm("Sales ~ Price + Age", Carseats[:3])}, DataError, "fits perfectly"),
    ],
)
def test_mistakes(options, error, words):
    with pytest.raises(error, match=words):
        step(**{"fit": lm("Sales ~ Price", Carseats), **options})
