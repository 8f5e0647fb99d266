"""Held-out rows as forecasts: iterated where the formula has lags, and described in any case."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from formulacv.core.model import Model
from formulacv.core.plans import Plan, runs
from formulacv.errors import ArgumentError, DataError, counted, listing
from formulacv.formula.expressions import RowsOf
from formulacv.formula.forecasting import (
    Recursion,
    known_columns,
    lags_its_response,
    lead_of_response,
)
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.validation.rolling import Origins

# Predictions as rows x candidates, given some rows and the split to which each belongs.
Predictor = Callable[[Rows, np.ndarray], np.ndarray]

_USE_ORIGINS = "cv(fit, folds=rolling_origin(initial))"


class _Paths(NamedTuple):
    """Every period from an origin to the last one forecast, for each split and unit in turn.

    For each such stop: its split, its step from 1, and its row in the frame (-1 if it has none).
    `tests` gives the stop of each held-out row.
    """

    splits: np.ndarray
    steps: np.ndarray
    rows: np.ndarray
    tests: np.ndarray

    @classmethod
    def of(cls, frame: ModelFrame, plan: Origins, block: range) -> "_Paths":
        timeline, held_out = frame.source.timeline, frame.rows[plan.tests_of(block)]
        owners, origins = np.repeat(block, plan.sizes[block]), plan.last_known(timeline.ticks)
        ahead, count = timeline.ticks[held_out] - origins[owners], timeline.units.max() + 1
        paths, path_of = np.unique(owners * count + timeline.units[held_out], return_inverse=True)
        lengths = np.zeros(len(paths), np.intp)
        np.maximum.at(lengths, path_of, ahead)
        splits, units = np.divmod(paths.repeat(lengths), count)
        steps, positions = (
            runs(np.ones_like(lengths), lengths),
            np.full(len(timeline.ticks) + 1, -1),
        )
        positions[frame.rows] = np.arange(frame.n)
        rows = positions[timeline.find(units, origins[splits] + steps)]
        return cls(splits, steps, rows, (lengths.cumsum() - lengths)[path_of] + ahead - 1)

    def unbroken(self) -> np.ndarray:
        """Which held-out rows have a complete row in every period since their origin."""
        missing = np.append(0, (self.rows < 0).cumsum())
        return missing[self.tests + 1] == missing[self.tests + 1 - self.steps[self.tests]]


def is_iterated(frame: ModelFrame, plan: Plan) -> bool:
    """Whether some of a frame's lags have not yet happened at the origins of a plan."""
    if not (frame.formula.lags and isinstance(plan, Origins)):
        return False
    return bool(Recursion(frame.formula, plan.furthest).lags)


def prepared(plan: Origins, models: Sequence[Model]) -> Origins:
    """`plan`, checked against the models' lags, less any rows that forecasts could not reach."""
    frames = [frame for model in models for frame in (model.frame, model.recipe_frame)]
    if not (lagged := [frame for frame in frames if frame.formula.lags]):
        return plan
    ticks = lagged[0].source.timeline.ticks
    ahead = ticks[frames[0].rows[plan.tests]] - plan.last_known(ticks).repeat(plan.sizes)
    if ahead.min() < 1:
        raise ArgumentError(
            "the lags follow another order than time= gives. Sort the rows by that time first."
        )
    if (lead := max(lead_of_response(frame.formula) for frame in lagged)) > ahead.min():
        raise ArgumentError(
            f"the response is observed {lead} periods after its row, so the last training rows "
            f"would see the future. Use rolling_origin(..., gap={lead - 1})."
        )
    plan.furthest = int(ahead.max())
    if not (iterated := [frame for frame in lagged if is_iterated(frame, plan)]):
        return plan
    if models[0].classes is not None:
        raise ArgumentError(
            "a forecast of a class cannot stand in for its lag. Forecast directly instead: use "
            f"lags of {plan.furthest} or more, and rolling_origin(..., gap={plan.furthest - 1})."
        )
    return plan.holding_out(_Paths.of(iterated[0], plan, range(len(plan))).unbroken())


def iterate(
    training: ModelFrame,
    whole: ModelFrame,
    plan: Origins,
    block: range,
    predict: Predictor,
    candidates: int,
    unseen: str,
) -> np.ndarray:
    """Forecast a block of splits step by step, with each candidate fed its own forecasts."""
    paths = _Paths.of(whole, plan, block)
    if not paths.unbroken().all():
        raise DataError("forecasts cannot be iterated through an incomplete row. Fill it in.")
    steps = Recursion(training.formula, int(paths.steps.max()))
    forecasts = np.empty((len(paths.rows), candidates))
    series = {name: np.empty_like(forecasts) for name in steps.lags}
    for step in range(1, paths.steps.max() + 1):
        stops = np.flatnonzero(paths.steps == step)
        lagged = {
            name: steps.column(name, series[name][stops - lag.periods].ravel())
            for name, lag in steps.lags.items()
            if lag.periods < step
        }
        rows = paths.rows[stops].repeat(candidates)
        built = training.held_out(whole, rows, unseen, lagged)
        every = predict(built, paths.splits[stops].repeat(candidates))
        forecasts[stops] = every.reshape(-1, candidates, candidates).diagonal(axis1=1, axis2=2)
        columns = RowsOf(training.formula.columns, whole.rows[rows])
        columns.update(lagged)
        for name, values in steps.series(forecasts[stops].ravel(), columns).items():
            series[name][stops] = values.reshape(-1, candidates)
    return forecasts[paths.tests]


def refuse_random_folds(models: Sequence[Model], alternatives: str) -> None:
    for model in models:
        if lags_its_response(model.frame.formula) or lags_its_response(model.recipe_frame.formula):
            raise ArgumentError(
                f"{model.recipe_formula} has lags of its response, so random splits would train on "
                f"the future, and on held-out responses. Use {_USE_ORIGINS}, {alternatives}."
            )


def notes(model: Model, plan: Plan) -> tuple[str, ...]:
    """What a printout must say, lest its errors be taken for those of other forecasts."""
    formula = model.recipe_frame.formula
    if not isinstance(plan, Origins):
        realised = f"Rows are predicted from their realised lags; to forecast, use {_USE_ORIGINS}."
        return (realised,) if lags_its_response(formula) else ()
    if not formula.lags:
        return ("Each row is predicted from its own predictors, as if known at the origin.",)
    lines = (
        ["Forecasts are iterated from each origin."]
        if is_iterated(model.recipe_frame, plan)
        else []
    )
    if known := known_columns(formula):
        lines.append(f"Taken as known at the origin: {listing(known)}.")
    if plan.unreached:
        lines.append(f"Left out: {counted(plan.unreached, 'forecast')} beyond an incomplete row.")
    return tuple(lines)
