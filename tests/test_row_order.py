"""Every public call gives a disturbed frame the clean frame's answer, or one of our errors.

A disturbed frame is shuffled, filtered, relabelled or has gaps. Its clean twin has the same
complete rows in the same order, numbered from 0. Each call also gets `outside`: the same rows as
they were before the shuffle, from which a careless user takes a Series.
"""

import inspect

import numpy as np
import pandas as pd
import pytest
from simulated import simulated_data
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import formulacv
from formulacv import *  # noqa: F403
from formulacv import FormulaCVError

# ruff: noqa: F405
N, F = 70, "y ~ a + b + h"


def slope(d, i):
    return coef(lm("y ~ a", d.iloc[i]))["a"]


def mean_boot(d):
    return boot(d.y.dropna(), lambda y, i: y[i].mean(), 120, seed=1)


def components(d):
    return pcr(F, d, validation="CV", seed=1)


def free_vector(d, outside):
    z = outside.c  # noqa: F841
    return lm("y ~ a + z", d)


def reads_outside(d, outside):
    def relative(x):
        return x / outside.c

    return lm("y ~ relative(a)", d)


def complete(d):
    return d.dropna()


# By the public names that each exercises.
CALLS = {
    "lm coef": lambda d, outside: coef(lm(F, d)),
    "lm weights": lambda d, outside: coef(lm(F, d, weights=outside.c, offset=outside.b)),
    "lm subset": lambda d, outside: coef(lm(F, d, subset=outside.k > 0)),
    "lm 0/1": lambda d, outside: coef(lm(F, d, subset=1 * (d.k > 0))),
    "lm text": lambda d, outside: coef(lm(F, d, subset="k > 0", weights="1 / c")),
    "lm vector": lambda d, outside: coef(free_vector(d, outside)),
    "lm function": lambda d, outside: coef(reads_outside(d, outside)),
    "glm logLik AIC BIC": lambda d, outside: [
        f(glm("yes ~ a + b", d, "binomial")) for f in (logLik, AIC, BIC)
    ],
    "fitted residuals hatvalues": lambda d, outside: [
        f(lm(F, d)) for f in (fitted, residuals, hatvalues)
    ],
    "predict": lambda d, outside: (d.y - predict(lm(F, d), d)).abs().mean(),
    "summary": lambda d, outside: summary(lm(F, d), cluster=d.team).coefficients,
    "vcov confint": lambda d, outside: [
        vcov(lm(F, d), cluster=outside.team).iloc[:, :2],
        confint(lm(F, d)),
    ],
    "vcovHC vcovCL": lambda d, outside: [
        vcovHC(lm(F, d)),
        vcovCL(lm(F, d), [outside.team, d.k], fix=True),
    ],
    "NeweyWest": lambda d, outside: NeweyWest(lm(F, d), order_by=outside.date),
    "coeftest coefci": lambda d, outside: [
        coeftest(lm(F, d), vcovCL, cluster=outside.team).to_frame().iloc[:, :2],
        coefci(lm(F, d), vcov=vcovHC),
    ],
    "linearHypothesis waldtest deltaMethod": lambda d, outside: [
        linearHypothesis(lm(F, d), "a = b", cluster=outside.team).statistic,
        waldtest(lm(F, d, weights=outside.c), "a").statistic,
        deltaMethod(lm(F, d), "a / b").se,
    ],
    "bptest resettest": lambda d, outside: [
        bptest(lm(F, d), "~ c", data=outside).statistic,
        resettest(lm(F, d), type="regressor").statistic,
    ],
    "bgtest dwtest": lambda d, outside: [
        test(lm(F, d), order_by=outside.date).p_value for test in (bgtest, dwtest)
    ],
    "vif": lambda d, outside: vif(lm(F, d)),
    "simulate": lambda d, outside: simulate(lm(F, d, weights=outside.c), seed=1),
    "anova": lambda d, outside: anova(lm("y ~ a", d), lm(F, d))["F"],
    "model_matrix model_frame": lambda d, outside: [model_matrix(F, d), model_frame(F, d).matrix],
    "update": lambda d, outside: coef(update(lm(F, outside, weights=outside.c), data=d)),
    "update subset": lambda d, outside: coef(update(lm(F, outside, subset=outside.k > 0), data=d)),
    "update vector": lambda d, outside: coef(update(free_vector(outside, outside), data=d)),
    "update renumbered": lambda d, outside: coef(
        update(lm(F, outside, weights=outside.c), data=d.reset_index(drop=True))
    ),
    "cv": lambda d, outside: cv(lm(F, d), 4, seed=1).predictions,
    "cv groups": lambda d, outside: cv(lm(F, d), 3, groups=outside.team, seed=1).error,
    "cv labels": lambda d, outside: cv(lm(F, d), folds=outside.k).error,
    "cv splits": lambda d, outside: cv(lm(F, d), folds=list(KFold(3).split(complete(d)))).error,
    "cv_glm": lambda d, outside: cv_glm(d, lm(F, outside, weights=outside.c)).delta,
    "compare": lambda d, outside: compare([lm(F, outside, weights=outside.c)], d, "loo").error,
    "validation_set": lambda d, outside: validation_set(F, d, outside.k > 0).error,
    "rolling_origin": lambda d, outside: (
        cv(lm(F, d), folds=rolling_origin(40, time=outside.date)).error
    ),
    "screen": lambda d, outside: coef(screen(F, d, 2, weights=outside.c)),
    "estimator": lambda d, outside: fitted(estimator(F, d, Ridge(), weights=outside.c)),
    "ivreg": lambda d, outside: coef(ivreg("y ~ a | b + c", d, weights=outside.c)),
    "feols fixef": lambda d, outside: [
        *coef(fit := feols("y ~ a | team", d, weights=outside.c, cluster=outside.k)),
        *vcov(fit).iloc[0],
        *fixef(fit)["team"],
    ],
    "plm phtest pFtest": lambda d, outside: [
        test(
            *(
                plm("y ~ a", d, outside.k > 0, model=m, index=["team", "date"])
                for m in ("within", "pooling")
            )
        ).statistic
        for test in (phtest, pFtest)
    ],
    "glm_nb": lambda d, outside: coef(glm_nb("round(y^4) ~ a", d, weights=outside.c)),
    "multinom": lambda d, outside: coef(multinom("k ~ a", d, weights=outside.c)),
    "polr": lambda d, outside: coef(polr("k ~ a", d, weights=outside.c)),
    "avg_slopes": lambda d, outside: avg_slopes(lm("y ~ a * b", d), wts=outside.c).estimate,
    "rq": lambda d, outside: coef(rq(F, d, 0.4, weights=outside.c)),
    "lda qda naiveBayes": lambda d, outside: [
        predict(model("y > 0 ~ a + b", d, subset=outside.k > 0), type="prob")
        for model in (lda, qda, naiveBayes)
    ],
    "knn": lambda d, outside: knn(
        complete(d)[["a", "b"]], d[["a", "b"]].dropna(), complete(outside).k, seed=1
    ),
    "knn model": lambda d, outside: fitted(knn(F, d, 3, subset=outside.k > 0)),
    "knn_cv": lambda d, outside: knn_cv(complete(d)[["a", "b"]], complete(outside).k, seed=1),
    "table prop_table": lambda d, outside: prop_table(table(complete(d).g, complete(outside).h)),
    "gam": lambda d, outside: fitted(gam("y ~ s(a, 3) + h", d, weights=outside.c)),
    "smooth_spline": lambda d, outside: fitted(smooth_spline(d.a, outside.y, outside.c, df=4)),
    "loess": lambda d, outside: fitted(loess("y ~ a", d, outside.c)),
    "nobs deviance": lambda d, outside: [f(lm(F, d)) for f in (nobs, deviance)],
    "resid rstandard rstudent cooks_distance": lambda d, outside: [
        f(lm(F, d)) for f in (resid, rstandard, rstudent, cooks_distance)
    ],
    "contrasts": lambda d, outside: contrasts(d.h),
    "lines on a plot": lambda d, outside: (
        lines(complete(d).a, complete(outside).y).lines[-1].get_xydata()
    ),
    "abline on a plot": lambda d, outside: (
        abline(lm("y ~ a", d), ax=plot(complete(d).a, complete(d).y)).lines[-1].get_slope()
    ),
    "termplot": lambda d, outside: termplot(lm(F, d), "a")[0].lines[0].get_xydata(),
    "step": lambda d, outside: coef(update(step(lm(F, outside, weights=outside.c)), data=d)),
    "regsubsets": lambda d, outside: coef(regsubsets(d[["a", "b", "c"]], outside.y)),
    "glmnet": lambda d, outside: coef(glmnet(d[["a", "b"]], outside.y), s=0.1),
    "cv_glmnet": lambda d, outside: cv_glmnet(F, d, foldid=outside.k).cvm,
    "pcr RMSEP MSEP R2": lambda d, outside: [
        f(components(d)).iloc[:, 0] for f in (RMSEP, MSEP, R2)
    ],
    "plsr explvar": lambda d, outside: explvar(plsr(F, d, validation="CV", segments=outside.k)),
    "validationplot": lambda d, outside: validationplot(components(d)).lines[0].get_ydata(),
    "plot": lambda d, outside: plot(d.a, outside.y).lines[0].get_xydata(),
    "boot": lambda d, outside: boot(complete(d), slope, 9, strata=complete(outside).k, seed=1).t,
    "boot keyword": lambda d, outside: (
        boot(
            complete(d), lambda d, i, w: (d.y[i] * w[i]).mean(), 9, w=complete(outside).c, seed=1
        ).t
    ),
    "boot outside": lambda d, outside: (
        boot(
            complete(d), lambda d, i: np.mean(d.y.to_numpy()[i] * complete(outside).c[i]), 9, seed=1
        ).t
    ),
    "boot arithmetic": lambda d, outside: (
        boot(complete(d), lambda d, i: (d.y * complete(outside).c)[i].mean(), 9, seed=1).t
    ),
    "boot_glm": lambda d, outside: boot_glm(F, d, 9, cluster=outside.team, seed=1).t,
    "boot_fit": lambda d, outside: boot_fit(rq(F, d, 0.4), 3, strata=outside.k, seed=1).t,
    "boot_error": lambda d, outside: boot_error(lm(F, d), 9, cluster=outside.team, seed=1).oob,
    "dml": lambda d, outside: dml(lm("y ~ a", d), lm("b ~ a", d), cluster=outside.team, seed=1).se,
    "dm_test": lambda d, outside: (
        dm_test(
            *(cv(lm(f, complete(d)), folds=rolling_origin(30, time="date")) for f in (F, "y ~ a"))
        ).statistic
    ),
    "boot_test": lambda d, outside: boot_test(lm(F, d), "a = 0", outside.team, 19, seed=1).t,
    "modelsummary": lambda d, outside: modelsummary(lm(F, d), "~team").coefficients,
    "boot_ci boot_array empinf": lambda d, outside: [
        *boot_ci(mean_boot(d), 0.8).bca,
        *boot_array(mean_boot(d))[0],
        *empinf(mean_boot(d)),
    ],
    "jack_after_boot": lambda d, outside: jack_after_boot(mean_boot(d), plot=False).influence,
    "jackknife": lambda d, outside: jackknife(complete(d), slope, cluster=complete(outside).team).t,
    "tsboot": lambda d, outside: tsboot(d.y.dropna(), np.mean, 9, l=4, seed=1).t,
    "sample": lambda d, outside: sample(complete(d).y, 5, prob=complete(outside).c, seed=1),
    "poly ns bs": lambda d, outside: [f(d.a, 3).dropna() for f in (poly, ns, bs)],
    "scale cut": lambda d, outside: [scale(d.a).dropna(), cut(d.a, 3, labels=False).dropna()],
    "plmtest": lambda d, outside: (
        plmtest(plm("y ~ a", d, outside.k > 0, index=["team", "date"])).statistic
    ),
    "lrtest": lambda d, outside: lrtest(lm(F, d, weights=outside.c), "a").statistic,
}
# Here rows are numbered from 0, so a Series labelled 0, 1, 2, ... goes by position, as in R.
NEED_NUMBERED_ROWS = {"boot outside", "boot arithmetic"}
INSIDE_A_FUNCTION = {"lm function", *NEED_NUMBERED_ROWS}
TAKE_NO_ROWS = {
    *(
        "load_data",
        "replicate",
        "set_seed",
        "rnorm",
        "runif",
        "rexp",
        "rgamma",
        "rchisq",
        "rt",
        "rf",
        "rbeta",
    ),
    *("rlogis", "rcauchy", "rlnorm", "rweibull", "rbinom", "rpois", "rgeom", "rnbinom"),
    *("rmultinom", "mvrnorm", "rmvnorm", "arima_sim"),
}


