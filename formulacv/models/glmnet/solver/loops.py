"""The compiled loops of the elastic net. Importing this module loads numba.

At each penalty, Newton steps minimise the loss on a working set of columns. Each step solves a
penalised quadratic by an active-set method: conjugate gradients on the non-zero coefficients,
preconditioned by a Cholesky factor that is updated as they come and go. While the factor is
current one step is exact, however correlated the columns are.

The loops share one file because numba's cache does not notice a change in another.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from formulacv.compiled import jit
from formulacv.models.glmnet.solver.state import (
    BINOMIAL,
    CROSS_PRODUCTS,
    FINISHED,
    GAUSSIAN,
    NEEDS_HESSIAN,
    NEEDS_ROOM,
    PAUSED,
    STUCK,
    ByColumn,
    ByRow,
    Cholesky,
    Quadratic,
    Track,
    path_ends,
)

Array = np.ndarray

_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_inner = register_jitable(**_OPTIONS)
_inner(path_ends)

_RUN = 256  # rows taken at a time, so that they stay in the processor's cache
_ROUNDING = 1e-14  # of a gradient, on standardised data
_WORK_PER_CALL = 3e8  # multiplications, after which Python gets a chance to see Ctrl-C
_WORK_WORTH_BLAS = 1e6
_MOST_NEWTON_STEPS = 200
_NEARLY_IN = 0.97  # a column whose gradient is this share of its penalty may enter next


@_inner
def _dot(a: Array, b: Array, start: int, stop: int) -> float:
    total = 0.0
    # Unsigned positions cannot wrap round, which lets the loop be vectorised.
    for i in range(np.uint64(start), np.uint64(stop)):
        total += a[i] * b[i]
    return total


@_inner
def _add(target: Array, times: float, source: Array, start: int, stop: int) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        target[i] += times * source[i]


@_inner
def _add_rows(
    target: Array, times: Array, matrix: Array, picks: Array, count: int, start: int, stop: int
) -> None:
    """Add multiples of `count` picked rows. Reading four at a time makes better use of memory."""
    for k in range(0, count - 3, 4):
        a, b, c, d = times[k], times[k + 1], times[k + 2], times[k + 3]
        w, x, y, z = picks[k], picks[k + 1], picks[k + 2], picks[k + 3]
        for i in range(np.uint64(start), np.uint64(stop)):
            target[i] += a * matrix[w, i] + b * matrix[x, i] + c * matrix[y, i] + d * matrix[z, i]
    for k in range(count - count % 4, count):
        _add(target, times[k], matrix[picks[k]], start, stop)


@_inner
def _dot_rows(
    totals: Array, vector: Array, matrix: Array, picks: Array, count: int, start: int, stop: int
) -> None:
    """Add to `totals` the products of a vector with `count` picked rows."""
    for k in range(0, count - 3, 4):
        a = b = c = d = 0.0
        w, x, y, z = picks[k], picks[k + 1], picks[k + 2], picks[k + 3]
        for i in range(np.uint64(start), np.uint64(stop)):
            a, b = a + vector[i] * matrix[w, i], b + vector[i] * matrix[x, i]
            c, d = c + vector[i] * matrix[y, i], d + vector[i] * matrix[z, i]
        totals[k], totals[k + 1] = totals[k] + a, totals[k + 1] + b
        totals[k + 2], totals[k + 3] = totals[k + 2] + c, totals[k + 3] + d
    for k in range(count - count % 4, count):
        totals[k] += _dot(vector, matrix[picks[k]], start, stop)


@_inner
def _forward(root: Array, vectors: Array, count: int, size: int) -> None:
    """Forward substitution in some vectors, with four rows of the factor at a time."""
    for first in range(0, size, 4):
        stop = first + 4 if first + 4 < size else size
        for which in range(count):
            v = vectors[which]
            for i in range(first, stop):
                left = v[i]
                for j in range(first, i):
                    left -= v[j] * root[j, i]
                v[i] = left / root[i, i]
            if stop < size:
                a, b, c, d = v[first], v[first + 1], v[first + 2], v[first + 3]
                w, x, y, z = first, first + 1, first + 2, first + 3
                for k in range(np.uint64(stop), np.uint64(size)):
                    v[k] -= a * root[w, k] + b * root[x, k] + c * root[y, k] + d * root[z, k]


@_inner
def _update_factor(q: Quadratic, f: Cholesky, state: Any) -> None:
    """Make the factor cover just the coefficients that are off zero and off their limits."""
    root, order, size = f.root, f.order, state.factored
    if size == 0 or not state.ridge / 3 <= state.factor_ridge <= 3 * state.ridge:
        size, state.factor_ridge, state.extra_solves = 0, state.ridge, 0
    for j in range(state.working):
        f.missing[j] = q.beta[j] != 0 and q.lower[j] < q.beta[j] < q.upper[j]
    for gone in range(size - 1, -1, -1):
        if not f.missing[order[gone]]:
            size -= 1
            for i in range(size + 1):
                for c in range(np.uint64(gone if gone >= i else i - 1), np.uint64(size)):
                    root[i, c] = root[i, c + np.uint64(1)]
            for i in range(gone, size):
                order[i] = order[i + 1]
                top, bottom = root[i], root[i + 1]
                length = math.sqrt(top[i] * top[i] + bottom[i] * bottom[i])
                cos, sin = top[i] / length, bottom[i] / length
                for k in range(np.uint64(i), np.uint64(size)):
                    top[k], bottom[k] = (
                        cos * top[k] + sin * bottom[k],
                        cos * bottom[k] - sin * top[k],
                    )
    for i in range(size):
        f.missing[order[i]] = False
    end = size
    for j in range(state.working):
        if f.missing[j]:
            order[end] = j
            end += 1
    # New columns come in batches, so that the factor is read once for each batch.
    for first in range(size, end, len(f.solved)):
        count = len(f.solved) if first + len(f.solved) < end else end - first
        for new in range(count):
            for i in range(first + new):
                f.solved[new, i] = q.hessian[order[first + new], order[i]]
        _forward(root, f.solved, count, first)
        for new in range(count):
            j, column = order[size], f.solved[new]
            for i in range(first, size):
                column[i] = (column[i] - _dot(column, f.solved[i - first], 0, i)) / root[i, i]
            for i in range(size):
                root[i, size] = column[i]
            diagonal = q.hessian[j, j] + q.l2[j]
            pivot = diagonal - _dot(column, column, 0, size)
            # A dependent column gets a tiny pivot, so the next step runs on until one drops out.
            # A negative one shows how large rounding has grown, and must not amplify it further.
            pivot = pivot if pivot > 0 else -100 * pivot
            root[size, size] = math.sqrt(pivot if pivot > 1e-12 * diagonal else 1e-12 * diagonal)
            size += 1
            state.work += size * size
    state.factored = size


@_inner
def _enter(q: Quadratic, working: int) -> bool:
    """Take a coordinate step in each coefficient that wants to leave zero or its limit."""
    moved = False
    for j in range(working):
        old = q.beta[j]
        if old == 0 or old == q.lower[j] or old == q.upper[j]:
            target = q.gradient[j] + q.hessian[j, j] * old
            excess = abs(target) - q.l1[j]
            curvature = q.hessian[j, j] + q.l2[j]
            new = math.copysign(excess, target) / curvature if excess > 0 else 0.0
            new = q.lower[j] if new < q.lower[j] else q.upper[j] if new > q.upper[j] else new
            if abs(new - old) * curvature > 10 * _ROUNDING + 1e-10 * q.l1[j]:
                q.beta[j] = new
                _add(q.gradient, old - new, q.hessian[j], 0, working)
                moved = True
    return moved


@_inner
def _minimise(q: Quadratic, f: Cholesky, state: Any, slack: float) -> int:
    """Minimise the penalised quadratic, until its gradient falls to `slack` times the first."""
    root, order, solved, direction = f.root, f.order, f.solved[0], f.direction
    working, enough, previous = state.working, 0.0, 0.0
    while state.solves < (20 + working) * (1 if state.guessed else 50):
        if state.work > _WORK_PER_CALL:
            return PAUSED
        state.solves += 1
        if previous == 0:
            _update_factor(q, f, state)
        size = state.factored
        state.work += 2 * size * working
        largest = 0.0
        for i in range(size):
            j = order[i]
            left = q.gradient[j] - q.l2[j] * q.beta[j] - math.copysign(q.l1[j], q.beta[j])
            f.unmet[i] = solved[i] = left
            largest = abs(left) if abs(left) > largest else largest
        enough, slack = enough + slack * largest, 0.0
        settled = largest < enough + _ROUNDING * (1 + size / 16)
        if not settled:
            _forward(root, f.solved, 1, size)
            # Among many correlated columns a tiny step can hide a larger gradient, so both count.
            product = _dot(solved, solved, 0, size)
            for i in range(size - 1, -1, -1):
                solved[i] = (solved[i] - _dot(root[i], solved, i + 1, size)) / root[i, i]
                largest = abs(solved[i]) if abs(solved[i]) > largest else largest
            settled = largest < state.tolerance
            for j in range(working):
                f.change[j] = 0.0
            for i in range(size):
                direction[i] = solved[i] + (product / previous * direction[i] if previous else 0.0)
            _add_rows(f.change, direction, q.hessian, order, size, 0, working)
            curvature = 0.0
            for i in range(size):
                curvature += direction[i] * (f.change[order[i]] + q.l2[order[i]] * direction[i])
            fall = _dot(f.unmet, direction, 0, size)
            length = fall / curvature if 4 * curvature > abs(fall) else 1.0
            blocked, wall = -1, 0.0
            for i in range(size):
                j = order[i]
                limit = q.upper[j] if direction[i] * length > 0 else q.lower[j]
                if q.l1[j] > 0 and direction[i] * length * q.beta[j] < 0:
                    limit = 0.0
                if abs(length * direction[i]) > abs(limit - q.beta[j]):
                    length, blocked, wall = (limit - q.beta[j]) / direction[i], j, limit
            # A run of dependent columns can overflow the factor.
            if not curvature < np.inf or state.guessed and abs(length) * largest > 1e3:
                return STUCK
            for i in range(size):
                q.beta[order[i]] += length * direction[i]
            _add(q.gradient, -length, f.change, 0, working)
            if blocked >= 0:
                q.beta[blocked], previous = wall, 0.0
                continue
            # Factorise afresh once an outdated factor has cost as much as that would.
            state.extra_solves += previous > 0
            previous = product
            if state.factor_ridge != state.ridge and 8 * state.extra_solves > size and not settled:
                state.factored, previous = 0, 0.0
        if _enter(q, working):
            previous = 0.0
        elif settled:
            return FINISHED
    return STUCK


@_inner
def _evaluate(rows: ByRow, q: Quadratic, state: Any) -> None:
    """Compute the linear predictor, means, weighted residuals and exact gradient from the rows."""
    eta, mean, n, logistic = rows.eta, rows.mean, len(rows.y), state.family == BINOMIAL
    for j in range(state.working):
        q.exact[j] = 0.0
    for start in range(0, n, _RUN):
        stop = start + _RUN if start + _RUN < n else n
        run = range(np.uint64(start), np.uint64(stop))
        for i in run:
            eta[i] = rows.offset[i]
        _add_rows(eta, q.beta, rows.columns, q.column, state.working, start, stop)
        for i in run:
            # exp(eta) as a power of a short series, which unlike math.exp is vectorised.
            t = (-100.0 if eta[i] < -100 else 100.0 if eta[i] > 100 else eta[i]) / 256
            e = 1 / 720 + t * (1 / 5040 + t * (1 / 40320 + t * (1 / 362880 + t * (1 / 3628800))))
            e = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * e)))))
            for _ in range(8):
                e *= e
            mean[i] = eta[i] if state.family == GAUSSIAN else e / (1 + e * logistic)
        for i in run:
            rows.residual[i] = rows.weights[i] * (rows.y[i] - mean[i])
        _dot_rows(q.exact, rows.residual, rows.columns, q.column, state.working, start, stop)
    state.work += 2 * n * (state.working + 8)


@_inner
def _deviance(rows: ByRow, family: int) -> float:
    """The mean deviance at the last evaluation, but for a term that depends on y alone."""
    total = 0.0
    for i in range(len(rows.y)):
        y, eta, mean = rows.y[i], rows.eta[i], rows.mean[i]
        if family == GAUSSIAN:
            loss = (y - eta) * (y - eta) / 2
        elif family == BINOMIAL:
            loss = (eta if eta > 0 else 0.0) - y * eta - math.log(0.5 + abs(mean - 0.5))
        else:
            loss = mean - y * eta
        total += 2 * rows.weights[i] * loss
    return total


@_inner
def _admit(rows: ByRow, columns: ByColumn, q: Quadratic, state: Any, level: float) -> int:
    """Add to the working set the columns that most break the optimality conditions, or nearly do.

    A column's gradient moves no faster than the residual, so most need not be looked at: each
    is due again only when the residual, in units of the penalty, has travelled far enough.
    """
    n, found, moved = len(rows.y), 0, 0.0
    unit = 1 / (level + 1e-100)
    for i in range(n):
        scaled = rows.residual[i] * unit
        moved += (scaled - rows.screened[i]) * (scaled - rows.screened[i])
        rows.screened[i] = scaled
    state.travel += math.sqrt(moved)
    travel, due = state.travel, 0
    for j in range(len(columns.due)):
        columns.found[due], columns.gradient[due] = j, 0.0
        due += columns.due[j] <= travel
    _dot_rows(columns.gradient, rows.residual, rows.columns, columns.found, due, 0, n)
    state.work += n * due
    for k in range(due):
        j, gradient = columns.found[k], columns.gradient[k]
        allowed = columns.upper[j] > 0 if gradient > 0 else columns.lower[j] < 0
        pull = abs(gradient) if allowed else 0.0
        columns.due[j] = travel + (columns.l1[j] - pull * unit) / columns.length[j]
        if pull > level * columns.l1[j] * (1 + 1e-10) + 10 * _ROUNDING:
            state.last_step = np.inf  # this penalty is not done with
        if pull > level * columns.l1[j] * _NEARLY_IN + 10 * _ROUNDING:
            columns.found[found] = j
            found += 1
    most = 6 + state.working // 4 if level > 0 else found
    for _ in range(most if most < found else found):
        worst = columns.found[0]
        for i in range(found):
            if columns.due[columns.found[i]] < columns.due[worst]:
                worst = columns.found[i]
        if state.working == len(q.beta):
            return NEEDS_ROOM
        new = state.working
        columns.due[worst], q.column[new] = np.inf, worst
        q.lower[new], q.upper[new] = columns.lower[worst], columns.upper[worst]
        q.gradient[new] = q.exact[new] = _dot(rows.columns[worst], rows.residual, 0, n)
        state.working += 1
    return FINISHED


@_inner
def _complete_hessian(rows: ByRow, q: Quadratic, state: Any) -> None:
    """Compute its missing rows and columns."""
    n, working = len(rows.y), state.working
    for j in range(state.known, working):
        for k in range(j + 1):
            q.hessian[j, k] = 0.0
    for start in range(0, n, _RUN):
        stop = start + _RUN if start + _RUN < n else n
        for j in range(state.known, working):
            for i in range(np.uint64(start), np.uint64(stop)):
                rows.scratch[i] = rows.curvature[i] * rows.columns[q.column[j], i]
            _dot_rows(q.hessian[j], rows.scratch, rows.columns, q.column, j + 1, start, stop)
    for j in range(state.known, working):
        for k in range(j):
            q.hessian[k, j] = q.hessian[j, k]
    state.work += n * (working - state.known) * working
    state.known = working


@jit(**_OPTIONS)
def follow_path(
    rows: ByRow, columns: ByColumn, q: Quadratic, f: Cholesky, track: Track, states: Array
) -> int:
    """Carry on along the path; return FINISHED, or why it stopped. It can then be called again."""
    state = states[0]
    state.work = 0.0
    quadratic = state.family == GAUSSIAN or state.family == CROSS_PRODUCTS
    while state.point < state.stop:
        point, working, n = state.point, state.working, len(rows.y)
        if state.known < working:
            missing = working - state.known
            if missing > 16 and n * missing * working > _WORK_WORTH_BLAS:
                return NEEDS_HESSIAN
            _complete_hessian(rows, q, state)
        state.ridge = track.l2[point]
        for j in range(working):
            q.l1[j] = track.l1[point] * columns.l1[q.column[j]]
            q.l2[j] = state.ridge * columns.l2[q.column[j]]
        # A guessed gradient may land all but on the answer, so it is worth following closely.
        outcome = _minimise(q, f, state, 0.0 if quadratic else 0.002 if state.guessed else 0.05)
        state.solves *= outcome == PAUSED
        if outcome == STUCK and state.guessed:  # a guessed gradient can leave no minimum
            for j in range(working):
                q.beta[j], q.gradient[j], q.drift[j] = q.anchor[j], q.exact[j], 0.0
            state.guessed, state.factored = False, 0
            continue
        if outcome != FINISHED:
            return outcome
        guessed, state.guessed = state.guessed, False
        state.steps += 1
        if state.steps > _MOST_NEWTON_STEPS:
            return STUCK

        step, promised, gain = 0.0, 0.0, 0.0
        for j in range(working):
            f.direction[j] = move = q.beta[j] - q.anchor[j]
            change = abs(q.exact[j] - q.gradient[j])  # as in `_minimise`, the gradient counts too
            step = abs(move) if abs(move) > step else step
            step = change if change > step else step
            promised += move * (q.exact[j] - q.gradient[j] + guessed * q.drift[j])
            gain += move * (q.exact[j] + q.gradient[j])
        if state.family == CROSS_PRODUCTS:
            deviance = state.null_deviance - gain
        # Among dependent columns, rounding can drive steps that change nothing.
        elif state.steps > 1 and (step < state.tolerance or abs(promised) < _ROUNDING * step):
            deviance = _deviance(rows, state.family) - gain
        else:
            slow = state.steps > 2 and step > 0.6 * state.last_step
            slope = _dot(f.direction, q.exact, 0, working)
            for _ in range(60):
                _evaluate(rows, q, state)
                met = slope - _dot(f.direction, q.exact, 0, working)
                if quadratic or met <= 1.5 * promised + _ROUNDING * step:
                    break
                # The loss curves more than the quadratic said, so go half as far.
                slow = True
                for j in range(working):
                    q.beta[j] = (q.beta[j] + q.anchor[j]) / 2
            for j in range(working):
                q.drift[j] += q.exact[j] - q.gradient[j]
                q.gradient[j], q.anchor[j] = q.exact[j], q.beta[j]
            state.last_step = step
            state.extra_steps += state.steps > 2
            if not quadratic and (slow or state.extra_steps > 2 + working // 8):
                for i in range(n):
                    spread = rows.mean[i] * (1 - rows.mean[i] * (state.family == BINOMIAL))
                    rows.curvature[i] = rows.weights[i] * (spread + 1e-15)
                state.known = state.factored = state.extra_steps = 0
                state.steady = 0
            outcome = _admit(rows, columns, q, state, track.l1[point])
            if outcome != FINISHED:
                state.steps = 0
                return outcome
            if state.last_step == np.inf or not quadratic:
                continue
            deviance = _deviance(rows, state.family)

        active = 0
        for j in range(working):
            track.beta[point, j] = q.beta[j]
            active += q.beta[j] != 0
        track.deviance[point] = deviance
        state.point, state.steps = point + 1, 0
        # The quadratic's errors over the last two stretches foretell its error over the next.
        for j in range(working):
            trend = (q.drift[j] - q.last_drift[j]) * (state.steady > 1)
            q.last_drift[j] = q.drift[j]
            q.drift[j] = (q.drift[j] + trend) * (state.steady > 0) * track.next_stride[point]
            q.gradient[j] += q.drift[j]
        state.guessed, state.steady = state.steady > 0, 0 if quadratic else state.steady + 1
        if path_ends(state, point, track.deviance, active):
            state.stop = state.point
    return FINISHED
