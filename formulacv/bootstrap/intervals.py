"""Bootstrap confidence intervals."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import choice, share
from formulacv.bootstrap.chosen import Chosen, chosen
from formulacv.bootstrap.confidence_limits import IntervalScale, Limits
from formulacv.bootstrap.influence_values import (
    acceleration_from,
    accelerations,
    influence_of,
    why_no_influence,
)
from formulacv.bootstrap.interval_inputs import IntervalInputs
from formulacv.bootstrap.record import Record, checked, position_of, weighted_resamples
from formulacv.bootstrap.vectors import one_variance, per_replicate, shares_of
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, listing, warn
from formulacv.inference.covariance import Parm
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table, format_column, interval_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMES = {
    "norm": "Normal",
    "basic": "Basic",
    "stud": "Studentized",
    "perc": "Percentile",
    "bca": "BCa",
}
_SYNONYMS = {
    **{"normal": "norm", "student": "stud", "studentized": "stud"},
    **{"percent": "perc", "percentile": "perc", "BCa": "bca"},
}
_FEWEST_IN_A_TAIL = 10
_WIDEST_ROW = 80


class Interval(NamedTuple):
    """The limits of a confidence interval."""

    lower: float
    upper: float


@dataclass(frozen=True, repr=False, eq=False)
class BootstrapIntervals(Result):
    """Confidence intervals for one statistic.

    `normal`, `basic`, `student`, `percent` and `bca` are each (lower, upper); with several
    levels, a frame with a row for each; and None if not computed.

    Attributes
    ----------
    t0 : float
        The original value, on the scale of the intervals.
    R : int
        The number of replicates used.
    conf : float or tuple of float
        The level or levels.
    unavailable : dict
        Why each missing kind of interval could not be computed.
    """

    normal: Interval | pd.DataFrame | None
    basic: Interval | pd.DataFrame | None
    student: Interval | pd.DataFrame | None
    percent: Interval | pd.DataFrame | None
    bca: Interval | pd.DataFrame | None
    t0: float
    R: int
    conf: float | tuple[float, ...]
    name: str
    unavailable: Mapping[str, str]
    notes: tuple[str, ...]

    def _limits(self) -> dict[str, np.ndarray]:
        fields = (self.normal, self.basic, self.student, self.percent, self.bca)
        pairs = zip(NAMES.values(), fields)
        return {name: np.reshape(np.array(v), (-1, 2)) for name, v in pairs if v is not None}

    def to_frame(self) -> pd.DataFrame:
        """A row for each kind and level, with `type`, `conf`, `lower` and `upper`."""
        rows = [
            (name, level, *pair)
            for name, limits in self._limits().items()
            for level, pair in zip(np.atleast_1d(self.conf), limits)
        ]
        return pd.DataFrame(rows, columns=["type", "conf", "lower", "upper"])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the intervals, one under another, and return the axes."""
        from formulacv.plots.bootstrap import intervals_plot

        return intervals_plot(self.to_frame(), self.t0, self.name, ax)

    def _report(self) -> Report:
        report: Report = [
            "BOOTSTRAP CONFIDENCE INTERVAL CALCULATIONS",
            f"Based on {self.R} bootstrap replicates of {self.name}",
            "",
        ]
        if limits := self._limits():
            values = np.array(list(limits.values()))
            # Enough figures to show the width, even of a narrow interval far from zero.
            with np.errstate(all="ignore"):
                lost = np.log10(np.abs(values).max() / np.ptp(values))
            digits = 4 + int(np.clip(np.nan_to_num(lost - 1), 0, 8))
            text = np.reshape(format_column(pd.Series(values.ravel()), digits), values.shape)
            cells = {name: [f"({a}, {b})" for a, b in rows] for name, rows in zip(limits, text)}
            levels = pd.Index([f"{100 * level:g}%" for level in np.atleast_1d(self.conf)])
            table = pd.DataFrame(cells, index=levels).rename_axis(columns="Level")
            report += ["Intervals :", *_fitted_to_the_page(table), *self.notes]
        kinds_by_reason: dict[str, list[str]] = {}
        for kind, reason in self.unavailable.items():
            kinds_by_reason.setdefault(reason, []).append(NAMES[kind])
        for reason, kinds in kinds_by_reason.items():
            report.append(f"No {' or '.join(kinds) + ' ' if limits else ''}interval: {reason}")
        return report


def _fitted_to_the_page(table: pd.DataFrame) -> Report:
    if table.iloc[0].str.len().sum() <= _WIDEST_ROW:
        return [Table(table)]
    half = (table.shape[1] + 1) // 2
    return [Table(table.iloc[:, :half]), "", Table(table.iloc[:, half:])]


