"""A model on each replicate of its data: by its shortcut where that is exact, and else refitted."""

import copy
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.bootstrap.replicates import Replicates, Statistic
from formulacv.bootstrap.schemes import Batch, Block, Blocks, Pairs, Scheme
from formulacv.bootstrap.signatures import positional_room
from formulacv.bootstrap.values import ValueLayout
from formulacv.core.model import Model
from formulacv.errors import ArgumentTypeError
from formulacv.formula.frame import ModelFrame
from formulacv.inference.parametric import ParametricModel
from formulacv.linalg.least_squares import solve
from formulacv.linalg.threads import threads_for
from formulacv.rng.stream import seeded

_FEW = 16
_MOST_CELLS = 2**21  # replicates times rows, when each replicate also needs its errors


class Refits(Statistic):
    """A model's estimates as a statistic, under a scheme."""

    most_omissions = 2000

    def __init__(self, scheme: Scheme) -> None:
        self.scheme, self.model, self.n = scheme, scheme.model, scheme.model.frame.n
        self.shortcut = self.model.bootstrap_shortcut(scheme.units.clusters)
        # Responses are drawn a block at a time, so the blocks' size must not depend on the clock.
        plain_size = _FEW if scheme.keeps_rows else None
        self.block = self.shortcut.block_size if self.shortcut else plain_size
        self.batched, self.compact = self.shortcut is not None, not isinstance(scheme, Blocks)
        self._cause: str | None = None

    def start(self, n_jobs: int | None) -> None:
        """Find the original values."""
        self.layout = ValueLayout(self.model.estimates())
        self._try_a_refit(n_jobs)

    def _try_a_refit(self, n_jobs: int | None) -> None:
        """See how long a refit takes, and whether even the original data gives it trouble."""
        if self.shortcut is None:  # a shortcut is offered only for a sound fit
            with seeded(0), self.observed(n_jobs):
                self._refit(self.model.recipe_frame)

    def by_rows(self) -> "Refits":
        """This statistic of resampled rows, whichever way the replicates were made."""
        twin = copy.copy(self)
        twin.scheme = Pairs(self.model, self.scheme.units, self.scheme.resamples.R)
        return twin

    def _refit(self, frame: ModelFrame) -> Model:
        return self.model.refit_candidates(frame)

    def refitted(self, draw: np.ndarray) -> Model:
        """The plain refit of one replicate, marked with the coefficients that it lacks."""
        frame = self.scheme.frame(draw)
        fit = self._refit(frame)
        if not frame.keeps_levels(slice(None)) or _aliased(fit) > self._aliased_at_first:
            # Such coefficients are aliased, or now compare with another level.
            lost, names = self._unidentified(frame), frame.design.names
            fit.frame.unidentified = frame.unidentified = frozenset(names[j] for j in lost)
            if len(lost) and self._cause is None:
                self._cause = (
                    f"the resample cannot estimate {names[lost[-1]]}, "
                    "as it lost a level or a rare value"
                )
        return fit

    @cached_property
    def _aliased_at_first(self) -> int:
        return _aliased(self.model)

    @cached_property
    def _identified(self) -> np.ndarray:
        """The columns to check. Those aliased all along change no coefficient's meaning."""
        frame = self.model.recipe_frame
        if not isinstance(self.model, ParametricModel) and frame.matrix.shape[1] > frame.n / 2:
            # So wide a resample always loses rank, which a penalty or a search copes with.
            return np.zeros(0, np.intp)
        return solve(frame.matrix, np.zeros(frame.n), frame.weights).kept

    def _unidentified(self, frame: ModelFrame) -> np.ndarray:
        columns = self._identified
        if not len(columns):
            return columns
        return columns[
            solve(frame.matrix[:, columns], np.zeros(frame.n), frame.weights).unidentified()
        ]

    def __call__(self, draw: np.ndarray) -> Any:
        fit = self.refitted(draw)
        estimates = fit.estimates()
        if lost := fit.frame.unidentified:
            estimates = estimates.copy()
            estimates.loc[estimates.index.isin(lost)] = np.nan
        return estimates

    def batch(self, block: Block) -> Batch:
        return None if self.shortcut is None else self.scheme.fit(self.shortcut, block)

    def values(self, draws: Iterable[Any], count: int) -> Replicates:
        if self.shortcut is None:
            return self._one_by_one(draws, count)
        block = draws if isinstance(draws, np.ndarray) else list(draws)
        with threads_for(self.n * count, len(self.layout.t0)):
            t, exact = self.batch(block) or (
                np.empty((count, len(self.layout.t0))),
                np.zeros(count, bool),
            )
            if exact.all():
                return Replicates(t)
            others = self._one_by_one(
                [block[row] for row in np.flatnonzero(~exact)], count - exact.sum()
            )
        t[~exact] = others.t
        return Replicates(t, others.reason, others.suspect)

    def _one_by_one(self, draws: Iterable[Any], count: int) -> Replicates:
        self._cause = None
        outcome = Statistic.values(self, draws, count)
        outcome.reason = outcome.reason or self._cause
        return outcome

    def without_each(self) -> np.ndarray | None:
        if self.shortcut is None or (batch := self.shortcut.without_each()) is None:
            return None
        (t, exact), everyone = batch, np.arange(self.scheme.units.count)
        t[~exact] = self._one_by_one(
            (np.delete(everyone, k) for k in everyone[~exact]), (~exact).sum()
        ).t
        return t


