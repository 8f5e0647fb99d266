"""Checks of simple arguments, with errors that give the argument, the rule and the value."""

import reprlib
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from formulacv.errors import ArgumentError, ArgumentTypeError, did_you_mean, listing


def shown(value: object) -> str:
    """A short description of a value, for a message."""
    if isinstance(value, np.generic):
        value = value.item()
    plain = value is None or isinstance(value, (str, int, float, list, tuple))
    return reprlib.repr(value) if plain else f"a {type(value).__name__}"


def number(name: str, value: Any, low: float = -np.inf, high: float = np.inf) -> float:
    """`value` as a finite float from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, (int, float, Real)):
        raise ArgumentTypeError(f"{name} must be a number, not {shown(value)}.")
    amount: Any = value
    if not (low <= amount <= high and abs(amount) < 1e308):
        rule = f"from {low:,} to {high:,}" if high < np.inf else f"at least {low:,}"
        raise ArgumentError(
            f"{name} must be {rule if low > -np.inf else 'finite'}, not {shown(value)}."
        )
    return float(value)


def whole_number(name: str, value: Any, low: float = 1, high: float = np.inf) -> int:
    """`value` as an int from `low` to `high`; as in R, 10.0 will do for 10."""
    if not number(name, value, low, high).is_integer():
        raise ArgumentError(f"{name} must be a whole number, not {shown(value)}.")
    return int(value)


def share(name: str, value: Any) -> float:
    """`value` as a float strictly between 0 and 1."""
    if not 0 < number(name, value) < 1:
        raise ArgumentError(
            f"{name} must lie between 0 and 1 (write 95% as 0.95), not {shown(value)}."
        )
    return float(value)


def flag(name: str, value: Any) -> bool:
    """`value`, which must be True or False."""
    if not isinstance(value, (bool, np.bool_)):
        raise ArgumentTypeError(f"{name} must be True or False, not {shown(value)}.")
    return bool(value)


def listed(value: Any) -> list[Any]:
    """An argument that may be one value or several, as a list. Text is one value."""
    return list(value) if is_list_like(value) else [value]


def choice(
    name: str, value: Any, options: Collection[str], hints: Mapping[str, str] | None = None
) -> str:
    """`value`, which must be one of `options`. `hints` has the remedy for likely wrong values."""
    if isinstance(value, str) and value in options:
        return value
    hint = (hints or {}).get(str(value))
    raise ArgumentError(
        f"{name} must be one of {listing(options, len(options))}, not {shown(value)}."
        + (f" {hint}" if hint else did_you_mean(str(value), options))
    )
