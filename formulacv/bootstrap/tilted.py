"""The tilted bootstrap: a uniform run, then runs that are aimed at the tails which it shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from formulacv.arguments import choice, flag
from formulacv.bootstrap.boot import resampled_fields
from formulacv.bootstrap.chosen import chosen
from formulacv.bootstrap.influence_values import by_calling, check_size, influence_of
from formulacv.bootstrap.record import position_of
from formulacv.bootstrap.replicates import Replicates, run_replicates
from formulacv.bootstrap.resamples import Resamples, replicate_counts
from formulacv.bootstrap.result import Bootstrap
from formulacv.bootstrap.statistic import RowStatistic
from formulacv.bootstrap.tilting import Tilting, smooth_f
from formulacv.bootstrap.vectors import real_vector, shares_of, unit_vector
from formulacv.bootstrap.weighted_resamples import TiltedResamples, WeightedResamples, as_chances
from formulacv.errors import ArgumentError, DataError, gathering_warnings, warn
from formulacv.keywords import explained
from formulacv.rng.stream import seeded
from formulacv.user_data import PerRow


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TiltedBootstrap(Bootstrap):
    """Uniform replicates, followed by those of each tilted distribution.

    Attributes
    ----------
    theta : tuple of float
        The value to which each distribution was tilted.
    """

    theta: tuple[float, ...]


@explained
def tilt_boot(
    data: object,
    statistic: Callable[..., object],
    R: Sequence[int],
    sim: str = "ordinary",
    stype: str = "i",
    strata: PerRow | None = None,
    L: ArrayLike | None = None,
    theta: ArrayLike | None = None,
    alpha: float | Sequence[float] = (0.025, 0.975),
    tilt: bool = True,
    width: float = 0.5,
    index: int | str = 0,
    *,
    vectorized: bool = False,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwargs: object,
) -> TiltedBootstrap:
    """Bootstrap with extra replicates in the tails, as R's ``tilt.boot`` does.

    Parameters
    ----------
    data, statistic, stype, strata, vectorized, seed, n_jobs, progress, **kwargs
        As in `boot`.
    R : sequence of int
        The number of uniform replicates, which may be 0, then the number for each tilt.
    sim : {"ordinary", "balanced"}
        The kind of resampling.
    L : sequence of float, optional
        Each row's influence, for exponential tilting. By default, that which `empinf` finds.
    theta : float or sequence of float, optional
        The values to tilt to.
    alpha : float or sequence of float
        Without `theta`, tilt to these quantiles of the uniform replicates.
    tilt : bool
        Whether to tilt with `exp_tilt`, or else with `smooth_f`.
    width : float
        As in `smooth_f`.
    index : int or str
        The statistic to tilt, by position or name.

    Returns
    -------
    TiltedBootstrap
        With `theta` and `weights`, for `imp_quantile`, `imp_prob` or `boot_ci`.

    Examples
    --------
    >>> from formulacv.bootstrap import imp_quantile, tilt_boot
    >>> b = tilt_boot(load_data("Auto").mpg[:40], np.mean, R=[299, 100, 100], seed=1)
    >>> imp_quantile(b, [0.025, 0.975]).raw
    array([16.45 , 19.675])
    """
    (first, *batches), sim = replicate_counts(R), choice("sim", sim, ("ordinary", "balanced"))
    if not first and (theta is None or not flag("tilt", tilt)):
        raise ArgumentError("with no uniform replicates, R[0] = 0, pass theta and keep tilt=True.")
    aims = shares_of("alpha", alpha) if theta is None else real_vector("theta", theta)
    if len(batches) != len(aims) or not any(batches):
        raise ArgumentError(
            f"R needs {len(aims) + 1} values: the number of uniform replicates, then a positive "
            f"number for each value of {'alpha' if theta is None else 'theta'}."
        )
    stype = choice("stype", stype, ("i", "f", "w"))
    of_rows = RowStatistic(
        statistic, data, kwargs, strata=strata, stype=stype, vectorized=vectorized
    )
    units = of_rows.units
    influence = None if L is None else unit_vector("L", L, units, of_rows.given_labels)
    runs: list[Replicates] = []
    with seeded(seed) as stream:

        def run(resamples: Resamples) -> None:
            draws = resamples.draw(stream)
            # R evaluates the original in each run, which matters to a statistic that draws.
            of_rows.begin(of_rows.original, n_jobs)
            runs.append(run_replicates(of_rows, draws, n_jobs=n_jobs, progress=progress))

        if first:
            run(uniform := Resamples(units, first, sim))
            with gathering_warnings():  # they are given once, for all the replicates
                pilot = Bootstrap(**resampled_fields(of_rows, uniform, runs[0]))
            one = chosen(pilot, index)
            aims = _quantiles(one.t, aims) if theta is None else aims
        else:
            of_rows.begin(of_rows.original, n_jobs)
        place = position_of(of_rows.layout.series(), index)
        if flag("tilt", tilt):
            if influence is None and not first:
                check_size(units)
                influence = by_calling(of_rows, units)[:, place]
            elif influence is None:
                influence = influence_of(one)
            if not np.isfinite(influence).all():
                raise DataError("some rows have no influence value. Pass L, or tilt=False.")
            tilting = Tilting(influence, units, of_rows.layout.t0[place])
            chances = np.array([tilting.chances(tilting.multiplier(aim)) for aim in aims])
        else:
            chances = smooth_f(aims, pilot, index, width=width)
        run(
            tilted := WeightedResamples(units, batches, as_chances("p", chances, units), sim, False)
        )
    fields = resampled_fields(
        of_rows, TiltedResamples(uniform, tilted) if first else tilted, Replicates.joined(runs)
    )
    stages = [f"{first} untilted"] * bool(first)
    stages += [f"{count} tilted to {aim:.4g}" for count, aim in zip(batches, aims)]
    method = "Exponential tilting" if tilt else "Frequency smoothing"
    fields["title"] = fields["title"].replace("WEIGHTED", "TILTED")
    fields["notes"] += (f"{method}: {', '.join(stages)}",)
    return TiltedBootstrap(**fields, theta=tuple(aims.tolist()))


def _quantiles(t: np.ndarray, shares: np.ndarray) -> np.ndarray:
    if not len(usable := t[np.isfinite(t)]):
        raise DataError("no uniform replicate has a value, so there is no quantile to tilt to.")
    if len(usable) * np.minimum(shares, 1 - shares).min() <= 5:
        warn("few uniform replicates lie beyond alpha, so the tilts are poorly aimed. Raise R[0].")
    return np.quantile(usable, shares)
