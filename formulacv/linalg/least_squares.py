"""Least squares through a triangular factor, with R's left-to-right rule for rank."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

LM_TOLERANCE = 1e-7
GLM_TOLERANCE = 1e-11

_CELLS_IN_CACHE = 2**16
_PANEL = 128
_WORTH_CROSS_PRODUCTS = 200_000  # rows times columns squared
# Cross-products square the condition number, so this keeps eleven digits.
_SAFE_CONDITION = 300.0
# Refine where a column has less than this share of its own; sooner where that costs little.
_WORTH_REFINING, _WORTH_REFINING_WHEN_SMALL, _SMALL = 1e-3, 1e-2, 1000


def row_blocks(n: int, width: int) -> list[slice]:
    """Runs of rows that fit in cache."""
    step = max(_CELLS_IN_CACHE // max(width, 1), 8 * width)
    if 0 < n <= step:
        return [slice(0, n)]
    return [slice(start, start + step) for start in range(0, n, step)]


@dataclass(frozen=True)
class Solution:
    """A least-squares fit.

    Attributes
    ----------
    coefficients
        One for each column, with 0 for an aliased one.
    kept
        The columns that are not aliased.
    triangle
        The triangular factor of those columns, weighted.
    effects
        The response in the same basis; its squares are the sequential sums of squares.
    independence
        For each column, the share of its length that the earlier ones do not explain.
    dependencies
        The aliased columns, as combinations of the kept ones.
    """

    coefficients: np.ndarray
    kept: np.ndarray
    triangle: np.ndarray
    effects: np.ndarray
    independence: np.ndarray
    dependencies: np.ndarray | None

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def aliased(self) -> np.ndarray:
        return np.delete(np.arange(len(self.coefficients)), self.kept)

    @property
    def params(self) -> np.ndarray:
        """The coefficients, with NaN for an aliased column."""
        params = self.coefficients.copy()
        if self.dependencies is not None:
            params[self.aliased] = np.nan
        return params

    def unidentified(self) -> np.ndarray:
        """The aliased columns, and those whose meaning depends on which column was dropped."""
        lost = np.zeros(len(self.coefficients), dtype=bool)
        if self.dependencies is not None:
            shares = np.abs(self.dependencies) * np.linalg.norm(self.triangle, axis=0)[:, None]
            lost[self.kept] = (shares > 1e-7 * shares.max(axis=0, initial=0)).any(axis=1)
            lost[self.aliased] = True
        return lost

    @cached_property
    def whitener(self) -> np.ndarray:
        """W such that X W is orthonormal under the weights; W W' is the unscaled covariance."""
        inverse = np.linalg.inv(self.triangle)
        if self.dependencies is None:
            return inverse
        whitener = np.zeros((len(self.coefficients), self.rank))
        whitener[self.kept] = inverse
        return whitener

    def unscaled_variances(self, x: np.ndarray) -> np.ndarray:
        """x (X'WX)^-1 x' for each row: times its weight, a training row's leverage."""
        blocks = (x[rows] @ self.whitener for rows in row_blocks(*x.shape))
        return np.concatenate([np.empty(0), *(np.einsum("ij,ij->i", q, q) for q in blocks)])

    def inestimable(self, x: np.ndarray) -> np.ndarray:
        """Which rows have a prediction that depends on which collinear column was dropped."""
        if self.dependencies is None:
            return np.zeros(len(x), dtype=bool)
        kept, aliased = x[:, self.kept], x[:, self.aliased]
        size = np.abs(aliased) + np.abs(kept).max(initial=0, axis=1, keepdims=True) * 1e-4
        size += np.abs(kept) @ np.abs(self.dependencies)
        return (np.abs(aliased - kept @ self.dependencies) > 1e-6 * size).any(axis=1)


def joined(
    x: np.ndarray, y: np.ndarray, roots: np.ndarray | None, rows: slice | np.ndarray
) -> np.ndarray:
    """Some rows of [x, y], times the roots of their weights."""
    block = np.concatenate([x[rows], y[rows, None]], axis=1)
    if roots is not None:
        block *= roots[rows, None]
    return block


@cache
def _upper(size: int) -> np.ndarray:
    return np.triu(np.ones((size, size)))


