"""The covariance of predictors within classes, as a map that makes them uncorrelated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formulacv.errors import FitError, listing

_ROUNDING = 1e-9  # a standard deviation below this share of the mean is that of a constant
_TRUSTED_EIGENVALUE = 1e-5  # cross-products lose too many digits of a smaller one


class Spread(NamedTuple):
    """Residuals times `whitener` have unit covariance, whose divisor is `df`.

    `least` is the least eigenvalue of their correlations. The columns of `flat` are combinations
    of predictors, each in units of its `sd`, that do not vary and that `whitener` leaves out.
    """

    whitener: np.ndarray
    df: int
    log_determinant: float
    least: float
    sd: np.ndarray
    flat: np.ndarray

    def collinear(self, names: list[str]) -> str:
        """The predictors in the flat combinations, for a message."""
        return listing(np.array(names)[np.abs(self.flat).max(axis=1) > 1e-3])


def spread_of(
    residuals: np.ndarray,
    df: int,
    sizes: np.ndarray,
    tolerance: float,
    describe: Callable[[int], str],
) -> Spread:
    """The spread of predictors x rows of residuals, about means as large as `sizes`.

    A combination is flat if its standard deviation is at most `tolerance`. `describe` says, for
    an error, that the predictor at a position is constant.
    """
    covariance = residuals @ residuals.T / df
    sd = np.sqrt(covariance.diagonal())
    if (constant := sd <= _ROUNDING * sizes).any():
        raise FitError(
            f"{describe(int(constant.argmax()))}, so it has no variance to estimate. Remove it "
            "from the formula or, if it marks a rare level, merge that level with another."
        )
    variances, axes = np.linalg.eigh(covariance / sd / sd[:, None])
    if variances[0] < _TRUSTED_EIGENVALUE:
        _, lengths, axes = np.linalg.svd(np.linalg.qr(residuals.T / sd, mode="r"))
        variances, axes = lengths**2 / df, axes.T
    kept = variances > tolerance**2
    whitener = axes[:, kept] / np.sqrt(variances[kept]) / sd[:, None]
    log_determinant = np.log(variances[kept]).sum() + 2 * np.log(sd).sum()
    return Spread(whitener, df, log_determinant, variances.min(), sd, axes[:, ~kept])


def squared_lengths(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)
