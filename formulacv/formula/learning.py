"""Has Patsy run the passes in which a formula's stateful transforms learn from the training rows.

In ``poly(x - mean(x), 3)``, the first pass teaches `mean` and the second teaches `poly`. Patsy
asks a factor how many passes it needs, hands it the data for each, and says when each is over.
Our transforms and the user's own all learn here, and nowhere else.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

import patsy

from formulacv.formula.expressions import Call, Context, Expression

NO_ENVIRONMENT = patsy.EvalEnvironment([])


class _PassesAreOver(Exception):
    """Stops Patsy from going on to lay out columns, which takes longer than most learning."""


class _LearningFactor:
    """All the calls that learn, as one of Patsy's factors."""

    origin = None

    def __init__(self, calls: Iterable[Call], context: Context) -> None:
        self._calls, self._context = list(calls), context

    def name(self) -> str:
        return "learned terms"

    def memorize_passes_needed(self, state: dict, environment: patsy.EvalEnvironment) -> int:
        return max(call.passes for call in self._calls)

    def memorize_chunk(self, state: dict, which_pass: int, context: Context) -> None:
        due = (call for call in self._calls if call.passes == which_pass + 1)
        state["transforms"] = [(call, call.memorize_chunk(context)) for call in due]

    def memorize_finish(self, state: dict, which_pass: int) -> None:
        for call, transform in state.pop("transforms"):
            call.memorize_finish(transform, self._context)

    def eval(self, state: dict, context: Context) -> NoReturn:
        # Columns are built later, once the complete rows and their levels are known.
        raise _PassesAreOver


def learn(expressions: Iterable[Expression], context: Context) -> None:
    """Fill `context.learned` from its rows."""
    parts = (part for each in expressions if each.passes for part in each.walk())
    calls = {p.node.text: p for p in parts if isinstance(p, Call) and p.function.learns}
    if calls:
        terms = [patsy.Term([_LearningFactor(calls.values(), context)])]
        with suppress(_PassesAreOver):
            patsy.design_matrix_builders([terms], lambda: [context], NO_ENVIRONMENT)
