"""What a user's function asks for, judging by its parameters."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from formulacv.arguments import shown
from formulacv.errors import ArgumentError, ArgumentTypeError, did_you_mean
from formulacv.keywords import signature_of

_OWN_ARGUMENTS = (
    *("sim", "stype", "strata", "cluster", "relabel", "weights"),
    *("vectorized", "seed", "n_jobs", "progress"),
)


def parameters_of(function: Callable[..., object]) -> Mapping[str, inspect.Parameter] | None:
    try:
        return signature_of(function).parameters
    except (TypeError, ValueError):  # many built-in functions have no signature
        return None


def positional_room(function: Callable[..., object]) -> int:
    """How many parameters of a function can be given by position."""
    return sum(p.kind <= p.POSITIONAL_OR_KEYWORD for p in (parameters_of(function) or {}).values())


def lacks_axis(function: Callable[..., object], kwargs: Mapping[str, Any]) -> bool:
    return "axis" in (parameters_of(function) or {}) and "axis" not in kwargs


def refuse_shared_name(function: Callable[..., object], name: str, stype: str) -> None:
    """Refuse an option of the call that could as well be meant for the statistic."""
    parameters = list(parameters_of(function) or {})
    # These two are filled by position: the data, and its frequencies or weights.
    open_to_keywords = parameters[1 if stype == "i" else 2 :]
    if name in open_to_keywords and not (
        isinstance(function, partial) and name in function.keywords
    ):
        raise ArgumentError(
            f"{name}= is an option of boot, and the statistic has a parameter of that name too. "
            f"To give it to the statistic, pass functools.partial(statistic, {name}=...). To give "
            "it to boot, rename the parameter or wrap the statistic in a lambda."
        )


def takes_index(
    function: Callable[..., object], kwargs: Mapping[str, Any], further: int = 0
) -> bool:
    """Whether the statistic wants (data, index) rather than the resample alone.

    `further` more arguments will follow the index.
    """
    if not callable(function):
        raise ArgumentTypeError(
            f"statistic must be a function, such as lambda d, i: d.x[i].mean(), not "
            f"{shown(function)}. The order is: data, statistic."
        )
    parameters = parameters_of(function)
    if parameters is None:
        return False
    kinds = {parameter.kind for parameter in parameters.values()}
    for name in kwargs:
        if name not in parameters and inspect.Parameter.VAR_KEYWORD not in kinds:
            hint = did_you_mean(
                name, [*parameters, *(own for own in _OWN_ARGUMENTS if own != name)]
            )
            raise ArgumentTypeError(
                f"{name}= is neither an option of this call nor a parameter of the statistic."
                + (" For workers, pass n_jobs=." if name in ("parallel", "ncpus", "cl") else hint)
            )
    required = [
        name
        for name, p in parameters.items()
        if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD and name not in kwargs
    ]
    if further and len(required) <= 2 + further:
        if (
            positional_room(function) < 2 + further
            and inspect.Parameter.VAR_POSITIONAL not in kinds
        ):
            raise ArgumentTypeError(
                "with m, the statistic needs three parameters: the data, the index, and the "
                "indices for prediction, as in lambda d, i, j: d[i].mean() - d[j]."
            )
        return True
    if len(required) > 2 or required[1:] == ["q"]:  # np.quantile would take the index for q
        needed = required[-1] if len(required) == 2 else required[2 + further]
        raise ArgumentTypeError(
            f"the statistic needs {needed!r} as well as the resample. Pass it by "
            f"name, as {needed}=..."
        )
    if not any(kind <= inspect.Parameter.VAR_POSITIONAL for kind in kinds):
        raise ArgumentTypeError("the statistic must take (data, index), or the resample alone.")
    return len(required) == 2 or (not required and inspect.Parameter.VAR_POSITIONAL in kinds)
