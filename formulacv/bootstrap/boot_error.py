"""`boot_error`: the bootstrap's estimates of a model's error on new data.

See Efron (1983), and Efron and Tibshirani (1997) for the leave-one-out bootstrap and .632+.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from formulacv.arguments import choice
from formulacv.bootstrap.resamples import Resamples, replicate_count
from formulacv.bootstrap.units import Units
from formulacv.core.costs import Cost, CostFunction, refuse_a_score, squared_error
from formulacv.core.loop import run_blocks
from formulacv.core.model import Model, as_model
from formulacv.core.plans import Plan, Total
from formulacv.errors import ArgumentError, DataError
from formulacv.formula.columns import sorted_codes
from formulacv.keywords import explained
from formulacv.linalg.grams import RowSource, weighted_grams
from formulacv.results import Report, Result, Table
from formulacv.rng.stream import seeded
from formulacv.user_data import PerRow
from formulacv.validation.fold_statistics import first_best
from formulacv.validation.forecasts import refuse_random_folds
from formulacv.validation.held_out import (
    learned_on_its_rows,
    predict_held_out,
    without_weightless_rows,
)
from formulacv.validation.result import ByCandidate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The chance that a resample holds a given row, 1 - 1/e, as Efron rounds it.
_DRAWN = 0.632
_CELLS_IN_A_BATCH, _MOST_PAIRS = 2**18, 2**22
_NAMES = {
    "apparent": "Apparent (training) error",
    "optimism": "Optimism",
    "corrected": "Apparent plus optimism",
    "oob": "Leave-one-out bootstrap",
    "e632": ".632",
    "e632plus": ".632+",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BootstrapError(Result):
    """The result of `boot_error`. For a model with candidates, each figure is a Series over them.

    Attributes
    ----------
    apparent : float
        The cost on the fit's own rows.
    optimism, corrected : float
        By how much a resample's model does better on that resample than on the data; and
        `apparent` plus that.
    oob : float
        Each row's cost under the models that did not see it. It is pessimistic, since they saw
        only about 63% of the rows.
    e632, e632plus : float
        Weighted means of `apparent` and `oob`. The second leans to `oob` as the model overfits.
    no_information : float
        The cost if responses and predictions were unrelated, which .632+ measures overfitting by.
    """

    apparent: ByCandidate
    optimism: ByCandidate
    corrected: ByCandidate
    oob: ByCandidate
    e632: ByCandidate
    e632plus: ByCandidate
    no_information: ByCandidate
    _heading: Report
    _cost_title: str

    @property
    def best(self) -> object:
        """The candidate with the least .632+ error; `None` for a single model."""
        if isinstance(errors := self.e632plus, float):
            return None
        return errors.index.tolist()[first_best(errors.to_numpy())]

    def summary(self) -> BootstrapError:
        """The result itself, whose printout is its summary."""
        return self

    def to_frame(self) -> pd.DataFrame:
        """A column for each estimate, and a row for each candidate."""
        index = [0] if isinstance(self.apparent, float) else None
        return pd.DataFrame({name: getattr(self, name) for name in _NAMES}, index)

    def _report(self) -> Report:
        if self.best is None:
            figures = {title: getattr(self, name) for name, title in _NAMES.items()}
            return [*self._heading, Table.of_figures(figures)]
        return [*self._heading, Table(self.to_frame()), f"Best by .632+: {self.best}"]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the estimates against the candidates or, for a single model, side by side."""
        from formulacv.plots.curves import estimates_of_error

        table = self.to_frame().drop(columns="optimism").rename(columns=_NAMES)
        return estimates_of_error(ax, table, self._cost_title)


