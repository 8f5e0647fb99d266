"""Chooses how to walk a path; ridge, and wide data with much ridge, have quicker exact routes."""

import numpy as np

from formulacv.models.glmnet.solver.driver import Solver, Walk
from formulacv.models.glmnet.solver.dual import finish_in_the_dual
from formulacv.models.glmnet.solver.state import (
    CROSS_PRODUCTS,
    GAUSSIAN,
    NEEDS_ROOM,
    ByColumn,
    path_ends,
)

_DUAL_OVERHEAD = 250  # the dual is quicker once the columns exceed twice the rows by this many


def quickest_walk(solver: Solver, l1: np.ndarray, l2: np.ndarray) -> Walk:
    """What `solver.walk` gives, once the solver has fitted the unpenalised columns."""
    columns = solver.columns
    penalised = columns.l2 > 0
    limited = np.isfinite(columns.lower) | np.isfinite(columns.upper)
    ridge = not l1.any() and not limited.any()
    if solver.state["family"] == CROSS_PRODUCTS:
        # An eigendecomposition blurs whatever is tiny beside the largest eigenvalue.
        sizes = solver.quadratic.hessian.diagonal() / (columns.l2[solver.used] + 1e-150)
        if ridge and l2.min() > 1e-9 * sizes.sum():
            return _ridge_in_closed_form(solver, l2)
        return solver.walk(l1, l2)
    n = int(np.count_nonzero(solver.rows.weights))
    if ridge and penalised.sum() > n:
        return _ridge_in_row_space(solver, l2)
    if not l2[1:].all() or limited[~penalised].any():
        return solver.walk(l1, l2)
    walk = solver.walk(l1, l2, min(_DUAL_OVERHEAD + 2 * n, len(penalised)))
    return finish_in_the_dual(solver, walk, l1, l2) if walk.outcome == NEEDS_ROOM else walk


def _shrink(
    solver: Solver,
    values: np.ndarray,
    inner_products: np.ndarray,
    l2: np.ndarray,
    start: float,
    active: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge on uncorrelated columns of variance `values`: coefficients, and their deviances."""
    shrunk = inner_products / (np.maximum(values, 0) + l2[:, None])
    deviance = start - (shrunk * (2 * inner_products - values * shrunk)).sum(axis=1)
    ends = path_ends(solver.state, np.arange(len(l2)), deviance, active)
    count = ends.argmax() + 1 if ends.any() else len(l2)
    return shrunk[:count], deviance[:count]


def _ridge_in_closed_form(solver: Solver, l2: np.ndarray) -> Walk:
    q, root = solver.quadratic, np.sqrt(solver.columns.l2[solver.used])
    values, vectors = np.linalg.eigh(q.hessian / np.outer(root, root))
    inner_products, null = (q.exact / root) @ vectors, solver.state["null_deviance"]
    shrunk, deviance = _shrink(solver, values, inner_products, l2, null, len(root))
    return Walk(solver.used, shrunk @ vectors.T / root, deviance)


def _ridge_in_row_space(solver: Solver, l2: np.ndarray) -> Walk:
    """Ridge coefficients lie in the span of the rows, so n rotated columns stand for them all."""
    columns, kept = solver.columns, solver.rows.weights > 0
    penalised, free = np.flatnonzero(columns.l2), solver.used
    root = np.sqrt(columns.l2[penalised])
    scaled = solver.rows.columns[penalised]
    scaled /= root[:, None]
    kernel = (scaled.T @ scaled)[np.ix_(kept, kept)]
    rotate = _least_squares_on_kernel if solver.state["family"] == GAUSSIAN else _walk_on_kernel
    shares, walk = rotate(solver, kernel, kept, l2)
    by_row = np.zeros((len(shares), len(kept)))
    by_row[:, kept] = shares
    beta = np.hstack([by_row @ scaled.T / root, walk.beta])
    return walk._replace(columns=np.append(penalised, free), beta=beta)


def _spectrum(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lengths of the rotated columns, and their directions."""
    values, vectors = np.linalg.eigh(kernel)
    spanned = values > 1e-14 * values[-1]
    return np.sqrt(values[spanned]), vectors[:, spanned]


def _least_squares_on_kernel(
    solver: Solver, kernel: np.ndarray, kept: np.ndarray, l2: np.ndarray
) -> tuple[np.ndarray, Walk]:
    """Each row's share in the penalised coefficients, and the walk of the others."""
    rows, free = solver.rows, solver.used
    roots = np.sqrt(rows.weights[kept])
    unpenalised, residual = rows.columns[free][:, kept] * roots, rows.residual[kept] / roots
    kernel, fit = kernel * np.outer(roots, roots), np.linalg.pinv(unpenalised)
    # With the unpenalised columns taken out, the rotated ones are uncorrelated.
    left = kernel - kernel @ fit @ unpenalised
    lengths, vectors = _spectrum(left - fit @ (unpenalised @ left))
    inner_products = residual @ vectors * lengths
    active = int(np.count_nonzero(solver.columns.l2)) + len(free)
    theta, deviance = _shrink(solver, lengths**2, inner_products, l2, residual @ residual, active)
    shares = theta / lengths @ vectors.T
    beta = solver.quadratic.beta[: len(free)] - shares @ (kernel @ fit)
    return shares * roots, Walk(free, beta, deviance)


def _walk_on_kernel(
    solver: Solver, kernel: np.ndarray, kept: np.ndarray, l2: np.ndarray
) -> tuple[np.ndarray, Walk]:
    """The same for any family, by solving the small problem on the rotated columns."""
    rows, free, (lengths, vectors) = solver.rows, solver.used, _spectrum(kernel)
    rank, count = len(lengths), len(lengths) + len(free)
    rotated = np.zeros((count, len(kept)))
    rotated[:rank, kept], rotated[rank:] = (vectors * lengths).T, rows.columns[free]
    shrunk, ones = (np.arange(count) < rank).astype(float), np.ones(count)
    due = np.where(shrunk, 0.0, np.inf)
    found = np.zeros(count, np.int64)
    small = Solver.from_rows(
        rows._replace(columns=rotated),
        ByColumn(shrunk, shrunk, -np.inf * ones, np.inf * ones, ones, due, found, np.zeros(count)),
        solver.state["family"],
        solver.quadratic.beta[: len(free)],
    )
    small.copy_rules(solver)
    walk = small.walk(np.zeros(len(l2)), l2)
    theta = np.zeros((len(walk.beta), count))
    theta[:, walk.columns] = walk.beta
    return theta[:, :rank] / lengths @ vectors.T, walk._replace(columns=free, beta=theta[:, rank:])
