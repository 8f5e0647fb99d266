"""A formula bound to data: its variables, its terms and the columns they read."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from formulacv.arguments import shown
from formulacv.errors import ArgumentTypeError, FormulaError, gathering_warnings, warn
from formulacv.formula import hints
from formulacv.formula.binding import Binder
from formulacv.formula.expressions import Call, Column, Expression, width_of
from formulacv.formula.lags import Lag
from formulacv.formula.limits import size_error, too_large
from formulacv.formula.panel import Grouping
from formulacv.formula.scope import Scope
from formulacv.formula.source import Source
from formulacv.formula.syntax import Node, parse, pointing, spelled
from formulacv.formula.terms import Term, Terms, expand
from formulacv.formula.values import Value


class Variable(NamedTuple):
    name: str
    expression: Expression

    def column_names(self) -> list[str]:
        return [part.name for part in self.expression.walk() if isinstance(part, Column)]

    def user_calls(self) -> list[Call]:
        """Its calls of the user's own functions on columns, the innermost first."""
        calls = (part for part in self.expression.walk() if isinstance(part, Call))
        return [call for call in calls if call.function.is_users and call.per_row][::-1]


@dataclass(slots=True)
class Formula:
    """`terms` holds positions in `variables`; `columns` covers every row of the data."""

    text: str
    response: Variable | None
    variables: list[Variable]
    terms: list[Term]
    intercept: bool
    offsets: list[Variable]
    columns: dict[str, Value]
    # What it took from the caller's scope.
    frozen: dict[str, object]
    # The predictors that are another fit's output, such as fitted(fit).
    from_fits: set[str] = field(default_factory=set)
    # The formulas after each bar, by their names. `text` includes them.
    parts: dict[str, "Formula"] = field(default_factory=dict)
    is_ready_matrix: bool = False
    # How each of `columns` that is a lag was made.
    lags: dict[str, Lag] = field(default_factory=dict)
    # The groups whose effects are absorbed; None unless it is one of fixest's formulas.
    effects: list[Grouping] | None = None
    # The positions in `terms` of those that such a formula instruments.
    endogenous: list[int] = field(default_factory=list)
    # The keys of its clusters and panel. Their groupings, with the effects, must have no gaps.
    required: list[tuple[str, ...]] = field(default_factory=list)
    groupings: list[Grouping] = field(default_factory=list)

    def everything(self) -> list[Variable]:
        return [*self.inputs(), self.response] if self.response else self.inputs()

    def without_offsets(self) -> "Formula":
        return replace(self, offsets=[], columns=dict(self.columns), lags=dict(self.lags))

    def inputs(self) -> list[Variable]:
        """Everything that a prediction needs."""
        return [*self.variables, *self.offsets]

    def term_labels(self) -> list[str]:
        return [":".join(self.variables[i].name for i in term) for term in self.terms]

    def written_with(self, labels: Iterable[str]) -> str:
        """The text of this formula with other terms."""
        left = self.response.name if self.response else ""
        offsets = [offset.name for offset in self.offsets if offset.name.startswith("offset(")]
        return written(left, [*labels, *offsets], self.intercept)


def written(left: str, labels: list[str], intercept: bool) -> str:
    return f"{left} ~ {' + '.join(labels) or '1'}{'' if intercept else ' - 1'}".lstrip()


def parsed(text: object) -> tuple[Node | None, Node]:
    if not isinstance(text, str):
        raise ArgumentTypeError(
            f"the formula must be text such as 'y ~ x', not {shown(text)}. "
            "It comes first, and the data second."
        )
    return parse(text)


@lru_cache(maxsize=128)
def _expanded_from_text_alone(text: str) -> Terms | None:
    """The terms, unless a dot needs the data or there is something to warn of."""
    left, right = parse(text)
    if any(part.text == "." for part in right.walk()):
        return None
    with gathering_warnings() as raised:
        found = expand(text, left, right, lambda dot: [])
    return None if raised else found


def expanded(text: str, source: Source) -> Terms:
    left, right = parsed(text)
    if found := _expanded_from_text_alone(text):
        return found

    def dot(node: Node) -> list[str]:
        if not source.names:
            message = "a dot stands for the other columns of the data, so it needs data=."
            raise FormulaError(pointing(message, text, node))
        taken = set()
        for part in left.walk() if left else ():
            if part.kind in ("name", "member"):
                taken.add(part.value)
            if part.kind in ("name", "call") and part.value not in source:
                taken.update([part.value.partition(".")[2], part.value.rpartition(".")[0]])
        return [name for name in source.names if name not in taken]

    return expand(text, left, right, dot)


def bind(text: str, source: Source, scope: Scope) -> Formula:
    """Parse and expand a formula, and resolve its names."""
    left, right = parsed(text)
    binder = Binder(text, source, scope)
    with np.errstate(all="ignore"):
        response = None if left is None else Variable(left.text, binder.variable(left))
        found = expanded(text, source)
        binder.from_fits.clear()
        plain = binder.read_ahead(found.variables)
        variables = [
            Variable(
                node.text,
                Column(node.value)
                if node.kind == "name" and node.value in plain
                else binder.variable(node),
            )
            for node in found.variables
        ]
        offsets = [Variable(node.text, binder.variable(node)) for node in found.offsets]
        columns = dict(binder.columns)
        for node in found.removed:
            binder.check_exists(node)
    for node in found.variables if found.swept else ():
        if node.text != text[node.start : node.end] and node.value in found.swept:
            _mention_row_labels(node.value, columns[node.value])
    _check_size([*variables, *offsets, *filter(None, [response])], len(source.index))
    spelling = f"{left.text} ~ {right.text}" if left else f"~{right.text}"
    return Formula(
        text=spelling,
        response=response,
        variables=variables,
        terms=found.terms,
        intercept=found.intercept,
        offsets=offsets,
        columns=columns,
        frozen=binder.frozen,
        from_fits=binder.from_fits,
        lags=binder.lags,
    )


def _check_size(variables: list[Variable], n: int) -> None:
    """Refuse, before any is computed, variables that are too wide even without their levels."""
    widths = [width_of(variable.expression) for variable in variables]
    if too_large(n, sum(widths) - 1):
        raise size_error(n, sum(widths), variables[widths.index(max(widths))].name, max(widths))


def _mention_row_labels(name: str, column: Value) -> None:
    if kind := hints.row_label_kind(name, column):
        warn(
            f"the dot takes in {name!r}, which looks like a row {kind}. Write "
            f"'. - {spelled(name)}' to leave it out, or name it before the dot to keep it."
        )
