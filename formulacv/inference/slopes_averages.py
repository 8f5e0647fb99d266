"""The numbers behind `avg_slopes`, and their errors by the delta method.

Every effect is a weighted sum of changes in the predictions between two sets of rows, which
`formula/perturbed.py` builds. For a slope those rows are a tiny step apart.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from formulacv.core.model import Model
from formulacv.errors import ArgumentError
from formulacv.formula.frame import Rows
from formulacv.formula.perturbed import Effect, Scenario
from formulacv.inference.covariance import Covariance
from formulacv.inference.parametric import ParametricModel
from formulacv.linalg.threads import threads_for

_STEP = 1e-3  # in standard errors


@runtime_checkable
class Adapted(Protocol):
    """Another library's model, which has parameters and a covariance of its own."""

    flat_params: np.ndarray

    def response_at(self, params: np.ndarray, rows: Rows) -> np.ndarray: ...

    def vcov(self) -> pd.DataFrame: ...


class Change(NamedTuple):
    """An effect is the sum over rows of `weights` times the rise from `low` to `high`."""

    low: Rows
    high: Rows
    weights: np.ndarray

    def of(self, predict: Callable[[Rows], np.ndarray]) -> np.ndarray:
        return np.atleast_1d(self.weights @ (predict(self.high) - predict(self.low)))


@dataclass(frozen=True, eq=False)
class Averages:
    """Which effects of a fit to average, over which rows, and on which scale."""

    fit: Model
    effects: list[Effect]
    scenarios: Sequence[Callable[[], Scenario]]
    shares: np.ndarray
    on_link: bool

    def changes(self) -> Iterator[Change]:
        # One at a time, since each holds two design matrices.
        for make in self.scenarios:
            scenario = make()
            for effect in self.effects:
                low, high, distance = scenario.ends(effect)
                yield Change(low, high, self.shares / distance)

    def predictions(self, params: np.ndarray | None, rows: Rows) -> np.ndarray:
        """A mean for each row, or each class's probability; `None` for the fit's own."""
        fit, family = self.fit, self.fit.family
        if isinstance(fit, ParametricModel):
            linear = fit.predict_at(np.nan_to_num(fit.params) if params is None else params, rows)
            return linear if self.on_link or family is None else family.link.mean(linear)
        if params is not None and isinstance(fit, Adapted):
            means = fit.response_at(params, rows)
        else:
            means = fit.outputs(rows)[:, 0] if family else fit.outputs(rows)[:, 0, 1:]
        return family.link.of(means) if self.on_link and family else means

    def estimates(self) -> np.ndarray:
        found, predict = [], partial(self.predictions, None)
        with threads_for(*self.fit.frame.matrix.shape):
            for change, effect in zip(self.changes(), self.effects * len(self.scenarios)):
                if effect.levels is None and not isinstance(self.fit, ParametricModel):
                    self._refuse_steps(change, effect)
                found.append(change.of(predict) * (1 if self._is_estimable(change) else np.nan))
        return np.concatenate(found)

    def _is_estimable(self, change: Change) -> bool:
        """Whether the effect is the same whichever collinear column was dropped."""
        fit = self.fit
        if not isinstance(fit, ParametricModel) or fit.rank == len(fit.params):
            return True
        rise = change.weights @ (change.high.matrix - change.low.matrix)
        as_one_row = change.low.take(np.zeros(1, np.intp))._replace(matrix=rise[None])
        return not fit.inestimable(as_one_row)[0]

    def _refuse_steps(self, change: Change, effect: Effect) -> None:
        """Refuse a model, such as a tree, that is flat over a tiny step but not over a long one."""
        some = np.arange(0, len(change.weights), len(change.weights) // 200 + 1)
        low, high = change.low.take(some), change.high.take(some)
        far = high._replace(matrix=high.matrix + 5e4 * (high.matrix - low.matrix))
        start = self.predictions(None, low)
        is_flat = np.mean(self.predictions(None, high) == start) > 0.9
        if is_flat and (self.predictions(None, far) != start).any():
            raise ArgumentError(
                f"{self.fit.description} predicts in steps, so it has no slope in {effect.name}. "
                "Compare its predictions at two values instead."
            )

    def errors(self, spread: Covariance | None = None) -> np.ndarray | float:
        """Standard errors by the delta method; by default, from the fit's own covariance."""
        fit = self.fit
        if isinstance(fit, ParametricModel):
            params, spread = np.nan_to_num(fit.params), spread or fit.covariance()
        elif isinstance(fit, Adapted):
            params, matrix = fit.flat_params, np.asarray(fit.vcov())
            spread = Covariance(matrix, np.arange(len(params)), len(params), "", np.inf)
        else:
            return np.nan
        if not np.isfinite(spread.matrix).all():
            return np.nan
        # The effect's rates of change along these axes have its variance as their sum of squares.
        axes = spread.root()
        rates_of = self._rates_by_chain_rule if self._has_one_index(params, axes) else self._rates
        with threads_for(*fit.frame.matrix.shape):
            rates = np.vstack([rates_of(change, params, axes) for change in self.changes()])
        return np.linalg.norm(rates, axis=1)

    def _rates(self, change: Change, params: np.ndarray, axes: np.ndarray) -> np.ndarray:
        ahead, behind = (
            np.array([change.of(partial(self.predictions, params + h * axis)) for axis in axes.T])
            for h in (_STEP, -_STEP)
        )
        return (ahead - behind).T / (2 * _STEP)

    def _has_one_index(self, params: np.ndarray, axes: np.ndarray) -> bool:
        """Whether the parameters move `predict_at` just as they move the design times them."""
        fit, rows = self.fit, self.fit.frame.own_rows
        one_per_column = len(params) == rows.matrix.shape[1]
        if not isinstance(fit, ParametricModel) or fit.family is None or not one_per_column:
            return False
        # An irregular mix of the axes, so that no two departures cancel.
        step = axes @ np.cos(np.arange(axes.shape[1]))
        moved = fit.predict_at(params + step, rows) - fit.predict_at(params, rows)
        return bool(np.abs(moved - rows.matrix @ step).max() <= 1e-8 * np.abs(moved).max())

    def _rates_by_chain_rule(
        self, change: Change, params: np.ndarray, axes: np.ndarray
    ) -> np.ndarray:
        fit = self.fit
        assert isinstance(fit, ParametricModel) and fit.family is not None
        slope = np.ones_like if self.on_link else fit.family.link.slope
        gradient = change.of(
            lambda rows: rows.matrix * slope(fit.predict_at(params, rows))[:, None]
        )
        return gradient[None] @ axes
