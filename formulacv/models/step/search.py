"""R's stepwise search: make the move that lowers the criterion most, until none does."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from formulacv.core.loop import Progress
from formulacv.core.response import response_for
from formulacv.errors import DataError
from formulacv.formula.frame import ModelFrame
from formulacv.linalg.families import Family
from formulacv.linalg.irls import Problem
from formulacv.linalg.least_squares import GLM_TOLERANCE, LM_TOLERANCE
from formulacv.models.linear.model import LinearModel
from formulacv.models.step.neighbours import Neighbourhood, Score, condensed
from formulacv.models.step.terms import Bounds, Moves, Term, TermColumns, in_formula_order, label
from formulacv.results import Table

# A move that raises the criterion by this much ends the search.
_WORSE = 1e-7
# Criteria this close are tied, and the earlier move wins whatever the rounding.
_TIE = 1e-9
# Below this share of the response's squares, an RSS is rounding error.
_PERFECT_FIT = 1e-24


@dataclass(frozen=True)
class StepOptions:
    """The arguments of `step`."""

    scope: Bounds
    direction: str
    k: float
    scale: float
    steps: int
    family: Family
    is_lm: bool

    def criterion_name(self, n: int) -> str:
        if self.scale:
            return "Cp"
        return "BIC" if math.isclose(self.k, math.log(n)) else "AIC"


class Stop(NamedTuple):
    """A model on the path, and the move that led to it."""

    move: str
    rank: int
    deviance: float
    criterion: float


class _Option(NamedTuple):
    move: str
    term: Term
    rank: int
    deviance: float
    criterion: float


class StepSearch:
    """One search, on the frame of the scope's widest model."""

    def __init__(self, frame: ModelFrame, given: StepOptions) -> None:
        self._frame, self._given = frame, given
        self._moves, self._columns = Moves(given.scope), TermColumns(frame)
        self._response = response = response_for(frame, given.family)
        self._rows = frame.n if response.weights is None else np.count_nonzero(response.weights)
        self._intercept = [0] * frame.formula.intercept
        self._whole = self._condensed()
        self._floor = max(_PERFECT_FIT * float(self._whole.y @ self._whole.y), 1e-300)
        self._shift: float | None = 0.0 if given.is_lm else None

    def _problem(self, x: np.ndarray) -> Problem:
        given, response = self._given, self._response
        tolerance = LM_TOLERANCE if given.is_lm else GLM_TOLERANCE
        return Problem(x, response.y, response.weights, self._frame.offset, given.family, tolerance)

    def _condensed(self) -> Problem:
        return condensed(self._problem(self._columns.matrix))

    def _fit(self, blocks: list[list[int]]) -> Neighbourhood:
        if self._whole.x.shape[1] != self._columns.matrix.shape[1]:
            self._whole = self._condensed()
        return Neighbourhood.of(self._whole, [*self._intercept, *chain.from_iterable(blocks)])

    def _as_model(self, fit: Neighbourhood) -> LinearModel:
        """A glm's fit on the real rows, for its likelihood and dispersion."""
        problem = self._problem(self._columns.matrix[:, fit.columns])
        return LinearModel(self._frame, False, self._response, problem, fit.estimate)

    def _measure(self, score: Score, dispersion: float) -> float:
        """The criterion, but for a constant."""
        (rank, deviance), given, n = score, self._given, self._frame.n
        if given.scale:
            return deviance / given.scale - n + given.k * rank
        if given.family.has_dispersion and rank >= self._rows:
            return math.inf
        if given.family.base_name == "gaussian":
            return n * math.log(max(deviance, self._floor) / n) + given.k * rank
        return deviance / dispersion + given.k * rank

    def _criterion(self, fit: Neighbourhood) -> tuple[float, float]:
        """A model's criterion, and the dispersion by which its neighbours are judged."""
        given, rank = self._given, fit.score[0]
        if math.isinf(measure := self._measure(fit.score, 1.0)):
            raise DataError(
                f"the model has {rank} coefficients for {self._rows} rows, so it fits perfectly "
                "and has no AIC. Start from a small model, with scope= and direction='forward'."
            )
        # Only these two likelihoods are not a function of the deviance alone.
        if given.family.has_dispersion and given.family.base_name != "gaussian":
            model = self._as_model(fit)
            return model.AIC() + (given.k - 2) * rank, model.dispersion
        if self._shift is None:
            shift = self._as_model(fit).AIC() + (given.k - 2) * rank - measure
            self._shift = shift if math.isfinite(shift) else 0.0
        return measure + self._shift, 1.0

    def _options(
        self, terms: list[Term], blocks: list[list[int]], fit: Neighbourhood, now: Stop, phi: float
    ) -> list[_Option]:
        """Staying put, then each move; or just one move, if it drops an aliased term."""
        options = [_Option("<none>", (), *now[1:])]

        def offer(sign: str, moved: list[Term], base: Neighbourhood, scores: list[Score]) -> None:
            # R sets a glm's moves against `base`, and takes an lm's criteria as they come.
            zero = 0 if self._given.is_lm else now.criterion - self._measure(base.score, phi)
            for term, score in zip(moved, scores):
                criterion = zero + self._measure(score, phi)
                options.append(_Option(f"{sign} {label(term)}", term, *score, criterion))

        if self._given.direction != "forward" and (leaving := self._moves.droppable(terms)):
            own = dict(zip(terms, blocks))
            offer("-", leaving, fit, fit.dropping([own[term] for term in leaving]))
            if aliased := [option for option in options[1:] if option.rank == now.rank]:
                return aliased[-1:]
        if joining := self._moves.addable(terms):
            # As in R, newcomers are coded as in the model that has them all.
            together = self._columns.of(terms + joining)
            same = together[: len(terms)] == blocks
            same = same and fit.whole.x.shape[1] == self._columns.matrix.shape[1]
            base = fit if same else self._fit(together[: len(terms)])
            scores = base.adding(together[len(terms) :])
            useful = [i for i, score in enumerate(scores) if score[0] > base.score[0]]
            offer("+", [joining[i] for i in useful], base, [scores[i] for i in useful])
        return options

    def run(self, trace: bool, progress: bool | None) -> tuple[list[Term], list[Stop]]:
        """The chosen terms, and the path to them."""
        terms, move = self._given.scope.start, ""
        path: list[Stop] = []
        with Progress(None, "steps", progress) as bar:
            while True:
                blocks = self._columns.of(terms)
                fit = self._fit(blocks)
                criterion, dispersion = self._criterion(fit)
                path.append(now := Stop(move, *fit.score, criterion))
                if trace:
                    self._print_model(terms, now)
                worse = len(path) > 1 and criterion >= path[-2].criterion + _WORSE
                if worse or len(path) > self._given.steps:
                    return terms, path
                options = self._options(terms, blocks, fit, now, dispersion)
                if trace and len(options) > 1:
                    self._print_options(options, now)
                least = min(option.criterion for option in options)
                best = next(option for option in options if option.criterion <= least + _TIE)
                if not best.term:
                    return terms, path
                move, others = best.move, [term for term in terms if term != best.term]
                terms = in_formula_order([*terms, best.term] if move[0] == "+" else others)
                bar.advance(1)

    def _print_model(self, terms: list[Term], now: Stop) -> None:
        name = self._given.criterion_name(self._frame.n)
        print(f"{'Step' if now.move else 'Start'}:  {name}={now.criterion:.2f}")
        print(self._frame.formula.written_with(map(label, terms)), end="\n\n")

    def _print_options(self, options: list[_Option], now: Stop) -> None:
        ranked = sorted(options, key=lambda option: option.criterion)
        ranks, deviances, criteria = np.array([option[2:] for option in ranked]).T
        moved = np.array([1 if option.term else np.nan for option in ranked])
        table = {"Df": abs(ranks - now.rank) * moved}
        if self._given.is_lm:
            table |= {"Sum of Sq": abs(deviances - now.deviance) * moved, "RSS": deviances}
        else:
            table["Deviance"] = deviances
        table[self._given.criterion_name(self._frame.n)] = criteria
        frame = pd.DataFrame(table, [option.move for option in ranked])
        print(Table(frame, missing="").text(), end="\n\n")
