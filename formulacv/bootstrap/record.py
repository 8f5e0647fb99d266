"""What a bootstrap records, from which intervals and influence values are computed."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import shown, whole_number
from formulacv.bootstrap.replicates import Statistic
from formulacv.bootstrap.resamples import MOST_INDICES, Resamples, block_size
from formulacv.bootstrap.units import Units
from formulacv.bootstrap.vectors import real_array
from formulacv.bootstrap.weighted_resamples import WeightedResamples
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, did_you_mean, listing
from formulacv.keywords import explained
from formulacv.results import Result


@dataclass(frozen=True, eq=False)
class Resampled:
    """What a bootstrap resampled, from which influence values can be found later.

    `statistic` takes draws of the units in `resamples`, which are the replicates' own if `exact`.
    """

    statistic: Statistic
    resamples: Resamples
    exact: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle refuses lambdas.
        parts = cloudpickle.dumps((self.statistic, self.resamples, self.exact))
        return _unpickled_source, (parts,)


def _unpickled_source(parts: bytes) -> Resampled:
    return Resampled(*pickle.loads(parts))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Record(Result):
    """The fields of `Bootstrap`."""

    t0: pd.Series
    t: np.ndarray
    failed: int
    n: int
    sim: str
    title: str
    notes: tuple[str, ...] = ()
    source: Resampled | None = None
    traced: bool = False

    def __post_init__(self) -> None:
        self.t.flags.writeable = False

    @property
    def R(self) -> int:
        """The number of replicates, failed ones included."""
        return len(self.t)

    def names(self) -> list[str]:
        """The statistics' names in printouts: their labels, or R's t1*, t2*, ..."""
        return printed_names(self.t0)

    @property
    def has_standard_errors(self) -> bool:
        return False

    def standard_errors(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The original's and the replicates' own standard errors, where they were kept."""
        return None


def weighted_resamples(b: Record) -> WeightedResamples | None:
    """The resamples of `b`, if they were drawn with importance weights."""
    resamples = b.source and b.source.resamples
    return resamples if isinstance(resamples, WeightedResamples) else None


def uniform_weights(b: Record) -> np.ndarray | None:
    """The replicates' importance weights; None if they were drawn with equal chances."""
    if (resamples := weighted_resamples(b)) is None:
        return None
    if resamples.obstacle:
        raise DataError(f"{resamples.obstacle}.")
    return resamples.to_uniform


def position_of(t0: pd.Series, index: int | str, argument: str = "index") -> int:
    """The position of a statistic that is given by position or by name."""
    labels = t0.index.tolist()
    if isinstance(index, (int, np.integer)):
        if not -len(labels) <= index < len(labels):
            raise ArgumentError(
                f"{argument} must be from 0 to {len(labels) - 1}, not {index}: positions "
                "start at 0, so R's index=1 is index=0."
            )
        return whole_number(argument, index, -len(labels)) % len(labels)
    if not isinstance(index, (str, float, tuple)):
        raise ArgumentTypeError(
            f"{argument} must be one position or name, not {shown(index)}. Name a variance "
            "with var_index=; for every statistic at once, use the result's confint()."
        )
    for known in (labels, [*printed_names(t0)]):
        if index in known:
            return next(place for place, label in enumerate(known) if label == index)
    raise ArgumentError(
        f"{argument}={index!r} is none of the statistics, which are {listing(printed_names(t0))}."
        + did_you_mean(str(index), printed_names(t0))
    )


def printed_names(t0: pd.Series) -> list[str]:
    if isinstance(t0.index, pd.RangeIndex):
        return [f"t{place + 1}*" for place in range(len(t0))]
    return [str(label) for label in t0.index]


def column_moments(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, skipping NaN."""
    present = ~np.isnan(t)
    count = present.sum(axis=0)
    # Measured from one of its values, a constant column has no spread at all.
    origin = np.nan_to_num(t[present.argmax(axis=0), np.arange(t.shape[1])], posinf=0, neginf=0)
    with np.errstate(all="ignore"):
        shifted = np.where(present, t - origin, 0)
        mean = shifted.sum(axis=0) / count
        squares = (np.where(present, shifted - mean, 0) ** 2).sum(axis=0)
        return origin + mean, np.sqrt(squares / np.maximum(count - 1, 0))


def checked(b: object) -> Record:
    if not isinstance(b, Record):
        raise ArgumentTypeError(
            f"expected the result of boot, boot_fit, boot_glm or tsboot, not {shown(b)}."
        )
    return b


def own_resamples(b: object, needed_by: str) -> Resamples:
    """The resamples behind the replicates, which some kinds of bootstrap do not have."""
    if (source := checked(b).source) is None or not source.exact:
        raise ArgumentError(
            f"{needed_by} needs replicates that resample rows or clusters, and {checked(b).sim!r} "
            "replicates do not."
        )
    return source.resamples


@explained
def boot_array(b: Record, indices: bool = False) -> np.ndarray:
    """Recover the resamples of a bootstrap, as R's ``boot.array`` does.

    Parameters
    ----------
    b : Bootstrap
        The result of `boot`, of `boot_glm` with pairs, or of `tsboot` with blocks.
    indices : bool
        Give the positions drawn, rather than how often each was drawn.

    Returns
    -------
    numpy.ndarray
        A row for each replicate, and a column for each row of the data or each cluster.

    Examples
    --------
    >>> b = boot([2.0, 4.0, 9.0], np.mean, R=2, seed=1)
    >>> boot_array(b, indices=True)
    array([[0, 0, 0],
           [2, 1, 2]])
    >>> boot_array(b)
    array([[3, 0, 0],
           [0, 1, 2]])
    """
    resamples = own_resamples(b, "boot_array")
    units = resamples.units
    size = b.R * max(units.count, resamples.width)
    if size > MOST_INDICES:
        raise ArgumentError(
            f"the array would hold {size:,} numbers, and the limit is "
            f"{MOST_INDICES:,}. Run the bootstrap with a lower R."
        )
    blocks = resamples.again().arrays(block_size(units.count))
    return np.vstack([block if indices else units.counts(block) for _, block in blocks])


@explained
def freq_array(i_array: ArrayLike) -> np.ndarray:
    """Count how often each resample holds each row, as R's ``freq.array`` does.

    Parameters
    ----------
    i_array : array of int
        A row of n positions, from 0 to n - 1, for each resample.

    Returns
    -------
    numpy.ndarray
        Of the same shape: the count of each position.

    Examples
    --------
    >>> from formulacv.bootstrap import freq_array
    >>> freq_array([[0, 0, 2], [1, 2, 1]])
    array([[2, 0, 1],
           [0, 2, 1]])
    """
    given = np.asarray(i_array)
    if given.dtype.kind not in "iu":
        given = real_array("i_array", i_array)
    if given.ndim not in (1, 2) or not given.size:
        raise ArgumentError(f"i_array needs a row for each resample, not shape {given.shape}.")
    n = given.shape[-1]
    if given.min() < 0 or given.max() >= n or given.dtype.kind == "f" and (given % 1).any():
        raise ArgumentError(
            f"i_array must hold whole numbers from 0 to {n - 1}, since it has {n} columns. "
            "Positions start at 0, so subtract 1 from R's."
        )
    return Units(n).counts(given.astype(np.intp, copy=False))
