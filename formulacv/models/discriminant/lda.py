"""`lda` and `qda`."""

from __future__ import annotations

from numpy.typing import ArrayLike

from formulacv.arguments import flag
from formulacv.keywords import explained
from formulacv.linalg.threads import threads_for
from formulacv.models.candidates import frame_of
from formulacv.models.discriminant.linear import LinearDiscriminant
from formulacv.models.discriminant.model import LeftOutPosteriors, Prior
from formulacv.models.discriminant.quadratic import QuadraticDiscriminant
from formulacv.rng.stream import seeded
from formulacv.user_data import Data, PerRow


@explained
def lda(
    formula: str | ArrayLike,
    data: Data | ArrayLike | None = None,
    prior: Prior = None,
    *,
    subset: PerRow | None = None,
    CV: bool = False,
    seed: int | None = None,
) -> LinearDiscriminant | LeftOutPosteriors:
    """Linear discriminant analysis, as ``lda`` of R's MASS package.

    Parameters
    ----------
    formula, data, subset
        As in `lm`; or a matrix of predictors, and the classes. Each distinct value of the
        response is a class.
    prior : list or dict, optional
        The probability of each class, in their order or by name. By default it is their share of
        the rows, which `cv` learns again in each fold.
    CV : bool
        Give each row's class and posterior from a fit to the other rows. As in MASS, the prior
        and the columns stay those of all the rows; ``cv(fit, "loo")`` learns them again.
    seed : int, optional
        With `CV`, break ties by a private stream with this seed.

    Returns
    -------
    LinearDiscriminant, or with `CV` a LeftOutPosteriors

    Examples
    --------
    >>> fit = lda("Direction ~ Lag1 + Lag2", load_data("Smarket"), subset="Year < 2005")
    >>> fit.scaling.round(3)
            LD1
    Lag1 -0.642
    Lag2 -0.514
    >>> predict(fit, {"Lag1": 1, "Lag2": 2}, type="posterior").round(3)
        Down     Up
    0  0.528  0.472
    """
    frame = frame_of(formula, data, subset=subset)
    with seeded(seed), threads_for(*frame.matrix.shape):
        fit = LinearDiscriminant.of(frame, prior)
        return fit.left_out() if flag("CV", CV) else fit


@explained
def qda(
    formula: str | ArrayLike,
    data: Data | ArrayLike | None = None,
    prior: Prior = None,
    *,
    subset: PerRow | None = None,
    CV: bool = False,
    seed: int | None = None,
) -> QuadraticDiscriminant | LeftOutPosteriors:
    """Quadratic discriminant analysis, as ``qda`` of R's MASS package.

    Parameters
    ----------
    formula, data, prior, subset, CV, seed
        As in `lda`. Each class needs more rows than there are predictors.

    Returns
    -------
    QuadraticDiscriminant, or with `CV` a LeftOutPosteriors

    Examples
    --------
    >>> round(cv(qda("default ~ balance + student", load_data("Default")), "loo").error, 4)
    0.0274
    """
    frame = frame_of(formula, data, subset=subset)
    with seeded(seed), threads_for(*frame.matrix.shape):
        fit = QuadraticDiscriminant.of(frame, prior)
        return fit.left_out() if flag("CV", CV) else fit
