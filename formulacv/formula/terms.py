"""R's algebra of terms: from the right side of a formula to an ordered list of terms."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from formulacv.errors import FormulaError, warn
from formulacv.formula.limits import MOST_CROSSED, MOST_TERMS
from formulacv.formula.syntax import Node, pointing, spelled

_MOST_PRODUCTS = 500_000  # bounds the time spent on products that mostly repeat

Term = tuple[int, ...]
_Terms = dict[frozenset[int], None]  # an ordered set


class Terms(NamedTuple):
    """Terms in R's order, each a sorted tuple of positions in `variables`."""

    variables: list[Node]
    terms: list[Term]
    intercept: bool
    offsets: list[Node]
    # Named in the formula but left in no term, like z in `. - z`.
    removed: list[Node]
    # The names that came from a dot.
    swept: set[str]


def expand(source: str, left: Node | None, right: Node, dot: Callable[[Node], list[str]]) -> Terms:
    """Expand `right`; `dot` gives the columns that a dot stands for."""
    if right.text == "." and left is not None and left.kind == "name":
        # A dot alone may stand for thousands of columns, which need no algebra.
        names = list(dict.fromkeys(dot(right)))
        if len(names) <= MOST_TERMS:
            terms: list[Term] = list(zip(range(len(names))))
            return Terms(_columns(names, right), terms, True, [], [], set(names))
    expansion = _Expansion(source, dot)
    # As in R, the response is the first variable, which shows in the names of interactions.
    response = None if left is None else expansion.variable(left)
    found = expansion.of(right, adding=True)
    nodes = expansion.nodes
    if left is not None and response in found:
        warn(
            f"the response {left.text} is also on the right of the formula, and was dropped there."
        )
        del found[response]
    is_offset = {i for i, node in enumerate(nodes) if (node.kind, node.value) == ("call", "offset")}
    if strays := is_offset - expansion.added - (response or set()):
        message = "R would add this offset in spite of the minus. To subtract it, write offset(-x)."
        raise FormulaError(pointing(message, source, nodes[min(strays)]))
    kept = sorted((term for term in found if not term & is_offset), key=len)
    used = {old: new for new, old in enumerate(sorted(set().union(*kept)))}
    return Terms(
        variables=[nodes[i] for i in used],
        terms=[tuple(sorted([used[i] for i in term])) for term in kept],
        intercept=expansion.intercept,
        offsets=[nodes[i] for i in sorted(is_offset) if any(i in term for term in found)],
        removed=[node for i, node in enumerate(nodes) if not (i in used or node is left)],
        swept=expansion.swept,
    )


def _columns(names: list[str], dot: Node) -> list[Node]:
    start, end = dot.start, dot.end
    return [Node("name", name, spelled(name), start, end) for name in names]


