"""Cross-validation, the bootstrap and model selection from R formulas, with R's numbers."""

from formulacv.bootstrap.boot import boot
from formulacv.bootstrap.boot_error import boot_error
from formulacv.bootstrap.boot_fit import boot_fit
from formulacv.bootstrap.boot_glm import boot_glm
from formulacv.bootstrap.boot_test import boot_test
from formulacv.bootstrap.influence import empinf, jack_after_boot
from formulacv.bootstrap.intervals import boot_ci
from formulacv.bootstrap.jackknife import jackknife
from formulacv.bootstrap.record import boot_array
from formulacv.bootstrap.replicate import replicate
from formulacv.bootstrap.result import Bootstrap
from formulacv.bootstrap.tsboot import tsboot
from formulacv.core.model import Model
from formulacv.datasets import load_data
from formulacv.diagnostics import cooks_distance, deviance, nobs, rstandard, rstudent
from formulacv.display.contingency import prop_table, table
from formulacv.display.modelsummary import modelsummary
from formulacv.display.overlays import abline, lines
from formulacv.display.termplot import termplot
from formulacv.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FitError,
    FitWarning,
    FormulaCVError,
    FormulaCVWarning,
    FormulaError,
    MissingExtraError,
)
from formulacv.formula.building import model_frame
from formulacv.formula.factor_contrasts import contrasts
from formulacv.formula.stateful_functions import bs, cut, ns, poly, scale
from formulacv.generics import (
    AIC,
    BIC,
    coef,
    confint,
    fitted,
    hatvalues,
    logLik,
    plot,
    predict,
    resid,
    residuals,
    simulate,
    summary,
    update,
    vcov,
)
from formulacv.inference.coeftest import coefci, coeftest
from formulacv.inference.collinearity import vif
from formulacv.inference.delta import deltaMethod
from formulacv.inference.hypotheses import linearHypothesis, waldtest
from formulacv.inference.parametric import ParametricModel
from formulacv.inference.robust import NeweyWest, vcovCL, vcovHC
from formulacv.inference.slopes import avg_slopes
from formulacv.inference.specification import bgtest, bptest, dwtest, resettest
from formulacv.models.bayes.naive_bayes import naiveBayes
from formulacv.models.components.pcr import MSEP, R2, RMSEP, explvar, pcr, plsr, validationplot
from formulacv.models.discriminant.lda import lda, qda
from formulacv.models.estimator.estimator import estimator
from formulacv.models.glmnet.cv_glmnet import cv_glmnet
from formulacv.models.glmnet.glmnet import glmnet
from formulacv.models.instrumental.ivreg import ivreg
from formulacv.models.likelihood.glm_nb import glm_nb
from formulacv.models.likelihood.multinom import multinom
from formulacv.models.likelihood.polr import polr
from formulacv.models.linear.anova import anova, lrtest
from formulacv.models.linear.lm import glm, lm, model_matrix
from formulacv.models.neighbours.knn import knn, knn_cv
from formulacv.models.panel.feols import feols, fixef
from formulacv.models.panel.plm import pFtest, phtest, plm, plmtest
from formulacv.models.quantile.rq import rq
from formulacv.models.screen.screen import screen
from formulacv.models.smooth.gam import gam
from formulacv.models.smooth.loess import loess
from formulacv.models.smooth.spline import smooth_spline
from formulacv.models.step.step import step
from formulacv.models.subsets.regsubsets import regsubsets
from formulacv.rng.arima import arima_sim
from formulacv.rng.counts import rbinom, rgeom, rmultinom, rnbinom, rpois
from formulacv.rng.draws import rnorm, runif, sample
from formulacv.rng.gamma_family import rbeta, rchisq, rexp, rf, rgamma, rt
from formulacv.rng.inverted import rcauchy, rlnorm, rlogis, rweibull
from formulacv.rng.multivariate import mvrnorm, rmvnorm
from formulacv.rng.stream import set_seed
from formulacv.validation.compare import compare
from formulacv.validation.cv import cv
from formulacv.validation.cv_glm import cv_glm
from formulacv.validation.dml import dml
from formulacv.validation.forecast_tests import dm_test
from formulacv.validation.result import CVResult
from formulacv.validation.rolling import rolling_origin
from formulacv.validation.validation_set import validation_set

__all__ = [
    "AIC",
    "ArgumentError",
    "ArgumentTypeError",
    "BIC",
    "Bootstrap",
    "CVResult",
    "DataError",
    "FitError",
    "FitWarning",
    "FormulaCVError",
    "FormulaCVWarning",
    "FormulaError",
    "MSEP",
    "MissingExtraError",
    "Model",
    "NeweyWest",
    "ParametricModel",
    "R2",
    "RMSEP",
    "abline",
    "anova",
    "avg_slopes",
    "arima_sim",
    "bgtest",
    "boot",
    "boot_array",
    "boot_ci",
    "boot_error",
    "boot_fit",
    "boot_glm",
    "bptest",
    "boot_test",
    "bs",
    "coef",
    "coefci",
    "coeftest",
    "compare",
    "confint",
    "contrasts",
    "cooks_distance",
    "cut",
    "cv",
    "cv_glm",
    "cv_glmnet",
    "deltaMethod",
    "dwtest",
    "deviance",
    "dm_test",
    "dml",
    "empinf",
    "estimator",
    "explvar",
    "feols",
    "fitted",
    "fixef",
    "gam",
    "glm",
    "glm_nb",
    "glmnet",
    "hatvalues",
    "ivreg",
    "jack_after_boot",
    "jackknife",
    "linearHypothesis",
    "knn",
    "knn_cv",
    "lda",
    "lines",
    "lm",
    "load_data",
    "loess",
    "logLik",
    "lrtest",
    "model_frame",
    "model_matrix",
    "modelsummary",
    "mvrnorm",
    "naiveBayes",
    "nobs",
    "ns",
    "multinom",
    "pcr",
    "pFtest",
    "phtest",
    "plm",
    "plmtest",
    "polr",
    "plot",
    "plsr",
    "poly",
    "predict",
    "prop_table",
    "qda",
    "rbeta",
    "rbinom",
    "rcauchy",
    "rchisq",
    "regsubsets",
    "replicate",
    "resettest",
    "resid",
    "residuals",
    "rexp",
    "rf",
    "rgamma",
    "rgeom",
    "rlnorm",
    "rlogis",
    "rmultinom",
    "rmvnorm",
    "rnbinom",
    "rnorm",
    "rolling_origin",
    "rpois",
    "rq",
    "rstandard",
    "rstudent",
    "rt",
    "runif",
    "rweibull",
    "sample",
    "scale",
    "screen",
    "set_seed",
    "simulate",
    "smooth_spline",
    "step",
    "summary",
    "table",
    "termplot",
    "tsboot",
    "update",
    "validation_set",
    "validationplot",
    "vcov",
    "vcovCL",
    "vcovHC",
    "vif",
    "waldtest",
]
