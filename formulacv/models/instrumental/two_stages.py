"""Two-stage least squares on plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from formulacv.errors import FitError, listing
from formulacv.inference.regression import Regression
from formulacv.inference.row_scores import ScoreParts
from formulacv.linalg.least_squares import LM_TOLERANCE, Solution, solve
from formulacv.linalg.threads import threads_for

_REMEDY = (
    "After the bar, list every exogenous regressor, and at least one more instrument for each "
    "endogenous one."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoStages(Regression):
    """The result of `two_stages`. Its residuals are from `x` itself, not from its projection.

    Attributes
    ----------
    plain, first : Solution
        Least squares on `x` and on `z`, which show their ranks.
    projected : numpy.ndarray
        The columns of `x` as the instruments predict them, with zeros for an aliased one.
    second : Solution
        `y` on those columns. Its coefficients are the estimates.
    """

    z: np.ndarray
    names: Sequence[str]
    plain: Solution
    first: Solution
    projected: np.ndarray
    second: Solution

    @property
    def solution(self) -> Solution:
        return self.second

    def score_parts(self) -> ScoreParts:
        weights = self.row_weights
        return ScoreParts(self.projected, self.second.whitener, weights * self.residuals, weights)

    def leverage(self) -> np.ndarray:
        whitener = self.second.whitener
        return (
            np.einsum("ij,ij->i", self.x @ whitener, self.projected @ whitener) * self.row_weights
        )

    def endogenous(self, tolerance: float = LM_TOLERANCE) -> np.ndarray:
        """The estimated columns of which the instruments miss more than this share."""
        kept = self.plain.kept
        missed = np.sqrt(self.row_weights @ (self.x - self.projected) ** 2)[kept]
        return kept[missed > tolerance * np.linalg.norm(self.plain.triangle, axis=0)]


def two_stages(
    y: np.ndarray,
    x: np.ndarray,
    z: np.ndarray,
    weights: np.ndarray | None,
    names: Sequence[str],
    absorbed: int = 0,
    remedy: str = _REMEDY,
) -> TwoStages:
    """Fit `y` on the columns of `x`, called `names`. `z` has all instruments, exogenous ones too.

    `absorbed` counts parameters that were swept out of all three. `remedy` ends the error for a
    model that is not identified.
    """
    with threads_for(*z.shape):
        plain, first = solve(x, y, weights), solve(z, y, weights)
        basis = z @ first.whitener
        weighted = basis if weights is None else basis * weights[:, None]
        loadings = weighted.T @ x
        loadings[:, plain.aliased] = 0
        projected = basis @ loadings
        # The projections lie in the span of `basis`, so their coordinates are enough. Those of y
        # are taken round its least-squares fit, so that rounding acts only on what is left.
        start = plain.coefficients
        target = loadings @ start + (y - x @ start) @ weighted
        second = solve(loadings, target) if first.rank else solve(projected, y, weights)
    # What each column adds to the earlier ones, after the first stage and before it.
    added = np.zeros(x.shape[1])
    added[second.kept] = np.abs(second.triangle.diagonal())
    if (lost := added[plain.kept] <= LM_TOLERANCE * np.abs(plain.triangle.diagonal())).any():
        raise FitError(
            f"the instruments do not identify {listing(names[j] for j in plain.kept[lost])}: there "
            f"are {first.rank} independent instruments for {plain.rank} coefficients. {remedy}"
        )
    return TwoStages(
        x,
        y,
        weights,
        absorbed,
        z=z,
        names=names,
        plain=plain,
        first=first,
        projected=projected,
        second=second,
    )
