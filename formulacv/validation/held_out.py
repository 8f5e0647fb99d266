"""Runs a model over a plan, by its shortcut where that is exact and by refitting elsewhere."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from formulacv.core.costs import Cost, squared_error
from formulacv.core.loop import run_blocks, worker_count
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.core.shortcuts import PredictionShortcut, Shortcut
from formulacv.errors import FitError, FormulaError, gathering_warnings
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.transforms import Stability
from formulacv.linalg.least_squares import row_blocks
from formulacv.linalg.threads import threads_for
from formulacv.validation import forecasts
from formulacv.validation.rolling import Origins

_HELD_OUT_IN_A_BLOCK = 2**20
_FEW_ROWS = 64  # with fewer in a split, predicting split by split is mostly overhead


class HeldOut(NamedTuple):
    """`Model.outputs` in the order of `plan.tests`, and each split's model's cost on all rows."""

    outputs: np.ndarray
    costs_everywhere: np.ndarray | None
    method: str


@dataclass(frozen=True)
class _Job:
    model: Model
    plan: Plan
    unseen: str
    cost: Cost | None
    shortcut: Shortcut | PredictionShortcut | None
    must_refit: np.ndarray | None


def predict_held_out(
    model: Model,
    plan: Plan,
    *,
    unseen: str = "error",
    cost_everywhere: Cost | None = None,
    shortcuts: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> HeldOut:
    """Predict each split's held-out rows from its training rows alone.

    `unseen` is "error" or "average"; or, for a model's own tuning, "keep", which gives every
    split the columns of all the frame's levels.
    """
    model.frame.refuse_unlearnable()
    shortcut: Shortcut | PredictionShortcut | None = model.shortcut(plan) if shortcuts else None
    # The other kind predicts only the held-out rows, and only as they stand.
    if shortcuts and not (shortcut or cost_everywhere or forecasts.is_iterated(model.frame, plan)):
        shortcut = model.prediction_shortcut(plan)
    must_refit = None
    if unseen != "keep" and (factors := model.frame.factor_codes()) and shortcut:
        must_refit = np.logical_or.reduce([plan.loses_a_level(codes) for codes in factors])
    job = _Job(model, plan, unseen, cost_everywhere, shortcut, must_refit)
    workers = worker_count(n_jobs)
    if shortcut:
        # Many repeats of a tall frame are taken a few at a time, to spare memory.
        fitting = max(plan.n, _HELD_OUT_IN_A_BLOCK) * len(plan) // len(plan.tests)
        size = min(shortcut.block_size, fitting)
    else:
        size = 1 if workers == 1 else -(-len(plan) // (8 * workers))
    blocks = [range(start, min(start + size, len(plan))) for start in range(0, len(plan), size)]
    parts = list(
        run_blocks(
            _run_block,
            job,
            [(len(block), block) for block in blocks],
            len(plan),
            unit="folds",
            n_jobs=workers if len(blocks) > 1 else 1,
            progress=progress,
            is_inner=plan.batch_of is not None,
        )
    )
    predictions, costs, refitted = zip(*parts)
    method = "refit"
    if shortcut and sum(refitted) < len(plan):
        method = shortcut.name + (f", with {sum(refitted)} refitted" if any(refitted) else "")
    everywhere = np.concatenate(costs) if cost_everywhere else None
    return HeldOut(np.concatenate(predictions), everywhere, method)


def _run_block(job: _Job, block: range) -> tuple[np.ndarray, np.ndarray | None, int]:
    (n, width), family = job.model.frame.matrix.shape, job.model.family
    # Iterated fits carry every split of the block through all the rows.
    rows = n if family and family.is_least_squares else n * len(block)
    with nullcontext() if job.model.is_foreign else threads_for(rows, width):
        if job.shortcut is not None:
            return _run_shortcut(job, job.shortcut, block)
        parts, costs = zip(*(_refit(job, k) for k in block))
        return np.concatenate(parts), np.array(costs) if job.cost else None, len(block)


def _run_shortcut(
    job: _Job, shortcut: Shortcut | PredictionShortcut, block: range
) -> tuple[np.ndarray, np.ndarray | None, int]:
    found, exact = (shortcut.fit if isinstance(shortcut, Shortcut) else shortcut.predict)(block)
    if job.must_refit is not None:
        exact = exact & ~job.must_refit[block]
    flagged = (~exact).nonzero()[0]
    bounds = job.plan.bounds[block.start : block.stop + 1] - job.plan.bounds[block.start]
    predictions, everywhere = found, None
    if isinstance(shortcut, Shortcut):  # what it found are coefficients
        found[flagged] = 0
        with np.errstate(all="ignore"):
            predictions = _predict_block(job, found, block, bounds)
            everywhere = _costs_everywhere(job, found, exact) if job.cost else None
    for position in flagged.tolist():
        predictions[bounds[position] : bounds[position + 1]], cost = _refit(job, block[position])
        if everywhere is not None:
            everywhere[position] = cost
    return predictions, everywhere, len(flagged)


def _refit(job: _Job, k: int) -> tuple[np.ndarray, np.ndarray | None]:
    whole, train, test = job.model.frame, job.plan.train(k), job.plan.test(k)
    try:
        fitted = job.model.refit_candidates(whole.relearn(train, keep_levels=job.unseen == "keep"))
    except (FitError, FormulaError) as error:
        inner = str(error).replace("on the training rows of fold", "in inner fold", 1)
        rows = job.plan.batch_of or f"the training rows of fold {k}"
        raise type(error)(f"on {rows}, {inner}") from None
    # Selection may have given the fit a formula of its own.
    training = fitted.frame
    predict = partial(_outputs, job.model, fitted)
    if forecasts.is_iterated(training, job.plan):
        predictions = _iterated(job, training, range(k, k + 1), lambda rows, _: predict(rows))
    else:
        predictions = predict(training.held_out(whole, test, job.unseen))
    if job.cost is None:
        return predictions, None
    if training.n == len(train) and job.plan.trains_on_the_rest:
        # The training rows are built already.
        everywhere = np.empty((whole.n, *predictions.shape[1:]))
        everywhere[train] = predict(training.own_rows)
        everywhere[test] = predictions
    else:
        everywhere = predict(training.held_out(whole, np.arange(whole.n), job.unseen))
    return predictions, job.cost.of(job.model.y, everywhere)


def _outputs(whole: Model, fitted: Model, rows: Rows) -> np.ndarray:
    """A fold's outputs, for the whole model's candidates and classes, of which it may lack some."""
    outputs, wanted, own = fitted.outputs(rows), whole.candidates, fitted.candidates
    if wanted is not None and own is not None and not own.equals(wanted):
        if (positions := own.get_indexer(wanted)).min() < 0:
            raise FitError(
                f"a training fold lacks the candidate {wanted[positions.argmin()]!r}. The model's "
                "refit_candidates must give the candidates of the fit to all rows."
            )
        outputs = outputs[:, positions]
    if whole.family is not None or fitted.classes == whole.classes:
        return outputs
    known = pd.Index(whole.classes).get_indexer(pd.Index(fitted.classes))
    widened = np.zeros((*outputs.shape[:2], 1 + len(whole.classes or ()) * whole.has_probabilities))
    widened[:, :, 0] = known[outputs[:, :, 0].astype(np.intp)]
    widened[:, :, 1 + known[: outputs.shape[2] - 1]] = outputs[:, :, 1:]
    return widened


def _means(model: Model, eta: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    assert model.family is not None
    offset = model.frame.offset
    return model.family.link.mean(eta if offset is None else eta + offset[rows, None])


def _iterated(
    job: _Job, training: ModelFrame, block: range, predict: forecasts.Predictor
) -> np.ndarray:
    assert isinstance(job.plan, Origins)
    count = 1 if job.model.candidates is None else len(job.model.candidates)
    return forecasts.iterate(training, job.model.frame, job.plan, block, predict, count, job.unseen)


def _predict_block(
    job: _Job, coefficients: np.ndarray, block: range, bounds: np.ndarray
) -> np.ndarray:
    model = job.model
    if not forecasts.is_iterated(model.frame, job.plan):
        return _predict_tests(model, coefficients, job.plan.tests_of(block), bounds)

    def predict(rows: Rows, splits: np.ndarray) -> np.ndarray:
        assert model.family is not None
        eta = np.einsum("ij,ijc->ic", rows.matrix, coefficients[splits - block.start])
        return model.family.link.mean(eta if rows.offset is None else eta + rows.offset[:, None])

    return _iterated(job, model.frame, block, predict)


def _predict_tests(
    model: Model, coefficients: np.ndarray, tests: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    x, (splits, width, candidates) = model.frame.matrix, coefficients.shape
    if splits > _FEW_ROWS and 8 * len(tests) >= splits * len(x) and len(tests) > splits:
        # One product for all the rows is quicker than picking out so large a share of them.
        eta = np.tensordot(coefficients, x, (1, 1)).swapaxes(1, 2).reshape(-1, candidates)
        places = np.repeat(np.arange(splits) * len(x), np.diff(bounds)) + tests
        return _means(model, eta.take(places, axis=0), tests)
    if len(tests) * candidates < _FEW_ROWS * splits or len(tests) == splits:
        own = coefficients if len(tests) == splits else coefficients.repeat(np.diff(bounds), axis=0)
        return _means(model, np.einsum("ij,ijc->ic", x.take(tests, axis=0), own), tests)
    eta = np.empty((len(tests), candidates))
    for low, high, fitted in zip(bounds, bounds[1:], coefficients):
        for run in row_blocks(high - low, width):
            eta[low:high][run] = x.take(tests[low:high][run], axis=0) @ fitted
    return _means(model, eta, tests)


def _costs_everywhere(job: _Job, coefficients: np.ndarray, exact: np.ndarray) -> np.ndarray:
    assert job.cost is not None and isinstance(job.shortcut, Shortcut)
    model, loss = job.model, job.cost.loss
    x, y, (splits, width, candidates) = model.frame.matrix, model.y, coefficients.shape
    if loss is squared_error and (sums := job.shortcut.squared_errors(coefficients)) is not None:
        return sums / len(y)
    costs = np.zeros((splits, candidates))
    if loss is None:
        for position in exact.nonzero()[0]:
            costs[position] = job.cost.of(y, _means(model, x @ coefficients[position], slice(None)))
        return costs
    # Transposed, so that numpy's inner loops run along the rows.
    side_by_side = coefficients.transpose(0, 2, 1).reshape(-1, width)
    step = max(2**15 // len(side_by_side), 64)
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        means = _means(model, (side_by_side @ x[rows].T).T, rows)
        costs += loss(y[rows, None], means).sum(axis=0).reshape(splits, candidates)
    return costs / len(y)


def learned_on_its_rows(model: Model) -> Model:
    """`model`, refitted if its terms were learned on rows that it then left out."""
    frame = model.frame
    if frame.covers_source or frame.stability is not Stability.LEARNED:
        return model
    return model.refit_candidates(frame.relearn(np.arange(frame.n)))


def without_weightless_rows(model: Model) -> Model:
    """`model` on just the rows that count, since a row of weight zero is as good as absent."""
    model = model.by_case()
    weights = model.response.weights
    if weights is None or weights.all():
        return model
    with gathering_warnings():  # the fit itself gave them
        return model.refit_candidates(model.frame.relearn(np.flatnonzero(weights)))