class _Expansion:
    def __init__(self, source: str, dot: Callable[[Node], list[str]]) -> None:
        self._source, self._dot, self._products = source, dot, 0
        self.nodes: list[Node] = []
        self.positions: dict[str, int] = {}
        self.swept: set[str] = set()
        self.added: set[int] = set()
        self.intercept = True

    def _error(self, message: str, node: Node) -> FormulaError:
        return FormulaError(pointing(message, self._source, node))

    def variable(self, node: Node) -> frozenset[int]:
        if node.text not in self.positions:
            self.positions[node.text] = len(self.nodes)
            self.nodes.append(node)
        return frozenset([self.positions[node.text]])

    def of(self, node: Node, adding: bool) -> _Terms:
        if node.kind == "group" or (node.kind, node.value) == ("prefix", "+"):
            return self.of(node.children[0], adding)
        if (node.kind, node.value) == ("prefix", "-"):
            self.of(node.children[0], not adding)
            return {}
        if node.kind == "number" and node.value in (0, 1):
            self.intercept = (node.value == 1) == adding
            return {}
        if node.kind in ("number", "text", "literal"):
            hint = "Drop the quotes." if node.kind == "text" else "For arithmetic, write I(x * 2)."
            raise self._error(f"{node.text} cannot be a term. {hint}", node)
        if node.text == ".":
            names = self._dot(node)
            self._spend(5 * len(names), len(names), node)
            self.swept.update(names)
            return dict.fromkeys(map(self.variable, _columns(names, node)))
        if node.kind == "chain" and node.value[0] == "|":
            raise self._error(
                "a bar has no meaning in this model. For instruments, use ivreg('y ~ x | z', "
                "data); for fixed effects, feols('y ~ x | g', data); for a logical 'or', I(a | b). "
                "Random effects are not supported.",
                node,
            )
        if node.kind == "chain" and node.value[0] == "^":
            return self._power(node, adding)
        if node.kind == "chain" and set(node.value) <= {"+", "-", "*", "/", ":", "%in%"}:
            terms = self.of(node.children[0], adding)
            for sign, child in zip(node.value, node.children[1:]):
                terms = self._combine(terms, sign, self.of(child, adding != (sign == "-")), node)
            return terms
        term = self.variable(node)
        if adding:
            self.added |= term
        return {term: None}

    def _combine(self, left: _Terms, sign: str, right: _Terms, node: Node) -> _Terms:
        if sign == ":":
            return self._interactions(left, right, node)
        if sign == "%in%":
            return self._interactions(left, [frozenset().union(*right)], node)
        if sign == "-":
            for term in right:
                left.pop(term, None)
        elif sign == "/":
            left |= self._interactions([frozenset().union(*left)], right, node)
        else:
            left |= right | self._interactions(left, right, node) if sign == "*" else right
        self._spend(0, len(left), node)
        return left

    def _power(self, node: Node, adding: bool) -> _Terms:
        base, exponent = node.children
        if exponent.kind != "number" or exponent.value < 1 or exponent.value % 1 != 0:
            raise self._error(
                f"outside I(), ^ crosses terms and needs a whole number. Write I({node.text}) "
                "for a power.",
                node,
            )
        terms = crossed = self.of(base, adding)
        if len(terms) == 1:
            warn(
                f"{node.text} means just {base.text}, since ^ crosses terms in a formula. "
                f"Write I({node.text}) for a power."
            )
        order = min(int(exponent.value), len(terms))
        if all(len(term) == 1 for term in terms):
            sizes = range(1, min(order, MOST_CROSSED) + 1)
            self._spend(0, sum(math.comb(len(terms), size) for size in sizes), node)
        for _ in range(order - 1):
            crossed = self._interactions(terms, crossed, node)
        return crossed

    def _interactions(
        self, left: Iterable[frozenset[int]], right: Collection[frozenset[int]], node: Node
    ) -> _Terms:
        terms: _Terms = {}
        for first in left:
            products = {first | second: None for second in right}
            if max(map(len, products), default=0) > MOST_CROSSED:
                message = f"one term may cross {MOST_CROSSED} variables. Cross fewer of them."
                raise self._error(message, node)
            terms |= products
            self._spend(len(right), len(terms), node)
        return terms

    def _spend(self, products: int, terms: int, node: Node) -> None:
        self._products += products
        if terms > MOST_TERMS or self._products > _MOST_PRODUCTS:
            raise self._error(
                f"this expands to too many terms; the limit is {MOST_TERMS:,}. "
                "Cross fewer variables, or lower the power.",
                node,
            )


def full_dummies(terms: Sequence[Term], factors: set[int], intercept: bool) -> list[set[int]]:
    """For each term, the factors in it that get a column for every level instead of contrasts.

    A factor gets contrasts when the term without it lies within an earlier term. With no
    intercept, the first factor of all gets dummies.

    In ``~ x + g:x``, the term g:x without g is x, which came earlier: g's first level already has
    its slope, and the others get differences from it. In ``~ g:x`` nothing came earlier, so each
    level needs a column of its own. R asks only whether some earlier term holds all the other
    variables, so ``~ x:z + g:x`` gets contrasts too; Patsy would span the missing column instead.
    """
    if not factors:
        return [set()] * len(terms)
    # For each variable, the earlier terms that hold it.
    earlier: defaultdict[int, set[int]] = defaultdict(set)
    chosen = []
    for position, term in enumerate(terms):
        dummies = set()
        for factor in filter(factors.__contains__, term):
            holders = [earlier[other] for other in term if other != factor]
            if not intercept or holders and not set.intersection(*holders):
                dummies.add(factor)
            intercept = True  # the first factor's dummies have taken its place
        for variable in term:
            earlier[variable].add(position)
        chosen.append(dummies)
    return chosen
