"""A twin of the user's function, which runs the same code but can change nothing.

Whatever the code names outside itself is replaced: a helper by its own twin, `np.mean` by ours,
a list by one that refuses to change, data by a stand-in, and anything else (`print`, `rnorm`, an
open file) by a stand-in that raises if it is used. What is left for code to do by itself, such as
assigning to a global, shows in its bytecode, and such a function has no twin.
"""

import dis
from collections.abc import Callable
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, ModuleType

import numpy as np

from formulacv.bootstrap.tracer.frames import of_data
from formulacv.bootstrap.tracer.library import replacement
from formulacv.bootstrap.tracer.rows import BlockRows, require
from formulacv.bootstrap.tracer.values import NUMBERS, StandIn, refuse
from formulacv.realignment import is_numbered
from formulacv.user_data import PANDAS

_MOST_MEMBERS = 1000
# A handler (PUSH_EXC_INFO) would catch a stand-in's refusal; `is` and `match` would see through it.
_FORBIDDEN = ("STORE", "DELETE", "IMPORT", "PUSH_EXC_INFO", "IS_OP", "MATCH", "LOAD_BUILD_CLASS")
_LOCAL_CHANGES = ("STORE_FAST", "DELETE_FAST", "STORE_SUBSCR")


class _FixedList(list[object]):
    append = extend = insert = remove = pop = clear = sort = reverse = refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = refuse


class _FixedDict(dict[object, object]):
    update = setdefault = pop = popitem = clear = __setitem__ = __delitem__ = __ior__ = refuse


class _Module(StandIn):
    def __init__(self, module: ModuleType, rows: BlockRows) -> None:
        self._module, self._rows = module, rows

    def __getattr__(self, name: str) -> object:
        return stand_in_for(vars(self._module)[name], self._rows)


def stand_in_for(value: object, rows: BlockRows) -> object:
    """What a traced call gets in place of `value`. `rows` are all the rows of the data."""
    kind = type(value)
    if value is None or kind is str or kind in NUMBERS:
        return value
    if (known := replacement(value)) is not None:
        return known
    if isinstance(value, FunctionType):
        return lambda *arguments, **keywords: _twin(value, rows)(*arguments, **keywords)
    if isinstance(value, ModuleType):
        return _Module(value, rows)
    if kind is partial and isinstance(value, partial):
        function, first, named = (
            stand_in_for(part, rows) for part in (value.func, value.args, value.keywords)
        )
        return lambda *arguments, **keywords: function(*first, *arguments, **named | keywords)  # type: ignore
    if isinstance(value, (list, tuple)) and kind in (list, tuple) and len(value) <= _MOST_MEMBERS:
        return (_FixedList if kind is list else tuple)(stand_in_for(each, rows) for each in value)
    if kind is dict and isinstance(value, dict) and len(value) <= _MOST_MEMBERS:
        require(all(type(key) in (str, *NUMBERS) for key in value))
        return _FixedDict({key: stand_in_for(each, rows) for key, each in value.items()})
    is_numbered_pandas = isinstance(value, PANDAS) and is_numbered(value.index)
    if (kind is np.ndarray or is_numbered_pandas) and value.shape[:1] == (rows.width,):  # type: ignore[attr-defined]
        return of_data(value, rows)
    return StandIn()


def _twin(function: FunctionType, rows: BlockRows) -> Callable[..., object]:
    names = _global_names(function.__code__)
    require(names is not None)
    namespace: dict[str, object] = {"__builtins__": {}}
    for scope in (function.__builtins__, function.__globals__):  # type: ignore[attr-defined]
        namespace |= {
            name: stand_in_for(scope[name], rows) for name in names or () if name in scope
        }
    cells = [CellType(stand_in_for(c.cell_contents, rows)) for c in function.__closure__ or ()]
    defaults = tuple(stand_in_for(each, rows) for each in function.__defaults__ or ())
    twin = FunctionType(function.__code__, namespace, None, defaults, tuple(cells))
    named = function.__kwdefaults__ or {}
    twin.__kwdefaults__ = {name: stand_in_for(each, rows) for name, each in named.items()}
    return twin


@lru_cache(maxsize=256)
def _global_names(code: CodeType) -> frozenset[str] | None:
    """The globals that this code and the code inside it read; None if it may not be traced."""
    names: set[str] = set()
    for step in dis.get_instructions(code):
        operation, name = step.opname, step.argval
        is_local = operation.startswith(_LOCAL_CHANGES)
        is_local |= operation == "STORE_DEREF" and name not in code.co_freevars
        is_private = operation in ("LOAD_ATTR", "LOAD_METHOD") and name.startswith("_")
        if is_private or operation.startswith(_FORBIDDEN) and not is_local:
            return None
        if operation == "LOAD_GLOBAL":
            names.add(name)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            if (inner := _global_names(constant)) is None:
                return None
            names |= inner
    return frozenset(names)
