"""Predictions and costs for a block of splits, from the coefficients that a shortcut found."""

import numpy as np

from formulacv.core.costs import TITLES, Cost, Loss, squared_error
from formulacv.core.model import Model
from formulacv.core.shortcuts import Shortcut
from formulacv.linalg.least_squares import row_blocks
from formulacv.linalg.nearby import NearbyFits

_FEW_ROWS = 64  # with fewer in a split, predicting split by split is mostly overhead
_MANY_SPLITS = 1000


def _means(model: Model, eta: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    assert model.family is not None
    offset = model.frame.offset
    return model.family.link.mean(eta if offset is None else eta + offset[rows, None])


def predict_tests(
    model: Model, coefficients: np.ndarray, tests: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Each split's means for its own run of `tests`."""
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


def costs_everywhere(
    model: Model, shortcut: Shortcut, cost: Cost, coefficients: np.ndarray, exact: np.ndarray
) -> np.ndarray:
    """The cost on all rows of each split that is `exact`, as (splits, candidates)."""
    loss = cost.loss
    x, y, (splits, width, candidates) = model.frame.matrix, model.y, coefficients.shape
    if loss is squared_error and (sums := shortcut.squared_errors(coefficients)) is not None:
        return sums / len(y)
    costs = np.zeros((splits, candidates))
    if loss is None:
        for position in exact.nonzero()[0]:
            costs[position] = cost.of(y, _means(model, x @ coefficients[position], slice(None)))
        return costs
    if candidates == 1 and cost.name in TITLES and np.count_nonzero(exact) >= _MANY_SPLITS:
        costs[exact] = _summed_nearby(model, loss, coefficients[exact, :, 0])
        return costs / len(y)
    # Transposed, so that numpy's inner loops run along the rows.
    side_by_side = coefficients.transpose(0, 2, 1).reshape(-1, width)
    step = max(2**15 // len(side_by_side), 64)
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        means = _means(model, (side_by_side @ x[rows].T).T, rows)
        costs += loss(y[rows, None], means).sum(axis=0).reshape(splits, candidates)
    return costs / len(y)


def _summed_nearby(model: Model, loss: Loss, coefficients: np.ndarray) -> np.ndarray:
    """So many splits hold out few rows each, and so have nearly the same coefficients."""
    assert (family := model.family) is not None

    def losses(eta: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        return [loss(model.y[rows, None], family.link.mean(eta).T).T]

    fits = NearbyFits(model.frame.matrix, model.frame.offset, coefficients)
    return fits.sums(losses, lambda rows: [np.ones((len(rows), 1))]).totals[0]
