"""`gam`: generalized additive models."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from formulacv.core.response import mention_oddities, response_for
from formulacv.errors import ArgumentTypeError, FitWarning, FormulaError, warn
from formulacv.formula.building import frame_with_functions
from formulacv.formula.frame import ModelFrame
from formulacv.formula.limits import within_memory
from formulacv.keywords import explained
from formulacv.linalg.families import Family, FamilyLike, family_of
from formulacv.linalg.irls import Problem
from formulacv.linalg.least_squares import LM_TOLERANCE
from formulacv.linalg.threads import threads_for
from formulacv.models.linear.model import LinearModel
from formulacv.models.smooth.additive import AdditiveModel
from formulacv.models.smooth.backfitting import MOST_ROUNDS, bends_of, local_scoring, total_of
from formulacv.models.smooth.smoother import (
    MOST_CANDIDATES,
    Smoother,
    Smoothing,
    SmoothingCandidates,
)
from formulacv.models.smooth.terms import SMOOTHS, SmoothTerm, smooth_terms
from formulacv.user_data import Data, PerRow


@dataclass(frozen=True)
class AdditiveSmoothing(Smoothing):
    """A family, and for one candidate among several, the value that it takes for each term."""

    distribution: Family
    chosen: tuple[tuple[str, float], ...] = ()

    description = "additive model"
    settings = ("family", "link")

    @property
    def family(self) -> Family:
        return self.distribution

    def changed(self, **changes: Any) -> Self:
        kept = self.family if changes.get("link") is None else self.family.name
        return replace(
            self, distribution=family_of(changes.get("family") or kept, changes.get("link"))
        )

    @within_memory
    def fit(self, frame: ModelFrame) -> Smoother:
        chosen = dict(self.chosen)
        terms = [
            term._replace(values=(chosen[term.label],)) if term.label in chosen else term
            for term in smooth_terms(frame)
        ]
        if undecided := [term for term in terms if len(term.values) > 1]:
            return self._candidates(frame, undecided)
        response = response_for(frame, self.family)
        problem = Problem(
            frame.matrix, response.y, response.weights, frame.offset, self.family, LM_TOLERANCE
        )
        bends = bends_of(terms, frame.matrix)
        with threads_for(*frame.matrix.shape), np.errstate(all="ignore"):
            estimate = local_scoring(problem, bends, problem.start())
        if estimate.separated:
            warn(
                "separation: the predictors fit some rows perfectly, so some effects are really "
                "infinite and their bands mean nothing. Remove or merge the levels that do it, or "
                "lower the degrees of freedom.",
                FitWarning,
            )
        elif not estimate.converged:
            warn(
                f"the fit did not converge in {MOST_ROUNDS} steps, so it is unreliable. Lower the "
                "degrees of freedom, or remove a smooth that nearly repeats another.",
                FitWarning,
            )
        offset = total_of(bends, frame.n) + (0 if frame.offset is None else frame.offset)
        linear = LinearModel(frame, False, response, problem._replace(offset=offset), estimate)
        return AdditiveModel(frame, self, linear, bends)

    def _candidates(self, frame: ModelFrame, terms: list[SmoothTerm]) -> SmoothingCandidates:
        """A fit for every combination of the terms' values."""
        if (count := math.prod(len(term.values) for term in terms)) > MOST_CANDIDATES:
            raise FormulaError(
                f"the smooth terms' values make {count:,} candidates, and the limit is "
                f"{MOST_CANDIDATES:,}. List fewer."
            )
        # Each term's values start with its smoothest, so the smoothest combinations come first.
        places = sorted(itertools.product(*(range(len(term.values)) for term in terms)), key=sum)
        grid = [[term.values[k] for term, k in zip(terms, each)] for each in places]
        names = [term.label for term in terms]
        fits = [replace(self, chosen=(*self.chosen, *zip(names, each))).fit(frame) for each in grid]
        labels = [", ".join(map(str, each)) if len(each) > 1 else each[0] for each in grid]
        name = " or ".join(dict.fromkeys(term.argument for term in terms))
        index = pd.Index(labels, name=f"{name} by term" if len(terms) > 1 else name)
        return SmoothingCandidates(frame, self, index, fits)


@explained
def gam(
    formula: str,
    data: Data | None = None,
    family: FamilyLike = "gaussian",
    link: str | None = None,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
) -> AdditiveModel | SmoothingCandidates:
    """Fit a generalized additive model by backfitting, as Hastie's gam package for R does.

    This is the ``gam`` of ISLR, in which you set each smooth's flexibility. It is not mgcv's.

    Parameters
    ----------
    formula : str
        As in `glm`, with two more kinds of term. ``s(x, df = 4)`` is a smoothing spline, for which
        1 is a straight line. ``lo(x, span = 0.5)`` is a local linear regression in up to four
        variables, and needs scikit-misc. Several values, as in ``s(x, 2:6)``, are candidates for
        `cv` or `compare` to choose among.
    data, family, link, subset, weights, offset
        As in `glm`.

    Returns
    -------
    AdditiveModel, or SmoothingCandidates for several values

    Examples
    --------
    >>> fit = gam("wage ~ s(year, 4) + s(age, 5) + education", load_data("Wage"))
    >>> round(fit.deviance), round(fit.df_residual)
    (3689770, 2986)
    """
    if isinstance(data, str) and not isinstance(family, str):
        raise ArgumentTypeError("unlike in R, the data comes second: gam(formula, data, family).")
    chosen = family_of(family, link)
    frame = frame_with_functions(
        formula, data, SMOOTHS, subset=subset, weights=weights, offset=offset
    )
    if not (frame.formula.intercept or frame.factor_codes()):
        raise FormulaError("a smooth has no level of its own, so gam needs the intercept. Keep it.")
    fit = AdditiveSmoothing(chosen).fit(frame)
    mention_oddities(frame, chosen, fit.response)
    return fit  # type: ignore[return-value]
