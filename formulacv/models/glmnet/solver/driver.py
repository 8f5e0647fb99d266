"""The driver of the compiled loops, which walk down a sequence of penalties."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from formulacv.models.glmnet.solver.state import (
    CROSS_PRODUCTS,
    FINISHED,
    NEEDS_HESSIAN,
    NEEDS_ROOM,
    PAUSED,
    RULES,
    STATE,
    ByColumn,
    ByRow,
    Cholesky,
    Quadratic,
    Track,
)

Arrays = TypeVar("Arrays", Quadratic, Cholesky)

PROHIBITIVE = 1e30  # a lasso penalty that leaves only the unpenalised columns
_FIRST_ROOM = 160
_NO_ROWS = ByRow(np.zeros((0, 0)), *np.zeros((9, 0)))


class Walk(NamedTuple):
    """Solutions on standardised data, a row of `beta` for each penalty reached."""

    columns: np.ndarray
    beta: np.ndarray
    deviance: np.ndarray
    outcome: int = FINISHED


class Solver:
    """The compiled loops and their state, so that each walk starts where the last one ended."""

    def __init__(self, rows: ByRow, columns: ByColumn, family: int, room: int) -> None:
        self.rows, self.columns = rows, columns
        self.quadratic, self.factor = Quadratic.empty(room), Cholesky.empty(room)
        self._states = np.zeros(1, STATE)
        self.state: Any = self._states[0]
        self.state["family"], self.state["earliest_end"] = family, np.iinfo(np.int64).max

    @classmethod
    def from_rows(cls, rows: ByRow, columns: ByColumn, family: int, start: np.ndarray) -> "Solver":
        """`start` is a first guess at the coefficients of the last columns, which are free."""
        total, free = len(columns.due), len(start)
        solver = cls(rows, columns, family, min(total, free + _FIRST_ROOM))
        q = solver.quadratic
        q.column[:free], q.lower[:free], q.upper[:free] = (
            range(total - free, total),
            -np.inf,
            np.inf,
        )
        q.beta[:free] = q.anchor[:free] = start
        solver.state["working"] = free
        return solver

    @classmethod
    def from_cross_products(cls, xx: np.ndarray, xy: np.ndarray, columns: ByColumn) -> "Solver":
        used = np.flatnonzero(columns.due == 0)
        solver = cls(_NO_ROWS, columns, CROSS_PRODUCTS, len(used))
        q = solver.quadratic
        q.hessian[:] = xx[used].take(used, axis=1)
        q.gradient[:] = q.exact[:] = xy[used]
        q.column[:], q.lower[:], q.upper[:] = used, columns.lower[used], columns.upper[used]
        solver.state["working"] = solver.state["known"] = len(used)
        return solver

    def copy_rules(self, other: "Solver") -> None:
        """Converge, and end the path, as `other` does."""
        for rule in RULES:
            self.state[rule] = other.state[rule]

    @property
    def used(self) -> np.ndarray:
        """The columns that a walk's coefficients belong to."""
        return self.quadratic.column[: self.state["working"]]

    def gradient(self) -> np.ndarray:
        """The loss's downhill gradient in every column, where the last walk ended."""
        if self.state["family"] != CROSS_PRODUCTS:
            return np.einsum("ij,j->i", self.rows.columns, self.rows.residual)
        gradient = np.zeros(len(self.columns.due))
        gradient[self.used] = self.quadratic.gradient
        return gradient

    def walk(self, l1: np.ndarray, l2: np.ndarray, most_columns: int | None = None) -> Walk:
        """Solve at each penalty, until the path ends, sticks, or needs over `most_columns`."""
        from formulacv.models.glmnet.solver.loops import follow_path

        state, count, room = self.state, len(l1), len(self.quadratic.beta)
        most_columns = most_columns or len(self.columns.due)
        track = Track(l1, l2, next_strides(l1 + l2), np.zeros((count, room)), np.zeros(count))
        state["point"], state["stop"] = 0, count
        while True:
            outcome = follow_path(
                self.rows, self.columns, self.quadratic, self.factor, track, self._states
            )
            if outcome == NEEDS_HESSIAN:
                self._complete_hessian()
            elif outcome == NEEDS_ROOM and room < most_columns:
                room = min(2 * room, most_columns)
                self.quadratic = _copied(self.quadratic, Quadratic.empty(room))
                self.factor = _copied(self.factor, Cholesky.empty(room))
                wider = np.pad(track.beta, [(0, 0), (0, room - track.beta.shape[1])])
                track = track._replace(beta=wider)
            elif outcome != PAUSED:
                reached = state["point"]
                beta = track.beta[:reached, : state["working"]]
                return Walk(self.used, beta, track.deviance[:reached], outcome)

    def _complete_hessian(self) -> None:
        known, working = self.state["known"], self.state["working"]
        weighted = self.rows.columns[self.used]
        weighted *= np.sqrt(self.rows.curvature)
        block = weighted[known:] @ weighted.T
        self.quadratic.hessian[known:working, :working] = block
        self.quadratic.hessian[:known, known:working] = block[:, :known].T
        self.state["known"] = working


def next_strides(penalties: np.ndarray) -> np.ndarray:
    """How far to extrapolate from each penalty to the next, as a share of the last move."""
    strides = -np.diff(np.log(penalties + 1e-300))
    shares = np.zeros(len(penalties))
    shares[1:-1] = np.minimum(strides[1:] / (strides[:-1] + 1e-300), 1.0)
    return shares


def _copied(old: Arrays, new: Arrays) -> Arrays:
    for source, target in zip(old, new):
        target[tuple(map(slice, source.shape))] = source
    return new
