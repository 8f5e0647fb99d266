"""Covariances that are clustered in one way or several (Cameron, Gelbach and Miller 2011).

To cluster by firm and by year, add the two one-way covariances. Pairs of rows that share both are
then counted twice, so subtract the covariance that is clustered by firm-year.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from formulacv.arguments import flag
from formulacv.errors import ArgumentError, DataError, warn
from formulacv.formula.frame import ModelFrame
from formulacv.inference.sandwich import LEVERAGE_POWERS
from formulacv.user_data import PerRow, as_frame, is_polars

# One variable; or several, as a list, a frame or R's "~firm + year".
Clusters: TypeAlias = PerRow | Sequence[PerRow] | pd.DataFrame

_MOST_WAYS = 4


def cluster_variables(frame: ModelFrame, cluster: Clusters) -> list[PerRow]:
    """The names or vectors that a user's `cluster=` holds."""
    if isinstance(cluster, str):
        if frame.source.has_key(cluster):
            return [cluster]
        return [name.strip("~` ") for name in cluster.split("+")]
    # A list that is shorter than the data holds no labels of its rows.
    too_many = min(frame.n, _MOST_WAYS + 1)
    is_short = isinstance(cluster, (list, tuple)) and 0 < len(cluster) < too_many
    if is_short and all(isinstance(each, str) or is_list_like(each) for each in cluster):  # type: ignore[union-attr]
        return list(cluster)  # type: ignore[arg-type]
    if isinstance(cluster, Mapping):
        return list(cluster.values())
    if len(shape := tuple(getattr(cluster, "shape", ()))) == 2:
        if not 0 < shape[1] <= _MOST_WAYS:
            raise ArgumentError(f"cluster has {shape[1]} columns. Give from 1 to {_MOST_WAYS}.")
        if isinstance(cluster, pd.DataFrame):
            return [column for _, column in cluster.items()]
        return list(np.asarray(as_frame(cluster) if is_polars(cluster) else cluster).T)
    return [cluster]  # type: ignore[list-item]


def read_clusters(
    frame: ModelFrame, cluster: Clusters, used: np.ndarray | slice
) -> list[np.ndarray]:
    """For each way of clustering, the cluster of each row `used`, numbered from 0."""
    ways = [frame.cluster_codes(each, used) for each in cluster_variables(frame, cluster)]
    if not all(codes.any() for codes in ways):
        raise DataError("cluster has a single value. Clustered errors need two or more clusters.")
    return ways


def intersections(ways: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """The sign and the clusters of each term; the last crosses all the ways."""
    for size in range(1, len(ways) + 1):
        for codes, *others in combinations(ways, size):
            for other in others:
                codes = pd.factorize(codes * (int(other.max()) + 1) + other)[0]
            yield (1 if size % 2 else -1), codes


def clustered_covariance(
    one_way: Callable[[str, np.ndarray | None], np.ndarray],
    kind: str,
    ways: list[np.ndarray],
    cadjust: bool = True,
    multi0: bool = False,
    fix: bool = False,
) -> np.ndarray:
    """Combine the covariances `one_way(kind, clusters)`; the options are those of `vcovCL`."""
    terms, parts = list(intersections(ways)), []
    if flag("multi0", multi0) and len(ways) > 1:
        # Each row is its own cluster, with no factor for a small sample.
        rows = one_way(kind if kind in LEVERAGE_POWERS else "HC0", None)
        factor = 1 - 1 / len(ways[0]) if kind in LEVERAGE_POWERS else 1
        parts.append(terms.pop()[0] * rows * factor)
    for sign, codes in terms:
        # `one_way` has applied G / (G - 1) for G clusters already.
        factor = 1 if flag("cadjust", cadjust) else 1 - 1 / (codes.max() + 1)
        parts.append(sign * one_way(kind, codes) * factor)
    matrix = np.sum(parts, axis=0)
    if flag("fix", fix):
        sizes, axes = np.linalg.eigh(matrix)
        return (axes * np.maximum(sizes, 0)) @ axes.T if sizes.min() < 0 else matrix
    if len(ways) > 1 and (matrix.diagonal() < 0).any():
        warn(
            "clustering in several ways gave a negative variance, as it can with few clusters. "
            "Pass fix=True, or cluster in one way."
        )
    return matrix
