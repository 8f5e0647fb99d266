"""`dm_test` against R's forecast package."""

import numpy as np
import pytest
from recorded import assert_equals_r, recorded

from formulacv import (
    FormulaCVError,
    compare,
    cv,
    dm_test,
    glm,
    glmnet,
    lm,
    load_data,
    rolling_origin,
)

MACRO, R = load_data("USMacro"), recorded("uncertainty")
FORMULAS = ["unemp ~ L(unemp, 1:2)", "unemp ~ L(unemp)"]
ORIGINS = rolling_origin(100)


def results(cost=None, **options):
    return [cv(lm(f, MACRO), folds=rolling_origin(100, **options), cost=cost) for f in FORMULAS]


def figures(test):
    return [test.statistic, test.p_value]


def test_each_horizon_and_their_mean_allow_for_the_overlap():
    pair = results(horizon=4)
    assert_equals_r([figures(dm_test(*pair, horizon=h)) for h in range(1, 5)], R["dm"])
    assert_equals_r(figures(dm_test(*pair)), R["dm_mean"])
    assert_equals_r(figures(dm_test(*results(gap=3))), R["dm"][3])
    assert_equals_r(figures(dm_test(*results("mae", horizon=4), "less", 2)), R["dm_less"])


def test_forecasts_that_do_not_overlap_get_a_paired_t_test():
    first, second = compare(FORMULAS, MACRO, folds=rolling_origin(100, 4, step=4)).results.values()
    gaps, test = first.fold_errors - second.fold_errors, dm_test(first, second)
    assert (test.statistic, test.df) == (pytest.approx(gaps.mean() / gaps.sem()), len(gaps) - 1)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: results(horizon=2)[0], "differ in"),
        (lambda: results("mae")[1], "differ in"),
        (lambda: cv(lm("infl ~ L(infl)", MACRO), folds=rolling_origin(100)), "differ in"),
        (lambda: results()[0], "not at all"),
        (lambda: cv(lm("unemp ~ I(3 * L(unemp)) + L(unemp, 2)", MACRO), folds=ORIGINS), "not at"),
        (lambda: cv(lm("unemp ~ 1", MACRO)), "rolling_origin"),
        (lambda: cv(glmnet(FORMULAS[0], MACRO), folds=rolling_origin(200)), "candidates"),
        (lambda: lm(FORMULAS[0], MACRO), "results of cv"),
    ],
)
def test_results_that_cannot_be_compared_are_refused(other, message):
    with pytest.raises(FormulaCVError, match=message):
        dm_test(results()[0], other())


def test_costs_that_share_only_a_title_are_refused():
    absolute, squared = (results(lambda y, p, k=k: np.mean(abs(y - p) ** k)) for k in (1, 2))
    assert dm_test(*squared).statistic == pytest.approx(dm_test(*results()).statistic)
    gamma = cv(glm(FORMULAS[1], MACRO, "Gamma"), folds=ORIGINS, cost="deviance")
    for pair in (absolute[0], squared[1]), (results("deviance")[0], gamma):
        with pytest.raises(FormulaCVError, match="differ in"):
            dm_test(*pair)


def test_the_printout_names_what_was_tested():
    printed = repr(dm_test(*results("rmse"), "less"))
    assert "\nMean squared error" in printed and "the first has the lower" in printed
