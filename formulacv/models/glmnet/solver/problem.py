"""Ridge, lasso and elastic-net paths on glmnet's penalty scale.

The objective is deviance / (2 * total weight) + lambda * sum(factor * (alpha * |b| +
(1 - alpha) * b^2 / 2)), for b on standardised columns; a gaussian response is standardised too.

The data are prepared once. Leaving rows out gives them zero weight, and standardising on the
other rows only rescales each column's penalty, so a fold needs no copy of the data.
"""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from formulacv.errors import DataError, FitError, FitWarning, warn
from formulacv.models.glmnet.solver.data import Standardised, Training
from formulacv.models.glmnet.solver.driver import PROHIBITIVE, Solver
from formulacv.models.glmnet.solver.routes import quickest_walk
from formulacv.models.glmnet.solver.state import (
    BINOMIAL,
    GAUSSIAN,
    POISSON,
    STUCK,
    ByColumn,
    ByRow,
)

FAMILIES = {"gaussian": GAUSSIAN, "binomial": BINOMIAL, "poisson": POISSON}

_LEAST_ALPHA = 1e-3  # a ridge path starts where this alpha's would
_TIGHT = 1e-10  # a tolerance for where precision costs little
_STALL = 1e-5
_MOST_EXPLAINED = 0.999
_WIDEST_STRIDE = 0.7  # ratio of successive penalties on the way to one that was asked for
_MOST_CROSS_PRODUCTS = 3000  # columns
_SEPARATE = "predictors seem to separate the response, so that no finite estimates exist"


class Settings(NamedTuple):
    """What to fit. `factors`, `lower` and `upper` have a value for each column."""

    family: str
    alpha: float
    factors: np.ndarray  # infinite for a column that is left out
    lower: np.ndarray
    upper: np.ndarray
    lambdas: np.ndarray | None = None  # decreasing
    nlambda: int = 100
    min_ratio: float | None = None
    standardize: bool = True
    intercept: bool = True
    dfmax: int | None = None
    tolerance: float = 1e-7  # the last Newton step, on standardised columns


