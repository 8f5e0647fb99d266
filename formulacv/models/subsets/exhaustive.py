"""Exact best subsets by branch and bound on the dropping-column tree.

The tree is that of Gatu and Kontoghiorghes (2006), with the columns of every node sorted by
importance (Hofmann, Gatu and Kontoghiorghes, 2007). A node is a model whose first columns are
fixed; below it lie the models that lack some of the other, free, columns. It keeps the inverse of
the free columns' triangular factor, which gives the cost of dropping each in one pass. Only plane
rotations touch that inverse, so the condition number is never squared.

A model's *loss* is its residual sum of squares above the full model's.
"""

import math
from collections.abc import Callable

import numpy as np

from formulacv.compiled import compiled

# Ctrl-C and the progress bar are served between batches. With 40 columns, one of this many nodes
# takes some hundredths of a second.
_NODES_PER_BATCH = 10_000
# A node that has only this many columns left to choose is quicker to list than to branch.
_MOST_LISTED = 3
# Listing uses cross-products, so it is left out where they would lose more than seven digits.
_WORST_CONDITION_LISTED = 1e7


def best_subsets(
    factor: np.ndarray, largest: int, nbest: int, advance: Callable[[int], None]
) -> list[list[int]]:
    """The `nbest` best subsets of each size up to `largest`, by size and then by fit.

    `factor` is the triangular factor of independent columns followed by the response.
    `advance` is told how many more nodes have been searched.
    """
    p = factor.shape[1] - 1
    inverse = np.linalg.inv(factor[:p, :p])
    # Scale the columns so that no model's inverse cross-products have an eigenvalue above 1.
    # Dropping several columns then costs at least the sum of their squared coefficients.
    inverse /= np.linalg.norm(inverse, axis=1, keepdims=True)
    spectrum = np.linalg.eigvalsh(inverse @ inverse.T)
    inverse /= math.sqrt(spectrum[-1])
    listed = _MOST_LISTED if spectrum[-1] < _WORST_CONDITION_LISTED * spectrum[0] else 0

    inverses = np.empty((p, p, p + 1))
    inverses[0, :, 0], inverses[0, :, 1:] = factor[:p, p], inverse.T
    columns = np.tile(np.arange(p), (p, 1))
    nodes = np.zeros((p, 4), dtype=np.int64)
    nodes[0] = 0, p, largest, p
    records = np.full((largest + 1, nbest), np.inf)
    holders = np.zeros((largest + 1, nbest, largest), dtype=np.int64)
    tree = (nodes, columns, inverses, np.zeros((p, 3, p + 1)), np.zeros(p, dtype=np.int64))
    scratch = (np.empty((listed + 1, p + 1, p + 1)), np.empty(listed + 1, dtype=np.int64))
    search, depth = compiled(_search), 0
    batch = math.ceil(_NODES_PER_BATCH * (40 / max(p, 40)) ** 3)
    while (depth := search(*tree, *scratch, records, holders, depth, batch)) >= 0:
        advance(batch)
    return [holders[size, rank, :size].tolist() for size, rank in np.argwhere(records < np.inf)]