class _OnResamples(Plan):
    """Each split trains on a resample of some `units`, and predicts every row."""

    batch_of = "a resample"

    def __init__(self, units: Units, draws: np.ndarray) -> None:
        tests = np.tile(np.arange(units.n), len(draws))
        super().__init__(units.n, tests, np.full(len(draws), units.n), "Bootstrap")
        self._units, self._draws = units, draws
        self.times = units.by_row(units.counts(draws, float))

    def train(self, k: int) -> np.ndarray:
        return self._units.rows(self._draws[k].astype(np.intp))

    def counts(self, block: range) -> np.ndarray:
        return self.times[block.start : block.stop]

    def training_grams(
        self, z: RowSource, block: range | None = None, total: Total = None
    ) -> np.ndarray:
        return weighted_grams(z, self.counts(block or range(len(self))))

    def loses_a_level(self, codes: np.ndarray) -> np.ndarray:
        order = codes.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(codes[order].astype(np.intp), prepend=-1))
        return (np.add.reduceat(self.times[:, order], starts, axis=1) == 0).any(axis=1)


class _Sums(NamedTuple):
    """Over some resamples: each candidate's optimism; and its costs when left out, and how many.

    The last two have a row for each row of the data or, if the cost is no mean of theirs, just one.
    """

    optimism: np.ndarray
    left_out: np.ndarray
    times: np.ndarray


def _sums(shared: tuple[Model, Cost, Units, str], batch: tuple[np.ndarray, int]) -> _Sums:
    (model, cost, units, unseen), (draws, seed) = shared, batch
    plan, y = _OnResamples(units, draws), model.y
    with seeded(seed):
        outputs = predict_held_out(model, plan, unseen=unseen, n_jobs=1, progress=False).outputs
        outputs = model.break_ties(outputs)
    times, is_out = plan.times, plan.times == 0
    if cost.loss is not None:
        losses = cost.loss(y[plan.tests, None], outputs).reshape(*times.shape, -1)
        # Each row's share of the data, less its share of the resample.
        excess = 1 / units.n - times / times.sum(axis=1, keepdims=True)
        left_out = np.einsum("br,brc->rc", is_out.astype(float), losses)
        return _Sums(np.tensordot(excess, losses), left_out, is_out.sum(axis=0))
    optimism, costs = 0.0, [np.zeros(outputs.shape[1])]
    for k, each in enumerate(outputs.reshape(*times.shape, *outputs.shape[1:])):
        drawn, out = plan.train(k), is_out[k]
        if cost.name == "auc" and not np.ptp(y[drawn]):
            raise DataError("a resample holds one class only, so it has no AUC. Give strata=.")
        optimism += cost.of(y, each) - cost.of(y[drawn], each[drawn])
        # A rare class is often drawn whole, and the rows left out then have no AUC.
        if out.any() and (cost.name != "auc" or np.ptp(y[out])):
            costs.append(cost.of(y[out], each[out]))
    return _Sums(np.asarray(optimism), np.sum(costs, axis=0)[None], np.array([len(costs) - 1]))


