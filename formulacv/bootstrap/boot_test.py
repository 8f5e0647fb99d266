"""`boot_test`: the wild bootstrap with the null imposed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from formulacv.arguments import choice, share
from formulacv.bootstrap.boot_test_result import BootTest
from formulacv.bootstrap.resamples import replicate_count
from formulacv.bootstrap.schemes import MULTIPLIERS, Wild
from formulacv.bootstrap.units import Units
from formulacv.bootstrap.wild_scores import WildScores, share_as_extreme
from formulacv.core.model import Model, as_model
from formulacv.errors import ArgumentError, DataError, listing
from formulacv.formula.limits import within_memory
from formulacv.inference.clustering import read_clusters
from formulacv.inference.least_squares_form import LeastSquaresForm
from formulacv.inference.parametric import ParametricModel
from formulacv.inference.restrictions import read_restrictions
from formulacv.keywords import explained
from formulacv.linalg.threads import threads_for
from formulacv.rng.stream import Stream, seeded
from formulacv.user_data import PerRow

_FEW_TREATED = 4
_FEW_FOR_SIGNS = 9  # clusters, whose signs give 256 different p-values


@explained
@within_memory
def boot_test(
    fit: Model,
    hypothesis: str | Sequence[str] | ArrayLike,
    cluster: PerRow | None = None,
    R: int = 9999,
    wild: str = "rademacher",
    level: float = 0.95,
    seed: int | None = None,
) -> BootTest:
    """Test linear restrictions by the wild bootstrap with the null imposed.

    Each replicate takes the fit that obeys the hypothesis, multiplies each cluster's residuals by
    a random number, and computes the clustered t or F statistic again. With few clusters, this
    keeps its size far better than the t test or the intervals of `boot_fit` do.

    Parameters
    ----------
    fit : fitted model
        A least-squares fit, as from `lm` or `feols`.
    hypothesis : str, list of str or matrix
        Such as ``"x = 0"``, ``"a + b = 1"`` or ``["a = 0", "b = 0"]``, in the coefficients' names.
    cluster : str or sequence, optional
        The default is the fit's own, if it has any. Without clusters, each row has a multiplier
        and the standard errors are HC1.
    R : int
        The number of replicates. If there are no more than `R` patterns of Rademacher's or Webb's
        multipliers, each is used once instead.
    wild : {"rademacher", "mammen", "webb"}
        The multipliers. Webb's six values suit fewer than ten clusters.
    level : float
        The confidence of the interval.
    seed : int, optional
        As in `boot`.

    Returns
    -------
    BootTest
        With `statistic`, `p_value` and, for one restriction, `conf_int`.

    Examples
    --------
    >>> fit = lm("invest ~ value + capital", load_data("Grunfeld"))
    >>> test = boot_test(fit, "capital = 0", cluster="firm")
    >>> test.R, round(test.statistic, 2), round(test.p_value, 3)
    (2048, 2.66, 0.022)
    """
    R, level = replicate_count(R), share("level", level)
    wild = choice("wild", str(wild).lower(), MULTIPLIERS)
    model = as_model(fit)
    if not isinstance(model, ParametricModel) or not hasattr(model, "least_squares_form"):
        raise _not_least_squares(model)
    cluster = getattr(model, "default_cluster", None) if cluster is None else cluster
    clusters = None if cluster is None else _one_way(model, cluster)
    if model.selects_columns or (form := model.least_squares_form(clusters)) is None:
        raise _not_least_squares(model)
    names = model.coefficients.index
    matrix, rhs, hypothesis = read_restrictions(hypothesis, list(names))
    involved = matrix.any(axis=0)
    if len(aliased := names[involved & model.coefficients.isna().to_numpy()]):
        raise DataError(
            f"{listing(aliased)} was not estimated, being collinear with earlier columns. Leave it "
            "out of the hypothesis, or remove the terms that it repeats."
        )
    matrix, params = matrix[:, model.estimated], model.params[model.estimated]
    estimates, count = matrix @ params, len(matrix)
    with threads_for(*form.x.shape), seeded(seed) as stream:
        _require_noise(form, params)
        spread = model.covariance("HC1") if cluster is None else model.covariance(cluster=cluster)
        scores = WildScores(form, clusters, matrix, estimates - rhs)
        multipliers = _Multipliers(model, wild, scores.units, R, stream)
        sums = scores.replicates(multipliers.blocks, multipliers.R)
    # The fit's correction for a small sample changes what is reported, but not the p-value.
    correction = scores.errors[0] / np.sqrt(matrix[0] @ spread.matrix @ matrix[0])
    if count == 1:
        observed = float(scores.observed[0])
        replicates = sums.ratios(observed)
    else:
        observed, replicates = float(np.linalg.norm(scores.observed)), sums.lengths()
    reported = correction * np.append(observed, replicates)
    reported = reported if count == 1 else reported**2 / count
    reported.flags.writeable = False
    unit = "row" if clusters is None else "cluster"
    notes = multipliers.notes(unit, level)
    if clusters is not None:
        notes += _few_treated(model, list(names[involved]), clusters, scores)
    return BootTest(
        hypothesis=tuple(hypothesis),
        statistic=float(reported[0]),
        df=spread.df if count == 1 else (count, spread.df),
        p_value=share_as_extreme(replicates, observed),
        estimate=float(estimates[0]) if count == 1 else None,
        level=level,
        t=reported[1:],
        enumerated=multipliers.enumerated,
        _opening=(f"WILD BOOTSTRAP TEST, NULL IMPOSED: {model.formula}", multipliers.title(unit)),
        _notes=tuple(notes),
        _sums=sums,
        _error=float(scores.errors[0]),
    )


def _not_least_squares(model: Model) -> ArgumentError:
    return ArgumentError(
        "boot_test is for least squares with given terms, as from lm or feols. For this model "
        f"({model.description}), use boot_fit(fit, cluster=...) and its confint."
    )


def _one_way(model: ParametricModel, cluster: PerRow) -> np.ndarray:
    clusters, *others = read_clusters(model.frame, cluster, model.used)
    if others:
        raise ArgumentError("boot_test clusters in one way only. Pass one column as cluster=.")
    return clusters


def _require_noise(form: LeastSquaresForm, params: np.ndarray) -> None:
    is_saturated = len(form.x) <= len(params) + form.absorbed
    if is_saturated or np.linalg.norm(form.residuals) <= 1e-14 * np.linalg.norm(form.x @ params):
        raise DataError("the fit is perfect, so it has no residuals to bootstrap. Remove terms.")


class _Multipliers:
    """Every pattern of multipliers if there are no more than `R`; or `R`, drawn as by boot_fit."""

    def __init__(self, model: Model, kind: str, units: int, R: int, stream: Stream) -> None:
        self._kind, self._units = kind, units
        patterns = len(MULTIPLIERS[kind]) ** min(units, 64)
        # Mammen's patterns are not equally likely.
        self.enumerated = kind != "mammen" and patterns <= R
        self.R = patterns if self.enumerated else R
        scheme = Wild(model, Units(units), R)
        scheme.kind = kind
        self._draw = scheme.generator(stream)

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        values = MULTIPLIERS[self._kind]
        for start in range(0, self.R, size):
            numbers = np.arange(start, min(start + size, self.R))
            if self.enumerated:
                yield values[
                    numbers[:, None] // len(values) ** np.arange(self._units) % len(values)
                ]
            else:
                yield self._draw(len(numbers))

    def title(self, unit: str) -> str:
        count = f"All {self.R:,} patterns" if self.enumerated else f"{self.R:,} draws"
        return f"{count} of {self._kind.title()} multipliers for {self._units:,} {unit}s"

    def notes(self, unit: str, level: float) -> list[str]:
        if self._kind != "rademacher" or self._units > _FEW_FOR_SIGNS:
            return []
        least = 2 / 2**self._units
        never = ", so nothing is rejected" if least > 1 - level else ""
        return [
            f"With {self._units} {unit}s, p-values come in steps of {least:.2g}{never}. "
            'wild="webb" gives finer ones.'
        ]


def _few_treated(
    model: ParametricModel, names: list[str], clusters: np.ndarray, scores: WildScores
) -> list[str]:
    """A note if a tested column sets only a few clusters apart from the rest."""
    frame, most = model.frame, min(_FEW_TREATED, (scores.units - 1) // 2)
    for name in (name for name in names if name in frame.design.names):
        column = frame.matrix[model.used, frame.design.names.index(name)]
        low, high = column.min(), column.max()
        # A dummy's treatment may be coded either way round.
        is_dummy = ((column == low) | (column == high)).all()
        for untreated in (low, high) if is_dummy else (0,):
            treated = np.bincount(clusters, column != untreated) > 0
            few = treated if treated.sum() <= most else ~treated
            # A few clusters that are never treated matter only if the comparison rests on them.
            matters = few is treated or scores.leverage_shares()[few].sum() > 0.5
            if 0 < few.sum() <= most and matters:
                return [
                    f"Few treated clusters: {name} sets only {few.sum()} of {scores.units:,} apart "
                    "from the rest.",
                    "This test then rejects too seldom, so a large p-value is weak evidence of no "
                    "effect.",
                    "The clustered t test errs the other way, and rejects far too often.",
                ]
    return []