@dataclass(frozen=True, eq=False)
class Path:
    """Solutions at decreasing penalties. `beta` has a row each, for the `columns` ever used."""

    lambdas: np.ndarray
    intercepts: np.ndarray
    columns: np.ndarray
    beta: np.ndarray
    dev_ratio: np.ndarray
    null_deviance: float

    def at(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Intercepts and `beta` at penalties `s`: linear between the path's, constant beyond."""
        last = len(self.lambdas) - 1
        place = np.interp(-s, -self.lambdas, np.arange(last + 1))
        left = place.astype(int)
        right, part = np.minimum(left + 1, last), place - left
        intercepts = self.intercepts[left] * (1 - part) + self.intercepts[right] * part
        return intercepts, self.beta[left] * (1 - part[:, None]) + self.beta[right] * part[:, None]

    def link(self, x: np.ndarray, s: np.ndarray) -> np.ndarray:
        """The linear predictor without its offset, a column for each penalty in `s`."""
        intercepts, beta = self.at(s)
        return x[:, self.columns] @ beta.T + intercepts


class PathProblem:
    """Data prepared for paths, on all of its rows or with some left out."""

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        offset: np.ndarray | None,
        settings: Settings,
    ) -> None:
        n, p = x.shape
        self.x, self.y, self.settings = x, y, settings
        self.weights = np.ones(n) if weights is None else weights
        self.offset = np.zeros(n) if offset is None else offset
        self._gaussian = settings.family == "gaussian"
        by_products = self._gaussian and p <= min(max(n, 100), _MOST_CROSS_PRODUCTS)
        response = y - self.offset if self._gaussian else y
        self.data = Standardised(x, response, self.weights, settings.intercept, by_products)
        # The solver sees a response of size about one, so that its tolerances need no units.
        self._beta_unit = self.data.scales[-1] if self._gaussian else 1.0
        self._y_unit = self._beta_unit
        if settings.family == "poisson":
            self._y_unit = self.data.centres[-1] or 1.0

    def to_within(self, tolerance: float) -> "PathProblem":
        """The same problem, on the same prepared data, with another tolerance."""
        other = copy.copy(self)
        other.settings = self.settings._replace(tolerance=tolerance)
        return other

    def path(self, held_out: np.ndarray | None = None) -> Path:
        """The path fitted, and standardised, without the rows at the positions `held_out`."""
        held_out = np.zeros(0, int) if held_out is None else held_out
        with self.data.threads():
            training = self.data.without(held_out)
            if training is not None:
                return self._fit(training)
        parts = (self.x, self.y, self.weights, self.offset)
        x, y, weights, offset = (np.delete(part, held_out, axis=0) for part in parts)
        return PathProblem(x, y, weights, offset, self.settings).path()

    def _fit(self, training: Training) -> Path:
        settings = self.settings
        solver = self._solver(training, self._penalties(training))
        top, saturated = self._fit_null(solver), self._saturated(solver)
        null = float(solver.state["null_deviance"] - saturated)
        if settings.lambdas is None:
            lambdas = visited = self._default_lambdas(top, training.size)
            wanted = np.ones(len(lambdas), bool)
            self._end_early(solver, null, saturated)
        else:
            lambdas, direct = settings.lambdas, self.data.by_products and settings.alpha == 0
            start = 0.0 if direct else top / max(settings.alpha, 0.1)
            visited, wanted = _stepping_stones(lambdas, start)
        l1, l2 = np.outer([settings.alpha, 1 - settings.alpha], visited / self._y_unit)
        if self._gaussian:
            l2 /= np.sqrt(null)
        if settings.lambdas is None:
            (l1 if settings.alpha > 0 else l2)[0] = PROHIBITIVE

        used, beta, deviance, outcome = quickest_walk(solver, l1, l2)
        wanted = wanted[: len(beta)]
        beta, deviance, lambdas = beta[wanted], deviance[wanted], lambdas[: wanted.sum()]
        if outcome == STUCK:
            _report_stuck(len(lambdas))
        elif lambdas[-1] == 0 and self._separated(solver):
            warn(f"at lambda_=0, {_SEPARATE}. Use a positive penalty.", FitWarning)
        dev_ratio = np.maximum(1 - (deviance - saturated) / null, 0.0)
        null_deviance = float(null * self._y_unit * self._beta_unit * training.total_weight)
        return Path(lambdas, *self._original_units(training, used, beta), dev_ratio, null_deviance)

    def _default_lambdas(self, top: float, rows: int) -> np.ndarray:
        if top == 0:
            raise FitError(
                "no penalised predictor is related to what is left of the response, so there is "
                "no default path. Check for unpenalised predictors that fit it exactly, or give "
                "lambda_."
            )
        settings = self.settings
        ratio = settings.min_ratio or (0.01 if rows < self.x.shape[1] else 1e-4)
        steps = np.arange(settings.nlambda) / max(settings.nlambda - 1, 1)
        return top / max(settings.alpha, _LEAST_ALPHA) * ratio**steps

    def _penalties(self, training: Training) -> ByColumn:
        """Each column's penalties and limits. The response's place is taken by the intercept."""
        settings, scales = self.settings, self.data.scales[:-1]
        usable = (training.variances[:-1] > 0) & np.isfinite(settings.factors)
        if not usable.any():
            raise DataError("every predictor is constant or excluded. Add one that varies.")
        spread = np.sqrt(training.variances[:-1]) if settings.standardize else 1 / scales
        l1, l2, due = np.zeros((3, len(scales) + 1))
        l1[:-1] = np.where(usable, settings.factors, 0.0) * spread
        if settings.alpha == 1 and np.isinf(settings.lower).all() & np.isinf(settings.upper).all():
            # The lasso can share a coefficient among copies in any way, so the first takes it all.
            repeats = self.data.repeats(training, l1)
            l1[repeats], usable[repeats] = 0, False
        l2[:-1] = l1[:-1] * spread
        lower = np.append(settings.lower * scales / self._beta_unit, -np.inf)
        upper = np.append(settings.upper * scales / self._beta_unit, np.inf)
        due[:-1][~usable] = due[-1] = np.inf
        lengths = np.ones(len(due)) if self.data.by_products else self.data.lengths
        return ByColumn(
            l1, l2, lower, upper, lengths, due, np.zeros(len(due), np.int64), np.zeros(len(due))
        )

    def _solver(self, training: Training, columns: ByColumn) -> Solver:
        settings, data = self.settings, self.data
        if training.variances[-1] == 0 and not self._can_explain_a_constant(training):
            raise DataError(
                "the response is constant, so there is nothing to explain. Check the response, "
                "and that no class is so rare that one fold can hold all of it."
            )
        if training.products is None:
            solver = self._solver_from_rows(training.weights, columns)
        else:
            solver = Solver.from_cross_products(training.products, training.products[-1], columns)
            solver.state["null_deviance"] = training.products[-1, -1]
        # Least squares has no Newton steps to pay for, so more digits are cheap.
        tolerance = settings.tolerance / (10 if self._gaussian else 1)
        if not settings.intercept:
            # Along a column that is far from centred, a small step moves the gradient a long way.
            shift = np.max(np.abs(data.centres / data.scales), where=data.varies, initial=1.0)
            tolerance = max(tolerance / shift**2, _TIGHT)
        solver.state["tolerance"] = tolerance
        return solver

    def _can_explain_a_constant(self, training: Training) -> bool:
        row, intercept = training.weights.argmax(), self.settings.intercept
        if self._gaussian:
            return not intercept and self.y[row] != self.offset[row]
        exposed = not intercept or bool(np.ptp(self.offset))
        return self.settings.family == "poisson" and self.y[row] > 0 and exposed

    def _solver_from_rows(self, weights: np.ndarray, columns: ByColumn) -> Solver:
        family = FAMILIES[self.settings.family]
        y = self.data.scaled_response if self._gaussian else self.y / self._y_unit
        offset, mean = self.offset - np.log(self._y_unit), weights @ y
        if family == GAUSSIAN:
            offset, start, variance = np.zeros(len(y)), mean, 1.0
        elif family == BINOMIAL:
            start, variance = np.log(mean / (1 - mean)) - weights @ offset, mean * (1 - mean)
        else:
            top = offset[weights > 0].max()
            exposure = weights @ np.exp(np.minimum(offset - top, 0))
            start, variance = np.log(mean / exposure) - top, mean
        vectors = np.zeros((9, len(y)))
        vectors[:4] = y, weights, offset, weights * variance
        rows = ByRow(self.data.columns, *vectors)
        return Solver.from_rows(rows, columns, family, np.full(int(self.settings.intercept), start))

    def _saturated(self, solver: Solver) -> float:
        """What the solver's deviance would be for a perfect fit."""
        if self._gaussian:
            return 0.0
        y = solver.rows.y
        other = (1 - y) * np.log(1 - y + 1e-300) if self.settings.family == "binomial" else -y
        return -2 * float(solver.rows.weights @ (y * np.log(y + 1e-300) + other))

    def _fit_null(self, solver: Solver) -> float:
        """Fit the unpenalised columns; give the least lasso penalty that keeps out the others."""
        columns, state = solver.columns, solver.state
        penalised, unpenalised = columns.l1 > 0, (columns.due == 0) & (columns.l1 == 0)
        tolerance, state["tolerance"] = state["tolerance"], _TIGHT
        penalties = np.array([PROHIBITIVE]), np.zeros(1)
        if not self.data.by_products:
            columns.due[:] = np.inf
            state["null_deviance"] = solver.walk(*penalties).deviance.sum()
            columns.due[unpenalised] = 0
        gradient = solver.gradient()
        if unpenalised.any():
            if solver.walk(*penalties).outcome == STUCK or self._separated(solver):
                warn(f"unpenalised {_SEPARATE}. Raise their penalty_factor.", FitWarning)
            # Except on narrow gaussian data, glmnet starts a ridge path from before this fit.
            if self.settings.alpha > 0 or self._gaussian and self.x.shape[1] < 500:
                gradient = solver.gradient()
        columns.due[penalised], state["tolerance"] = 0, tolerance
        slopes = np.abs(gradient[penalised])
        if not (slopes > _TIGHT).any():
            return 0.0
        return float(self._y_unit * np.max(slopes / columns.l1[penalised]))

    def _separated(self, solver: Solver) -> bool:
        if self._gaussian:
            return False
        mean = solver.rows.mean[solver.rows.weights > 0]
        return bool(
            mean.min() < 1e-11 or self.settings.family == "binomial" and mean.max() > 1 - 1e-11
        )

    def _end_early(self, solver: Solver, null: float, saturated: float) -> None:
        """Have the path end as glmnet's does; each family judges a stall in its own way."""
        state, family = solver.state, self.settings.family
        state["earliest_end"], state["lag"] = 4, 4 if family == "poisson" else 1
        state["stall"] = _STALL * null * (family == "binomial")
        state["stall_share"] = _STALL * {"gaussian": 1, "binomial": 0, "poisson": 10}[family]
        if not (self.settings.lower.all() and self.settings.upper.all()):
            state["stall"] = -np.inf  # a limit of zero can hold a path still for a while
        state["good_enough"] = saturated + (1 - _MOST_EXPLAINED) * null
        most = self.x.shape[1] if self.settings.dfmax is None else self.settings.dfmax
        state["most_active"] = most + (self.settings.intercept and not self.data.by_products)

    def _original_units(
        self, training: Training, used: np.ndarray, beta: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Intercepts, and the columns in order with their coefficients, in the data's units."""
        p, settings, data, unit = self.x.shape[1], self.settings, self.data, self._beta_unit
        constant = beta[:, used == p].sum(axis=1) * unit
        order = np.argsort(used)[: np.count_nonzero(used < p)]
        used = used[order]
        beta = beta[:, order] * (unit / data.scales[used])
        beta = np.clip(beta, settings.lower[used], settings.upper[used], out=beta)
        if not settings.intercept:
            return constant, used, beta
        centres = data.centres + data.by_products * training.means * data.scales
        return constant + self._gaussian * centres[-1] - beta @ centres[used], used, beta


def _stepping_stones(lambdas: np.ndarray, top: float) -> tuple[np.ndarray, np.ndarray]:
    """`lambdas` with wide gaps below `top` filled in, and which of them were asked for."""
    visited, wanted, last = [], [], top
    for penalty in lambdas.tolist():
        while last * _WIDEST_STRIDE > max(penalty, 1e-7 * top):
            last *= _WIDEST_STRIDE
            visited.append(last)
            wanted.append(False)
        last = min(last, penalty)
        visited.append(penalty)
        wanted.append(True)
    return np.array(visited), np.array(wanted)


def _report_stuck(solved: int) -> None:
    if solved == 0:
        raise FitError("the fit did not converge. Use a larger lambda_.")
    warn("the fit did not converge at the smallest penalties, which are left out.", FitWarning)
