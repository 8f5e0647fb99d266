"""One count from a tape, and the mixtures built on counts, in the Python that numba can compile.

Counts are floats here. Single letters and rounded constants are the papers' own.

References
----------
Ahrens and Dieter (1982), ACM Transactions on Mathematical Software 8, 163-179: algorithm PD.
Devroye (1986), Non-Uniform Random Variate Generation, page 480: the mixtures of Poisson counts.
Kachitvichyanukul and Schmeiser (1988), Communications of the ACM 31, 216-222: BINV and BTPE.
"""

from math import copysign, exp, factorial, floor, log, pi, sqrt

from formulacv.rng.continuous_algorithms import (
    gamma,
    septic,
    standard_exponential,
    standard_normal,
)
from formulacv.rng.one_by_one import Tape, uniform

LARGEST_COUNT = 4e18  # comfortably within a 64-bit integer
LARGEST_INTEGER = 2**31 - 1  # R's
_NORMAL_PEAK = 1 / sqrt(2 * pi)
_FACTORIALS = tuple(float(factorial(k)) for k in range(10))
_PD_SERIES = (0.125006, -0.1384794, 0.1421878, -0.1661269, 0.2000118, -0.2500068, 0.3333333, -0.5)


def poisson(tape: Tape, mean: float, _: float) -> float:
    if mean == 0 or not mean <= LARGEST_COUNT:  # the caller refuses a count that is too large
        return mean
    return _poisson_by_search(tape, mean) if mean < 10 else _poisson_from_normal(tape, mean)


def _poisson_by_search(tape: Tape, mean: float) -> float:
    """PD's case B: inversion, which starts again if it passes 35."""
    so_far = tape.table  # the distribution function, extended only as far as a draw needs
    if mean != tape.table_mean:
        tape.table_mean, tape.tabled = mean, 1
        so_far[0] = tape.carry = exp(-mean)
    while True:
        u = uniform(tape)
        for k in range(tape.tabled):
            if u <= so_far[k]:
                return float(k)
        for k in range(tape.tabled, 36):
            tape.carry *= mean / k
            so_far[k] = so_far[k - 1] + tape.carry
            tape.tabled = k + 1
            if u <= so_far[k]:
                return float(k)


def _poisson_from_normal(tape: Tape, mean: float) -> float:
    """PD's case A: a normal rounded down, whose rejections are made up from a Laplace hat."""
    s = sqrt(mean)
    proposal = mean + s * standard_normal(tape)
    if proposal >= 0:
        k = float(floor(proposal))
        if k >= floor(mean - 1.1484):
            return k
        u, gap = uniform(tape), mean - k
        if 6 * mean * mean * u >= gap * gap * gap:
            return k
        px, py = _poisson_chance(k, mean)
        fx, fy = _rounded_normal_chance(k, mean, s)
        if fy - u * fy <= py * exp(px - fx):
            return k
    while True:
        e = standard_exponential(tape)
        u = 2 * uniform(tape) - 1
        t = 1.8 + copysign(e, u)
        if t > -0.6744:
            k = float(floor(mean + s * t))
            px, py = _poisson_chance(k, mean)
            fx, fy = _rounded_normal_chance(k, mean, s)
            if 0.1069 / mean * abs(u) <= py * exp(px + e) - fy * exp(fx + e):
                return k


def _poisson_chance(k: float, mean: float) -> tuple[float, float]:
    """The Poisson probability of k, as x and y in y exp(x)."""
    if k < 10:
        return -mean, mean**k / _FACTORIALS[int(k)]
    stirling = 1 / (12 * k)
    stirling -= 4.8 * stirling * stirling * stirling
    v = (mean - k) / k
    x = k * v * v * septic(_PD_SERIES, v) if abs(v) <= 0.25 else k * log(1 + v) - (mean - k)
    return x - stirling, _NORMAL_PEAK / sqrt(k)


def _rounded_normal_chance(k: float, mean: float, s: float) -> tuple[float, float]:
    """The probability that the normal proposal rounds down to k, as x and y in y exp(x)."""
    b1 = 1 / (24 * mean)
    b2 = 0.3 * b1 * b1
    c3 = b1 * b2 / 7
    c2, c1, c0 = b2 - 15 * c3, b1 - 6 * b2 + 45 * c3, 1 - b1 + 3 * b2 - 15 * c3
    z = (0.5 - (mean - k)) / s
    square = z * z
    return -square / 2, _NORMAL_PEAK / s * (((c3 * square + c2) * square + c1) * square + c0)


def geometric(tape: Tape, prob: float, _: float) -> float:
    return poisson(tape, standard_exponential(tape) * ((1 - prob) / prob), 0.0)


def gamma_poisson(tape: Tape, shape: float, scale: float) -> float:
    """A negative binomial: a Poisson count whose mean is gamma."""
    return poisson(tape, gamma(tape, shape, scale), 0.0)


def noncentral_chi_squared(tape: Tape, df: float, ncp: float) -> float:
    """A central chi-squared, plus one on twice a Poisson number of degrees of freedom."""
    return gamma(tape, poisson(tape, ncp / 2, 0.0), 2.0) + gamma(tape, df / 2, 2.0)


