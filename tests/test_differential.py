"""Random models on awkward data, against R. reference/differential.R says how to run more."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded import as_r_names_them, recorded, with_o_ordered

from formulacv import DataError, FormulaCVError, anova, cv_glm, glm, lm, model_matrix

WIDER = os.environ.get("DIFFERENTIAL")
ANSWERS = json.loads(Path(WIDER).read_text("utf-8")) if WIDER else recorded("differential")
MODELS = [name for name in ANSWERS if name.startswith("model")]

pytestmark = pytest.mark.filterwarnings("ignore::formulacv.FormulaCVWarning")


@cache
def table(name):
    data = pd.DataFrame(ANSWERS[name])
    data["g"] = pd.Categorical(data["g"], ["lo", "unused", "mid", "hi"])
    data["o"] = pd.Categorical(data["o"], ["S", "M", "L", "XL"], ordered=True)
    return data


def fit_model(case):
    options = {name: case.get(name) for name in ("weights", "offset")}
    if "subset" in case:
        options["subset"] = np.array(case["subset"]) - 1
    formula = with_o_ordered(case["formula"])
    if case["family"] == "lm":
        return lm(formula, table(case["table"]), **options)
    return glm(formula, table(case["table"]), case["family"], case["link"], **options)


def digest(values):
    values = np.nan_to_num(np.asarray(values, dtype=float), posinf=0, neginf=0)
    return [np.linalg.norm(values), values @ np.sin(np.arange(len(values)) + 1)]


class Comparison:
    """One model beside R's, to a tolerance that grows with the design's condition number."""

    def __init__(self, case, fit):
        self.case, self.fit, self.r = case, fit, case["r"]
        self.tolerance = 1e-9 + 1e-12 * self.r["condition"]

    def same(self, got, want, scale=0.0, slack=1.0):
        """Equal to within the tolerance, as a share of each number or of `scale`."""
        got, want = np.asarray(got, dtype=float), np.asarray(want, dtype=float)
        got = np.where(np.isfinite(got), got, np.nan).reshape(want.shape)
        allowed = slack * self.tolerance * (np.abs(want) + np.nan_to_num(scale))
        agree = (np.abs(got - want) <= allowed) | np.isnan(got) & np.isnan(want)
        assert agree.all(), f"ours {got[~agree][:4]}, R's {want[~agree][:4]}"

    def same_digests(self, columns, want, slack=1.0):
        want = np.array(want, dtype=float)
        self.same(np.transpose([digest(column) for column in columns]), want, want[0], slack)

    def design(self):
        matrix = model_matrix(self.fit)
        assert as_r_names_them(matrix.columns) == self.r["names"]
        assert len(matrix) == self.r["rows"]
        self.same_digests(matrix.to_numpy().T, self.r["matrix"])

    def coefficients(self):
        assert self.fit.estimate.is_regular
        assert (
            self.fit.coef().isna().tolist()
            == np.isnan(np.array(self.r["coef"], float, ndmin=1)).tolist()
        )
        got, want = self.fit.summary().coefficients.to_numpy(), np.array(self.r["table"], float)
        self.same(got[:, 0], want[:, 0], want[:, 1])
        self.same(got[:, 1], want[:, 1])
        self.same(got[:, 2], want[:, 2], 1)
        self.same(got[:, 3], want[:, 3], 1e-290, slack=1 + np.nan_to_num(want[:, 2]) ** 2)

    def measures(self):
        fit, s = self.fit, self.fit.summary()
        self.same([fit.deviance, fit.df_residual, fit.nobs], self.r["fit"])
        if fit.is_lm:
            got = [s.sigma, s.r_squared, s.adj_r_squared, *(s.fstatistic or ())]
        else:
            got = [s.dispersion, s.null_deviance, s.df_null, fit.iterations]
        self.same(got, self.r["measures"], 1e-3)

    def criteria(self):
        self.same([self.fit.logLik(), self.fit.AIC(), self.fit.BIC()], self.r["criteria"], 1)

    def residuals(self):
        kinds = ("response", "deviance", "pearson", "working")
        # A deviance residual is a root, so a perfect fit's rounding error shows at 1e-8.
        self.same_digests(
            map(self.fit.residuals, kinds), self.r["residuals"], np.array([1, 30, 1, 1])
        )

    def influence(self):
        fit = self.fit
        used = fit.problem.weighted(np.ones(fit.frame.n)) > 0
        columns = [fit.hatvalues(), fit.rstandard(), fit.cooks_distance()]
        self.same_digests([column[used] for column in columns], self.r["influence"], 10)

    def confint(self):
        want = np.array(self.r["confint"], dtype=float)
        self.same(
            self.fit.confint(self.r["parm"] - 1, level=0.9),
            want,
            np.nan_to_num(abs(want)).max(),
            100,
        )

    def same_anova(self, got, want):
        want = np.array(want, dtype=float)
        scale = (
            1e-12
            + np.nan_to_num(abs(want)).max(axis=0)
            + self.fit.deviance * got.table.columns.isin(["Deviance", "Sum of Sq"])
        )
        self.same(got.table, want, scale, slack=100)

    def anova(self):
        self.same_anova(anova(self.fit), self.r["anova"])

    def robust(self, key):
        options = {"type": key[-3:], "cluster": "firm" if key.startswith("CL") else None}
        if key in ("HC2", "HC3") and self.fit.hatvalues().max() > 1 - 1e-10:
            with pytest.raises(DataError, match="leverage 1"):
                self.fit.vcov(**options)
            return
        classical = np.sqrt(np.diag(self.fit.vcov()))
        errors = np.sqrt(np.diag(self.fit.vcov(**options)))
        kept = ~np.isnan(classical)
        # Where the true variance is zero, R's can fall just below it.
        want = np.nan_to_num(np.array(self.r[key], dtype=float, ndmin=1))
        self.same(errors[kept] ** 2, want**2, classical[kept] ** 2, slack=100)

    def predict(self):
        new = table(self.case["table"]).head(6).eval("x = 1.5 * x").eval("p = p + 1")
        if self.fit.is_lm:
            got = np.hstack(
                [self.fit.predict(new, interval=i) for i in ("confidence", "prediction")]
            )
        else:
            parts = [self.fit.predict(new, kind, se_fit=True) for kind in ("link", "response")]
            got = np.transpose([part.to_numpy().ravel("F") for part in parts])
        want = np.array(self.r["predict"], dtype=float)
        self.same(got, want, np.nan_to_num(abs(want)).max(), slack=10)

    def delta(self):
        result = cv_glm(
            table(self.case["table"]), self.fit, K=self.case["K"], seed=self.case["seed"]
        )
        self.same(result.delta, self.r["delta"], slack=10 if self.fit.is_lm else 1000)

    def updated(self):
        other = self.fit.update(self.case["change"])
        assert as_r_names_them(other.coef().index) == self.r["updated"]["names"]
        self.same(other.deviance, self.r["updated"]["deviance"], slack=100)

    def nested(self):
        self.same_anova(anova(self.fit.update(self.case["change"]), self.fit), self.r["nested"])


# Each is compared wherever R gave an answer.
ASPECTS = [
    "measures",
    "criteria",
    "residuals",
    "influence",
    "confint",
    "anova",
    "predict",
    "delta",
    "updated",
    "nested",
]


@pytest.mark.parametrize("name", MODELS)
def test_model_equals_r(name):
    case = ANSWERS[name]
    if case["r"].get("fails"):
        with pytest.raises(FormulaCVError):
            fit_model(case)
        return
    comparison = Comparison(case, fit_model(case))
    comparison.design()
    if not case["r"]["regular"]:
        return
    comparison.coefficients()
    for key in case["r"]:
        if key in ASPECTS:
            getattr(comparison, key)()
        elif "HC" in key:
            comparison.robust(key)
