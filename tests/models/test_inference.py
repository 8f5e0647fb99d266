"""Summaries, covariances and intervals."""

import numpy as np
import pytest
from recorded import assert_equals_r, recorded

from formulacv import FormulaCVError, FormulaCVWarning, boot_fit, glm, lm, load_data

R = recorded("linear")
AUTO = load_data("Auto")


def test_the_books_logit():
    fit = glm("default ~ balance + student", load_data("Default"), "binomial")
    assert_equals_r(fit.summary().coefficients, R["logit"]["table"], atol=0)
    assert_equals_r(fit.confint(), R["logit"]["confint"])
    assert_equals_r(fit.confint(type="HC1"), R["logit"]["wald"])


def test_whole_robust_matrices_and_the_default_type_for_clusters():
    counts = glm("bikers ~ temp + weathersit", load_data("Bikeshare"), "poisson")
    assert_equals_r(counts.vcov(cluster="mnth"), R["counts"]["clustered"])
    weighted = lm("mpg ~ weight", AUTO, weights="cylinders")
    assert_equals_r(weighted.vcov(cluster=AUTO.year), R["weighted"]["clustered"], atol=0)


def test_clusters_of_one_row_are_plain_robust_errors():
    fit = glm("cylinders ~ weight", AUTO, "poisson")
    for kind in ("HC2", "HC3"):
        np.testing.assert_allclose(fit.vcov(kind, cluster=np.arange(392)), fit.vcov(kind))


def test_a_cluster_may_describe_all_rows_or_the_rows_used():
    fit = lm("mpg ~ weight", AUTO.assign(mpg=AUTO.mpg.where(AUTO.origin != 2)))
    for cluster in (AUTO.year.to_numpy(), AUTO.year[AUTO.origin != 2].astype(str)):
        np.testing.assert_allclose(fit.vcov(cluster=cluster), fit.vcov(cluster="year"))


def test_fixed_effects_for_the_clusters_leave_the_slope_its_error():
    # The leverage adjustment is singular here; sweeping the effects out first avoids that.
    within = AUTO[["mpg", "weight"]] - AUTO.groupby("year")[["mpg", "weight"]].transform("mean")
    want = lm("mpg ~ 0 + weight", within).vcov("HC2", cluster=AUTO.year).iloc[0, 0]
    got = lm("mpg ~ weight + factor(year)", AUTO).vcov("HC2", cluster="year")
    assert got.loc["weight", "weight"] == pytest.approx(want)


def test_a_robust_summary_tests_the_slopes_by_wald():
    result = lm("mpg ~ weight", AUTO).summary(type="HC1")
    assert result.fstatistic.value == pytest.approx(result.coefficients["t value"].iloc[1] ** 2)
    assert "Standard errors: HC1" in repr(result)


def test_aliased_columns_have_nan_throughout():
    fit = lm("mpg ~ weight + I(2 * weight) + year", AUTO)
    for table in (fit.vcov(), fit.vcov("HC0").T, fit.confint(), fit.to_frame()):
        assert table.isna().all(axis=1).tolist() == [False, False, True, False]
    assert len(fit.summary().coefficients) == 3


def test_intervals_have_rs_headings():
    fit = lm("mpg ~ weight", AUTO)
    got = [list(fit.confint(level=level)) for level in (0.9, 0.999, 2 / 3)]
    assert got == np.transpose(R["interval_names"]).tolist()


def test_a_profile_under_separation_is_rs_with_a_warning():
    with pytest.warns(FormulaCVWarning, match="separation"):
        fit = glm("I(origin == 1) ~ I(cylinders == 8)", AUTO, "binomial")
    with pytest.warns(FormulaCVWarning, match="cannot be trusted"):
        assert_equals_r(fit.confint(1), R["separated_interval"], rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "hc1"}, "Did you mean 'HC1'"),
        ({"type": "HC3"}, "row 7 has leverage 1"),
        ({"cluster": np.ones(392)}, "two or more clusters"),
        ({"cluster": ["year", "orign"]}, "Did you mean 'origin'"),
        ({"cluster": AUTO.year.where(AUTO.index != 3)}, "no value for row 3"),
        ({"parm": 0.9}, "level=0.9"),
        ({"parm": "wieght"}, "Did you mean 'weight'"),
        ({"level": 95}, "0.95"),
    ],
)
def test_faulty_options(options, message):
    with pytest.raises(FormulaCVError, match=message):
        lm("mpg ~ weight + lone", AUTO.assign(lone=AUTO.index == 7)).confint(**options)


def test_the_printout_of_a_summary():
    assert repr(lm("mpg ~ horsepower", AUTO).summary()).splitlines()[-3:] == [
        "Residual standard error: 4.906 on 390 degrees of freedom",
        "R-squared: 0.6059, adjusted: 0.6049",
        "F-statistic: 599.7 on 1 and 390 DF, p-value: <2e-16",
    ]
    assert "No coefficients" in repr(lm("mpg ~ 0", AUTO).summary())
    assert "fit is perfect" in repr(lm("I(2 * year) ~ year", AUTO).summary())


def test_names_stay_text_in_html():
    page = lm("mpg ~ `<b>`", AUTO.assign(**{"<b>": AUTO.year})).summary()._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_clustered_tests_have_one_degree_of_freedom_fewer_than_clusters():
    from scipy import stats

    fit = lm("mpg ~ weight", load_data("Auto"))
    estimate, error, t, p = fit.summary(cluster="~year").coef().loc["weight"]
    assert p == pytest.approx(2 * stats.t.sf(abs(t), 12))
    limits = stats.t.interval(0.95, 12, estimate, error)
    assert fit.confint("weight", cluster="year").iloc[0].tolist() == pytest.approx(limits)


def test_a_cluster_without_weight_does_not_count_in_a_replicates_errors(monkeypatch):
    fit = lm("mpg ~ weight", AUTO, weights="1 * (year > 72)")
    quick = boot_fit(fit, 9, cluster="year", seed=1).t_se
    monkeypatch.setattr(type(fit), "bootstrap_shortcut", lambda *_: None)
    np.testing.assert_allclose(quick, boot_fit(fit, 9, cluster="year", seed=1).t_se)
