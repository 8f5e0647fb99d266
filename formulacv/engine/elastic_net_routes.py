"""Chooses how to walk a path; ridge, and wide data with much ridge, have quicker exact routes."""

import numpy as np

from formulacv.engine.elastic_net_dual import finish_in_the_dual
from formulacv.engine.elastic_net_solver import Solver, Walk
from formulacv.engine.elastic_net_state import CROSS_PRODUCTS, NEEDS_ROOM, Columns, path_ends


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
    walk = solver.walk(l1, l2, min(max(200, 2 * n), len(penalised)))
    return finish_in_the_dual(solver, walk, l1, l2) if walk.outcome == NEEDS_ROOM else walk


def _ridge_in_closed_form(solver: Solver, l2: np.ndarray) -> Walk:
    q, root = solver.quadratic, np.sqrt(solver.columns.l2[solver.used])
    values, vectors = np.linalg.eigh(q.hessian / np.outer(root, root))
    rotated = (q.exact / root) @ vectors
    shrunk = rotated / (np.maximum(values, 0) + l2[:, None])
    deviance = solver.state["null_deviance"] - (shrunk * (2 * rotated - values * shrunk)).sum(1)
    ends = path_ends(solver.state, np.arange(len(l2)), deviance, len(root))
    count = ends.argmax() + 1 if ends.any() else len(l2)
    return Walk(solver.used, shrunk[:count] @ vectors.T / root, deviance[:count])


def _ridge_in_row_space(solver: Solver, l2: np.ndarray) -> Walk:
    """Ridge coefficients lie in the span of the rows, so n rotated columns stand for them all."""
    rows, columns = solver.rows, solver.columns
    penalised, free = np.flatnonzero(columns.l2), solver.used
    root, kept = np.sqrt(columns.l2[penalised]), rows.weights > 0
    scaled = rows.columns[penalised]
    scaled /= root[:, None]
    scaled *= kept
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    spanned = values > 1e-14 * values[-1]
    lengths, vectors = np.sqrt(values[spanned]), vectors[:, spanned]

    rotated = np.vstack([(vectors * lengths).T, rows.columns[free]])
    rank, count = len(lengths), len(rotated)
    shrunk, ones = (np.arange(count) < rank).astype(float), np.ones(count)
    due = np.where(shrunk, 0.0, np.inf)
    found = np.zeros(count, np.int64)
    small = Solver.from_rows(
        rows._replace(columns=np.ascontiguousarray(rotated)),
        Columns(shrunk, shrunk, -np.inf * ones, np.inf * ones, ones, due, found),
        solver.state["family"],
        solver.quadratic.beta[: len(free)],
    )
    small.copy_rules(solver)
    walk = small.walk(np.zeros(len(l2)), l2)
    theta = np.zeros((len(walk.beta), count))
    theta[:, walk.columns] = walk.beta
    beta = (theta[:, :rank] / lengths) @ vectors.T @ scaled.T / root
    return walk._replace(
        columns=np.append(penalised, free), beta=np.hstack([beta, theta[:, rank:]])
    )
