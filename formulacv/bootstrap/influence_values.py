"""The ways to find each unit's influence on a statistic, and the choice among them."""

import numpy as np
from numpy.typing import ArrayLike

from formulacv.arguments import choice, number
from formulacv.bootstrap.chosen import Chosen, value_for_each_unit
from formulacv.bootstrap.jackknife import MOST_LEFT_OUT, leaving_out
from formulacv.bootstrap.record import Record
from formulacv.bootstrap.replicates import Statistic, run_replicates
from formulacv.bootstrap.resamples import Draws, Resamples, block_size
from formulacv.bootstrap.units import Units
from formulacv.core.diverted_warnings import gathering_all_warnings
from formulacv.core.loop import Progress
from formulacv.errors import ArgumentError, DataError
from formulacv.formula.scope import lending
from formulacv.linalg.threads import threads_for
from formulacv.rng.stream import seeded

METHODS = ("reg", "jack", "inf", "pos")
MOST_REGRESSED = 3000  # the regression's cost grows as the cube of the number of units
_GROUPS = 1000
STEP = 0.001


def by_omission(
    statistic: Statistic, units: Units, left_out: np.ndarray | None = None
) -> np.ndarray:
    """Jackknife influence values, one statistic a column; `left_out` may be known already."""
    others = units.stratum_sizes[units.strata][:, None] - 1
    left_out = statistic.without_each() if left_out is None else left_out
    left_out = recomputed(statistic, np.arange(units.count)) if left_out is None else left_out
    return np.where(others > 0, others * (statistic.layout.t0 - left_out), 0)


def recomputed(statistic: Statistic, draws: np.ndarray | Draws) -> np.ndarray:
    """The statistic as it was when the bootstrap ran, without touching the user's stream."""
    with lending(statistic.reads), seeded(0), gathering_all_warnings():
        if isinstance(draws, Draws):
            return run_replicates(statistic, draws, n_jobs=1).t
        return leaving_out(statistic, draws, n_jobs=1).t


def check_unchanged(statistic: Statistic, units: Units) -> None:
    """Refuse if the statistic reads a variable that has changed since the bootstrap ran."""
    now, again = recomputed(statistic, Draws(2, np.tile(np.arange(units.count), (2, 1))))
    t0 = statistic.layout.t0
    random = not np.array_equal(now, again, equal_nan=True)
    if not random and not np.allclose(now, t0, rtol=1e-4, atol=1e-9, equal_nan=True):
        raise DataError(
            "the statistic no longer gives its original value, so its influence values would be "
            "wrong. Has a variable that it reads changed? Run the bootstrap again."
        )


def by_addition(statistic: Statistic, units: Units) -> np.ndarray:
    """Influence values from counting each unit twice."""
    everyone = np.arange(units.count)
    draws = Draws(units.count, one_by_one=(np.append(everyone, unit) for unit in everyone))
    change = recomputed(statistic, draws) - statistic.layout.t0
    return (units.stratum_sizes[units.strata][:, None] + 1) * change


def by_derivative(statistic: Statistic, units: Units, step: float = STEP) -> np.ndarray:
    """Influence values from shifting a little weight to each unit: the infinitesimal jackknife."""
    step /= units.count

    def tilted(unit: int) -> np.ndarray:
        stratum = units.strata[unit]
        counts = np.where(units.strata == stratum, 1 - step, 1.0)
        counts[unit] += step * units.stratum_sizes[stratum]
        return counts

    draws = Draws(units.count, one_by_one=map(tilted, range(units.count)))
    return (recomputed(statistic, draws) - statistic.layout.t0) / step


def by_regression(t: np.ndarray, resamples: Resamples) -> np.ndarray:
    """Influence values from regressing the replicates `t` on the units' resampling frequencies."""
    units = resamples.units
    free = np.ones(units.count, dtype=bool)
    free[[members[0] for members in units.members]] = False
    slopes = np.zeros((units.count, t.shape[1]))
    # Statistics that are missing in the same replicates share one regression.
    patterns: dict[bytes, list[int]] = {}
    for column, finite in enumerate(np.isfinite(t).T):
        patterns.setdefault(finite.tobytes(), []).append(column)
    for columns in patterns.values():
        with threads_for(len(t), len(free)):
            slopes[np.ix_(free, np.array(columns))] = _frequency_slopes(
                t[:, columns], resamples, free
            )
    for members in units.members:
        slopes[members] = len(members) * (slopes[members] - slopes[members].mean(axis=0))
    return slopes


def _frequency_slopes(t: np.ndarray, resamples: Resamples, free: np.ndarray) -> np.ndarray:
    usable, width = np.isfinite(t[:, 0]), free.sum()
    if usable.sum() <= width:
        return np.full((width, t.shape[1]), np.nan)
    centred = t - t[usable].mean(axis=0)
    gram, totals, moments = np.zeros((width, width)), np.zeros(width), np.zeros((width, t.shape[1]))
    start = 0
    with Progress(len(t), "replicates", None) as bar:
        for count, block in resamples.again().arrays(max(256, block_size(len(free)))):
            rows = np.flatnonzero(usable[start : start + count])
            # Whole numbers this small multiply and add exactly in single precision.
            excess = resamples.units.counts(block).astype(np.float32)[rows][:, free] - 1
            gram += excess.T @ excess
            totals += excess.sum(axis=0)
            moments += excess.T @ centred[start + rows]
            start += count
            bar.advance(count)
    try:
        return np.linalg.solve(gram - np.outer(totals, totals) / usable.sum(), moments)
    except np.linalg.LinAlgError:
        return np.full_like(moments, np.nan)


