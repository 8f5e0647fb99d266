"""Formulas as text: R's `update`, and the parts that bars separate."""

import re
from collections.abc import Sequence

from formulacv.errors import FormulaError, counted
from formulacv.formula.absorbing import Pieces, with_powers
from formulacv.formula.binding import Binder
from formulacv.formula.formula import Formula, expanded, parsed, written
from formulacv.formula.scope import Scope
from formulacv.formula.source import Source
from formulacv.formula.syntax import Node, parse

_NAME = re.compile(r"`([^`]*)`|([\w.]+(?:\$[\w.]+)?)")


def names_in(text: str) -> set[str]:
    """Every name that some text may look up; for x.mean() and Auto$mpg, their pieces too."""
    names = {quoted or plain for quoted, plain in _NAME.findall(text)}
    return names | {name.rpartition(mark)[0] for name in names for mark in ".$"} - {""}


def _sides(right: Node) -> Sequence[Node]:
    return right.children if right.kind == "chain" and right.value[0] == "|" else [right]


def split_at_bars(text: str, parts: Sequence[str]) -> list[str]:
    """``y ~ x | z`` as ``y ~ x`` and ``~z``. After a bar, a dot stands for the first part."""
    first, *others = _sides(parsed(text)[1])
    if len(others) != len(parts) or others and parse(text)[1].value[-1] == "~":
        raise FormulaError(
            f"this model's formula has the form 'y ~ regressors | {' | '.join(parts)}', but "
            f"{text[:80]!r} has {counted(len(others), 'bar')}."
            + " With a second ~, it is a formula for feols."
            * (text.count("~") > 1)
        )
    return [text[: first.end], *(f"~{_filled(text, side, first.text)}" for side in others)]


def _filled(text: str, side: Node, old: str) -> str:
    """One side of the formula `text`, with `old` in place of each dot."""
    filled = text[side.start : side.end]
    is_single = old == "" or parse(f"~{old}")[1].kind not in ("chain", "prefix")
    operators = (part for part in side.walk() if part.kind in ("chain", "prefix"))
    operands = {child.start for part in operators for child in part.children if child.text == "."}
    for dot in reversed([part for part in side.walk() if part.text == "."]):
        filling = old if is_single or dot.start not in operands else f"({old})"
        filled = filled[: dot.start - side.start] + filling + filled[dot.end - side.start :]
    return filled


def edited(formula: Formula, change: str, source: Source, scope: Scope) -> str:
    """The text of `formula` after R's `update`: each dot in `change` is the old side or part."""
    left, right = parsed(change)
    old_left = formula.response.name if formula.response else ""
    if formula.effects is not None:
        return _edited_pieces(Pieces.of(formula.text), change, source, scope)
    sides = _sides(right) if formula.parts else [right]
    # As written, since the order of the variables shows in the names of interactions.
    old = parse(formula.text)[1]
    texts = []
    for k, (part, was) in enumerate(zip([formula, *formula.parts.values()], _sides(old))):
        if any(node.text == "." for node in was.walk()):
            was = parse(part.written_with(part.term_labels()))[1]
        response = "" if k else _filled(change, left, old_left) if left else old_left
        terms = _filled(change, sides[k], was.text) if k < len(sides) else was.text
        texts.append(
            _simplified(f"{response} ~ {terms}", source, scope).removeprefix("~ " if k else "")
        )
    return " | ".join([*texts, *(side.text for side in sides[len(texts) :])])


def _edited_pieces(old: Pieces, change: str, source: Source, scope: Scope) -> str:
    """One of fixest's formulas, in which a piece that `change` lacks stays as it was."""
    texts = [was.text if was else "" for was in old]
    filled = [
        _filled(change, new, was) if new else was for new, was in zip(Pieces.of(change), texts)
    ]
    response, exogenous, effects, endogenous, instruments = filled
    if effects := effects.strip().removeprefix("+"):
        # The algebra of terms knows a crossing by its colon.
        crossed = _simplified(f"~{effects.replace('^', ':')}", source, scope, checked=False)
        effects = crossed.removeprefix("~ ").replace(":", "^")
    pieces = [_simplified(f"{response} ~ {with_powers(parse(f'~{exogenous}')[1])}", source, scope)]
    pieces += [effects] * (effects not in ("", "1")) + [f"{endogenous} ~ {instruments}"] * bool(
        endogenous
    )
    return " | ".join(pieces)


def _simplified(text: str, source: Source, scope: Scope, checked: bool = True) -> str:
    """A formula as the plain list of its terms."""
    found, response = expanded(text, source), parse(text)[0]
    binder = Binder(text, source, scope)
    for node in found.removed if checked else ():
        binder.check_exists(node)
    labels = [":".join(found.variables[i].text for i in term) for term in found.terms]
    labels += [node.text for node in found.offsets]
    return written(response.text if response else "", labels, found.intercept)
