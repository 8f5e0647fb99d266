"""Every kind of model, as a function of a formula's right side and of `simulated_data`."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from formulacv import (
    Model,
    cv_glmnet,
    estimator,
    feols,
    gam,
    glm,
    glm_nb,
    glmnet,
    ivreg,
    knn,
    lda,
    lm,
    loess,
    model_frame,
    multinom,
    naiveBayes,
    pcr,
    plm,
    plsr,
    polr,
    qda,
    regsubsets,
    rq,
    screen,
    smooth_spline,
    step,
)
from formulacv.validation.tuning import Tuned

PENALTIES = [0.3, 0.1, 0.01]


class Neighbours(Model):
    """A user's own classifier, which has candidates and writes the least that it can."""

    family, candidates = None, pd.Index([9, 3], name="k")

    def __init__(self, frame):
        self.frame = frame

    def refit(self, frame):
        return Neighbours(frame)

    def predict_rows(self, rows):
        order = ((rows.matrix[:, None] - self.frame.matrix) ** 2).sum(axis=2).argsort(axis=1)
        votes = self.y[order][:, :, None] == np.arange(len(self.classes))
        shares = np.stack([votes[:, :k].mean(axis=1) for k in self.candidates], axis=1)
        return np.concatenate([shares.argmax(axis=2)[:, :, None], shares], axis=2)


def tuned(fit):
    return Tuned.of(fit, fit.cost(), seed=1)


LEARNERS = {
    "lm": lambda right, data: lm(f"y ~ {right}", data),
    "logit": lambda right, data: glm(f"yes ~ {right}", data, "binomial"),
    "ivreg": lambda right, data: ivreg(f"y ~ {right} | . + I(a * b) + I(c^2)", data),
    "feols": lambda right, data: feols(f"y ~ {right} | k", data),
    "plm": lambda right, data: plm(f"y ~ {right}", data, index="k"),
    "rq": lambda right, data: rq(f"y ~ {right}", data, tau=0.37),
    "glm_nb": lambda right, data: glm_nb(f"round(y^2) ~ {right}", data),
    "multinom": lambda right, data: multinom(f"g ~ {right}", data),
    "polr": lambda right, data: polr(f"cut(y, c(-Inf, 0, 1, Inf)) ~ {right}", data),
    "step": lambda right, data: step(lm(f"y ~ {right}", data)),
    "regsubsets": lambda right, data: regsubsets(f"y ~ {right}", data, nvmax=3),
    "tuned regsubsets": lambda right, data: tuned(regsubsets(f"y ~ {right}", data, nvmax=3)),
    "lasso": lambda right, data: glmnet(f"y ~ {right}", data, lambda_=PENALTIES),
    "tuned lasso": lambda right, data: tuned(glmnet(f"y ~ {right}", data, nlambda=8)),
    "ridge": lambda right, data: glmnet(f"y ~ {right}", data, alpha=0, lambda_=PENALTIES),
    "logistic lasso": lambda right, data: glmnet(
        f"yes ~ {right}", data, family="binomial", lambda_=PENALTIES
    ),
    "cv_glmnet": lambda right, data: cv_glmnet(f"y ~ {right}", data, nfolds=3, nlambda=10, seed=1),
    "pcr": lambda right, data: pcr(f"y ~ {right}", data, ncomp=2, scale=True),
    "plsr": lambda right, data: plsr(
        f"y ~ {right}", data, ncomp=2, validation="CV", segments=3, seed=1
    ),
    "screen": lambda right, data: screen(f"y ~ {right}", data, keep=2),
    "gam": lambda right, data: gam(f"y ~ {right} + s(I(a * b), 3) + s(I(c^2), 2)", data),
    "logistic gam": lambda right, data: gam(f"yes ~ {right} + s(I(a * b), 2)", data, "binomial"),
    "spline": lambda right, data: smooth_spline("y ~ scale(a)", data),
    "splines": lambda right, data: smooth_spline("y ~ a", data, df=[3, 5]),
    "loess": lambda right, data: loess("y ~ a + scale(b)", data, degree=1),
    "knn": lambda right, data: estimator(
        f"y ~ {right}", data, make_pipeline(StandardScaler(), KNeighborsRegressor())
    ),
    "forest": lambda right, data: estimator(f"y ~ {right}", data, RandomForestRegressor(2), seed=1),
    "lda": lambda right, data: estimator(f"g ~ {right}", data, LinearDiscriminantAnalysis()),
    "RLM": lambda right, data: estimator(f"y ~ {right}", data, sm.RLM),
    "MNLogit": lambda right, data: estimator(f"g ~ {right}", data, sm.MNLogit),
    "our lda": lambda right, data: lda(f"g ~ {right}", data),
    "qda": lambda right, data: qda(f"yes ~ {right}", data),
    "naiveBayes": lambda right, data: naiveBayes(f"g ~ {right}", data, laplace=1),
    "knn of classes": lambda right, data: knn(f"yes ~ {right}", data, k=[3, 7]),
    "knn of numbers": lambda right, data: knn(f"y ~ {right}", data, k=[2, 5], scale=True),
    "own classifier": lambda right, data: Neighbours(model_frame(f"g ~ {right}", data)),
    "tuned classifier": lambda right, data: tuned(Neighbours(model_frame(f"g ~ {right}", data))),
}
if not find_spec("skmisc"):
    del LEARNERS["loess"]
# These take one or two predictors, and so ignore `right`.
CURVES = ("spline", "splines", "loess")
CLASSIFIERS = ("multinom", "polr", "lda", "MNLogit", "own classifier", "tuned classifier")
CLASSIFIERS += ("our lda", "qda", "naiveBayes", "knn of classes")
