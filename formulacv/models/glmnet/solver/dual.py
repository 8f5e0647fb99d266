"""The elastic net where non-zero coefficients far outnumber rows, by Newton's method on the dual.

With some ridge penalty, each coefficient is a soft-thresholded function of the residuals. So the
unknown is the linear predictor, which must equal the one that those coefficients give, and each
step solves a system with one equation a row, however many columns there are.
"""

from typing import NamedTuple

import numpy as np

from formulacv.models.glmnet.solver.driver import Solver, Walk, next_strides
from formulacv.models.glmnet.solver.state import BINOMIAL, FINISHED, GAUSSIAN, STUCK, path_ends

_MOST_STEPS = 100


class _Point(NamedTuple):
    """What follows from a linear predictor."""

    eta: np.ndarray
    residual: np.ndarray
    curvature: np.ndarray
    loss: float
    beta: np.ndarray
    value: float  # the dual objective, but for the unpenalised columns' part


class _Dual:
    """The rows that have weight, and the candidate columns: those at or near the threshold."""

    def __init__(self, solver: Solver, free: np.ndarray) -> None:
        rows, self.columns, self.family = solver.rows, solver.columns, solver.state["family"]
        kept = self.kept = rows.weights > 0
        self.x, self.free = rows.columns, rows.columns[free][:, kept]
        self.y, self.weights, self.offset = rows.y[kept], rows.weights[kept], rows.offset[kept]
        self.per_penalty = 1 / np.where(self.columns.l1 > 0, self.columns.l1, np.inf)
        n = len(self.y)
        # Newton's equations: one for each row, then one for each unpenalised column.
        self.system, self.diagonal = np.zeros((n + len(free),) * 2), np.diag_indices(n)
        self.system[:n, n:] = -self.free.T

    def entry_penalties(self, residual: np.ndarray) -> np.ndarray:
        """For each column, the lasso penalty below which it would not be zero."""
        every_row = np.zeros(len(self.kept))
        every_row[self.kept] = residual
        return np.abs(self.x @ every_row) * self.per_penalty

    def choose(self, chosen: np.ndarray) -> None:
        self.chosen, columns = chosen, self.columns
        self.candidates = self.x[chosen].compress(self.kept, axis=1)
        self.l1, self.l2 = columns.l1[chosen], columns.l2[chosen]
        self.lower, self.upper = columns.lower[chosen], columns.upper[chosen]
        self.moving = np.zeros(len(self.l1), bool)
        self.kernel = np.zeros((len(self.y), len(self.y)))

    def point(self, eta: np.ndarray, l1: float, l2: float) -> _Point:
        if self.family == GAUSSIAN:
            mean, spread, losses = eta, 1.0, (self.y - eta) ** 2 / 2
        elif self.family == BINOMIAL:
            cumulant = np.logaddexp(0, eta)
            mean = np.exp(eta - cumulant)
            spread, losses = mean * (1 - mean), cumulant - self.y * eta
        else:
            mean = spread = np.exp(np.minimum(eta, 100))
            losses = mean - self.y * eta
        residual, loss = self.weights * (self.y - mean), self.weights @ losses
        gradient, ridge = self.candidates @ residual, l2 * self.l2
        pulled = np.copysign(np.maximum(np.abs(gradient) - l1 * self.l1, 0), gradient)
        beta = np.minimum(np.maximum(pulled / ridge, self.lower), self.upper)
        value = loss + residual @ (eta - self.offset) - beta @ (pulled - ridge * beta / 2)
        return _Point(eta, residual, self.weights * spread, loss, beta, value)

    def _update_kernel(self, beta: np.ndarray) -> None:
        moving = (beta != 0) & (beta > self.lower) & (beta < self.upper)
        changed = (moving != self.moving).nonzero()[0]
        block = self.candidates[changed]
        self.kernel += (block.T * ((2.0 * moving[changed] - 1) / self.l2[changed])) @ block
        self.moving = moving

    def solve(self, eta: np.ndarray, l1: float, l2: float) -> tuple[_Point, np.ndarray] | None:
        """The solution on the candidates and the unpenalised coefficients, or None if stuck."""
        point, n, unpenalised = self.point(eta, l1, l2), len(eta), None
        free, system = self.free, self.system
        for _ in range(_MOST_STEPS):
            gap = self.offset + point.beta @ self.candidates - point.eta
            balance = free @ point.residual
            if unpenalised is not None:
                unmet = np.concatenate([gap + unpenalised @ free, balance])
                if np.abs(unmet).max() < 1e-8:
                    return point, unpenalised
            self._update_kernel(point.beta)
            np.multiply(self.kernel, point.curvature / l2, out=system[:n, :n])
            system[self.diagonal] += 1
            system[n:, :n] = free * point.curvature
            solved = np.linalg.solve(system, np.concatenate([gap, balance]))
            step, unpenalised = solved[:n], solved[n:]
            if np.abs(step).max() < 1e-12:
                return point, unpenalised
            shift = unpenalised @ free
            floor = point.value - point.residual @ shift - 1e-13 * (1 + abs(point.loss))
            for halvings in range(40):
                trial = self.point(point.eta + step / 2**halvings, l1, l2)
                if trial.value - trial.residual @ shift >= floor:
                    break
            point = trial
        return None


def finish_in_the_dual(solver: Solver, begun: Walk, l1: np.ndarray, l2: np.ndarray) -> Walk:
    """Complete a walk that the solver began and gave up for want of room."""
    start, count = len(begun.beta), len(l1)
    current = solver.quadratic.beta[: len(begun.columns)]
    free = begun.columns[(solver.columns.l2[begun.columns] == 0) & (current != 0)]
    dual = _Dual(solver, free)
    beta, deviance = np.zeros((count, len(dual.x))), np.zeros(count)
    beta[:start, begun.columns], deviance[:start] = begun.beta, begun.deviance
    eta = guess = dual.offset + (current @ dual.x[begun.columns])[dual.kept]
    entry_penalties = dual.entry_penalties(solver.rows.residual[dual.kept])
    strides, outcome, reached = next_strides(l1 + l2), FINISHED, start
    dual.choose(entry_penalties > 0.8 * l1[start])
    for at in range(start, count):
        if ((entry_penalties > 0.92 * l1[at]) & ~dual.chosen).any():
            dual.choose(entry_penalties > 0.8 * l1[at])
        while solution := dual.solve(guess, l1[at], l2[at]):
            guess, entry_penalties = solution[0].eta, dual.entry_penalties(solution[0].residual)
            if not ((entry_penalties > l1[at]) & ~dual.chosen).any():
                break
            dual.choose(dual.chosen | (entry_penalties > 0.8 * l1[at]))
        if solution is None:
            outcome = STUCK
            break
        point, beta[at, free] = solution
        beta[at, dual.chosen], deviance[at] = point.beta, 2 * point.loss
        eta, guess, reached = point.eta, point.eta + strides[at] * (point.eta - eta), at + 1
        if path_ends(solver.state, at, deviance, np.count_nonzero(beta[at])):
            break
    used = np.flatnonzero(beta.any(axis=0))
    return Walk(used, beta[:reached, used], deviance[:reached], outcome)
