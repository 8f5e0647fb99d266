"""Finds the variables that a statistic names only inside formula strings.

Pickling a function takes along the variables that its code names, but not these.
"""

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from formulacv.errors import is_ours
from formulacv.formula.scope import MISSING, Scope

_NAME = re.compile(r"[^\W\d]\w*")
_FORMULA_MARK = re.compile(r"~|\w\(")
_MOST_MEMBERS = 200  # a longer list is data, not formulas


def formula_variables(sources: Any, columns: Collection[Any] = ()) -> dict[str, Any]:
    """The caller's variables that the strings in and around the functions in `sources` name."""
    scope, frame = Scope(), sys._getframe()
    while frame.f_back is not None and is_ours(frame):
        frame = frame.f_back
    caller = frame.f_globals
    found = {}
    for text, namespace in _strings(sources, None, {}, caller):
        if not _FORMULA_MARK.search(text):
            continue
        for name in _NAME.findall(text):
            elsewhere = namespace is not None and namespace is not caller
            value = namespace.get(name, MISSING) if namespace and elsewhere else scope.get(name)
            if value is not MISSING and (callable(value) or name not in columns):
                found[name] = value
    return found


def _strings(
    source: Any, namespace: dict[str, Any] | None, seen: dict[int, Any], caller: dict[str, Any]
) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """Each string that `source` can reach, with the globals of the function that reaches it."""
    if isinstance(source, str):
        yield source, namespace
        return
    if id(source) in seen:
        return
    seen[id(source)] = source
    parts: list[Any] = []
    if isinstance(source, FunctionType):
        module = source.__globals__
        # Follow the user's own functions, but not those of libraries that they call.
        if namespace is not None and module is not namespace and module is not caller:
            return
        namespace = module
        constants, names = _contents(source.__code__)
        parts = [value for value in constants if value != source.__doc__]
        parts += [source.__defaults__, source.__kwdefaults__, *(module.get(name) for name in names)]
        for cell in source.__closure__ or ():
            with suppress(ValueError):  # a cell may still be empty
                parts.append(cell.cell_contents)
    elif isinstance(source, partial):
        parts = [source.func, source.args, source.keywords]
    elif isinstance(source, MethodType):
        parts = [source.__func__, getattr(source.__self__, "__dict__", None)]
    elif isinstance(source, (list, tuple, dict)) and len(source) <= _MOST_MEMBERS:
        parts = list(source.values() if isinstance(source, Mapping) else source)
    elif isinstance(getattr(type(source), "__call__", None), FunctionType):  # noqa: B004
        parts = [source.__call__]
    for part in parts:
        yield from _strings(part, namespace, seen, caller)


def _contents(code: CodeType) -> tuple[list[Any], list[str]]:
    """The constants and global names of a function and of those nested in it."""
    constants, names = [], list(code.co_names)
    for constant in code.co_consts:
        inner = _contents(constant) if isinstance(constant, CodeType) else ([constant], [])
        constants += inner[0]
        names += inner[1]
    return constants, names
