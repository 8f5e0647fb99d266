"""Resolves a formula's names: to columns, to the caller's values, or to our functions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.errors import DataError, FormulaError
from formulacv.formula import functions, hints, lags, operators
from formulacv.formula.columns import read_object
from formulacv.formula.expressions import Call, Column, Constant, Context, Expression
from formulacv.formula.function_finder import FunctionFinder
from formulacv.formula.functions import Function
from formulacv.formula.learning import learn
from formulacv.formula.limits import MOST_CONSTANTS
from formulacv.formula.scope import MISSING, Scope
from formulacv.formula.source import RowVector, Source
from formulacv.formula.syntax import Node, pointing
from formulacv.formula.values import (
    Factor,
    Unusable,
    Value,
    array_of,
    as_factor,
    label,
    text_factor,
)
from formulacv.keywords import signature_of
from formulacv.times import holds_dates
from formulacv.user_data import is_polars

_MOST_NESTED_OPERATORS = 20
_MANY_COLUMNS = 16
# Functions of a fitted model that give a value for each row, and the method for each.
_OF_FITS = {name: name for name in ("fitted", "residuals", "predict", "hatvalues", "rstandard")}
_OF_FITS |= {"resid": "residuals", "fitted.values": "fitted"}
_FIELDS_OF_FITS = ("residuals", "resid", "res", "fitted.values", "fitted", "fitted_values")


def _field(fit: Any, name: str) -> object:
    """The method behind R's fit$name. A glm's $residuals are its working residuals."""
    if name.startswith("fitted"):
        return getattr(fit, "fitted", None)
    method = getattr(fit, "residuals", None)
    has_kinds = callable(method) and "type" in signature_of(method).parameters
    return partial(fit.residuals, type="working") if has_kinds else method


class Binder:
    """Turns syntax into expressions, and gathers the columns and frozen values they use."""

    def __init__(self, text: str, source: Source, scope: Scope) -> None:
        self._text, self._source, self._scope = text, source, scope
        self.columns: dict[str, Value] = {}
        self.frozen: dict[str, Any] = {}
        self.from_fits: set[str] = set()
        self.lags: dict[str, lags.Lag] = {}
        self._functions = FunctionFinder(text, source, scope, self.frozen)
        self._depth = self._constants = 0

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
            if self._source.keys_are_factors and expression.name in self._source.panel_keys:
                expression = self._dates_as_labels(expression, node)
                return self._apply(functions.FUNCTIONS["factor"], [expression], {}, node)
        return expression

    def read_ahead(self, variables: Sequence[Node]) -> dict[str, np.ndarray]:
        """Those of many variables that are just columns of numbers, and so need no checks."""
        names = [node.value for node in variables if node.kind == "name"]
        plain = self._source.plain_columns(names) if len(variables) > _MANY_COLUMNS else {}
        self.columns.update(plain)
        return plain

    def check_exists(self, node: Node) -> None:
        """A removed column is never read, but a misspelt one would silently remove nothing."""
        if node.kind == "name" and node.value not in self._source:
            self._bind(node)

    def _bind(self, node: Node, setting: bool | None = False, any_text: bool = False) -> Expression:
        """Is a caller's vector a `setting` or a column? With `None`, its length decides."""
        if node.kind == "number":
            return Constant(np.array([node.value]))
        if node.kind == "text":
            return Constant(text_factor(np.zeros(1, dtype=np.intp), [node.value]))
        if node.kind == "literal":
            return Constant(functions.CONSTANTS[node.value])
        if node.kind == "group":
            return self._bind(node.children[0], setting, any_text)
        if node.kind in ("call", "member") and (of_fit := self._of_fit(node)) is not None:
            return of_fit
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

    def _name(self, node: Node, setting: bool | None) -> Expression:
        name = node.value if node.kind == "name" else node.text
        if name in self.columns:
            return Column(name)
        if name in self._source:
            self.columns[name] = self._source.column(name)
            return Column(name)
        return self._outside(name, self._from_scope(name, node), node, setting)

    def _outside(self, name: str, original: Any, node: Node, setting: bool | None) -> Expression:
        """A value from outside the data, as a column if it has one item for each row."""
        if isinstance(original, RowVector):
            original, setting = original.on(self._source).values, setting or False
        elif setting is None and original is self._scope.frozen.get(name, MISSING):
            setting = True  # as at the fit, even if these rows happen to be as many
        value = None if original is MISSING else read_object(original, name)
        if value is None:
            if name in functions.CONSTANTS:
                return Constant(functions.CONSTANTS[name])
            if setting is not False and (original is None or isinstance(original, dict)):
                self.frozen[name] = original and dict(original)
                return Constant(self.frozen[name])
            complaint = hints.missing_column(name, self._source.frame)
            if original is not MISSING:
                complaint += f" The variable {name} is {shown(original)}, not a vector or a number."
            raise self._error(complaint, node)
        self.frozen[name] = original.copy() if hasattr(original, "copy") else original
        if setting is None and self._source.has_rows:
            setting = len(array_of(value)) != len(self._source.index)
        if setting or len(array_of(value)) == 1:
            return Constant(value)
        self._source.check_rows(original, f"the variable {name}, which is not in the data,")
        self.frozen[name] = RowVector(self.frozen[name], self._source, f"the vector {name}")
        self.columns[name] = value
        return Column(name)

    def _from_scope(self, name: str, node: Node) -> Any:
        """What a name means now if it is in new text, and otherwise what it meant at the fit."""
        owner, _, column = name.partition(".")
        if node.kind == "member":
            owner, column = node.children[0].value, node.value
        value = MISSING
        if self._scope.is_fresh(owner if node.kind == "member" else name):
            value = self._scope.get(name)
            if value is MISSING and column:
                value = self._member(self._scope.get(owner), column)
        if value is MISSING:
            value = self._scope.frozen.get(name, MISSING)
        if value is MISSING and node.kind == "member" and column in self._source:
            return self._source.series(column)
        return value

    @staticmethod
    def _member(table: Any, column: str) -> Any:
        if isinstance(table, pd.DataFrame) or is_polars(table) and hasattr(table, "columns"):
            source = Source(table)
            return source.series(column) if source.labelled else source.series(column).array
        return table.get(column, MISSING) if isinstance(table, dict) else MISSING

    def _of_fit(self, node: Node) -> Expression | None:
        """A call such as resid(fit), or a field such as fit$residuals, which gives a column."""
        is_field = node.kind == "member"
        known = _FIELDS_OF_FITS if is_field else _OF_FITS
        if node.value not in known or [child.kind for child in node.children] != ["name"]:
            return None
        name, values = node.children[0].value, self._scope.frozen.get(node.text, MISSING)
        fit = self._scope.get(name) if self._scope.is_fresh(name) else None
        method = _field(fit, node.value) if is_field else getattr(fit, _OF_FITS[node.value], None)
        if is_field:  # a frame may have such a column, so remember which of the two it was
            mark = f"{node.text} of a fit"
            if not callable(method) and (fit is not None or mark not in self._scope.frozen):
                return None
            self.frozen[mark] = True
        if callable(method):
            values, index = method(), self._source.index
            # The rows that the other fit left out are incomplete here too.
            labelled = isinstance(values, pd.Series) and values.index.is_unique and index.is_unique
            if labelled and len(values) < len(index) and values.index.isin(index).all():
                values = values.reindex(index)
        if values is MISSING:
            return None
        self.from_fits.add(node.text)
        return self._outside(node.text, values, node, False)

    def _chain(self, node: Node, setting: bool | None) -> Expression:
        steps = [functions.INFIX[sign] for sign in node.value]
        is_flat = all(step.data is None for step in steps)
        nesting = 0 if is_flat else len(steps)
        self._depth += nesting
        if self._depth > _MOST_NESTED_OPERATORS:
            raise self._error("too many of : and %in% in a row. Compute this part first.", node)
        texts = node.value[0] in ("==", "!=", "%in%") and any(
            part.kind == "text" for part in node.walk()
        )
        operands = [
            self._bind(child, step.data is not None and position > 0 or setting, texts)
            for position, (step, child) in enumerate(zip([steps[0], *steps], node.children))
        ]
        self._depth -= nesting
        if len(operands) == 2:
            operands = [self._matched(operands[0], operands[1], node), operands[1]]
            operands[1] = self._matched(operands[1], operands[0], node)
            if node.value[0] in ("==", "!=", "%in%"):
                self._check_levels(*operands)
                self._check_levels(*operands[::-1])
        if is_flat and len(steps) > 1:
            # One call for the whole run, so that a sum of hundreds of columns needs no recursion.
            run = partial(operators.in_turn, tuple(step.call for step in steps))
            return self._apply(Function("rowwise", run, None), operands, {}, node)
        left = operands[0]
        for step, right in zip(steps, operands[1:]):
            if step.data is None:
                left = self._apply(step, [left, right], {}, node)
            elif step.data:
                left = self._apply(step, [left], {"table": right}, node)
            else:
                left = self._apply(step, [], {"start": left, "to": right}, node)
        return left

    def _matched(self, operand: Expression, other: Expression, node: Node) -> Expression:
        """Quoted text, read in the light of the column that it is compared with."""
        if not (isinstance(operand, Constant) and isinstance(operand.value, Factor)):
            return operand
        if self._holds_dates(other):
            return self._apply(functions.TEXT_TO_DAYS, [operand], {}, node)
        if isinstance(other, Column) and isinstance(column := self.columns[other.name], Factor):
            hints.refuse_near_misses(other.name, column, operand.value.labels)
        return operand

    def _check_levels(self, compared: Expression, other: Expression) -> None:
        """Refuse a factor compared with values that are none of its levels."""
        is_factor = (
            isinstance(compared, Call) and compared.function is functions.FUNCTIONS["factor"]
        )
        if isinstance(compared, Call) and is_factor and not compared.settings:
            compared = compared.data[0]
        if isinstance(compared, Column) and isinstance(other, Constant):
            column, wanted = self.columns[compared.name], other.value
            if isinstance(wanted, Value) and (is_factor or Factor in (type(column), type(wanted))):
                names = list(map(label, as_factor(wanted).used_levels()))
                hints.refuse_unknown_levels(compared.name, as_factor(column), names)

    def _call(self, node: Node, setting: bool | None) -> Expression:
        function, node = self._functions.find(node)
        if function.is_users:
            return self._users_call(function, node)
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
                by_role = {"summary": None, "rowwise": setting, "lag": setting, "transform": False}
                bound = self._bind(child, by_role.get(function.role, True), function.reads_text)
                if function.reads_text and (
                    function.learns or function is functions.FUNCTIONS["as.character"]
                ):
                    bound = self._dates_as_labels(bound, child)
                data.append((takes_data.index(parameter), bound))
            else:
                settings[parameter] = self._bind(child, setting=True)
        ordered = [expression for _, expression in sorted(data, key=lambda pair: pair[0])]
        self._add_implied_settings(node, ordered, settings)
        if function.role == "lag":
            lagger = lags.Lagger(self._source, self.columns, self.lags, self._apply)
            try:
                return lagger.bind(function, ordered[0], settings, node)
            except Unusable as problem:
                raise self._error(f"cannot compute {node.text[:80]}: {problem}.", node) from None
        return self._apply(function, ordered, settings, node)

    @staticmethod
    def _add_implied_settings(node: Node, data: list[Expression], settings: dict[str, Any]) -> None:
        """Settings that R reads off the form of a call rather than its values."""
        if node.value in ("poly", "polym") and len(data) > 1 and not data[-1].per_row:
            settings["degree"] = data.pop()
        if node.value == "cut":
            settings["learned_breaks"] = Constant(not isinstance(settings["breaks"], Constant))
        if node.value == "i":
            if len(data) == 2 and not data[1].per_row:
                settings["ref"] = data.pop()
            settings["labels"] = Constant([lags.spelling(each) for each in data])
        if node.value == "cbind":
            names = [child.value if child.kind == "name" else "" for child in node.children]
            settings["suffixes"] = Constant([k or name for k, name in zip(node.keywords, names)])

    def _users_call(self, function: Function, node: Node) -> Expression:
        data, settings = [], {}
        for keyword, child in zip(node.keywords, node.children):
            bound = self._dates_as_labels(self._bind(child, None, any_text=True), child)
            if keyword:
                settings[keyword] = bound
            else:
                data.append(bound)
        return self._apply(function, data, settings, node)

    def _apply(
        self, function: Function, data: list[Expression], settings: dict[str, Any], node: Node
    ) -> Expression:
        fixed_length = [*settings.values(), *(data if function.role == "setting" else [])]
        if not function.is_users and any(argument.per_row for argument in fixed_length):
            raise self._error(
                f"cannot compute {node.text[:80]}: a whole column stands where a few values "
                "belong. Use numbers, or a summary such as median(x).",
                node,
            )
        arguments = [*data, *settings.values()]
        per_row = function.role != "summary" and any(argument.per_row for argument in arguments)
        call = Call(function, data, settings, per_row, node, self._text)
        if all(isinstance(argument, Constant) for argument in arguments):
            context = Context({}, {})
            learn([call], context)
            value = call.evaluate(context)
            self._constants += array_of(value).size if isinstance(value, Value) else 1
            if self._constants > MOST_CONSTANTS:
                message = f"a formula may spell out {MOST_CONSTANTS:,} numbers. Use fewer of them."
                raise self._error(message, node)
            return Constant(value)
        return call

    def _holds_dates(self, expression: Expression) -> bool:
        if not isinstance(expression, Column) or isinstance(self.columns[expression.name], Factor):
            return False
        if expression.name in self.lags:
            return self._holds_dates(self.lags[expression.name].series)
        if expression.name in self._source:
            return holds_dates(self._source.series(expression.name))
        original = self.frozen[expression.name].values
        return isinstance(original, (pd.Series, pd.Index)) and holds_dates(original)

    def _dates_as_labels(self, expression: Expression, node: Node) -> Expression:
        if not self._holds_dates(expression):
            return expression
        return self._apply(functions.DAYS_TO_LABELS, [expression], {}, node)
