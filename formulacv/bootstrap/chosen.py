"""The one statistic that a call is about: a column of a bootstrap, or the caller's own values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from formulacv.bootstrap.record import Record, checked, position_of
from formulacv.bootstrap.vectors import one_number, per_replicate, unit_vector
from formulacv.errors import ArgumentError


@dataclass(frozen=True, eq=False)
class Chosen:
    """A statistic's original value and replicates. `place` is None if it is no column of `b`."""

    b: Record
    t0: float
    t: np.ndarray
    name: str
    place: int | None


def chosen(
    b: Record,
    index: int | str = 0,
    t0: ArrayLike | None = None,
    t: ArrayLike | None = None,
    *,
    needs_t0: bool = True,
) -> Chosen:
    """The statistic at `index`, unless `t` is given. Without `needs_t0`, `t` may come alone."""
    checked(b)
    if (t0 is None) != (t is None) and (needs_t0 or t is None):
        raise ArgumentError(
            "t0 and t go together: a derived statistic's original value and its replicates. "
            "Pass both, as in t0=np.log(b.t0.iloc[0]), t=np.log(b.t[:, 0])."
        )
    if t is None:
        place = position_of(b.t0, index)
        return Chosen(b, float(b.t0.iloc[place]), b.t[:, place], b.names()[place], place)
    original = np.nan if t0 is None else one_number("t0", t0)
    return Chosen(b, original, per_replicate("t", t, b.R), "t*", None)


def value_for_each_unit(b: Record, name: str, value: ArrayLike) -> np.ndarray:
    """An argument such as `L`, checked against the rows that `b` resampled."""
    if b.source is None:
        raise ArgumentError(
            f"{name} has a value for each row, but {b.sim} replicates draw no rows."
        )
    fit = getattr(b, "fit", None)
    labels = getattr(b.source.statistic, "given_labels", None) if fit is None else fit.frame.index
    return unit_vector(name, value, b.source.resamples.units, labels)
