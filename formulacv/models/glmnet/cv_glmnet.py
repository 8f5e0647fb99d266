"""`cv_glmnet`: a penalty chosen by cross-validation."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import flag
from formulacv.core.plans import Partition
from formulacv.errors import ArgumentError
from formulacv.keywords import explained, unknown_argument
from formulacv.models.glmnet.glmnet import glmnet
from formulacv.models.glmnet.measures import measure_for
from formulacv.models.glmnet.settings import read_arguments
from formulacv.models.glmnet.tuned import CVGlmnet, Tuning, penalty_choice, tune
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import seeded
from formulacv.validation.folds import fold_count, labelled_folds

_GLMNET_DEFAULTS = {
    name: each.default for name, each in inspect.signature(glmnet).parameters.items()
}


@explained
def cv_glmnet(
    x: Any = None,
    y: Any = None,
    *,
    nfolds: int | str = 10,
    foldid: Any = None,
    type_measure: str = "default",
    s: str = "lambda_1se",
    grouped: bool = True,
    keep: bool = False,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> CVGlmnet:
    """Choose the penalty of `glmnet` by cross-validation, as R's ``cv.glmnet`` does.

    Standardisation and learned terms come from each training fold. The best measure is a little
    optimistic, since it chose the penalty; ``cv(cv_glmnet(...))`` repeats the choice in each fold.

    Parameters
    ----------
    x, y
        A formula and its data, or a matrix and its response.
    nfolds : int or "loo"
        The number of balanced folds, drawn as R draws them.
    foldid : str or vector, optional
        Folds of your own: a label for each row, or a column's name.
    type_measure : {"default", "mse", "deviance", "mae", "class", "auc"}
        The default is "mse" for a gaussian model and "deviance" otherwise. As in R, weights count,
        a higher "auc" is better, and a binomial "mse" or "mae" is summed over both classes.
    s : {"lambda_1se", "lambda_min"}
        The choice that `coef`, `predict`, `cv` and `compare` use unless told otherwise.
    grouped : bool
        Whether the standard error comes from the folds' means or from single rows, as it does
        anyway with under three rows a fold.
    keep : bool
        Whether to keep the out-of-fold predictions, as `fit_preval`.
    seed, n_jobs, progress
        As in `cv`.
    **options
        The other arguments of `glmnet`, such as `alpha`, `family` and `lambda_`.

    Returns
    -------
    CVGlmnet

    Examples
    --------
    >>> tuned = cv_glmnet("Salary ~ .", load_data("Hitters"), seed=1)
    >>> round(tuned.lambda_min, 2), round(tuned.lambda_1se, 2)
    (2.02, 69.4)
    """
    if unknown := sorted(options.keys() - _GLMNET_DEFAULTS.keys()):
        known = [*_GLMNET_DEFAULTS, *inspect.signature(cv_glmnet).parameters]
        raise unknown_argument("cv_glmnet", unknown[0], known)
    frame, recipe = read_arguments({**_GLMNET_DEFAULTS, "x": x, "y": y, **options})
    lambdas = recipe.settings.lambdas
    if (recipe.settings.nlambda if lambdas is None else len(lambdas)) < 2:
        raise ArgumentError(
            "cv_glmnet chooses among two or more penalties. For the error of a single one, "
            "use cv(glmnet(..., lambda_=...))."
        )
    measure = measure_for(type_measure, recipe.family, flag("grouped", grouped))
    s, keep = penalty_choice(s), flag("keep", keep)
    if foldid is None:
        folds = fold_count(nfolds, frame.n, "nfolds")
        with seeded(seed) as stream:
            drawn = without_replacement(stream, frame.n, frame.n)
    else:
        drawn = labelled_folds(frame, foldid, "foldid").labels
        folds = drawn.max() + 1
    tickets = np.zeros(len(frame.source.index), np.intp)
    tickets[frame.rows] = drawn
    given = foldid if isinstance(foldid, str) else foldid is not None
    tuning = Tuning(pd.Series(tickets, frame.source.index), folds, given, measure, s)
    plan = Partition(drawn % folds)
    return tune(frame, recipe, tuning, plan, keep, n_jobs=n_jobs, progress=progress)
