"""Ridge, lasso and elastic-net paths on glmnet's penalty scale.

The objective is deviance / (2 * total weight) + lambda * sum(factor * (alpha * |b| +
(1 - alpha) * b^2 / 2)), for b on standardised columns; a gaussian response is standardised too.

The data are prepared once. Leaving rows out gives them zero weight, and standardising on the
other rows only rescales each column's penalty, so a fold needs no copy of the data.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from formulacv.engine.elastic_net_routes import quickest_walk
from formulacv.engine.elastic_net_solver import PROHIBITIVE, Solver
from formulacv.engine.elastic_net_state import BINOMIAL, GAUSSIAN, POISSON, STUCK, Columns, Rows
from formulacv.errors import DataError, FitError, FitWarning, warn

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
    tolerance: float = 1e-6  # the last Newton step, on standardised columns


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


class _Training(NamedTuple):
    """Some rows of a Problem, in its units."""

    count: int
    weights: np.ndarray  # sum to one, and are zero elsewhere
    total_weight: float
    means: np.ndarray  # of the columns and then the response, like `variances`
    variances: np.ndarray
    products: np.ndarray | None  # their covariances, or mean products without an intercept


class Problem:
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
        self._by_products = self._gaussian and p <= min(max(n, 100), _MOST_CROSS_PRODUCTS)
        self._response = y - self.offset if self._gaussian else y

        # One variable a row, the response last, laid out for the way it will be read.
        share = self.weights / self.weights.sum()
        self._centres = np.append(share @ x, share @ self._response)
        z = np.empty((p + 1, n), order="F" if self._by_products else "C")
        np.subtract(x.T, self._centres[:p, None], out=z[:p])
        z[p] = self._response - self._centres[p]
        if self._by_products:
            if weights is not None:
                z *= np.sqrt(weights)
            self._products = z @ z.T
            squares = self._products.diagonal() / self.weights.sum()
        else:
            self._squares = z * z
            squares = self._squares @ share
        self._varies = np.sqrt(squares) > 1e-12 * np.abs(self._centres)
        self._scales = np.where(self._varies, np.sqrt(squares), 1.0)
        self._z = z
        if not self._by_products:
            self._prepare_columns()

    def _prepare_columns(self) -> None:
        """The standardised columns and one of ones, for the solver that reads rows."""
        columns = self._z / self._scales[:, None]
        if not self.settings.intercept:
            columns += (self._centres / self._scales)[:, None]
        columns[-1] = 1.0
        self._columns = columns
        self._lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns)) + 1e-300

    def path(self, held_out: np.ndarray | None = None) -> Path:
        """The path fitted, and standardised, without the rows at the positions `held_out`."""
        training = self._training(held_out)
        if training is not None:
            return self._fit(training)
        kept = np.delete(np.arange(len(self.y)), held_out)  # type: ignore[arg-type]
        parts = (self.x, self.y, self.weights, self.offset)
        x, y, weights, offset = (part[kept] for part in parts)
        return Problem(x, y, weights, offset, self.settings).path()

    def _training(self, held_out: np.ndarray | None) -> _Training | None:
        """The moments of the remaining rows, or None if the shared data would lose digits."""
        out = np.zeros(0, int) if held_out is None else held_out
        weights = self.weights.copy()
        weights[out] = 0
        total = weights.sum()
        if total == 0:
            raise DataError("every training row has zero weight.")
        if total < 0.3 * self.weights.sum():
            return None
        weights /= total
        products = None
        if self._by_products:
            block = self._z[:, out]
            means = -(block @ np.sqrt(self.weights[out])) / total
            products = (self._products - block @ block.T) / total - np.outer(means, means)
            products /= np.outer(self._scales, self._scales)
            means, variances = means / self._scales, products.diagonal().copy()
            if not self.settings.intercept:
                shift = means + self._centres / self._scales
                products += np.outer(shift, shift)
        else:
            means = self._z @ weights / self._scales
            variances = self._squares @ weights / self._scales**2 - means**2
        flat = np.flatnonzero(self._varies & (variances < 1e-4))
        if len(flat):
            columns = self.x[:, flat[flat < len(means) - 1]]
            if flat[-1] == len(means) - 1:
                columns = np.column_stack([columns, self._response])
            if np.ptp(columns[weights > 0], axis=0).any():
                return None
            variances[flat] = 0
        variances[~self._varies] = 0
        return _Training(len(weights) - len(out), weights, total, means, variances, products)

    def _fit(self, training: _Training) -> Path:
        settings, scales = self.settings, self._scales
        columns = self._penalties(training)
        solver = self._solver(training, columns)
        unit = scales[-1] if self._gaussian else 1.0
        saturated = self._saturated(training)
        gradient = self._fit_null(solver, training)
        null = float(solver.state["null_deviance"] - saturated)
        pull = np.abs(gradient[:-1])
        penalised = (columns.l1[:-1] > 0) & self._usable(training)
        top = unit * np.max(pull[penalised] / columns.l1[:-1][penalised], initial=0.0)

        if settings.lambdas is None:
            if top < 1e-10 * unit * np.min(1 / columns.l1[:-1][penalised], initial=1.0):
                raise FitError(
                    "no penalised predictor is related to what is left of the response, so there"
                    " is no default path. Check for unpenalised predictors that fit it exactly,"
                    " or give lambda_."
                )
            ratio = settings.min_ratio or (0.01 if training.count < self.x.shape[1] else 1e-4)
            steps = np.arange(settings.nlambda) / max(settings.nlambda - 1, 1)
            lambdas = visited = top / max(settings.alpha, _LEAST_ALPHA) * ratio**steps
            wanted = np.ones(len(lambdas), bool)
            self._end_early(solver, null, saturated)
        else:
            lambdas = settings.lambdas
            direct = self._by_products and settings.alpha == 0
            visited, wanted = _stepping_stones(
                lambdas, 0.0 if direct else top / max(settings.alpha, 0.1)
            )
        l1, l2 = settings.alpha * visited / unit, (1 - settings.alpha) * visited / unit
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
        intercepts, used, beta = self._original_units(training, used, beta, unit)
        dev_ratio = np.maximum(1 - (deviance - saturated) / null, 0.0)
        null_deviance = null * unit**2 * training.total_weight
        return Path(lambdas, intercepts, used, beta, dev_ratio, null_deviance)

    def _usable(self, training: _Training) -> np.ndarray:
        return (training.variances[:-1] > 0) & np.isfinite(self.settings.factors)

    def _penalties(self, training: _Training) -> Columns:
        """Each column's penalties and limits. The response's place is taken by the intercept."""
        settings, scales, usable = self.settings, self._scales[:-1], self._usable(training)
        if not usable.any():
            raise DataError("every predictor is constant or excluded, so there is nothing to fit.")
        spread = np.sqrt(training.variances[:-1]) if settings.standardize else 1 / scales
        to_units = scales / (self._scales[-1] if self._gaussian else 1.0)
        l1, l2, due = np.zeros((3, len(scales) + 1))
        l1[:-1] = np.where(usable, settings.factors, 0.0) * spread
        l2[:-1] = l1[:-1] * spread
        lower = np.append(settings.lower * to_units, -np.inf)
        upper = np.append(settings.upper * to_units, np.inf)
        due[:-1][~usable] = due[-1] = np.inf
        lengths = due if self._by_products else self._lengths
        return Columns(l1, l2, lower, upper, lengths, due, np.zeros(len(due), np.int64))

    def _solver(self, training: _Training, columns: Columns) -> Solver:
        settings, weights = self.settings, training.weights
        mean = weights @ self._response
        explained = settings.intercept and (self._gaussian or not self.offset.any())
        if training.variances[-1] == 0 and (explained or settings.family == "binomial" or not mean):
            raise DataError("the response is constant, so there is nothing to explain.")
        if training.products is not None:
            solver = Solver.from_cross_products(training.products, training.products[-1], columns)
            solver.state["null_deviance"] = training.products[-1, -1]
        else:
            y, offset = self.y, self.offset
            if self._gaussian:
                y = (self._z[-1] if settings.intercept else self._response) / self._scales[-1]
                offset, start, variance = np.zeros(len(y)), weights @ y, 1.0
            elif settings.family == "binomial":
                start, variance = np.log(mean / (1 - mean)) - weights @ offset, mean * (1 - mean)
            else:
                top = offset.max()
                start, variance = np.log(mean / (weights @ np.exp(offset - top))) - top, mean
            vectors = np.zeros((9, len(y)))
            vectors[:4] = y, weights, offset, weights * variance
            rows, family = Rows(self._columns, *vectors), FAMILIES[settings.family]
            solver = Solver.from_rows(
                rows, columns, family, np.full(int(settings.intercept), start)
            )
        tolerance = _TIGHT if self._gaussian else settings.tolerance
        if not settings.intercept:
            # Along a column that is far from centred, a small step moves the gradient a long way.
            shift = np.max(np.abs(self._centres / self._scales), where=self._varies, initial=1.0)
            tolerance = max(tolerance / shift**2, _TIGHT)
        solver.state["tolerance"] = tolerance
        return solver

    def _saturated(self, training: _Training) -> float:
        """What the solver's deviance would be for a perfect fit."""
        if self._gaussian:
            return 0.0
        y = self.y
        other = (1 - y) * np.log(1 - y + 1e-300) if self.settings.family == "binomial" else -y
        return -2 * float(training.weights @ (y * np.log(y + 1e-300) + other))

    def _fit_null(self, solver: Solver, training: _Training) -> np.ndarray:
        """Note the null deviance and fit the unpenalised columns; give the gradient for lambda."""
        columns, state = solver.columns, solver.state
        waiting = columns.due == 0
        unpenalised = waiting & (columns.l1 == 0)
        tolerance, state["tolerance"] = state["tolerance"], _TIGHT
        penalties = np.array([PROHIBITIVE]), np.zeros(1)
        if not self._by_products:
            columns.due[waiting] = np.inf
            state["null_deviance"] = solver.walk(*penalties).deviance.sum()
            columns.due[unpenalised] = 0
        # Except where it works from cross-products, glmnet starts ridge from before this fit.
        early = self.settings.alpha == 0 and (not self._gaussian or self.x.shape[1] >= 500)
        gradient = solver.gradient() if early else None
        if unpenalised.any() and (
            solver.walk(*penalties).outcome == STUCK or self._separated(solver)
        ):
            warn(f"unpenalised {_SEPARATE}. Raise their penalty_factor.", FitWarning)
        columns.due[waiting & ~unpenalised] = 0
        state["tolerance"] = tolerance
        return solver.gradient() if gradient is None else gradient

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
        state["most_active"] = most + (self.settings.intercept and not self._by_products)

    def _original_units(
        self, training: _Training, used: np.ndarray, beta: np.ndarray, unit: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Intercepts, and the columns in order with their coefficients, in the data's units."""
        p, settings = self.x.shape[1], self.settings
        constant = beta[:, used == p].sum(axis=1) * unit
        order = np.argsort(used)[: np.count_nonzero(used < p)]
        used = used[order]
        beta = beta[:, order] * (unit / self._scales[used])
        beta = np.clip(beta, settings.lower[used], settings.upper[used], out=beta)
        if not settings.intercept:
            return constant, used, beta
        centres = self._centres + self._by_products * training.means * self._scales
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
