"""Cyclic coordinate descent down a path of penalties, in the order that gives R's digits.

The method is that of Friedman, Hastie and Tibshirani (2010), with the strong rule of Tibshirani
and others (2012). R stops short of the optimum, so its answer depends on the order of the updates.

Say that at some penalty columns 7 and then 2 have entered the model, and 2, 5 and 7 are candidates.
A narrow pass updates 7 and 2, and repeats until neither moves the loss by `tolerance`. Then a wide
pass updates 2, 5 and 7. If anything moves that much, the narrow passes resume. If not, the waiting
columns are checked: one whose gradient exceeds its penalty becomes a candidate, and there is
another wide pass. Otherwise the next penalty starts from here. A binomial or Poisson fit does this
within each Newton step, starting with a wide pass, and moves its intercept at the end of each pass.

How a gradient is found changes no digit. Exactly one of `products` and `rows` is given, and numba
compiles only the branches for that one.
"""

import math

import numpy as np

from formulacv.compiled import jit
from formulacv.models.glmnet.solver.state import (
    BINOMIAL,
    CANDIDATE,
    ENTERED,
    FINISHED,
    GAUSSIAN,
    LEAST_PROBABILITY,
    NOT_CONVERGED,
    POISSON,
    TOO_MANY_ENTERED,
    WAITING,
    ByColumn,
    ByRow,
    Products,
    Rules,
    Track,
)

# The limits that R's glmnet.control() documents.
_PROHIBITIVE = 9.9e35  # the first penalty of a default path
_FEWEST_PENALTIES = 5
_MOST_EXPLAINED = 0.999

_LEAST_ALPHA = 1e-3  # a ridge path starts where this alpha's would
_MOST_LOGIT = float(np.log(1 / LEAST_PROBABILITY - 1))
_MOST_LOG = 700.0
_LOG_2 = math.log(2)
_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH_SERIES = 1 / np.arange(31.0, 0, -2)
_RUNNING = 0.5  # where no optimum exists, each Newton step moves some row's eta by about 1
# A copy of a column in the model has a gradient equal to its penalty. Rounding must not let it in.
_TIE = 1 + 1e-12

