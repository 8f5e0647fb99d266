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
from typing import NamedTuple

import numpy as np

from formulacv.core.costs import Cost
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.core.loop import run_blocks
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.errors import ArgumentError, DataError
from formulacv.inference.covariance import critical_value
from formulacv.rng.stream import Stream, seeded
from formulacv.validation.fold_pairs import FoldPairs, dealt
from formulacv.validation.folds import Dealer
from formulacv.validation.forecasts import refuse_random_folds
from formulacv.validation.held_out import predict_held_out
from formulacv.validation.rolling import Origins

_FOLDS, _FEWEST_UNITS, _PILOT_REPEATS = 10, 8, 3
# The repeats to start with. With many units the control variate leaves little to the seed.
_FIRST_REPEATS, _FIRST_OF_MANY, _MANY_UNITS = 50, 10, 5000
# How far the seed may move the interval's width; and the most repeats with and without a shortcut.
_STEADY, _MOST_REPEATS, _MOST_REFITTED = 0.02, 2000, 200
_CELLS_IN_A_BATCH, _MOST_CELLS = 2**18, 2**24
_TINY = 1e-300
_NOT_A_MEAN = (
    "this interval needs a cost that is a mean over rows, such as 'brier', 'log_loss' or "
    "'misclassification'. For AUC and its like, boot_error gives a corrected estimate; for an "
    "interval, bootstrap the predictions of a separate test set."
)


class ErrorInterval(NamedTuple):
    """The limits of a confidence interval for an error."""

    lower: float
    upper: float


class _Pilot(NamedTuple):
    """What a few plain cross-validations show."""

    fixed: np.ndarray  # each unit's mean loss, centred in its stratum
    can_be_negative: bool
    is_rate: bool  # whether a row's loss is just whether its class is wrong


class _Figures(NamedTuple):
    """Each is repeats x candidates."""

    inner: np.ndarray  # the mean loss with two folds held out
    outer: np.ndarray  # and with one
    variance: np.ndarray  # the naive variance of that mean
    between: np.ndarray  # the part of it that lies between strata
    miss: np.ndarray  # the squared gap, less its sampling noise
    control: np.ndarray  # the same for fixed losses, less its expectation

    @classmethod
    def joined(cls, parts: "list[_Figures]") -> "_Figures":
        return cls(*map(np.concatenate, zip(*parts)))