@explained
def boot_ci(
    b: Record,
    conf: float | Sequence[float] = 0.95,
    type: str | Sequence[str] = "all",
    index: int | str | Sequence[int | str] = 0,
    var_index: int | str | None = None,
    *,
    var_t0: ArrayLike | None = None,
    var_t: ArrayLike | None = None,
    t0: ArrayLike | None = None,
    t: ArrayLike | None = None,
    L: ArrayLike | None = None,
    h: Callable[[Any], Any] | None = None,
    hinv: Callable[[Any], Any] | None = None,
    hdot: Callable[[Any], Any] | None = None,
) -> BootstrapIntervals:
    """Compute bootstrap confidence intervals, as R's ``boot.ci`` does.

    Parameters
    ----------
    b : Bootstrap
        The result of `boot`, `boot_glm` or `tsboot`.
    conf : float or sequence of float
        The confidence level or levels.
    type : str or sequence of str
        From "norm", "basic", "stud", "perc" and "bca". "all" gives those that can be computed and
        says why the others cannot; asking for such a one by name is an error.
    index : int or str, or a pair
        The statistic, by position or name. A pair is (index, var_index), as in R.
    var_index : int or str, optional
        The statistic that estimates its variance, for "stud". `boot_glm` keeps its own.
    var_t0, var_t : float and sequence of float, optional
        The variance of the original value, for "norm" and "stud", and of each replicate, for
        "stud". Both are on the original scale.
    t0, t : float and sequence of float, optional
        The original value and the replicates of a derived statistic, in place of those at `index`.
    L : sequence of float, optional
        Each row's influence, for "bca". By default, that which `empinf` finds.
    h : callable, optional
        A monotone transformation, such as ``np.log``, on whose scale intervals are computed.
    hinv : callable, optional
        The inverse of `h`, which brings the limits back to the original scale.
    hdot : callable, optional
        The derivative of `h`, for "stud". By default it is found numerically.

    Returns
    -------
    BootstrapIntervals
        With `normal`, `basic`, `student`, `percent` and `bca`, each (lower, upper).

    Examples
    --------
    >>> boot_ci(boot(load_data("Boston").crim, np.mean, R=1000, seed=1))
    BOOTSTRAP CONFIDENCE INTERVAL CALCULATIONS
    Based on 1000 bootstrap replicates of t1*
    <BLANKLINE>
    Intervals :
    Level          Normal           Basic      Percentile             BCa
    95%    (2.899, 4.353)  (2.866, 4.300)  (2.927, 4.361)  (2.986, 4.442)
    Calculations and Intervals on Original Scale
    No Studentized interval: it needs each replicate's variance, named by boot_ci's var_index=
    """
    first, second = _index_pair(estimating(b), index, var_index)
    one, levels = chosen(b, first, t0, t), shares_of("conf", conf)
    asked = [_kind(kind, "all") for kind in np.ravel(np.array(type, dtype=object))]
    if not asked:
        raise ArgumentError("type must not be empty.")
    scale = IntervalScale(h, hinv, hdot)
    inputs = IntervalInputs(
        one,
        scale,
        None if second is None else position_of(b.t0, second, "var_index"),
        None if var_t0 is None else one_variance("var_t0", var_t0),
        None if var_t is None else per_replicate("var_t", var_t, b.R),
        None if L is None else partial(float, acceleration_from(influence_of(one, L))),
    )
    found, reasons, limits = inputs.computed(levels, NAMES if "all" in asked else asked)
    if "all" not in asked and reasons:
        kind, reason = next(iter(reasons.items()))
        raise DataError(f"there is no {NAMES[kind]} interval: {reason}.")
    if not found:
        warn(f"no interval can be computed: {reasons['norm']}.")
    _warn_of_extremes([kind for kind in found if limits.ranks.get(kind, np.inf) <= 1])

    def field(kind: str) -> Interval | pd.DataFrame | None:
        return as_interval(found[kind], conf) if kind in found else None

    notes = [scale.note]
    if weighted_resamples(b):
        notes.append("Replicates are reweighted to equal chances")
    for kind, rank in limits.ranks.items():
        if rank <= _FEWEST_IN_A_TAIL:
            extreme = "used extreme quantiles and " if rank <= 1 else ""
            notes.append(f"Some {NAMES[kind]} intervals {extreme}may be unstable")
    return BootstrapIntervals(
        normal=field("norm"),
        basic=field("basic"),
        student=field("stud"),
        percent=field("perc"),
        bca=field("bca"),
        t0=float(one.t0 if hinv else limits.t0),
        R=int(np.isfinite(one.t).sum()),
        conf=tuple(levels.tolist()) if np.ndim(conf) else float(levels[0]),
        name=one.name,
        unavailable=reasons,
        notes=tuple(notes),
    )


