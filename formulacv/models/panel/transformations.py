"""How `plm`'s between, first-difference and random-effects models transform a table's rows."""

from typing import NamedTuple

import numpy as np

from formulacv.errors import ArgumentError, FitError
from formulacv.linalg.absorption import Absorption
from formulacv.linalg.least_squares import solve
from formulacv.models.panel.within import Within

MOST_PERIODS = 2000  # of the smaller set in two-way random effects, whose table is dense


def group_sums(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(codes, column) for column in table.T])


def group_means(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    return group_sums(codes, table) / np.bincount(codes)[:, None]


def between(table: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's means, which stand at its first row; and which rows those are."""
    used = np.zeros(len(codes), bool)
    used[np.unique(codes, return_index=True)[1]] = True
    return group_means(codes, table)[codes[used]], used


def differences(
    table: np.ndarray, units: np.ndarray, ticks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row less its unit's last, however long before; and which rows have such a one."""
    order, before = np.lexsort([ticks, units]), np.full(len(units), -1)
    follows = np.diff(units[order]) == 0
    if (np.diff(ticks[order])[follows] == 0).any():
        raise ArgumentError(
            "first differences need each unit once in a period. Resample whole units."
        )
    before[order[1:][follows]] = order[:-1][follows]
    used = before >= 0
    return table[used] - table[before[used]], used


class Variances(NamedTuple):
    """The variance of the idiosyncratic error, and that of each set of random effects."""

    idiosyncratic: float
    effects: np.ndarray


def swamy_arora(table: np.ndarray, groups: list[np.ndarray]) -> Variances:
    """The variances that equate the within and between sums of squares to their expectations.

    For unbalanced panels, see Baltagi and Chang (1994) and Baltagi, Song and Jung (2002).
    """
    demeaned, n = table.copy(), len(table)
    absorbed = Within.demean(demeaned, Absorption(groups)).absorption.rank
    inner = solve(demeaned[:, :-1], demeaned[:, -1])
    residuals = demeaned[:, -1] - demeaned[:, :-1] @ inner.coefficients
    if (df := n - absorbed - inner.rank) < 1:
        raise FitError("random effects need several rows of some units. Use model='pooling'.")
    noise = residuals @ residuals / df
    multiples, excess = np.empty((len(groups),) * 2), np.empty(len(groups))
    for j, codes in enumerate(groups):
        means, sizes = group_means(codes, table), np.bincount(codes)
        outer = solve(means[:, :-1], means[:, -1], sizes)
        if len(sizes) <= outer.rank:
            raise FitError(
                f"random effects need more groups than coefficients, but there are {len(sizes)} "
                f"for {outer.rank}. Use model='within', or fewer regressors."
            )
        residuals = means[:, -1] - means[:, :-1] @ outer.coefficients
        excess[j] = sizes @ residuals**2 - (len(sizes) - outer.rank) * noise
        basis = (means[:, :-1] @ outer.whitener)[codes]
        for k, other in enumerate(groups):
            multiples[j, k] = (n if j == k else len(sizes)) - (group_sums(other, basis) ** 2).sum()
    return Variances(noise, np.maximum(np.linalg.solve(multiples, excess), 0))


def quasi_demeaned(table: np.ndarray, groups: list[np.ndarray], ratios: np.ndarray) -> np.ndarray:
    """The table with errors made independent, given each set's variance over the idiosyncratic."""
    larger = int(np.argmax([codes.max() for codes in groups]))
    first, sizes = groups[larger], np.bincount(groups[larger])
    theta = 1 - (1 + sizes * ratios[larger]) ** -0.5

    def shrunk(columns: np.ndarray) -> np.ndarray:
        return columns - (theta[:, None] * group_means(first, columns))[first]

    if len(groups) == 1:
        return shrunk(table)
    # What is left of the other set's dummies is S Z. The inverse root of I + ratio S Z Z' S
    # follows from the eigenvectors of the small matrix Z' S S Z.
    second, ratio, table = groups[1 - larger], ratios[1 - larger], shrunk(table)
    if (count := second.max() + 1) > MOST_PERIODS:
        raise FitError(f"two-way random effects allow {MOST_PERIODS:,} periods. Use 'within'.")
    cells = np.bincount(first * count + second, minlength=len(sizes) * count).reshape(-1, count)
    shares = (1 - (1 - theta) ** 2) / sizes
    values, axes = np.linalg.eigh(np.diag(cells.sum(axis=0)) - cells.T * shares @ cells)
    scales = (1 - (1 + ratio * values) ** -0.5) / values
    return table - shrunk((axes * scales @ axes.T @ group_sums(second, shrunk(table)))[second])
