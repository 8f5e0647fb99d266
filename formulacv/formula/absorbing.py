"""fixest's formulas: ``y ~ x | unit + year | endogenous ~ instruments``."""

from collections.abc import Sequence
from typing import NamedTuple

from formulacv.arguments import shown
from formulacv.errors import ArgumentTypeError, FormulaError
from formulacv.formula.formula import parsed
from formulacv.formula.syntax import Node, parse, pointing

_FORM = "y ~ x | unit + year | endogenous ~ instrument"
_AS_FACTOR = ("factor", "as.factor", "C", "as.character")


class Pieces(NamedTuple):
    """The parts of such a formula, of which the last three may be absent."""

    response: Node | None
    exogenous: Node
    effects: Node | None
    endogenous: Node | None
    instruments: Node | None

    @classmethod
    def of(cls, text: str) -> "Pieces":
        left, right = parsed(text)
        has_bars = right.kind == "chain" and right.value[0] == "|"
        sides: list[Node | None] = list(right.children if has_bars else [right])
        has_instruments = has_bars and right.value[-1] == "~"
        endogenous, instruments = sides[-2:] if has_instruments else (None, None)
        exogenous, *effects = sides[:-2] if has_instruments else sides
        if len(effects) > 1:
            raise FormulaError(f"{text[:80]!r} has too many bars. Write it as {_FORM!r}.")
        assert exogenous is not None
        absorbed = effects[0] if effects and effects[0] and effects[0].text != "0" else None
        return cls(left, exogenous, absorbed, endogenous, instruments)

    def regression(self) -> str:
        """The formula of the design matrix. Effects span an intercept, so factors get contrasts."""
        sides = [with_powers(side) for side in (self.exogenous, self.endogenous) if side]
        left = f"{self.response.text} " if self.response else ""
        return f"{left}~ {' + '.join(sides)}{' + 1' if self.effects else ''}"


def with_powers(terms: Node) -> str:
    """Some terms with I() round each power, since to fixest ``x^2`` is a square."""
    if terms.kind == "chain" and terms.value[0] == "^":
        return f"I({terms.text})"
    if terms.kind == "group":
        return f"({with_powers(terms.children[0])})"
    if terms.kind != "chain":
        return terms.text
    first, *others = map(with_powers, terms.children)
    return first + "".join(f" {sign} {text}" for sign, text in zip(terms.value, others))


def grouping_keys(text: str, node: Node | None = None) -> list[tuple[str, ...]]:
    """The keys of each term of ``a + b^c``, which is `node` in `text` or else all of it."""
    node = node or parse(text := f"~{text.lstrip('~ ')}")[1]
    if node.kind == "group":
        return grouping_keys(text, node.children[0])
    if node.kind == "chain" and set(node.value) == {"+"}:
        terms = (keys for child in node.children for keys in grouping_keys(text, child))
        return list(dict.fromkeys(terms))
    return [_crossed(text, node)]


def key_names(given: str | Sequence[str], argument: str) -> tuple[str, ...]:
    """A panel's keys, from a list of names or from R's ``~unit + time``."""
    if isinstance(given, str) and ("~" in given or "+" in given):
        return tuple("^".join(keys) for keys in grouping_keys(given))
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, (list, tuple)) or not all(isinstance(name, str) for name in names):
        raise ArgumentTypeError(
            f"{argument} takes names, such as ['state', 'year'], not {shown(given)}."
        )
    return tuple(names)


def _crossed(text: str, node: Node) -> tuple[str, ...]:
    if node.kind == "name":
        return (node.value,)
    is_crossing = node.kind == "chain" and set(node.value) <= {"^", ":"}
    if is_crossing or node.kind == "call" and node.value in _AS_FACTOR and len(node.children) == 1:
        return tuple(key for child in node.children for key in _crossed(text, child))
    message = (
        "groups are named by columns, joined by + or crossed by ^. Make this a column first; for a "
        "slope in each group, write x:factor(g) among the regressors."
    )
    raise FormulaError(pointing(message, text, node))
