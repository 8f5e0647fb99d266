"""Monte Carlo: one function, called many times on the shared stream."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat

import numpy as np
import pandas as pd

from formulacv.arguments import whole_number
from formulacv.bootstrap.replicates import Statistic, count_failures, run_replicates
from formulacv.bootstrap.resamples import MOST_REPLICATES, Draws
from formulacv.errors import ArgumentTypeError
from formulacv.keywords import explained, signature_of
from formulacv.rng.stream import seeded


class _Experiment(Statistic):
    """A function that makes its own data, and so is handed no draw."""

    n = 1

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function

    def __call__(self, draw: None) -> object:
        return self._function()


@explained
def replicate(
    n: int,
    function: Callable[[], object],
    *,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Call a function `n` times, as R's ``replicate`` evaluates an expression.

    Parameters
    ----------
    n : int
        The number of calls, at most 10,000,000.
    function : callable
        It takes no argument, and returns a number or several. True and False count as 1 and 0.
        A call after the first that cannot be fitted gives NaN, as in `boot`.
    seed, n_jobs, progress
        As in `boot`. The draws are R's on one worker; on several they are others, which do not
        depend on how many.

    Returns
    -------
    numpy.ndarray
        A value for each call, or a row if it returns several. R has a column for each.

    Examples
    --------
    >>> replicate(3, lambda: rexp(10).mean(), seed=3).round(4)
    array([0.7472, 1.0181, 1.18  ])
    """
    count = whole_number("n", n, 1, MOST_REPLICATES)
    if not _takes_nothing(function):
        raise ArgumentTypeError(
            "replicate needs a function that takes no argument, as in "
            "replicate(100, lambda: rnorm(9).mean())."
        )
    experiment, first = _Experiment(function), []

    def first_call() -> object:
        first.append(function())
        return first[0]

    with seeded(seed):
        experiment.begin(first_call, n_jobs)
        table = experiment.layout.t0[None]
        if count > 1:
            draws = Draws(count - 1, one_by_one=repeat(None))
            others = run_replicates(experiment, draws, n_jobs=n_jobs, progress=progress)
            others.t = table = np.vstack([table, others.t])
            count_failures(others, np.where(np.isnan(table).all(axis=0), np.nan, 0))
    if isinstance(first[0], (np.ndarray, pd.DataFrame)) or np.isscalar(first[0]):
        return table.reshape(count, *np.shape(first[0]))
    return table


def _takes_nothing(function: Callable[[], object]) -> bool:
    try:
        signature_of(function).bind()
    except TypeError:
        return False
    return True
