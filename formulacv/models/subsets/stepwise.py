"""Greedy searches for subsets: forward, backward and sequential replacement.

These follow Miller (2002), Subset Selection in Regression, chapter 3. Each takes `residuals`,
the free columns and then the response with any forced columns projected out, and gives lists of
columns by size and then by fit. `floors` are the squared lengths at or below which what is left
of a column is rounding error.
"""

from collections.abc import Callable

import numpy as np

from formulacv.linalg.least_squares import triangular_factor

Advance = Callable[[int], None]

# Gains this close are ties, which the earlier column wins whatever the rounding.
_TIE = 1e-11
# A squared length updated by subtraction is measured again once it has shrunk this much.
_STALE = 1e-4


def _highest(gains: np.ndarray, count: int) -> list[int]:
    """The positions of the `count` highest gains; a negative gain marks a barred column."""
    top = gains.max()
    if top < 0:
        return []
    first = int((gains >= top * (1 - _TIE)).argmax())
    if count == 1:
        return [first]
    others = np.argsort(-gains, kind="stable")[:count].tolist()
    return [first, *(j for j in others if j != first and gains[j] >= 0)][:count]


def forward(
    residuals: np.ndarray, floors: np.ndarray, largest: int, nbest: int, advance: Advance
) -> list[list[int]]:
    """Add the column that lowers the RSS most, until `largest` are in or none is independent."""
    columns, response = residuals[:, :-1].T.copy(), residuals[:, -1].copy()
    basis = np.empty((largest, len(response)))
    squares = np.einsum("ij,ij->i", columns, columns)
    measured = np.where(squares > floors, squares, -np.inf)
    squares[measured < 0] = np.inf
    chosen: list[int] = []
    subsets = []
    for size in range(largest):
        earlier = basis[:size]
        if (stale := np.flatnonzero(squares < _STALE * measured)).size:
            columns[stale] -= columns[stale] @ earlier.T @ earlier
            squares[stale] = measured[stale] = np.square(columns[stale]).sum(axis=1)
            spent = stale[squares[stale] <= floors[stale]]
            squares[spent], measured[spent] = np.inf, -np.inf
        gains = np.where(measured > 0, np.square(columns @ response) / squares, -1.0)
        if not (best := _highest(gains, nbest)):
            break
        subsets += [[*chosen, column] for column in best]
        chosen.append(best[0])
        squares[best[0]], measured[best[0]] = np.inf, -np.inf
        direction = columns[best[0]] - earlier @ columns[best[0]] @ earlier
        direction -= earlier @ direction @ earlier
        basis[size] = direction / np.sqrt(direction @ direction)
        response -= basis[: size + 1] @ response @ basis[: size + 1]
        squares -= np.square(columns @ basis[size])
        advance(1)
    return subsets


def backward(factor: np.ndarray, largest: int, nbest: int, advance: Advance) -> list[list[int]]:
    """Drop the column that raises the RSS least. `factor` is triangular and of full rank."""
    p = factor.shape[1] - 1
    # Row j is the direction that leaves the model's span with column j; the last is the response.
    rows = np.vstack([np.linalg.inv(factor[:p, :p]), factor[:p, p]])
    kept = list(range(p))
    by_size = [[kept.copy()]]
    while len(kept) > 1:
        squares = np.einsum("ij,ij->i", rows[:-1], rows[:-1])
        cheapest = np.argsort(np.square(rows[:-1] @ rows[-1]) / squares, kind="stable")[:nbest]
        by_size.append([kept[:j] + kept[j + 1 :] for j in cheapest])
        dropped = cheapest[0]
        # Reflect that direction onto the last axis, and leave the axis out.
        mirror = rows[dropped] / np.sqrt(squares[dropped])
        mirror[-1] += np.copysign(1.0, mirror[-1])
        rows = np.concatenate([rows[:dropped], rows[dropped + 1 :]])
        rows = rows[:, :-1] - np.outer(rows @ mirror / abs(mirror[-1]), mirror[:-1])
        del kept[dropped]
        advance(1)
    return [subset for subsets in by_size[::-1][:largest] for subset in subsets]


def sequential_replacement(
    residuals: np.ndarray, floors: np.ndarray, largest: int, nbest: int, advance: Advance
) -> list[list[int]]:
    """Add a column, then make the best exchange of one column for another until none helps.

    Each size starts from forward selection's model if that is better, so it is never worse.
    """
    greedy = [subset[-1] for subset in forward(residuals, floors, largest, 1, lambda _: None)]
    effects = triangular_factor(residuals[:, greedy], residuals[:, -1], None)[:, -1]
    greedy_rss = np.append(np.cumsum(effects[::-1] ** 2)[::-1], 0.0)
    noise = 1e-24 * greedy_rss[0]
    subsets, chosen, rss = [], greedy[:1], np.inf
    for size in range(1, len(greedy) + 1):
        if greedy_rss[size] <= rss:
            chosen = greedy[:size]
        previous = np.inf
        while True:
            rss, exchanged, added = _neighbours(residuals, floors, chosen)
            leaving, entering = np.unravel_index(exchanged.argmin(), exchanged.shape)
            if rss >= previous or exchanged[leaving, entering] >= rss * (1 - 1e-10) - noise:
                break
            chosen = [*chosen[:leaving], *chosen[leaving + 1 :], int(entering)]
            previous = rss
        subsets.append(chosen)
        if nbest > 1:
            for position in np.argsort(exchanged, axis=None, kind="stable")[: nbest - 1]:
                leaving, entering = np.unravel_index(position, exchanged.shape)
                if exchanged[leaving, entering] < np.inf:
                    subsets.append([*chosen[:leaving], *chosen[leaving + 1 :], int(entering)])
        chosen, rss = [*chosen, int(added.argmin())], added.min()
        advance(1)
    return subsets


def _neighbours(
    residuals: np.ndarray, floors: np.ndarray, chosen: list[int]
) -> tuple[float, np.ndarray, np.ndarray]:
    """The RSS of `chosen`, with each of them exchanged for each column, and with each added."""
    basis, factor = np.linalg.qr(residuals[:, chosen])
    inside = basis.T @ residuals
    outside = residuals - basis @ inside
    squares, products = np.einsum("ij,ij->j", outside, outside), outside[:, -1] @ outside
    rss, squares, products = squares[-1], squares[:-1], products[:-1]
    squares[chosen] = -np.inf
    # Dropping a chosen column gives one direction back to every residual.
    directions = np.linalg.inv(factor)
    back = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ inside
    back, response = back[:, :-1], back[:, -1:]

    def after_adding(rss: np.ndarray, products: np.ndarray, squares: np.ndarray) -> np.ndarray:
        barred = np.full(squares.shape, -np.inf)
        return rss - np.divide(products**2, squares, out=barred, where=squares > floors)

    exchanged = after_adding(rss + response**2, products + back * response, squares + back**2)
    return float(rss), exchanged, after_adding(rss, products, squares)