def _aliased(fit: Model) -> int:
    if isinstance(fit, ParametricModel):
        return len(fit.params) - fit.rank
    try:
        return int(pd.isna(np.asarray(fit.estimates())).sum())
    except (ValueError, TypeError):  # it has no coefficients
        return 0


class StandardErrors(Refits):
    """Each replicate's own standard errors of type `kind`, for studentized intervals."""

    def __init__(self, refits: Refits, kind: str) -> None:
        vars(self).update(vars(refits))
        self.kind, self.block = kind, self.block and max(1, min(self.block, _MOST_CELLS // self.n))

    def of(self, fit: Model, clusters: np.ndarray | None) -> np.ndarray:
        assert isinstance(fit, ParametricModel)
        if self.kind == "const":
            matrix = fit.own_covariance()
        else:
            codes = None if clusters is None else pd.factorize(clusters[fit.used])[0]
            matrix = fit.robust_covariance(self.kind, codes)
        errors = np.full(len(fit.params), np.nan)
        with np.errstate(invalid="ignore"):
            errors[fit.estimated] = np.sqrt(matrix.diagonal())
        return np.where(fit.coefficients.isna(), np.nan, errors)

    def __call__(self, draw: np.ndarray) -> np.ndarray:
        return self.of(self.refitted(draw), self.scheme.clusters(draw))

    def batch(self, block: Block) -> Batch:
        if self.shortcut is None or (batch := super().batch(block)) is None:
            return None
        (params, exact), (counts, responses) = batch, self.scheme.counts_and_responses(block)
        if exact.any():
            own = None if responses is None else responses[exact]
            with np.errstate(all="ignore"):
                errors = self.shortcut.standard_errors(params[exact], counts[exact], own, self.kind)
            if errors is None:
                return None
            params[exact] = errors
        return params, exact


class Derived(Refits):
    """A user's function of each replicate's model."""

    def __init__(self, scheme: Scheme, function: Callable[[Any], Any]) -> None:
        if not callable(function) or not positional_room(function):
            raise ArgumentTypeError(
                "statistic must be a function of the fitted model, such as "
                f"lambda fit: coef(fit).iloc[1], not {shown(function)}."
            )
        super().__init__(scheme)
        self.function, self.batched = function, False

    def start(self, n_jobs: int | None) -> None:
        self._try_a_refit(n_jobs)
        self.begin(lambda: self.function(self.model), n_jobs)

    def _refit(self, frame: ModelFrame) -> Model:
        return self.model.refit(frame)

    def prepared(self, draws: Iterable[Any]) -> Iterable[Any]:
        """Each draw, with its parameters if the shortcut can vouch for them."""
        if self.shortcut is not None:
            draws = draws if isinstance(draws, np.ndarray) else list(draws)
            if batch := self.batch(draws):
                return ((d, params if exact else None) for d, params, exact in zip(draws, *batch))
        return ((draw, None) for draw in draws)

    def __call__(self, prepared: Any) -> Any:
        (draw, params), fit = prepared, None
        if params is not None and self.shortcut is not None:
            fit = self.shortcut.model(self.scheme.frame(draw), params)
        return self.function(fit or self.refitted(draw))

    def values(self, draws: Iterable[Any], count: int) -> Replicates:
        return self._one_by_one(draws, count)

    def without_each(self) -> None:
        return None