def _method(b: Record, t: np.ndarray) -> str:
    """R's choice of method, except where the regression is not possible or too large."""
    assert b.source is not None
    if getattr(b.source.statistic, "stype", "i") == "w":
        return "inf"
    return "jack" if why_no_regression(b, t) else "reg"


def why_no_regression(b: Record, t: np.ndarray) -> str | None:
    assert b.source is not None
    if not b.source.exact or b.sim == "permutation":
        return f"{b.sim} replicates have no frequencies to regress on"
    if (count := b.source.resamples.units.count) > min(np.isfinite(t).sum(), MOST_REGRESSED):
        return (
            f"influence by regression needs as many replicates as rows ({count:,}), and at most "
            f"{MOST_REGRESSED:,} rows"
        )
    return None


def why_no_influence(b: Record) -> str | None:
    if b.source is None:
        return f"{b.sim} resampling gives no influence values"
    if b.sim in ("fixed", "geom"):
        return "dependent rows have no influence values"
    return None


def accelerations(b: Record, places: list[int]) -> np.ndarray:
    """BCa's acceleration for the statistics at `places`."""
    assert b.source is not None
    statistic, resamples = b.source.statistic, b.source.resamples
    methods = {place: _method(b, b.t[:, place]) for place in places}
    if 0 in methods and resamples.influence is not None:
        methods[0] = "given"
    found: dict[int, float] = {}
    for method in set(methods.values()):
        chosen = [place for place in places if methods[place] == method]
        if method == "given":
            influence = np.c_[resamples.influence]
        elif method == "reg":
            influence = by_regression(b.t[:, chosen], resamples)
        else:
            influence = _by_recomputing(statistic, resamples.units, method)[:, chosen]
        found.update(zip(chosen, acceleration_from(influence)))
    return np.array([found[place] for place in places])


def acceleration_from(influence: np.ndarray) -> np.ndarray:
    """A sixth of the standardised skewness of each column of influence values."""
    with np.errstate(all="ignore"):
        influence = np.nan_to_num(influence, nan=0)
        influence = influence / np.abs(influence).max(axis=0)
        return (influence**3).sum(axis=0) / (influence**2).sum(axis=0) ** 1.5 / 6


def _by_recomputing(statistic: Statistic, units: Units, method: str) -> np.ndarray:
    """Influence values of the units or, if there are very many, of groups of them."""
    if (left_out := statistic.without_each()) is not None:
        return by_omission(statistic, units, left_out)
    check_unchanged(statistic, units)
    if units.count <= statistic.most_omissions:
        return (by_derivative if method == "inf" else by_omission)(statistic, units)
    # Second and third moments add up over groups. Dealing keeps each stratum's share.
    shuffled = np.random.default_rng(0).permutation(units.count)
    dealt = shuffled[np.argsort(units.strata[shuffled], kind="stable")]
    groups = np.empty(units.count, dtype=np.intp)
    groups[dealt] = np.arange(units.count) % _GROUPS
    return statistic.layout.t0 - recomputed(statistic, groups)


def influence_of(
    one: Chosen, L: ArrayLike | None = None, method: str | None = None, eps: float = STEP
) -> np.ndarray:
    """The influence values `L`, checked; or else those that `empinf` finds for the statistic."""
    b = one.b
    if L is not None:
        return value_for_each_unit(b, "L", L)
    if reason := why_no_influence(b):
        raise ArgumentError(f"{reason}. Use an ordinary bootstrap.")
    assert b.source is not None
    statistic, units = b.source.statistic, b.source.resamples.units
    default = "reg" if one.place is None else _method(b, one.t)
    method = default if method is None else choice("type", method, METHODS)
    if method != "reg":
        if one.place is None:
            raise ArgumentError(f'type={method!r} calls the statistic, not t. Use type="reg".')
        check_size(units)
        check_unchanged(statistic, units)
        return by_calling(statistic, units, method, eps)[:, one.place]
    if reason := why_no_regression(b, one.t):
        other = 'Use type="jack".' if one.place is not None else "Have the statistic return t."
        raise ArgumentError(f"{reason}. {other}")
    return by_regression(one.t[:, None], b.source.resamples)[:, 0]


def check_size(units: Units) -> None:
    if units.count > MOST_LEFT_OUT:
        raise ArgumentError(
            f"influence values would take {units.count:,} calls of the statistic, and the limit is "
            f"{MOST_LEFT_OUT:,}. Use a sample of the rows, or bootstrap with cluster=."
        )


def by_calling(
    statistic: Statistic, units: Units, method: str | None = None, eps: float = STEP
) -> np.ndarray:
    """Influence values that need no replicates; by default "inf" if possible, or else "jack"."""
    of_weights = getattr(statistic, "stype", "i") == "w"
    if method == "inf" and not of_weights:
        raise ArgumentError('type="inf" needs a statistic of weights. Write one, with stype="w".')
    if method == "inf" or method is None and of_weights:
        return by_derivative(statistic, units, number("eps", eps, 1e-12, 1))
    return (by_addition if method == "pos" else by_omission)(statistic, units)
