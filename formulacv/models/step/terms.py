"""The terms among which `step` moves: its scope, marginality, and each term's columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from formulacv.arguments import shown
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, ArgumentTypeError, listing
from formulacv.formula.building import with_formula
from formulacv.formula.contrasts import NumericCoding
from formulacv.formula.editing import edited, names_in
from formulacv.formula.formula import Formula
from formulacv.formula.frame import ModelFrame
from formulacv.formula.scope import Scope
from formulacv.formula.syntax import parse
from formulacv.formula.terms import expand, full_dummies

# The names of a term's variables, in the order in which its label gives them.
Term = tuple[str, ...]


def label(term: Term) -> str:
    return ":".join(term)


def terms_of(formula: Formula) -> list[Term]:
    return [tuple(formula.variables[v].name for v in term) for term in formula.terms]


def _numbered(terms: Iterable[Term]) -> dict[str, int]:
    return {name: i for i, name in enumerate(dict.fromkeys(chain.from_iterable(terms)))}


def in_formula_order(terms: list[Term]) -> list[Term]:
    """Terms as R lists them: by degree, and each one's variables by their first mention."""
    place = _numbered(terms)
    return [tuple(sorted(term, key=place.__getitem__)) for term in sorted(terms, key=len)]


def _outside(terms: Iterable[Term], others: Iterable[Term]) -> list[Term]:
    known = set(map(frozenset, others))
    return [term for term in terms if frozenset(term) not in known]


@dataclass(frozen=True)
class Bounds:
    """A search's first model, the terms that it must keep, and those that it may use."""

    start: list[Term]
    lower: list[Term]
    upper: list[Term]

    @classmethod
    def read(
        cls, frame: ModelFrame, given: Any, may_add: bool, is_new: bool
    ) -> tuple["Bounds", ModelFrame]:
        """The scope that a user gave round the model of `frame`, and its widest model's frame.

        Its names are looked up if it `is_new`, and otherwise mean what they did the first time.
        """
        if isinstance(given, (list, tuple)) and len(given) == 2:
            given = dict(zip(("lower", "upper"), given))
        bounds = given if isinstance(given, Mapping) else {"upper": given}
        if strays := bounds.keys() - {"lower", "upper"}:
            raise ArgumentError(f"scope takes 'lower' and 'upper', not {listing(strays)}.")
        start, frozen = terms_of(frame.formula), {}
        for bound in bounds.values():
            frozen.update(bound.frame.formula.frozen if isinstance(bound, Model) else {})
        low, high = bounds.get("lower"), bounds.get("upper")
        new_text = high if is_new and isinstance(high, str) else ""
        lower = [] if low is None else _bound(frame, low, new_text, is_upper=False)
        upper = start if high is None else _bound(frame, high, new_text, is_upper=True)
        if lacking := _outside(lower, start):
            raise ArgumentError(
                f"the lower scope has {listing(map(label, lacking))}, which the model lacks. "
                "Start from a model that has every term of the lower scope."
            )
        if beyond := _outside(start, upper):
            raise ArgumentError(
                f"the model has {listing(map(label, beyond))}, which the upper scope lacks. "
                "Begin the scope with '~ . +' to include the model's own terms."
            )
        if given is not None and high is None:
            upper = []  # as in R, a lower bound alone lets nothing back in
        scope = cls(start, lower, upper if may_add else [])
        if len(scope.upper) > len(start):
            frame = with_formula(frame, scope.widest(frame.formula), new_text, frozen)
        return scope, frame

    def widest(self, formula: Formula) -> str:
        """The text of `formula` with every term that the search may use."""
        terms = self.start + _outside(self.upper, self.start)
        return formula.written_with(map(label, terms))


def _bound(frame: ModelFrame, given: Any, new_text: str, is_upper: bool) -> list[Term]:
    if isinstance(given, Model):
        return terms_of(given.frame.formula)
    if not isinstance(given, str):
        raise ArgumentTypeError(
            "scope must be a formula such as '~ . + x', a fitted model, or a dict with one of "
            f"those as 'lower' and 'upper', not {shown(given)}."
        )
    text = edited(
        frame.formula, given, frame.source, Scope(frame.formula.frozen, names_in(new_text))
    )
    found = expand(text, *parse(text), lambda _: [])
    if is_upper and not found.terms:
        # Round an empty model R's dot stands for nothing, so the data's columns must be meant.
        right = parse(given)[1].text
        return terms_of(with_formula(frame, f"{frame.response_name} ~ {right}", new_text).formula)
    return [tuple(found.variables[v].text for v in term) for term in found.terms]


class Moves:
    """Which terms may leave or join a model, so that no interaction is without its margins."""

    def __init__(self, scope: Bounds) -> None:
        self._upper, self._kept = scope.upper, set(map(frozenset, scope.lower))
        every = set(map(frozenset, scope.start + scope.upper))
        by_variable = defaultdict(list)
        for term in every:
            by_variable[min(term)].append(term)
        self._margins = {
            term: {other for name in term for other in by_variable[name] if other < term}
            for term in every
        }

    def droppable(self, terms: list[Term]) -> list[Term]:
        needed = self._kept.union(*(self._margins[frozenset(term)] for term in terms))
        return [term for term in terms if frozenset(term) not in needed]

    def addable(self, terms: list[Term]) -> list[Term]:
        present = set(map(frozenset, terms))
        absent = _outside(self._upper, terms)
        return [term for term in absent if self._margins[frozenset(term)] <= present]


class TermColumns:
    """One matrix that holds each term's columns, in every coding that the search has needed.

    Whether a factor gets contrasts or dummies depends on the model's other terms. Nearly always
    the widest model's coding serves for all, and the matrix is its design.
    """

    def __init__(self, frame: ModelFrame) -> None:
        self._frame, self.matrix = frame, frame.matrix
        variables, codings = frame.formula.variables, frame.design.codings
        self._factors = {
            variables[v].name for v, c in codings.items() if not isinstance(c, NumericCoding)
        }
        self._blocks: dict[Any, list[int]] = {}
        self._index(frame, 0)

    def _index(self, frame: ModelFrame, first: int) -> None:
        terms = terms_of(frame.formula)
        edges = (
            first + frame.design.assign.searchsorted(np.arange(len(terms) + 1), "right")
        ).tolist()
        for key, start, stop in zip(self._keys(terms), edges, edges[1:]):
            self._blocks.setdefault(key, list(range(start, stop)))

    def _keys(self, terms: list[Term]) -> list[Any]:
        place = _numbered(terms)
        factors = {place[name] for name in self._factors.intersection(place)}
        numbered = [tuple(place[name] for name in term) for term in terms]
        dummies = full_dummies(numbered, factors, self._frame.formula.intercept)
        return [
            frozenset((name, place[name] in coded) for name in term)
            for term, coded in zip(terms, dummies)
        ]

    def of(self, terms: list[Term]) -> list[list[int]]:
        """The columns of each term, as the model with just these terms codes it."""
        order = sorted(range(len(terms)), key=lambda position: len(terms[position]))
        ordered = [terms[position] for position in order]
        keys = self._keys(ordered)
        if not all(key in self._blocks for key in keys):
            text = self._frame.formula.written_with(map(label, ordered))
            recoded = with_formula(self._frame, text)
            self._index(recoded, self.matrix.shape[1])
            self.matrix = np.hstack([self.matrix, recoded.matrix])
        return [self._blocks[key] for _, key in sorted(zip(order, keys))]
