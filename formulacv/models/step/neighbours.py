"""The fits one move away from a model: with a block of columns dropped, or with one added."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from formulacv.errors import FitError
from formulacv.linalg import irls
from formulacv.linalg.irls import Estimate, Problem
from formulacv.linalg.least_squares import triangular_factor

Block = list[int]
# A fit's rank and deviance.
Score = tuple[int, float]


def condensed(problem: Problem) -> Problem:
    """A problem with the same fits for every set of columns, on as few rows as possible."""
    if not problem.family.is_least_squares:
        return problem
    factor = triangular_factor(problem.x, problem.without_offset(problem.y), problem.weights)
    return problem._replace(x=factor[:, :-1], y=factor[:, -1], weights=None, offset=None)


@dataclass(frozen=True)
class Neighbourhood:
    """The fit on some `columns` of the condensed problem `whole`; `problem` has just those."""

    whole: Problem
    columns: Block
    problem: Problem
    estimate: Estimate
    eta: np.ndarray
    deviance: float

    @classmethod
    def of(cls, whole: Problem, columns: Block, start: np.ndarray | None = None) -> "Neighbourhood":
        problem = whole._replace(x=whole.x.take(np.array(columns, dtype=np.intp), axis=1))
        estimate = irls.fit(problem, start)
        eta = problem.linear_predictor(estimate.solution.coefficients)
        with np.errstate(all="ignore"):
            deviance = problem.deviance(problem.family.link.mean(eta))
        return cls(whole, columns, problem, estimate, eta, deviance)

    @property
    def score(self) -> Score:
        return self.estimate.solution.rank, self.deviance

    def _refitted(self, columns: Block) -> Score:
        if self.whole.family.has_one_optimum and self.estimate.is_regular:
            with suppress(FitError):
                neighbour = self.of(self.whole, columns, self.eta)
                if neighbour.estimate.is_regular:
                    return neighbour.score
        return self.of(self.whole, columns).score

    def dropping(self, blocks: Sequence[Block]) -> list[Score]:
        """The score without each block."""
        solution = self.estimate.solution
        if not self.whole.family.is_least_squares or solution.dependencies is not None:
            rests = ([c for c in self.columns if c not in block] for block in map(set, blocks))
            return [self._refitted(rest) for rest in rests]
        # A column's row of the whitener is the direction that leaves the span with it.
        directions, effects = solution.whitener, solution.effects
        losses = np.square(directions @ effects) / np.einsum("ij,ij->i", directions, directions)
        place, scores = {column: i for i, column in enumerate(self.columns)}, []
        for block in blocks:
            if len(block) == 1:
                loss = losses[place[block[0]]]
            else:
                leaving = np.linalg.qr(directions[[place[column] for column in block]].T)[0]
                loss = np.square(effects @ leaving).sum()
            scores.append((solution.rank - len(block), self.deviance + loss))
        return scores

    def adding(self, blocks: Sequence[Block]) -> list[Score]:
        """The score with each block."""
        if not self.whole.family.is_least_squares:
            return [self._refitted(self.columns + block) for block in blocks]
        solution, residual = self.estimate.solution, self.whole.y - self.eta
        basis = self.problem.x @ solution.whitener
        new = self.whole.x[:, [column for block in blocks for column in block]]
        shortest = self.whole.tolerance * np.linalg.norm(new, axis=0)
        for _ in range(2):
            new -= basis @ (basis.T @ new)
        lengths = np.linalg.norm(new, axis=0)
        independent = lengths > shortest
        gains = np.square(residual @ new / np.where(independent, lengths, np.inf))
        scores, start = [], 0
        for block in blocks:
            own = slice(start, start := start + len(block))
            if len(block) == 1:
                rank, gain = int(independent[own.start]), gains[own.start]
            else:
                span, triangle = np.linalg.qr(new[:, own])
                full = len(triangle) == len(block) and all(abs(triangle.diagonal()) > shortest[own])
                if not full:
                    scores.append(self._refitted(self.columns + block))
                    continue
                rank, gain = len(block), np.square(residual @ span).sum()
            scores.append((solution.rank + rank, self.deviance - gain))
        return scores