def _search(
    nodes: np.ndarray,
    columns: np.ndarray,
    inverses: np.ndarray,
    costs: np.ndarray,
    path: np.ndarray,
    grams: np.ndarray,
    picks: np.ndarray,
    records: np.ndarray,
    holders: np.ndarray,
    depth: int,
    budget: int,
) -> int:
    """Search `budget` nodes depth first; return the depth to resume at, or -1 when done.

    For the node at depth d:

    - `nodes[d]` counts its fixed and free columns, then gives the largest size whose record it
      might beat, and its next child (the number of free columns, if the node is new).
    - The fixed columns are the start of `path`; the free ones are in `columns[d]`.
    - Row i of `inverses[d]` is the response's i-th effect, then column i of the inverse factor.
    - `costs[d, 0]` is the node's loss, then its loss without each free column. `costs[d, 1]`
      has their squared coefficients in the same places, and `costs[d, 2]` has those that follow
      the next child, ascending.

    `records[size]` are the lowest losses so far and `holders[size]` their subsets. The steps are
    inner functions because numba compiles those in line.
    """
    last = records.shape[1] - 1

    def record(size: int, loss: float) -> None:
        rank = last
        while rank > 0 and loss < records[size, rank - 1]:
            records[size, rank] = records[size, rank - 1]
            for k in range(size):
                holders[size, rank, k] = holders[size, rank - 1, k]
            rank -= 1
        records[size, rank] = loss
        for k in range(size):
            holders[size, rank, k] = path[k]

    def price_columns(d: int, free: int) -> None:
        for j in range(1, free + 1):
            coefficient = variance = 0.0
            for i in range(j - 1, free):
                entry = inverses[d, i, j]
                coefficient += entry * inverses[d, i, 0]
                variance += entry * entry
            costs[d, 1, j] = coefficient * coefficient
            costs[d, 0, j] = costs[d, 0, 0] + coefficient * coefficient / variance

    def sort_columns(d: int, free: int) -> None:
        """Put the dearest columns first, where the biggest branches are."""
        for j in range(1, free):
            while j > 0 and costs[d, 0, j + 1] > costs[d, 0, j]:
                for k in range(2):
                    costs[d, k, j], costs[d, k, j + 1] = costs[d, k, j + 1], costs[d, k, j]
                columns[d, j - 1], columns[d, j] = columns[d, j], columns[d, j - 1]
                a, b = inverses[d, j - 1, j], inverses[d, j, j]
                length = math.sqrt(a * a + b * b)
                sin, cos = a / length, b / length
                for k in range(j):
                    upper, lower = inverses[d, j - 1, k], inverses[d, j, k]
                    inverses[d, j - 1, k] = cos * upper - sin * lower
                    inverses[d, j, k] = sin * upper + cos * lower
                for i in range(j, free):
                    inverses[d, i, j], inverses[d, i, j + 1] = (
                        inverses[d, i, j + 1],
                        inverses[d, i, j],
                    )
                inverses[d, j - 1, j] = -sin * inverses[d, j, j]
                inverses[d, j, j] *= cos
                inverses[d, j, j + 1] = length
                j -= 1

    def record_leading_runs(d: int, fixed: int, free: int, largest: int) -> None:
        for j in range(free):
            path[fixed + j] = columns[d, j]
        loss = costs[d, 0, 0]
        for j in range(free - 1, -1, -1):
            if fixed + j < largest and loss < records[fixed + j + 1, last]:
                record(fixed + j + 1, loss)
            loss += inverses[d, j, 0] * inverses[d, j, 0]

    def largest_of_child(d: int, fixed: int, free: int, largest: int, child: int) -> int:
        """The largest size whose record the child might beat, or 0."""
        left = free - child - 1
        k, square = left - 1, costs[d, 1, child + 2]
        while k > 0 and costs[d, 2, k - 1] > square:
            costs[d, 2, k] = costs[d, 2, k - 1]
            k -= 1
        costs[d, 2, k] = square
        bound, found = costs[d, 0, 0] + costs[d, 1, child + 1], 0
        for k in range(left):
            size = fixed + free - 1 - k
            if size <= largest:
                loss = records[size, last]
                if bound < loss and costs[d, 0, child + 1] < loss:
                    found = size
                    break
            bound += costs[d, 2, k]
        return found

    def drop_column(d: int, child: int, left: int) -> None:
        """Rotate the column's row of the inverse into one last entry, and leave that out."""
        a = inverses[d, child, child + 1]
        inverses[d + 1, 0, 0] = inverses[d, child, 0]
        for i in range(left):
            source = child + i + 1
            b = inverses[d, source, child + 1]
            length = math.sqrt(a * a + b * b)
            sin, cos, a = a / length, b / length, length
            inverses[d + 1, i, i + 1] = 0.0
            for k in range(i + 2):
                upper, lower = inverses[d + 1, i, k], inverses[d, source, child + 1 + k if k else 0]
                inverses[d + 1, i, k] = cos * upper - sin * lower
                inverses[d + 1, i + 1, k] = sin * upper + cos * lower
            columns[d + 1, i] = columns[d, source]
        costs[d + 1, 0, 0] = costs[d, 0, child + 1]

    def cross_products(d: int, free: int) -> None:
        """Fill the lower triangle of `grams[0]` for the response and the free columns."""
        for i in range(free):
            grams[1, 0, i] = inverses[d, i, 0]
            for k in range(i + 1):
                grams[1, i + 1, k] = 0.0
            grams[1, i + 1, i] = 1.0
            for j in range(i):
                entry = inverses[d, i, j + 1]
                for k in range(j + 1):
                    grams[1, i + 1, k] -= entry * grams[1, j + 1, k]
            entry = 1 / inverses[d, i, i + 1]
            for k in range(i + 1):
                grams[1, i + 1, k] *= entry
        for i in range(free + 1):
            for j in range(i + 1):
                total = 0.0
                for k in range(j if j else i if i else free):
                    total += grams[1, i, k] * grams[1, j, k]
                grams[0, i, j] = total
        grams[0, 0, 0] += costs[d, 0, 0]

    def list_subsets(d: int, fixed: int, free: int, largest: int) -> None:
        """Try every way to add free columns up to size `largest`, by Gaussian elimination."""
        level = 0
        picks[0] = free
        while level >= 0:
            pick, size = picks[level], fixed + level + 1
            if pick == 0:
                level -= 1
                continue
            picks[level] = pick - 1
            path[size - 1] = columns[d, pick - 1]
            pivot = 1 / grams[level, pick, pick]
            slope = grams[level, pick, 0] * pivot
            loss = grams[level, 0, 0] - slope * grams[level, pick, 0]
            if loss < records[size, last]:
                record(size, loss)
            if size == largest:
                continue
            if size + 1 == largest:
                # The last column needs only the diagonal, and seldom sets a record.
                needed, hopeful = loss - records[largest, last], False
                for j in range(1, pick):
                    entry = grams[level, pick, j]
                    product = grams[level, j, 0] - slope * entry
                    square = grams[level, j, j] - pivot * entry * entry
                    hopeful |= product * product > needed * square
                if not hopeful:
                    continue
            grams[level + 1, 0, 0] = loss
            for i in range(1, pick):
                entry = pivot * grams[level, pick, i]
                for j in range(i + 1):
                    grams[level + 1, i, j] = grams[level, i, j] - entry * grams[level, pick, j]
            level += 1
            picks[level] = pick - 1

    while depth >= 0:
        fixed, free, largest = nodes[depth, 0], nodes[depth, 1], nodes[depth, 2]
        child = nodes[depth, 3]
        if child == free:
            if budget == 0:
                break
            budget -= 1
            if depth > 0 and largest - fixed < len(picks):
                cross_products(depth, free)
                list_subsets(depth, fixed, free, largest)
                depth -= 1
                continue
            price_columns(depth, free)
            sort_columns(depth, free)
            record_leading_runs(depth, fixed, free, largest)
            child = free - 2
        # A child fixes the columns before its own, drops that one, and leaves the rest free.
        while child >= 0:
            child_largest = largest_of_child(depth, fixed, free, largest, child)
            if child_largest:
                break
            child -= 1
        if child < 0:
            depth -= 1
            continue
        nodes[depth, 3] = child - 1
        left = free - child - 1
        drop_column(depth, child, left)
        depth += 1
        nodes[depth, 0], nodes[depth, 1] = fixed + child, left
        nodes[depth, 2], nodes[depth, 3] = child_largest, left
    return depth