@dataclass(frozen=True)
class Nesting:
    """What nested cross-validation needs of the call that it follows.

    A unit is what is dealt into a fold: a row, or a whole group. Arrays of losses end in the axes
    units x candidates, and `folds` is repeats x K x units, with 1 where a fold holds a unit.
    """

    model: Model
    cost: Cost
    dealer: Dealer
    K: int
    unseen: str

    @classmethod
    def following(cls, model: Model, plan: Plan, cost: Cost, unseen: str) -> "Nesting":
        if isinstance(plan, Origins):
            raise ArgumentError(
                "this interval needs rows that can be dealt at random, which forecasts are not. To "
                "compare two, use dm_test; for one, apply tsboot to the result's fold_errors."
            )
        if cost.name == "auc":
            raise ArgumentError(_NOT_A_MEAN)
        if plan.groups is None:
            refuse_random_folds([model], "and dm_test to compare two")
        dealer = Dealer.following(model.frame, plan)
        if dealer.units < _FEWEST_UNITS:
            raise DataError(
                f"an interval needs at least {_FEWEST_UNITS} rows or groups, not {dealer.units}."
            )
        # A fold's noise shows only if it has two units.
        return cls(model, cost, dealer, min(_FOLDS, dealer.units // 2), unseen)

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The rows in each unit, as a column."""
        return self.dealer.totals(np.ones((1, self.model.frame.n, 1)))[0]

    def _by_stratum(self, values: np.ndarray) -> np.ndarray:
        """Sum the units of each stratum, along the last axis but one."""
        if (strata := self.dealer.strata) is None:
            return values.sum(axis=-2, keepdims=True)
        order = strata.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(strata[order], prepend=-1))
        return np.add.reduceat(values[..., order, :], starts, axis=-2)

    def _centred(self, losses: np.ndarray) -> np.ndarray:
        """Each unit's loss less its share, by rows, of its stratum's."""
        means, strata = self._by_stratum(losses) / self._by_stratum(self._sizes), self.dealer.strata
        return losses - self._sizes * (means if strata is None else means[..., strata, :])

    def _within_strata(self, losses: np.ndarray) -> np.ndarray:
        """Centred losses, scaled up for the degrees of freedom that the strata's means took."""
        centred, strata = self._centred(losses), self.dealer.strata
        if strata is None:
            return centred
        return centred / np.sqrt(1 - 1 / np.bincount(strata)[strata, None] + 1 / len(strata))

    def _outputs(self, plan: Plan, seed: int) -> np.ndarray:
        held_out = predict_held_out(self.model, plan, unseen=self.unseen, n_jobs=1, progress=False)
        with seeded(seed):
            return self.model.break_ties(held_out.outputs)

    def _row_losses(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each row's loss in each repeat, given `outputs` in the order of `rows`."""
        losses = self.cost.by_split(self.model.y[rows.ravel()], outputs, np.arange(rows.size + 1))
        in_order = np.empty((*rows.shape, losses.shape[1]))
        in_order[np.arange(len(rows))[:, None], rows] = losses.reshape(in_order.shape)
        return in_order

    def pilot(self, stream: Stream) -> _Pilot:
        """Run a few plain cross-validations, and check that the cost is a mean over rows."""
        plan, (seed,) = self.dealer.plan(stream, self.K, _PILOT_REPEATS), stream.new_seeds(1)
        plan.batch_of = FoldPairs.batch_of
        outputs = self._outputs(plan, seed)
        try:
            losses = self._row_losses(plan.tests.reshape(_PILOT_REPEATS, -1), outputs)
        except Exception as error:  # a user's cost, which worked on whole folds
            if self.cost.loss is not None:
                raise
            raise ArgumentError(f"cost fails on a single row, but {_NOT_A_MEAN}") from error
        if not np.isfinite(losses).all():
            raise DataError("some held-out losses are infinite, so they have no interval.")
        by_fold = self.cost.by_split(self.model.y[plan.tests], outputs, plan.bounds)
        if not np.allclose(losses.sum(axis=(0, 1)), plan.sizes @ by_fold, rtol=1e-9, atol=0):
            raise ArgumentError(_NOT_A_MEAN)
        fixed = self._centred(self.dealer.totals(losses).mean(axis=0))
        is_rate = self.cost.name == "misclassification" or (
            self.model.classes is not None and np.isin(losses, (0, 1)).all()
        )
        return _Pilot(fixed, self.cost.name == "custom" and losses.min() < 0, bool(is_rate))

    def _predicted(self, plan: FoldPairs, seed: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The cost of each piece; and each unit's loss when its fold is held out alone."""
        repeats, costs, alone = len(plan.pieces), [], None
        for part, bounds in plan.parts(_MOST_CELLS // width):
            outputs = self._outputs(part, seed)
            costs.append(self.cost.by_split(self.model.y[part.tests], outputs, bounds))
            if alone is None:  # the single folds come first in each repeat
                alone = np.concatenate([each[: plan.n] for each in np.split(outputs, repeats)])
        assert alone is not None
        rows = plan.tests.reshape(repeats, -1)[:, : plan.n]
        losses = self.dealer.totals(self._row_losses(rows, alone))
        return np.concatenate(costs).reshape(*plan.pieces.shape, -1), losses

    def figures(self, labels: np.ndarray, seed: int, fixed: np.ndarray) -> _Figures:
        """For some repeats, given the fold of each unit in each."""
        units, K, n = self.dealer.units, self.K, self.model.frame.n
        plan = FoldPairs(self.dealer.by_row(labels), K)
        costs, losses = self._predicted(plan, seed, fixed.shape[1])
        fold_rows, outer = plan.pieces[:, :K, None], costs[:, :K]
        paired_sums = plan.pieces[:, K:, None] * costs[:, K:]
        # A piece of a pair belongs to the inner cross-validation that sets aside the other fold.
        sets_aside = np.eye(K)[:, plan.pairs[:, ::-1].ravel()]
        inner = sets_aside @ paired_sums / (n - fold_rows)

        folds = (labels[:, None, :] == np.arange(K)[:, None]).astype(float)
        mean, within = losses.sum(axis=1) / n, self._within_strata(losses)
        squares = ((losses - self._sizes * mean[:, None]) ** 2).sum(axis=1)
        return _Figures(
            inner=paired_sums.sum(axis=1) / (n * (K - 1)),
            outer=mean,
            variance=squares * units / (units - 1) / n**2,
            # Stratified folds all have one mix of strata, so the gaps cannot show this part.
            between=np.maximum(squares - (within**2).sum(axis=1), 0) / n**2,
            miss=((inner - outer) ** 2 - self._noise(folds, within, fold_rows)).mean(axis=1),
            control=self._control(folds, fixed),
        )

    def _noise(self, folds: np.ndarray, losses: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The variance of each fold's mean loss, as if its units were drawn afresh."""
        means, units = folds @ losses / rows, folds.sum(axis=2, keepdims=True)
        # The sum over a fold of (loss - size * mean)², multiplied out.
        squares = folds @ losses**2 - 2 * means * (folds @ (losses * self._sizes))
        squares += means**2 * (folds @ self._sizes**2)
        return squares * units / (units - 1) / rows**2

    def _control(self, folds: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """About what `miss` would be for `fixed` losses, less its mean over all deals."""
        K, units = self.K, folds.sum(axis=2, keepdims=True)
        # Every deal gives a fold the same count of each stratum, drawn without replacement.
        taken = self._by_stratum(folds[0].T).T
        sizes, squares = taken.sum(axis=0), self._by_stratum(fixed**2)
        expected_total = taken * (sizes - taken) / (sizes * np.maximum(sizes - 1, 1)) @ squares
        squared_total = (folds @ fixed) ** 2 - expected_total
        total_of_squares = folds @ fixed**2 - taken / sizes @ squares
        # The losses sum to zero, so the other folds' total is minus this one's.
        gap = squared_total * (K / (K - 1)) ** 2
        noise = (total_of_squares * units - squared_total) / (units - 1)
        return (gap - noise).mean(axis=1) * (K / self.model.frame.n) ** 2


def _standard_error(figures: _Figures, K: int) -> tuple[np.ndarray, np.ndarray]:
    """That of each candidate's estimate; and by what share another seed would move it."""
    miss, control = figures.miss, figures.control
    centred = control - control.mean(axis=0)
    slope = (centred * miss).sum(axis=0) / ((centred**2).sum(axis=0) + _TINY)
    # With few repeats the slope is itself unknown, and in theory it is about 1.
    steadied = miss - (slope.clip(0, 2) if len(miss) >= 10 else 1) * control
    steadied *= (K - 1) / K  # from the inner cross-validation's rows to all of them
    naive = figures.variance.mean(axis=0)
    variance = (steadied.mean(axis=0) + figures.between.mean(axis=0)).clip(naive, K * naive)
    return np.sqrt(variance), steadied.std(axis=0) / np.sqrt(len(miss)) / (2 * variance + _TINY)


def _run(shared: tuple[Nesting, np.ndarray], batch: tuple[np.ndarray, int]) -> _Figures:
    (nesting, fixed), (labels, seed) = shared, batch
    return nesting.figures(labels, seed, fixed)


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
    with gathering_all_warnings():  # the repeats will give them
        pilot = nesting.pilot(stream)
    is_batched = model.shortcut(dealer.plan(Stream(0), K, 1)) is not None
    cells = K * model.frame.n * pilot.fixed.shape[1]
    size = max(_CELLS_IN_A_BATCH // cells, 1) if is_batched else 1
    fits = K * (K + 1) // 2

    def batches(count: int) -> Iterator[tuple[int, tuple[np.ndarray, int]]]:
        seeds = stream.new_seeds(count)  # for tied classes
        for start in range(0, count, size):
            labels = dealt(dealer, stream, K, min(size, count - start))
            yield fits * len(labels), (labels, seeds[start])

    def run(count: int) -> _Figures:
        shared, total = (nesting, pilot.fixed), fits * count
        parts = run_blocks(
            _run, shared, batches(count), total, unit="fits", n_jobs=n_jobs, progress=progress
        )
        return _Figures.joined(list(parts))

    first = repeats or (_FIRST_REPEATS if dealer.units < _MANY_UNITS else _FIRST_OF_MANY)
    figures = run(first)
    if repeats is None:
        movement = _standard_error(figures, K)[1][figures.outer.mean(axis=0).argmin()]
        most = _MOST_REPEATS if is_batched else _MOST_REFITTED
        if (more := int(min(first * (movement / _STEADY) ** 2, most)) - first) > 0:
            figures = _Figures.joined([figures, run(more)])
    return nesting.cost.rooted(_interval(figures, nesting, pilot, level))


def _interval(figures: _Figures, nesting: Nesting, pilot: _Pilot, level: float) -> np.ndarray:
    model, K, units = nesting.model, nesting.K, nesting.dealer.units
    inner, outer = figures.inner.mean(axis=0), figures.outer.mean(axis=0)
    # Both train on fewer rows than the fit; their difference tells how much that costs.
    centre = inner - (1 + (K - 2) / K) * (inner - outer)
    se, z = _standard_error(figures, K)[0], critical_value(units - 1, level)
    sides = np.array([[-z], [z]])
    if pilot.can_be_negative:
        return centre + sides * se
    # That straight line overshoots, even past zero, if the inner fits have almost too few rows.
    centre = np.maximum(centre, outer / 2)
    if pilot.is_rate:
        return _wilson(centre.clip(0, 1), se, sides, units, model.frame.n)
    return (centre + sides * se).clip(0, _highest(nesting.cost, model))


def _highest(cost: Cost, model: Model) -> float:
    if cost.name == "brier":
        return 1 if len(model.classes or ()) <= 2 else 2
    return 1 if model.classes and cost.name in ("mse", "rmse", "mae") else np.inf


def _wilson(rate: np.ndarray, se: np.ndarray, z: np.ndarray, units: int, n: int) -> np.ndarray:
    """Wilson's interval, for as many independent rows as would give this standard error."""
    spread = rate * (1 - rate)
    rows = np.where(spread * se > 0, np.minimum(spread / (se**2 + _TINY), n), units)
    margins = z * np.sqrt(spread / rows + (z / rows / 2) ** 2)
    return ((rate + z**2 / rows / 2 + margins) / (1 + z**2 / rows)).clip(0, 1)
