"""Runs a model over a plan, by its shortcut where that is exact and by refitting elsewhere."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from formulacv.core.costs import Cost
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.core.loop import run_blocks, worker_count
from formulacv.core.model import Model
from formulacv.core.plans import Holdouts, Plan
from formulacv.core.shortcuts import PredictionShortcut, Shortcut
from formulacv.errors import FitError, FormulaCVError, FormulaError, gathering_warnings
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.one_out import OneOut, SharedDesign, members
from formulacv.formula.transforms import Stability
from formulacv.linalg.threads import threads_for
from formulacv.validation import forecasts
from formulacv.validation.from_coefficients import costs_everywhere, predict_tests
from formulacv.validation.rolling import Origins

_HELD_OUT_IN_A_BLOCK = 2**20
_SLOW_SPLITS_IN_A_BLOCK = 512
_WORTH_A_DESIGN = 4  # fewer folds are refitted sooner than their shortcut is made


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
    shortcut: Shortcut | PredictionShortcut | None = None
    must_refit: np.ndarray | None = None
    share: "_Share | None" = None


class _Share(NamedTuple):
    """Says that a job's splits are some `folds` of a `whole` job, which have one `design`."""

    whole: _Job
    folds: np.ndarray
    design: SharedDesign


class _Outcome(NamedTuple):
    """What a block gave, for these `folds` of the whole plan. `quick` counts those not refitted."""

    predictions: np.ndarray
    costs: np.ndarray | None
    folds: np.ndarray | range
    quick: int = 0
    method: str = "refit"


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
    job, workers = _Job(model, plan, unseen, cost_everywhere), worker_count(n_jobs)
    job = _with_shortcut(job) if shortcuts else job
    is_inner = plan.batch_of is not None
    run = partial(run_blocks, total=len(plan), unit="folds", progress=progress, is_inner=is_inner)
    groups = None
    if shortcuts and not job.shortcut and _may_share_designs(job):
        one_out = OneOut(model.frame)
        groups = one_out.groups()
    if groups is None:
        blocks = [(len(block), block) for block in _blocks(job, workers)]
        parts = list(run(_run_block, job, blocks, n_jobs=workers if len(blocks) > 1 else 1))
    else:
        pieces = _pieces(job, one_out, groups[plan.tests])
        parts = list(run(_run_piece, job, pieces, n_jobs=workers))
    method, refitted = "refit", len(plan) - sum([part.quick for part in parts])
    if refitted < len(plan):
        method = next(part.method for part in parts if part.quick)
        method += f", with {refitted} refitted" if refitted else ""
    outputs = np.concatenate([part.predictions for part in parts])
    costs = np.concatenate([p.costs for p in parts if p.costs is not None]) if job.cost else None
    if groups is not None:
        order = np.concatenate([part.folds for part in parts]).argsort()
        outputs, costs = outputs[order], None if costs is None else costs[order]
    return HeldOut(outputs, costs, method)


def _with_shortcut(job: _Job) -> _Job:
    model, plan = job.model, job.plan
    shortcut: Shortcut | PredictionShortcut | None = model.shortcut(plan)
    # The other kind predicts only the held-out rows, and only as they stand.
    if not (shortcut or job.cost or forecasts.is_iterated(model.frame, plan)):
        shortcut = model.prediction_shortcut(plan)
    must_refit = None
    # Even under "keep", a learned factor has only the levels of its training rows.
    if shortcut and (job.unseen != "keep" or job.share) and (factors := model.frame.factor_codes()):
        must_refit = np.logical_or.reduce([plan.loses_a_level(codes) for codes in factors])
    return _Job(model, plan, job.unseen, job.cost, shortcut, must_refit, job.share)


