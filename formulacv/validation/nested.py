"""An interval for a fit's error on new data, by nested cross-validation.

Each row trains all folds' models but one, so the folds' errors are correlated and their spread is
too small. Bates, Hastie and Tibshirani (2023) measure how far cross-validation misses instead. Set
one fold aside, cross-validate on the others, and compare that estimate with the error that their
model really has on the fold. The mean square of that gap, less the part that is only the fold's own
sampling noise, is the mean squared error of cross-validation.

The gap is mostly that noise, so the paper's estimate moves a good deal with the seed. But the same
gap can be computed for fixed losses, where its mean over all ways to draw folds is known. It serves
as a control variate, which changes no expectation and removes most of that movement.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from formulacv.core.costs import Cost
from formulacv.core.loop import run_blocks
from formulacv.core.model import Model
from formulacv.core.plans import Holdouts, Plan, Total, runs
from formulacv.errors import ArgumentError, DataError, gathering_warnings
from formulacv.inference.covariance import critical_value
from formulacv.linalg.grams import RowSource, grams_of_runs
from formulacv.rng.stream import Stream, seeded
from formulacv.validation.folds import Dealer
from formulacv.validation.held_out import predict_held_out

FOLDS = 10
_FEWEST_UNITS = 8
_PILOT_REPEATS, _FIRST_REPEATS = 3, 50
# How far the seed may move the interval's width; and the most repeats with and without a shortcut.
_STEADY, _MOST_REPEATS, _MOST_REFITTED = 0.02, 2000, 200
_CELLS_IN_A_BATCH = 2**18


class Interval(NamedTuple):
    """The limits of a confidence interval."""

    lower: float
    upper: float


class FoldPairs(Holdouts):
    """For each row of `labels`: each of its K folds held out alone, and then each pair of them.

    Its held-out rows come in `pieces` of one fold each, K squared for each row of `labels`.
    """

    def __init__(self, labels: np.ndarray, K: int) -> None:
        repeats, n = labels.shape
        self._pairs = np.array(list(combinations(range(K), 2)))
        self._order = labels.argsort(axis=1, kind="stable").ravel()
        sizes = np.array([np.bincount(each, minlength=K) for each in labels])
        self._edges = np.append(0, sizes.cumsum())
        folds = np.append(np.arange(K), self._pairs)
        self.pieces = sizes[:, folds]
        tests = self._order[
            runs(self._edges[:-1].reshape(-1, K)[:, folds].ravel(), self.pieces.ravel())
        ]
        of_splits = np.hstack([sizes, sizes[:, self._pairs].sum(axis=2)])
        super().__init__(n, tests, of_splits.ravel(), "Nested cross-validation")
        self._K, self._each = K, of_splits.shape[1]

    def training_grams(
        self, z: RowSource, block: range | None = None, total: Total = None
    ) -> np.ndarray:
        block, K = block or range(len(self)), self._K
        first, last = block.start // self._each, (block.stop - 1) // self._each + 1
        rows = z[:] if last > first + 1 else z  # computed once for all the repeats
        folds = grams_of_runs(rows, self._order, self._edges[first * K : last * K + 1])
        folds = folds.reshape(last - first, K, -1)
        trains = 1 - np.vstack([np.eye(K), np.eye(K)[self._pairs].sum(axis=1)])
        grams = (trains @ folds).reshape(-1, z.shape[1], z.shape[1])
        return grams[block.start - first * self._each :][: len(block)]


class _Figures(NamedTuple):
    """Each is repeats x candidates."""

    inner: np.ndarray  # the mean loss with two folds held out
    outer: np.ndarray  # and with one
    variance: np.ndarray  # the naive variance of that mean
    between: np.ndarray  # the part of it that lies between strata
    miss: np.ndarray  # the squared gap, less its sampling noise
    control: np.ndarray  # the same for fixed losses, less its expectation


@dataclass(frozen=True)
class Nesting:
    """What nested cross-validation needs of the call that it follows."""

    model: Model
    cost: Cost
    dealer: Dealer
    K: int
    unseen: str

    @classmethod
    def following(cls, model: Model, plan: Plan, cost: Cost, unseen: str) -> "Nesting":
        dealer = Dealer.following(model.frame, plan)
        if dealer.units < _FEWEST_UNITS:
            raise DataError(
                f"an interval needs at least {_FEWEST_UNITS} rows or groups, not {dealer.units}."
            )
        # A fold's noise shows only if it has two units.
        return cls(model, cost, dealer, min(FOLDS, dealer.units // 2), unseen)

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The rows in each unit."""
        return self.dealer.totals(np.ones((1, self.model.frame.n, 1)))[0]

    @cached_property
    def _strata(self) -> np.ndarray:
        """Whether each unit lies in each stratum."""
        strata = (
            np.zeros(self.dealer.units, int) if self.dealer.strata is None else self.dealer.strata
        )
        return (strata[:, None] == np.arange(strata.max() + 1)).astype(float)

    def _outputs(self, plan: Plan, seed: int) -> np.ndarray:
        held_out = predict_held_out(self.model, plan, unseen=self.unseen, n_jobs=1, progress=False)
        with seeded(seed):
            return self.model.break_ties(held_out.outputs)

    def _unit_losses(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each unit's summed loss, given every row once in each repeat, in the order of `rows`."""
        losses = self.cost.by_split(self.model.y[rows.ravel()], outputs, np.arange(rows.size + 1))
        in_order = np.empty((*rows.shape, losses.shape[1]))
        in_order[np.arange(len(rows))[:, None], rows] = losses.reshape(in_order.shape)
        return self.dealer.totals(in_order)

    def pilot(self, stream: Stream) -> np.ndarray:
        """Each unit's loss, averaged over a few plain cross-validations, and centred."""
        plan, (seed,) = self.dealer.plan(stream, self.K, _PILOT_REPEATS), stream.new_seeds(1)
        outputs = self._outputs(plan, seed)
        losses = self._unit_losses(plan.tests.reshape(_PILOT_REPEATS, -1), outputs)
        by_fold = self.cost.by_split(self.model.y[plan.tests], outputs, plan.bounds)
        if not np.isfinite(by_fold).all():
            raise DataError("some held-out losses are infinite, so they have no interval.")
        if not np.allclose(losses.sum(axis=(0, 1)), plan.sizes @ by_fold, rtol=1e-9, atol=0):
            raise ArgumentError(NOT_A_MEAN)
        fixed, strata = self._within_strata(losses.mean(axis=0)), self._strata
        return fixed - strata @ (strata.T @ fixed / strata.sum(axis=0)[:, None])

    def _within_strata(self, losses: np.ndarray) -> np.ndarray:
        strata = self._strata
        return losses - self._sizes * (strata @ (strata.T @ losses / (strata.T @ self._sizes)))

    def figures(self, labels: np.ndarray, seed: int, fixed: np.ndarray) -> _Figures:
        """For some repeats, given the fold of each unit in each."""
        (repeats, count), K, n = labels.shape, self.K, self.model.frame.n
        plan = FoldPairs(self.dealer.by_row(labels), K)
        outputs, sizes = self._outputs(plan, seed), plan.pieces[:, :, None]
        bounds = np.append(0, sizes.cumsum())
        sums = sizes * self.cost.by_split(self.model.y[plan.tests], outputs, bounds).reshape(
            repeats, K * K, -1
        )
        # A piece of a pair belongs to the inner cross-validation that sets aside the other fold.
        aside = np.eye(K)[np.array(list(combinations(range(K), 2)))[:, ::-1].ravel()].T
        own = sizes[:, :K]
        inner, outer = aside @ sums[:, K:] / (n - own), sums[:, :K] / own
        alone = outputs.reshape(repeats, K * n, *outputs.shape[1:])[:, :n]
        rows = plan.tests.reshape(repeats, -1)[:, :n]
        losses = self._unit_losses(rows, alone.reshape(-1, *outputs.shape[1:]))
        folds = (labels[:, None, :] == np.arange(K)[:, None]).astype(float)
        mean, within = losses.sum(axis=1) / n, self._within_strata(losses)
        spread = (losses - self._sizes * mean[:, None]) ** 2
        variance = spread.sum(axis=1) * count / (count - 1) / n**2
        between = np.maximum(spread.sum(axis=1) - (within**2).sum(axis=1), 0) / n**2
        miss = (inner - outer) ** 2 - self._noise(folds, within, own)
        inner_mean = sums[:, K:].sum(axis=1) / (n * (K - 1))
        return _Figures(
            inner_mean, mean, variance, between, miss.mean(axis=1), self._control(folds, fixed)
        )

    def _noise(self, folds: np.ndarray, losses: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The variance of each fold's mean loss, as if its units were drawn afresh."""
        means, units = folds @ losses / rows, folds.sum(axis=2, keepdims=True)
        squares = folds @ losses**2 - 2 * means * (folds @ (losses * self._sizes))
        return (squares + means**2 * (folds @ self._sizes**2)) * units / (units - 1) / rows**2

    def _control(self, folds: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """About what `miss` would be for `fixed` losses, less its mean over all deals."""
        strata, K = self._strata, self.K
        sizes, dealt = strata.sum(axis=0), folds @ strata
        squares = strata.T @ fixed**2
        # The moments of a sum of units that are drawn from each stratum without replacement.
        totals = (folds @ fixed) ** 2 - dealt * (sizes - dealt) / (
            sizes * np.maximum(sizes - 1, 1)
        ) @ squares
        spreads = folds @ fixed**2 - dealt / sizes @ squares
        units = folds.sum(axis=2, keepdims=True)
        gaps = totals * ((K / (K - 1)) ** 2 + 1 / (units - 1)) - spreads * units / (units - 1)
        return gaps.mean(axis=1) * (K / self.model.frame.n) ** 2


NOT_A_MEAN = (
    "this interval needs a cost that is a mean over rows, such as 'brier', 'log_loss' or "
    "'misclassification'. For AUC and its like, boot_error gives a corrected estimate; for an "
    "interval, bootstrap the predictions of a separate test set."
)


def _standard_error(figures: _Figures, K: int) -> tuple[np.ndarray, np.ndarray]:
    """That of each candidate's estimate; and by what share another seed would move it."""
    miss, control = figures.miss, figures.control
    centred = control - control.mean(axis=0)
    slope = (centred * miss).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-300)
    # With few repeats the slope is itself unknown, and in theory it is about 1.
    steadied = (miss - (slope.clip(0, 2) if len(miss) >= 10 else 1) * control) * (K - 1) / K
    naive = figures.variance.mean(axis=0)
    variance = (steadied.mean(axis=0) + figures.between.mean(axis=0)).clip(naive, K * naive)
    return np.sqrt(variance), steadied.std(axis=0) / np.sqrt(len(miss)) / (2 * variance + 1e-300)


def _dealt(dealer: Dealer, stream: Stream, K: int, repeats: int) -> np.ndarray:
    """Each unit's fold in several repeats. With no draws of R's to match, sorting is quickest."""
    keys = stream.words(repeats * dealer.units).reshape(repeats, -1).astype(np.int64)
    order = (keys if dealer.strata is None else keys + (dealer.strata << 32)).argsort(axis=1)
    labels = np.empty(order.shape, np.uint8)
    np.put_along_axis(labels, order, np.arange(dealer.units) % K, axis=1)
    return labels


def _run(shared: tuple[Nesting, np.ndarray], batch: tuple[np.ndarray, int]) -> _Figures:
    return shared[0].figures(*batch, shared[1])


def limits(
    nesting: Nesting,
    level: float,
    repeats: int | None,
    stream: Stream,
    n_jobs: int | None,
    progress: bool | None,
) -> np.ndarray:
    """The lower and upper limit for each candidate, as 2 x candidates."""
    model, dealer, K = nesting.model, nesting.dealer, nesting.K
    with gathering_warnings():  # the repeats will give them
        fixed = nesting.pilot(stream)
    is_batched = model.shortcut(dealer.plan(Stream(0), K, 1)) is not None
    size = max(_CELLS_IN_A_BATCH // (K * model.frame.n * fixed.shape[1]), 1) if is_batched else 1

    def batches(count: int) -> Iterator[tuple[int, tuple[np.ndarray, int]]]:
        seeds = stream.new_seeds(count)  # for tied classes
        for start in range(0, count, size):
            labels = _dealt(dealer, stream, K, min(size, count - start))
            yield len(labels), (labels, seeds[start])

    def run(count: int) -> list[_Figures]:
        shared = nesting, fixed
        return [
            *run_blocks(
                _run,
                shared,
                batches(count),
                count,
                unit="repeats",
                n_jobs=n_jobs,
                progress=progress,
            )
        ]

    parts = run(repeats or _FIRST_REPEATS)
    figures = _Figures(*map(np.concatenate, zip(*parts)))
    if repeats is None:
        movement = _standard_error(figures, K)[1][figures.outer.mean(axis=0).argmin()]
        wanted = min(
            _FIRST_REPEATS * (movement / _STEADY) ** 2,
            _MOST_REPEATS if is_batched else _MOST_REFITTED,
        )
        if wanted > _FIRST_REPEATS:
            figures = _Figures(
                *map(np.concatenate, zip(*parts, *run(int(wanted) - _FIRST_REPEATS)))
            )
    inner, outer = figures.inner.mean(axis=0), figures.outer.mean(axis=0)
    # Both train on fewer rows than the fit; their difference tells how much that costs.
    centre = inner - (1 + (K - 2) / K) * (inner - outer)
    se, z = _standard_error(figures, K)[0], critical_value(dealer.units - 1, level)
    return nesting.cost.rooted(_within_range(centre, se, z, nesting))


def _within_range(centre: np.ndarray, se: np.ndarray, z: float, nesting: Nesting) -> np.ndarray:
    sides, name = np.array([[-z], [z]]), nesting.cost.name
    if name != "misclassification":
        highest = (1 if len(nesting.model.classes or ()) <= 2 else 2) if name == "brier" else np.inf
        limits = centre + sides * se
        return limits if name == "custom" and centre.min() < 0 else limits.clip(0, highest)
    # Wilson's interval, for as many independent rows as would give this standard error.
    share, count = centre.clip(0, 1), nesting.dealer.units
    spread = share * (1 - share)
    rows = np.where(
        spread * se > 0, np.minimum(spread / (se**2 + 1e-300), nesting.model.frame.n), count
    )
    margins = sides * np.sqrt(spread / rows + (z / rows / 2) ** 2)
    return ((share + z**2 / rows / 2 + margins) / (1 + z**2 / rows)).clip(0, 1)
