"""`estimator`: a model of scikit-learn or statsmodels behind a formula."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from formulacv.arguments import shown
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, MissingExtraError
from formulacv.formula.building import model_frame
from formulacv.keywords import explained
from formulacv.models.estimator.scikit import Estimator, fit_estimator
from formulacv.models.estimator.statsmodels_model import (
    Specification,
    StatsmodelsEstimator,
    fit_statsmodels,
    is_statsmodels_class,
)
from formulacv.rng.stream import seeded
from formulacv.user_data import Data, PerRow


@explained
def estimator(
    formula: str,
    data: Data,
    model: object,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    *,
    fit_options: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Estimator | StatsmodelsEstimator:
    """Fit a scikit-learn or statsmodels model to a formula's columns.

    Parameters
    ----------
    formula, data, subset
        As in `lm`. For a classifier, each distinct value of the response is a class.
    model : scikit-learn estimator, or statsmodels class
        A scikit-learn regressor, classifier or pipeline gets the design matrix without its
        intercept. It is never changed: this fit, and each fold's, uses a fresh clone. A
        statsmodels class such as ``sm.RLM``, or a ``functools.partial`` of one, gets the
        intercept too.
    weights : str or vector, optional
        Passed on as `sample_weight`, `weights` or `var_weights`.
    fit_options : dict, optional
        Keywords for the model's `fit`, such as ``{"q": 0.9}`` for ``sm.QuantReg``.
    seed : int, optional
        Any `random_state` left at None is drawn once, from this seed or the shared stream.

    Returns
    -------
    Estimator or StatsmodelsEstimator

    Examples
    --------
    >>> from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    >>> lda = estimator("origin ~ mpg + weight", load_data("Auto"), LinearDiscriminantAnalysis())
    >>> cv(lda, K=5, seed=1).confusion.shape
    (3, 3)
    >>> import statsmodels.api as sm
    >>> coef(estimator("mpg ~ weight", load_data("Auto"), sm.RLM)).round(4).tolist()
    [45.0016, -0.0074]
    """
    if not (by_statsmodels := is_statsmodels_class(model)):
        _check_is_scikit(model)
    frame, options = (
        model_frame(formula, data, subset=subset, weights=weights),
        dict(fit_options or {}),
    )
    for name, value in options.items():
        if np.shape(value)[:1] in ((frame.n,), (len(frame.source.index),)):
            raise ArgumentError(
                f"fit_options has {name} for each row, which cannot follow the rows into folds or "
                "resamples. For weights, pass weights=."
            )
    fit: Estimator | StatsmodelsEstimator
    if by_statsmodels:
        fit = fit_statsmodels(frame, Specification.read(frame, model, options))
    else:
        with seeded(seed) as stream:
            fit = fit_estimator(frame, model, options, stream)
    if fit.family is None and len(fit.classes or ()) < 2:
        raise DataError(
            f"a classifier needs two or more classes, which {frame.response_name} does not hold."
        )
    return fit


def _check_is_scikit(model: object) -> None:
    if type(model).__module__.startswith("statsmodels."):
        raise ArgumentTypeError("give a statsmodels model as its class, such as sm.RLM.")
    try:
        import sklearn.base  # noqa: F401
    except ImportError:
        raise MissingExtraError(
            "estimator() needs scikit-learn. Install it with: pip install scikit-learn"
        ) from None
    if isinstance(model, type):
        raise ArgumentTypeError(f"model must be an instance. Write {model.__name__}().")
    if not all(hasattr(model, method) for method in ("fit", "predict", "get_params")):
        raise ArgumentTypeError(
            "model must be a scikit-learn regressor, classifier or pipeline, or a statsmodels "
            f"class, not {shown(model)}."
        )