def _blocks(job: _Job, workers: int) -> list[range]:
    plan = job.plan
    if job.shortcut:
        # Many repeats of a tall frame are taken a few at a time, to spare memory.
        fitting = max(plan.n, _HELD_OUT_IN_A_BLOCK) * len(plan) // len(plan.tests)
        size = min(job.shortcut.block_size, fitting)
        # A user's function is called on each split's rows, which should not hold up the bar.
        if job.share and job.share.design.has_black_boxes or job.cost and not job.cost.loss:
            size = min(size, _SLOW_SPLITS_IN_A_BLOCK)
    else:
        size = 1 if workers == 1 else -(-len(plan) // (8 * workers))
    return [range(start, min(start + size, len(plan))) for start in range(0, len(plan), size)]


def _may_share_designs(job: _Job) -> bool:
    kind = type(job.model)
    predicts = kind.prediction_shortcut is not Model.prediction_shortcut and not job.cost
    offers = kind.shortcut is not Model.shortcut or predicts
    return offers and job.plan.leaves_one_out and job.model.frame.stability is Stability.LEARNED


_Piece = tuple[_Job | None, range]  # a share's job, or `None` for the whole one; and its splits


def _pieces(job: _Job, one_out: OneOut, groups: np.ndarray) -> Iterator[tuple[int, _Piece]]:
    """The blocks of leave-one-out, group by group, so that one design is in memory at a time."""
    for folds in members(groups):
        if len(folds) >= _WORTH_A_DESIGN and (shared := _shared_job(job, one_out, folds)):
            yield from ((len(block), (shared, block)) for block in _blocks(shared, 1))
        else:
            yield from ((1, (None, range(k, k + 1))) for k in folds.tolist())


def _shared_job(job: _Job, one_out: OneOut, folds: np.ndarray) -> _Job | None:
    """The job of some folds that learn alike, if the model has a shortcut on their design."""
    model, rows = job.model, job.plan.tests[folds]
    with gathering_all_warnings() as raised:
        design = one_out.design_without(rows[0], job.unseen == "keep")
        if design is None or raised:  # only refits can count such a warning
            return None
        try:
            twin = model.refit_candidates(design.frame)
        except FormulaCVError:
            return None
        wanted, own = model.candidates, twin.candidates
        if wanted is not None and own is not None and not own.equals(wanted):
            return None
        plan = Holdouts(job.plan.n, rows, job.plan.sizes[folds], job.plan.title)
        share = _Share(job, folds, design)
        shared = _with_shortcut(_Job(twin, plan, job.unseen, job.cost, share=share))
    return shared if shared.shortcut else None


def _run_piece(whole: _Job, piece: _Piece) -> _Outcome:
    return _run_block(piece[0] or whole, piece[1])


def _run_block(job: _Job, block: range) -> _Outcome:
    (n, width), family = job.model.frame.matrix.shape, job.model.family
    # Iterated fits carry every split of the block through all the rows.
    rows = n if family and family.is_least_squares else n * len(block)
    with nullcontext() if job.model.is_foreign else threads_for(rows, width):
        if job.shortcut is not None:
            return _run_shortcut(job, job.shortcut, block)
        parts, costs = zip(*(_refit(job, k) for k in block))
        return _Outcome(np.concatenate(parts), np.array(costs) if job.cost else None, block)


def _run_shortcut(job: _Job, shortcut: Shortcut | PredictionShortcut, block: range) -> _Outcome:
    found, exact = (shortcut.fit if isinstance(shortcut, Shortcut) else shortcut.predict)(block)
    if job.must_refit is not None:
        exact = exact & ~job.must_refit[block]
    whole, folds = (job.share.whole, job.share.folds[block]) if job.share else (job, block)
    if job.share and job.share.design.has_black_boxes:
        exact = exact & list(map(job.share.design.holds_without, job.plan.tests_of(block)))
    flagged = (~exact).nonzero()[0]
    bounds = job.plan.bounds[block.start : block.stop + 1] - job.plan.bounds[block.start]
    predictions, everywhere = found, None
    if isinstance(shortcut, Shortcut):  # what it found are coefficients
        found[flagged] = 0
        with np.errstate(all="ignore"):
            predictions = _predict_block(job, found, block, bounds)
            if job.cost:
                everywhere = costs_everywhere(job.model, shortcut, job.cost, found, exact)
    for place in flagged.tolist():
        predictions[bounds[place] : bounds[place + 1]], cost = _refit(whole, folds[place])
        if everywhere is not None:
            everywhere[place] = cost
    return _Outcome(predictions, everywhere, folds, len(block) - len(flagged), shortcut.name)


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
        return predict_tests(model, coefficients, job.plan.tests_of(block), bounds)

    def predict(rows: Rows, splits: np.ndarray) -> np.ndarray:
        assert model.family is not None
        eta = np.einsum("ij,ijc->ic", rows.matrix, coefficients[splits - block.start])
        return model.family.link.mean(eta if rows.offset is None else eta + rows.offset[:, None])

    return _iterated(job, model.frame, block, predict)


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
