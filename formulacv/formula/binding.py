"""Resolves a formula's names: to columns, to the caller's values, or to our functions."""

from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import DataError, FormulaError, did_you_mean
from formulacv.formula import functions, hints
from formulacv.formula.columns import Source, read_object
from formulacv.formula.expressions import Call, Column, Constant, Expression, UserFunction
from formulacv.formula.functions import Function
from formulacv.formula.scope import MISSING, Scope
from formulacv.formula.syntax import Node, pointing
from formulacv.formula.values import Factor, Unusable, Value, array_of, text_factor

_LONGEST_CALCULATION = 200


class Binder:
    """Turns syntax into expressions, and gathers the columns and frozen values they use."""

    def __init__(self, text: str, source: Source, scope: Scope) -> None:
        self._text, self._source, self._scope = text, source, scope
        self.columns: dict[str, Value] = {}
        self.frozen: dict[str, Any] = {}
        self._depth = 0

    def _error(self, message: str, node: Node) -> FormulaError:
        return FormulaError(pointing(message, self._text, node))

    def variable(self, node: Node) -> Expression:
        """A response, an offset or one variable of a term."""
        expression = self._bind(node)
        if not expression.per_row:
            raise self._error(
                f"{node.text} does not give one value for each row, so it cannot stand alone. "
                "Use a column of the data in it.",
                node,
            )
        if isinstance(expression, Column):
            column = self.columns[expression.name]
            if isinstance(column, Factor) and (doubt := hints.doubtful_levels(node.value, column)):
                raise DataError(doubt)
        return expression

    def check_exists(self, node: Node) -> None:
        """A removed column is never read, but a misspelt one would silently remove nothing."""
        if node.kind == "name" and node.value not in self._source:
            self._bind(node)

    def _bind(self, node: Node, setting: bool = False, any_text: bool = False) -> Expression:
        if node.kind == "number":
            return Constant(np.array([node.value]))
        if node.kind == "text":
            return Constant(text_factor(np.zeros(1, dtype=np.intp), [node.value]))
        if node.kind == "literal":
            return Constant(functions.CONSTANTS[node.value])
        if node.kind == "group":
            return self._bind(node.children[0], setting, any_text)
        if node.kind in ("name", "member"):
            expression = self._name(node, setting)
            column = self.columns[expression.name] if isinstance(expression, Column) else None
            if not any_text:
                hints.refuse_numbers_held_as_text(node.value, column)
            return expression
        if node.kind == "prefix":
            operand = self._bind(node.children[0], setting)
            return self._apply(functions.PREFIX[node.value], [operand], {}, node)
        if node.kind == "chain":
            return self._chain(node, setting)
        return self._call(node, setting)

    def _name(self, node: Node, setting: bool) -> Expression:
        name = node.value if node.kind == "name" else node.text
        if name in self.columns:
            return Column(name)
        if name in self._source:
            self.columns[name] = self._source.column(name)
            return Column(name)
        original = self._from_scope(name, node)
        value = None if original is MISSING else read_object(original, name)
        if value is None:
            if name in functions.CONSTANTS:
                return Constant(functions.CONSTANTS[name])
            if setting and (original is None or isinstance(original, dict)):
                self.frozen[name] = original and dict(original)
                return Constant(self.frozen[name])
            raise self._error(hints.missing_column(name, self._source.frame), node)
        self.frozen[name] = original.copy() if hasattr(original, "copy") else original
        if setting or len(array_of(value)) == 1:
            return Constant(value)
        self._source.check_rows(original, f"the variable {name}, which is not in the data,")
        self.columns[name] = value
        return Column(name)

    def _from_scope(self, name: str, node: Node) -> Any:
        value = self._scope.get(name)
        owner, _, column = name.partition(".")
        if node.kind == "member":
            owner, column = node.children[0].value, node.value
        if value is not MISSING or not column:
            return value
        table = self._scope.get(owner)
        if isinstance(table, pd.DataFrame):
            return Source(table).series(column)
        if isinstance(table, dict):
            return table.get(column, MISSING)
        if node.kind == "member" and column in self._source:
            return self._source.series(column)
        return MISSING

    def _chain(self, node: Node, setting: bool) -> Expression:
        # A run of operators nests when evaluated, though it is flat in the syntax.
        self._depth += len(node.value)
        if self._depth > _LONGEST_CALCULATION:
            raise self._error(
                f"one calculation may hold {_LONGEST_CALCULATION} operators. "
                "Compute this one as a column first.",
                node,
            )
        texts = any(child.kind == "text" for part in node.children for child in part.walk())
        any_text = texts and node.value[0] in ("==", "!=", "%in%")
        left = self._bind(node.children[0], setting, any_text)
        for sign, child in zip(node.value, node.children[1:]):
            function = functions.INFIX[sign]
            right = self._bind(child, setting or function.data is not None, any_text)
            if function.data is None:
                left = self._apply(function, [left, right], {}, node)
            elif function.data:
                left = self._apply(function, [left], {"table": right}, node)
            else:
                left = self._apply(function, [], {"start": left, "to": right}, node)
        self._depth -= len(node.value)
        return left

    def _call(self, node: Node, setting: bool) -> Expression:
        function, node = self._function(node)
        if function.role == "opaque":
            return self._opaque_call(function, node)
        keywords = [""] * len(node.keywords) if node.value in ("cbind", "c") else node.keywords
        try:
            parameters = function.match(keywords)
        except Unusable as problem:
            raise self._error(f"cannot call {node.value}(): {problem}.", node) from None
        takes_data = ["", *function.data_parameters()]
        data = []
        settings: dict[str, Expression] = {}
        for parameter, child in zip(parameters, node.children):
            if parameter == "contrast" and child.text in functions.CONTRASTS:
                settings[parameter] = Constant(functions.CONTRASTS[child.text])
            elif parameter in takes_data:
                passed_on = function.role == "setting" or setting and function.role == "rowwise"
                bound = self._bind(child, passed_on, function.reads_text)
                data.append((takes_data.index(parameter), bound))
            else:
                settings[parameter] = self._bind(child, setting=True)
        ordered = [expression for _, expression in sorted(data, key=lambda pair: pair[0])]
        self._add_implied_settings(node, ordered, settings)
        return self._apply(function, ordered, settings, node)

    @staticmethod
    def _add_implied_settings(node: Node, data: list[Expression], settings: dict[str, Any]) -> None:
        """Settings that R reads off the form of a call rather than its values."""
        if node.value == "poly" and len(data) > 1 and not data[-1].per_row:
            settings["degree"] = data.pop()
        if node.value == "cut":
            settings["learned_breaks"] = Constant(not isinstance(settings["breaks"], Constant))
        if node.value == "cbind":
            names = [child.value if child.kind == "name" else "" for child in node.children]
            settings["suffixes"] = Constant([k or name for k, name in zip(node.keywords, names)])

    def _opaque_call(self, function: Function, node: Node) -> Expression:
        data, settings = [], {}
        for keyword, child in zip(node.keywords, node.children):
            # Its parameters are unknown, so a variable is data just when it has the rows' length.
            value = self._scope.get(child.value) if child.kind == "name" else ()
            size = len(value) if isinstance(value, (list, tuple)) else getattr(value, "size", 1)
            sized = size == len(self._source.index) or size > 1 and not self._source.has_rows
            bound = self._bind(child, setting=child.kind == "name" and not sized, any_text=True)
            if keyword:
                settings[keyword] = bound
            else:
                data.append(bound)
        return self._apply(function, data, settings, node)

    def _apply(
        self, function: Function, data: list[Expression], settings: dict[str, Any], node: Node
    ) -> Expression:
        fixed_length = [*settings.values(), *(data if function.role == "setting" else [])]
        if function.role != "opaque" and any(argument.per_row for argument in fixed_length):
            raise self._error(
                f"cannot compute {node.text[:80]}: a whole column stands where a few values "
                "belong. Use numbers, or a summary such as median(x).",
                node,
            )
        arguments = [*data, *settings.values()]
        per_row = function.role != "summary" and any(argument.per_row for argument in arguments)
        call = Call(function, data, settings, per_row, node, self._text)
        if all(isinstance(argument, Constant) for argument in arguments):
            return Constant(call.evaluate({}, {}))
        return call

    def _function(self, node: Node) -> tuple[Function, Node]:
        name = node.value
        owner, _, attribute = name.rpartition(".")
        if node.kind == "method":
            known = functions.METHODS
        elif owner in ("np", "numpy") or owner and self._scope.get(owner) is np:
            if attribute in functions.OPAQUE_NUMPY:
                return Function("opaque", getattr(np, attribute)), node
            name, known = attribute, functions.NUMPY
        else:
            known = functions.FUNCTIONS
            # As in R, the caller's own function hides ours; an imported namesake does not.
            theirs = self._scope.own_function(name) if name in known else self._scope.get(name)
            if callable(theirs) and not isinstance(theirs, (type, BuiltinFunctionType, ModuleType)):
                wrapped = theirs if isinstance(theirs, UserFunction) else UserFunction(theirs)
                self.frozen[name] = wrapped
                return Function("opaque", wrapped), node
            if name not in known and owner and attribute in functions.METHODS:
                receiver = Node("name", owner, owner, node.start, node.start + len(owner))
                children, keywords = (receiver, *node.children), ("", *node.keywords)
                method = node._replace(kind="method", children=children, keywords=keywords)
                return self._function(method._replace(value=attribute))
        if name in known:
            return known[name], node
        hint = did_you_mean(name, known) or " Define it in Python, or compute the column first."
        place = node._replace(end=node.start + len(node.value)) if node.kind == "call" else node
        raise self._error(f"no function named {node.value!r} is available here.{hint}", place)
