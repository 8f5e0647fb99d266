"""Data standardised once for the elastic net, and the moments of any subset of its rows."""

from contextlib import AbstractContextManager
from typing import Literal, NamedTuple

import numpy as np

from formulacv.errors import DataError
from formulacv.linalg.threads import threads_for


class Training(NamedTuple):
    """Some of the rows, in the units of the standardised whole."""

    size: int
    weights: np.ndarray  # sum to one, and are zero on the other rows
    total_weight: float
    means: np.ndarray  # of the columns and then the response, like `variances`
    variances: np.ndarray  # exactly zero for a constant
    products: np.ndarray | None  # their covariances, or mean products without an intercept


class Standardised:
    """The columns of `x` and then the response, as cross-products or else row by row.

    Attributes
    ----------
    centres, scales, varies
        Each one's weighted mean and standard deviation (1 for a constant), and whether it varies.
    columns, lengths, scaled_response
        Without `by_products`: the scaled columns, one a row and then the ones; their lengths; and
        the scaled response. They are centred if there is an intercept.
    """

    def __init__(
        self,
        x: np.ndarray,
        response: np.ndarray,
        weights: np.ndarray,
        intercept: bool,
        by_products: bool,
    ) -> None:
        self._x, self._response, self._weights = x, response, weights
        self._intercept, self.by_products = intercept, by_products
        total = weights.sum()
        with self.threads():
            self.centres = np.append(weights @ x, weights @ response) / total
            z = self._centred(slice(None), "F" if by_products else "C")
            self._sums = self._sums_of_products(z, weights)
        spread = np.sqrt((self._sums.diagonal() if by_products else self._sums) / total)
        if not np.isfinite(spread).all():
            raise DataError("some values are too large to square. Rescale that column.")
        self.varies = spread > 1e-8 * np.abs(self.centres)
        doubtful = np.flatnonzero(~self.varies & (spread > 0))
        self.varies[doubtful] = self._differ(doubtful, weights > 0)
        self.scales = np.where(self.varies, spread, 1.0)
        if not by_products:
            if not intercept:
                z += self.centres[:, None]
            z /= self.scales[:, None]
            self.scaled_response, z[-1] = z[-1].copy(), 1.0
            self.columns, self.lengths = z, np.sqrt(np.einsum("ij,ij->i", z, z)) + 1e-300

    def threads(self) -> AbstractContextManager[None]:
        """The BLAS setting for this data, whose products are as wide as its shorter side."""
        return threads_for(*self._x.shape)

    def _centred(self, rows: np.ndarray | slice, order: Literal["C", "F"] = "F") -> np.ndarray:
        response = self._response[rows]
        z = np.empty((len(self.centres), len(response)), order=order)
        np.subtract(self._x[rows].T, self.centres[:-1, None], out=z[:-1])
        z[-1] = response - self.centres[-1]
        return z

    def _sums_of_products(self, z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Weighted cross-products, or just the squares if the solver reads rows."""
        if (weights != 1).any():
            z = z * np.sqrt(weights)
        return z @ z.T if self.by_products else np.einsum("ij,ij->i", z, z)

    def _differ(self, variables: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Whether each of some variables, in ascending order, takes two values on some rows."""
        p = self._x.shape[1]
        values = self._x[:, variables[variables < p]]
        if p in variables:
            values = np.column_stack([values, self._response])
        return np.ptp(values[rows], axis=0) > 0 if len(variables) else np.zeros(0, bool)

    def without(self, held_out: np.ndarray) -> Training | None:
        """The other rows, or None if taking these away from the whole would lose digits."""
        weights = self._weights.copy()
        weights[held_out] = 0
        total = weights.sum()
        if total == 0:
            raise DataError("every training row has zero weight. Check weights=.")
        if total < 0.3 * self._weights.sum():
            return None
        block, lost = self._centred(held_out), self._weights[held_out]
        means = -(block @ lost) / (total * self.scales)
        moments = (self._sums - self._sums_of_products(block, lost)) / total
        if self.by_products:
            products = moments / np.outer(self.scales, self.scales) - np.outer(means, means)
            variances = products.diagonal().copy()
            if not self._intercept:
                shift = means + self.centres / self.scales
                products += np.outer(shift, shift)
        else:
            products, variances = None, moments / self.scales**2 - means**2
        # Where little of a variance is left, the subtraction has left mostly rounding.
        flat = np.flatnonzero(self.varies & (variances < 1e-4))
        if self._differ(flat, weights > 0).any():
            return None
        variances[flat] = variances[~self.varies] = 0
        size = len(weights) - len(held_out)
        return Training(size, weights / total, total, means, variances, products)

    def repeats(self, training: Training, costs: np.ndarray) -> np.ndarray:
        """Columns that, divided by their costs, are plus or minus an earlier one on these rows.

        Such columns have equal products with any vector, so two arbitrary ones are tried.
        """
        if training.products is not None:
            products = training.products @ _arbitrary(len(costs))
        else:
            probes = _arbitrary(len(training.weights))
            probes = probes - self._intercept * (training.weights @ probes)
            products = self.columns @ (training.weights[:, None] * probes)
        candidates = np.flatnonzero(costs)
        marks = np.abs(products[candidates]) / costs[candidates, None]
        order = marks[:, 0].argsort()
        marks, candidates = marks[order], candidates[order]
        differs = (np.abs(marks[1:] - marks[:-1]) > 1e-9 * marks[1:]).any(axis=1)
        if differs.all():
            return candidates[:0]
        firsts = np.minimum.reduceat(candidates, np.flatnonzero(np.append(True, differs)))
        return np.setdiff1d(candidates, firsts)


def _arbitrary(size: int) -> np.ndarray:
    values = np.sqrt(np.arange(2.0, 2 * size + 2).reshape(size, 2) * np.pi) * 1e4
    return values - np.rint(values)
