"""The best subsets of each size that a search finds, with their least-squares fits."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from formulacv.linalg.least_squares import LM_TOLERANCE, solve, triangular_factor
from formulacv.models.subsets import stepwise
from formulacv.models.subsets.exhaustive import best_subsets
from formulacv.models.subsets.stepwise import Advance

METHODS = ("exhaustive", "forward", "backward", "seqrep")
# The others start from the model with every column, so they need as many rows as columns.
WIDE_METHODS = ("forward", "seqrep")


@dataclass(frozen=True)
class SubsetSearch:
    """How to search. The first `forced` columns are in every model, which has at most `largest`."""

    method: str
    forced: int
    largest: int
    nbest: int = 1


@dataclass(frozen=True)
class Subsets:
    """Models by size and then by fit: a row each of `which` and `coefficients`.

    `unusable` lists the columns left out as collinear. `full_rss` is that of the model with every
    column, or NaN where the columns outnumber the rows.
    """

    which: np.ndarray
    coefficients: np.ndarray
    rss: np.ndarray
    unusable: np.ndarray
    full_rss: float


def search_rows(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    searched: int,
    search: SubsetSearch,
    advance: Advance,
) -> Subsets:
    """Search the first `searched` columns of `x`; any others count only towards `full_rss`."""
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    if searched > np.count_nonzero(roots):
        rows = np.column_stack([x[:, :searched], y]) * roots[:, None]
        return _search_wide(rows[roots > 0], search, advance)
    solution = solve(x, y, weights)
    full_rss = float(np.square((y - x @ solution.coefficients) * roots).sum())
    kept = solution.kept[solution.kept < searched]
    rank = len(kept)
    factor = np.zeros((rank + 1, rank + 1))
    factor[:rank, :rank], factor[:rank, rank] = (
        solution.triangle[:rank, :rank],
        solution.effects[:rank],
    )
    factor[rank, rank] = np.sqrt(full_rss + np.square(solution.effects[rank:]).sum())
    found = search_factor(factor, kept, searched, search, advance)
    return Subsets(*found, np.delete(np.arange(searched), kept), full_rss)


def search_factor(
    factor: np.ndarray, kept: np.ndarray, width: int, search: SubsetSearch, advance: Advance
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`which`, `coefficients` and `rss`, from the triangular factor of independent columns.

    They are the columns `kept` out of `width`, followed by the response.
    """
    forced = int(np.count_nonzero(kept < search.forced))
    free = factor[forced:, forced:]
    largest = min(search.largest, len(kept)) - forced
    if largest < 1:
        subsets = []
    elif search.method == "exhaustive":
        subsets = best_subsets(free, largest, search.nbest, advance)
    elif search.method == "backward":
        subsets = stepwise.backward(free, largest, search.nbest, advance)
    else:
        subsets = _grow(free, np.zeros(len(free) - 1), largest, search, advance)
    return _fit(factor, forced, subsets, kept, width)


def _search_wide(rows: np.ndarray, search: SubsetSearch, advance: Advance) -> Subsets:
    width = rows.shape[1] - 1
    forced = solve(rows[:, : search.forced], rows[:, -1]).kept
    basis, free = np.linalg.qr(rows[:, forced])[0], rows[:, search.forced :]
    floors = LM_TOLERANCE**2 * np.einsum("ij,ij->j", free, free)[:-1]
    for _ in range(2):
        free = free - basis @ (basis.T @ free)
    largest = min(search.largest, len(rows)) - len(forced)
    subsets = _grow(free, floors, largest, search, advance) if largest > 0 else []
    kept = np.append(forced, np.arange(search.forced, width))
    found = _fit(rows[:, np.append(kept, width)], len(forced), subsets, kept, width)
    spent = np.einsum("ij,ij->j", free, free)[:-1] <= floors
    usable = np.append(forced, search.forced + np.flatnonzero(~spent))
    return Subsets(*found, np.delete(np.arange(width), usable), np.nan)


def _grow(
    free: np.ndarray, floors: np.ndarray, largest: int, search: SubsetSearch, advance: Advance
) -> list[list[int]]:
    method = stepwise.forward if search.method == "forward" else stepwise.sequential_replacement
    return method(free, floors, largest, search.nbest, advance)


def _fit(
    factor: np.ndarray, forced: int, subsets: list[list[int]], kept: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit each subset of the free columns; with none, fit just the forced columns."""
    subsets = subsets or [[]]
    which = np.zeros((len(subsets), width), dtype=bool)
    coefficients, rss = np.zeros(which.shape), np.empty(len(subsets))
    # A run of models that each extend the last shares one factorisation.
    order, start = [*range(forced), *(forced + j for j in subsets[0])], 0
    for stop, (subset, following) in enumerate(pairwise([*subsets, []]), 1):
        added = set(following).difference(subset)
        if len(added) == 1 and len(following) == len(subset) + 1:
            order.append(forced + added.pop())
            continue
        size, run = len(order), slice(start, stop)
        first = size - (stop - start) + 1
        triangle = triangular_factor(factor[:, order], factor[:, -1], None)
        effects, columns = np.append(triangle[:, -1], 0.0), kept[order]
        growing = np.zeros((size + 1, size))
        (np.linalg.inv(triangle[:size, :size]) * effects[:size]).T.cumsum(axis=0, out=growing[1:])
        coefficients[run, columns] = growing[first:]
        which[run, columns] = np.arange(size) < np.arange(first, size + 1)[:, None]
        rss[run] = np.square(effects[::-1]).cumsum()[::-1][first : size + 1]
        order, start = [*range(forced), *(forced + j for j in following)], stop
    return which, coefficients, rss
