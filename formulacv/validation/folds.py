"""Makes plans: by drawing folds as R does, or from what the user passes as `folds`."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from formulacv.arguments import shown, whole_number
from formulacv.core.model import Model
from formulacv.core.plans import MOST_HELD_OUT, LeaveOneOut, Partition, Plan, repeated
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, warn
from formulacv.formula.columns import sorted_codes
from formulacv.formula.frame import ModelFrame
from formulacv.rng.indices import without_replacement
from formulacv.rng.stream import Stream
from formulacv.user_data import PerRow
from formulacv.validation.forecasts import prepared, refuse_random_folds
from formulacv.validation.rolling import RollingOrigin
from formulacv.validation.splits import PARTED_COPIES, listed_splits, splitter_plan

MOST_REPEATS = 10_000
_MANY_FOLDS = 20
# Labels, (train, test) pairs or a rolling origin; a scikit-learn splitter also does.
Folds: TypeAlias = PerRow | Iterable[tuple[PerRow, PerRow]] | RollingOrigin


def fold_count(K: int | str, n: int, name: str = "K") -> int:
    """`K` as a number of folds for `n` rows; "loo" means `n`."""
    if n < 2:
        raise DataError(f"cross-validation needs at least 2 complete rows, but there is {n}.")
    if isinstance(K, str):
        if K.lower() not in ("loo", "loocv"):
            raise ArgumentError(f"{name} must be a number of folds or 'loo', not {K!r}.")
        return n
    if hasattr(K, "get_n_splits") or pd.api.types.is_list_like(K):
        raise ArgumentTypeError(
            f"{name} is a number of folds. Pass your own as cv(fit, folds=...)."
        )
    if not 2 <= whole_number(name, K, -np.inf) <= n:
        raise ArgumentError(
            f"{name} must be from 2 to {n}, the number of complete rows, not {shown(K)}. "
            "Five or ten folds are usual."
        )
    return int(K)


def repeat_count(repeats: int, n: int) -> int:
    return whole_number("repeats", repeats, 1, min(MOST_REPEATS, MOST_HELD_OUT // n or 1))


def boot_folds(stream: Stream, n: int, K: int) -> Partition:
    """The folds of R's `cv.glm`, whose sizes vary and whose K is always some round(n / j)."""
    divisors = {min(max(j, 1), n // 2) for j in (n // K, n // K + 1)}
    possible = min((round(n / j) for j in sorted(divisors)), key=lambda count: abs(count - K))
    if possible != K:
        warn(
            f"K was changed from {K} to {possible}, as R's cv.glm does for {n} rows. "
            "cv() draws exactly K folds."
        )
    if possible < n:
        plan = Partition(without_replacement(stream, possible * -(-n // possible), n) % possible)
    else:
        # R draws for leave-one-out too, and the stream must stay in step.
        stream.skip(partial(without_replacement, n=n, size=n))
        plan = LeaveOneOut(n)
    plan.is_random = True
    return plan


def balanced_labels(stream: Stream, n: int, K: int) -> np.ndarray:
    """R's `sample(rep(1:K, length = n))`, minus one."""
    return without_replacement(stream, n, n) % K


def _codes(labels: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes = sorted_codes(labels, "labels")
    return codes, pd.Index(labels.iloc[np.unique(codes, return_index=True)[1]].tolist())


def stratified_labels(stream: Stream, strata: np.ndarray, K: int) -> np.ndarray:
    """Shuffle each stratum, and deal them one after another into the folds."""
    shuffled = without_replacement(stream, len(strata), len(strata))
    labels = np.empty(len(strata), dtype=np.intp)
    labels[shuffled[strata[shuffled].argsort(kind="stable")]] = np.arange(len(strata)) % K
    return labels


class Dealer(NamedTuple):
    """Deals so many `units` into folds: rows or, given the `groups` of each row, whole groups."""

    units: int
    groups: np.ndarray | None
    strata: np.ndarray | None

    @classmethod
    def following(cls, frame: ModelFrame, plan: Plan) -> "Dealer":
        """One that deals as `plan` did. Many folds of the user's own count as groups."""
        groups = frame.distinct_rows() if plan.groups is None else plan.groups
        if isinstance(plan, Partition) and not plan.is_random and len(plan) >= _MANY_FOLDS:
            groups = np.unique(plan.labels, return_inverse=True)[1]
        elif not plan.is_random:
            raise ArgumentError(
                "confint deals its own folds, and cannot tell what these splits of yours respect. "
                "Cross-validate with K=, and with groups= or strata= if the rows have them."
            )
        return cls(frame.n if groups is None else int(groups.max()) + 1, groups, plan.strata)

    def labels(self, stream: Stream, K: int) -> np.ndarray:
        """Each unit's fold."""
        if self.units == K:
            return np.arange(K)
        if self.strata is None:
            return balanced_labels(stream, self.units, K)
        return stratified_labels(stream, self.strata, K)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Give each row its unit's value, along the last axis."""
        return values if self.groups is None else values[..., self.groups]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Sum the rows of each unit, along the second of three axes."""
        if self.groups is None:
            return values
        order = self.groups.argsort(kind="stable")
        return np.add.reduceat(
            values[:, order], self.groups[order].searchsorted(range(self.units)), 1
        )

    def plan(self, stream: Stream, K: int, repeats: int, remark: str = "") -> Plan:
        def draw() -> Partition:
            partition = Partition(self.by_row(self.labels(stream, K)))
            partition.title += remark
            return partition

        plan = repeated(draw, repeats)
        plan.is_random, plan.groups, plan.strata = True, self.groups, self.strata
        return plan


def drawn_folds(
    stream: Stream,
    frame: ModelFrame,
    K: int | str,
    repeats: int = 1,
    strata: PerRow | None = None,
    groups: PerRow | None = None,
) -> Plan:
    """Exactly K folds of rows or of whole groups, balanced overall and within strata."""
    group_of, unit = frame.distinct_rows(), "rows"
    units = frame.n if group_of is None else int(group_of.max()) + 1
    title = ", stratified" if strata is not None else ""
    title += ", by group" if groups is not None else "" if group_of is None else ", copies together"
    if groups is not None:
        group_of, names = _codes(frame.per_row(groups, "groups"))
        _refuse_parting_copies(frame, group_of)
        units, unit = len(names), "groups"
        if units < (2 if isinstance(K, str) else whole_number("K", K, 2)):
            raise ArgumentError(
                f"K = {K} folds need more groups than the {units} there are, since a group is "
                "never split. Lower K."
            )
    count = fold_count(K, units)
    repeats = repeat_count(repeats, frame.n)
    stratum_of = None if strata is None else _strata(frame, strata, group_of, count, unit)
    if units == count and repeats > 1:
        raise ArgumentError("leave-one-out gives the same folds every time, so leave out repeats=.")
    return Dealer(units, group_of, stratum_of).plan(stream, count, repeats, title)


def _refuse_parting_copies(frame: ModelFrame, labels: np.ndarray) -> None:
    if (copies := frame.distinct_rows()) is not None:
        of_row = np.empty(frame.n, dtype=np.intp)
        of_row[copies] = labels
        if (of_row[copies] != labels).any():
            raise ArgumentError(PARTED_COPIES)


def _strata(
    frame: ModelFrame, given: PerRow, group_of: np.ndarray | None, K: int, unit: str
) -> np.ndarray:
    strata, names = _codes(frame.per_row(given, "strata"))
    if group_of is not None:
        of_group = np.zeros(group_of.max() + 1, dtype=np.intp)
        of_group[group_of] = strata
        if (of_group[group_of] != strata).any():
            raise ArgumentError(
                "with both strata= and groups=, each group must lie in one stratum. Otherwise "
                "pass folds=StratifiedGroupKFold() from scikit-learn as well."
            )
        strata = of_group
    sizes = np.bincount(strata)
    if sizes.min() < K:
        raise DataError(
            f"the class {str(names[sizes.argmin()])!r} is too rare to stratify: it has "
            f"{sizes.min()} {unit} for {K} folds. Lower K, merge rare classes, or bin a numeric "
            "column with pd.qcut."
        )
    return strata


def labelled_folds(frame: ModelFrame, labels: PerRow, name: str = "folds") -> Partition:
    """The user's own label for each row."""
    codes, names = _codes(frame.per_row(labels, name))
    if len(names) < 2:
        raise ArgumentError(
            f"{name} has one label, which leaves nothing to train on. Use two or more."
        )
    _refuse_parting_copies(frame, codes)
    plan = Partition(codes)
    plan.names = names
    return plan


def make_plan(
    stream: Stream,
    models: Sequence[Model],
    K: int | str,
    folds: Any = None,
    repeats: int = 1,
    strata: PerRow | None = None,
    groups: PerRow | None = None,
) -> Plan:
    """The plan that the arguments of `cv` describe, for models that share their rows."""
    frame, y = models[0].frame, models[0].y
    if folds is None:
        if groups is None:
            refuse_random_folds(models, "or give folds= or groups= of your own")
        return drawn_folds(stream, frame, K, repeats, strata, groups)
    is_splitter = hasattr(folds, "get_n_splits") and not isinstance(folds, RollingOrigin)
    if repeats != 1 or not is_splitter and (strata is not None or groups is not None):
        raise ArgumentError(
            "folds= fixes the splits, so repeats=, strata= and groups= cannot change them. "
            "Leave out one or the other."
        )
    if is_splitter:
        target = y if strata is None else _codes(frame.per_row(strata, "strata"))[0]
        members = None if groups is None else _codes(frame.per_row(groups, "groups"))[0]
        return splitter_plan(stream, frame, folds, target, members, strata is not None)
    if isinstance(folds, RollingOrigin):
        return prepared(folds.plan_of(_most_dated(models)), models)
    if isinstance(folds, (int, np.integer)):
        raise ArgumentTypeError(
            f"folds takes labels or splits. For {folds} folds, write K={folds}."
        )
    if hasattr(folds, "__next__"):
        folds = list(folds)
    if isinstance(folds, (list, tuple)) and folds and pd.api.types.is_list_like(folds[0]):
        return listed_splits(frame, folds)
    return labelled_folds(frame, folds)


def _most_dated(models: Sequence[Model]) -> ModelFrame:
    """A frame that knows the panel's time, if any does."""
    frames = [model.frame for model in models]
    return max(frames, key=lambda frame: (bool(frame.source.panel_keys), bool(frame.formula.lags)))
