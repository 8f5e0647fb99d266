"""Cross-validation, the bootstrap and model selection from R formulas, with R's numbers."""

from formulacv.assessment.boot_glm import boot_glm
from formulacv.assessment.compare import compare
from formulacv.assessment.cv_glm import cv_glm
from formulacv.assessment.validation_set import validation_set
from formulacv.bootstrap.boot import boot
from formulacv.bootstrap.influence import empinf, jack_after_boot
from formulacv.bootstrap.intervals import boot_ci
from formulacv.bootstrap.jackknife import jackknife
from formulacv.bootstrap.result import boot_array
from formulacv.bootstrap.tsboot import tsboot
from formulacv.datasets import load_data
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
    residuals,
    summary,
    update,
    vcov,
)
from formulacv.models.anova import anova
from formulacv.models.components import MSEP, R2, RMSEP, explvar, pcr, plsr, validationplot
from formulacv.models.cv_glmnet import cv_glmnet
from formulacv.models.estimator import estimator
from formulacv.models.glmnet import glmnet
from formulacv.models.linear import glm, lm, model_matrix
from formulacv.models.regsubsets import regsubsets
from formulacv.models.screen import screen
from formulacv.models.step import step
from formulacv.resampling.cross_validation import cv
from formulacv.resampling.rolling import rolling_origin
from formulacv.rng.draws import rnorm, runif, sample
from formulacv.rng.stream import set_seed

__all__ = [
    "AIC",
    "ArgumentError",
    "ArgumentTypeError",
    "BIC",
    "DataError",
    "FitError",
    "FitWarning",
    "FormulaCVError",
    "FormulaCVWarning",
    "FormulaError",
    "MSEP",
    "MissingExtraError",
    "R2",
    "RMSEP",
    "anova",
    "boot",
    "boot_array",
    "boot_ci",
    "boot_glm",
    "coef",
    "compare",
    "confint",
    "cv",
    "cv_glm",
    "cv_glmnet",
    "empinf",
    "estimator",
    "explvar",
    "fitted",
    "glm",
    "glmnet",
    "hatvalues",
    "jack_after_boot",
    "jackknife",
    "lm",
    "load_data",
    "logLik",
    "model_matrix",
    "pcr",
    "plot",
    "plsr",
    "predict",
    "regsubsets",
    "residuals",
    "rnorm",
    "rolling_origin",
    "runif",
    "sample",
    "screen",
    "set_seed",
    "step",
    "summary",
    "tsboot",
    "update",
    "validation_set",
    "validationplot",
    "vcov",
]
