"""Finds the function that a call names: the user's own, numpy's, a method, or one of ours."""

import builtins
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np

from formulacv.errors import FormulaError, did_you_mean
from formulacv.formula import functions, lags
from formulacv.formula.freezing import UserFunction
from formulacv.formula.functions import Function
from formulacv.formula.scope import MISSING, Scope
from formulacv.formula.source import NAMING_A_PANEL, Source
from formulacv.formula.syntax import Node, pointing

_NUMPY = "the module numpy"  # what is frozen for another name of it, since modules do not pickle
_ADVICE = {
    "shift": " For a lag, write L(x, 1).",
    "diff": " For a difference, write d(x).",
    "trend": " For a trend, number the rows, as in data.assign(t=range(1, len(data) + 1)).",
    "season": " For seasons, write factor(quarter) or factor(month).",
    "as_factor": " Write factor(x). pandas' read_stata has already put the labels in.",
    "l": f" For a lag in one series, write L(x, 1). {NAMING_A_PANEL}",
    **dict.fromkeys(["s", "lo"], " Only gam fits smooths. Use it, or write ns(x, df) here."),
}


class FunctionFinder:
    """It adds to `frozen` whatever it takes from the caller's scope."""

    def __init__(self, text: str, source: Source, scope: Scope, frozen: dict[str, Any]) -> None:
        self._text, self._source, self._scope, self._frozen = text, source, scope, frozen

    def find(self, node: Node) -> tuple[Function, Node]:
        """The function that a call names; and the call, with any receiver as its first argument."""
        name = node.value
        owner, _, attribute = name.rpartition(".")
        if node.kind == "method":
            wanted = str(node.children[-1].value).rstrip("0123468")
            if name == "astype" and len(node.children) == 2 and wanted in functions.CONVERSIONS:
                call = node._replace(value=wanted, children=node.children[:1], keywords=("",))
                return functions.CONVERSIONS[wanted], call
            known = functions.METHODS
        elif owner in ("np", "numpy") or owner and self._is_numpy(name, owner):
            if attribute in functions.OPAQUE_NUMPY:
                return Function("opaque", getattr(np, attribute)), node
            name, known = attribute, functions.NUMPY
        elif isinstance(models_own := self._scope.frozen.get(f"{name}()"), Function):
            return models_own, node
        else:
            known = functions.FUNCTIONS
            if (theirs := self._users_function(name)) is not None:
                stateful = isinstance(theirs.function, type)
                return Function("stateful" if stateful else "opaque", theirs), node
            if name == "i":
                return functions.INDICATORS, self._without_factor_prefix(node)
            if name in lags.FUNCTIONS or name in lags.IN_PANELS and self._source.panel:
                return (lags.FUNCTIONS | lags.IN_PANELS)[name], node
            if name not in known and owner and attribute in (*functions.METHODS, "astype"):
                receiver = Node("name", owner, owner, node.start, node.start + len(owner))
                children, keywords = (receiver, *node.children), ("", *node.keywords)
                method = node._replace(kind="method", children=children, keywords=keywords)
                return self.find(method._replace(value=attribute))
        if name in known:
            return known[name], node
        hint = _ADVICE.get(attribute) or did_you_mean(attribute, known)
        hint = hint or " Define it in Python, or compute the column first."
        place = node._replace(end=node.start + len(node.value)) if node.kind == "call" else node
        message = f"no function named {node.value!r} is available here.{hint}"
        raise FormulaError(pointing(message, self._text, place))

    def _without_factor_prefix(self, call: Node) -> Node:
        """fixest's ``i(x, i.year)``, as ``i(x, year, crossed = TRUE)``."""
        for position, child in enumerate(call.children[1:], 1):
            is_marked = child.kind == "name" and child.value.startswith("i.")
            if is_marked and child.value not in self._source:
                children = [*call.children, child._replace(kind="literal", value="TRUE")]
                children[position] = child._replace(value=child.value[2:], text=child.text[2:])
                return call._replace(children=tuple(children), keywords=(*call.keywords, "crossed"))
        return call

    def _is_numpy(self, name: str, owner: str) -> bool:
        fresh = self._scope.is_fresh(owner) and owner not in self._source
        if self._scope.frozen.get(name) is not None or fresh and self._scope.get(owner) is np:
            self._frozen[name] = _NUMPY
        return name in self._frozen

    def _users_function(self, name: str) -> UserFunction | None:
        """The caller's function, or the class of the caller's stateful transform."""
        key = f"{name}()"  # as in R, a function and a variable may share a name
        if key not in self._frozen:
            theirs, found = MISSING, self._scope.frozen.get(key)
            if self._scope.is_fresh(name):
                # As in R, the caller's own function hides ours; an imported namesake does not.
                # Nor do the stand-ins that a notebook has for builtins such as open and exit.
                taken = name in functions.FUNCTIONS or hasattr(builtins, name)
                theirs = self._scope.own_function(name) if taken else self._scope.get(name)
            if callable(theirs) and not isinstance(theirs, (type, BuiltinFunctionType, ModuleType)):
                found = UserFunction(getattr(theirs, "__patsy_stateful_transform__", theirs))
            if found is None:
                return None
            self._frozen[key] = found
        return self._frozen[key]
