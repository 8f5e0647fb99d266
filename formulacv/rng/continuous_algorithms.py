"""One continuous draw from a tape, in the Python that numba can compile.

Single letters are the papers' own, and so are the rounded constants: an exact one would now and
then accept a value that R rejects, and every later draw would differ.

References
----------
Ahrens and Dieter (1972), Communications of the ACM 15, 873-882: algorithm SA.
Ahrens and Dieter (1974), Computing 12, 223-246: algorithm GS.
Ahrens and Dieter (1982), Communications of the ACM 25, 47-54: algorithm GD.
Cheng (1978), Communications of the ACM 21, 317-322: algorithms BB and BC.
Wichura (1988), Applied Statistics 37, 477-484: algorithm AS 241.
"""

import sys
from itertools import accumulate
from math import copysign, exp, expm1, factorial, frexp, inf, log, nan, sqrt

from formulacv.rng.one_by_one import Tape, uniform

_LARGEST = sys.float_info.max
_LOG_LARGEST = log(_LARGEST)
_LOG_2 = log(2)
_LOG_4 = 1.3862944
# The distribution function of a Poisson count with mean log 2, given that it is not zero.
_RUN_LENGTHS = (*accumulate(_LOG_2**k / factorial(k) for k in range(1, 16)), 1.0)

# Polynomials, highest power first. AS 241 has a ratio of two for each of its ranges.
# fmt: off
_CENTRE_ABOVE = (
    2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457,
    13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608,
)
_CENTRE_BELOW = (
    5226.495278852854561, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867,
    5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1.0,
)
_TAIL_ABOVE = (
    7.7454501427834140764e-4, 0.0227238449892691845833, 0.24178072517745061177,
    1.27045825245236838258, 3.64784832476320460504, 5.7694972214606914055,
    4.6303378461565452959, 1.42343711074968357734,
)
_TAIL_BELOW = (
    1.05075007164441684324e-9, 5.475938084995344946e-4, 0.0151986665636164571966,
    0.14810397642748007459, 0.68976733498510000455, 1.6763848301838038494,
    2.05319162663775882187, 1.0,
)
_FAR_TAIL_ABOVE = (
    2.01033439929228813265e-7, 2.71155556874348757815e-5, 0.0012426609473880784386,
    0.026532189526576123093, 0.29656057182850489123, 1.7848265399172913358,
    5.4637849111641143699, 6.6579046435011037772,
)
_FAR_TAIL_BELOW = (
    2.04426310338993978564e-15, 1.4215117583164458887e-7, 1.8463183175100546818e-5,
    7.868691311456132591e-4, 0.0148753612908506148525, 0.13692988092273580531,
    0.59983220655588793769, 1.0,
)
_GD_OFFSET = (2.424e-4, 2.4511e-4, -7.388e-5, 0.00144121, 0.00801191, 0.02083148, 0.04166669, 0.0)
_GD_SERIES = (0.1233795, -0.1367177, 0.1423657, -0.1662921, 0.2000062, -0.250003, 0.3333333, 0.0)
# fmt: on


def septic(coefficients: tuple[float, ...], x: float) -> float:
    """A polynomial of degree seven, highest power first."""
    a, b, c, d, e, f, g, h = coefficients
    return ((((((a * x + b) * x + c) * x + d) * x + e) * x + f) * x + g) * x + h


def standard_normal(tape: Tape) -> float:
    """`Stream.normals` for one draw. Cached compiled code cannot call scipy, hence AS 241."""
    p = (int(uniform(tape) * 2**27) + uniform(tape)) / 2**27
    q = p - 0.5
    if abs(q) <= 0.425:
        r = 0.180625 - q * q
        return q * septic(_CENTRE_ABOVE, r) / septic(_CENTRE_BELOW, r)
    # p rounds to 1 once in 2^54 draws.
    r = sqrt(-log(p if q < 0 else max(1 - p, 2.0**-54)))
    if r <= 5:
        return copysign(septic(_TAIL_ABOVE, r - 1.6) / septic(_TAIL_BELOW, r - 1.6), q)
    return copysign(septic(_FAR_TAIL_ABOVE, r - 5) / septic(_FAR_TAIL_BELOW, r - 5), q)


def standard_exponential(tape: Tape) -> float:
    """SA: a uniform's leading zero bits count multiples of log 2, and the rest gives a fraction."""
    mantissa, exponent = frexp(uniform(tape))
    if mantissa == 0.5:  # the rest is to lie in (0, 1]
        mantissa, exponent = 1.0, exponent - 1
    whole, rest = -exponent * _LOG_2, 2 * mantissa - 1
    if rest <= _LOG_2:
        return whole + rest
    least, run = uniform(tape), 0
    while rest > _RUN_LENGTHS[run]:
        least = min(least, uniform(tape))
        run += 1
    return whole + least * _LOG_2


def exponential(tape: Tape, scale: float, _: float) -> float:
    return scale * standard_exponential(tape) if scale else 0.0


def gamma(tape: Tape, shape: float, scale: float) -> float:
    if shape == 0 or scale == 0:
        return 0.0
    if shape == inf or scale == inf:
        return inf
    return scale * (_gamma_below_one(tape, shape) if shape < 1 else _gamma_from_one(tape, shape))


def _gamma_below_one(tape: Tape, shape: float) -> float:
    """GS: rejection from a power of x up to 1, and from an exponential beyond."""
    b = 1 + exp(-1.0) * shape
    while True:
        p = b * uniform(tape)
        if p < 1:
            x = hurdle = exp(log(p) / shape)
        else:
            x = -log((b - p) / shape)
            hurdle = (1 - shape) * log(x)
        if standard_exponential(tape) >= hurdle:
            return x


