"""`cv_glmnet`: a penalty chosen by cross-validation."""

from __future__ import annotations

import inspect
from typing import Any

from numpy.typing import ArrayLike

from formulacv.arguments import flag
from formulacv.errors import ArgumentError
from formulacv.keywords import explained, unknown_argument
from formulacv.models.glmnet.glmnet import glmnet
from formulacv.models.glmnet.measures import measure_for
from formulacv.models.glmnet.options import read_arguments
from formulacv.models.glmnet.tuned import CVGlmnet, Tuning, penalty_choice, tuned_path
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import seeded
from formulacv.user_data import Data, PerRow
from formulacv.validation.folds import fold_count
from formulacv.validation.tuning import GivenFolds, InnerFolds, distinct_rows

_GLMNET_DEFAULTS = {
    name: each.default for name, each in inspect.signature(glmnet).parameters.items()
}


@explained
def cv_glmnet(
    x: str | ArrayLike | None = None,
    y: Data | ArrayLike | None = None,
    *,
    nfolds: int | str = 10,
    foldid: PerRow | None = None,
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
    (1.84, 69.4)
    """
    if unknown := sorted(options.keys() - _GLMNET_DEFAULTS.keys()):
        known = [*_GLMNET_DEFAULTS, *inspect.signature(cv_glmnet).parameters]
        raise unknown_argument("cv_glmnet", unknown[0], known)
    frame, path_options = read_arguments({**_GLMNET_DEFAULTS, "x": x, "y": y, **options})
    lambdas = path_options.settings.lambdas
    if (path_options.settings.nlambda if lambdas is None else len(lambdas)) < 2:
        raise ArgumentError(
            "cv_glmnet chooses among two or more penalties. For the error of a single one, "
            "use cv(glmnet(..., lambda_=...))."
        )
    measure_for(type_measure, path_options.family)  # to refuse it before anything is drawn
    folds: InnerFolds | GivenFolds
    if foldid is None:
        size = int(distinct_rows(frame).max()) + 1
        count = fold_count(nfolds, size, "nfolds")
        with seeded(seed) as stream:
            folds = InnerFolds.shuffled(frame, count, without_replacement(stream, size, size))
    else:
        folds = GivenFolds.read(frame, foldid, "foldid")
    tuning = Tuning(
        folds, type_measure, flag("grouped", grouped), penalty_choice(s), flag("keep", keep)
    )
    return tuned_path(frame, path_options, tuning, n_jobs=n_jobs, progress=progress)
