"""A block of bootstrap replicates at once, for two-stage least squares.

Let Q be an orthonormal basis of the instruments, V what they miss of the endogenous columns, and e
the residuals. The regressors are a fixed combination of Q and V. So the cross-products of [Q V e]
in a resample, which one matrix product gives for a whole block, decide both of its stages:

    G = Q'Q,  A = Q'X,  first-stage slopes P = G^-1 A,  estimates = original + (P'A)^-1 P'Q'e

X is scaled so that P'A, like G, is the identity in the original data. A resample in which either
is nearly singular is left to a plain refit.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from formulacv.core.shortcuts import BootstrapShortcut
from formulacv.formula.frame import ModelFrame
from formulacv.inference.sandwich import meats
from formulacv.linalg.least_squares import LM_TOLERANCE
from formulacv.linalg.unit_grams import UnitGrams, block_size, trusted_inverses
from formulacv.models.instrumental.two_stages import TwoStages

Fit = TypeVar("Fit")

_MOST_INFLATION = _MOST_CANCELLATION = 1e6
_ROUNDING = 1e-12


class _Stages(NamedTuple):
    """P, (P'A)^-1 and Q'e for each replicate, and whether they can be trusted."""

    slopes: np.ndarray
    inverses: np.ndarray
    moments: np.ndarray
    exact: np.ndarray


class InstrumentalBootstrap(BootstrapShortcut[Fit]):
    """Resamples of the rows of `fit`, or of their `clusters`. `make` is `model`."""

    def __init__(
        self,
        fit: TwoStages,
        clusters: np.ndarray | None,
        make: Callable[[ModelFrame, np.ndarray], Fit],
    ) -> None:
        self._fit, self._clusters, self._make = fit, clusters, make
        weights, whitener = fit.row_weights, fit.second.whitener
        self._basis, endogenous = fit.z @ fit.first.whitener, fit.endogenous(_ROUNDING)
        missed = fit.x[:, endogenous] - fit.projected[:, endogenous]
        loadings = self._basis.T @ (fit.projected @ whitener * weights[:, None])
        self._combination = np.concatenate([loadings, whitener[endogenous]])
        columns = np.column_stack([self._basis, missed, fit.residuals]) * np.sqrt(weights)[:, None]
        self._grams, self.block_size = UnitGrams(columns, clusters), block_size(*columns.shape)
        self._effects, self._noise = fit.second.effects, fit.rss**0.5
        # A column close to the rank tolerance may cross it after a much smaller loss.
        identified = fit.second.triangle.diagonal() / np.linalg.norm(fit.plain.triangle, axis=0)
        self._limits = [
            np.minimum(_MOST_INFLATION, (share / (4 * LM_TOLERANCE)) ** 2)
            for share in (fit.first.independence[fit.first.kept], identified)
        ]

    @staticmethod
    def suits(fit: TwoStages) -> bool:
        """Whether there are estimates, and no aliased column that a replicate might keep."""
        left = [each.independence[each.aliased] for each in (fit.plain, fit.first)]
        return bool(fit.second.rank and (np.concatenate(left) < LM_TOLERANCE / 30).all())

    def _stages(self, counts: np.ndarray) -> _Stages:
        size = self._basis.shape[1]
        grams = self._grams.of(counts)[:, :size]
        first, has_instruments = trusted_inverses(grams[:, :, :size], self._limits[0])
        crossed = grams[:, :, :-1] @ self._combination
        slopes = first @ crossed
        curvatures = slopes.swapaxes(1, 2) @ crossed
        # With weak instruments a resample can be far larger in one direction than the original.
        growth = np.maximum(curvatures.diagonal(axis1=1, axis2=2), 1)
        inverses, is_identified = trusted_inverses(curvatures, self._limits[1] / growth)
        return _Stages(slopes, inverses, grams[:, :, -1], has_instruments & is_identified)

    def fit_counts(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(all="ignore"):
            slopes, inverses, moments, exact = self._stages(counts)
            steps = (moments[:, None] @ slopes @ inverses)[:, 0]
            # A wild value outside the replicate leaves it a small difference of huge numbers.
            exact &= np.abs(steps + self._effects).max(axis=1) * _MOST_CANCELLATION > self._noise
        return self._fit.params + steps @ self._fit.second.whitener.T, exact

    def standard_errors(
        self, params: np.ndarray, counts: np.ndarray, responses: np.ndarray | None, kind: str
    ) -> np.ndarray:
        fit, (slopes, inverses, _, _) = self._fit, self._stages(counts)
        weights, whitener, rank = fit.row_weights, fit.second.whitener, fit.second.rank
        row_counts = counts if self._clusters is None else counts[:, self._clusters]
        residuals = fit.y - np.nan_to_num(params) @ fit.x.T
        nobs, breads = row_counts @ (weights > 0).astype(float), whitener @ inverses
        if kind == "const":
            spread = (row_counts * residuals**2) @ weights / (nobs - rank - fit.absorbed)
            variances = spread[:, None] * (breads * whitener).sum(axis=2)
        else:
            breads = breads @ slopes.swapaxes(1, 2)
            if self._clusters is not None:  # a cluster without any weight does not count
                counts = counts * (np.bincount(self._clusters, weights) > 0)
            residuals *= weights
            meat = meats(self._basis, residuals, counts, self._clusters, kind, nobs, rank)
            variances = ((breads @ meat) * breads).sum(axis=2)
        return np.where(np.isnan(params), np.nan, np.sqrt(variances))

    def model(self, frame: ModelFrame, params: np.ndarray) -> Fit:
        return self._make(frame, params)
