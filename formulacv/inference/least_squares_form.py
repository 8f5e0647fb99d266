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
    crossing : numpy.ndarray or None
        Columns, in that same metric, for any absorbed effects that are not nested in the clusters.
    project : callable or None
        Where those would be too many: the projection of a matrix's columns on the effects.
    """

    x: np.ndarray
    residuals: np.ndarray
    absorbed: int = 0
    crossing: np.ndarray | None = None
    project: Callable[[np.ndarray], np.ndarray] | None = None
