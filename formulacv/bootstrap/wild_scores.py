"""The wild bootstrap's t statistics without refitting (Roodman, MacKinnon, Nielsen and Webb 2019).

Take the test of one slope, with 40 states. The slope's distance from the null is a weighted sum of
the rows, ``z'u``, where u holds the residuals of the fit that obeys the null. A state's part of
that sum is its score. A replicate multiplies each state's residuals by a number v, so:

- its distance from the null is the sum of the 40 scores, each times its v;
- its own residuals are ``v * u`` less what the regressors explain of that, so its own scores are
  ``v * scores`` less a leak, which is linear in v. Their sum of squares is its variance.

Once the sums within states are known, a replicate therefore needs no rows.

Moving the null moves u along a line: ``u = residuals + t * direction``, where t is the data's own
statistic. Both parts are carried through, so one set of replicates tests every null, and the
nulls that it does not reject make the confidence interval.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from formulacv.bootstrap.resamples import block_size
from formulacv.errors import DataError
from formulacv.inference.least_squares_form import LeastSquaresForm
from formulacv.linalg.least_squares import solve

_TIE = 1e-8  # statistics as close as this differ only by rounding
_LEAST_SPREAD = 1e-7  # scores below this share of the residuals' size are rounding error
_MOST_CELLS = 2**23  # in one working array
_FEWEST_AT_ONCE = 16  # replicates, so that products with the design are worth making
# The statistics at which the search for a confidence limit starts.
_GRID = np.append(0, 2 ** np.arange(-2, 20, 0.125))

# From multipliers, as replicates x units, to the cross-products of each replicate's own scores.
_Products = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class ScoreSums:
    """Each replicate's distances from the null, and the cross-products of its scores.

    They have a term for each restriction; or, for a single one, for each part of its residuals.
    """

    distances: np.ndarray
    products: np.ndarray

    def ratios(self, t: float) -> np.ndarray:
        """For one restriction: the replicates' t statistics, where the data's is `t`."""
        distances, products = self.distances, self.products
        variances = products[0, 0] + t * (2 * products[0, 1] + t * products[1, 1])
        return (distances[0] + t * distances[1]) / np.sqrt(np.maximum(variances, 1e-200))

    def lengths(self) -> np.ndarray:
        """For several restrictions: the roots of the replicates' Wald statistics."""
        products, distances = self.products.T, self.distances.T[:, :, None]
        # The ridge gives a singular covariance a huge statistic, where solving would fail.
        ridge = 1e-14 * np.trace(self.products)[:, None, None] + 1e-200
        solved = np.linalg.solve(products + ridge * np.eye(len(self.distances)), distances)
        return np.sqrt(np.abs((distances * solved).sum(axis=(1, 2))))

    def last_accepted(self, sign: int, level: float) -> float:
        """The furthest t statistic of this sign that the test does not reject."""

        def is_accepted(t: float) -> bool:
            return share_as_extreme(self.ratios(sign * t), t) > 1 - level + 1e-12

        # The p-value need not fall steadily, so the search comes from outside.
        last = next((k for k in range(len(_GRID) - 1, 0, -1) if is_accepted(_GRID[k])), 0)
        if last == len(_GRID) - 1:
            return sign * np.inf
        inside, outside = _GRID[last : last + 2]
        for _ in range(32):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if is_accepted(middle) else (inside, middle)
        return sign * float(inside)


def share_as_extreme(replicates: np.ndarray, observed: float) -> float:
    """The share of the replicates that are at least as far from zero, ties included."""
    least = abs(observed) * (1 - _TIE) - _TIE
    return int(np.count_nonzero(np.abs(replicates) >= least)) / len(replicates)