def _no_information(cost: Cost, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The cost over all pairs of a response and a prediction."""
    if cost.loss is squared_error:
        return y.var() + ((outputs - y.mean()) ** 2).mean(axis=0)
    values, counts = np.unique(y, return_counts=True)
    most = max(_MOST_PAIRS // outputs.size, 20)
    if cost.loss is not None and len(values) <= most:
        costs = [cost.of(np.full(len(y), value), outputs) for value in values]
        return np.average(costs, axis=0, weights=counts)
    # Every rotation of the sorted responses pairs them anew. Of very many, evenly spaced ones do.
    shifts = np.unique(np.linspace(0, len(y), min(most, len(y)), endpoint=False).astype(int))
    shifts += shifts[1] // 2  # midway, lest the true pairing count for too much
    order = y.argsort(kind="stable")
    return np.mean([cost.of(np.roll(y[order], k), outputs[order]) for k in shifts], axis=0)


def _estimates(
    apparent: np.ndarray, optimism: np.ndarray, oob: np.ndarray, no_information: np.ndarray
) -> dict[str, np.ndarray]:
    """Efron and Tibshirani's combinations, before any root."""
    e632, capped = (1 - _DRAWN) * apparent + _DRAWN * oob, np.minimum(oob, no_information)
    # From 0, if left-out rows cost no more than the fit's own, to 1 if the fit is of no use.
    with np.errstate(all="ignore"):
        rate = np.where(capped > apparent, (capped - apparent) / (no_information - apparent), 0)
    lean = (1 - _DRAWN) * _DRAWN * rate / (1 - (1 - _DRAWN) * rate)
    return {
        "apparent": apparent,
        "corrected": apparent + optimism,
        "oob": oob,
        "e632": e632,
        "e632plus": e632 + (capped - apparent) * lean,
        "no_information": no_information,
    }


@explained
def boot_error(
    fit: Model,
    R: int = 200,
    cost: str | CostFunction | None = None,
    *,
    cluster: PerRow | None = None,
    strata: PerRow | None = None,
    unseen: str = "error",
    threshold: float = 0.5,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> BootstrapError:
    """Estimate a model's error on new data by the bootstrap: optimism, .632 and .632+.

    Each resample relearns the whole recipe, knots, selection and tuning included, and any tuning
    keeps the copies of a row in one fold.

    Parameters
    ----------
    fit : fitted model
    R : int
        The number of resamples, drawn as `boot` draws them.
    cost, unseen, threshold
        As in `cv`. A cost that is no mean over rows, such as "auc", is taken over each resample's
        left-out rows together.
    cluster, strata, seed, n_jobs, progress
        As in `boot_fit`. Rows are drawn unless `cluster` is given, in a panel too.

    Returns
    -------
    BootstrapError

    Examples
    --------
    >>> error = boot_error(lm("mpg ~ weight + year", load_data("Auto")), seed=1)
    >>> round(error.apparent, 2), round(error.e632plus, 2)
    (11.66, 11.83)
    """
    model, R = without_weightless_rows(as_model(fit)), replicate_count(R)
    chosen, frame = model.cost(cost, threshold), model.frame
    choice("unseen", unseen, ("error", "average"))
    refuse_a_score(chosen, model.y, model.family is None)
    if cluster is None:
        refuse_random_folds([model], "or give cluster=")
    layers, clusters = (
        None if value is None else sorted_codes(frame.per_row(value, name), name)
        for name, value in (("strata", strata), ("cluster", cluster))
    )
    # A copy of a row in the resample would have been seen.
    units = Units(frame.n, layers, frame.distinct_rows() if clusters is None else clusters)
    with seeded(seed) as stream:
        draws = Resamples(units, R).draw(stream)
        whole = learned_on_its_rows(model)
        own = model.break_ties(whole.outputs(whole.frame.own_rows))
        is_batched = model.shortcut(_OnResamples(units, np.arange(units.count)[None].repeat(2, 0)))
        size = max(_CELLS_IN_A_BATCH // own.size, 2) if is_batched else 1
        batches = ((count, (block, k)) for k, (count, block) in enumerate(draws.arrays(size)))
        shared, total = (model, chosen, units, unseen), None
        for part in run_blocks(
            _sums, shared, batches, R, unit="resamples", n_jobs=n_jobs, progress=progress
        ):
            total = part if total is None else _Sums(*map(np.add, total, part))
    assert total is not None
    if not (seen := total.times > 0).any():
        raise ArgumentError("no resample left out rows that have a cost. Raise R.")
    oob = (total.left_out[seen] / total.times[seen, None]).mean(axis=0)
    if not np.isfinite(oob).all():
        raise DataError("some left-out rows have an infinite cost. Use another cost.")
    apparent, no_information = chosen.of(model.y, own), _no_information(chosen, model.y, own)
    figures = _estimates(apparent, total.optimism / R, oob, no_information)
    figures = {name: chosen.rooted(values) for name, values in figures.items()}
    figures["optimism"] = figures["corrected"] - figures["apparent"]
    labels = model.candidates
    return BootstrapError(
        **{
            k: float(v[0]) if labels is None else pd.Series(v, labels, name=k)
            for k, v in figures.items()
        },
        _cost_title=chosen.title,
        _heading=[
            f"Bootstrap estimates of error: {model.recipe_formula}",
            f"{chosen.title}; {model.description}, {frame.row_count()}, {R:,} resamples",
        ],
    )