def _gamma_from_one(tape: Tape, shape: float) -> float:
    """GD: the square of s + t / 2, where t is nearly normal."""
    s = sqrt(shape - 0.5)
    t = standard_normal(tape)
    if t < 0:
        u = uniform(tape)
        squeezed = (5.656854 - 12 * s) * u <= t * t * t
        if not (squeezed or (s + t / 2 > 0 and log(1 - u) <= _log_quotient(t, shape, s))):
            t = _from_laplace_hat(tape, shape, s)
    root = s + t / 2
    return root * root


def _log_quotient(t: float, shape: float, s: float) -> float:
    """The log of the density that t should have, over the normal density."""
    offset, v = septic(_GD_OFFSET, 1 / shape), t / (2 * s)
    if abs(v) <= 0.25:
        return offset + t * t / 2 * septic(_GD_SERIES, v)
    return offset - s * t + t * t / 4 + (2 * shape - 1) * log(1 + v)


def _from_laplace_hat(tape: Tape, shape: float, s: float) -> float:
    """A t from where its density exceeds the normal one, to make up for a rejection."""
    if shape <= 3.686:
        centre, width = 0.463 + s + 0.178 * (shape - 0.5), 1.235
        height = 0.195 / s - 0.079 + 0.16 * s
    elif shape <= 13.022:
        centre, width = 1.654 + 0.0076 * (shape - 0.5), 1.68 / s + 0.275
        height = 0.062 / s + 0.024
    else:
        centre, width, height = 1.77, 0.75, 0.1515 / s
    while True:
        e = standard_exponential(tape)
        u = 2 * uniform(tape) - 1
        t = centre + copysign(width * e, u)
        if t >= -0.71874483771719:
            q = min(_log_quotient(t, shape, s), _LOG_LARGEST)
            if q > 0 and height * abs(u) <= expm1(q) * exp(e - t * t / 2):
                return t


def _mean_square(tape: Tape, df: float) -> float:
    """A chi-squared over its degrees of freedom, which is 1 in the limit."""
    return gamma(tape, df / 2, 2.0) / df if df < inf else 1.0


def _ratio(above: float, below: float) -> float:
    """Division as in C, since a chi-squared with a tiny df can underflow to zero."""
    if below:
        return above / below
    return copysign(inf, above) if above else nan


def student(tape: Tape, df: float, _: float) -> float:
    return _ratio(standard_normal(tape), sqrt(_mean_square(tape, df)))


def fisher(tape: Tape, df1: float, df2: float) -> float:
    return _ratio(_mean_square(tape, df1), _mean_square(tape, df2))


def beta(tape: Tape, shape1: float, shape2: float) -> float:
    small, large = min(shape1, shape2), max(shape1, shape2)
    # In the limits all the mass is at the middle, at both ends, or at one.
    if small == inf:
        return 0.5
    if large == 0:
        return 0.0 if uniform(tape) < 0.5 else 1.0
    if small == 0 or large == inf:
        return 1.0 if shape1 > shape2 else 0.0
    if small > 1:
        w = _beta_above_one(tape, small, large)
        return (w if shape1 == small else large) / (large + w)
    w = _beta_up_to_one(tape, large, small)
    return (small if shape1 == small else w) / (small + w)


def _log_logistic(u: float, spread: float, a: float) -> tuple[float, float]:
    """Cheng's proposal: a logistic v, and w = a exp(v), kept finite."""
    v = spread * log(u / (1 - u))
    return v, min(a * exp(v), _LARGEST) if v <= _LOG_LARGEST else _LARGEST


def _log_or_minus_infinity(x: float) -> float:
    return log(x) if x else -inf


def _beta_above_one(tape: Tape, a: float, b: float) -> float:
    """BB, for 1 < a <= b: a w such that w / (b + w) is beta(a, b)."""
    total = a + b
    spread = sqrt((total - 2) / (2 * a * b - total))
    slope = a + _ratio(1.0, spread)
    while True:
        u1, u2 = uniform(tape), uniform(tape)
        v, w = _log_logistic(u1, spread, a)
        z, r = u1 * u1 * u2, slope * v - _LOG_4
        s = a + r - w
        if s + 2.609438 >= 5 * z:
            return w
        t = log(z)
        # Put so that a NaN, from shapes whose product overflows, ends the loop.
        if s > t or not r + total * _log_or_minus_infinity(total / (b + w)) < t:
            return w


def _beta_up_to_one(tape: Tape, a: float, b: float) -> float:
    """BC, for b <= 1 and b <= a: a w such that w / (b + w) is beta(a, b)."""
    total, spread, delta = a + b, 1 / b, 1 + a - b
    k1 = delta * (0.0138889 + 0.0416667 * b) / (a * spread - 0.777778)
    k2 = 0.25 + (0.5 + 0.25 / delta) * b
    while True:
        u1, u2 = uniform(tape), uniform(tape)
        z = u1 * u1 * u2
        surely_in = u1 >= 0.5 and z <= 0.25
        surely_out = 0.25 * u2 + z - u1 * u2 >= k1 if u1 < 0.5 else z >= k2
        if surely_in or not surely_out:
            v, w = _log_logistic(u1, spread, a)
            if surely_in or total * (_log_or_minus_infinity(total / (b + w)) + v) - _LOG_4 >= log(
                z
            ):
                return w