_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
_kernel = jit(**_OPTIONS)
_helper = jit(**_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_inlined = jit(**_OPTIONS, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


@_kernel
def follow_path(
    products: Products | None,
    rows: ByRow | None,
    columns: ByColumn,
    rules: Rules,
    track: Track,
    maxit: np.ndarray,
) -> tuple[int, int, int, int]:
    """Fill `track`; give the outcome and the counts of penalties, entered columns and passes.

    `maxit` holds one number, which another thread may lower to stop the fit.
    """
    lambdas, beta, entered, alpha = track.lambdas, columns.beta, columns.entered, rules.alpha
    passes = size = int(np.intp(0))  # for a literal 0, numba would compile each helper twice
    explained, has_narrowed, saturated = 0.0, False, False
    candidates = _admit(columns, np.inf if rules.screens else -1.0)
    if rows is not None and rules.family != GAUSSIAN:
        _linearise(rows, columns, rules.family, size)

    for point in range(len(lambdas)):
        penalty = _PROHIBITIVE if rules.step and not point else lambdas[point]
        l1, l2 = alpha * penalty, (1 - alpha) * penalty * rules.ridge_scale
        if rules.screens:
            strong = alpha * (2 * penalty - (lambdas[point - 1] if point else 0.0))
            _measure_slopes(products, rows, columns, strong)
            candidates = _admit(columns, strong)
        narrow = has_narrowed and rules.family == GAUSSIAN
        while True:
            before = passes
            outcome, size, passes, gain = _descend(
                products, rows, columns, rules, l1, l2, narrow, candidates, size, passes, maxit
            )
            if outcome != FINISHED:
                return outcome, point, size, passes
            has_narrowed, narrow, settled = has_narrowed or passes > before + 1, False, True
            explained += gain / rules.null_loss
            if rows is not None and rules.family != GAUSSIAN:
                change, loss, track.runs_off[point] = _linearise(rows, columns, rules.family, size)
                explained = 1 - (loss - rules.least_loss) / rules.null_loss
                if not abs(loss) < np.inf:
                    return NOT_CONVERGED, point, size, passes
                # Every fitted probability may be as good as 0 or 1.
                saturated = rules.family == BINOMIAL and columns.curvature[-1] <= LEAST_PROBABILITY
                settled = change < rules.tolerance
            if settled and rules.screens:
                _measure_slopes(products, rows, columns, l1)
                known, candidates = candidates, _admit(columns, l1)
                settled = candidates == known
            if settled or saturated:
                break
            if passes > maxit[0]:
                return NOT_CONVERGED, point, size, passes

        track.explained[point], track.beta[point, 0], nonzero = explained, beta[-1], 0
        for place in range(size):
            track.beta[point, place + 1] = beta[entered[place]]
            nonzero += beta[entered[place]] != 0
        if rules.step and not point:
            _measure_slopes(products, rows, columns, -1.0)
            top = _steepest(products, columns, rules.screens) / max(alpha, _LEAST_ALPHA)
            for later in range(len(lambdas)):
                lambdas[later], top = top, top * rules.step
        if saturated or _ends(rules, track.explained, point, nonzero):
            return FINISHED, point + 1, size, passes
    return FINISHED, len(lambdas), size, passes


@_helper
def _descend(
    products: Products | None,
    rows: ByRow | None,
    columns: ByColumn,
    rules: Rules,
    l1: float,
    l2: float,
    narrow: bool,
    candidates: int,
    size: int,
    passes: int,
    maxit: np.ndarray,
) -> tuple[int, int, int, float]:
    """Make passes until a wide one converges; give the outcome, two counts and the loss's fall."""
    beta, curvature, status = columns.beta, columns.curvature, columns.status
    intercept, gain = np.uintp(len(beta) - 1), 0.0
    # No array gets a name within the loops, where numba would count references to it.
    # Each move reaches the other gradients during the next column's visit, so that the two overlap.
    moved, move = intercept, 0.0
    while True:
        passes += 1
        count, largest = size if narrow else candidates, 0.0
        for place in range(count + (status[intercept] == ENTERED)):
            j = intercept
            if place < count:
                j = columns.entered[place] if narrow else columns.candidates[place]
            gradient = 0.0
            if products is not None:
                gradient = products.gradient[j] - move * products.gram[moved, j]
                if move:
                    for k in range(len(products.gradient)):
                        products.gradient[k] -= move * products.gram[moved, k]
            if rows is not None:
                if move:
                    for i in range(len(rows.y)):
                        rows.residual[i] -= move * rows.working_weights[i] * rows.x[moved, i]
                        gradient += rows.residual[i] * rows.x[j, i]
                else:
                    for i in range(len(rows.y)):
                        gradient += rows.residual[i] * rows.x[j, i]
            old, threshold, move = beta[j], l1 * columns.l1[j], 0.0
            if old == 0 and abs(gradient) <= threshold * _TIE:
                continue
            if rows is not None and curvature[j] < 0:
                total = 0.0
                for i in range(len(rows.y)):
                    total += rows.working_weights[i] * rows.x[j, i] * rows.x[j, i]
                curvature[j] = total

            ridge, lower, upper = l2 * columns.l2[j], columns.lower[j], columns.upper[j]
            reach = 1 / (curvature[j] + ridge)
            # A coefficient mostly keeps its sign and its limits, and the next visit need not wait
            # to learn that.
            move = (gradient - (ridge * old + np.copysign(threshold, old))) * reach
            new = old + move
            if not (new * old > 0 and lower <= new <= upper):
                pull = gradient + curvature[j] * old
                new = (pull - np.copysign(threshold, pull)) * reach
                new = min(max(new, lower), upper) if abs(pull) > threshold else 0.0
                move = new - old
                if not move:
                    continue
                if status[j] != ENTERED:
                    if size == len(columns.entered):
                        return TOO_MANY_ENTERED, size, passes, gain
                    status[j], columns.entered[size] = ENTERED, j
                    size += 1
            beta[j], moved = new, j
            gain += move * (2 * gradient - move * curvature[j])
            largest = max(largest, curvature[j] * move * move)

        if largest < rules.tolerance and not narrow:
            break
        narrow = largest >= rules.tolerance
        if narrow and passes > maxit[0]:
            return NOT_CONVERGED, size, passes, gain
    if products is not None:
        for k in range(len(products.gradient)):
            products.gradient[k] -= move * products.gram[moved, k]
    if rows is not None:
        for i in range(len(rows.residual)):
            rows.residual[i] -= move * rows.working_weights[i] * rows.x[moved, i]
    return FINISHED, size, passes, gain


@_helper
def _measure_slopes(
    products: Products | None, rows: ByRow | None, columns: ByColumn, penalty: float
) -> None:
    """Make each waiting column's `slope` exact, unless it provably falls short of `penalty`.

    Write the residual as a multiple c of the earlier one plus a remainder e. A column x then has a
    gradient of at most |c| times its earlier one plus |x| |e|, by Cauchy and Schwarz.
    """
    slope = columns.slope
    if rows is not None:
        residual, earlier = rows.residual, rows.earlier_residual
        shared = square = remainder = 0.0
        for i in range(len(residual)):
            shared += residual[i] * earlier[i]
            square += earlier[i] * earlier[i]
        multiple = shared / square if square else 0.0
        for i in range(len(residual)):
            remainder += (residual[i] - multiple * earlier[i]) ** 2
            earlier[i] = residual[i]
        multiple, remainder = abs(multiple), np.sqrt(remainder)
    for j in range(len(slope)):
        if columns.status[j] != WAITING:
            continue
        if products is not None:
            slope[j] = abs(products.gradient[j])
        if rows is not None:
            slope[j] = multiple * slope[j] + remainder * columns.length[j]
            if slope[j] > penalty * columns.l1[j]:
                gradient = 0.0
                for i in range(len(residual)):
                    gradient += residual[i] * rows.x[j, i]
                slope[j] = abs(gradient)


@_helper
def _admit(columns: ByColumn, penalty: float) -> int:
    """Make a candidate of each column that is steeper than `penalty`, and count the candidates."""
    status, count = columns.status, 0
    for j in range(len(status) - 1):
        if status[j] == WAITING and (penalty < 0 or columns.slope[j] > penalty * columns.l1[j]):
            status[j] = CANDIDATE
        if status[j] >= CANDIDATE:
            columns.candidates[count] = j
            count += 1
    return count


@_helper
def _steepest(products: Products | None, columns: ByColumn, screens: bool) -> float:
    """The least lasso penalty that keeps out every penalised column.

    A ridge path that screens has no column left waiting, so as in R it goes by the slopes from
    before the unpenalised columns were fitted.
    """
    top = 0.0
    for j in range(len(columns.l1)):
        if columns.l1[j] > 0:
            slope = columns.slope[j]
            if products is not None and not screens:
                slope = abs(products.gradient[j])
            top = max(top, slope / columns.l1[j])
    return top


@_helper
def _linearise(rows: ByRow, columns: ByColumn, family: int, size: int) -> tuple[float, float, bool]:
    """Start a Newton step. Give the last one's largest change, the loss, and `Track.runs_off`."""
    x, eta, beta, curvature = rows.x, rows.eta, columns.beta, columns.curvature
    y, weights, working_weights = rows.y, rows.weights, rows.working_weights
    for i in range(len(eta)):
        rows.earlier_eta[i], eta[i] = eta[i], rows.offset[i] + beta[-1]
    change = loss = total = 0.0
    for place in range(size):
        j = columns.entered[place]
        change = max(change, curvature[j] * (beta[j] - columns.earlier_beta[j]) ** 2)
        columns.earlier_beta[j] = coefficient = beta[j]
        if coefficient:
            for i in range(len(eta)):
                eta[i] += coefficient * x[j, i]
    if family == POISSON:
        for i in range(len(eta)):
            mean = _exp(eta[i])
            working_weights[i], rows.residual[i] = weights[i] * mean, weights[i] * (y[i] - mean)
            loss += weights[i] * (mean - y[i] * eta[i])
    else:
        for i in range(len(eta)):
            logit = min(max(eta[i], -_MOST_LOGIT), _MOST_LOGIT)
            odds = _exp(-abs(logit))  # against the likelier class
            loss += weights[i] * (_log1p(odds) + max(logit, 0.0) - y[i] * logit)
            rarer = odds / (1 + odds) if logit == eta[i] else 0.0
            working_weights[i] = weights[i] * rarer * (1 - rarer)
            rows.residual[i] = weights[i] * (y[i] - (1 - rarer if logit > 0 else rarer))
    running, magnitude = 0, 0.0
    for i in range(len(eta)):
        total += working_weights[i]
        magnitude += abs(eta[i])
        running += (abs(eta[i] - rows.earlier_eta[i]) > _RUNNING) & (weights[i] > 0)
    for j in range(len(curvature)):
        curvature[j] = -1.0
    change = max(change, total * (beta[-1] - columns.earlier_beta[-1]) ** 2)
    curvature[-1], columns.earlier_beta[-1] = total, beta[-1]
    return change, loss if magnitude < np.inf else np.inf, running > 0


@_inlined
def _exp(value: float) -> float:
    """To 13 digits or more. Unlike numpy's, this and `_log1p` compile to vector code."""
    value = min(max(value, -_MOST_LOG), _MOST_LOG)
    halvings = np.floor(value * (1 / _LOG_2) + 0.5)
    rest, total = value - halvings * _LOG_2, 0.0
    for k in range(len(_EXP_SERIES)):
        total = total * rest + _EXP_SERIES[k]
    return total * np.int64((np.int64(halvings) + 1023) << 52).view(np.float64)  # 2 ** halvings


@_inlined
def _log1p(value: float) -> float:
    """log(1 + value) for a value from 0 to 1, as 2 atanh(value / (2 + value))."""
    ratio, total = value / (2 + value), 0.0
    for k in range(len(_ATANH_SERIES)):
        total = total * (ratio * ratio) + _ATANH_SERIES[k]
    return 2 * ratio * total


@_helper
def _ends(rules: Rules, explained: np.ndarray, point: int, nonzero: int) -> bool:
    """Whether a default path stops at this penalty. Each family judges a stall in its own way."""
    if not rules.step or point + 1 < _FEWEST_PENALTIES:
        return False
    now = explained[point]
    if rules.family == POISSON:
        stalled = now - explained[point + 1 - _FEWEST_PENALTIES] < 10 * rules.stall * now
    else:
        stalled = now - explained[point - 1] < rules.stall * (
            1 if rules.family == BINOMIAL else now
        )
    return stalled and rules.stall > 0 or now > _MOST_EXPLAINED or nonzero > rules.most_nonzero
