"""Checks of the vectors that go with a bootstrap: a number for each row, or for each replicate."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import share, shown
from formulacv.bootstrap.data import group_codes
from formulacv.bootstrap.units import Units
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.user_data import PANDAS, PerRow, check_alignment


def real_array(name: str, value: object, finite: bool = True) -> np.ndarray:
    """A copy of `value` as an array of floats."""
    try:
        if value is None or np.asarray(value).dtype.kind not in "biufO":
            raise TypeError
        array = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise ArgumentTypeError(f"{name} must hold numbers, not {shown(value)}.") from None
    if not array.size:
        raise ArgumentError(f"{name} is empty. It needs at least one number.")
    if finite and not np.isfinite(array).all():
        raise ArgumentError(f"{name} has missing or infinite values. Each must be a finite number.")
    return array


def real_vector(name: str, value: object, finite: bool = True) -> np.ndarray:
    """`value` as a vector of floats; one number or one column will do."""
    array = real_array(name, value, finite)
    if array.ndim > 1 and array.shape[1:] != (1,):
        raise ArgumentError(f"{name} must be a vector, not of shape {array.shape}. Pick a column.")
    return array.ravel()


def one_number(name: str, value: object) -> float:
    """`value` as a float; a vector of one will do, as the `t0` of a single statistic is."""
    if (array := real_array(name, value)).size != 1:
        raise ArgumentError(f"{name} must be one number, not {array.size}. Pick one with .iloc[0].")
    return array.item()


def one_variance(name: str, value: object) -> float:
    if (variance := one_number(name, value)) < 0:
        raise ArgumentError(f"{name} is a variance, so it must be at least 0, not {variance:g}.")
    return variance


def shares_of(name: str, value: object) -> np.ndarray:
    """One or more numbers between 0 and 1."""
    shares = np.array([share(name, each) for each in np.ravel(np.array(value, dtype=object))])
    if not len(shares):
        raise ArgumentError(f"{name} must not be empty.")
    return shares


def per_replicate(name: str, value: object, R: int) -> np.ndarray:
    """A number for each of `R` replicates; those that failed may be NaN."""
    if len(values := real_vector(name, value, finite=False)) != R:
        raise ArgumentError(
            f"{name} needs a value for each of the {R:,} replicates, not {len(values):,}. "
            "Compute it from the columns of the result's t, as in b.t[:, 0]."
        )
    return values


def per_unit(name: str, value: object, units: Units, labels: pd.Index | None) -> np.ndarray:
    """A number for each row or cluster, or rows of such numbers. `labels` are the data's."""
    values = real_array(name, value)
    width = values.shape[-1] if 1 <= values.ndim <= 2 else 0
    if width not in (units.count, units.n):
        noun = "rows" if units.clusters is None else "clusters"
        raise ArgumentError(
            f"{name} needs {units.count:,} numbers, one for each of the {noun}, not shape "
            f"{values.shape}."
        )
    rows = value if isinstance(value, (list, tuple)) and values.ndim == 2 else [value]
    for labelled in (row for row in rows if isinstance(row, PANDAS)):
        along = labelled.T if isinstance(labelled, pd.DataFrame) else labelled
        if width == units.n and labels is not None:
            check_alignment(along, labels, name)
        elif width != units.n and not along.index.is_monotonic_increasing:
            raise ArgumentError(
                f"{name} must follow the clusters in sorted order. Use .sort_index() to match by "
                "label, or .to_numpy() to match by position."
            )
    if width != units.n or units.clusters is None:
        return values
    of_clusters = np.empty((*values.shape[:-1], units.count))
    of_clusters[..., units.clusters] = values
    if (units.by_row(of_clusters) != values).any():
        raise ArgumentError(
            f"{name} varies within a cluster. Clusters are drawn whole, so give each one value."
        )
    return of_clusters


def unit_vector(name: str, value: object, units: Units, labels: pd.Index | None) -> np.ndarray:
    """One number for each row or cluster."""
    if (values := per_unit(name, value, units, labels)).ndim != 1:
        raise ArgumentError(f"{name} must be a vector, not of shape {values.shape}.")
    return values


def stratified_values(L: ArrayLike, strata: PerRow | None) -> tuple[np.ndarray, Units]:
    """Influence values that come without a bootstrap, and the strata that they fall in."""
    values = real_vector("L", L)
    if strata is None:
        return values, Units(len(values))
    if isinstance(strata, str):
        raise ArgumentTypeError(f"there is no data to look in. Write strata=data[{strata!r}].")
    if isinstance(L, pd.Series) and isinstance(strata, pd.Series):
        check_alignment(strata, L.index, "strata")
    return values, Units(len(values), group_codes("strata", strata, values))
