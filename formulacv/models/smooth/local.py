"""Local regression on plain arrays, through scikit-misc's copy of Cleveland and Grosse's loess.

That fits at the corners of some cells and interpolates between them, so it has no answer beyond
the box that holds the data. There we fit at the point itself, as R's ``surface = "direct"`` does.
"""

from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from formulacv.errors import FitError, MissingExtraError

MOST_PREDICTORS = 4
# Exact leverages, and the interpolant's standard errors, cost the square of the rows.
MOST_ROWS_FOR_LEVERAGES = 20_000
_MOST_ROWS_FOR_ERRORS = 5000
_ROBUST_REFITS = 3  # R's four iterations count the first fit


class LocalOptions(NamedTuple):
    """The share of the rows in each local fit, its degree, and two options under R's names."""

    span: float
    degree: int
    family: str = "gaussian"
    surface: str = "interpolate"


class LocalStatistics(NamedTuple):
    enp: float
    s: float
    trace_hat: float
    df: float


def _library() -> Any:
    try:
        from skmisc.loess import loess
    except ImportError:
        raise MissingExtraError(
            "loess and lo() need scikit-misc. Install it with: pip install scikit-misc"
        ) from None
    return loess


@cache
def _scrambles_columns() -> bool:
    """Whether scikit-misc flattens a matrix by rows and then reads it by columns, as 0.5 does.

    A local fit reproduces a plane unless it does, so a release that mends this will also work.
    """
    x = np.column_stack([np.sin(np.arange(20)), np.cos(2 * np.arange(20))])
    engine = _library()(x, x.sum(axis=1), degree=1)
    engine.fit()
    return not np.allclose(engine.outputs.fitted_values, x.sum(axis=1))


def _as_read(x: np.ndarray) -> np.ndarray:
    """A copy of `x` that scikit-misc will read as `x`."""
    by_columns = x.shape[1] > 1 and _scrambles_columns()
    return x.flatten("F" if by_columns else "C").reshape(x.shape)


class LocalSurface:
    """A local regression of `y` on the columns of `x`, with distances on their own scale."""

    def __init__(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, local: LocalOptions):
        self._x, self._y, self._weights = x, y.copy(), weights.copy()  # which must be writable
        self._local, self._neighbours = local, int(len(x) * local.span + 1e-5)
        coefficients = _polynomials(self._x[:1], local.degree).shape[1]
        if self._neighbours <= coefficients:  # the farthest neighbour gets no weight
            raise FitError(
                f"a span of {local.span:g} leaves {self._neighbours} of {len(x)} points in each "
                f"local fit, too few for its {coefficients} coefficients. Raise the span."
            )
        self.fitted = np.array(self._quick.outputs.fitted_values)

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name not in ("_quick", "_thorough")}

    def _run(self, trace_hat: str, y: np.ndarray) -> Any:
        options = self._local._asdict() | {"normalize": False, "trace_hat": trace_hat}
        engine = _library()(
            _as_read(self._x), y, self._weights, iterations=_ROBUST_REFITS, **options
        )
        try:
            engine.fit()
        except ValueError as error:
            raise self._singular() from error
        return engine

    def _singular(self) -> FitError:
        return FitError(
            f"with a span of {self._local.span:g}, some neighbourhood has too few distinct values "
            f"for a polynomial of degree {self._local.degree}. Raise the span, lower the degree, "
            "or remove a collinear predictor."
        )

    @cached_property
    def _quick(self) -> Any:
        return self._run("approximate", self._y)

    @cached_property
    def _thorough(self) -> Any:
        return (
            self._run("exact", self._y) if len(self._x) <= MOST_ROWS_FOR_LEVERAGES else self._quick
        )

    @property
    def statistics(self) -> LocalStatistics:
        found = self._thorough.outputs
        df = found.one_delta**2 / (found.two_delta or np.nan)
        return LocalStatistics(found.enp, found.residual_scale, found.trace_hat, df)

    @property
    def leverages(self) -> np.ndarray:
        return np.array(self._thorough.outputs.diagonal)

    def _interpolated(self, points: np.ndarray) -> np.ndarray:
        """Which points scikit-misc answers for. Its own direct predictions ignore the weights."""
        inside = (points >= self._x.min(axis=0)) & (points <= self._x.max(axis=0))
        return inside.all(axis=1) & (self._local.surface == "interpolate")

    def at(self, points: np.ndarray) -> np.ndarray:
        values, known = np.empty(len(points)), self._interpolated(points)
        if known.any():
            values[known] = self._predicted(self._quick, points[known])
        values[~known] = [self._operator(point)[0] @ self._y for point in points[~known]]
        return values

    def standard_errors(self, points: np.ndarray) -> np.ndarray:
        distinct, positions = np.unique(points, axis=0, return_inverse=True)
        known = self._interpolated(distinct) & (len(self._x) <= _MOST_ROWS_FOR_ERRORS)
        noise = self.statistics.s**2 / np.where(self._weights > 0, self._weights, np.inf)
        variances = np.zeros(len(distinct))
        variances[~known] = [self._operator(each)[0] ** 2 @ noise for each in distinct[~known]]
        if known.any() and (self._weights == 1).all():
            variances[known] = self._predicted(self._thorough, distinct[known], errors=True) ** 2
        elif known.any():
            # scikit-misc's errors ignore the weights, so find what each row alone contributes.
            for row, variance in enumerate(noise):
                alone = self._run("approximate", 1.0 * (np.arange(len(noise)) == row))
                variances[known] += variance * self._predicted(alone, distinct[known]) ** 2
        return np.sqrt(variances)[positions.ravel()]

    def unit_leverages(self, points: np.ndarray) -> np.ndarray:
        """The leverage at each point, for each unit of a row's weight there."""
        return np.array([self._operator(point)[1] for point in points])

    def _predicted(self, engine: Any, points: np.ndarray, errors: bool = False) -> np.ndarray:
        try:
            found = engine.predict(_as_read(points), stderror=errors)
        except ValueError as error:
            raise self._singular() from error
        return np.array(found.stderr if errors else found.values)

    def _operator(self, point: np.ndarray) -> tuple[np.ndarray, float]:
        """What each response counts for in the fit at `point`, and the unit leverage there."""
        offsets = self._x - point
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        radius = np.partition(distances, self._neighbours - 1)[self._neighbours - 1]
        near, weights = np.flatnonzero(distances < radius), self._weights
        if self._local.family == "symmetric":
            weights = weights * self._quick.outputs.robust
        roots = np.sqrt(weights[near] * (1 - (distances[near] / radius) ** 3) ** 3)
        if not roots.any():
            raise self._singular()
        # The polynomial is centred on its own rows, so that a far point costs no digits.
        centre = self._x[near].mean(axis=0)
        design = _polynomials(self._x[near] - centre, self._local.degree) * roots[:, None]
        lengths = np.linalg.norm(design, axis=0) + 1e-300
        here = _polynomials((point - centre)[None], self._local.degree)[0]
        row, operator = (here / lengths) @ np.linalg.pinv(design / lengths, 1e-12), 0.0 * weights
        operator[near] = row * roots
        return operator, row @ row


def _polynomials(x: np.ndarray, degree: int) -> np.ndarray:
    first, second = np.triu_indices(x.shape[1])
    parts = [np.ones((len(x), 1)), x, x[:, first] * x[:, second]]
    return np.hstack(parts[: degree + 1])