def as_interval(limits: np.ndarray, conf: float | Sequence[float]) -> Interval | pd.DataFrame:
    """(lower, upper) for one level, or a frame with a row for each of several."""
    if np.ndim(conf) == 0:
        return Interval(*limits[0].tolist())
    levels = pd.Index(np.ravel(conf).astype(float), name="conf")
    return pd.DataFrame(limits, levels, list(Interval._fields))


def _index_pair(
    b: Record, index: int | str | Sequence[int | str], var_index: int | str | None
) -> tuple[int | str, int | str | None]:
    is_label = isinstance(index, tuple) and index in b.t0.index.tolist()
    if is_label or not isinstance(index, (list, tuple, range, np.ndarray)):
        return index, var_index  # type: ignore[return-value]
    if not 1 <= len(index) <= (2 if var_index is None else 1):
        raise ArgumentError(
            "index names one statistic and, unless var_index does, its variance. For every "
            "statistic at once, use the result's confint()."
        )
    return index[0], index[1] if len(index) == 2 else var_index


def all_limits(b: Record, kind: str | None, level: float, parm: Parm) -> pd.DataFrame:
    """One kind of interval for each statistic; NaN, with a warning, where there is none."""
    if isinstance(kind, float):
        raise ArgumentTypeError(f"type comes first: write confint(level={kind}).")
    levels, k = np.array([share("level", level)]), len(estimating(b).t0)
    wanted = range(k) if parm is None else parm if isinstance(parm, list) else [parm]
    places = [position_of(b.t0, each, "parm") for each in wanted]
    accelerated = cache(lambda: accelerations(b, list(range(k))))

    def computed(kind: str, place: int) -> tuple[dict[str, np.ndarray], dict[str, str], Limits]:
        shared = None if why_no_influence(b) else lambda: accelerated()[place]
        return IntervalInputs(chosen(b, place), acceleration=shared).computed(levels, [kind])

    if kind is None and b.has_standard_errors:
        kind = "stud"
    elif kind is None and b.source is not None and b.source.resamples.predictions is not None:
        kind = "perc"  # the other kinds lean on t0, which for a prediction is arbitrary
    elif kind is None:
        # One kind for the whole table, whichever rows of it are asked for.
        needs_percentile = (computed("bca", p)[1] and computed("perc", p)[0] for p in range(k))
        kind = "perc" if any(needs_percentile) else "bca"
    kind = _kind(kind)
    table, lacking, extreme = np.full((len(places), 2), np.nan), {}, False
    for row, place in zip(table, places):
        if not b.failed and np.isfinite(b.t0.iloc[place]) and np.isnan(b.t[:, place]).all():
            continue  # by design, as for a cluster's own dummy
        found, reasons, limits = computed(kind, place)
        if reasons:
            lacking[b.names()[place]] = reasons[kind]
        else:
            row[:] = found[kind][0]
            extreme |= limits.ranks.get(kind, np.inf) <= 1
    if lacking:
        reason = next(iter(lacking.values()))
        if np.isnan(table).all():
            raise DataError(f"there is no {NAMES[kind]} interval: {reason}.")
        warn(f"there is no {NAMES[kind]} interval for {listing(lacking)}: {reason}.")
    _warn_of_extremes([kind] if extreme else [])
    columns = pd.Index(interval_names(levels[0]), name=NAMES[kind])
    return pd.DataFrame(table, index=b.t0.index[places], columns=columns)


def available_limits(
    one: Chosen, conf: float, var_index: int | str | None
) -> dict[str, np.ndarray]:
    """(lower, upper) for each kind of interval that one statistic has, by printed name."""
    variance = None if var_index is None else position_of(one.b.t0, var_index, "var_index")
    inputs = IntervalInputs(one, variance=variance)
    found, _, _ = inputs.computed(np.array([share("conf", conf)]), NAMES)
    return {NAMES[kind]: pairs[0] for kind, pairs in found.items()}


def _kind(kind: object, *others: str) -> str:
    return choice("type", _SYNONYMS.get(str(kind), kind), [*others, *NAMES])


def estimating(b: Record) -> Record:
    if checked(b).sim == "permutation":
        raise ArgumentError(
            "permutation replicates are a null distribution: they give a p-value (the result's "
            'p_value) and no interval. For an interval, use sim="ordinary".'
        )
    return b


def _warn_of_extremes(kinds: list[str]) -> None:
    if kinds:
        warn(
            f"too few replicates: the {', '.join(NAMES[kind] for kind in kinds)} limits use the "
            "most extreme one. Raise R."
        )
