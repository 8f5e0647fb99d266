"""R's `arima.sim`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import ceil, log

import numpy as np
from numpy.typing import ArrayLike

from formulacv.arguments import choice, shown, whole_number
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.keywords import explained, signature_of, unknown_argument
from formulacv.rng.draws import rnorm
from formulacv.rng.one_by_one import Floats
from formulacv.rng.parameters import MOST_DRAWS, NOT_NEGATIVE, numbers
from formulacv.rng.stream import seeded


@explained
def arima_sim(
    model: Mapping[str, ArrayLike | None],
    n: int,
    rand_gen: Callable[..., ArrayLike] | None = None,
    innov: ArrayLike | None = None,
    n_start: int | None = None,
    start_innov: ArrayLike | None = None,
    *,
    seed: int | None = None,
    **arguments: object,
) -> Floats:
    """Simulate an ARIMA series, as R's ``arima.sim`` does.

    Parameters
    ----------
    model : dict
        Any of "ar" and "ma", the coefficients, and "order", which is (p, d, q). An empty dict
        gives white noise. The AR part must be stationary.
    n : int
        The length of the series before it is summed d times.
    rand_gen : callable, optional
        Takes a count, and `arguments`, and gives that many innovations; `rnorm` by default.
    innov : sequence of float, optional
        The series' innovations, in place of those from `rand_gen`.
    n_start : int, optional
        The length of the burn-in; by default, long enough for the start to fade.
    start_innov : sequence of float, optional
        The burn-in's innovations, in place of those from `rand_gen`.
    seed : int, optional
        Draw from a private stream with this seed.
    **arguments
        Passed to `rand_gen`: most often `sd`.

    Returns
    -------
    numpy.ndarray
        n + d values, of which the first d are zero.

    Examples
    --------
    >>> arima_sim({"ar": 0.7, "ma": 0.3}, 4, sd=2, seed=1).round(4)
    array([4.042 , 5.0237, 5.6322, 4.561 ])
    """
    ar, d, ma = _parts(model)
    n = whole_number("n", n, 1, MOST_DRAWS)
    lags, fading = len(ar) + len(ma), _time_to_fade(ar)
    burn_in = whole_number(
        "n_start", lags + fading if n_start is None else n_start, lags, MOST_DRAWS
    )
    draw: Callable[..., ArrayLike] = rnorm if rand_gen is None else rand_gen
    if not callable(draw):
        raise ArgumentTypeError(f"rand_gen must be a function, not {shown(rand_gen)}.")
    if draw is rnorm and (unknown := sorted(arguments.keys() - {"mean", "sd"})):
        names = [name for name in signature_of(arima_sim).parameters if name != "arguments"]
        raise unknown_argument("arima_sim", unknown[0], [*names, "mean", "sd"])

    def innovations(name: str, given: ArrayLike | None, count: int) -> Floats:
        if given is None:
            name, given = "the result of rand_gen", draw(count, **arguments) if count else []
        values = numbers(name, given, needed=count)
        if len(values) < count:
            raise ArgumentError(f"{name} needs {count} values, but has {len(values)}.")
        return values[:count]

    with seeded(seed):
        start = innovations("start_innov", start_innov, burn_in)
        series = np.concatenate([start, innovations("innov", innov, n)])
    if len(ma):
        series = np.convolve(series, np.append(1, ma))[: len(series)]
        series[: len(ma)] = 0  # as in R, where a lag is missing
    series = _autoregress(series, ar)[burn_in:]
    for _ in range(d):
        series = np.append(0, np.cumsum(series))
    return series


def _parts(model: Mapping[str, ArrayLike | None]) -> tuple[Floats, int, Floats]:
    """The AR coefficients, the order of differencing and the MA coefficients."""
    if not isinstance(model, Mapping):
        raise ArgumentTypeError(f"model must be a dict such as {{'ar': 0.7}}, not {shown(model)}.")
    for key in model:
        choice("each key of model", key, ("ar", "ma", "order"))
    given = {key: value for key, value in model.items() if value is not None}
    ar, ma = (numbers(f"model's {key}", given.get(key, []), needed=0) for key in ("ar", "ma"))
    order = numbers("model's order", given.get("order", [len(ar), 0, len(ma)]), NOT_NEGATIVE)
    if len(order) != 3 or order[0] != len(ar) or order[2] != len(ma):
        raise ArgumentError(
            f"model's order must be ({len(ar)}, d, {len(ma)}) to fit its ar and ma, "
            f"not {shown(given['order'])}."
        )
    return ar, whole_number("d in model's order", order[1], 0), ma


def _time_to_fade(ar: Floats) -> int:
    """The steps in which the slowest mode of the AR part shrinks by a factor of exp(6)."""
    slowest = np.abs(np.roots(np.append(1, -ar))).max(initial=0)
    # A unit root can be computed as just inside the circle.
    if slowest > 1 - 1e-12:
        raise ArgumentError(
            "model's ar is not stationary. For a random walk, write {'order': (0, 1, 0)}."
        )
    return ceil(-6 / log(slowest)) if slowest else 0


def _autoregress(shocks: Floats, ar: Floats) -> Floats:
    """The recursion from zeros, as a banded solve: scipy.signal takes a second to import."""
    if not len(ar):
        return shocks
    from scipy.linalg.blas import dtbsv

    band = np.tile(np.append(1, -ar), (len(shocks), 1)).T
    return dtbsv(len(ar), band, shocks, lower=True, diag=True)
