"""Random econometric jobs, against R. reference/econometrics.R says how to run more."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded import recorded

import formulacv as fc

WIDER = os.environ.get("DIFFERENTIAL")
ANSWERS = json.loads(Path(WIDER).read_text("utf-8")) if WIDER else recorded("econometrics")
JOBS = [name for name in ANSWERS if name.startswith("job")]

pytestmark = pytest.mark.filterwarnings("ignore::formulacv.FormulaCVWarning")


@cache
def table(name):
    return pd.DataFrame(ANSWERS[name])


def fit_of(job, data):
    formula, weights, keys = job["formula"], job.get("weights"), ["unit", "year"]
    match job.get("fitter", job["kind"]):
        case "feols":
            return fc.feols(formula, data, job["vcov"], weights, panel_id=keys)
        case "plm":
            return fc.plm(
                formula, data, None, weights, index=keys, model=job["model"], effect=job["effect"]
            )
        case "series":  # the shuffled rows pass for one series
            return fc.lm(formula, data.drop(columns=keys), weights=weights)
        case "ivreg":
            return fc.ivreg(formula, data, weights=weights)
        case "logit" | "probit" as link:
            return fc.glm(formula, data, "binomial", link)
        case "poisson":
            return fc.glm(formula, data, "poisson")
        case fitter:
            classes = pd.Categorical(data.grade, ordered=True)
            return getattr(fc, fitter)(formula, data.assign(**{"class": classes}))


def errors(covariance):
    return np.sqrt(np.diag(covariance))


def robust(fit, job):
    return fc.vcovHC(fit, **job.get("robust", {"type": job.get("type")}))


def first_effects(fit, job):
    found = fc.fixef(fit)
    return np.concatenate(
        [each.head(3) for each in (found.values() if job["kind"] == "feols" else [found])]
    )


def r_squared(fit, job):
    measures = fc.summary(fit)
    within = [] if measures.within_r_squared is None else [measures.within_r_squared]
    return [measures.r_squared, measures.adj_r_squared, *within]


def slope(fit, job):
    found = fc.avg_slopes(fit, "v")
    return [found.estimate["v"], found.se["v"]]


OURS = {
    "coef": lambda fit, job: fc.coef(fit),
    "se": lambda fit, job: errors(fc.vcov(fit)),
    "p": lambda fit, job: fc.summary(fit).coefficients.iloc[:, 3],
    "nobs": lambda fit, job: fit.nobs,
    "hetero": lambda fit, job: errors(fc.vcov(fit, "hetero")),
    "residuals": lambda fit, job: (fc.residuals(fit) ** 2).sum(),
    "r2": r_squared,
    "fixef": first_effects,
    "AIC": lambda fit, job: fc.AIC(fit),
    "vcovHC": lambda fit, job: errors(robust(fit, job)),
    "phtest": lambda fit, job: fc.phtest(fc.update(fit, model="within"), fit).statistic,
    "pFtest": lambda fit, job: fc.pFtest(fit, fc.update(fit, model="pooling")).statistic,
    "coeftest": lambda fit, job: fc.coeftest(fit, robust(fit, job)).to_frame().iloc[:, 3],
    "vcovCL": lambda fit, job: errors(fc.vcovCL(fit, table(job["table"])[job["cluster"]])),
    "NeweyWest": lambda fit, job: errors(
        fc.NeweyWest(fit, job.get("lag"), np.arange(len(table(job["table"]))), job["prewhite"])
    ),
    "linearHypothesis": lambda fit, job: (
        fc.linearHypothesis(
            fit, [f"{name} = 0" for name in fc.coef(fit).index[-2:]], vcov=robust(fit, job)
        ).p_value
    ),
    "vif": lambda fit, job: np.asarray(fc.vif(fit)).T,
    "diagnostics": lambda fit, job: [
        test.statistic for test in (fc.bptest(fit), fc.bgtest(fit, 2), fc.resettest(fit))
    ],
    "instruments": lambda fit, job: fc.summary(fit).diagnostics["statistic"],
    "avg_slopes": slope,
}


@pytest.mark.parametrize("name", JOBS)
def test_a_job_has_rs_answers(name):
    job = ANSWERS[name]
    fit = fit_of(job, table(job["table"]))
    # R's optimisers and its numerical derivatives stop sooner than its least squares.
    tolerance = 1e-4 if job["kind"] == "likelihood" else 1e-6
    for figure, wanted in job["r"].items():
        with np.errstate(invalid="ignore"):  # two ways of clustering can give a negative variance
            found = np.ravel(OURS[figure](fit, job))
        wanted = np.array(wanted, dtype=float, ndmin=1)
        np.testing.assert_allclose(found, wanted, tolerance, 1e-10, err_msg=figure)
