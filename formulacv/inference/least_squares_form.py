"""What a least-squares fit shows of itself, so that other responses can be fitted without it.

A fit offers ``least_squares_form(clusters)``, which gives None unless it is ordinary or weighted
least squares. The form and `clusters` cover the rows that have any weight. `clusters` numbers
their clusters from 0, or is None.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LeastSquaresForm:
    """A fit as an unweighted regression.

    Attributes
    ----------
    x, residuals : numpy.ndarray
        The columns of the estimated parameters, and the residuals. Both are multiplied by the
        roots of the weights, and are free of any absorbed effects.
    absorbed : int
        The degrees of freedom that the absorbed effects take.
    project : callable or None
        The orthogonal projection of a matrix's columns on the absorbed effects, in that same
        metric. None where there are none, or where all are nested in the clusters.
    """

    x: np.ndarray
    residuals: np.ndarray
    absorbed: int = 0
    project: Callable[[np.ndarray], np.ndarray] | None = None
