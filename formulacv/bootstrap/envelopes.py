"""Pointwise and simultaneous bands for a curve.

The method is that of Davison and Hinkley, Bootstrap Methods and their Application, section 4.2.4.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.bootstrap.record import Record, checked, position_of, weighted_resamples
from formulacv.bootstrap.vectors import real_array, real_vector, shares_of
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, warn
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Envelope(Result):
    """Bands round the replicates of a curve.

    Attributes
    ----------
    point, overall : pandas.DataFrame
        The pointwise and the simultaneous band: rows `upper` and `lower`, in R's order, and a
        column for each point.
    k_pt, k_ov : tuple of int
        The ranks, from 1, of the replicates that form each band.
    err_pt, err_ov : tuple of float
        Each band's pointwise and overall error rates.
    err_nom : tuple of float
        The pointwise and overall error rates that were asked for.
    t0 : numpy.ndarray or None
        The original curve, if the replicates came with it.
    R : int
        The number of replicates used.
    """

    point: pd.DataFrame
    overall: pd.DataFrame
    k_pt: tuple[int, int]
    err_pt: tuple[float, float]
    k_ov: tuple[int, int]
    err_ov: tuple[float, float]
    err_nom: tuple[float, float]
    t0: np.ndarray | None
    R: int

    def to_frame(self) -> pd.DataFrame:
        """A row for each point: `original` if known, and the limits of both bands."""
        columns = {} if self.t0 is None else {"original": self.t0}
        for name, band in (("point", self.point), ("overall", self.overall)):
            columns |= {f"{name}_{end}": band.loc[end].to_numpy() for end in ("lower", "upper")}
        return pd.DataFrame(columns, index=self.point.columns)

    def plot(self, ax: Axes | None = None, x: ArrayLike | None = None) -> Axes:
        """Draw the bands and the original curve against `x`, and return the axes."""
        from formulacv.plots.bootstrap import envelope_plot

        points = self.point.columns
        if isinstance(ax, (list, np.ndarray, pd.Series)):
            raise ArgumentTypeError("the first argument is ax. Name the points: plot(x=...).")
        if x is None:
            x = points if points.dtype.kind in "iuf" else np.arange(len(points))
        if len(across := real_vector("x", x)) != len(points):
            raise ArgumentError(
                f"x needs a value for each of {len(points)} points, not {len(across)}."
            )
        bands = {
            f"overall {1 - self.err_ov[1]:.1%}": self.overall.to_numpy(),
            f"pointwise {1 - self.err_pt[0]:.1%}": self.point.to_numpy(),
        }
        return envelope_plot(across, bands, self.t0, ax)

    def _report(self) -> Report:
        rates = pd.DataFrame(
            [(*self.k_pt, *self.err_pt), (*self.k_ov, *self.err_ov)],
            ["point", "overall"],
            ["lower rank", "upper rank", "pointwise error", "overall error"],
        )
        heading = ["BOOTSTRAP ENVELOPES", f"Based on {self.R} replicates", ""]
        return [*heading, Table(rates, 4), "", Table(self.to_frame(), 5)]


@explained
def envelope(
    b: Record | None = None,
    mat: ArrayLike | None = None,
    level: float | Sequence[float] = 0.95,
    index: Sequence[int | str] | None = None,
) -> Envelope:
    """Find bands that hold a curve at each point and at all at once, as R's ``envelope`` does.

    Parameters
    ----------
    b : Bootstrap, optional
        A bootstrap whose statistics are the curve's values at fixed points.
    mat : matrix, optional
        In place of `b`, the replicates: one curve a row.
    level : float, or a pair
        The level of both bands; or of the pointwise, then of the overall one.
    index : sequence of int or str, optional
        The statistics that belong to the curve; by default, all.

    Returns
    -------
    Envelope
        With `point`, `overall`, their error rates and `plot()`.

    Examples
    --------
    >>> from formulacv.bootstrap import envelope
    >>> b = boot(load_data("Auto").mpg, lambda x: x.mean() + x.std() * np.arange(3), 999, seed=1)
    >>> band = envelope(b)
    >>> band.k_pt, band.k_ov
    ((25, 975), (15, 985))
    """
    levels = shares_of("level", level)
    if len(levels) > 2:
        raise ArgumentError("level takes one value, or two: the pointwise and the overall level.")
    t, t0 = _curves(b, mat)
    if index is not None:
        wanted = [index] if isinstance(index, (str, int, np.integer)) else index
        if not (places := [position_of(t0, each) for each in wanted]):
            raise ArgumentError("index must not be empty.")
        t, t0 = t[:, places], t0.iloc[places]
    if not (complete := np.isfinite(t).all(axis=1)).all():
        warn(f"{(~complete).sum()} of {len(t)} replicates lack a value, and are left out.")
    by_point, R = np.ascontiguousarray(t[complete].T), int(complete.sum())
    nominal = 1 - levels[[0, -1]]
    k_point = int((R + 1) * nominal[0] / 2 + 1e-10)
    if k_point < 1:
        raise DataError(
            f"a {levels[0]:g} band needs {np.ceil(2 / nominal[0] - 1 - 1e-9):.0f} replicates, and "
            f"there are {R}. Raise R."
        )
    ordered, depths = _ordered_with_depths(by_point)
    # A curve leaves the band of rank k if at some point it is among the k most extreme.
    errors = np.searchsorted(depths, np.arange((R + 1) // 2 + 1), side="right") / (R + 1)
    k_overall = max(int(np.searchsorted(errors, nominal[1], side="right")) - 1, 1)
    if errors[k_overall] > nominal[1] + 1e-10:
        warn(
            f"too few replicates: even the widest band has an overall level of only "
            f"{1 - errors[k_overall]:.3g}. Raise R."
        )

    def band(k: int) -> tuple[pd.DataFrame, tuple[int, int], tuple[float, float]]:
        limits = pd.DataFrame(ordered[:, [R - k, k - 1]].T, ["upper", "lower"], t0.index)
        return limits, (k, R + 1 - k), (2 * k / (R + 1), float(errors[k]))

    (point, k_pt, err_pt), (overall, k_ov, err_ov) = band(k_point), band(k_overall)
    curve = None if b is None else t0.to_numpy(copy=True)
    if curve is not None:
        curve.flags.writeable = False
    err_nom = (float(nominal[0]), float(nominal[1]))
    return Envelope(point, overall, k_pt, err_pt, k_ov, err_ov, err_nom, curve, R)


def _curves(b: Record | None, mat: ArrayLike | None) -> tuple[np.ndarray, pd.Series]:
    """The replicates, and the original curve under the points' labels."""
    if (b is None) == (mat is None):
        raise ArgumentError("envelope needs the result of boot, or mat=, but not both.")
    if isinstance(b, (np.ndarray, pd.DataFrame)):
        raise ArgumentTypeError("a matrix of replicates goes by name: envelope(mat=...).")
    if b is not None:
        if weighted_resamples(checked(b)):
            raise ArgumentError(
                "envelope ranks the replicates, so it cannot undo importance weights. Drop the "
                "weights; or, for the bands of the weighted resampling itself, pass mat=b.t."
            )
        return b.t, b.t0
    if (t := real_array("mat", mat, finite=False)).ndim != 2:
        raise ArgumentError(f"mat needs a row for each replicate curve, not shape {t.shape}.")
    labels = mat.columns if isinstance(mat, pd.DataFrame) else pd.RangeIndex(t.shape[1])
    return t, pd.Series(np.nan, labels)


def _ordered_with_depths(by_point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's sorted values; and each curve's least rank from either end, sorted too."""
    R = by_point.shape[1]
    ordered, depths = np.empty_like(by_point), np.full(R, np.inf)
    for values, row in zip(by_point, ordered):
        order = np.argsort(values)
        row[:] = values[order]
        edges = np.flatnonzero(np.r_[True, row[1:] != row[:-1], True])
        ranks = np.repeat((edges[:-1] + edges[1:] + 1) / 2, np.diff(edges))  # ties share theirs
        depths[order] = np.minimum(depths[order], np.minimum(ranks, R + 1 - ranks))
    return ordered, np.sort(depths)
