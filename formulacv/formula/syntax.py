"""Parses R's expression grammar, with Patsy's spellings, into a tree."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from formulacv.errors import FormulaError
from formulacv.formula.limits import DEEPEST_NESTING, LONGEST_FORMULA
from formulacv.formula.values import label

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:(?:splines|stats|base)::)?(?:[^\W\d]|\.)[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*)
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<sign>%in%|%/%|%%|\*\*|//|::|[<>=!]=|&&|\|\||[-+*/^:~<>!&|%$()\[\],=])
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?![0-9]))[\w.]*")
_LITERALS = {"TRUE", "FALSE", "True", "False", "NA", "NaN", "Inf", "NULL", "None"}
_HINTS = {
    "=": "Write ~ between the response and the predictors, and == to compare.",
    "~": "A formula has one ~.",
    "::": "Leave out the package's name.",
    ",": "Join terms with +.",
    "and": "Write & for 'and'.",
    "or": "Write | for 'or'.",
    "if": "Write ifelse(test, yes, no).",
}
# What copying from a book or a word processor makes of plain signs.
_TYPESET = {"−": "-", "–": "-", "∼": "~", "˜": "~", "∗": "*", "×": "*", "ˆ": "^"}
_TYPESET |= {"“": '"', "”": '"', "‘": "'", "’": "'"}
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SPECIAL, _COLON, _SIGN, _POWER = range(1, 11)
_INFIX = {
    **{"|": _OR, "&": _AND, ":": _COLON, "^": _POWER, "+": _SUM, "-": _SUM},
    **dict.fromkeys(["<", ">", "<=", ">=", "==", "!="], _COMPARISON),
    **dict.fromkeys(["*", "/", "%", "//"], _PRODUCT),
    **dict.fromkeys(["%%", "%/%", "%in%"], _SPECIAL),
}
_PREFIX = {"-": _SIGN, "+": _SIGN, "~": _SIGN, "!": _NOT}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}


class Node(NamedTuple):
    """A piece of a formula. `text` is R's spelling of it; `start` and `end` locate it.

    By `kind`, `value` holds: for "number" and "text", the constant; for "literal", "name",
    "member" (``d$x``), "call", "method" and "prefix", a name or sign; for "chain", the signs
    between its children, which have one precedence. A "group" is a pair of parentheses.
    `keywords` names the children of a call, with "" for a positional one.
    """

    kind: str
    value: Any
    text: str
    start: int
    end: int
    children: tuple["Node", ...] = ()
    keywords: tuple[str, ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def pointing(message: str, source: str, place: Node | _Token) -> str:
    """`message`, followed by the formula with a caret under `place`."""
    first, last = max(0, place.start - 50), min(place.end, place.start + 70)
    before = ("..." if first > 0 else "") + source[first : place.start]
    excerpt = before + source[place.start : last + 30] + ("..." if last + 30 < len(source) else "")
    carets = " " * len(before) + "^" * max(1, last - place.start)
    one_line = re.sub(r"\s", " ", excerpt)
    return f"{message}\n    {one_line}\n    {carets}"


def spelled(name: str) -> str:
    """A column's name as a formula must write it."""
    plain = _PLAIN_NAME.fullmatch(name) and name not in _LITERALS and name != "."
    return name if plain else _quoted(name, "`")


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def _unquoted(text: str) -> str:
    return re.sub(r"\\([\\'\"`])", r"\1", text[1:-1])


@lru_cache(maxsize=128)
def parse(source: str) -> tuple[Node | None, Node]:
    """The left and right sides of a formula; the left may be absent."""
    if len(source) > LONGEST_FORMULA:
        raise FormulaError(
            f"the formula has {len(source):,} characters; the limit is {LONGEST_FORMULA:,}. "
            "Write . for all the other columns."
        )
    return _Parser(source).formula()


