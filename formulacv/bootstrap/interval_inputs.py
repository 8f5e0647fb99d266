"""Gathers what each kind of interval needs from a bootstrap, or says why it cannot be had."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from formulacv.bootstrap.chosen import Chosen
from formulacv.bootstrap.confidence_limits import IntervalScale, Limits, Unavailable, applied
from formulacv.bootstrap.influence_values import (
    acceleration_from,
    accelerations,
    influence_of,
    why_no_influence,
    why_no_regression,
)
from formulacv.bootstrap.record import weighted_resamples
from formulacv.errors import warn


@dataclass(frozen=True, eq=False)
class IntervalInputs:
    """A statistic, with what the caller has said about its variances and its acceleration."""

    one: Chosen
    scale: IntervalScale = IntervalScale()
    variance: int | None = None  # the place of the statistic that estimates the variance
    var_t0: float | None = None
    var_t: np.ndarray | None = None
    acceleration: Callable[[], float] | None = None

    def computed(
        self, levels: np.ndarray, kinds: Iterable[str]
    ) -> tuple[dict[str, np.ndarray], dict[str, str], Limits]:
        """The limits of each kind that has any, and why the others have none."""
        b, scale, values = self.one.b, self.scale, np.append(self.one.t0, self.one.t)
        transformed = applied(scale.h, values)
        if lost := (np.isfinite(values) & ~np.isfinite(transformed))[1:].sum():
            warn(f"h is undefined for {lost} of {b.R} replicates, which are left out.")
        resamples = weighted_resamples(b)
        weights = None if resamples is None else resamples.to_uniform
        limits = Limits(transformed[0], transformed[1:], levels, weights)
        if resamples is not None and resamples.obstacle:
            return {}, dict.fromkeys(kinds, resamples.obstacle), limits
        found, reasons = {}, {}
        for kind in kinds:
            try:
                if kind == "bca":
                    if why := why_no_influence(b) if self.acceleration is None else None:
                        raise Unavailable(f'{why}; use type="perc" or "basic"')
                    # BCa respects any monotone scale, and R reads it on the original one.
                    plain = Limits(values[0], values[1:], levels, weights) if scale.h else limits
                    pairs = applied(scale.h, plain.bca(self.acceleration or self._accelerated))
                    limits.ranks.update(plain.ranks)
                elif kind == "stud":
                    pairs = limits.stud(lambda: self._errors(values))
                elif kind == "norm" and self.var_t0 is not None:
                    pairs = limits.norm(self.var_t0**0.5 * scale.slope(values[:1])[0])
                else:
                    pairs = getattr(limits, kind)()
                found[kind] = np.sort(applied(scale.hinv, pairs), axis=1)
            except Unavailable as reason:
                reasons[kind] = str(reason)
        return found, reasons, limits

    def _errors(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The standard errors of the original and of the replicates, on the working scale."""
        b, place, var_t0, var_t = self.one.b, self.one.place, self.var_t0, self.var_t
        if var_t0 is not None and var_t is not None:
            se = np.empty_like(values)
        elif self.variance is not None:
            se = applied(np.sqrt, np.append(b.t0.iloc[self.variance], b.t[:, self.variance])).copy()
        elif place is not None and (kept := b.standard_errors()) is not None:
            se = np.append(kept[0][place], kept[1][:, place])
        elif place is None or var_t0 is not None or var_t is not None:
            raise Unavailable("it needs both var_t0= and var_t=")
        else:
            raise Unavailable("it needs each replicate's variance, named by boot_ci's var_index=")
        if var_t0 is not None:
            se[0] = var_t0**0.5
        if var_t is not None:
            se[1:] = applied(np.sqrt, var_t)
        se = se * self.scale.slope(values)
        return se[0], se[1:]

    def _accelerated(self) -> float:
        one = self.one
        if one.place is not None:
            return accelerations(one.b, [one.place])[0]
        if why := why_no_regression(one.b, one.t):
            raise Unavailable(f"{why}; pass the influence values of t as L=")
        return float(acceleration_from(influence_of(one)))
