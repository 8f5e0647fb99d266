"""Ridge, lasso and elastic-net paths on glmnet's penalty scale.

The objective is deviance / (2 * total weight) + lambda * sum(factor * (alpha * |b| +
(1 - alpha) * b^2 / 2)), for b on standardised columns; a gaussian response is standardised too.
Standardising a column only rescales its penalty, so the descent works in the data's own units.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from formulacv.errors import DataError, FitError, FitWarning, warn
from formulacv.linalg.threads import on_threads, threads_for
from formulacv.models.glmnet.solver.data import CrossProducts, Moments, by_column
from formulacv.models.glmnet.solver.state import (
    ENTERED,
    EXCLUDED,
    FAMILIES,
    LEAST_PROBABILITY,
    NOT_CONVERGED,
    TOO_MANY_ENTERED,
    WAITING,
    ByColumn,
    ByRow,
    Products,
    Rules,
    Track,
    aligned,
)

Outcome = TypeVar("Outcome")

_WORTH_THREADS = 10**9  # cells times maxit; a lone fit needs ten times that
_FEWEST_SCREENED = 500  # with fewer columns, R's gaussian fit visits them all
_MOST_CROSS_PRODUCTS = 2000  # columns
_COLUMNS_A_PENALTY = 20  # with more, the cross-products cost more than the passes that they save
_LEAST_RATIO = 1e-6
_STALL = 1e-5
_LOOSE = 1e-5  # above this thresh, a long last step is no sign of separation
_SEPARATE = "predictors seem to separate the response, so that no finite estimates exist"
_NO_ROWS = np.zeros(0, np.intp)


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
    thresh: float = 1e-7
    maxit: int = 100_000


@dataclass(frozen=True, eq=False)
class Path:
    """Solutions at decreasing penalties. `beta` has a row each, for the `columns` ever used."""

    lambdas: np.ndarray
    intercepts: np.ndarray
    columns: np.ndarray
    beta: np.ndarray
    dev_ratio: np.ndarray
    null_deviance: float
    passes: int
    warning: str | None  # for the caller to give, since a path may be fitted on another thread

    def at(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Intercepts and `beta` at penalties `s`: linear between the path's, constant beyond."""
        last = len(self.lambdas) - 1
        place = np.interp(-s, -self.lambdas, np.arange(last + 1))
        left = place.astype(int)
        right, part = np.minimum(left + 1, last), place - left
        intercepts = self.intercepts[left] * (1 - part) + self.intercepts[right] * part
        return intercepts, self.beta[left] * (1 - part[:, None]) + self.beta[right] * part[:, None]

    def fill(self, zeros: np.ndarray, s: np.ndarray) -> np.ndarray:
        """Write in the intercept and each predictor's coefficient, a column for each penalty."""
        zeros[0], beta = self.at(s)
        zeros[self.columns + 1] = beta.T
        return zeros

    def link(self, x: np.ndarray, s: np.ndarray) -> np.ndarray:
        """The linear predictor without its offset, a column for each penalty in `s`."""
        intercepts, beta = self.at(s)
        return x[:, self.columns] @ beta.T + intercepts