def _householder(block: np.ndarray) -> np.ndarray:
    if not block.shape[1] <= min(len(block), 32):
        return np.asarray(np.linalg.qr(block, mode="r"))
    # For a small matrix, numpy's own trimming takes as long as the factoring.
    size = block.shape[1]
    return np.linalg.qr(block, mode="raw")[0].T[:size] * _upper(size)


def triangular_factor(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """R such that R'R is the weighted cross-product of [x, y]."""
    n, width = len(x), x.shape[1] + 1
    roots = None if weights is None else np.sqrt(weights)
    blocks = row_blocks(n, width)
    if n > width and n * width**2 > _WORTH_CROSS_PRODUCTS:
        gram = sum(block.T @ block for block in (joined(x, y, roots, rows) for rows in blocks))
        if (factor := _safe_cholesky(np.asarray(gram))) is not None:
            return factor
    factors = [_householder(joined(x, y, roots, rows)) for rows in blocks]
    return factors[0] if len(factors) == 1 else _householder(np.concatenate(factors))


def _safe_cholesky(gram: np.ndarray) -> np.ndarray | None:
    try:
        factor = np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return None
    # The largest variance inflation factor stands in for the squared condition number.
    inverse = np.linalg.inv(factor)
    inflation = np.einsum("ij,ij->i", inverse, inverse) * gram.diagonal()
    return factor if inflation.max() < _SAFE_CONDITION**2 else None


def solve(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, tolerance: float = LM_TOLERANCE
) -> Solution:
    """Weighted least squares. Of two collinear columns, the later is dropped."""
    factor, p = triangular_factor(x, y, weights), x.shape[1]
    lengths = np.sqrt(np.add.reduce(factor * factor, initial=1e-300)[:p])
    independence = np.abs(factor.diagonal()[:p]) / lengths[: len(factor)]
    if len(factor) >= p and min(independence.tolist(), default=1) >= tolerance:
        triangle, effects = factor[:p, :p], factor[:p, p]
        coefficients = np.linalg.solve(triangle, effects)
        return Solution(coefficients, np.arange(p), triangle, effects, independence, None)
    kept, independence = _skip_dependent_columns(factor, lengths, tolerance)
    rank = len(kept)
    triangle = np.triu(factor[:rank, kept])
    solved = np.linalg.solve(triangle, np.delete(factor[:rank], kept, axis=1))
    coefficients = np.zeros(p)
    coefficients[kept] = solved[:, -1]
    return Solution(coefficients, kept, triangle, factor[:rank, p], independence, solved[:, :-1])


def _skip_dependent_columns(
    factor: np.ndarray, lengths: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Make `factor` triangular again, in place, over just its independent columns."""
    kept: list[int] = []
    independence = np.zeros(len(lengths))
    # Reflections gather in a rotation, which reaches each panel of columns in one product.
    rotation = np.eye(len(factor))
    for start in range(0, factor.shape[1], _PANEL):
        panel = factor[:, start : start + _PANEL]
        panel[:] = rotation @ panel
        for place, length in enumerate(lengths[start : start + _PANEL]):
            rows = slice(len(kept), start + place + 1)
            rest = panel[rows, place].copy()
            size = np.sqrt(rest @ rest)
            independence[start + place] = size / length
            if size < tolerance * length:
                continue
            if len(rest) > 1:
                rest[0] += np.copysign(size, rest[0])
                rest *= np.sqrt(2 / (rest @ rest))
                for part in (panel[rows, place:], rotation[rows]):
                    part -= np.outer(rest, rest @ part)
            kept.append(start + place)
    return np.array(kept, dtype=np.intp), independence


def refined(
    solution: Solution, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """The coefficients, polished in extended precision if the columns are nearly collinear."""
    coefficients = solution.coefficients
    threshold = _WORTH_REFINING_WHEN_SMALL if x.size < _SMALL else _WORTH_REFINING
    if (
        solution.rank in (0, len(x))
        or min(solution.independence[solution.kept].tolist()) > threshold
    ):
        return coefficients
    gradient = np.zeros(len(coefficients), dtype=np.longdouble)
    for rows in row_blocks(*x.shape):
        block = x[rows].astype(np.longdouble)
        residuals = y[rows] - block @ coefficients
        gradient += (residuals if weights is None else residuals * weights[rows]) @ block
    return coefficients + solution.whitener @ (gradient @ solution.whitener).astype(float)