class WildScores:
    """The test of ``restrictions @ coefficients = rhs``, which the estimates miss by `gaps`.

    The restrictions are recombined so that the data's scores have the identity as their
    cross-product. The data's Wald statistic is then the squared length of `observed`.

    Attributes
    ----------
    observed : numpy.ndarray
        For one restriction, the t statistic. It has no correction for a small sample, which would
        be the same in every replicate.
    errors : numpy.ndarray
        The standard error of each gap, also without that correction.
    """

    def __init__(
        self,
        form: LeastSquaresForm,
        clusters: np.ndarray | None,
        restrictions: np.ndarray,
        gaps: np.ndarray,
    ) -> None:
        self._project, self._clusters, residuals = form.project, clusters, form.residuals
        self.units = len(residuals) if clusters is None else int(clusters.max()) + 1
        whitener = solve(form.x, residuals, tolerance=0).whitener
        # Here every array has the data's rows along its last axis.
        self._basis = whitener.T @ form.x.T
        turn, sizes = np.linalg.qr((restrictions @ whitener).T)
        tested = (turn * np.sign(sizes.diagonal())).T @ self._basis
        sizes *= np.sign(sizes.diagonal())[:, None]
        if form.crossing is not None and form.crossing.size:  # they are orthogonal to x already
            others = solve(form.crossing, residuals).whitener.T @ form.crossing.T
            self._basis = np.concatenate([self._basis, others])
        scores = self._sums(tested * residuals)
        axes, spreads, _ = np.linalg.svd(scores, full_matrices=False)
        if len(spreads) < len(gaps) or spreads[-1] <= _LEAST_SPREAD * residuals.std():
            raise DataError(_no_variance(len(gaps), clusters is not None, self.units))
        standardize, shift = (axes / spreads) @ axes.T, np.linalg.solve(sizes.T, gaps)
        self.observed = standardize @ shift
        self.errors = np.linalg.norm(sizes.T @ scores, axis=1)
        self._z = standardize @ tested
        if len(gaps) == 1:
            self._u = np.array([residuals, spreads[0] * tested[0]])
        else:
            self._u = (residuals + shift @ tested)[None]
        self._scores = self._sums(self._z * self._u)

    def leverage_shares(self) -> np.ndarray:
        """Each unit's share of the information about the restrictions."""
        squares = self._sums(self._z**2).sum(axis=0)
        return squares / squares.sum()

    def replicates(self, blocks: Callable[[int], Iterable[np.ndarray]], R: int) -> ScoreSums:
        """The sums for `R` sets of multipliers, which `blocks(size)` gives so many at a time."""
        (products_of, width), terms = self._quickest(R), len(self._scores)
        distances, products, done = np.empty((terms, R)), np.empty((terms, terms, R)), 0
        # Equal multipliers only rescale the data. They must tie with it at every null, which
        # rounding would prevent far from the estimate.
        is_single = len(self.observed) == 1
        tie = ([0, 1], np.diag([1, 0])) if is_single else (self.observed, np.eye(terms))
        for v in blocks(_at_once(terms * width)):
            sums, here = (v @ self._scores.T, products_of(v)), slice(done, done + len(v))
            equal = np.flatnonzero(v.min(axis=1) == v.max(axis=1))
            sums[0][equal], sums[1][equal] = np.sign(v[equal, :1]) * tie[0], tie[1]
            distances[:, here], products[:, :, here], done = sums[0].T, sums[1].T, here.stop
        return ScoreSums(distances, products)

    def _quickest(self, R: int) -> tuple[_Products, int]:
        """The quickest of several equal ways, and how many units or rows it goes through."""
        units, (terms, n) = self.units, (len(self._scores), self._z.shape[1])
        if self._project is None and self._clusters is not None:
            return self._through_regressors(), units
        if self._project is None and len(self._z) == 1:
            return self._expanded(), units
        if self._clusters is None or units >= R or terms * units**2 > 4 * _MOST_CELLS:
            return lambda v: _squares(self._through_rows(v)), n
        # The scores are linear in the multipliers, so each cluster goes through the rows once.
        step = _at_once(terms * n)
        singly = (np.eye(min(step, units - k), units, k) for k in range(0, units, step))
        table = np.concatenate([self._through_rows(v) for v in singly]).reshape(units, -1)
        return lambda v: _squares((v @ table).reshape(len(v), terms, units)), units

    def _through_regressors(self) -> _Products:
        """The leak goes from each cluster to the coefficients, and from those to each cluster."""
        into, out_of = (
            np.array([self._sums(self._basis * row) for row in rows]) for rows in (self._u, self._z)
        )
        return lambda v: _squares(
            v[:, None] * self._scores - (v @ into.swapaxes(1, 2) @ out_of).swapaxes(0, 1)
        )

    def _expanded(self) -> _Products:
        """Without clusters, the square of ``v * scores - leak`` is quicker multiplied out."""
        scores, out_of = self._scores, self._basis * self._z
        table = np.concatenate([self._basis * row for row in (*self._u, *(scores * self._z))])
        own, gram = (scores[:, None] * scores).reshape(4, -1), out_of @ out_of.T

        def products(v: np.ndarray) -> np.ndarray:
            # The change in the coefficients, and the product of v * scores with the leak of each.
            moves, overlaps = np.split((v @ table.T).reshape(len(v), 4, -1), 2, axis=1)
            half = (moves @ gram / 2 - overlaps) @ moves.swapaxes(1, 2)
            return ((v * v) @ own.T).reshape(-1, 2, 2) + half + half.swapaxes(1, 2)

        return products

    def _through_rows(self, v: np.ndarray) -> np.ndarray:
        """The replicates' own scores, as replicates x terms x units."""
        by_row = v if self._clusters is None else v.take(self._clusters, axis=1)
        noise = (by_row[:, None] * self._u).reshape(-1, by_row.shape[1])
        if self._project is not None:
            noise -= self._project(noise.T).T
        noise -= noise @ self._basis.T @ self._basis
        return self._sums(noise.reshape(len(v), len(self._u), -1) * self._z)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """Sums within units, along the last axis."""
        if self._clusters is None:
            return values
        sums = [np.bincount(self._clusters, row) for row in values.reshape(-1, values.shape[-1])]
        return np.reshape(sums, (*values.shape[:-1], self.units))


def _squares(scores: np.ndarray) -> np.ndarray:
    return scores @ scores.swapaxes(1, 2)


def _at_once(cells: int) -> int:
    """How many replicates of so many cells make a block."""
    return max(block_size(cells), min(_FEWEST_AT_ONCE, block_size(cells, _MOST_CELLS)))


def _no_variance(restrictions: int, is_clustered: bool, units: int) -> str:
    if is_clustered and restrictions >= units:
        return (
            f"{units} clusters can test at most {units - 1} restrictions at once, not "
            f"{restrictions}. Test fewer."
        )
    unit = "cluster" if is_clustered else "row"
    return (
        f"the hypothesis has no robust variance, as happens when it is about a single {unit}'s own "
        f"effect. Test something that several {unit}s inform."
    )
