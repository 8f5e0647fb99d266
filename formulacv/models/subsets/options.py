"""The arguments of `regsubsets`, checked once and applied to any frame."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from formulacv.arguments import choice, flag, whole_number
from formulacv.core.predictors import marked_predictors, predictor_names
from formulacv.errors import ArgumentError
from formulacv.formula.frame import ModelFrame
from formulacv.models.subsets.search import METHODS, SubsetSearch

MOST_NBEST = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class SubsetsOptions:
    """The two masks run over `predictors`, and `given` has the arguments as they were passed."""

    method: str
    nvmax: int
    nbest: int
    intercept: bool
    predictors: list[str]
    forced_in: np.ndarray
    forced_out: np.ndarray
    really_big: bool
    given: dict[str, Any]

    @classmethod
    def read(cls, frame: ModelFrame, given: dict[str, Any]) -> "SubsetsOptions":
        names, nvmax = predictor_names(frame), given["nvmax"]
        forced_in, forced_out = (
            marked_predictors(frame, given[name], name) for name in ("force_in", "force_out")
        )
        if (both := forced_in & forced_out).any():
            raise ArgumentError(
                f"{names[both.argmax()]!r} is in both force_in and force_out. Remove it from one."
            )
        if (forced_in | forced_out).all():
            raise ArgumentError(
                "every predictor is forced in or out, so there is nothing to choose."
            )
        largest = len(names) if nvmax is None else whole_number("nvmax", nvmax)
        if largest <= forced_in.sum():
            raise ArgumentError(
                f"nvmax counts the {forced_in.sum()} predictors forced in, so it must be at least "
                f"{forced_in.sum() + 1}, not {nvmax}."
            )
        return cls(
            method=choice("method", given["method"], METHODS),
            nvmax=largest,
            nbest=whole_number("nbest", given["nbest"], 1, MOST_NBEST),
            intercept=flag("intercept", given["intercept"]) and frame.formula.intercept,
            predictors=names,
            forced_in=forced_in,
            forced_out=forced_out,
            really_big=given["really_big"],
            given=copy.deepcopy(given),
        )

    def for_frame(self, frame: ModelFrame) -> "SubsetsOptions":
        """These options for another formula or data. A fold has the same, less any lost level."""
        return self if frame.learned_alone else self.read(frame, self.given)

    def arrange(self, frame: ModelFrame) -> tuple[np.ndarray, int, SubsetSearch]:
        """The frame's columns as forced in, free, forced out; how many are not out; the search."""
        first = int(frame.formula.intercept)
        names, ranks = frame.design.names[first:], self.forced_out - self.forced_in.astype(int)
        if len(names) != len(ranks):  # a fold that lacks a level
            by_name = dict(zip(self.predictors, ranks))
            ranks = np.array([by_name.get(name, 0) for name in names])
        order = np.append(np.arange(int(self.intercept)), first + ranks.argsort(kind="stable"))
        forced = self.intercept + int((ranks < 0).sum())
        search = SubsetSearch(self.method, forced, self.nvmax + self.intercept, self.nbest)
        return order, len(order) - int((ranks > 0).sum()), search