class _Start(NamedTuple):
    """Training rows in one of the descent's two forms, with their null model."""

    products: Products | None
    rows: ByRow | None
    moments: Moments
    curvature: np.ndarray
    lengths: np.ndarray
    intercept: float
    null_loss: float
    least_loss: float = 0.0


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
        self._screens = not self._gaussian or p >= _FEWEST_SCREENED
        self._shared = None
        penalties = settings.nlambda if settings.lambdas is None else len(settings.lambdas)
        widest = min(n, _MOST_CROSS_PRODUCTS, _COLUMNS_A_PENALTY * penalties)
        if self._gaussian and (not self._screens or p <= widest):
            with threads_for(n, p):
                self._shared = CrossProducts(x, y - self.offset, self.weights)

    def on_rows(self, rows: np.ndarray, times: np.ndarray | float = 1.0) -> "PathProblem":
        """The problem of some rows, each of which counts so many `times`."""
        weights = self.weights[rows] * times
        return PathProblem(self.x[rows], self.y[rows], weights, self.offset[rows], self.settings)

    def side_by_side(self, fit: Callable[[int, np.ndarray], Outcome], count: int) -> list[Outcome]:
        """`fit(k, maxit)` for each k below `count`, where `maxit` is to be passed on to `path`.

        Fits that may be long get threads. Even a lone one does, since Ctrl-C cannot reach compiled
        code: the waiting thread takes it, and leaves the fits no more passes.
        """
        maxit = np.array([self.settings.maxit])
        if self.x.size * self.settings.maxit < _WORTH_THREADS * (10 if count == 1 else 1):
            return [fit(k, maxit) for k in range(count)]
        return on_threads(lambda k: fit(k, maxit), count, stop=lambda: maxit.fill(0))

    def whole_path(self) -> Path:
        """The path on all the rows, with its warning given."""
        (path,) = self.side_by_side(lambda _, maxit: self.path(_NO_ROWS, maxit), 1)
        if path.warning:
            warn(path.warning, FitWarning)
        return path

    def path(self, held_out: np.ndarray = _NO_ROWS, maxit: np.ndarray | None = None) -> Path:
        """The path fitted, and standardised, without the rows at the positions `held_out`."""
        weights = self.weights.copy()
        weights[held_out] = 0
        total = weights.sum()
        if total == 0:
            raise DataError("every training row has zero weight. Check weights=.")
        if self._shared is None:
            start = self._from_rows(weights / total)
        elif found := self._shared.without(held_out, weights, self.settings.intercept):
            start = self._from_products(*found)
        else:
            return self.on_rows(np.delete(np.arange(len(weights)), held_out)).path(maxit=maxit)
        maxit = np.array([self.settings.maxit]) if maxit is None else maxit
        return self._fit(start, len(weights) - len(held_out), total, maxit)

    def _from_products(self, moments: Moments, gram: np.ndarray) -> _Start:
        centred, p = self.settings.intercept, self.x.shape[1]
        null_loss = moments.variances[p] + (0 if centred else moments.means[p] ** 2)
        # The response is the last variable, so its row is the gradient at zero.
        products, curvature = Products(gram, gram[p]), gram.diagonal().copy()
        intercept = moments.means[p] if centred else 0.0
        return _Start(products, None, moments, curvature, curvature, intercept, null_loss)

    def _from_rows(self, shares: np.ndarray) -> _Start:
        used, centred = np.flatnonzero(shares), self.settings.intercept
        y, shares, offset = self.y[used], shares[used], self.offset[used]
        moments, x, lengths = by_column(self.x, used, shares, centred)
        vectors = aligned(len(ByRow._fields) - 1, len(used))
        vectors[:] = 0
        vectors[:3, : len(used)] = y, shares, offset
        rows, curvature = ByRow(x, *vectors), moments.variances.copy()
        if not self._gaussian:
            null = _null_model(self.settings.family, y, shares, offset, centred)
            return _Start(None, rows, moments, curvature, lengths, *null)
        y = y - offset
        intercept = y[0] + shares @ (y - y[0]) if centred else 0.0
        rows.working_weights[:], rows.residual[: len(used)] = rows.weights, shares * (y - intercept)
        curvature += 0 if centred else moments.means**2
        null_loss = shares @ (y - intercept) ** 2
        return _Start(None, rows, moments, curvature, lengths, intercept, null_loss)

    def _columns(self, start: _Start) -> ByColumn:
        settings, p, variances = self.settings, self.x.shape[1], start.moments.variances[:-1]
        usable = (variances > 0) & (settings.factors < np.inf)
        if not np.count_nonzero(usable):
            raise DataError("every predictor is constant or excluded. Add one that varies.")
        l1, l2, lower, upper, slope, beta, earlier = np.zeros((7, p + 1))
        l1[:p] = l2[:p] = np.where(usable, settings.factors, 0.0)
        if settings.standardize:
            l1[:p] *= np.sqrt(variances)
            l2[:p] *= variances
        lower[:p], lower[p], upper[:p], upper[p] = settings.lower, -np.inf, settings.upper, np.inf
        beta[p] = start.intercept
        status, candidates, entered = np.empty((3, p + 1), np.uintp)
        status[:p] = np.where(usable, WAITING, EXCLUDED)
        # A gaussian intercept is settled by centring.
        status[p] = ENTERED if settings.intercept and not self._gaussian else EXCLUDED
        room = p if settings.dfmax is None else min(2 * settings.dfmax + 20, p)
        sizes = start.curvature, start.lengths
        return ByColumn(
            l1, l2, lower, upper, *sizes, slope, beta, earlier, status, candidates, entered[:room]
        )

    def _rules(self, start: _Start, size: int) -> Rules:
        settings, p, step = self.settings, self.x.shape[1], 0.0
        if not start.null_loss > 0:
            raise DataError(
                "the response is constant, so there is nothing to explain. Check the response, "
                "and that no class is so rare that one fold can hold all of it."
            )
        if settings.lambdas is None:
            ratio = max(settings.min_ratio or (0.01 if size < p else 1e-4), _LEAST_RATIO)
            step = ratio ** (1 / max(settings.nlambda - 1, 1))
        null_loss = float(start.null_loss)
        return Rules(
            family=FAMILIES[settings.family],
            alpha=float(settings.alpha),
            ridge_scale=null_loss**-0.5 if self._gaussian else 1.0,
            screens=self._screens,
            tolerance=settings.thresh * null_loss,
            null_loss=null_loss,
            least_loss=float(start.least_loss),
            step=step,
            # A limit of zero can hold a path still for a while.
            stall=_STALL if np.count_nonzero([settings.lower, settings.upper]) == 2 * p else 0.0,
            most_nonzero=p if settings.dfmax is None else settings.dfmax,
        )

    def _fit(self, start: _Start, size: int, total_weight: float, maxit: np.ndarray) -> Path:
        from formulacv.models.glmnet.solver.descent import follow_path

        settings, columns, rules = self.settings, self._columns(start), self._rules(start, size)
        lambdas = np.zeros(settings.nlambda) if rules.step else np.array(settings.lambdas, float)
        count = len(lambdas)
        room = np.zeros((count, len(columns.entered) + 1))
        track = Track(lambdas, room, np.zeros(count), np.zeros(count, bool))
        outcome, solved, entered, passes = follow_path(
            start.products, start.rows, columns, rules, track, maxit
        )
        warning = self._trouble(outcome, solved, columns, track)
        used = columns.entered[:entered].astype(np.intp)
        order = used.argsort()
        used, beta = used[order], track.beta[:solved].take(order + 1, axis=1)
        intercepts = track.beta[:solved, 0].copy()
        if settings.intercept:
            intercepts -= beta @ start.moments.means[used]
        null_deviance = float(rules.null_loss * total_weight * (1 if self._gaussian else 2))
        explained = np.maximum(track.explained[:solved], 0.0)
        return Path(
            lambdas[:solved], intercepts, used, beta, explained, null_deviance, passes, warning
        )

    def _trouble(self, outcome: int, solved: int, columns: ByColumn, track: Track) -> str | None:
        """Raise if there is no path, and else say what is amiss with it."""
        settings, cause = self.settings, None
        if outcome == NOT_CONVERGED:
            cause = f"did not converge within maxit={settings.maxit} passes", "Raise maxit"
        elif outcome == TOO_MANY_ENTERED:
            cause = f"used over {len(columns.entered)} predictors, 2 * dfmax + 20", "Raise dfmax"
        if cause and not solved:
            raise FitError(f"the fit {cause[0]}. {cause[1]}, or use a larger lambda_.")
        if settings.lambdas is None and (track.lambdas[0] == 0 or track.explained[0] > 1 - 1e-12):
            raise FitError(
                "no penalised predictor is related to what is left of the response, so there is "
                "no default path. Check for unpenalised predictors that fit it exactly, or give "
                "lambda_."
            )
        if cause:
            return f"the fit {cause[0]}, so the smallest penalties are left out. {cause[1]}."
        if settings.thresh > _LOOSE:
            return None
        if track.runs_off[0] and not settings.factors.all():
            return f"unpenalised {_SEPARATE}. Raise their penalty_factor."
        if track.runs_off[solved - 1] and track.lambdas[solved - 1] == 0:
            return f"at lambda_=0, {_SEPARATE}. Use a positive penalty."
        return None


