"""Bootstrap confidence intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.arguments import choice, share
from formulacv.bootstrap.confidence_limits import IntervalScale, Limits, Unavailable, applied
from formulacv.bootstrap.influence import accelerations, why_no_influence
from formulacv.bootstrap.record import Record, checked, position_of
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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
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
    index: int | str = 0,
    var_index: int | str | None = None,
    *,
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
    index : int or str
        The statistic, by position or name.
    var_index : int or str, optional
        The statistic that estimates its variance, for "stud". `boot_glm` keeps its own.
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
    place = position_of(_estimating(b).t0, index)
    levels = np.array([share("conf", level) for level in np.ravel(np.array(conf, dtype=object))])
    asked = [_kind(kind, "all") for kind in np.ravel(np.array(type, dtype=object))]
    if not (len(levels) and asked):
        raise ArgumentError("conf and type must not be empty.")
    variance = None if var_index is None else position_of(b.t0, var_index, "var_index")
    scale = IntervalScale(h, hinv, hdot)
    found, reasons, limits = _computed(b, place, levels, asked, scale, variance)
    if "all" not in asked and reasons:
        kind, reason = next(iter(reasons.items()))
        raise DataError(f"there is no {NAMES[kind]} interval: {reason}.")
    if not found:
        warn(f"no interval can be computed: {reasons['norm']}.")
    _warn_of_extremes([kind for kind in found if limits.ranks.get(kind, np.inf) <= 1])

    def field(kind: str) -> Interval | pd.DataFrame | None:
        if kind not in found or np.ndim(conf) == 0:
            return Interval(*found[kind][0].tolist()) if kind in found else None
        return pd.DataFrame(found[kind], pd.Index(levels, name="conf"), list(Interval._fields))

    notes = [scale.note]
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
        t0=float(b.t0.iloc[place] if hinv else limits.t0),
        R=int(np.isfinite(b.t[:, place]).sum()),
        conf=tuple(levels.tolist()) if np.ndim(conf) else float(levels[0]),
        name=b.names()[place],
        unavailable=reasons,
        notes=tuple(notes),
    )


def _computed(
    b: Record,
    place: int,
    levels: np.ndarray,
    kinds: Sequence[str],
    scale: IntervalScale,
    variance: int | None = None,
    acceleration: Callable[[], float] | None = None,
) -> tuple[dict[str, np.ndarray], dict[str, str], Limits]:
    """The limits of each kind that has any, and why the others have none."""
    values = np.append(b.t0.iloc[place], b.t[:, place])
    transformed = applied(scale.h, values)
    if lost := (np.isfinite(values) & ~np.isfinite(transformed))[1:].sum():
        warn(f"h is undefined for {lost} of {b.R} replicates, which are left out.")
    limits = Limits(transformed[0], transformed[1:], levels)

    def errors() -> tuple[float, np.ndarray]:
        if variance is not None:
            se = applied(np.sqrt, np.append(b.t0.iloc[variance], b.t[:, variance]))
        elif (kept := b.standard_errors()) is not None:
            se = np.append(kept[0][place], kept[1][:, place])
        else:
            raise Unavailable("it needs each replicate's variance, named by boot_ci's var_index=")
        se = se * scale.slope(values)
        return se[0], se[1:]

    def accelerated() -> float:
        return acceleration() if acceleration else accelerations(b, [place])[0]

    needs: dict[str, list[Any]] = {"stud": [errors], "bca": [accelerated]}
    found, reasons = {}, {}
    for kind in NAMES if "all" in kinds else kinds:
        try:
            if kind == "bca" and (why := why_no_influence(b)):
                raise Unavailable(f'{why}; use type="perc" or "basic"')
            if kind == "bca" and scale.h is not None:
                # BCa respects any monotone scale, and R reads it on the original one.
                untransformed = Limits(values[0], values[1:], levels)
                pairs = applied(scale.h, untransformed.bca(accelerated))
                limits.ranks.update(untransformed.ranks)
            else:
                pairs = getattr(limits, kind)(*needs.get(kind, []))
            found[kind] = np.sort(applied(scale.hinv, pairs), axis=1)
        except Unavailable as reason:
            reasons[kind] = str(reason)
    return found, reasons, limits


def all_limits(b: Record, kind: str | None, level: float, parm: Parm) -> pd.DataFrame:
    """One kind of interval for each statistic; NaN, with a warning, where there is none."""
    if isinstance(kind, float):
        raise ArgumentTypeError(f"type comes first: write confint(level={kind}).")
    levels, k = np.array([share("level", level)]), len(_estimating(b).t0)
    wanted = range(k) if parm is None else parm if isinstance(parm, list) else [parm]
    places = [position_of(b.t0, each, "parm") for each in wanted]
    accelerated = cache(lambda: accelerations(b, list(range(k))))

    def computed(kind: str, place: int) -> tuple[dict[str, np.ndarray], dict[str, str], Limits]:
        return _computed(
            b, place, levels, [kind], IntervalScale(), None, lambda: accelerated()[place]
        )

    if kind is None and b.has_standard_errors:
        kind = "stud"
    elif kind is None:
        # One kind for the whole table, whichever rows of it are asked for.
        needs_percentile = (computed("bca", p)[1] and computed("perc", p)[0] for p in range(k))
        kind = "perc" if any(needs_percentile) else "bca"
    kind = _kind(kind)
    table, lacking, extreme = np.full((len(places), 2), np.nan), {}, False
    for row, place in zip(table, places):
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
    b: Record, place: int, conf: float, var_index: int | str | None
) -> dict[str, np.ndarray]:
    """(lower, upper) for each kind of interval that one statistic has, by printed name."""
    variance = None if var_index is None else position_of(b.t0, var_index, "var_index")
    found, _, _ = _computed(
        b, place, np.array([share("conf", conf)]), ["all"], IntervalScale(), variance
    )
    return {NAMES[kind]: pairs[0] for kind, pairs in found.items()}


def _kind(kind: object, *others: str) -> str:
    return choice("type", _SYNONYMS.get(str(kind), kind), [*others, *NAMES])


def _estimating(b: Record) -> Record:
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