class _Parser:
    def __init__(self, source: str) -> None:
        self._source, self._depth, self._calls = source, 0, 0
        self._tokens = self._tokenize()
        self._next = next(self._tokens)
        self._after = next(self._tokens)

    def _tokenize(self) -> Iterator[_Token]:
        for match in _TOKEN.finditer(self._source):
            kind, text = str(match.lastgroup), match.group()
            if kind != "space":
                yield _Token(kind, _SYNONYMS.get(text, text), *match.span())
        while True:
            yield _Token("end", "", len(self._source), len(self._source))

    def _take(self) -> _Token:
        token, self._next, self._after = self._next, self._after, next(self._tokens)
        return token

    def _error(self, message: str, place: Node | _Token) -> FormulaError:
        return FormulaError(pointing(message, self._source, place))

    def _unexpected(self, expected: str) -> FormulaError:
        token = self._next
        if token.kind == "end":
            return self._error(f"the formula ends where {expected} should follow.", token)
        if token.text in _TYPESET:
            plain = _TYPESET[token.text]
            return self._error(f"{token.text} is a typeset sign. Type {plain} instead.", token)
        if token.kind == "stray":
            problem = "is never closed" if token.text in "'\"`" else "has no meaning in a formula"
            hint = f"{token.text!r} {problem}. Put a name with such characters in `backticks`."
            return self._error(hint, token)
        hint = _HINTS.get(token.text, "")
        if token.kind in ("name", "number") and not hint:
            hint = "Join terms with +, and put a name with spaces in `backticks`."
        message = f"expected {expected}, but found {token.text[:30]!r}. {hint}"
        return self._error(message.rstrip(), token)

    def _expect(self, sign: str, expected: str) -> _Token:
        if self._next.text != sign:
            raise self._unexpected(expected)
        return self._take()

    def formula(self) -> tuple[Node | None, Node]:
        left = None if self._next.text == "~" else self._expression(_OR)
        self._expect("~", "a ~ (as in 'y ~ x')")
        right = self._expression(_OR)
        if self._next.text == "~" and right.kind == "chain" and right.value[0] == "|":
            self._take()  # fixest's y ~ x | endogenous ~ instruments
            last = self._expression(_AND)
            right = right._replace(
                value=(*right.value, "~"),
                text=f"{right.text} ~ {last.text}",
                end=last.end,
                children=(*right.children, last),
            )
        self._expect("", "an operator")
        return left, right

    def _deeper(self) -> None:
        self._depth += 1
        if self._depth > DEEPEST_NESTING:
            message = (
                f"the formula nests more than {DEEPEST_NESTING} deep. Compute this part first."
            )
            raise self._error(message, self._next)

    def _expression(self, weakest: int) -> Node:
        depth = self._depth
        self._deeper()
        node = self._operand()
        while (level := _INFIX.get(self._next.text, 0)) >= weakest:
            self._deeper()
            node = self._chain(node, level)
        self._depth = depth
        return node

    def _chain(self, first: Node, level: int) -> Node:
        # One node for the whole run, so that a sum of thousands of terms needs no recursion.
        operands, pieces = [first], [first.text]
        signs: list[str] = []
        while _INFIX.get(self._next.text) == level:
            if signs and level == _COMPARISON:
                raise self._error("comparisons do not chain. Write a < x & x < b.", self._next)
            signs.append(sign := self._take().text)
            operands.append(self._expression(level if level == _POWER else level + 1))
            pieces += [sign if sign in _UNSPACED else f" {sign} ", operands[-1].text]
        text = "".join(pieces)
        return Node("chain", tuple(signs), text, first.start, operands[-1].end, tuple(operands))

    def _operand(self) -> Node:
        if self._next.text in _PREFIX:
            sign = self._take()
            inner = self._expression(_PREFIX[sign.text])
            return Node(
                "prefix", sign.text, sign.text + inner.text, sign.start, inner.end, (inner,)
            )
        node = self._atom()
        while True:
            if self._next.text in ("$", "["):
                node = self._member(node)
            elif self._next.text.startswith(".") and self._after.text == "(":
                self._deeper()
                node = self._call(self._take(), receiver=node)
            else:
                return node

    def _atom(self) -> Node:
        token = self._next
        if token.text == "(":
            self._take()
            inner = self._expression(_OR)
            if self._next.text == "," and self._calls:
                return self._call(token._replace(text="c"), first=inner)
            end = self._expect(")", "a closing parenthesis").end
            return Node("group", None, f"({inner.text})", token.start, end, (inner,))
        if token.text == "[":
            return self._call(token._replace(text="c"), closer="]")
        if token.kind not in ("number", "text", "quoted", "name"):
            raise self._unexpected("a name or a number")
        self._take()
        if token.kind == "number":
            number = float(token.text.rstrip("L"))
            return Node("number", number, label(number), *token[2:])
        if token.kind == "text":
            text = _unquoted(token.text)
            return Node("text", text, _quoted(text, '"'), *token[2:])
        if token.kind == "quoted":
            name = _unquoted(token.text)
            return Node("name", name, spelled(name), *token[2:])
        if self._next.text == "(":
            return self._call(token)
        kind = "literal" if token.text in _LITERALS else "name"
        return Node(kind, token.text, token.text, *token[2:])

    def _member(self, table: Node) -> Node:
        sign = self._take()
        wanted = ("name", "quoted") if sign.text == "$" else ("text",)
        if table.kind != "name" or self._next.kind not in wanted:
            raise self._error(
                "a formula can pick a frame's column by name, as in Auto$mpg, but cannot index. "
                "Choose rows with subset=, or make the piece a variable first. For a slope in each "
                "group, fixest's g[x], write x:factor(g) among the regressors.",
                sign,
            )
        column = self._take()
        name = column.text if column.kind == "name" else _unquoted(column.text)
        end = column.end if sign.text == "$" else self._expect("]", "a closing bracket").end
        return Node("member", name, f"{table.text}${spelled(name)}", table.start, end, (table,))

    def _call(
        self,
        function: _Token,
        receiver: Node | None = None,
        closer: str = ")",
        first: Node | None = None,
    ) -> Node:
        """A call, a list, or a tuple whose `first` element has been read."""
        if first is None:
            self._take()
        arguments, keywords = ([], []) if first is None else ([first], [""])
        self._calls += 1
        while self._next.text != closer:
            if arguments:
                self._expect(",", f"a comma or a closing {closer}")
                if self._next.text == closer:
                    break
            named = self._next.kind == "name" and self._after.text == "="
            keywords.append(self._take().text if named else "")
            if named:
                self._take()
            arguments.append(self._expression(_OR))
        end = self._take().end
        self._calls -= 1
        if function.text == "Q" and [argument.kind for argument in arguments] == ["text"]:
            name = arguments[0].value
            return Node("name", name, spelled(name), function.start, end)
        inside = ", ".join(f"{k} = {a.text}" if k else a.text for k, a in zip(keywords, arguments))
        text = f"{function.text}({inside})"
        if receiver is None:
            name = function.text.rpartition("::")[2]
            return Node("call", name, text, function.start, end, (*arguments,), (*keywords,))
        children, text = (receiver, *arguments), receiver.text + text
        return Node(
            "method", function.text[1:], text, receiver.start, end, children, ("", *keywords)
        )
