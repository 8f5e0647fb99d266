"""The law of Durbin and Watson's statistic when the errors are independent and normal.

The statistic is e'Ae / e'e, where e'Ae sums the squared differences of the residuals. So it lies
below d just when a sum of chi-squared variables is negative, each weighted by an eigenvalue of A,
in the space of the residuals, less d. `basis` is an orthonormal basis of the regressors.
"""

import math

import numpy as np

MOST_EXACT_ROWS = 5000
# The nodes of the trapezoid rule, whose error on this smooth integrand is that of rounding.
_STEP = 0.125
_NODES = np.arange(0, 36, _STEP)


def _times_a(columns: np.ndarray) -> np.ndarray:
    return -np.diff(np.diff(columns, axis=0), axis=0, prepend=0, append=0)


def normal_tails(statistic: float, basis: np.ndarray) -> tuple[float, float]:
    """The chances of a smaller and of a larger statistic, from its exact mean and variance."""
    n, df = len(basis), len(basis) - basis.shape[1]
    moved = _times_a(basis)
    inner = basis.T @ moved
    # The sums of the eigenvalues, and of their squares.
    total = 2 * (n - 1) - np.trace(inner)
    squares = 2 * (3 * n - 4) - 2 * np.vdot(moved, moved) + np.vdot(inner, inner)
    variance = 2 * (squares - total**2 / df) / (df * (df + 2))
    scaled = (statistic - total / df) / math.sqrt(2 * variance)
    return math.erfc(-scaled) / 2, math.erfc(scaled) / 2


def exact_tails(statistic: float, basis: np.ndarray) -> tuple[float, float]:
    """The chances of a smaller and of a larger statistic."""
    differences = np.diff(np.eye(len(basis)) - basis @ basis.T, axis=0)
    weights = np.linalg.eigvalsh(differences.T @ differences)[basis.shape[1] :] - statistic
    # The smaller tail is computed, so that it keeps its digits however small it is.
    if weights.sum() > 0:
        return (below := _chance_of_negative(weights)), 1 - below
    return 1 - (above := _chance_of_negative(-weights)), above


def _chance_of_negative(weights: np.ndarray) -> float:
    """Invert the moment generating function M, on the line through the least of M(s) / |s|."""
    if weights.min() >= 0:
        return 0.0
    pole = 1 / (2 * weights.min())
    trials = pole / (1 + np.exp(np.linspace(-8, 8, 65)))
    logs = -np.log1p(-2 * np.outer(trials, weights)).sum(axis=1) / 2 - np.log(-trials)
    start = trials[logs.argmin()]
    rates = np.append(-2 * weights / (1 - 2 * start * weights), [1 / start] * 2)
    # The nodes crowd where the integrand is large, and spread out along its slow tail.
    scale = 1 / np.linalg.norm(rates)
    parts = np.outer(scale * np.sinh(_NODES), rates)
    heights = np.exp(-np.log1p(parts**2).sum(axis=1) / 4) * np.cos(np.arctan(parts).sum(axis=1) / 2)
    integral = _STEP * scale * (heights @ np.cosh(_NODES) - 0.5)
    return float(np.exp(logs.min()) * integral / np.pi)