def _null_model(
    family: str, y: np.ndarray, shares: np.ndarray, offset: np.ndarray, has_intercept: bool
) -> tuple[float, float, float]:
    """The null model's intercept, how far its loss exceeds a perfect fit's, and the latter."""
    mean, intercept, constant = shares @ y, 0.0, y.min() == y.max()
    logs = y * np.log(y + (y == 0))
    if family == "poisson":
        if mean == 0 or constant and has_intercept and offset.min() == offset.max():
            return 0.0, 0.0, 0.0
        if has_intercept:
            intercept = np.log(mean / (shares @ np.exp(offset - offset.max()))) - offset.max()
        eta, least = offset + intercept, shares @ (y - logs)
        return intercept, shares @ (np.exp(eta) - y * eta) - least, least
    if constant or min(mean, 1 - mean) <= LEAST_PROBABILITY:
        return 0.0, 0.0, 0.0
    if has_intercept:
        intercept = np.log(mean / (1 - mean))
        if offset.any():
            intercept = _logistic_intercept(mean, shares, offset)
    eta, least = offset + intercept, -shares @ (logs + (1 - y) * np.log(1 - y + (y == 1)))
    return intercept, shares @ (np.logaddexp(0, eta) - y * eta) - least, least


def _logistic_intercept(mean: float, shares: np.ndarray, offset: np.ndarray) -> float:
    """The intercept at which, beside an offset, the probabilities average `mean`."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    low, high = logit(mean) - offset.max() - 1, logit(mean) - offset.min() + 1
    return brentq(lambda guess: shares @ expit(offset + guess) - mean, low, high, xtol=1e-15)
