"""Paths for many folds or resamples, fitted side by side from data that was prepared once."""

from collections.abc import Callable

import numpy as np

from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.core.shortcuts import BootstrapShortcut, Shortcut
from formulacv.errors import DataError, FitError, FitWarning, warn
from formulacv.formula.frame import ModelFrame
from formulacv.models.glmnet.solver.problem import Path, PathProblem

_MOST_IN_A_BLOCK = 20
# Of a block's coefficients, and of the copies of the data that its threads hold.
_MOST_CELLS = 2**25


class _Paths:
    """Coefficients at the penalties `s`, for a block of paths."""

    def __init__(self, problem: PathProblem, s: np.ndarray) -> None:
        self._problem, self._s, self._width = problem, s, problem.x.shape[1] + 1
        fitting = _MOST_CELLS // (self._width * max(len(s), len(problem.y)))
        self.block_size = min(max(fitting, 2), _MOST_IN_A_BLOCK)

    def _fit_each(
        self, path_of: Callable[[int, np.ndarray], Path | None], count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        coefficients = np.zeros((count, self._width, len(self._s)))
        exact = np.zeros(count, bool)

        def fit(k: int, maxit: np.ndarray) -> str | None:
            try:
                path = path_of(k, maxit)
            except (DataError, FitError):  # the refit will say what is wrong, and where
                return None
            if path is None:
                return None
            path.fill(coefficients[k], self._s)
            exact[k] = True
            return path.warning

        for warning in filter(None, self._problem.side_by_side(fit, count)):
            warn(warning, FitWarning)
        return coefficients, exact


class FoldPaths(_Paths, Shortcut):
    """`columns` counts those of the design, which may lack the intercept's."""

    name = "paths on shared data"

    def __init__(self, problem: PathProblem, s: np.ndarray, plan: Plan, columns: int) -> None:
        super().__init__(problem, s)
        self._plan, self._columns = plan, columns

    def fit(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        coefficients, exact = self._fit_each(
            lambda k, maxit: self._problem.path(self._plan.test(block[k]), maxit), len(block)
        )
        return coefficients[:, -self._columns :], exact


class ResamplePaths(_Paths, BootstrapShortcut[Model]):
    """A row that is drawn several times is fitted once, with that much more weight."""

    def __init__(
        self, problem: PathProblem, s: np.ndarray, frame: ModelFrame, clusters: np.ndarray | None
    ) -> None:
        super().__init__(problem, s)
        self._frame, self._clusters = frame, clusters

    def fit_counts(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def path_of(k: int, maxit: np.ndarray) -> Path | None:
            times = counts[k] if self._clusters is None else counts[k][self._clusters]
            rows = np.flatnonzero(times)
            if not self._frame.keeps_levels(rows):
                return None
            return self._problem.on_rows(rows, times[rows]).path(maxit=maxit)

        coefficients, exact = self._fit_each(path_of, len(counts))
        return coefficients.reshape(len(counts), -1), exact