def binomial(tape: Tape, size: float, prob: float) -> float:
    """A count; or, for a size beyond R's integers, minus a uniform that the caller must invert."""
    if size == 0 or prob == 0 or prob == 1:
        return size * prob
    if size >= LARGEST_INTEGER:
        return -uniform(tape)
    p = min(prob, 1 - prob)
    rarer = _binomial_by_search(tape, size, p) if size * p < 30 else _binomial_by_hat(tape, size, p)
    return size - rarer if prob > 0.5 else rarer


def multinomial_cell(tape: Tape, size: float, prob: float) -> float:
    """A binomial share of `size`, or, if that is negative, of what the cells before have left."""
    left = tape.carry if size < 0 else size
    count = binomial(tape, left, prob)
    tape.carry = left - count
    return count


def _binomial_by_search(tape: Tape, n: float, p: float) -> float:
    """BINV: inversion, which starts again if it passes 111."""
    odds = p / (1 - p)
    lead = odds * (n + 1)
    # (1 - p)^n by squaring, which is quicker than pow for the usual small n.
    chance_of_none, power, bits = 1.0, 1 - p, int(n)
    while bits:
        if bits & 1:
            chance_of_none *= power
        power *= power
        bits >>= 1
    while True:
        u, chance = uniform(tape), chance_of_none
        for k in range(112):
            if u < chance:
                return float(k)
            u -= chance
            chance *= lead / (k + 1) - odds


def _binomial_by_hat(tape: Tape, n: float, p: float) -> float:
    """BTPE: rejection from a triangle, two parallelograms and two exponential tails."""
    hat = tape.table
    if n * p != tape.table_mean or p != tape.table_prob:
        tape.table_mean, tape.table_prob = n * p, p
        hat[0], hat[1], hat[2], hat[3], hat[4], hat[5], hat[6] = _binomial_hat(n, p)
    half_width, c, left_rate, right_rate = hat[0], hat[1], hat[2], hat[3]
    body, with_left_tail, whole = hat[4], hat[5], hat[6]
    mode = float(int(n * p + p))
    middle = mode + 0.5
    left, right = middle - half_width, middle + half_width
    while True:
        u, v = uniform(tape) * whole, uniform(tape)
        if u <= half_width:
            return float(int(middle - half_width * v + u))
        if u <= body:
            x = left + (u - half_width) / c
            v = v * c + 1 - abs(middle - x) / half_width
            if not 0 < v <= 1:
                continue
        elif u <= with_left_tail:
            x = left + log(v) / left_rate
            v = v * (u - body) * left_rate
        else:
            x = right - log(v) / right_rate
            v = v * (u - with_left_tail) * right_rate
        k = float(floor(x))
        if 0 <= k <= n and _is_under_binomial(v, k, mode, n, p):
            return k


def _binomial_hat(n: float, p: float) -> tuple[float, float, float, float, float, float, float]:
    """The triangle's half-width, the parallelograms' height, the tails' rates and three areas."""
    q, peak = 1 - p, n * p + p
    mode = float(int(peak))
    half_width = int(2.195 * sqrt(n * p * q) - 4.6 * q) + 0.5
    left, right = mode + 0.5 - half_width, mode + 0.5 + half_width
    c = 0.134 + 20.5 / (15.3 + mode)
    a, b = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = a * (1 + a / 2), b * (1 + b / 2)
    # The hat's area up to the end of each piece; the triangle's is half_width.
    body = half_width * (1 + c + c)
    with_left_tail = body + c / left_rate
    whole = with_left_tail + c / right_rate
    return half_width, c, left_rate, right_rate, body, with_left_tail, whole


def _is_under_binomial(v: float, k: float, mode: float, n: float, p: float) -> bool:
    """Whether v is at most the probability of k over that of the mode."""
    q = 1 - p
    variance, distance = n * p * q, abs(k - mode)
    if distance <= 20 or distance >= variance / 2 - 1:
        odds, ratio = p / q, 1.0
        for i in range(int(min(k, mode)) + 1, int(max(k, mode)) + 1):
            ratio *= odds * (n + 1) / i - odds
        return v <= ratio if k >= mode else v * ratio <= 1
    # R squares the distance in 32 bits, and so accepts too much beyond 46,340. We do not follow it.
    height, normal = log(v), -distance * distance / (2 * variance)
    slack = distance / variance * ((distance * (distance / 3 + 0.625) + 1 / 6) / variance + 0.5)
    if abs(height - normal) > slack:
        return height < normal
    x, f, z, w = k + 1, mode + 1, n + 1 - mode, n + 1 - k
    bound = (mode + 0.5) * log(f / x) + (n - mode + 0.5) * log(z / w)
    bound += (k - mode) * log(w * p / (x * q))
    return height <= bound + _stirling(f) + _stirling(z) + _stirling(x) + _stirling(w)


def _stirling(x: float) -> float:
    """What Stirling's formula leaves out of log gamma(x)."""
    square = x * x
    return (13860 - (462 - (132 - (99 - 140 / square) / square) / square) / square) / x / 166320