def disturbed(rng, shuffled, filtered, relabelled, gaps):
    data = simulated_data(rng, N).assign(date=pd.date_range("2020-01-01", periods=N))
    if relabelled:
        labels = [np.arange(N) + 5, [f"r{k}" for k in range(N)], rng.permutation(N)]
        data.index = labels[rng.integers(3)]
    if filtered:
        data = data[rng.random(N) < 0.85]
    if gaps:
        data = data.copy()
        data.iloc[[3, 11, 12, 20], data.columns.get_indexer(["a", "y"])] = np.nan
    return (data.iloc[rng.permutation(len(data))] if shuffled else data), data


DISTURBANCES = [tuple(bool(k >> bit & 1) for bit in range(4)) for k in range(1, 16)]


def test_every_public_call_is_tried():
    functions = {name for name in formulacv.__all__ if inspect.isfunction(getattr(formulacv, name))}
    assert functions - TAKE_NO_ROWS <= set(" ".join(CALLS).split())


@pytest.mark.parametrize("name", CALLS)
def test_the_clean_answer_or_our_error(name):
    if name == "loess":
        pytest.importorskip("skmisc")
    rng, answered = np.random.default_rng(list(name.encode())), 0
    for disturbance in DISTURBANCES[:: 3 if "plot" in name else 1]:
        data, outside = disturbed(rng, *disturbance)
        if name in INSIDE_A_FUNCTION and set(data.index) == set(range(len(data))):
            outside = data
        # pandas 2 itself reads x[i] by position where the labels are text, and warns that it does.
        if name == "boot outside" and data.index.dtype == object and pd.__version__ < "3":
            outside = data
        # A rolling origin counts incomplete rows as periods.
        clean = (data if name == "rolling_origin" else data.dropna()).reset_index(drop=True)
        want = CALLS[name](clean, clean)
        try:
            got = CALLS[name](data, outside)
        except FormulaCVError:
            continue
        answered += 1
        np.testing.assert_allclose(
            np.asarray(got, float), np.asarray(want, float), 1e-6, 1e-9, err_msg=str(disturbance)
        )
    assert answered or name in NEED_NUMBERED_ROWS, "it refuses everything"
